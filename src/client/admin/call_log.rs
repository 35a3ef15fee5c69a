//! Reads a region server's logs of slow and of large calls.

use std::sync::Arc;

use prost::Message;

use super::{RegionKey, ScanDetails};
use crate::client::pb::slow_log_payload::Type;
use crate::client::pb::slow_log_response_request::LogType;
use crate::client::rpc::Malformed;
use crate::client::text::escape::unescape;
use crate::client::{Client, Result, ServerAddress, pb};

const REQUEST_CLASS: &str =
    "org.apache.hadoop.hbase.shaded.protobuf.generated.AdminProtos$SlowLogResponseRequest";
/// How many of the newest entries are read from each log.
const ENTRIES_PER_LOG: u32 = 20;
/// How many entries a log keeps by default.
const WHOLE_LOG: u32 = 256;

/// The row that a slow call named. It is customers' data, so this type has no `Debug`.
pub(crate) struct LoggedRow {
    pub key: Vec<u8>,
    pub started_ms: i64,
    pub is_write: bool,
}

/// A call that the server logged because it was slow, or its response was large, or both.
#[derive(Debug, Clone, PartialEq)]
pub struct LoggedCall {
    pub started_ms: i64,
    pub method: String,
    /// The client's address and port, as in `10.2.0.14:40312`.
    pub client: String,
    pub user: String,
    pub region: Option<RegionKey>,
    pub queued_ms: u32,
    pub running_ms: u32,
    pub response_bytes: u64,
    pub is_slow: bool,
    pub is_large: bool,
    /// The filter and range, if the call opened a scan. A recording does not hold them.
    pub scan: Option<Arc<ScanDetails>>,
}

/// Which of the newest entries of a log to read. The server applies it.
#[derive(Debug, Clone)]
pub(crate) struct CallLogFilter {
    /// Whether the log of large calls is read, and not that of slow ones.
    pub is_large: bool,
    pub limit: u32,
    pub region: Option<String>,
    pub table: Option<String>,
    pub client: Option<String>,
    pub user: Option<String>,
    /// Whether an entry must match all that is given, and not just one.
    pub needs_all: bool,
}

/// A logged call with the server's own text about it. That is customers' data, so this type has no
/// `Debug`.
pub(crate) struct CallLogEntry {
    pub call: LoggedCall,
    pub server_class: String,
    pub details: String,
    pub request: String,
}

impl LoggedCall {
    /// Names the caller, as in `etl at 10.2.0.14:40312`.
    pub(crate) fn caller(&self) -> String {
        match &*self.user {
            "" => self.client.clone(),
            user => format!("{user} at {}", self.client),
        }
    }

    /// Returns the client's address and port, which identify its connection.
    pub fn connection(&self) -> Option<(&str, u16)> {
        let (address, port) = self.client.rsplit_once(':')?;
        Some((address, port.parse().ok()?))
    }
}

impl Client {
    /// Reads the newest entries of both logs. A log that is switched off looks empty.
    pub(crate) async fn logged_calls(&self, server: &ServerAddress) -> Result<Vec<LoggedCall>> {
        let mut calls = Vec::new();
        for log in [LogType::SlowLog, LogType::LargeLog] {
            let entries = self.read_call_log(server, log, ENTRIES_PER_LOG).await?;
            // A call that is both slow and large is in both logs, and is taken only from the first.
            let is_new = |entry: &&pb::SlowLogPayload| {
                log == LogType::SlowLog || entry.r#type() == Type::LargeLog
            };
            calls.extend(entries.iter().filter(is_new).map(to_logged_call));
        }
        Ok(calls)
    }

    /// Reads the rows that the slow calls on a region have named.
    pub(crate) async fn slow_call_rows(
        &self,
        server: &ServerAddress,
        region: RegionKey,
    ) -> Result<Vec<LoggedRow>> {
        let entries = self.read_call_log(server, LogType::SlowLog, WHOLE_LOG).await?;
        let is_on_region = |entry: &&pb::SlowLogPayload| {
            RegionKey::of_name(entry.region_name().as_bytes()) == Some(region)
        };
        Ok(entries.iter().filter(is_on_region).filter_map(to_logged_row).collect())
    }

