//! The filters by name, and the arguments that each takes.

use std::collections::VecDeque;
use std::ops::Bound;

use super::syntax::Argument;
use super::{CellPart, ColumnName, Comparator, Comparison, FilterNode, Operator, SingleColumnTest};
use crate::client::text::cursor::Parsed;
use crate::client::text::escape::{escape, unescape};

pub struct Definition(&'static str, fn(&mut Arguments) -> Parsed<FilterNode>);

const FILTERS: [Definition; 19] = [
    Definition("FirstKeyOnlyFilter", |_| Ok(FilterNode::FirstKeyOnly)),
    Definition("KeyOnlyFilter", |args| {
        Ok(FilterNode::KeyOnly { length_as_value: args.has_more() && args.boolean()? })
    }),
    Definition("PrefixFilter", |args| args.bytes().map(FilterNode::Prefix)),
    Definition("InclusiveStopFilter", |args| args.bytes().map(FilterNode::InclusiveStop)),
    Definition("ColumnPrefixFilter", |args| args.bytes().map(FilterNode::ColumnPrefix)),
    Definition("MultipleColumnPrefixFilter", |args| {
        args.all(|args| args.bytes()).map(FilterNode::ColumnPrefixes)
    }),
    Definition("ColumnRangeFilter", |args| {
        Ok(FilterNode::ColumnRange(args.bound()?, args.bound()?))
    }),
    Definition("PageFilter", |args| args.number().map(FilterNode::Page)),
    Definition("ColumnCountGetFilter", |args| args.number().map(FilterNode::ColumnCountGet)),
    Definition("ColumnPaginationFilter", |args| {
        Ok(FilterNode::ColumnPagination { limit: args.number()?, offset: args.number()? })
    }),
    Definition("TimestampsFilter", |args| {
        args.all(|args| args.number()).map(FilterNode::Timestamps)
    }),
    Definition("RowFilter", |args| Ok(FilterNode::Compare(CellPart::Row, args.comparison()?))),
    Definition("FamilyFilter", |args| {
        Ok(FilterNode::Compare(CellPart::Family, args.comparison()?))
    }),
    Definition("QualifierFilter", |args| {
        Ok(FilterNode::Compare(CellPart::Qualifier, args.comparison()?))
    }),
    Definition("ValueFilter", |args| Ok(FilterNode::Compare(CellPart::Value, args.comparison()?))),
    Definition("ColumnValueFilter", |args| {
        Ok(FilterNode::ColumnValue(args.column()?, args.comparison()?))
    }),
    Definition("SingleColumnValueFilter", |args| {
        args.single_column_test().map(FilterNode::SingleColumnValue)
    }),
    Definition("SingleColumnValueExcludeFilter", |args| {
        args.single_column_test().map(FilterNode::SingleColumnValueExclude)
    }),
    Definition("DependentColumnFilter", |args| {
        let (column, drops_it) = (args.column()?, args.has_more() && args.boolean()?);
        let comparison = args.has_more().then(|| args.comparison()).transpose()?;
        Ok(FilterNode::DependentColumn { column, drops_it, comparison })
    }),
];

pub fn names() -> [&'static str; FILTERS.len()] {
    FILTERS.map(|entry| entry.0)
}

pub fn find(name: &str) -> Result<&'static Definition, String> {
    let is_like = |entry: &str| entry.to_lowercase().starts_with(&name.to_lowercase());
    match (
        FILTERS.iter().find(|entry| entry.0 == name),
        FILTERS.iter().find(|entry| is_like(entry.0)),
    ) {
        (Some(found), _) => Ok(found),
        _ if name.is_empty() => Err("expected a filter, such as PrefixFilter('a')".into()),
        (_, Some(like)) => Err(format!("`{name}` is not a filter: did you mean {}?", like.0)),
        _ => Err(format!("`{name}` is not a filter; these are: {}", names().join(", "))),
    }
}

impl Definition {
    /// Builds the filter from its arguments. `end` is the offset of the closing parenthesis.
    pub fn apply(&self, list: Vec<Argument>, end: usize) -> Parsed<FilterNode> {
        let mut arguments = Arguments { list: list.into(), end };
        let node = self.1(&mut arguments)?;
        match arguments.list.front() {
            Some(extra) => Err((extra.offset, format!("too many arguments for {}", self.0))),
            None => Ok(node),
        }
    }
}

struct Arguments<'a> {
    list: VecDeque<Argument<'a>>,
    end: usize,
}

impl<'a> Arguments<'a> {
    fn has_more(&self) -> bool {
        !self.list.is_empty()
    }

    fn offset(&self) -> usize {
        self.list.front().map_or(self.end, |argument| argument.offset)
    }

