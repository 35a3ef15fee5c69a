//! Collects what a report says about one incident, second by second while it is replayed.

use std::collections::BTreeMap;
use std::time::Duration;

use super::tracker::{ClusterIncident, Impact, troubled_servers};
use crate::client::ServerAddress;
use crate::lens::Lenses;
use crate::listings::Offer;
use crate::listings::remedies::offers_for;
use crate::monitor::caller::{Caller, rank_callers};
use crate::monitor::handler_time::{
    AttributedCall, Consumer, GroupBy, HandlerTime, rank_by_handler_time,
};
use crate::monitor::{Cluster, Metric, Server, UnixTime};

/// A server's plots begin this many seconds before its first verdict.
pub const SECONDS_BEFORE: usize = 120;
/// A verdict comes some seconds after its stall has begun, so those seconds belong to it.
pub const STALL_SECONDS: usize = 4;
/// A cached bean can show a stall this long before the verdict, so usual values are older.
const UNUSUAL_SECONDS: usize = 10;

/// One server in one second, or the greatest values of all servers.
#[derive(Debug, Clone, Copy, Default)]
pub struct Point {
    pub at: UnixTime,
    pub wait_ms: Option<f64>,
    pub queued_calls: Option<f64>,
    pub busy_handlers: Option<f64>,
    pub has_verdict: bool,
}

impl Point {
    fn from_history(server: &Server, at: UnixTime, seconds_ago: usize) -> Self {
        let [wait_ms, queued_calls, busy_handlers] =
            [Metric::Wait, Metric::GeneralQueue, Metric::GeneralBusy]
                .map(|metric| server.metric_history.get(metric, seconds_ago));
        Self { at, wait_ms, queued_calls, busy_handlers, has_verdict: false }
    }

    pub fn now(server: &Server, now: UnixTime) -> Self {
        Self {
            wait_ms: Impact::on(server).wait.map(|wait| wait.as_secs_f64() * 1000.0),
            has_verdict: server.verdict_state.verdict().is_some() && !server.is_replaced(),
            ..Self::from_history(server, now, 0)
        }
    }

    pub fn greatest_of_each(self, other: Self) -> Self {
        Self {
            at: self.at.max(other.at),
            wait_ms: greater(self.wait_ms, other.wait_ms),
            queued_calls: greater(self.queued_calls, other.queued_calls),
            busy_handlers: greater(self.busy_handlers, other.busy_handlers),
            has_verdict: self.has_verdict || other.has_verdict,
        }
    }
}

pub fn greater(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(f64::max)
}

pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// One troubled server, from before its first verdict to the incident's end.
pub struct ServerDetails {
    pub label: String,
    pub points: Vec<Point>,
    /// Each metric's median before the first verdict, in the order of [`Metric::ALL`].
    usual: Vec<Option<f64>>,
    /// Each metric's greatest value since the stall began.
    peaks: Vec<Option<f64>>,
    pub refusing_seconds: u64,
    pub unreachable_seconds: u64,
    /// The name and the encoded name of each region that it had when it stopped answering.
    pub unreachable_regions: Vec<[String; 2]>,
    /// The remedies that fitted its worst second, of those in which their target was known.
    pub offers: Vec<Offer>,
    worst: Option<Impact>,
    /// The time of the last sample of its calls that was counted.
    calls_counted_to: UnixTime,
}

impl ServerDetails {
    fn new(server: &Server, cluster: &Cluster) -> Self {
        let history = |metric, seconds: std::ops::Range<usize>| {
            seconds.filter_map(move |ago| server.metric_history.get(metric, ago))
        };
        let point = |ago| Some(Point::from_history(server, cluster.time_of_second(ago)?, ago));
        let metrics = Metric::ALL.iter().copied();
        Self {
            label: server.label.clone(),
            points: (1..=SECONDS_BEFORE).rev().filter_map(point).collect(),
            usual: metrics
                .clone()
                .map(|metric| median(history(metric, UNUSUAL_SECONDS..SECONDS_BEFORE)))
                .collect(),
            peaks: metrics
                .map(|metric| history(metric, 0..STALL_SECONDS).reduce(f64::max))
                .collect(),
            refusing_seconds: 0,
            unreachable_seconds: 0,
            unreachable_regions: Vec::new(),
            offers: Vec::new(),
            worst: None,
            calls_counted_to: UnixTime::default(),
        }
    }

    pub fn usual(&self, metric: Metric) -> Option<f64> {
        self.usual[metric as usize]
    }

    pub fn peak(&self, metric: Metric) -> Option<f64> {
        self.peaks[metric as usize]
    }
}

/// The handler time of one region.
pub struct RegionTime {
    pub name: String,
    pub encoded_name: String,
    pub seconds: f64,
    /// The part of `seconds` for which the region was inferred, and not named in the request.
    pub inferred_seconds: f64,
}

