//! Reads the rows of Phoenix's catalog that describe a table and its views.
//!
//! A key of the catalog is a tenant, a schema, a table, a column and a family, with zero bytes
//! between them. A row with a `LINK_TYPE` names another table in place of the family.

use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use futures_util::future::try_join_all;

use super::schema::{self, CatalogRows, FAMILY, LinkType, QualifiedName};
use crate::client::filter::FilterNode;
use crate::client::{Client, Error, Filter, KeyRange, Result, Row, Scan, Selection, TableName};
use crate::lens::sql::{CatalogEntry, SqlTable};

/// What the names of Phoenix's own tables begin with, without and with namespace mapping.
const SYSTEM_PREFIXES: [&str; 2] = ["SYSTEM.", "SYSTEM:"];
const VIEW_INDEX_PREFIX: &str = "_IDX_";
/// A catalog that does not answer must not hold up a repair.
const DEADLINE: Duration = Duration::from_secs(5);
/// A table that many tenants share can have thousands of views.
const MAX_VIEWS: usize = 100;
/// The `INDEX_TYPE` of a local index.
const LOCAL_INDEX: &[u8] = &[2];

pub fn is_system_table(table: &TableName) -> bool {
    SYSTEM_PREFIXES.iter().any(|prefix| table.as_str().starts_with(prefix))
}

pub fn is_catalog(table: &TableName) -> bool {
    SYSTEM_PREFIXES.iter().any(|prefix| table.as_str().strip_prefix(prefix) == Some("CATALOG"))
}

/// Whether a row has the empty column that Phoenix writes to each of its rows.
pub fn has_marker(row: &Row) -> bool {
    row.cells().any(|cell| schema::MARKER_QUALIFIERS.contains(&cell.qualifier))
}

/// Looks the table up in Phoenix's catalog. Returns `None` if Phoenix does not know it.
pub async fn find(client: &Client, table: &TableName) -> Result<Option<SqlTable>> {
    find_without_deadline(&client.with_deadline(DEADLINE), table).await
}

async fn find_without_deadline(client: &Client, table: &TableName) -> Result<Option<SqlTable>> {
    match Catalog::locate(client).await? {
        Some(catalog) => catalog.describe(table).await,
        None => Ok(None),
    }
}

/// Returns what the catalog says about a table. It waits for a slow catalog only if the table looks
/// like one of Phoenix's.
pub async fn describe(client: &Client, table: &TableName) -> Result<CatalogEntry> {
    match find(client, table).await {
        Err(_) if !looks_like_phoenix(client, table).await => Ok(CatalogEntry::Absent),
        Err(Error::DeadlineExceeded { .. }) => {
            Ok(to_entry(find_without_deadline(client, table).await?))
        }
        found => Ok(found.map_or_else(|error| unreadable(table, &error), to_entry)),
    }
}

/// Returns what the catalog says about a table, or that it has not answered in time.
pub async fn describe_quickly(client: &Client, table: &TableName) -> CatalogEntry {
    match find(client, table).await {
        Err(_) if !looks_like_phoenix(client, table).await => CatalogEntry::Absent,
        found => found.map_or_else(|error| unreadable(table, &error), to_entry),
    }
}

fn to_entry(found: Option<SqlTable>) -> CatalogEntry {
    found.map_or(CatalogEntry::Absent, |table| CatalogEntry::Table(Arc::new(table)))
}

fn unreadable(table: &TableName, error: &Error) -> CatalogEntry {
    let cause = match error.is_access_denied() {
        true => "this user may not read Phoenix's SYSTEM.CATALOG".into(),
        false => format!("Phoenix's catalog cannot be read ({error})"),
    };
    CatalogEntry::Unreadable(format!(
        "{table} looks like a Phoenix table, but {cause}, so its keys and values are shown as bytes"
    ))
}

/// Judges by the table's first row, or else by its name. Phoenix puts unquoted names in capitals.
pub(super) async fn looks_like_phoenix(client: &Client, table: &TableName) -> bool {
    let names = Selection::new().filter(Filter(FilterNode::KeyOnly { length_as_value: false }));
    let scan = Scan::new(KeyRange::all()).select(names).batch(1000);
    match client.with_deadline(DEADLINE).first_piece(table, scan).await {
        Ok(Some(row)) => has_marker(&row),
        _ => !table.as_str().contains(char::is_lowercase),
    }
}

/// If Phoenix has a view or a local index of this name, returns the HBase table that holds its rows.
pub async fn table_of_view(client: &Client, name: &TableName) -> Option<String> {
    let catalog = Catalog::locate(client).await.ok()??;
    let rows = catalog.read(&QualifiedName::split(b"", name.as_str())).await.ok()??;
    rows.links(LinkType::PhysicalTable).next().map(|(_, table)| table)
}

