//! The ends of a copy: the one that writes the rows, and the one that finds out beforehand whether
//! the journal can hold what they replace.

use parking_lot::Mutex;

use super::sample::{check_sample, judge};
use crate::bulk::TableWriter;
use crate::bulk::columns::{columns_of, read_columns};
use crate::bulk::writer::all_versions;
use crate::client::{self, Client, Mutation, Row, TableName};
use crate::edit::{ColumnEffect, JournalSize};
use crate::query::Query;
use crate::transfer::pipeline::{Batch, Counter, Error, RangeJob, RangeTask, Tally};

/// A plan reads at most this many cells, even if few of them would change.
const MAX_CELLS_MEASURED: usize = 1_000_000;

pub struct CopyRows<'a> {
    pub source: &'a Client,
    pub query: &'a Query,
    pub target: &'a TableWriter,
}

impl RangeJob for CopyRows<'_> {
    async fn process(&self, task: &mut RangeTask<'_>) -> Result<(), Error> {
        let mut reader = task.read(self.source, self.query);
        while let Some(batch) = reader.next().await? {
            task.tally += match self.target.is_journalled() {
                true => self.write_journalled(&batch.rows).await?,
                false => self.write(&batch).await?,
            };
            task.tally[Counter::Cells] +=
                batch.rows.iter().map(Row::cell_count).sum::<usize>() as u64;
            task.count_rows(batch.new_rows);
            batch.next_key.inspect(|key| task.advance(key));
        }
        Ok(())
    }
}

impl CopyRows<'_> {
    async fn write(&self, batch: &Batch) -> Result<Tally, Error> {
        let mut mutations = Vec::with_capacity(batch.rows.len());
        mutations.extend(batch.rows.iter().flat_map(Mutation::copies_of));
        self.target.send(&mutations).await?;
        let new_rows = &batch.rows[batch.rows.len() - batch.new_rows as usize..];
        Ok(check_sample(self.target.pair(), new_rows, self.query.is_raw).await?)
    }

    /// The journal needs every changed column read back, so all of them are checked.
    async fn write_journalled(&self, rows: &[Row]) -> Result<Tally, Error> {
        let (changes, mut tally) =
            (plan_changes(self.target.pair(), rows).await?, Tally::default());
        let newest = Vec::from_iter(changes.iter().map(|(_, effect)| effect.newest_written()));
        for (copied, shown) in
            newest.iter().flatten().zip(self.target.change_columns(changes).await?)
        {
            tally += judge(copied, shown.first());
        }
        Ok(tally)
    }
}

/// Reads what the target has in the rows' columns, and returns a change for each that lacks one of
/// their versions.
async fn plan_changes(
    target: (&Client, &TableName),
    rows: &[Row],
) -> client::Result<Vec<(Vec<u8>, ColumnEffect)>> {
    let columns = columns_of(rows);
    let places = Vec::from_iter(columns.iter().map(|(place, _)| place));
    let found = read_columns(target, &places, &all_versions()).await?;
    let changes = columns.into_iter().zip(found).filter_map(|((place, versions), before)| {
        let is_there = versions.iter().all(|version| {
            let found = before.binary_search_by(|other| version.timestamp.cmp(&other.timestamp));
            found.is_ok_and(|index| before[index] == *version)
        });
        (!is_there).then(|| (place.key, ColumnEffect::storing(place.column, before, versions)))
    });
    Ok(changes.collect())
}

/// Measures what a copy would journal, and stops the pipeline once that is too much.
pub struct MeasureChanges<'a> {
    pub source: &'a Client,
    pub query: &'a Query,
    pub target: (&'a Client, &'a TableName),
    pub measured: Mutex<Measured>,
}

#[derive(Default)]
pub struct Measured {
    pub changes: JournalSize,
    cells_read: usize,
}

impl Measured {
    pub fn has_read_enough(&self) -> bool {
        self.cells_read > MAX_CELLS_MEASURED
    }
}

impl RangeJob for MeasureChanges<'_> {
    async fn process(&self, task: &mut RangeTask<'_>) -> Result<(), Error> {
        let mut reader = task.read(self.source, self.query);
        while let Some(batch) = reader.next().await? {
            let changes =
                task.pipeline.unless_stopped(plan_changes(self.target, &batch.rows)).await??;
            let mut measured = self.measured.lock();
            changes.iter().for_each(|(_, effect)| measured.changes.add(effect));
            measured.cells_read += batch.rows.iter().map(Row::cell_count).sum::<usize>();
            if !measured.changes.fits() || measured.has_read_enough() {
                task.pipeline.stop();
            }
            task.count_rows(batch.new_rows);
        }
        Ok(())
    }
}
