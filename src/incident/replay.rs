//! Replays a whole recording once, and keeps its incidents and whatever else happened.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::Duration;

use super::details::{IncidentDetails, Point, ReplayedIncident};
use super::tracker::{ClusterIncident, IncidentTracker, Phase, QUIET_TIME};
use crate::change::OperationHistory;
use crate::change::history::{HistoryEntry, HistoryHeader};
use crate::client::ServerAddress;
use crate::client::admin::{ClusterStatus, LoggedCall};
use crate::lens::Lenses;
use crate::monitor::recording::Recording;
use crate::monitor::{Cluster, EventKind, Metric, Sample, SampleData, ServerData, UnixTime};

/// A recording does not say what `--after` was, so a short pause separates its earlier incidents.
const PAUSE_BETWEEN_EARLIER_INCIDENTS: Duration = Duration::from_secs(5);

/// Something that happened in the cluster, other than a verdict of the incident.
pub struct Happening {
    pub at: UnixTime,
    /// The label of the server on which it happened, or nothing if there may be several.
    pub server: String,
    pub text: String,
    /// Whether it happens all the time, so that a crowded list can leave it out.
    pub is_routine: bool,
}

/// An entry of a server's slow log.
pub struct SlowCall {
    pub call: LoggedCall,
    pub region: String,
}

/// An entry of the history of admin operations.
pub struct AppliedOperation {
    pub at: UnixTime,
    pub name: String,
    pub subject: String,
    pub title: String,
}

impl AppliedOperation {
    /// Whether this line of `spyhop admin` names the same operation on the same subject.
    pub fn is_like(&self, line: &str) -> bool {
        line.split(' ').next() == Some(&self.name)
            && format!("{line} ").contains(&format!(" {} ", self.subject))
    }
}

/// What a recording shows.
#[derive(Default)]
pub struct Replay {
    pub cluster_name: String,
    pub hbase_version: Option<String>,
    pub is_truncated: bool,
    /// Whether the recording is a later part of a long incident.
    pub continues_incident: bool,
    pub damaged_seconds: usize,
    pub incidents: Vec<ReplayedIncident>,
    /// The greatest values of all servers in each second.
    pub points: Vec<Point>,
    pub happenings: Vec<Happening>,
    /// The admin operations that the cluster took, other than undos, the newest first.
    pub operations: Vec<AppliedOperation>,
    /// The slow log's entries by server, start and client. Each read repeats the earlier ones.
    pub slow_calls: BTreeMap<(ServerAddress, i64, String), SlowCall>,
    seen_procedures: HashSet<u64>,
}

impl Replay {
    /// Replays the recording. It stops early once `is_wanted` returns `false`.
    pub fn run(recording: &Recording, lenses: &Lenses, is_wanted: impl Fn() -> bool) -> Self {
        let (frames, began) = (recording.frames.frames(), recording.incident_began);
        let mut replay = Self {
            cluster_name: recording.cluster_name.clone(),
            is_truncated: recording.is_truncated,
            continues_incident: began
                .zip(frames.first())
                .is_some_and(|(began, first)| began < first.at),
            ..Self::default()
        };
        // The file of an incident is about that one alone, even if it begins with the end of another.
        let mut tracker =
            IncidentTracker::new(if began.is_some() { Duration::MAX } else { QUIET_TIME });
        let mut earlier = IncidentTracker::new(PAUSE_BETWEEN_EARLIER_INCIDENTS);
        let (mut cluster, mut details) = (Cluster::default(), IncidentDetails::default());
        let seconds =
            frames.iter().enumerate().filter(|(index, frame)| *index == 0 || !frame.is_key_frame);
        for (_, frame) in seconds.take_while(|_| is_wanted()) {
            let Ok(samples) = frame.samples() else {
                replay.damaged_seconds += 1;
                continue;
            };
            if frame.is_key_frame {
                // It repeats samples from before the recording, which may be days old.
                samples.into_iter().for_each(|sample| cluster.apply(sample));
                continue;
            }
            samples.into_iter().for_each(|sample| replay.apply(sample, &mut cluster, lenses));
            replay.add_second(&cluster, lenses);
            if began.is_some_and(|began| cluster.now < began) {
                replay.note_earlier_incident(earlier.observe(&cluster));
                continue;
            }
            if let Some((Phase::Ended, incident)) = tracker.observe(&cluster) {
                let details = std::mem::take(&mut details);
                replay.incidents.push(ReplayedIncident { incident, details, is_over: true });
            } else if tracker.current.is_some() {
                details.add_second(&cluster, lenses);
            }
        }
        replay.note_earlier_incident(earlier.interrupt());
        replay.hbase_version = cluster.hbase_version().map(String::from);
        replay.incidents.extend(tracker.current.map(|incident| {
            let is_over = incident.until < cluster.now;
            ReplayedIncident { incident, details, is_over }
        }));
        replay
    }

