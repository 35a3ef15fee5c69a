//! The history of the query bar, which is kept in `queries.toml`.

use std::path::PathBuf;

use super::stored::QueriesFile;
use super::{Error, FORMAT_VERSION, Folders, read_toml, replace_file};

const QUERIES_KEPT: usize = 200;

#[derive(Debug, Default)]
pub struct QueryHistory {
    /// The oldest query comes first.
    pub queries: Vec<String>,
}

impl QueryHistory {
    fn path(folders: &Folders) -> PathBuf {
        folders.state.join("queries.toml")
    }

    pub fn load(folders: &Folders) -> Result<Self, Error> {
        let file: QueriesFile = read_toml(&Self::path(folders))?.unwrap_or_default();
        Ok(Self { queries: file.queries })
    }

    /// Makes `query` the newest entry, and drops the oldest entries beyond the limit.
    pub fn add(&mut self, query: &str) {
        self.queries.retain(|earlier| earlier != query);
        self.queries.push(query.into());
        self.queries.drain(..self.queries.len().saturating_sub(QUERIES_KEPT));
    }

    /// Adds `query` to the file. The file is read again first, because another spyhop may have
    /// added to it.
    pub fn save(folders: &Folders, query: &str) -> Result<(), Error> {
        let mut history = Self::load(folders)?;
        history.add(query);
        history.replace_file(folders)
    }

    pub fn replace_file(self, folders: &Folders) -> Result<(), Error> {
        let path = Self::path(folders);
        let file = QueriesFile { version: FORMAT_VERSION, queries: self.queries };
        let text = toml::to_string_pretty(&file).map_err(|error| Error::in_file(&path, error))?;
        replace_file(&path, &text)
    }
}
