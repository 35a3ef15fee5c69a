//! Says in plain words what a query reads.

use super::{ParseContext, Query};
use crate::client::KeyRange;
use crate::lens::units::format_count;
use crate::lens::{Column, Zone, format_bytes};

/// A longer list ends in the number of items that are left out.
const MAX_LISTED: usize = 4;

fn list(items: &[String]) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        [earlier @ .., last] if items.len() <= MAX_LISTED => {
            format!("{} and {last}", earlier.join(", "))
        }
        _ => format!(
            "{} and {} more",
            items[..MAX_LISTED - 1].join(", "),
            items.len() + 1 - MAX_LISTED
        ),
    }
}

/// Describes the keys of a query that has one range of them.
pub fn describe_keys(query: &Query) -> String {
    let keys = query.key_span();
    let (start, shown) = (keys.start(), format_bytes(keys.start()));
    if keys.is_empty() {
        return "no key at all".into();
    } else if keys.is_one_key() {
        return one_key(&shown);
    } else if keys == KeyRange::prefix(start) {
        return prefix(&shown);
    }
    // A reversed scan leaves out its low key and includes its high one.
    let before_zero =
        |key: &[u8]| key.strip_suffix(&[0]).filter(|_| query.is_reversed).map(format_bytes);
    let low = match before_zero(start) {
        Some(key) => format!(" after {key}"),
        None if start.is_empty() => String::new(),
        None => format!(" from {shown}"),
    };
    match keys.end().map(|end| (end, before_zero(end))) {
        None => format!("keys{low}"),
        Some((_, Some(last))) => format!("keys{low} up to and including {last}"),
        Some((end, None)) => format!("keys{low} up to but not including {}", format_bytes(end)),
    }
}

pub fn one_key(key: &str) -> String {
    format!("the row with key {key}")
}

pub fn prefix(start: &str) -> String {
    if start.is_empty() { "all rows".into() } else { format!("keys that start with {start}") }
}

pub fn range(from: Option<&str>, to: Option<&str>) -> String {
    match (from, to) {
        (None, None) => prefix(""),
        (Some(from), None) => format!("keys from {from}"),
        (None, Some(to)) => format!("keys before {to}"),
        (Some(from), Some(to)) => format!("keys from {from} up to but not including {to}"),
    }
}

/// Describes a comparison, as in "d:total is over 100". `operator` is one of the bar's.
pub fn comparison(subject: &str, operator: &str, value: &str, is_time: bool) -> String {
    let verb = match (operator, is_time) {
        ("<", true) => "is before",
        ("<=", true) => "is at or before",
        (">", true) => "is after",
        (">=", true) => "is at or after",
        ("<", _) => "is under",
        ("<=", _) => "is at most",
        (">", _) => "is over",
        (">=", _) => "is at least",
        ("!=" | "<>", _) => "is not",
        ("~", _) => "contains",
        _ => "is",
    };
    format!("{subject} {verb} {}", if value.is_empty() { "empty" } else { value })
}

pub fn filter(text: &str) -> String {
    format!("{text} passes")
}

pub fn filter_phrases(query: &Query) -> Vec<String> {
    query.filter.iter().map(|(text, _)| filter(text)).collect()
}

fn describe_time_range(start: i64, end: i64, zone: &Zone) -> String {
    let [from, to, last] =
        [start, end, end.saturating_sub(1)].map(|time| zone.short_timestamp(time));
    match (start, end) {
        _ if end.saturating_sub(1) == start => format!("written at {from}"),
        (_, i64::MAX) => format!("written since {from}"),
        (0, _) if end % 1000 != 0 => format!("as it was at {last}"),
        (0, _) => format!("written before {to}"),
        _ => format!("written from {from} until {to}"),
    }
}

/// Describes a whole query, given the phrases for its keys and for its conditions.
pub fn describe_query(
    query: &Query,
    keys: &[String],
    conditions: &[String],
    context: &ParseContext,
) -> String {
    let mut subject = if keys.is_empty() { prefix("") } else { list(keys) };
    if context.table != Some(&query.table) {
        subject += &format!(" in {}", query.table);
    }
    let column = |(family, qualifier): &super::ColumnChoice| match qualifier {
        Some(qualifier) => {
            context.lenses.for_table(&query.table).column_name(&Column::new(family, qualifier))
        }
        None => format!("family {}", format_bytes(family)),
    };
    let columns: Vec<_> = query.columns.iter().map(column).collect();
    let phrases = [
        Some(subject),
        query.buckets.map(|buckets| format!("across all {buckets} salt buckets")),
        (!conditions.is_empty()).then(|| format!("where {}", conditions.join(" and "))),
        (!columns.is_empty()).then(|| format!("only {}", list(&columns))),
        query
            .time_range
            .as_ref()
            .map(|time| describe_time_range(time.start, time.end, context.zone)),
        Some(match query.versions {
            None | Some(1) => "newest version".into(),
            Some(versions) => format!("up to {versions} versions"),
        }),
        query.is_raw.then(|| "with deleted cells and their markers".into()),
        query.is_reversed.then(|| "last key first".into()),
        query.limit.map(|rows| format!("at most {}", format_count(rows as usize, "row"))),
        query.is_timeline.then(|| "from a replica if the primary is slow".into()),
    ];
    phrases.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
