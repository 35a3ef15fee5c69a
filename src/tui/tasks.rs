//! The admin operations and the jobs on rows that are running, and their outcomes. They can take an
//! hour, so they run in the background while the panes stay in use.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use ratatui::style::Style;
use ratatui::text::Line;

use super::command::Notification;
use super::context::{Context, Effect, View};
use super::job::{JobSlot, ProgressCallback, Reply};
use super::overlays::JobResult;
use super::row_jobs::JobHandle;
use super::widgets::{truncate, wrap};
use crate::advice;
use crate::change::{self, OperationContext, OperationHistory, OperationPlan};
use crate::client::{Client, ServerAddress, TableName};
use crate::monitor::remedy_effect::{Judgement, RemedyEffect};
use crate::monitor::{Cluster, UnixTime};

const SUCCESS_DURATION: Duration = Duration::from_secs(30);
/// A remedy's effect is shown for this long. Later trouble may have another cause.
const EFFECT_DURATION: Duration = Duration::from_secs(900);
const MAX_OUTCOME_LINES: usize = 4;

/// How a task ended. An error is the sentence to show to the user.
type TaskResult = Result<change::ChangeReport, String>;

/// An admin operation, or a job on rows such as a count. The app owns it, so it keeps running after the overlay
/// that started it has closed.
pub struct Task {
    info: TaskInfo,
    work: Box<dyn FnOnce(Client, ProgressCallback) -> BoxFuture<'static, TaskResult> + Send>,
}

struct TaskInfo {
    title: String,
    changes_cluster: bool,
    /// A task that has this is asked to stop. Any other is dropped if it only reads, and else cannot be cancelled.
    job: Option<JobHandle>,
    /// The table that the task may empty, drop or disable.
    affected_table: Option<TableName>,
    /// For an admin operation that can be a remedy, its name.
    remedy: Option<&'static str>,
    /// If the task is a remedy, the state of the server that it is to help.
    effect: Option<RemedyEffect>,
}

impl Task {
    /// Returns a task that carries out the plan of an admin operation.
    pub fn admin_operation(
        plan: OperationPlan,
        with_snapshot: bool,
        history: OperationHistory,
    ) -> Self {
        let (title, affected_table) =
            (plan.summary.title.clone(), plan.summary.affected_table.clone());
        let remedy =
            (plan.summary.is_remedy && plan.summary.undoes.is_none()).then_some(plan.operation);
        let work = move |client, progress| -> BoxFuture<'static, TaskResult> {
            Box::pin(async move {
                let result = plan
                    .execute(OperationContext { client, history, progress, with_snapshot })
                    .await;
                result.outcome.map_err(|error| advice::explain(&error))
            })
        };
        Self {
            info: TaskInfo {
                title,
                changes_cluster: true,
                job: None,
                affected_table,
                remedy,
                effect: None,
            },
            work: Box::new(work),
        }
    }

    /// Makes this the task of a job on rows, which can be stopped and keeps its result.
    pub fn with_job(mut self, job: Option<JobHandle>) -> Self {
        job.iter().for_each(|job| job.result.lock().title = self.info.title.clone());
        self.info.job = job;
        self
    }

    pub fn result(&self) -> Option<Arc<Mutex<JobResult>>> {
        self.info.job.as_ref().map(|job| job.result.clone())
    }

    /// Returns the task's title if it is an admin operation.
    pub fn operation_title(&self) -> Option<&str> {
        self.info.changes_cluster.then_some(&self.info.title)
    }

    /// If the task can be a remedy and a server has a verdict, notes that server's state, so that
    /// the effect can be shown. The server in focus comes first.
    pub fn note_trouble(&mut self, in_focus: Option<&ServerAddress>, cluster: &Cluster) {
        let troubled = cluster
            .servers
            .iter()
            .filter(|(_, server)| !server.is_dead && server.verdict_state.verdict().is_some());
        let server =
            troubled.map(|(address, _)| address).min_by_key(|&address| Some(address) != in_focus);
        self.info.effect = (server.zip(self.info.remedy))
            .and_then(|(server, name)| RemedyEffect::before(server, name == "throttle", cluster));
    }

    /// Returns a task that only reads. Whether it succeeds or fails, `work` returns a sentence for
    /// the user.
    pub fn read_only<F>(
        title: String,
        work: impl FnOnce(Client, ProgressCallback) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<String, String>> + Send + 'static,
    {
        let done =
            |message| change::ChangeReport { message, warnings: Vec::new(), is_verified: true };
        Self::reading(title, move |client, report_progress| {
            work(client, report_progress).map_ok(done)
        })
    }

    /// Returns the task of a job on rows that only reads.
    pub fn reading_job<F>(
        title: String,
        job: JobHandle,
        work: impl FnOnce(Client, ProgressCallback) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<change::ChangeReport, change::Error>> + Send + 'static,
    {
        let work = |client, report_progress| {
            work(client, report_progress).map_err(|error| advice::explain(&error))
        };
        Self::reading(title, work).with_job(Some(job))
    }

    fn reading<F: Future<Output = TaskResult> + Send + 'static>(
        title: String,
        work: impl FnOnce(Client, ProgressCallback) -> F + Send + 'static,
    ) -> Self {
        let (job, affected_table, remedy, effect) = Default::default();
        let info = TaskInfo { title, changes_cluster: false, job, affected_table, remedy, effect };
        Self {
            info,
            work: Box::new(|client, report_progress| Box::pin(work(client, report_progress))),
        }
    }
}

