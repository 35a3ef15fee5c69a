//! Shows a server's verdict, the relevant metrics beside those of the other servers, and the usual
//! remedy.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{AdminMenu, Charts, Explanation};
use crate::client::ServerAddress;
use crate::glossary::{CALLER, VERDICT};
use crate::lens::units::{format_age, format_count};
use crate::listings::remedies;
use crate::monitor::top::describe_server;
use crate::monitor::verdict::{Incident, Verdict};
use crate::monitor::{Interest, Metric, Server};
use crate::tui::actions::{Action, Hint, Scope};
use crate::tui::command::Command;
use crate::tui::context::{Component, Context, View};
use crate::tui::panes::calls::ShowCallsOf;
use crate::tui::panes::regions::RegionsMessage;
use crate::tui::widgets::{
    ColumnLayout, ListColumn, Scroll, centred, draw_lines, draw_panel, peak, sparkline, truncate,
    wrap,
};

const WIDTH: u16 = 120;
/// If there are more other servers than this, only their median and their greatest value are shown.
const MAX_NAMED_OTHERS: usize = 3;
const MAX_NAMED_CALLERS: usize = 2;

pub struct EvidenceOverlay {
    server: ServerAddress,
    top: usize,
    scroll: Scroll,
}

impl EvidenceOverlay {
    pub fn new(server: ServerAddress) -> Self {
        Self { server, top: 0, scroll: Scroll::default() }
    }

    /// Returns a table of the verdict's metrics on this server and on the others.
    fn comparison(
        &self,
        server: &Server,
        incident: &Incident,
        width: u16,
        view: &View,
    ) -> Vec<Line<'static>> {
        let cluster = view.cluster;
        let others = cluster
            .servers
            .iter()
            .filter(|(address, other)| **address != self.server && !other.is_dead);
        let others: Vec<_> = others.map(|(_, other)| other).collect();
        let is_summed_up = others.len() > MAX_NAMED_OTHERS;
        let names = match is_summed_up {
            true => vec!["others' median", "their greatest"],
            false => others.iter().map(|other| other.label.as_str()).collect(),
        };
        let mut columns =
            vec![ListColumn::left("", 29), ListColumn::right(&truncate(&server.label, 15), 8)];
        let priorities = (2..=u8::MAX - 1).rev();
        columns.extend(
            names.iter().zip(priorities).map(|(name, priority)| {
                ListColumn::right(&truncate(name, 15), 8).optional(priority)
            }),
        );
        columns.push(ListColumn::left("its history", 12).growing().optional(1));
        let (list_layout, history) = (ColumnLayout::new(columns, width), names.len() + 2);

        let ago = cluster.ticks.saturating_sub(incident.last_tick) as usize;
        let line = |&metric: &Metric| {
            let mut other_values: Vec<_> =
                others.iter().map(|other| other.metric_history.get(metric, ago)).collect();
            if is_summed_up {
                let mut known: Vec<_> = other_values.into_iter().flatten().collect();
                known.sort_by(f64::total_cmp);
                other_values = vec![known.get(known.len() / 2).copied(), known.last().copied()];
            }
            let this_value = server.metric_history.get(metric, ago);
            let stands_out = this_value > Some(peak(&other_values).unwrap_or(0.0) * 2.0);
            let this_value = Span::styled(
                metric.format_value(this_value),
                if stands_out { view.theme.danger } else { Style::new() },
            );
            let values = server.metric_history.series(metric, list_layout.width(history), 1);
            let chart = sparkline(&values, peak(&values).unwrap_or(0.0), (0, 1), view.theme);
            let other_values =
                other_values.into_iter().map(|value| Line::from(metric.format_value(value)));
            list_layout.line(
                [metric.name().into(), this_value.into()]
                    .into_iter()
                    .chain(other_values)
                    .chain([chart]),
                false,
                view,
            )
        };
        [list_layout.header(view)]
            .into_iter()
            .chain(incident.verdict.cause.relevant_metrics().iter().map(line))
            .collect()
    }

    fn lines(&self, width: u16, view: &View) -> Vec<Line<'static>> {
        let theme = view.theme;
        let paragraph = |text: &str, style| {
            let lines = wrap(text, usize::from(width).saturating_sub(2)).into_iter();
            lines.map(|line| Line::styled(format!(" {line}"), style)).collect::<Vec<_>>()
        };
        let server = view.cluster.server_or_master(&self.server);
        let Some((server, incident)) =
            server.and_then(|server| Some((server, server.verdict_state.incident.as_ref()?)))
        else {
            return paragraph(
                "It has had no verdict: its queues have not stayed backed up, nor have its writes stalled.",
                theme.muted,
            );
        };
        let Incident { verdict, since, until, .. } = incident;
        let (time, style) = match server.verdict_state.verdict() {
            Some(_) => (
                format!(
                    "Since {}, for {}.",
                    view.zone.time_of_day(since.0),
                    format_age(until.since(*since))
                ),
                theme.danger,
            ),
            None => {
                let (since, until) =
                    (view.zone.format(since.0, "%H:%M:%S"), view.zone.time_of_day(until.0));
                (
                    format!(
                        "It is over. It lasted from {since} to {until}; the numbers are from its end."
                    ),
                    theme.heading,
                )
            }
        };
        let blank = || vec![Line::default()];
        let remedy = paragraph(&format!("Usual remedy: {}", verdict.cause.remedy()), Style::new());
        let comparison = self.comparison(server, incident, width, view);
        [
            paragraph(&verdict.describe(view.lenses), style),
            paragraph(&time, theme.muted),
            caller_lines(verdict, width, view),
            blank(),
            comparison,
            blank(),
            remedy,
        ]
        .concat()
    }
}

