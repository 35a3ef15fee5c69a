//! What panes and windows ask of each other.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::actions::Scope;
use super::context::Context;
use super::timeline::Target;
use crate::client::{Region, ServerAddress, TableName};
use crate::edit::Draft;
use crate::lens::{Column, Layout, Lens};
use crate::monitor::top::{Field, Filter, Mode};

/// Does its own work, such as opening a window, and so needs nobody to listen for it.
#[derive(Clone)]
pub struct Deed(pub Arc<dyn Fn(&mut Context) + Send + Sync>);

impl fmt::Debug for Deed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Deed")
    }
}

#[derive(Debug, Clone)]
pub enum Command {
    Run(Deed),
    Focus(Scope),
    Zoom,
    /// The table under the cursor has changed.
    Preview(TableName),
    ScanTable(TableName),
    ScanRegion(Region),
    ShowRegion(Region),
    ShowRegionsOf(ServerAddress),
    ShowQueuesOf(ServerAddress),
    ShowCallsOf(ServerAddress),
    ShowHeatOf(TableName),
    /// The server under the cursor has changed.
    PreviewServer(ServerAddress),
    TopMode(Mode),
    TopFilters(Vec<Filter>),
    TopFields(Vec<&'static Field>),
    Seek(Target),
    FilterTables(String),
    /// As it was typed.
    GoToKey(String),
    GoToColumn(Column),
    Query(String),
    /// Opens the query bar on this text.
    AskQuery(String),
    /// A query has led to this table.
    TableOpened(TableName),
    /// The current query as of this time, which is included.
    AsOf(i64),
    Count,
    Export {
        path: PathBuf,
        with_lenses: bool,
    },
    Cancel,
    /// For the column under the cursor, and the table on show. `None` goes back to guessing.
    SetLens(Option<Lens>),
    SetKeyLayout(Option<Layout>),
    LensChosen,
    Search(String),
    SaveValue(PathBuf),
    LoadValue(PathBuf),
    Staged(Vec<Draft>),
    Caching(u32),
    Batch(Option<u32>),
    /// These rows were written to, or may have been.
    RowsChanged(Vec<(TableName, Vec<u8>)>),
    /// This table was emptied, dropped or taken offline, or may have been.
    TableChanged(TableName),
    Unlock,
    Unlocked,
    Lock,
    Help,
    Quit,
}

impl Command {
    pub fn run(deed: impl Fn(&mut Context) + Send + Sync + 'static) -> Self {
        Self::Run(Deed(Arc::new(deed)))
    }

    /// The pane that it leads to.
    pub fn destination(&self) -> Option<Scope> {
        match self {
            Self::Focus(pane) => Some(*pane),
            Self::ScanTable(_)
            | Self::ScanRegion(_)
            | Self::GoToKey(_)
            | Self::Query(_)
            | Self::AskQuery(_)
            | Self::AsOf(_) => Some(Scope::Rows),
            Self::ShowRegion(_) | Self::ShowRegionsOf(_) => Some(Scope::Regions),
            Self::ShowQueuesOf(_) => Some(Scope::Queues),
            Self::ShowCallsOf(_) => Some(Scope::Calls),
            Self::ShowHeatOf(_) => Some(Scope::Heat),
            Self::TopMode(_) => Some(Scope::Top),
            _ => None,
        }
    }
}