const POINTER: &str = ":result has the details";

/// Keeps a job's outcome with its result, and points to that if it has more to show.
fn keep_outcome(job: &JobHandle, outcome: &mut TaskResult) {
    let mut result = job.result.lock();
    result.outcome = Some(match &*outcome {
        Ok(done) => [std::slice::from_ref(&done.message), &done.warnings].concat().join(". "),
        Err(error) => error.clone(),
    });
    match outcome {
        _ if !result.has_details() => {}
        Ok(done) => done.warnings.push(POINTER.into()),
        Err(error) => *error += &format!(". {POINTER}"),
    }
}

/// Takes the pointer out of earlier outcomes, once `:result` shows another job.
fn remove_pointers(ended: &mut [(String, TaskResult, Instant)]) {
    for (_, outcome, _) in ended {
        match outcome {
            Ok(done) => done.warnings.retain(|warning| warning != POINTER),
            Err(error) => *error = error.replace(&format!(". {POINTER}"), ""),
        }
    }
}

/// Returns whether an outcome stays on screen until the user dismisses it.
fn needs_attention(outcome: &TaskResult) -> bool {
    !outcome.as_ref().is_ok_and(|outcome| outcome.notices().next().is_none())
}

#[derive(Default)]
pub struct Tasks {
    running: Vec<(TaskInfo, JobSlot<TaskResult>)>,
    /// The title, outcome and end time of each task that has ended.
    ended: Vec<(String, TaskResult, Instant)>,
    /// The result of the job that has just ended, until the app takes it.
    pub ended_job: Option<Arc<Mutex<JobResult>>>,
    /// The last remedy, and when it was done.
    remedy: Option<(RemedyEffect, UnixTime)>,
}

impl Tasks {
    pub fn is_running(&self) -> bool {
        !self.running.is_empty()
    }

    pub fn is_writing(&self) -> bool {
        self.running.iter().any(|(info, _)| info.changes_cluster)
    }

    pub fn start(&mut self, Task { info, work }: Task, cx: &mut Context) {
        let mut slot = JobSlot::default();
        slot.start(cx, work);
        if info.job.is_some() {
            remove_pointers(&mut self.ended);
        }
        self.running.push((info, slot));
        self.ended.retain(|(_, outcome, _)| needs_attention(outcome));
    }

    pub fn has_admin_operation(&self) -> bool {
        self.running.iter().any(|(info, _)| info.changes_cluster && info.job.is_none())
    }

    /// A job may write to another cluster, whose client the lock does not reach.
    pub fn stop_writing_jobs(&self) {
        let writing = self.running.iter().filter(|(info, _)| info.changes_cluster);
        writing.filter_map(|(info, _)| info.job.as_ref()).for_each(|job| job.stop.cancel());
    }

    /// Cancels every job on rows, and returns whether there was one.
    pub fn cancel(&mut self) -> bool {
        let jobs = self.running.iter().filter_map(|(info, _)| info.job.as_ref());
        let stopping = jobs.inspect(|job| job.stop.cancel()).count();
        let is_dropped =
            |(info, _): &mut (TaskInfo, _)| !info.changes_cluster && info.job.is_none();
        stopping + self.running.extract_if(.., is_dropped).count() > 0
    }

