//! The table of a server's metrics. The history, the charts and the evidence for a verdict all come
//! from it.

use std::time::Duration;

use super::beans::Attribute;
use super::handler_time::AttributedCall;
use super::rates::Rate;
use super::{CallKind, PhoenixPool, Pool, PoolKind, QueueKind, Reading, Server, UnixTime, Wait};
use crate::lens::units::{format_compact, format_duration, format_size, or_unknown};

/// Running calls are read only while a server is in focus or looks busy, so they expire sooner.
const MAX_CALLS_AGE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Count,
    PerSecond,
    Bytes,
    BytesPerSecond,
    Millis,
    /// A fraction from 0 to 1.
    Share,
}

impl Unit {
    pub fn format(self, value: f64) -> String {
        match self {
            Self::Count => format_compact(value),
            Self::PerSecond if value > 0.0 && value < 0.95 => format!("{:.1}/s", value.max(0.1)),
            Self::PerSecond => format!("{}/s", format_compact(value)),
            Self::Bytes => format_size(value as u64),
            Self::BytesPerSecond => format!("{}/s", format_size(value as u64)),
            Self::Millis => format_duration(Duration::from_millis(value as u64)),
            Self::Share => format!("{:.0}%", value * 100.0),
        }
    }
}

/// Declares the metrics. Each line has a variant, its name on screen, its unit, and the expression
/// that reads it.
macro_rules! metrics {
    ($server:ident, $now:ident; $($metric:ident $name:literal $unit:ident $read:expr;)*) => {
        /// A number that is tracked for each server.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Metric {
            $($metric,)*
        }

        impl Metric {
            pub const ALL: &[Self] = &[$(Self::$metric,)*];

            pub fn name(self) -> &'static str {
                [$($name,)*][self as usize]
            }

            pub fn unit(self) -> Unit {
                [$(Unit::$unit,)*][self as usize]
            }

            /// Returns the last known reading, however old it is.
            pub fn last_known(self, $server: &Server, $now: UnixTime) -> Option<Reading<f64>> {
                match self {
                    $(Self::$metric => $read,)*
                }
            }
        }
    };
}

// The first group follows a call on its way through the server. The second group is about the work
// that the handlers do.
metrics! { server, now;
    Connections "connections" Count to_float(server.ipc_bean.get(Attribute::Connections));
    BytesIn "bytes received" BytesPerSecond server.ipc_bean.per_second(Attribute::ReceivedBytes);
    Calls "calls handled" PerSecond server.ipc_bean.per_second(Attribute::Calls);
    HeldBytes "bytes held by calls" Bytes to_float(server.ipc_bean.get(Attribute::HeldBytes));
    Refusals "calls refused" PerSecond server.ipc_bean.per_second(Attribute::Refusals);
    Throttled "calls throttled" PerSecond server.ipc_bean.per_second(Attribute::Throttled);
    GeneralQueue "general queue" Count depth(Some(server.queues.general()).filter(|_| !server.queues.is_web_port_lost));
    GeneralBusy "busy general handlers" Count busy(Some(server.queues.general()));
    Wait "wait now" Millis wait_millis(server.queues.general_wait());
    ReadQueue "read queue" Count depth(server.queues.split_queue(QueueKind::Read));
    ReadBusy "busy read handlers" Count busy(server.queues.split_queue(QueueKind::Read));
    WriteQueue "write queue" Count depth(server.queues.split_queue(QueueKind::Write));
    WriteBusy "busy write handlers" Count busy(server.queues.split_queue(QueueKind::Write));
    ScanQueue "scan queue" Count depth(server.queues.split_queue(QueueKind::Scan));
    ScanBusy "busy scan handlers" Count busy(server.queues.split_queue(QueueKind::Scan));
    Drops "calls dropped as too old" PerSecond server.ipc_bean.per_second(Attribute::Drops).filter(|_| uses_codel(server));
    PriorityQueue "priority queue" Count depth(Some(server.queues.pool(PoolKind::Priority)));
    PriorityBusy "busy priority handlers" Count busy(Some(server.queues.pool(PoolKind::Priority)));
    PriorityWait "priority wait now" Millis wait_millis(server.queues.priority_wait);
    ReplicationQueue "replication queue" Count depth(Some(server.queues.pool(PoolKind::Replication)));
    ReplicationBusy "busy replication handlers" Count busy(Some(server.queues.pool(PoolKind::Replication)));
    IndexBusy "busy index handlers" Count busy(server.queues.phoenix_pool(PhoenixPool::Index));
    MetadataBusy "busy metadata handlers" Count busy(server.queues.phoenix_pool(PhoenixPool::Metadata));
    ServerSideBusy "busy server-side handlers" Count busy(server.queues.phoenix_pool(PhoenixPool::ServerSide));
    BytesOut "bytes sent" BytesPerSecond server.ipc_bean.per_second(Attribute::SentBytes);
    UnsentBytes "bytes not yet sent" Bytes to_float(server.ipc_bean.get(Attribute::UnsentBytes));
    MedianWait "time queued, median" Millis to_float(server.ipc_bean.get(Attribute::MedianWait));
    P99Wait "time queued, slowest 1%" Millis to_float(server.ipc_bean.get(Attribute::P99Wait));
    MedianProcessTime "time running, median" Millis to_float(server.ipc_bean.get(Attribute::MedianProcessTime));
    P99ProcessTime "time running, slowest 1%" Millis to_float(server.ipc_bean.get(Attribute::P99ProcessTime));

    RunningScans "handlers running scans" Count count_running(server, now, CallKind::is_scan);
    RunningWrites "handlers running writes" Count count_running(server, now, |kind| kind == CallKind::Write);
    LongestCall "longest running call" Millis longest_call(server, now);
    Reads "rows returned" PerSecond row_rate(server, now, |rate| Some(rate.reads));
    Filtered "rows dropped by filters" PerSecond row_rate(server, now, |rate| rate.filtered);
    Writes "rows written" PerSecond row_rate(server, now, |rate| Some(rate.writes));
    HottestRegion "rows of the hottest region" PerSecond hottest_region(server, now);
    Syncs "WAL syncs" PerSecond server.server_beans.per_second(Attribute::Syncs);
    MeanSync "WAL sync, average" Millis to_float(server.server_beans.get(Attribute::MeanSync));
    P99Sync "WAL sync, slowest 1%" Millis to_float(server.server_beans.get(Attribute::P99Sync));
    BlockedWrites "writes refused, memstore full" PerSecond server.server_beans.per_second(Attribute::BlockedWrites);
    BlockedTime "time with all writes blocked" Share time_share(server, Attribute::BlockedTime);
    FlushQueue "flush queue" Count to_float(server.server_beans.get(Attribute::FlushQueue));
    CompactionQueue "compaction queue" Count to_float(server.server_beans.get(Attribute::CompactionQueue));
    MostStoreFiles "most files in one store" Count to_float(server.server_beans.get(Attribute::MostStoreFiles));
    GcTime "time in garbage collection" Share time_share(server, Attribute::GcTime);
    Heap "heap in use" Share heap_share(server);
}

