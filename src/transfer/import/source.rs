//! Turning a file's lines into puts.

use std::ops::RangeInclusive;

use super::exported::ExportedCell;
use super::readback::Sample;
use super::sheet::Sheet;
use crate::client::{Client, Mutation, Put};
use crate::lens::{Column, readable};
use crate::transfer::{BadLine, Line, Lines};

/// A wide row is written in pieces of about this size.
const MAX_PUT_LEN: usize = 1 << 20;

pub enum Layout {
    /// `None` if it is for the first line to tell.
    Exported {
        is_json: Option<bool>,
    },
    Sheet {
        key: String,
        family: Option<Vec<u8>>,
    },
}

pub struct Settings {
    pub layout: Layout,
    pub keeps_timestamps: bool,
    /// The table's, each with the number of versions that it keeps, if its schema could be read.
    pub families: Option<Vec<(Vec<u8>, u64)>>,
}

/// One put, and the lines that it came from.
pub struct Piece {
    pub lines: RangeInclusive<u64>,
    pub cells: u64,
    pub mutation: Mutation,
}

/// What a source saw besides its pieces.
#[derive(Default)]
pub struct Notes {
    pub sample: Sample,
    pub older_versions: u64,
    /// Written, but more than their family keeps.
    pub surplus_versions: u64,
    pub rows_without_values: u64,
}

pub struct Source {
    lines: Lines,
    settings: Settings,
    client: Client,
    sheet: Option<Sheet>,
    is_hopeless: bool,
    cell: ExportedCell,
    /// The cell before it, without its value.
    previous: ExportedCell,
    /// How many versions of that cell have come.
    versions: u64,
    pub notes: Notes,
}

impl Settings {
    fn check_family(&self, family: &[u8]) -> Result<(), String> {
        match &self.families {
            Some(families) if !families.iter().any(|(known, _)| known == family) => {
                let known: Vec<_> = families.iter().map(|(known, _)| readable(known)).collect();
                Err(format!(
                    "the table has no column family `{}`, only {}",
                    readable(family),
                    known.join(", ")
                ))
            }
            _ => Ok(()),
        }
    }

    /// A colon in a header names a family only if there is such a family.
    fn column_named(&self, name: &str, default_family: Option<&[u8]>) -> Result<Column, String> {
        let is_family =
            |family: &str| default_family.is_none() || self.check_family(family.as_bytes()).is_ok();
        let column =
            match (name.split_once(':').filter(|(family, _)| is_family(family)), default_family) {
                (Some((family, qualifier)), _) => {
                    Column::new(family.as_bytes(), qualifier.as_bytes())
                }
                (None, Some(family)) => Column::new(family, name.as_bytes()),
                (None, None) => {
                    return Err(format!(
                        "column `{name}` has no family: pass --family, or name it FAMILY:{name}"
                    ));
                }
            };
        self.check_family(&column.family).map(|()| column)
    }
}

impl Source {
    pub fn new(lines: Lines, settings: Settings, client: Client) -> Self {
        let (cell, previous, notes) = Default::default();
        Self {
            lines,
            settings,
            client,
            sheet: None,
            is_hopeless: false,
            cell,
            previous,
            versions: 0,
            notes,
        }
    }

    pub fn is_drained(&self) -> bool {
        self.lines.is_drained()
    }

    /// After a bad line it goes on with the next.
    pub fn next_piece(&mut self) -> Result<Option<Piece>, BadLine> {
        match self.settings.layout {
            _ if self.is_hopeless => Ok(None),
            Layout::Exported { .. } => self.next_exported(),
            Layout::Sheet { .. } => self.next_from_sheet(),
        }
    }

    fn next_from_sheet(&mut self) -> Result<Option<Piece>, BadLine> {
        if let (None, Layout::Sheet { key, family }) = (&self.sheet, &self.settings.layout) {
            let opened = Sheet::open(&mut self.lines, key, |name| {
                self.settings.column_named(name, family.as_deref())
            });
            self.is_hopeless = opened.is_err();
            self.sheet = Some(opened?);
        }
        while let Some(row) =
            self.sheet.as_ref().map_or(Ok(None), |sheet| sheet.next_row(&mut self.lines))?
        {
            let (key, mut put) = (row.key.as_bytes(), Put::new(row.key.as_bytes()));
            for (column, value) in &row.cells {
                put = put.cell(&column.family, &column.qualifier, value.as_bytes());
            }
            if row.cells.is_empty() {
                self.notes.rows_without_values += 1;
                continue;
            }
            let mutation = put.repeatable().into();
            let bad = |error: crate::client::Error| BadLine {
                number: row.first_line,
                problem: error.to_string(),
            };
            self.client.check_mutation(&mutation).map_err(bad)?;
            for (column, _) in &row.cells {
                self.notes.sample.offer(
                    row.first_line,
                    key,
                    (&column.family, &column.qualifier),
                    None,
                );
            }
            return Ok(Some(Piece {
                lines: row.first_line..=self.lines.number(),
                cells: row.cells.len() as u64,
                mutation,
            }));
        }
        Ok(None)
    }

    /// Reads the next line that is not empty into `self.cell`.
    fn read_cell(&mut self) -> Result<bool, BadLine> {
        while let Some(line) = self.lines.read()?.map(Line::without_mark) {
            let (Layout::Exported { is_json }, false) =
                (&mut self.settings.layout, line.text.trim_ascii_start().is_empty())
            else {
                continue;
            };
            let is_json = *is_json.get_or_insert_with(|| {
                line.text.trim_start().starts_with('{') && !line.text.contains('\t')
            });
            let cell = &mut self.cell;
            let read = if is_json { cell.read_json(&line) } else { cell.read_tsv(&line) };
            read.and_then(|()| self.settings.check_family(&cell.family))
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

    /// Joins the neighbouring lines of one row.
    fn next_exported(&mut self) -> Result<Option<Piece>, BadLine> {
        let (mut put, mut lines, mut cells, mut len) = (None, 0..=0, 0, 0);
        while put.is_none() || (len < MAX_PUT_LEN && !self.lines.is_drained()) {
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
            let timestamp = self.settings.keeps_timestamps.then_some(cell.timestamp);
            self.versions = if is_older_version { self.versions + 1 } else { 1 };
            if !is_older_version {
                self.notes.sample.offer(self.lines.number(), &cell.row, column, timestamp);
                previous.row.clone_from(&cell.row);
                previous.family.clone_from(&cell.family);
                previous.qualifier.clone_from(&cell.qualifier);
                previous.timestamp = cell.timestamp;
            } else if timestamp.is_none() {
                // Stamped alike, the oldest version would overwrite the newest.
                self.notes.older_versions += 1;
                continue;
            } else {
                let mut families = self.settings.families.iter().flatten();
                let is_surplus =
                    families.any(|(name, kept)| *name == cell.family && self.versions > *kept);
                self.notes.surplus_versions += u64::from(is_surplus);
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
        Ok(put.map(|put| Piece { lines, cells, mutation: put.repeatable().into() }))
    }
}
