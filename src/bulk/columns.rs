//! Reads named columns of many rows, with gets.

use std::collections::HashMap;

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::client::{Cell, Client, Error, Result, Row, Selection, TableName};
use crate::edit::Version;
use crate::lens::Column;

const BATCHES_AT_ONCE: usize = 8;

/// One column of one row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RowColumn {
    pub key: Vec<u8>,
    pub column: Column,
}

impl RowColumn {
    pub fn of(cell: &Cell) -> Self {
        Self { key: cell.row.into(), column: Column::from_cell(cell) }
    }

    pub fn holds(&self, cell: &Cell) -> bool {
        self.column.contains(cell) && self.key == cell.row
    }
}

pub fn version_of(cell: &Cell) -> Version {
    Version { timestamp: cell.timestamp, value: cell.value.into() }
}

/// Returns each column of the rows with its versions, newest first.
pub fn columns_of(rows: &[Row]) -> Vec<(RowColumn, Vec<Version>)> {
    let mut columns = Vec::<(RowColumn, Vec<Version>)>::new();
    for cell in rows.iter().flat_map(Row::cells) {
        match columns.last_mut().filter(|(place, _)| place.holds(&cell)) {
            Some((_, versions)) => versions.push(version_of(&cell)),
            None => columns.push((RowColumn::of(&cell), vec![version_of(&cell)])),
        }
    }
    columns
}

/// Returns the versions that `cells` selects of each wanted column. The columns of one row must be
/// neighbours, in HBase's order. A family that the table lacks reads as empty.
pub async fn read_columns(
    table: (&Client, &TableName),
    wanted: &[&RowColumn],
    cells: &Selection,
) -> Result<Vec<Vec<Version>>> {
    // The gets of a batch all name the same columns, so the rows are grouped by theirs.
    let (mut groups, mut position) = (HashMap::<Vec<&Column>, Vec<(usize, &[u8])>>::new(), 0);
    for run in wanted.chunk_by(|a, b| a.key == b.key && a.column.family == b.column.family) {
        let columns = run.iter().map(|place| &place.column).collect();
        groups.entry(columns).or_default().push((position, &run[0].key));
        position += run.len();
    }
    let reads: Vec<_> =
        groups.iter().map(|(columns, rows)| read_group(table, columns, rows, cells)).collect();
    let mut reads = stream::iter(reads).buffer_unordered(BATCHES_AT_ONCE);
    let mut found = vec![Vec::new(); wanted.len()];
    while let Some(versions) = reads.try_next().await? {
        versions.into_iter().for_each(|(position, version)| found[position].push(version));
    }
    Ok(found)
}

/// Each row comes with the position of its first column, and each version with that of its own.
async fn read_group(
    (client, table): (&Client, &TableName),
    columns: &[&Column],
    rows: &[(usize, &[u8])],
    cells: &Selection,
) -> Result<Vec<(usize, Version)>> {
    let add = |cells: Selection, column: &&Column| cells.column(&column.family, &column.qualifier);
    let cells = columns.iter().fold(cells.clone(), add);
    let keys: Vec<_> = rows.iter().map(|&(_, key)| key).collect();
    let mut versions = Vec::new();
    for (read, (first, _)) in client.get_all(table, &keys, &cells).await.into_iter().zip(rows) {
        let row = match read {
            Err(Error::FamilyNotFound { .. }) => None,
            read => read?.value,
        };
        for cell in row.iter().flat_map(Row::cells) {
            let index = columns.binary_search_by(|column| column.qualifier[..].cmp(cell.qualifier));
            versions.extend(index.ok().map(|index| (first + index, version_of(&cell))));
        }
    }
    Ok(versions)
}
