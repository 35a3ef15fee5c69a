//! What the commands on many rows share: their flags, their progress, and the way from a plan to its
//! outcome.

use std::io::{self, Write};
use std::sync::OnceLock;

use super::admin::{confirm, format_plan, print_outcome, print_plan};
use super::arguments::{RowArgs, positive_parser};
use super::failure::{ask, print_note, report_change};
use super::lenses::NamedLenses;
use super::progress::ProgressLine;
use super::query::WhereArgs;
use super::{CommandError, CommandResult, Session};
use crate::bulk::{self, ClusterTable, JobContext, JobFlags};
use crate::change::{
    self, ChangeReport, OperationContext, OperationHistory, OperationSteps, PlanSummary,
};
use crate::client::{Access, KeyRange, TableName};
use crate::config;
use crate::lens::TableLenses;
use crate::query::Query;
use crate::transfer::pipeline::{Checkpoint, Pace};

const MAX_PARALLEL: i64 = 256;

#[derive(clap::Args)]
pub struct JobArgs {
    #[command(flatten)]
    pub rows: RowArgs,
    #[command(flatten)]
    pub condition: WhereArgs,
    #[command(flatten)]
    lens_args: NamedLenses,
    /// Work on about this many rows a second, counting rows that are filtered out
    #[arg(long, value_name = "ROWS", value_parser = positive_parser())]
    rate: Option<u32>,
    /// How many regions to work on at once [default: 4]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_PARALLEL))]
    parallel: Option<u32>,
    #[command(flatten)]
    flags: JobFlags,
    /// Go ahead without asking you to type the table's name
    #[arg(long)]
    pub yes: bool,
    /// Check the job and print its plan, but change nothing
    #[arg(long)]
    pub dry_run: bool,
}

/// The rows that a command's flags select, and the context of the job on them.
pub struct SelectedRows {
    pub query: Query,
    pub lenses: TableLenses,
    pub job: JobContext,
}

pub struct JobRunner<'a> {
    session: &'a Session,
    is_dry_run: bool,
    pace: Pace,
    pub progress: ProgressLine,
    /// Why a dry run's job could not be carried out.
    lock: OnceLock<String>,
}

impl Drop for JobRunner<'_> {
    fn drop(&mut self) {
        self.progress.clear();
    }
}

impl JobArgs {
    pub fn runner<'a>(&self, session: &'a Session) -> JobRunner<'a> {
        JobRunner::new(session, self.dry_run, session.pace().limited(self.rate, self.parallel))
    }

    /// Reads the selection of the first table's rows, and opens the checkpoint of the job that
    /// `words` name. `narrow` adds to the selection what only this command takes.
    pub async fn select(
        &self,
        runner: &JobRunner<'_>,
        (words, tables): (&str, &[&ClusterTable]),
        narrow: impl Fn(&mut Query, &TableLenses) -> CommandResult,
    ) -> CommandResult<SelectedRows> {
        let (client, table) = tables[0].pair();
        let lenses = self.lens_args.read_table(runner.session, client, table).await?;
        let select = |mut query, on_note: fn(&str)| {
            self.rows.add_to(&mut query, &lenses, on_note)?;
            let mut query = query.for_paging();
            narrow(&mut query, &lenses).map(|()| query)
        };
        let by_flags = select(Query::new(table.clone(), KeyRange::all()), |_| {})?;
        let job = runner.context(
            &bulk::identify(words, self.condition.text(), &by_flags),
            tables,
            self.flags,
        )?;
        let (query, _) = self.condition.parse(table, &lenses, job.checkpoint.state().started_ms)?;
        let query = select(query, print_note)?;
        Ok(SelectedRows { query, lenses, job })
    }
}

impl<'a> JobRunner<'a> {
    pub fn new(session: &'a Session, is_dry_run: bool, pace: Pace) -> Self {
        Self { session, is_dry_run, pace, progress: ProgressLine::default(), lock: OnceLock::new() }
    }

    /// Connects to the command's own cluster, read-only.
    pub async fn connect(&self, name: TableName) -> CommandResult<ClusterTable> {
        let (client, cluster) = (self.session.connect().await?, self.session.target()?.clone());
        Ok(ClusterTable { client, name, cluster }.paced(&self.pace))
    }

