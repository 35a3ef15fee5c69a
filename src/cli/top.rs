//! `spyhop top` ranks regions, tables, namespaces, servers, users or clients by their load.

use std::time::Duration;

use super::cluster_watcher::{ClusterWatcher, with_condition};
use super::failure::print_note;
use super::{CommandError, CommandResult, Session};
use crate::config::SourceSwitches;
use crate::lens::{Lenses, Zone};
use crate::monitor::top::{Field, TopFilter, TopMode, TopQuery, TopRow};
use crate::monitor::{Cluster, Metric};
use crate::transfer::Record;

/// The first list waits this long for rates. A rate needs two reports, and a large cluster's
/// reports are read ten seconds apart.
const STARTUP_WAIT: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct Args {
    /// What to rank, with one line for each
    #[arg(long, default_value = "region")]
    mode: TopMode,
    /// Keep printing lists until interrupted
    #[arg(long)]
    watch: bool,
    /// Print this many lists
    #[arg(long, value_name = "N", conflicts_with = "watch", value_parser = clap::value_parser!(u64).range(1..))]
    iterations: Option<u64>,
    /// The time between lists
    #[arg(long, value_name = "SECONDS", default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..))]
    delay: u64,
    /// Sort by this field, greatest first; rows/s also counts the rows that filters drop
    #[arg(long, value_name = "FIELD", default_value = "req/s")]
    sort: String,
    /// Sort with the smallest first
    #[arg(long)]
    ascending: bool,
    /// Show only the lines that pass a comparison such as 'rows/s>100' or 'table=orders'; may be
    /// repeated
    #[arg(long, value_name = "TEST")]
    filter: Vec<String>,
    /// The fields to show, separated by commas
    #[arg(long, value_name = "FIELDS")]
    fields: Option<String>,
    /// Print at most this many lines in each list
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Include region replicas, as `-o table` always does
    #[arg(long)]
    replicas: bool,
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    let (mode, mut listing) = (args.mode, session.listing());
    let query = TopQuery {
        filters: TopFilter::parse_list(&args.filter.join(" "), mode)
            .map_err(CommandError::Usage)?,
        sort: Field::parse(&args.sort, mode).map_err(CommandError::Usage)?,
        is_ascending: args.ascending,
        includes_replicas: args.replicas || listing.is_table_format(),
        includes_dead_servers: listing.is_table_format(),
        ..TopQuery::new(mode)
    };
    let fields = match &args.fields {
        Some(names) => Field::parse_list(names, mode).map_err(CommandError::Usage)?,
        None if listing.is_table_format() => Field::defaults(mode),
        None => Field::all(mode).collect(),
    };
    let mut watcher = ClusterWatcher::start(session, SourceSwitches::all(false)).await?;
    watcher.wait_until(STARTUP_WAIT, has_rates).await?;
    let cluster = &watcher.cluster;
    if let (None, Some(failure)) = (cluster.catalog.as_of, &cluster.catalog.failure) {
        return Err(failure.clone().into());
    }
    if TopQuery::new(mode).rows(cluster).is_empty() {
        return Err(CommandError::Failed(query.empty_reason(cluster).into()));
    }

    let lists = if args.watch { u64::MAX } else { args.iterations.unwrap_or(1) };
    for list in 1..=lists {
        let cluster = &watcher.cluster;
        if let Some(failure) = &cluster.status.failure {
            print_note(&format!("the rates are unknown: {failure}"));
        }
        let rows = query.rows(cluster).into_iter().take(args.limit.unwrap_or(usize::MAX));
        let lenses = &session.config.lenses;
        listing.print(rows.map(|row| to_record(&row, &fields, cluster, lenses, lists > 1)))?;
        if list < lists {
            watcher.wait_seconds(args.delay).await?;
        }
    }
    Ok(())
}

fn has_rates(cluster: &Cluster) -> bool {
    let mut live = cluster.servers.values().filter(|server| !server.is_dead);
    cluster.catalog.as_of.is_some()
        && live.all(|server| Metric::Reads.last_known(server, cluster.now).is_some())
}

fn to_record(
    row: &TopRow,
    fields: &[&Field],
    cluster: &Cluster,
    lenses: &Lenses,
    shows_time: bool,
) -> Record {
    let mut record = Record::default().machine_field("time_ms", cluster.now.0);
    if shows_time {
        record = record.table_column("time (UTC)", cluster.now.time_of_day());
    }
    for field in fields {
        let value = (field.value_of)(row);
        // A command takes a server's whole address, so the table does not shorten it.
        let text = match (field.key, row.server()) {
            ("server", Some(address)) => with_condition(address, cluster),
            _ => field.describe(row, cluster, lenses, &Zone::UTC),
        };
        record = record
            .machine_field(field.key, value.as_ref().map(|value| value.to_json()))
            .table_column(&field.heading(), text);
    }
    record
}
