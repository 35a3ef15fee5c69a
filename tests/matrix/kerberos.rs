//! Kerberos at each level of protection, with SPNEGO and access control.

use std::process::Command;

use crate::cluster::{Cluster, assert_no_secret_leaks, assert_refused};
use crate::core_suite;
use crate::support::eventually;
use crate::support::program::Program;
use crate::support::socks::SocksProxy;
use crate::support::watcher::Watcher;

fn kinit(cluster: &Cluster, spyhop: &Program, user: &str, lifetime: &str) {
    let mut kinit = Command::new("kinit");
    kinit.args(["-l", lifetime, "-kt", &cluster.file(&format!("{user}.keytab")), user]);
    kinit
        .env("KRB5_CONFIG", cluster.file("krb5.conf"))
        .env("KRB5CCNAME", spyhop.home().join("tickets"));
    assert!(kinit.status().expect("this test needs kinit").success());
}

fn with_keytab(cluster: &Cluster, user: &str) -> Program {
    cluster.program_with(&format!("keytab = '{}'", cluster.file(&format!("{user}.keytab"))))
}

#[track_caller]
fn authentication_finding(spyhop: &Program) -> String {
    spyhop.json("doctor")[2]["finding"].as_str().unwrap().into()
}

#[test]
fn the_core_suite_passes_with_a_ticket_cache_and_bad_credentials_are_refused() {
    let cluster = Cluster::start("--kerberos");
    let spyhop = cluster.program();
    assert_refused(&spyhop, "", &["no valid Kerberos ticket", "run `kinit`"]);
    kinit(&cluster, &spyhop, "admin", "1h");
    core_suite::run(&spyhop, "2.6.1");
    assert_eq!(
        authentication_finding(&spyhop),
        "Kerberos as admin@SPYHOP.TEST, protection authentication"
    );

    assert_refused(
        &spyhop,
        "--server-principal nobody/_HOST",
        &["nobody/localhost", "not found in Kerberos database"],
    );
    assert_refused(
        &spyhop,
        "--server-principal HTTP/_HOST",
        &["it refused a ticket for HTTP/", "--server-principal"],
    );
    assert_refused(
        &spyhop,
        "--protection privacy",
        &["is authentication, and privacy is required"],
    );
    assert_refused(&spyhop, "--kerberos=false", &["localhost:", "requires authentication"]);
    let keytab = cluster.file("admin.keytab");
    assert_refused(
        &spyhop,
        &format!("--keytab {keytab} --principal reader"),
        &["admin.keytab", "a key for reader"],
    );
    spyhop.expect_exit("doctor --master-principal nobody/_HOST", 1, &["fails is authentication"]);

    check_recovery_after_kinit(&cluster);
    check_watcher_outlives_its_ticket(&cluster);
    check_no_unasked_fallback(&cluster, &spyhop);
}

fn check_recovery_after_kinit(cluster: &Cluster) {
    let proxy = SocksProxy::resolving("localhost");
    let spyhop = cluster.program_with(&format!("socks5 = '127.0.0.1:{}'", proxy.port));
    kinit(cluster, &spyhop, "admin", "12s");
    let mut tui = spyhop.in_terminal(&["--table", "shop:users"]);
    tui.expect("u000001").expect("3 servers");
    eventually("the ticket has expired", || {
        spyhop.run("servers").stderr.contains("expired").then_some(())
    });
    proxy.close_connections();
    tui.send("fu004000\r").expect("! no Kerberos ticket: run kinit");
    kinit(cluster, &spyhop, "admin", "1h");
    tui.expect("u004001").expect_gone("kinit");
}

fn check_watcher_outlives_its_ticket(cluster: &Cluster) {
    let proxy = SocksProxy::resolving("localhost");
    let keys =
        format!("socks5 = '127.0.0.1:{}'\nkeytab = '{}'", proxy.port, cluster.file("admin.keytab"));
    let spyhop = cluster.program_with(&keys);
    let config = std::fs::read_to_string(cluster.file("krb5.conf")).unwrap();
    let config =
        config.replace("[libdefaults]\n", "[libdefaults]\nticket_lifetime = 15s\nclockskew = 1\n");
    let (config, trace) = (spyhop.write_file("krb5.conf", config), spyhop.write_file("trace", ""));
    let spyhop = spyhop.with_env("KRB5_CONFIG", &config).with_env("KRB5_TRACE", &trace);
    let watcher = Watcher::start(&spyhop, &[]);
    let logins =
        || std::fs::read_to_string(&trace).unwrap().matches("Getting initial credentials").count();
    let first_logins = logins();
    // This ticket is as short as the watcher's and younger, so it outlasts it.
    let witness = cluster.program();
    kinit(cluster, &witness, "admin", "16s");
    eventually("the ticket has expired", || {
        witness.run("servers").stderr.contains("expired").then_some(())
    });
    proxy.close_connections();
    eventually("the watcher has logged in again", || (logins() > first_logins).then_some(()));
    let server = cluster.program_with(&keys).json("servers").remove(0)["server"].take();
    let wait = format!("spyhop_priority_wait_seconds{{server={server}}}");
    let mut waits = std::collections::HashSet::new();
    eventually("new probes are answered", || {
        waits.extend(watcher.metric(&wait).map(f64::to_bits));
        (waits.len() > 3).then_some(())
    });
    watcher.wait_for_metric("spyhop_up", |value| value == 1.0);
}

