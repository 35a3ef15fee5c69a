//! Prints lists of records, such as tables, regions, servers or queues, in each output format.

use std::io;

use serde_json::Value;

use super::columns::AlignedColumns;
use super::{Format, print, write_csv_lines};
use crate::lens::escape_for_terminal;
use crate::lens::units::UNKNOWN;

/// One line of a listing: its fields for programs, and its columns for people.
#[derive(Clone, Default)]
pub struct Record {
    fields: serde_json::Map<String, Value>,
    json_fields: serde_json::Map<String, Value>,
    columns: Vec<(String, String)>,
}

impl Record {
    /// Adds a field to `tsv`, `csv` and `jsonl`, but not to the `table` format.
    pub fn machine_field(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(name.into(), value.into());
        self
    }

    /// Adds a field to `jsonl` only. Its readers find fields by name, so a new one breaks nothing.
    pub fn json_field(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.json_fields.insert(name.into(), value.into());
        self
    }

    /// Adds a column to the `table` format only.
    pub fn table_column(mut self, heading: &str, text: impl ToString) -> Self {
        self.columns.push((
            heading.to_uppercase().replace('_', " "),
            escape_for_terminal(&text.to_string()),
        ));
        self
    }

    /// Adds a value to every format.
    pub fn field(self, name: &str, value: impl Into<Value>) -> Self {
        let value = value.into();
        let text = if value.is_null() { UNKNOWN.into() } else { value_to_text(&value) };
        self.table_column(name, text).machine_field(name, value)
    }

    /// Returns the heading and the text of each column of the `table` format.
    pub fn columns(&self) -> &[(String, String)] {
        &self.columns
    }

    /// Returns the object of the `jsonl` format.
    pub fn into_json(mut self) -> Value {
        self.fields.extend(self.json_fields);
        self.fields.into()
    }

    fn field_texts(&self) -> Vec<String> {
        self.fields.values().map(value_to_text).collect()
    }
}

fn value_to_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => escape_for_terminal(text),
        other => other.to_string(),
    }
}

/// Prints records to standard output, with a header if the format has one.
pub struct Listing {
    format: Format,
    columns: AlignedColumns,
    has_header: bool,
}

impl Listing {
    pub fn new(format: Format) -> Self {
        Self { format, columns: AlignedColumns::default(), has_header: false }
    }

    pub fn is_table_format(&self) -> bool {
        self.format == Format::Table
    }

    /// Prints the records and flushes the output. All records must have the same fields.
    pub fn print(&mut self, records: impl IntoIterator<Item = Record>) -> io::Result<()> {
        let records: Vec<_> = records.into_iter().collect();
        let Some(first) = records.first() else { return Ok(()) };
        let mut out = Vec::new();
        match self.format {
            Format::Table => {
                let split = |record: &Record| record.columns.iter().cloned().unzip();
                let (header, _): (_, Vec<_>) = split(first);
                let lines: Vec<_> = records.iter().map(|record| split(record).1).collect();
                self.columns.write(&mut out, header, &lines);
            }
            Format::Tsv => {
                out.extend(
                    records
                        .iter()
                        .flat_map(|record| (record.field_texts().join("\t") + "\n").into_bytes()),
                );
            }
            Format::Csv => {
                let header = (!self.has_header).then(|| first.fields.keys().cloned().collect());
                write_csv_lines(
                    &mut out,
                    header.into_iter().chain(records.iter().map(Record::field_texts)),
                )?;
                self.has_header = true;
            }
            Format::Jsonl => {
                for record in records {
                    serde_json::to_writer(&mut out, &record.into_json())?;
                    out.push(b'\n');
                }
            }
        }
        print(&out)
    }
}
