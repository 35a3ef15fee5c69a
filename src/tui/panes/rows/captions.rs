//! The texts around the rows: the pane's title, its note, the messages that replace the status
//! line, the footer's hints and the explanation of a cell.

use ratatui::style::Style;

use super::actions::{
    EDIT_QUERY, HIDE, INSPECT, MARK, NEXT_PAGE, PIN, PREVIOUS_PAGE, SET_KEY_LAYOUT, UNHIDE,
};
use super::page::Direction;
use super::pager::{PREVIEW_LIMIT, Pager, StopReason};
use super::{QueryOrigin, Rows};
use crate::advice;
use crate::client::KeyRange;
use crate::glossary::{LENS, PAGE_COST, TIMESTAMP};
use crate::lens::units::{format_age, format_count, format_thousands};
use crate::lens::{Lenses, format_bytes};
use crate::tui::actions::{Action, Hint};
use crate::tui::context::{Context, View};
use crate::tui::overlays::Explanation;

impl Rows {
    pub(super) fn title(&self, pager: &Pager, lenses: &Lenses) -> String {
        let table = &pager.query.table;
        match self.origin {
            QueryOrigin::Table => match lenses.for_table(table).sql_table() {
                Some(sql_table) => format!("{table} · {}", sql_table.describe_role()),
                None => table.to_string(),
            },
            QueryOrigin::Region => {
                format!("{table}  {}", lenses.for_table(table).describe_range(&pager.key_span))
            }
            QueryOrigin::Typed => format!("{table}  {}", self.query_text),
        }
    }

    /// Returns the note for the pane's bottom border, which says what is marked, hidden or cut
    /// short.
    pub(super) fn note(&self, pager: &Pager, view: &View) -> String {
        let [inspect, unhide, exact, delete] =
            [INSPECT, UNHIDE, Action::ToggleExactBytes, Action::Delete]
                .map(|action| view.keymap.key(action));
        let is_cut = pager.rows().iter().any(|row| row.is_partial());
        let is_crowded = self.columns.omitted_count > 0 && pager.page.is_some() && !self.is_list();
        let hidden = self.columns.hidden.len();
        let remarks = [
            (
                !self.marks.is_empty(),
                format!("{} marked; {delete} deletes them", format_count(self.marks.len(), "row")),
            ),
            (self.columns.shows_exact_bytes, format!("exact bytes; {exact} goes back")),
            (
                hidden > 0 && !self.is_list(),
                format!(
                    "{} hidden; press {unhide} to show {}",
                    format_count(hidden, "column"),
                    if hidden == 1 { "it" } else { "them" }
                ),
            ),
            (
                pager.rows().iter().any(|row| row.is_stale()),
                "read from a replica, which may be behind".into(),
            ),
            (is_cut, format!("+ marks a row that is cut short; {inspect} reads on")),
            (
                is_crowded && !is_cut,
                format!("more columns than the grid holds; {inspect} lists a row's"),
            ),
        ];
        remarks
            .into_iter()
            .filter_map(|(applies, note)| applies.then_some(note))
            .collect::<Vec<_>>()
            .join(" · ")
    }

    /// Returns the message that replaces the status line, if there is one.
    pub(super) fn message(&self, pager: &Pager, view: &View) -> Option<(String, Style)> {
        let (theme, key) = (view.theme, |action| view.keymap.key(action));
        if let Some(sentence) = &self.remarks.missing_family {
            return Some((format!("! {sentence}"), theme.danger));
        }
        Some(match (pager.progress(view.now), &pager.stop_reason) {
            (Some(progress), _) => {
                (format!("{progress} ({} cancels)", key(Action::Back)), theme.warning)
            }
            (_, Some(StopReason::Failed(error))) => {
                (format!("! {}", advice::explain(error)), theme.danger)
            }
            (_, Some(StopReason::PreviewTooSlow)) => (
                format!(
                    "The preview gave up after {}. Open the table to wait longer.",
                    format_age(PREVIEW_LIMIT)
                ),
                theme.warning,
            ),
            (_, Some(StopReason::Cancelled)) => {
                (format!("Cancelled; {} reads again.", key(Action::Refresh)), theme.warning)
            }
            (_, Some(StopReason::Paused { direction, at, examined, found })) => {
                let continue_key =
                    key(if *direction == Direction::Forward { NEXT_PAGE } else { PREVIOUS_PAGE });
                let text = format!(
                    "Stopped at {} with {} examined and {found} found. Search on? {continue_key} does.",
                    format_bytes(at),
                    format_thousands(*examined)
                );
                (text, theme.warning)
            }
            (_, None) if pager.rows().is_empty() => {
                (self.empty_message(pager, &key(Action::Add)), theme.muted)
            }
            (_, None) => return None,
        })
    }