struct Catalog<'a> {
    client: &'a Client,
    table: TableName,
    /// Since Phoenix 4.15, this table lists each table's views.
    child_links: TableName,
}

impl<'a> Catalog<'a> {
    async fn locate(client: &'a Client) -> Result<Option<Self>> {
        for prefix in SYSTEM_PREFIXES {
            let table = format!("{prefix}CATALOG").parse()?;
            match client.locate(&table, b"").await {
                Err(Error::TableNotFound(_)) => continue,
                location => drop(location?),
            }
            let child_links = format!("{prefix}CHILD_LINK").parse()?;
            return Ok(Some(Self { client, table, child_links }));
        }
        Ok(None)
    }

    async fn scan(&self, table: &TableName, name: &QualifiedName, limit: u64) -> Result<Vec<Row>> {
        let key = name.key();
        let keys = KeyRange::all().at_least(&key).below(&[&key[..], b"\x01"].concat());
        let scan = Scan::new(keys).select(Selection::new().family(FAMILY)).limit(limit);
        self.client.scan(table, scan).try_collect().await
    }

    async fn read(&self, name: &QualifiedName) -> Result<Option<CatalogRows>> {
        Ok(CatalogRows::new(name.clone(), self.scan(&self.table, name, u32::MAX.into()).await?))
    }

    async fn describe(&self, table: &TableName) -> Result<Option<SqlTable>> {
        let (namespace, name) =
            table.as_str().split_at(table.as_str().find(':').map_or(0, |at| at + 1));
        if let Some(base) = name.strip_prefix(VIEW_INDEX_PREFIX) {
            let base = self.find_rows(&format!("{namespace}{base}")).await?;
            return Ok(base.map(|base| schema::view_index_table(&base)));
        }
        let Some(rows) = self.find_rows(table.as_str()).await? else { return Ok(None) };
        let (views, note) = match self.read_views(&rows).await {
            Ok(views) if views.len() > MAX_VIEWS => {
                (views, Some(format!("Only the first {MAX_VIEWS} of its views were read")))
            }
            Err(error) if error.is_access_denied() => (
                Vec::new(),
                Some("Its views are unknown: this user may not read SYSTEM.CHILD_LINK".into()),
            ),
            views => (views?, None),
        };
        let views = &views[..views.len().min(MAX_VIEWS)];
        let mut described = schema::table(&rows, views);
        described.notes.extend(note);
        let indexes = [&rows].into_iter().chain(views).flat_map(CatalogRows::indexes);
        described.has_local_index =
            self.has_local_index(indexes.map(|name| name.key()).collect()).await?;
        Ok(Some(described))
    }

    /// Finds the Phoenix table that keeps its rows in the HBase table of this name. A quoted name
    /// can hold the dot or the colon that usually follows a schema.
    async fn find_rows(&self, table: &str) -> Result<Option<CatalogRows>> {
        let mut names =
            vec![QualifiedName::split(b"", table), QualifiedName::without_schema(table)];
        names.dedup();
        for name in names {
            if let Some(rows) = self.read(&name).await?.filter(|rows| rows.is_stored_in(table)) {
                return Ok(Some(rows));
            }
        }
        Ok(None)
    }

    /// Reads the table's views, and theirs. It stops soon after [`MAX_VIEWS`].
    async fn read_views(&self, table: &CatalogRows) -> Result<Vec<CatalogRows>> {
        let (mut views, mut children) = (Vec::new(), self.read_children(table).await?);
        while !children.is_empty() && views.len() <= MAX_VIEWS {
            children.truncate(MAX_VIEWS + 1 - views.len());
            let found = try_join_all(children.iter().map(|name| self.read(name))).await?;
            let found: Vec<_> = found.into_iter().flatten().collect();
            children =
                try_join_all(found.iter().map(|view| self.read_children(view))).await?.concat();
            views.extend(found);
        }
        Ok(views)
    }

    async fn read_children(&self, parent: &CatalogRows) -> Result<Vec<QualifiedName>> {
        let links = match self.scan(&self.child_links, &parent.name, MAX_VIEWS as u64 + 1).await {
            Err(Error::TableNotFound(_)) => Vec::new(),
            links => links?,
        };
        let links = schema::links(&links, LinkType::View).chain(parent.links(LinkType::View));
        Ok(links.map(|(tenant, view)| QualifiedName::split(tenant, &view)).collect())
    }

    async fn has_local_index(&self, keys: Vec<Vec<u8>>) -> Result<bool> {
        let cells = Selection::new().column(FAMILY, b"INDEX_TYPE");
        let mut has_local_index = false;
        for read in self.client.get_all(&self.table, &keys, &cells).await {
            has_local_index |=
                read?.value.iter().flat_map(Row::cells).any(|cell| cell.value == LOCAL_INDEX);
        }
        Ok(has_local_index)
    }
}