/// Starts a second, unsecured cluster, with which it also checks that contexts and the journal keep two clusters apart.
fn check_no_unasked_fallback(secured: &Cluster, spyhop: &Program) {
    let open = Cluster::start("--no-traffic");
    let flags = format!("-c {} --kerberos", open.name);
    assert_refused(spyhop, &flags, &["does not use Kerberos", "--allow-simple-auth"]);
    assert_eq!(spyhop.output(&format!("count shop:users {flags} --allow-simple-auth")), "5850\n");

    assert_eq!(spyhop.run("put shop:users a p:city secured").status, 0);
    let id = &spyhop.json("undo --list")[0]["id"];
    spyhop.expect_exit(&format!("undo {id} -c {}", open.name), 1, &["another cluster"]);
    let contexts = "[contexts.prod]\nread_only = true\ncluster";
    spyhop.write_file(
        "config.toml",
        format!("{contexts} = '{}'\n[contexts.dev]\ncluster = '{}'", secured.name, open.name),
    );
    let mut tui = spyhop.in_terminal(&["-c", "dev", "--write", "--table", "shop:users"]);
    tui.expect("WRITABLE").expect("▌u000000").send(":ctx prod\r").expect("prod  read-only");
    tui.send(":scan shop:users\r")
        .expect("secured")
        .send(":write\r")
        .expect("`prod` sets read_only");
    tui.send(":ctx dev\r").expect("dev  read-only").send(":write\r").expect("WRITABLE");
}

#[test]
fn the_core_suite_passes_with_integrity_and_a_reader_is_told_what_it_lacks() {
    let cluster = Cluster::start("--protection integrity");
    let spyhop = with_keytab(&cluster, "admin");
    core_suite::run(&spyhop, "2.6.1");
    assert!(authentication_finding(&spyhop).ends_with("protection integrity"));

    let reader = with_keytab(&cluster, "reader");
    reader.expect_exit(
        "scan shop:users",
        1,
        &["reader lacks the READ permission on shop:users", "grant 'reader', 'R'"],
    );
    reader.expect_exit("put shop:orders k d:a 1", 1, &["lacks the WRITE permission"]);
    let mut tui = reader.in_terminal(&["--table", "shop:orders"]);
    tui.expect("ap-1000-0001").expect("lacks the CREATE permission").expect("  live ");
    tui.expect("for web admins only").send("H").expect("version").send("q");
    tui.send(":scan shop:users\r").expect("lacks the READ permission on shop:users");
    tui.send("8").expect("lacks the ADMIN permission on the cluster").send("6").expect("eu-4000");
}

#[test]
fn the_core_suite_passes_with_privacy_from_a_keytab_and_no_secret_leaks() {
    let cluster = Cluster::start("--protection privacy");
    let spyhop = with_keytab(&cluster, "admin");
    core_suite::run(&spyhop, "2.6.1");
    assert!(authentication_finding(&spyhop).ends_with("protection privacy"));
    assert!(!spyhop.home().join("tickets").exists());

    let keytab = std::fs::read(cluster.file("admin.keytab")).unwrap();
    // A keytab ends with a key and its version. In base64, Kerberos tokens begin with `YII`.
    // Hadoop's login cookie holds `&e=`.
    let key = &keytab[keytab.len() - 20..keytab.len() - 4];
    assert_no_secret_leaks(&spyhop, &[key, b"Negotiate", b"YII", b"hadoop.auth=", b"&e="]);
}

/// HBase 1 has another RPC server, with its own SASL code.
#[test]
fn the_core_suite_passes_with_privacy_on_hbase_1_4() {
    let cluster = Cluster::start("--hbase 1.4 --protection privacy");
    core_suite::run(&with_keytab(&cluster, "admin"), "1.4.13");
    with_keytab(&cluster, "reader").expect_exit(
        "scan shop:users",
        1,
        &["reader lacks the READ permission on shop:users"],
    );
}

#[test]
fn rows_are_copied_and_compared_between_kerberos_and_an_unsecured_hbase_1() {
    let cluster = Cluster::start("--kerberos --no-traffic");
    let spyhop = cluster.program();
    kinit(&cluster, &spyhop, "admin", "1h");
    crate::bulk::on_every_version(&spyhop);
    crate::bulk::between_kerberos_and_hbase_1(&spyhop, &cluster);
}
