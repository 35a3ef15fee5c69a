//! One table's keys against time.

use std::collections::VecDeque;
use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::client::{Region, TableName};
use crate::lens::units::{counted, or_unknown};
use crate::monitor::heat::{Column, Measure};
use crate::monitor::{Cluster, Moment};
use crate::tui::actions::{Action, Scope};
use crate::tui::command::Command;
use crate::tui::context::{Component, Context, View};
use crate::tui::overlays::AdminMenu;
use crate::tui::widgets::{Scroll, cut, explain, fit, marker, panel, put, put_lines, split_bottom};

const SHADES: [&str; 5] = ["·", "░", "▒", "▓", "█"];
const LABEL_WIDTH: usize = 16;
const MAX_SPOT_WIDTH: usize = 4;
const MAX_BAND_HEIGHT: usize = 3;

#[derive(Default)]
pub struct Heat {
    table: Option<TableName>,
    measure: Measure,
    /// The cursor. Without a key it rests on the hottest band, and without a time on the newest.
    key: Option<Vec<u8>>,
    time: Option<Moment>,
    /// How often the regions in a band have been halved, from as many as make the table fit.
    zoom: u32,
    bands_in_view: usize,
    bands: Scroll,
    times: Scroll,
}

/// A table's history, with its newest regions gathered into bands.
struct Grid<'a> {
    columns: &'a VecDeque<Column>,
    regions: &'a [Region],
    per_band: usize,
    measure: Measure,
}

impl Grid<'_> {
    fn bands(&self) -> usize {
        self.regions.len().div_ceil(self.per_band)
    }

    fn start(&self, band: usize) -> Option<&[u8]> {
        self.regions.get(band * self.per_band).map(|region| region.keys().start())
    }

    fn spot(&self, band: usize, column: usize) -> Option<(&Region, f64)> {
        self.columns[column].hottest(self.start(band)?, self.start(band + 1), self.measure)
    }

    fn value(&self, band: usize, column: usize) -> Option<f64> {
        self.spot(band, column).map(|(_, value)| value)
    }
}

impl Heat {
    fn grid<'a>(&self, cluster: &'a Cluster) -> Option<Grid<'a>> {
        let columns = cluster.heat.columns(self.table.as_ref()?)?;
        let regions = &columns.back().filter(|newest| !newest.regions.is_empty())?.regions;
        let per_band = regions.len().div_ceil(self.bands_in_view.max(1)).div_ceil(1 << self.zoom);
        Some(Grid { columns, regions, per_band, measure: self.measure })
    }

    /// Its band and its column.
    fn cursor(&self, grid: &Grid) -> (usize, usize) {
        let column = grid
            .columns
            .partition_point(|own| self.time.is_none_or(|time| own.at <= time))
            .saturating_sub(1);
        let hottest = || {
            grid.columns[column]
                .hottest(&[], None, grid.measure)
                .map(|(region, _)| region.keys().start())
        };
        let key = self.key.as_deref().or_else(hottest).unwrap_or_default();
        (
            grid.regions.partition_point(|own| own.keys().start() <= key).saturating_sub(1)
                / grid.per_band,
            column,
        )
    }

    fn turn_table(&self, is_next: bool, cx: &mut Context) {
        let tables = &cx.cluster.tables;
        let at =
            tables.iter().position(|table| Some(&table.name) == self.table.as_ref()).unwrap_or(0);
        let to = (at + if is_next { 1 } else { tables.len().saturating_sub(1) })
            .checked_rem(tables.len());
        to.into_iter().for_each(|to| cx.command(Command::Preview(tables[to].name.clone())));
    }

    fn describe(&self, grid: &Grid, (band, column): (usize, usize), view: &View) -> Line<'static> {
        let spot = grid.spot(band, column);
        let value = or_unknown(spot, |(_, value)| self.measure.unit().show(value));
        let keys = spot.map_or(String::new(), |(region, _)| view.lenses.bounds(region));
        let among = if grid.per_band > 1 {
            format!(", the hottest of {}", counted(grid.per_band, "region"))
        } else {
            String::new()
        };
        Line::from(vec![
            Span::styled(
                format!(" {} UTC  ", grid.columns[column].at.time_of_day()),
                view.theme.muted,
            ),
            Span::styled(format!("{} {value}  ", self.measure.name()), view.theme.heading),
            Span::styled(keys, view.theme.key),
            Span::styled(among, view.theme.muted),
        ])
    }
}

fn axis(grid: &Grid, times: &Range<usize>, spot_width: usize, view: &View) -> Line<'static> {
    let step = 14usize.div_ceil(spot_width);
    let labels = times.clone().step_by(step).map(|column| {
        fit(&format!("╵{}", grid.columns[column].at.time_of_day()), step * spot_width)
    });
    Line::styled(" ".repeat(LABEL_WIDTH + 2) + &labels.collect::<String>(), view.theme.muted)
}

