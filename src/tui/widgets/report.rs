//! Several short lists under headings, with one cursor that runs through them all.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{Scroll, Sheet, marker, put_lines, wrap};
use crate::lens::units::grouped;
use crate::tui::actions::Action;
use crate::tui::command::Command;
use crate::tui::context::{Context, View};

/// A line on which the cursor can rest.
struct Stop {
    line: usize,
    /// Tells it from the others, and stays the same from one frame to the next.
    name: String,
    link: Option<Command>,
}

/// What a report shows in one frame.
pub struct Page<'a> {
    pub view: &'a View<'a>,
    pub width: u16,
    lines: Vec<Line<'static>>,
    stops: Vec<Stop>,
}

impl<'a> Page<'a> {
    pub fn new(width: u16, view: &'a View<'a>) -> Self {
        Self { view, width, lines: Vec::new(), stops: Vec::new() }
    }

    pub fn heading(&mut self, title: &str, detail: Span<'static>) {
        let follows_list = self.stops.last().is_some_and(|stop| stop.line + 1 == self.lines.len());
        self.lines.extend(follows_list.then(Line::default));
        self.lines.push(
            vec![Span::styled(format!(" {title}  "), self.view.theme.heading), detail].into(),
        );
    }

    pub fn header(&mut self, sheet: &Sheet) {
        self.lines.push(sheet.header(self.view));
    }

    pub fn row<'b>(
        &mut self,
        sheet: &Sheet,
        name: String,
        link: Option<Command>,
        cells: impl IntoIterator<Item = Line<'b>>,
    ) {
        self.stops.push(Stop { line: self.lines.len(), name, link });
        self.lines.push(sheet.line(cells, false, self.view));
    }

    pub fn note(&mut self, text: &str, style: Style) {
        let lines = wrap(text, usize::from(self.width).saturating_sub(2)).into_iter();
        self.lines
            .extend(lines.map(|line| Line::from(vec![" ".into(), Span::styled(line, style)])));
        self.stops.push(Stop { line: self.lines.len() - 1, name: text.into(), link: None });
    }

    /// Says how many of a list were left out, if any were.
    pub fn omitted(&mut self, all: usize, shown: usize) {
        if all > shown {
            self.note(
                &format!("and {} more", grouped((all - shown) as u64)),
                self.view.theme.muted,
            );
        }
    }
}

#[derive(Default)]
pub struct Report {
    /// As last drawn.
    stops: Vec<Stop>,
    position: usize,
    /// `None` until the cursor is moved.
    selected: Option<String>,
    scroll: Scroll,
}

impl Report {
    pub fn act(&mut self, action: Action, cx: &mut Context) {
        if let Some(to) = self.scroll.step(action, self.position, self.stops.len()) {
            (self.position, self.selected) = (to, Some(self.stops[to].name.clone()));
        }
        let link = self.stops.get(self.position).and_then(|stop| stop.link.clone());
        match (action, link) {
            (Action::Open, Some(link)) => cx.command(link),
            (Action::Open, None) => {
                cx.say("This line leads nowhere; those of a region, table or server do")
            }
            _ => {}
        }
    }

    pub fn draw(
        &mut self,
        Page { view, mut lines, stops, .. }: Page,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let same = (0..stops.len()).filter(|&at| Some(&stops[at].name) == self.selected.as_ref());
        let same = same.min_by_key(|at| at.abs_diff(self.position));
        self.position = same.unwrap_or(self.position.min(stops.len().saturating_sub(1)));
        let cursor = stops.get(self.position).map(|stop| stop.line);
        if let Some(line) = cursor.map(|at| &mut lines[at]) {
            line.spans[0] = marker(true, view);
            line.style = view.theme.selection;
        }
        // First what stands above the cursor and cannot be reached itself.
        let above = self.position.checked_sub(1).map_or(0, |before| stops[before].line + 1);
        self.scroll.window(above, lines.len(), area.height.into());
        let shown = self.scroll.window(cursor.unwrap_or(0), lines.len(), area.height.into());
        put_lines(buffer, area, lines.drain(shown));
        self.stops = stops;
    }
}
