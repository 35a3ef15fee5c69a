//! The `:` commands: their table, their parsers and their completion.

use std::path::PathBuf;

use super::command::Command;
use super::context::Context;
use super::overlays::{
    AdminList, ConnectForm, ContextList, DoctorOverlay, IncidentList, JobResultView, JournalList,
    PlanConfirmation, Prompt, Review, parse_shell_command,
};
use super::panes::PaneSpec;
use super::panes::rows::RowsMessage;
use super::theme::Theme;
use super::{report_file, row_jobs};
use crate::lens::Lens;
use crate::listings::Listing;
use crate::monitor::top::TopMode;
use crate::operate::{Operation, parse_subcommand, subcommand_names};
use crate::query::{is_read_as_command, is_shell_command, nearest};
use crate::shell;
use crate::transfer::{ExportShape, export_format};

pub const MAX_CACHING: u32 = 10_000;

/// Parses the text after a command's name. An error is a sentence for the user.
type Parser = fn(&str) -> Result<Command, String>;

/// A command that the user can type after `:`.
#[derive(Clone, Copy)]
pub struct TypedCommand {
    /// The name, followed by a placeholder if the command takes an argument, as in `scan TABLE`.
    pub usage: &'static str,
    pub help: &'static str,
    parse: Parser,
}

impl TypedCommand {
    pub const fn new(usage: &'static str, help: &'static str, parse: Parser) -> Self {
        Self { usage, help, parse }
    }

    pub fn name(&self) -> &'static str {
        self.usage.split(' ').next().unwrap_or_default()
    }

    pub fn takes_argument(&self) -> bool {
        self.usage.contains(' ')
    }

    /// Returns the name, followed by a space if an argument comes next.
    pub fn completion(&self) -> String {
        format!("{}{}", self.name(), if self.takes_argument() { " " } else { "" })
    }
}

/// The usage, help and parser of each command, apart from those that the panes declare.
const COMMANDS: &[(&str, &str, Parser)] = &[
    ("seek TIME", "to 21:40:05, -5m, +30s, start or end", |time| time.parse().map(Command::Seek)),
    ("check", "check the cluster's health once", |_| Ok(Command::run(AdminList::open_check))),
    ("incidents DIR", "those that `spyhop watch` has recorded", parse_incidents),
    ("report FILE", "save the report, as .md or .html", report_file::parse),
    ("admin ...", "an operation or a list; Tab names them", parse_operation),
    ("history", "past admin operations, to undo one", |_| parse_operation("history")),
    ("scan TABLE", "a table's rows", parse_scan),
    ("query TEXT", "as in the query bar", |text| {
        Ok(RowsMessage::RunQuery(text.trim().into()).into())
    }),
    ("goto KEY", "go to a key", |key| Ok(RowsMessage::GoToKey(key.into()).into())),
    ("count", "count the query's rows", |_| Ok(RowsMessage::Count.into())),
    ("export FILE", "save their cells, or with --rows typed rows", parse_export),
    ("copy TABLE", "copy them to another table", |text| row_jobs::parse("copy", text)),
    ("diff TABLE", "compare them with another table's", |text| row_jobs::parse("diff", text)),
    ("delete-rows", "delete them, or with --erase erase them", |text| {
        row_jobs::parse("delete-rows", text)
    }),
    ("import FILE", "write a file's cells to the table", |text| row_jobs::parse("import", text)),
    ("result", "the last job's differences and notes", |_| Ok(Command::run(JobResultView::open))),
    (
        "profile",
        "sample the table: its rows, keys and columns",
        |_| Ok(RowsMessage::Profile.into()),
    ),
    ("cancel", "stop the jobs on rows", |_| Ok(Command::CancelTasks)),
    ("lens NAME", "show the column through this lens, or `auto`", parse_lens),
    ("key LAYOUT", "split the keys into parts", parse_key_layout),
    ("review", "review and commit the staged edits", |_| Ok(Command::run(Review::open_staged))),
    ("undo", "the journal, to undo a commit", |_| Ok(Command::run(JournalList::open))),
    ("caching N", "rows per page and call", parse_caching),
    ("batch N", "cells per piece of a row; 0 is off", parse_batch),
    ("ctx NAME", "switch to another cluster", |name| {
        let name = Some(name.trim().to_owned()).filter(|name| !name.is_empty());
        Ok(Command::run(move |cx| ContextList::open(name.as_deref(), cx)))
    }),
    ("connect", "add a cluster", |_| Ok(Command::run(ConnectForm::open))),
    ("doctor", "test each hop and source", |_| Ok(Command::run(DoctorOverlay::open))),
    ("theme NAME", "terminal, dark, light, colourblind", parse_theme),
    ("write", "unlock for writing", |_| Ok(Command::Unlock)),
    ("lock", "make read-only again", |_| Ok(Command::Lock)),
    ("help", "keys and commands", |_| Ok(Command::Help)),
    ("quit", "quit; also :q", |_| Ok(Command::Quit)),
];

