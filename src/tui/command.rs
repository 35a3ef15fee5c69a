//! What panes ask of each other, and the `:` commands that ask the same.

use std::path::PathBuf;

use super::actions::Scope;
use super::timeline::Target;
use crate::client::{Region, ServerAddress, TableName};
use crate::config::{self, Config, LensChoice};
use crate::edit::Draft;
use crate::lens::{Column, Layout, Lens};
use crate::monitor::Cluster;
use crate::monitor::top::{Field, Filter, Mode};
use crate::operate::Operation;
use crate::query::is_shell_command;

pub const MAX_CACHING: u32 = 10_000;

#[derive(Debug, Clone)]
pub enum Command {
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
    ShowEvidence(ServerAddress),
    ShowCharts(ServerAddress),
    /// The server under the cursor has changed.
    PreviewServer(ServerAddress),
    TopMode(Mode),
    TopFilters(Vec<Filter>),
    TopFields(Vec<&'static Field>),
    Seek(Target),
    Operate(Operation),
    ListSnapshots,
    FilterTables(String),
    /// As it was typed.
    GoToKey(String),
    GoToColumn(Column),
    Query(String),
    /// Opens the query bar on this text.
    AskQuery(String),
    /// Adds a query to the history.
    Remember(String),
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
    ChooseLens(LensChoice),
    Search(String),
    SaveValue(PathBuf),
    LoadValue(PathBuf),
    Stage(Vec<Draft>),
    Review,
    ListJournal,
    /// Opens the command line on this text.
    Type(String),
    Caching(u32),
    Batch(Option<u32>),
    /// These rows were written to, or may have been.
    RowsChanged(Vec<(TableName, Vec<u8>)>),
    /// This table was emptied, dropped or taken offline, or may have been.
    TableChanged(TableName),
    /// Lists the contexts, and with a name switches to it.
    SwitchTo(Option<String>),
    /// Asks for a cluster's address.
    Connect,
    AddContext(String, Box<config::Context>),
    Doctor,
    Unlock,
    Lock,
    Help,
    Quit,
}

impl Command {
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

type Parser = fn(&str) -> Result<Command, String>;

/// Each with its usage and what it does.
pub const TYPED: &[(&str, &str, Parser)] = &[
    ("tables", "the tables", |_| Ok(Command::Focus(Scope::Tables))),
    ("regions", "the region map", |_| Ok(Command::Focus(Scope::Regions))),
    ("rows", "the rows", |_| Ok(Command::Focus(Scope::Rows))),
    ("queues", "the RPC queues", |_| Ok(Command::Focus(Scope::Queues))),
    ("calls", "running calls and handler time", |_| Ok(Command::Focus(Scope::Calls))),
    ("top MODE", "the busiest regions, tables or clients", top),
    ("heat", "the heat map", |_| Ok(Command::Focus(Scope::Heat))),
    ("health", "the cluster's health", |_| Ok(Command::Focus(Scope::Health))),
    ("seek TIME", "to 21:40:05, -5m, +30s, start or end", |time| time.parse().map(Command::Seek)),
    ("admin ...", "as `spyhop admin`", operation),
    ("snapshots", "list the snapshots", |_| Ok(Command::ListSnapshots)),
    ("scan TABLE", "a table's rows", |name| {
        name.trim().parse().map(Command::ScanTable).map_err(|error| error.to_string())
    }),
    ("query TEXT", "as in the query bar", |text| Ok(Command::Query(text.trim().into()))),
    ("goto KEY", "go to a key", |key| Ok(Command::GoToKey(key.into()))),
    ("count", "count the query's rows", |_| Ok(Command::Count)),
    ("export FILE", "save them as .tsv, .csv or .jsonl", export),
    ("cancel", "stop counts and exports", |_| Ok(Command::Cancel)),
    ("lens NAME", "read the column so, or `auto`", lens),
    ("key LAYOUT", "split the keys into parts", key_layout),
    ("review", "review and commit the staged edits", |_| Ok(Command::Review)),
    ("undo", "the journal, to undo a commit", |_| Ok(Command::ListJournal)),
    ("caching N", "rows per page and call", caching),
    ("batch N", "cells per piece of a row; 0 is off", batch),
    ("ctx NAME", "switch to another cluster", |name| {
        Ok(Command::SwitchTo(Some(name.trim().to_owned()).filter(|name| !name.is_empty())))
    }),
    ("connect", "add a cluster", |_| Ok(Command::Connect)),
    ("doctor", "test each hop and source", |_| Ok(Command::Doctor)),
    ("write", "unlock for writing", |_| Ok(Command::Unlock)),
    ("lock", "make read-only again", |_| Ok(Command::Lock)),
    ("help", "keys and commands", |_| Ok(Command::Help)),
    ("quit", "quit; also :q", |_| Ok(Command::Quit)),
];

pub fn name_of(usage: &str) -> &str {
    usage.split(' ').next().unwrap_or_default()
}

pub fn parse(line: &str) -> Result<Command, String> {
    let line = line.trim_start();
    if is_shell_command(line) {
        return Ok(Command::Query(line.into()));
    }
    let (name, argument) = line.split_once(' ').unwrap_or((line, ""));
    // Vim's habit of saving must not unlock a production cluster, so only `q` is abbreviated.
    let name = if name == "q" { "quit" } else { name };
    match TYPED.iter().find(|(usage, ..)| name_of(usage) == name) {
        Some((usage, ..)) if *usage == name && !argument.trim().is_empty() => {
            Err(format!("`{name}` takes nothing after it"))
        }
        Some((.., parser)) => parser(argument),
        None => Err(format!("`{name}` is not a command")),
    }
}

/// Whole lines that could be typed.
pub fn suggestions(cluster: &Cluster, config: &Config) -> Vec<String> {
    let commands = TYPED
        .iter()
        .map(|&(usage, ..)| usage[..usage.len().min(name_of(usage).len() + 1)].to_owned());
    let scans = cluster.tables.iter().map(|table| format!("scan {}", table.name));
    let modes = Mode::ALL.map(|mode| format!("top {}", mode.name()));
    let operations = Operation::names().into_iter().map(|name| format!("admin {name} "));
    let lenses =
        Lens::ALL.iter().map(|lens| lens.name()).chain(["auto"]).map(|name| format!("lens {name}"));
    let contexts = config.contexts.keys().map(|name| format!("ctx {name}"));
    commands.chain(contexts).chain(scans).chain(lenses).chain(modes).chain(operations).collect()
}

pub fn operation(line: &str) -> Result<Command, String> {
    match line.trim() {
        "snapshots" => Ok(Command::ListSnapshots),
        line => Operation::parse(line).map(Command::Operate),
    }
}

fn top(name: &str) -> Result<Command, String> {
    match Mode::ALL.into_iter().find(|mode| mode.name() == name.trim()) {
        Some(mode) => Ok(Command::TopMode(mode)),
        None if name.trim().is_empty() => Ok(Command::Focus(Scope::Top)),
        None => Err(format!("the modes are {}", Mode::ALL.map(Mode::name).join(", "))),
    }
}

fn lens(name: &str) -> Result<Command, String> {
    Some(name.trim())
        .filter(|name| *name != "auto")
        .map(str::parse)
        .transpose()
        .map(Command::SetLens)
}

pub fn key_layout(text: &str) -> Result<Command, String> {
    Some(text.trim())
        .filter(|text| !text.is_empty())
        .map(str::parse)
        .transpose()
        .map(Command::SetKeyLayout)
}

fn export(text: &str) -> Result<Command, String> {
    let rest = text.trim().strip_suffix(" --lenses").or(text.trim().strip_prefix("--lenses "));
    Ok(Command::Export { path: path(rest.unwrap_or(text))?, with_lenses: rest.is_some() })
}

/// As a shell would take it, when it was dragged in or begins with `~/`.
pub fn path(text: &str) -> Result<PathBuf, String> {
    let text = text.trim();
    let unquoted =
        ['\'', '"'].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
    match (unquoted.unwrap_or(text), std::env::home_dir()) {
        ("", _) => Err("name a file".into()),
        (text, Some(home)) if text.starts_with("~/") => Ok(home.join(&text[2..])),
        (text, _) => Ok(text.into()),
    }
}

pub fn caching(text: &str) -> Result<Command, String> {
    let rows = text.trim().parse().ok().filter(|rows| (1..=MAX_CACHING).contains(rows));
    rows.map(Command::Caching).ok_or(format!("caching is a number from 1 to {MAX_CACHING}"))
}

pub fn batch(text: &str) -> Result<Command, String> {
    match text.trim() {
        "" | "0" | "off" => Ok(Command::Batch(None)),
        cells => (cells.parse().map(|cells| Command::Batch(Some(cells))))
            .map_err(|_| "batch is a number of cells, or 0 for off".into()),
    }
}
