//! Shows the plan of an admin operation or of a job on many rows, and asks whether to carry it out.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use crate::advice;
use crate::change::{Error, OperationHistory, OperationPlan, PlanContext, Wording};
use crate::client::Access;
use crate::operate::Operation;
use crate::tui::actions::{Action, Scope};
use crate::tui::command::Notification;
use crate::tui::context::{Component, Context, TextInput, View};
use crate::tui::job::{JobSlot, ProgressCallback, Reply};
use crate::tui::row_jobs::JobHandle;
use crate::tui::tasks::Task;
use crate::tui::widgets::{Scroll, TextField, centred, draw_lines, draw_panel, split_bottom, wrap};

const WIDTH: u16 = 78;
const BULLET: &str = "· ";

pub struct PlanConfirmation {
    planning: JobSlot<Result<OperationPlan, Error>>,
    plan: Option<Result<OperationPlan, Error>>,
    job: Option<JobHandle>,
    history: OperationHistory,
    is_locked: bool,
    with_snapshot: bool,
    /// The field for the name that confirms an operation that puts data at risk.
    typed_name: TextField,
    is_mistyped: bool,
    /// A yes counts only after the whole plan has been on screen.
    was_shown: bool,
    /// The first line that is drawn of a plan that is too long for the screen.
    top: usize,
    /// How many lines of the plan have been on screen, without a gap, and how many it has.
    lines_seen: (usize, usize),
    scroll: Scroll,
}

impl PlanConfirmation {
    pub fn open(operation: Operation, cx: &mut Context) {
        Self::open_with(None, cx.setup.admin_history(), cx, |context, _| operation.plan(context));
    }

    pub fn open_job<F: Future<Output = Result<OperationPlan, Error>> + Send + 'static>(
        job: JobHandle,
        cx: &mut Context,
        plan: impl FnOnce(PlanContext, ProgressCallback) -> F + Send + 'static,
    ) {
        let history =
            OperationHistory::for_writes(&cx.setup.config.folders.state, &cx.setup.cluster_name);
        Self::open_with(Some(job), history, cx, plan);
    }

    fn open_with<F: Future<Output = Result<OperationPlan, Error>> + Send + 'static>(
        job: Option<JobHandle>,
        history: OperationHistory,
        cx: &mut Context,
        plan: impl FnOnce(PlanContext, ProgressCallback) -> F + Send + 'static,
    ) {
        if !cx.require_cluster() {
            return;
        }
        let (mut planning, wording) = (JobSlot::default(), Wording::for_people(cx.lenses()));
        let earlier = history.clone();
        planning.start(cx, |client, on_progress| {
            plan(PlanContext { client, history: earlier, wording }, on_progress)
        });
        cx.open(Self {
            planning,
            plan: None,
            job,
            history,
            is_locked: cx.access != Access::ReadWrite,
            with_snapshot: true,
            typed_name: TextField::line(""),
            is_mistyped: false,
            was_shown: false,
            top: 0,
            lines_seen: (0, 0),
            scroll: Scroll::default(),
        });
    }

    /// Returns the plan if it is ready and writing is unlocked.
    fn runnable_plan(&self) -> Option<&OperationPlan> {
        self.plan.as_ref()?.as_ref().ok().filter(|_| !self.is_locked)
    }

    /// Returns the plan, or what stands in its place.
    fn paragraphs(&self, view: &View) -> Vec<(String, Style)> {
        let theme = view.theme;
        match &self.plan {
            None => {
                let progress = self.planning.progress("looking at the cluster", view.now);
                Vec::from_iter(progress.map(|text| (text, theme.warning)))
            }
            Some(Err(error)) => vec![(format!("! {}", advice::explain(error)), theme.danger)],
            Some(Ok(OperationPlan { summary, .. })) => {
                let facts =
                    summary.sentences().map(|fact| (format!("{BULLET}{fact}"), Style::new()));
                [(summary.title.clone(), theme.heading)].into_iter().chain(facts).collect()
            }
        }
    }

    /// Returns the paragraphs under the plan, which stay in view while it is scrolled.
    fn question(&self, view: &View) -> Vec<(String, Style)> {
        let (theme, Some(Ok(OperationPlan { summary, .. }))) = (view.theme, &self.plan) else {
            return Vec::new();
        };
        let [yes, no, toggle] = [Action::Confirm, Action::Decline, Action::ToggleSnapshot]
            .map(|action| view.keymap.key(action));
        let snapshot = summary.snapshot.iter().map(|offer| match self.with_snapshot {
            true => (
                format!(
                    "[x] Take the snapshot {} first; it never expires ({toggle} changes this)",
                    offer.name
                ),
                theme.good,
            ),
            false => (
                format!("[ ] No snapshot: the rows cannot be brought back ({toggle} changes this)"),
                theme.danger,
            ),
        });
        let question = match &summary.name_to_confirm {
            _ if self.is_locked => (
                "spyhop is read-only, so this is only the plan: :write unlocks it".into(),
                theme.warning,
            ),
            Some(name) if self.is_mistyped => {
                (format!("! That is not {name}. Type it to go ahead:"), theme.danger)
            }
            Some(name) => (format!("Type {name} to go ahead:"), theme.heading),
            None => (format!("Go ahead? {yes}/{no}"), theme.heading),
        };
        snapshot.chain([Default::default(), question]).collect()
    }
}

