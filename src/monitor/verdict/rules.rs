//! The rules that lead to a verdict, from the most specific cause to the least. The first rule that
//! fits is used.

use std::collections::HashMap;
use std::time::Duration;

use super::evidence::{Activity, DOMINANT_SHARE, Evidence, dominant_consumer, format_clients};
use super::stall::slow_phoenix_pool;
use super::wording::Phrase;
use super::{Cause, Verdict};
use crate::client::admin::{RegionKey, RegionLoad};
use crate::lens::units::{
    format_age, format_compact, format_count, format_duration, format_size, or_unknown,
};
use crate::monitor::handler_time::{AttributedCall, Consumer, GroupBy, RegionSource, rank_by_key};
use crate::monitor::queues::{NOTICEABLE_WAIT, ProbeFailure};
use crate::monitor::{
    CallKind, MemstoreLimit, Metric, PoolKind, Server, TableMemstoreLimits, Unit, UnixTime, Wait,
};

/// A scan call that runs this long counts as heavy, and not as a short look-up.
const LONG_SCAN_MS: u64 = 200;
/// A WAL sync this slow is the cause if writes hold the handlers. HBase logs such a sync too.
const SLOW_SYNC_MS: f64 = 100.0;
/// A WAL sync this slow is the cause whatever the handlers are doing.
const STALLING_SYNC_MS: f64 = 1000.0;
/// A write that has run this long counts as hung.
const HUNG_WRITE_MS: u64 = 10_000;
/// A call that has run this long is too slow to count as part of a general overload.
const MAX_ORDINARY_CALL_MS: u64 = 1000;
/// After a stall has lasted this many seconds, the cached beans show what it does to the WAL.
const BEAN_DELAY_SECONDS: u32 = 30;
/// Garbage collection is the cause if it takes this share of the time.
const HEAVY_GC_SHARE: f64 = 0.3;
/// A server pauses often if its priority probe was slow in this many of the last ten seconds.
const PAUSING_SECONDS: usize = 3;

pub fn find_verdict(
    server: &Server,
    now: UnixTime,
    stalled_servers: usize,
    memstore_limits: &TableMemstoreLimits,
) -> Option<Verdict> {
    if server.is_stale() {
        return unresponsive_verdict(server);
    }
    let stall = server.verdict_state.stall;
    let evidence = Evidence::new(server, PoolKind::General, now, stalled_servers);
    // Each rule has the condition under which it is tried.
    let rules: [(bool, &dyn Fn() -> Option<Verdict>); 9] = [
        (stall.is_stalled() || is_pausing_often(server), &|| evidence.garbage_collection()),
        (true, &|| evidence.slow_wal()),
        (stall.is_stalled(), &|| evidence.heavy_scans()),
        (true, &|| evidence.blocked_writes(memstore_limits)),
        (stall.is_priority_stalled(), &|| {
            Evidence::new(server, PoolKind::Priority, now, 0).priority_pool()
        }),
        (stall.is_phoenix_stalled(), &|| {
            let pool = slow_phoenix_pool(server, now)?;
            let evidence = Evidence::from_phoenix_pool(server, pool, now);
            let activity = Activity::new("are working", "on");
            Some(evidence.verdict_from_calls(Cause::PhoenixPool, activity, &evidence.calls))
        }),
        (stall.is_stalled(), &|| evidence.hot_row().or_else(|| evidence.hot_region())),
        (stall.is_long_stalled(), &|| evidence.overload()),
        (stall.is_long_stalled(), &|| Some(evidence.unexplained())),
    ];
    let mut verdict =
        rules.into_iter().filter(|(applies, _)| *applies).find_map(|(_, rule)| rule())?;
    // These causes are found from metrics, but it still helps to know whose calls are running.
    match verdict.cause {
        Cause::GarbageCollection | Cause::Unexplained => {
            verdict.callers = evidence.callers(&evidence.calls)
        }
        Cause::SlowWal | Cause::BlockedWrites => {
            let writes = evidence.calls.iter().copied().filter(|(call, _)| is_write(call));
            verdict.callers = evidence.callers(&writes.collect::<Vec<_>>());
        }
        _ => {}
    }
    Some(verdict)
}

/// Whether the whole process keeps stopping. That delays both probes alike, so no queue shows it.
/// The time in garbage collection cannot tell alone, since some collectors count concurrent work.
fn is_pausing_often(server: &Server) -> bool {
    let delays = server.metric_history.series(Metric::PriorityWait, 10, 1).into_iter().flatten();
    delays.filter(|&millis| millis >= NOTICEABLE_WAIT.as_millis() as f64).count() >= PAUSING_SECONDS
}

