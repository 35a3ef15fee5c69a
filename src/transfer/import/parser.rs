//! Parses a file's lines into puts.

use std::ops::RangeInclusive;

use super::csv_rows::CsvRows;
use super::delimited::LineProblem;
use super::exported::ExportedCell;
use super::header::Header;
use super::json_rows::{JsonRows, is_row_record};
use super::parsed_row::ParsedRow;
use super::read_back::Sample;
use super::{ColumnLenses, CsvOptions, DelimitedOptions, TableRules, Warn};
use crate::client::{Client, Mutation, Put};
use crate::lens::Column;
use crate::transfer::{BadLine, Line, Lines};

/// A wide row is written as several puts of about this size.
const MAX_PUT_LEN: usize = 1 << 20;
/// This many skipped lines are named. If a file begins with so many, it is not what its flags say.
const MAX_SKIPPED_LINES_NAMED: usize = 20;

pub enum InputFormat {
    /// spyhop's own `tsv` or `jsonl`, of cells or of rows.
    Exported {
        /// If this is `None`, the first line decides.
        is_json: Option<bool>,
    },
    Csv(CsvOptions),
    /// The format of HBase's ImportTsv.
    Delimited(DelimitedOptions),
}

pub struct ParseOptions {
    pub format: InputFormat,
    pub keeps_timestamps: bool,
    pub rules: TableRules,
    pub lenses: ColumnLenses,
}

/// One put, and the lines that it came from.
pub struct ParsedPut {
    pub lines: RangeInclusive<u64>,
    pub cells: u64,
    pub mutation: Mutation,
}

/// What the parser found besides the puts: a sample of the cells, and counts for the final report.
#[derive(Default)]
pub struct ParseSummary {
    pub sample: Sample,
    /// Versions that were left out because the server stamps the cells.
    pub older_versions: u64,
    /// Versions that were written although their family does not keep so many.
    pub surplus_versions: u64,
    pub rows_without_values: u64,
    pub repeated_headers: u64,
    /// Rows with a line break inside quotes.
    pub joined_rows: u64,
    /// The lines that ImportTsv would skip too, and the first few of them.
    pub skipped_lines: usize,
    pub first_skipped: Vec<BadLine>,
}

/// Reads puts from the input, and checks each against the table's rules.
pub struct InputParser {
    lines: Lines,
    options: ParseOptions,
    client: Client,
    warn: Box<Warn>,
    csv_rows: Option<CsvRows>,
    /// This is set once the first line has shown that the input has a record for each row.
    json_rows: Option<JsonRows>,
    /// Whether a header or a cell has shown that the input is of its format.
    is_recognised: bool,
    /// Whether an error has made the rest of the input unreadable.
    is_unreadable: bool,
    cell: ExportedCell,
    /// The cell before `cell`, without its value.
    previous: ExportedCell,
    /// How many versions of the previous cell's column have been read.
    versions: u64,
    /// No put goes on past this line, where an earlier run has left its checkpoint.
    pub(super) ends_put_at_line: u64,
    pub summary: ParseSummary,
}

impl InputParser {
    pub fn new(lines: Lines, options: ParseOptions, client: Client, warn: Box<Warn>) -> Self {
        let (cell, previous, summary) = Default::default();
        Self {
            lines,
            options,
            client,
            warn,
            csv_rows: None,
            json_rows: None,
            is_recognised: false,
            is_unreadable: false,
            cell,
            previous,
            versions: 0,
            ends_put_at_line: 0,
            summary,
        }
    }

    /// Returns whether the next read may have to wait for more input.
    pub fn needs_more_input(&self) -> bool {
        self.lines.needs_more_input()
    }

    /// Returns the next put. After a bad line, the next call goes on with the line below it.
    pub fn next_put(&mut self) -> Result<Option<ParsedPut>, BadLine> {
        let outcome = match self.options.format {
            _ if self.is_unreadable => return Ok(None),
            InputFormat::Exported { .. } if self.json_rows.is_some() => self.next_json_put(),
            InputFormat::Exported { .. } => match self.next_exported_put() {
                Ok(None) if self.json_rows.is_some() => self.next_json_put(),
                outcome => outcome,
            },
            InputFormat::Delimited(_) => self.next_delimited_put(),
            InputFormat::Csv(_) => self.next_csv_put(),
        };
        let problem = match &outcome {
            _ if self.is_recognised => return outcome,
            // An export of no rows is empty, so this is not an error.
            Ok(None) if self.lines.is_blank() => {
                (self.warn)("the input is empty");
                return outcome;
            }
            Err(_) if self.lines.is_blank() => "the input is empty, without even a header",
            Err(_) if self.lines.looks_binary() => {
                "the input is not text: unpack it if it is compressed, or save it as CSV in UTF-8"
            }
            _ => return outcome,
        };
        self.is_unreadable = true;
        Err(BadLine { number: 1, problem: problem.into() })
    }

