//! The region map: a lane for each server, and a tile for each region.

mod map;
mod metric;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use map::{Cursor, Lane, Map, Order, Strip, hottest, worst};
use metric::{METRICS, Metric};

use crate::client::admin::RegionKey;
use crate::client::admin::TableState;
use crate::client::{Region, ServerAddress, TableName};
use crate::lens::units::{age, compact, counted, or_unknown, size};
use crate::monitor::{Cluster, RegionView};
use crate::tui::actions::{Action, Scope};
use crate::tui::command::Command;
use crate::tui::context::{Component, Context, View};
use crate::tui::overlays::AdminMenu;
use crate::tui::widgets::{
    Scroll, bar, cut, explain, fit, marker, panel, put, put_lines, split_bottom,
};

const LABEL_WIDTH: usize = 23;
/// With more servers than this, the worst come first unless the user says otherwise.
pub(super) const FEW_SERVERS: usize = 12;

#[derive(Default)]
pub struct Regions {
    metric: usize,
    /// Its regions are underlined.
    table: Option<TableName>,
    region: Option<Region>,
    /// The cursor's lane, where it stays if its region goes away.
    server: Option<ServerAddress>,
    /// Until the user comes here, the cursor follows the table's hottest region.
    is_pinned: bool,
    is_order_flipped: bool,
    /// How often the regions in a tile have been halved.
    zoom: u32,
    order: Option<Order>,
    scroll: Scroll,
    /// Columns and strips, as last drawn.
    room: (usize, usize),
}

/// How the tiles are drawn.
struct Shading {
    peak: f64,
    height: usize,
}

impl Regions {
    fn metric(&self) -> &'static Metric {
        &METRICS[self.metric]
    }

    fn is_worst_first(&self, cluster: &Cluster) -> bool {
        (cluster.servers.len() > FEW_SERVERS) != self.is_order_flipped
    }

    /// With the greatest value on it.
    fn map<'a>(&mut self, cluster: &'a Cluster) -> (Map<'a>, Option<f64>) {
        let (metric, is_worst_first) = (self.metric(), self.is_worst_first(cluster));
        self.order.take_if(|order| order.edition != cluster.edition);
        let order = self.order.get_or_insert_with(|| Order::new(cluster, metric, is_worst_first));
        (Map::new(order.lanes(cluster), self.room, self.zoom), order.peak)
    }

    fn cursor(&self, map: &Map) -> Cursor {
        let is_ours = |lane: &Lane| lane.server.map(|(address, _)| address) == self.server.as_ref();
        let lane = map.lanes.iter().position(is_ours).unwrap_or(0);
        let mut regions = map.lanes.get(lane).into_iter().flat_map(|lane| lane.regions);
        let index = regions.position(|view| Some(&view.region) == self.region.as_ref());
        Cursor { lane, tile: index.unwrap_or(0) / map.per_tile }
    }

    fn selected<'a>(&self, map: &Map<'a>, cursor: Cursor) -> Option<&'a RegionView> {
        let regions = map.regions(cursor);
        let chosen = regions.iter().find(|view| Some(&view.region) == self.region.as_ref());
        chosen.or_else(|| worst(regions, self.metric())).map(|view| &**view)
    }

    fn select(&mut self, view: &RegionView) {
        (self.server, self.region) = (view.server.clone(), Some(view.region.clone()));
    }

    fn step(&mut self, action: Action, map: &Map, cursor: Cursor) {
        let (strips, from) = (&map.strips, map.strip_of(cursor));
        let to = match (action, self.scroll.step(action, from, strips.len())) {
            (Action::Left, _) => Cursor { tile: cursor.tile.saturating_sub(1), ..cursor },
            (Action::Right, _) => Cursor { tile: cursor.tile + 1, ..cursor },
            (_, Some(to)) => {
                let column = cursor.tile - strips[from].tiles.start;
                Cursor { lane: strips[to].lane, tile: strips[to].tiles.start + column }
            }
            (_, None) => return,
        };
        self.server = map.lanes[to.lane].server.map(|(address, _)| address.clone());
        self.region = worst(map.regions(to), self.metric()).map(|view| view.region.clone());
    }

    /// The lines of one strip: its tiles, then the marks under them.
    fn strip_lines(
        &self,
        strip: &Strip,
        map: &Map,
        cursor: Cursor,
        shading: &Shading,
        view: &View,
    ) -> Vec<Line<'static>> {
        let (theme, lane) = (view.theme, &map.lanes[strip.lane]);
        let mut labels = lane_labels(lane, view).into_iter().filter(|_| strip.tiles.start == 0);
        // The server's name goes beside the tiles' base, and its totals beside the marks.
        let mut lines = vec![Line::from(" ".repeat(LABEL_WIDTH + 1)); shading.height + 1];
        for (line, label) in lines[shading.height - 1..].iter_mut().zip(&mut labels) {
            let mark = marker(strip.lane == cursor.lane, view);
            *line =
                Line::from(vec![mark, Span::styled(fit(&label.content, LABEL_WIDTH), label.style)]);
        }
        if lane.regions.is_empty() {
            lines[shading.height - 1].push_span(Span::styled("no regions", theme.muted));
        }
        let is_stale = lane.server.is_some_and(|(_, server)| server.is_stale());
        let width = (map.pitch - 1).max(1);
        // One span for each run of a style, as a span for each tile is too slow on a full screen.
        let add_tile = |line: &mut Line<'static>, (glyph, style): (&str, Style)| {
            if line.spans.last().is_none_or(|last| last.style != style) {
                line.push_span(Span::styled(String::new(), style));
            }
            let columns = (0..map.pitch).map(|column| if column < width { glyph } else { " " });
            line.spans
                .last_mut()
                .into_iter()
                .for_each(|last| last.content.to_mut().extend(columns.clone()));
        };
        for index in strip.tiles.clone() {
            let here = Cursor { lane: strip.lane, tile: index };
            let regions = map.regions(here);
            let Some(region) = worst(regions, self.metric()) else { continue };
            let share = (self.metric().of)(region).map(|value| value / shading.peak.max(1e-9));
            for (row, line) in lines[..shading.height].iter_mut().enumerate() {
                let base = |glyph| if row + 1 == shading.height { glyph } else { " " };
                let tile = match share {
                    _ if !region.state.is_open() => (base("◌"), theme.warning),
                    _ if is_stale => (base("×"), theme.danger),
                    // The root keeps small regions apart beside a very hot one.
                    Some(share) => (bar(share.sqrt(), row, shading.height), theme.heat(share)),
                    None => (base("·"), theme.muted),
                };
                add_tile(line, tile);
            }
            let is_of_table =
                regions.iter().any(|own| Some(own.region.table()) == self.table.as_ref());
            let mark = match cursor == here {
                true => ("▲", if view.has_focus { theme.focus } else { theme.heading }),
                false if is_of_table => ("─", theme.accent),
                false => (" ", theme.muted),
            };
            add_tile(&mut lines[shading.height], mark);
        }
        lines
    }
}

