//! Reads one range of both tables side by side, and finds the columns that seem to differ.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::bulk::columns::RowColumn;
use crate::client::{Cell, KeyRange, Row};
use crate::transfer::pipeline::{Error, RangeReader};

/// A step ends once it has found this many columns.
const MAX_STEP_COLUMNS: usize = 5000;

/// A column that differed when it was read, which may have been in the middle of a write.
pub struct Candidate {
    pub place: RowColumn,
    /// The [`fingerprint`] of what each table showed.
    pub seen: [u64; 2],
    /// Whether only B showed the column.
    pub is_only_in_b: bool,
    /// The bytes of both values.
    pub len: usize,
}

/// Returns a number that changes when a column gets another version.
pub fn fingerprint(version: Option<(i64, &[u8])>) -> u64 {
    let mut hasher = DefaultHasher::new();
    version.hash(&mut hasher);
    hasher.finish()
}

struct Side<'a> {
    reader: RangeReader<'a>,
    pieces: VecDeque<Row>,
    /// The key of a wide row of which more pieces may be fetched.
    unfinished_key: Option<Vec<u8>>,
}

pub struct Merge<'a> {
    sides: [Side<'a>; 2],
    compares_timestamps: bool,
    last_key: Vec<u8>,
    rows: u64,
}

/// What has been compared since the last step.
pub struct Step {
    pub candidates: Vec<Candidate>,
    /// The rows that either table has.
    pub new_rows: u64,
    /// A key above every row so far, below which no other will come. It is `None` inside a row.
    pub next_key: Option<Vec<u8>>,
}

impl Side<'_> {
    async fn fill(&mut self) -> Result<(), Error> {
        while self.pieces.is_empty()
            && let Some(batch) = self.reader.next().await?
        {
            let partial = batch.rows.last().filter(|row| row.is_partial());
            self.unfinished_key = partial.map(|row| row.key().into());
            self.pieces = batch.rows.into();
        }
        Ok(())
    }

    fn needs_rows(&self) -> bool {
        self.pieces.is_empty() && !self.reader.is_finished()
    }

    fn has_more_of(&self, key: &[u8]) -> bool {
        let next = self.pieces.front().map(Row::key).or(self.unfinished_key.as_deref());
        next == Some(key)
    }

    fn drop_cells(&mut self, count: usize) {
        let rest = self.pieces.pop_front().and_then(|piece| match count {
            0 => Some(piece),
            _ if count == piece.cell_count() => None,
            _ => piece.skip(count),
        });
        rest.into_iter().for_each(|rest| self.pieces.push_front(rest));
    }
}

impl<'a> Merge<'a> {
    pub fn new(readers: [RangeReader<'a>; 2], compares_timestamps: bool) -> Self {
        let sides =
            readers.map(|reader| Side { reader, pieces: VecDeque::new(), unfinished_key: None });
        Self { sides, compares_timestamps, last_key: Vec::new(), rows: 0 }
    }

    /// Compares until one table's rows run out. Returns `None` at the end of the range.
    pub async fn next(&mut self) -> Result<Option<Step>, Error> {
        let [a, b] = &mut self.sides;
        tokio::try_join!(a.fill(), b.fill())?;
        if self.sides.iter().all(|side| side.pieces.is_empty()) {
            return Ok(None);
        }
        let (mut candidates, rows_before) = (Vec::new(), self.rows);
        while candidates.len() < MAX_STEP_COLUMNS
            && !self.sides.iter().any(Side::needs_rows)
            && let Some(used) = self.compare_next_pieces(&mut candidates)
        {
            self.sides.iter_mut().zip(used).for_each(|(side, cells)| side.drop_cells(cells));
        }
        let is_inside_row = self.sides.iter().any(|side| side.has_more_of(&self.last_key));
        let next_key =
            (!is_inside_row).then(|| KeyRange::all().above(&self.last_key).start().into());
        Ok(Some(Step { candidates, new_rows: self.rows - rows_before, next_key }))
    }

    /// Compares the next piece of the lowest row, and returns how many cells of each table's piece
    /// that has used.
    fn compare_next_pieces(&mut self, candidates: &mut Vec<Candidate>) -> Option<[usize; 2]> {
        let pieces = self.sides.each_ref().map(|side| side.pieces.front());
        let keys = pieces.map(|piece| piece.map(Row::key));
        let key = keys.into_iter().flatten().min()?;
        if key != self.last_key {
            key.clone_into(&mut self.last_key);
            self.rows += 1;
        }
        let [a, b] = [0, 1].map(|side| pieces[side].filter(|_| keys[side] == Some(key)));
        if let Some((a, _)) = a.zip(b).filter(|(a, b)| a.encoded() == b.encoded()) {
            return Some([a.cell_count(); 2]);
        }
        let mut cells = [a, b].map(|piece| piece.into_iter().flat_map(Row::cells).peekable());
        let mut used = [0, 0];
        while candidates.len() < MAX_STEP_COLUMNS {
            let order = match cells.each_mut().map(|cells| cells.peek()) {
                [Some(a), Some(b)] => (a.family, a.qualifier).cmp(&(b.family, b.qualifier)),
                [Some(_), None] if b.is_none() => Ordering::Less,
                [None, Some(_)] if a.is_none() => Ordering::Greater,
                // The piece that has ended may be followed by another of the same row.
                _ => break,
            };
            let is_next = [order.is_le(), order.is_ge()];
            let pair = [0, 1].map(|side| cells[side].next_if(|_| is_next[side]));
            used = [0, 1].map(|side| used[side] + usize::from(is_next[side]));
            match pair {
                [Some(a), Some(b)]
                    if a.value == b.value
                        && (a.timestamp == b.timestamp || !self.compares_timestamps) => {}
                [Some(cell), _] | [_, Some(cell)] => add_candidate(candidates, &cell, pair),
                [None, None] => {}
            }
        }
        Some(used)
    }
}

/// Adds the cell's column, unless a newer version has added it.
fn add_candidate(candidates: &mut Vec<Candidate>, cell: &Cell, pair: [Option<Cell>; 2]) {
    if !candidates.last().is_some_and(|last| last.place.holds(cell)) {
        candidates.push(Candidate {
            place: RowColumn::of(cell),
            seen: pair.map(|cell| fingerprint(cell.map(|cell| (cell.timestamp, cell.value)))),
            is_only_in_b: pair[0].is_none(),
            len: pair.iter().flatten().map(|cell| cell.value.len()).sum(),
        });
    }
}
