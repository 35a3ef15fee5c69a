//! What every job on many rows is given, and the checks and sentences that they share.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::TableWriter;
use crate::advice;
use crate::change::Error;
use crate::client::admin::{Permission, Resource, TableSchema};
use crate::client::{self, Client, Selection, TableName};
use crate::config::{self, Config, ConnectionSettings, Folders, Target};
use crate::edit::{BatchJournal, Journal, JournalSize, RowStore, TableIdentity};
use crate::operate::checks::{
    none_if_denied, refuse, refuse_system_table, require_permission, try_read_schema,
};
use crate::operate::quote_word;
use crate::phoenix::{self, ChangePurpose};
use crate::query::Query;
use crate::transfer::pipeline::{self, Checkpoint, OnProgress, Pace, Pipeline};

/// The field of a job's history entry that says whether an undo can take the job back.
pub const IS_JOURNALLED: &str = "is_journalled";

/// Tells the user something that must stay in view, such as a row that was left alone.
pub type OnNote = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub struct JobFlags {
    /// Go on from where the same command was stopped
    #[arg(long)]
    pub resume: bool,
    /// Write even to Phoenix's own tables, or to one whose index is then stale
    #[arg(long)]
    pub force: bool,
}

/// A table, and the cluster that it is on.
#[derive(Clone)]
pub struct ClusterTable {
    pub client: Client,
    pub name: TableName,
    pub cluster: Target,
}

#[derive(Clone)]
pub struct JobContext {
    pub folders: Folders,
    pub checkpoint: Arc<Checkpoint>,
    pub pace: Pace,
    pub stop: CancellationToken,
    /// This reports the progress of the check, which may have to read many rows.
    pub on_progress: OnProgress,
    pub on_note: OnNote,
    pub flags: JobFlags,
}

impl ClusterTable {
    /// Returns the table `name` on the cluster that `--to` names, or else on this one. The other
    /// cluster is reached with its own settings alone, and is read-only until it is unlocked.
    pub async fn other(
        &self,
        name: TableName,
        cluster: Option<&str>,
        config: &Config,
    ) -> Result<Self, config::Error> {
        let cluster = match cluster {
            None => return Ok(Self { name, ..self.clone() }),
            Some("") => return Err(client::Error::Invalid("--to is empty".into()).into()),
            Some(cluster) => config.target(&ConnectionSettings::for_cluster(cluster))?,
        };
        Ok(Self { client: config.connect(&cluster).await?, name, cluster })
    }

    pub fn paced(self, pace: &Pace) -> Self {
        Self { client: pace.apply_to(&self.client), ..self }
    }

    pub fn pair(&self) -> (&Client, &TableName) {
        (&self.client, &self.name)
    }

    pub fn is_on_cluster_of(&self, other: &Self) -> bool {
        self.client.cluster_id() == other.client.cluster_id()
    }

    /// Returns the table's name, with its cluster's if `other` is on another.
    pub fn label_beside(&self, other: &Self) -> String {
        match self.is_on_cluster_of(other) {
            true => self.name.to_string(),
            false => format!("{} on {}", self.name, self.cluster.name()),
        }
    }

    pub fn refuse_same_table(&self, other: &Self) -> Result<(), Error> {
        match self.is_on_cluster_of(other) && self.name == other.name {
            true => invalid(format!("both sides are the same table, {}", self.name)),
            false => Ok(()),
        }
    }

    /// Refuses a table whose rows must not or cannot be changed. Returns its schema if that can be
    /// read, and the warning for a stale index if `is_forced` lets that pass.
    pub async fn check_writable(
        &self,
        change: ChangePurpose,
        is_forced: bool,
    ) -> Result<(Option<TableSchema>, Option<String>), Error> {
        let Self { client, name, .. } = self;
        refuse_system_table(name)?;
        client.locate(name, b"").await?;
        require_permission(client, Resource::Table(name), &[Permission::Write]).await?;
        let schema = try_read_schema(client, name).await;
        if schema.as_ref().is_some_and(TableSchema::is_read_only) {
            return refuse(format!("table {name} is set to READONLY"));
        }
        let warning = match phoenix::is_system_table(name) {
            true => Some(format!(
                "{name} is one of Phoenix's own tables, and a change can break all of its others"
            )),
            false => phoenix::change_warning(client, name, change).await,
        };
        match warning {
            Some(warning) if !is_forced => {
                refuse(format!("{warning}. Nothing was done: --force goes ahead anyway"))
            }
            warning => Ok((schema, warning.map(|warning| warning + "."))),
        }
    }

    /// Refuses a missing table, and a query that names a family which the table lacks. A filter on
    /// such a family gives no error on the server, and may pass every row.
    pub async fn check_selection(&self, query: &Query) -> Result<(), Error> {
        self.client.locate(&self.name, b"").await?;
        for family in BTreeSet::from_iter(query.families()) {
            let cells = Selection::new().column(family, b"");
            none_if_denied(self.client.exists(&self.name, b"\0", &cells).await)?;
        }
        Ok(())
    }

    /// Returns the warning that copies of this table's cells lose their tags. No client can see
    /// whether they have any.
    pub async fn tag_warning(&self) -> String {
        let tables = self.client.list_tables().await.unwrap_or_default();
        let warning = crate::edit::tag_warning(&tables);
        format!(
            "{}.",
            warning.unwrap_or(
                "If cells have tags, such as a TTL of their own, their copies lose them"
            )
        )
    }

