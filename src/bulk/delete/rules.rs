//! Which selections a delete takes. It removes whole rows, so it refuses whatever could select more
//! than the user has in mind.

use crate::bulk::selection::has_conditions;
use crate::client::KeyRange;
use crate::client::filter::{CellPart, Comparator, Comparison, FilterNode};
use crate::lens::column_name;
use crate::query::Query;

pub const NO_SELECTION: &str = "no rows are chosen, and delete-rows does not take a whole table: give a prefix, a range, a condition or keys. `spyhop admin truncate` empties a table";

/// Returns why the rows of this query must not be deleted, if there is a reason.
pub fn problem(query: &Query) -> Option<String> {
    let chooses_cells = [
        (!query.columns.is_empty(), "columns"),
        (query.time_range.is_some(), "a range of time"),
        (query.versions.is_some(), "versions"),
        (query.is_raw, "raw cells"),
    ];
    if let Some((_, what)) = chooses_cells.into_iter().find(|&(is_given, _)| is_given) {
        return Some(format!(
            "delete-rows deletes whole rows, so its selection cannot choose {what}"
        ));
    } else if query.limit.is_some() {
        return Some("a limit does not say which rows are meant: give the key to stop at".into());
    } else if let Some(column) = query.guessed_columns.first() {
        return Some(format!(
            "{column} is compared through a lens that is only a guess: choose one with :lens, or write the value as in i64(5)"
        ));
    }
    let nodes = query.filter.iter().flat_map(|(_, filter)| filter.0.nodes());
    let takes_every_key = query.keys.iter().any(|keys| *keys == KeyRange::all());
    nodes.filter_map(filter_problem).next().or_else(|| {
        match takes_every_key && !has_conditions(query) {
            true => Some(NO_SELECTION.into()),
            false => query.doubt.clone(),
        }
    })
}

fn filter_problem(node: &FilterNode) -> Option<String> {
    let matches_everything = |Comparison(_, comparator): &Comparison| match comparator {
        Comparator::Binary(_) => false,
        Comparator::BinaryPrefix(bytes) => bytes.is_empty(),
        Comparator::Substring(text) | Comparator::Regex { pattern: text, .. } => text.is_empty(),
    };
    let is_empty = match node {
        FilterNode::All(_) | FilterNode::Any(_) => false,
        FilterNode::Prefix(prefix) => prefix.is_empty(),
        FilterNode::Compare(CellPart::Row, Comparison(_, Comparator::Binary(key))) => {
            key.is_empty()
        }
        FilterNode::Compare(CellPart::Row, comparison) => matches_everything(comparison),
        FilterNode::SingleColumnValue(test) if test.drops_if_missing.is_none() => {
            let column = column_name(&test.column.0, &test.column.1);
            return Some(format!(
                "this SingleColumnValueFilter does not say whether rows without {column} are taken, and HBase would take them: end it in `, true, true)` to leave them, or in `, false, true)` to delete them too"
            ));
        }
        FilterNode::SingleColumnValue(test) => matches_everything(&test.comparison),
        _ => {
            return Some("delete-rows deletes whole rows, so it takes no filter that chooses cells, only PrefixFilter, RowFilter, SingleColumnValueFilter and, outside OR, InclusiveStopFilter".into());
        }
    };
    is_empty.then(|| "the filter compares with empty text, which would take every row".into())
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::lens::{Column, Lens, Lenses, Zone};
    use crate::query::{ParseContext, parse};

    fn problem_of(text: &str) -> Option<String> {
        let guesses = HashMap::from([
            (Column::new(b"d", b"n"), Lens::I64),
            (Column::new(b"d", b"s"), Lens::Text),
        ]);
        let (table, lenses) = ("t".parse().unwrap(), Lenses::default());
        let context = ParseContext {
            table: Some(&table),
            lenses: &lenses,
            guesses: &guesses,
            now_ms: 0,
            zone: &Zone::UTC,
        };
        problem(&parse(text, &context).unwrap().request.query().unwrap().clone().for_paging())
    }

    #[test]
    fn a_selection_of_whole_rows_is_taken() {
        for text in [
            "eu*",
            "a..b reversed",
            "k1 k2",
            "eu* us* 'k1'",
            "eu* and d:s = paid",
            "d:s = paid",
            "d:n > i64(5)",
            "PrefixFilter('a') OR RowFilter(=, 'substring:b')",
            "SingleColumnValueFilter('d', 'a', =, 'binary:', false, true)",
            "InclusiveStopFilter('m')",
        ] {
            assert_eq!(problem_of(text), None, "{text}");
        }
    }

    #[test]
    fn a_selection_that_may_take_more_than_is_meant_is_refused() {
        for (text, cause) in [
            ("", "no rows are chosen"),
            ("reversed", "no rows are chosen"),
            ("* d:s = paid", "is empty"),
            ("d:s = *", "is empty"),
            ("eu* d:s=..", "is empty"),
            ("eu* d:s paid", "`d:s` is read as one more row key"),
            ("eu* not eu-4*", "`not` is read as"),
            ("limt 5 a..b", "`limt` is read as"),
            ("eu-4* and eu*", "would add its rows"),
            ("eu* columns d", "cannot choose columns"),
            ("eu* versions 2", "cannot choose versions"),
            ("eu* raw", "cannot choose raw"),
            ("eu* time 1970-01-02..", "a range of time"),
            ("eu* limit 5", "a limit"),
            ("eu* PageFilter(5)", "a limit"),
            ("d:n > 5", "only a guess"),
            ("d:s = 5", "only a guess"),
            ("PrefixFilter('')", "empty text"),
            ("RowFilter(>=, 'binary:')", "empty text"),
            ("eu* RowFilter(=, 'substring:')", "empty text"),
            ("ValueFilter(=, 'binary:x')", "chooses cells"),
            ("PrefixFilter('a') OR ColumnPrefixFilter('b')", "chooses cells"),
            ("SKIP RowFilter(=, 'binary:x')", "chooses cells"),
            ("SingleColumnValueFilter('d', 'a', =, 'binary:x')", "rows without d:a"),
        ] {
            assert!(
                problem_of(text).is_some_and(|problem| problem.contains(cause)),
                "{text}: {:?}",
                problem_of(text)
            );
        }
    }
}
