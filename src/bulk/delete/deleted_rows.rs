//! Tests a condition on rows that were deleted before. A server cannot: in a raw scan, a column's
//! newest cell can be a delete marker.

use std::cmp::Ordering;

use crate::client::filter::{
    CellPart, Comparator, Comparison, FilterNode, Operator, SingleColumnTest,
};
use crate::client::{CellKind, Row};

/// Returns a filter for a raw scan that passes at least the rows that match, deleted or not.
pub fn widened(node: &FilterNode) -> FilterNode {
    match node {
        FilterNode::All(nodes) => FilterNode::All(nodes.iter().map(widened).collect()),
        FilterNode::Any(nodes) => FilterNode::Any(nodes.iter().map(widened).collect()),
        FilterNode::SingleColumnValue(test) if test.drops_if_missing == Some(true) => {
            FilterNode::SingleColumnValue(SingleColumnTest { newest_only: false, ..test.clone() })
        }
        // A deleted column counts as missing, so any row may pass.
        FilterNode::SingleColumnValue(_) => FilterNode::Prefix(Vec::new()),
        node => node.clone(),
    }
}

/// Whether a whole row of a raw scan passes the filter with the last values that it had. A regex
/// is Java's, so for that the server's answer to the widened filter stands.
pub fn passed_when_deleted(node: &FilterNode, row: &Row) -> bool {
    match node {
        FilterNode::All(nodes) => nodes.iter().all(|node| passed_when_deleted(node, row)),
        FilterNode::Any(nodes) => nodes.iter().any(|node| passed_when_deleted(node, row)),
        FilterNode::Prefix(prefix) => row.key().starts_with(prefix),
        FilterNode::Compare(CellPart::Row, comparison) => holds(comparison, row.key()),
        FilterNode::SingleColumnValue(SingleColumnTest {
            column,
            comparison,
            drops_if_missing,
            newest_only,
        }) => {
            let cells = row.cells().filter(|cell| {
                cell.kind == CellKind::Put
                    && (cell.family, cell.qualifier) == (&column.0, &column.1)
            });
            let mut tested = cells.take(if *newest_only { 1 } else { usize::MAX }).peekable();
            match tested.peek() {
                Some(_) => tested.any(|cell| holds(comparison, cell.value)),
                None => *drops_if_missing != Some(true),
            }
        }
        _ => true,
    }
}

fn holds(Comparison(operator, comparator): &Comparison, bytes: &[u8]) -> bool {
    let order = match comparator {
        Comparator::Binary(other) => bytes.cmp(other),
        Comparator::BinaryPrefix(prefix) => bytes[..bytes.len().min(prefix.len())].cmp(prefix),
        Comparator::Substring(part) => {
            match String::from_utf8_lossy(bytes).to_lowercase().contains(&part.to_lowercase()) {
                true => Ordering::Equal,
                false => Ordering::Less,
            }
        }
        Comparator::Regex { .. } => return true,
    };
    match operator {
        Operator::Less => order.is_lt(),
        Operator::LessOrEqual => order.is_le(),
        Operator::Equal => order.is_eq(),
        Operator::NotEqual => order.is_ne(),
        Operator::GreaterOrEqual => order.is_ge(),
        Operator::Greater => order.is_gt(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::Filter;

    #[test]
    fn a_deleted_row_is_tested_by_its_last_values() {
        let row = Row::of(b"key", &[("d:a", 2, b"Bob"), ("d:a", 1, b"ann")]);
        for (arguments, passes) in [
            ("'a', =, 'binary:Bob', true, true", true),
            ("'a', =, 'binary:ann', true, true", false),
            ("'a', =, 'binary:ann', false, true", false),
            ("'a', =, 'binary:ann', true, false", true),
            ("'a', <, 'binary:B', true, true", false),
            ("'a', =, 'binaryprefix:B', true, true", true),
            ("'a', !=, 'substring:bO', true, true", false),
            ("'x', =, 'binary:', true, true", false),
            ("'x', =, 'binary:', false, true", true),
        ] {
            let Filter(node) =
                format!("PrefixFilter('k') AND SingleColumnValueFilter('d', {arguments})")
                    .parse()
                    .unwrap();
            assert_eq!(passed_when_deleted(&node, &row), passes, "{arguments}");
        }
    }
}