    /// Connects to the second table, which is on the cluster of `--to` if that is given.
    pub async fn connect_other(
        &self,
        first: &ClusterTable,
        name: TableName,
        to: Option<&str>,
    ) -> CommandResult<ClusterTable> {
        let other = first.other(name, to, &self.session.config).await?.paced(&self.pace);
        self.session.other_client.replace(to.map(|_| other.client.clone()));
        Ok(other)
    }

    /// Lets the table's client write. A dry run stays read-only, and gets the error that would stop
    /// the real run.
    pub async fn unlock(&self, table: &ClusterTable) -> CommandResult<Option<config::Error>> {
        let unlocked = self.session.config.unlock(&table.client).await;
        if !self.is_dry_run {
            return Ok(unlocked.map(|()| None)?);
        }
        table.client.set_access(Access::ReadOnly)?;
        Ok(unlocked.inspect_err(|lock| drop(self.lock.set(lock.to_string()))).err())
    }

    pub fn context(
        &self,
        words: &str,
        tables: &[&ClusterTable],
        flags: JobFlags,
    ) -> CommandResult<JobContext> {
        let folders = self.session.config.folders.clone();
        let tables = Vec::from_iter(tables.iter().map(|table| table.pair()));
        let checkpoint = Checkpoint::open(&folders.state, words, &tables, flags.resume)
            .map_err(change::Error::from)?;
        Ok(JobContext {
            folders,
            checkpoint,
            pace: self.pace.clone(),
            stop: self.session.stop_token(),
            on_progress: self.progress.callback(),
            on_note: self.progress.note_callback(),
            flags,
        })
    }

    /// Prints a dry run's plan.
    pub fn print_plan(&self, operation: &str, summary: PlanSummary) -> CommandResult {
        self.progress.clear();
        print_plan(self.session, (operation, None), summary, self.lock.get().cloned())
    }

    /// Checks a job, shows its plan, and asks for confirmation. Returns `None` after a dry run.
    pub async fn plan<S: OperationSteps>(
        &self,
        args: S::Args,
        table: &ClusterTable,
        is_confirmed: bool,
    ) -> CommandResult<Option<S>> {
        let steps = S::check(args, &table.client).await?;
        let summary = steps.plan();
        if self.is_dry_run {
            return self.print_plan(S::NAME, summary).map(|()| None);
        }
        self.progress.clear();
        let _ = io::stderr().write_all(format_plan(&summary).as_bytes());
        if !is_confirmed {
            confirm(&summary, ask).await?;
        }
        Ok(Some(steps))
    }

    /// Carries a job out on the table that it writes to. The first signal stops it at a checkpoint.
    pub async fn execute(
        &self,
        steps: &mut impl OperationSteps,
        table: &ClusterTable,
    ) -> Result<ChangeReport, change::Error> {
        self.session.take_over_signals();
        let context = OperationContext {
            client: table.client.clone(),
            history: OperationHistory::for_writes(
                &self.session.config.folders.state,
                &table.cluster.name(),
            ),
            progress: self.progress.callback(),
            with_snapshot: false,
        };
        let outcome =
            self.session.track_write(change::execute_operation(steps, &context)).await.outcome;
        self.progress.clear();
        outcome
    }

    /// Plans and carries out a job, and prints its outcome as an admin operation does.
    pub async fn run<S: OperationSteps>(
        &self,
        args: S::Args,
        (table, job): (&ClusterTable, &JobContext),
        is_confirmed: bool,
    ) -> CommandResult {
        let Some(mut steps) = self.plan::<S>(args, table, is_confirmed).await? else {
            return Ok(());
        };
        let (summary, outcome) = (steps.plan(), self.execute(&mut steps, table).await);
        let id = job.checkpoint.state().journal_entry;
        let printed = print_outcome(self.session, S::NAME, &summary, &outcome, id);
        let report = outcome.map_err(CommandError::from)?;
        report.warnings.iter().for_each(|warning| print_note(warning));
        report_change(&report.message, printed)
    }
}
