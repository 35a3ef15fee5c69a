//! Table schemas.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::client::{Client, Result, TableName, pb};

/// HBase stores the names and values of settings as bytes, though in practice they are text.
type Settings = BTreeMap<Bytes, Bytes>;

/// The family settings that matter most, with their defaults.
const MAIN_SETTINGS: [(&str, &str); 6] = [
    ("VERSIONS", "1"),
    ("TTL", "FOREVER"),
    ("COMPRESSION", "NONE"),
    ("DATA_BLOCK_ENCODING", "NONE"),
    ("BLOOMFILTER", "ROW"),
    ("KEEP_DELETED_CELLS", "FALSE"),
];

/// A table's settings and column families, for [`Client::create_table`] and from
/// [`Client::describe_table`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableSchema {
    /// The table's name.
    pub name: TableName,
    /// The settings of the whole table by HBase's names, such as `MAX_FILESIZE`.
    pub settings: BTreeMap<Bytes, Bytes>,
    /// The column families. A table needs at least one.
    pub families: Vec<FamilySchema>,
}

/// A column family's name and settings.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FamilySchema {
    /// The family's name.
    pub name: Bytes,
    /// The settings by HBase's names, such as `VERSIONS` or `TTL`. Those with a dot in their name
    /// are what the HBase shell calls `CONFIGURATION`. HBase's default holds for any other.
    pub settings: BTreeMap<Bytes, Bytes>,
}

/// Returns `None` if the switch is not set. As in HBase, any value but `true` counts as `false`.
fn read_switch(settings: &Settings, switch: &str) -> Option<bool> {
    settings.get(switch.as_bytes()).map(|value| value.eq_ignore_ascii_case(b"true"))
}

impl FamilySchema {
    /// A family with these pairs of a setting's name and value, such as `("VERSIONS", "3")`.
    pub fn new(name: &str, settings: &[(&str, &str)]) -> Self {
        let bytes = |text: &str| Bytes::copy_from_slice(text.as_bytes());
        let settings = settings.iter().map(|&(name, value)| (bytes(name), bytes(value)));
        Self { name: bytes(name), settings: settings.collect() }
    }

    /// The effective value of a setting that is a number.
    pub(crate) fn numeric_setting(&self, setting: &str) -> Option<i64> {
        str::from_utf8(self.effective_settings().get(setting.as_bytes())?).ok()?.parse().ok()
    }

    /// Whether compactions spare deleted cells, which then still count towards `VERSIONS`.
    pub(crate) fn keeps_deleted_cells(&self) -> bool {
        let setting = self.settings.get(&b"KEEP_DELETED_CELLS"[..]);
        setting.is_some_and(|value| !value.eq_ignore_ascii_case(b"FALSE"))
    }

    /// Whether a switch such as `IS_MOB` is set to `true`.
    pub(crate) fn is_set_to_true(&self, switch: &str) -> bool {
        read_switch(&self.settings, switch) == Some(true)
    }

    /// The family's settings, with HBase's defaults for the main ones that it leaves out.
    pub(crate) fn effective_settings(&self) -> Settings {
        let defaults = MAIN_SETTINGS.iter().map(|&(name, value)| (name.into(), value.into()));
        let mut settings: Settings = defaults.chain(self.settings.clone()).collect();
        if let Some(ttl) = settings.get_mut(&b"TTL"[..]).filter(|ttl| **ttl == "2147483647") {
            *ttl = "FOREVER".into();
        }
        settings
    }
}

impl TableSchema {
    /// A table with these families, and HBase's defaults for its other settings.
    pub fn new(name: TableName, families: Vec<FamilySchema>) -> Self {
        Self { name, settings: Settings::new(), families }
    }

    /// Whether the table refuses writes.
    pub(crate) fn is_read_only(&self) -> bool {
        read_switch(&self.settings, "READONLY") == Some(true)
    }

    /// Whether a switch such as `SPLIT_ENABLED` is set to `false`.
    pub(crate) fn is_set_to_false(&self, switch: &str) -> bool {
        read_switch(&self.settings, switch) == Some(false)
    }

    pub(crate) fn renamed(self, name: &TableName) -> Self {
        Self { name: name.clone(), ..self }
    }

    pub(crate) fn family(&self, name: &[u8]) -> Option<&FamilySchema> {
        self.families.iter().find(|family| family.name == name)
    }

    pub(super) fn from_wire(name: TableName, schema: pb::TableSchema) -> Self {
        let families = schema.column_families.into_iter().map(|family| FamilySchema {
            name: family.name,
            settings: settings(family.attributes, family.configuration),
        });
        let settings = settings(schema.attributes, schema.configuration);
        Self { name, settings, families: families.collect() }
    }

    pub(super) fn to_wire(&self) -> pb::TableSchema {
        let pairs = |settings: &Settings| {
            settings
                .clone()
                .into_iter()
                .map(|(first, second)| pb::BytesBytesPair { first, second })
                .collect()
        };
        let families = self.families.iter().map(|family| {
            let mut settings = family.settings.clone();
            // HBase 1 has no default for `VERSIONS`, and fails without saying why if it is missing.
            settings.entry("VERSIONS".into()).or_insert("1".into());
            let text = |bytes: &Bytes| String::from_utf8_lossy(bytes).into_owned();
            let configuration = (settings.extract_if(.., |name, _| name.contains(&b'.')))
                .map(|(name, value)| pb::NameStringPair { name: text(&name), value: text(&value) })
                .collect();
            let (name, attributes) = (family.name.clone(), pairs(&settings));
            pb::ColumnFamilySchema { name, attributes, configuration }
        });
        pb::TableSchema {
            table_name: Some(self.name.to_wire()),
            attributes: pairs(&self.settings),
            column_families: families.collect(),
            configuration: Vec::new(),
        }
    }
}

/// Joins the two lists in which HBase keeps settings.
pub(super) fn settings(
    attributes: Vec<pb::BytesBytesPair>,
    configuration: Vec<pb::NameStringPair>,
) -> Settings {
    let attributes = attributes.into_iter().map(|pair| (pair.first, pair.second));
    attributes
        .chain(configuration.into_iter().map(|pair| (pair.name.into(), pair.value.into())))
        .collect()
}

impl Client {
    /// Reads a table's settings and column families from the master.
    pub async fn describe_table(&self, table: &TableName) -> Result<TableSchema> {
        Ok(self.stored_schema(table).await?.schema)
    }

    /// Reads the schemas that the user may see, except those of the system tables.
    pub(crate) async fn table_schemas(&self) -> Result<Vec<TableSchema>> {
        let reply = self.read_from_master(pb::GetTableDescriptorsRequest::default()).await?;
        let schemas = reply.table_schema.into_iter().filter_map(|schema| {
            Some(TableSchema::from_wire(TableName::from_wire(schema.table_name.as_ref()?), schema))
        });
        Ok(schemas.collect())
    }
}
