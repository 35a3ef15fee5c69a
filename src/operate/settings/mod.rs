//! The settings of families and tables, as the HBase shell takes them.
//!
//! A master stores most settings without checking them. Only the region servers notice a wrong
//! value, and they then cannot open the table's regions. So every value is checked here.

mod combinations;
mod configuration;
mod diff;
mod edit;
mod other_cluster;
mod table;
mod words;

use std::ops::RangeInclusive;

pub use combinations::{change_problem, family_problem};
pub use configuration::is_coprocessor;
pub use diff::{SchemaDiff, group_by_text};
pub use edit::{SettingName, apply_to_table, stop_replication};
pub use other_cluster::leave_out_for_other_cluster;
use table::{Definition, FAMILY_SETTINGS, JAVA_INT_MAX, TABLE_SETTINGS, ValueKind};
pub use words::{
    DescribedSetting, ListedSetting, SettingGroup, describe_every_setting, describe_schema,
};

use crate::client::admin::Version;
use crate::query::nearest;

/// Whether a setting belongs to each column family or to the table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SettingLevel {
    Family,
    Table,
}

#[derive(Debug, Clone)]
pub struct Setting {
    pub level: SettingLevel,
    pub name: String,
    /// The value in the form in which HBase stores it.
    pub value: String,
    /// Whether spyhop has validated the value. It cannot validate free text, such as a class name.
    pub is_checked: bool,
}

const FOREVER: i64 = JAVA_INT_MAX;
/// A configuration key with one of these endings takes a number.
const NUMBER_ENDINGS: &[&str] = &[
    "size",
    "files",
    ".min",
    ".max",
    "ratio",
    "period",
    "interval",
    "count",
    "threshold",
    "limit",
    "millis",
    ".ms",
    "time",
    "multiplier",
    "jitter",
    "majorcompaction",
];
const BLOOM_PREFIX_LENGTH: &str = "RowPrefixBloomFilter.prefix_length";
/// A family's own key, wrapped with the cluster's. It is never written to the history.
pub const ENCRYPTION_KEY: &str = "ENCRYPTION_KEY";
/// The name under which a coprocessor is added. HBase stores it as `coprocessor$1` and so on.
const COPROCESSOR: &str = "COPROCESSOR";
/// These codecs and ciphers need a library or a key on every server, and no RPC says whether it is
/// there.
const NEED_SERVER_SETUP: [&str; 8] =
    ["SNAPPY", "LZ4", "LZO", "ZSTD", "BZIP2", "LZMA", "BROTLI", "AES"];

/// The settings and values that only some versions of HBase have. Each comes with the first version
/// that has it, and the first that no longer does, if there is one.
const VERSION_RANGES: &[(&str, &str, &str)] = &[
    ("PREFIX_TREE", "1.0", "2.0"),
    ("IS_MOB", "2.0", ""),
    ("NEW_VERSION_BEHAVIOR", "2.0", ""),
    ("IN_MEMORY_COMPACTION", "2.0", ""),
    ("ZSTD", "2.0", ""),
    ("ROWPREFIX_FIXED_LENGTH", "2.2", ""),
    ("LZMA", "2.5", ""),
    ("BROTLI", "2.5", ""),
];

/// The settings that a version before the given one stores and then ignores.
const IGNORED_BEFORE: &[(&str, &str)] = &[
    ("MOB_THRESHOLD", "2.0"),
    ("MOB_COMPACT_PARTITION_POLICY", "2.0"),
    ("STORAGE_POLICY", "2.0"),
    ("NORMALIZER_TARGET_REGION_COUNT", "2.0"),
    ("NORMALIZER_TARGET_REGION_SIZE", "2.0"),
    ("SPLIT_ENABLED", "2.2"),
    ("MERGE_ENABLED", "2.2"),
    ("COMPRESSION_COMPACT_MAJOR", "2.5"),
    ("COMPRESSION_COMPACT_MINOR", "2.5"),
    ("INDEX_BLOCK_ENCODING", "2.5"),
    ("NORMALIZER_TARGET_REGION_SIZE_MB", "2.5"),
    ("ERASURE_CODING_POLICY", "2.6"),
];

