//! Making a new table from a snapshot.

use serde_json::{Value, json};

use crate::change::{
    Error, OperationContext, OperationHistory, OperationSteps, PlanSummary, Verification,
};
use crate::client::admin::{Permission, Resource, Snapshot, Version};
use crate::client::{self, Client, TableName};
use crate::lens::units::format_count;
use crate::operate::checks::{format_list, refuse_system_table, require_permission};
use crate::operate::settings::stop_replication;
use crate::operate::snapshots::{
    GRANTS_ARE_UNVERIFIED, describe_later_erasure, describe_origin, require_same_snapshot,
    require_usable_snapshot,
};
use crate::operate::table_as_left::TableAsLeft;
use crate::operate::undo::{RecordedOperation, Undo};
use crate::operate::verification::pending_unless_serving;
use crate::operate::{Operation, namespace};
use crate::phoenix;

/// From this version on, a snapshot's owner may clone it into a namespace that they administer.
const CLONE_BY_NAMESPACE_ADMIN: Version = Version([2, 6, 0]);

/// Make a new table from a snapshot
#[derive(Debug, Clone, clap::Args)]
#[command(after_help = "Examples:\n  spyhop admin clone before-migration shop:orders_copy")]
pub struct Args {
    /// The snapshot that has the rows and the schema
    snapshot: String,
    /// The new table's name, as NAME or NAMESPACE:NAME
    table: TableName,
    /// Whether REPLICATION_SCOPE stays as the snapshot has it, as in the HBase shell.
    #[arg(skip)]
    pub keeps_replication: bool,
    /// Whether the new table gets the grants that the snapshot holds.
    #[arg(skip)]
    pub restores_rights: bool,
    #[arg(skip)]
    history: Option<OperationHistory>,
}

pub struct CloneSnapshot {
    snapshot: Snapshot,
    table: TableName,
    consequences: Vec<String>,
    erasure_warning: Option<String>,
    keeps_replication: bool,
    restores_rights: bool,
    /// The families whose replication has been turned off.
    unreplicated: Vec<String>,
    left: Option<TableAsLeft>,
}

impl CloneSnapshot {
    /// A table that comes back under its own name is one that its peers have.
    fn stops_replication(&self) -> bool {
        !self.keeps_replication && self.table.as_str() != self.snapshot.table
    }

    /// No call reads a snapshot's schema or clones it with another, so the clone is altered.
    async fn turn_replication_off(&self, client: &Client) -> Result<Vec<String>, Error> {
        let stored = client.stored_schema(&self.table).await?;
        let mut schema = stored.schema.clone();
        let families = stop_replication(&mut schema);
        if !families.is_empty() {
            client.modify_table(&stored, &schema).await?;
        }
        Ok(families)
    }
}

impl OperationSteps for CloneSnapshot {
    const NAME: &'static str = "clone";
    type Args = Args;

    fn read_history(args: &mut Args, history: &OperationHistory, _: &Client) -> Result<(), Error> {
        args.history = Some(history.clone());
        Ok(())
    }

    async fn check(args: Args, client: &Client) -> Result<Self, Error> {
        let Args { snapshot, table, keeps_replication, restores_rights, history } = args;
        refuse_system_table(&table)?;
        let snapshot = require_usable_snapshot(client, &snapshot).await?;
        namespace::require_free_name(client, &table).await?;
        let original: TableName = snapshot.table.parse()?;
        let erasure_warning = describe_later_erasure(history.as_ref(), client, &snapshot);
        let mut consequences = Vec::new();
        if table != original {
            let resource = match client.master_version().await? >= CLONE_BY_NAMESPACE_ADMIN {
                true => Resource::Namespace(table.namespace()),
                false => Resource::Cluster,
            };
            require_permission(client, resource, &[Permission::Admin]).await?;
            let phoenix = phoenix::find(client, &original).await.ok().flatten();
            consequences.extend(phoenix.map(|_| {
                format!("Phoenix manages {original}, but its catalog will not list {table}.")
            }));
        }
        // No call says how many regions a snapshot has, so the master checks the rest of the quota.
        consequences.extend(namespace::check_placement(client, &table, 1).await?);
        consequences.extend(namespace::describe_other_group(client, &table, &original).await?);
        Ok(Self {
            snapshot,
            table,
            consequences,
            erasure_warning,
            keeps_replication,
            restores_rights,
            unreplicated: Vec::new(),
            left: None,
        })
    }

