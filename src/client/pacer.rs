//! Slows work on many rows down while a server's queue is filling.
//!
//! A server that is in use gets the monitor's probe twice a second. While the probe has to wait,
//! the server gets one call at a time, with a pause before each.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, sleep};

use super::admin::ServerRole;
use super::{Client, RegionLocation, ServerAddress};

/// The first probe comes this long after the first call, so a short command sends none.
const PROBE_INTERVAL: Duration = Duration::from_millis(500);
/// A shorter wait can come from a busy processor alone.
const FILLING_WAIT: Duration = Duration::from_millis(100);
/// This is far below a scanner's lease.
const MAX_PAUSE: Duration = Duration::from_secs(2);
const MIN_PAUSE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(crate) struct Pacer {
    servers: Mutex<HashMap<ServerAddress, ServerPace>>,
    has_slowed_down: AtomicBool,
}

struct ServerPace {
    pause: Duration,
    /// When the next probe is due, or when the one in flight was sent.
    probe_at: Instant,
    is_probing: bool,
    last_call_at: Instant,
    only_call: Arc<tokio::sync::Mutex<()>>,
}

/// Returns the pause that follows `pause`, after a probe has waited this long.
fn next_pause(pause: Duration, wait: Duration) -> Duration {
    match pause / 4 {
        _ if wait >= FILLING_WAIT => (pause * 2).max(wait).min(MAX_PAUSE),
        shorter if shorter >= MIN_PAUSE => shorter,
        _ => Duration::ZERO,
    }
}

impl Pacer {
    /// Returns a server whose queue is holding the work up now.
    pub fn busy_server(&self) -> Option<ServerAddress> {
        let is_busy = |pace: &ServerPace| {
            !pace.pause.is_zero() && pace.last_call_at.elapsed() < MAX_PAUSE * 5
        };
        let servers = self.servers.lock();
        servers.iter().filter(|(_, pace)| is_busy(pace)).map(|(server, _)| server).min().cloned()
    }

    pub fn has_slowed_down(&self) -> bool {
        self.has_slowed_down.load(Ordering::Relaxed)
    }

    async fn probe(self: Arc<Self>, client: Client, server: ServerAddress) {
        let (started, role) = (Instant::now(), ServerRole::RegionServer);
        let general = async { (client.probe_general(&server, role).await, started.elapsed()) };
        let priority =
            async { client.probe_priority(&server, role).await.map(|()| started.elapsed()) };
        let wait = match tokio::join!(general, priority) {
            ((Ok(()), took), overhead) => took.saturating_sub(overhead.unwrap_or_default()),
            ((Err(error), _), _) if error.is_overload() => MAX_PAUSE,
            _ => started.elapsed(),
        };
        if let Some(pace) = self.servers.lock().get_mut(&server) {
            pace.pause = next_pause(pace.pause, wait);
            (pace.probe_at, pace.is_probing) = (Instant::now() + PROBE_INTERVAL, false);
        }
    }
}

impl Client {
    /// Returns a client whose scans and batches slow down as `pacer` says.
    pub(crate) fn with_pacer(&self, pacer: Arc<Pacer>) -> Self {
        Self { pacer: Some(pacer), ..self.clone() }
    }

    /// Waits until the region's server may be called. The result must be held during the call.
    pub(super) async fn wait_for_pace(
        &self,
        RegionLocation { region, server }: &RegionLocation,
    ) -> Option<OwnedMutexGuard<()>> {
        let pacer = self.pacer.as_ref().filter(|_| !region.table().is_system())?;
        let (pause, only_call) = {
            let (mut servers, now) = (pacer.servers.lock(), Instant::now());
            let pace = servers.entry(server.clone()).or_insert_with(|| ServerPace {
                pause: Duration::ZERO,
                probe_at: now + PROBE_INTERVAL,
                is_probing: false,
                last_call_at: now,
                only_call: Arc::default(),
            });
            pace.last_call_at = now;
            if pace.is_probing && now > pace.probe_at + PROBE_INTERVAL {
                pace.pause = pace.pause.max(now - pace.probe_at).min(MAX_PAUSE);
            } else if !pace.is_probing && now >= pace.probe_at {
                (pace.probe_at, pace.is_probing) = (now, true);
                tokio::spawn(pacer.clone().probe(self.clone(), server.clone()));
            }
            (Some(pace.pause).filter(|pause| !pause.is_zero())?, pace.only_call.clone())
        };
        pacer.has_slowed_down.store(true, Ordering::Relaxed);
        let guard = only_call.lock_owned().await;
        sleep(pause).await;
        Some(guard)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_grows_while_the_probe_waits_and_ends_soon_after() {
        let waits = [99, 150, 100, 100, 100, 5000, 0, 0, 0, 0].map(Duration::from_millis);
        let pauses = waits.iter().scan(Duration::ZERO, |pause, &wait| {
            *pause = next_pause(*pause, wait);
            Some(pause.as_millis())
        });
        assert_eq!(Vec::from_iter(pauses), [0, 150, 300, 600, 1200, 2000, 500, 125, 31, 0]);
    }
}
