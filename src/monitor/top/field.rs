//! The one table of fields. Columns, sorting, filters and headless output all come from it.

use std::cmp::Ordering;

use super::Mode::{self, *};
use super::{Line, Subject};
use crate::lens::{escape, readable};
use crate::monitor::{Moment, Unit};

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Text(String),
    Key(Vec<u8>),
    Number(f64, Unit),
    Time(Moment),
    /// Known not to have happened.
    Never,
}

impl Value {
    pub(super) fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Key(a), Self::Key(b)) => a.cmp(b),
            (Self::Number(a, _), Self::Number(b, _)) => a.total_cmp(b),
            (Self::Time(a), Self::Time(b)) => a.cmp(b),
            _ => (*self != Self::Never).cmp(&(*other != Self::Never)),
        }
    }

    pub fn for_people(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Key(key) => readable(key),
            // The heading says "per second".
            Self::Number(value, Unit::PerSecond) => Unit::Count.show(*value),
            Self::Number(value, unit) => unit.show(*value),
            Self::Time(time) => time.format("%Y-%m-%d %H:%M"),
            Self::Never => "never".into(),
        }
    }

    pub fn for_programs(&self) -> serde_json::Value {
        match self {
            Self::Text(text) => text.as_str().into(),
            Self::Key(key) => escape(key).into(),
            Self::Number(value, Unit::PerSecond | Unit::Share) => {
                ((value * 1000.0).round() / 1000.0).into()
            }
            Self::Number(value, _) => (*value as u64).into(),
            Self::Time(time) => time.0.into(),
            Self::Never => 0.into(),
        }
    }
}

