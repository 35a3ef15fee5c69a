//! Which rows and cells of a table are wanted.

use std::ops::Range;

use crate::client::{Filter, KeyRange, Scan, Selection, TableName};

/// A family, or one of its columns.
pub type ColumnChoice = (Vec<u8>, Option<Vec<u8>>);

#[derive(Debug, Clone, PartialEq)]
pub struct Query {
    pub table: TableName,
    /// In order, and apart from each other.
    pub keys: Vec<KeyRange>,
    /// The keys lack their salt, and are looked for in this many buckets.
    pub buckets: Option<u16>,
    pub columns: Vec<ColumnChoice>,
    pub time: Option<Range<i64>>,
    pub versions: Option<u32>,
    pub limit: Option<u64>,
    pub is_reversed: bool,
    pub is_raw: bool,
    /// With its text in the filter language.
    pub filter: Option<(String, Filter)>,
}

/// One scan's share of a query.
#[derive(Debug, Clone)]
pub struct Lane {
    salt: Option<u8>,
    /// Without the salt.
    pub keys: KeyRange,
}

impl Lane {
    pub fn stored_keys(&self) -> KeyRange {
        let Some(salt) = self.salt else { return self.keys.clone() };
        let salted = |key: &[u8]| [&[salt], key].concat();
        let keys = KeyRange::prefix(&[salt]).at_least(&salted(self.keys.start()));
        self.keys.end().iter().fold(keys, |keys, end| keys.below(&salted(end)))
    }
}

impl Query {
    pub fn new(table: TableName, keys: KeyRange) -> Self {
        Self {
            table,
            keys: vec![keys],
            buckets: None,
            columns: Vec::new(),
            time: None,
            versions: None,
            limit: None,
            is_reversed: false,
            is_raw: false,
            filter: None,
        }
    }

    pub(super) fn set_keys(&mut self, mut ranges: Vec<KeyRange>) {
        ranges.sort_by(|a, b| a.start().cmp(b.start()));
        ranges.dedup_by(|next, earlier| {
            let overlaps = earlier.contains(next.start());
            if overlaps {
                *earlier = span(earlier, next);
            }
            overlaps
        });
        self.keys = ranges;
    }

    /// Takes out of the filter what would go wrong when rows are read a page at a time.
    pub fn for_paging(mut self) -> Self {
        if let Some((text, filter)) = self.filter.take() {
            let (rest, bounds) =
                filter.without_bounds(self.is_reversed, &mut self.limit, self.buckets.is_none());
            self.keys = self.keys.iter().map(|keys| keys.clone().within(&bounds)).collect();
            self.filter = rest.map(|rest| (text, rest));
        }
        self
    }

    /// Whether its rows can be found only by reading from its start.
    pub fn is_serial(&self) -> bool {
        self.limit.is_some() || self.is_directional()
    }

    /// Whether it would find other rows if it were read from its end.
    pub fn is_directional(&self) -> bool {
        self.filter.as_ref().is_some_and(|own| own.1.is_directional())
    }

    /// Whether the rows come whole, each cell as it is now.
    pub fn shows_whole_rows(&self) -> bool {
        self.columns.is_empty()
            && self.time.is_none()
            && self.filter.is_none()
            && !self.shows_history()
    }

    pub fn shows_history(&self) -> bool {
        self.is_raw || self.versions > Some(1)
    }

    /// The part of a stored key that rows are ordered by.
    pub fn rank<'a>(&self, key: &'a [u8]) -> &'a [u8] {
        key.get(usize::from(self.buckets.is_some())..).unwrap_or_default()
    }

    pub fn holds_rank(&self, rank: &[u8]) -> bool {
        self.keys.iter().any(|keys| keys.contains(rank))
    }

    /// From the first rank to the last.
    pub fn span(&self) -> KeyRange {
        self.keys.iter().cloned().reduce(|a, b| span(&a, &b)).unwrap_or_default()
    }

    pub fn lanes(&self, ranks: &KeyRange) -> Vec<Lane> {
        let salts: Vec<_> = match self.buckets {
            Some(buckets) => (0..=u8::MAX).take(buckets.into()).map(Some).collect(),
            None => vec![None],
        };
        let keys = self.keys.iter().map(|keys| keys.clone().within(ranks));
        let keys = keys.filter(|keys| !keys.is_empty());
        keys.flat_map(|keys| salts.iter().map(move |&salt| Lane { salt, keys: keys.clone() }))
            .collect()
    }

    /// The stored keys of every lane, in the query's direction.
    pub fn stored_ranges(&self) -> Vec<KeyRange> {
        let mut ranges: Vec<_> =
            self.lanes(&KeyRange::all()).iter().map(Lane::stored_keys).collect();
        if self.is_reversed {
            ranges.reverse();
        }
        ranges
    }

    pub fn scan(&self, keys: KeyRange) -> Scan {
        let filter = self.filter.as_ref().map(|(_, filter)| filter.clone());
        let cells = selection(&self.columns, self.versions, self.time.clone(), filter);
        Scan::new(keys).select(cells).raw(self.is_raw).reversed(self.is_reversed)
    }
}

/// Without `columns` it is every column, and without `versions` the newest of each.
pub fn selection(
    columns: &[ColumnChoice],
    versions: Option<u32>,
    time: Option<Range<i64>>,
    filter: Option<Filter>,
) -> Selection {
    let mut cells = Selection::new().versions(versions.unwrap_or(1));
    for (family, qualifier) in columns {
        cells = match qualifier {
            Some(qualifier) => cells.column(family, qualifier),
            None => cells.family(family),
        };
    }
    let cells = filter.into_iter().fold(cells, Selection::filter);
    time.into_iter().fold(cells, Selection::time_range)
}

/// `low` must not start after `high`.
fn span(low: &KeyRange, high: &KeyRange) -> KeyRange {
    let keys = KeyRange::all().at_least(low.start());
    low.end().zip(high.end()).into_iter().fold(keys, |keys, (a, b)| keys.below(a.max(b)))
}
