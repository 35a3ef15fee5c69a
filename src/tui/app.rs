//! The state that no pane owns, and the routing of events and commands to the components.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Instant;

use crossterm::event::{Event as TerminalEvent, KeyEvent, KeyEventKind};

use super::Setup;
use super::actions::{Action, Scope};
use super::command::{Command, Envelope, Notification};
use super::command_line;
use super::context::{Component, Context, Effect, Request, Severity, TextInput};
use super::job::{JobSlot, Reply};
use super::mouse::ClickAreas;
use super::overlays::{Finder, Help, JournalList, QuitConfirmation, Review};
use super::panes::HOME_PANE_COUNT;
use super::report_file::ReportFile;
use super::tasks::{Task, Tasks};
use super::throttles::Throttles;
use super::timeline::Timeline;
use crate::client::Access;
use crate::config;
use crate::edit::Drafts;
use crate::lens::Zone;
use crate::monitor::{self, Cluster, EventKind, Interest, Sample, SampleData};

const MAX_FOCUS_HISTORY_LEN: usize = 50;

/// An input to [`App::update`].
pub enum Event {
    Started,
    Terminal(TerminalEvent),
    Sample(Sample),
    Reply(Reply),
    /// Saving a settings file has failed.
    SaveFailed(config::Error),
}

/// Which pane has the keyboard when no overlay is open, and whether it fills the screen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Focus {
    /// An index into [`App::panes`].
    pub pane: usize,
    pub is_zoomed: bool,
}

/// Text that replaces the hints in the bottom line for a while.
pub struct StatusText {
    pub severity: Severity,
    pub text: String,
    pub since: Instant,
}

/// The whole state of the interface.
pub struct App {
    pub setup: Setup,
    /// The cluster as the panes show it. In a frozen view or a replay, this is an earlier state.
    pub cluster: Cluster,
    pub timeline: Timeline,
    pub tasks: Tasks,
    pub throttles: Throttles,
    pub drafts: Drafts,
    /// A copy of the client's access, for display. The client's write guard is what enforces it.
    pub access: Access,
    /// One component for each entry of `setup.panes`, in the same order.
    pub panes: Vec<Box<dyn Component>>,
    /// The last overlay is on top, and has the keyboard.
    pub overlays: Vec<Box<dyn Component>>,
    pub focus: Focus,
    pub status: Option<StatusText>,
    /// The admin operations that were begun here, for the marks on the graphs.
    pub operations: Vec<monitor::Event>,
    pub click_areas: ClickAreas,
    /// Where the Back key leads, most recent first.
    focus_history: VecDeque<Focus>,
    // These three are copied from other fields, so that a `Context` can be built while those
    // fields are borrowed.
    is_replay: bool,
    is_busy: bool,
    has_overlay: bool,
    unlock_job: JobSlot<Result<(), config::Error>>,
    report_file: ReportFile,
    requests: Vec<Request>,
}

/// Builds a [`Context`]. A method would borrow the whole app; this leaves the components free.
macro_rules! context {
    ($app:expr) => {
        Context {
            cluster: &$app.cluster,
            setup: &$app.setup,
            drafts: &mut $app.drafts,
            access: $app.access,
            is_replay: $app.is_replay,
            is_busy: $app.is_busy,
            has_overlay: $app.has_overlay,
            operations: &$app.operations,
            requests: &mut $app.requests,
        }
    };
}

impl App {
    pub fn new(setup: Setup, access: Access, timeline: Timeline) -> Self {
        Self {
            panes: setup.panes.iter().map(|pane| (pane.create)()).collect(),
            setup,
            cluster: Cluster::default(),
            is_replay: timeline.is_replay(),
            is_busy: false,
            has_overlay: false,
            timeline,
            tasks: Tasks::default(),
            throttles: Throttles::default(),
            drafts: Drafts::default(),
            access,
            overlays: Vec::new(),
            focus: Focus { pane: 0, is_zoomed: false },
            status: None,
            operations: Vec::new(),
            click_areas: ClickAreas::default(),
            focus_history: VecDeque::new(),
            unlock_job: JobSlot::default(),
            report_file: ReportFile::default(),
            requests: Vec::new(),
        }
    }

    /// Tells the user of a recording that was opened from a list how to get back there.
    pub fn show_way_back(&mut self) {
        let key = self.setup.keymap.key(Action::Quit);
        self.cx().show_info(format!(
            ":report FILE.html saves the report, and {key} returns to the list"
        ));
    }

    pub fn is_writing(&self) -> bool {
        self.tasks.is_writing() || self.overlays.iter().any(|overlay| overlay.is_writing())
    }