/// Returns the verdict on a server that does not answer.
fn unresponsive_verdict(server: &Server) -> Option<Verdict> {
    Some(match server.queues.probe_failure.as_ref().filter(|_| !server.is_dead) {
        Some(ProbeFailure::Failed(cause)) => Verdict::new(Cause::Down, cause),
        Some(ProbeFailure::Unanswered(silent_for)) => {
            let silence = format!("it has answered nothing for {}", format_age(*silent_for));
            let text = |pause| format!("{silence}, as in a long {pause} or a stopped process");
            Verdict::new(Cause::Paused, text("GC")).worded(Phrase::from(text("garbage collection")))
        }
        None if server.is_dead => Verdict::new(Cause::Down, "the master has declared it dead"),
        None => return None,
    })
}

impl Evidence<'_> {
    fn garbage_collection(&self) -> Option<Verdict> {
        self.reaches(Metric::GcTime, HEAVY_GC_SHARE).then(|| {
            let (gc, heap) =
                (self.format_current(Metric::GcTime), self.format_current(Metric::Heap));
            let finding =
                format!("it spends {gc} of its time collecting, with {heap} of its heap in use");
            Verdict::new(Cause::GarbageCollection, finding)
        })
    }

    fn slow_wal(&self) -> Option<Verdict> {
        let writes_hold_handlers = self.server.verdict_state.stall.is_stalled()
            && (self.calls.is_empty() || self.dominant_calls(is_write).is_some());
        let threshold = if writes_hold_handlers { SLOW_SYNC_MS } else { STALLING_SYNC_MS };
        let hung = self.dominant_calls(|attributed| {
            is_write(attributed) && attributed.call.running_ms >= Some(HUNG_WRITE_MS)
        });
        let (finding, words) = if self.reaches(Metric::MeanSync, threshold) {
            let (mean, p99) =
                (self.format_current(Metric::MeanSync), self.format_current(Metric::P99Sync));
            let average = format!("writes wait for syncs that take {mean} on average");
            (
                format!("{average} and {p99} at p99"),
                format!("{average}; 1 in 100 takes {p99} or more"),
            )
        } else if self.current(Metric::Syncs) == Some(0.0) && !self.is_flush_pending() {
            let hanging = format!("{} hang in writes", self.format_handlers_held(&hung?));
            (
                format!("{hanging}, and no sync completes"),
                format!("{hanging}, and no sync of the log completes"),
            )
        } else {
            return None;
        };
        Some(Verdict::new(Cause::SlowWal, finding).worded(Phrase::from(words)))
    }

    /// Whether writes hold the handlers, in a stall that is too young for the beans to show.
    fn may_await_wal(&self) -> bool {
        self.server.verdict_state.stall.seconds_stalled() < BEAN_DELAY_SECONDS
            && self.dominant_calls(is_write).is_some()
    }

    fn is_flush_pending(&self) -> bool {
        self.reaches(Metric::FlushQueue, 1.0) || self.reaches(Metric::BlockedTime, 0.01)
    }

    fn blocked_writes(&self, memstore_limits: &TableMemstoreLimits) -> Option<Verdict> {
        let limit = self.server.settings.as_ref().and_then(|settings| settings.blocking_files);
        let files = self.format_current(Metric::MostStoreFiles);
        // The server says neither which region is blocked nor which store has the most files, so
        // the words for a reader do not tie the two together.
        let (awaited_work, file_note) =
            match limit.filter(|&limit| self.reaches(Metric::MostStoreFiles, limit as f64)) {
                Some(_) => (
                    format!("a compaction of {files} files"),
                    format!(
                        "; a store has {files} files, enough to delay its flush until a compaction"
                    ),
                ),
                None => ("a flush".into(), String::new()),
            };
        if self.reaches(Metric::BlockedTime, 0.1) {
            let share = self.format_current(Metric::BlockedTime);
            let finding = format!(
                "the memstores are full, and writes wait {share} of the time for {awaited_work}"
            );
            let words = format!(
                "the memstores are full, and writes wait {share} of the time for a flush{file_note}"
            );
            return Some(Verdict::new(Cause::BlockedWrites, finding).worded(Phrase::from(words)));
        }
        // A few writes are refused whenever flushes only just keep up, which is no cause for a
        // verdict.
        let refused = self.current(Metric::BlockedWrites).filter(|&rate| rate >= 0.25)?;
        let refused = Unit::PerSecond.format(refused);
        let (key, load) = self.fullest_memstore(memstore_limits)?;
        let size = format_size(load.memstore_bytes());
        Some(self.verdict_about_region(
            Cause::BlockedWrites,
            key,
            [
                &format!("{refused} are refused; the fullest memstore, {size} of "),
                &format!(", waits for {awaited_work}"),
            ],
            [
                &format!("writes are refused ({refused}) until a region flushes; it may be "),
                &format!(", which has the fullest memstore ({size}){file_note}"),
            ],
        ))
    }

    /// Returns the region whose memstore is nearest to its own limit, or furthest past it.
    fn fullest_memstore(&self, limits: &TableMemstoreLimits) -> Option<(RegionKey, &RegionLoad)> {
        let server_limit =
            self.server.settings.as_ref().and_then(|settings| settings.memstore_limit);
        let own_limits: HashMap<_, _> = (self.server.regions.iter())
            .filter_map(|view| Some((view.key, *limits.get(view.region.table())?)))
            .collect();
        let loads = self.server.report.iter().flat_map(|report| report.value.regions.iter());
        loads.map(|(&key, load)| (key, load)).max_by_key(|&(key, load)| {
            let limit = MemstoreLimit::bytes(own_limits.get(&key).copied(), server_limit);
            (load.memstore_bytes() * 1000 / limit, load.memstore_mib, load.files, key)
        })
    }

    fn priority_pool(&self) -> Option<Verdict> {
        let wait = self.server.queues.priority_wait.map(|wait| wait.value);
        let reads = if self.server.queues.is_backed_up() { "" } else { " while reads work" };
        let finding = format!(
            "admin and meta calls wait {}{reads}",
            or_unknown(wait, |wait| wait.to_string())
        );
        let symptom = match wait {
            Some(Wait::Measured(wait)) => format!("wait {}", format_duration(wait)),
            Some(Wait::AtLeast(wait)) => format!("wait more than {}", format_duration(wait)),
            Some(Wait::Refused) => "are refused".into(),
            None => "are queued".into(),
        };
        let words = format!("admin calls and region look-ups {symptom}{reads}");
        if self.calls.is_empty() {
            return Some(Verdict::new(Cause::PriorityPool, finding).worded(Phrase::from(words)));
        }
        let activity = Activity::new("are busy", "with");
        let mut verdict = self.verdict_from_calls(Cause::PriorityPool, activity, &self.calls);
        verdict.finding = format!("{finding}; {}", verdict.finding);
        verdict.wording.0.insert(0, format!("{words}; ").into());
        Some(verdict)
    }

    fn heavy_scans(&self) -> Option<Verdict> {
        if self.calls.is_empty() {
            let rates = self.server.rates(self.now)?.value;
            let (total, (key, _)) = rates.total.zip(rates.hottest)?;
            let filtered = f64::from(total.filtered?);
            return (filtered > DOMINANT_SHARE * total.rows_touched()).then(|| {
                let dropped = format_compact(filtered);
                let text = format!("filters drop {dropped} rows a second, most of them in ");
                self.verdict_about_region(Cause::HeavyScans, key, [&text, ""], [&text, ""])
            });
        }
        if let Some(calls) =
            self.dominant_calls(|attributed| attributed.call.request.kind == CallKind::Endpoint)
        {
            let activity = Activity::new("run coprocessors", "on");
            return Some(self.verdict_from_calls(Cause::HeavyScans, activity, &calls));
        }
        let is_heavy = |AttributedCall { call, .. }: &AttributedCall| match call.request.kind {
            CallKind::OpenScan => call.request.is_filtered || call.running_ms >= Some(LONG_SCAN_MS),
            kind => kind == CallKind::ContinueScan,
        };
        let scans = self.dominant_calls(is_heavy)?;
        let filtered =
            scans.iter().filter(|(attributed, _)| attributed.call.request.is_filtered).count();
        let verb = if filtered * 2 > scans.len() { "run filtered scans" } else { "run scans" };
        Some(self.verdict_from_calls(Cause::HeavyScans, Activity::new(verb, "of"), &scans))
    }

    fn hot_row(&self) -> Option<Verdict> {
        let row_of = |attributed: &AttributedCall| {
            Some((attributed.main_region()?.region, attributed.call.request.row.as_ref()?.hash))
        };
        let rows = self
            .calls
            .iter()
            .map(|(attributed, seconds)| (row_of(attributed), *seconds, RegionSource::Request));
        let row = rank_by_key(rows, |row| row).into_iter().find_map(|row| row.consumer)?;
        let calls = self
            .dominant_calls(|attributed| row_of(attributed) == Some(row))
            .filter(|calls| calls.len() > 1)?;
        let row = calls.iter().find_map(|(attributed, _)| attributed.call.request.row.as_ref());
        let activity = Activity { row, ..Activity::new(read_or_write(&calls), "of") };
        Some(self.verdict_from_calls(Cause::HotRow, activity, &calls))
    }

    fn hot_region(&self) -> Option<Verdict> {
        if self.calls.is_empty() {
            let rates = self.server.rates(self.now)?.value;
            let (total, (key, rate)) = rates.total.zip(rates.hottest)?;
            let share = Some(rate.rows_touched() / total.rows_touched())
                .filter(|&share| share >= DOMINANT_SHARE)?;
            let (share, rows) = (Unit::Share.format(share), format_compact(total.rows_touched()));
            let text = format!(" has {share} of the server's {rows} rows a second");
            return Some(self.verdict_about_region(
                Cause::HotRegion,
                key,
                ["", &text],
                ["", &text],
            ));
        }
        let Consumer::Region(_, key) = dominant_consumer(&self.calls, GroupBy::Region)?.consumer
        else {
            return None;
        };
        let calls = self.dominant_calls(|attributed| {
            attributed.main_region().is_some_and(|region_share| region_share.region == key)
        })?;
        // When the WAL holds up every write, most of the few running ones can share a region by chance.
        let is_slow_write = |(attributed, _): &(&AttributedCall, f64)| {
            is_write(attributed) && attributed.call.running_ms >= Some(SLOW_SYNC_MS as u64)
        };
        let mut elsewhere = self
            .calls
            .iter()
            .filter(|(attributed, _)| {
                attributed.main_region().is_some_and(|region_share| region_share.region != key)
            })
            .peekable();
        if self.may_await_wal() && elsewhere.peek().is_some() && elsewhere.all(is_slow_write) {
            return None;
        }
        let verb = format!("{} rows", read_or_write(&calls));
        Some(self.verdict_from_calls(Cause::HotRegion, Activity::new(&verb, "of"), &calls))
    }

    /// Returns a verdict if quick calls have most of the handler time. The earlier rules have
    /// already ruled out a single row or region.
    fn overload(&self) -> Option<Verdict> {
        let rows =
            self.server.rates(self.now)?.value.total.filter(|rate| rate.rows_touched() > 0.0)?;
        let is_quick = |attributed: &AttributedCall| {
            attributed.call.request.kind != CallKind::Other
                && attributed.call.running_ms < Some(MAX_ORDINARY_CALL_MS)
        };
        self.dominant_calls(is_quick)?;
        let other_servers = match self.stalled_servers.saturating_sub(1) {
            0 => String::new(),
            others => format!(
                "; so {} {}",
                if others == 1 { "is" } else { "are" },
                format_count(others, "other server")
            ),
        };
        let rows = format_compact(rows.rows_touched());
        let text = |clients: String| {
            format!(
                "it is behind with {rows} rows a second of ordinary calls on many regions, for {clients}{other_servers}"
            )
        };
        let callers = self.callers(&self.calls);
        let words = Phrase::from(text(self.describe_clients(&self.calls, &callers)));
        let verdict = Verdict::new(Cause::Overload, text(format_clients(&self.calls)));
        Some(Verdict { callers, ..verdict.worded(words) })
    }

    fn unexplained(&self) -> Verdict {
        let queues = &self.server.queues;
        let queued =
            self.calls.iter().filter_map(|(attributed, _)| attributed.call.queued_ms).max();
        let wait = match queues.general_wait().filter(|wait| wait.value.is_noticeable()) {
            Some(wait) => wait.value.duration(),
            None => queued.map(Duration::from_millis),
        };
        let symptom = wait.map_or("its queue is full".into(), |wait| {
            format!("calls wait {}", format_duration(wait))
        });
        let text = |log, collection| match self.calls.is_empty() {
            true => format!("{symptom}, and its running calls cannot be read"),
            false if self.may_await_wal() => format!(
                "{symptom} behind slow writes, and /jmx does not show yet whether the {log} or a flush holds those up"
            ),
            false => format!(
                "{symptom}, and scans, hot keys, the {log}, flushes and {collection} do not explain it"
            ),
        };
        Verdict::new(Cause::Unexplained, text("WAL", "GC"))
            .worded(Phrase::from(text("write-ahead log", "garbage collection")))
    }
}

fn is_write(attributed: &AttributedCall) -> bool {
    attributed.call.request.kind == CallKind::Write
}

fn read_or_write(calls: &[(&AttributedCall, f64)]) -> &'static str {
    let writes = calls.iter().filter(|(attributed, _)| is_write(attributed)).count();
    if writes * 2 > calls.len() { "write" } else { "read" }
}
