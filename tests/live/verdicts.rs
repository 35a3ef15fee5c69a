//! Causes each kind of overload on a real server, and checks the monitor's verdict.

use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use spyhop::client::{Filter, KeyRange, Put, Scan, Selection, ServerAddress, TableName};

use crate::support::cluster::TestCluster;
use crate::support::program::{KillOnDrop, Program, WatchProcess};
use crate::support::{cluster, load};

#[track_caller]
fn wait_for_verdict(watch: &mut WatchProcess, server: &ServerAddress, cause: &str, words: &str) {
    let name = server.to_string();
    let is_named = |line: &Value| line["verdict"].as_str().is_some_and(|text| text.contains(words));
    watch.wait_for(|line| line["server"] == name && line["cause"] == cause && is_named(line));
}

fn wait_for_no_verdict(watch: &mut WatchProcess, server: &ServerAddress) {
    watch.wait_for(|line| line["server"] == server.to_string() && line["cause"].is_null());
}

#[test]
fn a_hot_region_and_a_hot_row_are_told_apart() {
    let cluster = cluster::exclusive();
    let table = cluster.create_numbered_table(1000, &["r500"]);
    let (_, server) = cluster.region_of(&table, b"r500");
    let mut watch = Program::for_cluster(&cluster.address()).watch("queues");

    let readers = load::repeat(&cluster, &table, 50, async |client, table, _| {
        let keys: Vec<_> = (500..1000).cycle().take(3000).map(cluster::key).collect();
        client.exists_all(&table, &keys, &Selection::new()).await
    });
    let words = format!("handlers read rows of {table} [r500, end) for 127.0.0.1");
    wait_for_verdict(&mut watch, &server, "hot region", &words);
    drop(readers);
    wait_for_no_verdict(&mut watch, &server);

    let counters = load::increments(&cluster, &table, b"r777");
    wait_for_verdict(
        &mut watch,
        &server,
        "hot row",
        &format!("write row r777 of {table} [r500, end)"),
    );
    drop(counters);
    cluster.block_on(cluster.client.disable_table(&table)).unwrap();
}

#[test]
fn writes_that_wait_for_a_compaction_are_named() {
    let cluster = cluster::exclusive();
    // Two files block the next flush, and no compaction finds enough of them to begin.
    let table = cluster.create_table_with(&[], |schema| {
        let settings = [
            ("MEMSTORE_FLUSHSIZE", "1048576"),
            ("hbase.hstore.blockingStoreFiles", "1"),
            ("hbase.hstore.compaction.min", "100"),
            ("hbase.hstore.compaction.max", "100"),
        ];
        schema.settings.extend(settings.map(|(name, value)| (name.into(), value.into())));
    });
    let (_, server) = cluster.region_of(&table, b"");
    // This table's memstore is larger than the blocked one, but far from its own limit.
    let neighbour = cluster.create_table(&[]);
    if cluster.region_of(&neighbour, b"").1 != server {
        cluster.move_region_to(&neighbour, b"", &server);
    }
    cluster
        .write(&neighbour, (0..20).map(|key| Put::new(&[key]).cell(b"d", b"q", &vec![7; 1 << 20])));
    let mut watch = Program::for_cluster(&cluster.address()).watch("queues");
    let writers = load::repeat(&cluster, &table, 8, async |client, table, _| {
        let put = Put::new(&fastrand::u64(..).to_be_bytes()).cell(b"d", b"q", &[7; 50_000]);
        client.with_deadline(Duration::from_secs(1)).mutate(&table, put).await
    });
    wait_for_verdict(
        &mut watch,
        &server,
        "blocked writes",
        &format!("of {table} [start, end), waits for"),
    );
    let spyhop = Program::for_cluster(&cluster.address());
    spyhop.expect_finding("critical", "blocked-writes", &format!("{server}: blocked writes"));
    drop(writers);
    for table in [table, neighbour] {
        cluster.block_on(cluster.client.disable_table(&table)).unwrap();
    }
    wait_for_no_verdict(&mut watch, &server);
}

