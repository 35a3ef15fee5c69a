//! `spyhop delete-rows --erase`.

use spyhop::client::{Delete, Put};

use super::{create_versioned_table, files_holding, keys, run, run_line};
use crate::support::cluster;
use crate::support::program::Program;

#[test]
fn an_erasure_leaves_nothing_in_the_table_or_on_this_machine() {
    let cluster = cluster::shared();
    let (spyhop, table) = (
        Program::for_cluster(&cluster.address()),
        create_versioned_table(&cluster, 2, &["cust-7-c"]),
    );
    let other = cluster.create_table(&[]);
    for line in [
        format!("put {table} cust-7-gone d:name Ann-secret"),
        format!("delete {table} cust-7-gone --whole-row"),
        format!("admin flush {table}"),
        format!("admin compact {table} --major"),
        format!("put {table} cust-7-a d:name Ann-secret"),
        format!("put {table} cust-7-d d:name Ann-secret"),
        format!("delete {table} cust-7-d --whole-row"),
        format!("increment {table} cust-7-a e:visits 1"),
        format!("put {other} cust-7-a d:name elsewhere"),
        format!("admin snapshot {table} {table}-nightly"),
    ] {
        run_line(&spyhop, &line, 0, &[]);
    }
    let script = format!(
        "put '{table}', 'cust-7-b', 'd:name', 'Ann-secret'\nput '{table}', 'r000', 'd:name', 'Bob'\n"
    );
    run(&spyhop, &["shell", "-e", &script], 0, &[]);
    spyhop.write_file("shell_history", &script);
    spyhop.write_file(
        "queries.toml",
        "version = 1\nqueries = ['cust-7-a', 'r0* limit 5', 'cust-7-*', 'cust-*']",
    );

    let texts = [
        "Erase 3 rows",
        "1 row deleted before",
        "cannot be undone",
        "Erased 3 rows",
        "2 saved queries",
        "The data may stay in snapshots: ",
        "-nightly",
        "write-ahead logs",
        "archived files",
    ];
    run_line(&spyhop, &format!("delete-rows {table} --prefix cust-7- --erase --yes"), 0, &texts);
    assert_eq!(spyhop.output(&format!("scan {table} --prefix cust --raw --versions 99")), "");
    assert_eq!(files_holding(&spyhop, "Ann-secret"), [""; 0]);
    for (key, files) in [
        ("cust-7-a", 1),
        ("cust-7-b", 0),
        ("cust-7-d", 0),
        ("cust-7-gone", 0),
        ("'Bob'", 1),
        ("r0* limit", 1),
        ("cust-*", 1),
    ] {
        assert_eq!(
            files_holding(&spyhop, key).len(),
            files,
            "{key}: {:?}",
            files_holding(&spyhop, key)
        );
    }
    // The other rows of an entry can still be undone, and the erased ones do not come back.
    for undone in ["undid 1 row", "cust-7-a"] {
        let refusal = run_line(&spyhop, "undo", 3, &["without a journal came last: Erase 3 rows"]);
        run_line(
            &spyhop,
            &refusal.stderr.split('`').nth(1).unwrap().replace("spyhop ", ""),
            0,
            &[undone],
        );
    }
    run_line(&spyhop, "undo", 3, &["nothing to undo"]);
    assert_eq!((keys(&spyhop, &table), keys(&spyhop, &other)), ("r000 r001".into(), String::new()));
}

#[test]
fn a_restore_or_clone_warns_that_it_brings_erased_rows_back() {
    let cluster = cluster::shared();
    let (spyhop, table) =
        (Program::for_cluster(&cluster.address()), cluster.create_numbered_table(3, &[]));
    let warns = |snapshot: &str| {
        [format!("restore {table}-{snapshot}"), format!("clone {table}-{snapshot} {table}_clone")]
            .map(|line| spyhop.output(&format!("admin {line} --dry-run")).contains("erased again"))
    };
    run_line(&spyhop, &format!("admin snapshot {table} {table}-early"), 0, &[]);
    run_line(&spyhop, &format!("delete-rows {table} --prefix r000 --yes"), 0, &[]);
    assert_eq!(warns("early"), [false; 2]);

    run_line(&spyhop, &format!("delete-rows {table} --prefix r001 --erase --yes"), 0, &[]);
    run_line(&spyhop, &format!("admin snapshot {table} {table}-late"), 0, &[]);
    assert_eq!((warns("early"), warns("late")), ([true; 2], [false; 2]));
    // The last line of each script can be planned only from what the lines before it would leave.
    for (last_line, count) in [
        (format!("restore_snapshot '{table}-early'"), 1),
        (format!("clone_snapshot '{table}-early', '{table}'"), 1),
        (format!("clone_snapshot '{table}-late', '{table}'"), 0),
        (format!("clone_snapshot '{table}-new', '{table}'"), 0),
    ] {
        let script = format!(
            "snapshot '{table}', '{table}-new'; disable '{table}'; drop '{table}'; {last_line}"
        );
        let plan = run(&spyhop, &["shell", "--dry-run", "-e", &script], 0, &[]).stdout;
        assert_eq!(plan.matches("erased again").count(), count, "{plan}");
    }
    for words in [
        ["shell", "-e", &format!("clone_snapshot '{table}-early', '{table}_clone'")].as_slice(),
        &["admin", "clone", &format!("{table}-early"), &format!("{table}_second_clone")],
        &["admin", "restore", &format!("{table}-early"), "--yes"],
    ] {
        let said = run(&spyhop, words, 0, &[]).stderr;
        assert_eq!(said.matches("erased again").count(), 1, "{words:?}: {said}");
    }
    let names = format!("{table}-late, {table}-early");
    run_line(&spyhop, &format!("admin restore {table} --dry-run"), 1, &["is a table", &names]);
}

