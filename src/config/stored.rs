//! The stored formats of `config.toml`, `clusters.toml` and `queries.toml`.
//!
//! The fields of these types are the files' keys, so never rename or remove one, and give a new one
//! a default. The rest of the program has its own types, which are converted from these.
//! `tests/formats` holds a file of each format.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::check::IgnoredCheck;
use super::context::Proxy;
use super::{CheckSettings, Config, ConnectionSettings, SourceSwitches};
use crate::client::{ClusterAddress, HostMapping, Protection, TableName};
use crate::lens::units::{parse_duration, parse_size};
use crate::lens::{Column, KeyLayout, Lens, TableLenses};

/// The format of `config.toml`. Each key that is missing takes its value from [`Config::default`].
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConfigFile {
    /// [`read_toml`](super::read_toml) has already checked this key.
    #[serde(rename = "version")]
    _version: u32,
    default_context: Option<String>,
    contexts: BTreeMap<String, StoredContext>,
    theme: Option<String>,
    ascii: Option<bool>,
    mouse: Option<bool>,
    local_time: Option<bool>,
    sources: StoredSources,
    check: StoredCheck,
    max_cell_size: Option<usize>,
    scan_budget: Option<u64>,
    lenses: BTreeMap<AsString<TableName>, StoredLenses>,
    keys: BTreeMap<String, Vec<String>>,
}

/// A `[contexts.NAME]` table. Each key is spelled like its flag, with `_` for `-`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct StoredContext {
    #[serde(deserialize_with = "deserialize_address_or_path")]
    cluster: Option<String>,
    read_only: Option<bool>,
    #[serde(alias = "color")]
    colour: Option<String>,
    znode_parent: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    map_host: Vec<AsString<HostMapping>>,
    socks5: Option<AsString<Proxy>>,
    user: Option<String>,
    kerberos: Option<bool>,
    keytab: Option<PathBuf>,
    principal: Option<String>,
    server_principal: Option<String>,
    master_principal: Option<String>,
    protection: Option<AsString<Protection>>,
    allow_simple_auth: Option<bool>,
    tls: Option<bool>,
    zookeeper_tls: Option<bool>,
    https: Option<bool>,
    tls_ca: Option<PathBuf>,
    tls_cert: Option<PathBuf>,
    tls_key: Option<PathBuf>,
    tls_password_file: Option<PathBuf>,
    tls_key_password_file: Option<PathBuf>,
    tls_insecure: Option<bool>,
}

/// The `[sources]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
struct StoredSources {
    probe: Option<bool>,
    jmx: Option<bool>,
    status_page: Option<bool>,
    running_calls: Option<bool>,
    settings: Option<bool>,
    region_loads: Option<bool>,
    procedures: Option<bool>,
    call_log: Option<bool>,
}

/// The `[check]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
struct StoredCheck {
    ignore: Vec<AsString<IgnoredCheck>>,
    #[serde(deserialize_with = "deserialize_share")]
    queue_share: Option<f64>,
    store_files: Option<u64>,
    #[serde(deserialize_with = "deserialize_share")]
    locality: Option<f64>,
    #[serde(deserialize_with = "deserialize_skew")]
    server_skew: Option<f64>,
    #[serde(deserialize_with = "deserialize_skew")]
    region_skew: Option<f64>,
    #[serde(deserialize_with = "deserialize_size")]
    region_size: Option<u64>,
    #[serde(deserialize_with = "deserialize_duration")]
    replication_lag: Option<Duration>,
    #[serde(deserialize_with = "deserialize_share")]
    quota_share: Option<f64>,
}

/// A `[lenses.TABLE]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
struct StoredLenses {
    key: Option<AsString<KeyLayout>>,
    columns: BTreeMap<String, AsString<Lens>>,
    pinned: Vec<AsString<Column>>,
    hidden: Vec<AsString<Column>>,
}

/// The format of `clusters.toml`, which holds the cluster ids seen through each read-only context.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClustersFile {
    pub version: u32,
    /// The ids are grouped by the context's name and then by its `cluster` value. There can be
    /// several, because flags can lead one context to different clusters.
    pub seen: BTreeMap<String, BTreeMap<String, BTreeSet<String>>>,
}

/// The format of `queries.toml`.
#[derive(Default, Serialize, Deserialize)]
pub struct QueriesFile {
    pub version: u32,
    /// The oldest query comes first.
    pub queries: Vec<String>,
}

impl From<ConfigFile> for Config {
    fn from(file: ConfigFile) -> Self {
        let mut config = Self::default();
        for (AsString(table), lenses) in file.lenses {
            *config.lenses.for_table_mut(&table) = lenses.into();
        }
        let contexts = file.contexts.into_iter().map(|(name, context)| (name, context.into()));
        Self {
            default_context: file.default_context,
            contexts: contexts.collect(),
            theme: file.theme.unwrap_or(config.theme),
            ascii: file.ascii.unwrap_or(config.ascii),
            mouse: file.mouse.unwrap_or(config.mouse),
            local_time: file.local_time.unwrap_or(config.local_time),
            sources: file.sources.into(),
            check: file.check.into(),
            max_cell_size: file.max_cell_size.unwrap_or(config.max_cell_size),
            scan_budget: file.scan_budget.unwrap_or(config.scan_budget),
            keys: file.keys,
            ..config
        }
    }
}

