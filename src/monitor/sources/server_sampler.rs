//! Samples one server: decides how often it is read, and reads the sources that use RPC.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep, timeout_at};

use super::probe::Probe;
use super::web_sampler::WebSampler;
use super::{INTERVAL, Interest, SamplerState, ServerSettings, jittered};
use crate::client::ServerAddress;
use crate::client::admin::ServerRole;
use crate::monitor::queues::{NOTICEABLE_WAIT, ProbeFailure};
use crate::monitor::{SampleData, ServerData, Wait};

const CALL_LOG_INTERVAL: Duration = Duration::from_secs(10);
/// The slow log names a backed-up server's callers, so the worst few are read this often.
const BUSY_CALL_LOG_INTERVAL: Duration = Duration::from_secs(3);
/// A shorter wait in the priority pool is attributed to the network or the CPU.
const NOTICEABLE_PRIORITY_WAIT: Duration = Duration::from_millis(400);

pub(super) struct ServerSampler {
    pub shared: Arc<SamplerState>,
    pub server: ServerAddress,
    pub role: ServerRole,
    pub recent_load: Mutex<RecentLoad>,
    /// Whether a probe shows a noticeable wait. A change wakes the other sources at once.
    pub is_slow: watch::Sender<bool>,
    /// Whether the server is slow or busy. The loads and the slow log are read when it becomes so.
    is_loaded: watch::Sender<bool>,
}

/// What the latest samples showed, which decides how often the server is read next.
#[derive(Default)]
pub(super) struct RecentLoad {
    wait: Duration,
    priority_wait: Duration,
    /// Whether the last read found waiting calls or many busy handlers. The server is then read
    /// again soon, so that the screen does not show it busy for longer than it is.
    pub is_busy: bool,
    pub settings: Option<Arc<ServerSettings>>,
}

impl ServerSampler {
    pub fn new(shared: Arc<SamplerState>, server: ServerAddress, role: ServerRole) -> Self {
        Self {
            shared,
            server,
            role,
            recent_load: Mutex::default(),
            is_slow: watch::Sender::new(false),
            is_loaded: watch::Sender::new(false),
        }
    }

    pub async fn run(self, web_port: Option<u16>, hbase_version: String) {
        let Self { shared, server, role, .. } = &self;
        let report = &|data| self.handle_probe_result(data);
        let probe = Probe { shared, server, role: *role, report };
        let (sources, has_regions) = (shared.sources, *role == ServerRole::RegionServer);
        tokio::join!(
            WebSampler::new(&self, web_port, hbase_version).run(),
            OptionFuture::from(sources.probe.then(|| probe.run())),
            OptionFuture::from((sources.region_loads && has_regions).then(|| self.poll_loads())),
            OptionFuture::from((sources.call_log && has_regions).then(|| self.poll_call_log())),
        );
    }

    pub fn send(&self, data: ServerData) {
        self.shared.send(SampleData::Server(self.server.clone(), data));
    }

    fn handle_probe_result(&self, data: ServerData) {
        let mut recent_load = self.recent_load.lock();
        match &data {
            ServerData::Wait(wait) => recent_load.wait = wait.duration_or_max(),
            ServerData::PriorityWait(wait) => {
                let is_noise = Wait::duration_or_max(*wait) < NOTICEABLE_PRIORITY_WAIT;
                recent_load.priority_wait =
                    if is_noise { Duration::ZERO } else { wait.duration_or_max() };
            }
            // The web port shows whether the server is paused or both of its pools are full, so it
            // is worth reading. It is given the lowest noticeable wait, so that it ranks behind
            // every slow server that answers.
            ServerData::ProbeFailed(ProbeFailure::Unanswered(_)) => {
                recent_load.wait = NOTICEABLE_WAIT
            }
            _ => (recent_load.wait, recent_load.priority_wait) = Default::default(),
        }
        let is_slow = recent_load.wait.max(recent_load.priority_wait) >= NOTICEABLE_WAIT;
        drop(recent_load);
        self.send(data);
        self.is_slow.send_if_modified(|was| std::mem::replace(was, is_slow) != is_slow);
        self.update_is_loaded();
    }