/// Returns every command, beginning with those that lead to a pane.
pub fn all_commands(panes: &[PaneSpec]) -> impl Iterator<Item = TypedCommand> {
    let general =
        COMMANDS.iter().map(|&(usage, help, parse)| TypedCommand::new(usage, help, parse));
    panes.iter().map(|pane| pane.command).chain(general)
}

/// Parses a line that was typed after `:`.
pub fn parse(line: &str, panes: &[PaneSpec]) -> Result<Command, String> {
    let line = line.trim_start();
    if is_shell_command(line) {
        return parse_shell_command(line);
    }
    let (name, argument) = line.split_once(' ').unwrap_or((line, ""));
    // Only `q` is abbreviated. A Vim user's habitual `:w` must not unlock a production cluster.
    let name = if name == "q" { "quit" } else { name };
    match all_commands(panes).find(|command| command.name() == name) {
        // Only an admin operation is undone by its id here.
        Some(_) if name == "undo" && !argument.trim().is_empty() => parse_operation(line),
        Some(_) if name == "count" && argument.trim() == "--engine mapreduce" => {
            row_jobs::parse(name, argument)
        }
        Some(_) if name == "delete-rows" => row_jobs::parse(name, argument),
        Some(command) if !command.takes_argument() && !argument.trim().is_empty() => {
            Err(format!("`{name}` takes nothing after it"))
        }
        Some(command) => (command.parse)(argument),
        // The menus and the plans name operations without `admin`. Without a flag, a quote marks the HBase
        // shell's command of the same name.
        None if admin_names().iter().any(|known| *known == name)
            && (line.contains(" --") || !line.contains(['\'', '"'])) =>
        {
            parse_operation(line)
        }
        None if is_read_as_command(line) || shell::is_command(name) => parse_shell_command(line),
        None => {
            let admin_names = admin_names();
            let names = all_commands(panes).map(|command| command.name());
            let similar = nearest(
                name,
                names.map(|name| name as &str).chain(admin_names.iter().map(String::as_str)),
            );
            let question = similar.map_or(String::new(), |name| format!(": did you mean {name}?"));
            Err(format!("`{name}` is not a command{question}"))
        }
    }
}

/// Opens the command line with this text in it.
pub fn open(text: &str, cx: &mut Context) {
    let panes = cx.setup.panes;
    let prompt = Prompt::new("Command", text, move |line| parse(line, panes));
    cx.open(prompt.with_suggestions(suggestions(cx)));
}

/// Returns the whole lines that Tab can complete to.
fn suggestions(cx: &Context) -> Vec<String> {
    let (cluster, config) = (cx.cluster, &cx.setup.config);
    let themes = Theme::names(&config.folders).into_iter().map(|name| format!("theme {name}"));
    let commands = all_commands(cx.setup.panes).map(|command| command.completion());
    let scans = ["scan", "copy", "diff"].into_iter().flat_map(|command| {
        cluster.tables.iter().map(move |table| format!("{command} {}", table.name))
    });
    let modes = TopMode::ALL.map(|mode| format!("top {}", mode.name()));
    let operations = admin_names().into_iter().map(|name| format!("admin {name} "));
    let operations = operations.chain(subcommand_names::<Listing>());
    let lenses = Lens::ALL
        .iter()
        .map(|lens| lens.name())
        .chain(["auto".into()])
        .map(|name| format!("lens {name}"));
    // The shell's many commands would hide the TUI's own, so they come last.
    let is_taken =
        |name: &&str| all_commands(cx.setup.panes).any(|command| command.name() == *name);
    let shell_commands =
        shell::command_names().filter(|name| !is_taken(name)).map(|name| format!("{name} "));
    let contexts = config.contexts.keys().map(|name| format!("ctx {name}"));
    commands
        .chain(contexts)
        .chain(themes)
        .chain(scans)
        .chain(lenses)
        .chain(modes)
        .chain(operations)
        .chain(shell_commands)
        .collect()
}

