//! Formats the monitor's readings, and the conditions of servers, as text.

use ratatui::style::Style;
use ratatui::text::Span;

use crate::lens::units::{format_age, or_unknown};
use crate::monitor::{Condition, Reading, Server};
use crate::tui::context::View;
use crate::tui::theme::Theme;

pub fn value(reading: Option<Reading<u64>>) -> Option<u64> {
    reading.map(|reading| reading.value)
}

/// Formats a reading over its limit, such as `6/30`.
pub fn fraction(reading: Option<Reading<u64>>, most: Option<u64>) -> String {
    [value(reading), most].map(|number| or_unknown(number, |number| number.to_string())).join("/")
}

/// Says how old a reading is: `live`, `9 s old`, or `not read`. A view of the past says `fresh`
/// instead of `live`, so that nobody takes it for the present.
pub fn freshness<T>(reading: Option<Reading<T>>, view: &View) -> Span<'static> {
    let (now, theme) = (view.cluster.now, view.theme);
    match reading {
        None => Span::styled("not read", theme.warning),
        Some(reading) if reading.is_live(now) => {
            Span::styled(if view.shows_past { "fresh" } else { "live" }, theme.good)
        }
        Some(reading) => Span::styled(format!("{} old", format_age(reading.age(now))), theme.muted),
    }
}

/// Returns the symbol and the style by which every view marks a server in this condition.
pub fn condition_mark(condition: Condition, theme: &Theme) -> (&'static str, Style) {
    match condition {
        Condition::Dead => ("✗", theme.danger),
        Condition::Silent => ("!", theme.danger),
        Condition::Drained => ("▽", theme.warning),
        Condition::Restarted(_) | Condition::Started(_) => ("↻", theme.warning),
    }
}

/// Says in at most `width` columns how a server differs from a healthy one, as in `▽ drained`. It
/// is empty for a healthy server.
pub fn server_condition(server: &Server, width: usize, view: &View) -> Span<'static> {
    let Some(condition) = server.condition() else { return Span::default() };
    let (mark, style) = condition_mark(condition, view.theme);
    let whole = Span::styled(format!("{mark} {condition}"), style);
    if whole.width() <= width {
        whole
    } else {
        Span::styled(format!("{mark} {}", condition.name()), style)
    }
}
