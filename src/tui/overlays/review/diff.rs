//! Formats a row's plan for the review: each cell before and after, and the equivalent command of
//! the HBase shell.

use crate::edit::{ColumnChange, ColumnEffect, Conflict, RowDraft, RowPlan};
use crate::lens::sql::SqlTable;
use crate::lens::sql::Storage;
use crate::lens::units::format_count;
use crate::lens::{Column, Lens, TableLenses, Zone};
use crate::tui::widgets::truncate;

const MAX_COLUMNS_LISTED: usize = 100;
/// A value is cut to this many columns in the diff, and to this many bytes in a shell command.
const MAX_VALUE_LEN: usize = 300;

/// Long values are shown starting this many bytes before their first difference.
const MAX_SHARED_LEN: usize = 30;

/// What a line of the review says, which decides its style.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ItemKind {
    Heading,
    Old,
    New,
    Remark,
    Warning,
    Error,
}

/// One entry of the review's list. It wraps over several lines if it is long.
#[derive(Debug, Clone)]
pub struct Item {
    /// The index of the entry's row in the review.
    pub row: usize,
    pub column: Option<Column>,
    pub kind: ItemKind,
    pub text: String,
}

/// Appends the entries for one row to the review's list.
pub struct Diff<'a> {
    pub row: usize,
    pub lenses: &'a TableLenses,
    pub zone: &'a Zone,
    /// The staged edits of the row. It is `None` in the review of an undo.
    pub draft: Option<&'a RowDraft>,
    pub items: &'a mut Vec<Item>,
}

