//! Server-side filters, and how they constrain the way that a scan is run.

mod definitions;
pub(super) mod describe;
pub mod syntax;
mod wire;

use std::ops::Bound;
use std::str::FromStr;

#[cfg(feature = "app")]
pub use definitions::names;

use super::text::cursor::SyntaxError;
use super::{Error, KeyRange};

/// A server-side filter, parsed from the HBase shell's filter language.
///
/// ```
/// use spyhop::client::{Filter, Selection};
///
/// let filter: Filter = r"PrefixFilter('eu-') AND ValueFilter(=, 'binary:\x00\x2A')".parse()?;
/// let cells = Selection::new().filter(filter);
/// # Ok::<(), spyhop::client::Error>(())
/// ```
///
/// Unlike in the shell, `PageFilter` and `WHILE` apply to the whole scan, not to each region.
#[derive(Debug, Clone, PartialEq)]
pub struct Filter(pub(crate) FilterNode);

/// Parses the HBase shell's filter language. The client must parse it, because servers accept
/// filters only as Protobuf messages.
pub fn parse(text: &str) -> Result<Filter, SyntaxError> {
    syntax::parse(text).map(Filter).map_err(|error| SyntaxError::at(text, error))
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse(text).map_err(|error| Error::Invalid(format!("in the filter, at {error}")))
    }
}

/// A parsed filter. Apart from the lists, each variant is one of HBase's filter classes.
#[derive(Debug, Clone, PartialEq)]
pub enum FilterNode {
    All(Vec<FilterNode>),
    Any(Vec<FilterNode>),
    Skip(Box<FilterNode>),
    While(Box<FilterNode>),
    FirstKeyOnly,
    KeyOnly { length_as_value: bool },
    Prefix(Vec<u8>),
    InclusiveStop(Vec<u8>),
    ColumnPrefix(Vec<u8>),
    ColumnPrefixes(Vec<Vec<u8>>),
    ColumnRange(Bound<Vec<u8>>, Bound<Vec<u8>>),
    ColumnCountGet(i32),
    ColumnPagination { limit: i32, offset: i32 },
    Page(i64),
    Timestamps(Vec<i64>),
    Compare(CellPart, Comparison),
    ColumnValue(ColumnName, Comparison),
    SingleColumnValue(SingleColumnTest),
    SingleColumnValueExclude(SingleColumnTest),
    DependentColumn { column: ColumnName, drops_it: bool, comparison: Option<Comparison> },
}

/// A column's family and qualifier.
pub type ColumnName = (Vec<u8>, Vec<u8>);

/// The part of a cell that a comparison looks at.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CellPart {
    Row,
    Family,
    Qualifier,
    Value,
}

