//! The size at which a region's memstore refuses writes. A table can set it, or else the server does.

use std::collections::HashMap;

use crate::client::TableName;
use crate::client::admin::TableSchema;

const DEFAULT_FLUSH_SIZE: u64 = 128 << 20;
const DEFAULT_BLOCK_MULTIPLIER: u64 = 4;

/// The limits of the tables that set one.
pub type TableMemstoreLimits = HashMap<TableName, MemstoreLimit>;

/// The two settings whose product is the limit, as far as one table or one server has them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MemstoreLimit {
    pub flush_size: Option<u64>,
    pub block_multiplier: Option<u64>,
}

impl MemstoreLimit {
    /// Returns `None` if neither setting is there.
    pub(super) fn from_settings(number: impl Fn(&str) -> Option<u64>) -> Option<Self> {
        let positive = |name| number(name).filter(|&value| value > 0);
        let flush_size =
            positive("MEMSTORE_FLUSHSIZE").or(positive("hbase.hregion.memstore.flush.size"));
        let block_multiplier = positive("hbase.hregion.memstore.block.multiplier");
        flush_size.or(block_multiplier).map(|_| Self { flush_size, block_multiplier })
    }

    pub(super) fn of_table(schema: &TableSchema) -> Option<Self> {
        Self::from_settings(|name| {
            str::from_utf8(schema.settings.get(name.as_bytes())?).ok()?.trim().parse().ok()
        })
    }

    /// Returns the limit in bytes for a region of this table on this server.
    pub(super) fn bytes(table: Option<Self>, server: Option<Self>) -> u64 {
        let first =
            |setting: fn(Self) -> Option<u64>| table.and_then(setting).or(server.and_then(setting));
        let flush_size = first(|limit| limit.flush_size).unwrap_or(DEFAULT_FLUSH_SIZE);
        let multiplier = first(|limit| limit.block_multiplier).unwrap_or(DEFAULT_BLOCK_MULTIPLIER);
        flush_size.saturating_mul(multiplier)
    }
}
