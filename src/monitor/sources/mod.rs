//! The tasks that sample a cluster. No task waits for another, so a dead server holds up nothing
//! else.

pub mod configuration;
mod http;
mod jmx;
mod master;
mod probe;
mod request;
pub mod row_sampler;
mod scheduler;
mod server_sampler;
mod settings;
pub mod source_check;
mod status_page;
mod web;
mod web_sampler;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, mpsc, watch};
use tokio::time::{MissedTickBehavior, interval};
use tokio_util::task::AbortOnDropHandle;

pub(super) use scheduler::{ExecutorKind, PoolLimits, QueueType};
pub use settings::ServerSettings;

use super::{Sample, SampleData, UnixTime};
use crate::client::{Client, ServerAddress};
use crate::config::SourceSwitches;

/// The time between two ticks, and between two reads of a live source.
const INTERVAL: Duration = Duration::from_secs(1);
/// The deadline of a read. It is short so that a failure shows promptly, and the next read is the
/// retry.
const DEADLINE: Duration = Duration::from_secs(5);
/// How many of the slowest servers are read every second, besides the one in focus.
const WORST_SERVERS: usize = 5;
/// Above this many servers, their reads begin together at multiples of [`WAKE_UP_INTERVAL`]. Waking
/// the process costs more than a read does.
pub const MANY_SERVERS: usize = 50;
const WAKE_UP_INTERVAL: Duration = Duration::from_millis(100);
/// Above this many servers, those that are quiet and not in focus are read half as often.
const VERY_MANY_SERVERS: usize = 200;
const ROUTINE_READS_AT_ONCE: usize = 16;
/// How many samples can wait to be received. Further ones are dropped.
const MAX_PENDING_SAMPLES: usize = 1 << 16;

/// What the user is looking at. The costlier sources are read only for that.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Interest {
    /// The server in focus. It is read every second, even when it is idle.
    pub server: Option<ServerAddress>,
    /// Whether the running calls of every server are wanted.
    pub all_calls: bool,
    /// Whether the users of the running calls are wanted, which the slow log can tell.
    pub users: bool,
    /// Whether procedures, locks, and the logs of slow and large calls are wanted.
    pub health: bool,
    /// Whether the sampling runs for months. The queues that no probe measures are then watched
    /// through the running calls alone while they are quiet, which costs a server less.
    pub is_unattended: bool,
}

/// Samples a cluster in background tasks until it is dropped.
pub struct Sampler {
    shared: Arc<SamplerState>,
    samples: mpsc::Receiver<Sample>,
    _tasks: [AbortOnDropHandle<()>; 6],
}

/// What the sampling tasks share.
struct SamplerState {
    client: Client,
    started: Instant,
    sources: SourceSwitches,
    interest: watch::Sender<Interest>,
    /// Limits the reads of servers that are neither in focus nor among the slowest.
    routine_reads: Semaphore,
    server_count: AtomicUsize,
    /// The wait of each server that looks slow or busy.
    slow_servers: Mutex<HashMap<ServerAddress, Duration>>,
    /// Wakes the task that reads `hbase:meta`.
    regions_moved: Notify,
    /// Wakes the task that reads the server groups.
    groups_may_have_changed: Notify,
    /// Wakes the task that reads the tables' limits on a memstore.
    writes_were_refused: Notify,
    samples: mpsc::Sender<Sample>,
}

impl Sampler {
    pub fn start(client: &Client, sources: SourceSwitches, interest: Interest) -> Self {
        let (sender, samples) = mpsc::channel(MAX_PENDING_SAMPLES);
        let shared = Arc::new(SamplerState {
            client: client.with_deadline(DEADLINE),
            started: Instant::now(),
            sources,
            interest: watch::Sender::new(interest),
            routine_reads: Semaphore::new(ROUTINE_READS_AT_ONCE),
            server_count: AtomicUsize::new(0),
            slow_servers: Mutex::default(),
            regions_moved: Notify::new(),
            groups_may_have_changed: Notify::new(),
            writes_were_refused: Notify::new(),
            samples: sender,
        });
        let tasks = [
            spawn(master::poll_status(shared.clone())),
            spawn(master::poll_catalog(shared.clone())),
            spawn(master::poll_procedures(shared.clone())),
            spawn(master::poll_groups(shared.clone())),
            spawn(master::poll_memstore_limits(shared.clone())),
            spawn(send_ticks(shared.clone())),
        ];
        Self { shared, samples, _tasks: tasks }
    }

    pub fn set_interest(&self, interest: Interest) {
        self.shared
            .interest
            .send_if_modified(|current| std::mem::replace(current, interest) != *current);
    }

    /// Has `hbase:meta` and the server groups read again soon, for example after a table was dropped.
    pub fn refresh_catalog(&self) {
        self.shared.regions_moved.notify_one();
        self.shared.groups_may_have_changed.notify_one();
    }

    pub fn running_for(&self) -> Duration {
        self.shared.started.elapsed()
    }

    pub async fn next(&mut self) -> Option<Sample> {
        self.samples.recv().await
    }

    /// Returns the samples that have arrived, without waiting for any.
    pub fn take_arrived(&mut self) -> Vec<Sample> {
        std::iter::from_fn(|| self.samples.try_recv().ok()).collect()
    }
}

fn spawn(task: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(task))
}

/// Returns the period changed by up to a tenth either way, so that reads which began together drift
/// apart.
fn jittered(period: Duration) -> Duration {
    period.mul_f64(0.9 + fastrand::f64() / 5.0)
}

impl SamplerState {
    fn send(&self, data: SampleData) {
        let _ = self.samples.try_send(Sample { at: UnixTime::now(), data });
    }

    fn has_many_servers(&self) -> bool {
        self.server_count.load(Ordering::Relaxed) > MANY_SERVERS
    }

    /// Whether a server is read half as often as usual for as long as it is quiet.
    fn is_read_less(&self, server: &ServerAddress) -> bool {
        self.server_count.load(Ordering::Relaxed) > VERY_MANY_SERVERS
            && self.interest.borrow().server.as_ref() != Some(server)
    }

    /// Returns when to begin a read that is due at this time.
    fn wake_up_time(&self, due: Instant) -> tokio::time::Instant {
        if !self.has_many_servers() {
            return due.into();
        }
        let intervals = (due - self.started).div_duration_f64(WAKE_UP_INTERVAL).round();
        (self.started + WAKE_UP_INTERVAL.mul_f64(intervals)).into()
    }

    /// Records a server's wait, or with `None` that it no longer looks slow. Returns whether it is
    /// among the [`WORST_SERVERS`].
    fn update_slow_server(&self, server: &ServerAddress, wait: Option<Duration>) -> bool {
        let mut slow_servers = self.slow_servers.lock();
        let Some(wait) = wait else {
            slow_servers.remove(server);
            return false;
        };
        slow_servers.insert(server.clone(), wait);
        let mut worse = slow_servers
            .iter()
            .filter(|&(other, &other_wait)| (other_wait, other) > (wait, server));
        worse.nth(WORST_SERVERS - 1).is_none()
    }

    async fn wait_until_health_is_wanted(&self) {
        let _ = self.interest.subscribe().wait_for(|interest| interest.health).await;
    }
}

async fn send_ticks(shared: Arc<SamplerState>) {
    let mut seconds = interval(INTERVAL);
    seconds.set_missed_tick_behavior(MissedTickBehavior::Skip);
    loop {
        seconds.tick().await;
        shared.send(SampleData::Tick);
    }
}
