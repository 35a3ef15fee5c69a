//! Arranges the whole screen: the header, the panes, the overlays and the bottom lines.

use std::time::Instant;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Modifier;
use ratatui::text::Line;

use super::actions::Action;
use super::app::App;
use super::context::View;
use super::mouse::ClickAreas;
use super::panes::{HOME_PANE_COUNT, calls, queues, rows};
use super::widgets::{draw_line, draw_lines};
use super::{footer, header};
use crate::client::Access;
use crate::monitor::Cluster;

/// On a terminal with fewer columns or lines than this, only "Too small" is drawn.
const MIN_SIZE: (u16, u16) = (30, 8);
/// On a terminal with fewer columns or lines than this, one pane is shown at a time.
const MIN_SIZE_FOR_HOME_SCREEN: (u16, u16) = (110, 30);

impl App {
    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, now: Instant) {
        self.draw_parts(area, buffer, now);
        if self.setup.config.ascii {
            super::ascii::convert_to_ascii(buffer);
        }
    }

    fn draw_parts(&mut self, area: Rect, buffer: &mut Buffer, now: Instant) {
        self.click_areas = ClickAreas::default();
        let mut view = View {
            cluster: &self.cluster,
            cluster_name: &self.setup.cluster_name,
            lenses: &self.setup.config.lenses,
            zone: &self.setup.zone,
            drafts: &self.drafts,
            theme: &self.setup.theme,
            keymap: &self.setup.keymap,
            panes: self.setup.panes,
            sources: self.setup.config.sources,
            operations: &self.operations,
            throttles: self.throttles.count,
            is_replay: self.timeline.is_replay(),
            shows_past: self.timeline.shows_past(),
            is_writable: self.access == Access::ReadWrite,
            now,
            has_focus: false,
            is_zoomed: self.focus.is_zoomed,
        };
        buffer.set_style(area, view.theme.text);
        if area.width < MIN_SIZE.0 || area.height < MIN_SIZE.1 {
            let quit = view.keymap.key(Action::ForceQuit);
            if !self.drafts.is_empty() {
                draw_line(buffer, area, 2, "twice: edits staged");
            }
            draw_line(buffer, area, 0, "Too small");
            return draw_line(buffer, area, 1, format!("{quit} quits"));
        }
        let (min_width, min_height) = MIN_SIZE_FOR_HOME_SCREEN;
        let fits_home_screen = area.width >= min_width && area.height >= min_height;
        let shows_home_screen =
            fits_home_screen && !view.is_zoomed && self.focus.pane < HOME_PANE_COUNT;
        let width = usize::from(area.width);
        let mut lines = self.tasks.lines(width, &view);
        lines.extend(self.timeline.line(width, &view));
        let focused = self.overlays.last().unwrap_or(&self.panes[self.focus.pane]);
        lines.extend(footer::lines(self.status.as_ref(), focused.as_ref(), width, &view));
        let is_first_run = self.setup.target.is_none() && self.setup.first_run_flags.is_some();
        let header = match is_first_run {
            true => vec![Line::styled(" spyhop", view.theme.focus)],
            false => header::lines(self.setup.target.as_ref(), width, &view),
        };
        let [header_height, footer_height] = [(header.len(), 4), (lines.len(), 2)]
            .map(|(lines, part)| Length((lines as u16).min(area.height / part)));
        let [top, tabs, body, bottom] =
            Layout::vertical([header_height, Length(1), Fill(1), footer_height]).areas(area);
        draw_lines(buffer, top, header);
        if !is_first_run {
            self.click_areas.tabs = header::draw_tabs(self.focus.pane, tabs, buffer, &view);
        }
        draw_lines(buffer, bottom, lines);

        self.click_areas.panes = if shows_home_screen {
            let mut panes = [0, 1, 2, 3];
            // A recording has no rows, so Calls takes the place of Rows unless Rows has the focus.
            if let (Some(rows), Some(calls)) =
                (self.pane_index(rows::SCOPE), self.pane_index(calls::SCOPE))
                && view.is_replay
                && self.focus.pane != rows
            {
                panes = panes.map(|pane| if pane == rows { calls } else { pane });
            }
            panes.into_iter().zip(home_screen_areas(body, view.cluster)).collect()
        } else {
            vec![(self.focus.pane, body)]
        };
        for &(index, pane_area) in &self.click_areas.panes {
            view.has_focus = index == self.focus.pane && self.overlays.is_empty();
            self.panes[index].draw(pane_area, buffer, &view);
        }
        let count = self.overlays.len();
        for (index, overlay) in self.overlays.iter_mut().enumerate() {
            view.has_focus = index + 1 == count;
            // What lies behind an overlay is dimmed, so that the overlay stands out.
            buffer.set_style(body, view.theme.muted.remove_modifier(Modifier::BOLD));
            overlay.draw(body, buffer, &view);
        }
    }
}

/// Returns the areas of the Tables, Regions, Rows and Queues panes. The top and bottom panes take
/// what their lists need, up to a third of the height each. On a tall terminal they also get room
/// for taller tiles and for a graph.
fn home_screen_areas(area: Rect, cluster: &Cluster) -> [Rect; 4] {
    let third = usize::from(area.height) / 3;
    let servers = cluster.servers.len().max(3);
    let server_rows = servers + usize::from(!cluster.unassigned.is_empty());
    let roomy_or_plain =
        |roomy: usize, plain: usize| if roomy <= third { roomy } else { plain.min(third) };
    let map = roomy_or_plain(server_rows * 3 + 4, server_rows * 2 + 4);
    let top = map.max(cluster.tables.len() + 3).min(third);
    let queues = roomy_or_plain(servers + 6 + queues::MIN_CHART_HEIGHT, servers + 6);
    let [top, rows, queues] =
        Layout::vertical([Length(top as u16), Fill(1), Length(queues as u16)]).areas(area);
    let tables = Length((area.width * 2 / 5).clamp(56, 70));
    let [tables, regions] = Layout::horizontal([tables, Fill(1)]).areas(top);
    [tables, regions, rows, queues]
}
