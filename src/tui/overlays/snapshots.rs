//! The list of snapshots.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::client::Result;
use crate::client::admin::Snapshot;
use crate::doctor;
use crate::monitor::Moment;
use crate::tui::actions::{Action, Scope};
use crate::tui::context::{Component, Context, View};
use crate::tui::job::{Reply, Slot};
use crate::tui::widgets::{Scroll, Sheet, SheetColumn, centred, explain, panel, put};

#[derive(Default)]
pub struct Snapshots {
    reading: Slot<Result<Vec<Snapshot>>>,
    found: Option<Result<Vec<Snapshot>>>,
    top: usize,
    scroll: Scroll,
}

impl Snapshots {
    pub fn open(cx: &mut Context) {
        if !cx.has_cluster() {
            return;
        }
        let mut list = Self::default();
        list.reading.start(cx, |client, _| async move { client.snapshots().await });
        cx.open(list);
    }

    fn len(&self) -> usize {
        self.found.iter().flatten().map(Vec::len).sum()
    }
}

impl Component for Snapshots {
    fn scope(&self) -> Scope {
        Scope::Help
    }

    fn act(&mut self, action: Action, _: &mut Context) {
        self.top = self.scroll.step(action, self.top, self.len()).unwrap_or(self.top);
    }

    fn receive(&mut self, reply: &mut Reply, _: &mut Context) {
        self.found = self.reading.claim(reply).or(self.found.take());
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        let inside = panel(
            centred(area, 110, self.len().max(3) + 3),
            buffer,
            ["Snapshots", "newest first", ""],
            view,
        );
        let snapshots = match &self.found {
            Some(Ok(found)) if !found.is_empty() => found,
            Some(Ok(_)) => {
                return explain(
                    inside,
                    buffer,
                    "There is none that this user may see. `:admin snapshot TABLE` takes one.",
                    view.theme.muted,
                );
            }
            Some(Err(error)) => {
                return explain(inside, buffer, &doctor::explain(error), view.theme.danger);
            }
            None => {
                return explain(
                    inside,
                    buffer,
                    &self.reading.progress("reading", view.now).unwrap_or_default(),
                    view.theme.warning,
                );
            }
        };
        let columns = [
            SheetColumn::left("snapshot", 30).growing(),
            SheetColumn::left("table", 20),
            SheetColumn::left("taken (UTC)", 19),
        ];
        let sheet = Sheet::new(columns, inside.width);
        put(buffer, inside, 0, sheet.header(view));
        let shown = self.scroll.window_from(
            &mut self.top,
            snapshots.len(),
            usize::from(inside.height).saturating_sub(1),
        );
        for (row, snapshot) in
            snapshots.iter().rev().skip(shown.start).take(shown.len()).enumerate()
        {
            let taken = Moment(snapshot.created_ms).format("%Y-%m-%d %H:%M:%S");
            let cells =
                [&snapshot.name, &snapshot.table, &taken].map(|text| Line::from(text.as_str()));
            put(buffer, inside, row + 1, sheet.line(cells, false, view));
        }
    }
}