    pub(crate) async fn search_call_log(
        &self,
        server: &ServerAddress,
        filter: &CallLogFilter,
    ) -> Result<Vec<CallLogEntry>> {
        let CallLogFilter { is_large, limit, region, table, client, user, needs_all } =
            filter.clone();
        let request = pb::SlowLogResponseRequest {
            region_name: region,
            table_name: table,
            client_address: client,
            user_name: user,
            limit: Some(limit),
            filter_by_operator: needs_all
                .then_some(pb::slow_log_response_request::FilterByOperator::And.into()),
            log_type: Some(if is_large { LogType::LargeLog } else { LogType::SlowLog }.into()),
        };
        let entries =
            self.request_call_log(server, request).await?.into_iter().map(|entry| CallLogEntry {
                call: to_logged_call(&entry),
                request: entry.param().into(),
                server_class: entry.server_class,
                details: entry.call_details,
            });
        Ok(entries.collect())
    }

    async fn read_call_log(
        &self,
        server: &ServerAddress,
        log: LogType,
        limit: u32,
    ) -> Result<Vec<pb::SlowLogPayload>> {
        let (limit, log_type) = (Some(limit), Some(log.into()));
        self.request_call_log(
            server,
            pb::SlowLogResponseRequest { limit, log_type, ..Default::default() },
        )
        .await
    }

    async fn request_call_log(
        &self,
        server: &ServerAddress,
        log_request: pb::SlowLogResponseRequest,
    ) -> Result<Vec<pb::SlowLogPayload>> {
        let request = pb::LogRequest {
            log_class_name: REQUEST_CLASS.into(),
            log_message: log_request.encode_to_vec().into(),
        };
        let reply = self.call_server_once(server, &request).await?;
        let entries = pb::SlowLogResponses::decode(reply.log_message)
            .map_err(|_| Malformed("its call log cannot be read").sent_by(server))?;
        Ok(entries.slow_log_payloads)
    }
}

/// The log gives the row of a single get or write, and the range of a scan, but no row of a batch.
fn to_logged_row(entry: &pb::SlowLogPayload) -> Option<LoggedRow> {
    let key = match &*entry.method_name {
        "Get" | "Mutate" => {
            let prefix = format!("region= {}, row= ", entry.region_name());
            unescape(entry.param().strip_prefix(&prefix)?).ok()?
        }
        "Scan" => ScanDetails::from_request_text(entry.param())?.keys?.start().to_vec(),
        _ => return None,
    };
    Some(LoggedRow { key, started_ms: entry.start_time, is_write: entry.method_name == "Mutate" })
}

fn to_logged_call(entry: &pb::SlowLogPayload) -> LoggedCall {
    // Only a scan's text is escaped throughout, so another call's could imitate one.
    let request = Some(entry.param()).filter(|_| entry.method_name == "Scan");
    LoggedCall {
        scan: request.and_then(ScanDetails::from_request_text).map(Arc::new),
        started_ms: entry.start_time,
        method: entry.method_name.clone(),
        client: entry.client_address.clone(),
        user: entry.user_name.clone(),
        region: RegionKey::of_name(entry.region_name().as_bytes()),
        queued_ms: entry.queue_time.max(0).unsigned_abs(),
        running_ms: entry.processing_time.max(0).unsigned_abs(),
        response_bytes: entry.response_size.max(0).unsigned_abs(),
        is_slow: entry.r#type() != Type::LargeLog,
        is_large: entry.r#type() != Type::SlowLog,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_read_from_a_get_a_write_and_a_scan_but_not_from_a_batch() {
        let row = |method: &str, param: &str| {
            let entry = pb::SlowLogPayload {
                method_name: method.into(),
                region_name: Some("t,, row= x,1.0a.".into()),
                param: Some(param.into()),
                ..Default::default()
            };
            to_logged_row(&entry).map(|row| (row.key, row.is_write))
        };
        let single = r"region= t,, row= x,1.0a., row= k\xFF";
        assert_eq!(row("Get", single), Some((b"k\xFF".to_vec(), false)));
        assert_eq!(row("Mutate", single), Some((b"k\xFF".to_vec(), true)));
        assert_eq!(row("Scan", r#"scan { start_row: "g" }"#), Some((b"g".to_vec(), false)));
        assert_eq!(row("Multi", "region= t,, row= x,1.0a., for 3 action(s)"), None);
    }
}
