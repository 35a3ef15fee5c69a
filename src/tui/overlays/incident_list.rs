//! Lists the recordings in a folder of incidents, and opens one at its worst second.

use std::io;
use std::path::{Path, PathBuf};

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::incident::folder::{self, FolderEntry};
use crate::incident::{ClusterIncident, Replay};
use crate::lens::Lenses;
use crate::lens::units::{format_age, format_count, format_size};
use crate::monitor::recording::{self, Recording};
use crate::tui::actions::{Action, Hint, Scope};
use crate::tui::command::Command;
use crate::tui::context::{Component, Context, Effect, OpenedRecording, View};
use crate::tui::job::{JobSlot, Reply, run_blocking, run_until_dropped};
use crate::tui::widgets::{
    ColumnLayout, ListColumn, Scroll, centred, draw_lines, draw_message, draw_panel, split_bottom,
    wrap,
};

const WIDTH: u16 = 130;
const DETAIL_LINES: usize = 5;

/// What a recording holds.
struct Summary {
    cluster_name: String,
    worst: Option<ClusterIncident>,
    incident_count: usize,
    is_over: bool,
}

struct Entry {
    file: FolderEntry,
    /// This is `None` until the file has been replayed.
    summary: Option<Result<Summary, recording::Error>>,
}

#[derive(Default)]
pub struct IncidentList {
    folder: PathBuf,
    /// Whether the list is all that was asked for, so that closing it ends the program.
    is_alone: bool,
    /// The newest comes first. It is `None` until the folder has been listed.
    entries: Option<io::Result<Vec<Entry>>>,
    cursor: usize,
    scroll: Scroll,
    listing: JobSlot<io::Result<Vec<FolderEntry>>>,
    /// The files are replayed one at a time, and the selected one first.
    summarizing: JobSlot<(PathBuf, Result<Summary, recording::Error>)>,
    opening: JobSlot<Result<OpenedRecording, recording::Error>>,
}

fn summarize(recording: &Recording, lenses: &Lenses, is_wanted: impl Fn() -> bool) -> Summary {
    let replay = Replay::run(recording, lenses, is_wanted);
    let worst = replay.worst_incident();
    Summary {
        worst: worst.map(|worst| worst.incident.clone()),
        is_over: worst.is_none_or(|worst| worst.is_over),
        incident_count: replay.incidents.len(),
        cluster_name: replay.cluster_name,
    }
}

impl IncidentList {
    /// Opens the list of a folder, or of the one in which `spyhop watch` keeps this cluster's.
    pub fn open(folder: Option<&Path>, cx: &mut Context) {
        let usual = || cx.setup.config.folders.incidents(&cx.setup.cluster_name);
        Self { folder: folder.map_or_else(usual, PathBuf::from), ..Self::default() }.show(cx);
    }

    pub fn open_alone(folder: &Path, cx: &mut Context) {
        Self { folder: folder.into(), is_alone: true, ..Self::default() }.show(cx);
    }

    fn show(mut self, cx: &mut Context) {
        self.list(cx);
        cx.open(self);
    }

    fn list(&mut self, cx: &mut Context) {
        let path = self.folder.clone();
        self.listing
            .start_locally(cx, async move { run_blocking(move || folder::list(&path)).await? });
    }

    fn entries(&self) -> &[Entry] {
        self.entries.as_ref().and_then(|entries| entries.as_deref().ok()).unwrap_or_default()
    }

    fn summarize_next(&mut self, cx: &mut Context) {
        let entries = self.entries();
        let mut unread =
            entries.iter().skip(self.cursor).chain(entries).filter(|entry| entry.summary.is_none());
        let Some(path) = unread.next().map(|entry| entry.file.path.clone()) else { return };
        let lenses = cx.lenses().clone();
        self.summarizing.start_locally(cx, async move {
            let file = path.clone();
            let summary = run_until_dropped(move |is_wanted| {
                Ok(summarize(&Recording::open(&file)?, &lenses, is_wanted))
            });
            (path, summary.await.unwrap_or_else(|error| Err(error.into())))
        });
    }

    fn open_selected(&mut self, cx: &mut Context) {
        let Some(entry) = self.entries().get(self.cursor) else { return };
        if cx.is_busy {
            return cx.show_error("A job is under way; open the recording when it has ended");
        }
        // The file may have grown since it was summarized.
        let (path, lenses) = (entry.file.path.clone(), cx.lenses().clone());
        let open = move |is_wanted: &dyn Fn() -> bool| {
            let recording = Recording::open(&path)?;
            let worst =
                summarize(&recording, &lenses, is_wanted).worst.map(|incident| incident.worst);
            Ok(OpenedRecording { recording, at: worst.map(|worst| (worst.at, worst.server)) })
        };
        self.opening.start_locally(cx, async move { run_until_dropped(open).await? });
    }

    fn describe_empty(&self) -> String {
        let folder = self.folder.display();
        match &self.entries {
            None => "Reading the folder".into(),
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => {
                format!("{folder}: {error}")
            }
            Some(_) => format!(
                "There is no recording in {folder}. `spyhop watch` records incidents, and `:incidents FOLDER` lists those in its --dir."
            ),
        }
    }
}