#[derive(Debug)]
pub struct Field {
    /// The heading.
    pub name: &'static str,
    /// In `jsonl` and `csv`.
    pub key: &'static str,
    /// What hbtop calls it.
    alias: &'static str,
    pub kind: FieldKind,
    modes: &'static [Mode],
    /// Whether it is a column unless others are chosen.
    pub is_usual: bool,
    pub of: fn(&Line) -> Option<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FieldKind {
    Text,
    Key,
    Number(Unit),
    Time,
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

const EVERY: &[Mode] = &Mode::ALL;
const STORES: &[Mode] = &[Region, Table, Namespace, Server];
const GROUPS: &[Mode] = &[Table, Namespace, Server];

macro_rules! fields {
    (@kind Text) => { FieldKind::Text };
    (@kind Key) => { FieldKind::Key };
    (@kind Time) => { FieldKind::Time };
    (@kind $unit:ident) => { FieldKind::Number(Unit::$unit) };
    (@value Text $value:expr) => { Value::Text($value.to_string()) };
    (@value Key $value:expr) => { Value::Key($value.into()) };
    (@value Time $value:expr) => { $value };
    (@value $unit:ident $value:expr) => { Value::Number($value as f64, Unit::$unit) };
    ($line:ident; $($name:literal $key:literal $alias:literal $kind:ident $modes:expr, $is_usual:literal, $value:expr;)*) => {
        &[$(Field {
            name: $name,
            key: $key,
            alias: $alias,
            kind: fields!(@kind $kind),
            modes: $modes,
            is_usual: $is_usual,
            of: |$line| Some(fields!(@value $kind $value)),
        },)*]
    };
}

const FIELDS: &[Field] = fields! { line;
    "namespace" "namespace" "namespace" Text &[Namespace, Table, Region], false, namespace(line);
    "table" "table" "table" Text &[Table, Region], true, line.region().map_or_else(|| line.subject().name(), |own| own.region.table().to_string());
    "start" "start_key" "skey" Key &[Region], true, line.region()?.region.keys().start();
    "region" "encoded_name" "region" Text &[Region], true, line.region()?.region.encoded_name();
    "server" "server" "rs" Text &[Server, Region], true, line.server()?;
    "user" "user" "user" Text &[User], true, line.subject().name();
    "client" "client" "client" Text &[Client], true, line.subject().name();
    "req/s" "requests_per_second" "#req/s" PerSecond EVERY, true, line.rate()?.requests();
    "read/s" "reads_per_second" "#read/s" PerSecond EVERY, true, line.rate()?.reads;
    "fread/s" "filtered_reads_per_second" "#fread/s" PerSecond EVERY, true, line.rate()?.filtered?;
    "write/s" "writes_per_second" "#write/s" PerSecond EVERY, true, line.rate()?.writes;
    "regions" "regions" "#region" Count GROUPS, true, line.group()?.members;
    "clients" "clients" "#client" Count &[User], true, line.group()?.members;
    "users" "users" "#user" Count &[Client], true, line.group()?.members;
    "size" "file_bytes" "sf" Bytes STORES, true, line.load()?.file_bytes();
    "uncompressed" "uncompressed_bytes" "usf" Bytes STORES, false, u64::from(line.load()?.uncompressed_mib) << 20;
    "files" "files" "#sf" Count STORES, true, line.load()?.files;
    "memstore" "memstore_bytes" "memstore" Bytes STORES, true, line.load()?.memstore_bytes();
    "heap" "heap_used_bytes" "uheap" Bytes &[Server], true, line.group()?.heap?[0];
    "max-heap" "heap_max_bytes" "mheap" Bytes &[Server], true, line.group()?.heap?[1];
    "local" "locality" "locality" Share &[Region], true, line.load()?.locality?;
    "compacting" "compacting_cells" "#compingcell" Count &[Region], false, line.load()?.compacting_cells;
    "compacted" "compacted_cells" "#compedcell" Count &[Region], false, line.load()?.compacted_cells;
    "progress" "compaction_progress" "%comp" Share &[Region], false, progress(line)?;
    "last-major" "last_major_compaction_ms" "lastmcomp" Time &[Region], false, time(line.load()?.major_compaction_ms);
    "created" "region_id" "scode" Time &[Region], false, time(line.region()?.region.id());
    "name" "region_name" "rname" Key &[Region], false, line.region()?.region.name();
    "state" "state" "state" Text &[Region], false, line.region()?.state.name();
};

fn namespace(line: &Line) -> String {
    match line.subject() {
        Subject::Region(region) => region.table().namespace().into(),
        Subject::Table(table) => table.namespace().into(),
        other => other.name(),
    }
}

fn progress(line: &Line) -> Option<f64> {
    let load = line.load()?;
    Some((load.compacted_cells as f64 / load.compacting_cells.max(1) as f64).min(1.0))
}

fn time(millis: u64) -> Value {
    if millis == 0 { Value::Never } else { Value::Time(Moment::from_millis(millis)) }
}

impl Field {
    pub const REQUESTS: &'static Self = &FIELDS[7];

    pub fn all(mode: Mode) -> impl Iterator<Item = &'static Self> {
        FIELDS.iter().filter(move |field| field.is_in(mode))
    }

    pub fn usual(mode: Mode) -> Vec<&'static Self> {
        // A mode's own name is always a column.
        Self::all(mode).filter(|field| field.is_usual || field.name == mode.name()).collect()
    }

    pub fn is_in(&self, mode: Mode) -> bool {
        self.modes.contains(&mode)
    }

    pub fn is_number(&self) -> bool {
        matches!(self.kind, FieldKind::Number(_))
    }

    pub fn named(name: &str, mode: Mode) -> Result<&'static Self, String> {
        let wanted = name.trim().to_lowercase();
        let found = Self::all(mode).find(|own| [own.name, own.key, own.alias].contains(&&*wanted));
        found.ok_or_else(|| {
            let names: Vec<_> = Self::all(mode).map(|field| field.name).collect();
            format!("`{name}` is not a field of a {}: {}", mode.name(), names.join(", "))
        })
    }

    /// Names with commas or spaces between them.
    pub fn list(names: &str, mode: Mode) -> Result<Vec<&'static Self>, String> {
        let names = names.split([',', ' ']).filter(|name| !name.is_empty());
        let fields: Vec<_> = names.map(|name| Self::named(name, mode)).collect::<Result<_, _>>()?;
        Ok(if fields.is_empty() { Self::usual(mode) } else { fields })
    }
}
