//! Watches a cluster while nobody is looking: records each incident, tells a program of it, and
//! serves metrics. Disks, programs and scrapers are each kept apart from the sampling, so that none
//! can hold it up.

mod exporter;
mod facts;
mod metrics;
mod program;
mod recorder;

use std::sync::Arc;
use std::time::Duration;

pub use exporter::{DEFAULT_PORT, parse_listen_address, serve_metrics};
pub use facts::IncidentEvent;
use metrics::RecentImpacts;
use parking_lot::Mutex;
pub use program::Program;
pub use recorder::IncidentRecorder;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::client::Client;
use crate::config::SourceSwitches;
use crate::incident::IncidentTracker;
use crate::monitor::{Cluster, Interest, SampleData, Sampler, UnixTime};

/// What the watcher knows, which is also what its metrics show.
pub struct WatchState {
    cluster: Cluster,
    tracker: IncidentTracker,
    last_incident_began: Option<UnixTime>,
    recent_impacts: RecentImpacts,
}

impl WatchState {
    pub fn new(quiet_time: Duration) -> Arc<Mutex<Self>> {
        let (cluster, tracker) = (Cluster::default(), IncidentTracker::new(quiet_time));
        Arc::new(Mutex::new(Self {
            cluster,
            tracker,
            last_incident_began: None,
            recent_impacts: RecentImpacts::default(),
        }))
    }
}

/// Samples the cluster until `stop` is cancelled, and sends an event when an incident begins or ends.
pub async fn watch(
    client: &Client,
    sources: SourceSwitches,
    state: &Mutex<WatchState>,
    recorder: &mut IncidentRecorder,
    events: mpsc::Sender<IncidentEvent>,
    stop: &CancellationToken,
) {
    // The procedures, and the slow logs of servers that are not backed up, are read only during an incident.
    let interest = |health| Interest { health, is_unattended: true, ..Interest::default() };
    let (mut sampler, mut second) = (Sampler::start(client, sources, interest(false)), Vec::new());
    while let Some(sample) = sampler.next().await {
        let sample = sample.without_request_parameters();
        let (is_tick, mut state) = (matches!(sample.data, SampleData::Tick), state.lock());
        second.push(sample.clone());
        state.cluster.apply(sample);
        if !is_tick {
            continue;
        }
        let WatchState { cluster, tracker, last_incident_began, recent_impacts } = &mut *state;
        recent_impacts.add_second(cluster);
        let mut changes = Vec::from_iter(tracker.observe(cluster));
        let ongoing = tracker.current.as_ref().map(|incident| incident.began);
        *last_incident_began = ongoing.or(*last_incident_began);
        let is_stopping = stop.is_cancelled();
        if is_stopping {
            changes.extend(tracker.interrupt());
        }
        sampler.set_interest(interest(ongoing.is_some()));
        recorder.add_second(std::mem::take(&mut second), ongoing);
        for (phase, incident) in changes {
            let recording = recorder.sync(incident.began);
            // The queue fills only if nobody reads the output, and sampling must go on even then.
            let _ = events.try_send(IncidentEvent { phase, incident, recording });
        }
        if is_stopping {
            return;
        }
    }
}
