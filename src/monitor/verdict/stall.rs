//! Decides whether a server has been slow for long enough to get a verdict. One slow probe on a
//! busy machine is not enough.

use std::time::Duration;

use crate::monitor::queues::STALL_WAIT;
use crate::monitor::{PhoenixPool, Pool, PoolKind, Reading, RunningCall, Server, UnixTime, Wait};

/// The priority pool is slow if its probe waits this long. That is more than [`STALL_WAIT`],
/// because the priority probe's wait includes the delay of the network and the CPU.
const PRIORITY_STALL_WAIT: Duration = Duration::from_millis(500);
/// A call that has run this long holds up the calls that wait behind it.
const STUCK_CALL_MS: u64 = 1000;
/// Fewer running calls that have waited long are no stall, since one can run on long after its wait.
const MIN_DELAYED_CALLS: usize = 3;
/// A stall gets a verdict once it has lasted this many seconds.
const STALL_SECONDS: u32 = 2;
/// The verdicts that only mean "no other cause fits" wait for this many seconds.
const LONG_STALL_SECONDS: u32 = 4;

/// For how many seconds in a row each pool has been slow.
#[derive(Debug, Clone, Copy, Default)]
pub struct StallTimes {
    general: u32,
    priority: u32,
    phoenix: u32,
}

impl StallTimes {
    /// Returns the counts one second later.
    pub fn next(self, server: &Server, now: UnixTime) -> Self {
        // Once a server is stalled, a shorter wait does not end the stall while its queue is still
        // backed up.
        let stall_continues = self.is_stalled() && server.queues.is_backed_up();
        let count = |seconds: u32, is_slow| if is_slow { seconds.saturating_add(1) } else { 0 };
        Self {
            general: count(self.general, stall_continues || is_general_pool_slow(server, now)),
            priority: count(self.priority, is_priority_pool_slow(server, now)),
            phoenix: count(self.phoenix, slow_phoenix_pool(server, now).is_some()),
        }
    }

    /// Whether any pool has been slow in the last second.
    pub fn is_slow(self) -> bool {
        self.general.max(self.priority).max(self.phoenix) > 0
    }

    /// Whether the general pool is stalled. The other pools have methods of their own.
    pub fn is_stalled(self) -> bool {
        self.general >= STALL_SECONDS
    }

    pub fn is_long_stalled(self) -> bool {
        self.general >= LONG_STALL_SECONDS
    }

    pub fn is_priority_stalled(self) -> bool {
        self.priority >= STALL_SECONDS
    }

    pub fn is_phoenix_stalled(self) -> bool {
        self.phoenix >= STALL_SECONDS
    }

    pub fn seconds_stalled(self) -> u32 {
        self.general
    }
}

fn live_depth(server: &Server, pool: PoolKind, now: UnixTime) -> Option<u64> {
    server.queues.pool(pool).depth.filter(|depth| depth.is_live(now)).map(|depth| depth.value)
}

fn waits_at_least(wait: Option<Reading<Wait>>, threshold: Duration) -> bool {
    wait.is_some_and(|wait| wait.value.duration_or_max() >= threshold)
}

fn is_general_pool_slow(server: &Server, now: UnixTime) -> bool {
    let queues = &server.queues;
    let depth = live_depth(server, PoolKind::General, now);
    if (waits_at_least(queues.wait, STALL_WAIT) && depth != Some(0))
        || most_calls_have_waited(server, now)
    {
        return true;
    }
    let has_unprobed_queues = queues.is_split || queues.wait.is_none();
    // The general depth may belong to another sub-pool, so a long call counts only if its own pool
    // has no free handler.
    let has_sub_pools = queues.sub_pools().next().is_some();
    has_unprobed_queues
        && running_calls_while_queued(server, now).any(|call| {
            let pool = call
                .queue_kind
                .and_then(|kind| queues.split_queue(kind))
                .unwrap_or(queues.general());
            call.pool == Some(PoolKind::General)
                && indicates_long_wait(call, !has_sub_pools || pool.has_no_free_handler())
        })
}

/// The probe joins only one of the pool's queues, and may be served quickly while the others wait.
fn most_calls_have_waited(server: &Server, now: UnixTime) -> bool {
    let calls =
        running_calls_while_queued(server, now).filter(|call| call.pool == Some(PoolKind::General));
    let (long, short): (Vec<_>, Vec<_>) = calls.partition(|call| has_waited_long(call));
    long.len() > short.len() && long.len() >= MIN_DELAYED_CALLS
}

fn has_waited_long(call: &RunningCall) -> bool {
    call.queued_ms >= Some(STALL_WAIT.as_millis() as u64)
}

/// Returns the running calls, if calls are also waiting in the general queue. Each knows how long
/// it was queued, which reveals the wait in the queues that the probe does not pass through.
fn running_calls_while_queued(
    server: &Server,
    now: UnixTime,
) -> impl Iterator<Item = &RunningCall> {
    let has_waiting_calls = live_depth(server, PoolKind::General, now) > Some(0);
    let running =
        server.call_history.latest().filter(|calls| has_waiting_calls && calls.is_live(now));
    running.into_iter().flat_map(|calls| calls.value).map(|attributed| &attributed.call)
}

/// Whether a running call waited long itself, or has run long while other calls wait for its
/// handler.
fn indicates_long_wait(call: &RunningCall, blocks_waiting_calls: bool) -> bool {
    has_waited_long(call) || (blocks_waiting_calls && call.running_ms >= Some(STUCK_CALL_MS))
}

/// Returns a pool of Phoenix in which calls are waiting long.
pub fn slow_phoenix_pool(server: &Server, now: UnixTime) -> Option<PhoenixPool> {
    running_calls_while_queued(server, now).find_map(|call| {
        let pool = call.phoenix_pool?;
        let is_full = server.queues.phoenix_pool(pool).is_some_and(Pool::has_no_free_handler);
        indicates_long_wait(call, is_full).then_some(pool)
    })
}

fn is_priority_pool_slow(server: &Server, now: UnixTime) -> bool {
    let queues = &server.queues;
    let is_slow = waits_at_least(queues.priority_wait, PRIORITY_STALL_WAIT);
    match live_depth(server, PoolKind::Priority, now) {
        Some(depth) => depth > 0 && (is_slow || queues.priority_wait.is_none()),
        // A delay in the network or in this process slows both probes alike, and then looks the same.
        // So an older depth of zero counts against it, for as long as a newer one can be read.
        None => {
            let was_empty =
                queues.pool(PoolKind::Priority).depth.is_some_and(|depth| depth.value == 0);
            is_slow
                && (!was_empty || queues.web_failure.is_some())
                && queues.wait.is_some_and(|wait| wait.is_live(now))
                && !queues.is_backed_up()
        }
    }
}
