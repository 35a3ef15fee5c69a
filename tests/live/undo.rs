//! The journal, and undoing what it holds.

use std::os::unix::fs::PermissionsExt;

use spyhop::client::admin::FamilySchema;
use spyhop::client::{KeyRange, Put, Scan, Selection, TableName};
use spyhop::edit::{
    self, CellScope, Edit, Journal, Planner, RowDraft, RowOutcome, SeenValues, VersionSelector,
    WriteStep,
};

use crate::support::cluster::{self, TestCluster};
use crate::support::program::Program;
use crate::undo_sequences::racing::{RacingStore, write_as_another_client};

/// Returns every version of every cell, each as `row column=value`.
pub fn versions(cluster: &TestCluster, table: &TableName) -> String {
    let rows = cluster.scan(table, Scan::new(KeyRange::all()).select(Selection::new().versions(9)));
    let cells = rows.iter().flat_map(|row| row.cells());
    let cells = cells.map(|cell| {
        [cell.row, b" ", cell.qualifier, b"=", cell.value].concat().escape_ascii().to_string()
    });
    cells.collect::<Vec<_>>().join(", ")
}

#[test]
fn undo_goes_back_through_puts_and_deletes_and_restores_versions_in_order() {
    let cluster = cluster::shared();
    let table = cluster.create_table(&[]);
    let put = (1..=3)
        .fold(Put::new(b"k"), |put, time| put.cell_at(b"d", b"a", time, &[b'0' + time as u8]));
    cluster.write(
        &table,
        [put.cell(b"e", b"b", b"\xFF").cell_at(b"e", b"far", 4_000_000_000_000, b"f")],
    );
    let spyhop = Program::for_cluster(&cluster.address());
    let mut states = Vec::new();
    for line in [
        "put d:a 4 d:new n",
        "put e:b x --delete d:new",
        "delete d:a --newest",
        "delete --whole-row",
        "put d:a 5",
    ] {
        states.push(versions(&cluster, &table));
        spyhop.output(&line.replacen(' ', &format!(" {table} k "), 1));
        cluster.block_on(cluster.client.flush_table(&table)).unwrap();
    }
    for (id, state) in states.iter().enumerate().rev() {
        // Only the last put had displaced nothing.
        let loss = if id == 4 { "" } else { "lose any cell tags" };
        spyhop.expect_exit("undo", 0, &[&format!("of entry {}", id + 1), loss]);
        assert_eq!(versions(&cluster, &table), *state);
    }
    spyhop.expect_exit("undo", 3, &["nothing to undo"]);
    spyhop.expect_exit("undo 1", 3, &["entry 1 is undone"]);
    spyhop.expect_exit("undo 99", 1, &["no entry 99"]);
    spyhop.expect_exit("undo 10", 0, &["undo of 1"]);
    assert_eq!(versions(&cluster, &table), states[1]);

    let listed = spyhop.json("undo --list");
    assert_eq!(
        (listed.len(), &listed[0]["undoes"], &listed[10]["state"]),
        (11, &10.into(), &"undone".into())
    );
    for (name, mode) in [("", 0o700), ("000001.jsonl", 0o600), ("000001.marks", 0o600)] {
        let path = spyhop.home().join("journal").join(name);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, mode);
    }
}

#[test]
fn a_failed_script_offers_an_undo_only_if_it_has_written() {
    let cluster = cluster::shared();
    let (spyhop, open) = (Program::for_cluster(&cluster.address()), cluster.create_table(&[]));
    let read_only = cluster.create_table_with(&[], |schema| {
        schema.settings.insert("READONLY".into(), "true".into());
    });
    let [refused, applied] =
        [read_only, open].map(|table| format!("put '{table}', 'k', 'd:n', 'v'"));
    for (script, offers_undo) in [(refused.clone(), false), (format!("{applied}; {refused}"), true)]
    {
        let result = spyhop.run_with_input(&["shell", "-e", &script], "");
        assert_ne!(result.status, 0);
        assert_eq!(result.stderr.contains("`spyhop undo"), offers_undo, "{result:?}");
    }
    assert_eq!(spyhop.json("undo --list").len(), 2, "the refused write was journalled too");
}

