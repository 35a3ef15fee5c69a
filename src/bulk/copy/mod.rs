//! Copying rows to another table: the check, the plan and the report.

mod rows;
mod sample;
mod target;

pub use rows::CopyRows;
use rows::MeasureChanges;
use target::CopyTarget;

use super::estimate::{AssumedSpeed, Estimate};
use super::job::describe_undo;
use super::mapreduce::{self, Engine, MapReduceJob};
use super::selection::{describe_cells, describe_rows, ranges_to_read};
use super::{ClusterTable, JobContext};
use crate::change::{
    ChangeReport, Error, OperationContext, OperationSteps, PlanSummary, Verification,
};
use crate::client::{Client, KeyRange, Row};
use crate::lens::units::{format_count, format_thousands};
use crate::operate::checks::refuse;
use crate::query::Query;
use crate::transfer::pipeline::{self, Counter, Tally};

/// After a MapReduce job, a sample is read back from this many ranges.
const RANGES_SAMPLED: usize = 20;
const ROWS_PER_SAMPLED_RANGE: u64 = 10;

#[derive(Debug, Clone, clap::Args)]
pub(crate) struct CopyFlags {
    /// The target's cluster, as for -c; it takes none of the connection flags, so name a context if
    /// it needs any
    #[arg(long, value_name = "CLUSTER")]
    pub to: Option<String>,
    /// What moves the rows
    #[arg(long, default_value = "spyhop")]
    pub engine: Engine,
}

#[derive(Clone)]
pub(crate) struct CopyArgs {
    pub source: ClusterTable,
    pub target: ClusterTable,
    pub query: Query,
    pub engine: Engine,
    pub job: JobContext,
}

pub(crate) struct TableCopy {
    args: CopyArgs,
    ranges: Vec<KeyRange>,
    target: CopyTarget,
    mapreduce: Option<MapReduceJob>,
    facts: Vec<String>,
    /// What the copy has counted, and the sentence that says what it has written.
    result: (Tally, String),
}

impl OperationSteps for TableCopy {
    const NAME: &'static str = "copy";
    type Args = CopyArgs;

    async fn check(mut args: CopyArgs, _: &Client) -> Result<Self, Error> {
        args.query.versions.get_or_insert(u32::MAX);
        let CopyArgs { source, target, query, engine, job } = &args;
        source.refuse_same_table(target)?;
        let mapreduce = match engine {
            Engine::Spyhop => None,
            Engine::Mapreduce => {
                mapreduce::refuse_own_flags(job)?;
                Some(MapReduceJob::copy(source, target, query).await?)
            }
        };
        source.check_selection(query).await?;
        let ranges = ranges_to_read(&source.client, query, job).await?;
        let checked = CopyTarget::check(&args).await?;
        job.check_resumption(target).await?;
        let estimate =
            Estimate::of_ranges(source, &ranges, AssumedSpeed::Writing, job.pace.rate).await;

        let mut facts = Vec::from_iter(job.describe_resumption());
        facts.extend(describe_cells(query));
        facts.push(describe_versions(query));
        facts.extend(estimate.facts(mapreduce.as_ref()));
        facts.extend(checked.facts.clone());
        facts.push(source.tag_warning().await);
        if query.sql_table.as_ref().is_some_and(|table| table.has_local_index) {
            facts.push("The rows of its local Phoenix index are left out.".into());
        }
        let mut undo = describe_undo(job.checkpoint.state().is_journalled);
        if checked.has_rows && !job.checkpoint.is_resumed() {
            let obstacle = find_undo_obstacle(&args, &ranges).await?;
            job.checkpoint.update(|state| {
                (state.endangers_rows, state.is_journalled) = (true, obstacle.is_none())
            });
            undo = obstacle.unwrap_or(describe_undo(true));
        }
        if job.checkpoint.state().endangers_rows {
            let rule =
                "Where both tables have a column, the version with the later timestamp shows.";
            facts.extend([format!("{} has rows. {rule}", target.name), undo]);
        } else {
            facts.push("It replaces no row, so it keeps no journal and has no undo.".into());
        }
        Ok(Self { args, ranges, target: checked, mapreduce, facts, result: Default::default() })
    }

