//! Opens a stored file of each released format, and checks that every value arrives.

use std::fs;
use std::path::PathBuf;

use super::{Config, Folders, QueryHistory, SourceSwitches};
use crate::lens::Lens;

const CONFIG_1: &str = include_str!("../../tests/formats/config-1.toml");
const QUERIES_1: &str = include_str!("../../tests/formats/queries-1.toml");

fn load(text: &str) -> Config {
    let home = tempfile::tempdir().unwrap();
    let folders = Folders::under(home.path());
    fs::write(folders.config_file(), text).unwrap();
    Config::load(folders).unwrap()
}

fn source_switches(sources: SourceSwitches) -> [(&'static str, bool); 8] {
    [
        ("probe", sources.probe),
        ("jmx", sources.jmx),
        ("status_page", sources.status_page),
        ("running_calls", sources.running_calls),
        ("settings", sources.settings),
        ("region_loads", sources.region_loads),
        ("procedures", sources.procedures),
        ("call_log", sources.call_log),
    ]
}

#[test]
fn config_1_gives_its_general_settings_and_key_bindings() {
    let config = load(CONFIG_1);
    assert_eq!(config.default_context.as_deref(), Some("prod"));
    assert_eq!((&*config.theme, config.ascii), ("dark", true));
    assert_eq!((config.max_cell_size, config.scan_budget), (20 << 20, 1234));
    assert!(source_switches(config.sources).iter().all(|(_, is_on)| !is_on));
    assert_eq!(config.keys.len(), CONFIG_1.split_once("[keys]\n").unwrap().1.lines().count());
    assert_eq!(config.keys["delete"], ["ctrl-d", "delete"]);
    assert_eq!(config.keys["quit"], ["Q", "alt-q", "f10"]);
}

#[test]
fn config_1_gives_its_contexts() {
    let config = load(CONFIG_1);
    assert_eq!(Vec::from_iter(config.contexts.keys()), ["eu staging", "prod"]);

    let prod = config.contexts["prod"].clone();
    assert_eq!(prod.cluster.unwrap(), "hbase+zk://zk1,zk2:2281/hbase");
    assert_eq!(prod.colour.unwrap(), "red");
    assert_eq!(prod.znode_parent.unwrap(), "/hbase-secure");
    let mappings: Vec<_> = prod.map_host.iter().map(ToString::to_string).collect();
    assert_eq!(mappings, ["rs1=10.0.0.1", "rs2:16020=localhost:26020"]);
    assert_eq!(prod.socks5.unwrap().to_string(), "bastion:1081");
    assert_eq!(prod.user.unwrap(), "alice");
    assert_eq!(prod.principal.unwrap(), "alice@EXAMPLE.COM");
    assert_eq!(prod.server_principal.unwrap(), "hbase/_HOST@EXAMPLE.COM");
    assert_eq!(prod.master_principal.unwrap(), "master/_HOST@EXAMPLE.COM");
    assert_eq!(prod.protection.unwrap(), crate::client::Protection::Privacy);
    assert_eq!([prod.read_only, prod.kerberos, prod.allow_simple_auth], [Some(true); 3]);
    assert_eq!([prod.tls, prod.https, prod.tls_insecure], [Some(false); 3]);
    assert_eq!(
        [prod.keytab, prod.tls_ca, prod.tls_cert, prod.tls_key, prod.tls_password_file],
        ["alice.keytab", "ca.pem", "client.pem", "client.key", "password.txt"]
            .map(|path| Some(PathBuf::from(path)))
    );

    let staging = config.contexts["eu staging"].clone();
    assert_eq!(staging.cluster.unwrap(), "/etc/hbase/conf");
    assert_eq!(staging.colour.unwrap(), "#5fd0dd");
    assert_eq!(staging.socks5.unwrap().to_string(), "localhost:1080");
    assert_eq!([staging.tls, staging.tls_insecure], [Some(true); 2]);
    assert_eq!(staging.kerberos, Some(false));
    assert_eq!([staging.read_only, staging.allow_simple_auth, staging.https], [None; 3]);
}

#[test]
fn config_1_gives_its_lenses() {
    let lenses = load(CONFIG_1).lenses;
    let of = |table: &str| lenses.for_table(&table.parse().unwrap()).clone();
    let layouts =
        ["iot:readings", "tsdb", "tsdb_salted"].map(|table| of(table).key_layout.unwrap());
    assert_eq!(
        layouts.each_ref().map(ToString::to_string),
        ["salt(8) sensor:text(|) at:rtime", "opentsdb", "opentsdb-salted"]
    );
    assert_eq!(layouts.map(|layout| layout.buckets), [Some(8), None, Some(20)]);
    assert_eq!(of("iot:readings").chosen_lens(b"m", b"millikelvin"), Some(Lens::I64));
    assert_eq!(of("iot:readings").chosen_lens(b"m", b"other"), Some(Lens::Text));

    let columns = of("every_lens").columns;
    assert_eq!(columns.len(), 21);
    for (column, lens) in columns {
        assert_eq!(column, format!("d:{}", lens.name()));
    }
}

#[test]
fn each_source_key_switches_off_that_source_alone() {
    for (key, _) in source_switches(SourceSwitches::default()) {
        let switches = source_switches(load(&format!("[sources]\n{key} = false")).sources);
        assert!(switches.iter().all(|&(name, is_on)| is_on == (name != key)), "{key}");
    }
}

#[test]
fn the_keys_added_to_version_1_since_its_release_are_read() {
    let text = "[contexts.a]\ncluster = 'b'\nzookeeper_tls = true\ntls_key_password_file = 'c'";
    let context = &load(text).contexts["a"];
    assert_eq!(context.zookeeper_tls, Some(true));
    assert_eq!(context.tls_key_password_file, Some("c".into()));
}

#[test]
fn config_1_gives_the_settings_of_the_check() {
    let check = load(include_str!("../../tests/formats/config-1-check.toml")).check;
    let ignored: Vec<_> = check.ignored.iter().map(ToString::to_string).collect();
    assert_eq!(ignored, ["locality", "settings hbase.regionserver.handler.count"]);
    assert_eq!(
        [
            check.queue_share,
            check.locality,
            check.server_skew,
            check.region_skew,
            check.quota_share
        ],
        [0.5, 1.0, 2.0, 7.5, 0.75]
    );
    assert_eq!((check.store_files, check.region_bytes), (Some(40), 50 << 30));
    assert_eq!(check.replication_lag.as_secs(), 600);
}

#[test]
fn queries_1_is_read_and_is_written_back_unchanged() {
    let home = tempfile::tempdir().unwrap();
    let (folders, path) = (Folders::under(home.path()), home.path().join("queries.toml"));
    fs::write(&path, QUERIES_1).unwrap();
    let queries = QueryHistory::load(&folders).unwrap().queries;
    assert_eq!(
        queries,
        ["eu-4* d:state = open limit 20", "scan 'shop:orders', {LIMIT => 5}", r"\x07sensor-é*"]
    );

    fs::remove_file(&path).unwrap();
    for query in queries {
        QueryHistory::save(&folders, &query).unwrap();
    }
    assert_eq!(fs::read_to_string(path).unwrap(), QUERIES_1);
}
