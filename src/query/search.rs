//! A parsed query: which rows and cells of a table to read.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::compare::LocalCondition;
use crate::client::filter::FilterNode;
use crate::client::{Cell, Filter, KeyRange, Row, Scan, Selection, TableName};
use crate::lens::sql::SqlTable;
use crate::lens::{Column, Lens, format_bytes};

/// A timeline read waits this long for the primary region before it asks the replicas.
const REPLICA_DELAY: Duration = Duration::from_millis(100);

/// A family, or one of its columns.
pub type ColumnChoice = (Vec<u8>, Option<Vec<u8>>);

/// The lens that a shell command asks for, for one column or else for all the others.
pub type Formatter = (Option<Column>, Lens);

/// Returns the lens that the formatters give a column.
pub fn formatter_for(formatters: &[Formatter], column: &Column) -> Option<Lens> {
    let find = |wanted| formatters.iter().find(|(named, _)| named.as_ref() == wanted);
    find(Some(column)).or(find(None)).map(|(_, lens)| *lens)
}

/// The rows and cells of one table that the user asked for.
#[derive(Debug, Clone, PartialEq)]
pub struct Query {
    pub table: TableName,
    /// The ranges of keys to read. They are sorted and do not overlap.
    pub keys: Vec<KeyRange>,
    /// If this is set, `keys` lack their salt and are looked up in this many buckets.
    pub buckets: Option<u16>,
    /// The families and columns that were asked for. None means all of them.
    pub columns: Vec<ColumnChoice>,
    /// These are read too, because a comparison would otherwise find them missing in every row.
    pub compared_columns: Vec<Column>,
    /// The compared columns whose lens was only guessed from the values on screen.
    pub guessed_columns: Vec<Column>,
    /// Why the query's text may select more rows than its writer has in mind.
    pub doubt: Option<String>,
    pub time_range: Option<Range<i64>>,
    pub versions: Option<u32>,
    pub limit: Option<u64>,
    pub is_reversed: bool,
    pub is_raw: bool,
    /// The filter's text in the filter language, and its parsed form.
    pub filter: Option<(String, Filter)>,
    /// These keep values of the wrong length out of the comparisons in `filter`. They match bytes
    /// with a regex, which the shell cannot, so a copied command goes without them.
    pub length_filters: Vec<Filter>,
    pub local_conditions: Vec<LocalCondition>,
    /// The table's schema, if it is one of Phoenix's.
    pub sql_table: Option<Arc<SqlTable>>,
    /// Whether a replica may answer if the primary region is slow.
    pub is_timeline: bool,
    pub formatters: Vec<Formatter>,
}

/// The part of a query that one scan reads: one range of keys in one salt bucket.
#[derive(Debug, Clone)]
pub struct SubScan {
    salt: Option<u8>,
    /// The range of keys, without the salt.
    pub keys: KeyRange,
}

