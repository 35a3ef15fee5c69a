//! Loads the config file, and resolves a context's name or a site file's path to a cluster to
//! connect to.

mod check;
mod context;
mod file;
#[cfg(test)]
mod fixture_tests;
mod folders;
mod hadoop;
mod lenses;
mod lock;
mod queries;
mod site;
mod sources;
mod stored;
mod stores;
mod target;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use check::{CheckName, CheckSettings};
pub use context::ConnectionSettings;
use file::{edit_config_file, read_password, replace_file, set_value};
pub use file::{error_at_key, read_toml};
pub use folders::Folders;
pub use lenses::LensChoice;
pub use queries::QueryHistory;
pub use sources::SourceSwitches;
use stored::{ConfigFile, StoredContext};
pub use target::Target;

use crate::lens::Lenses;

/// The format version of every TOML file that spyhop reads or writes.
const FORMAT_VERSION: u32 = 1;

/// An error in the settings, or in connecting with them.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", .path.display())]
    File { path: PathBuf, cause: String },
    #[error("there is no home folder: set SPYHOP_HOME to a folder for spyhop's files")]
    NoHome,
    #[error(
        "no cluster was given: pass -c hbase+zk://HOST:2181/hbase, set HBASE_CONF_DIR, \
         or try `spyhop demo`"
    )]
    NoCluster,
    #[error("no cluster was given, and there is no default_context: pass -c with a context ({0})")]
    NoDefault(String),
    #[error(
        "`{name}` is not a context ({known}), a file or an address: \
         write hbase+zk://HOST:2181/hbase or hbase+rpc://MASTER:16000"
    )]
    UnknownCluster { name: String, known: String },
    #[error(
        "`user` is for simple authentication: under Kerberos use `principal`, or `kinit` as that user"
    )]
    UserUnderKerberos,
    #[error("`zookeeper_tls` is for ZooKeeper, which {0} does not use: RPC over TLS is `tls`")]
    NoZooKeeper(crate::client::ClusterAddress),
    #[error("`{name}` is not a theme: there are {known}")]
    NoTheme { name: String, known: String },
    #[error("{0}")]
    Client(#[from] crate::client::Error),
    #[error("this cluster is read-only: the context `{0}` sets read_only = true")]
    ReadOnly(String),
}

impl Error {
    pub fn in_file(path: &Path, cause: impl ToString) -> Self {
        Self::File { path: path.into(), cause: cause.to_string() }
    }
}

/// The settings of `config.toml`, with a default for each one that the file leaves out.
#[derive(Debug, Clone)]
pub struct Config {
    default_context: Option<String>,
    pub contexts: BTreeMap<String, ConnectionSettings>,
    pub theme: String,
    /// Whether the TUI draws only ASCII, for terminals without Unicode.
    pub ascii: bool,
    /// Whether the TUI takes clicks and the wheel. The terminal then no longer selects text.
    pub mouse: bool,
    /// Whether the TUI shows times in this machine's zone instead of UTC.
    pub local_time: bool,
    pub sources: SourceSwitches,
    pub check: CheckSettings,
    /// A cell of more bytes than this is refused before it is sent.
    pub max_cell_size: usize,
    /// How many rows the Rows pane examines for one page before it asks whether to go on.
    pub scan_budget: u64,
    pub lenses: Lenses,
    /// Maps an action's name to the keys that replace its default keys.
    pub keys: BTreeMap<String, Vec<String>>,
    /// The time allowed for one request, including its retries. It comes from `--timeout`.
    pub deadline: Duration,
    pub folders: Folders,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            default_context: None,
            contexts: BTreeMap::new(),
            theme: "terminal".into(),
            ascii: false,
            mouse: false,
            local_time: false,
            sources: SourceSwitches::default(),
            check: CheckSettings::default(),
            max_cell_size: 10 << 20,
            scan_budget: 500_000,
            lenses: Lenses::default(),
            keys: BTreeMap::new(),
            deadline: Duration::from_secs(60),
            folders: Folders::default(),
        }
    }
}

impl Config {
    /// Reads and checks the config file. A missing file gives the defaults.
    pub fn load(folders: Folders) -> Result<Self, Error> {
        let file: ConfigFile = read_toml(&folders.config_file())?.unwrap_or_default();
        let config = Self { folders, ..file.into() };
        if let Some((name, _)) =
            config.contexts.iter().find(|(_, context)| context.cluster.is_none())
        {
            return Err(config.error_at_key(&["contexts", name], "it has no `cluster`"));
        }
        match &config.default_context {
            Some(name) if !config.contexts.contains_key(name) => {
                Err(config
                    .error_at_key(&["default_context"], &format!("`{name}` is not a context")))
            }
            _ => Ok(config),
        }
    }

