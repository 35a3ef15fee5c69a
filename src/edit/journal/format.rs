//! The journal's stored format. Only these types are serialized, so their fields and variants must
//! never be renamed. `tests/journals` holds entries that must stay readable.
//!
//! Version 2 adds `is_redo`, `table_identity`, `deleted`, the change `undo`, the mark `erased` and a
//! mark's `receipt`. A header has `part_of` only if it continues an entry.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::entry::{ColumnAfterWrite, JournalHeader, RowAfterWrite, RowRecord, RowStatus};
use crate::client::TableName;
use crate::edit::effect::RestoredVersion;
use crate::edit::row_state::RawTimestamps;
use crate::edit::{ColumnChange, ColumnEffect, TableIdentity, Version};
use crate::lens::{Column, escape, unescape};

pub const VERSION: u32 = 2;
/// The most timestamps in the `deleted` list of one column.
const MAX_DELETED: usize = 100;

/// The first line of an entry.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredHeader {
    pub version: u32,
    pub time_ms: i64,
    pub cluster: String,
    pub cluster_id: String,
    /// The table and the summary are those of the first row.
    pub table: TableName,
    pub summary: String,
    pub rows: usize,
    pub undoes: Option<u64>,
    /// Whether the entry undoes an undo. Version 1 does not store this.
    pub is_redo: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part_of: Option<u64>,
}

impl StoredHeader {
    /// `is_redo` is passed in because for version 1 it must be worked out from other entries.
    pub fn into_header(self, is_redo: bool) -> JournalHeader {
        JournalHeader {
            format_version: self.version,
            time_ms: self.time_ms,
            cluster: self.cluster,
            cluster_id: self.cluster_id,
            table: self.table,
            summary: self.summary,
            rows: self.rows,
            undoes: self.undoes,
            part_of: self.part_of,
            is_redo,
        }
    }
}

/// Each line of an entry after the first.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredRow {
    pub table: TableName,
    pub row: EscapedBytes,
    pub table_identity: Option<StoredIdentity>,
    pub effects: Vec<StoredEffect>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredIdentity {
    existed_ms: i64,
    region: Option<(EscapedBytes, i64)>,
}

impl From<TableIdentity> for StoredIdentity {
    fn from(identity: TableIdentity) -> Self {
        let region = identity.region.map(|(key, id)| (EscapedBytes(key), id));
        Self { existed_ms: identity.existed_ms, region }
    }
}

impl From<StoredIdentity> for TableIdentity {
    fn from(StoredIdentity { existed_ms, region }: StoredIdentity) -> Self {
        Self { existed_ms, region: region.map(|(key, id)| (key.0, id)) }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredEffect {
    column: StoredColumn,
    before: Vec<StoredVersion>,
    change: StoredChange,
    /// The timestamps of the newest deleted or expired versions that were still stored.
    #[serde(default)]
    deleted: Vec<i64>,
}

#[derive(Serialize, Deserialize)]
struct StoredColumn {
    family: EscapedBytes,
    qualifier: EscapedBytes,
}

#[derive(Serialize, Deserialize)]
struct StoredVersion {
    timestamp: i64,
    value: EscapedBytes,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredChange {
    Put {
        value: EscapedBytes,
        timestamp: Option<i64>,
        clears: bool,
    },
    Increment(i64),
    Delete {
        timestamps: Vec<i64>,
        and_older: bool,
    },
    /// An undo in version 1. The column was given these values, at timestamps that were not stored.
    Restore(Vec<StoredVersion>),
    /// An undo in version 2. Each restored version is paired with the timestamp that it had before.
    Undo {
        removed: Vec<i64>,
        restored: Vec<(i64, StoredVersion)>,
        removed_up_to: Option<i64>,
    },
}

/// A line of `ID.marks`.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredMarkLine {
    pub row: usize,
    mark: StoredMark,
    /// In version 1, the latest timestamp in the row's columns when they were read back.
    #[serde(skip_serializing)]
    newest: Option<i64>,
    receipt: Option<StoredReceipt>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredMark {
    Unknown,
    Written,
    Undone,
    Unchanged,
    Refused,
    Erased,
}

/// What a row held when it was read back.
#[derive(Serialize, Deserialize)]
struct StoredReceipt {
    columns: Vec<StoredColumnReceipt>,
    is_contested: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredColumnReceipt {
    stamp: Option<i64>,
    visible: Vec<i64>,
}

impl StoredMarkLine {
    pub fn new(row: usize, status: RowStatus, after_write: Option<RowAfterWrite>) -> Self {
        let mark = match status {
            RowStatus::Unknown => StoredMark::Unknown,
            RowStatus::Written => StoredMark::Written,
            RowStatus::Undone => StoredMark::Undone,
            RowStatus::Unchanged => StoredMark::Unchanged,
            RowStatus::Refused => StoredMark::Refused,
            RowStatus::Erased => StoredMark::Erased,
        };
        Self { row, mark, newest: None, receipt: after_write.map(Into::into) }
    }
}

impl From<StoredMarkLine> for RowRecord {
    fn from(line: StoredMarkLine) -> Self {
        let status = match line.mark {
            StoredMark::Unknown => RowStatus::Unknown,
            StoredMark::Written => RowStatus::Written,
            StoredMark::Undone => RowStatus::Undone,
            StoredMark::Unchanged => RowStatus::Unchanged,
            StoredMark::Refused => RowStatus::Refused,
            StoredMark::Erased => RowStatus::Erased,
        };
        Self { status, after_write: line.receipt.map(Into::into), format_1_newest: line.newest }
    }
}

impl From<RowAfterWrite> for StoredReceipt {
    fn from(row: RowAfterWrite) -> Self {
        let columns = row.columns.into_iter().map(|column| StoredColumnReceipt {
            stamp: column.server_timestamp,
            visible: column.visible,
        });
        Self { columns: columns.collect(), is_contested: row.has_concurrent_write }
    }
}

impl From<StoredReceipt> for RowAfterWrite {
    fn from(stored: StoredReceipt) -> Self {
        let columns = stored.columns.into_iter().map(|column| ColumnAfterWrite {
            server_timestamp: column.stamp,
            visible: column.visible,
        });
        Self { columns: columns.collect(), has_concurrent_write: stored.is_contested }
    }
}

/// Bytes that are stored as text with the HBase shell's `\xHH` escapes.
pub(super) struct EscapedBytes(pub Vec<u8>);

impl Serialize for EscapedBytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&escape(&self.0))
    }
}

impl<'de> Deserialize<'de> for EscapedBytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        unescape(&String::deserialize(deserializer)?).map(Self).map_err(D::Error::custom)
    }
}

