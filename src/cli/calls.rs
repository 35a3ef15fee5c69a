//! `spyhop calls` prints the calls that the servers are running, or ranks them by handler time.

use std::collections::HashMap;
use std::time::Duration;

use super::cluster_watcher::{ClusterWatcher, with_condition};
use super::failure::print_note;
use super::{CommandError, CommandResult, Session};
use crate::client::ServerAddress;
use crate::lens::units::or_unknown;
use crate::lens::{Lenses, escape};
use crate::monitor::caller::describe_scan;
use crate::monitor::caller::with_doubt;
use crate::monitor::handler_time::{self, AttributedCall, Consumer, GroupBy, HandlerTime};
use crate::monitor::{CallKind, Cluster, Condition, Interest, Server, Unit, UnixTime};
use crate::transfer::Record;

/// The first output waits this long for a slow server.
const STARTUP_WAIT: Duration = Duration::from_secs(8);
/// A single list waits this long from the start for the slow log to name the calls' users.
const SLOW_LOG_WAIT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    /// Show only this region server's calls, or with `master` the master's
    server: Option<String>,
    /// Keep printing every second, or with --blame after each --window
    #[arg(long)]
    watch: bool,
    /// Fill in the scans' filters and ranges in tsv, csv and jsonl too. They hold your users' data
    #[arg(long, conflicts_with = "blame")]
    filters: bool,
    /// Sample the calls for a while, and rank their handler time by user, client, method, table or
    /// region
    #[arg(long, value_name = "BY")]
    blame: Option<GroupBy>,
    /// How long --blame samples the calls
    #[arg(long, value_name = "SECONDS", default_value_t = 10, requires = "blame")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=handler_time::WINDOW.as_secs()))]
    window: u64,
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    if !session.config.sources.running_calls {
        return Err(CommandError::Failed(
            "running_calls is off under [sources] in the config".into(),
        ));
    }
    // Scripts often keep what they read, so records hold users' data only on request.
    let with_scans = args.filters || session.listing().is_table_format();
    let mut watcher = ClusterWatcher::start(session, session.config.sources).await?;
    let cluster = &watcher.cluster;
    let chosen = match (args.server.as_deref(), &cluster.master) {
        (Some("master"), Some((master, _))) => Some(master.clone()),
        (Some(name), _) => Some(
            ServerAddress::find_by_name(
                name,
                cluster.servers_and_master().map(|(address, _)| address),
            )?
            .clone(),
        ),
        (None, _) => None,
    };
    watcher.sampler.set_interest(Interest {
        all_calls: chosen.is_none(),
        server: chosen.clone(),
        users: true,
        ..Interest::default()
    });
    // A scan's follow-up call can be attributed to a region only once the regions' request rates
    // are known.
    let has_region = |attributed: &AttributedCall| {
        attributed.region_source.is_some() || attributed.call.request.kind != CallKind::ContinueScan
    };
    let is_read = |(_, server): (&ServerAddress, &Server)| {
        server.call_history.latest().is_some_and(|calls| calls.value.iter().all(has_region))
            || server.queues.web_failure.is_some()
            || server.is_stale()
    };
    watcher
        .wait_until(STARTUP_WAIT, |cluster| chosen_servers(cluster, &chosen).all(is_read))
        .await?;
    report_unread_servers(&watcher.cluster, &chosen)?;
    if session.config.sources.call_log && args.blame.is_none() && !args.watch {
        let has_users = |cluster: &Cluster| {
            chosen_servers(cluster, &chosen).all(|(_, server)| !awaits_slow_log(server))
        };
        watcher.wait_until(SLOW_LOG_WAIT, has_users).await?;
    }
    if session.listing().is_table_format() {
        // The table describes a region by its keys, which come from `hbase:meta`.
        let has_catalog = |cluster: &Cluster| {
            cluster.catalog.as_of.is_some() || cluster.catalog.failure.is_some()
        };
        watcher.wait_until(STARTUP_WAIT, has_catalog).await?;
    }
    let lenses = &session.config.lenses;

    let (mut listing, mut printed) = (session.listing(), HashMap::new());
    loop {
        if let Some(by) = args.blame {
            let start = watcher.cluster.now;
            watcher.wait_seconds(args.window).await?;
            let calls = chosen_servers(&watcher.cluster, &chosen)
                .flat_map(|(_, server)| server.call_history.since(start));
            let shares = handler_time::rank_by_handler_time(calls, by).into_iter();
            listing.print(
                shares.map(|share| handler_time_record(share, by, &watcher.cluster, lenses)),
            )?;
        } else {
            let mut records = Vec::new();
            for (address, server) in chosen_servers(&watcher.cluster, &chosen) {
                let Some(calls) = server.call_history.latest() else { continue };
                if printed.insert(address.clone(), calls.as_of) != Some(calls.as_of) {
                    records.extend(calls.value.iter().map(|call| {
                        to_record(address, call, calls.as_of, &watcher.cluster, lenses, with_scans)
                    }));
                }
            }
            if records.is_empty() && !args.watch && listing.is_table_format() {
                print_note("no call is running");
            }
            listing.print(records)?;
        }
        match (args.watch, args.blame) {
            (false, _) => return Ok(()),
            (true, None) => drop(watcher.advance().await?),
            (true, Some(_)) => {}
        }
    }
}

/// Whether a server's latest calls were read before a slow log that could name their users.
fn awaits_slow_log(server: &Server) -> bool {
    let Some(calls) = server.call_history.latest() else { return false };
    let (log, is_region_server) = (&server.call_log, server.report.is_some());
    let may_have_log = server.settings.as_ref().is_none_or(|settings| settings.keeps_call_log);
    let is_missed = match log.as_of {
        Some(as_of) => as_of >= calls.as_of && !log.value.is_empty(),
        None => log.failure.is_none(),
    };
    is_region_server && may_have_log && is_missed && !calls.value.is_empty()
}

