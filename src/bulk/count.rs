//! The plan of a count, and a count by HBase's RowCounter.

use super::estimate::{AssumedSpeed, Estimate};
use super::mapreduce::{Counters, Engine, MapReduceJob, refuse_own_flags};
use super::selection::{describe_cells, describe_rows, stored_ranges};
use super::{ClusterTable, JobContext};
use crate::change::{Error, PlanSummary};
use crate::operate::checks::refuse;
use crate::query::Query;
use crate::transfer::pipeline::OnProgress;

pub struct RowCount {
    table: ClusterTable,
    query: Query,
    job: JobContext,
    mapreduce: Option<MapReduceJob>,
}

impl RowCount {
    pub async fn check(
        table: ClusterTable,
        query: Query,
        engine: Engine,
        job: JobContext,
    ) -> Result<Self, Error> {
        let mut mapreduce = None;
        if engine == Engine::Mapreduce {
            refuse_own_flags(&job)?;
            mapreduce = Some(MapReduceJob::count(&table, &query).await?);
        }
        table.check_selection(&query).await?;
        Ok(Self { table, query, job, mapreduce })
    }

    pub async fn plan(&self) -> PlanSummary {
        let Self { table, query, job, mapreduce } = self;
        let estimate =
            Estimate::of_ranges(table, &stored_ranges(query), AssumedSpeed::Reading, job.pace.rate)
                .await;
        let mut facts =
            Vec::from_iter([describe_rows(query)].into_iter().chain(describe_cells(query)));
        facts.extend(estimate.facts(mapreduce.as_ref()));
        facts.extend(mapreduce.iter().flat_map(MapReduceJob::describe));
        PlanSummary::new(format!("Count the rows of {}", table.name), &table.name, facts)
    }

    pub async fn run_mapreduce(&self, on_progress: &OnProgress) -> Result<u64, Error> {
        let Some(job) = &self.mapreduce else { return refuse("this count has no MapReduce job") };
        let counters =
            job.run(&self.job, on_progress).await.or_else(|error| refuse(error.to_string()))?;
        counters
            .are_known()
            .then(|| counters.get("ROWS"))
            .ok_or(Error::NotDone(Counters::MISSING.into()))
    }
}