#[test]
#[ignore = "slow: it restarts a server"]
fn a_paused_server_is_named_while_the_others_stay_live() {
    let cluster = cluster::exclusive();
    let server = cluster.sandbox.servers().remove(1);
    let pid = Pid::from_raw(cluster.sandbox.process_id(&server).unwrap() as i32).unwrap();
    let mut watch = Program::for_cluster(&cluster.address()).watch("queues");
    wait_for_no_verdict(&mut watch, &server);

    kill_process(pid, Signal::STOP).unwrap();
    wait_for_verdict(&mut watch, &server, "paused", "it has answered nothing for");
    let other = watch.wait_for(|line| line["server"] != server.to_string());
    assert!(other["wait_ms"].is_u64() && other["cause"].is_null(), "{other}");
    // The server is replaced rather than resumed, because its ZooKeeper session may have expired.
    cluster.restart_server(&server, &[]);
    wait_for_no_verdict(&mut watch, &server);
}

#[test]
#[ignore = "slow: it needs the cluster to itself for half a minute"]
fn a_healthy_busy_cluster_raises_no_verdict() {
    let cluster = cluster::exclusive();
    let table = cluster.create_numbered_table(1000, &["r100", "r300", "r500", "r700", "r900"]);
    let spyhop = Program::for_cluster(&cluster.address());
    let _load = load::repeat(&cluster, &table, 6, async |client, table, index| {
        let key = cluster::key(fastrand::usize(..1000));
        let scan = Scan::new(KeyRange::all().at_least(&key)).limit(50);
        match index % 3 {
            0 => client.mutate(&table, Put::new(&key).cell(b"d", b"q", b"v")).await,
            1 => client.get(&table, &key, &Selection::new()).await.map(drop),
            _ => client.scan(&table, scan).next_row().await.map(drop),
        }
        .unwrap();
    });
    let (mut watch, mut lines) = (spyhop.watch("queues"), 0..3 * 25);
    watch.wait_for(|_| lines.next().is_none());
    let raised: Vec<_> = watch.seen.iter().filter(|line| !line["cause"].is_null()).collect();
    assert!(raised.is_empty(), "{raised:?}");
    let busiest = spyhop.json("top --mode table").remove(0);
    assert!(busiest["requests_per_second"].as_f64() > Some(500.0), "{busiest}");
}

#[test]
#[ignore = "slow: it restarts a server"]
fn scans_that_fill_only_their_own_queue_are_named() {
    let cluster = cluster::exclusive();
    let server = cluster.sandbox.servers().remove(2);
    let split = [
        ("hbase.ipc.server.callqueue.handler.factor", "1"),
        ("hbase.ipc.server.callqueue.read.ratio", "0.67"),
        ("hbase.ipc.server.callqueue.scan.ratio", "0.5"),
        ("hbase.ipc.server.max.callqueue.length", "100"),
    ];
    cluster.restart_server(&server, &split);
    let table = load::create_table_to_search(&cluster, &server);
    let spyhop = Program::for_cluster(&cluster.address());
    let (mut watch, mut tui) = (spyhop.watch("queues"), spyhop.in_terminal(&[]));
    let scans = load::scans(&cluster, &table, 40);
    let words = format!("2 of 2 scan handlers run filtered scans of {table}");
    wait_for_verdict(&mut watch, &server, "heavy scans", &words);
    tui.expect("2 of 2 scan handlers run filtered scans").expect(&format!("of {table} (all keys)"));
    tui.send("4z").expect("read/write").expect("scan wait");
    tui.wait_until("full scan handlers beside idle write handlers", |screen| {
        let queue_line = |name| screen.lines().find(|line| line.contains(name)).unwrap_or_default();
        queue_line("├ scan").contains("2/~2 ") && queue_line("├ write").contains("0/~2 ")
    });
    drop(scans);
    cluster.restart_server(&server, &[]);
}

/// Creates a table of a thousand rows, with four regions that are all on this server.
fn create_table_on(cluster: &TestCluster, server: &ServerAddress) -> TableName {
    let table = cluster.create_numbered_table(1000, &["r250", "r500", "r750"]);
    for key in [0, 250, 500, 750].map(cluster::key) {
        if cluster.region_of(&table, &key).1 != *server {
            cluster.move_region_to(&table, &key, server);
        }
    }
    table
}

