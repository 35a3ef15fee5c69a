//! The ends of a copy: the one that writes the rows, and the one that finds out beforehand whether
//! the journal can hold what they replace.

use parking_lot::Mutex;

use super::sample::check_sample;
use crate::bulk::TableWriter;
use crate::bulk::columns::{columns_of, read_columns};
use crate::bulk::writer::all_versions;
use crate::client::{self, Client, Mutation, Row, TableName};
use crate::edit::{ColumnEffect, JournalSize};
use crate::query::Query;
use crate::transfer::pipeline::{Counter, End, Error, Part};

pub struct CopyRows<'a> {
    pub source: &'a Client,
    pub query: &'a Query,
    pub target: &'a TableWriter,
}

impl End for CopyRows<'_> {
    async fn process(&self, part: &mut Part<'_>) -> Result<(), Error> {
        let mut reader = part.read(self.source, self.query);
        while let Some(batch) = reader.next().await? {
            if self.target.is_journalled() {
                let changes = plan_changes(self.target.pair(), &batch.rows).await?;
                self.target.change_columns(changes).await?;
            } else {
                let mut mutations = Vec::with_capacity(batch.rows.len());
                mutations.extend(batch.rows.iter().flat_map(Mutation::copies_of));
                self.target.send(&mutations).await?;
            }
            let new_rows = &batch.rows[batch.rows.len() - batch.new_rows as usize..];
            part.tally += check_sample(self.target.pair(), new_rows, self.query.is_raw).await?;
            part.tally[Counter::Cells] +=
                batch.rows.iter().map(Row::cell_count).sum::<usize>() as u64;
            part.count_rows(batch.new_rows);
            batch.next_key.inspect(|key| part.advance(key));
        }
        Ok(())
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
    pub size: Mutex<JournalSize>,
}

impl End for MeasureChanges<'_> {
    async fn process(&self, part: &mut Part<'_>) -> Result<(), Error> {
        let mut reader = part.read(self.source, self.query);
        while let Some(batch) = reader.next().await? {
            let changes =
                part.pipeline.unless_stopped(plan_changes(self.target, &batch.rows)).await??;
            let mut size = self.size.lock();
            changes.iter().for_each(|(_, effect)| size.add(effect));
            if !size.fits() {
                part.pipeline.stop();
            }
            part.count_rows(batch.new_rows);
        }
        Ok(())
    }
}
