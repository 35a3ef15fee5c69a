//! Turns a query into the ranges of keys that a job reads side by side.

use super::JobContext;
use super::job::invalid;
use crate::change::Error;
use crate::client::filter::FilterNode;
use crate::client::{Client, KeyRange, Scan};
use crate::lens::units::{format_count, format_thousands};
use crate::lens::{escape, format_bytes};
use crate::query::{Query, QueryReader, describe_keys, filter_phrases};

const NAMED_RANGES: usize = 5;

/// Returns text that tells one job from another: by its words, the text of its query, and what its
/// flags select. The text is not parsed, since a time such as `-7d` means another in each run.
pub fn identify(words: &str, text: &str, query: &Query) -> String {
    let Query { buckets, columns, time_range, versions, limit, is_reversed, is_raw, .. } = query;
    let bounds = query.keys.iter().map(|keys| (escape(keys.start()), keys.end().map(escape)));
    let filter = query.filter.as_ref().map(|(text, _)| text);
    let time_range = time_range.as_ref().map(|range| (range.start, range.end));
    let rows = (Vec::from_iter(bounds), buckets, filter, limit, is_reversed);
    serde_json::json!([words, text.trim(), rows, columns, time_range, versions, is_raw]).to_string()
}

/// Returns the query's ranges as they are stored, in key order.
pub fn stored_ranges(query: &Query) -> Vec<KeyRange> {
    let mut ranges = query.stored_ranges();
    ranges.sort_by(|a, b| a.start().cmp(b.start()));
    ranges
}

/// Whether the query leaves out some rows of its ranges. A prefix that has become their bounds does not.
pub fn has_conditions(query: &Query) -> bool {
    let is_in_bounds = |node: &&FilterNode| match node {
        FilterNode::All(_) => true,
        FilterNode::Prefix(prefix) => {
            let prefix = KeyRange::prefix(prefix);
            query.stored_ranges().iter().all(|keys| keys.clone().within(&prefix) == *keys)
        }
        _ => false,
    };
    !query.local_conditions.is_empty()
        || query.filter.iter().any(|(_, filter)| !filter.0.nodes().iter().all(is_in_bounds))
}

/// Returns the ranges that a copy or a diff has to read: what its checkpoint has left, or else the
/// query's, with a limit turned into a last key.
pub async fn ranges_to_read(
    client: &Client,
    query: &Query,
    job: &JobContext,
) -> Result<Vec<KeyRange>, Error> {
    let drops_values = |node: &&FilterNode| matches!(node, FilterNode::KeyOnly { .. });
    if let Some(left) = job.checkpoint.state().ranges {
        return Ok(left);
    } else if query.filter.iter().any(|(_, filter)| filter.0.nodes().iter().any(drops_values)) {
        return invalid("KeyOnlyFilter would make every value look empty, so it cannot be used");
    } else if query.depends_on_direction() {
        return invalid(
            "ranges are read side by side, so a filter that depends on the rows before it, such as WHILE, cannot be used: give --stop or --limit",
        );
    }
    let Some(limit) = query.limit else { return Ok(stored_ranges(query)) };
    let rate = job.pace.rate;
    let mut reader =
        QueryReader::new(client.clone(), query.clone(), &KeyRange::all(), move |scan| {
            let scan = scan.cache_blocks(false).caching(limit.try_into().unwrap_or(u32::MAX));
            rate.into_iter().fold(scan, Scan::rate)
        })
        .with_asked_cells_only();
    let (mut rows, mut last_key) = (0, Vec::new());
    while rows < limit && !reader.is_finished() {
        reader.fetch().await?;
        (job.on_progress)(format!("{} of the limit found", format_count(rows as usize, "row")));
        while rows < limit
            && let Some(piece) = reader.next_buffered()
        {
            rows += u64::from(piece.key() != last_key);
            piece.key().clone_into(&mut last_key);
        }
    }
    let last = query.unsalted_key(&last_key);
    let bound = match query.is_reversed {
        _ if limit == 0 => return Ok(Vec::new()),
        _ if rows < limit => KeyRange::all(),
        true => KeyRange::all().at_least(last),
        false => KeyRange::all().at_most(last),
    };
    let keys = query.keys.iter().map(|keys| keys.clone().within(&bound)).collect();
    Ok(stored_ranges(&Query { keys, ..query.clone() }))
}

/// Returns the plan's sentence on which rows are selected.
pub fn describe_rows(query: &Query) -> String {
    let keys = match query.keys.len() {
        0 => "no key at all".into(),
        1 => describe_keys(query),
        _ if query.keys.iter().all(KeyRange::is_one_key) => {
            format!("{} listed keys", format_thousands(query.keys.len() as u64))
        }
        2..=NAMED_RANGES => {
            let describe = |keys: &KeyRange| {
                describe_keys(&Query { keys: vec![keys.clone()], ..query.clone() })
            };
            Vec::from_iter(query.keys.iter().map(describe)).join(", and ")
        }
        ranges => format!("{} ranges of keys", format_thousands(ranges as u64)),
    };
    let local = query.local_conditions.iter().map(|condition| condition.words.clone());
    let conditions: Vec<_> = filter_phrases(query).into_iter().chain(local).collect();
    let phrases = [
        Some(keys),
        query.buckets.map(|buckets| format!("in all {buckets} salt buckets")),
        (!conditions.is_empty()).then(|| format!("where {}", conditions.join(" and "))),
        query.limit.map(|rows| format!("at most {}", format_count(rows as usize, "row"))),
    ];
    format!("It selects {}.", Vec::from_iter(phrases.into_iter().flatten()).join(", "))
}

/// Returns the plan's sentence on which cells of those rows are selected, unless that is all.
pub fn describe_cells(query: &Query) -> Option<String> {
    let name = |(family, qualifier): &crate::query::ColumnChoice| match qualifier {
        Some(qualifier) => crate::lens::column_name(family, qualifier),
        None => format!("family {}", format_bytes(family)),
    };
    let columns = Vec::from_iter(query.columns.iter().map(name)).join(", ");
    let time = query.time_range.as_ref().map(|range| match range.end {
        i64::MAX => format!("timestamps from {}", range.start),
        end => format!("timestamps from {} up to but not including {end}", range.start),
    });
    let phrases: Vec<_> =
        Some(columns).filter(|text| !text.is_empty()).into_iter().chain(time).collect();
    (!phrases.is_empty())
        .then(|| format!("Of their cells it takes only {}.", phrases.join(", with ")))
}

/// Names the first of `count` keys, as in `a, b and 7 more`.
pub fn list_keys(first: &[impl AsRef<[u8]>], count: u64) -> String {
    let keys = Vec::from_iter(first.iter().map(|key| format_bytes(key.as_ref()))).join(", ");
    match count.saturating_sub(first.len() as u64) {
        0 => keys,
        more => format!("{keys} and {} more", format_thousands(more)),
    }
}