#[test]
fn a_condition_takes_deleted_rows_but_no_row_that_only_used_to_match() {
    let cluster = cluster::shared();
    let (spyhop, table) = (Program::for_cluster(&cluster.address()), cluster.create_table(&[]));
    let owned = |key: &[u8], time, owner: &[u8]| Put::new(key).cell_at(b"d", b"owner", time, owner);
    cluster.write(
        &table,
        [
            owned(b"a", 1, b"ann"),
            owned(b"b", 1, b"ann"),
            owned(b"c", 1, b"ann"),
            owned(b"c", 2, b"bob"),
            owned(b"d", 1, b"bob"),
        ],
    );
    cluster.write(&table, [Delete::column_up_to(b"b", b"d", b"owner", 5)]);
    run_line(
        &spyhop,
        &format!("delete-rows {table} --where d:owner=ann --erase --yes"),
        0,
        &["Erased 2 rows", "b  (deleted before)"],
    );
    assert_eq!(
        spyhop.output(&format!("scan {table} --raw")),
        "c\td:owner\t2\tbob\tPut\nd\td:owner\t1\tbob\tPut\n"
    );
}

#[test]
fn an_erasure_by_condition_names_the_rows_that_only_the_journal_has() {
    let cluster = cluster::shared();
    let (spyhop, table) = (Program::for_cluster(&cluster.address()), cluster.create_table(&[]));
    for line in [
        format!("put {table} gone d:owner ann-secret"),
        format!("put {table} kept d:owner bob"),
        format!("delete {table} gone --whole-row"),
        format!("admin flush {table}"),
        format!("admin compact {table} --major"),
    ] {
        run_line(&spyhop, &line, 0, &[]);
    }
    let texts =
        ["only the journal still has stays there", "1 row that no read shows now: gone. An"];
    let by_condition = format!("delete-rows {table} --where d:owner=ann-secret --erase --yes");
    run_line(&spyhop, &by_condition, 0, &texts);
    assert!(!files_holding(&spyhop, "ann-secret").is_empty());
    run_line(&spyhop, &format!("delete-rows {table} --prefix gone --erase --yes"), 0, &[]);
    assert_eq!(files_holding(&spyhop, "ann-secret"), [""; 0]);
}

#[test]
fn an_erasure_that_a_raw_scan_contradicts_is_not_called_erased() {
    let cluster = cluster::shared();
    let spyhop = Program::for_cluster(&cluster.address());
    let keeping = cluster.create_table_with(&[], |schema| {
        schema.families[0].settings.insert("KEEP_DELETED_CELLS".into(), "TRUE".into());
    });
    cluster.write(&keeping, [Put::new(b"k").cell(b"d", b"a", b"v")]);
    let file = spyhop.write_file("keys", "k\n");
    let result = run_line(
        &spyhop,
        &format!("delete-rows {keeping} --keys {file} --erase --yes"),
        4,
        &["still shows", &format!("alter {keeping} --family d --set KEEP_DELETED_CELLS=FALSE")],
    );
    assert!(!format!("{result:?}").to_lowercase().contains("erased"), "{result:?}");
    run_line(
        &spyhop,
        &format!("admin alter {keeping} --family d --set KEEP_DELETED_CELLS=FALSE --yes"),
        0,
        &[],
    );
    run_line(
        &spyhop,
        &format!("delete-rows {keeping} --keys {file} --erase --yes"),
        0,
        &["Erased 1 row"],
    );
    assert!(files_holding(&spyhop, "sent_up_to").is_empty());

    let table = cluster.create_numbered_table(2, &[]);
    let file = spyhop.write_file("keys", "r000,Ann\nr001,Bob\n");
    let texts =
        ["2 keys of those given: r000,Ann, r001,Bob", &format!("No row of {table} is selected")];
    run_line(&spyhop, &format!("delete-rows {table} --keys {file} --erase --yes"), 0, &texts);
    let mut terminal =
        spyhop.in_terminal(&["delete-rows", table.as_str(), "--prefix", "r", "--erase"]);
    terminal.expect("to go ahead");
    cluster.write(&table, [Put::new(b"r001").cell(b"d", b"n", b"again")]);
    terminal.send(&format!("{table}\r")).expect("not complete: it has left 1 row alone");
    assert!(!terminal.text().to_lowercase().contains("erased"));
    assert_eq!(keys(&spyhop, &table), "r001");
}
