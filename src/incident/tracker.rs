//! Joins the servers' verdicts into incidents of the cluster. An incident lasts until no server has
//! had a verdict for a while, so a verdict that flaps, or spreads to other servers, is one incident.

use std::time::Duration;

use crate::client::ServerAddress;
use crate::lens::units::format_duration;
use crate::monitor::verdict::{Cause, Verdict};
use crate::monitor::{Cluster, ProbeFailure, Server, UnixTime, Wait};
use crate::operate::checks::format_list;

/// By default an incident is over after this long without a verdict. Some verdicts rest on `/jmx`, which
/// changes every ten seconds, so they can lapse for that long or twice that.
pub const QUIET_TIME: Duration = Duration::from_secs(30);
/// An incident can last for days, as when one server cannot be reached. So once it is this old, a
/// verdict on a server that has had none for this long is told as news.
const NEWS_AFTER: Duration = Duration::from_secs(300);
/// An incident that never ends must not grow for ever, so it keeps no more troubles than this.
const MAX_TROUBLES: usize = 2000;

/// What a server's users feel in one second. It orders the seconds from the mildest to the worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Impact {
    pub unreachable_regions: usize,
    /// Whether the queue is full, so that calls are refused.
    pub is_refusing: bool,
    pub wait: Option<Duration>,
    pub queued_calls: Option<u64>,
}

impl Impact {
    pub fn on(server: &Server) -> Self {
        let queues = &server.queues;
        if server.is_stale() {
            // Whoever called a silent server has waited for as long as the probe has.
            let wait = match queues.probe_failure {
                Some(ProbeFailure::Unanswered(silent_for)) if !server.is_dead => Some(silent_for),
                _ => None,
            };
            return Self {
                unreachable_regions: server.primary_region_count(),
                wait,
                ..Self::default()
            };
        }
        // The general wait leaves out what delays both probes, and a collector's pauses do.
        let is_collecting = server
            .verdict_state
            .verdict()
            .is_some_and(|verdict| verdict.cause == Cause::GarbageCollection);
        let waits =
            queues.general_wait().into_iter().chain(queues.priority_wait.filter(|_| is_collecting));
        let wait = waits.map(|wait| wait.value).max_by_key(|wait| wait.duration_or_max());
        Self {
            unreachable_regions: 0,
            is_refusing: wait == Some(Wait::Refused),
            wait: wait.and_then(Wait::duration),
            queued_calls: queues.general_depth(),
        }
    }

    pub fn greatest_of_each(self, other: Self) -> Self {
        Self {
            unreachable_regions: self.unreachable_regions.max(other.unreachable_regions),
            is_refusing: self.is_refusing || other.is_refusing,
            wait: self.wait.max(other.wait),
            queued_calls: self.queued_calls.max(other.queued_calls),
        }
    }

    /// Gives the wait in a few characters, and marks it if the queue was full.
    pub fn format_wait(self) -> String {
        match (self.wait.map(format_duration), self.is_refusing) {
            (Some(wait), true) => format!("{wait}, full"),
            (Some(wait), false) => wait,
            (None, true) => "queue full".into(),
            (None, false) => crate::lens::units::UNKNOWN.into(),
        }
    }
}

/// One cause on one server, over all the seconds of an incident in which it was the verdict.
#[derive(Debug, Clone)]
pub struct Trouble {
    pub server: ServerAddress,
    pub label: String,
    /// The verdict that tells the most: one that names a user, and of those the worst second's.
    pub verdict: Verdict,
    verdict_rank: (bool, Impact),
    pub since: UnixTime,
    pub until: UnixTime,
    /// In how many seconds it was the verdict.
    pub seconds: u64,
}

/// The second in which users felt an incident the most.
#[derive(Debug, Clone)]
pub struct WorstSecond {
    pub at: UnixTime,
    pub server: ServerAddress,
    impact: Impact,
}

#[derive(Debug, Clone)]
pub struct ClusterIncident {
    /// The time of the first verdict.
    pub began: UnixTime,
    /// The time of the last verdict so far.
    pub until: UnixTime,
    /// In how many seconds any server had a verdict.
    pub seconds: u64,
    /// The troubles in the order in which they began. There is at least one.
    pub troubles: Vec<Trouble>,
    pub worst: WorstSecond,
    /// The greatest value of each part, in any second and on any server with a verdict.
    pub peak: Impact,
}

impl ClusterIncident {
    /// Returns the time from the start of the first second with a verdict to the end of the last.
    pub fn duration(&self) -> Duration {
        let millis = self.until.since(self.began).as_millis() as u64;
        Duration::from_secs((millis + 500) / 1000 + 1)
    }

    /// Returns the troubles, those that lasted longest first. Those without a known cause come last,
    /// since a cause that rests on `/jmx` is often found only after them.
    pub fn main_troubles(&self) -> Vec<&Trouble> {
        let mut troubles = Vec::from_iter(&self.troubles);
        troubles.sort_by_key(|trouble| {
            (trouble.verdict.cause == Cause::Unexplained, std::cmp::Reverse(trouble.seconds))
        });
        troubles
    }