/// A caller with its handler time in seconds, and the method that took the most of it.
pub struct CallerTime {
    pub caller: Caller,
    pub method: String,
}

#[derive(Default)]
pub struct IncidentDetails {
    pub servers: BTreeMap<ServerAddress, ServerDetails>,
    /// One call for each client, port and method, with the handler time of all that are like it.
    calls: BTreeMap<(String, u16, String), (AttributedCall, f64)>,
    pub regions: BTreeMap<Consumer, RegionTime>,
}

impl IncidentDetails {
    /// Takes the cluster's state after a tick of the incident.
    pub fn add_second(&mut self, cluster: &Cluster, lenses: &Lenses) {
        for (address, server, _) in troubled_servers(cluster) {
            let details = self
                .servers
                .entry(address.clone())
                .or_insert_with(|| ServerDetails::new(server, cluster));
            let impact = Impact::on(server);
            details.refusing_seconds += u64::from(impact.is_refusing);
            details.unreachable_seconds += u64::from(server.is_stale());
            if impact.unreachable_regions > details.unreachable_regions.len() {
                let regions = server.regions.iter().filter(|view| !view.is_replica());
                details.unreachable_regions = regions
                    .map(|view| {
                        [lenses.describe_region(&view.region), view.region.encoded_name().into()]
                    })
                    .collect();
            }
            if Some(impact) > details.worst {
                let offers = offers_for(address, cluster, lenses);
                if !offers.is_empty() {
                    (details.worst, details.offers) = (Some(impact), offers);
                }
            }
            let stall_start = cluster.now - Duration::from_secs(STALL_SECONDS as u64 - 1);
            let start = stall_start.max(details.calls_counted_to + Duration::from_millis(1));
            if let Some(latest) = server.call_history.latest() {
                details.calls_counted_to = latest.as_of;
            }
            self.add_calls(server.call_history.since(start), cluster, lenses);
        }
        for (address, details) in &mut self.servers {
            let Some(server) = cluster.server_or_master(address) else { continue };
            details.points.push(Point::now(server, cluster.now));
            for (peak, &metric) in details.peaks.iter_mut().zip(Metric::ALL) {
                *peak = greater(*peak, server.metric_history.get(metric, 0));
            }
        }
    }

    fn add_calls<'a>(
        &mut self,
        calls: impl Iterator<Item = (&'a AttributedCall, f64)> + Clone,
        cluster: &Cluster,
        lenses: &Lenses,
    ) {
        for (seen, seconds) in calls.clone() {
            let key = (seen.call.client.clone(), seen.call.port, seen.method());
            let (kept, sum) = self.calls.entry(key).or_insert_with(|| (seen.clone(), 0.0));
            *sum += seconds;
            // A connection's user may become known only later, or more surely.
            let certainty = |call: &AttributedCall| {
                call.user.as_ref().map(|user| std::cmp::Reverse((user.source, user.names.len())))
            };
            if certainty(seen) > certainty(kept) {
                kept.user.clone_from(&seen.user);
            }
        }
        for time in rank_by_handler_time(calls, GroupBy::Region) {
            let Consumer::Region(table, key) = &time.consumer else { continue };
            let region = self.regions.entry(time.consumer.clone()).or_insert_with(|| RegionTime {
                name: cluster.describe_region(table, *key, lenses),
                encoded_name: cluster
                    .region(table, *key)
                    .map_or(key.to_string(), |view| view.region.encoded_name().into()),
                seconds: 0.0,
                inferred_seconds: 0.0,
            });
            region.seconds += time.seconds;
            region.inferred_seconds += if time.is_mostly_inferred { time.seconds } else { 0.0 };
        }
    }

    /// Returns the seconds of handler time that were sampled on the troubled servers.
    pub fn handler_seconds(&self) -> f64 {
        self.calls.values().map(|(_, seconds)| seconds).sum()
    }

    /// Returns the callers with the most handler time.
    pub fn callers(&self, count: usize) -> Vec<CallerTime> {
        let calls: Vec<_> = self.calls.values().map(|(call, seconds)| (call, *seconds)).collect();
        let with_method = |caller: Caller| {
            let own = calls.iter().copied().filter(|(seen, _)| {
                seen.call.client == caller.address
                    && caller.ports.binary_search(&seen.call.port).is_ok()
            });
            let method = match rank_by_handler_time(own, GroupBy::Method).into_iter().next() {
                Some(HandlerTime { consumer: Consumer::Named(name), .. }) => name,
                _ => String::new(),
            };
            CallerTime { caller, method }
        };
        rank_callers(&calls, 1.0).into_iter().take(count).map(with_method).collect()
    }
}

/// An incident of a recording.
pub struct ReplayedIncident {
    pub incident: ClusterIncident,
    pub details: IncidentDetails,
    /// Whether the recording goes on for long enough after the last verdict to show that it ended.
    pub is_over: bool,
}
