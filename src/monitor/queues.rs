//! One server's RPC queues and handlers. Each value is the newest reading from any source.

use std::fmt;
use std::time::Duration;

use super::beans::{Attribute, Bean};
use super::reading::ReadingSource;
use super::{Reading, RunningCall, ServerSettings, UnixTime};
use crate::lens::units::format_duration;

/// A shorter wait is only noise on a busy machine.
pub(super) const NOTICEABLE_WAIT: Duration = Duration::from_millis(50);
/// A server whose calls keep waiting this long is stalled, and gets a verdict.
pub(super) const STALL_WAIT: Duration = Duration::from_millis(250);

/// One of the three handler pools of HBase's scheduler.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PoolKind {
    General,
    Priority,
    Replication,
}

impl PoolKind {
    pub const ALL: [Self; 3] = [Self::General, Self::Priority, Self::Replication];

    pub fn name(self) -> &'static str {
        ["general", "priority", "replication"][self as usize]
    }
}

/// One of the queues that the general pool has when `callqueue.read.ratio` splits it by kind of
/// call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QueueKind {
    Read,
    Write,
    Scan,
}

impl QueueKind {
    pub const ALL: [Self; 3] = [Self::Read, Self::Write, Self::Scan];

    pub fn name(self) -> &'static str {
        ["read", "write", "scan"][self as usize]
    }
}

/// A pool that Phoenix's scheduler adds. HBase counts the calls that wait for it in the general
/// queue's depth.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PhoenixPool {
    Index,
    Metadata,
    ServerSide,
}

impl PhoenixPool {
    pub const ALL: [Self; 3] = [Self::Index, Self::Metadata, Self::ServerSide];

    pub fn name(self) -> &'static str {
        ["index", "metadata", "server-side"][self as usize]
    }

    /// Returns the word that marks this pool in the names of handler threads.
    pub(super) fn thread_name(self) -> &'static str {
        ["Index", "Metadata", "ServerSide"][self as usize]
    }
}

/// One value for each variant of [`PoolKind`], of [`QueueKind`] or of [`PhoenixPool`].
pub type PerPool<T> = [T; 3];

/// How long a call waits for a handler.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Measured(Duration),
    /// The probe has not come back yet, and has waited this long.
    AtLeast(Duration),
    /// The server refused the probe because the queue is full.
    Refused,
}

impl Wait {
    pub fn duration(self) -> Option<Duration> {
        match self {
            Self::Measured(wait) | Self::AtLeast(wait) => Some(wait),
            Self::Refused => None,
        }
    }

    /// Returns the wait, or `Duration::MAX` for a refusal, so that a refusal sorts as the worst
    /// wait.
    pub fn duration_or_max(self) -> Duration {
        self.duration().unwrap_or(Duration::MAX)
    }

    pub fn is_noticeable(self) -> bool {
        self.duration_or_max() >= NOTICEABLE_WAIT
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Measured(wait) => f.write_str(&format_duration(wait)),
            Self::AtLeast(wait) => write!(f, ">{}", format_duration(wait)),
            Self::Refused => f.write_str("refused"),
        }
    }
}

/// Why a server answers neither probe.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProbeFailure {
    /// The connection is open, but nothing has come back for this long.
    Unanswered(Duration),
    /// The call failed with this message.
    Failed(String),
}

/// A group of handlers, and the queue of calls that wait for them.
#[derive(Debug, Clone, Copy, Default)]
pub struct Pool {
    /// How many calls are waiting.
    pub depth: Option<Reading<u64>>,
    /// How many handlers are running a call.
    pub busy_handlers: Option<Reading<u64>>,
    /// How many calls can wait. This and `handlers` are derived from the server's settings.
    pub capacity: Option<u64>,
    pub handlers: Option<u64>,
    /// The longest time that any running call waited for its handler, or that the waiting calls
    /// have been held up for.
    pub longest_wait: Option<Reading<Duration>>,
}

impl Pool {
    /// Whether every handler is busy.
    pub fn has_no_free_handler(&self) -> bool {
        self.busy_handlers
            .zip(self.handlers)
            .is_some_and(|(busy, all)| all > 0 && busy.value >= all)
    }

