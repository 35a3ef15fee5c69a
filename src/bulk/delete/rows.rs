//! Deletes the listed rows that have not been written to since, and reads each back.

use std::io;

use super::list::{ListedRow, RowList};
use super::read::{CurrentRow, MAX_GET_LEN, read_rows};
use super::survey::whole_rows;
use crate::bulk::writer::ROWS_PER_PART;
use crate::bulk::{OnNote, TableWriter};
use crate::edit::RowChange;
use crate::edit::journal::RowAfterWrite;
use crate::lens::format_bytes;
use crate::query::Query;
use crate::transfer::pipeline::{Counter, Error, Pipeline, Tally};

/// A row that is still unchanged after this many deletes is given up.
const MAX_ATTEMPTS: usize = 5;

pub struct DeleteRows<'a> {
    pub target: &'a TableWriter,
    pub query: &'a Query,
    /// Whether the servers can check a row as they delete it, as they can from HBase 2.4.
    pub is_conditional: bool,
    pub on_note: &'a OnNote,
}

/// A row whose delete has been sent.
struct SentRow<'a> {
    listed: &'a ListedRow,
    before: CurrentRow,
    /// The row's digest when it was last read.
    digest: u64,
    /// Whether every attempt is known to have found the condition broken.
    is_refused: bool,
}

impl DeleteRows<'_> {
    /// Works through the list from the checkpoint's position.
    pub async fn run(&self, pipeline: &Pipeline, list: &mut RowList) -> Result<Tally, Error> {
        let position = pipeline.checkpoint.state().position as usize;
        let max_rows = pipeline
            .pace
            .rows_per_call()
            .map_or(ROWS_PER_PART, |rows| ROWS_PER_PART.min(rows as usize));
        let mut rows = list.rows()?.skip(position);
        let batches = std::iter::from_fn(|| next_batch(&mut rows, max_rows).transpose());
        let start = |batch: io::Result<Vec<ListedRow>>| {
            let batch = batch?;
            Ok((batch.len() as u64, self.delete(batch)))
        };
        pipeline.run_batches(batches.map(start)).await
    }

    /// A row that is gone already counts as deleted, since a stopped run may have deleted it.
    async fn delete(&self, mut batch: Vec<ListedRow>) -> Result<Tally, Error> {
        batch.retain(|row| !row.is_from_earlier_run());
        let (cells, mut sent) = (whole_rows(self.query), Vec::new());
        let current = read_rows(
            self.target.pair(),
            &cells,
            &Vec::from_iter(&batch),
            self.target.is_journalled(),
        )
        .await?;
        let mut left = Vec::new();
        for (listed, mut before) in
            batch.iter().zip(current).filter(|(_, current)| !current.is_absent())
        {
            before.cover_surplus_versions(self.target.pair()).await?;
            match before.digest == listed.digest {
                true => {
                    sent.push(SentRow { listed, digest: before.digest, before, is_refused: true })
                }
                false => left.push((listed, "was written to after it was read, and is left alone")),
            }
        }
        let journalled = sent.iter().filter(|_| self.target.is_journalled());
        let changes = Vec::from_iter(journalled.map(|row| row.before.to_change()));
        let part = self.target.record(&changes)?;
        for _ in 0..MAX_ATTEMPTS {
            let mut unchanged =
                Vec::from_iter(sent.iter_mut().filter(|row| row.digest == row.before.digest));
            self.send(&mut unchanged).await?;
            let listed = Vec::from_iter(unchanged.iter().map(|row| row.listed));
            let after = read_rows(self.target.pair(), &cells, &listed, false).await?;
            unchanged.into_iter().zip(after).for_each(|(row, after)| row.digest = after.digest);
        }
        self.target.record_outcomes(
            part,
            sent.iter().zip(&changes).map(|(row, change)| row.outcome(change)).collect(),
        );
        left.extend(
            sent.iter()
                .filter(|row| row.digest != 0)
                .map(|row| (row.listed, row.why_still_there())),
        );
        for (row, why) in &left {
            (self.on_note)(&format!("row {} {why}", format_bytes(&row.key)));
        }
        let mut tally = Tally::default();
        (tally[Counter::Rows], tally[Counter::Skipped]) =
            ((batch.len() - left.len()) as u64, left.len() as u64);
        Ok(tally)
    }

    async fn send(&self, rows: &mut [&mut SentRow<'_>]) -> Result<(), Error> {
        let (mut plain, mut conditional, mut conditional_rows) =
            (Vec::new(), Vec::new(), Vec::new());
        for row in rows {
            let Some(delete) = row.before.delete() else { continue };
            match row.before.is_unwritten_condition().filter(|_| self.is_conditional) {
                Some(condition) => {
                    conditional.push((condition, delete));
                    conditional_rows.push(row);
                }
                None => {
                    row.is_refused = false;
                    plain.push(delete);
                }
            }
        }
        self.target.send(&plain).await?;
        if !conditional.is_empty() {
            self.target.note_write();
            let verdicts =
                self.target.client.apply_each_if(&self.target.table, &conditional).await?;
            conditional_rows
                .into_iter()
                .zip(verdicts)
                .for_each(|(row, verdict)| row.is_refused &= verdict == Some(false));
        }
        Ok(())
    }
}

impl SentRow<'_> {
    fn outcome(&self, change: &RowChange) -> Option<RowAfterWrite> {
        let mut after = change.after_write(&vec![Vec::new(); change.effects.len()]);
        after.has_concurrent_write = self.digest != 0;
        (!self.is_refused && self.digest != self.before.digest).then_some(after)
    }

    fn why_still_there(&self) -> &'static str {
        match self.is_refused {
            _ if self.digest == self.before.digest => {
                "is still there: the server did not delete it"
            }
            true => "was written to after it was read, and is left alone",
            false => "has lost its cells, but was written to as it was deleted",
        }
    }
}

pub fn next_batch(
    rows: &mut impl Iterator<Item = io::Result<ListedRow>>,
    max_rows: usize,
) -> io::Result<Option<Vec<ListedRow>>> {
    let (mut batch, mut len) = (Vec::new(), 0);
    while batch.len() < max_rows
        && len < MAX_GET_LEN
        && let Some(row) = rows.next().transpose()?
    {
        len += row.len;
        batch.push(row);
    }
    Ok((!batch.is_empty()).then_some(batch))
}