    fn next_csv_put(&mut self) -> Result<Option<ParsedPut>, BadLine> {
        let ParseOptions { format, rules, lenses, .. } = &self.options;
        if let (None, InputFormat::Csv(options)) = (&self.csv_rows, format) {
            let opened = Header::find(&mut self.lines, options, &self.warn).and_then(|header| {
                let number = header.line;
                CsvRows::new(header, |name| {
                    rules.parse_column_name(name, options.family.as_deref())
                })
                .and_then(|rows| lenses.check_names(rows.columns()).map(|()| rows))
                .map_err(|problem| BadLine { number, problem })
            });
            (self.is_unreadable, self.is_recognised) = (opened.is_err(), opened.is_ok());
            self.csv_rows = Some(opened?);
        }
        while let Some(csv_rows) = &mut self.csv_rows
            && let Some(row) = csv_rows.next_row(&mut self.lines, &mut self.summary, &self.warn)?
        {
            let (number, mut cells) = (row.first_line, Vec::new());
            for (column, text) in row.cells {
                let value = self.options.lenses.encode(column, text.as_bytes());
                let value = value.map_err(|problem| BadLine { number, problem })?;
                cells.extend(value.map(|value| (column.clone(), value)));
            }
            let row = ParsedRow { key: row.key.into(), timestamp: None, cells };
            if let Some(put) = self.put_of_row(number, row)? {
                return Ok(Some(put));
            }
        }
        Ok(None)
    }

    fn next_json_put(&mut self) -> Result<Option<ParsedPut>, BadLine> {
        while let Some(json_rows) = &mut self.json_rows
            && let Some(line) = self.lines.read()?.map(Line::without_bom)
        {
            if !line.text.trim_ascii().is_empty() {
                let row = json_rows.parse(line.text, &self.options.lenses, &self.warn);
                let (number, row) = (line.number, row.map_err(|problem| line.bad(problem))?);
                if let Some(put) = self.put_of_row(number, row)? {
                    return Ok(Some(put));
                }
            }
        }
        Ok(None)
    }

    /// Reads up to the next line that ImportTsv would not skip.
    fn next_delimited_put(&mut self) -> Result<Option<ParsedPut>, BadLine> {
        while let InputFormat::Delimited(options) = &self.options.format
            && let Some(line) = self.lines.read_bytes()?
        {
            let parsed = (!line.is_empty()).then(|| options.parse(line, &self.options.lenses));
            let (number, summary) = (self.lines.number(), &mut self.summary);
            match parsed {
                None => {}
                Some(_) if !self.is_recognised && self.lines.looks_compressed() => {
                    self.is_unreadable = true;
                    return Err(BadLine {
                        number,
                        problem: "the input is compressed: unpack it first".into(),
                    });
                }
                Some(Err(LineProblem::Misfit(problem))) => return Err(BadLine { number, problem }),
                Some(Err(LineProblem::Malformed(problem))) => {
                    summary.skipped_lines += 1;
                    if summary.first_skipped.len() < MAX_SKIPPED_LINES_NAMED {
                        summary.first_skipped.push(BadLine { number, problem });
                    } else if !self.is_recognised {
                        break;
                    }
                }
                Some(Ok(row)) => {
                    self.is_recognised = true;
                    if let Some(put) = self.put_of_row(number, row)? {
                        return Ok(Some(put));
                    }
                }
            }
        }
        if self.is_recognised || self.summary.first_skipped.is_empty() {
            return Ok(None);
        }
        (self.is_unreadable, self.summary.skipped_lines) = (true, 0);
        Err(std::mem::take(&mut self.summary.first_skipped).remove(0))
    }

    /// Checks a row that begins on line `number`, and returns its put unless it has no cells.
    fn put_of_row(&mut self, number: u64, row: ParsedRow) -> Result<Option<ParsedPut>, BadLine> {
        let ParsedRow { key, timestamp, cells } = row;
        let (rules, timestamp) =
            (&self.options.rules, timestamp.filter(|_| self.options.keeps_timestamps));
        let (bad, mut put) = (|problem| BadLine { number, problem }, Put::new(&key));
        if cells.is_empty() {
            self.summary.rows_without_values += 1;
            return Ok(None);
        }
        for (Column { family, qualifier }, value) in &cells {
            rules
                .check_family(family)
                .and_then(|()| rules.check_size([&key, family, qualifier, value]))
                .map_err(bad)?;
            put = match timestamp {
                Some(timestamp) => put.cell_at(family, qualifier, timestamp, value),
                None => put.cell(family, qualifier, value),
            };
        }
        let mutation = put.repeatable().into();
        self.client.check_mutation(&mutation).map_err(|error| bad(error.to_string()))?;
        for (Column { family, qualifier }, value) in &cells {
            self.summary.sample.offer(number, &key, (family, qualifier), timestamp, value);
        }
        Ok(Some(ParsedPut {
            lines: number..=self.lines.number(),
            cells: cells.len() as u64,
            mutation,
        }))
    }

