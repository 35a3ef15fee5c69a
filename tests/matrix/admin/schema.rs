//! Schemas, namespaces and snapshots. A schema's effect is seen in what the region servers do with
//! real requests, and a namespace in `hbase:namespace`.

use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::core_suite::{column, run_ok};
use crate::operations::{assert_admin_done, assert_admin_refused};
use crate::support::program::Program;

/// Returns the records of a list, whatever it notes on standard error.
fn listed(spyhop: &Program, line: &str) -> Vec<Value> {
    let lines = run_ok(spyhop, &format!("admin {line} -o jsonl"));
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Joins the values of every version of every cell.
fn values(spyhop: &Program, table: &str) -> String {
    column(&spyhop.json(&format!("scan {table} --versions 9")), "value").join(" ")
}

/// Returns the settings that differ from their defaults, as `family:NAME=VALUE`.
fn changed_settings(spyhop: &Program, table: &str) -> Vec<String> {
    let settings = listed(spyhop, &format!("schema {table}")).into_iter();
    let format = |setting: Value| {
        let [family, name, value] =
            ["family", "setting", "value"].map(|field| setting[field].as_str().unwrap_or_default());
        format!("{family}:{name}={value}")
    };
    settings.filter(|setting| setting["is_default"] == false).map(format).collect()
}

/// Returns a namespace as `hbase:namespace` stores it, or an empty text.
fn stored_namespace(spyhop: &Program, name: &str) -> String {
    column(&spyhop.json(&format!("scan hbase:namespace --prefix {name}")), "value").concat()
}

fn snapshots_of(spyhop: &Program, table: &str) -> Vec<Value> {
    listed(spyhop, "snapshots").into_iter().filter(|snapshot| snapshot["table"] == table).collect()
}

#[track_caller]
fn assert_plan(spyhop: &Program, line: &str, texts: &[&str]) {
    let plan = run_ok(spyhop, &format!("admin {line} --dry-run"));
    assert!(texts.iter().all(|text| plan.contains(text)), "{line}: {plan}");
}

#[track_caller]
fn assert_needs_name(spyhop: &Program, line: &str) {
    spyhop.expect_exit(&format!("admin {line}"), 2, &["nothing was done: add --yes"]);
}

/// Drops the tables and their snapshots. They go side by side, since HBase 1 is slow to give the
/// sizes for a plan.
fn remove(spyhop: &Program, tables: &[&str]) {
    std::thread::scope(|scope| {
        for table in tables {
            scope.spawn(move || assert_admin_done(spyhop, &format!("drop {table} --yes")));
        }
    });
    for table in tables {
        for name in column(&snapshots_of(spyhop, table), "snapshot") {
            assert_admin_done(spyhop, &format!("drop-snapshot {name} --yes"));
        }
    }
}

pub fn on_every_version(spyhop: &Program, version: &str) {
    let (table, copy) = ("altered:t", "altered:copy");
    assert_admin_done(spyhop, "create-namespace altered --set team=a");
    assert_admin_done(spyhop, "alter-namespace altered --set floor=2");
    let stored = stored_namespace(spyhop, "altered");
    assert!(stored.contains("team") && stored.contains("floor"), "{stored}");
    let settings = "--set VERSIONS=3 --set CONFIGURATION.our.key=1 --set REPLICATION_SCOPE=1";
    assert_admin_done(spyhop, &format!("create {table} d e {settings}"));
    assert_admin_refused(spyhop, "drop-namespace altered", &["still has 1 table"]);
    for number in 1..=3 {
        run_ok(spyhop, &format!("put {table} k d:a {number} --timestamp {number}"));
    }

    let fewer = format!("alter {table} --family d --set VERSIONS=2");
    assert_plan(spyhop, &fewer, &["VERSIONS: 3 -> 2", "1 of the 3 cells", "reopens 1 region"]);
    assert_admin_done(spyhop, &format!("{fewer} --snapshot altered-early --yes"));
    assert_eq!(values(spyhop, table), "3 2");

    // The dropped family has a cell that has never been flushed.
    run_ok(spyhop, &format!("put {table} k e:a gone"));
    assert_admin_done(spyhop, &format!("alter {table} --drop-family e --yes"));
    spyhop.expect_exit(&format!("put {table} k e:a 1 --no-undo"), 1, &["family"]);
    assert_admin_done(spyhop, "undo");
    assert_eq!(values(spyhop, table), "3 2");

    let replicas = format!("alter {table} --set REGION_REPLICATION=2");
    match &version[..3] {
        "1.4" | "2.1" | "2.2" => assert_admin_refused(spyhop, &replicas, &["before HBase 2.3"]),
        _ => assert_plan(spyhop, &replicas, &["REGION_REPLICATION: 1 -> 2"]),
    }
    if version < "2.2" {
        let line = format!("alter {table} --set SPLIT_ENABLED=false");
        assert_admin_refused(spyhop, &line, &["needs HBase 2.2"]);
    }

    run_ok(spyhop, &format!("put {table} z d:a later"));
    assert_admin_done(spyhop, "restore altered-early --yes");
    assert_eq!(values(spyhop, table), "3 2 1");
    let safety = column(&snapshots_of(spyhop, table), "snapshot").pop().unwrap();
    assert_admin_done(spyhop, &format!("clone {safety} {copy}"));
    assert_eq!(values(spyhop, copy), "3 2 later");
    assert_eq!(
        changed_settings(spyhop, copy),
        ["d:VERSIONS=2", "d:our.key=1", "e:VERSIONS=3", "e:our.key=1"]
    );

    remove(spyhop, &[table, copy]);
    assert_admin_done(spyhop, "drop-namespace altered");
    assert_eq!(stored_namespace(spyhop, "altered"), "");
}

pub fn on_production(cluster: &Cluster) {
    let (spyhop, other) = (cluster.program(), cluster.program());
    check_alter(&spyhop, &other);
    check_change_between_plan_and_act(&spyhop, &other);
    check_like(&spyhop);
    check_restore(&spyhop, &other);
    check_undo_of_table_operations(&spyhop, &other);
    check_namespaces(&spyhop, &other);
    check_permissions(&spyhop, &cluster.program_with("user = 'stranger'"));
    assert_plan(&spyhop, "alter SALES.INVOICES --set TTL=60", &["Phoenix", "INVOICES_BY_CUSTOMER"]);
    remove(&spyhop, &["reshaped", "reshaped_like", "restored"]);
}

fn check_alter(spyhop: &Program, other: &Program) {
    let kept = "--set VERSIONS=2 --set METADATA.team=a --set REPLICATION_SCOPE=1";
    assert_admin_done(spyhop, &format!("create reshaped d e --split m {kept}"));
    let original = changed_settings(spyhop, "reshaped");
    run_ok(spyhop, "put reshaped a d:a old --timestamp 1000");
    run_ok(spyhop, "put reshaped z d:a new");
    for (flags, reason) in [
        ("--set MIN_VERSIONS=3", "above VERSIONS"),
        ("--set BLOOMFILTER=ROWPREFIX_FIXED_LENGTH", "prefix_length"),
        ("--set METADATA.hbase.store.file-tracker.impl=FILE", "migration"),
        ("--family x --set TTL=60", "no family x"),
        ("--drop-family d --drop-family e", "at least one family"),
        ("--set VERSIONS=2", "has those settings already"),
    ] {
        assert_admin_refused(spyhop, &format!("alter reshaped {flags}"), &[reason]);
    }
    spyhop.expect_exit(
        "admin alter reshaped --set DATA_BLOCK_ENCODING=FASTDIFF",
        2,
        &["FAST_DIFF"],
    );
    for flags in ["--set TTL=86400", "--unset VERSIONS", "--drop-family e", "--set COPROCESSOR=a.B"]
    {
        assert_needs_name(spyhop, &format!("alter reshaped {flags}"));
    }

    let shorter = "alter reshaped --family d --set TTL=86400";
    assert_plan(spyhop, shorter, &["older than 1 day", "1 of the 2 cells", "reopens 2 regions"]);
    assert_admin_done(spyhop, &format!("{shorter} --yes"));
    assert_eq!(values(spyhop, "reshaped"), "new");
    assert_admin_done(other, "compact reshaped --major");
    assert_plan(spyhop, "undo", &["brings back no data"]);
    assert_admin_done(other, "alter reshaped --family d --set TTL=99999");
    assert_admin_refused(spyhop, "undo", &["altered since (TTL of family d)"]);
    // Taking back the longer TTL destroys data.
    assert_needs_name(other, "undo");
    assert_admin_done(other, "undo --yes");
    assert_admin_done(other, "alter reshaped --set READONLY=true");
    assert_admin_done(spyhop, "undo");
    spyhop.expect_exit("put reshaped k d:a 1 --no-undo --timeout 2", 1, &["read only"]);
    assert_admin_done(other, "undo");
    assert_eq!(values(spyhop, "reshaped"), "new");

    assert_admin_done(spyhop, "alter reshaped --add-family n --set VERSIONS=5");
    run_ok(spyhop, "put reshaped z n:a added");
    assert_plan(spyhop, "undo", &["destroys data in family n", "1 of the 1 cell"]);
    assert_needs_name(spyhop, "undo");
    assert_admin_done(spyhop, "undo --yes");
    assert_eq!(values(spyhop, "reshaped"), "new");
    assert_eq!(changed_settings(spyhop, "reshaped"), original);
}

fn check_change_between_plan_and_act(spyhop: &Program, other: &Program) {
    let mut terminal = spyhop.in_terminal(&["admin", "alter", "reshaped", "--drop-family", "e"]);
    terminal.expect("[Y/n]").send("n\r").expect("Type reshaped");
    assert_admin_done(other, "alter reshaped --add-family theirs");
    terminal.send("reshaped\r").expect("someone has altered reshaped");
    run_ok(spyhop, "put reshaped z e:a 1 theirs:a 1");
}

fn check_like(spyhop: &Program) {
    let line = "create reshaped_like --like reshaped";
    assert_plan(spyhop, line, &["Replication is left off for d, e"]);
    assert_admin_done(spyhop, line);
    assert_eq!(column(&spyhop.json("regions reshaped_like"), "start_key"), ["", "m"]);
    assert_eq!(
        changed_settings(spyhop, "reshaped_like"),
        ["d:VERSIONS=2", "e:VERSIONS=2", ":team=a"]
    );
    assert_eq!(values(spyhop, "reshaped_like"), "");
}

fn check_restore(spyhop: &Program, other: &Program) {
    assert_admin_done(spyhop, "create restored d");
    run_ok(spyhop, "put restored a d:a early");
    assert_admin_done(spyhop, "snapshot restored restored-early");
    run_ok(spyhop, "put restored z d:a late");
    assert_admin_refused(spyhop, "restore nothing", &["there is no snapshot nothing"]);
    assert_needs_name(spyhop, "restore restored-early");
    assert_admin_done(spyhop, "restore restored-early --yes");
    assert_eq!(values(spyhop, "restored"), "early");
    // This cluster lets other snapshots expire.
    let snapshots = snapshots_of(spyhop, "restored");
    let expires = snapshots.iter().map(|snapshot| snapshot["expires_ms"].is_i64());
    assert_eq!(expires.collect::<Vec<_>>(), [true, false]);
    assert_admin_done(spyhop, "undo --yes");
    assert_eq!(values(spyhop, "restored"), "early late");

    assert_admin_done(spyhop, "restore restored-early --yes");
    run_ok(other, "delete restored a --whole-row");
    assert_admin_refused(spyhop, "undo", &["written to since", "restore restored-before-restore-"]);

    assert_admin_done(spyhop, "disable restored --yes");
    assert!(assert_admin_done(spyhop, "restore restored-early --yes").contains("left it disabled"));
    spyhop.expect_exit("count restored", 1, &["disabled"]);
    assert_admin_done(spyhop, "enable restored");
    assert_eq!(values(spyhop, "restored"), "early");

    assert_admin_refused(spyhop, "clone restored-early restored", &["exists already"]);
    assert_admin_refused(spyhop, "clone restored-early nowhere:t", &["create-namespace nowhere"]);
    assert_admin_done(spyhop, "clone restored-early restored_clone");
    assert_admin_done(spyhop, "undo --yes");
    spyhop.expect_exit("count restored_clone", 1, &["does not exist"]);
}

fn check_undo_of_table_operations(spyhop: &Program, other: &Program) {
    assert_admin_done(spyhop, "create reverted d");
    run_ok(other, "put reverted k d:a 1");
    assert_admin_refused(spyhop, "undo", &["written to since", "admin drop reverted"]);
    assert_admin_done(spyhop, "disable reverted --yes");
    assert_admin_done(spyhop, "undo");
    assert_admin_done(spyhop, "truncate reverted --snapshot reverted-1 --yes");
    assert_admin_done(spyhop, "undo --yes");
    assert_admin_done(spyhop, "drop reverted --snapshot reverted-2 --yes");
    assert_admin_done(spyhop, "undo");
    assert_eq!(values(spyhop, "reverted"), "1");

    assert_admin_done(spyhop, "snapshot reverted reverted-3");
    assert_needs_name(spyhop, "undo");
    assert_admin_done(spyhop, "undo --yes");
    assert_admin_done(spyhop, "drop reverted --yes");
    assert_admin_refused(spyhop, "undo", &["no snapshot was taken", "admin restore reverted-2"]);
    assert_needs_name(spyhop, "drop-snapshot reverted-2");
    assert_admin_done(spyhop, "restore reverted-2");
    remove(spyhop, &["reverted"]);
    assert_admin_refused(spyhop, "undo", &["no copy of a deleted snapshot"]);
}

fn check_namespaces(spyhop: &Program, other: &Program) {
    const MAX_TABLES: &str = "hbase.namespace.quota.maxtables";
    let create = "create-namespace limited --set";
    assert_admin_refused(
        spyhop,
        &format!("{create} hbase.rsgroup.name=no"),
        &["no server group no"],
    );
    assert_admin_done(spyhop, &format!("{create} {MAX_TABLES}=1"));
    assert_admin_done(other, "clone restored-early limited:a");
    assert_admin_refused(other, "clone restored-early limited:b", &["its quota is 1"]);
    assert_admin_refused(spyhop, "undo", &["still has 1 table"]);
    let namespaces = listed(spyhop, "namespaces");
    let limited = namespaces.iter().find(|line| line["namespace"] == "limited").unwrap();
    assert_eq!(json!([limited["tables"], limited["max_tables"]]), json!([1, 1]));
    spyhop.expect_finding("warning", "quotas", "namespace limited: it has 1 of the 1 tables");
    remove(other, &["limited:a"]);

    assert_admin_done(
        spyhop,
        &format!("alter-namespace limited --unset {MAX_TABLES} --set team=a"),
    );
    assert!(!stored_namespace(spyhop, "limited").contains(MAX_TABLES));
    assert_admin_done(other, "alter-namespace limited --set team=b");
    assert_admin_refused(spyhop, "undo", &["altered since (team)"]);
    assert_admin_done(other, "undo");
    assert_admin_done(spyhop, "undo");
    assert_admin_done(spyhop, "drop-namespace limited");
    assert_admin_done(spyhop, "undo");
    let stored = stored_namespace(spyhop, "limited");
    assert!(stored.contains(MAX_TABLES) && !stored.contains("team"), "{stored}");
    // The next entry to undo is the one that created it.
    assert_admin_done(spyhop, "undo");
    assert_eq!(stored_namespace(spyhop, "limited"), "");
}

fn check_permissions(spyhop: &Program, stranger: &Program) {
    for (line, permission) in [
        ("alter restored --set VERSIONS=2", "CREATE permission on restored"),
        ("restore restored-early", "ADMIN permission on the cluster"),
        ("clone restored-early mine", "ADMIN permission on the cluster"),
        ("drop-snapshot restored-early", "ADMIN permission on the cluster"),
        ("create-namespace mine", "ADMIN permission on the cluster"),
        ("alter-namespace shop --set a=b", "ADMIN permission on the cluster"),
        ("drop-namespace shop", "ADMIN permission on the cluster"),
    ] {
        assert_admin_refused(stranger, line, &["stranger", permission]);
    }
    let shop =
        |user| listed(user, "namespaces").into_iter().find(|line| line["namespace"] == "shop");
    assert_eq!(shop(stranger).unwrap()["settings"], Value::Null);
    assert_eq!(shop(spyhop).unwrap()["settings"], json!({}));
}
