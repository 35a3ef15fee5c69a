//! Counts or exports the current query as a background task, while the panes stay in use.

use std::path::PathBuf;

use crate::advice;
use crate::client::ScanMetrics;
use crate::edit::tag_warning;
use crate::lens::sql::CatalogEntry;
use crate::lens::units::{format_count, format_thousands};
use crate::phoenix;
use crate::query::Query;
use crate::transfer::pipeline::Pace;
use crate::transfer::{self, ExportShape};
use crate::tui::context::Context;
use crate::tui::job::ProgressCallback;
use crate::tui::tasks::Task;

fn scan_reporter(
    report_progress: ProgressCallback,
    pace: Pace,
) -> impl Fn(u64, &ScanMetrics) + Sync {
    move |rows, metrics| {
        let (done, slowdown) =
            (format_count(metrics.regions as usize, "region"), pace.describe_slowdown());
        report_progress(format!(
            "{} of {} examined, {done} done{slowdown}; :cancel stops",
            format_count(rows as usize, "row"),
            format_thousands(metrics.rows_scanned.max(rows))
        ))
    }
}

pub fn count(query: Query, title: String, cx: &mut Context) {
    let pace = Pace::new(cx.setup.config.sources);
    let task = Task::read_only(format!("Counting {title}"), |client, report_progress| async move {
        let rows =
            transfer::count(pace.apply_to(&client), query, &scan_reporter(report_progress, pace))
                .await
                .map_err(|error| advice::explain(&error))?;
        Ok(format!("{} in {title}", format_count(rows as usize, "row")))
    });
    cx.start_task(task);
}

pub fn export(mut query: Query, path: PathBuf, shape: ExportShape, cx: &mut Context) {
    let mut lenses = cx.lenses().for_table(&query.table).clone();
    let pace = Pace::new(cx.setup.config.sources);
    let warning = tag_warning(cx.cluster.tables.iter().map(|table| &table.name));
    let task = Task::read_only(
        format!("Exporting to {}", path.display()),
        move |client, report_progress| async move {
            // The export may have been asked for before the first page brought the schema.
            if lenses.catalog == CatalogEntry::NotRead {
                lenses.catalog = phoenix::describe(&client, &query.table)
                    .await
                    .map_err(|error| advice::explain(&error))?;
                query.sql_table = lenses.catalog.table().cloned();
            }
            let (rows, notes) = transfer::export(
                pace.apply_to(&client),
                query,
                (shape, lenses),
                &path,
                &scan_reporter(report_progress, pace),
            )
            .await
            .map_err(|error| advice::explain(&error))?;
            let done =
                format!("Exported {} to {}", format_count(rows as usize, "row"), path.display());
            Ok([done]
                .into_iter()
                .chain(notes)
                .chain(warning.map(String::from))
                .collect::<Vec<_>>()
                .join(". "))
        },
    );
    cx.start_task(task);
}
