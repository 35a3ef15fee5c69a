//! The changes that can be made to one row.

use std::hash::{BuildHasher, RandomState};

use bytes::{Bytes, BytesMut};

use super::pb::mutation_proto::column_value::QualifierValue;
use super::pb::mutation_proto::{ColumnValue, MutationType};
use super::{Cell, CellKind, Error, MAX_KEY_LEN, Result, Row, pb};

/// This timestamp asks the server to use its own clock.
const NOW: i64 = i64::MAX;
/// A server closes the connection on a request above 256 MiB.
const MAX_LEN: usize = 250 << 20;

/// The initial capacity of a mutation's buffer. It holds a few small cells without growing.
const INITIAL_CAPACITY: usize = 256;

/// A [`Put`], [`Delete`], [`Increment`] or [`Append`], applied to its row atomically.
#[derive(Clone)]
pub struct Mutation {
    kind: MutationType,
    key: Vec<u8>,
    cells: BytesMut,
    cell_count: i32,
    largest_cell: usize,
    /// The timestamp of a delete of the whole row.
    timestamp: Option<i64>,
    pub(super) resend: Resend,
    /// The first invalid argument given while building. It is reported when the mutation is sent.
    invalid_argument: Option<&'static str>,
    attributes: Box<[pb::NameBytesPair]>,
}

/// Where a mutation that may have been applied can be sent again without harm.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Resend {
    Anywhere,
    /// Only the server that may have applied it remembers its nonce.
    ToSameServer,
    Never,
}

/// Values to store in one row.
///
/// ```no_run
/// use spyhop::client::{Client, Delete, Put, TableName};
///
/// # async fn example(client: Client, orders: TableName) -> spyhop::client::Result<()> {
/// client.mutate(&orders, Put::new(b"order-7").cell(b"d", b"state", b"open")).await?;
/// client.mutate(&orders, Delete::column(b"order-7", b"d", b"note")).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Put(Mutation);

/// Cells to remove from one row. Each constructor names exactly what is deleted.
#[derive(Debug, Clone)]
#[must_use]
pub struct Delete(Mutation);

/// Amounts to add to 8-byte counters in one row. A missing counter starts at 0.
#[derive(Debug, Clone)]
#[must_use]
pub struct Increment(Mutation);

/// Bytes to add to the ends of values in one row.
#[derive(Debug, Clone)]
#[must_use]
pub struct Append(Mutation);

impl Put {
    /// A put with no cells yet.
    pub fn new(key: &[u8]) -> Self {
        Self(Mutation::new(MutationType::Put, key, Resend::Anywhere))
    }

    /// Adds a value, stamped with the server's time.
    pub fn cell(self, family: &[u8], qualifier: &[u8], value: &[u8]) -> Self {
        self.cell_at(family, qualifier, NOW, value)
    }

    /// Adds a value with the given timestamp. If every cell of a put has one, applying it twice
    /// does no harm, so it is sent again when its reply is lost.
    pub fn cell_at(self, family: &[u8], qualifier: &[u8], timestamp: i64, value: &[u8]) -> Self {
        Self(self.0.with_cell(CellKind::Put, family, qualifier, timestamp, value))
    }

    /// Lets the cells added so far be sent again when the reply is lost, even if the server
    /// stamps them. At worst a value is then stored as two versions.
    pub fn repeatable(self) -> Self {
        Self(Mutation { resend: Resend::Anywhere, ..self.0 })
    }
}

impl Delete {
    /// Deletes every cell of the row, up to the server's time.
    pub fn whole_row(key: &[u8]) -> Self {
        Self(Mutation::new(MutationType::Delete, key, Resend::Never))
    }

    /// Deletes every cell of the row, up to and including `timestamp`.
    pub fn whole_row_up_to(key: &[u8], timestamp: i64) -> Self {
        let invalid_argument = (timestamp < 0).then_some(NEGATIVE_TIME);
        Self(Mutation { timestamp: Some(timestamp), invalid_argument, ..Self::whole_row(key).0 })
    }

    /// Deletes every cell of one family, up to the server's time.
    pub fn family(key: &[u8], family: &[u8]) -> Self {
        Self::family_up_to(key, family, NOW)
    }

    /// Deletes every cell of one family, up to and including `timestamp`.
    pub fn family_up_to(key: &[u8], family: &[u8], timestamp: i64) -> Self {
        Self::marker(key, CellKind::DeleteFamily, family, b"", timestamp)
    }

    /// Deletes the cells of one family that have exactly this timestamp.
    pub fn family_version(key: &[u8], family: &[u8], timestamp: i64) -> Self {
        Self::marker(key, CellKind::DeleteFamilyVersion, family, b"", timestamp)
    }

    /// Deletes every version of one column, up to the server's time.
    pub fn column(key: &[u8], family: &[u8], qualifier: &[u8]) -> Self {
        Self::column_up_to(key, family, qualifier, NOW)
    }

