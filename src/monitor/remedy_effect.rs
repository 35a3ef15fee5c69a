//! Compares a server's queue before and after a remedy, and says whether the remedy helped.

use std::time::Duration;

use super::{Cluster, HISTORY_LEN, Metric, Server, UnixTime, Wait};
use crate::client::ServerAddress;

/// The queue and the wait are the medians of this many seconds, because single samples are noisy.
const WINDOW_SECONDS: usize = 5;
const WINDOW: Duration = Duration::from_secs(WINDOW_SECONDS as u64);
/// A remedy that has had no effect after this time has not helped. It is also enough for the count
/// of throttled calls, which the servers cache.
const SETTLING_TIME: Duration = Duration::from_secs(30);
/// By default a server can take ten minutes to pick a throttle up.
const THROTTLE_PICK_UP_TIME: Duration = Duration::from_secs(630);

#[derive(Debug, Clone, Copy, PartialEq)]
struct QueueState {
    queued: Option<f64>,
    wait_ms: Option<f64>,
}

/// A remedy's server, and its state before the remedy.
#[derive(Debug, Clone)]
pub struct RemedyEffect {
    server: ServerAddress,
    before: QueueState,
    /// For a throttle, how many calls each second were being throttled already.
    throttled_before: Option<f64>,
    /// The servers that had a verdict or a queue before the remedy.
    troubled_before: Vec<ServerAddress>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Judgement {
    /// It is too early to say.
    Open,
    Helped,
    /// The trouble is less, or has gone elsewhere, or may have ended by itself.
    Doubtful,
    NoHelp,
}

pub struct Assessment {
    pub judgement: Judgement,
    /// Whether waiting longer is unlikely to change the text.
    pub is_final: bool,
    pub text: String,
}

impl QueueState {
    fn of(server: &Server, seconds_ago: usize) -> Self {
        let median = |metric| {
            let seconds = seconds_ago..seconds_ago + WINDOW_SECONDS;
            let mut values: Vec<_> =
                seconds.filter_map(|ago| server.metric_history.get(metric, ago)).collect();
            values.sort_by(f64::total_cmp);
            values.get(values.len() / 2).copied()
        };
        Self { queued: median(Metric::GeneralQueue), wait_ms: median(Metric::Wait) }
    }

    fn is_backed_up(self) -> bool {
        let is_noticeable =
            |millis: f64| Wait::Measured(Duration::from_millis(millis as u64)).is_noticeable();
        self.queued > Some(0.0) || self.wait_ms.is_some_and(is_noticeable)
    }

    fn is_half_of(self, before: Self) -> bool {
        let pairs = [self.queued.zip(before.queued), self.wait_ms.zip(before.wait_ms)];
        before.is_backed_up()
            && pairs.iter().any(Option::is_some)
            && pairs.iter().flatten().all(|(now, before)| now * 2.0 <= *before)
    }
}

/// Whether the server has had a verdict in the last few seconds, or is backed up.
fn is_troubled(server: &Server, now: UnixTime) -> bool {
    let incident = server.verdict_state.incident.as_ref();
    incident.is_some_and(|incident| now.since(incident.until) < WINDOW)
        || QueueState::of(server, 0).is_backed_up()
}

impl RemedyEffect {
    /// Notes the server's state just before a remedy is applied.
    pub fn before(address: &ServerAddress, is_throttle: bool, cluster: &Cluster) -> Option<Self> {
        let server = cluster.server_or_master(address)?;
        let troubled =
            cluster.servers_and_master().filter(|(_, server)| is_troubled(server, cluster.now));
        Some(Self {
            server: address.clone(),
            before: QueueState::of(server, 0),
            throttled_before: is_throttle
                .then(|| server.metric_history.get(Metric::Throttled, 0).unwrap_or(0.0)),
            troubled_before: troubled.map(|(address, _)| address.clone()).collect(),
        })
    }