    /// Returns whether the reply has ended an admin operation.
    pub fn handle_reply(&mut self, reply: &mut Reply, now: UnixTime, cx: &mut Context) -> bool {
        let mut has_changed_cluster = false;
        for (info, slot) in &mut self.running {
            if let Some(mut outcome) = slot.take_result(reply) {
                if let Some(job) = &info.job {
                    remove_pointers(&mut self.ended);
                    keep_outcome(job, &mut outcome);
                    self.ended_job = Some(job.result.clone());
                }
                if info.changes_cluster && outcome.is_ok() {
                    self.remedy = info.effect.take().map(|effect| (effect, now));
                }
                self.ended.push((info.title.clone(), outcome, Instant::now()));
                if info.changes_cluster {
                    has_changed_cluster = true;
                    cx.effect(Effect::RefreshCatalog);
                    cx.notify(Notification::OperationEnded);
                }
                if let Some(table) = info.affected_table.take() {
                    cx.notify(match info.job {
                        Some(_) => Notification::TableWritten(table),
                        None => Notification::TableChanged(table),
                    });
                }
            }
        }
        self.running.retain(|(_, slot)| slot.is_running());
        has_changed_cluster
    }

    /// Clears the outcomes, and returns whether any of them needed attention.
    pub fn dismiss_outcomes(&mut self) -> bool {
        let had_remedy = self.remedy.take().is_some();
        std::mem::take(&mut self.ended).iter().any(|(_, outcome, _)| needs_attention(outcome))
            || had_remedy
    }

    /// Returns the sentence that compares the queue before and after the last remedy.
    fn remedy_effect(&self, view: &View) -> Option<(String, Style)> {
        let (effect, applied_at) = self.remedy.as_ref()?;
        let is_current = view.cluster.now >= *applied_at
            && view.cluster.now.since(*applied_at) < EFFECT_DURATION;
        let assessment = effect.assess(*applied_at, view.cluster).filter(|_| is_current)?;
        let (mark, style) = match assessment.judgement {
            Judgement::Helped => ("✓", view.theme.good),
            Judgement::Open | Judgement::Doubtful => ("?", view.theme.warning),
            Judgement::NoHelp => ("!", view.theme.danger),
        };
        Some((format!("{mark} {}", assessment.text), style))
    }

    /// Returns the lines that show the running tasks and the outcomes, at the bottom of the screen.
    pub fn lines(&self, width: usize, view: &View) -> Vec<Line<'static>> {
        let (theme, width) = (view.theme, width.saturating_sub(2));
        let running = self.running.iter().filter_map(|(info, slot)| {
            let hint = info.job.as_ref().map_or("", |job| {
                if job.stop.is_cancelled() { "; stopping" } else { "; :cancel stops" }
            });
            let progress = slot.progress(&info.title, view.now)?;
            Some(format!(" {}{hint}", truncate(&progress, width.saturating_sub(hint.len()))))
        });
        let mut lines = Vec::from_iter(running.map(|text| Line::styled(text, theme.warning)));
        let effect = self.remedy_effect(view);
        // The effect is newer than what the remedy's own message says, so it soon replaces that.
        let success_duration =
            if effect.is_some() { SUCCESS_DURATION / 6 } else { SUCCESS_DURATION };
        let mut outcomes = Vec::new();
        for (title, outcome, ended_at) in self.ended.iter().rev() {
            outcomes.push(match outcome {
                Ok(done) if needs_attention(outcome) => {
                    let sentences = [std::slice::from_ref(&done.message), &done.warnings].concat();
                    (format!("! {title}: {}", sentences.join(". ")), theme.warning)
                }
                Ok(_) if view.now.saturating_duration_since(*ended_at) > success_duration => {
                    continue;
                }
                Ok(done) => (format!("✓ {}", done.message), theme.good),
                Err(error) => (format!("! {title}: {error}"), theme.danger),
            });
        }
        for (text, style) in outcomes.into_iter().chain(effect) {
            let text = wrap(&text, width).into_iter().take(MAX_OUTCOME_LINES);
            lines.extend(text.map(|line| Line::styled(format!(" {line}"), style)));
        }
        lines
    }
}
