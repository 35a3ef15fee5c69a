//! `spyhop copy`.

use spyhop::client::{Delete, Put, TableName};

use super::{ALL_VERSIONS, create_versioned_table, keys, run, run_line, undo, versions};
use crate::support::cluster::{self, key};
use crate::support::program::Program;

#[test]
fn a_missing_target_is_created_like_the_source_and_gets_every_version() {
    let cluster = cluster::shared();
    let spyhop = Program::for_cluster(&cluster.address());
    let source = cluster.create_table_with(&["r010", "r020"], |schema| {
        schema.families[1].settings.insert("REPLICATION_SCOPE".into(), "1".into());
    });
    let put = |n| {
        Put::new(&key(n))
            .cell_at(b"d", b"", 7, b"")
            .cell_at(b"d", b"\xFF", 5, b"\0")
            .cell_at(b"d", b"\xFF", 4, b"\t")
    };
    // The last row is wider than several replies.
    let wide = (0..600u16).fold(Put::new(b"\xFFwide"), |put, n| {
        put.cell_at(b"d", &n.to_be_bytes(), 3, &[n as u8; 10_000])
    });
    cluster.write(&source, (0..30).map(put).chain([wide]));
    let target: TableName = format!("{source}_copy").parse().unwrap();
    let line = format!("copy {source} {target}");

    run_line(
        &spyhop,
        &format!("{line} --dry-run"),
        0,
        &["is created first", "3 regions", "left off for e", "a second it takes"],
    );
    spyhop.expect_exit(&format!("count {target}"), 1, &["does not exist"]);
    run_line(&spyhop, &line, 0, &["Copied 31 rows with 690 cells", "back"]);
    assert_eq!(versions(&spyhop, &target), versions(&spyhop, &source));
    assert_eq!(spyhop.json(&format!("regions {target}")).len(), 3);
    let schema = cluster.block_on(cluster.client.describe_table(&target)).unwrap();
    assert_eq!(schema.families[1].settings[&b"REPLICATION_SCOPE"[..]], "0");
    run_line(
        &spyhop,
        &format!("diff {source} {target} --timestamps {ALL_VERSIONS}"),
        0,
        &["the same in the 31 rows"],
    );
    assert_eq!(std::fs::read_dir(spyhop.home().join("checkpoints")).unwrap().count(), 0);
}

#[test]
fn a_copy_takes_exactly_what_a_scan_with_its_flags_shows() {
    let cluster = cluster::shared();
    let (spyhop, source) =
        (Program::for_cluster(&cluster.address()), create_versioned_table(&cluster, 40, &["r015"]));
    for flags in [
        "--prefix r01 --versions 1",
        "--start r012 --stop r017 --column e --versions 9",
        "--limit 18 --time-range ..15 --versions 9",
        "--reversed --start r020 --limit 7 --versions 9",
        "--where e:odd=y --column d:n --versions 9",
        "--filter ValueFilter(=,'binary:old') --versions 9",
    ] {
        let target = cluster.create_table(&["r013", "r030"]);
        run_line(&spyhop, &format!("copy {source} {target} {flags}"), 0, &["Copied"]);
        let (expected, copied) =
            (spyhop.output(&format!("scan {source} {flags}")), versions(&spyhop, &target));
        let [mut expected, mut copied] =
            [&expected, &copied].map(|cells| Vec::from_iter(cells.lines()));
        expected.sort();
        copied.sort();
        assert!(!copied.is_empty() && copied == expected, "{flags}: {copied:?}");
    }
}

#[test]
fn a_raw_copy_takes_each_kind_of_delete_marker() {
    let cluster = cluster::shared();
    let spyhop = Program::for_cluster(&cluster.address());
    let (source, target) =
        (create_versioned_table(&cluster, 6, &[]), create_versioned_table(&cluster, 6, &[]));
    let markers = [
        Delete::whole_row_up_to(b"r000", 30),
        Delete::column_up_to(b"r001", b"d", b"n", 30),
        Delete::version(b"r002", b"d", b"n", 20),
        Delete::family_version(b"r003", b"d", 10),
    ];
    cluster.write(&source, markers);
    cluster.write(&source, [Put::new(b"r004").cell_at(b"d", b"n", 20, b"replaced")]);
    run_line(
        &spyhop,
        &format!("copy {source} {target} --raw --yes"),
        0,
        &["cannot be undone", "Copied 6 rows"],
    );
    assert_eq!(versions(&spyhop, &target), versions(&spyhop, &source));
    assert_eq!(keys(&spyhop, &target), "r001 r002 r003 r004 r005");
}

