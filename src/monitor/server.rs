//! The state of one region server, or of the master.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::beans::{Attribute, BeanHistory};
use super::cluster::LastKnown;
use super::events::{EventKind, EventLog};
use super::handler_history::HandlerHistory;
use super::handler_time::CallHistory;
use super::metric_history::MetricHistory;
use super::queues::ProbeFailure;
use super::rates::RateTracker;
use super::reading::ReadingSource;
use super::region::RegionTotals;
use super::verdict::VerdictState;
use super::{Condition, Queues, Reading, RegionView, ServerData, ServerSettings, UnixTime, Wait};
use crate::client::admin::{ClientLoad, LoggedCall, RegionKey, RegionLoads, RowCounts, ServerLoad};

/// Rates that were read from the server itself are preferred to the master's until they are this
/// old.
const MAX_DIRECT_RATES_AGE: Duration = Duration::from_secs(4);

/// An older reading counts as unknown. Even on a healthy server a bean can be two cache periods
/// old.
const MAX_READING_AGE: Duration = Duration::from_secs(45);

/// Everything that is known about one region server, or about the master.
#[derive(Debug, Clone, Default)]
pub struct Server {
    /// The shortest name that tells this server from the others.
    pub label: String,
    /// Whether the master has declared the server dead.
    pub is_dead: bool,
    pub(super) is_drained: bool,
    /// Whether an earlier process has been seen at this address.
    has_restarted: bool,
    /// Says how long the server has run, if it has started recently and later than the cluster.
    late_start: Option<Condition>,
    /// The server's regions by table. Each table's primary regions come before its replicas, and
    /// both are in key order.
    pub regions: Vec<Arc<RegionView>>,
    pub totals: RegionTotals,
    /// The server's last report to the master, dated by when it was first seen.
    pub report: Option<Reading<ServerLoad>>,
    pub queues: Queues,
    pub settings: Option<Arc<ServerSettings>>,
    pub call_log: LastKnown<Vec<LoggedCall>>,
    pub call_history: CallHistory,
    pub handler_history: HandlerHistory,
    pub metric_history: MetricHistory,
    pub events: EventLog,
    pub verdict_state: VerdictState,
    pub(super) ipc_bean: BeanHistory,
    pub(super) server_beans: BeanHistory,
    /// Each region's rates, from the server's reports to the master.
    pub(super) reported_rates: RateTracker<RegionKey>,
    /// The rates of each pair of user and client host.
    pub(super) client_rates: RateTracker<(String, String)>,
    /// Each region's rates, from loads that were read from the server itself.
    direct_rates: Option<Reading<RateTracker<RegionKey>>>,
    /// The loads that were last read for `direct_rates`.
    direct_loads: Option<RegionLoads>,
}

/// Returns each region with its counts in the earlier loads, if it was in them, and in these.
fn with_earlier_counts<'a>(
    loads: &'a RegionLoads,
    earlier: Option<&'a RegionLoads>,
) -> impl ExactSizeIterator<Item = (RegionKey, Option<RowCounts>, RowCounts)> + 'a {
    loads.iter().map(move |(&key, load)| {
        (key, earlier.and_then(|earlier| earlier.get(&key)).map(|load| load.counts), load.counts)
    })
}

impl Server {
    /// Whether the server has stopped answering, so that its readings are out of date.
    pub fn is_stale(&self) -> bool {
        let Queues { probe_failure, wait, is_web_port_lost, .. } = &self.queues;
        // When the probe is switched off, only the web port shows whether the server answers.
        self.is_dead || probe_failure.is_some() || (wait.is_none() && *is_web_port_lost)
    }

    /// Returns a reading's value, unless it is too old or the server has stopped answering.
    pub fn current_value<T>(&self, reading: Option<Reading<T>>, now: UnixTime) -> Option<T> {
        let reading = reading.filter(|reading| reading.age(now) <= MAX_READING_AGE);
        reading.filter(|_| !self.is_stale()).map(|reading| reading.value)
    }

