//! Putting a table back as a snapshot has it.
//!
//! A restore takes four calls: disable, snapshot, restore and enable. If it is cut short, the
//! history tells the next run which state the table had, and which snapshot has its earlier rows.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::change::history::OutcomeState;
use crate::change::{
    Error, OperationContext, OperationHistory, OperationSteps, PlanSummary, Verification,
};
use crate::client::admin::{Snapshot, TableState};
use crate::client::{self, Client, TableName};
use crate::operate::checks::{self, refuse, refuse_system_table, require_stable_state};
use crate::operate::servers::ClusterServers;
use crate::operate::snapshots::{
    GRANTS_ARE_UNVERIFIED, check_safety_snapshot, describe_later_erasure, describe_origin,
    find_snapshot, require_same_snapshot, require_usable_snapshot, take_permanent_snapshot,
};
use crate::operate::table_as_left::{TableAsLeft, table_exists, with_advice};
use crate::operate::undo::{RecordedOperation, Undo};
use crate::operate::unfinished::{UnfinishedRun, find_unfinished, refuse_busy_table};
use crate::operate::verification::pending_unless_serving;
use crate::operate::{Operation, namespace};
use crate::phoenix;

/// Put a table back as a snapshot has it, after taking a snapshot of what it has now
#[derive(Debug, Clone, clap::Args)]
#[command(after_help = "Examples:\n  spyhop admin restore before-migration")]
pub struct Args {
    /// The snapshot, which knows its table
    snapshot: String,
    /// The table is known only once the check has found the snapshot.
    #[arg(skip)]
    history: Option<OperationHistory>,
    /// Whether the grants that the snapshot holds are given again.
    #[arg(skip)]
    pub restores_rights: bool,
}

impl Args {
    pub fn of(snapshot: String) -> Self {
        Self { snapshot, history: None, restores_rights: false }
    }
}

/// The state that a table had before its restore.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredState {
    Enabled,
    Disabled,
    Absent,
}

/// What the history holds of a restore. A run that finishes another repeats that one's state and
/// safety snapshot.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredRestore {
    pub snapshot: String,
    state: StoredState,
    safety_snapshot: Option<String>,
}

pub struct Restore {
    snapshot: Snapshot,
    table: TableName,
    stored: StoredRestore,
    /// The table's state at the check, or `None` if it does not exist.
    state_now: Option<TableState>,
    /// The safety snapshot that this run takes. There is none if an earlier run's is enough.
    new_safety_snapshot: Option<String>,
    /// Whether the master may still be taking that snapshot for an earlier run.
    may_be_taking_it: bool,
    restores_rights: bool,
    /// The plan's sentences between the snapshot's origin and the safety snapshot.
    consequences: Vec<String>,
    erasure_warning: Option<String>,
    left: Option<TableAsLeft>,
}

/// Finds a restore of the table that was cut short.
pub fn find_unfinished_restore(
    history: &OperationHistory,
    client: &Client,
    table: &TableName,
) -> Option<UnfinishedRun<StoredRestore>> {
    let superseded_by = &["clone", "create", "disable", "drop", "enable", "truncate"];
    find_unfinished(history, client, table.as_str(), (Restore::NAME, superseded_by))
}

/// Adds to a refusal that the table is in the middle of an earlier run.
fn mention_unfinished<T>(
    checked: Result<T, Error>,
    unfinished: &Option<UnfinishedRun<StoredRestore>>,
) -> Result<T, Error> {
    let Some(UnfinishedRun { id, .. }) = unfinished else { return checked };
    with_advice(checked, &format!("Restore {id} was cut short, and the next run finishes it"))
}

