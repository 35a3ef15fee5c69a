//! How components talk to the app and to each other.
//!
//! - A [`Command`] asks the app to do something.
//! - A [`Message`] asks one component to do something. That component defines the message's type.
//! - A [`Notification`] tells every component what has happened, so that linked panes can follow.

use std::any::{Any, TypeId};
use std::path::PathBuf;
use std::sync::Arc;

use super::actions::Scope;
use super::context::{Component, Context};
use super::timeline::SeekTarget;
use crate::client::{Region, ServerAddress, TableName};
use crate::edit::RowDraft;
use crate::incident::ReportFormat;

type Callback = Arc<dyn Fn(&mut Context) + Send + Sync>;

/// A request to the app. It can be stored and run later, as the target of a link or a menu entry.
#[derive(Clone)]
pub enum Command {
    /// Runs a callback, such as one that opens an overlay. Build it with [`Command::run`].
    Run(Callback),
    /// Delivers a [`Message`]. Build it by calling `into` on the message.
    Send(Envelope),
    Notify(Notification),
    /// Gives the keyboard to the pane with this scope, and closes the overlays.
    Focus(Scope),
    /// Lets the focused pane fill the screen.
    Zoom,
    Seek(SeekTarget),
    /// Saves the report on the timeline's samples in a new file.
    SaveReport(PathBuf, ReportFormat),
    /// Cancels the counts, exports and other jobs on rows that are running.
    CancelTasks,
    Unlock,
    Lock,
    Help,
    Quit,
}

impl Command {
    pub fn run(callback: impl Fn(&mut Context) + Send + Sync + 'static) -> Self {
        Self::Run(Arc::new(callback))
    }
}

/// A request to one component. Send it with [`Context::send`].
///
/// It goes to the topmost overlay of the receiver's type, or else to the pane of that type. If
/// there is neither, because the overlay has been closed, the message is dropped.
pub trait Message: Clone + Send + Sync + 'static {
    type Receiver: Component;

    /// Returns whether the receiving pane gets the keyboard before it gets the message.
    fn moves_focus(&self) -> bool {
        false
    }

    fn deliver(self, receiver: &mut Self::Receiver, cx: &mut Context);
}

type Delivery = Arc<dyn Fn(&mut dyn Any, &mut Context) + Send + Sync>;

/// A [`Message`] with its type erased, so that the app can route it without knowing the receiver.
#[derive(Clone)]
pub struct Envelope {
    receiver: TypeId,
    pub moves_focus: bool,
    deliver: Delivery,
}

impl Envelope {
    pub fn is_for(&self, component: &dyn Component) -> bool {
        let component: &dyn Any = component;
        component.type_id() == self.receiver
    }

    pub fn deliver_to(&self, component: &mut dyn Component, cx: &mut Context) {
        (self.deliver)(component, cx);
    }
}

impl<M: Message> From<M> for Command {
    fn from(message: M) -> Self {
        Self::Send(Envelope {
            receiver: TypeId::of::<M::Receiver>(),
            moves_focus: message.moves_focus(),
            deliver: Arc::new(move |component, cx| {
                if let Some(receiver) = component.downcast_mut::<M::Receiver>() {
                    message.clone().deliver(receiver, cx);
                }
            }),
        })
    }
}

/// Something that has happened, and that any pane or overlay may want to follow.
#[derive(Clone)]
pub enum Notification {
    /// The user has gone to this pane, other than by going back. `is_by_message` means that a
    /// message to the pane moved the focus there.
    PaneFocused {
        pane: Scope,
        is_by_message: bool,
    },
    /// The cursor has moved onto this table.
    TableSelected(TableName),
    /// The Rows pane has been asked for the rows of this table.
    TableOpened(TableName),
    /// The Rows pane has been asked for the rows of this region.
    RegionOpened(Region),
    /// The region map has been asked to show this region.
    RegionShown(Region),
    /// The cursor has moved onto this server.
    ServerSelected(ServerAddress),
    EditsStaged(Vec<RowDraft>),
    /// The user has chosen a lens for a column, or a layout for a table's keys.
    LensChosen,
    /// Phoenix's catalog has been read for this table, and the table's lenses have changed with it.
    CatalogRead(TableName),
    /// The rows with these keys were written to, or may have been.
    RowsChanged(Vec<(TableName, Vec<u8>)>),
    /// This table was emptied, dropped or taken offline, or may have been.
    TableChanged(TableName),
    /// A job has written to many rows of this table, or may have.
    TableWritten(TableName),
    /// An admin operation has ended, with or without success.
    OperationEnded,
    /// Writing has been unlocked.
    Unlocked,
    /// Writing has been locked again.
    Locked,
}