    /// Whether the pool is saturated: at the last reading, every handler was busy or a running call
    /// had waited at least [`STALL_WAIT`].
    pub fn is_saturated(&self) -> bool {
        self.has_no_free_handler()
            || self.longest_wait.is_some_and(|waited| waited.value >= STALL_WAIT)
    }

    fn apply_calls<'a>(
        &mut self,
        calls: impl Iterator<Item = &'a RunningCall> + Clone,
        backed_up_for: Option<Duration>,
        at: UnixTime,
    ) {
        let waits: Vec<_> = calls.clone().map(|call| call.queued_ms).collect();
        let source = ReadingSource::RunningCalls;
        if self.busy_handlers.is_none_or(|stored| stored.as_of <= at) {
            self.busy_handlers = Some(Reading { value: waits.len() as u64, as_of: at, source });
        }
        let longest = waits.into_iter().max().flatten().map(Duration::from_millis);
        // No call has left the queue since the newest running call began. So while slow calls hold
        // every handler, a wait shows here long before a call that has had it gets to run.
        let newest = calls.map(|call| call.running_ms).min().flatten().map(Duration::from_millis);
        let is_held_up =
            self.has_no_free_handler() && self.depth.is_some_and(|depth| depth.value > 0);
        let held_up = newest.zip(backed_up_for).filter(|_| is_held_up).map(|(a, b)| a.min(b));
        self.longest_wait = longest.max(held_up).map(|value| Reading { value, as_of: at, source });
    }
}

/// All pools of one server, and what the probes found.
#[derive(Debug, Clone, Default)]
pub struct Queues {
    pools: PerPool<Pool>,
    split_queues: PerPool<Pool>,
    phoenix_pools: PerPool<Pool>,
    /// How long the general probe waited. [`Self::general_wait`] also covers the queues that the
    /// probe does not pass through.
    pub wait: Option<Reading<Wait>>,
    pub priority_wait: Option<Reading<Wait>>,
    /// Whether the general pool is split by kind of call. The probe then measures only the read
    /// queue.
    pub is_split: bool,
    pub probe_failure: Option<ProbeFailure>,
    /// Why the web port last failed, unless it has answered since.
    pub web_failure: Option<String>,
    /// Whether the web port has stopped answering and the last depth from it is out of date.
    pub is_web_port_lost: bool,
    /// Since when every read of the status page has shown calls in the general queue.
    backed_up_since: Option<UnixTime>,
}

/// What becomes of a reading when a newer sample has no value for it.
#[derive(Clone, Copy, PartialEq)]
enum IfMissing {
    Keep,
    Clear,
}

/// Stores each value unless its reading is newer: a cached bean that arrives late must not replace
/// a live value.
fn update<'a>(
    readings: impl Iterator<Item = &'a mut Option<Reading<u64>>>,
    values: PerPool<Option<u64>>,
    (as_of, source): (UnixTime, ReadingSource),
    if_missing: IfMissing,
) {
    for (reading, value) in readings.zip(values) {
        let is_newer = reading.is_none_or(|stored| stored.as_of <= as_of);
        if is_newer && (value.is_some() || if_missing == IfMissing::Clear) {
            *reading = value.map(|value| Reading { value, as_of, source });
        }
    }
}

fn depths(pools: &mut PerPool<Pool>) -> impl Iterator<Item = &mut Option<Reading<u64>>> {
    pools.iter_mut().map(|pool| &mut pool.depth)
}

fn busy(pools: &mut PerPool<Pool>) -> impl Iterator<Item = &mut Option<Reading<u64>>> {
    pools.iter_mut().map(|pool| &mut pool.busy_handlers)
}

impl Queues {
    pub fn pool(&self, kind: PoolKind) -> &Pool {
        &self.pools[kind as usize]
    }

    pub fn general(&self) -> &Pool {
        self.pool(PoolKind::General)
    }

