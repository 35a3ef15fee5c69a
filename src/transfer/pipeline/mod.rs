//! The pipeline of the jobs on many rows. It cuts a job's keys at the region boundaries, works on
//! several ranges side by side, keeps to the rate, and records in a checkpoint how far each range
//! has come. What is done with the rows is the job's [`RangeJob`].

mod checkpoint;
mod format;
mod pace;
mod reader;
mod tally;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{FuturesOrdered, FuturesUnordered};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use checkpoint::{Checkpoint, JobState};
pub use pace::Pace;
pub use reader::{Batch, RangeReader};
pub use tally::{Counter, Tally};

use crate::change::entries;
use crate::client::{self, Client, KeyRange, RateLimiter, TableName};
use crate::lens::units::{format_count, format_thousands};

const REPORT_INTERVAL: Duration = Duration::from_millis(100);

/// Why a job has ended before its last row.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("interrupted")]
    Interrupted,
    #[error("{0}")]
    Client(#[from] client::Error),
    #[error("the journal fails: {0}")]
    Journal(#[from] entries::Error),
    #[error("the checkpoint in {}: {cause}", .folder.display())]
    Checkpoint { folder: PathBuf, cause: String },
    #[error("{0}")]
    Io(#[from] io::Error),
}

/// Tells the user how far a job has come.
pub type OnProgress = Arc<dyn Fn(String) + Send + Sync>;

/// What a job does with its rows.
pub trait RangeJob: Sync {
    /// Works through one range, and calls [`RangeTask::advance`] whenever it is done with the keys up to
    /// some point. A resumed job repeats what came after the last such point, so that must be
    /// harmless.
    fn process(&self, task: &mut RangeTask) -> impl Future<Output = Result<(), Error>> + Send;
}

pub struct Pipeline {
    pub checkpoint: Arc<Checkpoint>,
    pub pace: Pace,
    /// This is cancelled by the user, by a range that fails, and by [`Self::stop`].
    stop: CancellationToken,
    /// A diff reads two tables, each at the rate.
    rate_limiters: Option<[RateLimiter; 2]>,
    /// What is done to the rows, such as `copied`.
    verb: &'static str,
    on_progress: OnProgress,
    shown: Mutex<ShownProgress>,
}

struct ShownProgress {
    rows: u64,
    /// The number of ranges that are done, and of all of them.
    ranges: (usize, usize),
    next_report_at: Instant,
}

/// The keys that are left of each unfinished range, by the range's position.
struct Remaining {
    ranges: Mutex<BTreeMap<usize, KeyRange>>,
    first: watch::Sender<usize>,
    /// What was counted in the keys that are done.
    tally: Mutex<Tally>,
}

/// One range of a job, while a [`RangeJob`] works on it.
pub struct RangeTask<'a> {
    pub pipeline: &'a Pipeline,
    pub keys: KeyRange,
    /// What has been counted since the last [`Self::advance`].
    pub tally: Tally,
    index: usize,
    remaining: &'a Remaining,
}

impl Pipeline {
    pub fn new(checkpoint: Arc<Checkpoint>, pace: &Pace, stop: &CancellationToken) -> Self {
        let rows = checkpoint.state().tally[Counter::Rows];
        Self {
            checkpoint,
            pace: pace.clone(),
            stop: stop.child_token(),
            rate_limiters: pace.rate.map(|rate| [rate; 2].map(RateLimiter::new)),
            verb: "",
            on_progress: Arc::new(drop),
            shown: Mutex::new(ShownProgress {
                rows,
                ranges: (0, 0),
                next_report_at: Instant::now(),
            }),
        }
    }

    /// Reports progress as in `1,200 rows copied`, where `copied` is the verb.
    pub fn reporting(self, verb: &'static str, on_progress: &OnProgress) -> Self {
        Self { verb, on_progress: on_progress.clone(), ..self }
    }

    /// Passes the ranges to `end`, or what the checkpoint has left of them. They must be sorted.
    /// After an error, the other ranges finish their writes and the checkpoint is saved.
    pub async fn run(
        &self,
        (client, table): (&Client, &TableName),
        ranges: Vec<KeyRange>,
        end: &impl RangeJob,
    ) -> Result<Tally, Error> {
        let ranges = self.checkpoint.state().ranges.unwrap_or(ranges);
        self.checkpoint.update(|state| state.ranges = Some(ranges.clone()));
        self.checkpoint.save();
        let ranges = self.unless_stopped(split_at_regions(client, table, ranges)).await??;
        self.shown.lock().ranges = (0, ranges.len());
        let remaining = Remaining {
            ranges: Mutex::new(ranges.iter().cloned().enumerate().collect()),
            first: watch::Sender::new(0),
            tally: Mutex::new(self.checkpoint.state().tally),
        };
        let (mut unstarted, mut running) =
            (ranges.into_iter().enumerate(), FuturesUnordered::new());
        let mut outcome = Ok(());
        loop {
            while running.len() < self.pace.parallel
                && outcome.is_ok()
                && let Some((index, keys)) = unstarted.next()
            {
                let (tally, remaining) = (Tally::default(), &remaining);
                running.push(RangeTask { pipeline: self, keys, tally, index, remaining }.run(end));
            }
            match running.next().await {
                None => break,
                Some(Ok(())) => {}
                Some(Err(error)) => self.fail(&mut outcome, error),
            }
        }
        self.save(&remaining);
        outcome.map(|()| self.checkpoint.state().tally)
    }

    /// Like [`Self::run`], for a list of rows. Each batch is a number of rows, and the work on them.
    /// The checkpoint's position counts the rows up to the first batch that is not done.
    pub async fn run_batches<F: Future<Output = Result<Tally, Error>>>(
        &self,
        mut batches: impl Iterator<Item = Result<(u64, F), Error>>,
    ) -> Result<Tally, Error> {
        let (mut running, mut outcome) = (FuturesOrdered::new(), Ok(()));
        loop {
            while running.len() < self.pace.parallel
                && outcome.is_ok()
                && let Some(batch) = batches.next()
            {
                running.push_back(async move {
                    let (rows, work) = batch?;
                    self.wait_for_rate(rows).await?;
                    work.await.map(|tally| (rows, tally))
                });
            }
            match running.next().await {
                None => break,
                Some(Ok((rows, tally))) if outcome.is_ok() => {
                    self.checkpoint.update(|state| {
                        state.position += rows;
                        state.tally += tally;
                    });
                    self.show_rows(tally[Counter::Rows]);
                }
                Some(Ok(_)) => {}
                Some(Err(error)) => self.fail(&mut outcome, error),
            }
            if self.checkpoint.is_due() {
                self.checkpoint.save();
            }
        }
        self.checkpoint.save();
        outcome.map(|()| self.checkpoint.state().tally)
    }

    /// Stops the job, and keeps the first error that is more than the effect of stopping.
    fn fail(&self, outcome: &mut Result<(), Error>, error: Error) {
        self.stop();
        if matches!(outcome, Ok(()) | Err(Error::Interrupted)) {
            *outcome = Err(error);
        }
    }

    /// Makes every range end with [`Error::Interrupted`] before it reads again.
    pub fn stop(&self) {
        self.stop.cancel();
    }

    /// Runs work that changes nothing, and drops it if the job is stopped.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        self.stop.run_until_cancelled(work).await.ok_or(Error::Interrupted)
    }

    /// Counts rows against the job's rate, and waits until the rate allows for them.
    pub async fn wait_for_rate(&self, rows: u64) -> Result<(), Error> {
        self.wait_for_rate_of(0, rows).await
    }

    async fn wait_for_rate_of(&self, side: usize, rows: u64) -> Result<(), Error> {
        let wait = async {
            if let Some(rate_limiters) = &self.rate_limiters {
                rate_limiters[side].count_rows(rows);
                rate_limiters[side].wait().await;
            }
        };
        self.unless_stopped(wait).await
    }

    /// Adds rows to the progress that the user sees.
    pub fn show_rows(&self, rows: u64) {
        let mut shown = self.shown.lock();
        shown.rows += rows;
        if shown.next_report_at <= Instant::now() {
            shown.next_report_at = Instant::now() + REPORT_INTERVAL;
            let mut text = format!("{} {}", format_count(shown.rows as usize, "row"), self.verb);
            if let (done, all @ 2..) = shown.ranges {
                let done = format_thousands(done as u64);
                text += &format!(", {done} of {} done", format_count(all, "range"));
            }
            (self.on_progress)(text + &self.pace.describe_slowdown());
        }
    }

    fn save(&self, remaining: &Remaining) {
        let mut ranges: Vec<_> = remaining.ranges.lock().values().cloned().collect();
        // Neighbours are joined, so that a table of many regions has a small checkpoint.
        ranges.dedup_by(|next, earlier| {
            let is_adjacent = earlier.end() == Some(next.start());
            if is_adjacent {
                *earlier = KeyRange::of_region(earlier.start(), next.end().unwrap_or_default());
            }
            is_adjacent
        });
        let tally = *remaining.tally.lock();
        self.checkpoint.update(|state| (state.ranges, state.tally) = (Some(ranges), tally));
        self.checkpoint.save();
    }
}

