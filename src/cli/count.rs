//! `spyhop count` counts rows, with a scan, the aggregation coprocessor or a MapReduce job.

use std::io::{self, Write};

use super::arguments::ScanArgs;
use super::job::JobRunner;
use super::lenses::{NamedLenses, print_catalog_notes};
use super::progress::RegionBar;
use super::query::{QueryScan, WhereArgs};
use super::scan::read_scan;
use super::{CommandResult, Session};
use crate::bulk::JobFlags;
use crate::bulk::count::RowCount;
use crate::bulk::mapreduce::Engine;
use crate::client::TableName;

#[derive(clap::Args)]
#[command(mut_arg("lens", |lens| lens.requires("where")))]
pub struct Args {
    /// The table to read, as TABLE or NAMESPACE:TABLE
    table: TableName,
    #[command(flatten)]
    rows: ScanArgs,
    #[command(flatten)]
    condition: WhereArgs,
    #[command(flatten)]
    lens_args: NamedLenses,
    /// Count on the servers, with HBase's aggregation coprocessor
    #[arg(long, conflicts_with_all = ["rate", "stats", "where"])]
    endpoint: bool,
    /// What counts the rows
    #[arg(long, default_value = "spyhop", conflicts_with = "endpoint")]
    engine: Engine,
    /// Print the plan, with an estimate of the bytes and the time, but count nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    if args.dry_run || args.engine == Engine::Mapreduce {
        return plan_or_hand_over(session, args).await;
    }
    let Args { table, rows, condition, lens_args, endpoint, .. } = args;
    let client = rows.with_endpoint_call_limit(&session.pace().apply_to(&session.connect().await?));
    rows.check_filter(&client, &table).await;
    if condition.is_given() {
        let lenses = lens_args.read_table(session, &client, &table).await?;
        print_catalog_notes(&lenses);
        let scan = QueryScan::new(&client, table, (&condition, rows), &lenses).await?;
        let needs_cells = !scan.query.local_conditions.is_empty() || !scan.query.columns.is_empty();
        let reader = scan
            .reader(client, move |scan| if needs_cells { scan } else { scan.for_counting() })
            .with_asked_cells_only();
        return Ok(writeln!(io::stdout(), "{}", scan.read(reader, |_| Ok(())).await?)?);
    }
    let scan = rows.scan(rows.rows.cells.selection());
    let count = if endpoint {
        let bar = RegionBar::new();
        client.count_with_progress(&table, scan, &|done, total| bar.show(done, total)).await?
    } else {
        read_scan(client.scan(&table, scan.for_counting()), rows.stats, |_| Ok(())).await?.rows
    };
    Ok(writeln!(io::stdout(), "{count}")?)
}

async fn plan_or_hand_over(session: &Session, args: Args) -> CommandResult {
    let Args { table, rows, condition, lens_args, engine, dry_run, .. } = args;
    let runner = JobRunner::new(session, dry_run, session.pace().limited(rows.rate, None));
    let table = runner.connect(table).await?;
    let lenses = lens_args.read_table(session, &table.client, &table.name).await?;
    let query =
        QueryScan::new(&table.client, table.name.clone(), (&condition, rows), &lenses).await?.query;
    let job = runner.context("count", &[&table], JobFlags::default())?;
    let count = RowCount::check(table, query, engine, job).await?;
    if dry_run {
        return runner.print_plan("count", count.plan().await);
    }
    session.take_over_signals();
    let counted = count.run_mapreduce(&runner.progress.callback()).await;
    runner.progress.clear();
    Ok(writeln!(io::stdout(), "{}", counted.map_err(|error| session.end_of_read(error))?)?)
}
