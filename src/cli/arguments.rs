//! The arguments that several commands share.

use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use super::failure::print_note;
use super::missing::warn_of_filter_on_missing_family;
use super::{CommandError, CommandResult};
use crate::client::{Client, Filter, KeyRange, Scan, Selection, TableName, TaskLimits};
use crate::lens::{
    Column, EscapeError, TableLenses, column_name, format_bytes, split_column, unescape,
};
use crate::query::{ColumnChoice, Query, parse_column_choice, parse_filter, selection};

const EMPTY_RANGE: &str =
    "no key lies within these bounds (with --reversed, --start is the high key)";

/// An argument of bytes, which the user writes with `\xHH` escapes.
#[derive(Debug, Clone)]
pub struct EscapedBytes(pub Vec<u8>);

impl FromStr for EscapedBytes {
    type Err = EscapeError;

    fn from_str(text: &str) -> Result<Self, EscapeError> {
        unescape(text).map(Self)
    }
}

fn parse_time_range(text: &str) -> Result<Range<i64>, &'static str> {
    let millis = |text: &str, open| if text.is_empty() { Some(open) } else { text.parse().ok() };
    let range =
        text.split_once("..").and_then(|(from, to)| Some(millis(from, 0)?..millis(to, i64::MAX)?));
    range
        .filter(|range| 0 <= range.start && range.start <= range.end)
        .ok_or("write FROM..TO in milliseconds, the earlier first; either may be left out")
}

pub fn timestamp_parser() -> clap::builder::RangedI64ValueParser {
    clap::value_parser!(i64).range(0..i64::MAX)
}

fn parse_filter_argument(text: &str) -> Result<(String, Filter), String> {
    let example = match text.contains('(') {
        true => "",
        false => {
            "\n  d:state = paid is written SingleColumnValueFilter('d', 'state', =, 'binary:paid', true, true), or given to --where"
        }
    };
    let filter = parse_filter(text)
        .map_err(|error| format!("{error}\n  {}{example}", error.excerpt(text, 75).join("\n  ")))?;
    Ok((text.into(), filter))
}

pub fn positive_parser() -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..)
}

/// The flags that choose which cells of each row are read.
#[derive(Clone, clap::Args)]
pub struct CellArgs {
    /// Read only this family or column; may be repeated
    #[arg(long = "column", value_name = "F[:Q]", value_parser = split_column)]
    columns: Vec<ColumnChoice>,
    /// Read up to this many versions of each column
    #[arg(long, value_name = "N", value_parser = positive_parser())]
    versions: Option<u32>,
    /// Read only cells with timestamps from FROM up to, but not including, TO (milliseconds)
    #[arg(long, value_name = "FROM..TO", value_parser = parse_time_range)]
    time_range: Option<Range<i64>>,
    /// A filter in the HBase shell's language, such as "ValueFilter(=, 'substring:oslo')"
    #[arg(long, value_name = "TEXT", value_parser = parse_filter_argument)]
    filter: Option<(String, Filter)>,
}

impl CellArgs {
    fn filter(&self) -> Option<&Filter> {
        self.filter.as_ref().map(|(_, filter)| filter)
    }

    /// Narrows a query by these flags. On a Phoenix table, `--column` takes the names of SQL too.
    pub fn add_to(&self, query: &mut Query, lenses: &TableLenses) -> CommandResult {
        for (flag, is_in_both) in [
            ("versions", self.versions.is_some() && query.versions.is_some()),
            ("time-range", self.time_range.is_some() && query.time_range.is_some()),
            ("column", !self.columns.is_empty() && !query.columns.is_empty()),
        ] {
            if is_in_both {
                return Err(CommandError::Usage(format!(
                    "--where has a term for --{flag} already: give only one of them"
                )));
            }
        }
        query.columns.extend(self.columns.iter().map(|choice| match choice {
            (name, None) => {
                parse_column_choice(&format_bytes(name), lenses).unwrap_or(choice.clone())
            }
            _ => choice.clone(),
        }));
        query.versions = query.versions.or(self.versions);
        query.time_range = query.time_range.take().or(self.time_range.clone());
        if let Some((text, filter)) = &self.filter {
            query.compared_columns.extend(
                filter.tested_columns().map(|(family, qualifier)| Column::new(family, qualifier)),
            );
            query.add_filter(text, filter.clone());
        }
        Ok(())
    }

