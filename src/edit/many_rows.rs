//! Journalling the changes of a job on many rows. The job reads and writes its rows in batches, and
//! each batch becomes a part of one entry, which is undone like any other.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use super::effect::RestoredVersion;
use super::journal::{ColumnAfterWrite, RowAfterWrite, RowStatus};
use super::plan::{MAX_BYTES, MAX_CELLS};
use super::row_state::RawTimestamps;
use super::{ColumnChange, ColumnEffect, Journal, RowPlan, TableIdentity, Version, WriteStep};
use crate::change::entries::Error;
use crate::client::{Mutation, TableName};
use crate::lens::Column;
use crate::lens::units::{format_size, format_thousands};

/// How much a job would put into the journal.
#[derive(Debug, Clone, Copy, Default)]
pub struct JournalSize {
    pub cells: u64,
    pub bytes: u64,
}

impl JournalSize {
    /// A column counts with its old versions or its new ones, whichever are more.
    pub fn add(&mut self, effect: &ColumnEffect) {
        let written = effect.written_versions(0);
        self.cells += effect.before.len().max(written.len()) as u64;
        let bytes = effect.before.iter().chain(&written).map(|version| version.value.len());
        self.bytes += (effect.column.qualifier.len() + bytes.sum::<usize>()) as u64;
    }

    pub fn fits(self) -> bool {
        self.cells <= MAX_CELLS as u64 && self.bytes <= MAX_BYTES as u64
    }

    pub fn describe_limit() -> String {
        format!("{} cells or {}", format_thousands(MAX_CELLS as u64), format_size(MAX_BYTES as u64))
    }
}

/// What a job does to the columns of one row.
#[derive(Debug, Clone)]
pub struct RowChange {
    pub key: Vec<u8>,
    pub effects: Vec<ColumnEffect>,
}

impl ColumnEffect {
    /// Stores these versions with their timestamps, in a column that shows `before`.
    pub fn storing(column: Column, before: Vec<Version>, versions: Vec<Version>) -> Self {
        let restored = versions
            .into_iter()
            .map(|version| RestoredVersion { old_timestamp: version.timestamp, version })
            .collect();
        let change = ColumnChange::Rewrite { removed: Vec::new(), restored, removed_up_to: None };
        Self::from_visible(column, before, change)
    }

    pub fn newest_written(&self) -> Option<Version> {
        self.written_versions(0).into_iter().next()
    }

    /// Deletes a column that shows `before`.
    pub fn deleting(column: Column, before: Vec<Version>) -> Self {
        let timestamps = before.iter().map(|version| version.timestamp).collect();
        Self::from_visible(column, before, ColumnChange::Delete { timestamps, and_older: true })
    }

    fn from_visible(column: Column, before: Vec<Version>, change: ColumnChange) -> Self {
        let live = before.iter().map(|version| version.timestamp).collect();
        Self { column, before, change, raw: RawTimestamps { live, ..RawTimestamps::default() } }
    }
}

impl RowChange {
    /// Every cell has its own timestamp, so the mutations are safe to send twice.
    pub fn mutations(&self) -> Vec<Mutation> {
        let steps = self.effects.iter().flat_map(|effect| effect.write_steps(super::now_ms()));
        WriteStep::to_mutations(&Vec::from_iter(steps), &self.key)
    }

    /// Describes the row as it was read back. `shown` has the versions of each changed column.
    pub fn after_write(&self, shown: &[Vec<Version>]) -> RowAfterWrite {
        let timestamps = |versions: &[Version]| -> Vec<i64> {
            versions.iter().map(|version| version.timestamp).collect()
        };
        let has_concurrent_write = self.effects.iter().zip(shown).any(|(effect, shown)| {
            let planned = BTreeSet::from_iter(timestamps(&effect.versions_after()));
            shown.iter().any(|version| !planned.contains(&version.timestamp))
        });
        let column = |shown: &Vec<Version>| ColumnAfterWrite {
            server_timestamp: None,
            visible: timestamps(shown),
        };
        RowAfterWrite { columns: shown.iter().map(column).collect(), has_concurrent_write }
    }
}

/// One job's entry in the journal.
pub struct BatchJournal {
    /// The lock keeps two batches from both becoming the first part.
    journal: Mutex<Journal>,
    cluster_id: String,
    template: RowPlan,
}

impl BatchJournal {
    /// `summary` says what is done to each row. `entry` is the id from the run that is resumed.
    pub fn open(
        journal: Journal,
        (cluster_id, table, identity): (&str, &TableName, TableIdentity),
        summary: &str,
        entry: Option<u64>,
    ) -> Result<Self, Error> {
        let journal = match entry {
            Some(first) => journal.continuing(first)?,
            None => journal.with_one_entry(),
        };
        let template =
            RowPlan { table_identity: Some(identity), ..RowPlan::new(table, b"", summary.into()) };
        Ok(Self { journal: Mutex::new(journal), cluster_id: cluster_id.into(), template })
    }

    /// The id by which the job is undone, once a batch has been recorded.
    pub fn id(&self) -> Option<u64> {
        self.journal.lock().first_part()
    }

    /// Stores the rows as they are before the write, and returns the part's id. `rows` must not be
    /// empty.
    pub fn record(&self, rows: &[RowChange]) -> Result<u64, Error> {
        let plan = |RowChange { key, effects }: &RowChange| RowPlan {
            key: key.clone(),
            effects: effects.clone(),
            ..self.template.clone()
        };
        let plans: Vec<_> = rows.iter().map(plan).collect();
        self.journal.lock().add(&self.cluster_id, &Vec::from_iter(&plans))
    }

    /// Stores the outcome of each row of a part. `None` means that the row was not written.
    pub fn record_outcomes(&self, part: u64, rows: Vec<Option<RowAfterWrite>>) {
        let rows = rows.into_iter().enumerate().map(|(index, after_write)| match after_write {
            Some(_) => (index, RowStatus::Written, after_write),
            None => (index, RowStatus::Refused, None),
        });
        self.journal.lock().set_statuses(part, rows);
    }
}
