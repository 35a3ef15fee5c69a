//! What the undos in the journal have done to each column. It is read once, so that the undo of a
//! long entry does not read the journal again for each part.

use std::collections::{BTreeMap, HashMap};

use super::ownership::timestamp_bound;
use crate::client::TableName;
use crate::edit::journal::{JournalEntry, JournalledRow, RowStatus};
use crate::edit::{ColumnChange, Error, Journal};
use crate::lens::Column;

/// The undos of each column of each row, oldest first.
#[derive(Default)]
pub struct UndoIndex(HashMap<(TableName, Vec<u8>, Column), Vec<ColumnUndo>>);

/// What one undo has done to a column.
pub(super) struct ColumnUndo {
    id: u64,
    /// This is `None` if the undo is in format 1, or its outcome is unknown.
    pub versions: Option<UndoneVersions>,
    /// An upper bound for the row's timestamps just after the undo, if one is known.
    pub timestamp_bound: Option<i64>,
}

pub(super) struct UndoneVersions {
    /// The timestamps of the versions that the undo deleted.
    pub removed: Vec<i64>,
    /// The old and the new timestamp of each version that it restored.
    pub moves: BTreeMap<i64, i64>,
}

impl UndoIndex {
    /// Reads the undos on the same cluster that come after `entry`.
    pub fn read(journal: &Journal, entry: &JournalEntry) -> Result<Self, Error> {
        let mut index = Self::default();
        for later in journal.entries_after(entry.id)? {
            if later.header.undoes.is_some() && later.header.cluster_id == entry.header.cluster_id {
                index.add(journal, &later);
            }
        }
        Ok(index)
    }

    /// Adds an undo that is newer than all the others. One that cannot be read is skipped, and its
    /// versions then look like another client's.
    pub fn add(&mut self, journal: &Journal, undo: &JournalEntry) {
        for (index, row) in journal.rows(undo).into_iter().flatten().enumerate() {
            let status = undo.status(index);
            let is_known = undo.stores_restored_timestamps() && status != RowStatus::Unknown;
            for effect in row.effects.into_iter().filter(|_| status != RowStatus::Refused) {
                let ColumnChange::Rewrite { removed, restored, .. } = effect.change else {
                    continue;
                };
                let moves = restored.iter().map(|old| (old.old_timestamp, old.version.timestamp));
                let versions =
                    UndoneVersions { removed: Vec::from_iter(removed), moves: moves.collect() };
                let undos = self.0.entry((row.table.clone(), row.key.clone(), effect.column));
                undos.or_default().push(ColumnUndo {
                    id: undo.id,
                    versions: is_known.then_some(versions),
                    timestamp_bound: timestamp_bound(undo, index),
                });
            }
        }
    }

    /// Returns the undos of a column that come after entry `id`.
    pub(super) fn after(&self, id: u64, row: &JournalledRow, column: &Column) -> &[ColumnUndo] {
        let undos = self.0.get(&(row.table.clone(), row.key.clone(), column.clone()));
        undos.map_or(&[], |undos| &undos[undos.partition_point(|undo| undo.id <= id)..])
    }
}