#[test]
fn a_copy_into_rows_needs_the_name_and_can_be_undone() {
    let cluster = cluster::shared();
    let spyhop = Program::for_cluster(&cluster.address());
    let (source, target) =
        (create_versioned_table(&cluster, 30, &["r010"]), cluster.create_table(&[]));
    let own = |key: &[u8], time| {
        Put::new(key).cell_at(b"d", b"n", time, b"own").cell_at(b"e", b"odd", time, b"own")
    };
    cluster.write(&target, [own(b"r001", 15), own(b"r002", 20), own(b"r003", 25), own(b"s", 1)]);
    let (before, line) = (versions(&spyhop, &target), format!("copy {source} {target}"));

    run_line(&spyhop, &line, 2, &["has rows", "can take it back", "--yes"]);
    let mut terminal = spyhop.in_terminal(&["copy", source.as_str(), target.as_str()]);
    terminal
        .expect(&format!("Type {target} to go ahead"))
        .send(&format!("{source}\r"))
        .expect("nothing was done");
    assert_eq!(versions(&spyhop, &target), before);

    let copied = run_line(&spyhop, &format!("{line} --yes"), 0, &["Copied 30 rows"]);
    assert_eq!(
        spyhop.output(&format!("get {target} r001 r003 --column e")),
        "r001\te:odd\t20\ty\nr003\te:odd\t25\town\n"
    );
    undo(&spyhop, &copied);
    assert_eq!(versions(&spyhop, &target), before);
    assert_eq!(spyhop.json("undo --list").len(), 2);
}

#[test]
fn a_copy_says_beforehand_that_the_journal_cannot_hold_it() {
    let cluster = cluster::shared();
    let spyhop = Program::for_cluster(&cluster.address());
    let (source, target) = (cluster.create_table(&[]), cluster.create_numbered_table(1, &[]));
    cluster
        .write(&source, (0..9).map(|n| Put::new(&key(n)).cell(b"d", b"large", &vec![7; 8 << 20])));
    let copied = run_line(
        &spyhop,
        &format!("copy {source} {target} --yes"),
        0,
        &["cannot be undone", "100,000 cells or 64 MB"],
    );
    assert!(!copied.stdout.contains("undo") && spyhop.json("undo --list").is_empty());
    run_line(
        &spyhop,
        &format!("delete-rows {source} --prefix r --yes"),
        0,
        &["cannot be undone", "Deleted 9 rows"],
    );
    assert_eq!((keys(&spyhop, &source), spyhop.json("undo --list").len()), (String::new(), 0));
}

#[test]
fn a_copy_that_the_target_hides_is_not_called_done() {
    let cluster = cluster::shared();
    let spyhop = Program::for_cluster(&cluster.address());
    let (source, target) = (create_versioned_table(&cluster, 3, &[]), cluster.create_table(&[]));
    cluster.write(&target, [Delete::whole_row(b"r001")]);
    run_line(
        &spyhop,
        &format!("copy {source} {target}"),
        4,
        &["1 of the 3 cells read back cannot be seen", "delete marker"],
    );
}

#[test]
fn a_copy_that_would_fail_or_do_harm_is_refused() {
    let cluster = cluster::shared();
    let (spyhop, source) =
        (Program::for_cluster(&cluster.address()), create_versioned_table(&cluster, 3, &[]));
    let (address, from) = (cluster.address(), source.as_str());
    let narrow = cluster.create_table_with(&[], |schema| drop(schema.families.pop()));
    for suffix in ["", " --dry-run"] {
        run_line(&spyhop, &format!("copy {from} {from}{suffix}"), 2, &["same table"]);
        run_line(
            &spyhop,
            &format!(
                "copy {from} default:{from} --to {}{suffix}",
                address.replace("127.0.0.1", "localhost")
            ),
            2,
            &["same table"],
        );
        run_line(&spyhop, &format!("copy {from} {narrow}{suffix}"), 1, &["has no family e"]);
        run_line(&spyhop, &format!("copy {from} hbase:meta{suffix}"), 1, &["hbase:meta"]);
        run_line(&spyhop, &format!("copy nowhere {narrow}{suffix}"), 1, &["does not exist"]);
        run_line(&spyhop, &format!("copy {from} nowhere:t{suffix}"), 1, &["namespace nowhere"]);
    }
    run(
        &spyhop,
        &["copy", from, narrow.as_str(), "--filter", "WHILE PrefixFilter('r')"],
        2,
        &["side by side"],
    );
    run_line(
        &spyhop,
        &format!("copy {from} {narrow} --filter KeyOnlyFilter()"),
        2,
        &["look empty"],
    );
    spyhop.write_file(
        "config.toml",
        format!("[contexts.prod]\ncluster = '{address}'\nread_only = true"),
    );
    for line in [
        format!("copy {from} {narrow} --column d"),
        format!("copy {from} {narrow} --to {address} --engine mapreduce"),
        format!("diff {from} {narrow} --repair --yes"),
        format!("delete-rows {from} --prefix r --yes"),
    ] {
        run_line(&spyhop, &line, 1, &["read-only"]);
    }
    run_line(&spyhop, &format!("copy {from} {narrow} --column d --dry-run"), 0, &["only the plan"]);
    assert_eq!(
        (keys(&spyhop, &source), keys(&spyhop, &narrow)),
        ("r000 r001 r002".into(), String::new())
    );
}
