//! The core suite on each version of HBase and in each security mode: `cargo test --test matrix`.
//!
//! These tests need Java 8 in `JAVA8_HOME`, MIT Kerberos, OpenSSL and faketime, so a plain
//! `cargo test` leaves them out.

mod admin;
mod bulk;
mod cluster;
mod core_suite;
mod kerberos;
mod key_stores;
mod operations;
mod phoenix;
mod production;
mod queue_limits;
mod remote;
mod shell;
#[allow(dead_code, reason = "the live tests use the rest")]
#[path = "../live/support/mod.rs"]
mod support;
mod tls;
mod web_threads;

use cluster::Cluster;

/// HBase 2.6 has no test here, because `remote` runs the core suite on it without security.
fn run_core_suite_unsecured(version: &str) {
    let cluster = Cluster::start(&format!("--hbase {version} {}", admin::QUOTAS_ON));
    admin::run_quotas_on_every_version(&cluster.program(), version);
    core_suite::run(&cluster.program(), version);
    if version.starts_with("1.") {
        web_threads::check_that_none_is_left_waiting(&cluster.program());
    }
    admin::run_on_every_version(&cluster.program(), version);
    bulk::on_every_version(&cluster.program());
    shell::on_every_version(&cluster.program());
}

#[test]
fn the_core_suite_passes_on_hbase_1_4() {
    run_core_suite_unsecured("1.4.13");
}

#[test]
fn the_core_suite_passes_on_hbase_2_1() {
    run_core_suite_unsecured("2.1.10");
}

#[test]
fn the_core_suite_passes_on_hbase_2_2() {
    run_core_suite_unsecured("2.2.7");
}

#[test]
fn the_core_suite_passes_on_hbase_2_4() {
    run_core_suite_unsecured("2.4.17");
}

#[test]
fn the_core_suite_passes_on_hbase_2_5() {
    run_core_suite_unsecured("2.5.13");
}