    /// Deletes the versions of one column up to and including `timestamp`.
    pub fn column_up_to(key: &[u8], family: &[u8], qualifier: &[u8], timestamp: i64) -> Self {
        Self::marker(key, CellKind::DeleteColumn, family, qualifier, timestamp)
    }

    /// Deletes exactly one version of one column. An older version then shows again.
    pub fn version(key: &[u8], family: &[u8], qualifier: &[u8], timestamp: i64) -> Self {
        Self::marker(key, CellKind::Delete, family, qualifier, timestamp)
    }

    /// Deletes the newest version of one column. An older version then shows again.
    pub fn newest_version(key: &[u8], family: &[u8], qualifier: &[u8]) -> Self {
        Self::version(key, family, qualifier, NOW)
    }

    /// A delete that is never sent, and fails with `reason` instead.
    pub(crate) fn refused(key: &[u8], reason: &'static str) -> Self {
        Self(Mutation { invalid_argument: Some(reason), ..Self::whole_row(key).0 })
    }

    /// Adds the markers of another delete of the same row. Neither may be a delete of the whole
    /// row.
    pub(crate) fn and(mut self, Self(other): Self) -> Self {
        let merged = &mut self.0;
        merged.cells.extend_from_slice(&other.cells);
        merged.cell_count += other.cell_count;
        merged.largest_cell = merged.largest_cell.max(other.largest_cell);
        merged.invalid_argument = merged.invalid_argument.or(other.invalid_argument);
        if other.resend == Resend::Never {
            merged.resend = Resend::Never;
        }
        self
    }

    fn marker(key: &[u8], kind: CellKind, family: &[u8], qualifier: &[u8], timestamp: i64) -> Self {
        let delete = Mutation::new(MutationType::Delete, key, Resend::Anywhere);
        Self(delete.with_cell(kind, family, qualifier, timestamp, b""))
    }
}

impl Increment {
    /// An increment with no columns yet.
    pub fn new(key: &[u8]) -> Self {
        Self(Mutation::new(MutationType::Increment, key, Resend::ToSameServer))
    }

    /// Adds `amount`, which may be negative, to one counter.
    pub fn column(self, family: &[u8], qualifier: &[u8], amount: i64) -> Self {
        Self(self.0.with_cell(CellKind::Put, family, qualifier, NOW, &amount.to_be_bytes()))
    }
}

impl Append {
    /// An append with no columns yet.
    pub fn new(key: &[u8]) -> Self {
        Self(Mutation::new(MutationType::Append, key, Resend::ToSameServer))
    }

    /// Adds `suffix` to one value.
    pub fn column(self, family: &[u8], qualifier: &[u8], suffix: &[u8]) -> Self {
        Self(self.0.with_cell(CellKind::Put, family, qualifier, NOW, suffix))
    }
}

macro_rules! into_mutation {
    ($($kind:ident),*) => {$(
        impl From<$kind> for Mutation {
            fn from($kind(mutation): $kind) -> Self {
                mutation
            }
        }
    )*};
}

into_mutation!(Put, Delete, Increment, Append);

const NEGATIVE_TIME: &str = "a timestamp cannot be negative";

/// A random nonce. It is never 0, which would turn nonces off. The system seeds it, so that two
/// processes do not draw the same.
pub(super) fn new_nonce() -> u64 {
    RandomState::new().hash_one(0) | 1
}

impl Mutation {
    fn new(kind: MutationType, key: &[u8], resend: Resend) -> Self {
        let (key, cells) = (key.into(), BytesMut::new());
        Self {
            kind,
            key,
            cells,
            cell_count: 0,
            largest_cell: 0,
            timestamp: None,
            resend,
            invalid_argument: None,
            attributes: Box::default(),
        }
    }

    fn with_cell(
        mut self,
        kind: CellKind,
        family: &[u8],
        qualifier: &[u8],
        timestamp: i64,
        value: &[u8],
    ) -> Self {
        let cell = Cell { row: &self.key, family, qualifier, timestamp, kind, value };
        let len_before = self.cells.len();
        if self.cells.capacity() == 0 {
            self.cells.reserve(INITIAL_CAPACITY);
        }
        if timestamp < 0 {
            self.invalid_argument.get_or_insert(NEGATIVE_TIME);
        } else if family.is_empty() || cell.encode(&mut self.cells).is_none() {
            self.invalid_argument
                .get_or_insert("a column family's name must be 1 to 127 bytes long");
        }
        if timestamp == NOW && self.resend == Resend::Anywhere {
            self.resend = Resend::Never;
        }
        self.cell_count += 1;
        self.largest_cell = self.largest_cell.max(self.cells.len() - len_before);
        self
    }

