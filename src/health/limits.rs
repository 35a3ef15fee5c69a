//! The checks on what grows towards a limit: replication's lag, and the use of quotas.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Finding, Severity};
use crate::change::Error;
use crate::client::Client;
use crate::client::admin::{ClusterStatus, PeerLoad};
use crate::config::CheckName::{Quotas, Replication};
use crate::config::CheckSettings;
use crate::lens::units::{format_count, format_duration, format_size};
use crate::listings::Offer;
use crate::listings::quotas::SPACE_ADVICE;
use crate::monitor::Unit;
use crate::operate::checks::format_list;
use crate::operate::namespace::{LIMITS, NamespaceUse};
use crate::operate::peers::queues_of;
use crate::operate::quotas::limit::policy_name;
use crate::operate::quotas::{QUOTAS_ARE_UNREADABLE, are_quotas_on, read_quotas, subject_flags};
use crate::operate::quote_word;

pub async fn check_replication(
    client: &Client,
    status: &ClusterStatus,
    settings: &CheckSettings,
) -> Vec<Finding> {
    let disabled = client.disabled_peers().await;
    let mut findings = judge_peers(status, disabled.as_deref().unwrap_or_default(), settings);
    // Every server has a queue for each peer, so without queues there is no peer to miss.
    if let Err(error) = disabled
        && status.servers.iter().any(|server| !server.peers.is_empty())
    {
        let why =
            format!("a disabled peer shows no lag, and the peers could not be listed: {error}");
        findings.push(Finding::not_checked(Replication, why));
    }
    findings
}

pub fn judge_peers(
    status: &ClusterStatus,
    disabled: &[String],
    settings: &CheckSettings,
) -> Vec<Finding> {
    let reported = status.servers.iter().flat_map(|server| &server.peers).map(PeerLoad::peer_id);
    let peers: BTreeSet<_> = reported.chain(disabled.iter().map(String::as_str)).collect();
    let judge = |peer: &str| {
        let queues = queues_of(status, peer)
            .flat_map(|(server, queues)| queues.into_iter().map(move |queue| (server, queue)));
        let queues: Vec<_> = queues.collect();
        let wals = queues.iter().map(|(_, queue)| queue.queued_files as usize).sum();
        let finding = |severity, state: String, advice| {
            let evidence = format!("{state}, and its queues hold {}", format_count(wals, "WAL"));
            Finding::new(Replication, severity, peer, evidence, advice)
        };
        if disabled.iter().any(|id| id == peer) {
            let advice = "Enable it or remove it. Until then, no WAL is deleted.";
            let finding = finding(Severity::Warning, "the peer is disabled".into(), advice);
            return Some(
                finding.offering("Enable it", format!("enable-peer {}", quote_word(peer))),
            );
        }
        let stopped =
            queues.iter().filter(|(_, queue)| !queue.is_running).map(|(server, _)| server);
        let stopped: BTreeSet<_> = stopped.collect();
        let (server, worst) = queues.iter().max_by_key(|(_, queue)| queue.lag_ms)?;
        let lag = Duration::from_millis(worst.lag_ms);
        let (severity, state) = if !stopped.is_empty() {
            (Severity::Critical, format!("shipping has stopped on {}", format_list(stopped)))
        } else if worst.lag_ms >= PeerLoad::MAX_REAL_LAG_MS {
            (Severity::Warning, format!("{server} has shipped nothing to the peer"))
        } else if lag > settings.replication_lag {
            (Severity::Warning, format!("the peer is {} behind on {server}", format_duration(lag)))
        } else {
            return None;
        };
        let advice = "See that the other cluster is up and has the tables. The server's log says why it cannot ship.";
        Some(finding(severity, state, advice).offering("List the peers", "peers"))
    };
    peers.into_iter().filter_map(judge).collect()
}

pub async fn check_quotas(
    client: &Client,
    status: &ClusterStatus,
    settings: &CheckSettings,
) -> Vec<Finding> {
    let not_checked = |error: Error| vec![Finding::not_checked(Quotas, error)];
    match are_quotas_on(client, status).await {
        Ok(true) => {}
        Ok(false) => return Vec::new(),
        Err(error) => return not_checked(error),
    }
    let (space, namespaces) =
        tokio::join!(check_space(client, settings), check_namespaces(client, settings));
    [space.unwrap_or_else(not_checked), namespaces.unwrap_or_else(not_checked)].concat()
}

async fn check_space(client: &Client, settings: &CheckSettings) -> Result<Vec<Finding>, Error> {
    let Some(quotas) = read_quotas(client).await? else {
        return Ok(vec![Finding::not_checked(Quotas, QUOTAS_ARE_UNREADABLE)]);
    };
    let limits: Vec<_> =
        quotas.iter().filter_map(|quota| Some((&quota.subject, quota.space?))).collect();
    if limits.is_empty() {
        return Ok(Vec::new());
    }
    let measured = client.space_use().await?;
    let findings = limits.into_iter().filter_map(|(subject, limit)| {
        let Some(used) = measured.get(&subject.target) else {
            let why = format!("the master has not yet measured the space that {subject} uses");
            return Some(Finding::not_checked(Quotas, why));
        };
        let share = used.bytes as f64 / limit.bytes.max(1) as f64;
        let (severity, policy) = match used.is_violated {
            true => (Severity::Critical, "is in force"),
            false if share >= settings.quota_share => (Severity::Warning, "follows"),
            false => return None,
        };
        let evidence = format!(
            "it uses {}, {} of its space quota of {}; the policy {} {policy}",
            format_size(used.bytes),
            Unit::Share.format(share),
            format_size(limit.bytes),
            policy_name(limit.policy)
        );
        let advice = "Raise the limit with `spyhop admin space-quota`, or drop snapshots or rows and compact.";
        let change = format!("space-quota {} ", subject_flags(subject));
        Some(Finding {
            offers: vec![Offer::to_complete("Change the limit…", change, SPACE_ADVICE)],
            ..Finding::new(Quotas, severity, subject, evidence, advice)
        })
    });
    Ok(findings.collect())
}

async fn check_namespaces(
    client: &Client,
    settings: &CheckSettings,
) -> Result<Vec<Finding>, Error> {
    let (namespaces, tables) = tokio::try_join!(client.namespaces(), client.tables())?;
    let mut findings = Vec::new();
    for (name, values) in &namespaces {
        let held = NamespaceUse::of(&tables, name);
        for ((setting, noun), count) in LIMITS.into_iter().zip([held.tables, held.regions]) {
            let limit = values.get(setting).and_then(|limit| limit.trim().parse::<usize>().ok());
            if let Some(limit) = limit
                && count as f64 >= limit as f64 * settings.quota_share
            {
                findings.push(Finding::new(
                    Quotas,
                    Severity::Warning,
                    format!("namespace {name}"),
                    format!("it has {count} of the {limit} {noun} that it may have"),
                    format!("Raise {setting} with `spyhop admin alter-namespace`, or drop tables. At the limit, new {noun} are refused."),
                ));
            }
        }
    }
    // The master leaves out the namespaces that the user does not administer.
    let names = tables.iter().map(|table| table.name.namespace());
    let hidden: BTreeSet<_> = names.filter(|name| !namespaces.contains_key(*name)).collect();
    if !hidden.is_empty() {
        let why = format!(
            "the limits of the namespaces {} need the ADMIN permission",
            format_list(hidden)
        );
        findings.push(Finding::not_checked(Quotas, why));
    }
    Ok(findings)
}
