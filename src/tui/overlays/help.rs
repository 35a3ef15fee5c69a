//! The help overlay, which lists the keys of the current scope and the `:` commands.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};

use crate::tui::actions::{Action, Scope};
use crate::tui::command_line::all_commands;
use crate::tui::context::{Component, Context, View};
use crate::tui::widgets::{EVENT_KINDS, Scroll, centred, draw_lines, draw_panel, fit};

/// What the signs beside the metrics mean.
const SIGNS: [(&str, &str); 9] = [
    ("live", "read in the last two seconds"),
    ("fresh", "live at that time, when frozen or in a replay"),
    ("9 s old", "read so long ago, or cached for up to so long"),
    ("?", "not known, which is not 0"),
    ("probably", "inferred, because the server does not say"),
    ("~", "worked out from the server's settings"),
    ("✗ !", "a server that is dead, or does not answer"),
    ("▽", "a drained server, which gets no regions"),
    ("↻", "a server that has started in the last half hour"),
];

pub struct Help {
    /// The scope that had the keyboard when the help was opened.
    subject: Scope,
    top: usize,
    scroll: Scroll,
}

impl Help {
    pub fn new(subject: Scope) -> Self {
        Self { subject, top: 0, scroll: Scroll::default() }
    }

    fn sections(&self, view: &View) -> Vec<Vec<Line<'static>>> {
        let entry = |keys: &str, help: &'static str| {
            Line::from(vec![
                Span::styled(format!(" {} ", fit(keys, 14)), view.theme.accent),
                help.into(),
            ])
        };
        let title = |title: String| Line::styled(format!(" {title}"), view.theme.heading);
        let keys = |heading, is_general: bool| {
            let actions = view.keymap.actions_in(self.subject).iter().copied();
            let entries = actions
                .filter(|&action| view.keymap.is_in_all_home_panes(action) == is_general)
                .map(|action| entry(&view.keymap.keys(action).join(" "), action.binding().help));
            [title(heading)].into_iter().chain(entries).chain([Line::default()]).collect()
        };
        let commands = all_commands(view.panes)
            .map(|command| entry(&format!(":{}", command.usage), command.help));
        let mut specific: Vec<_> = keys(self.subject.to_string(), false);
        if matches!(self.subject, Scope::Evidence | Scope::Charts)
            || view.panes.iter().any(|pane| pane.scope == self.subject && pane.shows_sources)
        {
            specific.push(title("Signs".into()));
            specific.extend(SIGNS.map(|(sign, meaning)| entry(sign, meaning)));
            specific.extend([Line::default(), title("Marks on a graph".into())]);
            specific.extend(EVENT_KINDS.map(|(mark, name)| entry(mark, name)));
            specific.push(Line::default());
        }
        vec![
            specific,
            keys("Everywhere".into(), true),
            [title("Commands".into())].into_iter().chain(commands).collect(),
        ]
    }
}

impl Component for Help {
    fn scope(&self) -> Scope {
        Scope::Help
    }

    fn handle_action(&mut self, action: Action, _: &mut Context) {
        self.top = self.scroll.step(action, self.top, usize::from(u16::MAX)).unwrap_or(self.top);
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        let sections = self.sections(view);
        let width = sections.iter().flatten().map(Line::width).max().unwrap_or(0) as u16 + 1;
        let columns = match area.width.saturating_sub(2) / width {
            3.. => sections,
            2 => {
                let mut lines = sections.concat();
                let right = lines.split_off(lines.len().div_ceil(2));
                vec![lines, right]
            }
            _ => vec![sections.concat()],
        };
        let len = columns.iter().map(Vec::len).max().unwrap_or(0);
        let window = centred(area, width * columns.len() as u16 + 2, len + 2);
        let more = if len + 2 > window.height.into() { "scroll for more" } else { "" };
        let inside = draw_panel(window, buffer, ["Help", "", more], view);
        let shown = self.scroll.window_from(&mut self.top, len, inside.height.into());
        let areas = Layout::horizontal(vec![Fill(1); columns.len()]).split(inside);
        for (lines, &area) in columns.into_iter().zip(areas.iter()) {
            draw_lines(buffer, area, lines.into_iter().skip(shown.start));
        }
    }
}