/// The arguments of a `SingleColumnValueFilter`, which passes or drops a whole row by one of its
/// columns.
#[derive(Debug, Clone, PartialEq)]
pub struct SingleColumnTest {
    pub column: ColumnName,
    pub comparison: Comparison,
    /// This is `None` if the filter does not say, and HBase then passes a row without the column.
    pub drops_if_missing: Option<bool>,
    pub newest_only: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Comparison(pub Operator, pub Comparator);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operator {
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    GreaterOrEqual,
    Greater,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Comparator {
    Binary(Vec<u8>),
    BinaryPrefix(Vec<u8>),
    Substring(String),
    /// A regular expression in Java's syntax. With `on_bytes`, each byte counts as one character.
    Regex {
        pattern: String,
        ignores_case: bool,
        on_bytes: bool,
    },
}

impl Comparison {
    pub fn binary(operator: Operator, bytes: &[u8]) -> Self {
        Self(operator, Comparator::Binary(bytes.into()))
    }
}

impl SingleColumnTest {
    /// Passes only rows whose newest version of the column is exactly `value`.
    pub fn equals(column: ColumnName, value: &[u8]) -> Self {
        let comparison = Comparison::binary(Operator::Equal, value);
        Self { column, comparison, drops_if_missing: Some(true), newest_only: true }
    }
}

impl FilterNode {
    /// This node and all below it.
    pub fn nodes(&self) -> Vec<&FilterNode> {
        let below = match self {
            Self::All(nodes) | Self::Any(nodes) => &nodes[..],
            Self::Skip(node) | Self::While(node) => std::slice::from_ref(&**node),
            _ => &[],
        };
        [self].into_iter().chain(below.iter().flat_map(FilterNode::nodes)).collect()
    }

    /// The filters that must all pass.
    fn conjuncts(self) -> Vec<FilterNode> {
        match self {
            Self::All(nodes) => nodes.into_iter().flat_map(FilterNode::conjuncts).collect(),
            node => vec![node],
        }
    }
}

impl Filter {
    fn any_node(&self, test: impl Fn(&FilterNode) -> bool) -> bool {
        self.0.nodes().into_iter().any(test)
    }

    /// Whether the filter can end the scan because of rows that it has seen, so that regions must
    /// be read in order.
    pub(super) fn depends_on_order(&self) -> bool {
        self.any_node(|node| matches!(node, FilterNode::While(_) | FilterNode::Page(_)))
    }

    /// Whether the filter has a stop key, which has the opposite meaning in a reversed scan.
    pub(super) fn has_stop_key(&self) -> bool {
        self.any_node(|node| matches!(node, FilterNode::InclusiveStop(_)))
    }

    /// Whether the filter has a regex in which each byte counts as one character.
    pub(crate) fn has_regex_on_bytes(&self) -> bool {
        self.any_node(|node| {
            let comparison = match node {
                FilterNode::Compare(_, comparison) | FilterNode::ColumnValue(_, comparison) => {
                    Some(comparison)
                }
                FilterNode::SingleColumnValue(test)
                | FilterNode::SingleColumnValueExclude(test) => Some(&test.comparison),
                FilterNode::DependentColumn { comparison, .. } => comparison.as_ref(),
                _ => None,
            };
            matches!(comparison, Some(Comparison(_, Comparator::Regex { on_bytes: true, .. })))
        })
    }

    /// Whether the filter needs to see whole rows, in which case the server refuses to cut them
    /// into batches.
    pub(super) fn needs_whole_rows(&self) -> bool {
        use FilterNode::*;
        self.any_node(|node| {
            matches!(
                node,
                SingleColumnValue(_)
                    | SingleColumnValueExclude(_)
                    | DependentColumn { .. }
                    | Page(_)
                    | Skip(_)
                    | While(_)
            )
        })
    }

    /// The columns that the filter tests. A column that the scan does not select counts as missing
    /// in every row.
    pub(crate) fn tested_columns(&self) -> impl Iterator<Item = &ColumnName> {
        self.0.nodes().into_iter().filter_map(|node| match node {
            FilterNode::SingleColumnValue(test) | FilterNode::SingleColumnValueExclude(test) => {
                Some(&test.column)
            }
            FilterNode::DependentColumn { column, .. } => Some(column),
            _ => None,
        })
    }

    /// Turns a page filter into `limit` and narrows `keys` to a prefix filter, and returns the
    /// filter that is left. Servers handle both badly: they count a page afresh in every region,
    /// and read all the rows before a prefix.
    pub(super) fn push_down(self, keys: &mut KeyRange, limit: &mut Option<u64>) -> Option<Self> {
        let mut nodes = self.0.conjuncts();
        nodes.retain(|node| {
            let FilterNode::Page(rows) = node else { return true };
            *limit = Some(limit.unwrap_or(u64::MAX).min(rows.unsigned_abs()));
            false
        });
        let rest = match nodes.len() {
            0 => return None,
            1 => Self(nodes[0].clone()),
            _ => Self(FilterNode::All(nodes.clone())),
        };
        for node in nodes.iter().filter(|_| !rest.depends_on_order()) {
            if let FilterNode::Prefix(prefix) = node {
                *keys = keys.clone().within(&KeyRange::prefix(prefix));
            }
        }
        Some(rest)
    }

    /// Whether the filter passes different rows when the scan starts elsewhere or runs the other
    /// way.
    pub(crate) fn depends_on_direction(&self) -> bool {
        self.depends_on_order() || self.has_stop_key()
    }

    /// Turns a page filter into `limit` and, if `takes_keys` is set, a prefix or a stop key into a
    /// key range. Returns the filter that is left, and that range.
    pub(crate) fn without_bounds(
        self,
        is_reversed: bool,
        limit: &mut Option<u64>,
        takes_keys: bool,
    ) -> (Option<Self>, KeyRange) {
        let mut keys = KeyRange::all();
        let rest = self.push_down(&mut keys, limit);
        if !takes_keys {
            return (rest, KeyRange::all());
        }
        let mut nodes = rest.map_or(Vec::new(), |rest| rest.0.conjuncts());
        nodes.retain(|node| {
            let FilterNode::InclusiveStop(key) = node else { return true };
            keys = if is_reversed { keys.clone().at_least(key) } else { keys.clone().at_most(key) };
            false
        });
        ((!nodes.is_empty()).then_some(Self(FilterNode::All(nodes))), keys)
    }

    /// A filter that evaluates rows just as this one does, and then drops them all.
    pub(super) fn dropping_all_rows(self) -> Self {
        // No family can have this name.
        let never = SingleColumnTest::equals((b"\0".into(), Vec::new()), b"");
        Self(FilterNode::All(vec![self.0, FilterNode::SingleColumnValue(never)]))
    }
}
