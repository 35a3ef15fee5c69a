//! Reads listed rows again, and works out the delete of each.

use std::collections::BTreeSet;

use super::list::{ListedRow, RowDigest};
use crate::bulk::columns::columns_of;
use crate::client::filter::FilterNode;
use crate::client::{
    Cell, CellKind, Client, Condition, Delete, Filter, KeyRange, Mutation, Result, Row, Scan,
    Selection, TableName,
};
use crate::edit::{ColumnEffect, RowChange, is_future};

/// A longer row is read with a scan, in pieces.
pub const MAX_GET_LEN: u64 = 4 << 20;
/// The most timestamps that a server is asked to check as it deletes.
const MAX_CHECKED_TIMESTAMPS: usize = 1000;

/// What a delete must know of a row as it is now.
pub struct CurrentRow {
    pub digest: u64,
    key: Vec<u8>,
    /// The newest timestamp of each family.
    newest: Vec<(Vec<u8>, i64)>,
    /// A marker for each version in the future. One for the whole family would hide every write
    /// until then.
    future_versions: Option<Delete>,
    timestamps: BTreeSet<i64>,
    /// The latest of the timestamps in the future.
    latest: i64,
    now_ms: i64,
    /// These are kept only if they are asked for.
    pub pieces: Vec<Row>,
}

impl CurrentRow {
    fn new(key: &[u8]) -> Self {
        let (newest, future_versions, timestamps, pieces) = Default::default();
        let now_ms = jiff::Timestamp::now().as_millisecond();
        Self {
            digest: 0,
            key: key.into(),
            newest,
            future_versions,
            timestamps,
            latest: 0,
            now_ms,
            pieces,
        }
    }

    pub fn is_absent(&self) -> bool {
        self.digest == 0
    }

    fn add_marker(&mut self, cell: &Cell) {
        let marker = Delete::version(cell.row, cell.family, cell.qualifier, cell.timestamp);
        self.future_versions =
            self.future_versions.take().into_iter().chain([marker]).reduce(Delete::and);
    }

    /// Adds markers for the versions in the future that are stored beyond the family's limit. They
    /// would show once the visible ones are deleted.
    pub async fn cover_surplus_versions(
        &mut self,
        (client, table): (&Client, &TableName),
    ) -> Result<()> {
        if self.future_versions.take().is_none() {
            return Ok(());
        }
        let keys_only = Filter(FilterNode::KeyOnly { length_as_value: false });
        let times = self.now_ms..self.latest.saturating_add(1);
        let cells = Selection::new().versions(u32::MAX).time_range(times).filter(keys_only);
        let mut scanner =
            client.scan(table, Scan::new(KeyRange::only(&self.key)).select(cells).raw(true));
        while let Some(reply) = scanner.next_reply().await? {
            let puts =
                reply.rows.iter().flat_map(Row::cells).filter(|cell| cell.kind == CellKind::Put);
            puts.for_each(|cell| self.add_marker(&cell));
        }
        Ok(())
    }

    fn add(&mut self, piece: Row, keeps_cells: bool) {
        for cell in piece.cells() {
            let mut covered = cell.timestamp;
            if is_future(cell.timestamp, self.now_ms) {
                self.add_marker(&cell);
                self.latest = self.latest.max(cell.timestamp);
                covered = self.now_ms;
            }
            match self.newest.last_mut().filter(|(family, _)| family == cell.family) {
                Some((_, newest)) => *newest = covered.max(*newest),
                None => self.newest.push((cell.family.into(), covered)),
            }
            if self.timestamps.len() <= MAX_CHECKED_TIMESTAMPS {
                self.timestamps.insert(cell.timestamp);
            }
        }
        self.pieces.extend(keeps_cells.then_some(piece));
    }

    /// Returns the delete, unless the row is absent. Its markers carry the timestamps that were
    /// read, so it hides no write with a later timestamp, and is safe to send twice.
    pub fn delete(&self) -> Option<Mutation> {
        let families = self
            .newest
            .iter()
            .map(|(family, newest)| Delete::family_up_to(&self.key, family, *newest));
        families.chain(self.future_versions.clone()).reduce(Delete::and).map(Mutation::from)
    }

    /// Returns the condition that every cell of the row has one of the timestamps that were read.
    pub fn is_unwritten_condition(&self) -> Option<Condition> {
        let known = FilterNode::Timestamps(self.timestamps.iter().copied().collect());
        let nodes =
            vec![FilterNode::Skip(Box::new(known)), FilterNode::KeyOnly { length_as_value: false }];
        (self.timestamps.len() <= MAX_CHECKED_TIMESTAMPS)
            .then(|| Condition::matches(Filter(FilterNode::All(nodes))))
    }

    pub fn to_change(&self) -> RowChange {
        let columns = columns_of(&self.pieces).into_iter();
        let effects =
            columns.map(|(place, versions)| ColumnEffect::deleting(place.column, versions));
        RowChange { key: self.key.clone(), effects: effects.collect() }
    }
}

/// Reads the rows, in their order. `cells` must select every version.
pub async fn read_rows(
    (client, table): (&Client, &TableName),
    cells: &Selection,
    rows: &[&ListedRow],
    keeps_cells: bool,
) -> Result<Vec<CurrentRow>> {
    let small =
        Vec::from_iter(rows.iter().filter(|row| row.len <= MAX_GET_LEN).map(|row| &row.key));
    let (mut reads, mut all) = (client.get_all(table, &small, cells).await.into_iter(), Vec::new());
    for row in rows {
        let (mut current, mut digest) = (CurrentRow::new(&row.key), RowDigest::new(&row.key));
        let mut add = |piece: Row| {
            digest.add(&piece);
            current.add(piece, keeps_cells);
        };
        if row.len <= MAX_GET_LEN {
            reads.next().transpose()?.and_then(|read| read.value).into_iter().for_each(add);
        } else {
            let scan =
                Scan::new(KeyRange::only(&row.key)).select(cells.clone()).cache_blocks(false);
            let mut scanner = client.scan(table, scan);
            while let Some(reply) = scanner.next_reply().await? {
                reply.rows.into_iter().for_each(&mut add);
            }
        }
        all.push(CurrentRow { digest: digest.finish().digest, ..current });
    }
    Ok(all)
}
