//! Checks a cluster's health once, for `spyhop check` and the TUI's `:check`. It only reads.

mod assignment;
mod finding;
mod limits;
mod regions;
mod servers;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use finding::{Finding, Outcome, Severity};

use crate::client::admin::ClusterStatus;
use crate::client::{self, Client};
use crate::config::{CheckName, CheckSettings, Config};
use crate::listings::settings::ClusterSettings;

/// The time for one request with its retries. A check reports a failure rather than wait for its end.
const REQUEST_DEADLINE: Duration = Duration::from_secs(5);
/// A part of the check that takes longer than this counts as not checked.
const PART_DEADLINE: Duration = Duration::from_secs(40);

/// Runs every check that the config does not ignore. It fails only if the cluster refuses the user.
pub async fn check(client: &Client, config: &Config) -> client::Result<Outcome> {
    use CheckName::*;
    let client = &client.with_deadline(REQUEST_DEADLINE.min(config.deadline));
    let settings = &config.check;
    let mut status = client.cluster_status_with_drained().await;
    if status
        .as_ref()
        .is_err_and(|error| matches!(error.root_cause(), client::Error::Timeout { .. }))
    {
        // The master of a large cluster may only be slow.
        status = client
            .with_deadline(PART_DEADLINE.min(config.deadline))
            .cluster_status_with_drained()
            .await;
    }
    let status = match status {
        Ok(status) => status,
        Err(error) if error.is_authentication_failure() || error.is_access_denied() => {
            return Err(error);
        }
        Err(error) => return Ok(Outcome::new(without_master(&error), settings)),
    };
    let monitored = [DeadServers, Queues, BlockedWrites, StoreFiles, Locality, Skew, RegionSize];
    let parts = tokio::join!(
        run_part(&monitored, settings, async {
            let cluster = servers::sample(client, config).await;
            [servers::check(&cluster, config), regions::check(&cluster, config)].concat()
        }),
        run_part(&[Regions, Holes, Procedures], settings, assignment::check(client)),
        run_part(&[Replication], settings, limits::check_replication(client, &status, settings)),
        run_part(&[Quotas], settings, limits::check_quotas(client, &status, settings)),
        run_part(&[Settings], settings, check_settings(client, &status, config)),
    );
    let findings = [check_switches(&status), parts.0, parts.1, parts.2, parts.3, parts.4];
    Ok(Outcome::new(findings.concat(), settings))
}

/// Runs the code behind some checks, unless they are all ignored.
async fn run_part(
    checks: &[CheckName],
    settings: &CheckSettings,
    part: impl Future<Output = Vec<Finding>>,
) -> Vec<Finding> {
    if checks.iter().all(|&check| settings.ignores(check, None)) {
        return Vec::new();
    }
    tokio::time::timeout(PART_DEADLINE, part).await.unwrap_or_else(|_| {
        let why = format!("the cluster did not answer within {} s", PART_DEADLINE.as_secs());
        checks.iter().map(|&check| Finding::not_checked(check, &why)).collect()
    })
}

fn without_master(error: &client::Error) -> Vec<Finding> {
    let master = Finding::new(
        CheckName::DeadServers,
        Severity::Critical,
        "master",
        format!("no master answers: {error}"),
        "`spyhop doctor` tests the way to it. If none runs, read the end of its log and start it: until then, no region of a dead server is opened again.",
    );
    let others = CheckName::all().map(|check| Finding::not_checked(check, "no master answers"));
    [master].into_iter().chain(others).collect()
}

/// Checks what admins switch off for maintenance, and may forget to switch on again.
fn check_switches(status: &ClusterStatus) -> Vec<Finding> {
    let mut findings = Vec::from_iter(match status.is_balancer_on {
        Some(true) => None,
        Some(false) => Some(
            Finding::new(
                CheckName::Balancer,
                Severity::Warning,
                finding::WHOLE_CLUSTER,
                "the balancer is off, so a new or restarted server stays without regions",
                "Unless maintenance is under way, switch it on.",
            )
            .offering("Switch the balancer on", "balancer on"),
        ),
        None => Some(Finding::not_checked(CheckName::Balancer, "the master does not tell")),
    });
    let Some(drained) = &status.drained_servers else {
        let why = "the master does not list them. That needs HBase 2, and with access control the ADMIN permission";
        findings.push(Finding::not_checked(CheckName::DrainedServers, why));
        return findings;
    };
    findings.extend(drained.iter().map(|address| {
        let advice = "If its maintenance is over, undrain it.";
        let finding = "it is drained, so the master gives it no regions";
        Finding::new(CheckName::DrainedServers, Severity::Warning, address, finding, advice)
            .offering("Undrain it", format!("undrain {address}"))
    }));
    findings
}

async fn check_settings(client: &Client, status: &ClusterStatus, config: &Config) -> Vec<Finding> {
    if !config.sources.settings {
        return vec![Finding::source_is_off(CheckName::Settings, "settings")];
    }
    let settings = ClusterSettings::read(client, status).await;
    let differences = settings.differences().map(|setting| {
        // Cluster managers give the master a site file of its own.
        let is_master_alone =
            status.master.as_ref().is_some_and(|master| setting.differs_only_on(&master.address));
        Finding::new(
            CheckName::Settings,
            if is_master_alone { Severity::Advice } else { Severity::Warning },
            setting.name,
            format!("it differs between the servers: {}", setting.summary()),
            "Unless that is meant, align the site files, and reload or restart the servers.",
        )
        .offering(
            "Show it on each server",
            format!("settings {}", crate::operate::quote_word(setting.name)),
        )
    });
    let gap = settings.failure.as_ref().map(|why| Finding::not_checked(CheckName::Settings, why));
    differences.chain(gap).collect()
}