#[test]
fn quick_calls_on_many_regions_are_a_general_overload() {
    let cluster = cluster::exclusive();
    let server = cluster.sandbox.servers().remove(0);
    let table = create_table_on(&cluster, &server);
    let mut watch = Program::for_cluster(&cluster.address()).watch("queues");
    let _readers = load::repeat(&cluster, &table, 50, async |client, table, _| {
        let keys: Vec<_> = (0..1000).cycle().take(2000).map(cluster::key).collect();
        client.exists_all(&table, &keys, &Selection::new()).await
    });
    wait_for_verdict(&mut watch, &server, "general overload", "ordinary calls on many regions");
}

#[test]
#[ignore = "slow: it holds up every look-up of a region"]
fn searches_of_hbase_meta_fill_the_priority_pool() {
    let cluster = cluster::exclusive();
    create_table_on(&cluster, &cluster.sandbox.servers()[0]);
    let meta: TableName = "hbase:meta".parse().unwrap();
    let server = cluster.block_on(cluster.client.locate(&meta, b"")).unwrap().server;
    let mut watch = Program::for_cluster(&cluster.address()).watch("queues");
    wait_for_no_verdict(&mut watch, &server);
    let searches = load::repeat(&cluster, &meta, 100, async |client, meta, _| {
        let filter: Filter = "RowFilter(=,'regexstring:.*.*.*nowhere')".parse().unwrap();
        let scan = Scan::new(KeyRange::all()).select(Selection::new().filter(filter));
        client.scan(&meta, scan).next_row().await.map(drop)
    });
    wait_for_verdict(
        &mut watch,
        &server,
        "full priority pool",
        "handlers are busy with hbase:meta",
    );
    drop(searches);
    wait_for_no_verdict(&mut watch, &server);
}

#[test]
#[ignore = "slow: its verdict waits for HBase's cached beans"]
fn collections_that_follow_each_other_are_named() {
    let cluster = cluster::exclusive();
    let server = cluster.sandbox.servers().remove(0);
    let table = create_table_on(&cluster, &server);
    let spyhop = Program::for_cluster(&cluster.address());
    let mut watch = spyhop.watch("queues");
    let _readers = load::repeat(&cluster, &table, 4, async |client, table, _| {
        client.get(&table, &cluster::key(fastrand::usize(..1000)), &Selection::new()).await
    });
    let mut jcmd = Command::new("jcmd");
    jcmd.arg(cluster.sandbox.process_id(&server).unwrap().to_string());
    jcmd.args(["-f", &spyhop.write_file("collections", "GC.run\n".repeat(3000))]);
    let collections = KillOnDrop(jcmd.stdout(Stdio::null()).spawn().unwrap());
    wait_for_verdict(&mut watch, &server, "garbage collection", "of its time collecting");
    drop(collections);
    wait_for_no_verdict(&mut watch, &server);
}

#[test]
#[ignore = "slow: it restarts a server"]
fn a_slow_disk_under_the_write_ahead_log_is_named_and_so_is_one_that_hangs() {
    let cluster = cluster::exclusive();
    let (server, spyhop) =
        (cluster.sandbox.servers().remove(2), Program::for_cluster(&cluster.address()));
    let mut javac = Command::new("javac");
    javac.args(["-proc:none", "-cp"]).arg(cluster.sandbox.jars().join("*"));
    javac.arg("-d").arg(cluster.sandbox.conf_folder());
    javac.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/live/support/SlowLogDisk.java"));
    assert!(javac.status().unwrap().success());
    let marker = |name: &str| spyhop.home().join(name);
    let home = spyhop.home().display().to_string();
    cluster
        .restart_server(&server, &[("fs.file.impl", "SlowLogDisk"), ("slow.log.markers", &home)]);
    let table = create_table_on(&cluster, &server);
    let mut watch = spyhop.watch("queues");
    let writers = load::repeat(&cluster, &table, 30, async |client, table, _| {
        let put = Put::new(&cluster::key(fastrand::usize(..1000))).cell(b"d", b"q", b"v");
        client.mutate(&table, put).await
    });
    for (fault, words) in
        [("slow", "writes wait for syncs that take"), ("hung", "no sync completes")]
    {
        wait_for_no_verdict(&mut watch, &server);
        spyhop.write_file(fault, "");
        wait_for_verdict(&mut watch, &server, "slow WAL", words);
        std::fs::remove_file(marker(fault)).unwrap();
    }
    drop(writers);
    cluster.restart_server(&server, &[]);
}
