//! `spyhop check`. Tests that make other faults, here and in the matrix, look for their findings too.

use std::net::TcpListener;

use spyhop::client::Put;

use crate::support::cluster;
use crate::support::program::Program;

/// Writes a config that ignores every check but these, since other tests leave findings behind.
fn check_only(spyhop: &Program, checks: &[&str], more: &str) {
    let all = "dead-servers drained-servers regions holes procedures balancer queues blocked-writes \
               store-files locality skew region-size replication quotas settings";
    let ignored: Vec<_> = all.split(' ').filter(|check| !checks.contains(check)).collect();
    spyhop.write_file("config.toml", format!("[check]\nignore = {ignored:?}\n{more}"));
}

#[track_caller]
fn assert_nagios(spyhop: &Program, flags: &str, status: i32, start: &str) {
    let finished = spyhop.run(format!("check --nagios {flags}").trim());
    assert!(finished.status == status && finished.stdout.starts_with(start), "{finished:?}");
    assert!(finished.stdout.matches('|').count() <= 1, "{finished:?}");
}

#[test]
fn a_balancer_left_off_and_a_closed_region_are_found_and_their_commands_mend_them() {
    let cluster = cluster::exclusive();
    let table = cluster.create_table(&["a|b"]);
    let spyhop = Program::for_cluster(&cluster.address());
    check_only(&spyhop, &["balancer", "holes", "procedures"], "");
    assert_eq!(spyhop.run("admin balancer off").status, 0);
    let found = spyhop.expect_finding("warning", "balancer", "the balancer is off");
    assert_nagios(&spyhop, "", 1, "HBASE WARNING - 1 warning");
    let mut tui = spyhop.in_terminal(&["--write"]);
    tui.expect("3 servers").send(":check\r").expect("the balancer is off").send("\r");
    tui.expect("Switch the balancer on").send("\r").expect("Go ahead?").send("y");
    tui.expect("Check: healthy");
    assert_eq!(found["command"], "spyhop admin balancer on");
    assert_eq!(spyhop.output("check"), "");
    assert_nagios(&spyhop, "", 0, "HBASE OK - healthy");

    check_only(&spyhop, &["regions"], "");
    let region = cluster.region_of(&table, b"").0;
    assert_eq!(spyhop.run(&format!("admin unassign {} --yes", region.encoded_name())).status, 0);
    let found =
        spyhop.expect_finding("critical", "regions", &format!("{table} [start, a|b) is CLOSED"));
    assert_nagios(&spyhop, "", 2, "HBASE CRITICAL - ");
    let command = found["command"].as_str().unwrap().strip_prefix("spyhop ").unwrap();
    assert_eq!(spyhop.run(command).status, 0);
    assert!(spyhop.check().1.iter().all(|found| found["subject"] != region.encoded_name()));
}

#[test]
fn thresholds_come_from_the_config_and_advice_leaves_the_status_alone() {
    let cluster = cluster::exclusive();
    let table = cluster.create_table_with(&[], |schema| {
        schema.settings.insert("COMPACTION_ENABLED".into(), "false".into());
    });
    let spyhop = Program::for_cluster(&cluster.address());
    for key in 0..9 {
        cluster.write(&table, [Put::new(&[key]).cell(b"d", b"q", &vec![7; 500_000])]);
        assert_eq!(spyhop.run(&format!("admin flush {table}")).status, 0);
    }
    check_only(&spyhop, &["region-size"], "region_size = '3MB'");
    spyhop.expect_finding(
        "advice",
        "region-size",
        &format!("{table}: it has 1 region above 3.0 MB"),
    );
    assert_eq!(spyhop.check().0, 0);
    check_only(&spyhop, &["store-files"], "store_files = 9");
    let server = cluster.region_of(&table, b"").1;
    spyhop.expect_finding("warning", "store-files", &format!("{server}: a store has "));
    cluster.block_on(cluster.client.disable_table(&table)).unwrap();
}

#[test]
fn what_cannot_be_looked_at_is_never_passed() {
    let cluster = cluster::exclusive();
    let spyhop = Program::for_cluster(&cluster.address());
    check_only(&spyhop, &["store-files", "settings"], "");
    let dead_end = TcpListener::bind("127.0.0.1:0").unwrap();
    let (server, dead_address) =
        (cluster.sandbox.servers().remove(0), dead_end.local_addr().unwrap());
    std::thread::spawn(move || dead_end.incoming().for_each(drop));
    let flag = format!("--map-host localhost:{}={dead_address}", server.port() + 10);
    let finished = spyhop.run(&format!("check -o table {flag}"));
    assert_eq!(
        (finished.status, finished.stdout.matches("UNKNOWN").count()),
        (1, 2),
        "{finished:?}"
    );
    assert!(finished.stdout.contains(&format!("not checked: on {server}")), "{finished:?}");
    assert_nagios(&spyhop, &flag, 3, "HBASE UNKNOWN - 2 incomplete checks");

    let nowhere = format!("-c hbase+zk://{dead_address}/hbase");
    spyhop.expect_exit(&format!("check {nowhere}"), 1, &["ZooKeeper"]);
    for flags in [&nowhere, "--no-such-flag", "-c nonsense"] {
        assert_nagios(&spyhop, flags, 3, "HBASE UNKNOWN - ");
    }
    spyhop.write_file("config.toml", "[check]\nignore = ['balance']");
    assert_nagios(&spyhop, "", 3, "HBASE UNKNOWN - ");
}