fn lane_labels(lane: &Lane, view: &View) -> [Span<'static>; 2] {
    let theme = view.theme;
    let count = counted(lane.regions.len(), "region");
    match lane.server {
        None => [Span::styled("on no server", theme.warning), Span::styled(count, theme.muted)],
        Some((_, server)) if server.is_stale() => [
            Span::styled(server.label.clone(), theme.danger),
            Span::styled(format!("{count}, {}", server.state_name()), theme.danger),
        ],
        Some((_, server)) => {
            let rate = server
                .totals
                .rate
                .map_or(String::new(), |rate| format!("  {}/s", compact(rate.load())));
            [Span::raw(server.label.clone()), Span::styled(count + &rate, theme.muted)]
        }
    }
}

fn describe(region: &RegionView, width: usize, view: &View) -> [Line<'static>; 2] {
    let theme = view.theme;
    let mut state = region.state.name().to_lowercase().replace('_', " ");
    state.extend(
        region.moving_since.map(|since| format!(" for {}", age(view.cluster.now.since(since)))),
    );
    state.extend(region.server.iter().map(|server| format!(" on {}", view.cluster.label(server))));
    let table = format!(" {} ", region.region.table());
    let keys = cut(
        &view.lenses.bounds(&region.region),
        width.saturating_sub(table.len() + state.len() + 1).max(12),
    );
    let figures = [
        format!("{} reads/s", or_unknown(region.rate, |rate| compact(rate.reads.into()))),
        format!(
            "{} filtered/s",
            or_unknown(region.rate.and_then(|rate| rate.filtered), |rate| compact(rate.into()))
        ),
        format!("{} writes/s", or_unknown(region.rate, |rate| compact(rate.writes.into()))),
        or_unknown(region.size(), size),
        or_unknown(region.load, |load| counted(load.files as usize, "file")),
        format!(
            "local {}",
            or_unknown(region.load.and_then(|load| load.locality), |local| format!(
                "{:.0}%",
                local * 100.0
            ))
        ),
        region.region.encoded_name().into(),
    ];
    let state_style = if region.state.is_open() { theme.muted } else { theme.warning };
    [
        Line::from(vec![
            Span::styled(table, theme.heading),
            Span::styled(keys, theme.key),
            Span::styled(format!(" {state}"), state_style),
        ]),
        Line::styled(cut(&format!(" {}", figures.join(" · ")), width), theme.muted),
    ]
}

impl Component for Regions {
    fn scope(&self) -> Scope {
        Scope::Regions
    }

