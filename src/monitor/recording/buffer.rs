//! Holds frames in memory, and rebuilds the cluster as it was at any of them.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;

use super::frame::Encoder;
use super::{Error, Frame};
use crate::monitor::{Cluster, HISTORY_LEN, Sample, SampleData, UnixTime};

/// How far back a live buffer reaches, unless it exceeds [`LIVE_BUFFER_BYTES`] first.
const LIVE_BUFFER_DURATION: Duration = Duration::from_secs(15 * 60);
const LIVE_BUFFER_BYTES: usize = 24 << 20;
/// A cluster of [`MANY_REGIONS`] gets less, because its present state takes so much memory.
const LARGE_CLUSTER_BUFFER_BYTES: usize = 10 << 20;
/// A status with this many regions takes a megabyte, so a live buffer keeps only one in each
/// [`LARGE_STATUS_INTERVAL`].
const MANY_REGIONS: usize = 20_000;
const LARGE_STATUS_INTERVAL: Duration = Duration::from_secs(59);
/// A seek replays this much time before its target, to fill the charts.
const SEEK_REPLAY_TIME: Duration = Duration::from_secs(HISTORY_LEN as u64);
/// A seek replays less time if the frames exceed this size, so that it takes only a few seconds.
const SEEK_REPLAY_BYTES: usize = 8 << 20;
/// How many batches of samples can wait to be encoded. Further ones are dropped.
const MAX_PENDING_BATCHES: usize = 256;

/// Frames in order of time, beginning with a key frame. Clones share the same frames.
#[derive(Debug, Clone, Default)]
pub struct FrameBuffer(Arc<Mutex<VecDeque<Frame>>>);

impl FrameBuffer {
    pub(super) fn from_frames(frames: VecDeque<Frame>) -> Self {
        Self(Arc::new(Mutex::new(frames)))
    }

    #[cfg(test)]
    pub fn from_samples(samples: &[Sample]) -> Self {
        let (buffer, mut encoder) = (Self::default(), Encoder::for_memory());
        let frames = samples.iter().flat_map(|sample| encoder.push(sample.clone()).unwrap());
        frames.for_each(|frame| buffer.push(frame, LIVE_BUFFER_DURATION, LIVE_BUFFER_BYTES));
        buffer
    }

    /// Returns a buffer of the last minutes, and the function that adds samples to it.
    pub fn live() -> (Self, impl Fn(Vec<Sample>)) {
        let (buffer, (sender, batches)) =
            (Self::default(), mpsc::sync_channel::<Vec<Sample>>(MAX_PENDING_BATCHES));
        let shared = buffer.clone();
        // Encoding a large cluster's status takes too long for the thread that draws the screen.
        std::thread::spawn(move || {
            let (mut encoder, mut next_status) = (Encoder::for_memory(), UnixTime::default());
            let mut max_len = LIVE_BUFFER_BYTES;
            for sample in batches.into_iter().flatten() {
                if is_large_status(&sample) {
                    if sample.at < next_status {
                        continue;
                    }
                    next_status = sample.at + LARGE_STATUS_INTERVAL;
                    max_len = LARGE_CLUSTER_BUFFER_BYTES;
                }
                encoder
                    .push(sample)
                    .into_iter()
                    .flatten()
                    .for_each(|frame| shared.push(frame, LIVE_BUFFER_DURATION, max_len));
            }
        });
        (buffer, move |samples| drop(sender.try_send(samples)))
    }

    /// Adds a frame, and drops those that are not needed to reach back for `kept` or exceed `max_len`.
    pub fn push(&self, frame: Frame, kept: Duration, max_len: usize) {
        let mut frames = self.0.lock();
        let (newest, is_key_frame) = (frame.at, frame.is_key_frame);
        frames.push_back(frame);
        // Old frames are dropped a minute at a time, so that the first frame is always a key frame.
        while is_key_frame
            && let Some(next) = frames.iter().skip(1).position(|frame| frame.is_key_frame)
            && next + 2 < frames.len()
            && (newest.since(frames[next + 1].at) >= kept || total_len(frames.iter()) > max_len)
        {
            frames.drain(..=next);
        }
    }

    pub fn frames(&self) -> Vec<Frame> {
        self.0.lock().iter().cloned().collect()
    }

    /// Returns the times of the first and the last frame.
    pub fn time_range(&self) -> Option<RangeInclusive<UnixTime>> {
        let frames = self.0.lock();
        Some(frames.front()?.at..=frames.back()?.at)
    }

    /// Returns the time of the frame that is `steps` after the one that holds `at`, or before it if
    /// `steps` is negative.
    pub fn step(&self, at: UnixTime, steps: isize) -> Option<UnixTime> {
        let frames = self.0.lock();
        let times: Vec<_> =
            frames.iter().filter(|frame| !frame.is_key_frame).map(|frame| frame.at).collect();
        let index = times.partition_point(|&time| time <= at).saturating_sub(1);
        times.get(index.saturating_add_signed(steps)).or(times.last()).copied()
    }

    /// Returns up to `count` frames after `at`, without key frames.
    pub fn frames_after(&self, at: UnixTime, count: usize) -> Vec<Frame> {
        let frames = self.0.lock();
        let later = frames.range(frames.partition_point(|frame| frame.at <= at)..);
        later.filter(|frame| !frame.is_key_frame).take(count).cloned().collect()
    }

    /// Rebuilds the cluster as it was at `at`. That can take seconds on a large cluster, so it
    /// stops early once `is_wanted` returns `false`.
    pub fn cluster_at(&self, at: UnixTime, is_wanted: impl Fn() -> bool) -> Result<Cluster, Error> {
        let mut cluster = Cluster::default();
        cluster.is_from_recording = true;
        for (index, frame) in
            self.frames_to_replay(at).iter().enumerate().take_while(|_| is_wanted())
        {
            if index == 0 || !frame.is_key_frame {
                match frame.samples() {
                    Ok(samples) => samples.into_iter().for_each(|sample| cluster.apply(sample)),
                    // One damaged second must not hide the minutes after it.
                    Err(error) if frame.at == at => return Err(error),
                    Err(_) => {}
                }
            }
        }
        Ok(cluster)
    }

    /// Returns the frames from an earlier key frame up to `at`.
    fn frames_to_replay(&self, at: UnixTime) -> Vec<Frame> {
        let frames = self.0.lock();
        let end = frames.partition_point(|frame| frame.at <= at);
        let (mut start, mut size) = (0, 0);
        for (index, frame) in frames.range(..end).enumerate().rev() {
            size += frame.own_len();
            let age = at.since(frame.at);
            // A rate needs two statuses, and those of a large cluster are ten seconds apart.
            if frame.is_key_frame
                && (age >= SEEK_REPLAY_TIME || (size > SEEK_REPLAY_BYTES && age.as_secs() > 12))
            {
                start = index;
                break;
            }
        }
        frames.range(start..end).cloned().collect()
    }
}

fn is_large_status(sample: &Sample) -> bool {
    let SampleData::Status(Ok(status)) = &sample.data else { return false };
    status.servers.iter().map(|server| server.regions.len()).sum::<usize>() > MANY_REGIONS
}

fn total_len<'a>(frames: impl Iterator<Item = &'a Frame>) -> usize {
    frames.map(|frame| frame.own_len()).sum()
}
