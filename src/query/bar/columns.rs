//! Parses the terms about columns: comparisons, and the columns to read.

use super::{Parser, word_len};
use crate::lens::{Column, Lens, Part, PartEnd, TableLenses, split_column};
use crate::query::compare::{LocalCondition, ValueTest};
use crate::query::cursor::Parsed;
use crate::query::value_set::{Operand, Subject};
use crate::query::{ColumnChoice, syntax, words};

/// Parses a family, a column, or the name of a Phoenix column.
pub fn parse_column_choice(text: &str, lenses: &TableLenses) -> Option<ColumnChoice> {
    match lenses.sql_table().and_then(|table| table.column_named(text)) {
        Some(known) => Some((known.column.family.clone(), Some(known.column.qualifier.clone()))),
        None => split_column(text).ok().filter(|(family, _)| !family.is_empty()),
    }
}

impl Parser<'_> {
    /// Consumes what a column with this lens is compared with. A time may have spaces in it, also
    /// in the form `time(2026-03-02 09:14)`.
    fn take_compared_value(&mut self, lens: Option<Lens>) -> Parsed<String> {
        let rest = self.input.remaining();
        let name = &rest[..word_len(rest, &["("])];
        if rest[name.len()..].starts_with('(') && name.parse().is_ok_and(Lens::is_time) {
            self.input.advance(name.len() + 1);
            let time = self.take_time(&[")"])?;
            return match self.input.take(")") {
                true => Ok(format!("{name}({time})")),
                false => self.input.fail("expected a closing bracket"),
            };
        }
        self.take_value(lens.unwrap_or(Lens::Text), &[])
    }

    /// Consumes the value of a comparison, and returns it with the lens that it is read through.
    fn take_value_and_lens(
        &mut self,
        column: &Column,
        operator: &str,
        is_quoted: bool,
    ) -> Parsed<(String, Lens)> {
        let (context, at) = (self.context, self.input.offset);
        let known = match context.table == Some(&self.query.table) {
            true => self.lenses.known_or_guessed_lens(column, context.guesses),
            false => self.lenses.known_lens(&column.family, &column.qualifier),
        };
        let value = self.take_compared_value(known.filter(|_| operator != "~"))?;
        let named =
            value.strip_suffix(')').and_then(|rest| rest.split_once('(')).filter(|_| !is_quoted);
        let named = named.and_then(|(name, inside)| Some((inside.into(), name.parse().ok()?)));
        let is_number =
            value.trim_start_matches(['-', '+', '.']).starts_with(|c: char| c.is_ascii_digit());
        let is_ordering = matches!(operator, "<" | "<=" | ">" | ">=");
        match (named, known) {
            (_, Some(lens @ Lens::Sql(_))) if operator == "~" && !lens.is_sql_text() => {
                Err((at, format!("~ searches text, and this column is {}", lens.name())))
            }
            _ if operator == "~" => Ok((value, Lens::Text)),
            (Some(named), _) => Ok(named),
            (None, Some(Lens::Text))
                if !is_quoted && is_ordering && value.parse::<f64>().is_ok_and(f64::is_finite) =>
            {
                Err((
                    at,
                    format!(
                        "{} is read as text, in which 20 comes after 100: write '{value}' to compare as text",
                        self.lenses.column_name(column)
                    ),
                ))
            }
            (None, Some(lens)) => {
                let is_chosen = self.lenses.known_lens(&column.family, &column.qualifier).is_some();
                let is_plain_text = lens == Lens::Text && (is_quoted || !is_number);
                if !is_chosen && !is_plain_text {
                    self.query.guessed_columns.push(column.clone());
                }
                Ok((value, lens))
            }
            (None, None) if !is_quoted && (is_number || matches!(&*value, "true" | "false")) => {
                let example =
                    if value.len() >= 10 && value[1..].contains('-') { "time" } else { "i64" };
                Err((
                    at,
                    format!(
                        "{column} has no lens, so say how it is stored: {example}({value}), another lens, or '{value}' for text"
                    ),
                ))
            }
            (None, None) => Ok((value, Lens::Text)),
        }
    }

    fn parse_value_test(
        &self,
        column: &Column,
        operator: &str,
        value: &str,
        is_quoted: bool,
        lens: Lens,
    ) -> Result<(ValueTest, String), String> {
        let name = self.lenses.column_name(column);
        if operator == "~" {
            let text = lens.parse(value).map_err(|error| error.to_string())?;
            return Ok((
                ValueTest::Contains(text),
                words::comparison(&name, operator, value, false),
            ));
        }
        let part = Part { name, lens, end: PartEnd::EndOfKey };
        let subject = Subject { part: &part, max_len: usize::MAX, context: self.context };
        let operand = match (value.strip_suffix('*'), value.split_once("..")) {
            _ if is_quoted => Operand::Value(value),
            (Some(start), _) => Operand::Prefix(start),
            (_, Some((from, to))) => Operand::Range(from, to),
            _ => Operand::Value(value),
        };
        let (allowed, phrase) = subject.parse_condition(operator, operand)?;
        if allowed.keys.ranges().is_empty() {
            return Err(format!("no value of {} meets this", part.name));
        }
        let is_evident = lens.is_time() || matches!(lens, Lens::Text | Lens::Sql(_));
        let phrase = if is_evident { phrase } else { format!("{phrase} (as {})", lens.name()) };
        Ok((ValueTest::In(allowed.keys, lens.fixed_len()), phrase))
    }

    pub(super) fn parse_comparison(&mut self, column: Column, operator: &str) -> Parsed<()> {
        if self.input.skip_whitespace().is_empty() {
            return self.input.fail("expected a value");
        }
        let (at, is_quoted) = (self.input.offset, self.input.remaining().starts_with(['\'', '"']));
        let (value, lens) = self.take_value_and_lens(&column, operator, is_quoted)?;
        let (test, words) = self
            .parse_value_test(&column, operator, &value, is_quoted, lens)
            .map_err(|problem| (at, problem))?;
        let is_local = self.lenses.sql_table().is_some_and(|table| {
            let default = table
                .column(&column.family, &column.qualifier)
                .and_then(|known| known.default.as_ref());
            table.packed_cell_of(&column).is_some()
                || default.is_some_and(|value| test.passes(value))
        });
        self.terms.condition_phrases.push(words.clone());
        self.terms.compared_columns.push(column.clone());
        if is_local {
            self.query.local_conditions.push(LocalCondition { column, test, words });
            return Ok(());
        }
        let parse = |text: &str| syntax::parse(text).map_err(|(_, problem)| (at, problem));
        let filter = test.filter_text(&column);
        parse(&filter)?;
        let length = test.length_filter(&column).map(|text| parse(&text)).transpose()?;
        self.query.length_filters.extend(length.map(crate::client::Filter));
        self.terms.filters.push(filter);
        self.terms.work.filters.push(words);
        Ok(())
    }
}
