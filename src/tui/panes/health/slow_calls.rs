//! The section on the calls that the servers have logged as slow or large.

use std::cmp::Reverse;
use std::time::Duration;

use ratatui::text::{Line, Span};

use super::MAX_LISTED;
use crate::glossary::{CALLER, SLOW_CALL};
use crate::lens::units::{format_count, format_duration, format_size};
use crate::monitor::caller::describe_scan;
use crate::tui::context::View;
use crate::tui::panes::regions::RegionsMessage;
use crate::tui::widgets::{ColumnLayout, ListColumn, Report};

/// Says why the servers' logs of slow calls may hold more than is listed, if they may.
fn describe_missing_call_logs(view: &View) -> Option<String> {
    let live = || view.cluster.servers.values().filter(|server| !server.is_dead);
    let off = live()
        .filter(|server| server.settings.as_ref().is_some_and(|settings| !settings.keeps_call_log))
        .count();
    let setting = "hbase.regionserver.slowlog.buffer.enabled";
    match live().find_map(|server| Some((&server.label, server.call_log.failure.as_ref()?))) {
        _ if !view.sources.call_log && !view.is_replay => {
            Some("call_log is off under [sources] in the config.".into())
        }
        _ if off > 0 => Some(format!(
            "The log is off on {}: set {setting} to true and restart.",
            format_count(off, "server")
        )),
        Some((server, failure)) => Some(format!("The log of {server} is not known: {failure}")),
        None if live().any(|server| server.settings.is_none()) => {
            Some(format!("A server keeps a log only if {setting} is true."))
        }
        None if live().any(|server| server.call_log.as_of.is_none()) => {
            Some("Not every server's log has been read yet.".into())
        }
        None => None,
    }
}

pub fn add_call_logs(report: &mut Report) {
    report.terms = &[SLOW_CALL, CALLER];
    let view = report.view;
    let calls = view
        .cluster
        .servers
        .values()
        .flat_map(|server| server.call_log.value.iter().map(move |call| (server, call)));
    let mut calls: Vec<_> = calls.collect();
    calls.sort_by_key(|(_, call)| Reverse(call.started_ms));
    let gap = describe_missing_call_logs(view);
    let detail = if calls.is_empty() && gap.is_none() { "none" } else { "newest first" };
    report.heading("Slow and large calls", Span::styled(detail, view.theme.muted));
    gap.iter().for_each(|gap| report.note(gap, view.theme.muted));
    let columns = [
        ListColumn::left(&format!("began ({})", view.zone.name(view.cluster.now.0)), 15),
        ListColumn::left("server", 15).optional(4),
        ListColumn::left("method", 7),
        ListColumn::right("ran", 6),
        ListColumn::right("waited", 6).optional(2),
        ListColumn::right("reply", 6),
        ListColumn::left("", 10).optional(1),
        ListColumn::left("caller", 28).optional(5),
        ListColumn::left("region", 20).growing().optional(3),
    ];
    let list_layout = ColumnLayout::new(columns, report.width);
    if !calls.is_empty() {
        report.header(&list_layout);
    }
    for &(server, call) in calls.iter().take(MAX_LISTED * 2) {
        let region = call.region.and_then(|key| server.region(key));
        let millis = |millis: u32| format_duration(Duration::from_millis(millis.into()));
        let kinds = [(call.is_slow, "slow"), (call.is_large, "large")]
            .into_iter()
            .filter(|kind| kind.0)
            .map(|kind| kind.1);
        let cells = [
            view.zone.format(call.started_ms, "%b %d %H:%M:%S"),
            server.label.clone(),
            call.method.clone(),
            millis(call.running_ms),
            millis(call.queued_ms),
            format_size(call.response_bytes),
            kinds.collect::<Vec<_>>().join(" "),
            call.caller(),
            region
                .map(|region| view.lenses.describe_region(&region.region))
                .or(call.region.map(|key| key.to_string()))
                .unwrap_or_default(),
        ];
        let link = region.map(|view| RegionsMessage::ShowRegion(view.region.clone()).into());
        report.row(
            &list_layout,
            format!("{} {}", call.started_ms, call.client),
            link,
            cells.map(Line::from),
        );
        if let Some(scan) = &call.scan {
            report.detail(&describe_scan(scan, view.lenses));
        }
    }
    report.add_omitted_count(calls.len(), MAX_LISTED * 2);
}
