//! The remedies that fit each server's verdict.

use std::time::Duration;

use super::quotas::THROTTLE_ADVICE;
use super::{Item, ListingContext, Offer, Report};
use crate::change::Error;
use crate::client::admin::quotas::{QUOTA_TABLE, QuotaSubject, QuotaTarget};
use crate::client::{ServerAddress, TableName};
use crate::lens::Lenses;
use crate::monitor::handler_time::AttributedCall;
use crate::monitor::verdict::{self, Cause, Incident};
use crate::monitor::{
    CallKind, Cluster, HISTORY_LEN, Interest, Metric, RegionView, Sampler, Server,
};
use crate::operate::quotas::subject_flags;
use crate::transfer::Record;

/// The list watches the servers for this many seconds, and longer while a verdict is not settled.
const WATCHED_SECONDS: u64 = 4;
const MAX_WATCHED_SECONDS: u64 = 10;
/// A limit is worked out from the calls of this much of an incident's end.
const SAMPLED_TIME: Duration = Duration::from_secs(10);
/// If several users could be the caller, a throttle is offered for this many of them.
const MAX_OFFERED_USERS: usize = 3;
/// A suggested throttle lets the load keep this share of the handlers, or of the rate, that it has.
const ALLOWED_SHARE: f64 = 0.25;
/// No limit for gets or puts is suggested below this, so that the usual batches still pass.
const MIN_REQUESTS_PER_MINUTE: u64 = 10_000;

/// Watch the servers for a few seconds, and list the remedies that fit each verdict
#[derive(Debug, Clone, clap::Args)]
#[command(after_help = "Examples:\n  spyhop admin remedies")]
pub struct Args {}

pub async fn read(_: Args, context: &ListingContext) -> Result<Report, Error> {
    let interest = Interest { users: true, ..Interest::default() };
    let (mut sampler, mut cluster) =
        (Sampler::start(&context.client, context.sources, interest), Cluster::default());
    while let Some(sample) = sampler.next().await {
        cluster.apply(sample);
        let is_pending =
            || cluster.servers.values().any(|server| verdict::is_unsettled(server, cluster.now));
        if cluster.ticks > MAX_WATCHED_SECONDS
            || (cluster.ticks > WATCHED_SECONDS && cluster.status.as_of.is_some() && !is_pending())
        {
            break;
        }
    }
    if let Some(failure) = cluster.status.failure.take().filter(|_| cluster.status.as_of.is_none())
    {
        return Err(failure.into());
    }
    let mut items = Vec::new();
    for (address, server) in cluster.servers_and_master() {
        let Some(Incident { verdict, .. }) = &server.verdict_state.incident else { continue };
        let offers = offers_for(address, &cluster, &context.lenses).into_iter();
        items.extend(offers.filter(|offer| offer.advice.is_none()).map(|offer| {
            let command = format!("spyhop admin {}", offer.line);
            let record = Record::default()
                .field("server", address.to_string())
                .field("cause", verdict.cause.name())
                .field("remedy", &*offer.label)
                .field("command", &*command);
            let details = vec![offer.label.clone(), verdict.describe(&context.lenses), command];
            Item { offers: vec![offer], ..Item::new(record, details) }
        }));
    }
    let empty_text = "No server has a verdict now. For an incident that `spyhop watch` has recorded, `spyhop report` lists the remedies.";
    Ok(Report::new("Remedies", items, empty_text))
}

