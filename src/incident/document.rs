//! A report without its markup. Every string is plain text, which each format escapes.

use super::plot::Plot;

pub enum Block {
    /// A heading of level 1 to 3.
    Heading(usize, String),
    Paragraph(String),
    /// A command line, to be copied as it stands.
    Command(String),
    Table(Table),
    Plot(Plot),
}

pub struct Table {
    pub headings: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

impl Block {
    pub fn table<const N: usize>(
        headings: [&'static str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        Self::Table(Table {
            headings: headings.into(),
            rows: rows.into_iter().map(Vec::from).collect(),
        })
    }
}