impl SubScan {
    /// Returns the range as it is stored in the table, with the salt.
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
            time_range: None,
            versions: None,
            limit: None,
            is_reversed: false,
            is_raw: false,
            filter: None,
            compared_columns: Vec::new(),
            guessed_columns: Vec::new(),
            doubt: None,
            length_filters: Vec::new(),
            local_conditions: Vec::new(),
            sql_table: None,
            is_timeline: false,
            formatters: Vec::new(),
        }
    }

    /// Sets the ranges of keys, sorted and with overlapping ranges merged.
    pub fn set_keys(&mut self, mut ranges: Vec<KeyRange>) {
        ranges.sort_by(|a, b| a.start().cmp(b.start()));
        ranges.dedup_by(|next, earlier| {
            let overlaps = earlier.contains(next.start());
            if overlaps {
                *earlier = covering_range(earlier, next);
            }
            overlaps
        });
        self.keys = ranges;
    }

    /// Turns the parts of the filter that would go wrong when rows are read a page at a time into
    /// key bounds and a limit.
    pub fn for_paging(mut self) -> Self {
        if let Some((text, filter)) = self.filter.take() {
            let (rest, bounds) =
                filter.without_bounds(self.is_reversed, &mut self.limit, self.buckets.is_none());
            self.keys = self.keys.iter().map(|keys| keys.clone().within(&bounds)).collect();
            self.filter = rest.map(|rest| (text, rest));
        }
        self
    }

    /// Whether the query's rows can be found only by reading from its start.
    pub fn must_read_from_start(&self) -> bool {
        self.limit.is_some() || self.depends_on_direction()
    }

    /// Whether the query would find different rows if it were read from its end.
    pub fn depends_on_direction(&self) -> bool {
        self.filter.as_ref().is_some_and(|(_, filter)| filter.depends_on_direction())
    }

    /// Whether the query returns every column of each row, with its current value.
    pub fn shows_whole_rows(&self) -> bool {
        self.columns.is_empty()
            && self.time_range.is_none()
            && self.filter.is_none()
            && !self.shows_history()
            && !self.is_timeline
    }

    /// Returns the families that the query selects or tests.
    pub fn families(&self) -> impl Iterator<Item = &[u8]> {
        let tested = self.filter.iter().flat_map(|(_, filter)| filter.tested_columns());
        let selected = self.columns.iter().map(|(family, _)| &family[..]);
        selected.chain(tested.map(|(family, _)| &family[..]))
    }

    /// Returns a family of the query that the table lacks, with a sentence that names those it
    /// has. A filter on such a family gives no rows and no error on the server.
    pub fn missing_family(&self, existing: &[String]) -> Option<(String, String)> {
        let family = self.families().map(format_bytes).find(|name| !existing.contains(name))?;
        let sentence = format!(
            "{} has no column family `{family}`: it has {}",
            self.table,
            existing.join(", ")
        );
        Some((family, sentence))
    }

    /// Whether the query returns older versions or delete markers.
    pub fn shows_history(&self) -> bool {
        self.is_raw || self.versions > Some(1)
    }

    /// Returns the part of a stored key that rows are ordered by: the key without its salt if the
    /// query merges buckets, and otherwise the whole key.
    pub fn unsalted_key<'a>(&self, key: &'a [u8]) -> &'a [u8] {
        key.get(usize::from(self.buckets.is_some())..).unwrap_or_default()
    }

    /// Whether one of the query's ranges contains this unsalted key.
    pub fn contains_unsalted_key(&self, unsalted_key: &[u8]) -> bool {
        self.keys.iter().any(|keys| keys.contains(unsalted_key))
    }

    /// Returns the range from the query's first unsalted key to its last.
    pub fn key_span(&self) -> KeyRange {
        self.keys.iter().cloned().reduce(|a, b| covering_range(&a, &b)).unwrap_or_default()
    }

    /// Returns a sub-scan for each range and bucket, limited to `unsalted_keys`.
    pub fn sub_scans(&self, unsalted_keys: &KeyRange) -> Vec<SubScan> {
        let salts: Vec<_> = match self.buckets {
            Some(buckets) => (0..=u8::MAX).take(buckets.into()).map(Some).collect(),
            None => vec![None],
        };
        let keys = self.keys.iter().map(|keys| keys.clone().within(unsalted_keys));
        let keys = keys.filter(|keys| !keys.is_empty());
        keys.flat_map(|keys| salts.iter().map(move |&salt| SubScan { salt, keys: keys.clone() }))
            .collect()
    }

    /// Returns the salted range of every sub-scan, in the query's direction.
    pub fn stored_ranges(&self) -> Vec<KeyRange> {
        let mut ranges: Vec<_> =
            self.sub_scans(&KeyRange::all()).iter().map(SubScan::stored_keys).collect();
        if self.is_reversed {
            ranges.reverse();
        }
        ranges
    }

    /// Adds a filter that every row must pass as well.
    pub fn add_filter(&mut self, text: &str, filter: Filter) {
        self.filter = Some(match self.filter.take() {
            Some((earlier_text, earlier)) => (
                format!("({earlier_text}) AND ({text})"),
                Filter(FilterNode::All(vec![earlier.0, filter.0])),
            ),
            None => (text.into(), filter),
        });
    }

    /// Whether a whole row, as it is stored, meets the conditions that no server has tested.
    pub fn meets_local_conditions(&self, row: &Row) -> bool {
        let holds =
            |table| self.local_conditions.iter().all(|condition| condition.holds(table, row));
        self.sql_table.as_deref().is_none_or(holds)
    }

    /// Whether the user has asked for this column, and not merely compared it.
    pub fn asks_for(&self, family: &[u8], qualifier: &[u8]) -> bool {
        self.columns.is_empty() || self.position_of(family, qualifier).is_some()
    }

    /// Returns a stored row without the cells that were read only for a comparison.
    pub fn without_unasked_cells(&self, row: &Row) -> Option<Row> {
        if self.columns.is_empty() {
            return Some(row.clone());
        }
        let is_asked_for = |cell: &Cell| {
            self.asks_for(cell.family, cell.qualifier)
                || (self
                    .sql_table
                    .as_ref()
                    .is_some_and(|table| table.is_packed_cell(cell.qualifier))
                    && self.columns.iter().any(|(family, _)| family == cell.family))
        };
        row.with_cells(row.cells().filter(is_asked_for))
    }

    /// Returns the position of the first of `columns` that includes this column.
    pub fn position_of(&self, family: &[u8], qualifier: &[u8]) -> Option<usize> {
        self.columns.iter().position(|(chosen_family, chosen)| {
            chosen_family == family && chosen.as_ref().is_none_or(|chosen| chosen == qualifier)
        })
    }

    /// Returns the families and columns to ask the servers for.
    pub fn stored_columns(&self) -> Vec<ColumnChoice> {
        let choice = |column: Column| (column.family, Some(column.qualifier));
        let table = self.sql_table.as_deref();
        if self.columns.is_empty() {
            let families =
                table.filter(|table| table.has_local_index && !self.is_raw).map(SqlTable::families);
            return families.into_iter().flatten().map(|family| (family.into(), None)).collect();
        }
        let columns =
            self.columns.iter().cloned().chain(self.compared_columns.iter().cloned().map(choice));
        let stored = columns.map(|(family, qualifier)| {
            let column = qualifier.as_ref().map(|qualifier| Column::new(&family, qualifier));
            let packed =
                table.zip(column).and_then(|(table, column)| table.packed_cell_of(&column));
            packed.map_or((family, qualifier), choice)
        });
        // With the marker, a row is found even if the columns are all null.
        let marker = table.filter(|_| !self.is_raw).map(|table| choice(table.marker.clone()));
        stored.chain(marker).collect()
    }

    pub fn selection(&self) -> Selection {
        let cells = selection(&self.stored_columns(), self.versions, self.time_range.clone(), None);
        // The tests of length come first, because a later filter never sees a cell that one drops.
        let filters =
            self.length_filters.iter().chain(self.filter.as_ref().map(|(_, filter)| filter));
        let cells = filters.cloned().fold(cells, Selection::filter);
        if self.is_timeline { cells.timeline(REPLICA_DELAY) } else { cells }
    }

    pub fn scan(&self, keys: KeyRange) -> Scan {
        Scan::new(keys).select(self.selection()).raw(self.is_raw).reversed(self.is_reversed)
    }
}

/// Builds a selection of cells. No `columns` means every column, and no `versions` means the newest
/// version.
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

/// Returns the smallest range that covers both ranges. `low` must not start after `high`.
fn covering_range(low: &KeyRange, high: &KeyRange) -> KeyRange {
    let keys = KeyRange::all().at_least(low.start());
    low.end().zip(high.end()).into_iter().fold(keys, |keys, (a, b)| keys.below(a.max(b)))
}
