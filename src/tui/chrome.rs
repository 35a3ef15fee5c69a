//! The screen around the panes: layout, header and bottom line.

use std::time::{Duration, Instant};

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};

use super::actions::{Action, BINDINGS, Binding, HOME, PANES, Scope};
use super::app::{App, Notice};
use super::context::{Tone, View};
use super::widgets::{put, put_ends, put_lines, wrap};
use crate::client::{Access, Error};
use crate::config::Target;
use crate::lens::units::{age, counted};
use crate::monitor::{Cluster, Server};

const SMALLEST: (u16, u16) = (30, 8);
/// Below this, one pane shows at a time.
const ALL_PANES_FROM: (u16, u16) = (110, 30);
const NOTICE_LIFE: Duration = Duration::from_secs(5);
const MAX_NOTICE_LINES: usize = 3;

impl App {
    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, now: Instant) {
        self.draw_parts(area, buffer, now);
        if self.setup.config.ascii {
            super::ascii::respell(buffer);
        }
    }

    fn draw_parts(&mut self, area: Rect, buffer: &mut Buffer, now: Instant) {
        let scope = self.scope();
        let mut view = View {
            cluster: &self.cluster,
            cluster_name: &self.setup.cluster_name,
            lenses: &self.setup.config.lenses,
            drafts: &self.drafts,
            theme: &self.setup.theme,
            keymap: &self.setup.keymap,
            sources: self.setup.config.sources,
            is_replay: self.timeline.is_replay(),
            now,
            has_focus: false,
            is_zoomed: self.place.is_zoomed,
        };
        buffer.set_style(area, view.theme.text);
        if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
            let quit = view.keymap.key(Action::ForceQuit);
            if !self.drafts.is_empty() {
                put(buffer, area, 2, "twice: edits staged");
            }
            put(buffer, area, 0, "Too small");
            return put(buffer, area, 1, format!("{quit} quits"));
        }
        let is_roomy = area.width >= ALL_PANES_FROM.0 && area.height >= ALL_PANES_FROM.1;
        let shows_all = is_roomy && !view.is_zoomed && self.place.pane < HOME.len();
        let width = usize::from(area.width);
        let mut lines = self.operations.lines(width, &view);
        lines.extend(self.timeline.line(width, &view));
        lines.extend(footer(self.notice.as_ref(), scope, width, &view));
        let heights = [Length(2), Fill(1), Length((lines.len() as u16).min(area.height / 2))];
        let [top, body, bottom] = Layout::vertical(heights).areas(area);
        if self.setup.target.is_none() && self.setup.flags.is_some() {
            put(buffer, top, 0, Span::styled(" spyhop", view.theme.focus));
        } else {
            header(top, buffer, self.access, self.setup.target.as_ref(), &view);
            put(buffer, top, 1, tabs(self.place.pane, width, &view));
        }
        put_lines(buffer, bottom, lines);

        let areas = if shows_all {
            // A recording has no rows, so the calls take their place.
            let index_of = |scope| PANES.iter().position(|&pane| pane == scope).unwrap_or(0);
            let is_spare = view.is_replay && PANES[self.place.pane] != Scope::Rows;
            let third = index_of(if is_spare { Scope::Calls } else { Scope::Rows });
            [0, 1, third, 3].into_iter().zip(home(body, view.cluster)).collect()
        } else {
            vec![(self.place.pane, body)]
        };
        for (index, own) in areas {
            view.has_focus = index == self.place.pane && self.overlays.is_empty();
            self.panes[index].draw(own, buffer, &view);
        }
        let count = self.overlays.len();
        for (index, overlay) in self.overlays.iter_mut().enumerate() {
            view.has_focus = index + 1 == count;
            overlay.draw(body, buffer, &view);
        }
    }
}

/// The top and bottom panes take what their lists need, up to a third each.
fn home(area: Rect, cluster: &Cluster) -> [Rect; 4] {
    let height = |lines: usize| Length(lines.min(usize::from(area.height) / 3) as u16);
    let servers = cluster.servers.len().max(3);
    let lanes = servers + usize::from(!cluster.unassigned.is_empty());
    let top = height((cluster.tables.len() + 3).max(lanes * 2 + 4));
    let [top, rows, queues] = Layout::vertical([top, Fill(1), height(servers + 6)]).areas(area);
    let tables = Length((area.width * 2 / 5).clamp(55, 70));
    let [tables, regions] = Layout::horizontal([tables, Fill(1)]).areas(top);
    [tables, regions, rows, queues]
}

