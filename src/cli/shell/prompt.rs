//! The prompt: reads commands from the terminal, and runs each as a script of its own.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::line_editor::{Completion, Input, LineEditor};
use super::runner::{Runner, Source};
use super::{RunOptions, exit_with};
use crate::cli::failure::print_note;
use crate::cli::{CommandError, CommandResult, Session};
use crate::client::Client;
use crate::lens::escape;
use crate::query::ruby;
use crate::shell::completion::{WordKind, word_at_end};

const HISTORY_LEN: usize = 1000;
/// Tab must not hang while the master is down.
const COMPLETION_DEADLINE: Duration = Duration::from_secs(5);
const MAX_PROMPT_LEN: usize = 50;
const SIGINT: u8 = 2;

/// The lines that were typed, oldest first. The file can hold values, so only its owner may read it.
struct History {
    path: PathBuf,
    lines: Vec<String>,
}

impl History {
    fn read(path: PathBuf) -> Self {
        let lines =
            std::fs::read_to_string(&path).unwrap_or_default().lines().map(String::from).collect();
        Self { path, lines }
    }

    /// Adds a line, unless it is empty, repeats the last, or begins with a space.
    fn add(&mut self, line: &str) {
        if line.is_empty()
            || line.starts_with(' ')
            || self.lines.last().is_some_and(|last| last == line)
        {
            return;
        }
        self.lines.push(line.into());
        if let Err(error) = self.save(line) {
            tracing::warn!(%error, "cannot save the shell's history");
        }
    }

    /// The file is read again first, since another prompt may have added to it.
    fn save(&self, line: &str) -> io::Result<()> {
        let folder = self.path.parent().unwrap_or(Path::new("."));
        let mut lines = Self::read(self.path.clone()).lines;
        lines.drain(..lines.len().saturating_sub(HISTORY_LEN - 1));
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        lines.push(format!("{line}\n"));
        file.write_all(lines.join("\n").as_bytes())?;
        file.persist(&self.path).map(drop).map_err(|failure| failure.error)
    }
}

async fn complete(client: &Client, text: &str) -> Option<Completion> {
    let (word, client) = (word_at_end(text)?, client.with_deadline(COMPLETION_DEADLINE));
    let ending = match (&word.kind, text[..word.start].trim_end().chars().next_back()) {
        // A qualifier may follow a family.
        (WordKind::FamilyOf(_), _) => None,
        (_, Some(quote @ ('\'' | '"'))) => Some(quote),
        _ => Some(' '),
    };
    let mut names: Vec<String> = match word.kind {
        WordKind::OneOf(names) => names.into_iter().map(String::from).collect(),
        WordKind::Table => {
            client.list_tables().await.ok()?.iter().map(ToString::to_string).collect()
        }
        WordKind::FamilyOf(table) => client
            .describe_table(&table)
            .await
            .ok()?
            .families
            .iter()
            .map(|family| escape(&family.name))
            .collect(),
    };
    let typed = &text[word.start..];
    names.retain(|name| name.starts_with(typed));
    names.sort();
    Some(Completion { typed_len: typed.len(), names, ending })
}

/// Reads lines until they make whole commands. Returns `None` at the end of the input.
async fn read_commands(
    editor: &mut LineEditor,
    history: &mut History,
    client: &Client,
    name: &str,
) -> io::Result<Option<String>> {
    let mut text = String::new();
    loop {
        let prompt = format!("{name}{} ", if text.is_empty() { '>' } else { '*' });
        let complete =
            async |before_cursor: &str| complete(client, &format!("{text}{before_cursor}")).await;
        match editor.read_line(&prompt, &history.lines, complete).await? {
            Input::End => return Ok(None),
            Input::Cancelled => text.clear(),
            Input::Line(line) => {
                line.lines().take(HISTORY_LEN).for_each(|line| history.add(line));
                text.extend([&line, "\n"]);
                if !ruby::is_unfinished(&text) {
                    return Ok(Some(text));
                }
            }
        }
    }
}

/// Asks a question that Ctrl-C can cancel.
pub async fn ask(question: &str) -> CommandResult<String> {
    // The editor draws only one row of the terminal.
    let prompt = if question.len() <= MAX_PROMPT_LEN {
        question
    } else {
        writeln!(io::stderr(), "{question}")?;
        "? "
    };
    match LineEditor::default().read_line(prompt, &[], async |_| None).await? {
        Input::Line(answer) => Ok(answer.trim().into()),
        Input::Cancelled | Input::End => Err(CommandError::Failed("nothing was done".into())),
    }
}

/// Cancels the token at the first Ctrl-C, and returns at the second.
async fn handle_interrupts(stop: &CancellationToken) -> io::Result<()> {
    tokio::signal::ctrl_c().await?;
    stop.cancel();
    tokio::signal::ctrl_c().await
}

pub async fn run(session: &Session, options: RunOptions) -> CommandResult {
    let mut runner = Runner::new(session, options, Source::Prompt);
    let (client, name) = (runner.connect().await?, session.target()?.name());
    let (mut editor, mut history) =
        (LineEditor::default(), History::read(session.config.folders.shell_history()));
    print_note(&format!(
        "connected to {name}. `help` lists the commands, Tab completes, and `exit` leaves"
    ));
    // An address is too long for a prompt.
    let name = if name.contains([':', '/']) { "hbase".into() } else { name };
    session.leave_interrupts_to_command();
    while let Some(text) = read_commands(&mut editor, &mut history, &client, &name).await? {
        let lines = match crate::shell::parse(&text) {
            Ok(lines) => lines,
            Err(refusals) => {
                refusals.iter().for_each(|refusal| print_note(&refusal.problem));
                continue;
            }
        };
        let stop = CancellationToken::new();
        let run = async {
            runner.prepare(&lines).await?;
            runner.run(&lines, &stop).await
        };
        let outcome = tokio::select! {
            outcome = run => outcome,
            Ok(()) = handle_interrupts(&stop) => return Err(CommandError::Interrupted(SIGINT)),
        };
        match outcome {
            Ok(Some(status)) => return exit_with(status),
            // The runner has said what failed.
            Ok(None) | Err(CommandError::Exit(_)) => {}
            Err(error) => print_note(&error.to_string()),
        }
    }
    Ok(())
}
