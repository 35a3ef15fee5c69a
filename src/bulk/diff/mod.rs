//! Comparing two tables: the check, the plan and the run. `steps` adds the repair.

mod confirm;
mod merge;
mod repair;
mod report;
mod rows;
mod steps;

use std::sync::Arc;
use std::time::Duration;

pub use confirm::{Comparison, Difference};
pub use repair::{RepairOutcome, Repairer};
pub(crate) use report::DiffResult;
pub use rows::{Compared, DiffRows, OnDifferences};
pub(crate) use steps::TableRepair;

use super::estimate::{AssumedSpeed, Estimate};
use super::job::invalid;
use super::mapreduce::{self, Counters, Engine, MapReduceJob};
use super::selection::{describe_cells, describe_rows, ranges_to_read};
use super::{ClusterTable, JobContext};
use crate::change::{Error, PlanSummary};
use crate::client::KeyRange;

use crate::lens::units::{format_count, parse_duration};
use crate::query::Query;
use crate::transfer::pipeline::{self, Counter, OnProgress};

#[derive(Debug, Clone, clap::Args)]
pub(crate) struct DiffFlags {
    /// B's cluster, as for -c; it takes none of the connection flags, so name a context if it needs
    /// any
    #[arg(long, value_name = "CLUSTER")]
    pub to: Option<String>,
    /// Count different timestamps as a difference
    #[arg(long)]
    pub timestamps: bool,
    /// How long to wait before a difference is read again; make it longer than the replication lag
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = parse_duration)]
    pub settle: Duration,
    /// Write A's values to B where they differ, with A's timestamps
    #[arg(long)]
    pub repair: bool,
    /// With --repair, also delete the columns that only B has
    #[arg(long, requires = "repair")]
    pub delete: bool,
    /// What compares the rows
    #[arg(long, default_value = "spyhop")]
    pub engine: Engine,
}

impl DiffFlags {
    /// Returns the words that tell this job's checkpoint from those of other diffs.
    pub fn identify(&self) -> String {
        format!("diff timestamps={} repair={} delete={}", self.timestamps, self.repair, self.delete)
    }
}

#[derive(Clone)]
pub(crate) struct DiffArgs {
    pub a: ClusterTable,
    pub b: ClusterTable,
    pub query: Query,
    pub flags: DiffFlags,
    pub job: JobContext,
    pub on_differences: Arc<OnDifferences>,
}

pub(crate) struct TableDiff {
    args: DiffArgs,
    queries: [Query; 2],
    comparison: Comparison,
    ranges: Vec<KeyRange>,
    estimate: Estimate,
    mapreduce: Option<MapReduceJob>,
}

impl TableDiff {
    pub async fn check(args: DiffArgs) -> Result<Self, Error> {
        let DiffArgs { a, b, query, flags, job, .. } = &args;
        a.refuse_same_table(b)?;
        if query.is_raw {
            return invalid("a diff compares what reads show, so it cannot be raw");
        }
        let mapreduce = match flags.engine {
            Engine::Spyhop => None,
            Engine::Mapreduce if flags.repair => {
                return invalid(
                    "--engine mapreduce only compares: leave it out, or leave out --repair",
                );
            }
            Engine::Mapreduce => {
                mapreduce::refuse_own_flags(job)?;
                Some(MapReduceJob::diff([a, b], query, flags.timestamps).await?)
            }
        };
        tokio::try_join!(a.check_selection(query), b.check_selection(query))?;
        let ranges = ranges_to_read(&a.client, query, job).await?;
        let estimate = Estimate::of_ranges(a, &ranges, AssumedSpeed::Reading, job.pace.rate).await;
        let comparison = Comparison {
            compares_timestamps: flags.timestamps,
            versions: query.versions.unwrap_or(1),
            // A repair must not act on a value that has been replaced since.
            time_range: query.time_range.clone().filter(|_| !flags.repair),
            settle: flags.settle,
        };
        let queries = [query.clone(), Query { table: b.name.clone(), ..query.clone() }];
        Ok(Self { args, queries, comparison, ranges, estimate, mapreduce })
    }

    fn names(&self) -> [String; 2] {
        [self.args.a.name.to_string(), self.args.b.label_beside(&self.args.a)]
    }

    fn compared(&self) -> Compared<'_> {
        let clients = [&self.args.a.client, &self.args.b.client];
        Compared { clients, queries: &self.queries, comparison: &self.comparison }
    }

    fn describe_comparison(&self) -> String {
        let versions = match self.comparison.versions {
            1 => "the newest value".into(),
            versions => format!("up to {versions} versions"),
        };
        let timestamps = if self.comparison.compares_timestamps { "with" } else { "without" };
        format!("It compares {versions} of each column, {timestamps} timestamps.")
    }

    pub fn plan(&self) -> PlanSummary {
        let (DiffArgs { a, query, job, .. }, names) = (&self.args, self.names());
        let mut facts =
            Vec::from_iter(job.describe_resumption().into_iter().chain(describe_cells(query)));
        facts.push(self.describe_comparison());
        facts.extend(self.estimate.facts(self.mapreduce.as_ref()));
        let commands = self.mapreduce.iter().flat_map(MapReduceJob::describe);
        PlanSummary {
            row_facts: [describe_rows(query)].into_iter().chain(commands).collect(),
            ..PlanSummary::new(format!("Compare {} with {}", names[0], names[1]), &a.name, facts)
        }
    }

    /// Returns what the user should know even though no plan is shown.
    pub fn notices(&self) -> Vec<String> {
        let recommendation = self.estimate.recommendation().filter(|_| self.mapreduce.is_none());
        let size = recommendation.map(|text| format!("{} {text}", self.estimate.describe_size()));
        self.args.job.describe_resumption().into_iter().chain(size).collect()
    }

    pub async fn run(&self, on_progress: &OnProgress) -> Result<DiffResult, Error> {
        let DiffArgs { a, job, on_differences, .. } = &self.args;
        if let Some(mapreduce) = &self.mapreduce {
            let counters = mapreduce.run(job, on_progress).await;
            let counters = counters.map_err(|error| Error::NotDone(error.to_string()))?;
            let result = DiffResult::of_sync_table(&counters, &self.names());
            return result.ok_or(Error::NotDone(Counters::MISSING.into()));
        }
        let end = DiffRows {
            compared: self.compared(),
            repairer: None,
            on_differences: &**on_differences,
        };
        let outcome =
            job.pipeline("compared", on_progress).run(a.pair(), self.ranges.clone(), &end).await;
        let tally = job.checkpoint.state().tally;
        let result = match outcome {
            Ok(tally) => DiffResult::of_tally(tally, &self.names()),
            // Only a difference is ever printed, so the reader has gone after seeing one.
            Err(pipeline::Error::Io(error)) if error.kind() == std::io::ErrorKind::BrokenPipe => {
                DiffResult { message: self.names().join(" and ") + " differ", is_same: false }
            }
            Err(error) => {
                let rows = format_count(tally[Counter::Rows] as usize, "row");
                let found = format_count(report::count_differences(tally) as usize, "difference");
                let so_far = format!("it has compared {rows}, and found {found}");
                return Err(Error::NotDone(job.describe_early_end(&error, &so_far)));
            }
        };
        job.checkpoint.remove();
        job.pace.slowdown_note().inspect(|note| (job.on_note)(note));
        Ok(result)
    }
}
