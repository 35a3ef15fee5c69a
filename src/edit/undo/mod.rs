//! Undoing an entry of the journal.
//!
//! A version is identified by its timestamp. `ownership` finds the versions that the entry wrote
//! and those that it displaced, and makes sure that nobody has written since. `placement` then
//! chooses the timestamps at which the displaced versions are restored. An undo deletes only
//! versions that it has read, and writes at times that the server's clock has passed, so another
//! client's write always stays the newest.

mod index;
mod ownership;
mod placement;

use std::collections::{BTreeMap, HashMap};

pub use index::UndoIndex;
use ownership::{EntryVersions, LaterUndos, Ownership};
use placement::Placement;

use super::journal::{JournalEntry, JournalledRow, RowStatus};
use super::row_state::{ColumnState, RowState};
use super::{
    ColumnEffect, Error, FamilyRetention, Journal, Planner, RowPlan, RowStore, TableIdentity,
    UndoObstacle,
};
use crate::client::{self, TableName};

/// The plans that undo one entry of the journal. They are committed like any other plans.
#[derive(Debug, Clone)]
pub struct Undo {
    pub entry: JournalEntry,
    /// One plan for each row that the entry may have written and that is not undone yet. A plan
    /// that is ready and has no effects means that its row is already as it was before.
    pub plans: Vec<RowPlan>,
}

impl Undo {
    /// Reads the rows of entry `id` and plans its undo. Nothing is written.
    pub async fn prepare(store: &impl RowStore, journal: &Journal, id: u64) -> Result<Self, Error> {
        let entry = journal.entry(id)?;
        let undos = tokio::task::block_in_place(|| UndoIndex::read(journal, &entry))?;
        Self::prepare_part(store, journal, id, &undos, false).await
    }

    /// Like [`Self::prepare`], for one part of an entry. `undos` has every undo after that part.
    pub async fn prepare_part(
        store: &impl RowStore,
        journal: &Journal,
        id: u64,
        undos: &UndoIndex,
        has_other_parts: bool,
    ) -> Result<Self, Error> {
        let entry = journal.entry(id)?;
        if entry.header.cluster_id != store.cluster_id() {
            return Err(Error::OtherCluster { id, cluster: entry.header.cluster });
        }
        let rows = tokio::task::block_in_place(|| journal.rows(&entry))?;
        // A table that is gone or disabled must not keep the others' rows from being undone.
        let has_other_tables =
            has_other_parts || rows.iter().any(|row| row.table != entry.header.table);
        let (mut planner, mut plans) = (Planner::new(store), Vec::new());
        let mut tables = HashMap::<TableName, _>::new();
        for (index, row) in rows.iter().enumerate() {
            if matches!(
                entry.status(index),
                RowStatus::Undone | RowStatus::Refused | RowStatus::Erased
            ) {
                continue;
            }
            if !tables.contains_key(&row.table) {
                let is_same = match store
                    .is_same_table(&row.table, &table_identity_of(&entry, index, row))
                    .await
                {
                    Err(client::Error::TableNotFound(_)) if has_other_tables => false,
                    is_same => is_same?,
                };
                let families =
                    if is_same { Some(store.family_retention(&row.table).await) } else { None };
                tables.insert(row.table.clone(), families);
            }
            let plan = match &tables[&row.table] {
                Some(families) => {
                    match plan_row_undo(&mut planner, (&entry, index), row, undos, families).await {
                        Err(Error::Client(client::Error::TableDisabled(table)))
                            if has_other_tables =>
                        {
                            blocked_plan(&entry, index, row, UndoObstacle::DisabledTable(table))
                        }
                        plan => plan?,
                    }
                }
                None => {
                    blocked_plan(&entry, index, row, UndoObstacle::OtherTable(row.table.clone()))
                }
            };
            let plan = planner.add_table_info_and_time(plan).await?;
            plans.push(planner.require_unchanged(plan).await?);
        }
        Ok(Self { entry, plans })
    }
}

fn table_identity_of(entry: &JournalEntry, index: usize, row: &JournalledRow) -> TableIdentity {
    // Format 1 has only the time of the write.
    let existed_ms = entry.header.time_ms.max(entry.newest_timestamp(index).unwrap_or(0));
    row.table_identity.clone().unwrap_or(TableIdentity { existed_ms, region: None })
}

fn empty_plan(entry: &JournalEntry, index: usize, row: &JournalledRow) -> RowPlan {
    let summary = format!("undo of {}", entry.id);
    RowPlan { undoes: Some((entry.id, index)), ..RowPlan::new(&row.table, &row.key, summary) }
}

fn blocked_plan(
    entry: &JournalEntry,
    index: usize,
    row: &JournalledRow,
    obstacle: UndoObstacle,
) -> RowPlan {
    RowPlan { obstacle: Some(obstacle), ..empty_plan(entry, index, row) }
}

async fn plan_row_undo<S: RowStore>(
    planner: &mut Planner<'_, S>,
    (entry, index): (&JournalEntry, usize),
    row: &JournalledRow,
    undos: &UndoIndex,
    families: &BTreeMap<Vec<u8>, FamilyRetention>,
) -> Result<RowPlan, Error> {
    let mut plan = empty_plan(entry, index, row);
    let scopes: Vec<_> = row.effects.iter().map(ColumnEffect::scope).collect();
    let columns: Vec<_> = row.effects.iter().map(|effect| &effect.column).collect();
    let state = RowState::read(planner.store, plan.row(), &scopes, &columns).await?;
    let Some(mut state) = state else {
        return Ok(blocked_plan(entry, index, row, UndoObstacle::TooLargeToJournal));
    };

    let (mut columns_to_undo, mut is_as_before) = (Vec::new(), true);
    for (effect_index, effect) in row.effects.iter().enumerate() {
        let current = state.take(&effect.column);
        is_as_before &= ownership::reads_as_before(effect, &current);
        let later_undos = &LaterUndos(undos.after(entry.id, row, &effect.column));
        match ownership::check_ownership(
            effect,
            (entry, index, effect_index),
            later_undos,
            &current,
        ) {
            Ownership::Intact(versions) => {
                columns_to_undo.push((effect.column.clone(), versions, current))
            }
            Ownership::WrittenSince(conflict) => plan.conflicts.push(conflict),
        }
    }
    if !plan.conflicts.is_empty() {
        plan.conflicts.retain(|_| !is_as_before);
        return Ok(plan);
    }

    let needs_time = |(_, versions, current): &(_, EntryVersions, ColumnState)| {
        !versions.visible_before.is_empty() || current.raw.puts.len() > 1
    };
    let server_ms = match columns_to_undo.iter().any(needs_time) {
        true => planner.server_time(&plan).await,
        false => None,
    };
    for (column, versions, current) in columns_to_undo {
        let placement =
            Placement::new(&versions, &current, families.get(&column.family).copied(), server_ms);
        let Some(placement) = placement else {
            return Ok(blocked_plan(entry, index, row, UndoObstacle::FutureCell(column)));
        };
        plan.precondition.pause = plan.precondition.pause.max(placement.pause);
        plan.warnings.extend(placement.warnings.iter().map(|&warning| warning.to_owned()));
        let change = placement.into_change();
        plan.effects.push(ColumnEffect {
            column,
            before: current.visible,
            change,
            raw: current.raw,
        });
    }
    // A column that needs no write is still checked and journalled with the others. If no column
    // needs one, the row is left out.
    if plan.effects.iter().all(|effect| effect.write_steps(0).is_empty()) {
        plan.effects.clear();
    }
    plan.warnings.sort();
    plan.warnings.dedup();
    Ok(plan)
}