    /// Returns each cause once, the main one first. An unknown cause counts only if it is alone.
    pub fn causes(&self) -> Vec<Cause> {
        let mut causes =
            without_repeats(self.main_troubles().into_iter().map(|trouble| trouble.verdict.cause));
        if let [_, .., Cause::Unexplained] = causes[..] {
            causes.pop();
        }
        causes
    }

    /// Returns each server once, the main one first.
    pub fn servers(&self) -> Vec<&ServerAddress> {
        without_repeats(self.main_troubles().into_iter().map(|trouble| &trouble.server))
    }

    /// Names the causes and the servers, as in `heavy scans on rs-1, rs-2`.
    pub fn title(&self) -> String {
        let causes = format_list(self.causes().into_iter().map(Cause::describe));
        let labels = self.main_troubles().into_iter().map(|trouble| &trouble.label);
        format!("{causes} on {}", format_list(without_repeats(labels)))
    }

    fn add_second(
        &mut self,
        address: &ServerAddress,
        server: &Server,
        verdict: &Verdict,
        now: UnixTime,
    ) {
        let impact = Impact::on(server);
        self.seconds += u64::from(now > self.until);
        (self.until, self.peak) = (now, self.peak.greatest_of_each(impact));
        if impact > self.worst.impact {
            self.worst = WorstSecond { at: now, server: address.clone(), impact };
        }
        let rank = (verdict.callers.first().is_some_and(|caller| caller.user.is_some()), impact);
        let is_same =
            |known: &Trouble| known.server == *address && known.verdict.cause == verdict.cause;
        if let Some(trouble) = self.troubles.iter_mut().find(|known| is_same(known)) {
            (trouble.until, trouble.seconds) = (now, trouble.seconds + 1);
            if rank > trouble.verdict_rank {
                (trouble.verdict, trouble.verdict_rank) = (verdict.clone(), rank);
            }
        } else {
            if self.troubles.len() == MAX_TROUBLES {
                let stalest = (0..MAX_TROUBLES).min_by_key(|&index| self.troubles[index].until);
                self.troubles.remove(stalest.unwrap_or(0));
            }
            self.troubles.push(Trouble {
                server: address.clone(),
                label: server.label.clone(),
                verdict: verdict.clone(),
                verdict_rank: rank,
                since: now,
                until: now,
                seconds: 1,
            });
        }
    }
}

fn without_repeats<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}

/// Returns the servers whose verdicts make an incident. A dead server keeps its verdict for as long
/// as the master lists it, but stops counting once its regions are elsewhere.
pub fn troubled_servers(
    cluster: &Cluster,
) -> impl Iterator<Item = (&ServerAddress, &Server, &Verdict)> {
    let servers = cluster.servers_and_master().filter(|(_, server)| !server.is_replaced());
    servers.filter_map(|(address, server)| Some((address, server, server.verdict_state.verdict()?)))
}

/// What has just happened to an incident.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Phase {
    Began,
    /// A long incident has reached these servers.
    Spread(Vec<ServerAddress>),
    Ended,
    /// The tracking stops before the incident's end has been seen.
    Interrupted,
}

pub struct IncidentTracker {
    quiet_time: Duration,
    pub current: Option<ClusterIncident>,
}

impl IncidentTracker {
    pub fn new(quiet_time: Duration) -> Self {
        Self { quiet_time, current: None }
    }

    /// Takes the cluster's state after a tick, and returns what has happened in that second.
    pub fn observe(&mut self, cluster: &Cluster) -> Option<(Phase, ClusterIncident)> {
        let (now, was_quiet) = (cluster.now, self.current.is_none());
        let mut reached = Vec::new();
        for (address, server, verdict) in troubled_servers(cluster) {
            let incident = self.current.get_or_insert_with(|| ClusterIncident {
                began: now,
                until: now,
                seconds: 1,
                troubles: Vec::new(),
                worst: WorstSecond { at: now, server: address.clone(), impact: Impact::default() },
                peak: Impact::default(),
            });
            let is_recent =
                |known: &Trouble| known.server == *address && now.since(known.until) < NEWS_AFTER;
            if now.since(incident.began) >= NEWS_AFTER && !incident.troubles.iter().any(is_recent) {
                reached.push(address.clone());
            }
            incident.add_second(address, server, verdict, now);
        }
        let is_over = |incident: &mut ClusterIncident| now.since(incident.until) >= self.quiet_time;
        match (was_quiet, reached.is_empty()) {
            (true, _) => Some((Phase::Began, self.current.clone()?)),
            (false, false) => Some((Phase::Spread(reached), self.current.clone()?)),
            (false, true) => Some((Phase::Ended, self.current.take_if(is_over)?)),
        }
    }

    /// Gives up the current incident, if there is one.
    pub fn interrupt(&mut self) -> Option<(Phase, ClusterIncident)> {
        Some((Phase::Interrupted, self.current.take()?))
    }
}