fn header(area: Rect, buffer: &mut Buffer, access: Access, target: Option<&Target>, view: &View) {
    let (cluster, theme) = (view.cluster, view.theme);
    let lock = match access {
        _ if view.is_replay => Span::styled("replay of a recording", theme.warning),
        Access::ReadWrite => Span::styled(" WRITABLE ", theme.unlocked),
        _ => Span::styled("read-only", theme.locked),
    };
    let name = super::widgets::cut(view.cluster_name, usize::from(area.width) / 4);
    let name = match target.filter(|target| target.settings.colour.is_some()) {
        Some(target) => Span::styled(format!(" {name} "), theme.of_cluster(&target.settings)),
        None => Span::styled(name, theme.heading),
    };
    let mut parts = vec![Span::styled("spyhop", theme.focus), name, lock];
    if target.is_some_and(Target::is_unverified) {
        parts.push(Span::styled("TLS UNVERIFIED", theme.danger));
    }
    if !view.drafts.is_empty() {
        parts.push(Span::styled(
            format!("{} staged", counted(view.drafts.len(), "row")),
            theme.warning,
        ));
    }
    parts.extend(
        alerts(view).into_iter().map(|alert| Span::styled(format!("! {alert}"), theme.danger)),
    );
    if let Some(version) = cluster.hbase_version() {
        let servers = cluster.servers.values().filter(|server| !server.is_dead).count();
        let regions = cluster.tables.iter().map(|table| table.regions.len()).sum();
        let facts =
            [format!("HBase {version}"), counted(servers, "server"), counted(regions, "region")];
        parts.extend(facts.map(|fact| Span::styled(fact, theme.muted)));
    }
    let help = Line::from(hint(Action::ShowHelp, "help", view).to_vec());
    let parts = parts.into_iter().map(|part| [Span::raw(" "), part, Span::raw(" ")]);
    put_ends(buffer, area, 0, parts, help);
}

fn alerts(view: &View) -> Vec<String> {
    let cluster = view.cluster;
    let count = |test: fn(&Server) -> bool| cluster.servers.values().filter(|s| test(s)).count();
    let mut alerts = Vec::new();
    for (source, failure, since) in [
        ("master", &cluster.status.failure, cluster.status.age(cluster.now)),
        ("hbase:meta", &cluster.catalog.failure, cluster.catalog.age(cluster.now)),
    ] {
        let since = since.map_or(String::new(), |since| format!(" for {}", age(since)));
        alerts.extend(failure.as_ref().map(|failure| match failure.root() {
            Error::NoTicket { .. } => "no Kerberos ticket: run kinit".into(),
            failure if failure.is_refusal() => "not let in: see :doctor".into(),
            _ => format!("no answer from {source}{since}"),
        }));
    }
    alerts.dedup();
    let live = cluster.processes().filter(|(_, server)| !server.is_stale());
    let mut verdicts =
        live.filter_map(|(_, server)| Some((&server.label, server.judge.verdict()?)));
    alerts.extend(verdicts.next().map(|(label, verdict)| match verdicts.count() {
        0 => format!("{label}: {}", verdict.cause.name()),
        others => format!("{} in trouble", counted(others + 1, "server")),
    }));
    let is_unjudged =
        |server: &Server| server.judge.verdict().is_none() && server.queues.is_backed_up();
    for (count, state) in [
        (count(|server| server.is_dead), "dead"),
        (count(|server| server.is_stale() && !server.is_dead), "silent"),
        (count(is_unjudged), "backed up"),
        (cluster.unassigned.len(), "on no server"),
    ] {
        alerts.extend((count > 0).then(|| format!("{count} {state}")));
    }
    alerts
}

fn tabs(current: usize, width: usize, view: &View) -> Line<'static> {
    let tabs = PANES.iter().enumerate().map(|(index, pane)| {
        let style = if index == current { view.theme.cursor } else { view.theme.muted };
        let name =
            if index == current || width >= 76 { format!("{pane:?} ") } else { String::new() };
        Span::styled(format!(" {} {name}", index + 1), style)
    });
    [Span::raw(" ")].into_iter().chain(tabs).collect()
}

pub(super) fn hint(action: Action, label: &str, view: &View) -> [Span<'static>; 2] {
    let key = Span::styled(format!(" {}", view.keymap.key(action)), view.theme.accent);
    [key, Span::styled(format!(" {label} "), view.theme.muted)]
}

fn needs_cluster(binding: &Binding, scope: Scope) -> bool {
    let is_about_cells = scope == Scope::Rows && !binding.scopes.contains(&Scope::Queues);
    is_about_cells || matches!(binding.action, Action::Admin | Action::Browse | Action::Schema)
}

fn footer(notice: Option<&Notice>, scope: Scope, width: usize, view: &View) -> Vec<Line<'static>> {
    // Trouble stays until the next key.
    let is_current = |notice: &&Notice| {
        notice.tone == Tone::Trouble
            || view.now.saturating_duration_since(notice.since) < NOTICE_LIFE
    };
    if let Some(notice) = notice.filter(is_current) {
        let (mark, style) = match notice.tone {
            Tone::Plain => ("", view.theme.good),
            Tone::Trouble => ("! ", view.theme.danger),
        };
        let lines = wrap(&format!("{mark}{}", notice.text), width - 2).into_iter();
        return lines
            .take(MAX_NOTICE_LINES)
            .map(|line| Line::styled(format!(" {line}"), style))
            .collect();
    }
    let offered = BINDINGS
        .iter()
        .filter(|binding| binding.scopes.contains(&scope) && !binding.hint.is_empty())
        .filter(|binding| !(view.is_replay && needs_cluster(binding, scope)));
    let mut hints: Vec<_> =
        offered.map(|binding| hint(binding.action, binding.hint, view)).collect();
    // The last is the way out, so room is made before it.
    while hints.len() > 1 && hints.iter().flatten().map(Span::width).sum::<usize>() > width {
        hints.remove(hints.len() - 2);
    }
    vec![hints.into_iter().flatten().collect()]
}
