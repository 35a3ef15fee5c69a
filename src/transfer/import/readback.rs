//! Checking that what was written can be seen. HBase accepts a cell that a delete marker hides.

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::client::filter::Node;
use crate::client::{Client, Filter, Result, Selection, TableName};
use crate::lens::Column;

const SAMPLE_LEN: usize = 500;
const READS_AT_ONCE: usize = 8;

pub struct Sampled {
    pub line: u64,
    pub key: Vec<u8>,
    pub column: Column,
    /// `None` if the server stamped it.
    pub timestamp: Option<i64>,
}

/// Each cell offered has the same chance of being in it.
#[derive(Default)]
pub struct Sample {
    cells: Vec<Sampled>,
    offered: usize,
}

#[derive(Default)]
pub struct Findings {
    pub checked: usize,
    /// In the order of their lines.
    pub hidden: Vec<Sampled>,
    /// The table already had a newer version.
    pub superseded: usize,
}

impl Sample {
    pub fn offer(
        &mut self,
        line: u64,
        key: &[u8],
        (family, qualifier): (&[u8], &[u8]),
        timestamp: Option<i64>,
    ) {
        self.offered += 1;
        let sampled =
            || Sampled { line, key: key.into(), column: Column::new(family, qualifier), timestamp };
        if self.cells.len() < SAMPLE_LEN {
            self.cells.push(sampled());
        } else if let Some(slot) = self.cells.get_mut(fastrand::usize(..self.offered)) {
            *slot = sampled();
        }
    }

    /// Reads those cells whose lines were written.
    pub async fn read_back(
        mut self,
        client: &Client,
        table: &TableName,
        was_written: impl Fn(u64) -> bool,
    ) -> Result<Findings> {
        self.cells.retain(|cell| was_written(cell.line));
        self.cells.sort_by_key(|cell| cell.line);
        let mut findings = Findings { checked: self.cells.len(), ..Findings::default() };
        let read = |cell: Sampled| async move {
            let cells = Selection::new()
                .column(&cell.column.family, &cell.column.qualifier)
                .filter(Filter(Node::KeyOnly { length_as_value: false }));
            let row = client.get(table, &cell.key, &cells).await?;
            Result::<_>::Ok((row.and_then(|row| Some(row.cells().next()?.timestamp)), cell))
        };
        let mut newest = stream::iter(self.cells).map(read).buffered(READS_AT_ONCE);
        // No server's clock is this far ahead, so a later cell was stamped by its writer.
        let far_future = jiff::Timestamp::now().as_millisecond() + 3_600_000;
        while let Some((shown, cell)) = newest.try_next().await? {
            if shown.is_none() || shown < cell.timestamp {
                findings.hidden.push(cell);
            } else if shown > cell.timestamp.or(Some(far_future)) {
                findings.superseded += 1;
            }
        }
        Ok(findings)
    }
}