#[test]
fn undo_refuses_another_cluster_and_a_row_that_was_written_since() {
    let cluster = cluster::shared();
    let table = cluster.create_numbered_table(1, &[]);
    let spyhop = Program::for_cluster(&cluster.address());
    spyhop.output(&format!("put {table} r000 d:n mine"));
    cluster.write(&table, [Put::new(b"r000").cell(b"d", b"n", b"theirs")]);
    spyhop.expect_exit("undo", 3, &["written to since", "`mine`", "`theirs`"]);
    // The family keeps one version, so only the timestamp shows the other client's write.
    spyhop.output(&format!("put {table} r000 e:same v"));
    cluster.write(&table, [Put::new(b"r000").cell(b"e", b"same", b"v")]);
    spyhop.expect_exit("undo", 3, &["the same value"]);
    cluster.write(&table, [spyhop::client::Delete::family(b"r000", b"e")]);
    spyhop.expect_exit("undo", 0, &["as it was before entry 2"]);

    let path = spyhop.home().join("journal/000001.jsonl");
    std::fs::write(
        &path,
        std::fs::read_to_string(&path).unwrap().replace(cluster.client.cluster_id(), "other"),
    )
    .unwrap();
    spyhop.expect_exit("undo 1", 1, &["another cluster"]);
    spyhop.expect_exit("undo", 3, &["nothing to undo"]);

    std::fs::remove_dir_all(spyhop.home().join("journal")).unwrap();
    spyhop.write_file("journal", "in the way");
    spyhop.expect_exit(
        &format!("delete {table} r000 --whole-row"),
        1,
        &["nothing was written", "journal"],
    );
    assert_eq!(cluster.contents(&table), ["r000 d:n=theirs"]);
}

#[test]
#[ignore = "slow: it reviews a row of 100,001 columns"]
fn a_delete_too_large_to_journal_says_so_first_and_a_put_under_the_ttl_afterwards() {
    let cluster = cluster::shared();
    let table = cluster.create_table_with(&[], |schema| {
        schema.families.push(FamilySchema::new("t", &[("TTL", "86400")]))
    });
    cluster.write(
        &table,
        [(0..100_001u32).fold(Put::new(b"k"), |put, n| put.cell(b"d", &n.to_be_bytes(), b""))],
    );
    let spyhop = Program::for_cluster(&cluster.address());
    spyhop.expect_exit(
        &format!("delete {table} k --whole-row"),
        1,
        &["too large to journal", "--no-undo"],
    );
    let mut tui = spyhop.in_terminal(&["--table", table.as_str(), "--write"]);
    tui.expect("▌k")
        .send("dG\rw")
        .expect("cannot be undone")
        .expect("with no way back? y/n")
        .send("y");
    tui.expect("has no rows");
    spyhop.expect_exit(
        &format!("put {table} k t:a old --timestamp 10"),
        0,
        &["not visible", "TTL"],
    );
}

