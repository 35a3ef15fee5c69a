//! `spyhop scan` prints a range of rows.

use std::io::{self, IsTerminal};
use std::time::Instant;

use super::arguments::{ConsistencyArgs, ScanArgs};
use super::failure::print_note;
use super::progress::spinner;
use super::query::{QueryScan, WhereArgs};
use super::row_output::{OutputArgs, RowOutput};
use super::{CommandResult, Session};
use crate::client::{Row, ScanMetrics, Scanner, TableName};
use crate::lens::units::{format_count, format_duration, format_size, format_thousands};

pub const STALE: &str = "stale: rows come from a replica, and may be out of date";

#[derive(clap::Args)]
pub struct Args {
    /// The table to read, as TABLE or NAMESPACE:TABLE
    table: TableName,
    #[command(flatten)]
    selection: ScanArgs,
    #[command(flatten)]
    condition: WhereArgs,
    /// Print each region's rows as they arrive, instead of in key order
    #[arg(long)]
    unordered: bool,
    #[command(flatten)]
    consistency: ConsistencyArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    let Args { table, selection, condition, unordered, consistency, output } = args;
    output.check(session, condition.is_given())?;
    let client = session.pace().apply_to(&session.connect().await?);
    selection.check_filter(&client, &table).await;
    let lenses = output.read_lenses(session, &client, &table, condition.is_given()).await?;
    if !output.is_by_row() && !condition.is_given() {
        let scan = selection
            .scan(consistency.apply(selection.rows.cells.selection()))
            .unordered(unordered);
        let mut writer = output.cell_writer(session, &lenses, selection.rows.raw);
        return read_scan(client.scan(&table, scan), selection.stats, |rows| writer.print(rows))
            .await
            .map(drop);
    }
    let scan = QueryScan::new(&client, table, (&condition, selection), &lenses).await?;
    let mut writer = RowOutput::new(session, &output, lenses, &scan.query)?;
    let (cells, is_merged) =
        (consistency.apply(scan.query.selection()), scan.query.buckets.is_some());
    let reader = scan
        .reader(client, move |scan| scan.select(cells.clone()).unordered(unordered && !is_merged));
    let reader =
        if output.is_by_row() { reader.with_whole_rows() } else { reader.with_asked_cells_only() };
    scan.read(reader, |rows| writer.write(rows)).await?;
    writer.finish()
}

/// Reads a scan to its end and passes each reply's rows to `on_rows`. It shows progress on a
/// terminal.
pub async fn read_scan(
    mut scanner: Scanner,
    shows_stats: bool,
    mut on_rows: impl FnMut(&[Row]) -> io::Result<()>,
) -> CommandResult<ScanMetrics> {
    let started = Instant::now();
    let progress = spinner("{spinner} {human_pos} rows, {rate} {msg}");
    let shares_terminal = io::stdout().is_terminal();
    let mut is_stale = false;
    while let Some(reply) = scanner.next_reply().await? {
        if reply.is_stale && !std::mem::replace(&mut is_stale, true) {
            progress.suspend(|| print_note(STALE));
        }
        if shares_terminal {
            progress.suspend(|| on_rows(&reply.rows))
        } else {
            on_rows(&reply.rows)
        }?;
        let metrics = scanner.metrics();
        progress.set_position(metrics.rows);
        progress.set_message(super::progress::format_region_progress(
            metrics.regions as usize,
            scanner.planned_regions(),
        ));
    }
    progress.finish_and_clear();
    let metrics = scanner.metrics();
    if shows_stats {
        print_stats(metrics.rows, &metrics, started);
    }
    Ok(metrics)
}

pub fn print_stats(rows: u64, metrics: &ScanMetrics, started: Instant) {
    print_note(&format!(
        "{} returned, {} scanned, {} filtered; {}, {} retried; {}; {}; {}",
        format_count(rows as usize, "row"),
        format_thousands(metrics.rows_scanned),
        format_thousands(metrics.rows_filtered),
        format_count(metrics.calls as usize, "call"),
        format_thousands(metrics.retries),
        format_count(metrics.regions as usize, "region"),
        format_size(metrics.bytes),
        format_duration(started.elapsed()),
    ));
}
