//! Starts a copy, a diff, a delete or an import on the Rows pane's query. Each is planned and run by
//! the same code as its command.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::command::Command;
use super::command_line::parse_path;
use super::context::Context;
use super::job::ProgressCallback;
use super::overlays::{JobResult, PlanConfirmation};
use super::panes::rows::RowsMessage;
use super::tasks::Task;
use crate::advice;
use crate::bulk::copy::{CopyArgs, CopyFlags, TableCopy};
use crate::bulk::count::RowCount;
use crate::bulk::delete::{DeleteArgs, DeleteFlags, RowsDelete};
use crate::bulk::diff::{DiffArgs, DiffFlags, TableDiff, TableRepair};
use crate::bulk::import::{self, FileFlags, FileImport, ImportArgs};
use crate::bulk::mapreduce::Engine;
use crate::bulk::undo::EntryUndo;
use crate::bulk::{self, ClusterTable, JobContext, JobFlags, OnNote};
use crate::change::{ChangeReport, Error, OperationPlan, PlanContext};
use crate::client::{Client, KeyRange, TableName};
use crate::config::{Config, Target};
use crate::lens::TableLenses;
use crate::lens::sql::CatalogEntry;
use crate::lens::units::format_count;
use crate::operate::checks::refuse;
use crate::operate::parse_subcommand;
use crate::phoenix;
use crate::query::Query;
use crate::transfer::import::ColumnLenses;
use crate::transfer::pipeline::{Checkpoint, Pace};

#[derive(Clone, clap::Args)]
pub struct Rate {
    #[arg(long = "rate", value_name = "ROWS", value_parser = clap::value_parser!(u32).range(1..))]
    rows_per_second: Option<u32>,
}

#[derive(Clone, clap::Args)]
pub struct CommonFlags {
    #[command(flatten)]
    rate: Rate,
    #[command(flatten)]
    job: JobFlags,
}

#[derive(Clone, clap::Subcommand)]
pub enum RowJob {
    Copy {
        table: TableName,
        #[command(flatten)]
        flags: CopyFlags,
        #[command(flatten)]
        common: CommonFlags,
    },
    Diff {
        table: TableName,
        #[command(flatten)]
        flags: DiffFlags,
        #[command(flatten)]
        common: CommonFlags,
    },
    DeleteRows {
        #[command(flatten)]
        flags: DeleteFlags,
        #[command(flatten)]
        common: CommonFlags,
    },
    Import {
        #[arg(value_parser = parse_file)]
        file: PathBuf,
        #[command(flatten)]
        flags: FileFlags,
        #[command(flatten)]
        rate: Rate,
    },
    Count {
        #[arg(long)]
        engine: Engine,
    },
}

/// Links a job to the app, which can stop it and shows what it has to say.
#[derive(Clone, Default)]
pub struct JobHandle {
    pub stop: CancellationToken,
    pub result: Arc<Mutex<JobResult>>,
}

/// What a job needs from the app, apart from the client.
struct JobRequest {
    config: Config,
    cluster: Target,
    query: Query,
    query_text: String,
    lenses: TableLenses,
    handle: JobHandle,
}

/// A job's first table and its pace, once the client is there.
struct ConnectedJob {
    request: JobRequest,
    table: ClusterTable,
    pace: Pace,
    on_progress: ProgressCallback,
}

fn parse_file(text: &str) -> Result<PathBuf, String> {
    if text == "-" { Err("name a file".into()) } else { parse_path(text) }
}

/// Parses what follows a job's name.
pub fn parse(name: &str, arguments: &str) -> Result<Command, String> {
    let job = parse_subcommand(&format!("{name} {arguments}"));
    // The usage that follows is that of the command line.
    let job = job.map_err(|error| error.split(" Usage:").next().unwrap_or_default().to_owned())?;
    Ok(RowsMessage::StartJob(Box::new(job)).into())
}

impl JobHandle {
    fn on_note(&self) -> OnNote {
        let result = self.result.clone();
        Arc::new(move |note| result.lock().add_note(note))
    }
}

