//! The metrics of `/metrics`. Dashboards and alerts depend on their names and labels.
//!
//! Each scrape builds them anew from what is known, so an unknown figure is absent and a server that
//! has gone leaves no series behind. A label is a server, a peer, or a name from a fixed list.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::WatchState;
use crate::client::ServerAddress;
use crate::client::admin::PeerLoad;
use crate::incident::Impact;
use crate::monitor::verdict::Cause;
use crate::monitor::{Cluster, Metric, Reading, Server, Unit, UnixTime, Wait};

/// The master's last answer stands for this long. A large cluster's is asked for every ten seconds.
const MAX_STATUS_AGE: Duration = Duration::from_secs(30);
const PEAK_SECONDS: usize = 60;

type Labels = Vec<(&'static str, String)>;
type Series = (Labels, f64);

/// The name and the help of each of a server's metrics that is one of the monitor's.
const SERVER_METRICS: [(Metric, &str, &str); 10] = [
    (Metric::Wait, "queue_wait_seconds", "How long a call waits for a handler now"),
    (
        Metric::PriorityWait,
        "priority_wait_seconds",
        "How long a call in the priority pool takes now",
    ),
    (Metric::Heap, "heap_used_ratio", "The share of the heap that is in use"),
    (Metric::GcTime, "gc_time_ratio", "The share of the time that garbage collection takes"),
    (Metric::MeanSync, "wal_sync_seconds", "The mean time of a sync of the write-ahead log"),
    (Metric::BlockedWrites, "refused_writes_per_second", "The writes that full memstores refuse"),
    (Metric::Refusals, "refused_calls_per_second", "The calls that full queues refuse"),
    (Metric::FlushQueue, "flush_queue_length", "The flushes that are waiting"),
    (Metric::CompactionQueue, "compaction_queue_length", "The compactions that are waiting"),
    (Metric::MostStoreFiles, "store_files_max", "The most files that one store has"),
];

/// The last minute's seconds in which a server refused calls or was silent. The monitor's history
/// has no wait for those.
#[derive(Default)]
pub struct RecentImpacts(HashMap<ServerAddress, VecDeque<(UnixTime, Impact)>>);

impl RecentImpacts {
    pub fn add_second(&mut self, cluster: &Cluster) {
        for (address, server) in cluster.servers_and_master() {
            let impact = Impact::on(server);
            if impact.is_refusing || (server.is_stale() && impact.wait.is_some()) {
                self.0.entry(address.clone()).or_default().push_back((cluster.now, impact));
            }
        }
        self.0.retain(|_, seconds| {
            seconds.retain(|&(at, _)| cluster.now.since(at).as_secs() < PEAK_SECONDS as u64);
            !seconds.is_empty()
        });
    }

    fn peak(&self, server: &ServerAddress) -> Impact {
        let seconds = self.0.get(server).into_iter().flatten();
        seconds.fold(Impact::default(), |peak, &(_, impact)| peak.greatest_of_each(impact))
    }
}

/// The help and the series of each metric of one scrape, by name.
#[derive(Debug, Default)]
struct Scrape(BTreeMap<&'static str, (&'static str, Vec<Series>)>);

impl Scrape {
    fn set(&mut self, name: &'static str, help: &'static str, labels: &Labels, value: Option<f64>) {
        if let Some(value) = value {
            self.0.entry(name).or_insert((help, Vec::new())).1.push((labels.clone(), value));
        }
    }

    fn into_page(self) -> String {
        let (mut registry, mut page) = (Registry::with_prefix("spyhop"), String::new());
        registry.register_collector(Box::new(self));
        // Writing to a string cannot fail.
        let _ = text::encode(&mut page, &registry);
        page
    }
}

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for (name, (help, series)) in &self.0 {
            let mut metric = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (labels, value) in series {
                match labels.is_empty() {
                    true => metric.encode_gauge(value)?,
                    false => metric.encode_family(labels)?.encode_gauge(value)?,
                }
            }
        }
        Ok(())
    }
}

fn flag(is_set: bool) -> Option<f64> {
    Some(u8::from(is_set).into())
}

fn with_label(labels: &Labels, name: &'static str, value: &str) -> Labels {
    labels.iter().cloned().chain([(name, value.into())]).collect()
}

/// Converts a value of the monitor to Prometheus's base unit.
fn to_base_unit(metric: Metric, value: f64) -> f64 {
    if metric.unit() == Unit::Millis { (value * 1000.0).round() / 1e6 } else { value }
}

