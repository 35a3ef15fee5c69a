//! The trait that panes and overlays implement, and what they are given to update and to draw.

use std::any::Any;
use std::time::Instant;

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::Setup;
use super::actions::{Action, Hint, Scope};
use super::command::{Command, Message, Notification};
use super::job::{Job, Reply};
use super::keymap::Keymap;
use super::overlays::Explanation;
use super::panes::PaneSpec;
use super::tasks::Task;
use super::theme::Theme;
use super::throttles::ThrottleCount;
use crate::client::{Access, Client, ServerAddress};
use crate::config::{self, Folders, SourceSwitches, Target};
use crate::edit::Drafts;
use crate::lens::{Lenses, Zone};
use crate::monitor::recording::Recording;
use crate::monitor::{Cluster, Event, Interest, UnixTime};

/// A pane or an overlay. It changes only its own state, and asks for everything else through the
/// [`Context`]. None of its methods may wait.
pub trait Component: Any {
    /// Returns the scope whose keys apply while this component has the keyboard.
    fn scope(&self) -> Scope;

    fn handle_action(&mut self, action: Action, cx: &mut Context);

    /// Draws the component. It takes `&mut self` only to remember its size and scroll position.
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View);

    /// Returns the keys that matter most now, for the bottom line, which drops them from the end
    /// when it is too narrow. With `None`, it offers every action of the scope that has a hint.
    fn hints(&self, _: &View) -> Option<Vec<Hint>> {
        None
    }

    /// Explains the numbers under the cursor, if there are any.
    fn explain(&mut self, _: &Context) -> Option<Explanation> {
        None
    }

    /// Handles a paste, or a key that is not bound to an action in this scope.
    fn handle_input(&mut self, _: TextInput) {}

    /// Every component is given every notification, whether or not it is on screen.
    fn handle_notification(&mut self, _: &Notification, _: &mut Context) {}

    /// Takes the result of a job, if the reply is for one of this component's job slots.
    fn handle_reply(&mut self, _: &mut Reply, _: &mut Context) {}

    /// The app calls this when the cluster as a whole has changed, but not for a sample of a single
    /// server.
    fn handle_cluster_change(&mut self, _: &mut Context) {}

    /// The app calls this just before it applies such a change. A component that has cached regions
    /// drops them here, or a large cluster's regions would be in memory twice.
    fn release_regions(&mut self) {}

    /// Handles the Back key. Returns `true` if the component has used the key, for example to
    /// cancel a read, and `false` to let the app close the overlay or return to the last pane.
    fn handle_back(&mut self, _: &mut Context) -> bool {
        false
    }

    /// Adds the costly monitoring sources that the component needs while it is on screen.
    fn add_interest(&self, _: &mut Interest) {}

    /// Returns `true` to have an overlay closed, even if another overlay lies on top of it.
    fn is_finished(&self) -> bool {
        false
    }

    /// Returns whether the component is writing to the cluster. Such an overlay is kept open.
    fn is_writing(&self) -> bool {
        false
    }
}

/// Input for a text field.
pub enum TextInput {
    Key(KeyEvent),
    Paste(String),
}

impl TextInput {
    /// Replaces the line breaks and tabs of a paste with spaces.
    pub fn into_single_line(self) -> Self {
        match self {
            Self::Paste(text) => {
                Self::Paste(text.trim_end_matches(['\r', '\n']).replace(['\r', '\n', '\t'], " "))
            }
            key => key,
        }
    }
}

type SaveFile = Box<dyn FnOnce(&Folders) -> Result<(), config::Error>>;

/// Input or output that an update leaves for the event loop to perform.
pub enum Effect {
    Run(Job),
    /// Runs a job that needs the terminal to itself, such as the user's editor.
    RunInTerminal(Job),
    /// Saves a settings file. The loop does this at once, so that quitting cannot lose the change.
    Save(SaveFile),
    /// Copies text to the clipboard.
    Copy(String),
    /// Asks the terminal for clicks and the wheel, or gives them back to it.
    CaptureMouse(bool),
    /// Has the tables and regions read again soon.
    RefreshCatalog,
    /// Makes the client read-only.
    Lock,
    /// Restarts the interface on another cluster.
    SwitchCluster(Box<(Target, Client)>),
    /// Shows a recording until the user quits it, and then returns to the present screen.
    OpenRecording(Box<OpenedRecording>),
    Quit,
}

/// A recording, and the second and the server to show first.
pub struct OpenedRecording {
    pub recording: Recording,
    pub at: Option<(UnixTime, ServerAddress)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Info,
    Error,
}

