//! The list of the rows that a delete has shown in its plan. It is kept in a file, so that it can be
//! longer than memory, and it is part of the job's checkpoint.
//!
//! Each line has a row's digest in hex, its size, and its key with the HBase shell's escapes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, Write};

use crate::client::Row;
use crate::lens::{escape_into, unescape};

/// A row as it was when it was selected.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListedRow {
    pub key: Vec<u8>,
    /// This changes with every write that a read can show. It is 0 for a row that no read shows.
    pub digest: u64,
    pub len: u64,
}

impl ListedRow {
    /// Whether no read showed the row.
    pub fn is_absent(&self) -> bool {
        self.digest == 0
    }

    /// Whether it is listed only because an earlier run of the same erasure has deleted it.
    pub fn is_from_earlier_run(&self) -> bool {
        self.len == 0
    }
}

/// Sums up a row from its pieces. The result does not depend on where they were cut.
pub struct RowDigest {
    pub key: Vec<u8>,
    hash: md5::Context,
    pub cells: u64,
    len: u64,
}

impl RowDigest {
    pub fn new(key: &[u8]) -> Self {
        Self { key: key.into(), hash: md5::Context::new(), cells: 0, len: 0 }
    }

    pub fn add(&mut self, piece: &Row) {
        self.hash.consume(piece.encoded());
        self.cells += piece.cell_count() as u64;
        self.len += piece.byte_len() as u64;
    }

    pub fn finish(self) -> ListedRow {
        let hash = u128::from_be_bytes(self.hash.finalize().0) as u64;
        ListedRow {
            key: self.key,
            digest: if self.cells == 0 { 0 } else { hash | 1 },
            len: self.len,
        }
    }
}

pub struct RowList(File);

impl From<File> for RowList {
    fn from(file: File) -> Self {
        Self(file)
    }
}

impl RowList {
    /// The file has no name, so nothing is left of it however the process ends.
    pub fn new() -> io::Result<Self> {
        tempfile::tempfile().map(Self)
    }

    pub fn append(&mut self, rows: &[ListedRow]) -> io::Result<()> {
        let mut lines = Vec::new();
        for ListedRow { key, digest, len } in rows {
            write!(lines, "{digest:x} {len} ")?;
            escape_into(&mut lines, key);
            lines.push(b'\n');
        }
        self.0.write_all(&lines)
    }

    pub fn rewound(&mut self) -> io::Result<&File> {
        self.0.rewind().map(|()| &self.0)
    }

    /// Reads the list from its start.
    pub fn rows(&mut self) -> io::Result<impl Iterator<Item = io::Result<ListedRow>>> {
        let damaged = || io::Error::other("the checkpoint's list of rows is damaged");
        let lines = BufReader::new(self.rewound()?).lines();
        Ok(lines.map(move |line| parse_line(&line?).ok_or_else(damaged)))
    }
}

fn parse_line(line: &str) -> Option<ListedRow> {
    let (digest, rest) = line.split_once(' ')?;
    let (len, key) = rest.split_once(' ')?;
    let (digest, len) = (u64::from_str_radix(digest, 16).ok()?, len.parse().ok()?);
    Some(ListedRow { key: unescape(key).ok()?, digest, len })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn list_1_is_read_and_is_written_back_unchanged() {
        const LIST_1: &str = "tests/formats/checkpoint-1-rows";
        let mut digest = RowDigest::new(b" a\n\xFF");
        digest.add(&Row::of(b" a\n\xFF", &[("d:a", 2, b"x")]));
        digest.add(&Row::of(b" a\n\xFF", &[("d:a", 1, b"y"), ("e:", 1, b"")]));
        let rows = [digest.finish(), RowDigest::new(b"deleted before").finish()];
        let mut list = RowList::new().unwrap();
        list.append(&rows).unwrap();
        assert_eq!(
            io::read_to_string(list.rewound().unwrap()).unwrap(),
            std::fs::read_to_string(LIST_1).unwrap()
        );
        let mut stored = RowList::from(File::open(LIST_1).unwrap());
        assert_eq!(stored.rows().unwrap().collect::<io::Result<Vec<_>>>().unwrap(), rows);
    }
}