    pub fn selection(&self) -> Selection {
        let cells = selection(
            &self.columns,
            self.versions,
            self.time_range.clone(),
            self.filter().cloned(),
        );
        for (family, qualifier) in self.filter().into_iter().flat_map(Filter::tested_columns) {
            if !cells.includes(family, qualifier) {
                let name = column_name(family, qualifier);
                print_note(&format!(
                    "the filter tests {name}, which counts as missing unless --column includes it"
                ));
            }
        }
        cells
    }
}

#[derive(Clone, clap::Args)]
pub struct ConsistencyArgs {
    /// The read consistency; timeline also asks the replicas when the primary is slow, and their
    /// answers may be stale
    #[arg(long, value_parser = ["strong", "timeline"], default_value = "strong")]
    consistency: String,
    /// With --consistency timeline, how long to wait for the primary before asking the replicas
    #[arg(long, value_name = "MS", default_value_t = 100)]
    replica_delay: u32,
}

impl ConsistencyArgs {
    pub fn apply(&self, cells: Selection) -> Selection {
        let delay = Duration::from_millis(self.replica_delay.into());
        if self.consistency == "timeline" { cells.timeline(delay) } else { cells }
    }
}

/// The flags that limit how many calls of a batch are in flight.
#[derive(clap::Args)]
pub struct TaskLimitArgs {
    /// The most calls to have in flight in total
    #[arg(long, value_name = "N", value_parser = positive_parser(), default_value_t = 100)]
    parallel: u32,
    /// The most calls to have in flight to one server
    #[arg(long, value_name = "N", value_parser = positive_parser(), default_value_t = 2)]
    per_server: u32,
    /// The most calls to have in flight to one region
    #[arg(long, value_name = "N", value_parser = positive_parser(), default_value_t = 1)]
    per_region: u32,
}

impl TaskLimitArgs {
    pub fn apply_to(&self, client: &Client) -> Client {
        let limits = TaskLimits::default().total(self.parallel as usize);
        client.with_task_limits(
            limits.per_server(self.per_server as usize).per_region(self.per_region as usize),
        )
    }
}

/// The flags that choose rows, and their cells.
#[derive(Clone, clap::Args)]
pub struct RowArgs {
    /// The key to start at, included; with --reversed it is the highest key
    #[arg(long, value_name = "KEY")]
    start: Option<EscapedBytes>,
    /// The key to stop at, not included
    #[arg(long, value_name = "KEY")]
    stop: Option<EscapedBytes>,
    /// Take only the rows whose keys begin with this prefix
    #[arg(long, value_name = "KEY")]
    prefix: Option<EscapedBytes>,
    /// Read at most this many rows
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Read from the highest key down
    #[arg(long)]
    reversed: bool,
    /// Include delete markers and the cells that they hide
    #[arg(long)]
    pub raw: bool,
    #[command(flatten)]
    pub cells: CellArgs,
}

/// The flags that choose the rows of a scan, and how they are fetched.
#[derive(Clone, clap::Args)]
pub struct ScanArgs {
    #[command(flatten)]
    pub rows: RowArgs,
    /// How many rows to fetch per call
    #[arg(long, value_name = "N", value_parser = positive_parser())]
    caching: Option<u32>,
    /// Fetch wide rows in pieces of at most this many cells
    #[arg(long, value_name = "N", value_parser = positive_parser())]
    batch: Option<u32>,
    /// How many bytes to fetch per call [default: 2097152]
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u64).range(1..))]
    max_result_size: Option<u64>,
    /// How many regions to read at once [default: 4, or one per server for a coprocessor]
    #[arg(long, value_name = "N", value_parser = positive_parser())]
    parallel: Option<u32>,
    /// Limit the scan to about this many rows a second, counting rows that are filtered out
    #[arg(long, value_name = "ROWS", value_parser = positive_parser())]
    pub rate: Option<u32>,
    /// Afterwards, report rows scanned and filtered, calls and bytes on standard error
    #[arg(long)]
    pub stats: bool,
}