/// Returns the first version of HBase that has the setting, if that is later than `version`.
pub fn later_version_with(name: &str, version: Version) -> Option<&'static str> {
    let ranges = VERSION_RANGES.iter().map(|&(name, since, _)| (name, since));
    let (_, since) = ranges.chain(IGNORED_BEFORE.iter().copied()).find(|known| known.0 == name)?;
    (version < Version::parse(since)).then_some(since)
}

fn find_setting(name: &str) -> Option<(SettingLevel, &'static ValueKind)> {
    [SettingLevel::Family, SettingLevel::Table].into_iter().find_map(|level| {
        let found = level.definitions().iter().find(|known| known.name.eq_ignore_ascii_case(name));
        Some((level, &found?.kind))
    })
}

impl Setting {
    /// Parses `NAME=VALUE`. The shell's CONFIGURATION and METADATA hashes are written as
    /// `CONFIGURATION.NAME` and `METADATA.NAME`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
        let (name, value) = (name.trim(), value.trim().trim_matches(['\'', '"']));
        if let Some((prefix, name)) = name.split_once('.') {
            return Self::parse_free_form(&prefix.to_uppercase(), name, value);
        }
        let name = name.to_uppercase();
        if name == COPROCESSOR {
            let value = configuration::normalize_coprocessor(value)?;
            return Ok(Self { level: SettingLevel::Table, name, value, is_checked: false });
        }
        let Some((level, kind)) = find_setting(&name) else {
            return Err(unknown_setting_message(&name));
        };
        let stored =
            kind.normalize(value).ok_or_else(|| format!("{name} is {}", kind.describe()))?;
        Ok(Self { level, name, value: stored, is_checked: !matches!(kind, ValueKind::Text) })
    }

    /// Makes a setting of the shell's CONFIGURATION or METADATA hash, whose value is kept exactly.
    pub fn free_form(level: SettingLevel, name: &str, value: &str) -> Result<Self, String> {
        match find_setting(name) {
            Some((own_level, _)) if own_level == level && name == name.to_uppercase() => {
                Self::parse(&format!("{name}={value}"))
            }
            Some(_) => Err(format!("{name} is too like the name of one of HBase's own settings")),
            None if name == ENCRYPTION_KEY => Err(unknown_setting_message(name)),
            None => Ok(Self { level, ..Self::parse_free_form("METADATA", name, value)? }),
        }
    }

    fn parse_free_form(prefix: &str, name: &str, value: &str) -> Result<Self, String> {
        let level = match prefix {
            "CONFIGURATION" if name.contains('.') => SettingLevel::Family,
            "METADATA" if !name.is_empty() && find_setting(name).is_none() => SettingLevel::Table,
            _ => return Err("write CONFIGURATION.hbase.some.setting=VALUE for every family, or METADATA.NAME=VALUE for the table".into()),
        };
        let is_number = name.contains('.')
            && NUMBER_ENDINGS.iter().any(|ending| name.to_lowercase().ends_with(ending));
        if is_number && !value.parse::<f64>().is_ok_and(f64::is_finite) {
            return Err(format!("{name} is a plain number"));
        }
        configuration::check_value(name, value)?;
        let is_checked = name == BLOOM_PREFIX_LENGTH;
        if value.is_empty()
            || (is_checked && ValueKind::Number(1..=JAVA_INT_MAX).normalize(value).is_none())
        {
            return Err(format!("`{value}` is not a value for {name}"));
        }
        Ok(Self { level, name: name.into(), value: value.into(), is_checked })
    }

    /// Returns the plan's sentence on what only the real run can show of this value.
    pub fn caveat(&self) -> Option<String> {
        let Self { name, value, is_checked, .. } = self;
        if !is_checked {
            return Some(format!(
                "spyhop cannot check {name}. If HBase cannot use its value, the regions may not open."
            ));
        }
        NEED_SERVER_SETUP.contains(&&**value).then(|| {
            format!(
                "Every server must be set up for {value}. The master refuses if it is not itself."
            )
        })
    }

    /// Says why this version of HBase cannot take the setting, if it cannot.
    pub fn version_problem(&self, version: Version) -> Option<String> {
        let is_used = |word: &str| word == self.name || (self.is_checked && word == self.value);
        let &(word, since, until) = VERSION_RANGES.iter().find(|(word, ..)| is_used(word))?;
        if version < Version::parse(since) {
            return Some(format!("{word} needs HBase {since} or later"));
        }
        (!until.is_empty() && version >= Version::parse(until))
            .then(|| format!("HBase {until} and later have no {word}"))
    }
}