    fn plan(&self) -> PlanSummary {
        let Self { snapshot, table, .. } = self;
        let rights =
            if self.restores_rights { " and its grants, but no" } else { " but no rights or" };
        let mut facts = vec![
            describe_origin(snapshot),
            format!(
                "The new table gets its rows, schema and regions,{rights} quotas. It shares the snapshot's files until it compacts, so no data is copied now."
            ),
        ];
        facts.extend(self.stops_replication().then(|| {
            "Replication is turned off for it, since a peer that lacks the table would stall."
                .into()
        }));
        facts.extend(self.keeps_replication.then(|| {
            "If it is replicated as the original was, a peer that lacks it stalls.".into()
        }));
        facts.extend(self.consequences.clone());
        let summary = PlanSummary::new(format!("Clone {} as {table}", snapshot.name), table, facts);
        let warnings = Vec::from_iter(self.erasure_warning.clone());
        PlanSummary { warnings, affected_table: Some(table.clone()), ..summary }
    }

    fn record(&self) -> Value {
        json!({ "state": "absent", "snapshot": self.snapshot.name })
    }

    fn record_result(&self) -> Value {
        json!(self.left)
    }

    async fn act(&mut self, context: &OperationContext) -> Result<(), Error> {
        let (client, table) = (&context.client, &self.table);
        require_same_snapshot(client, &self.snapshot).await?;
        // The same call would overwrite a table that has been created since the check.
        namespace::require_free_name(client, table).await?;
        match client.restore_snapshot(&self.snapshot.name, table, self.restores_rights).await {
            Err(client::Error::OutcomeUnknown(cause)) if self.stops_replication() => {
                return Err(Error::Incomplete(format!(
                    "the master may or may not have cloned it: {cause}. If {table} exists, `spyhop admin alter {table} --set REPLICATION_SCOPE=0` turns its replication off"
                )));
            }
            cloned => cloned?,
        }
        if self.stops_replication() {
            (context.progress)("turning its replication off".into());
            self.unreplicated = self.turn_replication_off(client).await.map_err(|error| {
                error.after_progress(format!("Cloned {table}, whose REPLICATION_SCOPE may be on"))
            })?;
        }
        Ok(())
    }

    async fn verify(&mut self, context: &OperationContext) -> Result<Verification, Error> {
        let (client, table) = (&context.client, &self.table);
        if let Some(pending) = pending_unless_serving(client, table).await? {
            return Ok(pending);
        }
        let count = format_count(client.regions(table).await?.len(), "region");
        let mut message = format!("Cloned {} as {table}, with {count}", self.snapshot.name);
        if !self.unreplicated.is_empty() {
            if !stop_replication(&mut client.describe_table(table).await?).is_empty() {
                return Err(Error::not_as_planned(format!("{table} is still replicated")));
            }
            message += &format!("; replication is off for {}", format_list(&self.unreplicated));
        }
        self.left = TableAsLeft::read(client, table, Some(self.snapshot.created_ms)).await;
        let warnings = Vec::from_iter(self.restores_rights.then(|| GRANTS_ARE_UNVERIFIED.into()));
        Ok(Verification::done_with_warnings(message, warnings))
    }
}

impl Undo for CloneSnapshot {
    async fn reverse(recorded: &RecordedOperation, client: &Client) -> Result<Operation, Error> {
        super::drop_table::reverse_creation(recorded, client).await
    }
}