    /// Returns what the history records of a job that reads this table and writes to another.
    pub fn record_as_source(&self, job: &JobContext) -> serde_json::Value {
        serde_json::json!({ "source": self.name, "source_cluster_id": self.client.cluster_id(), IS_JOURNALLED: job.checkpoint.state().is_journalled })
    }
}

pub fn invalid<T>(reason: impl Into<String>) -> Result<T, Error> {
    Err(client::Error::Invalid(reason.into()).into())
}

/// Returns the plan's sentence on whether a job of this size can be undone.
pub fn describe_undo(is_journalled: bool) -> String {
    match is_journalled {
        true => "The old cells go to the journal, so `spyhop undo ID` can take it back.".into(),
        false => format!(
            "It cannot be undone: it changes more than the journal's limit of {}. `spyhop admin snapshot` keeps the table as it is now.",
            JournalSize::describe_limit()
        ),
    }
}

impl JobContext {
    /// Returns the pipeline that carries the job out.
    pub fn pipeline(&self, verb: &'static str, on_progress: &OnProgress) -> Pipeline {
        Pipeline::new(self.checkpoint.clone(), &self.pace, &self.stop).reporting(verb, on_progress)
    }

    /// Returns a pipeline for a pass that only looks at the rows, and leaves no checkpoint.
    pub fn survey(&self, verb: &'static str, on_progress: &OnProgress) -> Pipeline {
        Pipeline::new(Checkpoint::unsaved(), &self.pace, &self.stop).reporting(verb, on_progress)
    }

    /// Returns the plan's sentence on `--resume`, if that was given.
    pub fn describe_resumption(&self) -> Option<String> {
        self.flags.resume.then(|| match self.checkpoint.is_resumed() {
            true => "It goes on from the checkpoint of an earlier run.".into(),
            false => "This job has no checkpoint, so it starts from the beginning.".into(),
        })
    }

    /// Refuses to go on if what the earlier run has written is no longer there.
    pub async fn check_resumption(&self, table: &ClusterTable) -> Result<(), Error> {
        let (state, (client, name)) = (self.checkpoint.state(), table.pair());
        if let Some([existed_ms, region]) = state.target {
            let identity = TableIdentity { existed_ms, region: Some((Vec::new(), region)) };
            if !client.is_same_table(name, &identity).await? {
                return refuse(format!(
                    "{name} has been truncated or replaced since the checkpoint: leave out --resume"
                ));
            }
        }
        match state
            .journal_entry
            .filter(|&id| Journal::new(&self.folders.state, "").has_undone_rows(id))
        {
            Some(id) => {
                refuse(format!("the earlier run, entry {id}, has been undone: leave out --resume"))
            }
            None => Ok(()),
        }
    }

    /// Notes in the checkpoint which table the job is about to write to, and returns that.
    pub async fn identify_target(&self, table: &ClusterTable) -> client::Result<TableIdentity> {
        let identity = table.client.identify_table(&table.name, b"").await?;
        let target = identity.region.as_ref().map(|&(_, region)| [identity.existed_ms, region]);
        self.checkpoint.update(|state| state.target = target);
        Ok(identity)
    }

    /// Returns the job's writer. If the checkpoint says so, it journals each row under `summary`.
    pub async fn writer(&self, table: &ClusterTable, summary: &str) -> Result<TableWriter, Error> {
        let ClusterTable { client, name, cluster } = table;
        client.check_access(name)?;
        let (identity, state) = (self.identify_target(table).await?, self.checkpoint.state());
        let mut journal = None;
        if state.is_journalled {
            let table = (client.cluster_id(), name, identity);
            let entries = Journal::new(&self.folders.state, &cluster.name());
            journal = Some(BatchJournal::open(entries, table, summary, state.journal_entry)?);
        }
        Ok(TableWriter::new((client, name), journal, self.checkpoint.clone()))
    }

    /// Returns the sentence that gives the job's id in the journal, with a full stop before it.
    /// `own` is a table on the command's own cluster.
    pub fn undo_hint(&self, own: &ClusterTable, written: &ClusterTable) -> String {
        let cluster = (!written.is_on_cluster_of(own))
            .then(|| format!(" -c {}", quote_word(&written.cluster.cluster)));
        let id = self.checkpoint.state().journal_entry;
        id.map_or(String::new(), |id| {
            format!(". `spyhop{} undo {id}` takes it back", cluster.unwrap_or_default())
        })
    }

    /// Says why a job has ended early, what it has done so far, and how it goes on.
    pub fn describe_early_end(&self, cause: &pipeline::Error, so_far: &str) -> String {
        let hint = match self.checkpoint.is_saved() {
            true => "The same command with --resume goes on from there",
            false => "No checkpoint could be saved",
        };
        format!("{}; {so_far}. {hint}", advice::explain(cause))
    }

    /// Returns the error for a change that has ended early.
    pub fn unfinished(&self, cause: &pipeline::Error, so_far: &str, has_written: bool) -> Error {
        let message = self.describe_early_end(cause, so_far);
        match has_written || self.checkpoint.is_resumed() {
            true => Error::Incomplete(message),
            false => Error::NotDone(message),
        }
    }
}

impl From<pipeline::Error> for Error {
    fn from(error: pipeline::Error) -> Self {
        match error {
            pipeline::Error::Client(error) => error.into(),
            error => Self::NotDone(error.to_string()),
        }
    }
}