impl Metric {
    /// Returns the current value. It is `None` if the reading is too old, or the server has stopped
    /// answering.
    pub fn current(self, server: &Server, now: UnixTime) -> Option<f64> {
        server.current_value(self.last_known(server, now), now)
    }

    /// Formats a value in this metric's unit, or `?` if it is unknown.
    pub fn format_value(self, value: Option<f64>) -> String {
        or_unknown(value, |value| self.unit().format(value))
    }
}

fn to_float(reading: Option<Reading<u64>>) -> Option<Reading<f64>> {
    Some(reading?.map(|&value| value as f64))
}

fn depth(pool: Option<&Pool>) -> Option<Reading<f64>> {
    to_float(pool?.depth)
}

fn busy(pool: Option<&Pool>) -> Option<Reading<f64>> {
    to_float(pool?.busy_handlers)
}

fn wait_millis(wait: Option<Reading<Wait>>) -> Option<Reading<f64>> {
    let duration = wait?.value.duration()?;
    Some(wait?.map(|_| duration.as_secs_f64() * 1000.0))
}

fn uses_codel(server: &Server) -> bool {
    server.settings.as_ref().is_none_or(|settings| settings.uses_codel())
}

fn recent_calls(server: &Server, now: UnixTime) -> Option<Reading<&[AttributedCall]>> {
    server.call_history.latest().filter(|calls| calls.age(now) <= MAX_CALLS_AGE)
}

fn count_running(
    server: &Server,
    now: UnixTime,
    is_counted: fn(CallKind) -> bool,
) -> Option<Reading<f64>> {
    let calls = recent_calls(server, now)?;
    Some(calls.map(|calls| {
        calls.iter().filter(|running| is_counted(running.call.request.kind)).count() as f64
    }))
}

fn longest_call(server: &Server, now: UnixTime) -> Option<Reading<f64>> {
    let calls = recent_calls(server, now)?;
    let longest = calls.value.iter().filter_map(|running| running.call.running_ms).max();
    Some(calls.map(|_| longest.unwrap_or(0) as f64))
}

fn row_rate(
    server: &Server,
    now: UnixTime,
    select_rate: fn(Rate) -> Option<f32>,
) -> Option<Reading<f64>> {
    let rates = server.rates(now)?;
    let rate = select_rate(rates.value.total?)?;
    Some(rates.map(|_| rate.into()))
}

fn hottest_region(server: &Server, now: UnixTime) -> Option<Reading<f64>> {
    let rates = server.rates(now)?;
    let (_, rate) = rates.value.hottest?;
    Some(rates.map(|_| rate.rows_touched()))
}

/// Returns the fraction of time that a counter of milliseconds accounts for.
fn time_share(server: &Server, counter: Attribute) -> Option<Reading<f64>> {
    Some(server.server_beans.per_second(counter)?.map(|millis| (millis / 1000.0).min(1.0)))
}

fn heap_share(server: &Server) -> Option<Reading<f64>> {
    let report = server.report.as_ref().filter(|report| report.value.heap_max_bytes > 0)?;
    Some(report.map(|report| report.heap_used_bytes as f64 / report.heap_max_bytes as f64))
}
