//! `spyhop diff`, and its repair.

use spyhop::client::{Delete, Put, TableName};

use super::{create_versioned_table, keys, run_line, undo, versions};
use crate::support::cluster::{self, TestCluster};
use crate::support::program::Program;

/// Runs a diff, and returns each difference as `row column kind`, with the repair's outcome if there is one.
#[track_caller]
fn diff(spyhop: &Program, line: &str, status: i32) -> Vec<String> {
    let result = run_line(spyhop, &format!("diff {line} --settle 0 -o jsonl"), status, &[]);
    let describe = |line: &str| {
        let record: serde_json::Value = serde_json::from_str(line).unwrap();
        let [row, family, qualifier, kind, repair] =
            ["row", "family", "qualifier", "kind", "repair"]
                .map(|name| record[name].as_str().unwrap_or_default());
        format!("{row} {family}:{qualifier} {kind} {repair}").trim_end().to_owned()
    };
    result.stdout.lines().map(describe).collect()
}

/// Returns two tables that are split differently, and differ in one way in each of some rows.
fn create_damaged_pair(cluster: &TestCluster) -> (TableName, TableName) {
    let (a, b) = (
        create_versioned_table(cluster, 30, &["r010", "r020"]),
        create_versioned_table(cluster, 30, &["r003", "r0041", "r025"]),
    );
    let put = |key: &[u8], time, value: &[u8]| Put::new(key).cell_at(b"d", b"n", time, value);
    cluster.write(
        &a,
        [
            put(b"a", 5, b"first"),
            put(b"r004", 30, b"newer"),
            put(b"r012", 30, b"12"),
            put(b"r013", 15, b"between"),
        ],
    );
    cluster.write(
        &b,
        [put(b"r005", 20, b"damaged"), put(b"r021", 30, b"newer"), put(b"z\xFF", 5, b"last")],
    );
    cluster.write(&b, [Delete::column_up_to(b"r022", b"e", b"odd", 30)]);
    (a, b)
}

#[test]
fn only_the_newest_values_count_unless_more_is_asked_for() {
    let cluster = cluster::shared();
    let (spyhop, (a, b)) =
        (Program::for_cluster(&cluster.address()), create_damaged_pair(&cluster));
    let newest = [
        "a d:n only_a",
        "r004 d:n differs",
        "r005 d:n differs",
        "r021 d:n differs",
        "r022 e:odd only_a",
        r"z\xFF d:n only_b",
    ];
    assert_eq!(diff(&spyhop, &format!("{a} {b}"), 3), newest);
    assert!(diff(&spyhop, &format!("{a} {b} --prefix r01"), 0).is_empty());
    assert_eq!(
        diff(&spyhop, &format!("{a} {b} --prefix r01 --timestamps"), 3),
        ["r012 d:n differs"]
    );
    assert_eq!(
        diff(&spyhop, &format!("{a} {b} --prefix r01 --versions 3"), 3),
        ["r012 d:n differs", "r013 d:n differs"]
    );
    assert_eq!(diff(&spyhop, &format!("{a} {b} --column e"), 3), ["r022 e:odd only_a"]);
    // The condition takes the row in only one table, which must not make its other columns differ.
    assert_eq!(
        diff(&spyhop, &format!("{a} {b} --where d:n=newer"), 3),
        ["r004 d:n differs", "r021 d:n differs"]
    );
    let narrow = cluster.create_table_with(&[], |schema| drop(schema.families.pop()));
    assert_eq!(
        diff(&spyhop, &format!("{a} {narrow} --prefix r001"), 3),
        ["r001 d:n only_a", "r001 e:odd only_a"]
    );
    run_line(&spyhop, &format!("diff {a} {narrow} --repair --yes"), 1, &["has no family e"]);
    let short = create_versioned_table(&cluster, 2, &[]);
    assert_eq!(diff(&spyhop, &format!("{short} {a} --prefix r00 --limit 3"), 3).len(), 16);
    run_line(&spyhop, &format!("diff {a} {b} --filter KeyOnlyFilter()"), 2, &["look empty"]);
    run_line(&spyhop, &format!("diff {a} {a}"), 2, &["same table"]);
    run_line(&spyhop, &format!("diff {a} nowhere"), 1, &["does not exist"]);
}

