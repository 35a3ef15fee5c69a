//! Describes one second of a server's history: its queue, who held its handlers, and what happened.

use ratatui::text::{Line, Span};

use super::truncate;
use crate::lens::units::{format_age, format_count};
use crate::monitor::caller::with_doubt;
use crate::monitor::{CallGroup, Cluster, Event, EventKind, Metric, Server};
use crate::tui::context::View;

/// Returns a server's events and this program's operations, each with how many seconds ago it was.
/// The most important kinds come first.
pub fn events_of<'a>(
    server: &'a Server,
    operations: &'a [Event],
    cluster: &Cluster,
) -> Vec<(usize, &'a Event)> {
    let past = server.events.iter().chain(operations).filter(|event| event.at <= cluster.now);
    let mut events: Vec<_> =
        past.filter_map(|event| Some((cluster.seconds_ago(event.at)?, event))).collect();
    events.sort_by_key(|(_, event)| kind_index(event));
    events
}

/// The mark and the name of each kind of event, the most important first.
pub const EVENT_KINDS: [(&str, &str); 6] = [
    ("x", "death"),
    ("r", "restart"),
    ("*", "your operation"),
    ("s", "split or merge"),
    ("m", "move"),
    ("c", "compaction"),
];

fn kind_index(event: &Event) -> usize {
    match event.kind {
        EventKind::Died => 0,
        EventKind::Restarted => 1,
        EventKind::Operation(_) => 2,
        EventKind::Split(_) | EventKind::Merged(_) => 3,
        EventKind::Left(..) | EventKind::Arrived(..) => 4,
        EventKind::Compacted(_) => 5,
    }
}

pub fn event_mark(event: &Event, view: &View) -> Span<'static> {
    let style = match event.kind {
        EventKind::Died => view.theme.danger,
        EventKind::Compacted(_) => view.theme.muted,
        _ => view.theme.number,
    };
    Span::styled(EVENT_KINDS[kind_index(event)].0, style)
}

pub fn event_name(event: &Event) -> &'static str {
    EVENT_KINDS[kind_index(event)].1
}

fn describe_group(group: &CallGroup, view: &View) -> String {
    let region = group.region.as_ref().map_or(String::new(), |(table, key)| {
        let name = view.cluster.describe_region(table, *key, view.lenses);
        format!(" · {}", with_doubt(name, group.is_region_inferred))
    });
    let handlers = format_count(group.handlers, "handler");
    format!("{handlers}: {} · {}{region}", group.caller, group.method)
}

/// Returns the lines that describe a second, the most important first.
pub fn describe_moment(
    server: &Server,
    seconds_ago: usize,
    width: usize,
    view: &View,
) -> Vec<Line<'static>> {
    let (cluster, theme) = (view.cluster, view.theme);
    let time = cluster.time_of_second(seconds_ago).unwrap_or(cluster.now);
    let [queued, wait] = [Metric::GeneralQueue, Metric::Wait]
        .map(|metric| metric.format_value(server.metric_history.get(metric, seconds_ago)));
    let (clock, ago) = (view.zone.time_of_day(time.0), format_age(cluster.now.since(time)));
    let summary = Line::from(vec![
        " ".into(),
        Span::styled(format!(" {clock} "), theme.cursor),
        Span::raw(format!(" {ago} ago on {}: {queued} queued, wait {wait}", server.label)),
    ]);
    let plain = |text: String| Line::from(truncate(&format!(" {text}"), width));
    let mut holders: Vec<_> = match server.handler_history.at(time) {
        None => {
            let why = " Its calls were not read then: it was neither under the cursor nor slow.";
            vec![Line::styled(why, theme.muted)]
        }
        Some(sample) if sample.groups.is_empty() => {
            vec![Line::styled(" No call held a handler.", theme.muted)]
        }
        Some(sample) => {
            let listed: usize = sample.groups.iter().map(|group| group.handlers).sum();
            let others = Some(sample.running_calls - listed).filter(|&others| others > 0);
            let others = others.map(|others| format!("and {}", format_count(others, "other call")));
            let groups = sample.groups.iter().map(|group| describe_group(group, view));
            groups.chain(others).map(plain).collect()
        }
    };
    let events = events_of(server, view.operations, cluster).into_iter();
    let events = events.filter(|(ago, _)| *ago == seconds_ago).map(|(_, event)| {
        let text = truncate(&event.describe(server, cluster, view.lenses), width.saturating_sub(3));
        Line::from(vec![" ".into(), event_mark(event, view), format!(" {text}").into()])
    });
    let smaller_holders = holders.split_off(1);
    [summary].into_iter().chain(holders).chain(events).chain(smaller_holders).collect()
}
