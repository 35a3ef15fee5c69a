//! Finds the rows that a query selects, and lists each with a digest of its cells.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::list::{ListedRow, RowDigest, RowList};
use super::read::{CurrentRow, read_rows};
use super::rules::has_conditions;
use crate::bulk::selection::stored_ranges;
use crate::client::filter::{FilterNode, SingleColumnTest};
use crate::client::{self, Client, Filter, KeyRange, Row, Selection};
use crate::edit::JournalSize;
use crate::query::Query;
use crate::transfer::pipeline::{End, Error, Part, Pipeline};

const SAMPLE_LEN: usize = 5;
const SAMPLE_CELLS: usize = 3;

pub struct Survey {
    pub list: RowList,
    pub rows: u64,
    /// The rows that only a raw scan shows.
    pub deleted_before: u64,
    pub size: JournalSize,
    /// The lowest keys, each with the first cells of its row.
    pub sample: BTreeMap<Vec<u8>, Option<Row>>,
}

struct ListRows<'a> {
    client: &'a Client,
    query: &'a Query,
    /// The query as it is scanned.
    scanned: Query,
    survey: Mutex<Survey>,
}

/// Selects every version of the rows that a query reads, whatever its conditions.
pub fn whole_rows(query: &Query) -> Selection {
    without_conditions(query).selection()
}

pub fn without_conditions(query: &Query) -> Query {
    let sql_table = query.sql_table.clone();
    Query {
        versions: Some(u32::MAX),
        sql_table,
        ..Query::new(query.table.clone(), KeyRange::all())
    }
}

/// Makes a filter pass every row that it passes now, or would have passed before the row was
/// deleted. In a raw scan, a column's newest cell can be a delete marker.
fn for_any_version(node: &FilterNode) -> FilterNode {
    match node {
        FilterNode::All(nodes) => FilterNode::All(nodes.iter().map(for_any_version).collect()),
        FilterNode::Any(nodes) => FilterNode::Any(nodes.iter().map(for_any_version).collect()),
        FilterNode::SingleColumnValue(test) if test.drops_if_missing == Some(true) => {
            FilterNode::SingleColumnValue(SingleColumnTest { newest_only: false, ..test.clone() })
        }
        // A deleted column counts as missing, so any row may pass.
        FilterNode::SingleColumnValue(_) => FilterNode::Prefix(Vec::new()),
        node => node.clone(),
    }
}

impl Survey {
    /// With `is_raw`, the rows that were deleted before are listed too, if a stored version matches.
    pub async fn run(
        pipeline: &Pipeline,
        client: &Client,
        query: &Query,
        is_raw: bool,
    ) -> Result<Self, Error> {
        let mut scanned =
            Query { versions: Some(u32::MAX), is_raw, is_timeline: false, ..query.clone() };
        if is_raw {
            let filters = scanned
                .length_filters
                .iter_mut()
                .chain(scanned.filter.iter_mut().map(|(_, filter)| filter));
            filters.for_each(|filter| *filter = Filter(for_any_version(&filter.0)));
        }
        let (rows, deleted_before, size, sample) = Default::default();
        let survey = Mutex::new(Self { list: RowList::new()?, rows, deleted_before, size, sample });
        let end = ListRows { client, query, scanned, survey };
        pipeline.run((client, &query.table), stored_ranges(query), &end).await?;
        Ok(end.survey.into_inner())
    }
}

impl End for ListRows<'_> {
    async fn process(&self, part: &mut Part<'_>) -> Result<(), Error> {
        let (mut reader, mut unfinished) =
            (part.read(self.client, &self.scanned), None::<(RowDigest, Row)>);
        while let Some(batch) = reader.next().await? {
            let mut rows = Vec::from_iter(unfinished.take());
            for piece in batch.rows {
                if rows.last().is_none_or(|(digest, _)| digest.key != piece.key()) {
                    rows.push((RowDigest::new(piece.key()), piece.clone()));
                }
                rows.iter_mut().rev().take(1).for_each(|(digest, _)| digest.add(&piece));
            }
            unfinished = rows.pop_if(|_| batch.next_key.is_none() && !reader.is_finished());
            let cells = rows.iter().map(|(digest, _)| digest.cells).sum::<u64>();
            let mut rows =
                Vec::from_iter(rows.into_iter().map(|(digest, start)| (digest.finish(), start)));
            if self.scanned.is_raw {
                rows = part.pipeline.unless_stopped(self.as_reads_show(rows)).await??;
            }
            part.count_rows(rows.len() as u64);
            self.survey.lock().add(rows, cells)?;
        }
        Ok(())
    }
}

impl ListRows<'_> {
    /// Gives the rows of a raw scan the digests of their visible cells, and drops those that are
    /// visible and match only through an old version.
    async fn as_reads_show(
        &self,
        rows: Vec<(ListedRow, Row)>,
    ) -> client::Result<Vec<(ListedRow, Row)>> {
        let (table, listed) =
            ((self.client, &self.query.table), Vec::from_iter(rows.iter().map(|(row, _)| row)));
        let visible = read_rows(table, &whole_rows(self.query), &listed, false).await?;
        let mut matches = vec![true; rows.len()];
        if has_conditions(self.query) {
            let matching = Query { versions: Some(u32::MAX), ..self.query.clone() }.selection();
            let is_local = !self.query.local_conditions.is_empty();
            let found =
                read_rows(table, &matching, &listed, is_local).await?.into_iter().zip(&visible);
            let is_match = |(found, visible): (CurrentRow, &CurrentRow)| {
                let is_met = found.pieces.iter().all(|row| self.query.meets_local_conditions(row));
                visible.digest == 0 || (found.digest != 0 && is_met)
            };
            matches = found.map(is_match).collect();
        }
        let rows = rows.into_iter().zip(visible).zip(matches).filter(|(_, is_match)| *is_match);
        Ok(rows
            .map(|(((row, start), visible), _)| {
                (ListedRow { digest: visible.digest, ..row }, start)
            })
            .collect())
    }
}

impl Survey {
    fn add(&mut self, rows: Vec<(ListedRow, Row)>, cells: u64) -> std::io::Result<()> {
        for (row, start) in rows.iter().take(SAMPLE_LEN) {
            let newest =
                start.cells().filter(|cell| start.cell(cell.family, cell.qualifier) == Some(*cell));
            let cells = start.with_cells(newest.take(SAMPLE_CELLS)).filter(|_| row.digest != 0);
            self.sample.insert(row.key.clone(), cells);
            if self.sample.len() > SAMPLE_LEN {
                self.sample.pop_last();
            }
        }
        let rows = Vec::from_iter(rows.into_iter().map(|(row, _)| row));
        self.rows += rows.len() as u64;
        self.deleted_before += rows.iter().filter(|row| row.digest == 0).count() as u64;
        self.size.cells += cells;
        self.size.bytes += rows.iter().map(|row| row.len).sum::<u64>();
        self.list.append(&rows)
    }
}