#[test]
fn rows_that_are_wider_than_a_reply_are_compared_column_by_column() {
    let cluster = cluster::shared();
    let spyhop = Program::for_cluster(&cluster.address());
    let [a, b] = [(0, 900), (1, 1)].map(|(first, time)| {
        let table = cluster.create_table(&[]);
        let value = |n| vec![u8::from(n == 700 && first == 1); 9000];
        let wide = (first..800).fold(Put::new(b"wide"), |put, n| {
            put.cell_at(b"d", format!("{n:03}").as_bytes(), time, &value(n))
        });
        cluster.write(&table, [wide, Put::new(b"x").cell(b"d", b"a", b"same")]);
        table
    });
    assert_eq!(diff(&spyhop, &format!("{a} {b}"), 3), ["wide d:000 only_a", "wide d:700 differs"]);
    run_line(
        &spyhop,
        &format!("diff {a} {b} --repair --yes --settle 0"),
        0,
        &["In 2 rows", "Repaired 2 columns"],
    );
    let deleted =
        run_line(&spyhop, &format!("delete-rows {b} --prefix w --yes"), 0, &["Deleted 1 row"]);
    assert_eq!(keys(&spyhop, &b), "x");
    undo(&spyhop, &deleted);
    assert!(diff(&spyhop, &format!("{a} {b}"), 0).is_empty());
}

#[test]
fn a_write_that_arrives_while_the_diff_waits_is_no_difference() {
    let cluster = cluster::shared();
    let spyhop = Program::for_cluster(&cluster.address());
    let (a, b) = (cluster.create_numbered_table(5, &[]), cluster.create_numbered_table(3, &[]));
    let mut terminal = spyhop.in_terminal(&["diff", a.as_str(), b.as_str(), "--settle", "6s"]);
    terminal.expect("rows compared");
    cluster.write(&b, [Put::new(b"r003").cell(b"d", b"n", b"3")]);
    terminal.expect("differ in 1 column").expect("r004");
    assert!(!terminal.text().contains("r003"));
}

#[test]
fn a_repair_says_what_prevents_it_and_deletes_only_when_asked() {
    let cluster = cluster::shared();
    let (spyhop, (a, b)) =
        (Program::for_cluster(&cluster.address()), create_damaged_pair(&cluster));
    let (source, before) = (versions(&spyhop, &a), versions(&spyhop, &b));
    run_line(
        &spyhop,
        &format!("diff {a} {b} --repair"),
        2,
        &["differ in 6 columns", "can take it back", "--yes"],
    );
    run_line(&spyhop, &format!("diff {a} {b} --delete --yes"), 2, &["--repair"]);
    run_line(
        &spyhop,
        &format!("diff {a} {b} --repair --delete --dry-run"),
        0,
        &["are deleted", r"in the rows z\xFF."],
    );
    let empty = cluster.create_table(&[]);
    run_line(
        &spyhop,
        &format!("diff {empty} {b} --repair --delete --dry-run"),
        0,
        &["r004 and 26 more", "loses all of its own"],
    );
    run_line(&spyhop, &format!("diff {a} {b} --prefix q"), 0, &["nothing was compared"]);
    assert_eq!(versions(&spyhop, &b), before);

    let blocked = ["r021 d:n differs newer_cell", "r022 e:odd only_a hidden"];
    let repaired =
        ["a d:n only_a repaired", "r004 d:n differs repaired", "r005 d:n differs repaired"];
    assert_eq!(
        diff(&spyhop, &format!("{a} {b} --repair --yes"), 3),
        [&repaired[..], &blocked, &[r"z\xFF d:n only_b kept"]].concat()
    );
    assert_eq!(spyhop.output(&format!("get {b} r004 --column d")), "r004\td:n\t30\tnewer\n");
    run_line(&spyhop, "undo", 0, &["undid 3 rows"]);
    assert_eq!(versions(&spyhop, &b), before);

    let line = format!("diff {a} {b} --start r023 --repair --delete --yes --settle 0");
    let deleted = run_line(&spyhop, &line, 0, &["Repaired 1 column"]);
    assert!(keys(&spyhop, &b).ends_with("r029"));
    run_line(&spyhop, line.trim_end_matches(" --yes --settle 0"), 0, &["nothing was repaired"]);
    undo(&spyhop, &deleted);
    assert!(keys(&spyhop, &b).ends_with(r"z\xFF"));
    assert_eq!(versions(&spyhop, &a), source);
}
