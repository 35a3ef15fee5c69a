//! The checks on each server: whether it answers, its queues, its writes and its store files. They
//! rest on a few seconds of the monitor's samples.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Finding, Severity};
use crate::client::{Client, ServerAddress};
use crate::config::CheckName::{self, BlockedWrites, DeadServers, Queues, StoreFiles};
use crate::config::{Config, SourceSwitches};
use crate::lens::units::{format_age, format_count, format_thousands};
use crate::listings::remedies::offers_for;
use crate::monitor::beans::Attribute;
use crate::monitor::verdict::{self, Cause};
use crate::monitor::{Cluster, Interest, Metric, SampleData, Sampler, Server, Wait};
use crate::operate::checks::format_list;

/// Each server has this long to answer every source once.
const FIRST_READ_DEADLINE: Duration = Duration::from_secs(15);
/// A troubled server is watched for this many more seconds. A verdict and its remedy need six.
const VERDICT_SECONDS: u64 = 7;
/// A rate of refused writes needs two reads of a bean. They are 10 s apart, and 20 s on a very large
/// cluster.
const BLOCKED_WRITES_SECONDS: u64 = 23;

/// Samples until every server has been read, and each troubled one has its verdict.
pub async fn sample(client: &Client, config: &Config) -> Cluster {
    let mut sampler = Sampler::start(client, config.sources, Interest::default());
    let (mut cluster, mut first_read) = (Cluster::default(), None);
    let checks_writes = !config.check.ignores(BlockedWrites, None);
    while let Some(sample) = sampler.next().await {
        let is_tick = matches!(sample.data, SampleData::Tick);
        cluster.apply(sample.without_request_parameters());
        let is_read = || {
            let has_catalog = cluster.catalog.as_of.is_some() || cluster.catalog.failure.is_some();
            let is_read = |server| has_been_read(server, config.sources);
            cluster.status.as_of.is_some() && has_catalog && cluster.servers.values().all(is_read)
        };
        if !is_tick || !(is_read() || sampler.running_for() > FIRST_READ_DEADLINE) {
            continue;
        }
        let seconds = cluster.ticks - *first_read.get_or_insert(cluster.ticks);
        let is_undecided = |server: &Server| {
            (seconds < VERDICT_SECONDS && verdict::is_unsettled(server, cluster.now))
                || (seconds < BLOCKED_WRITES_SECONDS
                    && checks_writes
                    && may_block_writes(server)
                    && Metric::BlockedWrites.current(server, cluster.now).is_none())
        };
        if !cluster.servers_and_master().any(|(_, server)| is_undecided(server)) {
            break;
        }
    }
    cluster
}

fn has_been_read(server: &Server, sources: SourceSwitches) -> bool {
    let has_beans = server.bean_value(Attribute::FlushQueue).is_some()
        || server.queues.web_failure.is_some()
        || !sources.jmx;
    server.is_stale()
        || !server.has_reported()
        || (has_beans && (server.queues.wait.is_some() || !sources.probe))
}

/// Whether the server has held writes back at some time, and a flush is waiting now.
fn may_block_writes(server: &Server) -> bool {
    let is_above_zero = |attribute| server.bean_value(attribute) > Some(0);
    is_above_zero(Attribute::FlushQueue)
        && (is_above_zero(Attribute::BlockedWrites) || is_above_zero(Attribute::BlockedTime))
}

/// The servers on which a check could not look, by check and reason.
type Gaps<'a> = BTreeMap<(CheckName, String), Vec<&'a ServerAddress>>;

pub fn check(cluster: &Cluster, config: &Config) -> Vec<Finding> {
    if cluster.status.as_of.is_none() {
        let checks = [DeadServers, Queues, BlockedWrites, StoreFiles];
        return checks
            .map(|check| Finding::not_checked(check, "the master stopped answering"))
            .into();
    }
    let (mut findings, mut gaps) = (Vec::new(), Gaps::new());
    for (address, server) in cluster.servers_and_master() {
        let verdict = check_verdict(address, server, cluster, config);
        let is_explained = |check| verdict.as_ref().is_some_and(|found| found.check == check);
        if !server.is_stale() && cluster.servers.contains_key(address) {
            let results = [
                (Queues, check_queues(address, server, cluster, config)),
                (BlockedWrites, check_refused_writes(address, server, cluster, config)),
                (StoreFiles, check_store_files(address, server, cluster, config)),
            ];
            for (check, result) in results.into_iter().filter(|(check, _)| !is_explained(*check)) {
                match result {
                    Ok(finding) => findings.extend(finding),
                    Err(why) => gaps.entry((check, why)).or_default().push(address),
                }
            }
        }
        findings.extend(verdict);
    }
    let gaps = gaps.into_iter().map(|((check, why), servers)| {
        Finding::not_checked(check, format!("on {}, {why}", format_list(servers)))
    });
    findings.into_iter().chain(gaps).collect()
}

