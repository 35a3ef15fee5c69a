//! `spyhop` without a command opens the TUI on a cluster, and `spyhop replay` opens it on a
//! recording.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use super::{CommandError, CommandResult, Session};
use crate::client::TableName;
use crate::config;
use crate::monitor::recording::Recording;
use crate::tui::{self, Setup, SharedState};

#[derive(clap::Args)]
pub struct Args {
    /// Open the TUI on this table's rows
    #[arg(long)]
    pub table: Option<TableName>,
    /// Open the TUI with writing unlocked
    #[arg(long)]
    write: bool,
}

#[derive(clap::Args)]
pub struct ReplayArgs {
    /// A recording made by `spyhop record` or `spyhop watch`, or a folder of them
    file: PathBuf,
}

/// Checks the TUI's settings, and that standard output is a terminal.
pub fn setup(session: &Session, table: Option<TableName>) -> CommandResult<Setup> {
    let setup = Setup::new(&session.config, table)?;
    if !io::stdout().is_terminal() {
        let advice = "the TUI needs a terminal; `spyhop --help` lists the commands for scripts";
        return Err(CommandError::Usage(advice.into()));
    }
    Ok(setup)
}

/// Returns the parts of the session that the TUI keeps up to date, for when a signal ends it.
pub fn shared_state(session: &Session) -> SharedState<'_> {
    SharedState { client: &session.client, is_writing: &session.is_writing }
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    let setup = setup(session, args.table)?;
    let target = match session.target() {
        Err(CommandError::Config(config::Error::NoCluster)) => {
            return Ok(tui::run(
                setup.with_connect_form(session.flags().clone()),
                shared_state(session),
            )
            .await?);
        }
        target => target?,
    };
    let client = session.connect_to(target).await?;
    if args.write {
        session.config.unlock(&client).await?;
    }
    Ok(tui::run(setup.with_target(target.clone()), shared_state(session)).await?)
}

pub fn open_recording(path: &Path) -> CommandResult<Recording> {
    Recording::open(path)
        .map_err(|error| CommandError::Failed(format!("{}: {error}", path.display())))
}

pub async fn replay(session: &Session, args: ReplayArgs) -> CommandResult {
    if args.file.is_dir() {
        return Ok(
            tui::list_incidents(setup(session, None)?, args.file, shared_state(session)).await?
        );
    }
    let recording = open_recording(&args.file)?;
    Ok(tui::replay(setup(session, None)?, recording, shared_state(session)).await?)
}
