//! Background jobs. A component starts a job in a [`JobSlot`] and later gets its result as a
//! [`Reply`], so the component never has to wait.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::context::{Context, Effect};
use crate::client::{Client, Error};
use crate::lens::units::format_age;

/// Identifies a job, so that its replies find the slot that started it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct JobId(u64);

/// A callback through which a job reports its progress to the user.
pub type ProgressCallback = Arc<dyn Fn(String) + Send + Sync>;
type JobResult = Box<dyn Any + Send>;

/// A job as the event loop receives it.
pub struct Job {
    pub job_id: JobId,
    cancelled: CancellationToken,
    run: Runner,
}

enum Runner {
    OnCluster(Box<dyn FnOnce(Client, ProgressCallback) -> BoxFuture<'static, JobResult> + Send>),
    Locally(BoxFuture<'static, JobResult>),
}

/// A progress report or a result from a job. Every component is offered every reply. A reply that
/// no slot takes is from a cancelled job, and is dropped.
pub struct Reply {
    job_id: JobId,
    body: Option<ReplyBody>,
}

enum ReplyBody {
    Progress(String),
    Done(JobResult),
}

impl Reply {
    pub fn done(job_id: JobId, result: JobResult) -> Self {
        Self { job_id, body: Some(ReplyBody::Done(result)) }
    }
}

impl Job {
    /// Runs the job and sends its replies. A replay has no client, and skips jobs that need one.
    pub async fn perform(
        self,
        client: Option<Client>,
        send: impl Fn(Reply) + Send + Sync + 'static,
    ) {
        let (job_id, send) = (self.job_id, Arc::new(send));
        let send_progress = send.clone();
        let report_progress: ProgressCallback = Arc::new(move |progress| {
            send_progress(Reply { job_id, body: Some(ReplyBody::Progress(progress)) })
        });
        let report_retry_text = report_progress.clone();
        let report_retry = move |error: &Error| match error.is_overload() {
            true => report_retry_text("the server is busy; retrying".into()),
            false => report_retry_text(format!("retrying: {error}")),
        };
        let work = match (self.run, client) {
            (Runner::OnCluster(run), Some(client)) => {
                run(client.on_retry(report_retry), report_progress)
            }
            (Runner::OnCluster(_), None) => return,
            (Runner::Locally(work), _) => work,
        };
        if let Some(result) = self.cancelled.run_until_cancelled(work).await {
            send(Reply::done(job_id, result));
        }
    }
}

/// Holds at most one running job, whose result is a `T`. Starting another job or dropping the slot
/// cancels the job, on the server too.
pub struct JobSlot<T>(Option<RunningJob>, PhantomData<fn() -> T>);

struct RunningJob {
    job_id: JobId,
    started: Instant,
    progress: Option<String>,
    _cancel: DropGuard,
}

impl<T> Default for JobSlot<T> {
    fn default() -> Self {
        Self(None, PhantomData)
    }
}

impl<T: Send + 'static> JobSlot<T> {
    /// Starts a job that uses the cluster's client.
    pub fn start<F>(
        &mut self,
        cx: &mut Context,
        work: impl FnOnce(Client, ProgressCallback) -> F + Send + 'static,
    ) where
        F: Future<Output = T> + Send + 'static,
    {
        let run = Box::new(|client, report_progress| -> BoxFuture<_> {
            Box::pin(async move { Box::new(work(client, report_progress).await) as JobResult })
        });
        self.launch(cx, Runner::OnCluster(run));
    }

    /// Starts a job that needs no cluster.
    pub fn start_locally(
        &mut self,
        cx: &mut Context,
        work: impl Future<Output = T> + Send + 'static,
    ) {
        self.launch(cx, Runner::Locally(Box::pin(async { Box::new(work.await) as JobResult })));
    }

    /// Starts a job that runs a program which needs the terminal to itself.
    pub fn start_in_terminal(
        &mut self,
        cx: &mut Context,
        work: impl Future<Output = T> + Send + 'static,
    ) {
        let job =
            self.register(Runner::Locally(Box::pin(async { Box::new(work.await) as JobResult })));
        cx.effect(Effect::RunInTerminal(job));
    }

    fn launch(&mut self, cx: &mut Context, run: Runner) {
        cx.effect(Effect::Run(self.register(run)));
    }

    /// Makes a new job the slot's current one, which cancels the job before it.
    fn register(&mut self, run: Runner) -> Job {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let job_id = JobId(NEXT_ID.fetch_add(1, Ordering::Relaxed));
        let cancelled = CancellationToken::new();
        let _cancel = cancelled.clone().drop_guard();
        self.0 = Some(RunningJob { job_id, started: Instant::now(), progress: None, _cancel });
        Job { job_id, cancelled, run }
    }

    /// Cancels the job, and returns whether one was running.
    pub fn cancel(&mut self) -> bool {
        self.0.take().is_some()
    }

    pub fn is_running(&self) -> bool {
        self.0.is_some()
    }

    /// Returns the job's result if the reply holds it. A progress report for the job is remembered.
    pub fn take_result(&mut self, reply: &mut Reply) -> Option<T> {
        let running = self.0.as_mut().filter(|running| running.job_id == reply.job_id)?;
        match reply.body.take()? {
            ReplyBody::Progress(progress) => running.progress = Some(progress),
            ReplyBody::Done(result) => {
                self.0 = None;
                return result.downcast().ok().map(|result| *result);
            }
        }
        None
    }

    /// Returns a text such as `◐ reading, 4 s: the server is busy` while the job runs.
    pub fn progress(&self, activity: &str, now: Instant) -> Option<String> {
        const SPINNER: [char; 4] = ['◐', '◓', '◑', '◒'];
        let running = self.0.as_ref()?;
        let elapsed = now.saturating_duration_since(running.started);
        let mut text = format!("{} {activity}", SPINNER[(elapsed.as_millis() / 250 % 4) as usize]);
        text.extend(
            (elapsed >= Duration::from_secs(1)).then(|| format!(", {}", format_age(elapsed))),
        );
        text.extend(running.progress.iter().map(|progress| format!(": {progress}")));
        Some(text)
    }
}

/// Runs file access or a long computation on another thread, so that it does not hold up the
/// client's tasks.
pub async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(std::io::Error::other)
}

/// Like [`run_blocking`], for work that can stop early. Its argument says whether it is still wanted.
pub async fn run_until_dropped<T: Send + 'static>(
    work: impl FnOnce(&dyn Fn() -> bool) -> T + Send + 'static,
) -> std::io::Result<T> {
    let dropped = CancellationToken::new();
    let _guard = dropped.clone().drop_guard();
    run_blocking(move || work(&|| !dropped.is_cancelled())).await
}