    fn next<T>(
        &mut self,
        expected: &str,
        read: impl FnOnce(Argument<'a>) -> Option<T>,
    ) -> Parsed<T> {
        let offset = self.offset();
        self.list.pop_front().and_then(read).ok_or_else(|| (offset, format!("expected {expected}")))
    }

    fn all<T>(&mut self, read: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut values = vec![read(self)?];
        while self.has_more() {
            values.push(read(self)?);
        }
        Ok(values)
    }

    fn boolean(&mut self) -> Parsed<bool> {
        self.next("true or false", |word| word.text.to_lowercase().parse().ok())
    }

    fn number<T: TryFrom<u64>>(&mut self) -> Parsed<T> {
        self.next("a number from 0 up, within Java's range", |word| {
            word.text.parse::<u64>().ok()?.try_into().ok()
        })
    }

    fn string(&mut self) -> Parsed<Argument<'a>> {
        self.next("a quoted string", |string| string.is_quoted.then_some(string))
    }

    fn bytes(&mut self) -> Parsed<Vec<u8>> {
        let string = self.string()?;
        decode(string.text, string.offset + 1)
    }

    fn column(&mut self) -> Parsed<ColumnName> {
        Ok((self.bytes()?, self.bytes()?))
    }

    /// Reads a qualifier and whether it is included. As in the shell, an empty qualifier means no
    /// bound.
    fn bound(&mut self) -> Parsed<Bound<Vec<u8>>> {
        Ok(match (self.bytes()?, self.boolean()?) {
            (name, _) if name.is_empty() => Bound::Unbounded,
            (name, true) => Bound::Included(name),
            (name, false) => Bound::Excluded(name),
        })
    }

    fn single_column_test(&mut self) -> Parsed<SingleColumnTest> {
        let (column, comparison) = (self.column()?, self.comparison()?);
        let (drops_if_missing, newest_only) =
            if self.has_more() { (Some(self.boolean()?), self.boolean()?) } else { (None, true) };
        Ok(SingleColumnTest { column, comparison, drops_if_missing, newest_only })
    }

    fn comparison(&mut self) -> Parsed<Comparison> {
        use Operator::*;
        let symbols = [
            ("<", Less),
            ("<=", LessOrEqual),
            ("=", Equal),
            ("!=", NotEqual),
            (">=", GreaterOrEqual),
            (">", Greater),
        ];
        let operator_offset = self.offset();
        let (_, operator) = self.next("one of <, <=, =, !=, >=, >", |word| {
            symbols.into_iter().find(|entry| entry.0 == word.text)
        })?;
        let string = self.string()?;
        let (kind, value) = string.text.split_once(':').unwrap_or_default();
        let bytes = || decode(value, string.offset + kind.len() + 2);
        let comparator = match &*kind.to_lowercase() {
            "binary" => return Ok(Comparison(operator, Comparator::Binary(bytes()?))),
            "binaryprefix" => return Ok(Comparison(operator, Comparator::BinaryPrefix(bytes()?))),
            "substring" => Comparator::Substring(String::from_utf8(bytes()?).map_err(|_| {
                (
                    string.offset,
                    "this substring is not UTF-8: regexstring can match any bytes".into(),
                )
            })?),
            "regexstring" => regex(value, false),
            "regexstringnocase" => regex(value, true),
            _ => {
                let kinds =
                    "binary:, binaryprefix:, substring:, regexstring: or regexstringnocase:";
                return Err((string.offset, format!("a comparator begins with {kinds}")));
            }
        };
        match operator {
            Equal | NotEqual => Ok(Comparison(operator, comparator)),
            _ => Err((operator_offset, format!("{kind} works only with = and !="))),
        }
    }
}

/// Decodes the escapes and doubled quotes of a string. `offset` is where `text` begins in the whole
/// filter.
fn decode(text: &str, mut offset: usize) -> Parsed<Vec<u8>> {
    let pieces = text.split("''").map(|piece| {
        let start = offset;
        offset += piece.len() + 2;
        unescape(piece).map_err(|error| {
            let within = piece.char_indices().nth(error.position - 1).map_or(0, |(at, _)| at);
            (
                start + within,
                r"bad escape: write \x and two hex digits (a backslash itself is \x5C)".into(),
            )
        })
    });
    Ok(pieces.collect::<Parsed<Vec<_>>>()?.join(&b'\''))
}

/// Java's regexes understand `\xHH`, but as a character and not as a byte. An escape above 0x7F
/// shows that the pattern is meant for bytes, and then any other non-ASCII text in it must be
/// spelled as bytes too.
fn regex(pattern: &str, ignores_case: bool) -> Comparator {
    let mut pattern = pattern.replace("''", "'");
    let mut escapes = pattern.split(r"\\").flat_map(|part| part.split(r"\x").skip(1));
    let on_bytes = escapes.any(|digits| digits.starts_with(|c: char| c.to_digit(16) >= Some(8)));
    if on_bytes {
        let spell = |c: char| {
            if c.is_ascii() {
                c.into()
            } else {
                format!("(?:{})", escape(c.to_string().as_bytes()))
            }
        };
        pattern = pattern.chars().map(spell).collect::<Vec<String>>().concat();
    }
    Comparator::Regex { pattern, ignores_case, on_bytes }
}