fn chosen_servers<'a>(
    cluster: &'a Cluster,
    chosen: &'a Option<ServerAddress>,
) -> impl Iterator<Item = (&'a ServerAddress, &'a Server)> {
    cluster.servers_and_master().filter(move |(address, server)| match chosen {
        Some(chosen) => chosen == *address,
        None => !server.is_dead && cluster.servers.contains_key(address),
    })
}

/// Reports the servers whose calls could not be read, so that an empty list is not mistaken for
/// "nothing is running". It fails if no server could be read.
fn report_unread_servers(cluster: &Cluster, chosen: &Option<ServerAddress>) -> CommandResult {
    let unread = chosen_servers(cluster, chosen)
        .filter(|(_, server)| server.call_history.latest().is_none());
    let messages = unread.map(|(address, server)| {
        let why = server.queues.web_failure.as_deref().unwrap_or("it does not answer");
        format!("the calls of {address} are unknown: {why}")
    });
    let mut messages: Vec<_> = messages.collect();
    let all_unread = messages.len() == chosen_servers(cluster, chosen).count();
    let fatal = messages.pop_if(|_| all_unread);
    messages.iter().for_each(|message| print_note(message));
    fatal.map_or(Ok(()), |message| Err(CommandError::Failed(message)))
}

fn to_record(
    server: &ServerAddress,
    attributed: &AttributedCall,
    at: UnixTime,
    cluster: &Cluster,
    lenses: &Lenses,
    with_scan: bool,
) -> Record {
    let (call, region_share) = (&attributed.call, attributed.main_region());
    let (user, scan) =
        (attributed.user.as_deref(), call.request.scan.as_deref().filter(|_| with_scan));
    let keys = scan.and_then(|scan| scan.keys.as_ref());
    let millis =
        |millis: Option<u64>| or_unknown(millis, |millis| Unit::Millis.format(millis as f64));
    let region_text = region_share.map(|share| {
        let text = cluster.describe_region(&share.table, share.region, lenses);
        with_doubt(text, attributed.is_region_inferred())
    });
    let scan_text =
        scan.map(|scan| with_doubt(describe_scan(scan, lenses), attributed.is_scan_inferred()));
    let scan_source = if attributed.is_scan_inferred() { "opening call" } else { "request" };
    let condition = cluster.server_or_master(server).and_then(Server::condition);
    Record::default()
        .table_column("time (UTC)", at.time_of_day())
        .table_column("server", with_condition(server, cluster))
        .table_column("caller", attributed.caller())
        .table_column("method", attributed.method())
        .table_column("running", millis(call.running_ms))
        .table_column("waited", millis(call.queued_ms))
        .table_column("pool", call.pool_name().unwrap_or("other"))
        .table_column("region", region_text.unwrap_or_default())
        .table_column("scan", scan_text.unwrap_or_default())
        .machine_field("time_ms", at.0)
        .machine_field("server", server.to_string())
        .machine_field("client", call.client.as_str())
        .machine_field("method", call.method.as_str())
        .machine_field("table", region_share.map(|share| share.table.as_str()))
        .machine_field("region", region_share.map(|share| share.region.to_string()))
        .machine_field("running_ms", call.running_ms)
        .machine_field("queued_ms", call.queued_ms)
        .machine_field("pool", call.pool_name())
        .machine_field("region_from", attributed.region_source.map(|source| source.name()))
        .machine_field("port", call.port)
        .machine_field("user", user.and_then(|user| user.only_name()))
        .machine_field("possible_users", user.map(|user| user.names.join(",")))
        .machine_field("user_from", user.map(|user| user.source.name()))
        .machine_field("filter", scan.and_then(|scan| scan.filter.as_deref()))
        .machine_field("start_key", keys.map(|keys| escape(keys.start())))
        .machine_field("end_key", keys.map(|keys| escape(keys.end().unwrap_or_default())))
        .machine_field("scan_from", scan.map(|_| scan_source))
        .machine_field("condition", condition.map(Condition::name))
}

fn handler_time_record(
    share: HandlerTime,
    by: GroupBy,
    cluster: &Cluster,
    lenses: &Lenses,
) -> Record {
    let text = match &share.consumer {
        Consumer::Named(name) => with_doubt(name, share.is_mostly_inferred),
        Consumer::Table(table) => with_doubt(table, share.is_mostly_inferred),
        Consumer::Region(table, key) => {
            with_doubt(cluster.describe_region(table, *key, lenses), share.is_mostly_inferred)
        }
        Consumer::Unknown => by.describe_unknown().into(),
    };
    let (name, table) = match share.consumer {
        Consumer::Named(name) => (Some(name), None),
        Consumer::Table(table) => (Some(table.to_string()), None),
        Consumer::Region(table, region) => (Some(region.to_string()), Some(table.to_string())),
        Consumer::Unknown => (None, None),
    };
    let region_source = name.as_ref().map(|_| share.region_source.name());
    let mut record = Record::default()
        .machine_field("time_ms", cluster.now.0)
        .table_column("time (UTC)", cluster.now.time_of_day())
        .machine_field(by.name(), name)
        .table_column(by.name(), text)
        .machine_field("handler_ms", (share.seconds * 1000.0) as u64)
        .table_column("handler time", Unit::Millis.format(share.seconds * 1000.0))
        .machine_field("share", (share.share * 1000.0).round() / 1000.0)
        .table_column("share", Unit::Share.format(share.share));
    if matches!(by, GroupBy::Table | GroupBy::Region) {
        record = record.machine_field("region_from", region_source);
    }
    if by == GroupBy::Region { record.machine_field("table", table) } else { record }
}
