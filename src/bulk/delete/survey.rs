//! Finds the rows that a query selects, and lists each with a digest of its cells.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;

use super::deleted_rows::{passed_when_deleted, widened};
use super::list::{ListedRow, RowDigest, RowList};
use super::read::read_rows;
use crate::bulk::selection::{has_conditions, list_keys, stored_ranges};
use crate::lens::Column;
use crate::lens::units::format_count;

use crate::client::{self, Client, Filter, KeyRange, Row, Selection};
use crate::edit::JournalSize;
use crate::query::Query;
use crate::transfer::pipeline::{Error, Pipeline, RangeJob, RangeTask};

pub const SAMPLE_LEN: usize = 5;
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
    /// The query without its keys, of which there may be a million.
    query: Query,
    has_conditions: bool,
    /// The same as it is scanned.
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

impl Survey {
    /// With `is_raw`, the rows that were deleted before are listed too, if their last values match.
    pub async fn run(
        pipeline: &Pipeline,
        client: &Client,
        query: &Query,
        is_raw: bool,
    ) -> Result<Self, Error> {
        let (ranges, has_conditions) = (stored_ranges(query), has_conditions(query));
        let query = Query { keys: Vec::new(), versions: Some(u32::MAX), ..query.clone() };
        let mut scanned = Query { is_raw, ..query.clone() };
        if is_raw {
            let filters = scanned
                .length_filters
                .iter_mut()
                .chain(scanned.filter.iter_mut().map(|(_, filter)| filter));
            filters.for_each(|filter| *filter = Filter(widened(&filter.0)));
        }
        let (rows, deleted_before, size, sample) = Default::default();
        let survey = Mutex::new(Self { list: RowList::new()?, rows, deleted_before, size, sample });
        let end = ListRows { client, query, has_conditions, scanned, survey };
        pipeline.run((client, &end.query.table), ranges, &end).await?;
        Ok(end.survey.into_inner())
    }
}

impl RangeJob for ListRows<'_> {
    async fn process(&self, task: &mut RangeTask<'_>) -> Result<(), Error> {
        let (mut reader, mut unfinished) =
            (task.read(self.client, &self.scanned), None::<(RowDigest, Row)>);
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
                rows = task.pipeline.unless_stopped(self.keep_matching(rows)).await??;
            }
            task.count_rows(rows.len() as u64);
            self.survey.lock().add(rows, cells, &self.query.compared_columns)?;
        }
        Ok(())
    }
}

impl ListRows<'_> {
    /// Drops the rows of a raw scan that match only through an old version, and gives the others the
    /// digests of their visible cells.
    async fn keep_matching(
        &self,
        rows: Vec<(ListedRow, Row)>,
    ) -> client::Result<Vec<(ListedRow, Row)>> {
        let (query, table) = (&self.query, (self.client, &self.query.table));
        let listed = Vec::from_iter(rows.iter().map(|(row, _)| row));
        let visible = read_rows(table, &whole_rows(query), &listed, false).await?;
        let mut filtered = Vec::new();
        if self.has_conditions {
            filtered =
                read_rows(table, &query.selection(), &listed, !query.local_conditions.is_empty())
                    .await?;
        }
        let (mut filtered, mut kept) = (filtered.into_iter(), Vec::new());
        for ((row, start), visible) in rows.into_iter().zip(visible) {
            let is_match = match filtered.next() {
                None => true,
                Some(_) if visible.is_absent() => {
                    start.is_partial()
                        || query
                            .filter
                            .iter()
                            .all(|(_, filter)| passed_when_deleted(&filter.0, &start))
                }
                Some(found) => {
                    !found.is_absent()
                        && found.pieces.iter().all(|row| query.meets_local_conditions(row))
                }
            };
            kept.extend(is_match.then_some((ListedRow { digest: visible.digest, ..row }, start)));
        }
        Ok(kept)
    }
}

impl Survey {
    pub fn describe_deleted_rows(&self) -> Option<String> {
        let rows = format_count(self.deleted_before as usize, "row");
        (self.deleted_before > 0)
            .then(|| format!("That includes {rows} deleted before, which only a raw scan shows."))
    }

    /// If the query lists keys, returns a sentence on how many select no row, and the first of those.
    pub fn describe_unmatched_keys(
        &mut self,
        query: &Query,
    ) -> std::io::Result<Option<(String, String)>> {
        if query.buckets.is_some() || !query.keys.iter().all(KeyRange::is_one_key) {
            return Ok(None);
        }
        let mut keys = BTreeSet::from_iter(query.keys.iter().map(KeyRange::start));
        for row in self.list.rows()? {
            keys.remove(&row?.key[..]);
        }
        let first = Vec::from_iter(keys.iter().take(SAMPLE_LEN));
        let count =
            format!("No row is selected for {} of those given", format_count(keys.len(), "key"));
        Ok((!keys.is_empty()).then(|| (count, list_keys(&first, keys.len() as u64))))
    }

    fn add(
        &mut self,
        rows: Vec<(ListedRow, Row)>,
        cells: u64,
        compared: &[Column],
    ) -> std::io::Result<()> {
        for (row, start) in rows.iter().take(SAMPLE_LEN) {
            let newest =
                start.cells().filter(|cell| start.cell(cell.family, cell.qualifier) == Some(*cell));
            let shown = newest.enumerate().filter(|(index, cell)| {
                *index < SAMPLE_CELLS || compared.contains(&Column::from_cell(cell))
            });
            let cells = start.with_cells(shown.map(|(_, cell)| cell)).filter(|_| !row.is_absent());
            self.sample.insert(row.key.clone(), cells);
            if self.sample.len() > SAMPLE_LEN {
                self.sample.pop_last();
            }
        }
        let rows = Vec::from_iter(rows.into_iter().map(|(row, _)| row));
        self.rows += rows.len() as u64;
        self.deleted_before += rows.iter().filter(|row| row.is_absent()).count() as u64;
        self.size.cells += cells;
        self.size.bytes += rows.iter().map(|row| row.len).sum::<u64>();
        self.list.append(&rows)
    }
}
