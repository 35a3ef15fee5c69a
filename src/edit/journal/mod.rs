//! The journal, from which a commit can be undone. Each entry holds the cells as they were before
//! one commit, and the outcome of each of its rows.

mod entry;
mod erasure;
mod format;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use entry::RowRecord;
pub use entry::{ColumnAfterWrite, JournalEntry, JournalHeader, RowAfterWrite, RowStatus};
use format::{EscapedBytes, StoredHeader, StoredMarkLine, StoredRow, VERSION};

use super::{ColumnEffect, RowPlan, TableIdentity};
pub use crate::change::entries::Error;
use crate::change::entries::{EntryFolder, Limits, Parts};
use crate::client::TableName;

const LIMITS: Limits = Limits { entries: 10_000, bytes: 1 << 30 };

/// The folder of journal entries. It holds those of every cluster.
#[derive(Debug, Clone)]
pub struct Journal {
    folder: EntryFolder,
    /// The cluster's name for new entries.
    cluster: String,
    /// If this is set, all new rows go into one entry, whose parts so far these are.
    one_entry: Option<Arc<parking_lot::Mutex<Option<Parts>>>>,
}

/// One row of an entry, with its old cells and the changes to them.
pub(super) struct JournalledRow {
    pub table: TableName,
    pub key: Vec<u8>,
    /// This is `None` in format 1.
    pub table_identity: Option<TableIdentity>,
    pub effects: Vec<ColumnEffect>,
}

impl Journal {
    pub fn new(state_folder: &Path, cluster: &str) -> Self {
        let folder = EntryFolder { path: state_folder.join("journal"), limits: LIMITS };
        Self { folder, cluster: cluster.into(), one_entry: None }
    }

    /// Returns a journal in which every commit after the first continues that one's entry, so that
    /// they are listed and undone as one.
    pub fn with_one_entry(self) -> Self {
        Self { one_entry: Some(Arc::default()), ..self }
    }

    /// Like [`Self::with_one_entry`], for an entry that an earlier process began.
    pub(super) fn continuing(self, first: u64) -> Result<Self, Error> {
        let last = self.folder.ids()?.first().copied().unwrap_or(first);
        Ok(Self { one_entry: Some(Arc::new(Some(Parts { first, last }).into())), ..self })
    }

    /// Returns the id of the entry of [`Self::with_one_entry`], once it has been written.
    pub fn first_part(&self) -> Option<u64> {
        self.one_entry.as_ref()?.lock().map(|parts| parts.first)
    }

    /// Writes an entry for the plans, and returns its id once the entry is on the disk. `plans`
    /// must not be empty.
    pub(super) fn add(&self, cluster_id: &str, plans: &[&RowPlan]) -> Result<u64, Error> {
        let undoes = plans[0].undoes.map(|(id, _)| id);
        let undone = undoes.map(|id| self.entry(id)).transpose()?;
        let earlier = self.one_entry.as_ref().and_then(|parts| *parts.lock());
        let header = StoredHeader {
            version: VERSION,
            time_ms: super::now_ms(),
            cluster: self.cluster.clone(),
            cluster_id: cluster_id.into(),
            table: plans[0].table.clone(),
            summary: plans[0].title(),
            rows: plans.len(),
            undoes,
            is_redo: Some(undone.is_some_and(|entry| entry.is_undo())),
            part_of: earlier.map(|parts| parts.first),
        };
        let to_stored_row = |plan: &&RowPlan| StoredRow {
            table: plan.table.clone(),
            row: EscapedBytes(plan.key.clone()),
            table_identity: plan.table_identity.clone().map(Into::into),
            effects: plan.effects.iter().map(Into::into).collect(),
        };
        let rows = plans.iter().map(to_stored_row);
        let id = match earlier {
            Some(parts) => self.folder.add_part(&header, rows, parts)?,
            // Making room could remove the parts that are still to be undone.
            None if undoes.is_some() && self.one_entry.is_some() => {
                EntryFolder { limits: Limits::NONE, ..self.folder.clone() }.add(&header, rows)?
            }
            None => self.folder.add(&header, rows)?,
        };
        if let Some(parts) = &self.one_entry {
            *parts.lock() =
                Some(Parts { first: earlier.map_or(id, |parts| parts.first), last: id });
        }
        Ok(id)
    }

    /// Returns the bytes that an entry, or one part of it, takes on the disk.
    pub(super) fn size_of(&self, id: u64) -> u64 {
        self.folder.size_of(id)
    }

    /// Stores the outcome of one row. If that fails, the outcome stays unknown, and an undo works
    /// it out by reading the row.
    pub(super) fn set_status(
        &self,
        id: u64,
        row: usize,
        status: RowStatus,
        after_write: Option<RowAfterWrite>,
    ) {
        self.set_statuses(id, [(row, status, after_write)]);
    }

    pub(super) fn set_statuses(
        &self,
        id: u64,
        rows: impl IntoIterator<Item = (usize, RowStatus, Option<RowAfterWrite>)>,
    ) {
        let line = |(row, status, after_write)| StoredMarkLine::new(row, status, after_write);
        self.folder.append_marks(id, rows.into_iter().map(line));
    }