    async fn recheck(&mut self, args: CopyArgs, _: &Client) -> Result<(), Error> {
        let was_empty = self.target.creation.is_none() && !self.target.has_rows;
        match was_empty && target::has_rows(&args.target).await? {
            true => {
                refuse(format!("{} is no longer empty, as it was in the plan", args.target.name))
            }
            false => Ok(()),
        }
    }

    fn plan(&self) -> PlanSummary {
        let CopyArgs { source, target, query, job, .. } = &self.args;
        let title = format!("Copy {} to {}", source.name, target.label_beside(source));
        let commands = self.mapreduce.iter().flat_map(MapReduceJob::describe);
        let summary = PlanSummary {
            row_facts: [describe_rows(query)].into_iter().chain(commands).collect(),
            affected_table: Some(target.name.clone()),
            ..PlanSummary::new(title, &target.name, self.facts.clone())
        };
        if job.checkpoint.state().endangers_rows {
            summary.endangering(&target.name)
        } else {
            summary
        }
    }

    fn record(&self) -> serde_json::Value {
        self.args.source.record_as_source(&self.args.job)
    }

    async fn act(&mut self, context: &OperationContext) -> Result<(), Error> {
        let (args, creation) = (&self.args, self.target.creation.take());
        let (target, is_created) = (&args.target, creation.is_some());
        target.client.check_access(&target.name)?;
        if let Some(creation) = creation {
            let (client, history) = (target.client.clone(), target::admin_history(args));
            let progress = context.progress.clone();
            let context = OperationContext { client, history, progress, with_snapshot: false };
            creation.execute(context).await.outcome?;
        }
        let outcome = match &self.mapreduce {
            Some(job) => run_mapreduce(args, job, &self.ranges, context).await,
            None => run(args, self.ranges.clone(), context).await,
        };
        self.result = outcome.map_err(|error| match is_created && !error.may_have_changed() {
            true => error.after_progress(format!("Created {}", target.name)),
            false => error,
        })?;
        Ok(())
    }

    async fn verify(&mut self, _: &OperationContext) -> Result<Verification, Error> {
        let ((tally, copied), undo) =
            (&self.result, self.args.job.undo_hint(&self.args.source, &self.args.target));
        let sample = format_count(tally[Counter::Sampled] as usize, "cell");
        if let hidden @ 1.. = tally[Counter::Hidden] {
            return Err(Error::Incomplete(format!(
                "{copied}, but {} of the {sample} read back cannot be seen there: a newer delete marker or the family's TTL hides them. A marker goes with a flush and a major compaction, after which the copy can be run again{undo}",
                format_thousands(hidden)
            )));
        }
        let mut warnings = Vec::from_iter(self.args.job.pace.slowdown_note());
        if let newer @ 1.. = tally[Counter::Superseded] {
            let newer = format_thousands(newer);
            warnings.push(format!(
                "For {newer} of those cells, the target shows a newer version of its own"
            ));
        }
        let (message, is_verified) = match (tally[Counter::Sampled], tally[Counter::Rows]) {
            (0, 0) if self.mapreduce.is_none() => {
                ("No row is selected, so nothing was copied".into(), true)
            }
            (0, _) if self.args.job.checkpoint.state().is_journalled => {
                (format!("{copied}, which had them all already"), true)
            }
            (0, _) => (format!("{copied}: accepted, not verified{undo}"), false),
            _ => (format!("{copied}, and read {sample} back{undo}"), true),
        };
        Ok(Verification::Finished(ChangeReport { message, warnings, is_verified }))
    }
}

fn describe_versions(query: &Query) -> String {
    let versions = match query.versions.unwrap_or(1) {
        1 => "the newest version".into(),
        u32::MAX => "every version".into(),
        versions => format!("up to {versions} versions"),
    };
    let markers =
        if query.is_raw { ", and the delete markers and the cells that they hide" } else { "" };
    format!("It copies {versions} of each column with its timestamp{markers}.")
}