    /// Returns the costly monitoring sources that the components on screen need.
    pub fn interest(&self) -> Interest {
        let pane = self.focus.pane;
        let shown = if pane < HOME_PANE_COUNT { 0..HOME_PANE_COUNT } else { pane..pane + 1 };
        let mut interest = Interest::default();
        for component in self.panes[shown].iter().chain(&self.overlays) {
            component.add_interest(&mut interest);
        }
        interest
    }

    /// Returns the scope of the component that has the keyboard.
    pub fn scope(&self) -> Scope {
        self.overlays.last().unwrap_or(&self.panes[self.focus.pane]).scope()
    }

    /// Returns the index of the pane that has this scope.
    pub fn pane_index(&self, scope: Scope) -> Option<usize> {
        self.setup.panes.iter().position(|pane| pane.scope == scope)
    }

    /// Applies an event, and returns the effects that the event loop must perform.
    pub fn update(&mut self, event: Event) -> Vec<Effect> {
        match event {
            Event::Started => {
                self.requests.extend(self.setup.first_command.take().map(Request::Command));
                self.timeline.start(&mut context!(self));
                if self.setup.config.mouse {
                    self.cx().effect(Effect::CaptureMouse(true));
                }
                if let Some(note) =
                    self.setup.target.as_ref().and_then(|target| target.note.clone())
                {
                    self.cx().show_info(note);
                }
            }
            Event::Terminal(TerminalEvent::Key(key)) if key.kind != KeyEventKind::Release => {
                self.handle_key(key)
            }
            Event::Terminal(TerminalEvent::Paste(text)) if self.overlays.is_empty() => {
                Finder::follow_paste(&text, &mut self.cx())
            }
            Event::Terminal(TerminalEvent::Paste(text)) => {
                self.with_focused(|focused, _| focused.handle_input(TextInput::Paste(text)));
            }
            Event::Terminal(TerminalEvent::Mouse(mouse)) => self.handle_mouse(mouse),
            Event::Terminal(_) => {}
            Event::Sample(sample) => match self.timeline.hidden_live_cluster() {
                Some(live) => live.apply(sample),
                None => {
                    let is_of_one_server = matches!(sample.data, SampleData::Server(..));
                    if matches!(sample.data, SampleData::Status(_) | SampleData::Catalog(_)) {
                        self.panes.iter_mut().for_each(|pane| pane.release_regions());
                    }
                    self.cluster.apply(sample);
                    if !is_of_one_server {
                        self.handle_cluster_change();
                    }
                }
            },
            Event::Reply(reply) => self.handle_reply(reply),
            Event::SaveFailed(error) => self.cx().show_error(format!("Not saved: {error}")),
        }
        self.process_requests()
    }

    fn handle_reply(&mut self, mut reply: Reply) {
        if let Some(update) = self.timeline.handle_reply(&mut reply, &mut context!(self)) {
            update.apply_to(&mut self.cluster);
            return self.handle_cluster_change();
        }
        let now = self.timeline.hidden_live_cluster().map_or(self.cluster.now, |live| live.now);
        let has_changed_cluster = self.tasks.handle_reply(&mut reply, now, &mut context!(self));
        self.setup.last_job = self.tasks.ended_job.take().or(self.setup.last_job.take());
        if has_changed_cluster {
            self.setup.forget_erased_queries();
            self.throttles.read_soon();
        }
        self.throttles.handle_reply(&mut reply);
        self.report_file.handle_reply(&mut reply, &mut context!(self));
        match self.unlock_job.take_result(&mut reply) {
            Some(Ok(())) => {
                self.cx().show_info("Unlocked for writing; :lock locks again");
                self.cx().notify(Notification::Unlocked);
            }
            Some(Err(error)) => self.cx().show_error(error.to_string()),
            None => self.for_each_component(|component, cx| component.handle_reply(&mut reply, cx)),
        }
    }

    fn handle_cluster_change(&mut self) {
        self.throttles.poll(&mut context!(self));
        self.for_each_component(|component, cx| component.handle_cluster_change(cx));
    }

    /// Carries out the queued requests, and any that they cause, until only effects remain.
    fn process_requests(&mut self) -> Vec<Effect> {
        let mut effects = Vec::new();
        self.overlays.retain(|overlay| !overlay.is_finished());
        while !self.requests.is_empty() {
            for request in std::mem::take(&mut self.requests) {
                match request {
                    Request::Effect(effect) => effects.push(effect),
                    Request::Command(command) => self.handle_command(command),
                    Request::OpenOverlay(overlay) => self.overlays.push(overlay),
                    Request::CloseOverlay => drop(self.overlays.pop()),
                    Request::StartTask(task) => self.start_task(task),
                    Request::UpdateSetup(change) => change(&mut self.setup),
                    Request::ShowStatus(severity, text) => {
                        self.status = Some(StatusText { severity, text, since: Instant::now() });
                    }
                }
            }
        }
        self.is_busy = self.tasks.is_running() || self.is_writing();
        effects
    }