impl Restore {
    /// Takes over from a run that was cut short, if that is why the table is disabled.
    async fn continue_run(
        &mut self,
        UnfinishedRun { id, recorded }: UnfinishedRun<StoredRestore>,
        client: &Client,
    ) -> Result<(), Error> {
        let Some(name) = recorded.safety_snapshot else { return Ok(()) };
        let safety = find_snapshot(client, &self.table, &name).await?;
        let state_ms = client.table_state_time(&self.table).await?;
        let has_been_enabled = self.state_now == Some(TableState::Enabled)
            || safety.as_ref().is_some_and(|safety| state_ms > Some(safety.created_ms));
        if has_been_enabled {
            self.consequences.extend(safety.map(|_| format!(
                "Restore {id} was cut short, but the table has been enabled since, so this starts afresh. {name} has the rows from before that one."
            )));
            return Ok(());
        }
        self.consequences.push(format!(
            "This finishes restore {id}, which was cut short and left the table disabled."
        ));
        self.stored.state = recorded.state;
        self.stored.safety_snapshot = Some(name.clone());
        match (safety, state_ms) {
            (None, _) => (self.new_safety_snapshot, self.may_be_taking_it) = (Some(name), true),
            (Some(_), Some(_)) => self.new_safety_snapshot = None,
            // HBase 1 does not say whether the table has been enabled and written to meanwhile.
            (Some(_), None) => {}
        }
        Ok(())
    }

    async fn check_existing_table(
        &mut self,
        unfinished: Option<UnfinishedRun<StoredRestore>>,
        client: &Client,
    ) -> Result<(), Error> {
        let table = self.table.clone();
        let state = mention_unfinished(require_stable_state(client, &table).await, &unfinished)?;
        self.state_now = Some(state);
        self.stored.state =
            if state == TableState::Enabled { StoredState::Enabled } else { StoredState::Disabled };
        self.new_safety_snapshot = Some(check_safety_snapshot(client, &table).await?);
        self.stored.safety_snapshot = self.new_safety_snapshot.clone();
        if let Some(run) = unfinished {
            self.continue_run(run, client).await?;
        }

        self.consequences.push(
            "This destroys every write to the table since then, and takes back every change of its schema and regions.".into(),
        );
        if self.stored.state == StoredState::Enabled {
            self.consequences
                .push("Every read and write fails until it is enabled again at the end.".into());
            let servers = ClusterServers::read(client).await?;
            let group = servers.group_of(&table);
            self.consequences
                .extend(servers.require_available_server(client, &table, group).await?);
        } else {
            self.consequences.push("It is disabled, and stays so.".into());
        }
        let schema = checks::try_read_schema(client, &table).await;
        let mut families = schema.iter().flat_map(|schema| &schema.families);
        if families.any(|family| family.numeric_setting("REPLICATION_SCOPE") > Some(0)) {
            self.consequences.push(
                "The table is replicated, but this is not: its peers keep their rows.".into(),
            );
        }
        let stale_index = phoenix::write_warning(client, &table).await;
        self.consequences.extend(stale_index.map(|warning| warning + "."));
        Ok(())
    }

    async fn take_safety_snapshot(&self, context: &OperationContext) -> Result<(), Error> {
        let (client, table) = (&context.client, &self.table);
        let Some(name) = &self.new_safety_snapshot else { return Ok(()) };
        (context.progress)(format!("taking the safety snapshot {name}"));
        if self.may_be_taking_it {
            // The master's answer for a snapshot that it never began is an error.
            let _ = client.wait_for_snapshot(table, name).await;
            if find_snapshot(client, table, name).await?.is_some() {
                return Ok(());
            }
        }
        match take_permanent_snapshot(client, table, name).await {
            // A half-restored table may be unfit for a snapshot, and the first one has its rows.
            Err(_) if self.stored.safety_snapshot.as_ref() != Some(name) => Ok(()),
            taken => taken,
        }
    }

    /// Returns the error for a run that leaves the table disabled, or on its way to that.
    fn cut_short(&self, step: &str, cause: impl std::fmt::Display) -> Error {
        let Self { table, snapshot, .. } = self;
        Error::Incomplete(format!(
            "{step}: {cause}. {table} may be left disabled: `spyhop admin restore {}` again finishes the job",
            snapshot.name
        ))
    }

    /// Enables the table again after a step that has failed without changing its rows.
    async fn give_up(&self, client: &Client, step: &str, cause: Error) -> Error {
        let is_as_it_was = match self.state_now {
            Some(TableState::Enabled) => client.enable_table(&self.table).await.is_ok(),
            // A table that an earlier run has left disabled may be half restored.
            _ => self.stored.state == StoredState::Disabled,
        };
        match is_as_it_was {
            true => Error::NotDone(format!("{step}, and {} is as it was: {cause}", self.table)),
            false => self.cut_short(step, cause),
        }
    }
}

