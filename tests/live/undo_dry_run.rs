//! `spyhop undo --dry-run`.

use spyhop::client::Put;

use crate::support::cluster;
use crate::support::program::Program;
use crate::undo::versions;

#[test]
fn a_dry_run_says_what_an_undo_would_do_and_writes_nothing() {
    let cluster = cluster::shared();
    let table = cluster.create_numbered_table(3, &[]);
    let spyhop = Program::for_cluster(&cluster.address());
    spyhop.expect_exit(&format!("delete-rows {table} --prefix r --yes"), 0, &[]);
    cluster.write(&table, [Put::new(b"r001").cell(b"d", b"n", b"theirs")]);
    let before = versions(&cluster, &table);

    let plan = spyhop.output("undo --dry-run");
    for text in [
        "Undo entry 1, with 3 rows",
        "row r001 has been written to since",
        "undo 2 rows and leave 1 row alone",
    ] {
        assert!(plan.contains(text), "{text} in {plan}");
    }
    let record = &spyhop.json("undo --dry-run")[0];
    assert_eq!((&record["state"], &record["id"]), (&"planned".into(), &1.into()));
    assert_eq!((versions(&cluster, &table), spyhop.json("undo --list").len()), (before, 1));

    spyhop.expect_exit("undo", 3, &["undid 2 rows", "1 row of entry 1 not undone"]);
    spyhop.output(&format!("put {table} k d:n v"));
    spyhop.expect_exit("undo 3", 0, &["undid 1 row"]);
    spyhop.expect_exit("undo 3 --dry-run", 3, &["entry 3 is undone"]);
}

#[test]
fn a_dry_run_reads_every_part_of_a_long_entry_and_takes_no_own_write_for_a_conflict() {
    let cluster = cluster::shared();
    let (spyhop, table) = (Program::for_cluster(&cluster.address()), cluster.create_table(&[]));
    // A script begins a new part before it writes a cell again.
    let keys = (0..13).map(|number| format!("r{number}")).chain(["k".into(), "k".into()]);
    let puts =
        keys.enumerate().map(|(value, key)| format!("put '{table}', '{key}', 'd:n', '{value}'\n"));
    spyhop.write_file("script.rb", String::from_iter(puts));
    spyhop.expect_exit(&format!("shell {}", spyhop.home().join("script.rb").display()), 0, &[]);
    let theirs = |number| Put::new(format!("r{number}").as_bytes()).cell(b"d", b"n", b"theirs");
    cluster.write(&table, (0..12).map(theirs));

    let plan = spyhop.output("undo --dry-run");
    for text in ["and 2 other rows", "undo 2 rows and leave 12 rows alone", "1 earlier change"] {
        assert!(plan.contains(text), "{text} in {plan}");
    }
    spyhop.expect_exit("undo", 3, &["12 rows of entry 1 not undone"]);
}