#[test]
fn a_write_that_slips_in_after_the_last_read_is_never_overwritten_or_deleted() {
    let cluster = cluster::shared();
    let (table, home) = (cluster.create_table(&[]), tempfile::tempdir().unwrap());
    let put = |name: &str| WriteStep::Put {
        column: name.parse().unwrap(),
        value: b"mine".into(),
        timestamp: None,
    };
    let delete = || vec![WriteStep::Delete(CellScope::Row, VersionSelector::All)];
    // Each case has the steps, the column that another client writes in between, and whether the
    // steps are still applied. No server can check the last two cases, so in those the other write
    // comes before the row is read again.
    let cases = [
        (vec![put("d:a")], "a", false),
        (vec![put("d:new")], "new", false),
        (vec![put("d:a"), put("d:b")], "b", false),
        (vec![put("d:a"), put("d:empty")], "empty", false),
        (vec![put("d:a"), put("d:new")], "new", false),
        (vec![put("d:a"), put("d:empty"), put("d:new"), put("e:a")], "b", true),
        (delete(), "b", false),
        (delete(), "new", true),
        (vec![put("d:new"), put("d:other")], "other", false),
        (delete(), "new", false),
    ];
    let last_checked_by_server = b'a' + cases.len() as u8 - 3;
    for (key, (steps, column, is_applied)) in (b'a'..).zip(cases) {
        let cells = [("a", "1"), ("b", "2"), ("empty", "")].into_iter();
        cluster.write(
            &table,
            [cells.fold(Put::new(&[key]), |put, (name, value)| {
                put.cell_at(b"d", name.as_bytes(), 1, value.as_bytes())
            })],
        );
        let edits = steps
            .into_iter()
            .map(|step| Edit { step, seen: SeenValues::default(), lens: None })
            .collect();
        let committed = cluster.block_on(async {
            let mut planner = Planner::new(&cluster.client);
            let plan = planner
                .plan(&RowDraft { table: table.clone(), key: vec![key], edits })
                .await
                .unwrap();
            let plans = [planner.require_unchanged(plan).await.unwrap()];
            let column = format!("d:{column}").parse().unwrap();
            let theirs = WriteStep::Put { column, value: b"theirs".into(), timestamp: None };
            let store = match key <= last_checked_by_server {
                true => RacingStore::new(&cluster.client, Some(theirs)),
                false => {
                    write_as_another_client(&cluster.client, &table, &[key], theirs).await;
                    RacingStore::new(&cluster.client, None)
                }
            };
            edit::commit(&store, &Journal::new(home.path(), ""), &plans, &|_| {}).await.unwrap()
        });
        let (name, left) = (char::from(key), cluster.contents(&table));
        match (&committed.outcomes[..], is_applied) {
            ([RowOutcome::Written(outcome)], true) => {
                assert!(
                    outcome.notices().next().is_none() && !left.contains(&format!("{name} d:a=1"))
                );
            }
            ([RowOutcome::Conflict], false) => assert!(!left.contains(&format!("{name} d:a=mine"))),
            (outcomes, _) => panic!("{name}: {outcomes:?}"),
        }
        assert!(left.contains(&format!("{name} d:{column}=theirs")), "{left:?}");
    }
}

#[test]
#[ignore = "slow: it needs the cluster to itself for twenty seconds"]
fn a_commit_that_is_killed_halfway_is_undone() {
    // This test runs alone, so that the write in flight at the kill ends before the undo reads.
    let cluster = cluster::exclusive();
    let table = cluster.create_numbered_table(900, &[]);
    let (spyhop, before) = (Program::for_cluster(&cluster.address()), cluster.contents(&table));
    let mut tui = spyhop.in_terminal(&["--table", table.as_str(), "--write"]);
    tui.expect("page 1")
        .send("c900\r")
        .expect("rows 1-900")
        .send(&"m".repeat(900))
        .expect("900 rows marked");
    tui.send("d\rw").expect("Write 900 rows").send("y");
    let marks = spyhop.home().join("journal/000001.marks");
    crate::support::eventually("a row is written", || marks.exists().then_some(()));
    let pid = rustix::process::Pid::from_raw(tui.child.process_id().unwrap() as i32).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
    tui.child.wait().unwrap();
    assert!((1..900).contains(&cluster.contents(&table).len()));

    let mut tui = spyhop.in_terminal(&["--table", table.as_str(), "--write"]);
    tui.expect("page 1")
        .send("u")
        .expect("unknown")
        .send("\r")
        .expect("+ d:n  0")
        .expect("TTL starts anew");
    tui.expect("? y/n").send("y").expect("Undid ");
    assert_eq!(cluster.contents(&table), before);
    spyhop.expect_exit("undo", 3, &["nothing to undo"]);
}

/// Runs commands on row `k`, each of which must succeed, and returns what the table then shows.
#[track_caller]
fn run_on_row(
    cluster: &TestCluster,
    spyhop: &Program,
    table: &TableName,
    lines: &[&str],
) -> String {
    for line in lines {
        let line = match line.starts_with("undo") {
            true => line.to_string(),
            false => line.replacen(' ', &format!(" {table} k "), 1),
        };
        spyhop.expect_exit(&line, 0, &[]);
    }
    cluster.contents(table).join(", ")
}

#[test]
fn a_chain_of_puts_and_deletes_is_undone_step_by_step_and_says_what_it_loses() {
    let cluster = cluster::shared();
    let (table, spyhop) = (cluster.create_table(&[]), Program::for_cluster(&cluster.address()));
    run_on_row(&cluster, &spyhop, &table, &["put e:a A", "delete e:a", "put e:a B", "delete e:a"]);
    spyhop.expect_exit(
        "undo",
        0,
        &["get new ones, and their TTL starts anew", "lose any cell tags"],
    );
    assert_eq!(cluster.contents(&table), ["k e:a=B"]);
    for shown in ["", "k e:a=A", ""] {
        assert_eq!(run_on_row(&cluster, &spyhop, &table, &["undo"]), shown);
    }
}