/// Returns the plan's sentence on why a copy into rows cannot be undone, unless it can.
async fn find_undo_obstacle(args: &CopyArgs, ranges: &[KeyRange]) -> Result<Option<String>, Error> {
    let CopyArgs { source, target, query, engine, job } = args;
    let because = |reason: &str| Ok(Some(format!("It cannot be undone, since {reason}.")));
    if *engine == Engine::Mapreduce {
        return because("the job keeps no journal");
    } else if query.is_raw {
        return because("delete markers cannot be taken back");
    }
    let end = MeasureChanges {
        source: &source.client,
        query,
        target: target.pair(),
        measured: Default::default(),
    };
    let outcome =
        job.survey("looked at", &job.on_progress).run(source.pair(), ranges.to_vec(), &end).await;
    match (outcome, end.measured.into_inner()) {
        (_, measured) if !measured.changes.fits() => Ok(Some(describe_undo(false))),
        (_, measured) if measured.has_read_enough() => {
            because("it is too large to find out beforehand whether the journal can hold it")
        }
        (Err(pipeline::Error::Client(error)), _) if error.is_access_denied() => {
            because("you may not read what it replaces")
        }
        (outcome, _) => Ok(outcome.map(|_| None)?),
    }
}

async fn run(
    args: &CopyArgs,
    ranges: Vec<KeyRange>,
    context: &OperationContext,
) -> Result<(Tally, String), Error> {
    let CopyArgs { source, target, query, job, .. } = args;
    let writer = job.writer(target, &format!("copy from {}", source.name)).await?;
    let end = CopyRows { source: &source.client, query, target: &writer };
    let outcome = job.pipeline("copied", &context.progress).run(source.pair(), ranges, &end).await;
    let tally = job.checkpoint.state().tally;
    let [rows, cells] = [(Counter::Rows, "row"), (Counter::Cells, "cell")]
        .map(|(counter, noun)| format_count(tally[counter] as usize, noun));
    if let Err(error) = outcome {
        let so_far = format!("it has copied {rows} or more{}", job.undo_hint(source, target));
        return Err(job.unfinished(&error, &so_far, writer.has_written()));
    }
    job.checkpoint.remove();
    Ok((tally, format!("Copied {rows} with {cells} to {}", target.label_beside(source))))
}

async fn run_mapreduce(
    args: &CopyArgs,
    mapreduce: &MapReduceJob,
    ranges: &[KeyRange],
    context: &OperationContext,
) -> Result<(Tally, String), Error> {
    let CopyArgs { source, target, query, job, .. } = args;
    let ranges = pipeline::split_at_regions(&source.client, &source.name, ranges.to_vec()).await?;
    let sampled = Vec::from_iter(
        ranges.iter().step_by(ranges.len().div_ceil(RANGES_SAMPLED).max(1)).cloned(),
    );
    let before = first_rows(args, &sampled).await?;
    let counters = mapreduce.run(job, &context.progress).await;
    let counters = counters.map_err(|error| match error.has_started() {
        true => Error::Incomplete(format!("{error}. It may have copied some rows")),
        false => Error::NotDone(error.to_string()),
    })?;
    let rows =
        counters.rows_read().map_or("the rows".into(), |rows| format_count(rows as usize, "row"));
    let copied = format!("CopyTable copied {rows} to {}", target.label_beside(source));
    // Only a row that the source had before the job and still has must be in the copy.
    let check = async {
        let mut tally = Tally::default();
        for (mut rows, after) in before.into_iter().zip(first_rows(args, &sampled).await?) {
            rows.retain(|row| after.contains(row));
            tally += sample::check_sample(target.pair(), &rows, query.is_raw).await?;
        }
        Ok(tally)
    };
    let tally = check.await.map_err(|error: Error| error.after_progress(&copied))?;
    Ok((tally, copied))
}

/// Returns the first rows of each of the source's ranges.
async fn first_rows(args: &CopyArgs, ranges: &[KeyRange]) -> Result<Vec<Vec<Row>>, Error> {
    let mut all = Vec::new();
    for keys in ranges {
        let scan = args
            .query
            .scan(keys.clone())
            .reversed(false)
            .limit(ROWS_PER_SAMPLED_RANGE)
            .read_ahead(false);
        let reply = args.source.client.scan(&args.source.name, scan).next_reply().await?;
        all.push(reply.map(|reply| reply.rows).unwrap_or_default());
    }
    Ok(all)
}
