//! Rows. Each is a slice of a reply's cell block that is checked once and then read in place.

use bytes::{Bytes, BytesMut};

use super::rpc::Malformed;
use super::{Cell, CellKind, pb};

/// One or more cells of one row, in HBase's order: by family, then by qualifier, then newest first.
///
/// A row shares the memory of the reply that it came in, so holding it keeps that reply alive.
#[derive(Clone, PartialEq, Eq)]
pub struct Row {
    block: Bytes,
    cell_count: usize,
    partial: bool,
    pub(super) stale: bool,
}

impl Row {
    /// The row key.
    pub fn key(&self) -> &[u8] {
        self.cells().next().map_or(&[], |cell| cell.row)
    }

    /// The cells, without copying.
    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> + Clone {
        Cell::decode_all(&self.block)
    }

    /// The newest version of one column.
    pub fn cell(&self, family: &[u8], qualifier: &[u8]) -> Option<Cell<'_>> {
        self.cells().find(|cell| cell.family == family && cell.qualifier == qualifier)
    }

    /// How many cells there are.
    pub fn cell_count(&self) -> usize {
        self.cell_count
    }

    /// Whether more cells of this row *may* follow in the scan. Only rows taken from a
    /// [`ScanReply`](super::ScanReply) can be partial.
    pub fn is_partial(&self) -> bool {
        self.partial
    }

    /// Whether a replica answered, so that newer writes may be missing. See
    /// [`Selection::timeline`](super::Selection::timeline).
    pub fn is_stale(&self) -> bool {
        self.stale
    }

    /// Adds the next piece of the same row.
    pub(crate) fn append(&mut self, piece: &Row) {
        // This conversion does not copy once the row owns its buffer, so joining many pieces takes
        // linear time.
        let mut block = BytesMut::from(std::mem::take(&mut self.block));
        block.extend_from_slice(&piece.block);
        self.block = block.freeze();
        self.cell_count += piece.cell_count;
        self.partial = piece.partial;
        self.stale |= piece.stale;
    }

    /// The cells as they came, which are equal bytes exactly if the cells are equal.
    pub(crate) fn encoded(&self) -> &[u8] {
        &self.block
    }

    /// The bytes that the row takes in a reply.
    pub(crate) fn byte_len(&self) -> usize {
        self.block.len()
    }

    /// A copy that does not keep the reply alive.
    pub(crate) fn detached(&self) -> Row {
        Row { block: Bytes::copy_from_slice(&self.block), ..*self }
    }

    /// The same row with other cells, which are put in order. It is `None` if there are none.
    pub(crate) fn with_cells<'a>(&self, cells: impl Iterator<Item = Cell<'a>>) -> Option<Row> {
        let (mut cells, mut block) = (Vec::from_iter(cells), BytesMut::new());
        cells.sort_by_key(Cell::order);
        cells.iter().try_for_each(|cell| cell.encode(&mut block))?;
        (!cells.is_empty()).then(|| Row { block: block.freeze(), cell_count: cells.len(), ..*self })
    }

    pub(crate) fn mark_whole(&mut self) {
        self.partial = false;
    }

    /// The row without its first `count` cells.
    pub(crate) fn skip(&self, count: usize) -> Option<Row> {
        let mut rest = &self.block[..];
        for _ in 0..count {
            rest = Cell::decode(rest)?.1;
        }
        let (cell_count, partial, stale) = (self.cell_count - count, self.partial, self.stale);
        (cell_count > 0).then(|| Row {
            block: self.block.slice_ref(rest),
            cell_count,
            partial,
            stale,
        })
    }

    /// Takes the next `cell_count` cells off a cell block.
    pub(super) fn take(
        block: &mut Bytes,
        cell_count: usize,
        partial: bool,
    ) -> Result<Option<Row>, Malformed> {
        let (mut rest, mut key) = (&block[..], None);
        for _ in 0..cell_count {
            let (cell, after) =
                Cell::decode(rest).ok_or(Malformed("a cell is cut short or malformed"))?;
            if *key.get_or_insert(cell.row) != cell.row {
                return Err(Malformed("the cells of two rows as one"));
            }
            rest = after;
        }
        let len = block.len() - rest.len();
        Ok((cell_count > 0).then(|| Row {
            block: block.split_to(len),
            cell_count,
            partial,
            stale: false,
        }))
    }

    /// Reads a result, whose cells are either inline or next in the cell block.
    pub(super) fn from_wire(
        result: &pb::Result,
        block: &mut Bytes,
    ) -> Result<Option<Row>, Malformed> {
        if result.cell.is_empty() {
            let count = usize::try_from(result.associated_cell_count());
            let count = count.map_err(|_| Malformed("a negative cell count"))?;
            return Self::take(block, count, result.partial());
        }
        let mut inline = BytesMut::new();
        for cell in &result.cell {
            // The field is read directly, because its accessor would turn an unknown type into a
            // known one.
            let kind = cell.cell_type.and_then(|code| CellKind::from_code(code.try_into().ok()?));
            let cell = Cell {
                row: cell.row(),
                family: cell.family(),
                qualifier: cell.qualifier(),
                timestamp: cell.timestamp().cast_signed(),
                kind: kind.ok_or(Malformed("an unknown cell type"))?,
                value: cell.value(),
            };
            cell.encode(&mut inline).ok_or(Malformed("a cell with an overlong key"))?;
        }
        Self::take(&mut inline.freeze(), result.cell.len(), result.partial())
    }

    /// A row made of `(family:qualifier, timestamp, value)`.
    #[cfg(test)]
    pub(crate) fn of(row: &[u8], cells: &[(&str, i64, &[u8])]) -> Row {
        let mut block = BytesMut::new();
        for &(column, timestamp, value) in cells {
            let (family, qualifier) = column.split_once(':').unwrap();
            let (family, qualifier) = (family.as_bytes(), qualifier.as_bytes());
            let cell = Cell { row, family, qualifier, timestamp, kind: CellKind::Put, value };
            cell.encode(&mut block).unwrap();
        }
        Row { block: block.freeze(), cell_count: cells.len(), partial: false, stale: false }
    }
}

impl std::fmt::Debug for Row {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Row({}, {} cells)", self.key().escape_ascii(), self.cell_count)
    }
}
