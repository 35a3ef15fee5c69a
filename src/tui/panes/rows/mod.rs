//! The Rows pane, which shows a table's rows a page at a time.

mod actions;
mod background;
mod captions;
mod columns;
mod grid;
mod keys;
mod list;
mod message;
pub mod page;
pub mod pager;
mod queries;
mod status;

use std::collections::BTreeMap;
use std::time::Instant;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use actions::{
    ACTIONS, EDIT_QUERY, HIDE, INSPECT, LOCATE, MARK, NEXT_PAGE, PIN, PREVIOUS_PAGE, SET_BATCH,
    SET_CACHING, SET_KEY_LAYOUT, TOGGLE_LIST, UNHIDE,
};
use columns::Columns;
use grid::Grid;
use keys::KeyColumns;
use list::CellList;
pub use message::RowsMessage;
use page::Direction;
use pager::{PageSize, Pager};

use super::PaneSpec;
use super::regions::RegionsMessage;
use crate::client::admin::TableSchema;
use crate::client::{self, Cell, CellKind, TableName};
use crate::config::LensChoice;
use crate::edit::{CellScope, SeenValues};
use crate::lens::units::format_count;
use crate::lens::{Column, Lens, Lenses, PRESETS, Zone, parse_key};
use crate::tui::actions::{Action, Hint, Scope};
use crate::tui::command::{Command, Notification};
use crate::tui::command_line::{self, TypedCommand};
use crate::tui::context::{Component, Context, View};
use crate::tui::job::{JobSlot, Reply};
use crate::tui::overlays::{DeleteMenu, Explanation, Inspector, Prompt, SelectedCell};
use crate::tui::widgets::{draw_lines, draw_message, draw_panel, split_bottom, wrap};

pub const SCOPE: Scope = Scope::Pane("Rows");

pub const PANE: PaneSpec = PaneSpec {
    scope: SCOPE,
    focus: Action::local("rows", "3", "", "rows"),
    command: TypedCommand::new("rows", "the rows", |_| Ok(Command::Focus(SCOPE))),
    actions: ACTIONS,
    shows_sources: false,
    create: || Box::<Rows>::default(),
};

const MAX_MARKS: usize = 10_000;
/// A marked row is remembered, so that the review can notice a change to it. A row that is larger
/// than this is not remembered.
const MAX_MARKED_BYTES: usize = 16 << 10;

/// Where the current query came from.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum QueryOrigin {
    #[default]
    Table,
    Region,
    Typed,
}

/// What the pane can say about a typed query.
#[derive(Default)]
struct QueryRemarks {
    /// The query in plain words.
    reading: String,
    warnings: Vec<String>,
    /// A sentence about a family that the query names and the table lacks.
    missing_family: Option<String>,
    schema: JobSlot<client::Result<TableSchema>>,
}

#[derive(Default)]
pub struct Rows {
    pager: Option<Pager>,
    /// The query, written as in the query bar.
    query_text: String,
    origin: QueryOrigin,
    remarks: QueryRemarks,
    size: PageSize,
    columns: Columns,
    keys: KeyColumns,
    /// The `read_at` of the page that `columns` and `keys` were computed from, and the zone. They
    /// are out of date if either has changed.
    fitted_to: Option<(Instant, Zone)>,
    /// The user's choice of list or grid. Without one, a sparse page is shown as a list.
    prefers_list: Option<bool>,
    grid: Grid,
    list: CellList,
    /// The keys of the rows that are marked for deleting, with what the user saw in each.
    marks: BTreeMap<Vec<u8>, SeenValues>,
}

