//! What can be done to a cell, from the grid, the inspector or the history.

use std::collections::HashMap;
use std::sync::Arc;

use super::Prompt;
use super::editor::Editor;
use super::history::HistoryView;
use super::viewer::Viewer;
use crate::client::{Access, Error, Row, TableName};
use crate::config::LensChoice;
use crate::edit::{Draft, Edit, Scope, Seen, Step};
use crate::lens::{Column, Lens, readable};
use crate::tui::actions::Action;
use crate::tui::command::Command;
use crate::tui::context::Context;

/// A copy, so that whatever happens to the list later, a dialog acts on what it names.
#[derive(Clone)]
pub struct SelectedCell {
    pub table: TableName,
    /// Empty if there is no row.
    pub key: Vec<u8>,
    pub column: Option<(Column, Lens)>,
    /// Its timestamp and value; `None` if the row lacks the column.
    pub version: Option<(i64, Vec<u8>)>,
    /// If the user has all of it before them, as it is now.
    pub row: Option<Row>,
    /// How the table's columns are being read.
    pub guesses: Arc<HashMap<Column, Lens>>,
}

impl SelectedCell {
    pub fn value(&self) -> Option<&[u8]> {
        self.version.as_ref().map(|(_, value)| &value[..])
    }

    pub fn seen(&self, scope: &Scope) -> Seen {
        match (&self.row, &self.column, scope) {
            (_, Some((own, _)), Scope::Column(column)) if own == column => {
                Seen::column(column, self.value().map(Vec::from))
            }
            (Some(row), ..) => Seen::of(scope, row.cells()),
            (.., Scope::Column(column)) => Seen::column(column, None),
            _ => Seen::default(),
        }
    }

    pub fn draft(&self, step: Step, seen: Seen) -> Draft {
        let lens = self
            .column
            .as_ref()
            .filter(|(column, _)| step.scope() == Scope::Column(column.clone()));
        Draft::of(&self.table, &self.key, Edit { lens: lens.map(|own| own.1), step, seen })
    }

    /// Says why not, if not. The client would refuse as well; this only saves the typing.
    pub fn may_change(&self, cx: &mut Context) -> bool {
        if self.table.is_system() {
            cx.complain(Error::SystemTable(self.table.clone()).to_string());
        } else if cx.access != Access::ReadWrite {
            cx.complain("spyhop is read-only: :write unlocks it");
        }
        !self.table.is_system() && cx.access == Access::ReadWrite
    }

    pub fn act(self, action: Action, cx: &mut Context) {
        if matches!(action, Action::Edit | Action::Add | Action::Increment) && !self.may_change(cx)
        {
            return;
        }
        if action == Action::Add {
            return cx.open(Editor::adding(self, cx));
        }
        let Some((column, lens)) = self.column.clone().filter(|_| !self.key.is_empty()) else {
            return;
        };
        match (action, self.value()) {
            (Action::Edit, _) => cx.open(Editor::changing(self, column, lens, cx)),
            (Action::Increment, Some(value)) if value.len() != 8 => {
                cx.complain(format!("{column} holds no 8-byte integer"))
            }
            (Action::Increment, Some(_)) if lens != Lens::I64 => cx.complain(format!(
                "{column} is read as {}; if it is a counter, choose :lens i64",
                lens.name()
            )),
            (Action::Increment, _) => {
                cx.open(Prompt::new("Add to the counter", "1", move |text| {
                    let by = Lens::I64
                        .parse(text)
                        .map_err(|error| error.to_string())?
                        .try_into()
                        .map_or(0, i64::from_be_bytes);
                    let draft =
                        self.draft(Step::Increment { column: column.clone(), by }, Seen::default());
                    Ok(Command::run(move |cx| cx.stage(vec![draft.clone()])))
                }))
            }
            (Action::Lens, value) => {
                let next = lens.next(value.filter(|value| !value.is_empty()));
                cx.say(format!(
                    "{column} is now read as {}; :lens auto goes back to guessing",
                    next.name()
                ));
                cx.choose_lens(LensChoice::Column(self.table, column, Some(next)));
            }
            (Action::ShowHistory, _) => HistoryView::open(self, column, lens, cx),
            (Action::CopyValue, Some(value)) => cx.copy("the value", readable(value)),
            (Action::ViewValue | Action::ViewSelected, Some(value)) => {
                Viewer::open(column.to_string(), value.into(), lens, cx)
            }
            _ => {}
        }
    }
}
