//! Writes a report as Markdown, with its plots as lines of block characters.

use unicode_width::UnicodeWidthStr;

use super::document::{Block, Table};
use super::plot::Plot;
use crate::lens::escape_for_terminal;

const PLOT_COLUMNS: usize = 72;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn render(blocks: &[Block]) -> String {
    let render = |block: &Block| match block {
        Block::Heading(level, text) => format!("{} {}\n", "#".repeat(*level), escape(text)),
        Block::Paragraph(text) => escape(text) + "\n",
        Block::Command(line) => code_line(line),
        Block::Table(table) => render_table(table),
        Block::Plot(plot) => render_plot(plot),
    };
    Vec::from_iter(blocks.iter().map(render)).join("\n")
}

/// Escapes whatever CommonMark or GitHub would take for markup or a link inside a line. No line of
/// a report begins with text from the cluster.
fn escape(text: &str) -> String {
    let characters: Vec<_> = escape_for_terminal(text).chars().collect();
    let mut out = String::new();
    for (index, &character) in characters.iter().enumerate() {
        let (before, after) = (&characters[..index], &characters[index + 1..]);
        let is_in_word = before
            .last()
            .zip(after.first())
            .is_some_and(|(a, b)| a.is_alphanumeric() && b.is_alphanumeric());
        let is_markup = match character {
            '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '#' | '$' | '@' => true,
            '_' => !is_in_word,
            ':' => after.starts_with(&['/', '/']),
            '.' => before.ends_with(&['w'; 3]),
            _ => false,
        };
        out.extend(is_markup.then_some('\\'));
        out.push(character);
    }
    out
}

/// An indented line is code whatever it holds, while a fence could be closed by its contents.
fn code_line(text: &str) -> String {
    format!("    {}\n", escape_for_terminal(text).trim_end())
}

fn render_table(Table { headings, rows }: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let rows = rows.iter().map(|row| line(row.iter().map(|cell| escape(cell)).collect()));
    let header = line(headings.iter().map(|heading| escape(heading)).collect());
    format!("{header}|{}\n{}", "---|".repeat(headings.len()), String::from_iter(rows))
}

fn render_plot(plot: &Plot) -> String {
    let columns = plot.column_count(PLOT_COLUMNS);
    let bar = |value: Option<f64>| {
        value.map_or(' ', |value| {
            BARS[(value / plot.peak.max(1.0) * 7.0).round().clamp(0.0, 7.0) as usize]
        })
    };
    let lines = plot.lines.iter().map(|line| {
        (line.label.as_str(), plot.values(line, columns).into_iter().map(bar).collect::<String>())
    });
    let marks: String =
        plot.verdicts(columns).iter().map(|&is_set| if is_set { '^' } else { ' ' }).collect();
    let lines: Vec<_> = lines.chain(marks.contains('^').then_some(("verdict", marks))).collect();
    let width = lines.iter().map(|(label, _)| label.width()).max().unwrap_or(0);
    let lines = lines.iter().map(|(label, bars)| code_line(&format!("{label:width$}  {bars}")));
    format!(
        "{}, from {} to {}. The highest bar is {}.\n\n{}",
        plot.title,
        plot.start.time_of_day(),
        plot.end.time_of_day(),
        plot.unit.format(plot.peak),
        String::from_iter(lines)
    )
}
