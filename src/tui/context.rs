//! What panes and overlays have in common, and how they reach the rest of the program.

use std::time::Instant;

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::Setup;
use super::actions::{Action, Keymap, Scope};
use super::command::Command;
use super::job::{Reply, Work};
use super::operations::Task;
use super::theme::Theme;
use crate::client::{Access, Client};
use crate::config::{self, Folders, Sources, Target};
use crate::edit::Drafts;
use crate::lens::Lenses;
use crate::monitor::{Cluster, Interest};

/// A pane or an overlay. It changes its own state and asks for the rest through the [`Context`].
pub trait Component {
    fn scope(&self) -> Scope;

    fn act(&mut self, action: Action, cx: &mut Context);

    /// Takes `&mut` only to remember its size and scroll position.
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View);

    /// Keys that are no action here, and pastes.
    fn type_in(&mut self, _: Typing) {}

    /// Every component hears every command.
    fn obey(&mut self, _: &Command, _: &mut Context) {}

    fn receive(&mut self, _: &mut Reply, _: &mut Context) {}

    fn cluster_changed(&mut self, _: &mut Context) {}

    /// Adds the costly sources that it needs while it is on screen.
    fn want(&self, _: &mut Interest) {}

    /// Whether going back has something to undo or to wait for here first.
    fn holds_back(&mut self, _: &mut Context) -> bool {
        false
    }

    /// An overlay whose work is done goes, even from under another.
    fn is_over(&self) -> bool {
        false
    }

    fn is_writing(&self) -> bool {
        false
    }
}

pub enum Typing {
    Key(KeyEvent),
    Paste(String),
}

impl Typing {
    /// For text in which a line break is no more than a space.
    pub fn in_one_line(self) -> Self {
        match self {
            Self::Paste(text) => {
                Self::Paste(text.trim_end_matches(['\r', '\n']).replace(['\r', '\n', '\t'], " "))
            }
            key => key,
        }
    }
}

type Store = Box<dyn FnOnce(&Folders) -> Result<(), config::Error>>;

/// What an update leaves for the runner to do.
pub enum Effect {
    Run(Work),
    RunInTerminal(Work),
    /// Saves one of the small files. It is done at once, so that quitting cannot lose it.
    Store(Store),
    Copy(String),
    Lock,
    /// Starts afresh on another cluster.
    Switch(Box<(Target, Client)>),
    Quit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Trouble,
}

pub enum Request {
    Effect(Effect),
    Command(Command),
    Open(Box<dyn Component>),
    Close,
    Say(Tone, String),
    CarryOut(Task),
    Adjust(Box<dyn FnOnce(&mut Setup)>),
}

pub struct Context<'a> {
    pub cluster: &'a Cluster,
    pub setup: &'a Setup,
    pub drafts: &'a mut Drafts,
    pub access: Access,
    /// There is no cluster to ask.
    pub is_replay: bool,
    /// An operation, a count or an export is under way.
    pub is_busy: bool,
    pub requests: &'a mut Vec<Request>,
}

impl Context<'_> {
    pub fn lenses(&self) -> &Lenses {
        &self.setup.config.lenses
    }

    /// The key to name in a message.
    pub fn key(&self, action: Action) -> String {
        self.setup.keymap.key(action)
    }

    pub fn effect(&mut self, effect: Effect) {
        self.requests.push(Request::Effect(effect));
    }

    pub fn command(&mut self, command: Command) {
        self.requests.push(Request::Command(command));
    }

    /// Changes the settings for as long as spyhop runs.
    pub fn adjust(&mut self, change: impl FnOnce(&mut Setup) + 'static) {
        self.requests.push(Request::Adjust(Box::new(change)));
    }

    /// Says so if there is none.
    pub fn has_cluster(&mut self) -> bool {
        if self.is_replay {
            self.complain("This is a recording: there is no cluster to ask or to change");
        }
        !self.is_replay
    }

    pub fn open(&mut self, overlay: impl Component + 'static) {
        self.requests.push(Request::Open(Box::new(overlay)));
    }

    /// Closes the topmost overlay.
    pub fn close(&mut self) {
        self.requests.push(Request::Close);
    }

    pub fn say(&mut self, text: impl Into<String>) {
        self.requests.push(Request::Say(Tone::Plain, text.into()));
    }

    pub fn complain(&mut self, text: impl Into<String>) {
        self.requests.push(Request::Say(Tone::Trouble, text.into()));
    }

    pub fn copy(&mut self, what: &str, text: String) {
        self.say(format!("Sent {what} to the clipboard by OSC 52, which the terminal must allow"));
        self.effect(Effect::Copy(text));
    }
}

pub struct View<'a> {
    pub cluster: &'a Cluster,
    pub cluster_name: &'a str,
    pub theme: &'a Theme,
    pub keymap: &'a Keymap,
    pub lenses: &'a Lenses,
    pub drafts: &'a Drafts,
    pub sources: Sources,
    pub is_replay: bool,
    /// For spinners and notices. Figures age by the cluster's own time, which can be frozen.
    pub now: Instant,
    pub has_focus: bool,
    pub is_zoomed: bool,
}
