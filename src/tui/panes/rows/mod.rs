//! A table's rows.

mod background;
mod captions;
mod columns;
mod grid;
mod keys;
mod list;
pub mod page;
pub mod pager;
mod status;
mod steering;

use std::collections::BTreeMap;
use std::time::Instant;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use columns::Columns;
use grid::Grid;
use keys::Keys;
use list::List;
use page::Direction;
use pager::{PageSize, Pager};

use crate::client::{Cell, CellKind, TableName};
use crate::config::LensChoice;
use crate::edit::{Scope as Extent, Seen};
use crate::lens::units::counted;
use crate::lens::{Column, Lens, PRESETS, parse_key};
use crate::tui::actions::{Action, Scope};
use crate::tui::command::Command;
use crate::tui::command_line;
use crate::tui::context::{Component, Context, View};
use crate::tui::job::Reply;
use crate::tui::overlays::{DeleteMenu, Inspector, Prompt, SelectedCell};
use crate::tui::widgets::{explain, panel, put_lines, split_bottom, wrap};

const MAX_MARKS: usize = 10_000;
/// Of a marked row, no more than this is kept to compare with at the review.
const MAX_MARKED_BYTES: usize = 16 << 10;

/// How the query came about.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Origin {
    #[default]
    Table,
    Region,
    Typed,
}

#[derive(Default)]
pub struct Rows {
    pager: Option<Pager>,
    /// The query, as the bar takes it.
    text: String,
    origin: Origin,
    size: PageSize,
    columns: Columns,
    keys: Keys,
    /// Tells whether the page has changed since the columns and keys were worked out.
    fitted_to: Option<Instant>,
    /// The user's choice, over what suits the page.
    prefers_list: Option<bool>,
    grid: Grid,
    list: List,
    marks: BTreeMap<Vec<u8>, Seen>,
}

/// What the grid and the list draw.
struct Shown<'a> {
    pager: &'a Pager,
    columns: &'a Columns,
    keys: &'a Keys,
    marks: &'a BTreeMap<Vec<u8>, Seen>,
}

impl Rows {
    fn table(&self) -> Option<TableName> {
        self.pager.as_ref().map(|pager| pager.query.table.clone())
    }

    fn is_list(&self) -> bool {
        let shows_history = self.pager.as_ref().is_some_and(|pager| pager.query.shows_history());
        shows_history || self.prefers_list.unwrap_or(self.columns.is_sparse)
    }

    fn resize_pages(&mut self, size: PageSize, cx: &mut Context) {
        self.size = size;
        if let Some(pager) = &mut self.pager {
            pager.size = size;
            pager.refresh(None, cx);
        }
    }

    fn fit_to_page(&mut self, cx: &Context) {
        let Some((pager, page)) =
            self.pager.as_ref().and_then(|pager| Some((pager, pager.page.as_ref()?)))
        else {
            return;
        };
        if self.fitted_to.replace(page.read_at) != Some(page.read_at) {
            let lenses = cx.lenses().of(&pager.query.table);
            self.columns.fit_to(&page.rows, lenses);
            self.keys =
                Keys::of(&page.rows, lenses.key.as_ref().filter(|_| !self.columns.is_exact));
        }
    }