    /// Returns a server that has got a verdict since the remedy, and had no trouble before.
    fn newly_troubled<'a>(&self, cluster: &'a Cluster) -> Option<&'a Server> {
        let mut others =
            cluster.servers.iter().filter(|(address, _)| !self.troubled_before.contains(address));
        others.find_map(|(_, server)| server.verdict_state.verdict().map(|_| server))
    }

    /// For a throttle, returns whether throttling has been seen, if the server counts it, and a
    /// sentence that says so.
    fn throttling(&self, server: &Server, elapsed: Duration) -> Option<(Option<bool>, String)> {
        let before = self.throttled_before?;
        let seconds = (elapsed.as_secs() as usize).clamp(1, HISTORY_LEN);
        let most = server.metric_history.series(Metric::Throttled, 1, seconds).pop().flatten();
        Some(match most {
            Some(rate) if rate > before => (
                Some(true),
                format!("Throttling seen: up to {} refused.", Metric::Throttled.format_value(most)),
            ),
            None if elapsed >= SETTLING_TIME => {
                (None, "The server does not say whether it throttles.".into())
            }
            _ if before > 0.0 => {
                (Some(false), "No more throttling than before has been seen.".into())
            }
            _ => (Some(false), "No throttling has been seen yet.".into()),
        })
    }

    /// Judges a remedy that was finished at `applied_at`.
    pub fn assess(&self, applied_at: UnixTime, cluster: &Cluster) -> Option<Assessment> {
        let (server, elapsed) =
            (cluster.server_or_master(&self.server)?, cluster.now.since(applied_at));
        let (now, throttling) = (QueueState::of(server, 0), self.throttling(server, elapsed));
        let is_settled = elapsed >= SETTLING_TIME;
        let is_seen = throttling.as_ref().map_or(Some(true), |(is_seen, _)| *is_seen);
        let (judgement, is_final, words) = if !self.troubled_before.contains(&self.server) {
            (Judgement::Doubtful, true, "It was not in trouble just before".into())
        } else if elapsed < WINDOW {
            (Judgement::Open, false, "Watching whether it helps".into())
        } else if server.is_stale() {
            (Judgement::Doubtful, is_settled, "The server does not answer".into())
        } else if is_troubled(server, cluster.now) {
            let awaits_throttle = is_seen != Some(true) && elapsed < THROTTLE_PICK_UP_TIME;
            if !now.is_backed_up() && server.verdict_state.verdict().is_none() {
                (Judgement::Open, false, "Watching whether it stays calm".into())
            } else if now.is_half_of(self.before) {
                (Judgement::Doubtful, is_settled, "It has helped in part".into())
            } else if !is_settled || awaits_throttle {
                (Judgement::Open, false, "It has not helped yet".into())
            } else {
                (Judgement::NoHelp, true, "It has not helped".into())
            }
        } else if let Some(other) = self.newly_troubled(cluster) {
            (Judgement::Doubtful, true, format!("The trouble has moved to {}", other.label))
        } else {
            match is_seen {
                Some(true) => (Judgement::Helped, elapsed >= WINDOW * 2, "It helped".into()),
                Some(false) if is_settled => {
                    (Judgement::Doubtful, true, "The trouble is over, perhaps by itself".into())
                }
                _ => (Judgement::Helped, is_settled, "The trouble is over".to_owned()),
            }
        };
        let change = |metric: Metric, before, now| {
            format!("{} → {}", metric.format_value(before), metric.format_value(now))
        };
        let queue = change(Metric::GeneralQueue, self.before.queued, now.queued);
        let wait = change(Metric::Wait, self.before.wait_ms, now.wait_ms);
        let mut text = format!("{words}. On {}: queue {queue}, wait {wait}.", server.label);
        text.extend(throttling.map(|(_, sentence)| format!(" {sentence}")));
        Some(Assessment { judgement, is_final, text })
    }
}
