//! Throttles and space quotas. Their effect is seen in what the servers do to real requests.

use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::core_suite::run_ok;
use crate::operations::{assert_admin_done, assert_admin_refused};
use crate::support::eventually;
use crate::support::program::Program;

/// Returns the user, the table and the limit of each listed quota.
fn listed(spyhop: &Program) -> Value {
    let lines = run_ok(spyhop, "admin quotas -o jsonl");
    let records = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    records.map(|record| json!([record["user"], record["table"], record["limit"]])).collect()
}

fn is_throttled(spyhop: &Program, table: &str) -> bool {
    let scan = spyhop.run(&format!("scan {table} --timeout 5"));
    scan.status == 1 && scan.stderr.contains("A quota limits this user or table")
}

fn wait_until_throttled(spyhop: &Program, table: &str) {
    eventually("a scan is throttled", || is_throttled(spyhop, table).then_some(()));
}

fn wait_until_free(spyhop: &Program, table: &str) {
    // A limit of one request would let a single scan pass.
    let passes = |_| spyhop.run(&format!("scan {table} --timeout 5")).status == 0;
    eventually("scans pass again", || (0..3).all(passes).then_some(()));
}

pub fn on_every_version(spyhop: &Program, version: &str) {
    // The cluster of this version is the one that has quotas off.
    if version == "2.6.1" {
        let off = ["hbase.quota.enabled=true"];
        assert_admin_refused(spyhop, "throttle 1req/sec --table shop:orders", &off);
        assert_admin_refused(spyhop, "space-quota 1G --table shop:orders", &off);
        return spyhop.expect_exit("admin quotas", 1, &off);
    }
    assert_admin_done(spyhop, "create limited d");
    run_ok(spyhop, "put limited k d:a 1");
    let plan = run_ok(spyhop, "admin throttle 1req/hour --table limited --dry-run");
    assert_eq!(plan.contains("QuotaCache"), version.starts_with("2.4."), "{plan}");
    assert_admin_done(spyhop, "throttle 1req/hour --table limited");
    wait_until_throttled(spyhop, "limited");
    assert_admin_done(spyhop, "undo");
    wait_until_free(spyhop, "limited");

    // HBase removes a user's narrower throttles together with the one on all tables.
    assert_admin_done(spyhop, "throttle 2M/min --caller etl --table limited --reads");
    spyhop.expect_exit(
        "admin throttle 5req/sec --caller etl",
        0,
        &["replace it where they apply: user etl on limited"],
    );
    assert_admin_done(spyhop, "throttle none --caller etl");
    assert_eq!(listed(spyhop), json!([["etl", "limited", "2M/min"]]));
    assert_admin_done(spyhop, "throttle none --caller etl --table limited");

    if version.starts_with("1.") {
        assert_admin_refused(spyhop, "space-quota 1G --table limited", &["needs HBase 2.0"]);
    } else {
        assert_admin_done(spyhop, "space-quota 1G --table limited");
        assert_eq!(listed(spyhop), json!([[null, "limited", "1G"]]));
        assert_admin_done(spyhop, "undo");
    }
    if version.starts_with("1.") || version.starts_with("2.1.") {
        assert_admin_refused(spyhop, "throttle 5CU/sec --caller etl", &["needs HBase 2.2"]);
    } else {
        for line in ["throttle 5CU/sec --caller etl --whole-cluster", "throttle 1T/sec --servers"] {
            assert_admin_done(spyhop, line);
            assert_admin_done(spyhop, "undo");
        }
    }
    assert_eq!(listed(spyhop), json!([]));
    assert_admin_done(spyhop, "drop limited --yes");
}

pub fn on_production(cluster: &Cluster) {
    let spyhop = &cluster.program();
    assert_admin_done(spyhop, "create rationed d");
    run_ok(spyhop, &format!("put rationed k d:a {}", "x".repeat(5000)));
    assert_admin_done(spyhop, "flush rationed");
    check_throttles(cluster, spyhop);
    check_space_quotas(spyhop);
    assert_eq!(listed(spyhop), json!([]));
    assert_admin_done(spyhop, "drop rationed --yes");
}

