//! Reads a sample of the imported cells back. HBase accepts a cell even if a delete marker hides
//! it, so an acknowledged write may still be invisible.

use std::collections::{BTreeSet, HashMap};
use std::hash::BuildHasher;
use std::ops::Bound::Included;

use foldhash::quality::RandomState;
use futures_util::{StreamExt, stream};

use crate::client::filter::FilterNode;
use crate::client::{
    CellKind, Client, Error, Filter, KeyRange, Result, Scan, Selection, TableName,
};
use crate::lens::Column;

const SAMPLE_LEN: usize = 500;
const READS_AT_ONCE: usize = 8;
/// How many of a column's versions are searched for a value that is not the newest.
const VERSIONS_SEARCHED: u32 = 100;

pub struct SampledCell {
    pub line: u64,
    pub key: Vec<u8>,
    pub column: Column,
    /// This is `None` if the server stamped the cell.
    pub timestamp: Option<i64>,
    /// A hash of the row key and the column.
    column_hash: u64,
    /// Only a hash of the value is kept, because values can be large.
    value_hash: u64,
}

/// A random sample of the input's cells. Each offered cell has the same chance of being in it.
#[derive(Default)]
pub struct Sample {
    cells: Vec<SampledCell>,
    /// Maps the hash of a row key and column to that cell's index in `cells`.
    slots: HashMap<u64, usize, RandomState>,
    hasher: RandomState,
    offered: usize,
}

/// What the table shows for the sampled cells.
#[derive(Default)]
pub struct ReadBackResult {
    pub checked: usize,
    /// The cells that the table does not show, in the order of their lines.
    pub hidden: Vec<SampledCell>,
    /// The cells for which the table shows another value that no newer version explains, in the
    /// order of their lines.
    pub different: Vec<SampledCell>,
    /// The number of cells of which the table has a newer version.
    pub superseded: usize,
    /// Why some of the sample could not be read.
    pub error: Option<Error>,
}

enum CellState {
    Visible,
    Superseded,
    Hidden,
    Different,
}

impl Sample {
    pub fn offer(
        &mut self,
        line: u64,
        key: &[u8],
        (family, qualifier): (&[u8], &[u8]),
        timestamp: Option<i64>,
        value: &[u8],
    ) {
        // This timestamp asks for the server's time.
        let timestamp = timestamp.filter(|&timestamp| timestamp != i64::MAX);
        let column_hash = self.hasher.hash_one((key, family, qualifier));
        self.offered += 1;
        let slot = match self.slots.get(&column_hash) {
            // A later line overwrites the cell, unless its timestamp is older.
            Some(&slot)
                if self.cells[slot].timestamp.zip(timestamp).is_some_and(|(a, b)| a > b) =>
            {
                return;
            }
            Some(&slot) => slot,
            None if self.cells.len() < SAMPLE_LEN => self.cells.len(),
            None => fastrand::usize(..self.offered),
        };
        if slot < SAMPLE_LEN {
            let (column, value_hash) =
                (Column::new(family, qualifier), self.hasher.hash_one(value));
            let sampled =
                SampledCell { line, key: key.into(), column, timestamp, column_hash, value_hash };
            match self.cells.get_mut(slot) {
                Some(old) => drop(self.slots.remove(&std::mem::replace(old, sampled).column_hash)),
                None => self.cells.push(sampled),
            }
            self.slots.insert(column_hash, slot);
        }
    }

    pub fn columns(&self) -> BTreeSet<&Column> {
        self.cells.iter().map(|cell| &cell.column).collect()
    }

    /// Reads the sampled cells whose lines were written. A user may be allowed to read only some
    /// families, so an error in one family does not stop the others.
    pub async fn read_back(
        self,
        client: &Client,
        table: &TableName,
        was_written: impl Fn(u64) -> bool,
    ) -> ReadBackResult {
        let mut families = HashMap::<_, Vec<_>>::new();
        for cell in self.cells.into_iter().filter(|cell| was_written(cell.line)) {
            families.entry(cell.column.family.clone()).or_default().push(cell);
        }
        let (reader, mut result) =
            (&SampleReader { client, table, hasher: self.hasher }, ReadBackResult::default());
        for cells in families.into_values() {
            let check_cell =
                |cell| async move { reader.check_cell(&cell).await.map(|found| (found, cell)) };
            let mut states = stream::iter(cells).map(check_cell).buffer_unordered(READS_AT_ONCE);
            while let Some(outcome) = states.next().await {
                match outcome {
                    Ok((CellState::Visible, _)) => {}
                    Ok((CellState::Superseded, _)) => result.superseded += 1,
                    Ok((CellState::Hidden, cell)) => result.hidden.push(cell),
                    Ok((CellState::Different, cell)) => result.different.push(cell),
                    Err(error) => {
                        result.error = Some(error);
                        break;
                    }
                }
                result.checked += 1;
            }
        }
        result.hidden.sort_by_key(|cell| cell.line);
        result.different.sort_by_key(|cell| cell.line);
        result
    }
}

struct SampleReader<'a> {
    client: &'a Client,
    table: &'a TableName,
    hasher: RandomState,
}

impl SampleReader<'_> {
    async fn check_cell(&self, cell: &SampledCell) -> Result<CellState> {
        let column = Selection::new().column(&cell.column.family, &cell.column.qualifier);
        let row = self.client.get(self.table, &cell.key, &column).await?;
        let Some(shown) = row.as_ref().and_then(|row| row.cells().next()) else {
            return Ok(CellState::Hidden);
        };
        // No server's clock is this far ahead, so a later cell was stamped by its writer.
        let far_future = jiff::Timestamp::now().as_millisecond() + 3_600_000;
        Ok(if Some(shown.timestamp) < cell.timestamp {
            CellState::Hidden
        } else if shown.timestamp > cell.timestamp.unwrap_or(far_future) {
            CellState::Superseded
        } else if self.hasher.hash_one(shown.value) == cell.value_hash {
            CellState::Visible
        } else if cell.timestamp.is_none() && self.is_among_versions(cell).await? {
            CellState::Superseded
        } else {
            CellState::Different
        })
    }

    /// Returns whether an older version has the cell's value. It uses a raw scan, which also
    /// returns the versions beyond those that the family keeps, until they are flushed.
    async fn is_among_versions(&self, cell: &SampledCell) -> Result<bool> {
        let qualifier = || Included(cell.column.qualifier.clone());
        let versions = Selection::new()
            .family(&cell.column.family)
            .filter(Filter(FilterNode::ColumnRange(qualifier(), qualifier())))
            .versions(VERSIONS_SEARCHED);
        let scan = Scan::new(KeyRange::only(&cell.key)).select(versions).raw(true);
        let mut scanner = self.client.scan(self.table, scan);
        while let Some(reply) = scanner.next_reply().await? {
            let mut stored = reply.rows.iter().flat_map(|row| row.cells());
            if stored.any(|stored| {
                stored.kind == CellKind::Put
                    && self.hasher.hash_one(stored.value) == cell.value_hash
            }) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