/// Returns the remedies for a server's current or last verdict, the likeliest to help first.
/// There are none while it is too early to tell which region they should aim at.
pub fn offers_for(address: &ServerAddress, cluster: &Cluster, lenses: &Lenses) -> Vec<Offer> {
    let Some(server) = cluster.servers.get(address) else { return Vec::new() };
    let incident = server.verdict_state.incident.as_ref();
    let Some(incident) = incident.filter(|incident| !incident.awaits_region()) else {
        return Vec::new();
    };
    let named = incident.verdict.find_region(cluster);
    let rate = |view: &RegionView| view.rate.map_or(0.0, |rate| rate.rows_touched());
    let table = incident.verdict.table.as_ref();
    let suspects = (server.regions.iter())
        .filter(|view| table.is_none_or(|table| view.region.table() == table));
    let busiest = suspects.max_by(|a, b| rate(a).total_cmp(&rate(b)));
    let region = named.or(busiest).map(|view| &**view);
    let on_region = |label: &str, line: &str| {
        let offer = |view: &RegionView| {
            let label = label.replace("{}", &lenses.describe_region(&view.region));
            Offer::new(label, line.replace("{}", view.region.encoded_name()))
        };
        Vec::from_iter(region.map(offer))
    };
    let isolate = || on_region("Give {} a server of its own", "isolate {}");
    let split = || on_region("Split {} where its load halves", "split {} --by-load");
    let move_away = || on_region("Move {} to another server", "move {}");
    let drain = || vec![Offer::new(format!("Drain {}", server.label), format!("drain {address}"))];
    let compare = || vec![Offer::new("Compare its settings with the other servers'", "settings")];
    let has_quotas = cluster.tables.iter().any(|table| table.name.as_str() == QUOTA_TABLE);
    // Without quotas the plan of a throttle explains what is missing, so one is still offered, last.
    let with_throttles = |others: Vec<Vec<Offer>>| {
        let mut throttles = throttle_offers(server, incident, region);
        if has_quotas {
            return [throttles, others.concat()].concat();
        }
        throttles.truncate(1);
        throttles
            .iter_mut()
            .for_each(|offer| offer.label = "Throttle (quotas are off on this cluster)".into());
        [others.concat(), throttles].concat()
    };
    match incident.verdict.cause {
        Cause::Down | Cause::Paused => {
            vec![Offer::new("Look for regions that are not open", "consistency")]
        }
        Cause::GarbageCollection => [move_away(), drain(), compare()].concat(),
        Cause::SlowWal | Cause::Unexplained => [drain(), compare()].concat(),
        Cause::BlockedWrites => with_throttles(vec![
            on_region("Compact {}", "compact {}"),
            on_region("Flush {}", "flush {}"),
            split(),
        ]),
        Cause::PriorityPool => isolate(),
        Cause::PhoenixPool => with_throttles(vec![move_away()]),
        Cause::HeavyScans => with_throttles(vec![isolate(), split()]),
        Cause::HotRow => with_throttles(vec![isolate()]),
        Cause::HotRegion => [split(), with_throttles(vec![isolate()])].concat(),
        Cause::Overload => [
            vec![Offer::new("Run the balancer", "balancer run")],
            with_throttles(vec![move_away()]),
        ]
        .concat(),
    }
}

/// Offers to throttle the main caller on the region's table, and then the whole table.
fn throttle_offers(
    server: &Server,
    incident: &Incident,
    region: Option<&RegionView>,
) -> Vec<Offer> {
    let Some(region) = region.filter(|view| !view.region.table().is_system()) else {
        return Vec::new();
    };
    let table = region.region.table();
    let caller = incident.verdict.callers.first().and_then(|caller| caller.user.as_deref());
    let users = caller.map_or(&[][..], |caller| &caller.names);
    let user = caller.and_then(|caller| caller.only_name());
    let (limit, operations) = suggest_limit(server, incident, region);
    let flags = |user: Option<&str>| {
        let subject = QuotaSubject {
            user: user.map(String::from),
            target: QuotaTarget::Table(table.clone()),
        };
        format!("{} --{operations}", subject_flags(&subject))
    };
    let offer = |user: Option<&str>| {
        let whose =
            user.map_or(format!("all {operations}"), |user| format!("{operations} by {user}"));
        let label = format!("Throttle {whose} on {table} to {limit}");
        let is_unsure =
            user.is_some() && caller.is_some_and(|caller| caller.is_guess() || users.len() > 1);
        let doubt = if users.len() > 1 { " (a possible caller)" } else { " (the likely caller)" };
        let label = if is_unsure { label + doubt } else { label };
        Offer::new(label, format!("throttle {limit} {}", flags(user)))
    };
    let other_limit = format!("throttle {} {limit}", flags(user));
    let other_limit =
        Offer::to_complete("Throttle with another limit…", other_limit, THROTTLE_ADVICE);
    let of_users = users.iter().take(MAX_OFFERED_USERS).map(|user| offer(Some(user)));
    of_users.chain([offer(None), other_limit]).collect()
}