impl OperationSteps for Restore {
    const NAME: &'static str = "restore";
    type Args = Args;

    fn read_history(args: &mut Args, history: &OperationHistory, _: &Client) -> Result<(), Error> {
        args.history = Some(history.clone());
        Ok(())
    }

    async fn check(args: Args, client: &Client) -> Result<Self, Error> {
        let snapshot = require_usable_snapshot(client, &args.snapshot).await?;
        let table: TableName = snapshot.table.parse()?;
        refuse_system_table(&table)?;
        let (name, state) = (snapshot.name.clone(), StoredState::Absent);
        let mut restore = Self {
            snapshot,
            table: table.clone(),
            stored: StoredRestore { snapshot: name, state, safety_snapshot: None },
            state_now: None,
            new_safety_snapshot: None,
            may_be_taking_it: false,
            restores_rights: args.restores_rights,
            consequences: Vec::new(),
            erasure_warning: None,
            left: None,
        };
        let history = args.history.as_ref();
        restore.erasure_warning = describe_later_erasure(history, client, &restore.snapshot);
        let unfinished =
            history.and_then(|history| find_unfinished_restore(history, client, &table));
        // This comes first, because a table is missing from `hbase:meta` for part of its restore.
        mention_unfinished(refuse_busy_table(client, &table).await, &unfinished)?;
        if table_exists(client, &table).await? {
            restore.check_existing_table(unfinished, client).await?;
        } else {
            namespace::require_free_name(client, &table).await?;
            let rights = if args.restores_rights {
                ""
            } else {
                " Rights that were granted on it do not come back."
            };
            restore.consequences.push(format!("The table does not exist, so it is created with the snapshot's rows and schema.{rights}"));
            restore.consequences.extend(namespace::check_placement(client, &table, 1).await?);
        }
        restore.consequences.extend(args.restores_rights.then(|| {
            "The grants that the snapshot holds are given again, and an undo leaves them.".into()
        }));
        Ok(restore)
    }

    fn plan(&self) -> PlanSummary {
        let Self { snapshot, table, stored, .. } = self;
        let mut facts = vec![describe_origin(snapshot)];
        facts.extend(self.consequences.clone());
        let earlier = stored.safety_snapshot.as_ref();
        let earlier = earlier.filter(|&name| Some(name) != self.new_safety_snapshot.as_ref());
        facts.extend(
            earlier.map(|name| format!("The safety snapshot {name} has the earlier rows.")),
        );
        facts.extend(self.new_safety_snapshot.as_ref().map(|name| match earlier {
            None => format!("The safety snapshot {name} is taken first, and never expires. An undo restores it."),
            Some(_) => format!("Writes since then are kept in the snapshot {name} if the table is fit for one, and are lost otherwise."),
        }));
        let title = format!("Restore {table} from {}", snapshot.name);
        let warnings = Vec::from_iter(self.erasure_warning.clone());
        let summary = PlanSummary { warnings, ..PlanSummary::new(title, table, facts) };
        match self.state_now {
            Some(_) => summary.endangering(table),
            None => PlanSummary { affected_table: Some(table.clone()), ..summary },
        }
    }

    fn record(&self) -> Value {
        json!(self.stored)
    }

    fn record_result(&self) -> Value {
        json!(self.left)
    }