fn unknown_setting_message(name: &str) -> String {
    let names = |settings: &[Definition]| {
        Vec::from_iter(settings.iter().map(|known| known.name)).join(", ")
    };
    match name {
        "SPLITS" | "SPLITS_FILE" | "NUMREGIONS" | "SPLITALGO" => {
            "choose the regions with --split, --hex-regions or --binary-regions".into()
        }
        ENCRYPTION_KEY => {
            "a key of the family's own must be wrapped with the cluster's master key, which only the HBase shell can read. With ENCRYPTION alone, each file gets a random key".into()
        }
        _ if let Some(known) = nearest(name, FAMILY_SETTINGS.iter().chain(TABLE_SETTINGS).map(|known| known.name)) => {
            format!("did you mean {known}? `spyhop admin schema TABLE` lists the settings")
        }
        _ => format!("a family's setting is one of {}; a table's is one of {}, {COPROCESSOR}", names(FAMILY_SETTINGS), names(TABLE_SETTINGS)),
    }
}

impl ValueKind {
    /// Returns the value as HBase stores it, or `None` if the setting does not accept it.
    fn normalize(&self, text: &str) -> Option<String> {
        const SIZES: &[(&str, i64)] =
            &[("B", 1), ("K", 1 << 10), ("M", 1 << 20), ("G", 1 << 30), ("T", 1 << 40)];
        const TIMES: &[(&str, i64)] =
            &[("SECOND", 1), ("MINUTE", 60), ("HOUR", 3600), ("DAY", 86_400)];
        let upper = text.to_uppercase();
        let within = |number: Option<i64>, range: &RangeInclusive<i64>| {
            number.filter(|number| range.contains(number)).map(|number| number.to_string())
        };
        match self {
            Self::Boolean => ["TRUE", "FALSE"].contains(&&*upper).then(|| text.to_lowercase()),
            Self::Number(range) => within(text.parse().ok(), range),
            Self::Bytes(range) => within(parse_quantity(&upper, SIZES, "B"), range),
            Self::Seconds if upper == "FOREVER" => Some(FOREVER.to_string()),
            Self::Seconds => within(parse_quantity(&upper, TIMES, "S"), &(1..=FOREVER)),
            Self::OneOf(choices) => choices.contains(&&*upper).then_some(upper),
            Self::Text => (!text.is_empty()).then(|| text.into()),
        }
    }

    fn describe(&self) -> String {
        let bounds = |range: &RangeInclusive<i64>| match *range.end() {
            JAVA_INT_MAX.. => format!("from {}", range.start()),
            end => format!("from {} to {end}", range.start()),
        };
        match self {
            Self::Boolean => "true or false".into(),
            Self::Number(range) => format!("a whole number {}", bounds(range)),
            Self::Bytes(range) => {
                format!("a number of bytes {}, or a size such as 64KB or 10GB", bounds(range))
            }
            Self::Seconds => format!(
                "FOREVER, a number of seconds from 1 to {FOREVER}, or a time such as '1 DAY' or '2 HOURS 30 MINUTES'"
            ),
            Self::OneOf(choices) => format!("one of {}", choices.join(", ")),
            Self::Text => "not empty".into(),
        }
    }
}

