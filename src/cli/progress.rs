//! Shows progress on standard error, if that is a terminal.

use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use parking_lot::Mutex;

use super::failure::print_note;
use crate::bulk::OnNote;
use crate::lens::units::format_compact;
use crate::sandbox::Progress;
use crate::transfer::pipeline::OnProgress;

/// Starts a spinner with an indicatif template, in which `{rate}` is the progress per second.
pub fn spinner(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_spinner());
    let style = style.with_key("rate", |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        let _ = write!(out, "{}/s", format_compact(state.per_sec()));
    });
    let bar = ProgressBar::new_spinner().with_style(style.tick_chars("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏✓"));
    bar.enable_steady_tick(Duration::from_millis(100));
    bar.with_finish(ProgressFinish::AndClear)
}

pub fn format_region_progress(done: usize, total: Option<usize>) -> String {
    const WIDTH: usize = 20;
    match total.map(|total| total.max(done).max(1)) {
        Some(total) => {
            format!("{:·<WIDTH$} {done} of {total} regions done", "■".repeat(done * WIDTH / total))
        }
        None => format!("{done} regions done"),
    }
}

/// A progress bar for endpoint calls, each of which covers a whole region.
pub struct RegionBar(ProgressBar);

impl RegionBar {
    pub fn new() -> Self {
        Self(spinner("{spinner} {msg} {elapsed}"))
    }

    pub fn show(&self, done: usize, total: usize) {
        self.0.set_message(format_region_progress(done, Some(total)));
    }
}

/// Shows one line for each step of starting the sandbox.
#[derive(Default)]
pub struct SandboxProgress(Mutex<Option<ProgressBar>>);

impl SandboxProgress {
    pub fn show(&self, progress: Progress) {
        match progress {
            Progress::Step(text) => {
                self.finish();
                let bar = spinner("{spinner:.green} {prefix} {elapsed:.dim} {wide_msg:.dim}");
                *self.0.lock() = Some(bar.with_prefix(text));
            }
            Progress::Detail(text) => {
                self.0.lock().iter().for_each(|bar| bar.set_message(text.clone()));
            }
        }
    }

    pub fn finish(&self) {
        if let Some(bar) = self.0.lock().take() {
            bar.finish_with_message("");
            bar.println("");
        }
    }
}

/// A line of progress on standard error, which appears with its first text.
#[derive(Clone, Default)]
pub struct ProgressLine(Arc<Mutex<Option<ProgressBar>>>);

impl ProgressLine {
    pub fn callback(&self) -> OnProgress {
        let line = self.clone();
        Arc::new(move |text| {
            line.0
                .lock()
                .get_or_insert_with(|| spinner("{spinner} {elapsed} {wide_msg}"))
                .set_message(text);
        })
    }

    /// Returns a callback that prints a note above the line.
    pub fn note_callback(&self) -> OnNote {
        let line = self.clone();
        Arc::new(move |note| line.suspend(|| print_note(note)))
    }

    /// Hides the line while `print` runs.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        let bar = self.0.lock().clone();
        bar.unwrap_or_else(ProgressBar::hidden).suspend(print)
    }

    pub fn clear(&self) {
        self.0.lock().take().inspect(|bar| bar.finish_and_clear());
    }
}