    /// Returns the worst way in which the server differs from a healthy one, apart from its load.
    pub fn condition(&self) -> Option<Condition> {
        match self {
            Self { is_dead: true, .. } => Some(Condition::Dead),
            _ if self.is_stale() => Some(Condition::Silent),
            Self { is_drained: true, .. } => Some(Condition::Drained),
            _ => self.late_start,
        }
    }

    /// Returns the `state` of the commands' output, which must not change.
    pub fn state_name(&self) -> &'static str {
        match self.queues.wait.map(|wait| wait.value) {
            _ if self.is_dead => "dead",
            _ if self.is_stale() => "silent",
            Some(Wait::Refused) => "full",
            _ if self.queues.is_backed_up() => "backed up",
            None if self.queues.general_depth().is_none() => "unknown",
            _ => "ok",
        }
    }

    /// Whether the server has sent the master its first report.
    pub fn has_reported(&self) -> bool {
        self.report.as_ref().is_some_and(|report| report.value.reported_ms.is_some())
    }

    /// Returns how many of the server's regions are not replicas.
    pub fn primary_region_count(&self) -> usize {
        self.regions.iter().filter(|view| !view.is_replica()).count()
    }

    /// Whether the server is dead, and its regions have been opened elsewhere. The master keeps
    /// listing such a server, but it no longer troubles anyone.
    pub fn is_replaced(&self) -> bool {
        self.is_dead && self.primary_region_count() == 0
    }

    /// Returns an attribute of the beans of the server, its WAL and its JVM.
    pub fn bean_value(&self, attribute: Attribute) -> Option<u64> {
        self.server_beans.get(attribute).map(|reading| reading.value)
    }

    pub fn region(&self, key: RegionKey) -> Option<&Arc<RegionView>> {
        self.regions.iter().find(|region| region.key == key)
    }

    /// Returns the newest rates of the server's regions.
    pub(super) fn rates(&self, now: UnixTime) -> Option<Reading<&RateTracker<RegionKey>>> {
        let direct =
            self.direct_rates.as_ref().filter(|rates| rates.age(now) < MAX_DIRECT_RATES_AGE);
        let (value, as_of) = match direct.filter(|rates| rates.value.total.is_some()) {
            Some(direct) => (&direct.value, direct.as_of),
            None => (&self.reported_rates, self.report.as_ref()?.as_of),
        };
        Some(Reading { value, as_of, source: ReadingSource::Rpc })
    }

    /// Adds a region to the server, and gives it the load that the server has reported for it.
    pub(super) fn attach(&mut self, view: &mut Arc<RegionView>, is_master_answering: bool) {
        let changed = Arc::make_mut(view);
        changed.set_loads(self.report.as_ref().map(|report| &report.value.regions));
        // The master keeps repeating the last report of a server that has stopped answering.
        if is_master_answering && !self.is_stale() {
            changed.rate = self.reported_rates.rate(&changed.key);
        }
        self.totals.add(view);
        self.regions.push(view.clone());
    }

    pub(super) fn apply_report(
        &mut self,
        report: &ServerLoad,
        oldest_start_code: Option<u64>,
        at: UnixTime,
    ) {
        let earlier = self.report.as_ref().map(|earlier| &earlier.value);
        if earlier.map_or(self.is_dead, |earlier| earlier.start_code != report.start_code) {
            // The counters and settings of the earlier process no longer apply.
            *self = Self {
                metric_history: std::mem::take(&mut self.metric_history),
                handler_history: std::mem::take(&mut self.handler_history),
                events: std::mem::take(&mut self.events),
                has_restarted: true,
                ..Self::default()
            };
            self.events.add(at, EventKind::Restarted);
        } else if let Some(earlier) = earlier {
            if earlier.reported_ms == report.reported_ms {
                return;
            }
            self.events.add_compactions(&earlier.regions, &report.regions, at);
        }
        self.late_start = Condition::of_late_start(report, oldest_start_code, self.has_restarted);
        if let Some(counted_ms) = report.reported_ms {
            let earlier = self.report.as_ref().map(|earlier| &earlier.value);
            let regions =
                with_earlier_counts(&report.regions, earlier.map(|earlier| &earlier.regions));
            self.reported_rates.update(counted_ms, regions);
            let earlier = earlier.into_iter().flat_map(|earlier| &earlier.clients);
            let earlier: HashMap<_, _> =
                earlier.map(|client| ((&client.user, &client.host), client.counts)).collect();
            let clients = report.clients.iter().map(|ClientLoad { user, host, counts }| {
                ((user.clone(), host.clone()), earlier.get(&(user, host)).copied(), *counts)
            });
            self.client_rates.update(counted_ms, clients);
        }
        self.report =
            Some(Reading { value: report.clone(), as_of: at, source: ReadingSource::Rpc });
    }

    pub(super) fn apply(&mut self, data: ServerData, at: UnixTime) {
        let probe_reading =
            |value| Some(Reading { value, as_of: at, source: ReadingSource::Probe });
        let queues = &mut self.queues;
        match data {
            ServerData::Wait(wait) => {
                (queues.wait, queues.probe_failure) = (probe_reading(wait), None)
            }
            ServerData::PriorityWait(wait) => queues.priority_wait = probe_reading(wait),
            ServerData::ProbeFailed(failure) => self.apply_probe_failure(failure, at),
            ServerData::IpcBean { bean, age_ms } => {
                let age = Duration::from_millis(age_ms);
                queues.apply_bean(&bean, at - age);
                self.ipc_bean.push(bean, at, age);
            }
            ServerData::ServerBeans { bean, age_ms } => {
                self.server_beans.push(bean, at, Duration::from_millis(age_ms));
            }
            ServerData::Depths(depths) => queues.apply_depths(depths, at),
            ServerData::Calls { calls, interval_ms } => {
                queues.apply_calls(&calls, at);
                let mut call_history = std::mem::take(&mut self.call_history);
                call_history.record(calls, Duration::from_millis(interval_ms), at, self);
                let calls = call_history.latest().map(|calls| calls.value);
                self.handler_history.record(calls.unwrap_or_default(), at);
                self.call_history = call_history;
            }
            ServerData::Loads(loads) => self.apply_loads(&loads, at),
            ServerData::Settings(settings) => {
                queues.apply_settings(&settings);
                self.settings = Some(settings);
            }
            ServerData::CallLog(calls) => self.call_log.update(calls, at),
            ServerData::WebFailure(cause) => queues.web_failure = Some(cause),
        }
    }

    fn apply_probe_failure(&mut self, failure: ProbeFailure, at: UnixTime) {
        let queues = &mut self.queues;
        let page_depth =
            queues.general().depth.filter(|depth| depth.source == ReadingSource::StatusPage);
        match failure {
            // The status page still answers, so the process is running and all of its handlers are
            // busy.
            ProbeFailure::Unanswered(silent_for)
                if page_depth.is_some_and(|page_depth| page_depth.age(at) < silent_for * 2 / 3) =>
            {
                self.apply(ServerData::Wait(Wait::AtLeast(silent_for)), at);
                self.apply(ServerData::PriorityWait(Wait::AtLeast(silent_for)), at);
            }
            _ => {
                (queues.wait, queues.priority_wait, queues.probe_failure) =
                    (None, None, Some(failure))
            }
        }
    }

    fn apply_loads(&mut self, loads: &RegionLoads, at: UnixTime) {
        let recent =
            self.direct_rates.take().filter(|rates| rates.age(at) < MAX_DIRECT_RATES_AGE * 2);
        let mut tracker = recent.map(|rates| rates.value).unwrap_or_default();
        let earlier = self.direct_loads.replace(loads.clone());
        tracker.update(at.0.unsigned_abs(), with_earlier_counts(loads, earlier.as_ref()));
        self.direct_rates = Some(Reading { value: tracker, as_of: at, source: ReadingSource::Rpc });
    }

    pub(super) fn tick(&mut self, now: UnixTime) {
        self.queues.tick(now);
        self.call_history.drop_expired(now);
        self.handler_history.drop_expired(now);
        self.events.drop_expired(now);
        if self.direct_rates.take_if(|rates| rates.age(now) >= MAX_DIRECT_RATES_AGE * 2).is_some() {
            self.direct_loads = None;
        }
        let row = MetricHistory::current_row(self, now);
        self.metric_history.push(row);
    }
}