/// Asks whether to undo an entry that is too long to be reviewed row by row.
pub fn undo_entry(id: u64, cx: &mut Context) {
    let (journal, handle) = (cx.setup.journal(), JobHandle::default());
    PlanConfirmation::open_job(handle.clone(), cx, async move |context, _| {
        let mut undo =
            tokio::task::block_in_place(|| EntryUndo::new(journal, id, handle.on_note()))?;
        undo.stop = handle.stop;
        OperationPlan::new::<EntryUndo>(undo, &context).await
    });
}

impl RowJob {
    pub fn start(self, query: Query, query_text: String, cx: &mut Context) {
        let Some(cluster) = cx.setup.target.clone() else { return };
        let (config, lenses) =
            (cx.setup.config.clone(), cx.lenses().for_table(&query.table).clone());
        let (name, handle) = (query.table.clone(), JobHandle::default());
        handle.result.lock().table = Some(name.clone());
        handle.result.lock().is_erasure =
            matches!(&self, Self::DeleteRows { flags, .. } if flags.erase);
        let request =
            JobRequest { config, cluster, query, query_text, lenses, handle: handle.clone() };
        let title = match &self {
            Self::Diff { table, flags, .. } if !flags.repair => {
                format!("Comparing {name} with {table}")
            }
            Self::Count { .. } => format!("Counting {name}"),
            _ => {
                return PlanConfirmation::open_job(handle, cx, async |context, on_progress| {
                    let connected =
                        request.connect(context.client.clone(), self.rate(), on_progress).await?;
                    self.plan(connected, &context).await
                });
            }
        };
        cx.start_task(Task::reading_job(title, handle, async |client, on_progress| {
            let connected = request.connect(client, self.rate(), on_progress).await?;
            self.read(connected).await
        }));
    }

    fn rate(&self) -> Option<u32> {
        match self {
            Self::Copy { common, .. }
            | Self::Diff { common, .. }
            | Self::DeleteRows { common, .. } => common.rate.rows_per_second,
            Self::Import { rate, .. } => rate.rows_per_second,
            Self::Count { .. } => None,
        }
    }

    async fn plan(
        self,
        connected: ConnectedJob,
        context: &PlanContext,
    ) -> Result<OperationPlan, Error> {
        let (table, JobRequest { query, lenses, .. }) =
            (connected.table.clone(), &connected.request);
        let (query, lenses) = (query.clone(), lenses.clone());
        match self {
            Self::Copy { table: name, flags, common } => {
                let target = connected.connect_other(name, flags.to.as_deref(), true).await?;
                let job = connected.context_of_query("copy", &[&table, &target], common.job)?;
                let args = CopyArgs { source: table, target, query, engine: flags.engine, job };
                OperationPlan::new::<TableCopy>(args, context).await
            }
            Self::Diff { table: name, flags, common } => {
                OperationPlan::new::<TableRepair>(
                    connected.diff_args(name, flags, common.job).await?,
                    context,
                )
                .await
            }
            Self::DeleteRows { flags, common } => {
                let job = connected.context_of_query(&flags.identify(), &[&table], common.job)?;
                OperationPlan::new::<RowsDelete>(
                    DeleteArgs { table, query, lenses, flags, job },
                    context,
                )
                .await
            }
            Self::Import { file, flags, .. } => {
                let job = connected.context(
                    &import::identify(&file),
                    &[&table],
                    JobFlags { resume: flags.resume, force: true },
                )?;
                let lenses = ColumnLenses { all: lenses, ..ColumnLenses::default() };
                OperationPlan::new::<FileImport>(
                    ImportArgs { table, file, flags, lenses, job, mentions_resume: true },
                    context,
                )
                .await
            }
            Self::Count { .. } => refuse("a count changes nothing"),
        }
    }

