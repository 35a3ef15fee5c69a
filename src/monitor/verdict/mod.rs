//! Finds the most likely cause when a server is slow or has stopped answering.

mod cause;
mod evidence;
mod rules;
mod stall;
#[cfg(test)]
mod tests;
mod wording;

use std::sync::Arc;
use std::time::Duration;

pub use cause::Cause;
use stall::StallTimes;
use wording::{Phrase, Wording};

use super::caller::Caller;
use super::{Cluster, RegionView, Server, UnixTime};
use crate::client::TableName;
use crate::client::admin::RegionKey;
use crate::lens::Lenses;

/// A new verdict is followed for this long, so that its remedy rests on measured rates.
const SETTLING_TIME: Duration = Duration::from_millis(1500);
/// The regions' rates show a load once its verdict has lasted this long.
const RATES_DELAY: Duration = Duration::from_millis(3500);

/// The cause of a server's trouble, and what was seen of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    pub cause: Cause,
    /// What was seen, in the words of the commands' released output, which must not change.
    pub finding: String,
    /// What was seen, in the words for a reader.
    wording: Wording,
    /// The table at fault. It can be known without a region, as when scans run all over it.
    pub table: Option<TableName>,
    /// The region of that table that is at fault.
    pub region: Option<RegionKey>,
    /// Whose calls the verdict rests on, with the one that holds the most handlers first. It is
    /// empty if the running calls could not be read.
    pub callers: Vec<Caller>,
}

impl Verdict {
    fn new(cause: Cause, finding: impl Into<String>) -> Self {
        let finding = finding.into();
        let wording = Phrase::from(finding.as_str()).into();
        Self { cause, finding, wording, region: None, table: None, callers: Vec::new() }
    }

    fn worded(self, wording: impl Into<Wording>) -> Self {
        Self { wording: wording.into(), ..self }
    }

    /// Returns the cause and what was seen as one line for a reader. It has no filter and no
    /// scan's range; those are in [`Self::callers`].
    pub fn describe(&self, lenses: &Lenses) -> String {
        format!("{}: {}", self.cause.describe(), self.wording.to_text(lenses))
    }

    /// Returns the region at fault, if there is one and the cluster still has it.
    pub fn find_region<'a>(&self, cluster: &'a Cluster) -> Option<&'a Arc<RegionView>> {
        cluster.region(self.table.as_ref()?, self.region?)
    }

    /// Returns the cause and the finding as one line of machine-readable output.
    pub fn summary(&self) -> String {
        format!("{}: {}", self.cause.name(), self.finding)
    }
}

/// A verdict, and the time during which the server had one.
#[derive(Debug, Clone)]
pub struct Incident {
    pub verdict: Verdict,
    pub since: UnixTime,
    pub until: UnixTime,
    /// The value of [`Cluster::ticks`] at `until`.
    pub last_tick: u64,
}

impl Incident {
    /// Whether the cause is a load, and its region may still be found. In a stall's first seconds
    /// the rates do not show it yet, and a remedy would aim at another.
    pub fn awaits_region(&self) -> bool {
        matches!(self.verdict.cause, Cause::HeavyScans | Cause::HotRow | Cause::HotRegion)
            && self.verdict.region.is_none()
            && self.until.since(self.since) < RATES_DELAY
    }
}

/// One server's verdict, and what is carried over from second to second to reach it.
#[derive(Debug, Clone, Default)]
pub struct VerdictState {
    stall: StallTimes,
    /// The current incident, or else the last one.
    pub incident: Option<Incident>,
    is_ongoing: bool,
}

impl VerdictState {
    /// Returns the verdict, if an incident is going on now.
    pub fn verdict(&self) -> Option<&Verdict> {
        self.incident.as_ref().filter(|_| self.is_ongoing).map(|incident| &incident.verdict)
    }
}

/// Whether a server looks troubled but has no verdict yet, so that a few more seconds may give one.
pub fn is_pending(server: &Server, now: UnixTime) -> bool {
    let is_troubled = match server.is_stale() {
        true => server.is_dead || server.queues.probe_failure.is_some(),
        false => server.queues.is_backed_up() || StallTimes::default().next(server, now).is_slow(),
    };
    is_troubled && server.verdict_state.verdict().is_none()
}

/// Whether a server's verdict is pending, or so new that its region, its user or its rates may be
/// missing. It is then too early to suggest a remedy.
pub fn is_unsettled(server: &Server, now: UnixTime) -> bool {
    let state = &server.verdict_state;
    let incident = state.incident.as_ref().filter(|_| state.is_ongoing && !server.is_stale());
    is_pending(server, now)
        || incident.is_some_and(|incident| {
            incident.awaits_region() || incident.until.since(incident.since) < SETTLING_TIME
        })
}

/// Updates every server's verdict. It is called once a second.
pub(super) fn update_verdicts(cluster: &mut Cluster) {
    let (now, last_tick) = (cluster.now, cluster.ticks);
    let master = cluster.master.iter_mut().map(|(_, master)| master);
    let mut servers: Vec<&mut Server> = cluster.servers.values_mut().chain(master).collect();
    for server in &mut servers {
        server.verdict_state.stall = server.verdict_state.stall.next(server, now);
    }
    let stalled_servers =
        servers.iter().filter(|server| server.verdict_state.stall.is_stalled()).count();
    for server in servers {
        let verdict = rules::find_verdict(server, now, stalled_servers, &cluster.memstore_limits);
        let state = &mut server.verdict_state;
        let was_ongoing = std::mem::replace(&mut state.is_ongoing, verdict.is_some());
        if let Some(verdict) = verdict {
            let since = state
                .incident
                .as_ref()
                .filter(|_| was_ongoing)
                .map_or(now, |incident| incident.since);
            state.incident = Some(Incident { verdict, since, until: now, last_tick });
        }
    }
}
