//! The `--where` flag, and the scan of a query that it and the other flags make together.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::time::Instant;

use super::arguments::ScanArgs;
use super::failure::print_note;
use super::missing::warn_of_filter_on_missing_family;
use super::progress::{format_region_progress, spinner};
use super::scan::{STALE, print_stats};
use super::{CommandError, CommandResult};
use crate::client::{Client, KeyRange, Row, Scan, ScanMetrics, TableName};
use crate::lens::units::format_count;
use crate::lens::{Lenses, TableLenses, Zone};
use crate::query::{self, ParseContext, Query, QueryReader, Reading, Request, ServerWork};
use crate::transfer::{self, ReadError};

#[derive(clap::Args)]
pub struct WhereArgs {
    /// Take only the rows that match this query of the query bar, such as "d:total > 100" or
    /// "REGION=eu PLACED >= -7d"; times are in UTC
    #[arg(id = "where", long, value_name = "QUERY")]
    text: Option<String>,
}

impl WhereArgs {
    pub fn is_given(&self) -> bool {
        self.text.is_some()
    }

    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    pub fn is_blank(&self) -> bool {
        self.text.as_ref().is_some_and(|text| text.trim().is_empty())
    }

    pub fn parse(
        &self,
        table: &TableName,
        table_lenses: &TableLenses,
        now_ms: i64,
    ) -> CommandResult<(Query, ServerWork)> {
        let (text, mut lenses) = (self.text(), Lenses::default());
        *lenses.for_table_mut(table) = table_lenses.clone();
        let context = ParseContext {
            table: Some(table),
            lenses: &lenses,
            guesses: &HashMap::new(),
            now_ms,
            zone: &Zone::UTC,
        };
        let refuse =
            |problem: &dyn std::fmt::Display| CommandError::Usage(format!("--where: {problem}"));
        let Reading { request, warnings, server_work, .. } =
            query::parse(text, &context).map_err(|error| refuse(&error))?;
        warnings.iter().for_each(|warning| print_note(warning));
        match request {
            Request::Rows(query) if query.table == *table && !query::is_read_as_command(text) => {
                Ok((query, server_work))
            }
            _ => Err(refuse(
                &"it takes conditions on this table's rows, and no command or other table",
            )),
        }
    }
}

pub struct QueryScan {
    pub query: Query,
    server_work: ServerWork,
    flags: ScanArgs,
}

impl QueryScan {
    pub async fn new(
        client: &Client,
        table: TableName,
        (condition, flags): (&WhereArgs, ScanArgs),
        lenses: &TableLenses,
    ) -> CommandResult<Self> {
        let now_ms = jiff::Timestamp::now().as_millisecond();
        let (mut query, server_work) = condition.parse(&table, lenses, now_ms)?;
        warn_of_filter_on_missing_family(
            client,
            &table,
            query.filter.as_ref().map(|(_, filter)| filter),
        )
        .await;
        flags.rows.add_to(&mut query, lenses, print_note)?;
        Ok(Self { query: query.for_paging(), server_work, flags })
    }

    /// Returns a reader whose scans are paced by the flags, and then changed by `adjust`.
    pub fn reader(
        &self,
        client: Client,
        adjust: impl Fn(Scan) -> Scan + Send + Sync + 'static,
    ) -> QueryReader {
        let (flags, scans) = (self.flags.clone(), self.query.buckets.unwrap_or(1).into());
        // The servers can apply the limit only if every row that they return counts.
        let Query { local_conditions, columns, compared_columns, .. } = &self.query;
        let limit = self.query.limit.filter(|_| {
            local_conditions.is_empty()
                && (columns.is_empty()
                    || (compared_columns.is_empty() && self.query.sql_table.is_none()))
        });
        QueryReader::new(client, self.query.clone(), &KeyRange::all(), move |scan| {
            adjust(limit.into_iter().fold(flags.pace(scan, scans), Scan::limit))
        })
    }

    /// Passes the reader's rows to `on_rows`, and returns their number. It shows progress on a
    /// terminal.
    pub async fn read(
        &self,
        mut reader: QueryReader,
        mut on_rows: impl FnMut(&[Row]) -> Result<(), ReadError>,
    ) -> CommandResult<u64> {
        let (started, progress) =
            (Instant::now(), spinner("{spinner} {human_pos} rows, {rate} {msg}"));
        let (shares_terminal, mut is_stale) = (io::stdout().is_terminal(), false);
        let on_progress = |rows, metrics: &ScanMetrics| {
            progress.set_position(rows);
            progress.set_message(format_region_progress(metrics.regions as usize, None));
        };
        let on_rows = |rows: &[Row]| {
            if rows.iter().any(Row::is_stale) && !std::mem::replace(&mut is_stale, true) {
                progress.suspend(|| print_note(STALE));
            }
            if shares_terminal { progress.suspend(|| on_rows(rows)) } else { on_rows(rows) }
        };
        let rows = transfer::read_all(&mut reader, self.query.limit, &on_progress, on_rows).await?;
        progress.finish_and_clear();
        if self.flags.stats {
            print_stats(rows, &reader.metrics, started);
            self.print_where_tested(reader.metrics.rows);
        }
        Ok(rows)
    }

    fn print_where_tested(&self, received: u64) {
        let local: Vec<_> =
            self.query.local_conditions.iter().map(|condition| condition.words.clone()).collect();
        let ranges = format_count(self.query.stored_ranges().len(), "range");
        for (place, conditions) in [
            (format!("on the servers, as {ranges} of keys"), &self.server_work.ranges),
            ("on the servers, by a filter".into(), &self.server_work.filters),
            (
                format!(
                    "here, on the client, in {} received",
                    format_count(received as usize, "row")
                ),
                &local,
            ),
        ] {
            if !conditions.is_empty() {
                print_note(&format!("{place}: {}", conditions.join("; ")));
            }
        }
    }
}
