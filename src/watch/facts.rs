//! What `spyhop watch` says of an incident, in its output and to the program of `--run`. Scripts
//! depend on the names of these fields.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::recorder::Recorded;
use crate::incident::{ClusterIncident, Phase, Trouble};
use crate::lens::Lenses;
use crate::lens::units::{format_age, format_count};
use crate::monitor::UnixTime;
use crate::transfer::Record;

/// An event waits this long for its recording to reach the disk, and is then told without it.
const RECORDING_DEADLINE: Duration = Duration::from_secs(3);
const MAX_CALLERS: usize = 5;

fn event_name(phase: &Phase) -> &'static str {
    match phase {
        Phase::Began => "begin",
        Phase::Spread(_) => "spread",
        Phase::Ended => "end",
        Phase::Interrupted => "interrupted",
    }
}

pub struct IncidentEvent {
    pub(super) phase: Phase,
    pub(super) incident: ClusterIncident,
    pub(super) recording: oneshot::Receiver<Recorded>,
}

impl IncidentEvent {
    /// Waits for the recording. Returns the facts, and why the recording is incomplete if it is.
    pub async fn into_record(
        self,
        cluster_name: &str,
        lenses: &Lenses,
    ) -> (Record, Option<String>) {
        let Self { phase, incident, recording } = self;
        let recorded = tokio::time::timeout(RECORDING_DEADLINE, recording).await;
        let Recorded { files, failure } =
            recorded.ok().and_then(Result::ok).unwrap_or_else(Recorded::too_slow);
        let files: Vec<_> = files.iter().map(|path| path.display().to_string()).collect();
        let (troubles, now) = (incident.main_troubles(), UnixTime::now());
        let main = match &phase {
            Phase::Spread(servers) => troubles.iter().find(|trouble| {
                servers.contains(&trouble.server) && trouble.until == incident.until
            }),
            _ => troubles.first(),
        };
        let verdict = main.map(|main| format!("{}: {}", main.label, main.verdict.describe(lenses)));
        let summary = match &phase {
            Phase::Spread(servers) if servers.len() > 1 => format!(
                "{}; it has also reached {}",
                verdict.unwrap_or_default(),
                format_count(servers.len() - 1, "other server")
            ),
            Phase::Began | Phase::Spread(_) => verdict.unwrap_or_default(),
            Phase::Ended | Phase::Interrupted => {
                let wait = incident
                    .peak
                    .wait
                    .map(|_| format!(", longest wait {}", incident.peak.format_wait()));
                format!(
                    "{} for {}{}",
                    incident.title(),
                    format_age(incident.duration()),
                    wait.unwrap_or_default()
                )
            }
        };
        let record = Record::default()
            .machine_field("time_ms", now.0)
            .table_column("time (UTC)", now.format("%Y-%m-%d %H:%M:%S"))
            .field("event", event_name(&phase))
            .machine_field("cluster", cluster_name)
            .machine_field("began_ms", incident.began.0)
            .machine_field("ended_ms", (phase == Phase::Ended).then_some(incident.until.0))
            .machine_field("server", main.map(|main| main.server.to_string()))
            .machine_field("cause", main.map(|main| main.verdict.cause.name()))
            .machine_field("max_wait_ms", incident.peak.wait.map(|wait| wait.as_millis() as u64))
            .machine_field("max_queue", incident.peak.queued_calls)
            .field("recording", files.first().cloned())
            .field("summary", summary)
            .json_field("recording_parts", files)
            .json_field("recording_error", failure.clone())
            .json_field("verdicts", Vec::from_iter(troubles.into_iter().map(to_json)));
        (record, failure)
    }
}

fn to_json(Trouble { server, verdict, since, until, seconds, .. }: &Trouble) -> Value {
    let callers = verdict.callers.iter().take(MAX_CALLERS).map(|caller| {
        json!({
            "user": caller.user.as_ref().and_then(|user| user.only_name()),
            "user_source": caller.user.as_ref().map(|user| user.source.name()),
            "address": caller.address,
            "handlers": (caller.handlers * 10.0).round() / 10.0,
        })
    });
    json!({
        "server": server.to_string(),
        "cause": verdict.cause.name(),
        "verdict": verdict.summary(),
        "since_ms": since.0,
        "until_ms": until.0,
        "seconds": seconds,
        "table": verdict.table.as_ref().map(|table| table.as_str()),
        "callers": Vec::from_iter(callers),
        "remedy": verdict.cause.remedy(),
    })
}
