//! `spyhop queues` prints each server's RPC queues, busy handlers and verdict.

use std::collections::HashSet;
use std::time::Duration;

use super::cluster_watcher::ClusterWatcher;
use super::failure::print_note;
use super::{CommandResult, Session};
use crate::client::admin::MASTER_DEADLINE;
use crate::client::{self, ServerAddress};
use crate::lens::Lenses;
use crate::lens::units::format_count;
use crate::lens::units::{format_age, format_duration, or_unknown};
use crate::monitor::verdict;
use crate::monitor::{
    Cluster, Condition, PhoenixPool, Pool, PoolKind, QueueKind, Reading, Server, UnixTime, Wait,
};
use crate::transfer::Record;

/// The first output waits this long for a slow server.
const STARTUP_WAIT: Duration = Duration::from_secs(4);
/// A single run watches a troubled server for at most this many more seconds. The slowest verdict
/// needs a stall of four.
const VERDICT_WAIT_SECONDS: u64 = 6;

#[derive(clap::Args)]
pub struct Args {
    /// Keep printing a line for each server every second, and at once when a queue fills or clears
    #[arg(long)]
    watch: bool,
    /// Show the master instead of the region servers
    #[arg(long)]
    master: bool,
}

/// Reminds the user of the throttles, which may be why a queue is short or a client is slow.
async fn note_throttles(watcher: &ClusterWatcher) {
    match watcher.client.with_deadline(MASTER_DEADLINE).quotas().await {
        Ok(quotas)
            if let count @ 1.. =
                quotas.iter().filter(|quota| !quota.throttle.is_empty()).count() =>
        {
            print_note(&format!(
                "the cluster has {}: see `spyhop admin quotas`",
                format_count(count, "throttle")
            ))
        }
        Ok(_) | Err(client::Error::TableNotFound(_)) => {}
        Err(_) => {
            print_note("whether the cluster has throttles is unknown: see `spyhop admin quotas`")
        }
    }
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    let sources = session.config.sources;
    let mut watcher = ClusterWatcher::start(session, sources).await?;
    let mut listing = session.listing();
    let is_sampled = |(_, server): (&ServerAddress, &Server)| {
        let queues = &server.queues;
        let has_settings = server.settings.is_some() || queues.web_failure.is_some();
        server.is_stale() || ((queues.wait.is_some() || !sources.probe) && has_settings)
    };
    watcher
        .wait_until(STARTUP_WAIT, |cluster| listed_servers(cluster, args.master).all(is_sampled))
        .await?;
    if !args.watch {
        wait_for_verdicts(&mut watcher, args.master).await?;
    }
    for (address, server) in listed_servers(&watcher.cluster, args.master) {
        if let Some(failure) = server.queues.web_failure.as_ref().filter(|_| !server.is_stale()) {
            print_note(&format!("some metrics of {address} are unknown: {failure}"));
        }
    }
    if listing.is_table_format() {
        note_throttles(&watcher).await;
    }
    let mut pool_names = Vec::new();
    for (_, server) in listed_servers(&watcher.cluster, args.master) {
        let new: Vec<_> = server
            .queues
            .sub_pools()
            .map(|(name, _)| name)
            .filter(|name| !pool_names.contains(name))
            .collect();
        pool_names.extend(new);
    }
    let record =
        |server: (&ServerAddress, &Server)| to_record(server, &pool_names, &session.config.lenses);
    listing.print(listed_servers(&watcher.cluster, args.master).map(record))?;
    if !args.watch {
        return Ok(());
    }

    let mut backed_up = HashSet::new();
    loop {
        let is_tick = watcher.advance().await?;
        let is_due = |(address, server): &(&ServerAddress, &Server)| {
            let has_changed = match server.queues.general_depth() > Some(0) {
                true => backed_up.insert((*address).clone()),
                false => backed_up.remove(*address),
            };
            has_changed || is_tick
        };
        listing.print(listed_servers(&watcher.cluster, args.master).filter(is_due).map(record))?;
    }
}

/// Keeps sampling until each troubled server has its verdict or has recovered.
async fn wait_for_verdicts(watcher: &mut ClusterWatcher, master: bool) -> CommandResult {
    let is_pending = |cluster: &Cluster| {
        listed_servers(cluster, master).any(|(_, server)| verdict::is_pending(server, cluster.now))
    };
    let last_tick = watcher.cluster.ticks + VERDICT_WAIT_SECONDS;
    while is_pending(&watcher.cluster) && watcher.cluster.ticks < last_tick {
        watcher.advance().await?;
    }
    Ok(())
}

fn listed_servers(
    cluster: &Cluster,
    master: bool,
) -> impl Iterator<Item = (&ServerAddress, &Server)> {
    let servers = cluster.servers.len();
    let (skipped, taken) = if master { (servers, 1) } else { (0, servers) };
    cluster.servers_and_master().skip(skipped).take(taken)
}