    /// Adds the admin operations that were run on the recording's cluster from this machine.
    pub fn add_operations(&mut self, state_folder: &Path) {
        let (Some(first), Some(last)) = (self.points.first(), self.points.last()) else { return };
        let (span, history) =
            (first.at.0..=last.at.0, OperationHistory::for_admin_operations(state_folder, ""));
        // The newest entry comes first, and one that cannot be read is only missing from the report.
        let entries = history.entries().into_iter().flatten().flatten();
        for HistoryEntry { header, outcome, .. } in
            entries.take_while(|entry| entry.header.time_ms >= *span.start())
        {
            if header.cluster == self.cluster_name && span.contains(&header.time_ms) {
                let text = format!(
                    "{} ran: {} ({})",
                    header.user,
                    header.full_title(),
                    outcome.state.name()
                );
                self.note(UnixTime(header.time_ms), "spyhop".into(), text);
                if outcome.state.is_applied() && header.undoes.is_none() {
                    let HistoryHeader { time_ms, operation: name, subject, title, .. } = header;
                    self.operations.push(AppliedOperation {
                        at: UnixTime(time_ms),
                        name,
                        subject,
                        title,
                    });
                }
            }
        }
    }

    /// Returns the incident that users felt the most.
    pub fn worst_incident(&self) -> Option<&ReplayedIncident> {
        self.incidents.iter().max_by_key(|replayed| replayed.incident.peak)
    }

    fn note(&mut self, at: UnixTime, server: String, text: impl Into<String>) {
        self.happenings.push(Happening { at, server, text: text.into(), is_routine: false });
    }

    /// The plots show the surges before a file's own incident, so the list must explain them.
    fn note_earlier_incident(&mut self, event: Option<(Phase, ClusterIncident)>) {
        let Some((Phase::Ended | Phase::Interrupted, incident)) = event else { return };
        let text = format!("an earlier incident ended: {}", incident.title());
        self.note(incident.until, String::new(), text);
    }

    /// Applies a sample, after noting what it changes.
    fn apply(&mut self, sample: Sample, cluster: &mut Cluster, lenses: &Lenses) {
        let (at, master) = (sample.at, || String::from("master"));
        match &sample.data {
            SampleData::Status(Err(error)) if cluster.status.failure.is_none() => {
                self.note(at, master(), format!("stopped answering: {error}"))
            }
            SampleData::Status(Ok(status)) if cluster.status.as_of.is_some() => {
                self.note_status_changes(at, status, cluster)
            }
            SampleData::Procedures(Ok(procedures)) => {
                for procedure in
                    procedures.running.iter().filter(|running| running.parent.is_none())
                {
                    if self.seen_procedures.insert(procedure.id) {
                        self.note(
                            at,
                            master(),
                            format!("running procedure {} ({})", procedure.id, procedure.kind),
                        );
                    }
                }
            }
            SampleData::Server(address, ServerData::CallLog(Ok(calls))) => {
                let server = cluster.servers.get(address);
                for call in calls {
                    let key = (address.clone(), call.started_ms, call.client.clone());
                    self.slow_calls.entry(key).or_insert_with(|| {
                        let view = call.region.and_then(|key| server?.region(key));
                        let region = view.map(|view| lenses.describe_region(&view.region));
                        SlowCall { call: call.clone(), region: region.unwrap_or_default() }
                    });
                }
            }
            _ => {}
        }
        cluster.apply(sample);
    }

    fn note_status_changes(&mut self, at: UnixTime, status: &ClusterStatus, cluster: &Cluster) {
        let before = &cluster.status.value;
        match &status.master {
            Some(master)
                if before.master.as_ref().is_none_or(|old| old.start_code != master.start_code) =>
            {
                self.note(
                    at,
                    "master".into(),
                    format!("a new master is active on {}", master.address),
                )
            }
            _ if cluster.status.failure.is_some() => {
                self.note(at, "master".into(), "answers again")
            }
            _ => {}
        }
        if let Some((was_on, is_on)) = before.is_balancer_on.zip(status.is_balancer_on)
            && was_on != is_on
        {
            let text = format!("the balancer was switched {}", if is_on { "on" } else { "off" });
            self.note(at, "master".into(), text);
        }
        if let Some((old, new)) =
            before.drained_servers.as_ref().zip(status.drained_servers.as_ref())
        {
            for (list, other, text) in [(new, old, "drained"), (old, new, "no longer drained")] {
                for address in list.iter().filter(|address| !other.contains(address)) {
                    self.note(at, cluster.label(address), text);
                }
            }
        }
    }

    fn add_second(&mut self, cluster: &Cluster, lenses: &Lenses) {
        let last_second = self.points.last().map(|point| point.at);
        for server in cluster.servers.values() {
            let throttled = |ago| server.metric_history.get(Metric::Throttled, ago);
            if throttled(0) > Some(0.0) && throttled(1) == Some(0.0) {
                let rate = Metric::Throttled.format_value(throttled(0));
                self.note(
                    cluster.now,
                    server.label.clone(),
                    format!("/jmx, up to 20 s late, showed that a throttle had begun to refuse calls ({rate})"),
                );
            }
            let events = server
                .events
                .iter()
                .filter(|event| Some(event.at) > last_second && !event.kind.is_arrival_of_a_move());
            self.happenings.extend(events.map(|event| Happening {
                at: event.at,
                server: server.label.clone(),
                text: event.describe(server, cluster, lenses),
                is_routine: matches!(event.kind, EventKind::Compacted(_)),
            }));
        }
        let points = cluster.servers.values().map(|server| Point::now(server, cluster.now));
        self.points.push(
            points.fold(Point { at: cluster.now, ..Point::default() }, Point::greatest_of_each),
        );
    }
}
