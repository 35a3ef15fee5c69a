//! The keys and commands.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};

use crate::tui::actions::{Action, BINDINGS, Binding, Scope};
use crate::tui::command_line::TYPED;
use crate::tui::context::{Component, Context, View};
use crate::tui::widgets::{Scroll, centred, fit, panel, put_lines};

const SOURCES: [(&str, &str); 5] = [
    ("live page", "the server's status page, just read"),
    ("live calls", "its list of running calls, just read"),
    ("4 s jmx", "its metrics, at most that old"),
    ("by rates", "a scan's region, inferred from read rates"),
    ("?", "not known, which is not 0"),
];

pub struct Help {
    /// What had the keyboard when help was asked for.
    about: Scope,
    top: usize,
    scroll: Scroll,
}

impl Help {
    pub fn new(about: Scope) -> Self {
        Self { about, top: 0, scroll: Scroll::default() }
    }

    fn sections(&self, view: &View) -> Vec<Vec<Line<'static>>> {
        let entry = |keys: &str, help: &'static str| {
            Line::from(vec![
                Span::styled(format!(" {}", fit(keys, 14)), view.theme.accent),
                help.into(),
            ])
        };
        let title = |title: String| Line::styled(format!(" {title}"), view.theme.heading);
        let keys = |heading, is_general: bool| {
            let is_listed = |binding: &&Binding| {
                let is_shared = [Scope::Tables, Scope::Rows, Scope::Queues]
                    .iter()
                    .all(|pane| binding.scopes.contains(pane));
                binding.scopes.contains(&self.about) && is_shared == is_general
            };
            let entries = BINDINGS.iter().filter(is_listed);
            let entries = entries
                .map(|binding| entry(&view.keymap.keys(binding.action).join(" "), binding.help));
            [title(heading)].into_iter().chain(entries).chain([Line::default()]).collect()
        };
        let commands = TYPED.iter().map(|(usage, help, _)| entry(&format!(":{usage}"), help));
        let mut own: Vec<_> = keys(format!("{:?}", self.about), false);
        if matches!(
            self.about,
            Scope::Queues | Scope::Calls | Scope::Evidence | Scope::Charts | Scope::Health
        ) {
            own.push(title("Where a figure is from".into()));
            own.extend(SOURCES.map(|(label, meaning)| entry(label, meaning)));
            own.push(Line::default());
        }
        vec![
            own,
            keys("Everywhere".into(), true),
            [title("Commands".into())].into_iter().chain(commands).collect(),
        ]
    }
}

impl Component for Help {
    fn scope(&self) -> Scope {
        Scope::Help
    }

    fn act(&mut self, action: Action, _: &mut Context) {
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
        let own = centred(area, width * columns.len() as u16 + 2, len + 2);
        let more = if len + 2 > own.height.into() { "scroll for more" } else { "" };
        let inside = panel(own, buffer, ["Help", "", more], view);
        let shown = self.scroll.window_from(&mut self.top, len, inside.height.into());
        let areas = Layout::horizontal(vec![Fill(1); columns.len()]).split(inside);
        for (lines, &area) in columns.into_iter().zip(areas.iter()) {
            put_lines(buffer, area, lines.into_iter().skip(shown.start));
        }
    }
}
