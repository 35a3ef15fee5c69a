//! Reads some of a batch's cells back from the target. HBase accepts a cell even if a delete marker
//! hides it, so an acknowledged write may still be invisible.

use std::ops::Bound::Included;

use crate::bulk::columns::{RowColumn, read_columns, version_of};
use crate::client::filter::FilterNode;
use crate::client::{
    Cell, CellKind, Client, Filter, KeyRange, Result, Row, Scan, Selection, TableName,
};
use crate::edit::Version;
use crate::transfer::pipeline::{Counter, Tally};

const ROWS_PER_BATCH: usize = 10;

/// Reads one cell back from each of some rows, whose first pieces these are. A user who may write
/// the target but not read it gets an empty tally.
pub async fn check_sample(
    target: (&Client, &TableName),
    rows: &[Row],
    is_raw: bool,
) -> Result<Tally> {
    let step = rows.len().div_ceil(ROWS_PER_BATCH).max(1);
    let cells =
        Vec::from_iter(rows.chunks(step).filter_map(|rows| choose_cell(fastrand::choice(rows)?)));
    let tally = match is_raw {
        true => check_stored(target, &cells).await,
        false => check_shown(target, &cells).await,
    };
    match tally {
        Err(error) if error.is_access_denied() => Ok(Tally::default()),
        tally => tally,
    }
}

/// Chooses a delete marker if there is one, since a flush may drop the cells under it at once, and
/// otherwise the newest version of any column.
fn choose_cell(row: &Row) -> Option<Cell<'_>> {
    row.cells().find(|cell| cell.kind != CellKind::Put).or_else(|| {
        let any = row.cells().nth(fastrand::usize(..row.cell_count()))?;
        row.cell(any.family, any.qualifier)
    })
}

async fn check_shown(target: (&Client, &TableName), cells: &[Cell<'_>]) -> Result<Tally> {
    let places = Vec::from_iter(cells.iter().map(RowColumn::of));
    let shown = read_columns(target, &Vec::from_iter(&places), &Selection::new()).await?;
    let mut tally = Tally::default();
    cells
        .iter()
        .zip(shown)
        .for_each(|(cell, shown)| tally += judge(&version_of(cell), shown.first()));
    Ok(tally)
}

/// Counts one column that was read back, by the newest version that was copied and that is shown.
pub fn judge(copied: &Version, shown: Option<&Version>) -> Tally {
    let mut tally = Tally::default();
    tally[Counter::Sampled] = 1;
    match shown {
        Some(newest) if newest == copied => {}
        Some(newest) if newest.timestamp > copied.timestamp => tally[Counter::Superseded] = 1,
        _ => tally[Counter::Hidden] = 1,
    }
    tally
}

async fn check_stored((client, table): (&Client, &TableName), cells: &[Cell<'_>]) -> Result<Tally> {
    let mut tally = Tally::default();
    for cell in cells {
        let qualifier = || Included(cell.qualifier.to_vec());
        let column = Filter(FilterNode::ColumnRange(qualifier(), qualifier()));
        let selection = Selection::new().family(cell.family).filter(column).versions(u32::MAX);
        let selection = selection.time_range(cell.timestamp..cell.timestamp.saturating_add(1));
        let scan = Scan::new(KeyRange::only(cell.row)).select(selection).raw(true);
        let row = client.scan(table, scan).next_row().await?;
        tally[Counter::Sampled] += 1;
        tally[Counter::Hidden] +=
            u64::from(!row.iter().flat_map(Row::cells).any(|found| found == *cell));
    }
    Ok(tally)
}
