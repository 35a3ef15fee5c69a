//! Writes a job's batches to its table, and journals them first if the job can be undone.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::columns::{RowColumn, read_columns};
use crate::client::{self, Client, Mutation, Selection, TableName};
use crate::edit::journal::RowAfterWrite;
use crate::edit::{BatchJournal, ColumnEffect, RowChange, Version};
use crate::transfer::pipeline::{Checkpoint, Error};

/// The most rows in one part of a journal entry. An undo holds a whole part in memory.
pub const ROWS_PER_PART: usize = 1000;

pub struct TableWriter {
    pub(super) client: Client,
    pub(super) table: TableName,
    journal: Option<BatchJournal>,
    checkpoint: Arc<Checkpoint>,
    has_written: AtomicBool,
}

pub fn all_versions() -> Selection {
    Selection::new().versions(u32::MAX)
}

impl TableWriter {
    pub fn new(
        (client, table): (&Client, &TableName),
        journal: Option<BatchJournal>,
        checkpoint: Arc<Checkpoint>,
    ) -> Self {
        let (client, table) = (client.clone(), table.clone());
        Self { client, table, journal, checkpoint, has_written: false.into() }
    }

    pub(super) fn pair(&self) -> (&Client, &TableName) {
        (&self.client, &self.table)
    }

    pub(super) fn is_journalled(&self) -> bool {
        self.journal.is_some()
    }

    /// Whether anything was written, or may have been.
    pub fn has_written(&self) -> bool {
        self.has_written.load(Ordering::Relaxed)
    }

    pub(super) fn note_write(&self) {
        self.has_written.store(true, Ordering::Relaxed);
    }

    /// Applies mutations that are safe to send twice, and fails if any of them does.
    pub(super) async fn send(&self, mutations: &[Mutation]) -> Result<(), Error> {
        let outcomes = self.client.mutate_all(&self.table, mutations).await;
        if outcomes
            .iter()
            .any(|outcome| matches!(outcome, Ok(()) | Err(client::Error::OutcomeUnknown(_))))
        {
            self.note_write();
        }
        Ok(outcomes.into_iter().collect::<client::Result<()>>()?)
    }

    /// Journals rows that are about to be written, and returns the part's id.
    pub(super) fn record(&self, rows: &[RowChange]) -> Result<Option<u64>, Error> {
        let Some(journal) = self.journal.as_ref().filter(|_| !rows.is_empty()) else {
            return Ok(None);
        };
        let part = journal.record(rows)?;
        // The id is saved before the first write, so that a resumed job continues the same entry.
        let earlier = self
            .checkpoint
            .update(|state| std::mem::replace(&mut state.journal_entry, journal.id()));
        if earlier.is_none() {
            self.checkpoint.save();
        }
        Ok(Some(part))
    }

    pub(super) fn record_outcomes(&self, part: Option<u64>, rows: Vec<Option<RowAfterWrite>>) {
        if let Some((journal, part)) = self.journal.as_ref().zip(part) {
            journal.record_outcomes(part, rows);
        }
    }

    /// Journals and makes the changes, which are in key order. Returns the versions that each
    /// column shows afterwards.
    pub(super) async fn change_columns(
        &self,
        changes: Vec<(Vec<u8>, ColumnEffect)>,
    ) -> Result<Vec<Vec<Version>>, Error> {
        let (mut rows, mut all_shown) = (Vec::<RowChange>::new(), Vec::new());
        for (key, effect) in changes {
            match rows.last_mut().filter(|row| row.key == key) {
                Some(row) => row.effects.push(effect),
                None => rows.push(RowChange { key, effects: vec![effect] }),
            }
        }
        for rows in rows.chunks(ROWS_PER_PART) {
            let part = self.record(rows)?;
            self.send(&Vec::from_iter(rows.iter().flat_map(RowChange::mutations))).await?;
            let places = Vec::from_iter(rows.iter().flat_map(|row| {
                let columns = row.effects.iter().map(|effect| effect.column.clone());
                columns.map(|column| RowColumn { key: row.key.clone(), column })
            }));
            let shown =
                read_columns(self.pair(), &Vec::from_iter(&places), &all_versions()).await?;
            let outcomes = rows.iter().scan(&shown[..], |rest, row| {
                Some(Some(row.after_write(rest.split_off(..row.effects.len())?)))
            });
            self.record_outcomes(part, outcomes.collect());
            all_shown.extend(shown);
        }
        Ok(all_shown)
    }
}