    /// The column under the cursor, and its cell if the row has one.
    fn under_cursor<'a>(&self, pager: &'a Pager) -> (Option<Column>, Option<Cell<'a>>) {
        if self.is_list() {
            return self.list.selected(pager).map(|cell| (Column::of(&cell), cell)).unzip();
        }
        let column = self.columns.selected().map(|own| &own.column);
        let cell = column.and_then(|at| pager.selected()?.cell(&at.family, &at.qualifier));
        (column.cloned(), cell)
    }

    /// It copies the value, which can take megabytes.
    fn selected_cell(&self, pager: &Pager, cx: &Context) -> SelectedCell {
        let (table, row) = (&pager.query.table, pager.selected());
        let (column, cell) = self.under_cursor(pager);
        let cell = cell.filter(|cell| cell.kind == CellKind::Put);
        let lens = |column: &Column| {
            self.columns.lens(column, cell.map(|cell| cell.value), cx.lenses().of(table))
        };
        SelectedCell {
            table: table.clone(),
            key: row.map(|row| row.key().into()).unwrap_or_default(),
            column: column.map(|column| (column.clone(), lens(&column))),
            version: cell.map(|cell| (cell.timestamp, cell.value.into())),
            row: row.filter(|row| pager.query.shows_whole_rows() && !row.is_partial()).cloned(),
            guesses: self.columns.guesses.clone(),
        }
    }

    /// Whether the action was a movement.
    fn travel(&mut self, action: Action, cx: &mut Context) -> bool {
        let is_list = self.is_list();
        let Some(pager) = &mut self.pager else { return false };
        let direction = match action {
            Action::Down | Action::ScreenDown | Action::NextPage | Action::Bottom => {
                Direction::Forward
            }
            Action::Up | Action::ScreenUp | Action::PreviousPage | Action::Top => {
                Direction::Backward
            }
            _ => return false,
        };
        let step = self.grid.scroll.step(action, pager.cursor, pager.rows().len());
        match (action, step.filter(|&to| to != pager.cursor && !is_list)) {
            (Action::Top, _) => pager.go_to_start(cx),
            (Action::Bottom, _) => pager.go_to_end(cx),
            (_, Some(to)) => pager.cursor = to,
            (Action::NextPage | Action::PreviousPage, _) => pager.turn(direction, cx),
            _ if is_list && self.list.step(action, pager) => return true,
            // A held key must not be taken for a yes to searching on.
            _ if pager.is_paused(direction) || pager.beyond(direction).is_none() => return true,
            _ => pager.turn(direction, cx),
        }
        let lands_at_end =
            (direction == Direction::Backward) != matches!(action, Action::Top | Action::Bottom);
        self.list.cell = if lands_at_end { usize::MAX } else { 0 };
        true
    }

    /// Whether the action was about the look of the page.
    fn arrange(&mut self, action: Action) -> bool {
        let is_list = self.is_list();
        let columns = &mut self.columns;
        match (action, columns.selected().filter(|_| !is_list).map(|own| own.column.clone())) {
            (Action::Left | Action::Right, _) => {
                columns.step(if action == Action::Left { -1 } else { 1 });
                return true;
            }
            (Action::Shape, _) => self.prefers_list = Some(!is_list),
            (Action::Exact, _) => columns.is_exact ^= true,
            (Action::Unhide, _) => columns.hidden.clear(),
            (Action::Hide, Some(column)) => drop(columns.hidden.insert(column)),
            (Action::Pin, Some(column)) if columns.pinned.remove(&column) => {}
            (Action::Pin, Some(column)) => drop(columns.pinned.insert(column)),
            _ => return false,
        }
        self.fitted_to = None;
        true
    }

    fn mark(&mut self, cell: SelectedCell, cx: &mut Context) {
        if cell.key.is_empty() || self.marks.remove(&cell.key).is_some() {
        } else if self.marks.len() < MAX_MARKS {
            let seen = Some(cell.seen(&Extent::Row)).filter(|seen| {
                seen.values
                    .iter()
                    .map(|(column, value)| column.qualifier.len() + value.len())
                    .sum::<usize>()
                    <= MAX_MARKED_BYTES
            });
            self.marks.insert(cell.key, seen.unwrap_or_default());
        } else {
            return cx
                .complain(format!("No more than {} can be marked", counted(MAX_MARKS, "row")));
        }
        self.travel(Action::Down, cx);
    }

    fn set_lens(&self, lens: Option<Lens>, cx: &mut Context) {
        let column = self.pager.as_ref().and_then(|pager| self.under_cursor(pager).0);
        match self.table().zip(column) {
            Some((table, column)) => cx.choose_lens(LensChoice::Column(table, column, lens)),
            None => cx.complain("Put the cursor on a column of the Rows pane first"),
        }
    }
}

fn prompt(action: Action, table: &TableName, cx: &Context) -> Prompt {
    let layout = cx.lenses().of(table).key.clone();
    match action {
        Action::Caching => {
            Prompt::new("Caching: rows per page and call", "", command_line::caching)
        }
        Action::Batch => {
            Prompt::new("Batch: cells per piece of a row, or 0", "", command_line::batch)
        }
        Action::KeyLayout => {
            let presets = PRESETS.map(|(name, _)| name).join(", ");
            let advice = format!(
                "Such as: salt(8) id:text(|) at:rtime, or region:text(2) n:i32. Presets: {presets}"
            );
            let text = layout.map(|own| own.to_string()).unwrap_or_default();
            Prompt::new("The parts of a key", &text, command_line::key_layout).advising(advice)
        }
        _ => {
            let advice =
                layout.as_ref().map(|layout| format!("Bytes, or {{parts/in/braces}} of: {layout}"));
            let parse = move |text: &str| {
                parse_key(text, layout.as_ref(), false).map(|_| Command::GoToKey(text.into()))
            };
            Prompt::new("Go to key", "", parse).advising(advice.unwrap_or_default())
        }
    }
}

impl Component for Rows {
    fn scope(&self) -> Scope {
        Scope::Rows
    }

    fn act(&mut self, action: Action, cx: &mut Context) {
        self.pager.iter_mut().for_each(|pager| pager.open(cx));
        if self.travel(action, cx) || self.arrange(action) {
            return self.fit_to_page(cx);
        }
        if let (Action::Refresh, Some(pager)) = (action, &mut self.pager) {
            return pager.refresh(None, cx);
        }
        let Some(pager) = &self.pager else { return };
        let table = &pager.query.table;
        match (action, pager.selected()) {
            (Action::AskQuery, _) => self.ask_query(&self.text, cx),
            (Action::GoTo | Action::Caching | Action::Batch | Action::KeyLayout, _) => {
                cx.open(prompt(action, table, cx))
            }
            (Action::Copy, Some(row)) => {
                cx.copy("the key", cx.lenses().of(table).plain_key(row.key()))
            }
            (Action::Locate, Some(row)) => {
                let mut regions =
                    cx.cluster.table(table).into_iter().flat_map(|table| &table.regions);
                if let Some(found) = regions.find(|at| at.region.keys().contains(row.key())) {
                    cx.command(Command::ShowRegion(found.region.clone()));
                }
            }
            (Action::Inspect, row @ Some(_)) => {
                Inspector::open(self.selected_cell(pager, cx), &pager.query, row, cx)
            }
            (Action::Mark, _) => self.mark(self.selected_cell(pager, cx), cx),
            (Action::Delete, _) => {
                DeleteMenu::open(&self.selected_cell(pager, cx), &self.marks, cx)
            }
            _ => self.selected_cell(pager, cx).act(action, cx),
        }
        self.fit_to_page(cx);
    }

