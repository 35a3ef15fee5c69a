//! Checks cells against the table's schema before anything is sent.

use crate::client::admin::TableSchema;
use crate::lens::{Column, format_bytes};

const MAX_CELL_SIZE_SETTING: &str = "hbase.server.keyvalue.maxsize";
/// The bytes that a server counts for a cell besides its key, family, qualifier and value.
const CELL_OVERHEAD: usize = 24;

/// What a table's schema allows. The default allows everything, and is used when the schema
/// cannot be read.
#[derive(Default)]
pub struct TableRules {
    /// Each family's name, with the number of versions that it keeps.
    families: Option<Vec<(Vec<u8>, u64)>>,
    max_cell_size: Option<usize>,
    pub is_read_only: bool,
}

impl TableRules {
    pub fn from_schema(schema: &TableSchema) -> Self {
        let families = schema.families.iter().map(|family| {
            let versions = family.numeric_setting("VERSIONS").and_then(|kept| kept.try_into().ok());
            (family.name.to_vec(), versions.unwrap_or(1))
        });
        let setting = |name: &str| str::from_utf8(schema.settings.get(name.as_bytes())?).ok();
        let max_cell_size = setting(MAX_CELL_SIZE_SETTING).and_then(|size| size.parse().ok());
        Self {
            families: Some(families.collect()),
            max_cell_size: max_cell_size.filter(|&size| size > 0),
            is_read_only: schema.is_read_only(),
        }
    }

    pub(super) fn versions_kept(&self, family: &[u8]) -> Option<u64> {
        self.families.iter().flatten().find(|(name, _)| name == family).map(|&(_, kept)| kept)
    }

    pub(super) fn check_family(&self, family: &[u8]) -> Result<(), String> {
        match &self.families {
            Some(families) if self.versions_kept(family).is_none() => {
                let known: Vec<_> = families.iter().map(|(known, _)| format_bytes(known)).collect();
                Err(format!(
                    "the table has no column family `{}`, only {}",
                    format_bytes(family),
                    known.join(", ")
                ))
            }
            _ => Ok(()),
        }
    }

    /// Checks the size of a cell, given its key, family, qualifier and value.
    pub(super) fn check_size(&self, parts: [&[u8]; 4]) -> Result<(), String> {
        let size = CELL_OVERHEAD + parts.iter().map(|part| part.len()).sum::<usize>();
        match self.max_cell_size {
            Some(limit) if size > limit => Err(format!(
                "a cell of {size} bytes is over the table's limit of {limit} ({MAX_CELL_SIZE_SETTING})"
            )),
            _ => Ok(()),
        }
    }

    /// Returns the column for a name in a CSV header. With a default family, the text before a
    /// colon counts as a family only if the table has that family.
    pub(super) fn parse_column_name(
        &self,
        name: &str,
        default_family: Option<&[u8]>,
    ) -> Result<Column, String> {
        let is_family =
            |family: &str| default_family.is_none() || self.check_family(family.as_bytes()).is_ok();
        let column =
            match (name.split_once(':').filter(|(family, _)| is_family(family)), default_family) {
                (Some((family, qualifier)), _) => {
                    Column::new(family.as_bytes(), qualifier.as_bytes())
                }
                (None, Some(family)) => Column::new(family, name.as_bytes()),
                (None, None) => {
                    return Err(format!(
                        "column `{name}` has no family: pass --family, or name it FAMILY:{name}"
                    ));
                }
            };
        self.check_family(&column.family).map(|()| column)
    }
}