pub fn encode(state: &WatchState, is_recording_failing: bool, now: UnixTime) -> String {
    let (mut scrape, cluster, none) = (Scrape::default(), &state.cluster, &Labels::new());
    let is_up = cluster.status.failure.is_none()
        && cluster.status.age(now).is_some_and(|age| age <= MAX_STATUS_AGE);
    scrape.set("up", "Whether the cluster's master answers", none, flag(is_up));
    scrape.set(
        "incident",
        "Whether an incident is being recorded",
        none,
        flag(state.tracker.current.is_some()),
    );
    let began = state.last_incident_began.map(|began| began.0 as f64 / 1000.0);
    scrape.set("last_incident_timestamp_seconds", "When the last incident began", none, began);
    scrape.set(
        "recording_failed",
        "Whether the last attempt to record has failed",
        none,
        flag(is_recording_failing),
    );
    if is_up {
        add_cluster(&mut scrape, cluster);
    }
    // The master lists dead servers without end, and each new container has a new name.
    for (address, server) in
        cluster.servers_and_master().filter(|(_, server)| !server.is_replaced())
    {
        let is_master = !cluster.servers.contains_key(address);
        let labels = vec![("server", address.to_string())];
        let role = with_label(&labels, "role", if is_master { "master" } else { "regionserver" });
        let is_known = server.state_name() != "unknown";
        scrape.set(
            "server_up",
            "Whether the server answers",
            &role,
            flag(!server.is_stale()).filter(|_| is_known),
        );
        if is_known {
            add_verdict(&mut scrape, &labels, server);
        }
        let regions =
            Some(server.regions.len() as f64).filter(|_| !is_master && has_catalog(cluster));
        scrape.set("regions", "The regions that hbase:meta has on the server", &labels, regions);
        add_queues(&mut scrape, &labels, server, now);
        add_peaks(&mut scrape, &labels, server, state.recent_impacts.peak(address), now);
        for (metric, name, help) in SERVER_METRICS {
            let value = metric.current(server, now).map(|value| to_base_unit(metric, value));
            scrape.set(name, help, &labels, value);
        }
    }
    scrape.into_page()
}

fn has_catalog(cluster: &Cluster) -> bool {
    cluster.catalog.as_of.is_some() && cluster.catalog.failure.is_none()
}

fn add_cluster(scrape: &mut Scrape, cluster: &Cluster) {
    let (status, none) = (&cluster.status.value, &Labels::new());
    let counts = [
        ("live", Some(status.servers.len())),
        ("dead", Some(status.dead_servers.len())),
        ("drained", status.drained_servers.as_ref().map(Vec::len)),
    ];
    for (state, count) in counts {
        let labels = with_label(none, "state", state);
        scrape.set(
            "servers",
            "The region servers that the master lists",
            &labels,
            count.map(|count| count as f64),
        );
    }
    let moving = Some(status.transitions.len() as f64);
    scrape.set(
        "regions_in_transition",
        "The regions that are opening, closing, splitting or merging",
        none,
        moving,
    );
    scrape.set(
        "balancer_on",
        "Whether the balancer is switched on",
        none,
        status.is_balancer_on.and_then(flag),
    );
    let mut peers = BTreeMap::<_, Vec<&PeerLoad>>::new();
    for queue in status.servers.iter().flat_map(|server| &server.peers) {
        peers.entry(queue.peer_id()).or_default().push(queue);
    }
    for (peer, queues) in peers {
        let labels = with_label(none, "peer", peer);
        let wals = queues.iter().map(|queue| f64::from(queue.queued_files)).sum();
        scrape.set(
            "replication_queued_wals",
            "The logs in all servers' queues for the peer",
            &labels,
            Some(wals),
        );
    }
}

fn add_verdict(scrape: &mut Scrape, labels: &Labels, server: &Server) {
    let verdict = server.verdict_state.verdict().map(|verdict| verdict.cause);
    for cause in Cause::ALL {
        let (labels, value) =
            (with_label(labels, "cause", cause.name()), flag(verdict == Some(cause)));
        scrape.set(
            "verdict",
            "Whether this is the cause of the server's trouble now",
            &labels,
            value,
        );
    }
}

fn add_queues(scrape: &mut Scrape, labels: &Labels, server: &Server, now: UnixTime) {
    let current = |reading: Option<Reading<u64>>| {
        server
            .current_value(reading.filter(|_| !server.queues.is_web_port_lost), now)
            .map(|value| value as f64)
    };
    let limit = |limit: Option<u64>| limit.map(|limit| limit as f64);
    for (name, pool) in server.queues.all_pools() {
        let labels = &with_label(labels, "pool", name);
        scrape.set("queue_calls", "The calls that wait for a handler", labels, current(pool.depth));
        scrape.set(
            "queue_capacity_calls",
            "The calls that can wait, by the settings",
            labels,
            limit(pool.capacity),
        );
        scrape.set(
            "handlers_busy",
            "The handlers that are running a call",
            labels,
            current(pool.busy_handlers),
        );
        scrape.set(
            "handlers",
            "The pool's handlers, by the settings",
            labels,
            limit(pool.handlers),
        );
    }
    let is_full =
        server.current_value(server.queues.wait, now).and_then(|wait| flag(wait == Wait::Refused));
    scrape.set(
        "queue_full",
        "Whether the general queue has refused the last probe",
        labels,
        is_full,
    );
}