    /// Returns the entries, newest first. Each is read from the disk when the iterator reaches it.
    pub fn entries(&self) -> Result<impl Iterator<Item = Result<JournalEntry, Error>>, Error> {
        Ok(self.folder.ids()?.into_iter().map(|id| self.entry(id)))
    }

    /// Returns the ids of all the parts of the entry that `id` belongs to, oldest first.
    pub fn parts_of(&self, id: u64) -> Result<Vec<u64>, Error> {
        let first = self.read_header(id)?.part_of.unwrap_or(id);
        let is_part = |&other: &u64| {
            other == first
                || (other > first
                    && self.read_header(other).is_ok_and(|header| header.part_of == Some(first)))
        };
        Ok(self.folder.ids()?.into_iter().rev().filter(is_part).collect())
    }

    /// Whether an undo has taken back any row of the entry or of its later parts.
    pub fn has_undone_rows(&self, id: u64) -> bool {
        let mut parts =
            self.parts_of(id).into_iter().flatten().filter_map(|part| self.entry(part).ok());
        parts.any(|part| part.row_records.values().any(|record| record.status == RowStatus::Undone))
    }

    /// Joins the parts of each entry. Both lists have the newest entry first.
    pub fn join_parts(entries: Vec<JournalEntry>) -> Vec<JournalEntry> {
        let mut joined = BTreeMap::<u64, JournalEntry>::new();
        for entry in entries.into_iter().rev() {
            let first = entry.header.part_of.unwrap_or(entry.id);
            match joined.get_mut(&first) {
                Some(whole) => whole.absorb(entry),
                None => drop(joined.insert(first, entry)),
            }
        }
        joined.into_values().rev().collect()
    }

    /// Returns the entries after entry `id`, oldest first, and skips any that cannot be read.
    pub(super) fn entries_after(
        &self,
        id: u64,
    ) -> Result<impl Iterator<Item = JournalEntry>, Error> {
        let later = self.folder.ids()?.into_iter().rev().filter(move |&later| later > id);
        Ok(later.filter_map(|id| self.entry(id).ok()))
    }

    /// Returns the entry that `spyhop undo` takes back when it is given no id.
    pub fn next_to_undo(&self, cluster_id: &str) -> Result<Option<JournalEntry>, Error> {
        let is_wanted = |entry: &JournalEntry| {
            entry.is_undo_candidate() && entry.header.cluster_id == cluster_id
        };
        self.entries()?
            .find(|entry| entry.as_ref().is_ok_and(is_wanted) || entry.is_err())
            .transpose()
    }

    pub fn entry(&self, id: u64) -> Result<JournalEntry, Error> {
        let header = self.read_header(id)?;
        let is_redo = header.is_redo.unwrap_or_else(|| self.is_format_1_redo(id, &header));
        let mut row_records = BTreeMap::<usize, RowRecord>::new();
        for line in self.folder.read_marks::<StoredMarkLine>(id) {
            // A later mark, such as that of an undo, changes only the status. What was read back
            // after the write stays valid.
            let (row, record) = (line.row, RowRecord::from(line));
            let status = record.status;
            row_records.entry(row).or_insert(record).status = status;
        }
        Ok(JournalEntry {
            id,
            header: header.into_header(is_redo),
            has_later_parts: false,
            row_records,
        })
    }

    fn read_header(&self, id: u64) -> Result<StoredHeader, Error> {
        self.folder.read_header(id, 1..=VERSION)
    }

    /// Works out `is_redo`, which format 1 lacks. In a chain of undos, every second one is a redo.
    fn is_format_1_redo(&self, id: u64, header: &StoredHeader) -> bool {
        let undone_by =
            |id: u64, header: &StoredHeader| header.undoes.filter(|&undone| undone < id);
        let chain = std::iter::successors(undone_by(id, header), |&id| {
            undone_by(id, &self.read_header(id).ok()?)
        });
        let length = chain.count();
        length > 0 && length % 2 == 0
    }

    /// Reads the entry's rows with their old cells.
    pub(super) fn rows(&self, entry: &JournalEntry) -> Result<Vec<JournalledRow>, Error> {
        let stored_rows: Vec<StoredRow> = self.folder.read_body(entry.id)?;
        if stored_rows.len() != entry.header.rows {
            return Err(self.folder.damaged(entry.id, "rows are missing"));
        }
        let to_row = |stored: StoredRow| JournalledRow {
            table: stored.table,
            key: stored.row.0,
            table_identity: stored.table_identity.map(Into::into),
            effects: stored.effects.into_iter().map(Into::into).collect(),
        };
        Ok(stored_rows.into_iter().map(to_row).collect())
    }

    /// Takes the lock that keeps two undos from choosing the same entry. Returns `None` if another
    /// process holds it.
    pub fn try_lock(&self) -> Result<Option<File>, Error> {
        self.folder.try_lock()
    }
}