#[test]
fn a_value_that_is_still_stored_comes_back_with_its_timestamp() {
    let cluster = cluster::shared();
    let (table, spyhop) = (cluster.create_table(&[]), Program::for_cluster(&cluster.address()));
    let times = [7, 1_700_000_000_000, 4_000_000_000_000, i64::MAX - 1];
    for (index, time) in times.into_iter().enumerate() {
        cluster.write(&table, [Put::new(b"k").cell_at(b"e", &[b'a' + index as u8], time, b"old")]);
    }
    let before = spyhop.output(&format!("get {table} k"));
    run_on_row(
        &cluster,
        &spyhop,
        &table,
        &["put e:a new e:b new", "put e:c new --timestamp 4000000000000", "undo", "undo"],
    );
    assert_eq!(spyhop.output(&format!("get {table} k")), before);

    // A deleted value cannot keep its timestamp. But a timestamp that an application uses as a
    // small version number stays small.
    let shown = cluster.contents(&table).join(", ");
    assert_eq!(run_on_row(&cluster, &spyhop, &table, &["delete --whole-row", "undo"]), shown);
    assert_eq!(spyhop.json(&format!("get {table} k"))[0]["timestamp"], 8);
}

#[test]
fn another_clients_write_of_the_same_value_stays_after_an_unrelated_undo() {
    let cluster = cluster::shared();
    let (table, spyhop) = (cluster.create_table(&[]), Program::for_cluster(&cluster.address()));
    cluster.write(&table, [Put::new(b"k").cell(b"e", b"a", b"A")]);
    run_on_row(&cluster, &spyhop, &table, &["put e:a B"]);
    cluster.write(&table, [b"C", b"B"].map(|value| Put::new(b"k").cell(b"e", b"a", value)));
    run_on_row(&cluster, &spyhop, &table, &["put e:other x", "undo"]);
    for _ in 0..2 {
        spyhop.expect_exit("undo", 3, &["written to since"]);
        assert_eq!(cluster.contents(&table), ["k e:a=B"]);
        cluster.block_on(cluster.client.flush_table(&table)).unwrap();
    }
}

#[test]
fn a_write_that_lies_hidden_beneath_a_future_cell_is_not_taken_or_covered() {
    let cluster = cluster::shared();
    let (table, spyhop) = (cluster.create_table(&[]), Program::for_cluster(&cluster.address()));
    run_on_row(&cluster, &spyhop, &table, &["put e:a ahead --timestamp 4000000000000"]);
    cluster.write(&table, [Put::new(b"k").cell(b"e", b"a", b"theirs")]);
    spyhop.expect_exit("undo", 3, &["written to since"]);
    run_on_row(&cluster, &spyhop, &table, &["delete e:a"]);
    cluster.write(&table, [Put::new(b"k").cell(b"e", b"a", b"later")]);
    spyhop.expect_exit("undo", 3, &["written to since"]);
    assert_eq!(cluster.contents(&table), ["k e:a=later"]);

    run_on_row(&cluster, &spyhop, &table, &["delete e:a"]);
    cluster.write(&table, [spyhop::client::Delete::family_up_to(b"k", b"e", 4_000_000_000_000)]);
    spyhop.expect_exit("undo", 3, &["a delete in the future", "not undone"]);
}

#[test]
fn two_cells_of_a_mob_family_are_undone_after_a_flush() {
    let cluster = cluster::shared();
    let mob = FamilySchema::new("m", &[("IS_MOB", "true"), ("MOB_THRESHOLD", "0")]);
    let (table, spyhop) = (
        cluster.create_table_with(&[], |schema| schema.families.push(mob)),
        Program::for_cluster(&cluster.address()),
    );
    run_on_row(&cluster, &spyhop, &table, &["put m:a 1 m:b 2", "put m:a 3 m:b 4"]);
    for shown in ["k m:a=1, k m:b=2", ""] {
        cluster.block_on(cluster.client.flush_table(&table)).unwrap();
        assert_eq!(run_on_row(&cluster, &spyhop, &table, &["undo"]), shown);
    }
}