impl RangeTask<'_> {
    async fn run(mut self, end: &impl RangeJob) -> Result<(), Error> {
        end.process(&mut self).await?;
        let first = {
            let mut ranges = self.remaining.ranges.lock();
            ranges.remove(&self.index);
            ranges.keys().next().copied().unwrap_or(usize::MAX)
        };
        self.remaining.first.send_replace(first);
        self.pipeline.shown.lock().ranges.0 += 1;
        self.commit_tally();
        Ok(())
    }

    pub fn count_rows(&mut self, rows: u64) {
        self.tally[Counter::Rows] += rows;
        self.pipeline.show_rows(rows);
    }

    /// Records that the keys below `key` are done, and that the tally counts exactly those.
    pub fn advance(&mut self, key: &[u8]) {
        if let Some(keys) = self.remaining.ranges.lock().get_mut(&self.index) {
            *keys = keys.clone().at_least(key);
        }
        self.commit_tally();
    }

    fn commit_tally(&mut self) {
        *self.remaining.tally.lock() += std::mem::take(&mut self.tally);
        if self.pipeline.checkpoint.is_due() {
            self.pipeline.save(self.remaining);
        }
    }

    /// Whether every range before this one is done.
    pub fn is_first(&self) -> bool {
        *self.remaining.first.borrow() == self.index
    }

    /// Waits until every range before this one is done, so that output comes in key order.
    pub async fn wait_until_first(&self) -> Result<(), Error> {
        let (mut first, index) = (self.remaining.first.subscribe(), self.index);
        let wait = async { drop(first.wait_for(|&first| first == index).await) };
        self.pipeline.unless_stopped(wait).await
    }
}

/// Cuts sorted ranges at the table's region boundaries, and drops the empty ones.
pub async fn split_at_regions(
    client: &Client,
    table: &TableName,
    mut ranges: Vec<KeyRange>,
) -> client::Result<Vec<KeyRange>> {
    ranges.retain(|keys| !keys.is_empty());
    let Some((first, last)) = ranges.first().zip(ranges.last()) else { return Ok(ranges) };
    let span = KeyRange::of_region(first.start(), last.end().unwrap_or_default());
    let regions = client.split_by_region(table, &span).await?;
    let parts = ranges.iter().flat_map(|keys| {
        let after = regions.partition_point(|region| region.start() <= keys.start());
        let parts = regions[after.saturating_sub(1)..].iter();
        parts.map(|region| region.clone().within(keys)).take_while(|part| !part.is_empty())
    });
    Ok(parts.collect())
}
