//! Output formats, export, import, and the pipeline of the jobs on many rows.

mod cells;
mod columns;
mod export;
pub(crate) mod extract;
pub mod import;
mod lines;
mod listing;
mod new_file;
pub mod pipeline;

use std::io::{self, IsTerminal, Write};

pub use cells::CellWriter;
pub(crate) use export::{Error as ReadError, ExportShape, count, export, export_format, read_all};
pub use lines::{BadLine, Line, Lines};
pub use listing::{Listing, Record};
pub use new_file::NewFile;

/// The output format of a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Aligned columns, for people; the default on a terminal
    Table,
    /// Tab-separated and lossless, with no header; the default in a pipe
    Tsv,
    /// Comma-separated with a header, for spreadsheets
    Csv,
    /// One JSON object on each line
    Jsonl,
}

impl Format {
    /// Returns the default format, which depends on whether standard output is a terminal.
    pub fn for_stdout() -> Self {
        if io::stdout().is_terminal() { Self::Table } else { Self::Tsv }
    }
}

fn print(bytes: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(bytes)?;
    out.flush()
}

/// Whether a spreadsheet would run the text as a formula.
fn is_formula(field: &str) -> bool {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    field.trim_start().starts_with(['=', '+', '-', '@'])
        && !field.strip_prefix('-').is_some_and(is_digits)
}

/// Appends CSV lines. Text that a spreadsheet would run as a formula gets a leading apostrophe.
fn write_csv_lines<L: IntoIterator<Item = String>>(
    out: &mut Vec<u8>,
    lines: impl IntoIterator<Item = L>,
) -> io::Result<()> {
    let escape_formula =
        |field: String| if is_formula(&field) { format!("'{field}") } else { field };
    let mut writer = csv::Writer::from_writer(out);
    for line in lines {
        writer.write_record(line.into_iter().map(escape_formula))?;
    }
    writer.flush()
}

#[cfg(test)]
mod tests {
    #[test]
    fn formulas_stay_text_and_numbers_stay_numbers() {
        let mut out = Vec::new();
        let fields = ["=1+1", " @a", "-5.5", "-1+A1", "a,\"b\""].map(String::from);
        super::write_csv_lines(&mut out, [fields]).unwrap();
        assert_eq!(out, b"'=1+1,' @a,-5.5,'-1+A1,\"a,\"\"b\"\"\"\n");
    }
}
