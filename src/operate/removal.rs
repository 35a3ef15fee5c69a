//! The steps that `truncate` and `drop` share. Both disable the table, take a snapshot if the user
//! wants one, and then delete.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::checks::{
    self, CREATE_OR_ADMIN, refuse, refuse_system_table, require_permission, require_stable_state,
};
use super::settings::ENCRYPTION_KEY;
use super::sizes::format_regions_and_size;
use super::snapshots::{find_snapshot, offer_snapshot, take_permanent_snapshot};
use super::table_as_left::TableAsLeft;
use super::undo::RecordedOperation;
use crate::change::{Error, OperationContext, PlanSummary, SnapshotOffer, Verification};
use crate::client::admin::{RegionEntry, Resource, Snapshot, TableSchema, TableState};
use crate::client::{self, Client, TableName};
use crate::lens::{escape, format_timestamp};

/// A table that has been checked and is about to be truncated or dropped.
pub struct Removal {
    pub table: TableName,
    state: TableState,
    pub regions: Vec<RegionEntry>,
    regions_and_size: String,
    schema: Option<TableSchema>,
    /// Sentences that the operation adds to the plan.
    pub consequences: Vec<String>,
    /// This is `None` if the user may not take a snapshot.
    snapshot: Option<SnapshotOffer>,
    pub result: StoredRemoval,
}

/// What the history holds of the result.
#[derive(Default, Serialize, Deserialize)]
pub struct StoredRemoval {
    /// The snapshot that has the deleted rows, if one was taken.
    snapshot: Option<String>,
    /// The table after a truncation.
    pub left: Option<TableAsLeft>,
}

impl Removal {
    pub async fn check(
        table: TableName,
        snapshot: Option<String>,
        client: &Client,
    ) -> Result<Self, Error> {
        refuse_system_table(&table)?;
        let state = require_stable_state(client, &table).await?;
        require_permission(client, Resource::Table(&table), CREATE_OR_ADMIN).await?;
        let snapshot = offer_snapshot(client, &table, snapshot).await?;
        let regions = client.regions(&table).await?;
        let regions_and_size = format_regions_and_size(client, &regions).await;
        let schema = checks::try_read_schema(client, &table).await;
        let (consequences, result) = Default::default();
        Ok(Self { table, state, regions, regions_and_size, schema, consequences, snapshot, result })
    }

    /// `effect` is the sentence that says what happens to the table.
    pub fn plan(&self, verb: &str, effect: &str) -> PlanSummary {
        let Self { table, state, regions_and_size, snapshot, .. } = self;
        let mut facts = vec![format!("It is {state}, with {regions_and_size}."), effect.into()];
        facts.extend(self.consequences.clone());
        let families = self.schema.iter().flat_map(|schema| &schema.families);
        if families
            .filter_map(|family| family.numeric_setting("REPLICATION_SCOPE"))
            .any(|scope| scope > 0)
        {
            facts.push(
                "The table is replicated, but this is not: its peers keep their rows.".into(),
            );
        }
        facts.push(match snapshot {
            Some(_) => "Only a snapshot can bring the rows back.".into(),
            None => "Nothing can bring the rows back: a snapshot needs the ADMIN permission on the table.".into(),
        });
        let summary = PlanSummary::new(format!("{verb} {table}"), table, facts);
        PlanSummary { snapshot: snapshot.clone(), ..summary.endangering(table) }
    }

    pub fn record(&self) -> Value {
        let settings_to_json =
            |settings: &std::collections::BTreeMap<bytes::Bytes, bytes::Bytes>| {
                let kept = settings.iter().filter(|(name, _)| *name != ENCRYPTION_KEY);
                Value::from_iter(kept.map(|(name, value)| (escape(name), escape(value))))
            };
        let families_to_json = |schema: &TableSchema| {
            Value::from_iter(
                schema
                    .families
                    .iter()
                    .map(|family| (escape(&family.name), settings_to_json(&family.settings))),
            )
        };
        json!({
            "state": self.state.to_string(),
            "settings": self.schema.as_ref().map(|schema| settings_to_json(&schema.settings)),
            "families": self.schema.as_ref().map(families_to_json),
            "start_keys": Vec::from_iter(self.regions.iter().map(|entry| escape(entry.region.keys().start()))),
        })
    }

    /// Returns the name of the snapshot to take, if the user has agreed to one.
    fn snapshot_name(&self, context: &OperationContext) -> Option<&str> {
        self.snapshot.as_ref().filter(|_| context.with_snapshot).map(|offer| &*offer.name)
    }

    /// Disables the table, takes the snapshot if one is wanted, and then awaits `delete`.
    pub async fn act(
        &mut self,
        context: &OperationContext,
        delete: impl Future<Output = client::Result<()>>,
    ) -> Result<(), Error> {
        let (client, table) = (&context.client, &self.table);
        let was_enabled = require_stable_state(client, table).await? == TableState::Enabled;
        let after_disabling = |error: Error| {
            if was_enabled { error.after_progress(format!("Disabled {table}")) } else { error }
        };
        if was_enabled {
            (context.progress)("disabling it".into());
            client.disable_table(table).await?;
        }
        // A region may have split since the check.
        self.regions =
            client.regions(table).await.map_err(|error| after_disabling(error.into()))?;
        // The snapshot is taken once the table is disabled, so that no write can come between the
        // snapshot and the deletion.
        if let Some(name) = self.snapshot_name(context) {
            (context.progress)(format!("taking the snapshot {name}"));
            if let Err(error) = take_permanent_snapshot(client, table, name).await {
                let error =
                    Error::NotDone(format!("the snapshot failed, so nothing was deleted: {error}"));
                let is_restored = !was_enabled || client.enable_table(table).await.is_ok();
                return Err(if is_restored { error } else { after_disabling(error) });
            }
        }
        self.result.snapshot = self.snapshot_name(context).map(String::from);
        (context.progress)("deleting".into());
        delete.await.map_err(|error| after_disabling(error.into()))
    }

    /// Reports success, and names the snapshot if one was taken.
    pub fn done(&self, context: &OperationContext, message: String) -> Verification {
        Verification::done(match self.snapshot_name(context) {
            Some(name) => format!("{message}; the snapshot {name} has its rows"),
            None => message,
        })
    }
}

/// Returns the snapshot that a truncate or a drop took first. Without it the rows are gone, and the
/// refusal names the newest other snapshot of the table.
pub async fn require_snapshot_of_rows(
    recorded: &RecordedOperation,
    client: &Client,
    table: &TableName,
) -> Result<String, Error> {
    let reason = match recorded.after::<StoredRemoval>().map(|result| result.snapshot) {
        Ok(Some(name)) if find_snapshot(client, table, &name).await?.is_some() => return Ok(name),
        Ok(Some(name)) => format!("its snapshot {name} has been deleted"),
        Ok(None) => "no snapshot was taken with it".into(),
        Err(_) => "the history names no snapshot of its rows".into(),
    };
    let mut snapshots = client.snapshots().await?.into_iter();
    refuse(match snapshots.rfind(|snapshot| snapshot.table == table.as_str()) {
        Some(Snapshot { name, created_ms, .. }) => format!(
            "{reason}. `spyhop admin restore {name}` brings back the rows as they were at {}",
            format_timestamp(created_ms)
        ),
        None => format!("{reason}, and {table} has no other, so its rows are gone"),
    })
}
