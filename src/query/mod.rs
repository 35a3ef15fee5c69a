//! Queries as text: the query bar, the HBase shell's commands, and its filter language. A server
//! never sees that text, so it is parsed here.

mod bar;
mod command;
mod compare;
mod cursor;
mod filters;
mod reader;
mod ruby;
mod search;
mod shell;
mod syntax;

use std::str::FromStr;

use unicode_width::UnicodeWidthStr;

pub use bar::{KEYWORDS, Surroundings, key_term, parse};
pub use filters::names as filter_names;
pub use reader::Reader;
pub use ruby::quoted as ruby_string;
use search::Lane;
pub use search::{ColumnChoice, Query, selection};
pub use shell::is_shell_command;

use crate::client::{Error, Filter};
use crate::lens::harmless;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("character {position}: {problem}")]
pub struct SyntaxError {
    /// Counts characters from 1.
    pub position: usize,
    pub problem: String,
}

impl SyntaxError {
    /// About `len` characters of the text, and a line that points at the mistake.
    pub fn excerpt(&self, text: &str, len: usize) -> [String; 2] {
        let (index, skipped) = (self.position - 1, (self.position - 1).saturating_sub(len * 2 / 3));
        let part = |skip, take| harmless(&text.chars().skip(skip).take(take).collect::<String>());
        let before = part(skipped, index - skipped);
        [
            format!("{before}{}", part(index, len - (index - skipped))),
            format!("{}^", " ".repeat(before.width())),
        ]
    }

    fn at(text: &str, (offset, problem): cursor::Mistake) -> Self {
        Self { position: text[..offset].chars().count() + 1, problem }
    }
}

pub fn parse_filter(text: &str) -> Result<Filter, SyntaxError> {
    syntax::parse(text).map(Filter).map_err(|mistake| SyntaxError::at(text, mistake))
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse_filter(text).map_err(|error| Error::Invalid(format!("in the filter, at {error}")))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::client::filter::{Comparator, Comparison, Node, Part};

    fn node(text: &str) -> Node {
        parse_filter(text).unwrap().0
    }

    #[test]
    fn skip_and_while_bind_tightest_then_and_then_or() {
        let [a, b, c] = ["a", "b", "c"].map(|prefix| format!("PrefixFilter('{prefix}')"));
        let plain = node(&format!("SKIP {a} AND {b} OR WHILE {c} AND {a}"));
        assert_eq!(plain, node(&format!("((SKIP({a})) AND {b})\n OR ((WHILE {c}) AND {a})")));
        assert!(matches!(plain, Node::Any(_)));
    }

    #[test]
    fn strings_are_bytes_and_regexes_keep_their_backslashes() {
        let comparator = |text| match node(&format!("ValueFilter(=, '{text}')")) {
            Node::Compare(Part::Value, Comparison(_, comparator)) => comparator,
            other => panic!("{other:?}"),
        };
        let regex = |pattern: &str, on_bytes| Comparator::Regex {
            pattern: pattern.into(),
            ignores_case: false,
            on_bytes,
        };
        assert_eq!(
            comparator(r"binary:\xE9é it''s:)"),
            Comparator::Binary(b"\xE9\xC3\xA9 it's:)".into())
        );
        assert_eq!(comparator(r"regexstring:\d+é"), regex(r"\d+é", false));
        assert_eq!(comparator(r"regexstring:\xFFé"), regex(r"\xFF(?:\xC3\xA9)", true));
    }

    #[test]
    fn mistakes_are_pointed_at() {
        for (text, position, problem) in [
            ("", 1, "expected a filter"),
            ("ValueFilter(=, 'binary:é", 16, "never closed"),
            (r"PrefixFilter('é''\q')", 18, "bad escape"),
            ("prefixfilter('a')", 1, "did you mean PrefixFilter"),
            ("KeyOnlyFilter() and KeyOnlyFilter()", 17, "expected AND, OR"),
            ("KeyOnlyFilter() AND", 20, "expected a filter"),
            ("(KeyOnlyFilter()", 17, "expected AND, OR or `)`"),
            ("PrefixFilter()", 14, "expected a quoted string"),
            ("PrefixFilter('a', 'b')", 19, "too many"),
            ("PrefixFilter(\"a\")", 14, "single quotes"),
            ("PageFilter(-1)", 12, "a number from 0"),
            ("ValueFilter(==, 'binary:a')", 13, "one of <"),
            ("ValueFilter(=, 'a')", 16, "binary:"),
            ("ValueFilter(<, 'substring:a')", 13, "only with = and !="),
            (r"ValueFilter(=, 'substring:\xFF')", 16, "not UTF-8"),
        ] {
            let error = parse_filter(text).unwrap_err();
            assert!(
                error.position == position && error.problem.contains(problem),
                "{text}: {error}"
            );
        }
    }

    #[test]
    fn nesting_is_limited_and_length_is_not() {
        let nested = |depth| format!("{}KeyOnlyFilter(){}", "(".repeat(depth), ")".repeat(depth));
        assert!(parse_filter(&nested(64)).is_ok());
        for text in [nested(65), nested(1_000_000), "SKIP ".repeat(1_000_000)] {
            assert!(parse_filter(&text).unwrap_err().problem.contains("64"));
        }
        assert!(parse_filter(&vec!["PrefixFilter('a')"; 50_000].join(" OR ")).is_ok());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_bytes_can_be_written_in_a_string(bytes: Vec<u8>) {
            let text = crate::lens::readable(&bytes).replace('\'', "''");
            prop_assert_eq!(node(&format!("PrefixFilter('{text}')")), Node::Prefix(bytes));
        }

        #[test]
        fn an_error_lies_within_the_text(
            text in r"(ValueFilter\(|PageFilter\(|\(|\)|'|,|=| AND | OR |SKIP |binary:|é|\\x4|7){0,12}",
        ) {
            if let Err(error) = parse_filter(&text) {
                prop_assert!((1..=text.chars().count() + 1).contains(&error.position));
            }
        }
    }
}
