//! The jobs on many rows: on every version, between two clusters, and on the production sandbox.

use crate::cluster::Cluster;
use crate::operations::assert_admin_done;
use crate::support::program::Program;

fn versions(spyhop: &Program, table: &str) -> String {
    spyhop.output(&format!("scan {table} --versions 9"))
}

#[track_caller]
fn expect_done(spyhop: &Program, line: &str, start: &str) {
    let result = spyhop.run(line);
    assert!(result.status == 0 && result.stdout.starts_with(start), "{line}: {result:?}");
}

pub fn on_every_version(spyhop: &Program) {
    let cells = "a\td:n\t2\tnew\na\td:n\t1\told\nb\td:n\t1\tx\nc\td:n\t1\tx\nd\td:n\t1\ty\n";
    assert_admin_done(spyhop, "create bulk_a d --set VERSIONS=3 --split c");
    spyhop.expect_exit(&format!("import bulk_a {}", spyhop.write_file("bulk.tsv", cells)), 0, &[]);
    expect_done(spyhop, "copy bulk_a bulk_b --raw", "Copied 4 rows");
    assert_eq!(versions(spyhop, "bulk_b"), cells);
    expect_done(spyhop, "delete-rows bulk_b --where d:n=x --yes", "Deleted 2 rows");
    spyhop.expect_exit("diff bulk_a bulk_b --settle 0", 3, &["2 only in bulk_a"]);
    expect_done(spyhop, "delete-rows bulk_b --where d:n=x --erase --yes", "Erased 2 rows");
    spyhop.expect_exit("diff bulk_a bulk_b --settle 0 --repair --yes", 0, &["Repaired 2 columns"]);
    assert_eq!(versions(spyhop, "bulk_b"), cells);
    spyhop.expect_exit("undo", 0, &["undid 2 rows"]);
}

/// `spyhop` is logged in to a cluster of HBase 2.6 with Kerberos, on which `on_every_version` has run.
pub fn between_kerberos_and_hbase_1(spyhop: &Program, secured: &Cluster) {
    let old = Cluster::start("--hbase 1.4.13 --no-traffic");
    let (to_old, from_old) = (format!("--to {}", old.name), format!("-c {}", old.name));
    let aggregates = "org.apache.hadoop.hbase.coprocessor.AggregateImplementation";
    assert_admin_done(spyhop, &format!("alter bulk_a --set COPROCESSOR={aggregates} --yes"));
    spyhop.expect_exit(
        &format!("copy bulk_a bulk_a {to_old}"),
        0,
        &["coprocessors are left out", aggregates, "lose them"],
    );
    assert_eq!(versions(&old.program(), "bulk_a"), versions(spyhop, "bulk_a"));
    assert!(!old.program().output("describe bulk_a").contains(aggregates));
    assert_eq!(old.program().json("regions bulk_a").len(), 2);

    spyhop.output("put bulk_a e d:n later");
    spyhop.expect_exit(
        &format!("diff bulk_a bulk_a {to_old} --settle 0 --repair --yes"),
        0,
        &["Repaired 1 column", "spyhop -c hbase+zk"],
    );
    spyhop.expect_exit(&format!("undo {from_old}"), 0, &["undid 1 row"]);
    expect_done(
        spyhop,
        &format!("copy shop:users users {from_old} --to {}", secured.name),
        "Copied 5,850 rows",
    );
    spyhop.expect_exit(
        &format!("diff users shop:users {to_old} --timestamps --versions 9"),
        0,
        &["the same"],
    );
}

pub fn on_production(cluster: &Cluster) {
    let spyhop = cluster.program();
    expect_done(&spyhop, "copy SALES.INVOICES invoices --where ID<=500", "Copied");
    assert_eq!(
        spyhop.output("count invoices"),
        spyhop.output("count SALES.INVOICES --where ID<=500")
    );
    for line in [
        "copy invoices SALES.INVOICES --yes",
        "diff invoices SALES.INVOICES --repair --yes",
        "delete-rows SALES.INVOICES --where ID<=500 --yes",
        "delete-rows SALES.INVOICES_BY_CUSTOMER --prefix a --erase --yes",
    ] {
        spyhop.expect_exit(line, 1, &["stale", "--force"]);
    }
    spyhop.expect_exit(
        "delete-rows SALES.INVOICES --where ID<=5 --erase --dry-run",
        1,
        &["Drop it and create it again"],
    );
    spyhop.expect_exit(
        "delete-rows SYSTEM.CATALOG --prefix a --dry-run",
        1,
        &["Phoenix's own", "--force"],
    );
    spyhop.expect_exit(
        "diff invoices SALES.INVOICES --repair --yes --force --prefix zzz",
        0,
        &["nothing was repaired"],
    );
    spyhop.expect_exit(
        "delete-rows SALES.INVOICES --prefix zzz --erase --yes --force",
        0,
        &["Phoenix indexes: INVOICES_BY_CUSTOMER"],
    );

    assert_admin_done(&spyhop, "grant bulk_reader R invoices");
    let reader = cluster.program_with("user = 'bulk_reader'");
    reader.expect_exit("delete-rows invoices --start a --yes", 1, &["lacks the WRITE permission"]);
    assert_admin_done(&spyhop, "grant bulk_reader RW invoices");
    // The copy has Phoenix's coprocessors, and this user cannot see whether it has an index.
    reader.expect_exit(
        "delete-rows invoices --start a --yes",
        1,
        &["catalog cannot be read", "--force"],
    );
    reader.expect_exit(
        "delete-rows invoices --start a --erase --yes --force",
        1,
        &["lacks the CREATE permission"],
    );
    expect_done(&reader, r"delete-rows invoices --start \x00 --yes --force", "Deleted");
    assert_eq!(spyhop.output("count invoices"), "0\n");
}
