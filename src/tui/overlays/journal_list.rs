//! Lists the journal's commits on this cluster, so that the user can choose one to undo.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::Review;
use crate::change::entries;
use crate::edit::Journal;
use crate::edit::journal::{self, JournalEntry};
use crate::tui::actions::{Action, Scope};
use crate::tui::context::{Component, Context, View};
use crate::tui::job::{JobSlot, Reply};
use crate::tui::row_jobs;
use crate::tui::widgets::{
    ColumnLayout, ListColumn, Scroll, centred, draw_lines, draw_message, draw_panel,
};

const WIDTH: u16 = 130;
const MAX_LISTED: usize = 1000;

/// The entries that could be read, and the error of the first one that could not.
type JournalEntries = (Vec<JournalEntry>, Option<journal::Error>);

#[derive(Default)]
pub struct JournalList {
    entries: Vec<JournalEntry>,
    cursor: usize,
    scroll: Scroll,
    reading: JobSlot<JournalEntries>,
}

impl JournalList {
    pub fn open(cx: &mut Context) {
        if !cx.require_cluster() {
            return;
        }
        let (mut list, journal) = (Self::default(), cx.setup.journal());
        list.reading.start(cx, |client, _| async move {
            tokio::task::block_in_place(|| {
                let (mut entries, failure) = match journal.entries() {
                    Ok(entries) => entries::collect_readable(entries),
                    Err(error) => (Vec::new(), Some(error)),
                };
                entries.retain(|entry| entry.header.cluster_id == client.cluster_id());
                let mut entries = Journal::join_parts(entries);
                entries.truncate(MAX_LISTED);
                (entries, failure)
            })
        });
        cx.open(list);
    }
}

impl Component for JournalList {
    fn scope(&self) -> Scope {
        Scope::Menu
    }

    fn handle_action(&mut self, action: Action, cx: &mut Context) {
        self.cursor =
            self.scroll.step(action, self.cursor, self.entries.len()).unwrap_or(self.cursor);
        if let (Action::Open, Some(entry)) = (action, self.entries.get(self.cursor)) {
            cx.close();
            match entry.has_later_parts {
                true => row_jobs::undo_entry(entry.id, cx),
                false => Review::open_undo(entry.id, cx),
            }
        }
    }

    fn handle_reply(&mut self, reply: &mut Reply, cx: &mut Context) {
        if let Some((entries, failure)) = self.reading.take_result(reply) {
            self.cursor = entries.iter().position(JournalEntry::is_undo_candidate).unwrap_or(0);
            self.entries = entries;
            failure.into_iter().for_each(|failure| cx.show_error(failure.to_string()));
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        let note = format!("{} shows what an undo would do", view.keymap.key(Action::Open));
        let window = centred(area, WIDTH, self.entries.len().max(3) + 3);
        let inside = draw_panel(window, buffer, ["Journal", view.cluster_name, &note], view);
        if self.entries.is_empty() {
            let why = self
                .reading
                .progress("reading", view.now)
                .unwrap_or("Nothing has been written to this cluster from here.".into());
            return draw_message(inside, buffer, &why, view.theme.muted);
        }
        let columns = [
            ListColumn::right("id", 5),
            ListColumn::left("time", 17).optional(1),
            ListColumn::left("table", 14).optional(2),
            ListColumn::left("state", 9),
            ListColumn::left("change", 20).growing(),
        ];
        let list_layout = ColumnLayout::new(columns, inside.width);
        let shown = self.scroll.window_under_header(self.cursor, self.entries.len(), inside);
        let lines = shown.map(|index| {
            let entry = &self.entries[index];
            let style =
                if entry.is_undo_candidate() { Default::default() } else { view.theme.muted };
            let texts = [
                entry.id.to_string(),
                view.zone.format(entry.header.time_ms, "%b %e %H:%M %Z"),
                entry.header.table.to_string(),
                entry.status_name().into(),
                entry.title(),
            ];
            list_layout.line(
                texts.map(|text| Line::from(Span::styled(text, style))),
                index == self.cursor,
                view,
            )
        });
        draw_lines(buffer, inside, [list_layout.header(view)].into_iter().chain(lines));
    }
}