    async fn read(self, connected: ConnectedJob) -> Result<ChangeReport, Error> {
        let (message, warnings, is_verified) = match self {
            Self::Diff { table, flags, common } => {
                let diff =
                    TableDiff::check(connected.diff_args(table, flags, common.job).await?).await?;
                let result = diff.run(&connected.on_progress).await?;
                (result.message, diff.notices(), result.is_same)
            }
            _ => {
                let job = connected.context("count", &[&connected.table], JobFlags::default())?;
                let count = RowCount::check(
                    connected.table,
                    connected.request.query,
                    Engine::Mapreduce,
                    job,
                )
                .await?;
                let rows = count.run_mapreduce(&connected.on_progress).await?;
                (
                    format!("RowCounter counted {}", format_count(rows as usize, "row")),
                    Vec::new(),
                    true,
                )
            }
        };
        Ok(ChangeReport { message, warnings, is_verified })
    }
}

impl JobRequest {
    async fn connect(
        mut self,
        client: Client,
        rate: Option<u32>,
        on_progress: ProgressCallback,
    ) -> Result<ConnectedJob, Error> {
        // The job may have been asked for before the first page brought the schema.
        if self.lenses.catalog == CatalogEntry::NotRead {
            self.lenses.catalog = phoenix::describe(&client, &self.query.table).await?;
            self.query.sql_table = self.lenses.catalog.table().cloned();
        }
        self.handle.result.lock().lenses = self.lenses.clone();
        self.query = Query { is_timeline: false, ..self.query.for_paging() };
        let pace = Pace::new(self.config.sources).limited(rate, None);
        let table =
            ClusterTable { client, name: self.query.table.clone(), cluster: self.cluster.clone() }
                .paced(&pace);
        Ok(ConnectedJob { request: self, table, pace, on_progress })
    }
}

impl ConnectedJob {
    /// Another cluster has a client of its own, which is unlocked here. The plan still runs only
    /// while the TUI is unlocked too.
    async fn connect_other(
        &self,
        name: TableName,
        to: Option<&str>,
        writes: bool,
    ) -> Result<ClusterTable, Error> {
        let config = &self.request.config;
        let connect = async {
            let other = self.table.other(name, to, config).await?;
            if writes && to.is_some() {
                config.unlock(&other.client).await?;
            }
            Ok(other.paced(&self.pace))
        };
        connect.await.or_else(|error: crate::config::Error| refuse(advice::explain(&error)))
    }

    fn context(
        &self,
        words: &str,
        tables: &[&ClusterTable],
        flags: JobFlags,
    ) -> Result<JobContext, Error> {
        let (JobRequest { config, handle, .. }, tables) =
            (&self.request, Vec::from_iter(tables.iter().map(|table| table.pair())));
        Ok(JobContext {
            folders: config.folders.clone(),
            checkpoint: Checkpoint::open(&config.folders.state, words, &tables, flags.resume)?,
            pace: self.pace.clone(),
            stop: handle.stop.clone(),
            on_progress: self.on_progress.clone(),
            on_note: handle.on_note(),
            flags,
        })
    }

    fn context_of_query(
        &self,
        words: &str,
        tables: &[&ClusterTable],
        flags: JobFlags,
    ) -> Result<JobContext, Error> {
        let no_flags = Query::new(self.table.name.clone(), KeyRange::all());
        self.context(&bulk::identify(words, &self.request.query_text, &no_flags), tables, flags)
    }

    async fn diff_args(
        &self,
        name: TableName,
        flags: DiffFlags,
        job: JobFlags,
    ) -> Result<DiffArgs, Error> {
        let (a, b) = (
            self.table.clone(),
            self.connect_other(name, flags.to.as_deref(), flags.repair).await?,
        );
        let (job, result) = (
            self.context_of_query(&flags.identify(), &[&a, &b], job)?,
            self.request.handle.result.clone(),
        );
        let on_differences = Arc::new(move |differences: &[_]| {
            result.lock().add_differences(differences);
            Ok(())
        });
        Ok(DiffArgs { a, b, query: self.request.query.clone(), flags, job, on_differences })
    }
}
