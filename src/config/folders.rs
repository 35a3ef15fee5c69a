//! The folders where spyhop keeps its files.

use std::path::{Path, PathBuf};

use directories::ProjectDirs;

use super::Error;

#[derive(Debug, Clone, Default)]
pub struct Folders {
    /// This folder holds `config.toml` and the themes.
    pub config: PathBuf,
    /// This folder holds the logs, and what spyhop remembers between runs.
    pub state: PathBuf,
    /// This folder holds downloads. `SPYHOP_HOME` does not move it.
    pub cache: PathBuf,
}

impl Folders {
    /// Returns the platform's usual folders. `SPYHOP_HOME` replaces all of them but the cache.
    pub fn find() -> Result<Self, Error> {
        let usual = ProjectDirs::from("", "", "spyhop").map(|dirs| Self {
            config: dirs.config_dir().into(),
            state: dirs.state_dir().unwrap_or(dirs.data_local_dir()).into(),
            cache: dirs.cache_dir().into(),
        });
        let home = std::env::var_os("SPYHOP_HOME").filter(|home| !home.is_empty());
        match (home.map(|home| Self::under(Path::new(&home))), usual) {
            (Some(chosen), Some(usual)) => Ok(Self { cache: usual.cache, ..chosen }),
            (chosen, usual) => chosen.or(usual).ok_or(Error::NoHome),
        }
    }

    /// Puts every folder inside `home`.
    pub fn under(home: &Path) -> Self {
        Self { config: home.into(), state: home.into(), cache: home.join("cache") }
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn shell_history(&self) -> PathBuf {
        self.state.join("shell_history")
    }

    /// Returns the folder in which `spyhop watch` keeps this cluster's incidents by default.
    pub fn incidents(&self, cluster: &str) -> PathBuf {
        let name = cluster.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "_");
        self.state.join("incidents").join(crate::lens::units::shorten(&name, 60))
    }

    pub fn logs(&self) -> PathBuf {
        self.state.join("logs")
    }
}
