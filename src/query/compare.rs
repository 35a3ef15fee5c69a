//! Tests a column's value: on the servers in HBase's filter language, or here.

use super::key_set::{ANY_BYTE, KeySet};
use super::syntax::literal;
use crate::client::{KeyRange, Row};
use crate::lens::Column;
use crate::lens::sql::SqlTable;

pub const OPERATORS: [&str; 9] = ["==", "!=", "<>", "<=", ">=", "=", "<", ">", "~"];

#[derive(Debug, Clone, PartialEq)]
pub enum ValueTest {
    /// The value is in the set, and has this length if one is given. A value of another length is
    /// not of the lens's type, wherever its bytes sort.
    In(KeySet, Option<usize>),
    /// The value holds this text, in any case.
    Contains(Vec<u8>),
}

/// A test that no server can make, because the value is not a cell's: Phoenix has packed it with
/// others, or gives the column a default.
#[derive(Debug, Clone, PartialEq)]
pub struct LocalCondition {
    pub column: Column,
    pub test: ValueTest,
    pub words: String,
}

fn value_filter(column: &Column, operator: &str, comparator: &str) -> String {
    let [family, qualifier] = [&column.family[..], &column.qualifier].map(literal);
    format!(
        "SingleColumnValueFilter('{family}', '{qualifier}', {operator}, '{comparator}', true, true)"
    )
}

/// Returns the value if the set holds no other.
fn only_value(values: &KeySet) -> Option<&[u8]> {
    match values.ranges() {
        [range] if range.is_one_key() => Some(range.start()),
        _ => None,
    }
}

impl ValueTest {
    /// Returns the filter for the test, apart from [`Self::length_filter`].
    pub fn filter_text(&self, column: &Column) -> String {
        let compare = |operator, bytes: &[u8]| {
            value_filter(column, operator, &format!("binary:{}", literal(bytes)))
        };
        // A value with a zero after it is the next one in order.
        let bound = |key: &[u8], [plain, successor]: [_; 2]| match key.strip_suffix(&[0]) {
            Some(before) if self.fixed_len() != Some(key.len()) => compare(successor, before),
            _ => compare(plain, key),
        };
        let range = |range: &KeyRange| {
            let from = bound(range.start(), [">=", ">"]);
            match range.end().map(|end| bound(end, ["<", "<="])) {
                Some(to) if range.start().is_empty() => to,
                Some(to) => format!("{from} AND {to}"),
                None => from,
            }
        };
        match self {
            Self::Contains(text) => {
                value_filter(column, "=", &format!("substring:{}", literal(text)))
            }
            Self::In(values, _) if let Some(value) = only_value(values) => compare("=", value),
            Self::In(values, _) if let Some(value) = only_value(&values.complement()) => {
                compare("!=", value)
            }
            Self::In(values, _) => {
                values.ranges().iter().map(range).collect::<Vec<_>>().join(" OR ")
            }
        }
    }

    fn fixed_len(&self) -> Option<usize> {
        match self {
            Self::In(values, len) if only_value(values).is_none() => *len,
            _ => None,
        }
    }

    /// Returns the filter that leaves out values of another length, if the test needs one.
    pub fn length_filter(&self, column: &Column) -> Option<String> {
        let len = self.fixed_len()?;
        Some(value_filter(column, "=", &format!(r"regexstring:\A{ANY_BYTE}{{{len}}}\z")))
    }

    pub fn passes(&self, value: &[u8]) -> bool {
        let lower_case = |bytes| String::from_utf8_lossy(bytes).to_lowercase();
        match self {
            Self::In(values, len) => {
                len.is_none_or(|len| len == value.len()) && values.contains(value)
            }
            Self::Contains(text) => {
                !value.is_empty() && lower_case(value).contains(&lower_case(text))
            }
        }
    }
}

impl LocalCondition {
    pub fn holds(&self, table: &SqlTable, row: &Row) -> bool {
        let known = table.column(&self.column.family, &self.column.qualifier);
        known.is_some_and(|known| self.test.passes(table.value_in(row, known)))
    }
}

/// Returns a filter that passes the rows whose keys contain `bytes`.
pub fn key_contains_filter(bytes: &[u8]) -> String {
    let escape_byte = |&byte: &u8| match byte.is_ascii_alphanumeric() || byte == b'-' {
        true => char::from(byte).to_string(),
        false => format!("\\x{byte:02X}"),
    };
    format!("RowFilter(=, 'regexstring:{}')", bytes.iter().map(escape_byte).collect::<String>())
}

#[cfg(test)]
mod tests {
    use std::cmp::Ordering;

    use super::*;
    use crate::lens::sql::tests::sql_type;
    use crate::lens::{Lens, Part, PartEnd};
    use crate::query::tests::with_context;
    use crate::query::value_set::{Operand, Subject};

    #[test]
    fn every_comparison_agrees_with_the_order_of_the_decoded_values() {
        let sql = |name| Lens::Sql(sql_type(name));
        let floats = "-inf -2.5 -1e-40 -0 0 1e-40 1 2.5 inf NaN";
        let times = "1900-01-01T00:00 1969-12-31T23:59:59.999 1970-01-01T00:00 2026-03-01T00:00";
        for (lens, texts) in [
            (Lens::I64, "-9223372036854775808 -256 -1 0 1 256 9223372036854775807"),
            (Lens::F64, floats),
            (Lens::F32, floats),
            (Lens::Time, times),
            (sql("SMALLINT"), "-32768 -1 0 255 32767"),
            (sql("DOUBLE"), floats),
            (sql("UNSIGNED_FLOAT"), "0 1.5 inf"),
            (sql("DECIMAL"), "-100 -10.01 -10 -0.5 0 0.05 10 10.01 1e30"),
            (sql("TIMESTAMP"), &format!("{times} 2026-03-01T00:00:00.000000001")),
            (sql("VARCHAR"), "a aa b é"),
        ] {
            let part = Part { name: "c".into(), lens, end: PartEnd::EndOfKey };
            for (text, operator) in texts
                .split(' ')
                .filter(|text| *text != "NaN")
                .flat_map(|text| OPERATORS[1..8].iter().map(move |operator| (text, *operator)))
            {
                let allowed = with_context(|context| {
                    Subject { part: &part, max_len: 99, context }
                        .parse_condition(operator, Operand::Value(text))
                });
                let (test, bound) = (
                    ValueTest::In(allowed.unwrap().0.keys, lens.fixed_len()),
                    lens.parse(text).unwrap(),
                );
                for value in texts.split(' ').map(|text| lens.parse(text).unwrap()) {
                    let expected =
                        match lens.decode(&value).unwrap().compare(&lens.decode(&bound).unwrap()) {
                            Some(Ordering::Less) => matches!(operator, "<" | "<=" | "!=" | "<>"),
                            Some(Ordering::Equal) => matches!(operator, "=" | "<=" | ">="),
                            Some(Ordering::Greater) => matches!(operator, ">" | ">=" | "!=" | "<>"),
                            None => matches!(operator, "!=" | "<>"),
                        };
                    assert_eq!(
                        test.passes(&value),
                        expected,
                        "{value:?} {operator} {text} as {lens:?}"
                    );
                }
                assert!(!test.passes(b""));
            }
        }
    }
}
