//! The implementation of [`RowStore`] for a real cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::Included;
use std::time::Duration;

use super::plan::{MAX_BYTES, MAX_CELLS};
use super::{
    CellScope, ExpectedValue, FamilyRetention, RawCell, RowStore, TableIdentity, Version,
    VisibleCells, WriteStep,
};
use crate::client::admin::{Permission, Resource};
use crate::client::filter::{CellPart, Comparison, FilterNode, Operator, SingleColumnTest};
use crate::client::{
    Client, Condition, Feature, Filter, KeyRange, Region, Result, Row, Scan, Selection, TableName,
};
use crate::lens::Column;
use crate::phoenix;

const MAX_RAW_CELLS: usize = 1_000_000;
/// The most cells of one column that a raw scan reads. A busy column can have many more in its
/// memstore, but those are far older than any visible version.
const MAX_RAW_VERSIONS: u32 = 10_000;
/// The server tests each cell against each named column, so with more columns than this, whole
/// families are read instead.
const MAX_NAMED_COLUMNS: usize = 100;
/// The schema comes from the master, and rows must stay editable while the master is down.
const SCHEMA_DEADLINE: Duration = Duration::from_secs(2);

impl RowStore for Client {
    fn cluster_id(&self) -> &str {
        self.cluster_id()
    }

    async fn read_visible(
        &self,
        table: &TableName,
        key: &[u8],
        scopes: &[CellScope],
    ) -> Result<Option<VisibleCells>> {
        let mut scanner =
            self.scan(table, row_scan(key, CellScope::selection(scopes).versions(u32::MAX)));
        let (mut visible_cells, mut cells, mut bytes) = (VisibleCells::new(), 0, 0);
        while let Some(reply) = scanner.next_reply().await? {
            for cell in reply.rows.iter().flat_map(Row::cells) {
                (cells, bytes) = (cells + 1, bytes + cell.qualifier.len() + cell.value.len());
                let version = Version { timestamp: cell.timestamp, value: cell.value.into() };
                visible_cells.entry(Column::from_cell(&cell)).or_default().push(version);
            }
            if cells > MAX_CELLS || bytes > MAX_BYTES {
                return Ok(None);
            }
        }
        Ok(Some(visible_cells))
    }

    async fn read_raw(
        &self,
        table: &TableName,
        key: &[u8],
        columns: &[&Column],
    ) -> Result<Option<Vec<RawCell>>> {
        let cells = raw_selection(columns).versions(MAX_RAW_VERSIONS);
        let (mut scanner, mut raw) = (self.scan(table, row_scan(key, cells).raw(true)), Vec::new());
        while let Some(reply) = scanner.next_reply().await? {
            raw.extend(reply.rows.iter().flat_map(Row::cells).map(|cell| RawCell {
                column: Column::from_cell(&cell),
                timestamp: cell.timestamp,
                kind: cell.kind,
            }));
            if raw.len() > MAX_RAW_CELLS {
                return Ok(None);
            }
        }
        Ok(Some(raw))
    }

    fn check_limits(&self, key: &[u8], steps: &[WriteStep]) -> Result<()> {
        WriteStep::to_mutations(steps, key)
            .iter()
            .try_for_each(|mutation| self.check_mutation(mutation))
    }

    fn check_access(&self, table: &TableName) -> Result<()> {
        self.check_access(table)
    }

    async fn write(
        &self,
        table: &TableName,
        key: &[u8],
        expected: &[ExpectedValue],
        steps: &[WriteStep],
    ) -> Result<bool> {
        let is_met = match (to_condition(expected), &WriteStep::to_mutations(steps, key)[..]) {
            // The client may retry this call, if the mutation is safe to apply twice.
            (None, [only]) => self.mutate(table, only.clone()).await.map(|()| true),
            (condition, mutations) => {
                let applied = self.apply(table, condition.as_ref(), mutations).await;
                applied.map(|applied| applied.is_some())
            }
        };
        tracing::info!(%table, is_done = matches!(is_met, Ok(true)), "changed a row");
        is_met
    }

    async fn can_check_many_columns(&self) -> bool {
        self.supports(Feature::FILTER_CONDITION).await == Some(true)
    }

    async fn server_time(&self, table: &TableName, key: &[u8]) -> Option<i64> {
        self.server_time(table, key).await
    }

    async fn wait(&self, time: Duration) {
        tokio::time::sleep(time).await;
    }

    async fn family_retention(&self, table: &TableName) -> BTreeMap<Vec<u8>, FamilyRetention> {
        let schema = self.with_deadline(SCHEMA_DEADLINE).describe_table(table).await;
        let retention =
            schema.into_iter().flat_map(|schema| schema.families).filter_map(|family| {
                let versions = family.numeric_setting("VERSIONS")?.try_into().ok()?;
                let counts_deleted =
                    family.keeps_deleted_cells() || family.is_set_to_true("NEW_VERSION_BEHAVIOR");
                let retention = FamilyRetention {
                    versions,
                    counts_deleted,
                    has_ttl: family.numeric_setting("TTL").is_some(),
                };
                Some((family.name.into(), retention))
            });
        retention.collect()
    }