/// Adds the greatest values of the last minute, so that a surge between two scrapes still shows.
fn add_peaks(scrape: &mut Scrape, labels: &Labels, server: &Server, impact: Impact, now: UnixTime) {
    let peak = |metric: Metric| {
        let earlier = server.metric_history.series(metric, 1, PEAK_SECONDS).into_iter().flatten();
        earlier
            .chain(metric.current(server, now))
            .reduce(f64::max)
            .map(|value| to_base_unit(metric, value))
    };
    let pools = [
        ("general", Metric::GeneralQueue),
        ("priority", Metric::PriorityQueue),
        ("replication", Metric::ReplicationQueue),
    ];
    for (pool, metric) in pools {
        scrape.set(
            "queue_calls_max",
            "The most calls that waited in the last minute",
            &with_label(labels, "pool", pool),
            peak(metric),
        );
    }
    let silence = impact.wait.map(|wait| wait.as_secs_f64());
    let wait = peak(Metric::Wait).into_iter().chain(silence).reduce(f64::max);
    scrape.set(
        "queue_wait_max_seconds",
        "The longest wait for a handler in the last minute",
        labels,
        wait,
    );
    let was_full = flag(impact.is_refusing).filter(|_| impact.is_refusing || wait.is_some());
    scrape.set(
        "queue_full_max",
        "Whether the general queue has refused a probe in the last minute",
        labels,
        was_full,
    );
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::incident::QUIET_TIME;
    use crate::incident::tests::{calm, surge};
    use crate::monitor::scenario::Scenario;
    use crate::monitor::{ProbeFailure, SampleData, ServerData};

    fn page(scenario: &Scenario) -> String {
        let shared = WatchState::new(QUIET_TIME);
        let mut state = shared.lock();
        let WatchState { cluster, recent_impacts, .. } = &mut *state;
        for sample in &scenario.samples {
            cluster.apply(sample.clone());
            if matches!(sample.data, SampleData::Tick) {
                recent_impacts.add_second(cluster);
            }
        }
        encode(&state, false, scenario.now)
    }

    /// Returns the value of the first server's series that has this name and these further labels.
    fn value(scenario: &Scenario, name: &str, labels: &str) -> Option<f64> {
        let start = format!("spyhop_{name}{{server=\"rs-1.example.com:16020\"{labels}}} ");
        page(scenario).lines().find_map(|line| line.strip_prefix(&start)?.parse().ok())
    }

    const GENERAL: &str = ",pool=\"general\"";

    #[test]
    fn a_surge_shows_for_a_minute_after_its_end() {
        let mut scenario = Scenario::healthy();
        surge(&mut scenario, 5);
        assert_eq!(value(&scenario, "verdict", ",cause=\"heavy scans\""), Some(1.0));
        let mut after = |seconds| {
            calm(&mut scenario, seconds);
            [("queue_calls", GENERAL), ("queue_calls_max", GENERAL), ("queue_wait_max_seconds", "")]
                .map(|(name, labels)| value(&scenario, name, labels).unwrap())
        };
        assert_eq!(after(55), [0.0, 120.0, 0.9]);
        assert_eq!(after(10), [0.0, 0.0, 0.001]);
    }

    #[test]
    fn a_pause_and_a_full_queue_show_for_a_minute_too() {
        let mut scenario = Scenario::healthy();
        let silence = ProbeFailure::Unanswered(Duration::from_secs(12));
        scenario.advance(12).send_from(1, ServerData::ProbeFailed(silence));
        scenario.advance(1).send_from(1, ServerData::Wait(Wait::Refused));
        scenario.advance(1);
        let peaks = [50, 15].map(|seconds| {
            calm(&mut scenario, seconds);
            ["queue_wait_max_seconds", "queue_full_max"]
                .map(|name| value(&scenario, name, "").unwrap())
        });
        assert_eq!(peaks, [[12.0, 1.0], [0.001, 0.0]]);
    }

    #[test]
    fn what_is_not_known_is_absent() {
        let mut scenario = Scenario::healthy();
        assert_eq!(value(&scenario, "queue_calls", GENERAL), Some(0.0));
        assert_eq!(value(&scenario, "handlers_busy", GENERAL), None);
        scenario.refuse_connections(1);
        assert_eq!(value(&scenario, "server_up", ",role=\"regionserver\""), Some(0.0));
        assert_eq!(value(&scenario, "queue_calls", GENERAL), None);
        assert_eq!(value(&scenario, "queue_wait_seconds", ""), None);

        scenario.now = scenario.now + Duration::from_secs(60);
        let page = page(&scenario);
        assert!(page.contains("\nspyhop_up 0.0\n") && !page.contains("spyhop_servers"), "{page}");
        assert!(!page.contains("spyhop_queue_calls{"), "{page}");
    }

    #[test]
    fn a_dead_server_has_no_series_once_its_regions_are_elsewhere() {
        let mut scenario = Scenario::healthy();
        scenario.change_status =
            |status| status.dead_servers.push(status.servers.remove(0).address);
        assert_eq!(value(scenario.advance(1), "verdict", ",cause=\"down\""), Some(1.0));
        scenario.region_servers = [Some(2); 4];
        let page = page(scenario.advance(1));
        assert!(
            !page.contains("rs-1") && page.contains("spyhop_servers{state=\"dead\"} 1.0"),
            "{page}"
        );
    }
}
