//! Names the places outside a table's own files that may still hold its erased rows.

use crate::bulk::ClusterTable;
use crate::client::admin::{FamilySchema, MASTER_DEADLINE, Peer, TableSchema};
use crate::lens::format_bytes;
use crate::lens::sql::CatalogEntry;
use crate::operate::peers::destination;
use crate::operate::quote_word;

fn families_where(
    schema: Option<&TableSchema>,
    test: impl Fn(&FamilySchema) -> bool,
) -> Vec<String> {
    let families = schema.into_iter().flat_map(|schema| &schema.families);
    families.filter(|family| test(family)).map(|family| format_bytes(&family.name)).collect()
}

/// The places that may hold the rows of any table.
const COMMON_HOLDERS: [&str; 3] = [
    "archived files, until the master's cleaner removes the compacted ones",
    "write-ahead logs, until they are rolled, replicated and cleaned",
    "backups, exports and copies, and a key may be the boundary of a region",
];

/// Returns a sentence if some family keeps deleted cells through a compaction.
pub fn describe_kept_cells(schema: Option<&TableSchema>) -> Option<String> {
    let families = families_where(schema, FamilySchema::keeps_deleted_cells);
    let (table, family) = (quote_word(schema?.name.as_str()), quote_word(families.first()?));
    let others = if families.len() > 1 { ", and the same for the other families" } else { "" };
    Some(format!(
        "KEEP_DELETED_CELLS keeps the cells of {} through a compaction, so the erasure cannot finish until `spyhop admin alter {table} --family {family} --set KEEP_DELETED_CELLS=FALSE` has been run{others}.",
        families.join(", ")
    ))
}

/// Returns a sentence for each kind of place that may hold the rows after an erasure.
pub async fn describe_holders(
    table: &ClusterTable,
    schema: Option<&TableSchema>,
    catalog: &CatalogEntry,
) -> Vec<String> {
    let places = find_holders(table, schema, catalog).await.into_iter();
    let places = places.chain(COMMON_HOLDERS.map(String::from));
    places.map(|place| format!("The data may still be in {place}")).collect()
}

/// Names the places that are particular to this table. What cannot be looked up is named as such.
pub async fn find_holders(
    table: &ClusterTable,
    schema: Option<&TableSchema>,
    catalog: &CatalogEntry,
) -> Vec<String> {
    let client = table.client.with_deadline(MASTER_DEADLINE);
    let (snapshots, peers) = tokio::join!(client.snapshots(), client.peers());
    let snapshots = snapshots.ok().map(|snapshots| {
        let own = snapshots
            .into_iter()
            .filter(|snapshot| snapshot.table.parse().ok().as_ref() == Some(&table.name));
        own.map(|snapshot| snapshot.name).collect()
    });
    // A peer may have got the rows while a family was still replicated.
    let peers = peers.ok().zip(schema).map(|(peers, schema)| {
        let ships = |peer: &&Peer| {
            schema.families.iter().any(|family| peer.selection.ships(&table.name, &family.name))
        };
        peers
            .iter()
            .filter(ships)
            .map(|peer| format!("{} ({})", peer.id, destination(peer)))
            .collect()
    });
    let mob = schema.map(|_| families_where(schema, |family| family.is_set_to_true("IS_MOB")));
    let indexes = catalog.table().map_or(Vec::new(), |table| table.indexes.clone());
    let indexes = (!matches!(catalog, CatalogEntry::Unreadable(_))).then_some(indexes);
    let kinds: [(&str, Option<Vec<String>>, &str); 4] = [
        ("snapshots", snapshots, "and any table that was cloned from one"),
        ("MOB files", mob, "until a MOB compaction and the cleaner have removed them"),
        ("Phoenix indexes", indexes, "until they are dropped and built again"),
        ("replication peers", peers, "where they need an erasure of their own"),
    ];
    let named = kinds.into_iter().filter_map(|(kind, names, until)| match names {
        Some(names) if names.is_empty() => None,
        Some(names) => Some(format!("{kind}: {}, {until}", names.join(", "))),
        None => Some(format!("{kind}, if there are any: they could not be looked up")),
    });
    named.collect()
}
