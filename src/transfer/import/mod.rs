//! Imports a file's cells into a table.

mod csv_rows;
mod delimited;
mod exported;
mod header;
mod json_rows;
mod parsed_row;
mod parser;
mod progress;
mod read_back;
mod resume;
mod rules;
mod splitter;

use std::ops::RangeInclusive;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;

pub use delimited::{DelimitedOptions, FieldList, Separator};
pub use header::CsvOptions;
pub use parsed_row::ColumnLenses;
pub use parser::{InputFormat, InputParser, ParseOptions, ParseSummary};
pub use progress::{FailedLines, ImportProgress};
pub use read_back::{ReadBackResult, SampledCell};
pub use rules::TableRules;
pub use splitter::Quotes;

use super::BadLine;
use super::pipeline::Pipeline;
use crate::client::{Client, TableName, Writer, WriterOptions};
use parser::ParsedPut;
use resume::{ChangedInput, Resumption};

/// The parser thread hands over its puts once they take this many bytes.
const CHUNK_LEN: usize = 256 << 10;

/// A callback that shows the user a warning about how the file is being read.
pub type Warn = dyn Fn(&str) + Send;

/// Formats a range as `line 3` or `lines 3-7`.
pub fn format_line_range(lines: &RangeInclusive<u64>) -> String {
    match (lines.start(), lines.end()) {
        (first, last) if first == last => format!("line {first}"),
        (first, last) => format!("lines {first}-{last}"),
    }
}

/// Shortens text from the file so that a message can quote it.
fn excerpt(text: &str) -> String {
    text.chars().take(200).collect()
}

/// Why an import ended.
pub enum StopReason {
    EndOfInput,
    BadLine(BadLine),
    WriteFailed,
    Interrupted,
    /// The import was resumed, but not with the lines that it had written.
    ChangedInput,
}

pub struct ImportReport {
    pub progress: ImportProgress,
    pub stop_reason: StopReason,
    /// This is `None` if the import stopped while the input was still being read.
    pub summary: Option<ParseSummary>,
}

/// The settings of one import.
pub struct Import<'a> {
    pub client: &'a Client,
    pub table: &'a TableName,
    pub pipeline: &'a Pipeline,
}

type Chunk = Result<Vec<ParsedPut>, BadLine>;

/// Parses the input on a separate thread, so that slow input delays neither a flush nor Ctrl-C.
fn parse_in_background(
    mut parser: InputParser,
    summary: Arc<Mutex<Option<ParseSummary>>>,
) -> mpsc::Receiver<Chunk> {
    let (sender, chunks) = mpsc::channel(4);
    std::thread::spawn(move || {
        let (mut chunk, mut len) = (Vec::new(), 0);
        let bad_line = loop {
            match parser.next_put() {
                Ok(Some(put)) => {
                    len += put.mutation.memory_size();
                    chunk.push(put);
                }
                Ok(None) => break None,
                Err(bad_line) => break Some(bad_line),
            }
            if len >= CHUNK_LEN || parser.needs_more_input() {
                len = 0;
                if sender.blocking_send(Ok(std::mem::take(&mut chunk))).is_err() {
                    return;
                }
            }
        };
        *summary.lock() = Some(parser.summary);
        for last in [Ok(chunk)].into_iter().chain(bad_line.map(Err)) {
            let _ = sender.blocking_send(last);
        }
        // The import ends when the channel closes, and need not wait for the input to be closed.
        drop(sender);
    });
    chunks
}

impl Import<'_> {
    /// Writes the input's puts until it ends, a line is bad, a write fails or the pipeline is
    /// stopped. It then waits for the outcome of every put that the writer has already taken.
    pub async fn run(self, mut parser: InputParser) -> ImportReport {
        let (checkpoint, summary) = (&self.pipeline.checkpoint, Arc::default());
        parser.ends_put_at_line = checkpoint.state().position;
        let chunks = parse_in_background(parser, Arc::clone(&summary));
        let mut writer = self.client.writer(self.table, WriterOptions::default());
        let (mut progress, mut resumption) =
            (ImportProgress::default(), Resumption::new(checkpoint));
        let write_all = self.write_all(chunks, &mut writer, &mut progress, &mut resumption);
        let stop_reason =
            self.pipeline.unless_stopped(write_all).await.unwrap_or(StopReason::Interrupted);
        writer.flush().await;
        progress.update(&mut writer);
        match stop_reason {
            StopReason::EndOfInput if progress.failures.is_empty() => checkpoint.remove(),
            _ if progress.last_line > 0 => resumption.save_at_end(&progress),
            _ => {}
        }
        let summary = summary.lock().take();
        ImportReport { progress, stop_reason, summary }
    }

    async fn write_all(
        &self,
        mut chunks: mpsc::Receiver<Chunk>,
        writer: &mut Writer,
        progress: &mut ImportProgress,
        resumption: &mut Resumption<'_>,
    ) -> StopReason {
        let has_rate = self.pipeline.pace.rate.is_some();
        while let Some(chunk) = chunks.recv().await {
            let puts = match chunk {
                Ok(puts) => puts,
                Err(bad_line) => return StopReason::BadLine(bad_line),
            };
            let rows = resumption.read_doubtful((self.client, self.table), &puts).await;
            let count = puts.len();
            for (index, put) in puts.into_iter().enumerate() {
                match resumption.is_written(&put, &rows) {
                    Err(ChangedInput) => return StopReason::ChangedInput,
                    Ok(true) => progress.record_earlier_put(put.lines, put.cells),
                    Ok(false) if has_rate && self.pipeline.wait_for_rate(1).await.is_err() => {
                        return StopReason::Interrupted;
                    }
                    Ok(false) => {
                        resumption.before_sending(*put.lines.end(), progress);
                        writer.write(put.mutation).await;
                        progress.record_put(put.lines, put.cells, resumption.checksum());
                    }
                }
                // At a slow rate one chunk lasts for minutes, so progress is updated per put.
                if index + 1 == count || has_rate {
                    progress.update(writer);
                    resumption.save_if_due(progress);
                    self.pipeline.show_rows(if has_rate { 1 } else { count as u64 });
                    if !progress.failures.is_empty() {
                        return StopReason::WriteFailed;
                    }
                }
            }
        }
        if resumption.is_caught_up() { StopReason::EndOfInput } else { StopReason::ChangedInput }
    }
}