fn to_cells(Entry { file, summary }: &Entry, view: &View) -> [Line<'static>; 5] {
    let name = file.path.file_name().unwrap_or_default().to_string_lossy();
    let other = |text: String, style| ([String::new(), String::new(), String::new(), text], style);
    let ([began, lasted, wait, what], style) = match summary {
        None => other(format!("{name} …"), view.theme.muted),
        Some(Err(error)) => other(format!("{name}: {error}"), view.theme.danger),
        Some(Ok(Summary { worst: None, .. })) => {
            other(format!("{name}: no incident"), view.theme.muted)
        }
        Some(Ok(Summary { worst: Some(incident), incident_count, is_over, .. })) => {
            let others = (*incident_count > 1)
                .then(|| format!(", and {}", format_count(incident_count - 1, "milder incident")));
            let texts = [
                view.zone.format(incident.began.0, "%Y-%m-%d %H:%M:%S"),
                format!("{}{}", if *is_over { "" } else { ">" }, format_age(incident.duration())),
                incident.peak.format_wait(),
                incident.title() + &others.unwrap_or_default(),
            ];
            (texts, Style::new())
        }
    };
    [began, lasted, wait, format_size(file.len), what].map(|text| Span::styled(text, style).into())
}

fn detail_lines(entry: &Entry, width: usize, view: &View) -> Vec<Line<'static>> {
    let mut texts = vec![(entry.file.path.display().to_string(), view.theme.muted)];
    if let Some(Ok(Summary { worst: Some(incident), cluster_name, .. })) = &entry.summary {
        texts.extend(incident.main_troubles().into_iter().take(DETAIL_LINES).map(|trouble| {
            let verdict = trouble.verdict.describe(view.lenses);
            (format!("{} of {cluster_name}: {verdict}", trouble.label), Style::new())
        }));
    }
    let lines = texts.into_iter().flat_map(|(text, style)| {
        wrap(&text, width).into_iter().map(move |line| Line::styled(format!(" {line}"), style))
    });
    [Line::styled(format!(" {}", "─".repeat(width)), view.theme.border)]
        .into_iter()
        .chain(lines)
        .collect()
}

impl Component for IncidentList {
    fn scope(&self) -> Scope {
        Scope::Menu
    }

    fn hints(&self, _: &View) -> Option<Vec<Hint>> {
        Some(vec![(Action::Open, "open at its worst second")])
    }

    fn handle_action(&mut self, action: Action, cx: &mut Context) {
        match action {
            Action::Open => self.open_selected(cx),
            _ => {
                self.cursor = self
                    .scroll
                    .step(action, self.cursor, self.entries().len())
                    .unwrap_or(self.cursor)
            }
        }
    }

    fn handle_back(&mut self, cx: &mut Context) -> bool {
        let was_opening = self.opening.cancel();
        if self.is_alone && !was_opening {
            cx.command(Command::Quit);
        }
        was_opening
    }

    fn handle_reply(&mut self, reply: &mut Reply, cx: &mut Context) {
        if let Some(files) = self.listing.take_result(reply) {
            let to_entries = |files: Vec<_>| {
                files.into_iter().rev().map(|file| Entry { file, summary: None }).collect()
            };
            self.entries = Some(files.map(to_entries));
            self.summarize_next(cx);
        } else if let Some((path, summary)) = self.summarizing.take_result(reply) {
            let mut entries = self.entries.iter_mut().flatten().flatten();
            if let Some(entry) = entries.find(|entry| entry.file.path == path) {
                entry.summary = Some(summary);
            }
            self.summarize_next(cx);
        } else if let Some(opened) = self.opening.take_result(reply) {
            match opened {
                Ok(opened) => cx.effect(Effect::OpenRecording(Box::new(opened))),
                Err(error) => cx.show_error(format!("Not opened: {error}")),
            }
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        let count = self.entries().len();
        // Without a cluster the panes have nothing to show, so the list covers them.
        let window = if self.is_alone {
            area
        } else {
            centred(area, WIDTH, count.max(2) + DETAIL_LINES + 3)
        };
        let position =
            if count == 0 { String::new() } else { format!("{} of {count}", self.cursor + 1) };
        let note = self.opening.progress("opening", view.now).unwrap_or(position);
        let inside = draw_panel(window, buffer, ["Incidents", "newest first", &note], view);
        if count == 0 {
            return draw_message(inside, buffer, &self.describe_empty(), view.theme.muted);
        }
        let [list, below] =
            split_bottom(inside, DETAIL_LINES.min(usize::from(inside.height).saturating_sub(3)));
        let columns = [
            ListColumn::left(&format!("began ({})", view.zone.label()), 19),
            ListColumn::right("lasted", 7),
            ListColumn::right("longest wait", 12).optional(2),
            ListColumn::right("size", 7).optional(1),
            ListColumn::left("what", 24).growing(),
        ];
        let list_layout = ColumnLayout::new(columns, list.width);
        let shown = self.scroll.window_under_header(self.cursor, count, list);
        let entries = self.entries();
        let lines = shown.map(|index| {
            list_layout.line(to_cells(&entries[index], view), index == self.cursor, view)
        });
        draw_lines(buffer, list, [list_layout.header(view)].into_iter().chain(lines));
        let width = usize::from(below.width).saturating_sub(2).max(1);
        draw_lines(buffer, below, detail_lines(&entries[self.cursor], width, view));
    }
}