/// Parses a bare number, or a sum of numbers with units that may end in `suffix`. The shell's
/// `describe` prints values such as `86400 SECONDS (1 DAY)`, and the part in brackets is ignored.
fn parse_quantity(text: &str, units: &[(&str, i64)], suffix: &str) -> Option<i64> {
    let mut rest = text.split('(').next()?.trim();
    if let Ok(number) = rest.parse() {
        return Some(number);
    }
    let mut sum = None;
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let (after, factor) = units
            .iter()
            .find_map(|(unit, factor)| Some((after.trim_start().strip_prefix(unit)?, factor)))?;
        sum =
            Some(number.parse::<i64>().ok()?.checked_mul(*factor)?.checked_add(sum.unwrap_or(0))?);
        rest = after.strip_prefix(suffix).unwrap_or(after).trim_start();
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_stored_as_the_shell_stores_them() {
        for (typed, stored) in [
            ("ttl=forever", "2147483647"),
            ("TTL=1 DAY", "86400"),
            ("TTL='2 hours 30 minutes'", "9000"),
            ("TTL=86400 SECONDS (1 DAY)", "86400"),
            ("BLOCKSIZE=64KB", "65536"),
            ("BLOCKSIZE=65536 B (64KB)", "65536"),
            ("MAX_FILESIZE=1g 512m", "1610612736"),
            ("IN_MEMORY=TRUE", "true"),
            ("keep_deleted_cells=true", "TRUE"),
            ("SPLIT_POLICY=a.B", "a.B"),
            ("coprocessor=a.B", "|a.B||"),
            ("CONFIGURATION.hbase.hstore.blockingStoreFiles=50", "50"),
        ] {
            assert_eq!(Setting::parse(typed).unwrap().value, stored, "{typed}");
        }
    }

    #[test]
    fn a_wrong_value_is_refused_with_the_right_ones() {
        for (typed, expected) in [
            ("DATA_BLOCK_ENCODING=FASTDIFF", "FAST_DIFF"),
            ("TTL=1d", "1 DAY"),
            ("TTL=0", "from 1"),
            ("TTL=99999999999", "2147483647"),
            ("TTL=9223372036854775807 DAYS", "FOREVER"),
            ("VERSIONS=three", "whole number"),
            ("VERSIONS=", "whole number"),
            ("IN_MEMORY=yes", "true or false"),
            ("BLOCKSIZE=64", "from 1024"),
            ("VERSION=3", "did you mean VERSIONS?"),
            ("COLOUR=red", "one of VERSIONS"),
            ("METADATA.ttl=1d", "METADATA.NAME"),
            ("hbase.hstore.blockingStoreFiles=5", "CONFIGURATION.hbase"),
            ("CONFIGURATION.hbase.hstore.blockingStoreFiles=abc", "plain number"),
            ("METADATA.hbase.hregion.max.filesize=10GB", "plain number"),
            ("NUMREGIONS=3", "--hex-regions"),
            ("CONFIGURATION.hbase.hstore.blockingStoreFiles=1.5", "whole number"),
            ("CONFIGURATION.hbase.hstore.flush.retries.number=0", "from 1"),
            ("METADATA.hbase.hstore.checksum.algorithm=crc32", "one of NULL, CRC32"),
            ("CONFIGURATION.hbase.hstore.engine.class=Stripe", "regionserver.StripeStoreEngine"),
            ("METADATA.hbase.hstore.engine.class=org.apache.hadoop.hbase.Stripe", "one of"),
            ("METADATA.IS_META=true", "HBase's own"),
            ("METADATA.coprocessor$1=a.B|", "JAR|CLASS"),
            ("COPROCESSOR=|a.B|high|", "JAR|CLASS"),
        ] {
            assert!(Setting::parse(typed).unwrap_err().contains(expected), "{typed}");
        }
    }

    #[test]
    fn a_value_may_belong_to_some_versions_only() {
        let version_problem =
            |text, version| Setting::parse(text).unwrap().version_problem(Version::parse(version));
        assert_eq!(version_problem("DATA_BLOCK_ENCODING=PREFIX_TREE", "1.4.13"), None);
        assert!(version_problem("DATA_BLOCK_ENCODING=PREFIX_TREE", "2.6.1").is_some());
        assert!(version_problem("IS_MOB=true", "1.4.13").is_some());
    }
}
