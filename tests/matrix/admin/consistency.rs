//! A real hole, overlap and lock, which HBase's Java client makes in a table and takes away again.

use std::process::{Command, Stdio};

use serde_json::Value;

use super::regions::with_balancer_off;
use crate::cluster::Cluster;
use crate::core_suite::{column, run_ok};
use crate::operations::{assert_admin_done, assert_admin_refused};
use crate::support::eventually;
use crate::support::program::Program;

pub fn on_production(cluster: &Cluster) {
    let spyhop = &cluster.program();
    with_balancer_off(spyhop, || check_findings(cluster, spyhop));
}

fn check_findings(cluster: &Cluster, spyhop: &Program) {
    assert_admin_done(spyhop, "create broken d --split g --split p");
    let locked = column(&spyhop.json("regions broken"), "encoded_name").remove(0);
    let findings = || -> Vec<Value> {
        let lines = run_ok(spyhop, "admin consistency broken -o jsonl");
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    assert_eq!(findings(), [Value::Null; 0]);

    let folders = directories::ProjectDirs::from("", "", "spyhop").unwrap();
    let mut java = Command::new("java");
    java.arg("-cp").arg(folders.cache_dir().join("hbase-2.6.1-hadoop3/lib/*"));
    java.args([
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/matrix/BreakTable.java"),
        &cluster.name,
        "broken",
    ]);
    let mut java = java.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let found = eventually("the damage shows", || {
        assert!(java.try_wait().unwrap().is_none(), "the Java client has failed");
        Some(findings()).filter(|found| column(found, "problem") == ["overlap", "hole", "stray"])
    });
    assert_eq!(found[1]["finding"], "no region of broken has [p, end)");
    let commands = column(&found, "command");
    assert!(
        commands[0].ends_with(" fixMeta")
            && commands[1].ends_with(" addFsRegionsMissingInMeta broken")
    );
    assert!(column(&found, "risk")[0].contains("every table"));
    spyhop.expect_finding("critical", "holes", "no region of broken has [p, end)");
    spyhop.expect_finding("critical", "holes", found[0]["finding"].as_str().unwrap());
    assert_admin_refused(
        spyhop,
        &format!("assign {}", column(&found[..1], "region")[0]),
        &["overlaps another"],
    );
    spyhop.expect_exit(
        &format!("admin unassign {locked}"),
        1,
        &["is held by procedure", "(Lock, "],
    );

    drop(java.stdin.take());
    assert!(java.wait().unwrap().success());
    assert_eq!(findings(), [Value::Null; 0]);
    let stranger = cluster.program_with("user = 'stranger'");
    stranger.expect_exit("admin consistency broken", 0, &["needs the ADMIN permission"]);
    stranger.expect_finding("warning", "procedures", "not checked: Listing the procedures needs");

    // A region that is splitting or moving is no finding.
    std::thread::scope(|scope| {
        let changes = scope.spawn(|| {
            for line in ["split broken --at t", "split broken --at k"] {
                assert_admin_done(spyhop, line);
            }
            for _ in 0..3 {
                assert_admin_done(spyhop, &format!("move {locked}"));
            }
        });
        while !changes.is_finished() {
            assert_eq!(findings(), [Value::Null; 0]);
        }
    });
    assert_admin_done(spyhop, "drop broken --yes");
}
