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
use super::selection::{describe_cells, describe_rows, ranges_within_limit};
use super::{ClusterTable, JobContext};
use crate::change::{
    ChangeReport, Error, OperationContext, OperationSteps, PlanSummary, Verification,
};
use crate::client::{Client, KeyRange};
use crate::lens::units::{format_count, format_thousands};
use crate::operate::checks::{none_if_denied, refuse};
use crate::query::Query;
use crate::transfer::pipeline::{self, Counter, RangeReader, Tally};

/// After a MapReduce job, a sample is read back from this many ranges.
const RANGES_SAMPLED: usize = 20;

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
                mapreduce::refuse_own_flags(job.flags.resume, job.pace.rate)?;
                Some(MapReduceJob::copy(source, target, query).await?)
            }
        };
        source.check_selection(query).await?;
        let ranges = ranges_within_limit(&source.client, query).await?;
        let checked = CopyTarget::check(&args).await?;
        let left = job.checkpoint.state().ranges;
        let left = left.as_ref().unwrap_or(&ranges);
        let estimate =
            Estimate::of_ranges(source, left, AssumedSpeed::Writing, job.pace.rate).await;

        let mut facts = Vec::from_iter(job.describe_resumption());
        facts.extend(describe_cells(query));
        facts.push(describe_versions(query));
        facts.extend(estimate.facts(mapreduce.as_ref()));
        facts.extend(checked.facts.clone());
        facts.extend(source.tag_warning().await);
        if query.sql_table.as_ref().is_some_and(|table| table.has_local_index) {
            facts.push("The rows of its local Phoenix index are left out.".into());
        }
        if !job.checkpoint.is_resumed() {
            let may_journal = checked.has_rows && !query.is_raw && mapreduce.is_none();
            let is_journalled = may_journal && fits_journal(&args, &ranges).await?;
            job.checkpoint.update(|state| {
                (state.endangers_rows, state.is_journalled) = (checked.has_rows, is_journalled)
            });
        }
        let state = job.checkpoint.state();
        if state.endangers_rows {
            facts.push(format!(
                "{} has rows. Where both tables have a column, the version with the later timestamp shows.",
                target.name
            ));
            facts.push(match mapreduce {
                Some(_) => "It cannot be undone, since the job keeps no journal.".into(),
                None if query.is_raw => {
                    "It cannot be undone, since delete markers cannot be taken back.".into()
                }
                None => describe_undo(state.is_journalled),
            });
        }
        Ok(Self { args, ranges, target: checked, mapreduce, facts, result: Default::default() })
    }

    async fn recheck(&mut self, args: CopyArgs, _: &Client) -> Result<(), Error> {
        let was_empty = self.target.creation.is_none() && !self.target.has_rows;
        match was_empty && target::has_rows(&args.target).await? {
            true => refuse(format!("{} has got rows since the plan was made", args.target.name)),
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
        let source = &self.args.source;
        serde_json::json!({ "source": source.name, "source_cluster_id": source.client.cluster_id() })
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
        let ((tally, copied), undo) = (&self.result, undo_hint(&self.args));
        let sample = format_count(tally[Counter::Sampled] as usize, "cell");
        if let hidden @ 1.. = tally[Counter::Hidden] {
            return Err(Error::Incomplete(format!(
                "{copied}, but {} of the {sample} read back cannot be seen there: a newer delete marker or the family's TTL hides them{undo}",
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

fn undo_hint(CopyArgs { source, target, job, .. }: &CopyArgs) -> String {
    job.undo_hint((!target.is_on_cluster_of(source)).then_some(&target.cluster))
}

async fn fits_journal(args: &CopyArgs, ranges: &[KeyRange]) -> Result<bool, Error> {
    let CopyArgs { source, target, query, job, .. } = args;
    let size = Default::default();
    let end = MeasureChanges { source: &source.client, query, target: target.pair(), size };
    let pipeline = job.survey("looked at", &job.on_progress);
    match pipeline.run(source.pair(), ranges.to_vec(), &end).await {
        _ if !end.size.lock().fits() => Ok(false),
        Err(pipeline::Error::Client(error)) => Ok(none_if_denied::<()>(Err(error))?.is_some()),
        outcome => Ok(outcome.map(|_| true)?),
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
        let so_far = format!("it has copied {rows} or more{}", undo_hint(args));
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
    // The sample is taken first, since a row that is written later may not be in the copy.
    let (survey, mut sample) = (job.survey("", &context.progress), Vec::new());
    let ranges = pipeline::split_at_regions(&source.client, &source.name, ranges.to_vec()).await?;
    for keys in ranges.iter().step_by(ranges.len().div_ceil(RANGES_SAMPLED).max(1)) {
        let batch = RangeReader::new(&survey, &source.client, query, keys.clone()).next().await?;
        sample.extend(batch.map(|batch| batch.rows));
    }
    let counters = mapreduce.run(&job.stop, &context.progress).await;
    let counters = counters.map_err(|error| match error.has_started() {
        true => Error::Incomplete(format!("{error}. It may have copied some rows")),
        false => Error::NotDone(error.to_string()),
    })?;
    let rows =
        counters.rows_read().map_or("the rows".into(), |rows| format_count(rows as usize, "row"));
    let copied = format!("CopyTable copied {rows} to {}", target.label_beside(source));
    let mut tally = Tally::default();
    for rows in sample {
        let checked = sample::check_sample(target.pair(), &rows, query.is_raw).await;
        tally += checked.map_err(|error| Error::from(error).after_progress(&copied))?;
    }
    Ok((tally, copied))
}