    /// Reads the next line that is not empty into `self.cell`. Returns false at the end, and before
    /// the first line of an input that has a record for each row.
    fn read_cell(&mut self) -> Result<bool, BadLine> {
        while let Some(line) = self.lines.read()?.map(Line::without_bom) {
            let (InputFormat::Exported { is_json }, false) =
                (&mut self.options.format, line.text.trim_ascii_start().is_empty())
            else {
                continue;
            };
            let is_json = *is_json.get_or_insert_with(|| {
                line.text.trim_start().starts_with('{') && !line.text.contains('\t')
            });
            // Only records of rows take lenses, so a damaged line is then explained as one of those.
            let expects_rows = self.options.lenses.has_flags() && !line.text.contains('\t');
            if !self.is_recognised && is_row_record(line.text).unwrap_or(expects_rows) {
                (self.json_rows, self.is_recognised) = (Some(JsonRows::default()), true);
                self.lines.repeat();
                return Ok(false);
            }
            if !self.is_recognised && self.options.lenses.has_flags() {
                self.is_unreadable = true;
                return Err(line
                    .bad("an export of cells holds exact bytes, so --lens does not apply to it"));
            }
            let cell = &mut self.cell;
            let read = if is_json { cell.parse_json(&line) } else { cell.parse_tsv(&line) };
            read.map_err(|problem| line.bad(problem))?;
            self.is_recognised = true;
            let rules = &self.options.rules;
            rules
                .check_family(&cell.family)
                .and_then(|()| {
                    rules.check_size([&cell.row, &cell.family, &cell.qualifier, &cell.value])
                })
                .map_err(|problem| line.bad(problem))?;
            let checked = self.client.check_cell(
                &cell.row,
                (&cell.family, &cell.qualifier),
                cell.timestamp,
                &cell.value,
            );
            return checked.map(|()| true).map_err(|error| line.bad(error));
        }
        Ok(false)
    }

    /// Joins the neighbouring lines of one row into a put.
    fn next_exported_put(&mut self) -> Result<Option<ParsedPut>, BadLine> {
        let (mut put, mut lines, mut cells, mut len) = (None, 0..=0, 0, 0);
        while put.is_none()
            || (len < MAX_PUT_LEN
                && *lines.end() != self.ends_put_at_line
                && !self.lines.needs_more_input())
        {
            let outcome = self.read_cell();
            let (cell, previous) = (&self.cell, &mut self.previous);
            match outcome {
                Ok(false) => break,
                Err(bad) if put.is_none() => return Err(bad),
                Ok(true) if put.is_none() || cell.row == previous.row => {}
                _ => {
                    self.lines.repeat();
                    break;
                }
            }
            let column = (&cell.family[..], &cell.qualifier[..]);
            let is_older_version = (&cell.row, column)
                == (&previous.row, (&previous.family[..], &previous.qualifier[..]))
                && cell.timestamp < previous.timestamp;
            let timestamp = self.options.keeps_timestamps.then_some(cell.timestamp);
            self.versions = if is_older_version { self.versions + 1 } else { 1 };
            if !is_older_version {
                self.summary.sample.offer(
                    self.lines.number(),
                    &cell.row,
                    column,
                    timestamp,
                    &cell.value,
                );
                previous.row.clone_from(&cell.row);
                previous.family.clone_from(&cell.family);
                previous.qualifier.clone_from(&cell.qualifier);
                previous.timestamp = cell.timestamp;
            } else if timestamp.is_none() {
                // With the server's timestamp, this older version would overwrite the newest.
                self.summary.older_versions += 1;
                continue;
            } else {
                let kept = self.options.rules.versions_kept(&cell.family);
                let is_surplus = kept.is_some_and(|kept| self.versions > kept);
                self.summary.surplus_versions += u64::from(is_surplus);
            }
            let first_line = if put.is_some() { *lines.start() } else { self.lines.number() };
            let so_far = put.unwrap_or_else(|| Put::new(&cell.row));
            put = Some(match timestamp {
                Some(timestamp) => so_far.cell_at(column.0, column.1, timestamp, &cell.value),
                None => so_far.cell(column.0, column.1, &cell.value),
            });
            (lines, cells) = (first_line..=self.lines.number(), cells + 1);
            len += cell.row.len() + cell.qualifier.len() + cell.value.len() + 24;
        }
        Ok(put.map(|put| ParsedPut { lines, cells, mutation: put.repeatable().into() }))
    }
}