    fn obey(&mut self, command: &Command, cx: &mut Context) {
        match (command, &mut self.pager) {
            _ if cx.is_replay => {}
            (Command::TableChanged(table), Some(pager)) if *table == pager.query.table => {
                self.whole_table(table).preview(cx)
            }
            (Command::Preview(table), _) => self.whole_table(table).preview(cx),
            (Command::ScanTable(table), Some(pager))
                if pager.query.table == *table
                    && self.origin == Origin::Table
                    && pager.halt.is_none() =>
            {
                pager.open(cx)
            }
            (Command::ScanTable(table), _) => self.whole_table(table).go_to_start(cx),
            (Command::Focus(Scope::Rows), Some(pager)) => pager.open(cx),
            (Command::ScanRegion(region), _) => self.open_region(region, cx),
            (Command::Query(text), _) => self.run_query(text, cx),
            (Command::AskQuery(text), _) => self.ask_query(text, cx),
            (Command::GoToKey(text), _) => self.go_to_key(text, cx),
            (&Command::AsOf(millis), _) => self.as_of(millis, cx),
            (Command::RowsChanged(rows), _) => self.show_changes(rows, cx),
            (Command::Staged(drafts), _) => {
                let deleted = drafts.iter().filter(|draft| {
                    draft.edits.iter().any(|edit| edit.step.scope() == Extent::Row)
                });
                deleted.for_each(|draft| drop(self.marks.remove(&draft.key)));
            }
            (&Command::Caching(caching), _) => {
                self.resize_pages(PageSize { caching, ..self.size }, cx)
            }
            (&Command::Batch(batch), _) => self.resize_pages(PageSize { batch, ..self.size }, cx),
            (Command::Count, Some(pager)) => {
                let query = pager.query.clone();
                let title = self.pager.iter().map(|pager| self.title(pager, cx.lenses())).collect();
                background::count(query, title, cx)
            }
            (Command::Export { path, with_lenses }, Some(pager)) => {
                background::export(pager.query.clone(), path.clone(), *with_lenses, cx)
            }
            (Command::SetKeyLayout(layout), Some(pager)) => {
                cx.choose_lens(LensChoice::Key(pager.query.table.clone(), layout.clone()))
            }
            (&Command::SetLens(lens), _) => self.set_lens(lens, cx),
            (Command::LensChosen, _) => (self.fitted_to, self.columns.is_exact) = (None, false),
            _ => {}
        }
        self.fit_to_page(cx);
    }

    fn receive(&mut self, reply: &mut Reply, cx: &mut Context) {
        self.pager.iter_mut().for_each(|pager| pager.receive(reply, cx));
        self.fit_to_page(cx);
    }

    fn holds_back(&mut self, cx: &mut Context) -> bool {
        if self.pager.as_mut().is_some_and(Pager::cancel)
            || !std::mem::take(&mut self.marks).is_empty()
        {
            return true;
        }
        if self.origin == Origin::Typed {
            cx.command(Command::Query(String::new()));
        }
        self.origin == Origin::Typed
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        let Some(pager) = &self.pager else {
            let inside = panel(area, buffer, ["3 Rows", "", ""], view);
            let why = if view.is_replay {
                "A recording holds no rows."
            } else {
                "Choose a table to see its rows."
            };
            return explain(inside, buffer, why, view.theme.muted);
        };
        let inside = panel(
            area,
            buffer,
            ["3 Rows", &self.title(pager, view.lenses), &self.note(pager, view)],
            view,
        );
        let width = usize::from(inside.width).saturating_sub(2);
        let (lines, style) = match (self.message(pager, view), &pager.page) {
            (Some((text, style)), _) => (wrap(&text, width), style),
            (None, page) => (
                page.iter().flat_map(|page| status::lines(pager, page, width, view)).collect(),
                view.theme.muted,
            ),
        };
        let [rows, below] = split_bottom(
            inside,
            if pager.rows().is_empty() { inside.height.into() } else { lines.len().min(3) },
        );
        put_lines(
            buffer,
            below,
            lines.into_iter().map(|line| Span::styled(format!(" {line}"), style)),
        );
        let shown = Shown { pager, columns: &self.columns, keys: &self.keys, marks: &self.marks };
        match self.is_list() {
            true => self.list.draw(&shown, rows, buffer, view),
            false => self.grid.draw(&shown, rows, buffer, view),
        }
    }
}
