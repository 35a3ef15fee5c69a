//! Cells, and the KeyValue encoding in which HBase sends them.

use std::cmp::Reverse;

use bytes::{BufMut, BytesMut};

/// The bytes in a KeyValue's key besides row, family and qualifier: two lengths, the timestamp and
/// the type.
const KEY_OVERHEAD: usize = 2 + 1 + 8 + 1;

/// One version of one column, borrowed from a [`Row`](super::Row).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cell<'a> {
    /// The row key.
    pub row: &'a [u8],
    /// The column family.
    pub family: &'a [u8],
    /// The column's name within its family; it may be empty.
    pub qualifier: &'a [u8],
    /// The version's timestamp. By convention it is in milliseconds since 1970, but writers may
    /// choose any number.
    pub timestamp: i64,
    /// Whether this is a value or a delete marker. Only raw scans return markers.
    pub kind: CellKind,
    /// The stored bytes.
    pub value: &'a [u8],
}

/// Whether a cell is a value or a delete marker.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum CellKind {
    /// A value.
    Put = 4,
    /// Hides the version with exactly this timestamp.
    Delete = 8,
    /// Hides every column of the family with exactly this timestamp.
    DeleteFamilyVersion = 10,
    /// Hides the column's versions up to this timestamp.
    DeleteColumn = 12,
    /// Hides the family's versions up to this timestamp.
    DeleteFamily = 14,
}

impl CellKind {
    pub(super) fn from_code(code: u8) -> Option<Self> {
        use CellKind::*;
        let kinds = [Put, Delete, DeleteFamilyVersion, DeleteColumn, DeleteFamily];
        kinds.into_iter().find(|&kind| kind as u8 == code)
    }

    /// The name that HBase uses, such as `DeleteColumn`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Put => "Put",
            Self::Delete => "Delete",
            Self::DeleteFamilyVersion => "DeleteFamilyVersion",
            Self::DeleteColumn => "DeleteColumn",
            Self::DeleteFamily => "DeleteFamily",
        }
    }
}

impl<'a> Cell<'a> {
    /// A key that sorts the cells of one row as HBase does.
    pub(super) fn order(&self) -> impl Ord + use<'a> {
        (self.family, self.qualifier, Reverse(self.timestamp), Reverse(self.kind as u8))
    }

    /// Splits the first cell off `block`; `None` if it is cut short or malformed.
    #[inline]
    pub(super) fn decode(block: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (size, block) = block.split_first_chunk()?;
        // Using the outer size skips any tags, which follow the value.
        let (cell, rest) = block.split_at_checked(u32::from_be_bytes(*size) as usize)?;
        let (key_len, cell) = cell.split_first_chunk()?;
        let (value_len, cell) = cell.split_first_chunk()?;
        let (key, cell) = cell.split_at_checked(u32::from_be_bytes(*key_len) as usize)?;
        let value = cell.get(..u32::from_be_bytes(*value_len) as usize)?;
        let (row_len, key) = key.split_first_chunk()?;
        let (row, key) = key.split_at_checked(u16::from_be_bytes(*row_len).into())?;
        let (&family_len, key) = key.split_first()?;
        let (family, key) = key.split_at_checked(family_len.into())?;
        let (&kind, key) = key.split_last()?;
        let (qualifier, timestamp) = key.split_last_chunk()?;
        let (timestamp, kind) = (i64::from_be_bytes(*timestamp), CellKind::from_code(kind)?);
        Some((Self { row, family, qualifier, timestamp, kind, value }, rest))
    }

    pub(super) fn decode_all(mut block: &'a [u8]) -> impl Iterator<Item = Self> + Clone {
        std::iter::from_fn(move || {
            let (cell, rest) = Self::decode(block)?;
            block = rest;
            Some(cell)
        })
    }

    /// Appends the cell to `block`; `None`, with nothing written, if a part is too long to encode.
    pub(super) fn encode(&self, block: &mut BytesMut) -> Option<()> {
        let key_len = self.row.len() + self.family.len() + self.qualifier.len() + KEY_OVERHEAD;
        let size = i32::try_from(8 + key_len + self.value.len()).ok()?;
        let row_len = i16::try_from(self.row.len()).ok()?;
        let family_len = i8::try_from(self.family.len()).ok()?;
        block.reserve(4 + size as usize);
        block.put_i32(size);
        block.put_u32(key_len as u32);
        block.put_u32(self.value.len() as u32);
        block.put_i16(row_len);
        block.put_slice(self.row);
        block.put_i8(family_len);
        block.put_slice(self.family);
        block.put_slice(self.qualifier);
        block.put_i64(self.timestamp);
        block.put_u8(self.kind as u8);
        block.put_slice(self.value);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_cell_decodes_whole_or_not_at_all(
            parts in prop::array::uniform4(vec(any::<u8>(), 0..9)),
            timestamp: i64,
            damage: (prop::sample::Index, u8),
        ) {
            let [row, family, qualifier, value] = &parts;
            let cell = Cell { row, family, qualifier, timestamp, kind: CellKind::Put, value };
            let mut block = BytesMut::new();
            cell.encode(&mut block).unwrap();
            prop_assert_eq!(Cell::decode(&block), Some((cell, &[][..])));

            let at = damage.0.index(block.len());
            prop_assert_eq!(Cell::decode(&block[..at]), None);
            block[at] = damage.1;
            prop_assert!(Cell::decode(&block).is_none_or(|(_, rest)| rest.len() < block.len()));
        }
    }

    #[test]
    fn an_unknown_type_is_not_mistaken_for_a_put() {
        assert_eq!(CellKind::from_code(5), None);
    }
}