    /// Returns whether the server is slow or busy, and wakes the sources that wait for that.
    pub fn update_is_loaded(&self) -> bool {
        let is_loaded = *self.is_slow.borrow() || self.recent_load.lock().is_busy;
        self.is_loaded.send_if_modified(|was| std::mem::replace(was, is_loaded) != is_loaded);
        is_loaded
    }

    /// Whether calls can wait in a queue of the server that the probe does not pass through.
    pub fn has_unprobed_queues(&self) -> bool {
        self.recent_load.lock().settings.as_deref().is_some_and(ServerSettings::has_unprobed_queues)
    }

    /// Whether the server is one of the slowest few, which are read every second even when they are
    /// not in focus.
    pub fn is_among_worst(&self) -> bool {
        let needs_status_page =
            self.has_unprobed_queues() && !self.shared.interest.borrow().is_unattended;
        let recent_load = self.recent_load.lock();
        let wait = recent_load.wait.max(recent_load.priority_wait);
        let needs_close_watch = wait >= NOTICEABLE_WAIT || recent_load.is_busy || needs_status_page;
        // The probe does not measure a busy write queue, so a busy server is given at least a
        // noticeable wait, which ranks it above the idle ones.
        let urgency = if recent_load.is_busy { wait.max(NOTICEABLE_WAIT) } else { wait };
        self.shared.update_slow_server(&self.server, needs_close_watch.then_some(urgency))
    }

    /// Reads region loads from the server while it is slow. The master's are too old to show which
    /// region has just become hot.
    async fn poll_loads(&self) {
        let mut is_loaded = self.is_loaded.subscribe();
        loop {
            let _ = is_loaded.wait_for(|is_loaded| *is_loaded).await;
            let started = Instant::now();
            if self.is_among_worst()
                && let Ok(loads) = self.shared.client.region_loads(&self.server, None).await
            {
                self.send(ServerData::Loads(loads));
            }
            sleep(jittered(INTERVAL).max(started.elapsed() * 2)).await;
        }
    }

    /// Reads the slow log while it is shown, or while it can name the users of calls that matter.
    async fn poll_call_log(&self) {
        let mut interest = self.shared.interest.subscribe();
        let is_wanted = |interest: &Interest| {
            let shows_calls = interest.all_calls || interest.server.as_ref() == Some(&self.server);
            let is_too_costly = interest.is_unattended && self.shared.has_many_servers();
            (interest.health && !is_too_costly) || (interest.users && shows_calls)
        };
        let (mut is_loaded, mut last_read) = (self.is_loaded.subscribe(), None::<Instant>);
        loop {
            tokio::select! {
                _ = async { interest.wait_for(is_wanted).await.map(drop) } => {}
                _ = async { is_loaded.wait_for(|is_loaded| *is_loaded).await.map(drop) } => {}
            }
            let settings = self.recent_load.lock().settings.clone();
            let is_kept = settings.is_none_or(|settings| settings.keeps_call_log);
            let is_backed_up = *is_loaded.borrow() && self.is_among_worst();
            let period = if is_backed_up { BUSY_CALL_LOG_INTERVAL } else { CALL_LOG_INTERVAL };
            let is_due = last_read.is_none_or(|at| at.elapsed() >= period);
            let is_shown = is_wanted(&interest.borrow_and_update());
            if is_kept && is_due && (is_shown || is_backed_up) {
                let _permit = self.shared.routine_reads.acquire().await;
                self.send(ServerData::CallLog(self.shared.client.logged_calls(&self.server).await));
                last_read = Some(Instant::now());
            }
            let due = self.shared.wake_up_time(Instant::now() + jittered(INTERVAL));
            let _ = timeout_at(due, interest.changed()).await;
        }
    }
}
