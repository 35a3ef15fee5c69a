//! Samples one server's web port, with one request at a time.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio::time::timeout_at;

use super::server_sampler::ServerSampler;
use super::web::{Error, WebClient};
use super::{INTERVAL, Interest, ServerSettings, jittered, jmx, settings, status_page};
use crate::client::admin::ServerRole;
use crate::monitor::beans::{Attribute, Bean, DEFAULT_CACHE_PERIOD};
use crate::monitor::{PoolKind, ServerData};

const SETTINGS_RETRY: Duration = Duration::from_secs(30);
/// After `/jmx` has answered 403, it is not requested again for this long.
const JMX_REFUSAL_RETRY: Duration = Duration::from_secs(300);
/// The longest pause between reads of a port that keeps failing, on a server that is not in focus.
const MAX_PAUSE: Duration = Duration::from_secs(30);
/// When every server's calls are wanted, this many servers are asked each second.
const CALL_READS_PER_SECOND: usize = 50;
/// The list of running calls is read at no more than this rate. The server prints every running
/// request in full, so its cost grows with their size.
const CALL_BYTES_PER_SECOND: f64 = 1e6;
/// Unchanged beans are taken to be cached until they are this old. After that the server is taken
/// to be idle.
const MAX_CACHE_PERIOD: Duration = Duration::from_secs(60);

pub(super) struct WebSampler<'a> {
    sampler: &'a ServerSampler,
    web: WebClient,
    hbase_version: String,
    schedule: jmx::ReadSchedule,
    settings_due: Option<Instant>,
    server_beans_due: Instant,
    last_server_beans: Option<(Instant, Bean)>,
    /// When `/jmx` last answered 403, and that error. The depths then come from the status page.
    jmx_refusal: Option<(Instant, Error)>,
    depths_due: Instant,
    /// A large list of calls is followed by a pause, on any server.
    calls_due: Instant,
    /// On a large cluster, a server that is not watched closely waits for its turn too.
    routine_calls_due: Instant,
    /// When the running calls were last read. It is `None` after a break in reading them.
    calls_read_at: Option<Instant>,
}

impl<'a> WebSampler<'a> {
    pub fn new(sampler: &'a ServerSampler, port: Option<u16>, hbase_version: String) -> Self {
        Self {
            sampler,
            web: WebClient::new(&sampler.shared.client, &sampler.server, port),
            hbase_version,
            schedule: jmx::ReadSchedule::default(),
            settings_due: sampler.shared.sources.settings.then(Instant::now),
            server_beans_due: Instant::now(),
            last_server_beans: None,
            jmx_refusal: None,
            depths_due: Instant::now(),
            calls_due: Instant::now(),
            routine_calls_due: Instant::now(),
            calls_read_at: None,
        }
    }

    pub async fn run(mut self) {
        let (sampler, shared) = (self.sampler, &self.sampler.shared);
        let (mut interest, mut is_slow) =
            (shared.interest.subscribe(), sampler.is_slow.subscribe());
        let wanted = |interest: &Interest| {
            (interest.server.as_ref() == Some(&sampler.server), interest.all_calls)
        };
        let (mut is_first, mut failures) = (true, 0);
        loop {
            is_slow.mark_unchanged();
            let (in_focus, all_calls) = wanted(&interest.borrow_and_update());
            let is_unattended = interest.borrow().is_unattended;
            let wants_calls = all_calls
                || (is_unattended
                    && sampler.role == ServerRole::RegionServer
                    && sampler.has_unprobed_queues());
            let is_watched_closely = sampler.is_among_worst() || in_focus;
            let permit =
                if is_watched_closely { None } else { shared.routine_reads.acquire().await.ok() };
            let started = Instant::now();
            match self.read(is_watched_closely || is_first, wants_calls).await {
                Ok(()) => failures = 0,
                Err(error) => {
                    failures += u32::from(!matches!(error, Error::Forbidden(_)));
                    sampler.send(ServerData::WebFailure(error.to_string()));
                }
            }
            drop(permit);
            is_first = false;

            // After a slow read, the pause is at least as long as the read took.
            let took = started.elapsed();
            let period =
                if is_watched_closely { INTERVAL } else { INTERVAL * 2u32.pow(failures.min(5)) };
            let mut pause = jittered(period.min(MAX_PAUSE)).saturating_sub(took).max(took);
            let is_loaded = sampler.update_is_loaded();
            if is_loaded && !is_watched_closely && sampler.is_among_worst() {
                // This read has found the server busy, so its depths are wanted at once.
                pause = took;
            } else if shared.has_many_servers() && !(is_watched_closely || wants_calls || is_loaded)
            {
                pause = pause.max(self.time_until_routine_read());
                if self.is_resting() && pause > INTERVAL * 2 {
                    self.web.disconnect_if_plain();
                }
            }
            // The pause ends early if the probe's result changes, or the user asks for more of this
            // server.
            let wants_more = |interest: &Interest| wanted(interest) > (in_focus, all_calls);
            let wake_up = async {
                tokio::select! {
                    _ = is_slow.changed() => {}
                    _ = async { interest.wait_for(wants_more).await.map(drop) } => {}
                }
            };
            let _ = timeout_at(shared.wake_up_time(Instant::now() + pause), wake_up).await;
        }
    }

