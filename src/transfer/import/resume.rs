//! Keeps an import's checkpoint, and tells a resumed import which puts an earlier run has written.
//!
//! The input is read again from its start. Lines that were written are only checked against the
//! checkpoint's checksum. Those that may have been are compared with the table, since writing a cell
//! that the server stamps twice would give it a second version.

use std::collections::{BTreeSet, HashSet};

use super::ImportProgress;
use super::parser::ParsedPut;
use crate::client::{Cell, Client, Row, Selection, TableName};
use crate::edit::is_future;
use crate::transfer::pipeline::{Checkpoint, JobState};

/// The checkpoint is saved before a line is sent that lies this far past its last save.
const LINES_PER_SAVE: u64 = 200_000;
const MAX_NAMED_COLUMNS: usize = 100;
/// The timestamp of a cell that the server is to stamp.
const SERVER_TIME: i64 = i64::MAX;

/// The lines that an earlier run wrote are not the ones that are there now.
pub struct ChangedInput;

pub struct Resumption<'a> {
    checkpoint: &'a Checkpoint,
    earlier: JobState,
    checksum: flate2::Crc,
    /// Whether the input has been read up to the last line that was written, and is the same.
    is_caught_up: bool,
    /// Once a row is written again, its later lines must be too, to keep their order.
    rewritten: HashSet<Vec<u8>>,
    /// The last line that the checkpoint allows to be sent.
    sent_up_to: u64,
}

impl<'a> Resumption<'a> {
    pub fn new(checkpoint: &'a Checkpoint) -> Self {
        let earlier = checkpoint.state();
        let (is_caught_up, checksum) = (earlier.position == 0, flate2::Crc::new());
        let (sent_up_to, rewritten) = (earlier.sent_up_to, HashSet::new());
        Self { checkpoint, earlier, checksum, is_caught_up, rewritten, sent_up_to }
    }

    pub fn is_caught_up(&self) -> bool {
        self.is_caught_up
    }

    /// The checksum of every put so far.
    pub fn checksum(&self) -> u32 {
        self.checksum.sum()
    }

    /// Reads the rows of the puts that may have been written. One that cannot be read is written again.
    pub async fn read_doubtful(
        &self,
        (client, table): (&Client, &TableName),
        puts: &[ParsedPut],
    ) -> Vec<Row> {
        let is_doubtful = |put: &&ParsedPut| {
            (self.earlier.position + 1..=self.earlier.sent_up_to).contains(put.lines.end())
                && put.mutation.decoded_cells().any(|cell| cell.timestamp == SERVER_TIME)
        };
        let puts = Vec::from_iter(puts.iter().filter(is_doubtful).map(|put| &put.mutation));
        let columns = puts
            .iter()
            .flat_map(|put| put.decoded_cells())
            .map(|cell| (cell.family, cell.qualifier));
        let named =
            Some(BTreeSet::from_iter(columns)).filter(|columns| columns.len() <= MAX_NAMED_COLUMNS);
        let cells = named
            .into_iter()
            .flatten()
            .fold(Selection::new(), |cells, (family, qualifier)| cells.column(family, qualifier));
        let keys = Vec::from_iter(BTreeSet::from_iter(puts.iter().map(|put| put.key())));
        client
            .get_all(table, &keys, &cells)
            .await
            .into_iter()
            .filter_map(|read| read.ok()?.value)
            .collect()
    }

    /// Takes the next put, and returns whether it has been written. `rows` are those of
    /// [`Self::read_doubtful`].
    pub fn is_written(&mut self, put: &ParsedPut, rows: &[Row]) -> Result<bool, ChangedInput> {
        let (last_line, key) = (*put.lines.end(), put.mutation.key());
        self.checksum.update(put.mutation.cells());
        if !self.is_caught_up {
            self.is_caught_up =
                (last_line, self.checksum()) == (self.earlier.position, self.earlier.checksum);
            return if self.is_caught_up || last_line < self.earlier.position {
                Ok(true)
            } else {
                Err(ChangedInput)
            };
        } else if last_line > self.earlier.sent_up_to {
            return Ok(false);
        }
        let row = rows.binary_search_by(|row| row.key().cmp(key)).ok().map(|index| &rows[index]);
        let is_shown = |cell: Cell| {
            let shown = row.and_then(|row| row.cell(cell.family, cell.qualifier));
            // An equal value from before the import still needs its new timestamp.
            shown.is_some_and(|shown| {
                shown.value == cell.value && !is_future(self.earlier.started_ms, shown.timestamp)
            })
        };
        let is_written = !self.rewritten.contains(key)
            && put
                .mutation
                .decoded_cells()
                .all(|cell| cell.timestamp == SERVER_TIME && is_shown(cell));
        if !is_written {
            self.rewritten.insert(key.into());
        }
        Ok(is_written)
    }

    /// Saves the checkpoint if it does not yet allow for this line to be sent.
    pub fn before_sending(&mut self, line: u64, progress: &ImportProgress) {
        if line > self.sent_up_to {
            self.sent_up_to = line + LINES_PER_SAVE;
            self.checkpoint.update(|state| state.sent_up_to = self.sent_up_to);
            self.save(progress);
        }
    }

    pub fn save_if_due(&self, progress: &ImportProgress) {
        if self.checkpoint.is_due() && progress.written_prefix.is_some() {
            self.save(progress);
        }
    }

    /// Saves the checkpoint of an import that has stopped, and knows the outcome of every put.
    pub fn save_at_end(&self, progress: &ImportProgress) {
        self.checkpoint
            .update(|state| state.sent_up_to = progress.last_line.max(self.earlier.sent_up_to));
        self.save(progress);
    }

    fn save(&self, progress: &ImportProgress) {
        if let Some(prefix) = progress.written_prefix {
            self.checkpoint.update(|state| (state.position, state.checksum) = prefix);
        }
        self.checkpoint.save();
    }
}