    /// Returns an error that names the config file and the line of the key at the path `keys`.
    pub fn error_at_key(&self, keys: &[&str], cause: &str) -> Error {
        error_at_key(&self.folders.config_file(), keys, cause)
    }

    pub fn save_theme(folders: &Folders, name: &str) -> Result<(), Error> {
        edit_config_file(folders, &[], |root| set_value(root, "theme", name))
    }

    pub fn save_default_context(folders: &Folders, name: &str) -> Result<(), Error> {
        edit_config_file(folders, &[], |root| set_value(root, "default_context", name))
    }

    /// Writes a new context to the config file.
    pub fn save_context(
        folders: &Folders,
        name: &str,
        context: &ConnectionSettings,
    ) -> Result<(), Error> {
        let (path, saved) = (folders.config_file(), Self::load(folders.clone())?);
        if saved.contexts.contains_key(name) {
            return Err(saved.error_at_key(&["contexts", name], "there is such a context already"));
        }
        let keys = toml::to_string(&StoredContext::from(context.clone()))
            .map_err(|error| Error::in_file(&path, error))?;
        let keys: toml_edit::DocumentMut =
            keys.parse().map_err(|error| Error::in_file(&path, error))?;
        edit_config_file(folders, &["contexts", name], |table| {
            keys.iter().for_each(|(key, value)| drop(table.insert(key, value.clone())));
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(text: &str) -> Result<Config, Error> {
        let home = tempfile::tempdir().unwrap();
        let folders = Folders::under(home.path());
        std::fs::write(folders.config_file(), text).unwrap();
        Config::load(folders)
    }

    #[test]
    fn a_file_saved_by_windows_reads_the_same() {
        let text = "\u{FEFF}version = 1\r\n[contexts.eu]\r\ncluster = 'hbase+zk://a'\r\n";
        assert_eq!(load(text).unwrap().contexts["eu"].cluster.as_deref(), Some("hbase+zk://a"));
    }

    #[test]
    fn a_saved_context_reads_back() {
        let home = tempfile::tempdir().unwrap();
        let folders = Folders::under(home.path());
        std::fs::write(folders.config_file(), "# mine\n[keys]\nquit = ['Q']").unwrap();
        let context =
            stored::parse_context("cluster = 'hbase+zk://a'\nmap_host = ['a=b']\nsocks5 = '1080'");
        for name in ["eu 1.a", "us"] {
            Config::save_context(&folders, name, &context).unwrap();
        }
        assert!(Config::save_context(&folders, "us", &context).is_err());
        assert_eq!(Config::load(folders.clone()).unwrap().default_context, None);
        Config::save_default_context(&folders, "eu 1.a").unwrap();
        let target =
            Config::load(folders.clone()).unwrap().target(&ConnectionSettings::default()).unwrap();
        assert_eq!(target.name(), "eu 1.a");
        assert_eq!(target.settings.to_flags(), ["--map-host=a=b", "--socks5=localhost:1080"]);
        assert!(std::fs::read_to_string(folders.config_file()).unwrap().contains("# mine"));
    }

    #[test]
    fn an_error_names_its_file_line_and_key() {
        for (text, cause) in [
            ("[contexts.eu]\ncluster = 'x'\nreadonly = true", "line 3: unknown field `readonly`"),
            ("version = 2\nnovelty = 1", "version = 2"),
            ("[lenses.t.columns]\n'd:a' = 'long'", "line 2: `long` is not a lens"),
            ("[lenses.t]\nkey = 'a:text b:i64'", "line 2: `a` needs a length"),
            ("\ndefault_context = 'eu'", "line 2: `eu` is not a context (at default_context)"),
            ("[contexts.eu]\nread_only = 'yes'", "boolean (at contexts.eu.read_only)"),
            ("\n[contexts.eu]\ntls = true", "line 2: it has no `cluster` (at contexts.eu)"),
            ("[contexts.eu]\ncluster = 'zk://a'", "line 2: `zk://a` is not a cluster address"),
            ("[contexts.eu]\nmap_host = ['a']", "(at contexts.eu.map_host[0])"),
            ("[check]\nignore = ['balance']", "line 2: `balance` is not a check: there are dead-"),
            ("[check]\nlocality = 50", "line 2: a share is a number from 0 to 1"),
            ("[check]\nserver_skew = 0.5", "line 2: a skew is a factor above 1"),
            ("[check]\nregion_size = 'big'", "line 2: `big` is not a size"),
            ("[check]\nreplication_lag = 'soon'", "line 2: `soon` is not a time"),
            ("[contexts.eu]\nuser = me\n", "(at user)"),
        ] {
            let message = load(text).unwrap_err().to_string();
            assert!(message.contains("config.toml") && message.contains(cause), "{message}");
        }
    }
}
