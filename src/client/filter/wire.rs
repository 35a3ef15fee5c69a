//! Encodes filters for the server, each as a Java class name and that class's Protobuf message.

use std::ops::Bound;

use bytes::Bytes;
use prost::Message;

use super::{CellPart, Comparator, Comparison, FilterNode, Operator, SingleColumnTest};
use crate::client::pb;
use crate::client::pb::filter_list::Operator::{MustPassAll, MustPassOne};

/// Flags of `java.util.regex.Pattern`.
pub(super) const CASE_INSENSITIVE: i32 = 2;
const DOTALL: i32 = 32;

/// Returns the Java class name and the encoded message. Each message type is named after its class.
fn encode_with_class_name<M: Message>(message: M) -> (String, Option<Bytes>) {
    let name = std::any::type_name::<M>().rsplit("::").next().unwrap_or_default();
    (format!("org.apache.hadoop.hbase.filter.{name}"), Some(message.encode_to_vec().into()))
}

fn filter(message: impl Message) -> pb::Filter {
    let (name, serialized_filter) = encode_with_class_name(message);
    pb::Filter { name, serialized_filter }
}

fn copy(bytes: &[u8]) -> Bytes {
    Bytes::copy_from_slice(bytes)
}

impl Comparison {
    pub(in crate::client) fn to_wire(&self) -> (i32, pb::Comparator) {
        let operator = match self.0 {
            Operator::Less => pb::CompareType::Less,
            Operator::LessOrEqual => pb::CompareType::LessOrEqual,
            Operator::Equal => pb::CompareType::Equal,
            Operator::NotEqual => pb::CompareType::NotEqual,
            Operator::GreaterOrEqual => pb::CompareType::GreaterOrEqual,
            Operator::Greater => pb::CompareType::Greater,
        };
        let wrapped = |bytes| pb::ByteArrayComparable { value: Some(copy(bytes)) };
        let (name, serialized_comparator) = match &self.1 {
            Comparator::Binary(bytes) => {
                encode_with_class_name(pb::BinaryComparator { comparable: wrapped(bytes) })
            }
            Comparator::BinaryPrefix(bytes) => {
                encode_with_class_name(pb::BinaryPrefixComparator { comparable: wrapped(bytes) })
            }
            Comparator::Substring(text) => {
                encode_with_class_name(pb::SubstringComparator { substr: text.clone() })
            }
            Comparator::Regex { pattern, ignores_case, on_bytes } => {
                encode_with_class_name(pb::RegexStringComparator {
                    pattern: pattern.clone(),
                    pattern_flags: DOTALL | if *ignores_case { CASE_INSENSITIVE } else { 0 },
                    charset: if *on_bytes { "ISO-8859-1" } else { "UTF-8" }.into(),
                })
            }
        };
        (operator.into(), pb::Comparator { name, serialized_comparator })
    }
}

fn compare_filter(comparison: Option<&Comparison>) -> pb::CompareFilter {
    let (operator, comparator) = comparison.map(Comparison::to_wire).unzip();
    pb::CompareFilter { compare_op: operator.unwrap_or(pb::CompareType::NoOp.into()), comparator }
}

fn single_column_filter(test: &SingleColumnTest) -> pb::SingleColumnValueFilter {
    let (compare_op, comparator) = test.comparison.to_wire();
    pb::SingleColumnValueFilter {
        column_family: Some(copy(&test.column.0)),
        column_qualifier: Some(copy(&test.column.1)),
        compare_op,
        comparator,
        filter_if_missing: Some(test.drops_if_missing == Some(true)),
        latest_version_only: Some(test.newest_only),
    }
}

fn bound(bound: &Bound<Vec<u8>>) -> (Option<Bytes>, Option<bool>) {
    match bound {
        Bound::Included(name) => (Some(copy(name)), Some(true)),
        Bound::Excluded(name) => (Some(copy(name)), Some(false)),
        Bound::Unbounded => (None, None),
    }
}

impl FilterNode {
    pub(in crate::client) fn to_wire(&self) -> pb::Filter {
        let list = |operator: pb::filter_list::Operator, nodes: &[FilterNode]| {
            filter(pb::FilterList {
                operator: operator.into(),
                filters: nodes.iter().map(Self::to_wire).collect(),
            })
        };
        match self {
            Self::All(nodes) => list(MustPassAll, nodes),
            Self::Any(nodes) => list(MustPassOne, nodes),
            Self::Skip(node) => filter(pb::SkipFilter { filter: node.to_wire() }),
            Self::While(node) => filter(pb::WhileMatchFilter { filter: node.to_wire() }),
            Self::FirstKeyOnly => filter(pb::FirstKeyOnlyFilter {}),
            &Self::KeyOnly { length_as_value } => {
                filter(pb::KeyOnlyFilter { len_as_val: length_as_value })
            }
            Self::Prefix(prefix) => filter(pb::PrefixFilter { prefix: Some(copy(prefix)) }),
            Self::InclusiveStop(key) => {
                filter(pb::InclusiveStopFilter { stop_row_key: Some(copy(key)) })
            }
            Self::ColumnPrefix(prefix) => filter(pb::ColumnPrefixFilter { prefix: copy(prefix) }),
            Self::ColumnPrefixes(prefixes) => {
                // The server refuses duplicates.
                let distinct: std::collections::BTreeSet<_> =
                    prefixes.iter().map(|prefix| copy(prefix)).collect();
                filter(pb::MultipleColumnPrefixFilter {
                    sorted_prefixes: distinct.into_iter().collect(),
                })
            }
            Self::ColumnRange(min, max) => {
                let ((min_column, min_column_inclusive), (max_column, max_column_inclusive)) =
                    (bound(min), bound(max));
                filter(pb::ColumnRangeFilter {
                    min_column,
                    min_column_inclusive,
                    max_column,
                    max_column_inclusive,
                })
            }
            &Self::ColumnCountGet(limit) => filter(pb::ColumnCountGetFilter { limit }),
            &Self::ColumnPagination { limit, offset } => {
                filter(pb::ColumnPaginationFilter { limit, offset: Some(offset) })
            }
            &Self::Page(page_size) => filter(pb::PageFilter { page_size }),
            Self::Timestamps(timestamps) => {
                filter(pb::TimestampsFilter { timestamps: timestamps.clone() })
            }
            Self::Compare(part, comparison) => {
                let compare_filter = compare_filter(Some(comparison));
                match part {
                    CellPart::Row => filter(pb::RowFilter { compare_filter }),
                    CellPart::Family => filter(pb::FamilyFilter { compare_filter }),
                    CellPart::Qualifier => filter(pb::QualifierFilter { compare_filter }),
                    CellPart::Value => filter(pb::ValueFilter { compare_filter }),
                }
            }
            Self::ColumnValue((family, qualifier), comparison) => {
                let (compare_op, comparator) = comparison.to_wire();
                filter(pb::ColumnValueFilter {
                    family: copy(family),
                    qualifier: copy(qualifier),
                    compare_op,
                    comparator,
                })
            }
            Self::SingleColumnValue(test) => filter(single_column_filter(test)),
            Self::SingleColumnValueExclude(test) => filter(pb::SingleColumnValueExcludeFilter {
                single_column_value_filter: single_column_filter(test),
            }),
            Self::DependentColumn { column, drops_it, comparison } => {
                filter(pb::DependentColumnFilter {
                    compare_filter: compare_filter(comparison.as_ref()),
                    column_family: Some(copy(&column.0)),
                    column_qualifier: Some(copy(&column.1)),
                    drop_dependent_column: Some(*drops_it),
                })
            }
        }
    }
}
