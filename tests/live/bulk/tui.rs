//! The jobs on many rows, started from the TUI on its current query.

use spyhop::client::{Put, TableName};

use super::{create_versioned_table, keys, versions};
use crate::support::cluster;
use crate::support::program::Program;

#[test]
fn a_query_is_copied_compared_repaired_deleted_and_undone() {
    let cluster = cluster::shared();
    let (spyhop, a) =
        (Program::for_cluster(&cluster.address()), create_versioned_table(&cluster, 40, &["r015"]));
    let b: TableName = format!("{a}_copy").parse().unwrap();
    let mut tui = spyhop.in_terminal(&[]);
    tui.expect("3 servers").send(&format!(":query table {a} r01*\r")).expect("r019");
    tui.send(&format!(":copy {b}\r")).expect("keys that start with r01").expect("only the plan");
    tui.send(":write\r").expect("Go ahead?").send("y").expect("Copied 10 rows");
    assert_eq!(
        versions(&spyhop, &b),
        spyhop.output(&format!("scan {a} --prefix r01 --versions 9"))
    );

    cluster.write(&b, [Put::new(b"r012").cell_at(b"d", b"n", 20, b"damaged")]);
    tui.send(&format!(":diff {b} --settle 0\r")).expect("differ in 1 column");
    tui.send(":result\r").expect("damaged").send("G\r").expect_gone("damaged").expect_gone("r019");
    tui.send(&format!(":diff {b} --settle 0 --repair\r")).expect(&format!("Type {b} to go ahead"));
    tui.send(&format!("{b}\r")).expect("Repaired 1 column");

    tui.send(":query r*\r")
        .expect("r000")
        .send(":delete-rows --rate 100\r")
        .expect("Delete 40 rows")
        .expect("to go ahead");
    tui.send(&format!("{a}\r")).expect("Deleted 40 rows");
    assert_eq!(keys(&spyhop, &a), "");
    // The pane reads its rows again, and keeps its query.
    tui.expect_gone("r000").expect("r*").expect_gone(":result has the details");
    tui.send(&format!(":query table {a}\r:delete-rows\r"))
        .expect("no rows are chosen")
        .send("q")
        .expect_gone("no rows are chosen");
    tui.send(":undo\r")
        .expect("and 39 more")
        .send("\r")
        .expect("with 40 rows")
        .expect("Go ahead?")
        .send("y")
        .expect("Undid entry");
    assert_eq!(spyhop.output(&format!("count {a}")), "40\n");
}

#[test]
fn an_import_is_cancelled_and_the_command_resumes_it() {
    let cluster = cluster::shared();
    let (spyhop, table) = (Program::for_cluster(&cluster.address()), cluster.create_table(&[]));
    let file = spyhop.write_file(
        "rows.tsv",
        String::from_iter((0..5000).map(|n| format!("r{n}\td:n\t5\t{n}\n"))),
    );
    let mut tui = spyhop.in_terminal(&["--write"]);
    tui.expect("3 servers")
        .send(&format!(":scan {table}\r:import {file} --rate 50\r"))
        .expect("to go ahead");
    tui.send(&format!("{table}\r")).expect("rows written; :cancel stops");
    tui.send(":cancel\r").expect("interrupted; wrote");
    tui.send(&format!(":import {file} --rate 50 --resume\r")).expect("to go ahead");
    tui.send(&format!("{table}\r")).expect("rows written; :cancel stops");
    tui.send(":lock\r").expect_gone(":cancel stops").expect("interrupted; wrote");
    spyhop.expect_exit(
        &format!("import {table} {file} --resume"),
        0,
        &["from the checkpoint", "wrote 5,000 cells"],
    );
    assert_eq!(spyhop.output(&format!("count {table}")), "5000\n");
}
