//! The ends of a diff: the one that reports and repairs the differences, and the one that counts them
//! for the plan of a repair.

use std::collections::BTreeSet;

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::merge::{Candidate, Merge};
use super::{Comparison, Difference, RepairOutcome, Repairer};
use crate::client::{Client, KeyRange, TableName};
use crate::edit::JournalSize;
use crate::query::Query;
use crate::transfer::pipeline::{Counter, Error, RangeJob, RangeTask};

const NAMED_KEYS: usize = 5;

/// The memory that candidates may take while they wait to be read again. A range that must also wait
/// for the ones before it gets a tenth.
const MAX_WAITING_BYTES: usize = 24 << 20;
/// Candidates are reported after this long, even if few have been found. With a long settling time
/// it is five of those, so that most of the time goes to reading.
const MAX_WAIT: Duration = Duration::from_secs(5);
const MAX_REREAD_COLUMNS: usize = 5000;
const MAX_REREAD_BYTES: usize = 8 << 20;

/// Receives the differences in key order, a few at a time.
pub type OnDifferences = dyn Fn(&[Difference]) -> io::Result<()> + Send + Sync;

/// The two tables, and what is compared of them.
pub struct Compared<'a> {
    pub clients: [&'a Client; 2],
    /// The same query for each table.
    pub queries: &'a [Query; 2],
    pub comparison: &'a Comparison,
}

impl Compared<'_> {
    fn merge<'a>(&self, task: &RangeTask<'a>) -> Merge<'a> {
        let [a, b] = [0, 1].map(|side| task.read(self.clients[side], &self.queries[side]));
        Merge::new([a, b.of_second_table()], self.comparison.compares_timestamps)
    }

    fn tables(&self) -> [(&Client, &TableName); 2] {
        [0, 1].map(|side| (self.clients[side], &self.queries[side].table))
    }
}

pub struct DiffRows<'a> {
    pub compared: Compared<'a>,
    pub repairer: Option<Repairer<'a>>,
    pub on_differences: &'a OnDifferences,
}

/// The candidates that have not been read again yet.
#[derive(Default)]
struct Waiting {
    candidates: VecDeque<Candidate>,
    bytes: usize,
    /// When the first and the last of them were found.
    found_at: Option<(Instant, Instant)>,
}

impl Waiting {
    fn add(&mut self, candidate: Candidate) {
        let (place, now) = (&candidate.place, Instant::now());
        self.bytes += 2 * size_of::<Candidate>() + place.key.len() + place.column.qualifier.len();
        self.found_at = Some((self.found_at.map_or(now, |(first, _)| first), now));
        self.candidates.push_back(candidate);
    }

    fn take_some(&mut self) -> Vec<Candidate> {
        let mut bytes = 0;
        let fits = |candidate: &&Candidate| {
            let had_room = bytes < MAX_REREAD_BYTES;
            bytes += candidate.len;
            had_room
        };
        let count = self.candidates.iter().take(MAX_REREAD_COLUMNS).take_while(fits).count();
        self.candidates.drain(..count).collect()
    }
}

impl RangeJob for DiffRows<'_> {
    async fn process(&self, task: &mut RangeTask<'_>) -> Result<(), Error> {
        let (mut merge, mut waiting, mut last_place) =
            (self.compared.merge(task), Waiting::default(), None);
        while let Some(mut step) = merge.next().await? {
            task.count_rows(step.new_rows);
            // A step can end between two versions of one column.
            step.candidates.retain(|candidate| last_place.as_ref() != Some(&candidate.place));
            last_place = step.candidates.last().map(|last| last.place.clone()).or(last_place);
            step.candidates.into_iter().for_each(|candidate| waiting.add(candidate));
            if waiting.bytes > MAX_WAITING_BYTES / 10 {
                task.wait_until_first().await?;
            }
            let max_wait = MAX_WAIT.max(self.compared.comparison.settle.saturating_mul(5));
            let is_due = waiting.found_at.is_some_and(|(first, _)| first.elapsed() > max_wait);
            if task.is_first() && (is_due || waiting.bytes > MAX_WAITING_BYTES) {
                self.report(std::mem::take(&mut waiting), task).await?;
            }
            if let Some(key) = step.next_key.filter(|_| waiting.candidates.is_empty()) {
                task.advance(&key);
            }
        }
        self.report(waiting, task).await
    }
}

impl DiffRows<'_> {
    async fn report(&self, mut waiting: Waiting, task: &mut RangeTask<'_>) -> Result<(), Error> {
        let Some((_, last_found_at)) = waiting.found_at else { return Ok(()) };
        let comparison = self.compared.comparison;
        task.wait_until_first().await?;
        task.pipeline
            .unless_stopped(sleep(comparison.settle.saturating_sub(last_found_at.elapsed())))
            .await?;
        while !waiting.candidates.is_empty() {
            let mut differences =
                comparison.confirm(self.compared.tables(), waiting.take_some(), task).await?;
            if let Some(repairer) = &self.repairer {
                repairer.repair(&mut differences, comparison).await?;
            }
            for difference in &differences {
                task.tally[difference.kind().0] += 1;
                task.tally[Counter::Repaired] +=
                    u64::from(difference.repair == Some(RepairOutcome::Repaired));
            }
            (self.on_differences)(&differences)?;
        }
        // A resumed diff prints again what came after its checkpoint.
        task.pipeline.checkpoint.make_due();
        Ok(())
    }
}

/// Finds where the tables seem to differ, and stops the pipeline once the journal could not hold a
/// repair of that.
pub struct FindCandidates<'a> {
    pub compared: Compared<'a>,
    pub deletes: bool,
    pub found: Mutex<Found>,
}

#[derive(Default)]
pub struct Found {
    /// What the repair would change.
    pub size: JournalSize,
    pub columns: u64,
    pub only_in_b: u64,
    /// The number of rows that have such columns, and the lowest of their keys.
    pub rows_with_extras: u64,
    pub keys_with_extras: BTreeSet<Vec<u8>>,

    /// For each range that has candidates, the keys from its first to its last.
    pub ranges: Vec<KeyRange>,
}

impl RangeJob for FindCandidates<'_> {
    async fn process(&self, task: &mut RangeTask<'_>) -> Result<(), Error> {
        let (mut merge, mut span) = (self.compared.merge(task), None::<KeyRange>);
        let mut last_key_with_extras = None;
        while let Some(step) = merge.next().await? {
            task.count_rows(step.new_rows);
            if let Some((first, last)) = step.candidates.first().zip(step.candidates.last()) {
                let start = span.as_ref().map_or(&first.place.key[..], KeyRange::start);
                span = Some(KeyRange::all().at_least(start).at_most(&last.place.key));
            }
            let mut found = self.found.lock();
            for Candidate { is_only_in_b, len, place, .. } in step.candidates {
                if is_only_in_b && last_key_with_extras.as_ref() != Some(&place.key) {
                    found.rows_with_extras += 1;
                    found.keys_with_extras.insert(place.key.clone());
                    if found.keys_with_extras.len() > NAMED_KEYS {
                        found.keys_with_extras.pop_last();
                    }
                    last_key_with_extras = Some(place.key);
                }
                found.columns += 1;
                found.only_in_b += u64::from(is_only_in_b);
                if self.deletes || !is_only_in_b {
                    found.size.cells += 1;
                    found.size.bytes += len as u64;
                }
            }
            if !found.size.fits() {
                task.pipeline.stop();
            }
        }
        self.found.lock().ranges.extend(span);
        Ok(())
    }
}
