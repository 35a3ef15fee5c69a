//! Tracks how far a scan has come, so that every cell is delivered exactly once.

use bytes::Bytes;

use crate::client::key_range::successor;
use crate::client::locate::RegionTarget;
use crate::client::{KeyRange, Region, Row, pb};

/// The part of a key range that a cursor has not delivered yet.
pub struct ScanPosition {
    /// The keys that have not been delivered in full.
    remaining: KeyRange,
    reversed: bool,
    /// This is false for `hbase:meta`, whose keys do not sort bytewise. Only the server can then
    /// tell where the range ends.
    sorts_bytewise: bool,
    /// How many more rows may be begun.
    rows_left: u64,
    /// The last piece that was delivered, if more cells of its row may follow.
    unfinished: Option<Row>,
    finished: bool,
}

impl ScanPosition {
    pub fn new(keys: KeyRange, reversed: bool, limit: Option<u64>, sorts_bytewise: bool) -> Self {
        let rows_left = limit.unwrap_or(u64::MAX);
        Self {
            remaining: keys,
            reversed,
            sorts_bytewise,
            rows_left,
            unfinished: None,
            finished: false,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.finished
            || self.rows_wanted() == 0
            || (self.sorts_bytewise && self.remaining.is_empty())
    }

    pub fn finish(&mut self) {
        self.finished = true;
    }

    pub fn is_inside_row(&self) -> bool {
        self.unfinished.is_some()
    }

    /// Returns whether the scan has moved past the row with this key.
    pub fn has_passed(&self, key: &[u8]) -> bool {
        !self.remaining.contains(key)
    }

    /// Returns how many rows the limit still allows, including an unfinished one.
    pub fn rows_wanted(&self) -> u64 {
        self.rows_left.saturating_add(self.is_inside_row().into())
    }

    pub fn next_region(&self) -> RegionTarget<'_> {
        match (self.reversed, self.remaining.end()) {
            (false, _) => RegionTarget::Containing(self.remaining.start()),
            (true, Some(end)) => RegionTarget::Before(end),
            (true, None) => RegionTarget::Last,
        }
    }

    /// Sets the start row and the stop row of `scan` to the keys that remain.
    pub fn apply_bounds(&self, scan: pb::Scan) -> pb::Scan {
        let low = (self.remaining.start.clone(), true);
        let high = match &self.remaining.end {
            // A range of one key is sent as start = stop, so the server can use its Bloom filters.
            Some(_) if !low.0.is_empty() && self.remaining.is_one_key() => low.clone(),
            Some(end) => (end.clone(), false),
            None => (Bytes::new(), self.reversed),
        };
        let (start, stop) = if self.reversed { (high, low) } else { (low, high) };
        pb::Scan {
            start_row: Some(start.0),
            include_start_row: Some(start.1),
            include_stop_row: Some(stop.1 && !stop.0.is_empty()),
            stop_row: Some(stop.0),
            ..scan
        }
    }

    /// Removes the cells that were delivered before or lie past the limit, and advances past the
    /// others. Returns how many new rows begin among them.
    pub fn accept(&mut self, rows: &mut Vec<Row>) -> u64 {
        let left_before = self.rows_left;
        rows.retain_mut(|row| self.accept_piece(row));
        if let Some(last) = rows.last() {
            self.move_to(last.key(), last.is_partial());
        }
        left_before - self.rows_left
    }

    /// Removes a piece's repeated cells, and returns whether any are left to deliver.
    fn accept_piece(&mut self, row: &mut Row) -> bool {
        match self.unfinished.take() {
            // A reopened scanner starts the row again, so it repeats cells up to the last one seen.
            Some(earlier) if earlier.key() == row.key() => {
                let last_seen = earlier.cells().last().map(|cell| cell.order());
                let repeats =
                    row.cells().take_while(|cell| Some(cell.order()) <= last_seen).count();
                drop(last_seen);
                let Some(new_cells) = row.skip(repeats) else {
                    self.unfinished = Some(earlier);
                    return false;
                };
                *row = new_cells;
            }
            _ if self.rows_left == 0 => return false,
            _ => self.rows_left -= 1,
        }
        self.unfinished = row.is_partial().then(|| row.clone());
        true
    }

    fn move_to(&mut self, key: &[u8], inclusive: bool) {
        let exact = Some(Bytes::copy_from_slice(key));
        if self.reversed {
            self.remaining.end = if inclusive { successor(key) } else { exact };
        } else {
            match if inclusive { exact } else { successor(key) } {
                Some(start) => self.remaining.start = start,
                None => self.finish(),
            }
        }
    }

    /// Advances past the unfinished row, once the server has sent all of it.
    pub fn finish_row(&mut self) {
        if let Some(row) = self.unfinished.take() {
            self.move_to(row.key(), false);
        }
    }

    pub fn finish_region(&mut self, region: &Region) {
        self.unfinished = None;
        let keys = region.keys();
        match &keys.end {
            _ if self.reversed && !keys.start.is_empty() => {
                self.remaining.end = Some(keys.start.clone())
            }
            Some(end) if !self.reversed => self.remaining.start = end.clone(),
            _ => self.finish(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::scan::parse_rows;

    fn piece(key: &str, qualifiers: &str, partial: bool) -> Row {
        let mut put = crate::client::Put::new(key.as_bytes());
        for qualifier in qualifiers.bytes() {
            put = put.cell_at(b"d", &[qualifier], 1, b"");
        }
        let response = pb::ScanResponse {
            cells_per_result: vec![qualifiers.len() as u32],
            partial_flag_per_result: vec![partial],
            ..Default::default()
        };
        let cells = Bytes::copy_from_slice(crate::client::Mutation::from(put).cells());
        parse_rows(&response, cells).unwrap().remove(0)
    }

    fn accepted_cells(position: &mut ScanPosition, mut rows: Vec<Row>) -> String {
        position.accept(&mut rows);
        let cells = rows.iter().flat_map(Row::cells);
        cells
            .map(|cell| format!("{}{} ", cell.row.escape_ascii(), cell.qualifier.escape_ascii()))
            .collect()
    }

    #[test]
    fn a_row_that_starts_again_is_not_repeated() {
        let mut position = ScanPosition::new(KeyRange::all(), false, None, true);
        assert_eq!(accepted_cells(&mut position, vec![piece("1", "abc", true)]), "1a 1b 1c ");
        assert_eq!(position.remaining.start(), b"1");
        assert_eq!(accepted_cells(&mut position, vec![piece("1", "ab", true)]), "");
        let rest = vec![piece("1", "cd", false), piece("2", "a", false)];
        assert_eq!(accepted_cells(&mut position, rest), "1d 2a ");
        assert_eq!(position.remaining.start(), b"2\0");
    }

    #[test]
    fn the_limit_counts_whole_rows_even_when_a_partial_flag_was_a_false_alarm() {
        let mut position = ScanPosition::new(KeyRange::all(), false, Some(1), true);
        assert_eq!(accepted_cells(&mut position, vec![piece("1", "a", true)]), "1a ");
        assert!(!position.is_finished());
        assert_eq!(accepted_cells(&mut position, vec![piece("2", "a", false)]), "");
        assert!(position.is_finished());
    }
}
