//! The sections on the servers: those that are not healthy, their verdicts, their backlogs, and
//! what has happened on them.

use std::cmp::Reverse;

use ratatui::text::{Line, Span};

use super::{MAX_LISTED, add_section};
use crate::client::ServerAddress;
use crate::glossary::{MARKS, SERVER_STATE, VERDICT};
use crate::lens::units::format_count;
use crate::monitor::{Condition, EventKind, Metric, Server};
use crate::tui::command::Command;
use crate::tui::context::Component;
use crate::tui::overlays::{Charts, EvidenceOverlay};
use crate::tui::panes::queues::ShowQueuesOf;
use crate::tui::widgets::{
    ColumnLayout, ListColumn, Report, condition_mark, event_mark, freshness, server_condition,
};

/// Each column's heading and metric. The last ones are hidden first.
pub const SERVER_METRICS: [(&str, Metric); 7] = [
    ("heap", Metric::Heap),
    ("to flush", Metric::FlushQueue),
    ("to compact", Metric::CompactionQueue),
    ("most files", Metric::MostStoreFiles),
    ("time in GC", Metric::GcTime),
    ("slow WAL sync", Metric::P99Sync),
    ("writes refused", Metric::BlockedWrites),
];
const MAX_LISTED_EVENTS: usize = 8;

/// Returns a link that opens an overlay about one server.
fn overlay_link<Overlay: Component + 'static>(
    new: fn(ServerAddress) -> Overlay,
    server: &ServerAddress,
) -> Command {
    let server = server.clone();
    Command::run(move |cx| cx.open(new(server.clone())))
}

fn label_width<'a>(servers: impl Iterator<Item = &'a Server>) -> usize {
    servers.map(|server| server.label.len()).max().unwrap_or(0).min(24)
}

pub fn add_conditions(report: &mut Report) {
    report.terms = &[SERVER_STATE];
    let view = report.view;
    let servers = view.cluster.servers.iter();
    let mut servers: Vec<_> = servers
        .filter_map(|(address, server)| Some((server.condition()?, address, server)))
        .collect();
    servers.sort_by_key(|&(condition, address, _)| (condition, address));
    add_section(report, "Dead, silent, drained or restarted servers", servers.len());
    let columns = [
        ListColumn::left("", label_width(servers.iter().map(|(.., server)| *server))),
        ListColumn::left("", 24),
        ListColumn::left("", 20).growing(),
    ];
    let list_layout = ColumnLayout::new(columns, report.width);
    for &(condition, address, server) in servers.iter().take(MAX_LISTED) {
        let regions = format_count(server.regions.len(), "region");
        let primaries = server.primary_region_count();
        let remark = match condition {
            Condition::Dead if primaries == 0 => "its regions are elsewhere".into(),
            Condition::Dead | Condition::Silent => {
                format!("{} cannot be reached", format_count(primaries, "region"))
            }
            Condition::Drained => format!("holds {regions}, and gets no more"),
            Condition::Restarted(_) | Condition::Started(_) => format!("holds {regions}"),
        };
        let (_, style) = condition_mark(condition, view.theme);
        let cells = [
            Span::styled(&server.label, style),
            server_condition(server, 24, view),
            Span::styled(remark, view.theme.muted),
        ];
        let link = Some(ShowQueuesOf(address.clone()).into());
        report.row(&list_layout, format!("condition {address}"), link, cells.map(Line::from));
    }
    report.add_omitted_count(servers.len(), MAX_LISTED);
}

pub fn add_verdicts(report: &mut Report) {
    report.terms = &[VERDICT];
    let (view, cluster, theme) = (report.view, report.view.cluster, report.view.theme);
    let with_verdict = cluster.servers_and_master().filter(|(_, server)| !server.is_dead);
    let with_verdict: Vec<_> = with_verdict
        .filter_map(|(address, server)| Some((address, server, server.verdict_state.verdict()?)))
        .collect();
    add_section(report, "Verdicts", with_verdict.len());
    let list_layout = ColumnLayout::new([ListColumn::left("", 20).growing()], report.width);
    for &(address, server, verdict) in with_verdict.iter().take(MAX_LISTED) {
        let text = Span::styled(
            format!("{}: {}", server.label, verdict.describe(view.lenses)),
            theme.danger,
        );
        report.row(
            &list_layout,
            format!("verdict {address}"),
            Some(overlay_link(EvidenceOverlay::new, address)),
            [text.into()],
        );
    }
    report.add_omitted_count(with_verdict.len(), MAX_LISTED);
}

