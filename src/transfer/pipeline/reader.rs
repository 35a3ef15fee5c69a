//! Reads the rows of one range in batches, and says after each up to which key rows are complete.

use super::{Error, Pipeline, RangeTask};
use crate::client::{Client, KeyRange, Row, Scan};
use crate::query::{Query, QueryReader};

/// A row that is longer than this comes in pieces, in several batches.
const WIDE_ROW_LEN: usize = 2 << 20;

pub struct RangeReader<'a> {
    pipeline: &'a Pipeline,
    reader: QueryReader,
    /// This is 1 for the second table of a diff.
    side: usize,
    /// The start of the row in which the last reply ended.
    unfinished: Option<Row>,
    /// The key of the last row that was returned, whole or in part.
    last_key: Vec<u8>,
}

pub struct Batch {
    /// The last row is partial if it is wide, and its other pieces may follow.
    pub rows: Vec<Row>,
    /// How many rows begin in this batch.
    pub new_rows: u64,
    /// A key above every row so far, below which no other will come. It is `None` inside a wide row.
    pub next_key: Option<Vec<u8>>,
}

impl<'a> RangeTask<'a> {
    /// Reads the query's rows in this range. The query's own keys, limit and direction do not apply.
    pub fn read(&self, client: &Client, query: &Query) -> RangeReader<'a> {
        RangeReader::new(self.pipeline, client, query, self.keys.clone())
    }
}

impl<'a> RangeReader<'a> {
    pub fn new(pipeline: &'a Pipeline, client: &Client, query: &Query, keys: KeyRange) -> Self {
        let query = Query { keys: vec![keys], buckets: None, is_reversed: false, ..query.clone() };
        let reads_unasked_cells = !query.compared_columns.is_empty() || query.sql_table.is_some();
        let rate = pipeline.pace.rate.zip(pipeline.pace.rows_per_call());
        let reader = QueryReader::new(client.clone(), query, &KeyRange::all(), move |scan| {
            // A long scan would push the blocks that applications need out of the block cache.
            let scan = scan.cache_blocks(false).track_server_work(false);
            rate.into_iter().fold(scan, |scan: Scan, (rate, rows)| scan.rate(rate).caching(rows))
        });
        let reader = if reads_unasked_cells { reader.with_asked_cells_only() } else { reader };
        Self { pipeline, reader, side: 0, unfinished: None, last_key: Vec::new() }
    }

    /// Counts the rows against a rate of their own.
    pub fn of_second_table(self) -> Self {
        Self { side: 1, ..self }
    }

    pub fn is_finished(&self) -> bool {
        self.reader.is_finished()
    }

    /// Returns the next batch, which may be empty, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Batch>, Error> {
        if self.is_finished() {
            return Ok(None);
        }
        let examined = |reader: &QueryReader| reader.metrics.rows_scanned.max(reader.metrics.rows);
        let before = examined(&self.reader);
        self.pipeline.unless_stopped(self.reader.fetch()).await??;
        self.pipeline.wait_for_rate_of(self.side, examined(&self.reader) - before).await?;
        let mut rows = Vec::from_iter(self.unfinished.take());
        while let Some(piece) = self.reader.next_buffered() {
            match rows.last_mut().filter(|row| row.is_partial()) {
                Some(row) if row.key() == piece.key() => row.append(&piece),
                finished => {
                    finished.into_iter().for_each(Row::mark_whole);
                    rows.push(piece);
                }
            }
        }
        let reached = self.reader.read_position().map(Vec::from);
        if let Some(last) = rows.last_mut().filter(|last| last.is_partial()) {
            if reached.as_deref().is_none_or(|reached| reached > last.key()) {
                last.mark_whole();
            } else if last.byte_len() < WIDE_ROW_LEN {
                self.unfinished = rows.pop().map(|row| row.detached());
            }
        }
        let continues_row = rows.first().is_some_and(|first| first.key() == self.last_key);
        let new_rows = rows.len() as u64 - u64::from(continues_row);
        if let Some(last) = rows.last() {
            last.key().clone_into(&mut self.last_key);
        }
        let next_key = match (&self.unfinished, rows.last()) {
            (Some(unfinished), _) => Some(unfinished.key().into()),
            (_, Some(last)) if last.is_partial() => None,
            (_, Some(last)) => Some(KeyRange::all().above(last.key()).start().into()),
            (_, None) => reached,
        };
        let next_key = next_key.filter(|key| *key > self.last_key);
        Ok(Some(Batch { rows, new_rows, next_key }))
    }
}
