//! The flags that say how an import's file is read.

use std::path::Path;

use crate::lens::unescape;
use crate::transfer::import::{
    CsvOptions, DelimitedOptions, FieldList, InputFormat, Quotes, Separator,
};

/// A name of its own keeps clap from reading the bytes as a list of values.
type FamilyName = Vec<u8>;

#[derive(Debug, Clone, clap::Args)]
pub struct FileFlags {
    /// Read CSV with a header row, and take row keys from this column
    #[arg(long, value_name = "COLUMN")]
    key: Option<String>,
    /// The family for CSV columns that are not named FAMILY:QUALIFIER
    #[arg(long, value_name = "F", requires = "key", value_parser = unescape)]
    family: Option<FamilyName>,
    /// Take this line as the CSV header, and skip the lines above it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), requires = "key")]
    header_line: Option<u32>,
    /// Drop the spaces around CSV fields
    #[arg(long, requires = "key")]
    trim: bool,
    /// What a quote at the start of a CSV field means
    #[arg(long, value_name = "HOW", default_value = "auto", requires = "key")]
    quotes: Quotes,
    /// Read a file without a header as ImportTsv does; these are its fields, such as
    /// HBASE_ROW_KEY,d:a,HBASE_TS_KEY
    #[arg(long, value_name = "FIELDS", conflicts_with = "key")]
    columns: Option<FieldList>,
    /// The byte between the fields of --columns, such as , or \x01 [default: a tab]
    #[arg(long, value_name = "CHAR", requires = "columns")]
    separator: Option<Separator>,
    /// Use the file's timestamps, or write only each cell's newest version with the server's time
    #[arg(long, value_parser = ["keep", "now"], default_value = "keep")]
    timestamps: String,
    /// Go on from where an import of the same file into the same table was stopped
    #[arg(long)]
    pub resume: bool,
}

impl FileFlags {
    pub fn keeps_timestamps(&self) -> bool {
        self.timestamps == "keep"
    }

    pub fn format(&self, file: &Path) -> Result<InputFormat, &'static str> {
        let Self { key, family, header_line, trim, quotes, columns, separator, .. } = self.clone();
        Ok(match (columns, key) {
            (Some(fields), _) => InputFormat::Delimited(DelimitedOptions {
                fields,
                separator: separator.unwrap_or_default(),
            }),
            (_, Some(key)) => InputFormat::Csv(CsvOptions {
                key,
                family,
                header_line: header_line.map(u64::from),
                quotes,
                trims: trim,
            }),
            _ if file
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("csv")) =>
            {
                return Err(
                    "for a CSV file, name the column that holds the row keys with --key, or give --columns if it has no header",
                );
            }
            _ => InputFormat::Exported { is_json: None },
        })
    }
}
