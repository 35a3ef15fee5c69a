//! What a job has counted.

use std::ops::{AddAssign, Index, IndexMut};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    /// The rows that were copied, compared or deleted.
    Rows,
    Cells,
    /// The cells of a copy that were read back, and those of them that the target does not show.
    Sampled,
    Hidden,
    Superseded,
    /// The columns that differ, by kind.
    OnlyA,
    OnlyB,
    Differs,
    /// The columns that changed in both tables each time that they were read.
    Unsettled,
    Repaired,
    /// The rows that a delete has left alone.
    Skipped,
}

const COUNTERS: usize = Counter::Skipped as usize + 1;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally([u64; COUNTERS]);

impl Index<Counter> for Tally {
    type Output = u64;

    fn index(&self, counter: Counter) -> &u64 {
        &self.0[counter as usize]
    }
}

impl IndexMut<Counter> for Tally {
    fn index_mut(&mut self, counter: Counter) -> &mut u64 {
        &mut self.0[counter as usize]
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, more)| *sum = sum.saturating_add(more));
    }
}