/// Returns the name of every subcommand of `spyhop admin`.
fn admin_names() -> Vec<String> {
    [Operation::names(), subcommand_names::<Listing>(), vec!["history".into()]].concat()
}

/// Parses the arguments of `spyhop admin`.
pub fn parse_operation(line: &str) -> Result<Command, String> {
    let name = line.split_whitespace().next().unwrap_or_default();
    if line.trim() == "history" {
        Ok(Command::run(AdminList::open_history))
    } else if <Listing as clap::Subcommand>::has_subcommand(name) {
        let listing: Listing = parse_subcommand(line)?;
        Ok(Command::run(move |cx| AdminList::open(listing.clone(), cx)))
    } else {
        let operation = Operation::parse(line)?;
        Ok(Command::run(move |cx| PlanConfirmation::open(operation.clone(), cx)))
    }
}

fn parse_incidents(text: &str) -> Result<Command, String> {
    let folder = Some(text.trim()).filter(|text| !text.is_empty()).map(parse_path).transpose()?;
    Ok(Command::run(move |cx| IncidentList::open(folder.as_deref(), cx)))
}

fn parse_scan(name: &str) -> Result<Command, String> {
    let message = name.trim().parse().map(RowsMessage::ScanTable);
    message.map(Command::from).map_err(|error| error.to_string())
}

fn parse_theme(name: &str) -> Result<Command, String> {
    match name.trim().to_owned() {
        name if name.is_empty() => Err("name a theme; Tab lists them".into()),
        name => Ok(Command::run(move |cx| cx.choose_theme(name.clone()))),
    }
}

fn parse_lens(name: &str) -> Result<Command, String> {
    let lens = Some(name.trim()).filter(|name| *name != "auto").map(str::parse).transpose()?;
    Ok(RowsMessage::SetLens(lens).into())
}

pub fn parse_key_layout(text: &str) -> Result<Command, String> {
    let layout = Some(text.trim()).filter(|text| !text.is_empty()).map(str::parse).transpose()?;
    Ok(RowsMessage::SetKeyLayout(layout).into())
}

fn parse_export(text: &str) -> Result<Command, String> {
    let without = |flag: &str| {
        let text = text.trim();
        let before = text.strip_suffix(flag).filter(|rest| rest.ends_with(' '));
        before.or(text.strip_prefix(flag).filter(|rest| rest.starts_with(' ')))
    };
    let (shape, name) = match (without("--rows"), without("--lenses")) {
        (Some(_), Some(_)) => {
            return Err("--rows uses the lenses already: leave out --lenses".into());
        }
        (Some(name), _) => (ExportShape::Rows, name),
        (_, Some(name)) => (ExportShape::DecodedCells, name),
        _ => (ExportShape::Cells, text),
    };
    let path = parse_path(name)?;
    export_format(&path, shape).map_err(|error| error.to_string())?;
    Ok(RowsMessage::Export { path, shape }.into())
}

/// Parses a path as a shell would. It removes the quotes that a terminal puts around a dragged
/// file, and expands a leading `~/`.
pub fn parse_path(text: &str) -> Result<PathBuf, String> {
    let text = text.trim();
    let unquoted =
        ['\'', '"'].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
    match (unquoted.unwrap_or(text), std::env::home_dir()) {
        ("", _) => Err("name a file".into()),
        (text, Some(home)) if text.starts_with("~/") => Ok(home.join(&text[2..])),
        (text, _) => Ok(text.into()),
    }
}

pub fn parse_caching(text: &str) -> Result<Command, String> {
    let rows = text.trim().parse().ok().filter(|rows| (1..=MAX_CACHING).contains(rows));
    let rows = rows.ok_or(format!("caching is a number from 1 to {MAX_CACHING}"))?;
    Ok(RowsMessage::SetCaching(rows).into())
}

pub fn parse_batch(text: &str) -> Result<Command, String> {
    let cells = match text.trim() {
        "" | "0" | "off" => None,
        cells => Some(cells.parse().map_err(|_| "batch is a number of cells, or 0 for off")?),
    };
    Ok(RowsMessage::SetBatch(cells).into())
}
