//! `:report` saves the report on a recording, or on the last minutes of a live cluster.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::context::Context;
use super::job::{JobSlot, Reply, run_blocking};
use crate::incident::{Replay, ReportFormat, write_report};
use crate::lens::Lenses;
use crate::monitor::recording::Recording;
use crate::transfer::NewFile;

#[derive(Default)]
pub struct ReportFile {
    saving: JobSlot<(PathBuf, io::Result<()>)>,
}

fn save(path: &Path, recording: &Recording, lenses: &Lenses) -> io::Result<()> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_html = extension == "html" || extension == "htm";
    let format = if is_html { ReportFormat::Html } else { ReportFormat::Markdown };
    let mut new = NewFile::create(path)?;
    let replay = Replay::run(recording, lenses, || true);
    new.file.write_all(write_report(&replay, lenses, format).as_bytes())?;
    new.finish()
}

impl ReportFile {
    pub fn start(&mut self, path: PathBuf, recording: Recording, cx: &mut Context) {
        if recording.frames.time_range().is_none() {
            return cx.show_error("There are no samples to report on yet");
        }
        cx.show_info("Writing the report");
        let (lenses, file) = (cx.lenses().clone(), path.clone());
        self.saving.start_locally(cx, async move {
            (path, run_blocking(move || save(&file, &recording, &lenses)).await.flatten())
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