    async fn act(&mut self, context: &OperationContext) -> Result<(), Error> {
        let (client, table, name) = (&context.client, &self.table, &self.snapshot.name);
        require_same_snapshot(client, &self.snapshot).await?;
        let Some(state) = self.state_now else {
            // The same call would overwrite a table that has been created since the check.
            namespace::require_free_name(client, table).await?;
            return Ok(client.restore_snapshot(name, table, self.restores_rights).await?);
        };
        match require_stable_state(client, table).await? {
            now if now != state => return refuse(format!("{table} is {now} now")),
            TableState::Enabled => {
                (context.progress)("disabling it".into());
                client.disable_table(table).await.map_err(|error| match error {
                    client::Error::OutcomeUnknown(cause) => {
                        self.cut_short("nothing was restored, since disabling was cut short", cause)
                    }
                    error => error.into(),
                })?;
            }
            _ => {}
        }
        // The snapshot is taken once the table is disabled, so that it misses no write.
        if let Err(error) = self.take_safety_snapshot(context).await {
            return Err(self.give_up(client, "the safety snapshot failed", error).await);
        }
        (context.progress)("restoring".into());
        match client.restore_snapshot(name, table, self.restores_rights).await {
            Ok(()) => {}
            Err(client::Error::OutcomeUnknown(cause)) => {
                return Err(self.cut_short("the master may or may not have restored it", cause));
            }
            Err(error) => {
                return Err(self.give_up(client, "the restore failed", error.into()).await);
            }
        }
        if self.stored.state == StoredState::Enabled {
            (context.progress)("enabling it".into());
            let enabled = client.enable_table(table).await;
            enabled
                .map_err(|error| self.cut_short("it is restored, but not yet enabled", error))?;
        }
        Ok(())
    }

    async fn verify(&mut self, context: &OperationContext) -> Result<Verification, Error> {
        let (client, table) = (&context.client, &self.table);
        let mut message = format!("Restored {table} from {}", self.snapshot.name);
        if self.stored.state == StoredState::Disabled {
            match client.table_state(table).await? {
                TableState::Disabled => message += ", and left it disabled",
                state => return Ok(Verification::Pending(format!("{table} is {state}"))),
            }
        } else if let Some(pending) = pending_unless_serving(client, table).await? {
            return Ok(pending);
        }
        let mut rows_ms = self.snapshot.created_ms;
        if let Some(name) = &self.stored.safety_snapshot {
            let Some(safety) = find_snapshot(client, table, name).await? else {
                return Err(Error::not_as_planned(format!("the safety snapshot {name} is gone")));
            };
            rows_ms = rows_ms.max(safety.created_ms);
            message += &format!("; the snapshot {name} has its earlier rows");
        }
        self.left = TableAsLeft::read(client, table, Some(rows_ms)).await;
        let warnings = Vec::from_iter(self.restores_rights.then(|| GRANTS_ARE_UNVERIFIED.into()));
        Ok(Verification::done_with_warnings(message, warnings))
    }
}

impl Undo for Restore {
    async fn reverse(recorded: &RecordedOperation, client: &Client) -> Result<Operation, Error> {
        let StoredRestore { state, safety_snapshot, .. } = recorded.before()?;
        let table: TableName = recorded.entry.header.subject.parse()?;
        let Some(name) = safety_snapshot else {
            return super::drop_table::reverse_creation(recorded, client).await;
        };
        let is_cut_short = recorded.entry.outcome.state != OutcomeState::Done;
        let is_disabled = table_exists(client, &table).await?
            && client.table_state(&table).await? == TableState::Disabled;
        let Some(safety) = find_snapshot(client, &table, &name).await? else {
            return refuse(match is_cut_short && is_disabled {
                true => format!(
                    "it was cut short, and there is no safety snapshot {name}. `spyhop admin enable {table}` brings the table online"
                ),
                false => format!("there is no safety snapshot {name}"),
            });
        };
        let is_untouched = async {
            match (is_cut_short, is_disabled) {
                (true, true) => match client.table_state_time(&table).await?
                    > Some(safety.created_ms)
                {
                    true => refuse(format!("it was cut short, and {table} has been enabled since")),
                    false => Ok(()),
                },
                (true, false) => {
                    refuse(format!("it was cut short, and {table} is no longer disabled"))
                }
                (false, true) if state == StoredState::Disabled => {
                    recorded.after::<TableAsLeft>()?.require_same_schema(client, &table).await
                }
                (false, _) => {
                    recorded.after::<TableAsLeft>()?.require_untouched(client, &table).await
                }
            }
        };
        let advice = format!("`spyhop admin restore {name}` brings the earlier rows back");
        with_advice(is_untouched.await, &advice)?;
        Ok(Operation::Restore(Args::of(name)))
    }
}
