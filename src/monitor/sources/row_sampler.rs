//! Finds out which rows of one region its server's running calls name.
//!
//! A server prints a running request whole, so its keys are not cut short. A batch of writes usually
//! has its cells outside the request, but still names each row.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::Value;

use super::web::{Error, WebClient};
use super::{request, status_page};
use crate::client::Client;
use crate::client::admin::{RegionKey, ServerLoad, ServerRole, unquote};

/// The rows of one region that a call names. They are customers' data, so this type has no `Debug`,
/// and they must never be recorded or logged.
#[derive(Default)]
pub struct CallRows {
    pub reads: Vec<Vec<u8>>,
    pub writes: Vec<Vec<u8>>,
    /// The start row, which may be empty, if the call opens a scan. Its later calls name no row.
    pub scan_start: Option<Vec<u8>>,
}

#[derive(Deserialize)]
struct Task {
    /// The name of the handler's thread.
    description: String,
    #[serde(rename = "rpcCall")]
    call: Option<Call>,
}

#[derive(Deserialize)]
struct Call {
    starttimems: Value,
    #[serde(default)]
    params: Vec<Option<String>>,
}

/// Reads a server's running calls again and again, and returns each call only once.
pub struct RowSampler {
    web: WebClient,
    region: RegionKey,
    /// The handler and the start time of each call that the last read showed.
    running: HashSet<(String, String)>,
}

impl RowSampler {
    pub fn new(client: &Client, server: &ServerLoad, region: RegionKey) -> Self {
        let web = WebClient::new(client, &server.address, server.web_port);
        Self { web, region, running: HashSet::new() }
    }

    /// Returns the region's rows in each running call that the last read did not show.
    pub async fn read_new_calls(&mut self) -> Result<Vec<CallRows>, Error> {
        let path = status_page::calls_path(ServerRole::RegionServer);
        let tasks: Vec<Task> =
            self.web.get(path, |page| serde_json::from_str(page.text).ok()).await?;
        let (earlier, mut calls) = (std::mem::take(&mut self.running), Vec::new());
        for Task { description, call } in tasks {
            let Some(call) = call else { continue };
            let id = (description, call.starttimems.to_string());
            if !earlier.contains(&id) {
                let text = call.params.into_iter().flatten().next().unwrap_or_default();
                calls.push(parse_rows(&text, self.region));
            }
            self.running.insert(id);
        }
        Ok(calls)
    }
}

fn parse_rows(text: &str, region: RegionKey) -> CallRows {
    let (mut rows, mut previous, mut is_in_region) = (CallRows::default(), "", false);
    for line in text.lines().map(str::trim) {
        match (previous, line.split_once(' ').unwrap_or((line, ""))) {
            ("type: REGION_NAME", ("value:", name)) => {
                let named = request::parse_region_name(&unquote(name));
                is_in_region = named.is_some_and(|(_, key)| key == region);
            }
            _ if !is_in_region => {}
            ("get {", ("row:", key)) => rows.reads.push(unquote(key)),
            ("mutation {", ("row:", key)) => rows.writes.push(unquote(key)),
            (_, ("scan", "{")) => rows.scan_start = Some(Vec::new()),
            (_, ("start_row:", key)) => rows.scan_start = Some(unquote(key)),
            _ => {}
        }
        previous = line;
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(lines: &str) -> CallRows {
        let text = lines.replace('|', "\n").replace("REGION ", "type: REGION_NAME\nvalue: ");
        parse_rows(&text, RegionKey::parse("0a").unwrap())
    }

    #[test]
    fn only_the_rows_of_the_region_count_and_a_condition_does_not() {
        let batch = r#"REGION "t,,1.0a."|get {|row: "a\377"|mutation {|row: "b"|condition {|row: "b"|
            REGION "t,m,1.0b."|get {|row: "x"|mutation {|row: "y""#;
        let rows = parse(batch);
        assert_eq!([rows.reads, rows.writes], [[b"a\xFF".to_vec()], [b"b".to_vec()]]);
    }

    #[test]
    fn a_scan_counts_at_its_start_row_and_only_when_it_opens() {
        let opening = r#"REGION "t,,1.0a."|scan {|start_row: "g"|stop_row: "p""#;
        assert_eq!(parse(opening).scan_start.unwrap(), b"g");
        assert_eq!(parse(r#"REGION "t,,1.0a."|scan {|}"#).scan_start.unwrap(), b"");
        assert!(parse("scanner_id: 7").scan_start.is_none());
    }
}