    /// Returns the read, write or scan queue, if the general pool is split and has that queue.
    pub fn split_queue(&self, kind: QueueKind) -> Option<&Pool> {
        Some(&self.split_queues[kind as usize])
            .filter(|pool| self.is_split && pool.handlers != Some(0))
    }

    /// Returns one of Phoenix's pools, if the settings show that it exists or a call is running in
    /// it.
    pub fn phoenix_pool(&self, kind: PhoenixPool) -> Option<&Pool> {
        let is_busy = |pool: &Pool| pool.busy_handlers.is_some_and(|busy| busy.value > 0);
        Some(&self.phoenix_pools[kind as usize])
            .filter(|pool| pool.handlers.is_some() || is_busy(pool))
    }

    /// Returns the sub-pools by name: the read, write and scan queues, and Phoenix's pools. The
    /// general depth includes the calls that wait in all of them.
    pub fn sub_pools(&self) -> impl Iterator<Item = (&'static str, &Pool)> {
        let split_queues = QueueKind::ALL.map(|kind| Some((kind.name(), self.split_queue(kind)?)));
        let phoenix = PhoenixPool::ALL.map(|kind| Some((kind.name(), self.phoenix_pool(kind)?)));
        split_queues.into_iter().chain(phoenix).flatten()
    }

    /// Returns HBase's three pools by name, and then the sub-pools.
    pub fn all_pools(&self) -> impl Iterator<Item = (&'static str, &Pool)> {
        PoolKind::ALL.into_iter().map(|kind| (kind.name(), self.pool(kind))).chain(self.sub_pools())
    }

    /// Returns the sub-pool in which calls wait noticeably longer than the probe does, and that
    /// wait.
    pub fn slowest_sub_pool(&self) -> Option<(&'static str, Reading<Wait>)> {
        let depth = self.general().depth.filter(|_| self.general_depth() > Some(0))?;
        let probed = self.wait.map_or(Duration::ZERO, |wait| wait.value.duration_or_max());
        let waits = self.sub_pools().filter_map(|(name, pool)| Some((name, pool.longest_wait?)));
        let (name, waited) = waits
            .filter(|(_, waited)| waited.is_live(depth.as_of))
            .filter(|(_, waited)| waited.value > probed.max(NOTICEABLE_WAIT))
            .max_by_key(|(_, waited)| waited.value)?;
        Some((name, waited.map(|&wait| Wait::Measured(wait))))
    }

    /// Returns the wait in the slowest sub-pool, or else the probe's wait.
    pub fn general_wait(&self) -> Option<Reading<Wait>> {
        self.slowest_sub_pool().map(|(_, wait)| wait).or(self.wait)
    }

    /// Returns the general queue's depth, unless the web port has been lost since it was read.
    pub fn general_depth(&self) -> Option<u64> {
        self.general().depth.filter(|_| !self.is_web_port_lost).map(|depth| depth.value)
    }

    /// Whether calls are waiting, or the probe's wait is noticeable.
    pub fn is_backed_up(&self) -> bool {
        self.general_depth() > Some(0) || self.wait.is_some_and(|wait| wait.value.is_noticeable())
    }

    pub(super) fn apply_bean(&mut self, bean: &Bean, as_of: UnixTime) {
        use Attribute::*;
        let values = |attributes: PerPool<Attribute>| {
            attributes.map(|attribute| bean.get(&attribute).copied())
        };
        let waiting = values([ReadQueue, WriteQueue, ScanQueue]);
        let working = values([GeneralBusy, PriorityBusy, ReplicationBusy]);
        // Phoenix's pools have no attributes, and HBase 2.1 and older count only the total of busy
        // handlers. Such a pool is still known to be idle if the other pools account for the total.
        let zero_if_accounted_for = |total, parts: PerPool<Option<u64>>| {
            let counted = parts.into_iter().flatten().fold(0, u64::saturating_add);
            bean.get(&total).filter(|&&total| total <= counted).map(|_| 0)
        };
        let (other_waiting, other_working) =
            (zero_if_accounted_for(GeneralQueue, waiting), zero_if_accounted_for(AllBusy, working));
        let origin = (as_of, ReadingSource::Jmx);
        let Self { pools, split_queues, phoenix_pools, .. } = self;
        let pool_depths = values([GeneralQueue, PriorityQueue, ReplicationQueue]);
        update(depths(pools), pool_depths, origin, IfMissing::Keep);
        update(busy(pools), working.map(|count| count.or(other_working)), origin, IfMissing::Clear);
        update(depths(split_queues), waiting, origin, IfMissing::Keep);
        update(
            busy(split_queues),
            values([ReadBusy, WriteBusy, ScanBusy]),
            origin,
            IfMissing::Keep,
        );
        update(depths(phoenix_pools), [other_waiting; 3], origin, IfMissing::Clear);
        update(busy(phoenix_pools), [other_working; 3], origin, IfMissing::Clear);
        self.web_failure = None;
    }