#[test]
fn an_undo_follows_its_table_through_a_split_but_not_into_another_of_its_name() {
    let cluster = cluster::shared();
    let spyhop = Program::for_cluster(&cluster.address());
    let table = "recreated".parse().unwrap();
    let admin = |line: &str| spyhop.expect_exit(&format!("admin {line} --yes"), 0, &[]);
    admin("create recreated d");
    run_on_row(&cluster, &spyhop, &table, &["put d:a 1", "delete --whole-row"]);
    ["split recreated --at m", "disable recreated", "enable recreated"].into_iter().for_each(admin);
    // A bare `undo` skips admin operations.
    assert_eq!(run_on_row(&cluster, &spyhop, &table, &["undo"]), "k d:a=1");

    for replace in [&["drop recreated", "create recreated d"][..], &["truncate recreated"]] {
        run_on_row(&cluster, &spyhop, &table, &["put d:a 2", "delete --whole-row"]);
        replace.iter().copied().for_each(admin);
        spyhop.expect_exit("undo", 3, &["another table named recreated"]);
        assert_eq!(cluster.contents(&table), [""; 0]);
    }
}

#[test]
fn a_bare_undo_takes_a_redo_back_and_four_at_once_take_four_entries() {
    let cluster = cluster::shared();
    let (table, spyhop) = (cluster.create_table(&[]), Program::for_cluster(&cluster.address()));
    let redone = ["put e:old 1", "put e:a 2", "undo", "undo 3"];
    assert_eq!(run_on_row(&cluster, &spyhop, &table, &redone), "k e:a=2, k e:old=1");
    assert_eq!(run_on_row(&cluster, &spyhop, &table, &["undo"]), "k e:old=1");

    run_on_row(&cluster, &spyhop, &table, &["put e:a 3", "put e:a 4", "delete e:a", "put e:b 5"]);
    let mut undone = std::thread::scope(|threads| {
        [(); 4]
            .map(|()| threads.spawn(|| spyhop.run("undo")))
            .map(|undo| undo.join().unwrap().stderr)
    });
    undone.sort();
    for (message, id) in undone.iter().zip(6..) {
        assert!(message.contains(&format!("undid 1 row of entry {id} ")), "{undone:?}");
    }
    assert_eq!(cluster.contents(&table), ["k e:old=1"]);
}

