//! The plan of a count, and a count by HBase's RowCounter.

use tokio_util::sync::CancellationToken;

use super::ClusterTable;
use super::estimate::{AssumedSpeed, Estimate};
use super::mapreduce::{Counters, Engine, MapReduceJob, refuse_own_flags};
use super::selection::{describe_cells, describe_rows, stored_ranges};
use crate::change::{Error, PlanSummary};
use crate::operate::checks::refuse;
use crate::query::Query;
use crate::transfer::pipeline::OnProgress;

pub struct RowCount {
    table: ClusterTable,
    query: Query,
    rate: Option<u32>,
    mapreduce: Option<MapReduceJob>,
}

impl RowCount {
    pub async fn check(
        table: ClusterTable,
        query: Query,
        engine: Engine,
        rate: Option<u32>,
    ) -> Result<Self, Error> {
        let mut mapreduce = None;
        if engine == Engine::Mapreduce {
            refuse_own_flags(false, rate)?;
            mapreduce = Some(MapReduceJob::count(&table, &query).await?);
        }
        table.check_selection(&query).await?;
        Ok(Self { table, query, rate, mapreduce })
    }

    pub async fn plan(&self) -> PlanSummary {
        let Self { table, query, rate, mapreduce } = self;
        let estimate =
            Estimate::of_ranges(table, &stored_ranges(query), AssumedSpeed::Reading, *rate).await;
        let mut facts =
            Vec::from_iter([describe_rows(query)].into_iter().chain(describe_cells(query)));
        facts.extend(estimate.facts(mapreduce.as_ref()));
        facts.extend(mapreduce.iter().flat_map(MapReduceJob::describe));
        PlanSummary::new(format!("Count the rows of {}", table.name), &table.name, facts)
    }

    pub async fn run_mapreduce(
        &self,
        stop: &CancellationToken,
        on_progress: &OnProgress,
    ) -> Result<u64, Error> {
        let Some(job) = &self.mapreduce else { return refuse("this count has no MapReduce job") };
        let counters =
            job.run(stop, on_progress).await.or_else(|error| refuse(error.to_string()))?;
        counters.rows_read().ok_or(Error::NotDone(Counters::MISSING.into()))
    }
}
