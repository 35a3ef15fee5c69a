//! The checks on how data is spread: locality, skew and the sizes of regions. They give only advice.

use std::collections::BTreeMap;

use super::{Finding, Severity};
use crate::client::ServerAddress;
use crate::config::CheckName::{Locality, RegionSize, Skew};
use crate::config::Config;
use crate::lens::units::{format_count, format_size};
use crate::monitor::{Cluster, RegionView, Server, Table, Unit};
use crate::operate::checks::format_list;

/// A smaller excess over a group's mean is not worth moving regions for.
const MIN_EXCESS_REGIONS: f64 = 10.0;
/// A smaller region is not worth splitting, however small its neighbours are.
const MIN_SKEWED_BYTES: u64 = 1 << 30;

pub fn check(cluster: &Cluster, config: &Config) -> Vec<Finding> {
    let not_checked =
        |why: String| [Locality, Skew, RegionSize].map(|check| Finding::not_checked(check, &why));
    if cluster.status.as_of.is_none() || cluster.catalog.as_of.is_none() {
        let failure = cluster.catalog.failure.as_ref().or(cluster.status.failure.as_ref());
        let why = failure.map_or("no answer came in time".into(), ToString::to_string);
        return not_checked(format!("the regions could not be listed: {why}")).into();
    }
    let live = || cluster.servers.iter().filter(|(_, server)| !server.is_dead);
    let mut findings: Vec<_> =
        live().filter_map(|(address, server)| check_locality(address, server, config)).collect();
    findings.extend(check_region_counts(cluster, config));
    findings.extend(cluster.tables.iter().filter_map(|table| check_sizes(table, config)));
    let is_unreported = |server: &Server| !server.regions.is_empty() && !server.has_reported();
    let unreported: Vec<_> =
        live().filter(|(_, server)| is_unreported(server)).map(|(address, _)| address).collect();
    if !unreported.is_empty() {
        findings.extend(not_checked(format!(
            "the master has no report from {}",
            format_list(unreported)
        )));
    }
    findings
}

fn check_locality(address: &ServerAddress, server: &Server, config: &Config) -> Option<Finding> {
    // A replica reads its primary's files, wherever those are.
    let loads = server.regions.iter().filter(|view| !view.is_replica()).filter_map(|view| {
        let load = view.load()?;
        Some((view, load.file_bytes() as f64, f64::from(load.locality?)))
    });
    let remote = |&(_, bytes, locality): &(_, f64, f64)| bytes * (1.0 - locality);
    let total: f64 = loads.clone().map(|(_, bytes, _)| bytes).sum();
    let local_share = 1.0 - loads.clone().map(|load| remote(&load)).sum::<f64>() / total.max(1.0);
    let (worst, ..) = loads.max_by(|a, b| remote(a).total_cmp(&remote(b)))?;
    (local_share < config.check.locality).then(|| {
        let evidence = format!(
            "only {} of its {} of store files is on its own host; {} reads the most from elsewhere",
            Unit::Share.format(local_share),
            format_size(total as u64),
            config.lenses.describe_region(&worst.region)
        );
        let advice = "A major compaction rewrites a region's files locally. On an object store, ignore this check.";
        Finding::new(Locality, Severity::Advice, address, evidence, advice)
            .offering("Compact that region", format!("compact {} --major", worst.region.encoded_name()))
    })
}

/// Compares each server's number of regions with the mean of its group.
fn check_region_counts(cluster: &Cluster, config: &Config) -> Vec<Finding> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (address, server) in &cluster.servers {
        if !server.is_dead && !cluster.status.value.is_drained(address) {
            groups
                .entry(cluster.group_of(address))
                .or_default()
                .push((address, server.regions.len()));
        }
    }
    let mut findings = Vec::new();
    for (group, servers) in groups {
        let mean =
            servers.iter().map(|&(_, count)| count as f64).sum::<f64>() / servers.len() as f64;
        let limit = (mean * config.check.server_skew).max(mean + MIN_EXCESS_REGIONS);
        let peers =
            group.map_or("a server".into(), |group| format!("a server of the group {group}"));
        for (address, count) in servers.into_iter().filter(|&(_, count)| count as f64 >= limit) {
            let evidence = format!("it has {count} regions, and {peers} has {mean:.0} on average");
            let finding =
                Finding::new(Skew, Severity::Advice, address, evidence, "Run the balancer.");
            findings.push(finding.offering("Run the balancer", "balancer run"));
        }
    }
    findings
}

/// Reports a table's largest region, if it is too large or far larger than the table's others.
fn check_sizes(table: &Table, config: &Config) -> Option<Finding> {
    let mut sizes: Vec<(u64, &RegionView)> =
        table.regions.iter().filter_map(|view| Some((view.size()?, &**view))).collect();
    sizes.sort_by_key(|&(size, _)| size);
    let (&(largest, view), &(median, _)) = (sizes.last()?, sizes.get((sizes.len() - 1) / 2)?);
    let (name, size) = (config.lenses.describe_region(&view.region), format_size(largest));
    let limit = config.check.region_bytes;
    let oversized = sizes.iter().filter(|&&(size, _)| size > limit).count();
    let is_skewed =
        largest >= MIN_SKEWED_BYTES && largest as f64 >= median as f64 * config.check.region_skew;
    let (check, evidence, advice) = if oversized > 0
        && !config.check.ignores(RegionSize, Some(table.name.as_str()))
    {
        let count = format_count(oversized, "region");
        (
            RegionSize,
            format!(
                "it has {count} above {}; the largest, with {size}, is {name}",
                format_size(limit)
            ),
            "Split it, and see whether the table's MAX_FILESIZE or SPLIT_POLICY keeps HBase from doing so.",
        )
    } else if is_skewed {
        (
            Skew,
            format!("{name} has {size}, and the table's median region {}", format_size(median)),
            "Split it. If new keys all fall into it, the key needs a salt.",
        )
    } else {
        return None;
    };
    let finding = Finding::new(check, Severity::Advice, &table.name, evidence, advice);
    Some(finding.offering("Split it", format!("split {}", view.region.encoded_name())))
}