#[test]
fn a_journal_of_format_1_is_undone() {
    let cluster = cluster::shared();
    let (table, spyhop) = (cluster.create_table(&[]), Program::for_cluster(&cluster.address()));
    let now = jiff::Timestamp::now().as_millisecond();
    // The journal holds a put of B over A, a delete, and that delete's undo, which wrote B again
    // with a new timestamp.
    cluster.write(
        &table,
        [Put::new(b"k").cell_at(b"e", b"a", 100, b"A").cell_at(b"e", b"a", 200, b"B")],
    );
    cluster.write(&table, [spyhop::client::Delete::column_up_to(b"k", b"e", b"a", 200)]);
    cluster.write(&table, [Put::new(b"k").cell_at(b"e", b"a", 300, b"B")]);
    let [a, b] = [(100, "A"), (200, "B")]
        .map(|(time, value)| format!(r#"[{{"timestamp":{time},"value":"{value}"}}]"#));
    let put = r#"{"put":{"value":"B","timestamp":null,"clears":false}}"#;
    let (delete, restore) =
        (r#"{"delete":{"timestamps":[200],"and_older":true}}"#, format!(r#"{{"restore":{b}}}"#));
    let entries = [
        ("null", &*a, put, "written", "200"),
        ("null", &b, delete, "undone", "null"),
        ("2", "[]", &restore, "written", "300"),
    ];
    std::fs::create_dir(spyhop.home().join("journal")).unwrap();
    for (id, (undoes, before, change, mark, newest)) in (1..).zip(entries) {
        let cluster_id = cluster.client.cluster_id();
        let header = format!(
            r#"{{"version":1,"time_ms":{now},"cluster":"c","cluster_id":"{cluster_id}","table":"{table}","summary":"s","rows":1,"undoes":{undoes}}}"#
        );
        let row = format!(
            r#"{{"table":"{table}","row":"k","effects":[{{"column":{{"family":"e","qualifier":"a"}},"before":{before},"change":{change}}}]}}"#
        );
        spyhop.write_file(&format!("journal/00000{id}.jsonl"), format!("{header}\n{row}\n"));
        spyhop.write_file(
            &format!("journal/00000{id}.marks"),
            format!("{{\"row\":0,\"mark\":\"{mark}\",\"newest\":{newest}}}\n"),
        );
    }
    assert_eq!(run_on_row(&cluster, &spyhop, &table, &["undo 3"]), "");
    assert_eq!(run_on_row(&cluster, &spyhop, &table, &["undo 4"]), "k e:a=B");
    assert_eq!(run_on_row(&cluster, &spyhop, &table, &["undo 1"]), "k e:a=A");
}

#[test]
fn the_tui_undoes_only_the_rows_that_its_review_showed_as_ready() {
    let cluster = cluster::shared();
    let (table, spyhop) =
        (cluster.create_numbered_table(2, &[]), Program::for_cluster(&cluster.address()));
    let mut tui = spyhop.in_terminal(&["--table", table.as_str(), "--write"]);
    tui.expect("▌r000")
        .send("mm")
        .expect("2 rows marked")
        .send("d\rw")
        .expect("Write 2 rows")
        .send("y");
    tui.expect("Wrote and read back");
    cluster.write(&table, [Put::new(b"r001").cell(b"d", b"n", b"theirs")]);
    tui.send("u")
        .expect("  written ")
        .send("\r")
        .expect("1 changed row will be left alone")
        .expect("Undo 1 row on");
    // The second row could now be undone too, but the user has not seen that.
    cluster.write(&table, [spyhop::client::Delete::column(b"r001", b"d", b"n")]);
    tui.send("y").expect_gone("Undo of entry").expect("Undid 1 row of entry 1");
    assert_eq!(cluster.contents(&table), ["r000 d:n=0"]);
}

#[test]
fn an_undo_is_right_where_deleted_versions_count() {
    let cluster = cluster::shared();
    let spyhop = Program::for_cluster(&cluster.address());
    for versions in ["1", "2"] {
        let family =
            FamilySchema::new("n", &[("NEW_VERSION_BEHAVIOR", "true"), ("VERSIONS", versions)]);
        let table = cluster.create_table_with(&[], |schema| schema.families.push(family));
        run_on_row(
            &cluster,
            &spyhop,
            &table,
            &["put n:a A", "put n:a B", "delete n:a", "put n:a C", "put n:a D", "put n:a E"],
        );
        for shown in ["k n:a=D", "k n:a=C", "", "k n:a=B", "k n:a=A", ""] {
            assert_eq!(run_on_row(&cluster, &spyhop, &table, &["undo"]), shown, "{versions}");
            if shown.ends_with('B') {
                cluster.block_on(cluster.client.flush_table(&table)).unwrap();
            }
        }
    }
}

#[test]
fn an_expired_version_neither_spoils_an_undo_nor_passes_for_another_clients() {
    let cluster = cluster::shared();
    let family = FamilySchema::new("t", &[("TTL", "86400"), ("VERSIONS", "3")]);
    let (table, spyhop) = (
        cluster.create_table_with(&[], |schema| schema.families.push(family)),
        Program::for_cluster(&cluster.address()),
    );
    cluster.write(&table, [Put::new(b"k").cell_at(b"t", b"a", 1_500_000_000_000, b"expired")]);
    spyhop.output(&format!("put {table} k t:a new"));
    assert_eq!(run_on_row(&cluster, &spyhop, &table, &["undo"]), "");

    // This version expires between the put and the undo.
    let soon_expired = jiff::Timestamp::now().as_millisecond() - 86_400_000 + 10_000;
    cluster.write(&table, [Put::new(b"k").cell_at(b"t", b"b", soon_expired, b"old")]);
    spyhop.output(&format!("put {table} k t:b new"));
    crate::support::eventually("it has expired", || {
        (versions(&cluster, &table) == "k b=new").then_some(())
    });
    assert_eq!(run_on_row(&cluster, &spyhop, &table, &["undo"]), "k t:b=old");
}