    pub(super) fn footer_hints(&self, view: &View) -> Option<Vec<Hint>> {
        let pager = self.pager.as_ref()?;
        let has_marks = !self.marks.is_empty();
        let now = [
            (!view.drafts.is_empty(), (Action::ReviewEdits, "review")),
            (has_marks, (Action::Delete, "delete marked")),
            (has_marks, (Action::Back, "unmark")),
            (!has_marks && self.origin == QueryOrigin::Typed, (Action::Back, "all rows")),
        ];
        let now = now.into_iter().filter(|(applies, _)| *applies).map(|(_, hint)| hint);
        let (mark, layout) = ((MARK, "mark"), (SET_KEY_LAYOUT, "key lens"));
        let usual: Vec<Hint> = match (pager.rows().is_empty(), view.is_writable) {
            (true, _) => {
                vec![EDIT_QUERY.hint(), Action::Add.hint(), (Action::Refresh, "read again")]
            }
            (_, true) => {
                let first = [INSPECT, EDIT_QUERY, Action::Edit, Action::NextLens].map(Action::hint);
                let delete = (!has_marks).then(|| Action::Delete.hint());
                let rest = [
                    Action::Add.hint(),
                    layout,
                    Action::ShowHistory.hint(),
                    (Action::Undo, "undo"),
                ];
                first.into_iter().chain([mark]).chain(delete).chain(rest).collect()
            }
            (_, false) => {
                let first = [INSPECT, EDIT_QUERY, Action::NextLens].map(Action::hint);
                let rest = [Action::ShowHistory, Action::GoTo, Action::Edit].map(Action::hint);
                first.into_iter().chain([layout, mark]).chain(rest).collect()
            }
        };
        let last =
            [Action::ToggleExactBytes.hint(), (PIN, "pin"), (HIDE, "hide"), Action::Copy.hint()];
        Some(
            now.chain(usual).chain(last.into_iter().filter(|_| !pager.rows().is_empty())).collect(),
        )
    }

    pub(super) fn explain_cell(&self, cx: &Context) -> Option<Explanation> {
        let pager = self.pager.as_ref()?;
        let age = pager.page.as_ref().map(|page| page.read_at.elapsed());
        let (column, cell) = self.under_cursor(pager);
        let lenses = cx.lenses().for_table(&pager.query.table);
        let lens = column.as_ref().map(|column| {
            self.columns.lens(column, cell.map(|cell| cell.value), lenses).label(&cx.setup.zone)
        });
        let timestamp = cell.map(|cell| cx.setup.zone.exact_timestamp(cell.timestamp));
        let explanation =
            Explanation::new(column.map(|column| lenses.column_label(&column)).unwrap_or_default())
                .with_age(LENS, lens.unwrap_or_default(), age)
                .with_age(TIMESTAMP, timestamp.unwrap_or_default(), age);
        Some(explanation.with_age(PAGE_COST, "", age))
    }

    fn empty_message(&self, pager: &Pager, add_key: &str) -> String {
        let query = &pager.query;
        let examined = pager.page.as_ref().map_or(0, |page| page.metrics.rows_scanned);
        let outcome = match (self.origin, &query.keys[..]) {
            (QueryOrigin::Table, _) => format!("{} has no rows; {add_key} adds one.", query.table),
            (QueryOrigin::Region, _) => "This region has no rows.".into(),
            _ if pager.is_search() => format!("No row matches; {} examined.", format_thousands(examined)),
            (_, [keys]) if *keys == KeyRange::all() => "There are none.".into(),
            (_, [keys]) if *keys == KeyRange::prefix(keys.start()) => format!("No key begins with {0}; *{0}* finds it anywhere in a key.", format_bytes(keys.start())),
            (_, keys) if !keys.iter().all(KeyRange::is_one_key) => "There are none.".into(),
            _ if query.is_raw => "There is no such row, and no trace of one.".into(),
            _ => "There is no such row. Try PREFIX* or *PART*, or add `raw` to see what is deleted or expired.".into(),
        };
        match &*self.remarks.reading {
            reading if reading.is_empty() || self.origin != QueryOrigin::Typed => outcome,
            reading => format!("Looked for {reading}. {outcome}"),
        }
    }
}
