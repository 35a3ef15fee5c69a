//! What other components and `:` commands can ask of the Rows pane.

use std::path::PathBuf;

use super::pager::PageSize;
use super::{QueryOrigin, Rows, background};
use crate::client::{Region, TableName};
use crate::config::LensChoice;
use crate::lens::{KeyLayout, Lens};
use crate::transfer::ExportShape;
use crate::tui::actions::Action;
use crate::tui::command::{Message, Notification};
use crate::tui::context::Context;
use crate::tui::overlays::ProfileOverlay;
use crate::tui::row_jobs::RowJob;

#[derive(Clone)]
pub enum RowsMessage {
    ScanTable(TableName),
    ScanRegion(Region),
    /// Runs a query that is written as in the query bar.
    RunQuery(String),
    /// Opens the query bar with this text in it.
    EditQuery(String),
    /// Goes to a key, which is given as the user typed it.
    GoToKey(String),
    /// Shows the table as it was at this timestamp, including the cells that have exactly it.
    AsOf(i64),
    Count,
    Export {
        path: PathBuf,
        shape: ExportShape,
    },
    /// Starts a job on the rows of the current query.
    StartJob(Box<RowJob>),
    Profile,
    /// Sets the lens of the column under the cursor. `None` goes back to guessing.
    SetLens(Option<Lens>),
    /// Sets the layout of the current table's keys. `None` removes it.
    SetKeyLayout(Option<KeyLayout>),
    SetCaching(u32),
    SetBatch(Option<u32>),
}

impl Message for RowsMessage {
    type Receiver = Rows;

    fn moves_focus(&self) -> bool {
        use RowsMessage::*;
        matches!(
            self,
            ScanTable(_) | ScanRegion(_) | RunQuery(_) | EditQuery(_) | GoToKey(_) | AsOf(_)
        )
    }

    fn deliver(self, rows: &mut Rows, cx: &mut Context) {
        // The other panes follow even in a replay, which has no rows to show.
        match &self {
            Self::ScanTable(table) => cx.notify(Notification::TableOpened(table.clone())),
            Self::ScanRegion(region) => cx.notify(Notification::RegionOpened(region.clone())),
            _ => {}
        }
        match (self, &rows.pager) {
            (Self::SetLens(_), _) if cx.has_overlay => {
                let key = cx.key(Action::NextLens);
                cx.show_error(format!(
                    ":lens is for the grid's cursor; here {key} changes the lens"
                ));
            }
            _ if cx.is_replay => {}
            (Self::ScanTable(table), _) => rows.scan_table(&table, cx),
            (Self::ScanRegion(region), _) => rows.open_region(&region, cx),
            (Self::RunQuery(text), _) => rows.run_query(&text, cx),
            (Self::EditQuery(text), _) => rows.open_query_bar(&text, cx),
            (Self::GoToKey(text), _) => rows.go_to_key(&text, cx),
            (Self::AsOf(millis), _) => rows.show_as_of(millis, cx),
            (Self::SetCaching(caching), _) => {
                rows.resize_pages(PageSize { caching, ..rows.size }, cx)
            }
            (Self::SetBatch(batch), _) => rows.resize_pages(PageSize { batch, ..rows.size }, cx),
            (Self::SetLens(lens), _) => rows.set_lens(lens, cx),
            (Self::Count, Some(pager)) => {
                background::count(pager.query.clone(), rows.title(pager, cx.lenses()), cx)
            }
            (Self::Export { path, shape }, Some(pager)) => {
                background::export(pager.query.clone(), path, shape, cx)
            }
            (Self::StartJob(job), Some(pager)) => {
                job.start(pager.query.clone(), rows.query_text.clone(), cx)
            }
            (Self::StartJob(_), None) => cx.show_error("Choose a table first"),
            (Self::Profile, Some(pager)) => ProfileOverlay::open(pager.query.table.clone(), cx),
            (Self::SetKeyLayout(_), Some(pager))
                if pager.query.sql_table.as_ref().is_some_and(|table| table.key.is_some()) =>
            {
                cx.show_error("Phoenix's catalog defines the parts of these keys")
            }
            (Self::SetKeyLayout(layout), Some(pager)) => {
                cx.choose_lens(LensChoice::Key(pager.query.table.clone(), layout))
            }
            (Self::Count | Self::Export { .. } | Self::Profile | Self::SetKeyLayout(_), None) => {}
        }
        rows.fit_to_page(cx);
    }
}

impl Rows {
    /// Shows a whole table. If the pane is already on that table, it keeps its page.
    fn scan_table(&mut self, table: &TableName, cx: &mut Context) {
        match &mut self.pager {
            Some(pager)
                if pager.query.table == *table
                    && self.origin == QueryOrigin::Table
                    && pager.stop_reason.is_none() =>
            {
                pager.end_preview(cx)
            }
            _ => self.reset_to_table(table, cx).go_to_start(cx),
        }
    }
}