/// Returns a limit as `admin throttle` takes it, and whether it is for `reads` or for `writes`.
///
/// A quota counts each get and put, but a scan only by its calls. So for scans the limit is the rate
/// at which calls of their length would hold [`ALLOWED_SHARE`] of the handlers that they hold now.
fn suggest_limit(
    server: &Server,
    incident: &Incident,
    region: &RegionView,
) -> (String, &'static str) {
    let (table, start): (&TableName, _) = (region.region.table(), incident.until - SAMPLED_TIME);
    let is_on_table =
        |seen: &AttributedCall| seen.call.request.regions.iter().any(|share| share.table == *table);
    let calls: Vec<_> = server
        .call_history
        .since(start.max(incident.since - Duration::from_secs(2)))
        .filter(|(seen, _)| is_on_table(seen))
        .collect();
    let seconds_of = |is_kind: fn(CallKind) -> bool| {
        calls
            .iter()
            .filter(|(seen, _)| is_kind(seen.call.request.kind))
            .map(|(_, seconds)| seconds)
            .sum::<f64>()
    };
    let all_seconds = seconds_of(|_| true);
    let rates = server
        .regions
        .iter()
        .filter(|view| view.region.table() == table)
        .filter_map(|view| view.rate);
    let (reads, writes) = rates.fold((0.0, 0.0), |(reads, writes), rate| {
        (reads + f64::from(rate.reads), writes + f64::from(rate.writes))
    });
    let is_writes = match incident.verdict.cause {
        Cause::BlockedWrites | Cause::PhoenixPool => true,
        Cause::HeavyScans => false,
        _ if calls.is_empty() => writes > reads,
        _ => seconds_of(|kind| kind == CallKind::Write) * 2.0 > all_seconds,
    };
    let scans = calls.iter().filter(|(seen, _)| seen.call.request.kind.is_scan());
    let ages: Vec<_> = scans.filter_map(|(seen, _)| seen.call.running_ms).collect();
    if !is_writes && !ages.is_empty() && seconds_of(CallKind::is_scan) * 2.0 > all_seconds {
        // A sample meets a call in the middle of its run on average.
        let mean_age_ms = ages.iter().map(|&millis| millis as f64).sum::<f64>() / ages.len() as f64;
        let handlers: f64 = incident.verdict.callers.iter().map(|caller| caller.handlers).sum();
        let rate = handlers / (2.0 * mean_age_ms / 1000.0).max(0.001);
        return (format!("{}req/sec", round_down(rate * ALLOWED_SHARE)), "reads");
    }
    let rate = match incident.verdict.cause {
        // While writes are blocked, their rate says nothing of the load that blocked them.
        Cause::BlockedWrites => server
            .metric_history
            .series(Metric::Writes, 1, HISTORY_LEN)
            .pop()
            .flatten()
            .unwrap_or(writes),
        _ if is_writes => writes,
        _ => reads,
    };
    // A batch larger than the limit never passes, so the limit is that of a whole minute.
    let per_minute = round_down(rate * ALLOWED_SHARE * 60.0).max(MIN_REQUESTS_PER_MINUTE);
    (format!("{per_minute}req/min"), if is_writes { "writes" } else { "reads" })
}

/// Rounds down to 1, 2 or 5 times a power of ten, and at least to 1.
fn round_down(rate: f64) -> u64 {
    let steps = (0..12).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
    steps.take_while(|&step| step as f64 <= rate).last().unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::monitor::RunningCall;
    use crate::monitor::scenario::{Scenario, address, call};

    /// Returns after how many seconds of these scans a throttle is first offered.
    fn seconds_until_a_throttle(regions: [Option<usize>; 2], reads: u64) -> Option<usize> {
        let mut scenario = Scenario::healthy();
        scenario.rates.iter_mut().for_each(|rate| rate.reads = reads);
        scenario.advance(2);
        let scan =
            |region| RunningCall { running_ms: Some(900), ..call(CallKind::OpenScan, region) };
        (1..20).find(|_| {
            scenario.set_queue(1, 120, 900);
            scenario.set_calls(1, regions.into_iter().cycle().take(30).map(scan).collect());
            let offers = offers_for(&address(1), &scenario.advance(1).cluster, &Lenses::default());
            offers.iter().any(|offer| offer.line.contains("--table shop:orders"))
        })
    }

    #[test]
    fn a_remedy_waits_for_the_rates_only_if_the_calls_show_no_region() {
        assert_eq!(seconds_until_a_throttle([Some(0), Some(0)], 500), Some(2));
        assert_eq!(seconds_until_a_throttle([Some(0), Some(3)], 500), Some(6));
        assert_eq!(seconds_until_a_throttle([None, None], 0), Some(6));
    }

    #[test]
    fn a_limit_is_a_round_number_and_never_zero() {
        let rates = [0.0, f64::NAN, 1.9, 7.0, 49.9, 1234.0];
        assert_eq!(rates.map(super::round_down), [1, 1, 1, 5, 20, 1000]);
    }
}