/// Builds one server's line. The `table` format gets a column of busy handlers for each of
/// `pool_names`.
fn to_record(
    (address, server): (&ServerAddress, &Server),
    pool_names: &[&str],
    lenses: &Lenses,
) -> Record {
    let (now, verdict) = (UnixTime::now(), server.verdict_state.verdict());
    let queues = &server.queues;
    // A script must not mistake a dead server's last values for its present ones.
    let current = |reading: Option<Reading<u64>>| reading.filter(|_| !server.is_stale());
    let value_of = |reading| current(reading).map(|reading| reading.value);
    let fraction = |reading, limit: Option<u64>| {
        let text = |number: Option<u64>| or_unknown(number, |number| number.to_string());
        format!("{}/{}", text(value_of(reading)), text(limit))
    };
    let (general, depth) = (queues.general(), current(queues.general().depth));
    let wait = queues.general_wait().filter(|_| !server.is_stale()).map(|wait| wait.value);

    let mut record = Record::default()
        .machine_field("time_ms", now.0)
        .table_column("time (UTC)", now.time_of_day())
        .field("server", address.to_string());
    for kind in PoolKind::ALL {
        let pool = queues.pool(kind);
        record = record
            .machine_field(&format!("{}_queue", kind.name()), value_of(pool.depth))
            .table_column(
                if kind == PoolKind::General { "queued" } else { kind.name() },
                fraction(pool.depth, pool.capacity),
            );
    }
    record = record
        .machine_field("busy_handlers", value_of(general.busy_handlers))
        .table_column("busy handlers", fraction(general.busy_handlers, general.handlers));
    for &name in pool_names {
        let pool = queues.sub_pools().find(|(candidate, _)| *candidate == name);
        let busy = pool.map(|(_, pool)| fraction(pool.busy_handlers, pool.handlers));
        record = record.table_column(name, busy.unwrap_or_default());
    }
    record = record
        .machine_field("wait_ms", wait.and_then(Wait::duration).map(|wait| wait.as_millis() as u64))
        .table_column("wait", or_unknown(wait, describe_wait))
        .machine_field("age_ms", depth.map(|depth| depth.age(now).as_millis() as u64))
        .table_column("measured", or_unknown(depth, |depth| describe_age(depth, now)))
        .machine_field("source", depth.map(|depth| depth.source.name()))
        .machine_field("general_capacity", general.capacity)
        .machine_field("handlers", general.handlers)
        .machine_field("state", server.state_name())
        .table_column("state", describe_state(server))
        .machine_field("cause", verdict.map(|verdict| verdict.cause.name()))
        .machine_field("verdict", verdict.map(|verdict| verdict.summary()))
        .table_column("verdict", verdict.map_or(String::new(), |verdict| verdict.describe(lenses)));

    let add_pool_fields = |record: Record, name: &str, pool: Option<&Pool>| {
        record
            .machine_field(&format!("{name}_capacity"), pool.and_then(|pool| pool.capacity))
            .machine_field(
                &format!("{name}_busy_handlers"),
                pool.and_then(|pool| value_of(pool.busy_handlers)),
            )
            .machine_field(&format!("{name}_handlers"), pool.and_then(|pool| pool.handlers))
    };
    for kind in [PoolKind::Priority, PoolKind::Replication] {
        record = add_pool_fields(record, kind.name(), Some(queues.pool(kind)));
    }
    let split_queues =
        QueueKind::ALL.map(|kind| (kind.name().to_owned(), queues.split_queue(kind)));
    let phoenix_pools = PhoenixPool::ALL.map(|kind| {
        (format!("phoenix_{}", kind.name().replace('-', "_")), queues.phoenix_pool(kind))
    });
    for (name, pool) in split_queues.into_iter().chain(phoenix_pools) {
        record = record
            .machine_field(&format!("{name}_queue"), pool.and_then(|pool| value_of(pool.depth)));
        record = add_pool_fields(record, &name, pool);
    }
    record.machine_field("condition", server.condition().map(Condition::name))
}

fn describe_wait(wait: Wait) -> String {
    match wait {
        Wait::AtLeast(wait) => format!("over {}", format_duration(wait)),
        _ => wait.to_string(),
    }
}

fn describe_age(depth: Reading<u64>, now: UnixTime) -> String {
    if depth.is_live(now) { "live".into() } else { format!("{} ago", format_age(depth.age(now))) }
}

fn describe_state(server: &Server) -> String {
    match (server.state_name(), server.condition()) {
        (state, None) => state.into(),
        (_, Some(condition)) if condition.is_outage() => condition.to_string(),
        (state, Some(condition)) => format!("{state}, {condition}"),
    }
}
