//! A terminal's screen as SVG. Lines and blocks are drawn as shapes, so they join in any font.

use vt100::{Cell, Color, Screen};

const WIDTH: f32 = 9.0;
const HEIGHT: f32 = 19.0;
const MARGIN: f32 = 14.0;
const BACKGROUND: &str = "#10161f";
const FOREGROUND: &str = "#d5dde7";
const ANSI: [&str; 8] =
    ["#10161f", "#ff7570", "#7fd494", "#f0c261", "#74aefc", "#c9a6f5", "#5fd0dd", "#d5dde7"];

fn colour(colour: Color, default: &str) -> String {
    match colour {
        Color::Default => default.into(),
        Color::Idx(index) => ANSI[usize::from(index % 8)].into(),
        Color::Rgb(red, green, blue) => format!("#{red:02x}{green:02x}{blue:02x}"),
    }
}

/// The outline of a character within its cell, and whether it is filled or stroked.
fn shape(symbol: char) -> Option<(String, bool)> {
    let (x, y) = (WIDTH / 2.0, HEIGHT / 2.0);
    let corner = |across: f32, down: f32| {
        let (edge_x, edge_y) = (x + across * x, y + down * y);
        format!("m{edge_x} {y}q{} 0 {0} {}v{}", -across * x, down * x, edge_y - y - down * x)
    };
    Some(match symbol {
        '▁'..='█' => {
            let height = (symbol as u32 - '▀' as u32) as f32 * HEIGHT / 8.0;
            (format!("m0 {HEIGHT}v-{height}h{WIDTH}v{height}z"), true)
        }
        '▌' => (format!("h{x}v{HEIGHT}h-{x}z"), true),
        '■' => (format!("m1 5h{0}v9h-{0}z", WIDTH - 2.0), true),
        '─' => (format!("m0 {y}h{WIDTH}"), false),
        '│' => (format!("m{x} 0v{HEIGHT}"), false),
        '├' => (format!("m{x} 0v{HEIGHT}m0 -{y}h{x}"), false),
        '╭' => (corner(1.0, 1.0), false),
        '╮' => (corner(-1.0, 1.0), false),
        '╰' => (corner(1.0, -1.0), false),
        '╯' => (corner(-1.0, -1.0), false),
        _ => return None,
    })
}

/// What shares one SVG element: a line, a colour, dimness, boldness and a way of painting.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Layer {
    Background(String),
    Filled(String, bool),
    Stroked(String, bool),
    Text(u16, String, bool, bool),
}

/// Path data or text, and the column at which that text would go on.
type Layers = std::collections::BTreeMap<Layer, (String, Option<u16>)>;

fn add(layers: &mut Layers, row: u16, column: u16, cell: &Cell, page: &str) {
    if cell.is_wide_continuation() {
        return;
    }
    let (x, y) = (MARGIN + f32::from(column) * WIDTH, MARGIN + f32::from(row) * HEIGHT);
    let mut colours = (colour(cell.fgcolor(), FOREGROUND), colour(cell.bgcolor(), BACKGROUND));
    if cell.inverse() {
        colours = (colours.1, colours.0);
    }
    let (ink, paper) = colours;
    if paper != page {
        let width = if cell.is_wide() { WIDTH * 2.0 } else { WIDTH };
        layers.entry(Layer::Background(paper)).or_default().0 +=
            &format!("M{x} {y}h{width}v{HEIGHT}h-{width}z");
    }
    let Some(symbol) = cell.contents().chars().next().filter(|&symbol| symbol != ' ') else {
        return;
    };
    match shape(symbol) {
        Some((outline, is_filled)) => {
            let layer = if is_filled { Layer::Filled } else { Layer::Stroked };
            layers.entry(layer(ink, cell.dim())).or_default().0 += &format!("M{x} {y}{outline}");
        }
        None => {
            let (text, next) =
                layers.entry(Layer::Text(row, ink, cell.dim(), cell.bold())).or_default();
            // Each word is placed on its own: not every viewer takes a position for each letter.
            if next.replace(column + 1) != Some(column) {
                *text += &format!("</tspan><tspan x='{x}'>");
            }
            *text += &escaped(&symbol.to_string());
        }
    }
}

fn page_colour(screen: &Screen) -> String {
    colour(screen.cell(0, 0).map_or(Color::Default, Cell::bgcolor), BACKGROUND)
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn elements(screen: &Screen) -> String {
    let (rows, columns) = (screen.size().0.get(), screen.size().1.get());
    let (mut layers, page) = (Layers::new(), page_colour(screen));
    for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
        screen
            .cell(row, column)
            .into_iter()
            .for_each(|cell| add(&mut layers, row, column, cell, &page));
    }
    let opacity = |is_dim| if is_dim { " opacity='.55'" } else { "" };
    let elements = layers.into_iter().map(|(layer, (data, _))| match layer {
        Layer::Background(paper) => format!("<path fill='{paper}' d='{data}'/>\n"),
        Layer::Filled(ink, dim) => format!("<path fill='{ink}'{} d='{data}'/>\n", opacity(dim)),
        Layer::Stroked(ink, dim) => {
            format!("<path fill='none' stroke='{ink}'{} d='{data}'/>\n", opacity(dim))
        }
        Layer::Text(row, ink, dim, bold) => {
            let (y, weight) =
                (MARGIN + f32::from(row) * HEIGHT + 14.5, if bold { 700 } else { 400 });
            let text = data.trim_start_matches("</tspan>");
            format!(
                "<text y='{y}' fill='{ink}' font-weight='{weight}'{}>{text}</tspan></text>\n",
                opacity(dim)
            )
        }
    });
    elements.collect()
}

/// The description is the screen as text, for screen readers and for the test against drift.
fn picture(described: &Screen, body: &str) -> String {
    let (rows, columns) = (described.size().0.get(), described.size().1.get());
    let (width, height) =
        (f32::from(columns) * WIDTH + MARGIN * 2.0, f32::from(rows) * HEIGHT + MARGIN * 2.0);
    let text = escaped(&described.rows(0, columns).collect::<Vec<_>>().join("\n"));
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' font-size='15' \
         font-family='DejaVu Sans Mono, Menlo, Consolas, monospace'>\n<desc>{text}</desc>\n\
         <rect width='100%' height='100%' rx='10' fill='{}'/>\n{body}</svg>\n",
        page_colour(described)
    )
}

pub fn draw(screen: &Screen) -> String {
    picture(screen, &elements(screen))
}

/// Each screen with its seconds on show. A viewer that cannot animate shows the one at `still`.
pub fn animate(frames: &[(Screen, f32)], still: usize) -> String {
    let (all, mut from) = (frames.iter().map(|frame| frame.1).sum::<f32>(), 0.0);
    let groups = frames.iter().enumerate().map(|(index, (screen, seconds))| {
        let [start, end] = [from / all, ((from + seconds) / all).min(1.0)];
        from += seconds;
        format!(
            "<g display='{}'><animate attributeName='display' values='none;inline;none' \
             calcMode='discrete' keyTimes='0;{start:.4};{end:.4}' dur='{all}s' repeatCount='indefinite'/>\n{}</g>\n",
            if index == still { "inline" } else { "none" },
            elements(screen)
        )
    });
    picture(&frames[still].0, &groups.collect::<String>())
}