/// Adds a line for each live server. Its name in the report is the server's address.
pub fn add_server_metrics(report: &mut Report) {
    report.terms = &[];
    let (view, now) = (report.view, report.view.cluster.now);
    let mut servers: Vec<_> =
        view.cluster.servers.iter().filter(|(_, server)| !server.is_dead).collect();
    let backlog = |server: &Server| {
        let [blocked, flushes, compactions, heap] =
            [Metric::BlockedWrites, Metric::FlushQueue, Metric::CompactionQueue, Metric::Heap]
                .map(|metric| metric.current(server, now).unwrap_or(0.0));
        (blocked > 0.0, flushes as u64, compactions as u64, heap > 0.9)
    };
    servers.sort_by_cached_key(|(_, server)| Reverse(backlog(server)));
    report.heading(
        "Servers",
        Span::styled("longest flush and compaction queues first", view.theme.muted),
    );
    let label = label_width(servers.iter().map(|(_, server)| *server));
    let metrics = SERVER_METRICS
        .iter()
        .zip((2..9).rev())
        .map(|((name, _), priority)| ListColumn::right(name, 5).optional(priority));
    let columns = [ListColumn::left("server", label)]
        .into_iter()
        .chain(metrics)
        .chain([ListColumn::left("age", 8).optional(5)]);
    let list_layout = ColumnLayout::new(columns.collect::<Vec<_>>(), report.width);
    report.header(&list_layout);
    for &(address, server) in servers.iter().take(MAX_LISTED) {
        let metrics = SERVER_METRICS
            .map(|(_, metric)| Line::from(metric.format_value(metric.current(server, now))));
        let as_of = freshness(Metric::FlushQueue.last_known(server, now), view);
        let cells = [Span::styled(&server.label, server_condition(server, 0, view).style).into()]
            .into_iter()
            .chain(metrics)
            .chain([as_of.into()]);
        report.row(
            &list_layout,
            address.to_string(),
            Some(overlay_link(Charts::new, address)),
            cells,
        );
    }
    report.add_omitted_count(servers.len(), MAX_LISTED);
}

/// Adds what has happened on the servers in the last minutes, except their routine compactions.
pub fn add_events(report: &mut Report) {
    report.terms = &[MARKS];
    let view = report.view;
    let events = view.cluster.servers.iter().flat_map(|(address, server)| {
        server.events.iter().map(move |event| (address, server, event))
    });
    let events = events.filter(|(.., event)| {
        !matches!(event.kind, EventKind::Compacted(_)) && !event.kind.is_arrival_of_a_move()
    });
    let mut events: Vec<_> = events.collect();
    events.sort_by_key(|(.., event)| Reverse(event.at));
    let detail = if events.is_empty() { "none in the last five minutes" } else { "newest first" };
    report.heading("Moves, splits and restarts", Span::styled(detail, view.theme.muted));
    let listed = &events[..events.len().min(MAX_LISTED_EVENTS)];
    let columns = [
        ListColumn::left("", 13),
        ListColumn::left("", label_width(listed.iter().map(|(_, server, _)| *server))),
        ListColumn::left("", 1),
        ListColumn::left("", 20).growing(),
    ];
    let list_layout = ColumnLayout::new(columns, report.width);
    for &(address, server, event) in listed {
        let cells = [
            Span::styled(view.zone.time_of_day(event.at.0), view.theme.muted),
            server.label.as_str().into(),
            event_mark(event, view),
            event.describe(server, view.cluster, view.lenses).into(),
        ];
        let (name, link) =
            (format!("event {} {address}", event.at.0), ShowQueuesOf(address.clone()));
        report.row(&list_layout, name, Some(link.into()), cells.map(Line::from));
    }
    report.add_omitted_count(events.len(), MAX_LISTED_EVENTS);
}