    pub(super) fn apply_depths(&mut self, values: PerPool<Option<u64>>, at: UnixTime) {
        let follows_last_read = self.general().depth.is_some_and(|depth| depth.is_live(at));
        let since = self.backed_up_since.filter(|_| follows_last_read).unwrap_or(at);
        self.backed_up_since = (values[PoolKind::General as usize] > Some(0)).then_some(since);
        update(depths(&mut self.pools), values, (at, ReadingSource::StatusPage), IfMissing::Keep);
        self.divide_general_depth();
        self.web_failure = None;
    }

    /// Divides the status page's general depth among the sub-pools, since the page shows only their
    /// sum. That is possible when the sum is 0, or when the running calls show that only one
    /// sub-pool is saturated.
    fn divide_general_depth(&mut self) {
        let general = *self.general();
        let Some(sum) = general.depth.filter(|sum| sum.source == ReadingSource::StatusPage) else {
            return;
        };
        let has_calls = general.busy_handlers.is_some_and(|busy| {
            busy.source == ReadingSource::RunningCalls && busy.is_live(sum.as_of)
        });
        let saturated_count =
            self.sub_pools().filter(|(_, sub_pool)| sub_pool.is_saturated()).count()
                + usize::from(!self.is_split && general.is_saturated());
        for sub_pool in self.split_queues.iter_mut().chain(&mut self.phoenix_pools) {
            if sum.value == 0 || (has_calls && saturated_count == 1) {
                let value = if sub_pool.is_saturated() { sum.value } else { 0 };
                sub_pool.depth = Some(Reading { value, ..sum });
            } else {
                sub_pool.depth.take_if(|depth| depth.source == ReadingSource::StatusPage);
            }
        }
    }

    pub(super) fn apply_calls(&mut self, calls: &[RunningCall], at: UnixTime) {
        let backed_up_for = self.backed_up_since.map(|since| at.since(since));
        for (pool, kind) in self.pools.iter_mut().zip(PoolKind::ALL) {
            pool.apply_calls(calls.iter().filter(|call| call.pool == Some(kind)), None, at);
        }
        for (pool, kind) in self.split_queues.iter_mut().zip(QueueKind::ALL) {
            let general = calls.iter().filter(|call| call.pool == Some(PoolKind::General));
            pool.apply_calls(
                general.filter(|call| call.queue_kind == Some(kind)),
                backed_up_for,
                at,
            );
        }
        for (pool, kind) in self.phoenix_pools.iter_mut().zip(PhoenixPool::ALL) {
            pool.apply_calls(
                calls.iter().filter(|call| call.phoenix_pool == Some(kind)),
                backed_up_for,
                at,
            );
        }
        self.divide_general_depth();
    }

    pub(super) fn apply_settings(&mut self, settings: &ServerSettings) {
        let limits = settings.pools.iter().chain(settings.split_queues.iter().flatten());
        for (pool, limits) in self.pools.iter_mut().chain(&mut self.split_queues).zip(limits) {
            (pool.capacity, pool.handlers) = (limits.capacity, Some(limits.handlers));
        }
        for (pool, limits) in self.phoenix_pools.iter_mut().zip(settings.phoenix_pools) {
            pool.capacity = limits.and_then(|limits| limits.capacity);
            pool.handlers = limits.map(|limits| limits.handlers);
        }
        self.is_split = settings.split_queues.is_some();
    }

