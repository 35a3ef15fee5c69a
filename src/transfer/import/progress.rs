//! Tracks which lines of an import were written and which were not.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use crate::client::{Error, Writer};

/// Neighbouring lines that failed for the same reason.
pub struct FailedLines {
    pub lines: RangeInclusive<u64>,
    pub error: Error,
    /// The writer's index of the last put among these lines.
    last_index: u64,
}

#[derive(Default)]
pub struct ImportProgress {
    /// The lines, the cells and the input's checksum so far, of each put that the writer still holds.
    pending: VecDeque<(RangeInclusive<u64>, u64, u32)>,
    /// The line up to which all are written, and the checksum there, once this run has written one.
    pub(super) written_prefix: Option<(u64, u32)>,
    /// How many puts have been applied or have failed.
    settled: u64,
    pub cells_written: u64,
    /// The last line that was handed to the writer.
    pub last_line: u64,
    /// The failed lines, in the order of the file.
    pub failures: Vec<FailedLines>,
}

impl ImportProgress {
    /// Records a put that was handed to the writer.
    pub fn record_put(&mut self, lines: RangeInclusive<u64>, cells: u64, checksum: u32) {
        self.last_line = *lines.end();
        self.pending.push_back((lines, cells, checksum));
    }

    /// Records a put that an earlier run has written.
    pub fn record_earlier_put(&mut self, lines: RangeInclusive<u64>, cells: u64) {
        self.last_line = *lines.end();
        self.cells_written += cells;
    }

    /// Takes the outcomes that the writer has learned since the last update.
    pub fn update(&mut self, writer: &mut Writer) {
        // The count is read before the failures, so that no counted put's failure is missed.
        let mut settled = writer.settled();
        let new_failures = writer.take_failures();
        settled = new_failures.last().map_or(settled, |last| settled.max(last.index + 1));
        let mut new_failures = new_failures.into_iter().peekable();
        let done = self.pending.drain(..(settled - self.settled) as usize);
        for (index, (lines, cells, checksum)) in (self.settled..).zip(done) {
            match (new_failures.next_if(|failure| failure.index == index), self.failures.last_mut())
            {
                (None, None) => {
                    self.cells_written += cells;
                    self.written_prefix = Some((*lines.end(), checksum));
                }
                (None, Some(_)) => self.cells_written += cells,
                (Some(failure), Some(failed))
                    if failed.last_index + 1 == index
                        && failed.error.is_same_failure(&failure.error) =>
                {
                    (failed.lines, failed.last_index) =
                        (*failed.lines.start()..=*lines.end(), index);
                }
                (Some(failure), _) => self.failures.push(FailedLines {
                    lines,
                    error: failure.error,
                    last_index: index,
                }),
            }
        }
        self.settled = settled;
    }

    pub fn was_written(&self, line: u64) -> bool {
        line <= self.last_line && !self.failures.iter().any(|failed| failed.lines.contains(&line))
    }
}
