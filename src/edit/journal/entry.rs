//! One entry of the journal as it is held in memory: its header, and the status of each row.

use std::collections::BTreeMap;

use crate::client::TableName;

/// One commit or undo. The old cells are not loaded with it, because they can be large.
#[derive(Debug, Clone)]
pub struct JournalEntry {
    pub id: u64,
    pub header: JournalHeader,
    /// Whether the rows of later parts have been joined to it.
    pub has_later_parts: bool,
    /// The records by row index. A row has none until its outcome has been stored.
    pub(super) row_records: BTreeMap<usize, RowRecord>,
}

/// When and where a commit was made, and what it did.
#[derive(Debug, Clone)]
pub struct JournalHeader {
    pub(super) format_version: u32,
    pub time_ms: i64,
    pub cluster: String,
    pub cluster_id: String,
    /// The table of the first row.
    pub table: TableName,
    /// A description of the change to the first row.
    pub summary: String,
    /// The number of rows in the entry.
    pub rows: usize,
    /// The id of the entry that this one undoes.
    pub undoes: Option<u64>,
    /// The id of the entry that this one continues, as the later rows of a script do.
    pub part_of: Option<u64>,
    /// Whether the entry undoes an undo, and so makes the original change again.
    pub(super) is_redo: bool,
}

/// What is known about the outcome of one row.
#[derive(Debug, Clone)]
pub(super) struct RowRecord {
    pub status: RowStatus,
    pub after_write: Option<RowAfterWrite>,
    /// The latest timestamp that was read back, which format 1 stores in place of `after_write`.
    pub format_1_newest: Option<i64>,
}

/// The status of one row of an entry. The order matters: the lowest status among an entry's rows
/// is the status of the whole entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowStatus {
    /// The write may or may not have been applied.
    Unknown,
    Written,
    Undone,
    /// An undo found the row already as it was before the entry.
    Unchanged,
    /// The row was not written.
    Refused,
    /// An erasure has removed the row from the entry.
    Erased,
}

/// What a row held when it was read back after the write.
#[derive(Debug, Clone)]
pub struct RowAfterWrite {
    /// One item for each effect of the row, in the same order.
    pub columns: Vec<ColumnAfterWrite>,
    /// Whether another client wrote to one of the columns between the plan and the read.
    pub has_concurrent_write: bool,
}

#[derive(Debug, Clone)]
pub struct ColumnAfterWrite {
    /// The timestamp that the server gave to the new version.
    pub server_timestamp: Option<i64>,
    /// The timestamps of the visible versions, newest first.
    pub visible: Vec<i64>,
}

impl JournalEntry {
    pub fn status(&self, row: usize) -> RowStatus {
        self.row_records.get(&row).map_or(RowStatus::Unknown, |record| record.status)
    }

    /// Returns `None` for an entry in format 1, and for a row that was not read back.
    pub(in crate::edit) fn after_write(&self, row: usize) -> Option<&RowAfterWrite> {
        self.row_records.get(&row)?.after_write.as_ref()
    }

    /// Returns the latest timestamp in the row's columns when they were read back, if they were.
    pub(in crate::edit) fn newest_timestamp(&self, row: usize) -> Option<i64> {
        let columns = self.after_write(row).into_iter().flat_map(|row| &row.columns);
        let newest = columns.filter_map(|column| column.visible.first()).max();
        newest.copied().or(self.row_records.get(&row)?.format_1_newest)
    }

    /// Whether the entry's format stores the timestamps at which an undo restored old versions.
    pub(in crate::edit) fn stores_restored_timestamps(&self) -> bool {
        self.header.format_version >= 2
    }

    fn overall_status(&self) -> RowStatus {
        let lowest = self.row_records.values().map(|record| record.status).min();
        lowest.filter(|_| self.row_records.len() >= self.header.rows).unwrap_or(RowStatus::Unknown)
    }

    /// Returns the word that commands print for the entry's status. Scripts depend on it.
    pub fn status_name(&self) -> &'static str {
        match self.overall_status() {
            RowStatus::Unknown => "unknown",
            RowStatus::Written => "written",
            RowStatus::Undone => "undone",
            RowStatus::Unchanged => "unchanged",
            RowStatus::Refused => "refused",
            RowStatus::Erased => "erased",
        }
    }

    /// Whether the entry takes a change back. A redo does not, because it makes a change again.
    pub(super) fn is_undo(&self) -> bool {
        self.header.undoes.is_some() && !self.header.is_redo
    }

    /// Whether `spyhop undo` without an id may choose this entry: it is not an undo itself, and
    /// one of its rows is or may be written.
    pub fn is_undo_candidate(&self) -> bool {
        !self.is_undo() && self.overall_status() <= RowStatus::Written
    }

    /// Counts the rows of a later part as this entry's own. The result is only for showing.
    pub(super) fn absorb(&mut self, part: Self) {
        let offset = self.header.rows;
        self.row_records
            .extend(part.row_records.into_iter().map(|(row, record)| (row + offset, record)));
        self.header.rows += part.header.rows;
        self.has_later_parts = true;
    }

    /// Describes the change to the first row, and counts the other rows.
    pub fn title(&self) -> String {
        match self.header.rows {
            0 | 1 => self.header.summary.clone(),
            rows => format!("{}, and {} more", self.header.summary, rows - 1),
        }
    }
}