/// What a component has asked for through its [`Context`]. The app carries requests out in order,
/// after the component's method has returned.
pub enum Request {
    Effect(Effect),
    Command(Command),
    OpenOverlay(Box<dyn Component>),
    CloseOverlay,
    ShowStatus(Severity, String),
    StartTask(Task),
    UpdateSetup(Box<dyn FnOnce(&mut Setup)>),
}

/// What a component can read and ask for while it handles an event.
pub struct Context<'a> {
    pub cluster: &'a Cluster,
    pub setup: &'a Setup,
    /// The edits that are staged but not yet committed.
    pub drafts: &'a mut Drafts,
    pub access: Access,
    /// A recording is being replayed, so there is no cluster to ask.
    pub is_replay: bool,
    /// A commit, an admin operation, a count or an export is running.
    pub is_busy: bool,
    /// An overlay was open when the latest command began.
    pub has_overlay: bool,
    /// The admin operations that were begun here.
    pub operations: &'a [Event],
    pub requests: &'a mut Vec<Request>,
}

impl Context<'_> {
    pub fn lenses(&self) -> &Lenses {
        &self.setup.config.lenses
    }

    /// Returns the name of the action's first key, for use in a message.
    pub fn key(&self, action: Action) -> String {
        self.setup.keymap.key(action)
    }

    pub fn effect(&mut self, effect: Effect) {
        self.requests.push(Request::Effect(effect));
    }

    pub fn command(&mut self, command: Command) {
        self.requests.push(Request::Command(command));
    }

    /// Sends a message to the one component that it is for.
    pub fn send(&mut self, message: impl Message) {
        self.command(message.into());
    }

    /// Tells every component what has happened.
    pub fn notify(&mut self, notification: Notification) {
        self.command(Command::Notify(notification));
    }

    /// Starts an admin operation, a count or an export, which outlives the component.
    pub fn start_task(&mut self, task: Task) {
        self.requests.push(Request::StartTask(task));
    }

    /// Changes the settings in memory. Nothing is saved.
    pub fn update_setup(&mut self, change: impl FnOnce(&mut Setup) + 'static) {
        self.requests.push(Request::UpdateSetup(Box::new(change)));
    }

    /// Returns whether there is a cluster to talk to. In a replay there is not, and an error is
    /// shown.
    pub fn require_cluster(&mut self) -> bool {
        if self.is_replay {
            self.show_error("This is a recording: there is no cluster to ask or to change");
        }
        !self.is_replay
    }

    pub fn open(&mut self, overlay: impl Component) {
        self.requests.push(Request::OpenOverlay(Box::new(overlay)));
    }

    /// Closes the topmost overlay.
    pub fn close(&mut self) {
        self.requests.push(Request::CloseOverlay);
    }

    /// Shows text in the bottom line for a few seconds.
    pub fn show_info(&mut self, text: impl Into<String>) {
        self.requests.push(Request::ShowStatus(Severity::Info, text.into()));
    }

    /// Shows text in the bottom line until the next key is pressed.
    pub fn show_error(&mut self, text: impl Into<String>) {
        self.requests.push(Request::ShowStatus(Severity::Error, text.into()));
    }

    /// Copies `text` to the clipboard. `what` describes it to the user, as in "the key".
    pub fn copy(&mut self, what: &str, text: String) {
        self.show_info(format!(
            "Sent {what} to the clipboard by OSC 52, which the terminal must allow"
        ));
        self.effect(Effect::Copy(text));
    }
}

/// What a component can read while it draws.
pub struct View<'a> {
    pub cluster: &'a Cluster,
    pub cluster_name: &'a str,
    pub theme: &'a Theme,
    pub keymap: &'a Keymap,
    pub panes: &'static [PaneSpec],
    pub lenses: &'a Lenses,
    pub zone: &'a Zone,
    pub drafts: &'a Drafts,
    /// The admin operations that were begun here.
    pub operations: &'a [Event],
    pub throttles: ThrottleCount,
    pub sources: SourceSwitches,
    pub is_replay: bool,
    pub shows_past: bool,
    pub is_writable: bool,
    /// The real time, for spinners and status texts. The age of a metric is measured against
    /// `cluster.now` instead, because that clock stops when the view is frozen.
    pub now: Instant,
    pub has_focus: bool,
    pub is_zoomed: bool,
}

impl View<'_> {
    /// Returns the title of a pane, which begins with the key that leads to it.
    pub fn pane_title(&self, scope: Scope, name: &str) -> String {
        let pane = self.panes.iter().find(|pane| pane.scope == scope);
        let key = pane.map(|pane| self.keymap.key(pane.focus)).unwrap_or_default();
        format!("{key} {name}").trim_start().into()
    }
}