    /// A region's id is the time at which the region was created, so the table existed then.
    async fn identify_table(&self, table: &TableName, key: &[u8]) -> Result<TableIdentity> {
        let region_id = self.locate(table, key).await?.region.id().cast_signed();
        let existed_ms = self.table_state_time(table).await?.unwrap_or(0).max(region_id);
        Ok(TableIdentity { existed_ms, region: Some((key.into(), region_id)) })
    }

    /// Dropping or truncating a table rewrites its state in `hbase:meta` and replaces every region.
    /// Disabling it only rewrites the state, and splitting only replaces regions.
    async fn is_same_table(&self, table: &TableName, identity: &TableIdentity) -> Result<bool> {
        let is_old = |time: i64| time <= identity.existed_ms;
        if self.table_state_time(table).await?.is_some_and(is_old) {
            return Ok(true);
        }
        let catalog = self.region_catalog(Some(table)).await?;
        let current = || catalog.current.iter().map(|entry| &entry.region);
        if current().next().is_none() {
            return Err(crate::client::Error::TableNotFound(table.clone()));
        }
        // A clone of another table's snapshot has old regions too, but not the one that held the key.
        let is_from_other_table = |region: &Region| {
            let id = region.id().cast_signed();
            identity.region.as_ref().is_some_and(|(key, region_id)| {
                region.keys().contains(key) && is_old(id) && id != *region_id
            })
        };
        let has_old_region =
            current().chain(&catalog.replaced).any(|region| is_old(region.id().cast_signed()));
        Ok(has_old_region && !current().any(is_from_other_table))
    }

    async fn lacks_read_permission(&self, table: &TableName, family: Option<&[u8]>) -> bool {
        let resource =
            family.map_or(Resource::Table(table), |family| Resource::Family(table, family));
        self.lacks_permissions(resource, &[Permission::Read]).await
    }

    async fn write_warning(&self, table: &TableName) -> Option<String> {
        phoenix::write_warning(self, table).await
    }
}

fn row_scan(key: &[u8], cells: Selection) -> Scan {
    Scan::new(KeyRange::only(key)).select(cells).cache_blocks(false)
}

/// Selects the columns for a raw scan, which cannot name qualifiers. Column range filters do that
/// instead, and let the server seek past the rest of a wide row.
fn raw_selection(columns: &[&Column]) -> Selection {
    let families =
        columns.iter().fold(Selection::new(), |cells, column| cells.family(&column.family));
    let qualifiers = columns.iter().map(|column| &column.qualifier[..]);
    // A family's delete markers are stored under the empty qualifier.
    let qualifiers: BTreeSet<_> = qualifiers.chain([&[][..]]).collect();
    let only =
        |name: &&[u8]| FilterNode::ColumnRange(Included(name.to_vec()), Included(name.to_vec()));
    let named = (qualifiers.len() <= MAX_NAMED_COLUMNS)
        .then(|| FilterNode::Any(qualifiers.iter().map(only).collect()));
    let keys_only = FilterNode::KeyOnly { length_as_value: false };
    families.filter(Filter(FilterNode::All(named.into_iter().chain([keys_only]).collect())))
}

/// Builds the condition that the server checks as it writes, or `None` if nothing is expected.
pub(super) fn to_condition(expected: &[ExpectedValue]) -> Option<Condition> {
    let qualifier_filter = |ExpectedValue { column, .. }: &ExpectedValue| {
        FilterNode::Compare(
            CellPart::Qualifier,
            Comparison::binary(Operator::Equal, &column.qualifier),
        )
    };
    let value_filter = |ExpectedValue { column, value }: &ExpectedValue| {
        let column = (column.family.clone(), column.qualifier.clone());
        FilterNode::SingleColumnValue(match value {
            Some(value) => SingleColumnTest::equals(column, value),
            // No value sorts below the empty one, so only a row without the column passes.
            None => SingleColumnTest {
                column,
                comparison: Comparison::binary(Operator::Less, b""),
                drops_if_missing: Some(false),
                newest_only: true,
            },
        })
    };
    Some(match expected {
        [] => return None,
        [ExpectedValue { column, value: Some(value) }] => {
            Condition::equals(&column.family, &column.qualifier, value)
        }
        [ExpectedValue { column, value: None }] => {
            Condition::absent(&column.family, &column.qualifier)
        }
        _ => {
            // The qualifier filters come first, so that the server does not gather the rest of a
            // wide row.
            let names = FilterNode::Any(expected.iter().map(qualifier_filter).collect());
            let nodes = [names].into_iter().chain(expected.iter().map(value_filter));
            Condition::matches(Filter(FilterNode::All(nodes.collect())))
        }
    })
}
