//! `:report` saves the report on a recording, or on the last minutes of a live cluster.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::command::Command;
use super::command_line::parse_path;
use super::context::Context;
use super::job::{JobSlot, Reply, run_blocking};
use crate::config::Config;
use crate::incident::{Replay, ReportFormat, write_report};
use crate::monitor::recording::Recording;
use crate::transfer::NewFile;

#[derive(Default)]
pub struct ReportFile {
    saving: JobSlot<(PathBuf, io::Result<()>)>,
}

/// Parses the argument of `:report`. The file's extension chooses the format.
pub fn parse(text: &str) -> Result<Command, String> {
    let path = parse_path(text)?;
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("html" | "htm") => Ok(Command::SaveReport(path, ReportFormat::Html)),
        Some("md" | "markdown") => Ok(Command::SaveReport(path, ReportFormat::Markdown)),
        _ => Err("end the name with .md for Markdown, or with .html for a page with plots".into()),
    }
}

fn save(
    path: &Path,
    format: ReportFormat,
    recording: &Recording,
    config: &Config,
) -> io::Result<()> {
    let (mut new, lenses) = (NewFile::create(path)?, &config.lenses);
    let mut replay = Replay::run(recording, lenses, || true);
    replay.add_operations(&config.folders.state);
    new.file.write_all(write_report(&replay, lenses, format).as_bytes())?;
    new.finish()
}

impl ReportFile {
    pub fn start(
        &mut self,
        path: PathBuf,
        format: ReportFormat,
        recording: Recording,
        cx: &mut Context,
    ) {
        if recording.frames.time_range().is_none() {
            return cx.show_error("There are no samples to report on yet");
        }
        cx.show_info("Writing the report");
        let (config, file) = (cx.setup.config.clone(), path.clone());
        self.saving.start_locally(cx, async move {
            (path, run_blocking(move || save(&file, format, &recording, &config)).await.flatten())
        });
    }

    pub fn handle_reply(&mut self, reply: &mut Reply, cx: &mut Context) {
        match self.saving.take_result(reply) {
            Some((path, Ok(()))) => cx.show_info(format!("Saved the report as {}", path.display())),
            Some((path, Err(error))) => cx.show_error(format!("{}: {error}", path.display())),
            None => {}
        }
    }
}
