//! Warnings for changes to a table that Phoenix manages. Phoenix does not notice a change that is
//! made through HBase, so its catalog and its indexes can go stale.

use super::catalog::{find, looks_like_phoenix};
use crate::client::{Client, TableName};
use crate::lens::sql::{SqlTable, TableRole};

/// Why a table's rows are changed, which decides what an index needs afterwards.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangePurpose {
    Write,
    Erasure,
}

impl SqlTable {
    fn indexed_table(&self) -> Option<&str> {
        match &self.role {
            TableRole::Index(table) | TableRole::ViewIndexes(table) => Some(table),
            _ => None,
        }
    }

    /// Returns a warning if Phoenix would fail while this table is disabled.
    pub fn offline_warning(&self) -> Option<String> {
        match self.indexed_table() {
            Some(indexed) => Some(format!(
                "It is a Phoenix index, so Phoenix's writes to {indexed} fail without it."
            )),
            None => (self.role == TableRole::System).then(|| {
                "It is one of Phoenix's own tables, and Phoenix does not work without it.".into()
            }),
        }
    }

    /// Returns the warning for dropping this table outside Phoenix.
    pub fn drop_warning(&self) -> String {
        self.offline_warning().unwrap_or_else(|| {
            let indexes = self.indexes.iter().map(|index| format!(", and {index} will stay"));
            format!("Phoenix's catalog will go on listing it{}. DROP TABLE in Phoenix removes all of that.", indexes.collect::<String>())
        })
    }

    /// Returns a warning if a change to the table's rows would leave an index stale.
    fn stale_index_warning(&self, table: &TableName, change: ChangePurpose) -> Option<String> {
        if let Some(indexed) = self.indexed_table() {
            return Some(format!(
                "{table} is a Phoenix index of {indexed}, and will be stale: it no longer matches that table"
            ));
        }
        let (noun, pronoun) = match self.indexes.len() {
            0 => return None,
            1 => ("index", "it"),
            _ => ("indexes", "them"),
        };
        let names = self.indexes.join(", ");
        let advice = match change {
            ChangePurpose::Write => "ALTER INDEX ... REBUILD mends that",
            ChangePurpose::Erasure => {
                "An index keeps copies of the rows, perhaps even through a rebuild. Drop it and create it again, or erase the rows in its own table too"
            }
        };
        Some(format!(
            "The Phoenix {noun} {names} of {table} will be stale, since only Phoenix's own writes keep {pronoun} up to date. {advice}"
        ))
    }
}

/// Returns a warning if a write to the table's rows would leave a Phoenix index stale.
pub async fn write_warning(client: &Client, table: &TableName) -> Option<String> {
    change_warning(client, table, ChangePurpose::Write).await
}

pub async fn change_warning(
    client: &Client,
    table: &TableName,
    change: ChangePurpose,
) -> Option<String> {
    match find(client, table).await {
        Ok(found) => found?.stale_index_warning(table, change),
        Err(error) => looks_like_phoenix(client, table).await.then(|| format!(
            "If {table} has a Phoenix index, that will be stale. Phoenix's catalog cannot be read: {error}"
        )),
    }
}