    fn start_task(&mut self, mut task: Task) {
        let in_focus = self.interest().server;
        let live = self.timeline.hidden_live_cluster().map_or(&self.cluster, |live| live);
        if let Some(title) = task.operation_title() {
            self.operations.push(monitor::Event::new(live.now, EventKind::Operation(title.into())));
        }
        self.setup.last_job = task.result().or(self.setup.last_job.take());
        task.note_trouble(in_focus.as_ref(), live);
        self.tasks.start(task, &mut context!(self));
    }

    pub(super) fn cx(&mut self) -> Context<'_> {
        context!(self)
    }

    pub(super) fn with_focused<T>(
        &mut self,
        visit: impl FnOnce(&mut dyn Component, &mut Context) -> T,
    ) -> T {
        let focused = self.overlays.last_mut().unwrap_or(&mut self.panes[self.focus.pane]);
        visit(focused.as_mut(), &mut context!(self))
    }

    fn for_each_component(&mut self, mut visit: impl FnMut(&mut dyn Component, &mut Context)) {
        for component in self.panes.iter_mut().chain(&mut self.overlays) {
            visit(component.as_mut(), &mut context!(self));
        }
    }

    fn handle_key(&mut self, key: KeyEvent) {
        let had_error = self.status.take().is_some_and(|status| status.severity == Severity::Error);
        let scope = self.scope();
        let Some(action) = self.setup.keymap.action(scope, key.into()) else {
            return self.with_focused(|focused, _| focused.handle_input(TextInput::Key(key)));
        };
        if let Some(update) = self.timeline.handle_action(action, &mut context!(self)) {
            update.apply_to(&mut self.cluster);
            return self.handle_cluster_change();
        }
        if let Some(pane) = self.setup.panes.iter().find(|pane| pane.focus == action) {
            return self.cx().command(Command::Focus(pane.scope));
        }
        let command = match action {
            Action::NextPane => Command::Focus(self.pane_after(1)),
            Action::PreviousPane => Command::Focus(self.pane_after(self.tab_group().len() - 1)),
            Action::Zoom if self.focus.is_zoomed => return self.zoom_out(),
            Action::Zoom => Command::Zoom,
            Action::ShowHelp => Command::Help,
            Action::Quit => Command::Quit,
            Action::ForceQuit if self.drafts.is_empty() || scope == Scope::QuitConfirmation => {
                return self.cx().effect(Effect::Quit);
            }
            Action::ForceQuit => return self.cx().open(QuitConfirmation::default()),
            Action::Explain => return self.explain(),
            Action::ToggleZone => return self.toggle_zone(),
            Action::ToggleMouse => return self.toggle_mouse(),
            Action::Jump => return self.cx().open(Finder::new(None)),
            Action::ReviewEdits => return Review::open_staged(&mut self.cx()),
            Action::Undo => return JournalList::open(&mut self.cx()),
            Action::CommandLine if self.overlays.iter().any(|overlay| overlay.is_writing()) => {
                return;
            }
            Action::CommandLine => return command_line::open("", &mut self.cx()),
            // The key only dismisses the error. Going back as well could drop a query, and leave
            // the cursor on another row.
            Action::Back if had_error && self.overlays.is_empty() => return,
            Action::Back | Action::Close | Action::Decline => return self.go_back(),
            _ => return self.with_focused(|focused, cx| focused.handle_action(action, cx)),
        };
        self.cx().command(command);
    }

    fn explain(&mut self) {
        match self.with_focused(|focused, cx| focused.explain(cx)) {
            Some(explanation) => self.cx().open(explanation),
            None => self.cx().show_info("There is no number under the cursor yet"),
        }
    }

    fn toggle_zone(&mut self) {
        self.setup.config.local_time ^= true;
        let is_local = self.setup.config.local_time;
        self.setup.zone = if is_local { Zone::local() } else { Zone::UTC };
        let name = self.setup.zone.name(monitor::UnixTime::now().0);
        self.cx().show_info(match is_local {
            true => format!("Times are in the local zone, {name}; local_time = true keeps this"),
            false => "Times are in UTC".into(),
        });
    }

    /// Returns the panes that Tab cycles through from here: the home panes, or all the others.
    fn tab_group(&self) -> Range<usize> {
        match self.focus.pane {
            ..HOME_PANE_COUNT => 0..HOME_PANE_COUNT,
            _ => HOME_PANE_COUNT..self.panes.len(),
        }
    }

    fn pane_after(&self, steps: usize) -> Scope {
        let group = self.tab_group();
        let index = group.start + (self.focus.pane - group.start + steps) % group.len();
        self.setup.panes[index].scope
    }

    pub(super) fn handle_command(&mut self, command: Command) {
        self.has_overlay = !self.overlays.is_empty();
        let scope = self.scope();
        match command {
            Command::Run(callback) => callback(&mut self.cx()),
            Command::Send(envelope) => self.deliver(&envelope),
            Command::Notify(notification) => self.for_each_component(|component, cx| {
                component.handle_notification(&notification, cx)
            }),
            Command::Focus(scope) => {
                if let Some(pane) = self.pane_index(scope) {
                    self.focus_pane(pane);
                    self.cx()
                        .notify(Notification::PaneFocused { pane: scope, is_by_message: false });
                }
            }
            Command::Zoom => self.set_focus(Focus { is_zoomed: true, ..self.focus }),
            Command::Seek(target) => self.timeline.seek(target, &mut context!(self)),
            Command::SaveReport(path, format) => {
                let recording = self.timeline.to_recording(&self.setup.cluster_name);
                self.report_file.start(path, format, recording, &mut context!(self));
            }
            Command::CancelTasks => match self.tasks.cancel() {
                true if self.tasks.is_writing() => {
                    self.cx().show_info("Stopping after the rows under way")
                }
                true => self.cx().show_info("Cancelled"),
                false => self.cx().show_error("No job on rows is under way"),
            },
            Command::Unlock => self.unlock(),
            Command::Lock => {
                self.unlock_job.cancel();
                self.tasks.stop_writing_jobs();
                self.access = Access::ReadOnly;
                self.cx().effect(Effect::Lock);
                self.cx().notify(Notification::Locked);
            }
            Command::Help => self.cx().open(Help::new(scope)),
            Command::Quit if self.tasks.is_running() => {
                let key = self.setup.keymap.key(Action::ForceQuit);
                let text = match self.tasks.has_admin_operation() {
                    true => format!(
                        "An operation is under way; {key} quits without its remaining steps"
                    ),
                    false => format!(
                        "A job on rows is under way; :cancel stops it, and {key} quits anyway"
                    ),
                };
                self.cx().show_error(text);
            }
            Command::Quit if !self.drafts.is_empty() => self.cx().open(QuitConfirmation::default()),
            Command::Quit => self.cx().effect(Effect::Quit),
        }
    }

    /// Hands a message to the topmost overlay that it is for, or else to the pane that it is for.
    fn deliver(&mut self, envelope: &Envelope) {
        let is_receiver = |component: &_| envelope.is_for(Box::as_ref(component));
        if let Some(overlay) = self.overlays.iter().rposition(is_receiver) {
            return envelope.deliver_to(self.overlays[overlay].as_mut(), &mut context!(self));
        }
        let Some(pane) = self.panes.iter().position(is_receiver) else { return };
        if envelope.moves_focus {
            self.focus_pane(pane);
        }
        envelope.deliver_to(self.panes[pane].as_mut(), &mut context!(self));
        // This comes last, so that it arrives after the notifications that the pane has just sent.
        if envelope.moves_focus {
            let pane = self.setup.panes[pane].scope;
            self.cx().notify(Notification::PaneFocused { pane, is_by_message: true });
        }
    }

    fn unlock(&mut self) {
        if self.access == Access::ReadWrite && !self.is_replay {
            self.cx().show_info("Already writable; :lock makes it read-only");
        } else if self.cx().require_cluster() {
            let config = self.setup.config.clone();
            self.cx().show_info("Checking that no read-only context names this cluster");
            let unlock = |client, _| async move { config.unlock(&client).await };
            self.unlock_job.start(&mut context!(self), unlock);
        }
    }

    /// Moves the focus to a pane, and closes every overlay that is not in the middle of a write.
    fn focus_pane(&mut self, pane: usize) {
        self.overlays.retain(|overlay| overlay.is_writing());
        self.set_focus(Focus { pane, ..self.focus });
    }

    fn set_focus(&mut self, focus: Focus) {
        if focus != self.focus {
            self.focus_history.push_front(std::mem::replace(&mut self.focus, focus));
            self.focus_history.truncate(MAX_FOCUS_HISTORY_LEN);
        }
    }

    fn zoom_out(&mut self) {
        for focus in self.focus_history.iter_mut().chain([&mut self.focus]) {
            focus.is_zoomed = false;
        }
    }

    /// Offers the Back key to the focused component. If that has no use for it, the key closes the
    /// top overlay, or dismisses a task's outcome, or returns to the previous pane.
    fn go_back(&mut self) {
        if self.with_focused(|focused, cx| focused.handle_back(cx))
            || self.overlays.pop().is_some()
            || self.tasks.dismiss_outcomes()
        {
            return;
        }
        let current = self.focus;
        let mut history = std::iter::from_fn(|| self.focus_history.pop_front());
        let previous = history.find(|&focus| focus != current);
        self.focus = previous.unwrap_or(Focus { is_zoomed: false, ..current });
    }
}