impl Component for Heat {
    fn scope(&self) -> Scope {
        Scope::Heat
    }

    fn act(&mut self, action: Action, cx: &mut Context) {
        match action {
            Action::Metric => return self.measure = self.measure.next(),
            Action::NextTable | Action::PreviousTable => {
                return self.turn_table(action == Action::NextTable, cx);
            }
            _ => {}
        }
        let Some(grid) = self.grid(cx.cluster) else { return };
        let (band, column) = self.cursor(&grid);
        let region = grid
            .spot(band, column)
            .map_or(&grid.regions[band * grid.per_band], |(region, _)| region);
        match (action, self.bands.step(action, band, grid.bands())) {
            (_, Some(to)) => return self.key = grid.start(to).map(Vec::from),
            (Action::Left, _) => self.time = Some(grid.columns[column.saturating_sub(1)].at),
            (Action::Right, _) => {
                self.time = grid.columns.get(column + 2).map(|_| grid.columns[column + 1].at)
            }
            (Action::Closer, _) => self.zoom += u32::from(grid.per_band > 1),
            (Action::Farther, _) => self.zoom = self.zoom.saturating_sub(1),
            (Action::Browse, _) => cx.command(Command::ScanRegion(region.clone())),
            (Action::Admin, _) => cx.open(AdminMenu::of_region(region, cx.lenses())),
            _ => return,
        }
        self.key = Some(region.keys().start().into());
    }

    fn obey(&mut self, command: &Command, _: &mut Context) {
        let table = match command {
            Command::Preview(table)
            | Command::ScanTable(table)
            | Command::TableOpened(table)
            | Command::ShowHeatOf(table) => table,
            Command::ScanRegion(region) | Command::ShowRegion(region) => region.table(),
            _ => return,
        };
        if self.table.as_ref() != Some(table) {
            *self = Self { table: Some(table.clone()), measure: self.measure, ..Self::default() };
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        let theme = view.theme;
        self.bands_in_view = usize::from(area.height).saturating_sub(4);
        let Some(grid) = self.grid(view.cluster) else {
            let inside = panel(area, buffer, ["7 Heat", "", ""], view);
            return explain(
                inside,
                buffer,
                "The map fills in once a table is chosen and its servers have reported.",
                theme.muted,
            );
        };
        let room = usize::from(area.width).saturating_sub(LABEL_WIDTH + 5);
        let spot_width = (room / grid.columns.len()).clamp(1, MAX_SPOT_WIDTH);
        let band_height = (self.bands_in_view / grid.bands()).clamp(1, MAX_BAND_HEIGHT);
        let cursor = self.cursor(&grid);
        let bands = self.bands.window(cursor.0, grid.bands(), self.bands_in_view / band_height);
        let times = self.times.window(cursor.1, grid.columns.len(), room / spot_width);
        let values: Vec<Vec<_>> = bands
            .clone()
            .map(|band| times.clone().map(|column| grid.value(band, column)).collect())
            .collect();
        let peak = values.iter().flatten().flatten().copied().reduce(f64::max);

        let detail = format!("{}  {}", grid.regions[0].table(), self.measure.name());
        let legend = format!(
            "{} from 0 to {}; blank is unknown",
            SHADES.concat(),
            or_unknown(peak, |peak| self.measure.unit().show(peak))
        );
        let [map, below] = split_bottom(panel(area, buffer, ["7 Heat", &detail, &legend], view), 1);
        let mut lines = Vec::new();
        for (band, values) in bands.zip(values) {
            let start = grid.start(band).filter(|key| !key.is_empty());
            let label = start.map_or("(start)".into(), |key| {
                self.table
                    .iter()
                    .map(|table| view.lenses.of(table).show_key(key))
                    .collect::<String>()
            });
            for row in 0..band_height {
                let label =
                    fit(&cut(if row == 0 { &label } else { "" }, LABEL_WIDTH), LABEL_WIDTH + 1);
                let mut line = Line::from(vec![
                    marker(band == cursor.0, view),
                    Span::styled(label, theme.key),
                ]);
                line.extend(times.clone().zip(&values).map(|(column, value)| {
                    let share = value.map(|value| value / peak.unwrap_or(0.0).max(1e-9));
                    let (glyph, style) = match share {
                        _ if (band, column) == cursor => ("◆", theme.focus),
                        None => (" ", theme.muted),
                        Some(0.0) => (SHADES[0], theme.border),
                        // The root keeps warm keys apart beside a very hot one.
                        Some(share) => (
                            SHADES[((share.sqrt() * 4.0).ceil() as usize).min(4)],
                            theme.heat(share),
                        ),
                    };
                    Span::styled(glyph.repeat(spot_width), style)
                }));
                lines.push(line);
            }
        }
        lines.push(axis(&grid, &times, spot_width, view));
        put_lines(buffer, map, lines);
        put(buffer, below, 0, self.describe(&grid, cursor, view));
    }
}