    /// Whether this is a quiet server of a very large cluster, which is read less often.
    fn is_resting(&self) -> bool {
        self.sampler.shared.is_read_less(&self.sampler.server) && !self.sampler.update_is_loaded()
    }

    /// Returns how long it is until something is due on a server that is not watched closely.
    fn time_until_routine_read(&self) -> Duration {
        if !self.sampler.shared.sources.jmx || self.jmx_refusal.is_some() {
            return Duration::ZERO;
        }
        let due = self.schedule.due().map(|due| due.min(self.server_beans_due));
        due.map_or(Duration::ZERO, |due| due.saturating_duration_since(Instant::now()))
    }

    /// Reads each source that is due, and returns the first error. A failure of one source does not
    /// stop the others, unless the port itself has failed.
    async fn read(&mut self, is_watched_closely: bool, all_calls: bool) -> Result<(), Error> {
        let (sources, now) = (self.sampler.shared.sources, Instant::now());
        let mut first_failure = Ok(());
        let mut defer_page_error = |outcome: Result<(), Error>| match outcome {
            Err(error) if !error.is_port_failure() => {
                first_failure = first_failure.clone().and(Err(error));
                Ok(())
            }
            outcome => outcome,
        };
        if is_watched_closely {
            self.sampler.recent_load.lock().is_busy = false;
        }
        let wants_depths =
            is_watched_closely || (self.jmx_refusal.is_some() && self.depths_due <= now);
        if wants_depths && sources.status_page && self.sampler.role == ServerRole::RegionServer {
            defer_page_error(self.read_depths().await)?;
        }
        if !(is_watched_closely || all_calls) {
            self.calls_read_at = None;
        } else if sources.running_calls
            && self.calls_due <= now
            && (is_watched_closely || self.routine_calls_due <= now)
        {
            defer_page_error(self.read_calls(is_watched_closely).await)?;
        }
        if sources.jmx && self.schedule.is_due(now) {
            defer_page_error(self.read_ipc_bean(is_watched_closely).await)?;
        }
        if self.settings_due.is_some_and(|due| due <= now) {
            self.settings_due = Some(now + SETTINGS_RETRY);
            defer_page_error(self.read_settings().await)?;
        }
        if sources.jmx && self.server_beans_due <= now {
            defer_page_error(self.read_server_beans().await)?;
        }
        first_failure
    }

    /// Marks the server as busy if calls are waiting, or more than half of its handlers are busy.
    fn update_is_busy(&self, depths: &[Option<u64>], busy_handlers: Option<u64>) {
        let mut recent_load = self.sampler.recent_load.lock();
        let handlers =
            recent_load.settings.as_ref().map_or(2, |settings| settings.smallest_handler_count());
        recent_load.is_busy |= busy_handlers.is_some_and(|busy| busy * 2 > handlers)
            || depths.iter().flatten().any(|&depth| depth > 0);
    }

    async fn read_depths(&mut self) -> Result<(), Error> {
        self.depths_due = Instant::now() + DEFAULT_CACHE_PERIOD;
        let depths = self.web.peek(status_page::PATH, status_page::parse_depths).await?;
        self.update_is_busy(&depths, None);
        self.sampler.send(ServerData::Depths(depths));
        Ok(())
    }

    async fn read_calls(&mut self, is_watched_closely: bool) -> Result<(), Error> {
        let requested_at = Instant::now();
        let path = status_page::calls_path(self.sampler.role);
        let read = self
            .web
            .get(path, |page| Some((status_page::parse_calls(page)?, page.text.len())))
            .await;
        let size = match &read {
            Err(Error::TooLarge(_)) => super::web::MAX_BODY_LEN,
            read => read.as_ref().map_or(0, |(_, size)| *size),
        };
        self.calls_due =
            requested_at + Duration::from_secs_f64(size as f64 / CALL_BYTES_PER_SECOND);
        let servers = self.sampler.shared.server_count.load(Ordering::Relaxed);
        let turn = jittered(INTERVAL * (servers / CALL_READS_PER_SECOND) as u32);
        let is_before_turn =
            std::mem::replace(&mut self.routine_calls_due, requested_at) > requested_at;
        if !is_watched_closely {
            self.routine_calls_due += turn;
        } else if is_before_turn {
            // The server has only just become busy, so its calls do not stand for the time before.
            self.calls_read_at = None;
        }

        let (calls, _) = read?;
        let of_users = (calls.iter())
            .filter(|call| call.pool == Some(PoolKind::General) || call.phoenix_pool.is_some());
        self.update_is_busy(&[], Some(of_users.count() as u64));
        let interval =
            self.calls_read_at.replace(requested_at).map_or(INTERVAL, |last| requested_at - last);
        let interval_ms = interval.min(MAX_PAUSE).as_millis() as u64;
        self.sampler.send(ServerData::Calls { calls, interval_ms });
        Ok(())
    }