impl From<&Version> for StoredVersion {
    fn from(version: &Version) -> Self {
        Self { timestamp: version.timestamp, value: EscapedBytes(version.value.clone()) }
    }
}

impl From<StoredVersion> for Version {
    fn from(stored: StoredVersion) -> Self {
        Self { timestamp: stored.timestamp, value: stored.value.0 }
    }
}

impl From<&ColumnEffect> for StoredEffect {
    fn from(effect: &ColumnEffect) -> Self {
        let change = match effect.change.clone() {
            ColumnChange::Put { value, timestamp, clears } => {
                StoredChange::Put { value: EscapedBytes(value), timestamp, clears }
            }
            ColumnChange::Increment(by) => StoredChange::Increment(by),
            ColumnChange::Delete { timestamps, and_older } => {
                StoredChange::Delete { timestamps, and_older }
            }
            ColumnChange::Rewrite { removed, restored, removed_up_to } => {
                let restored =
                    restored.iter().map(|old| (old.old_timestamp, (&old.version).into()));
                StoredChange::Undo { removed, restored: restored.collect(), removed_up_to }
            }
        };
        let Column { family, qualifier } = effect.column.clone();
        let column =
            StoredColumn { family: EscapedBytes(family), qualifier: EscapedBytes(qualifier) };
        let (raw, newest) = (&effect.raw, effect.before.first().map(|newest| newest.timestamp));
        let deleted = raw
            .puts
            .iter()
            .rev()
            .copied()
            .filter(|&put| raw.hides(put) || (Some(put) > newest && raw.live.contains(&put)));
        let deleted = deleted.take(MAX_DELETED).collect();
        Self { column, before: effect.before.iter().map(Into::into).collect(), change, deleted }
    }
}

impl From<StoredEffect> for ColumnEffect {
    fn from(StoredEffect { column, before, change, deleted }: StoredEffect) -> Self {
        let restored = |(old_timestamp, version): (i64, StoredVersion)| RestoredVersion {
            version: version.into(),
            old_timestamp,
        };
        let change = match change {
            StoredChange::Put { value, timestamp, clears } => {
                ColumnChange::Put { value: value.0, timestamp, clears }
            }
            StoredChange::Increment(by) => ColumnChange::Increment(by),
            StoredChange::Delete { timestamps, and_older } => {
                ColumnChange::Delete { timestamps, and_older }
            }
            StoredChange::Restore(versions) => ColumnChange::Rewrite {
                removed_up_to: None,
                removed: before.iter().map(|version| version.timestamp).collect(),
                restored: versions.into_iter().map(|old| restored((old.timestamp, old))).collect(),
            },
            StoredChange::Undo { removed, restored: versions, removed_up_to } => {
                ColumnChange::Rewrite {
                    removed,
                    restored: versions.into_iter().map(restored).collect(),
                    removed_up_to,
                }
            }
        };
        Self {
            column: Column { family: column.family.0, qualifier: column.qualifier.0 },
            before: before.into_iter().map(Into::into).collect(),
            change,
            raw: RawTimestamps {
                puts: deleted.iter().copied().collect(),
                deleted_versions: deleted.into_iter().collect(),
                ..RawTimestamps::default()
            },
        }
    }
}
