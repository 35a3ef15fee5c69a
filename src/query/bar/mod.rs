//! Parses the query bar's language, such as `eu-4* d:state = open columns d limit 20`.

mod columns;
mod doubts;
mod keys;
mod times;

use std::ops::Range;

pub use columns::parse_column_choice;

use super::cursor::{Parsed, TextCursor};
use super::key_parts::PartConditions;
use super::ruby::leading_word;
use super::{
    ParseContext, Query, Reading, Request, ServerWork, compare, shell, spelling, syntax, words,
};
use crate::client::{Filter, KeyRange, TableName};
use crate::lens::sql::CatalogEntry;
use crate::lens::{Column, KeyLayout, Lens, TableLenses};
use doubts::Doubts;

pub const KEYWORDS: [&str; 8] =
    ["table", "columns", "time", "asof", "versions", "limit", "reversed", "raw"];

struct Parser<'a> {
    input: TextCursor<'a>,
    context: &'a ParseContext<'a>,
    lenses: &'a TableLenses,
    layout: Option<KeyLayout>,
    query: Query,
    terms: Terms,
}

/// What the terms so far have asked for, apart from what goes straight into the query.
#[derive(Default)]
struct Terms {
    keys: Vec<KeyRange>,
    has_key: bool,
    /// The conditions on the key's parts, and the offset of the first.
    parts: Option<(usize, PartConditions)>,
    filters: Vec<String>,
    compared_columns: Vec<Column>,
    key_phrases: Vec<String>,
    condition_phrases: Vec<String>,
    warnings: Vec<String>,
    work: ServerWork,
}

pub(super) fn parse(text: &str, context: &ParseContext) -> Parsed<Reading> {
    parse_terms(text, context).map_err(|error| {
        // The arguments of a mistyped command fail as terms, but the name is what needs mending.
        let name = leading_word(text.trim_start());
        let has_table = text.trim_start()[name.len()..]
            .trim_start_matches([' ', '('])
            .starts_with(['\'', '"', '‘', '“']);
        match spelling::nearest_command(name).filter(|_| has_table && !KEYWORDS.contains(&name)) {
            Some(command) => (
                text.len() - text.trim_start().len(),
                format!("`{name}` is not a command: did you mean {command}?"),
            ),
            None => error,
        }
    })
}

fn parse_terms(text: &str, context: &ParseContext) -> Parsed<Reading> {
    let named = text.trim_start().strip_prefix("table ").map(str::trim_start);
    let name = named.and_then(|rest| rest.split(' ').next());
    let offset = named.map_or(0, |rest| text.len() - rest.len());
    let table = match name {
        Some(name) => name.parse::<TableName>().map_err(|error| (offset, error.to_string()))?,
        None => context.table.cloned().ok_or((0, "begin with: table NAME".into()))?,
    };
    let lenses = context.lenses.for_table(&table);
    let (layout, sql_table) = (lenses.key_layout_in(context.zone), lenses.catalog.table().cloned());
    let query = Query { sql_table, ..Query::new(table, KeyRange::all()) };
    let input = TextCursor { text, offset: offset + name.map_or(0, str::len) };
    let mut parser = Parser { input, context, lenses, layout, query, terms: Terms::default() };
    let mut doubts = Doubts::default();
    while !parser.input.skip_whitespace().is_empty() {
        let (start, earlier_keys) = (parser.input.offset, parser.terms.keys.len());
        parser.parse_term()?;
        doubts.add_term(
            text[start..parser.input.offset].trim_end(),
            parser.terms.keys.get(earlier_keys),
        );
    }
    parser.query.doubt = doubts.finish();
    parser.finish()
}

/// Returns a query term that matches exactly one key. `key` is text that `parse_key` accepts.
pub fn key_term(key: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_\\/#@+|".contains(c);
    let is_word = KEYWORDS
        .iter()
        .chain(&["and", "or", "SKIP", "WHILE"])
        .any(|word| word.eq_ignore_ascii_case(key));
    let is_doubtful =
        shell::is_read_as_command(key) || spelling::warning_for_key(key, true).is_some();
    if key.chars().all(is_plain) && !is_word && !is_doubtful {
        key.into()
    } else {
        format!("'{}'", key.replace('\'', r"\x27"))
    }
}

