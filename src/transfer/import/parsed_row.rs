//! A row that was read from one record of a file, and the lenses that type its values.

use super::excerpt;
use crate::lens::{Column, Lens, TableLenses, ValueType, format_bytes};

#[derive(Default)]
pub struct ParsedRow {
    pub key: Vec<u8>,
    /// This is `None` if the file gives none.
    pub timestamp: Option<i64>,
    pub cells: Vec<(Column, Vec<u8>)>,
}

/// The lenses through which an import encodes its values.
#[derive(Clone, Default)]
pub struct ColumnLenses {
    /// The lenses that the user named for this import.
    pub(crate) named: TableLenses,
    /// Those, with the table's saved lenses and its Phoenix schema. They apply to records of rows,
    /// which were written through them, and never to a file of plain text.
    pub(crate) all: TableLenses,
}

/// Encodes the text of a field, or says why it does not fit.
pub fn encode_field(name: &str, lens: Lens, text: &str) -> Result<Vec<u8>, String> {
    lens.encode_field(text).map_err(|error| {
        format!("{name} is read as {}, and `{}` is {error}", lens.name(), excerpt(text))
    })
}

impl ColumnLenses {
    pub(super) fn has_flags(&self) -> bool {
        !self.named.columns.is_empty()
    }

    /// Refuses a lens for a column that the file lacks, since a mistyped name would leave numbers
    /// as text.
    pub fn check_names<'a>(&self, columns: impl Iterator<Item = &'a Column>) -> Result<(), String> {
        let names: Vec<_> =
            columns.flat_map(|column| [column.to_string(), format_bytes(&column.family)]).collect();
        match self.named.columns.keys().find(|name| !names.contains(name)) {
            Some(name) => {
                Err(format!("--lens names {name}, which is not one of the file's columns"))
            }
            None => Ok(()),
        }
    }

    /// Returns the value for a field of text, which is the field itself unless the column has a
    /// lens. An empty field gives no value if the lens has no empty one.
    pub(super) fn encode(&self, column: &Column, field: &[u8]) -> Result<Option<Vec<u8>>, String> {
        let Some(lens) = self.named.chosen_lens(&column.family, &column.qualifier) else {
            return Ok(Some(field.into()));
        };
        let text = str::from_utf8(field)
            .map_err(|_| format!("{column} is not UTF-8: save the file as UTF-8"))?;
        let has_empty_value = lens == Lens::Text || lens.value_type() == ValueType::Bytes;
        (has_empty_value || !text.trim().is_empty())
            .then(|| encode_field(&column.to_string(), lens, text))
            .transpose()
    }
}
