//! The health view, on a cluster that has something to report.

use std::process::Command;

use spyhop::client::Put;
use spyhop::client::admin::{FamilySchema, ServerLoad, TableSchema};

use crate::support::cluster::{self, TestCluster};
use crate::support::program::Program;

/// Undrains the servers when it is dropped. If a failure left them drained, every later test would
/// wait for ever.
struct UndrainOnDrop<'a>(&'a TestCluster, &'a [ServerLoad]);

impl Drop for UndrainOnDrop<'_> {
    fn drop(&mut self) {
        let Self(cluster, servers) = self;
        servers
            .iter()
            .for_each(|server| drop(cluster.block_on(cluster.client.set_draining(server, false))));
    }
}

#[test]
fn an_empty_server_a_stuck_region_and_the_lock_behind_it_are_shown() {
    let cluster = cluster::exclusive();
    let table = cluster.create_numbered_table(10, &["r003", "r006"]);
    // Every server gets one of its replicas, which the drain must move too.
    cluster.create_table_with(&["h", "p"], |schema| {
        drop(schema.settings.insert("REGION_REPLICATION".into(), "3".into()))
    });
    let (_, drained) = cluster.region_of(&table, b"");
    let spyhop = Program::for_cluster(&cluster.address());
    let servers = cluster.block_on(cluster.client.cluster_status()).unwrap().servers;
    let _restore = UndrainOnDrop(&cluster, &servers);
    let done = spyhop.run(&format!("admin drain {drained}"));
    assert!(done.stdout.contains("moved, and it holds none"), "{done:?}");
    assert_ne!(cluster.region_of(&table, b"").1, drained);
    let region = cluster.region_of(&table, b"").0;
    spyhop.expect_exit(
        &format!("admin move {} {drained}", region.encoded_name()),
        1,
        &["is drained"],
    );

    let listed = spyhop.json("servers");
    let flags = listed.iter().map(|line| (line["state"] == "live", line["drained"].as_bool()));
    let expected = servers.iter().map(|server| (true, Some(server.address == drained)));
    assert!(flags.eq(expected) && listed[0]["started_ms"] == servers[0].start_code, "{listed:?}");
    assert!(spyhop.output("servers -o table").contains(&format!("{drained}  drained")));
    let (doctor, warning) = (spyhop.run("doctor"), format!("{drained} is drained"));
    assert!(doctor.stderr.contains(&warning) && !doctor.stdout.contains(&warning), "{doctor:?}");

    spyhop.expect_finding("warning", "drained-servers", &format!("{drained}: it is drained"));

    // With every server drained, the master has nowhere to open a new region.
    servers
        .iter()
        .for_each(|server| cluster.block_on(cluster.client.set_draining(server, true)).unwrap());
    let schema = TableSchema::new("stuck".parse().unwrap(), vec![FamilySchema::new("d", &[])]);
    let create = || {
        let (client, schema) = (cluster.client.clone(), schema.clone());
        cluster.spawn(async move { drop(client.create_table(&schema, &[]).await) })
    };
    let (_first, mut tui) = (create(), spyhop.in_terminal(&[]));
    tui.expect("! 1 region on no server").expect("▽ 3 drained servers");
    tui.send("2zG").expect("drained, ").expect("stuck (all keys)");
    let held = spyhop.output("regions -o table");
    assert!(held.contains(" (drained) "), "{held}");
    let _second = create();
    tui.send("8").expect("Regions in transition  1").expect("CreateTable");
    tui.expect("waits for table stuck").expect("table stuck is held by 1 procedure; waiting: #");

    for server in &servers {
        let done = spyhop.run(&format!("admin undrain {}", server.address)).stdout;
        assert_eq!(done, format!("{} can have regions again\n", server.address));
    }
    tui.expect("Regions in transition  none").expect("Procedures  none");
}

#[test]
#[ignore = "slow: a region counts as stuck after a minute"]
fn the_check_finds_a_region_that_stays_unassigned() {
    let cluster = cluster::exclusive();
    let spyhop = Program::for_cluster(&cluster.address());
    let servers = cluster.block_on(cluster.client.cluster_status()).unwrap().servers;
    let restore = UndrainOnDrop(&cluster, &servers);
    for server in &servers {
        cluster.block_on(cluster.client.set_draining(server, true)).unwrap();
    }
    let schema = TableSchema::new("waiting".parse().unwrap(), vec![FamilySchema::new("d", &[])]);
    let (client, table) = (cluster.client.clone(), schema.name.clone());
    let _create = cluster.spawn(async move { drop(client.create_table(&schema, &[]).await) });
    spyhop.expect_finding("advice", "regions", "cluster: ");
    // The wait below would otherwise spend most of its deadline on the minute.
    std::thread::sleep(std::time::Duration::from_secs(45));
    let found = spyhop.expect_finding("critical", "regions", "waiting [start, end) is ");
    assert!(found["finding"].as_str().unwrap().contains(" after "), "{found}");
    drop(restore);
    cluster.region_of(&table, b"");
}

/// Adds or removes two replication peers with HBase's Java client, since spyhop has no call for it.
fn change_peers(cluster: &TestCluster, verb: &str) {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/live/support/Peers.java");
    let mut java = Command::new("java");
    java.arg("-cp").arg(cluster.sandbox.jars().join("*")).args([source, &cluster.address(), verb]);
    let output = java.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "slow: it restarts a server"]
fn a_lagging_peer_and_large_calls_are_listed() {
    let cluster = cluster::exclusive();
    let server = cluster.sandbox.servers().remove(1);
    let site = [
        ("hbase.regionserver.slowlog.buffer.enabled", "true"),
        ("hbase.ipc.warn.response.size", "100000"),
    ];
    cluster.restart_server(&server, &site);
    let table = cluster.create_table_with(&[], |schema| {
        schema.families = vec![FamilySchema::new("d", &[("REPLICATION_SCOPE", "1")])];
    });
    cluster.move_region_to(&table, b"", &server);
    change_peers(&cluster, "add");
    cluster.write(&table, [Put::new(b"secret-key").cell(b"d", b"q", &[b'x'; 300_000])]);
    let spyhop = Program::for_cluster(&cluster.address());
    spyhop.output(&format!("get {table} secret-key"));

    let mut tui = spyhop.in_terminal(&[]);
    tui.expect("1 Tables").send("8").expect("The log is off on 2 servers").expect("2 peers");
    let has_line = |words: Vec<String>| {
        move |screen: &str| screen.lines().any(|line| words.iter().all(|word| line.contains(word)))
    };
    tui.wait_until("lag", has_line(vec!["backup".into(), " s ".into(), server.to_string()]));
    tui.wait_until(
        "disabled peer",
        has_line(vec!["paused".into(), " ? ".into(), "disabled".into()]),
    );
    tui.wait_until(
        "large call",
        has_line(vec!["293 KB".into(), "large".into(), table.to_string()]),
    );
    assert!(!tui.text().contains("secret"));
    spyhop.write_file("config.toml", "[check]\nreplication_lag = '1s'");
    spyhop.expect_finding("warning", "replication", "backup: the peer is ");
    spyhop.expect_finding("warning", "replication", "paused: the peer is disabled");
    spyhop.expect_finding("warning", "settings", &format!("100000 on {server}"));
    change_peers(&cluster, "remove");
    cluster.restart_server(&server, &[]);
}