fn to_lines(paragraphs: Vec<(String, Style)>, width: usize) -> Vec<Span<'static>> {
    let lines = paragraphs.into_iter().flat_map(|(text, style)| {
        wrap_paragraph(&text, width).into_iter().map(move |line| Span::styled(line, style))
    });
    lines.collect()
}

/// Wraps a paragraph. If it has a bullet, its later lines are indented to stand under the text.
fn wrap_paragraph(text: &str, width: usize) -> Vec<String> {
    let Some(fact) = text.strip_prefix(BULLET) else { return wrap(text, width) };
    let margins = [BULLET].into_iter().chain(std::iter::repeat("  "));
    let lines = wrap(fact, width.saturating_sub(2));
    margins.zip(lines).map(|(margin, line)| format!("{margin}{line}")).collect()
}

impl Component for PlanConfirmation {
    fn scope(&self) -> Scope {
        match self.runnable_plan() {
            Some(plan) if plan.summary.name_to_confirm.is_some() => Scope::TypedConfirmation,
            Some(_) => Scope::Confirmation,
            None => Scope::Help,
        }
    }

    fn handle_action(&mut self, action: Action, cx: &mut Context) {
        let movement = match action {
            Action::ReadOn => Action::ScreenDown,
            Action::ReadBack => Action::ScreenUp,
            other => other,
        };
        self.top = self.scroll.step(movement, self.top, usize::from(u16::MAX)).unwrap_or(self.top);
        let Some(plan) = self.runnable_plan().filter(|_| self.was_shown) else { return };
        let is_named = plan
            .summary
            .name_to_confirm
            .as_ref()
            .is_none_or(|name| self.typed_name.text().trim() == name);
        match action {
            Action::ToggleSnapshot => {
                (self.with_snapshot, self.was_shown) = (!self.with_snapshot, false)
            }
            Action::Submit if !is_named => self.is_mistyped = true,
            Action::Confirm | Action::Submit => {
                cx.close();
                if let Some(Ok(plan)) = self.plan.take() {
                    let task =
                        Task::admin_operation(plan, self.with_snapshot, self.history.clone());
                    cx.start_task(task.with_job(self.job.take()));
                }
            }
            _ => {}
        }
    }

    fn handle_notification(&mut self, notification: &Notification, _: &mut Context) {
        if matches!(notification, Notification::Unlocked | Notification::Locked) {
            (self.is_locked, self.was_shown) =
                (matches!(notification, Notification::Locked), false);
        }
    }

    fn handle_input(&mut self, input: TextInput) {
        if self.scope() == Scope::TypedConfirmation {
            self.typed_name.handle_input(input);
            self.is_mistyped = false;
        }
    }

    fn handle_reply(&mut self, reply: &mut Reply, _: &mut Context) {
        if let Some(plan) = self.planning.take_result(reply) {
            (self.plan, self.was_shown, self.lines_seen) = (Some(plan), false, (0, 0));
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        let width = usize::from(area.width.min(WIDTH)).saturating_sub(4);
        let (mut plan, mut question) =
            (to_lines(self.paragraphs(view), width), to_lines(self.question(view), width));
        let field_height = usize::from(self.scope() == Scope::TypedConfirmation);
        let fixed_height = question.len() + field_height + 2;
        let window = centred(area, WIDTH, plan.len() + fixed_height);
        let room = usize::from(window.height).saturating_sub(fixed_height);
        let shown = self.scroll.window_from(&mut self.top, plan.len(), room);
        let seen = if self.lines_seen.1 == plan.len() { self.lines_seen.0 } else { 0 };
        self.lines_seen =
            (if shown.start <= seen { seen.max(shown.end) } else { seen }, plan.len());
        self.was_shown = room > 0 && self.lines_seen.0 == plan.len();
        let note = match shown.len() {
            0 if !plan.is_empty() => "too small".into(),
            len if len < plan.len() => {
                format!("lines {}-{} of {}", shown.start + 1, shown.end, plan.len())
            }
            _ => String::new(),
        };
        if let Some(last) = question.last_mut().filter(|_| !self.was_shown && !self.is_locked) {
            let key = view.keymap.key(Action::ReadOn);
            *last =
                Span::styled(format!("The plan goes on: {key} shows the rest"), view.theme.warning);
        }
        let inside =
            draw_panel(window, buffer, ["Plan", &format!("on {}", view.cluster_name), &note], view)
                .inner(Margin::new(1, 0));
        let [text, field] = split_bottom(inside, field_height);
        draw_lines(buffer, text, plan.drain(shown).chain(question));
        self.typed_name.draw(field, buffer, true);
    }
}