impl RowArgs {
    fn keys(&self) -> KeyRange {
        let [start, stop, prefix] = [&self.start, &self.stop, &self.prefix]
            .map(|key| key.as_ref().map_or(&[][..], |key| &key.0));
        KeyRange::prefix(prefix).within(&KeyRange::between(start, stop, self.reversed))
    }

    /// Narrows a query by the flags that choose rows and cells.
    pub fn add_to(
        &self,
        query: &mut Query,
        lenses: &TableLenses,
        on_note: fn(&str),
    ) -> CommandResult {
        query.is_reversed |= self.reversed;
        query.is_raw |= self.raw;
        query.limit = query.limit.into_iter().chain(self.limit).min();
        let keys = Self { reversed: query.is_reversed, ..self.clone() }.keys();
        if query.buckets.is_some() && keys != KeyRange::all() {
            return Err(CommandError::Usage(
                "--where reads every salt bucket here, so give the keys' bounds in it, and not with --start, --stop or --prefix".into(),
            ));
        }
        if lenses.sql_table().is_some() && keys != KeyRange::all() {
            on_note(
                "--start, --stop and --prefix take stored bytes; --where takes the key's parts by name",
            );
        }
        query.keys = query.keys.iter().map(|range| range.clone().within(&keys)).collect();
        if query.keys.iter().all(KeyRange::is_empty) {
            on_note(EMPTY_RANGE);
        }
        self.cells.add_to(query, lenses)
    }

    /// Returns a flag whose key is empty, as when a script's variable is not set.
    pub fn empty_flag(&self) -> Option<&'static str> {
        let flags = [("--start", &self.start), ("--stop", &self.stop), ("--prefix", &self.prefix)];
        flags
            .into_iter()
            .find(|(_, key)| key.as_ref().is_some_and(|key| key.0.is_empty()))
            .map(|(flag, _)| flag)
    }
}

impl ScanArgs {
    /// Warns of a filter that cannot mean what it says on this table.
    pub async fn check_filter(&self, client: &Client, table: &TableName) {
        warn_of_filter_on_missing_family(client, table, self.rows.cells.filter()).await;
    }

    pub fn with_endpoint_call_limit(&self, client: &Client) -> Client {
        let limits = self.parallel.map(|calls| TaskLimits::default().total(calls as usize));
        client.with_task_limits(limits.unwrap_or_default())
    }

    pub fn scan(&self, cells: Selection) -> Scan {
        let (rows, keys) = (&self.rows, self.rows.keys());
        if keys.is_empty() {
            print_note(EMPTY_RANGE);
        }
        let scan = Scan::new(keys).select(cells).reversed(rows.reversed).raw(rows.raw);
        rows.limit.into_iter().fold(self.pace(scan, 1), Scan::limit)
    }

    /// Sets how a scan is fetched. The rate is shared among `scans` that run side by side.
    pub fn pace(&self, scan: Scan, scans: u32) -> Scan {
        // A long scan would push the blocks that applications need out of the block cache.
        let scan = scan.cache_blocks(false).track_server_work(self.stats);
        let scan = scan.parallel(if scans > 1 { 1 } else { self.parallel.unwrap_or(4) as usize });
        let scan = self.rate.map(|rate| rate / scans).into_iter().fold(scan, Scan::rate);
        let scan = self.caching.into_iter().fold(scan, Scan::caching);
        let scan = self.batch.into_iter().fold(scan, Scan::batch);
        self.max_result_size.into_iter().fold(scan, Scan::max_result_size)
    }
}
