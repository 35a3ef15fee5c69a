//! Work on a table that has begun and not ended: a procedure of the master, or a run of spyhop that
//! was cut short.

use serde::de::DeserializeOwned;

use super::checks::refuse;
use crate::change::history::OutcomeState;
use crate::change::{Error, OperationHistory};
use crate::client::admin::Procedure;
use crate::client::{Client, TableName};

/// An entry of the history whose operation may have stopped half-way.
#[derive(Debug, Clone)]
pub struct UnfinishedRun<T> {
    pub id: u64,
    /// What the operation recorded before it began.
    pub recorded: T,
}

/// Finds the table's latest run of `operation`, if that did not end well and none of the
/// operations in `superseded_by` has run on the table since. A history that cannot be read has
/// none, since it must not prevent a repair.
pub fn find_unfinished<T: DeserializeOwned>(
    history: &OperationHistory,
    client: &Client,
    table: &str,
    (operation, superseded_by): (&str, &[&str]),
) -> Option<UnfinishedRun<T>> {
    let latest = history.entries_of(client.cluster_id()).ok()?.find(|entry| {
        let name = &*entry.header.operation;
        entry.header.subject == table
            && entry.outcome.state != OutcomeState::Failed
            && (name == operation || superseded_by.contains(&name))
    })?;
    let is_unfinished = latest.header.operation == operation
        && matches!(latest.outcome.state, OutcomeState::Unknown | OutcomeState::Partial);
    let recorded = history.state_before(latest.id).ok().filter(|_| is_unfinished)?;
    Some(UnfinishedRun { id: latest.id, recorded: serde_json::from_value(recorded).ok()? })
}

/// Refuses while a procedure of the master is changing the table as a whole.
pub async fn refuse_busy_table(client: &Client, table: &TableName) -> Result<(), Error> {
    match client.table_procedures(table).await?.unwrap_or_default().first() {
        None => Ok(()),
        Some(Procedure { id, kind, .. }) => refuse(format!(
            "the master's procedure {id} ({kind}) is still at work on {table}: run this again once it has ended. If it lasts, `spyhop admin consistency` shows what holds it up"
        )),
    }
}