    async fn read_bean(&mut self, name: &str) -> Result<Option<Bean>, Error> {
        if let Some((_, refusal)) =
            self.jmx_refusal.as_ref().filter(|(at, _)| at.elapsed() < JMX_REFUSAL_RETRY)
        {
            return Err(refusal.clone());
        }
        let bean = self.web.get(&jmx::path(name), |page| Some(jmx::parse(page.text))).await;
        let refusal = bean.as_ref().err().filter(|error| matches!(error, Error::Forbidden(_)));
        self.jmx_refusal = refusal.map(|refusal| (Instant::now(), refusal.clone()));
        bean
    }

    async fn read_ipc_bean(&mut self, is_watched_closely: bool) -> Result<(), Error> {
        let requested_at = Instant::now();
        if let Some(bean) = self.read_bean(jmx::ipc_bean_name(self.sampler.role)).await?
            && let Some(age) = self.schedule.record_read(&bean, requested_at)
        {
            let queues =
                [Attribute::GeneralQueue, Attribute::PriorityQueue, Attribute::ReplicationQueue];
            // Nothing else would clear the mark of a server that never ranks among the slowest.
            if !is_watched_closely {
                self.sampler.recent_load.lock().is_busy = false;
            }
            let value_of = |attribute| bean.get(&attribute).copied();
            self.update_is_busy(&queues.map(value_of), value_of(Attribute::GeneralBusy));
            let age_ms = (age + requested_at.elapsed()).as_millis() as u64;
            self.sampler.send(ServerData::IpcBean { bean, age_ms });
        }
        if self.is_resting() {
            self.schedule.put_off_until(requested_at + jittered(DEFAULT_CACHE_PERIOD));
        }
        Ok(())
    }

    async fn read_server_beans(&mut self) -> Result<(), Error> {
        self.server_beans_due = Instant::now() + DEFAULT_CACHE_PERIOD;
        let mut bean = Bean::new();
        for name in jmx::server_bean_names(self.sampler.role) {
            bean.extend(self.read_bean(name).await?.unwrap_or_default());
        }
        // The period is counted from the end of the read, so that the server's cache has certainly
        // expired by then.
        let periods = if self.is_resting() { 2 } else { 1 };
        self.server_beans_due = Instant::now() + DEFAULT_CACHE_PERIOD * periods;
        let is_cached =
            |(at, last): &(Instant, Bean)| *last == bean && at.elapsed() < MAX_CACHE_PERIOD;
        // Each probe raises the request counter. If the probe is on and the bean has that counter,
        // a refreshed bean always differs from the last, so an unchanged one is the cached copy.
        let has_counter =
            bean.contains_key(&Attribute::Requests) && self.sampler.shared.sources.probe;
        let is_old = has_counter && self.last_server_beans.as_ref().is_some_and(is_cached);
        if !bean.is_empty() && !is_old {
            let refused = |bean: &Bean| bean.get(&Attribute::BlockedWrites).copied().unwrap_or(0);
            if refused(&bean) > self.last_server_beans.as_ref().map_or(0, |(_, last)| refused(last))
            {
                self.sampler.shared.writes_were_refused.notify_one();
            }
            self.last_server_beans = Some((Instant::now(), bean.clone()));
            self.sampler.send(ServerData::ServerBeans {
                bean,
                age_ms: DEFAULT_CACHE_PERIOD.as_millis() as u64,
            });
        }
        Ok(())
    }

    async fn read_settings(&mut self) -> Result<(), Error> {
        let (version, role) = (&self.hbase_version, self.sampler.role);
        let read =
            self.web.get(settings::PATH, |page| ServerSettings::parse(page.text, version, role));
        let settings = Arc::new(read.await?);
        self.settings_due = None;
        self.sampler.recent_load.lock().settings = Some(settings.clone());
        self.sampler.send(ServerData::Settings(settings));
        Ok(())
    }
}