fn check_throttles(cluster: &Cluster, spyhop: &Program) {
    assert_admin_refused(spyhop, "throttle 1req/sec --table nothing", &["does not exist"]);
    assert_admin_refused(spyhop, "throttle 1req/sec --namespace nothing", &["does not exist"]);
    assert_admin_refused(spyhop, "throttle 1req/sec --caller etl@REALM", &["short name"]);
    assert_admin_refused(spyhop, "throttle none --table rationed", &["has no such throttle"]);
    let stranger = cluster.program_with("user = 'stranger'");
    assert_admin_refused(
        &stranger,
        "throttle 1req/sec --caller etl",
        &["lacks the ADMIN permission"],
    );
    stranger.expect_exit("admin quotas", 1, &["READ permission on hbase:quota"]);

    let plan = run_ok(spyhop, "admin throttle 1req/hour --namespace shop --dry-run");
    assert!(
        plan.contains("within 6 s") && plan.contains("Users that its servers have served"),
        "{plan}"
    );

    let result = assert_admin_done(spyhop, "throttle 1req/hour --table rationed --reads");
    assert!(result.contains("No throttling has been seen yet"), "{result}");
    wait_until_throttled(spyhop, "rationed");
    eventually("the refusals are counted", || {
        is_throttled(spyhop, "rationed");
        spyhop.run("admin quotas").stderr.contains("Throttling has been seen").then_some(())
    });

    eventually("`queues` mentions the throttle", || {
        spyhop.run("queues -o table").stderr.contains("the cluster has 1 throttle").then_some(())
    });

    // Another admin changes the limit, so the undo must leave it.
    let colleague = cluster.program();
    assert_admin_done(&colleague, "throttle 2req/hour --table rationed --reads");
    assert_admin_refused(spyhop, "undo", &["cannot be undone", "2req/hour"]);
    assert_admin_done(&colleague, "undo");
    assert_admin_refused(&colleague, "undo 1", &["2 has undone it already"]);

    let mut tui = spyhop.in_terminal(&["--write"]);
    tui.expect("1 throttle (:quotas)").send(":quotas\r").expect("1req/hour of reads");
    tui.send("\r").expect("Remove it").send("\r").expect("Go ahead?").send("y");
    tui.expect("No throttle and no space quota").expect_gone("1 throttle");
    wait_until_free(spyhop, "rationed");
}

fn check_space_quotas(spyhop: &Program) {
    let put = || spyhop.run("put rationed k d:b 1 --no-undo --timeout 5");
    spyhop.expect_exit("admin space-quota 1G --table rationed --policy disable", 2, &["--yes"]);
    assert_admin_done(spyhop, "space-quota 1G --table rationed");
    eventually("the table has been measured", || {
        Some(spyhop.json("admin quotas").remove(0))
            .filter(|quota| quota["used_bytes"].as_u64() > Some(5000))
    });
    let config = std::fs::read_to_string(spyhop.home().join("config.toml")).unwrap_or_default();
    spyhop.write_file("config.toml", format!("{config}\n[check]\nquota_share = 0.000001\n"));
    spyhop.expect_finding("warning", "quotas", "of its space quota of 1.0 GB");
    spyhop.write_file("config.toml", config);
    spyhop.expect_exit(
        "admin space-quota 1K --table rationed",
        2,
        &["over that limit already", "--yes"],
    );
    assert_admin_done(spyhop, "space-quota 1K --table rationed --yes");
    eventually("a put is refused", || {
        put().stderr.contains("is over its space quota").then_some(())
    });
    eventually("the list says so", || {
        (spyhop.json("admin quotas")[0]["violated"] == true).then_some(())
    });
    spyhop.expect_finding("critical", "quotas", "of its space quota of 1.0 KB");
    assert_admin_done(spyhop, "undo");
    eventually("a put passes", || (put().status == 0).then_some(()));
    assert_admin_done(spyhop, "undo");
}