/// Reports the verdict that the server has had at any time of the sampling.
fn check_verdict(
    address: &ServerAddress,
    server: &Server,
    cluster: &Cluster,
    config: &Config,
) -> Option<Finding> {
    if server.is_replaced() && cluster.catalog.as_of.is_some() {
        let evidence = "the master has declared it dead, and its regions are elsewhere";
        let advice = "Read the end of its log, and start it again. If it is gone for good, have the master forget it.";
        let finding = Finding::new(DeadServers, Severity::Warning, address, evidence, advice);
        return Some(finding.offering("Forget it", format!("clear-dead-servers {address}")));
    }
    let verdict = &server.verdict_state.incident.as_ref()?.verdict;
    let is_refusing = server.queues.wait.is_some_and(|wait| wait.value == Wait::Refused);
    let mut evidence = verdict.describe(&config.lenses);
    let (check, severity) = match verdict.cause {
        Cause::Down | Cause::Paused => {
            let regions = Some(server.primary_region_count()).filter(|&count| count > 0);
            evidence
                .extend(regions.map(|count| format!("; it has {}", format_count(count, "region"))));
            (DeadServers, Severity::Critical)
        }
        Cause::BlockedWrites => (BlockedWrites, Severity::Critical),
        _ if is_refusing => {
            evidence += "; its queue is full, and refuses calls";
            (Queues, Severity::Critical)
        }
        _ => {
            let wait = server.queues.general_wait().filter(|wait| wait.value.is_noticeable());
            evidence.extend(wait.map(|wait| format!("; calls wait {}", wait.value)));
            (Queues, Severity::Warning)
        }
    };
    Some(Finding {
        offers: offers_for(address, cluster, &config.lenses),
        ..Finding::new(check, severity, address, evidence, verdict.cause.remedy())
    })
}

/// A finding, or none, or why the check could not look.
type Checked = Result<Option<Finding>, String>;

fn why_no_bean(server: &Server, config: &Config) -> String {
    match &server.queues.web_failure {
        _ if !config.sources.jmx => "jmx is off under [sources] in the config".into(),
        Some(_) => "the web port's /jmx could not be read".into(),
        None => "/jmx has not given the figure".into(),
    }
}

fn check_queues(
    address: &ServerAddress,
    server: &Server,
    cluster: &Cluster,
    config: &Config,
) -> Checked {
    let pools = server.queues.all_pools();
    let mut filled = pools.filter_map(|(name, pool)| Some((name, pool.depth?, pool.capacity?)));
    let full = filled.find(|(_, depth, capacity)| {
        let limit = config.check.queue_share * *capacity as f64;
        depth.value > 0 && depth.value as f64 >= limit
    });
    match full {
        Some((name, depth, capacity)) => Ok(Some(Finding::new(
            Queues,
            Severity::Warning,
            address,
            match depth.is_live(cluster.now) {
                true => format!("its {name} queue holds {} of about {capacity} calls", depth.value),
                false => format!(
                    "its {name} queue held {} of about {capacity} calls up to {} ago",
                    depth.value,
                    format_age(depth.age(cluster.now))
                ),
            },
            "`spyhop calls --blame client` shows who holds the handlers.",
        ))),
        None => match (server.queues.general_depth(), server.queues.general().capacity) {
            (None, _) => Err("the depths of the queues could not be read from the web port".into()),
            (Some(1..), None) => {
                Err("calls are waiting, and the queues' limits are not known".into())
            }
            _ => Ok(None),
        },
    }
}

/// Reports writes that were refused earlier. A verdict reports those that are refused now.
fn check_refused_writes(
    address: &ServerAddress,
    server: &Server,
    cluster: &Cluster,
    config: &Config,
) -> Checked {
    let refused =
        server.bean_value(Attribute::BlockedWrites).ok_or_else(|| why_no_bean(server, config))?;
    if may_block_writes(server) && Metric::BlockedWrites.current(server, cluster.now).is_none() {
        return Err(
            "a flush is waiting, and /jmx gave no second count of refused writes in time".into()
        );
    }
    Ok((refused > 0).then(|| {
        let evidence = format!(
            "full memstores have refused writes since it started ({} in all), as happens while a flush is slow",
            format_thousands(refused)
        );
        let advice = "`spyhop watch` records the next time, with the region and the writer.";
        Finding::new(BlockedWrites, Severity::Advice, address, evidence, advice)
    }))
}

fn check_store_files(
    address: &ServerAddress,
    server: &Server,
    cluster: &Cluster,
    config: &Config,
) -> Checked {
    if cluster.catalog.as_of.is_none() || !server.has_reported() {
        return Err("the regions and their files are not known".into());
    }
    let blocking = server.settings.as_ref().and_then(|settings| settings.blocking_files);
    let limit = config.check.store_files.or(blocking).ok_or(
        "hbase.hstore.blockingStoreFiles could not be read, and the config has no store_files",
    )?;
    // A region's count covers all its stores and is fresher than the bean, so it is an upper bound.
    let regions = server.regions.iter().filter_map(|view| Some((view.load()?.files, view)));
    let fullest = regions.max_by_key(|&(files, _)| files);
    let Some((region_files, view)) = fullest.filter(|&(files, _)| u64::from(files) >= limit) else {
        return Ok(None);
    };
    let most =
        server.bean_value(Attribute::MostStoreFiles).ok_or_else(|| why_no_bean(server, config))?;
    Ok((most >= limit).then(|| {
        let blocking = blocking.map(|files| format!(", and flushes are delayed at {files}"));
        let evidence = format!(
            "a store has {most} files{}; the region with the most, {region_files}, is {}",
            blocking.unwrap_or_default(),
            config.lenses.describe_region(&view.region)
        );
        let advice = "Compact the region. If the files keep coming, give compactions more threads, or flush less often.";
        Finding::new(StoreFiles, Severity::Warning, address, evidence, advice)
            .offering("Compact the region", format!("compact {}", view.region.encoded_name()))
    }))
}
