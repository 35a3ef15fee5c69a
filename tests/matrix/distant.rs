//! A cluster as a laptop meets it: names that do not resolve, and a vendor's parent znode.

use crate::cluster::{Cluster, is_refused};
use crate::core_suite;
use crate::support::socks::Socks;

const NAME: &str = "rs-box.invalid";

#[test]
fn unresolvable_names_and_another_parent() {
    let cluster = Cluster::up(&format!("--advertise {NAME} --znode-parent /hbase-unsecure"));
    let spyhop = cluster.program();
    let map = format!("--map-host {NAME}=127.0.0.1");
    is_refused(&spyhop, "", &[NAME, "which ZooKeeper advertises", &format!("--map-host {NAME}=")]);
    spyhop.fails("doctor", 1, &["fails is master", NAME]);
    spyhop.in_terminal(&[]).expect("which ZooKeeper advertises").expect("--map-host");

    let usual = cluster.name.trim_end_matches("/hbase-unsecure");
    is_refused(
        &spyhop,
        &format!("-c {usual}"),
        &["no HBase under /hbase", "/hbase-unsecure", "--znode-parent"],
    );
    spyhop.output(&format!("doctor -c {usual} --znode-parent hbase-unsecure {map}"));

    // ZooKeeper too is then known only at the far end.
    let proxy = Socks::knowing(NAME);
    let far = cluster.name.replace("127.0.0.1", NAME);
    spyhop.output(&format!("doctor -c {far} {map}"));
    spyhop.file(
        "config.toml",
        format!("[contexts.far]\ncluster = '{far}'\nsocks5 = '127.0.0.1:{}'", proxy.port),
    );
    core_suite::run(&spyhop.with("SPYHOP_CLUSTER", "far"), "2.6.1");
    assert!(proxy.asked().iter().all(|(host, _)| host == NAME));
}