    fn act(&mut self, action: Action, cx: &mut Context) {
        let (map, _) = self.map(cx.cluster);
        let cursor = self.cursor(&map);
        let Some(lane) = map.lanes.get(cursor.lane) else { return };
        self.is_pinned = true;
        match (action, self.selected(&map, cursor), lane.server) {
            (Action::Metric, ..) => {
                (self.metric, self.order) = ((self.metric + 1) % METRICS.len(), None)
            }
            (Action::Sort, ..) => {
                (self.is_order_flipped, self.order) = (!self.is_order_flipped, None)
            }
            (Action::Closer, ..) => self.zoom += u32::from(map.per_tile > 1),
            (Action::Farther, ..) => self.zoom = self.zoom.saturating_sub(1),
            (Action::Browse, Some(view), _) => cx.command(Command::ScanRegion(view.region.clone())),
            (Action::Admin, Some(view), _) => {
                cx.open(AdminMenu::of_region(&view.region, cx.lenses()))
            }
            (Action::Admin, None, Some((server, _))) => cx.open(AdminMenu::of_server(server)),
            (Action::Copy, Some(view), _) => {
                cx.copy("the region's encoded name", view.region.encoded_name().into())
            }
            (Action::ShowQueues, _, Some((server, _))) => {
                cx.command(Command::ShowQueuesOf(server.clone()))
            }
            _ => self.step(action, &map, cursor),
        }
    }

    fn obey(&mut self, command: &Command, cx: &mut Context) {
        match command {
            Command::Preview(table) | Command::ScanTable(table) | Command::TableOpened(table) => {
                (self.table, self.is_pinned) = (Some(table.clone()), false);
            }
            Command::ScanRegion(region) | Command::ShowRegion(region) => {
                (self.table, self.region) = (Some(region.table().clone()), Some(region.clone()));
                self.is_pinned = true;
            }
            Command::ShowRegionsOf(server) => {
                let regions = cx
                    .cluster
                    .servers
                    .get(server)
                    .and_then(|own| hottest(&own.regions, self.metric()));
                (self.server, self.region) =
                    (Some(server.clone()), regions.map(|view| view.region.clone()));
                self.is_pinned = true;
            }
            _ => return self.is_pinned |= command.destination() == Some(Scope::Regions),
        }
        self.cluster_changed(cx);
    }

    fn cluster_changed(&mut self, cx: &mut Context) {
        let cluster = cx.cluster;
        let found = match self.is_pinned {
            true => {
                self.region.as_ref().and_then(|own| cluster.region(own.table(), RegionKey::of(own)))
            }
            false => self
                .table
                .as_ref()
                .and_then(|own| hottest(&cluster.table(own)?.regions, self.metric())),
        };
        found.into_iter().for_each(|view| self.select(view));
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        self.room = (
            usize::from(area.width).saturating_sub(LABEL_WIDTH + 3),
            usize::from(area.height).saturating_sub(4) / 2,
        );
        let ((map, peak), metric) = (self.map(view.cluster), self.metric());
        let mut scale = format!("{}, tallest {}", metric.name, or_unknown(peak, metric.show));
        scale.extend(self.is_worst_first(view.cluster).then_some(", worst first"));
        let mut legend = if map.per_tile > 1 {
            format!("a tile is the worst of {}   ", map.per_tile)
        } else {
            String::new()
        };
        legend.extend(self.table.iter().map(|table| format!("─ marks {table}")));
        let is_any_moving = view
            .cluster
            .tables
            .iter()
            .any(|table| table.in_transition > 0 && table.state != Some(TableState::Disabled));
        legend.extend(is_any_moving.then_some("   ◌ is in transition"));
        let inside = panel(area, buffer, ["2 Regions by server", &scale, &legend], view);
        let Map { lanes, strips, .. } = &map;
        if lanes.is_empty() {
            return explain(inside, buffer, "No server is known yet.", view.theme.muted);
        }
        let [tiles, details] = split_bottom(inside, 2);
        let height = (usize::from(tiles.height) / strips.len()).clamp(2, 8) - 1;
        let shading = Shading { peak: peak.unwrap_or(0.0), height };

        let cursor = self.cursor(&map);
        let shown = self.scroll.window(
            map.strip_of(cursor),
            strips.len(),
            usize::from(tiles.height) / (height + 1),
        );
        let hidden = lanes.len()
            - strips
                .get(shown.clone())
                .and_then(|own| Some(own.last()?.lane + 1 - own[0].lane))
                .unwrap_or(0);
        if hidden > 0 {
            let more = format!(" ↕ {hidden} more ");
            let width = more.chars().count() as u16;
            let corner =
                Rect::new(area.right().saturating_sub(width + 2), area.bottom() - 1, width, 1);
            put(buffer, corner, 0, Span::styled(more, view.theme.accent));
        }
        let lines = strips[shown]
            .iter()
            .flat_map(|strip| self.strip_lines(strip, &map, cursor, &shading, view));
        put_lines(buffer, tiles, lines);
        if let Some(region) = self.selected(&map, cursor) {
            put_lines(buffer, details, describe(region, details.width.into(), view));
        }
    }
}
