//! `spyhop delete-rows`.

use spyhop::client::Put;

use super::{create_versioned_table, keys, run, run_line, undo, versions};
use crate::support::cluster;
use crate::support::program::Program;

#[test]
fn each_kind_of_selection_deletes_whole_rows_and_no_others() {
    let cluster = cluster::shared();
    let spyhop = Program::for_cluster(&cluster.address());
    let file =
        spyhop.write_file("keys.txt", "\u{FEFF}r005\r\nr00\\x31\r\nr00\r\nr005\r\n\r\nabsent\r\n");
    let either = "SingleColumnValueFilter('d', 'n', =, 'binary:2', true, true) OR SingleColumnValueFilter('e', 'odd', =, 'binary:y', true, true)";
    for (flags, left) in [
        (&["--prefix", "r00"][..], "bare"),
        (&["--start", "r001", "--stop", "r004"], "bare r000 r004 r005"),
        (&["--where", "e:odd = y"], "bare r000 r002 r004"),
        (&["--where", "r002.. d:n != '4'"], "bare r000 r001 r004"),
        (&["--filter", either], "bare r000 r004"),
        (
            &["--filter", "SingleColumnValueFilter('e', 'odd', =, 'binary:n', false, true)"],
            "r001 r003 r005",
        ),
        (&["--keys", &file], "bare r000 r002 r003 r004"),
    ] {
        let table = create_versioned_table(&cluster, 6, &["r003"]);
        cluster.write(&table, [Put::new(b"bare").cell(b"d", b"x", b"")]);
        let values = || {
            spyhop
                .output(&format!("scan {table} --versions 9 -o csv"))
                .lines()
                .map(|line| line.rsplit_once(',').unwrap().1.to_owned())
                .collect::<Vec<_>>()
        };
        let before = values();
        let deleted = run(
            &spyhop,
            &[&["delete-rows", table.as_str(), "--yes"], flags].concat(),
            0,
            &["read each back"],
        );
        assert_eq!(keys(&spyhop, &table), left, "{flags:?}");
        undo(&spyhop, &deleted);
        assert_eq!(values(), before, "{flags:?}");
    }
}

#[test]
fn a_selection_that_may_take_more_than_is_meant_deletes_nothing() {
    let cluster = cluster::shared();
    let (spyhop, table) =
        (Program::for_cluster(&cluster.address()), create_versioned_table(&cluster, 3, &[]));
    let (before, empty) = (versions(&spyhop, &table), spyhop.write_file("none.txt", "\n"));
    for (flags, cause) in [
        (&[][..], "no rows are chosen"),
        (&["--prefix", ""], "--prefix is empty"),
        (&["--start", "", "--stop", "r001"], "--start is empty"),
        (&["--prefix", "r", "--where", " "], "--where is empty"),
        (&["--where", "*"], "no rows are chosen"),
        (&["--where", "r* e:odd y"], "one more row key"),
        (&["--where", "* e:odd=y"], "is empty"),
        (&["--keys", &empty], "no key"),
        (&["--prefix", "r", "--column", "d"], "cannot choose columns"),
        (&["--prefix", "r", "--time-range", "..15"], "a range of time"),
        (&["--prefix", "r", "--limit", "1"], "a limit"),
        (&["--where", "r* columns d:n"], "cannot choose columns"),
        (&["--where", "table other r*"], "other table"),
        (&["--where", "d:n > 1"], "has no lens"),
        (&["--filter", "QualifierFilter(=, 'binary:n')"], "chooses cells"),
        (&["--filter", "SingleColumnValueFilter('d', 'x', =, 'binary:1')"], "rows without d:x"),
    ] {
        for last in ["--yes", "--dry-run"] {
            run(&spyhop, &[&["delete-rows", table.as_str(), last], flags].concat(), 2, &[cause]);
        }
    }
    let mistyped = "SingleColumnValueFilter('x', 'n', =, 'binary:1', false, true)";
    run(&spyhop, &["delete-rows", table.as_str(), "--yes", "--filter", mistyped], 1, &["family"]);
    run_line(
        &spyhop,
        &format!("delete-rows {table} --prefix r"),
        2,
        &["Delete 3 rows", "r002  d:n=2", "--yes"],
    );
    run_line(
        &spyhop,
        &format!("delete-rows {table} --prefix r --dry-run --yes"),
        0,
        &["Delete 3 rows"],
    );
    run_line(&spyhop, &format!("delete-rows {table} --prefix s"), 0, &["nothing was deleted"]);
    assert_eq!(versions(&spyhop, &table), before);
}

#[test]
fn a_row_that_is_written_to_after_the_count_is_left_alone() {
    let cluster = cluster::shared();
    let (spyhop, table) =
        (Program::for_cluster(&cluster.address()), create_versioned_table(&cluster, 4, &[]));
    let mut terminal = spyhop.in_terminal(&["delete-rows", table.as_str(), "--prefix", "r"]);
    terminal.expect("Delete 4 rows").expect("to go ahead");
    // The first keeps its timestamp, and the second has an older one than the row.
    let writes = [
        Put::new(b"r001").cell_at(b"d", b"n", 20, b"x"),
        Put::new(b"r002").cell_at(b"d", b"x", 1, b""),
        Put::new(b"r009").cell(b"d", b"n", b"new"),
    ];
    cluster.write(&table, writes);
    terminal
        .send(&format!("{table}\r"))
        .expect("row r001 was written to")
        .expect("row r002")
        .expect("left 2 rows alone");
    assert_eq!(keys(&spyhop, &table), "r001 r002 r009");
    assert_eq!(spyhop.output(&format!("get {table} r001 r002")).lines().count(), 5);
}

#[test]
fn under_constant_writes_a_row_is_deleted_whole_or_not_at_all() {
    let cluster = cluster::shared();
    let (spyhop, table) = (
        Program::for_cluster(&cluster.address()),
        create_versioned_table(&cluster, 900, &["r450"]),
    );
    let writes = crate::support::load::repeat(&cluster, &table, 2, async |client, table, _| {
        // The write succeeds only in a row that has not been deleted.
        let (key, is_there) = (
            cluster::key(fastrand::usize(..900)),
            spyhop::client::Condition::equals(b"e", b"odd", b"y"),
        );
        client
            .apply(&table, Some(&is_there), &[Put::new(&key).cell(b"d", b"late", b"").into()])
            .await
            .unwrap();
    });
    let result = run_line(
        &spyhop,
        &format!("delete-rows {table} --prefix r --yes --rate 3000"),
        4,
        &["left alone"],
    );
    drop(writes);
    let left = cluster.contents(&table);
    let count = |column: &str| left.iter().filter(|cell| cell.contains(column)).count();
    assert_eq!([count("d:n="), count("e:odd=y")], [count("d:late"); 2]);
    assert_eq!(result.stderr.matches("is left alone").count() - 1, count("d:late"));
}

#[test]
fn a_cell_in_the_future_is_deleted_without_hiding_later_writes() {
    let cluster = cluster::shared();
    let (spyhop, table) =
        (Program::for_cluster(&cluster.address()), create_versioned_table(&cluster, 1, &[]));
    // The family keeps fewer versions, so each delete uncovers another one.
    let future = |age| Put::new(b"r000").cell_at(b"d", b"n", i64::MAX - age, b"future");
    cluster.write(&table, (5..30).map(future));
    run_line(&spyhop, &format!("delete-rows {table} --prefix r --yes"), 0, &["Deleted 1 row"]);
    cluster.write(&table, [Put::new(b"r000").cell(b"d", b"n", b"later")]);
    assert_eq!(cluster.contents(&table), ["r000 d:n=later"]);
}