impl From<StoredContext> for ConnectionSettings {
    fn from(stored: StoredContext) -> Self {
        Self {
            cluster: stored.cluster,
            read_only: stored.read_only,
            colour: stored.colour,
            znode_parent: stored.znode_parent,
            user: stored.user,
            kerberos: stored.kerberos,
            keytab: stored.keytab,
            principal: stored.principal,
            server_principal: stored.server_principal,
            master_principal: stored.master_principal,
            allow_simple_auth: stored.allow_simple_auth,
            tls: stored.tls,
            zookeeper_tls: stored.zookeeper_tls,
            https: stored.https,
            tls_ca: stored.tls_ca,
            tls_cert: stored.tls_cert,
            tls_key: stored.tls_key,
            tls_password_file: stored.tls_password_file,
            tls_key_password_file: stored.tls_key_password_file,
            tls_insecure: stored.tls_insecure,
            map_host: stored.map_host.into_iter().map(|mapping| mapping.0).collect(),
            socks5: stored.socks5.map(|proxy| proxy.0),
            protection: stored.protection.map(|level| level.0),
        }
    }
}

impl From<ConnectionSettings> for StoredContext {
    fn from(context: ConnectionSettings) -> Self {
        Self {
            cluster: context.cluster,
            read_only: context.read_only,
            colour: context.colour,
            znode_parent: context.znode_parent,
            user: context.user,
            kerberos: context.kerberos,
            keytab: context.keytab,
            principal: context.principal,
            server_principal: context.server_principal,
            master_principal: context.master_principal,
            allow_simple_auth: context.allow_simple_auth,
            tls: context.tls,
            zookeeper_tls: context.zookeeper_tls,
            https: context.https,
            tls_ca: context.tls_ca,
            tls_cert: context.tls_cert,
            tls_key: context.tls_key,
            tls_password_file: context.tls_password_file,
            tls_key_password_file: context.tls_key_password_file,
            tls_insecure: context.tls_insecure,
            map_host: context.map_host.into_iter().map(AsString).collect(),
            socks5: context.socks5.map(AsString),
            protection: context.protection.map(AsString),
        }
    }
}

impl From<StoredSources> for SourceSwitches {
    fn from(stored: StoredSources) -> Self {
        let defaults = Self::default();
        Self {
            probe: stored.probe.unwrap_or(defaults.probe),
            jmx: stored.jmx.unwrap_or(defaults.jmx),
            status_page: stored.status_page.unwrap_or(defaults.status_page),
            running_calls: stored.running_calls.unwrap_or(defaults.running_calls),
            settings: stored.settings.unwrap_or(defaults.settings),
            region_loads: stored.region_loads.unwrap_or(defaults.region_loads),
            procedures: stored.procedures.unwrap_or(defaults.procedures),
            call_log: stored.call_log.unwrap_or(defaults.call_log),
        }
    }
}

impl From<StoredCheck> for CheckSettings {
    fn from(stored: StoredCheck) -> Self {
        let defaults = Self::default();
        Self {
            ignored: stored.ignore.into_iter().map(|ignored| ignored.0).collect(),
            queue_share: stored.queue_share.unwrap_or(defaults.queue_share),
            store_files: stored.store_files,
            locality: stored.locality.unwrap_or(defaults.locality),
            server_skew: stored.server_skew.unwrap_or(defaults.server_skew),
            region_skew: stored.region_skew.unwrap_or(defaults.region_skew),
            region_bytes: stored.region_size.unwrap_or(defaults.region_bytes),
            replication_lag: stored.replication_lag.unwrap_or(defaults.replication_lag),
            quota_share: stored.quota_share.unwrap_or(defaults.quota_share),
        }
    }
}

impl From<StoredLenses> for TableLenses {
    fn from(stored: StoredLenses) -> Self {
        Self {
            key_layout: stored.key.map(|layout| layout.0),
            columns: stored.columns.into_iter().map(|(column, lens)| (column, lens.0)).collect(),
            pinned: stored.pinned.into_iter().map(|column| column.0).collect(),
            hidden: stored.hidden.into_iter().map(|column| column.0).collect(),
            ..Self::default()
        }
    }
}

/// Accepts any path, but checks an address here so that an error in it names its line.
fn deserialize_address_or_path<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    let text = String::deserialize(deserializer)?;
    if text.contains("://") {
        text.parse::<ClusterAddress>().map_err(de::Error::custom)?;
    }
    Ok(Some(text))
}

fn deserialize_share<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    match f64::deserialize(input)? {
        share @ 0.0..=1.0 => Ok(Some(share)),
        _ => Err(de::Error::custom("a share is a number from 0 to 1, such as 0.8 for 80%")),
    }
}

fn deserialize_skew<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    match f64::deserialize(input)? {
        factor if factor > 1.0 => Ok(Some(factor)),
        _ => Err(de::Error::custom("a skew is a factor above 1, such as 1.5")),
    }
}

fn deserialize_size<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    parse_size(&String::deserialize(input)?).map(Some).map_err(de::Error::custom)
}

fn deserialize_duration<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    parse_duration(&String::deserialize(input)?).map(Some).map_err(de::Error::custom)
}

/// A value that is stored as a string, through its `Display` and `FromStr`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct AsString<T>(T);

impl<T: fmt::Display> Serialize for AsString<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for AsString<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(de::Error::custom)
    }
}

/// Parses the keys of one context, for tests.
#[cfg(test)]
pub fn parse_context(keys: &str) -> ConnectionSettings {
    toml::from_str::<StoredContext>(keys).unwrap().into()
}