/// What the grid and the list draw.
struct PageView<'a> {
    pager: &'a Pager,
    columns: &'a Columns,
    keys: &'a KeyColumns,
    marks: &'a BTreeMap<Vec<u8>, SeenValues>,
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
        self.fit(cx.lenses(), &cx.setup.zone);
    }

    /// Computes the columns and keys again if the page or the zone has changed.
    fn fit(&mut self, lenses: &Lenses, zone: &Zone) {
        let Some((pager, page)) =
            self.pager.as_ref().and_then(|pager| Some((pager, pager.page.as_ref()?)))
        else {
            return;
        };
        let fitted_to = Some((page.read_at, zone.clone()));
        if self.fitted_to != fitted_to {
            self.fitted_to = fitted_to;
            let lenses = lenses.for_table(&pager.query.table);
            self.columns.fit_to(&page.rows, &pager.query, lenses, zone);
            self.keys = KeyColumns::from_rows(
                &page.rows,
                lenses.key_layout_in(zone).as_ref().filter(|_| !self.columns.shows_exact_bytes),
                zone,
            );
        }
    }

    /// Returns the column under the cursor, and its cell if the row has one.
    fn under_cursor<'a>(&self, pager: &'a Pager) -> (Option<Column>, Option<Cell<'a>>) {
        if self.is_list() {
            return self.list.selected(pager).map(|cell| (Column::from_cell(&cell), cell)).unzip();
        }
        let column = self.columns.selected().map(|shown| &shown.column);
        let cell =
            column.and_then(|column| pager.selected()?.cell(&column.family, &column.qualifier));
        (column.cloned(), cell)
    }

    /// Returns a copy of the cell under the cursor. Its value can take megabytes, so this is not
    /// cheap.
    fn selected_cell(&self, pager: &Pager, cx: &Context) -> SelectedCell {
        let (table, row) = (&pager.query.table, pager.selected());
        let (column, cell) = self.under_cursor(pager);
        let cell = cell.filter(|cell| cell.kind == CellKind::Put);
        let lens = |column: &Column| {
            self.columns.lens(column, cell.map(|cell| cell.value), cx.lenses().for_table(table))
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

    /// Handles an action that moves up or down, and returns whether the action was one.
    fn handle_movement(&mut self, action: Action, cx: &mut Context) -> bool {
        let is_list = self.is_list();
        let Some(pager) = &mut self.pager else { return false };
        let direction = match action {
            Action::Click(_) if is_list => return self.list.step(action, pager),
            Action::Click(at) => {
                let row = self.grid.scroll.step(action, pager.cursor, pager.rows().len());
                let column = self.grid.column_at(at.x).filter(|_| row.is_some());
                pager.cursor = row.unwrap_or(pager.cursor);
                self.columns.selected = column.unwrap_or(self.columns.selected);
                self.columns.step(0);
                return true;
            }
            Action::Down | Action::ScreenDown | NEXT_PAGE | Action::Bottom => Direction::Forward,
            Action::Up | Action::ScreenUp | PREVIOUS_PAGE | Action::Top => Direction::Backward,
            _ => return false,
        };
        let step = self.grid.scroll.step(action, pager.cursor, pager.rows().len());
        match (action, step.filter(|&to| to != pager.cursor && !is_list)) {
            (Action::Top, _) => pager.go_to_start(cx),
            (Action::Bottom, _) => pager.go_to_end(cx),
            (_, Some(to)) => pager.cursor = to,
            (NEXT_PAGE | PREVIOUS_PAGE, _) => pager.turn_page(direction, cx),
            _ if is_list && self.list.step(action, pager) => return true,
            // A key that is held down must not continue a search that has stopped to ask.
            _ if pager.is_paused(direction) || pager.keys_beyond(direction).is_none() => {
                return true;
            }
            _ => pager.turn_page(direction, cx),
        }
        let lands_at_end =
            (direction == Direction::Backward) != matches!(action, Action::Top | Action::Bottom);
        self.list.cell = if lands_at_end { usize::MAX } else { 0 };
        true
    }

    /// Handles an action that changes how the page is displayed, and returns whether the action was
    /// one.
    fn handle_display_action(&mut self, action: Action, cx: &mut Context) -> bool {
        let is_list = self.is_list();
        let columns = &mut self.columns;
        match (action, columns.selected().filter(|_| !is_list).map(|shown| shown.column.clone())) {
            (Action::Left | Action::Right, _) => {
                columns.step(if action == Action::Left { -1 } else { 1 });
                return true;
            }
            (TOGGLE_LIST, _) => self.prefers_list = Some(!is_list),
            (Action::ToggleExactBytes, _) => columns.shows_exact_bytes ^= true,
            (UNHIDE, _) if !columns.hidden.is_empty() => columns.hidden.clear(),
            (HIDE, Some(column)) => drop(columns.hidden.insert(column)),
            (PIN, Some(column)) if columns.pinned.remove(&column) => {}
            (PIN, Some(column)) => drop(columns.pinned.insert(column)),
            _ => return false,
        }
        match (action, self.table()) {
            (PIN, Some(table)) => {
                cx.save_choice(LensChoice::Pinned(table, self.columns.pinned.clone()))
            }
            (HIDE | UNHIDE, Some(table)) => {
                cx.save_choice(LensChoice::Hidden(table, self.columns.hidden.clone()))
            }
            _ => {}
        }
        self.fitted_to = None;
        true
    }

    /// Marks or unmarks the selected row, and moves down.
    fn mark(&mut self, cell: SelectedCell, cx: &mut Context) {
        if cell.key.is_empty() || self.marks.remove(&cell.key).is_some() {
        } else if self.marks.len() < MAX_MARKS {
            let seen = Some(cell.seen(&CellScope::Row)).filter(|seen| {
                seen.values
                    .iter()
                    .map(|(column, value)| column.qualifier.len() + value.len())
                    .sum::<usize>()
                    <= MAX_MARKED_BYTES
            });
            self.marks.insert(cell.key, seen.unwrap_or_default());
        } else {
            return cx.show_error(format!(
                "No more than {} can be marked",
                format_count(MAX_MARKS, "row")
            ));
        }
        self.handle_movement(Action::Down, cx);
    }

    fn set_lens(&self, lens: Option<Lens>, cx: &mut Context) {
        let column = self.pager.as_ref().and_then(|pager| self.under_cursor(pager).0);
        match self.table().zip(column) {
            _ if let Some(Err(cause)) = lens.map(Lens::check) => cx.show_error(cause),
            Some((table, column)) => cx.choose_lens(LensChoice::Column(table, column, lens)),
            None => cx.show_error("Put the cursor on a column of the Rows pane first"),
        }
    }
}

/// Returns the prompt of an action that needs the user to type something.
fn prompt(action: Action, table: &TableName, cx: &Context) -> Prompt {
    let layout = cx.lenses().for_table(table).key_layout_in(&cx.setup.zone);
    match action {
        SET_CACHING => {
            Prompt::new("Rows on a page (the scan's caching)", "", command_line::parse_caching)
        }
        SET_BATCH => Prompt::new(
            "Cells fetched at a time from a row (the scan's batch), or 0 for all",
            "",
            command_line::parse_batch,
        ),
        SET_KEY_LAYOUT => {
            let presets = PRESETS.map(|(name, _)| name).join(", ");
            let advice = format!(
                "Such as: salt(8) id:text(|) at:rtime, or region:text(2) n:i32. Presets: {presets}"
            );
            let text = layout.map(|layout| layout.to_string()).unwrap_or_default();
            Prompt::new("The parts of a key", &text, command_line::parse_key_layout)
                .with_advice(advice)
        }
        _ => {
            let advice =
                layout.as_ref().map(|layout| format!("Bytes, or {{parts/in/braces}} of: {layout}"));
            let parse = move |text: &str| {
                parse_key(text, layout.as_ref(), false)
                    .map(|_| RowsMessage::GoToKey(text.into()).into())
            };
            Prompt::new("Go to key", "", parse).with_advice(advice.unwrap_or_default())
        }
    }
}

impl Component for Rows {
    fn scope(&self) -> Scope {
        SCOPE
    }

    fn handle_action(&mut self, action: Action, cx: &mut Context) {
        self.pager.iter_mut().for_each(|pager| pager.end_preview(cx));
        if self.handle_movement(action, cx) || self.handle_display_action(action, cx) {
            return self.fit_to_page(cx);
        }
        if let (Action::Refresh, Some(pager)) = (action, &mut self.pager) {
            pager.needs_catalog = true;
            return pager.refresh(None, cx);
        }
        let Some(pager) = &self.pager else { return };
        let table = &pager.query.table;
        match (action, pager.selected()) {
            (EDIT_QUERY, _) => self.open_query_bar(&self.query_text, cx),
            (Action::GoTo | SET_CACHING | SET_BATCH | SET_KEY_LAYOUT, _) => {
                cx.open(prompt(action, table, cx))
            }
            (Action::Copy, Some(row)) => {
                cx.copy("the key", cx.lenses().for_table(table).format_key_as_bytes(row.key()))
            }
            (LOCATE, Some(row)) => {
                let mut regions =
                    cx.cluster.table(table).into_iter().flat_map(|table| &table.regions);
                if let Some(found) = regions.find(|view| view.region.keys().contains(row.key())) {
                    cx.send(RegionsMessage::ShowRegion(found.region.clone()));
                }
            }
            (INSPECT, row @ Some(_)) => {
                Inspector::open(self.selected_cell(pager, cx), &pager.query, row, cx)
            }
            (MARK, _) => self.mark(self.selected_cell(pager, cx), cx),
            (Action::Delete, _) => {
                DeleteMenu::open(&self.selected_cell(pager, cx), &self.marks, cx)
            }
            _ => self.selected_cell(pager, cx).handle_action(action, cx),
        }
        self.fit_to_page(cx);
    }

    fn hints(&self, view: &View) -> Option<Vec<Hint>> {
        self.footer_hints(view)
    }

    fn explain(&mut self, cx: &Context) -> Option<Explanation> {
        self.explain_cell(cx)
    }

    fn handle_notification(&mut self, notification: &Notification, cx: &mut Context) {
        match (notification, &mut self.pager) {
            _ if cx.is_replay => {}
            (Notification::TableChanged(table), Some(pager)) if *table == pager.query.table => {
                self.reset_to_table(table, cx).preview(cx)
            }
            (Notification::TableWritten(table), Some(pager)) if *table == pager.query.table => {
                pager.refresh(None, cx)
            }
            (Notification::TableSelected(table), _) => self.reset_to_table(table, cx).preview(cx),
            // A message may be about another table, so it decides for itself what is read.
            (Notification::PaneFocused { pane: SCOPE, is_by_message: false }, Some(pager)) => {
                pager.end_preview(cx)
            }
            (Notification::RowsChanged(rows), _) => self.show_changes(rows, cx),
            (Notification::EditsStaged(drafts), _) => {
                let deleted = drafts.iter().filter(|draft| {
                    draft.edits.iter().any(|edit| edit.step.scope() == CellScope::Row)
                });
                deleted.for_each(|draft| drop(self.marks.remove(&draft.key)));
            }
            (Notification::CatalogRead(table), Some(pager)) if *table == pager.query.table => {
                (self.fitted_to, self.columns.selected) = (None, 0);
                self.columns.shown.clear();
            }
            (Notification::LensChosen, _) => {
                (self.fitted_to, self.columns.shows_exact_bytes) = (None, false);
                self.columns.formatters.clear();
                self.pager.iter_mut().for_each(|pager| pager.query.formatters.clear());
            }
            _ => {}
        }
        self.fit_to_page(cx);
    }

    fn handle_reply(&mut self, reply: &mut Reply, cx: &mut Context) {
        self.pager.iter_mut().for_each(|pager| pager.handle_reply(reply, cx));
        self.check_families(reply);
        self.fit_to_page(cx);
    }

    fn handle_back(&mut self, cx: &mut Context) -> bool {
        if self.pager.as_mut().is_some_and(Pager::cancel)
            || !std::mem::take(&mut self.marks).is_empty()
        {
            return true;
        }
        if self.origin == QueryOrigin::Typed {
            cx.send(RowsMessage::RunQuery(String::new()));
        }
        self.origin == QueryOrigin::Typed
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        self.fit(view.lenses, view.zone);
        let title = view.pane_title(SCOPE, "Rows");
        let Some(pager) = &self.pager else {
            let inside = draw_panel(area, buffer, [&title, "", ""], view);
            let why = if view.is_replay {
                "A recording holds no rows."
            } else {
                "Choose a table to see its rows."
            };
            return draw_message(inside, buffer, why, view.theme.muted);
        };
        let inside = draw_panel(
            area,
            buffer,
            [&title, &self.title(pager, view.lenses), &self.note(pager, view)],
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
        let most = if pager.rows().is_empty() { inside.height.into() } else { 3 };
        let of_catalog = view.lenses.for_table(&pager.query.table).catalog.notes();
        let warnings =
            self.remarks.warnings.iter().chain(of_catalog).flat_map(|warning| wrap(warning, width));
        let warnings = warnings.take(most).map(|line| (line, view.theme.warning));
        let lines: Vec<_> =
            lines.into_iter().take(most).map(|line| (line, style)).chain(warnings).collect();
        let [rows, below] =
            split_bottom(inside, if pager.rows().is_empty() { most } else { lines.len() });
        draw_lines(
            buffer,
            below,
            lines.into_iter().map(|(line, style)| Span::styled(format!(" {line}"), style)),
        );
        let shown =
            PageView { pager, columns: &self.columns, keys: &self.keys, marks: &self.marks };
        match self.is_list() {
            true => self.list.draw(&shown, rows, buffer, view),
            false => self.grid.draw(&shown, rows, buffer, view),
        }
    }
}
