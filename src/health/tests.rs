//! Tests of the checks' rules on a made-up cluster.

use std::sync::Arc;

use super::*;
use crate::client::admin::{PeerLoad, RegionLoad};
use crate::monitor::beans::Attribute;
use crate::monitor::scenario::{Scenario, address, region_key};
use crate::monitor::{GroupMembers, SampleData, ServerData};

const BLOCKING_FILES: (&str, &str) = ("hbase.hstore.blockingStoreFiles", "16");

/// Makes a healthy cluster, in which the first server's beans have these values.
fn scenario_with(values: &[(Attribute, u64)]) -> Scenario {
    let mut scenario = Scenario::healthy();
    for number in 1..=3 {
        let own = values.iter().copied().filter(|_| number == 1);
        let bean = [(Attribute::BlockedWrites, 0)].into_iter().chain(own).collect();
        scenario.set_settings(number, &[BLOCKING_FILES]);
        scenario.send_from(number, ServerData::ServerBeans { bean, age_ms: 0 });
    }
    scenario
}

fn outcome(scenario: &Scenario, config: &Config) -> Outcome {
    let cluster = &scenario.cluster;
    let findings = [servers::check(cluster, config), regions::check(cluster, config)];
    Outcome::new(findings.concat(), &config.check)
}

fn lines(findings: &[Finding]) -> Vec<String> {
    let line = |found: &Finding| {
        format!("{} {} {}: {}", found.label(), found.check.name(), found.subject, found.evidence)
    };
    findings.iter().map(line).collect()
}

fn found(scenario: &Scenario) -> Vec<String> {
    lines(&outcome(scenario, &Config::default()).findings)
}

fn first_region(status: &mut ClusterStatus) -> &mut RegionLoad {
    Arc::make_mut(&mut status.servers[0].regions).get_mut(&region_key(0)).unwrap()
}

#[test]
fn a_healthy_cluster_has_no_finding_and_an_unread_figure_is_never_passed() {
    assert_eq!(outcome(&scenario_with(&[]), &Config::default()).summary(), "healthy");
    let unread = outcome(&Scenario::healthy(), &Config::default());
    assert_eq!(unread.summary(), "2 incomplete checks");
    assert!(
        lines(&unread.findings)[0]
            .starts_with("unknown blocked-writes cluster: not checked: on rs-1")
    );
}

#[test]
fn a_dead_server_is_critical_until_its_regions_are_elsewhere() {
    let mut scenario = scenario_with(&[]);
    scenario.change_status = |status| status.dead_servers.push(status.servers.remove(1).address);
    assert_eq!(
        found(scenario.advance(1)),
        [
            "critical dead-servers rs-2.example.com:16020: down: the master has declared it dead; it has 1 region"
        ]
    );
    scenario.region_servers[1] = Some(3);
    assert!(
        matches!(&found(scenario.advance(1))[..], [only] if only.starts_with("warning dead-servers rs-2"))
    );
}

#[test]
fn a_queue_near_its_limit_is_a_warning_unless_its_server_is_ignored() {
    let mut scenario = scenario_with(&[]);
    scenario.set_queue(1, 800, 1);
    assert_eq!(
        found(&scenario),
        ["warning queues rs-1.example.com:16020: its general queue holds 800 of about 900 calls"]
    );
    let mut config = Config::default();
    let summaries = [2, 1].map(|number| {
        config.check.ignored = vec![format!("queues {}", address(number)).parse().unwrap()];
        outcome(&scenario, &config).summary()
    });
    assert!(summaries[0].starts_with("1 warning;"), "{summaries:?}");
    assert_eq!(summaries[1], "healthy; the config ignores queues rs-1.example.com:16020");
}

#[test]
fn many_files_count_only_if_one_store_has_them() {
    let found_with = |most| {
        let mut scenario = scenario_with(&[(Attribute::MostStoreFiles, most)]);
        scenario.change_status = |status| first_region(status).files = 20;
        found(scenario.advance(1))
    };
    assert_eq!(found_with(10), [""; 0]);
    assert!(found_with(17)[0].contains("a store has 17 files, and flushes are delayed at 16"));
}

#[test]
fn poor_locality_skew_and_size_are_advice_and_leave_the_cluster_healthy() {
    let mut scenario = scenario_with(&[]);
    scenario.change_status = |status| {
        (first_region(status).file_mib, first_region(status).locality) = (9000, Some(0.1));
    };
    let skewed = outcome(scenario.advance(1), &Config::default());
    assert_eq!(skewed.summary(), "healthy, 2 pieces of advice");
    let texts = lines(&skewed.findings);
    assert!(texts[0].contains("only 14% of its 9.5 GB"), "{texts:?}");
    assert!(texts[1].ends_with("has 8.8 GB, and the table's median region 700 MB"), "{texts:?}");
    scenario.change_status = |status| first_region(status).file_mib = 40_000;
    assert!(
        found(scenario.advance(1))[0]
            .starts_with("advice region-size shop:orders: it has 1 region above 30 GB")
    );
}

#[test]
fn a_server_is_skewed_only_among_those_that_could_take_its_regions() {
    let mut scenario = scenario_with(&[]);
    let view = scenario.server(1).regions[0].clone();
    scenario.cluster.servers.get_mut(&address(1)).unwrap().regions = vec![view; 59];
    assert_eq!(
        found(&scenario),
        ["advice skew rs-1.example.com:16020: it has 59 regions, and a server has 20 on average"]
    );
    let alone = GroupMembers { name: "etl".into(), servers: vec![address(1)] };
    scenario.send(SampleData::Groups(vec![alone]));
    assert_eq!(found(&scenario), [""; 0]);
}

#[test]
fn a_peer_is_judged_by_its_worst_queue() {
    let judge = |lag_ms, is_running, disabled: &[String]| {
        let mut status = (*Scenario::healthy().cluster.status.value).clone();
        let queue = |peer: &str, lag_ms, is_running| PeerLoad {
            peer: peer.into(),
            lag_ms,
            queued_files: 2,
            is_running,
        };
        status.servers[0].peers = vec![queue("dr", 5, true)];
        status.servers[1].peers = vec![queue("dr-dead,16020,1", lag_ms, is_running)];
        lines(&limits::judge_peers(&status, disabled, &CheckSettings::default())).concat()
    };
    assert_eq!(judge(59_000, true, &[]), "");
    assert_eq!(
        judge(300_000, true, &[]),
        "warning replication dr: the peer is 5 min behind on rs-2.example.com:16020, and its queues hold 4 WALs"
    );
    assert!(
        judge(0, false, &[]).starts_with("critical replication dr: shipping has stopped on rs-2")
    );
    assert!(
        judge(0, false, &["dr".into()]).starts_with("warning replication dr: the peer is disabled")
    );
}
