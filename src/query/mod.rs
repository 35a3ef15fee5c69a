//! Parses queries in the query bar's language and as HBase shell commands, and reads their rows.

mod bar;
mod command;
mod compare;
mod key_parts;
mod key_set;
mod reader;
pub mod ruby;
mod search;
mod shell;
mod spelling;
#[cfg(test)]
mod tests;
mod value_set;
mod words;

use std::collections::HashMap;

use unicode_width::UnicodeWidthStr;

pub use bar::{KEYWORDS, key_term, parse_column_choice};
pub use reader::QueryReader;
pub use ruby::quoted as ruby_string;
use search::SubScan;
pub use search::{ColumnChoice, Formatter, Query, formatter_for, selection};
pub use shell::{
    ReadCommand, fit_on_one_line, is_read_as_command, is_shell_command, names as shell_names,
    parse_read_arguments, without_prompt,
};
pub use spelling::nearest;
pub use words::{describe_keys, filter_phrases};

use crate::client::TableName;
use crate::client::filter::syntax;
pub use crate::client::filter::{names as filter_names, parse as parse_filter};
use crate::client::text::cursor;
pub use crate::client::text::cursor::SyntaxError;
use crate::lens::{Column, Lens, Lenses, Zone, escape_for_terminal};

/// What the parser needs to know besides the text: the open table, its lenses and the time.
pub struct ParseContext<'a> {
    pub table: Option<&'a TableName>,
    pub lenses: &'a Lenses,
    /// The lenses that were guessed for the columns on screen.
    pub guesses: &'a HashMap<Column, Lens>,
    pub now_ms: i64,
    /// The zone of the times that are typed without an offset.
    pub zone: &'a Zone,
}

/// What a line in the query bar asks for.
#[derive(Debug, Clone, PartialEq)]
pub enum Request {
    Rows(Query),
    Count(Query),
    Describe(TableName),
    ListTables,
}

/// How a line in the query bar was understood.
#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    pub request: Request,
    /// The request in plain words, such as "keys that start with eu-, newest version".
    pub words: String,
    /// Sentences about the parts of the line that may not do what the user expects.
    pub warnings: Vec<String>,
    pub server_work: ServerWork,
}

/// The conditions that the servers apply, in words. [`Query::local_conditions`] has the others.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ServerWork {
    /// These narrow the ranges of keys that are read.
    pub ranges: Vec<String>,
    /// These are tested in every row of those ranges.
    pub filters: Vec<String>,
}

impl Request {
    pub fn query(&self) -> Option<&Query> {
        match self {
            Self::Rows(query) | Self::Count(query) => Some(query),
            Self::Describe(_) | Self::ListTables => None,
        }
    }
}

/// Parses a query or a command of the HBase shell.
pub fn parse(text: &str, context: &ParseContext) -> Result<Reading, SyntaxError> {
    let parse = if is_read_as_command(text) { shell::parse } else { bar::parse };
    parse(text, context).map_err(|error| SyntaxError::at(text, error))
}

impl SyntaxError {
    /// Returns about `len` characters of the text around the error, and a line that points at it.
    pub fn excerpt(&self, text: &str, len: usize) -> [String; 2] {
        let (index, skipped) = (self.position - 1, (self.position - 1).saturating_sub(len * 2 / 3));
        let part = |skip, take| {
            escape_for_terminal(&text.chars().skip(skip).take(take).collect::<String>())
        };
        let before = part(skipped, index - skipped);
        [
            format!("{before}{}", part(index, len - (index - skipped))),
            format!("{}^", " ".repeat(before.width())),
        ]
    }
}
