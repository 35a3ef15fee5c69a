//! Shows all that the last job on many rows has to say: its outcome, its notes and its differences.

use std::sync::Arc;

use parking_lot::Mutex;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::bulk::diff::{Difference, RepairOutcome};
use crate::client::TableName;
use crate::lens::TableLenses;
use crate::lens::units::format_count;
use crate::query::key_term;
use crate::tui::actions::{Action, Scope};
use crate::tui::context::{Component, Context, View};
use crate::tui::panes::rows::RowsMessage;
use crate::tui::widgets::{
    ColumnLayout, ListColumn, Scroll, centred, draw_lines, draw_panel, wrap,
};

const WIDTH: u16 = 140;
/// The command prints any number of them.
const MAX_KEPT: usize = 10_000;

#[derive(Default)]
pub struct JobResult {
    pub title: String,
    /// This is `None` while the job runs.
    pub outcome: Option<String>,
    /// The first table of a diff, and its lenses.
    pub table: Option<TableName>,
    pub lenses: TableLenses,
    /// An erasure may remove saved queries, which the TUI must then forget.
    pub is_erasure: bool,
    notes: Vec<String>,
    /// Each difference's key, and the texts of its line.
    differences: Vec<(Vec<u8>, [String; 6])>,
    left_out: usize,
}

impl JobResult {
    pub fn add_note(&mut self, note: &str) {
        match self.notes.len() < MAX_KEPT {
            true => self.notes.push(note.into()),
            false => self.left_out += 1,
        }
    }

    pub fn add_differences(&mut self, differences: &[Difference]) {
        let room = (MAX_KEPT - self.differences.len()).min(differences.len());
        self.left_out += differences.len() - room;
        for difference in &differences[..room] {
            let (lenses, [a, b]) = (&self.lenses, difference.describe_sides(&self.lenses));
            let (row, column) =
                (lenses.format_key(&difference.key), lenses.column_label(&difference.column));
            let repair = difference.repair.map_or("", RepairOutcome::describe).into();
            self.differences.push((
                difference.key.clone(),
                [row, column, difference.kind().1.into(), a, b, repair],
            ));
        }
    }

    /// Whether there is more to see than the outcome.
    pub fn has_details(&self) -> bool {
        !(self.notes.is_empty() && self.differences.is_empty())
    }

    fn text_lines(&self, width: usize) -> Vec<String> {
        let outcome = self.outcome.as_deref().unwrap_or("The job is still running.");
        let left_out = (self.left_out > 0).then(|| {
            format!(
                "This list lacks {}, which the command would print.",
                format_count(self.left_out, "more line")
            )
        });
        let paragraphs =
            [outcome].into_iter().chain(self.notes.iter().chain(&left_out).map(String::as_str));
        paragraphs.flat_map(|text| wrap(text, width)).collect()
    }
}

pub struct JobResultView {
    result: Arc<Mutex<JobResult>>,
    /// The cursor moves over the lines of text, and then over the differences.
    cursor: usize,
    text_len: usize,
    scroll: Scroll,
}

impl JobResultView {
    pub fn open(cx: &mut Context) {
        match cx.setup.last_job.clone() {
            Some(result) => {
                cx.open(Self { result, cursor: 0, text_len: 0, scroll: Scroll::default() })
            }
            None => cx.show_error("No copy, diff, delete or import has run yet"),
        }
    }
}

impl Component for JobResultView {
    fn scope(&self) -> Scope {
        Scope::Menu
    }

    fn handle_action(&mut self, action: Action, cx: &mut Context) {
        let result = self.result.lock();
        let len = self.text_len + result.differences.len();
        self.cursor = self.scroll.step(action, self.cursor, len).unwrap_or(self.cursor);
        let selected =
            self.cursor.checked_sub(self.text_len).and_then(|index| result.differences.get(index));
        if let (Action::Open, Some((key, _)), Some(table)) = (action, selected, &result.table) {
            cx.close();
            let key = key_term(&result.lenses.format_key_as_bytes(key));
            cx.send(RowsMessage::RunQuery(format!("table {table} {key}")));
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        let result = self.result.lock();
        let width = area.width.min(WIDTH).saturating_sub(2);
        let text = result.text_lines(usize::from(width).saturating_sub(3));
        let repairs =
            result.differences.first().is_some_and(|(_, [.., repair])| !repair.is_empty());
        let columns = [
            ListColumn::left("row", 18).growing(),
            ListColumn::left("column", 12),
            ListColumn::left("kind", 7),
            ListColumn::left("a", 12).growing(),
            ListColumn::left("b", 12).growing(),
            if repairs {
                ListColumn::left("repair", 16).growing()
            } else {
                ListColumn::left("", 0)
            },
        ];
        let (layout, text_layout) = (
            ColumnLayout::new(columns, width),
            ColumnLayout::new([ListColumn::left("", 1).growing()], width),
        );
        let header = (!result.differences.is_empty()).then(|| layout.header(view));
        let text_len = text.len() + header.iter().len();
        // The cursor keeps to its difference when the outcome comes, and starts on the first.
        if self.cursor >= self.text_len && !result.differences.is_empty() {
            self.cursor = self.cursor - self.text_len + text_len;
        }
        self.text_len = text_len;
        let len = text_len + result.differences.len();
        let note = if header.is_some() {
            format!("{} opens the row in A", view.keymap.key(Action::Open))
        } else {
            String::new()
        };
        let inside = draw_panel(
            centred(area, WIDTH, len + 2),
            buffer,
            ["Result", &result.title, &note],
            view,
        );
        let lines = self.scroll.window(self.cursor, len, inside.height.into()).map(|index| {
            match index.checked_sub(text_len) {
                Some(position) => layout.line(
                    result.differences[position].1.clone().map(Line::from),
                    index == self.cursor,
                    view,
                ),
                None if index == text.len() => header.clone().unwrap_or_default(),
                None => {
                    text_layout.line([Line::from(text[index].clone())], index == self.cursor, view)
                }
            }
        });
        draw_lines(buffer, inside, lines);
    }
}