/// Names the callers behind a verdict, and the filter and range of the one with the most handlers.
fn caller_lines(verdict: &Verdict, width: u16, view: &View) -> Vec<Line<'static>> {
    let line = |label: &str, text: &str| {
        let text = truncate(text, usize::from(width).saturating_sub(10));
        Line::from(vec![Span::styled(format!(" {label:8}"), view.theme.key), text.into()])
    };
    let mut lines = Vec::new();
    for (index, caller) in verdict.callers.iter().take(MAX_NAMED_CALLERS).enumerate() {
        let handlers = format_count(caller.handlers.round().max(1.0) as usize, "handler");
        lines.push(line("caller", &format!("{}, with {handlers}", caller.name())));
        if let Some([filter, range]) = caller.describe_scan(view.lenses).filter(|_| index == 0) {
            lines.extend([line("filter", &filter), line("range", &range)]);
        }
    }
    let others = verdict.callers.len().saturating_sub(MAX_NAMED_CALLERS);
    lines.extend(
        (others > 0).then(|| line("", &format!("and {}", format_count(others, "other caller")))),
    );
    lines
}

impl Component for EvidenceOverlay {
    fn scope(&self) -> Scope {
        Scope::Evidence
    }

    fn handle_action(&mut self, action: Action, cx: &mut Context) {
        let server = self.server.clone();
        let incident = cx
            .cluster
            .server_or_master(&server)
            .and_then(|server| server.verdict_state.incident.as_ref());
        let region = incident.and_then(|incident| incident.verdict.find_region(cx.cluster));
        let command: Command = match (action, region) {
            (Action::Open, Some(view)) => RegionsMessage::ShowRegion(view.region.clone()).into(),
            (Action::Open, None) if cx.cluster.servers.contains_key(&server) => {
                RegionsMessage::ShowServer(server).into()
            }
            (Action::Open | Action::ShowCalls, _) => ShowCallsOf(server).into(),
            (Action::Admin, _) => {
                let offers = remedies::offers_for(&server, cx.cluster, cx.lenses());
                cx.close();
                return cx.open(match offers.is_empty() {
                    true => AdminMenu::for_server(&server, cx),
                    false => AdminMenu::of_offers(server.to_string(), offers),
                });
            }
            (Action::ShowCharts, _) => return cx.open(Charts::new(server)),
            _ => {
                return self.top =
                    self.scroll.step(action, self.top, usize::from(u16::MAX)).unwrap_or(self.top);
            }
        };
        cx.close();
        cx.command(command);
    }

    fn hints(&self, _: &View) -> Option<Vec<Hint>> {
        let [calls, charts] = [Action::ShowCalls, Action::ShowCharts].map(Action::hint);
        Some(vec![(Action::Admin, "remedies"), (Action::Open, "region on the map"), calls, charts])
    }

    fn explain(&mut self, cx: &Context) -> Option<Explanation> {
        let (cluster, server) = (cx.cluster, cx.cluster.server_or_master(&self.server)?);
        let incident = server.verdict_state.incident.as_ref()?;
        let (cause, ago) =
            (incident.verdict.cause, cluster.ticks.saturating_sub(incident.last_tick));
        let seconds_ago = (ago > 0).then_some(ago as usize);
        let metrics = cause.relevant_metrics().iter().copied();
        let explanation =
            Explanation::new(&server.label).with_metrics(metrics, server, seconds_ago, cluster);
        Some(explanation.with(VERDICT, cause.describe(), cluster).with_terms(&[CALLER], cluster))
    }

    fn add_interest(&self, interest: &mut Interest) {
        interest.server = Some(self.server.clone());
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        let mut lines = self.lines(area.width.min(WIDTH).saturating_sub(2), view);
        let window = centred(area, WIDTH, lines.len() + 2);
        let more = if lines.len() + 2 > window.height.into() { "scroll for more" } else { "" };
        let inside = draw_panel(
            window,
            buffer,
            ["Evidence", &describe_server(view.cluster, &self.server), more],
            view,
        );
        let shown = self.scroll.window_from(&mut self.top, lines.len(), inside.height.into());
        draw_lines(buffer, inside, lines.drain(shown));
    }
}