    /// Returns the put and the delete that store a row's cells and delete markers as they are.
    pub(crate) fn copies_of(row: &Row) -> impl Iterator<Item = Self> {
        let (key, mut previous, mut copies) = (row.key(), None, [None, None]);
        for cell in row.cells() {
            // A raw scan also returns a cell that a later one with its timestamp has replaced.
            let place = Some((cell.timestamp, cell.kind, cell.qualifier, cell.family));
            if std::mem::replace(&mut previous, place) == place {
                continue;
            }
            let (copy, kind) = match cell.kind {
                CellKind::Put => (&mut copies[0], MutationType::Put),
                _ => (&mut copies[1], MutationType::Delete),
            };
            let so_far = copy.take().unwrap_or_else(|| Self {
                cells: BytesMut::with_capacity(row.byte_len()),
                ..Self::new(kind, key, Resend::Anywhere)
            });
            let Cell { kind, family, qualifier, timestamp, value, .. } = cell;
            *copy = Some(so_far.with_cell(kind, family, qualifier, timestamp, value));
        }
        copies.into_iter().flatten()
    }

    /// The row key.
    pub fn key(&self) -> &[u8] {
        &self.key
    }

    pub(crate) fn cells(&self) -> &[u8] {
        &self.cells
    }

    pub(crate) fn decoded_cells(&self) -> impl Iterator<Item = Cell<'_>> {
        Cell::decode_all(&self.cells)
    }

    /// Whether this is a delete that the server may timestamp. Such a delete also hides a later put
    /// in the same millisecond.
    pub(super) fn deletes_up_to_now(&self) -> bool {
        self.kind == MutationType::Delete && self.resend == Resend::Never
    }

    pub(super) fn returns_values(&self) -> bool {
        matches!(self.kind, MutationType::Increment | MutationType::Append)
    }

    /// Roughly how many bytes of memory the mutation takes.
    pub(crate) fn memory_size(&self) -> usize {
        size_of::<Self>() + self.key.len() + self.cells.len()
    }

    pub(crate) fn check(&self, max_cell_size: usize) -> Result<()> {
        check_key(&self.key)?;
        let too_large = |what, size, limit: String| {
            Err(Error::Invalid(format!("{what} of {size} bytes is over the limit of {limit}")))
        };
        match self.invalid_argument {
            Some(invalid_argument) => Err(Error::Invalid(invalid_argument.into())),
            None if self.cell_count == 0 && self.kind != MutationType::Delete => {
                Err(Error::Invalid("there is no cell to write".into()))
            }
            None if self.largest_cell > max_cell_size => {
                too_large("a cell", self.largest_cell, format!("{max_cell_size} (max_cell_size)"))
            }
            None if self.cells.len() > MAX_LEN => {
                too_large("a mutation", self.cells.len(), MAX_LEN.to_string())
            }
            None => Ok(()),
        }
    }

    /// Returns the mutation's message, and adds the cells of a put or delete to `cell_block`.
    ///
    /// The nonce is passed in because a mutation may be cloned and sent again on purpose, and each
    /// such use needs a new one.
    pub(super) fn to_wire(&self, nonce: u64, cell_block: &mut BytesMut) -> pb::MutationProto {
        let mut message = pb::MutationProto {
            row: Some(self.key.clone().into()),
            mutate_type: Some(self.kind.into()),
            timestamp: self.timestamp.map(i64::cast_unsigned),
            attribute: self.attributes.to_vec(),
            ..Default::default()
        };
        if self.returns_values() {
            // For a column that has no value yet, a server answers with the cell that it was sent.
            // By then it has freed the cell block, so the reply can hold another call's bytes, or the
            // server can crash. Cells in the message are safe, because the server copies them.
            message.column_value = self.decoded_cells().map(to_column_value).collect();
            message.nonce = Some(nonce);
        } else {
            cell_block.extend_from_slice(&self.cells);
            message.associated_cell_count = Some(self.cell_count);
        }
        message
    }

    /// Gives the mutation names and values for the server and its coprocessors, such as a TTL.
    pub(crate) fn with_attributes(self, attributes: &[(String, Vec<u8>)]) -> Self {
        let pairs = attributes
            .iter()
            .cloned()
            .map(|(name, value)| pb::NameBytesPair { name, value: Some(value.into()) });
        Self { attributes: pairs.collect(), ..self }
    }
}

impl std::fmt::Debug for Mutation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?}({}, {} cells)", self.kind, self.key.escape_ascii(), self.cell_count)
    }
}

fn to_column_value(cell: Cell) -> ColumnValue {
    ColumnValue {
        family: Bytes::copy_from_slice(cell.family),
        qualifier_value: vec![QualifierValue {
            qualifier: Some(Bytes::copy_from_slice(cell.qualifier)),
            value: Some(Bytes::copy_from_slice(cell.value)),
            timestamp: Some(cell.timestamp.cast_unsigned()),
        }],
    }
}

pub(super) fn check_key(key: &[u8]) -> Result<()> {
    match key.len() {
        1..=MAX_KEY_LEN => Ok(()),
        len => Err(Error::Invalid(format!(
            "a row key must be 1 to {MAX_KEY_LEN} bytes long, not {len}"
        ))),
    }
}
