//! A table's schema in words.

use bytes::Bytes;
use ratatui::text::{Line, Span};

use crate::client::admin::{FamilySchema, MAIN_SETTINGS, TableSchema};
use crate::lens::readable;
use crate::tui::theme::Theme;
use crate::tui::widgets::wrap;

fn spelled((name, value): (&Bytes, &Bytes)) -> String {
    format!("{}={}", readable(name), readable(value))
}

/// Each family with the main settings that are not at their defaults.
pub fn summary(schema: &TableSchema) -> String {
    let describe = |family: &FamilySchema| {
        let settings = family.effective_settings();
        let unusual = MAIN_SETTINGS.iter().filter_map(|(name, usual)| {
            settings.get_key_value(name.as_bytes()).filter(|(_, value)| value != usual).map(spelled)
        });
        [readable(&family.name)].into_iter().chain(unusual).collect::<Vec<_>>().join(" ")
    };
    let families: Vec<_> = schema.families.iter().map(describe).collect();
    format!("{} {}", if families.len() == 1 { "family" } else { "families" }, families.join(" · "))
}

pub fn in_full(schema: &TableSchema, width: usize, theme: &Theme) -> Vec<Line<'static>> {
    let families = schema
        .families
        .iter()
        .map(|family| (format!("family {}", readable(&family.name)), family.effective_settings()));
    let mut lines = Vec::new();
    for (title, settings) in
        families.chain([(format!("table {}", schema.name), schema.settings.clone())])
    {
        let text = settings.iter().map(spelled).collect::<Vec<_>>().join("  ");
        lines.push(Span::styled(format!(" {title}"), theme.key).into());
        lines.extend(
            wrap(&text, width.saturating_sub(4))
                .into_iter()
                .map(|line| format!("   {}", line.trim_start()).into()),
        );
    }
    lines
}
