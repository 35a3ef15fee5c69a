//! Writes a report as one HTML page, with its plots as SVG. The page loads nothing and has no script.

use super::document::{Block, Table};
use super::plot::Plot;
use crate::lens::escape_for_terminal;

const STYLE: &str = include_str!("report.css");
/// The size of a plot's drawing area, and the room for its labels, in SVG units.
const WIDTH: f64 = 820.0;
const HEIGHT: f64 = 130.0;
const LEFT: f64 = 62.0;
const TOP: f64 = 8.0;
const MAX_COLUMNS: usize = 820;
const TIME_LABELS: u32 = 6;

fn escape(text: &str) -> String {
    html_escape::encode_text(&escape_for_terminal(text)).into_owned()
}

fn element(name: &str, text: &str) -> String {
    format!("<{name}>{}</{name}>", escape(text))
}

pub fn render(blocks: &[Block]) -> String {
    let title = match blocks.first() {
        Some(Block::Heading(_, title)) => element("title", title),
        _ => String::new(),
    };
    let render = |block: &Block| match block {
        Block::Heading(level, text) => element(&format!("h{level}"), text),
        Block::Paragraph(text) => element("p", text),
        Block::Command(line) => element("pre", line),
        Block::Table(table) => render_table(table),
        Block::Plot(plot) => render_plot(plot),
    };
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
{title}
<style>
{STYLE}</style>
</head>
<body>
{}
</body>
</html>
"#,
        Vec::from_iter(blocks.iter().map(render)).join("\n")
    )
}

fn render_table(Table { headings, rows }: &Table) -> String {
    let header = String::from_iter(headings.iter().map(|heading| element("th", heading)));
    let rows = rows.iter().map(|row| {
        format!("<tr>{}</tr>\n", String::from_iter(row.iter().map(|cell| element("td", cell))))
    });
    format!(
        "<div class=\"table\"><table>\n<tr>{header}</tr>\n{}</table></div>",
        String::from_iter(rows)
    )
}

/// Returns a round number that is at least `value`, and whose half is whole.
fn top_of_axis(value: f64) -> f64 {
    let power = 10f64.powf(value.max(1.0).log10().floor());
    let mut tops = [1.0, 2.0, 4.0, 6.0, 8.0, 10.0].into_iter().map(|factor| factor * power);
    tops.find(|&top| top >= value.max(2.0)).unwrap_or(value)
}

fn render_plot(plot: &Plot) -> String {
    let (columns, top) = (plot.column_count(MAX_COLUMNS), top_of_axis(plot.peak));
    let column_width = WIDTH / columns as f64;
    let x = |column: usize| LEFT + column as f64 * column_width;
    let y = |value: f64| TOP + HEIGHT * (1.0 - value / top);

    let verdicts = plot.verdicts(columns).into_iter().enumerate().filter(|&(_, is_set)| is_set);
    let shading: String = verdicts
        .map(|(column, _)| format!("M{:.1} {TOP}H{:.1}v{HEIGHT}H{0:.1}z", x(column), x(column + 1)))
        .collect();
    let mut shapes = format!("<path class=\"verdict\" d=\"{shading}\"/>\n");
    for value in [0.0, top / 2.0, top] {
        let (y, label) = (y(value), plot.unit.format(value));
        shapes += &format!(
            "<path class=\"grid\" d=\"M{LEFT} {y}h{WIDTH}\"/><text x=\"{}\" y=\"{}\" text-anchor=\"end\">{label}</text>\n",
            LEFT - 6.0,
            y + 4.0
        );
    }
    for step in 0..=TIME_LABELS {
        let time = plot.start + plot.end.since(plot.start) * step / TIME_LABELS;
        let x = LEFT
            + column_width / 2.0
            + (WIDTH - column_width) * f64::from(step) / f64::from(TIME_LABELS);
        shapes += &format!(
            "<text x=\"{x:.1}\" y=\"{}\" text-anchor=\"middle\">{}</text>\n",
            TOP + HEIGHT + 17.0,
            time.time_of_day()
        );
    }
    let mut legend = String::new();
    for (index, line) in plot.lines.iter().enumerate() {
        // Each column is a step, and an unknown value leaves a gap.
        let (mut path, mut is_joined) = (String::new(), false);
        for (column, value) in plot.values(line, columns).into_iter().enumerate() {
            if let Some(y) = value.map(y) {
                let start = if is_joined { "V".into() } else { format!("M{:.1} ", x(column)) };
                path += &format!("{start}{y:.1}H{:.1}", x(column + 1));
            }
            is_joined = value.is_some();
        }
        shapes += &format!("<path class=\"line line{index}\" d=\"{path}\"/>\n");
        legend += &format!(
            " <span><svg viewBox=\"0 0 28 8\"><path class=\"line line{index}\" d=\"M0 4h28\"/></svg> {}</span>",
            escape(&line.label)
        );
    }
    if !shading.is_empty() {
        legend += " <span><svg viewBox=\"0 0 28 8\"><path class=\"verdict\" d=\"M0 0h28v8H0z\"/></svg> verdict</span>";
    }
    format!(
        "<figure>\n<figcaption><b>{title}</b>{legend}</figcaption>\n\
         <svg viewBox=\"0 0 {} {}\" role=\"img\" aria-label=\"{title}, at most {}\">\n{shapes}</svg>\n</figure>",
        LEFT + WIDTH + 30.0,
        TOP + HEIGHT + 24.0,
        plot.unit.format(plot.peak),
        title = plot.title,
    )
}