impl Diff<'_> {
    pub fn add(&mut self, column: Option<&Column>, kind: ItemKind, text: String) {
        self.items.push(Item { row: self.row, column: column.cloned(), kind, text });
    }

    /// Formats those columns of a packed cell that are not the same in `both` values.
    fn format_packed(
        &self,
        column: &Column,
        value: &[u8],
        both: &[Option<&[u8]>],
    ) -> Option<String> {
        let table =
            self.lenses.sql_table().filter(|table| table.is_packed_cell(&column.qualifier))?;
        let unpack = |value| table.unpack_value(&column.family, value);
        let sides =
            Vec::from_iter(both.iter().map(|side| side.and_then(unpack).unwrap_or_default()));
        let mut columns = table.unpack_value(&column.family, value)?;
        columns.retain(|pair| !sides.iter().all(|side| side.contains(pair)));
        let pairs = columns.iter().map(|(known, value)| match value {
            [] => format!("{}=null", known.name),
            _ => {
                let text = self.lenses.format_value(&known.column, value);
                format!("{}={}", known.name, truncate(&text, MAX_VALUE_LEN))
            }
        });
        let text = pairs.collect::<Vec<_>>().join(", ");
        Some(if text.is_empty() { "no value".into() } else { text })
    }

    /// Formats a value with its lens and length. `both` holds the old and the new value, so that
    /// the same lens is guessed for the two.
    fn format_value(&self, column: &Column, value: &[u8], both: &[Option<&[u8]>]) -> String {
        if let Some(text) = self.format_packed(column, value, both) {
            return text;
        }
        let typed = self.draft.and_then(|draft| draft.last_edit_for(column)?.lens);
        let guess = || Lens::guess(both.iter().copied().flatten());
        let lens = typed.unwrap_or_else(|| self.lenses.known_lens_or(column, guess));
        if value.is_empty() && matches!(lens, Lens::Sql(_)) {
            return "null".into();
        }
        let lens =
            if lens.fixed_len().is_some_and(|len| len != value.len()) { Lens::Text } else { lens };
        let shown = match shared_len(both).checked_sub(MAX_SHARED_LEN).filter(|_| {
            lens.is_sql_text() || !matches!(lens, Lens::Protobuf | Lens::Sql(_) | Lens::Message(_))
        }) {
            Some(skipped @ 1..) if value.len() > MAX_VALUE_LEN / 4 && skipped < value.len() => {
                let utf8_continuation =
                    value[skipped..].iter().take(3).take_while(|&&byte| byte & 0xC0 == 0x80);
                format!(
                    "…{}",
                    lens.format_preview(
                        &value[skipped + utf8_continuation.count()..],
                        MAX_VALUE_LEN
                    )
                )
            }
            _ => lens.format_preview_in(value, MAX_VALUE_LEN, self.zone),
        };
        format!(
            "{}  ({}, {})",
            truncate(&shown, MAX_VALUE_LEN),
            lens.label(self.zone),
            format_count(value.len(), "byte")
        )
    }

    /// Adds a plan's conflicts, effects and warnings. The `shared_warnings` are left out, because
    /// they are shown beside the question.
    pub fn add_plan(&mut self, plan: &RowPlan, shared_warnings: &[String]) {
        plan.conflicts
            .iter()
            .take(MAX_COLUMNS_LISTED)
            .for_each(|conflict| self.add_conflict(conflict));
        plan.effects.iter().take(MAX_COLUMNS_LISTED).for_each(|effect| self.add_effect(effect));
        if let Some(more @ 1..) = plan.effects.len().checked_sub(MAX_COLUMNS_LISTED) {
            self.add(None, ItemKind::Remark, format!("and {}", format_count(more, "more column")));
        }
        if !plan.unjournalled.is_empty() {
            let text = "! The old cells are too large to journal (over 100,000 or 64 MB). This cannot be undone, and takes whatever is there";
            self.add(None, ItemKind::Error, text.into());
        } else if let Some(obstacle) = &plan.obstacle {
            self.add(None, ItemKind::Error, format!("! This row cannot be undone: {obstacle}"));
        } else if plan.is_ready() && !plan.has_writes() {
            self.add(None, ItemKind::Remark, "nothing to do: the row is like that already".into());
        }
        for warning in plan.warnings.iter().filter(|warning| !shared_warnings.contains(warning)) {
            self.add(None, ItemKind::Warning, warning.clone());
        }
    }

    fn add_conflict(&mut self, Conflict { column, expected, found }: &Conflict) {
        let both = [expected.as_deref(), found.as_deref()];
        let [expected, found] = both.map(|value| {
            value.map_or("nothing".into(), |value| self.format_value(column, value, &both))
        });
        let (change, before) = match self.draft {
            Some(_) => ("is not as you saw it", "you saw"),
            None => ("has been written to since", "it held"),
        };
        self.add(
            Some(column),
            ItemKind::Error,
            format!("! {} {change}", self.lenses.column_label(column)),
        );
        self.add(Some(column), ItemKind::Error, format!("  {before}   {expected}"));
        self.add(Some(column), ItemKind::Error, format!("  it holds  {found}"));
    }

    fn add_effect(&mut self, effect @ ColumnEffect { column, before, change, .. }: &ColumnEffect) {
        let after = effect.versions_after();
        let both = [before.first(), after.first()].map(|newest| Some(&newest?.value[..]));
        let is_marker = |table: &SqlTable| table.marker == *column && both[0] == both[1];
        if self.lenses.sql_table().is_some_and(is_marker) {
            return;
        }
        let show = |value: &[u8]| self.format_value(column, value, &both);
        let (mut lines, name) = (Vec::new(), self.lenses.column_label(column));
        match change {
            ColumnChange::Delete { timestamps, and_older: false } => {
                for version in
                    before.iter().filter(|version| timestamps.contains(&version.timestamp))
                {
                    lines.push((
                        ItemKind::Old,
                        format!(
                            "- {name}  {}, the version of {}",
                            show(&version.value),
                            self.zone.exact_timestamp(version.timestamp)
                        ),
                    ));
                }
                let is_uncovered =
                    before.first().is_some_and(|newest| timestamps.contains(&newest.timestamp));
                lines.extend(both[1].filter(|_| is_uncovered).map(|value| {
                    (ItemKind::Warning, format!("! {} will show again", show(value)))
                }));
            }
            _ => {
                let older = |count: usize| match change {
                    ColumnChange::Delete { .. }
                    | ColumnChange::Rewrite { .. }
                    | ColumnChange::Put { clears: true, .. }
                        if count > 1 =>
                    {
                        format!(", and {}", format_count(count - 1, "older version"))
                    }
                    _ => String::new(),
                };
                lines.extend(both[0].map(|old| {
                    (ItemKind::Old, format!("- {name}  {}{}", show(old), older(before.len())))
                }));
                lines.extend(both[1].map(|new| {
                    (ItemKind::New, format!("+ {name}  {}{}", show(new), older(after.len())))
                }));
            }
        }
        lines.into_iter().for_each(|(kind, text)| self.add(Some(column), kind, text));
    }

    pub fn add_shell_commands(&mut self) {
        // No command of the shell sets one of Phoenix's packed columns.
        let is_packed =
            self.lenses.sql_table().is_some_and(|table| table.storage == Storage::SingleCell);
        let Some(draft) = self.draft.filter(|_| !is_packed) else { return };
        for edit in draft.edits.iter().take(MAX_COLUMNS_LISTED) {
            let column = if let crate::edit::CellScope::Column(column) = edit.step.scope() {
                Some(column)
            } else {
                None
            };
            let command = edit.step.shell_command(&draft.table, &draft.key, MAX_VALUE_LEN);
            self.add(column.as_ref(), ItemKind::Remark, format!("hbase> {command}"));
        }
    }
}

/// Returns the length of the prefix that two values share.
fn shared_len(values: &[Option<&[u8]>]) -> usize {
    let [Some(a), Some(b)] = values else { return 0 };
    a.iter().zip(*b).take_while(|(a, b)| a == b).count()
}