    pub(super) fn tick(&mut self, now: UnixTime) {
        let is_old = self.general().depth.is_some_and(|depth| !depth.is_live(now));
        self.is_web_port_lost = is_old && self.web_failure.is_some();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::monitor::CallKind;
    use crate::monitor::scenario::call;

    #[test]
    fn a_server_is_no_longer_backed_up_once_its_depth_cannot_be_read() {
        let mut queues = Queues::default();
        queues.apply_depths([Some(120); 3], UnixTime(0));
        queues.web_failure = Some("gone".into());
        let states = [1000, 5000].map(|millis| {
            queues.tick(UnixTime(millis));
            (queues.is_backed_up(), queues.general_depth())
        });
        assert_eq!(states, [(true, Some(120)), (false, None)]);
    }

    #[test]
    fn the_general_depth_belongs_to_the_one_split_queue_that_is_saturated() {
        let split = [("hbase.ipc.server.callqueue.read.ratio", "0.8")];
        let mut queues = Queues::default();
        queues.apply_settings(&ServerSettings::derive(&split.into(), "2.6.1"));
        let mut depths_with = |reads, writes| {
            let in_queue =
                |kind| RunningCall { queue_kind: Some(kind), ..call(CallKind::Other, None) };
            let calls =
                [vec![in_queue(QueueKind::Read); reads], vec![in_queue(QueueKind::Write); writes]];
            queues.apply_depths([Some(40), Some(0), Some(0)], UnixTime(0));
            queues.apply_calls(&calls.concat(), UnixTime(0));
            Vec::from_iter(queues.sub_pools().map(|(_, pool)| pool.depth.map(|depth| depth.value)))
        };
        assert_eq!(depths_with(3, 6), [Some(0), Some(40)]);
        assert_eq!(depths_with(24, 6), [None, None]);
    }

    #[test]
    fn calls_behind_long_ones_have_waited_although_none_of_them_has_run_yet() {
        let split = [("hbase.ipc.server.callqueue.read.ratio", "0.8")];
        let mut queues = Queues::default();
        queues.apply_settings(&ServerSettings::derive(&split.into(), "2.6.1"));
        let waits = [0, 1, 2, 3].map(|second| {
            let (queue_kind, running_ms) = (Some(QueueKind::Write), Some(5000 + second * 1000));
            let write = RunningCall { queue_kind, running_ms, ..call(CallKind::Write, None) };
            let at = UnixTime::from_millis(second * 1000);
            queues.apply_depths([Some(4), Some(0), Some(0)], at);
            queues.apply_calls(&vec![write; 6], at);
            queues.general_wait().map(|wait| wait.value.duration_or_max().as_secs())
        });
        assert_eq!(waits, [None, Some(1), Some(2), Some(3)]);
    }

    #[test]
    fn busy_handlers_that_a_bean_does_not_count_by_pool_become_unknown() {
        let mut queues = Queues::default();
        queues.apply_calls(&[], UnixTime(0));
        let found = [(1000, 6), (2000, 0)].map(|(millis, all)| {
            queues.apply_bean(&[(Attribute::AllBusy, all)].into(), UnixTime(millis));
            queues.general().busy_handlers.map(|busy| busy.value)
        });
        assert_eq!(found, [None, Some(0)]);
    }

    #[test]
    fn a_cached_depth_does_not_replace_a_newer_live_one() {
        let bean = [(Attribute::GeneralQueue, 44)].into();
        let depth =
            |queues: &Queues| queues.general().depth.map(|depth| (depth.value, depth.source));
        let mut queues = Queues::default();
        queues.apply_depths([Some(0); 3], UnixTime(8000));
        queues.apply_bean(&bean, UnixTime(2000));
        assert_eq!(depth(&queues), Some((0, ReadingSource::StatusPage)));
        queues.apply_bean(&bean, UnixTime(12_000));
        assert_eq!(depth(&queues), Some((44, ReadingSource::Jmx)));
        assert_eq!(queues.general().busy_handlers, None);
    }
}