/// Returns the length of the text up to a space or one of `ends`. It looks no further than that,
/// so that a paste of many keys takes linear time.
fn word_len(text: &str, ends: &[&str]) -> usize {
    let is_end = |&(at, c): &(usize, char)| {
        c.is_whitespace() || ends.iter().any(|end| text[at..].starts_with(end))
    };
    text.char_indices().find(is_end).map_or(text.len(), |(at, _)| at)
}

impl<'a> Parser<'a> {
    /// Consumes a quoted string and returns its contents, or else consumes the text up to a space
    /// or one of `ends`.
    fn take_word(&mut self, ends: &[&str]) -> Parsed<&'a str> {
        let rest = self.input.remaining();
        if let Some(quote) = rest.chars().next().filter(|c| matches!(c, '\'' | '"')) {
            let len = rest[1..]
                .find(quote)
                .ok_or((self.input.offset, "this quote is never closed".into()))?;
            return Ok(&self.input.advance(len + 2)[1..=len]);
        }
        Ok(self.input.advance(word_len(rest, ends)))
    }

    /// Consumes the word after a keyword, and converts it with `read`.
    fn parse_argument<T>(
        &mut self,
        expected: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Parsed<T> {
        self.input.skip_whitespace();
        let at = self.input.offset;
        read(self.take_word(&[])?).ok_or_else(|| (at, format!("expected {expected}")))
    }

    fn parse_term(&mut self) -> Parsed<()> {
        let (rest, at) = (self.input.skip_whitespace(), self.input.offset);
        let word = rest.split(char::is_whitespace).next().unwrap_or_default();
        let name = rest.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
        if rest[name.len()..].starts_with('(') || matches!(word, "SKIP" | "WHILE") {
            let len =
                syntax::len_of_filter(rest).map_err(|(offset, problem)| (at + offset, problem))?;
            let filter = self.input.advance(len).trim_end();
            self.terms.filters.push(filter.into());
            self.terms.condition_phrases.push(words::filter(filter));
            self.terms.work.filters.push(words::filter(filter));
            return Ok(());
        }
        // A part of the key may be named like a keyword, as in `time >= -1h`.
        let is_compared = rest[word.len()..].trim_start().starts_with(['=', '<', '>']);
        if (KEYWORDS.contains(&word) && !is_compared)
            || ["and", "or"].contains(&&*word.to_lowercase())
        {
            return self.parse_clause(word);
        }
        if word.len() > 1 && word.starts_with('*') {
            return self.parse_key_substring();
        }
        let column = word.split(['=', '!', '<', '>', '~']).next().unwrap_or_default();
        let after = rest[column.len()..].trim_start();
        match compare::OPERATORS.iter().find(|operator| after.starts_with(**operator)) {
            Some(operator) if !rest.starts_with(['\'', '"', '{']) => {
                self.input.advance(rest.len() - after.len() + operator.len());
                self.parse_condition((at, column), operator)
            }
            _ => self.parse_key_range(),
        }
    }

    /// Parses the value that a column or a part of the key is compared with.
    fn parse_condition(&mut self, (at, name): (usize, &str), operator: &str) -> Parsed<()> {
        let layout = self.layout.clone().filter(|_| !name.contains(':'));
        let is_exactly_a_part =
            layout.iter().flat_map(|layout| &layout.parts).any(|part| part.name == name);
        match (self.lenses.parse_column(name), layout) {
            (Ok(column), _) if !is_exactly_a_part => self.parse_comparison(column, operator),
            (Err(problem), Some(layout)) if layout.is_phoenix() && layout.part_named(name).is_none() => {
                Err((at, problem))
            }
            (_, Some(layout)) => self.parse_part(&layout, (at, name), operator),
            (Err(problem), _) if name.contains(':') || matches!(self.lenses.catalog, CatalogEntry::Unreadable(_)) => {
                Err((at, problem))
            }
            _ => Err((at, "write a column as FAMILY:QUALIFIER; a key has named parts once :key gives it a layout".into())),
        }
    }

    fn parse_clause(&mut self, keyword: &str) -> Parsed<()> {
        const COUNT: &str = "a number from 1 up";
        let at = self.input.offset;
        match self.input.advance(keyword.len()) {
            "columns" => {
                let lenses = self.lenses;
                let read = |text: &str| {
                    text.split(',')
                        .map(|name| parse_column_choice(name, lenses))
                        .collect::<Option<Vec<_>>>()
                };
                let columns =
                    self.parse_argument("families or columns, with commas and no spaces", read)?;
                self.query.columns.extend(columns);
            }
            "time" => self.query.time_range = Some(self.parse_time_range()?),
            "asof" => {
                self.input.skip_whitespace();
                self.query.time_range = Some(0..self.parse_timestamp(None)?.saturating_add(1));
            }
            "versions" => {
                self.query.versions =
                    Some(self.parse_argument(COUNT, |n| n.parse().ok().filter(|&n| n > 0))?)
            }
            "limit" => {
                self.query.limit =
                    Some(self.parse_argument(COUNT, |n| n.parse().ok().filter(|&n| n > 0))?)
            }
            "reversed" => self.query.is_reversed = true,
            "raw" => self.query.is_raw = true,
            "table" => return Err((at, "`table NAME` must come first".into())),
            or if or.eq_ignore_ascii_case("or") => {
                return Err((
                    at,
                    "all terms must hold; OR joins only filters such as ValueFilter(…)".into(),
                ));
            }
            _ => {}
        }
        Ok(())
    }

    /// Parses a time. If no time is given, the result is `default`.
    fn parse_timestamp(&mut self, default: Option<i64>) -> Parsed<i64> {
        let at = self.input.offset;
        match (&*self.take_time(&[".."])?, default) {
            ("", Some(default)) => Ok(default),
            (text, _) => self.context.parse_time(text, 1).map_err(|problem| (at, problem)),
        }
    }

    fn parse_time_range(&mut self) -> Parsed<Range<i64>> {
        self.input.skip_whitespace();
        let (at, from) = (self.input.offset, self.parse_timestamp(Some(0))?);
        let to = self
            .input
            .take_adjacent("..")
            .then(|| self.parse_timestamp(Some(i64::MAX)))
            .transpose()?;
        let range = to.map(|to| from..to).filter(|range| !range.is_empty());
        range.ok_or((at, "write FROM..TO, the earlier first; either may be left out".into()))
    }

    fn take_value(&mut self, lens: Lens, ends: &[&str]) -> Parsed<String> {
        if lens.is_time() { self.take_time(ends) } else { self.take_word(ends).map(String::from) }
    }

    fn finish(mut self) -> Parsed<Reading> {
        self.apply_parts()?;
        let Self { mut query, terms, input, context, .. } = self;
        let Terms {
            keys,
            filters,
            compared_columns,
            key_phrases,
            condition_phrases,
            warnings,
            work,
            ..
        } = terms;
        if !keys.is_empty() {
            query.set_keys(keys);
        }
        let grouped = |filter: &String| {
            if filters.len() > 1 && filter.contains("OR") {
                format!("({filter})")
            } else {
                filter.clone()
            }
        };
        if !filters.is_empty() {
            let joined = filters.iter().map(grouped).collect::<Vec<_>>().join(" AND ");
            let node =
                syntax::parse(&joined).map_err(|(_, problem)| (input.text.len(), problem))?;
            query.filter = Some((joined, Filter(node)));
        }
        let words = words::describe_query(&query, &key_phrases, &condition_phrases, context);
        query.compared_columns = compared_columns;
        Ok(Reading { request: Request::Rows(query), words, warnings, server_work: work })
    }
}
