//! `spyhop report` writes the report on a recording.

use std::io::{self, Write};
use std::path::PathBuf;

use super::browse::open_recording;
use super::{CommandError, CommandResult, Session};
use crate::incident::{Replay, ReportFormat, write_report};

#[derive(clap::Args)]
pub struct Args {
    /// A recording made by `spyhop watch` or `spyhop record`
    recording: PathBuf,
    /// Write one self-contained HTML page with plots, instead of Markdown
    #[arg(long)]
    html: bool,
}

pub fn run(session: &Session, args: Args) -> CommandResult {
    if session.has_format() {
        return Err(CommandError::Usage(
            "a report is Markdown, or with --html a page: leave out -o".into(),
        ));
    }
    if args.recording.is_dir() {
        let folder = args.recording.display();
        return Err(CommandError::Usage(format!(
            "{folder} is a folder: name one of its recordings, which `spyhop replay {folder}` lists"
        )));
    }
    let lenses = &session.config.lenses;
    let mut replay = Replay::run(&open_recording(&args.recording)?, lenses, || true);
    replay.add_operations(&session.config.folders.state);
    let format = if args.html { ReportFormat::Html } else { ReportFormat::Markdown };
    Ok(io::stdout().write_all(write_report(&replay, lenses, format).as_bytes())?)
}
