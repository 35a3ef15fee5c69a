//! One line of typing that becomes a command.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::Span;

use crate::tui::actions::{Action, Scope};
use crate::tui::command::Command;
use crate::tui::context::{Component, Context, Typing, View};
use crate::tui::widgets::{Field, cut, panel, put, shared_start, split_bottom, wrap};

type Parser = Box<dyn Fn(&str) -> Result<Command, String>>;

pub struct Prompt {
    title: String,
    field: Field,
    parse: Parser,
    /// Whole lines that could be typed.
    suggestions: Vec<String>,
    advice: String,
    mistake: Option<String>,
}

impl Prompt {
    pub fn new(
        title: &str,
        text: &str,
        parse: impl Fn(&str) -> Result<Command, String> + 'static,
    ) -> Self {
        let (field, parse) = (Field::line(text), Box::new(parse));
        Self {
            title: title.into(),
            field,
            parse,
            suggestions: Vec::new(),
            advice: String::new(),
            mistake: None,
        }
    }

    pub fn completing(self, suggestions: Vec<String>) -> Self {
        Self { suggestions, ..self }
    }

    pub fn advising(self, advice: impl Into<String>) -> Self {
        Self { advice: advice.into(), ..self }
    }

    /// Those that end with the word that is being typed.
    fn matches(&self) -> Vec<&str> {
        let text = self.field.text();
        let spaces = |line: &str| line.matches(' ').count();
        let fits =
            |line: &&str| line.starts_with(&text) && spaces(line.trim_end()) == spaces(&text);
        self.suggestions.iter().map(String::as_str).filter(fits).collect()
    }
}

impl Component for Prompt {
    fn scope(&self) -> Scope {
        Scope::Prompt
    }

    fn act(&mut self, action: Action, cx: &mut Context) {
        if action == Action::Complete {
            if let Some(shared) = shared_start(self.matches()) {
                self.field = Field::line(shared);
            }
            return;
        }
        match (self.parse)(&self.field.text()) {
            Ok(command) => {
                cx.close();
                cx.command(command);
            }
            Err(_) if self.field.text().is_empty() => cx.close(),
            Err(mistake) => self.mistake = Some(mistake),
        }
    }

    fn type_in(&mut self, typing: Typing) {
        self.field.type_in(typing);
        self.mistake = self.field.refusal.as_ref().map(|refusal| format!("That is {refusal}"));
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        let width = usize::from(area.width).saturating_sub(4);
        let (remarks, style) = match &self.mistake {
            Some(mistake) => (wrap(&format!("! {mistake}"), width), view.theme.danger),
            None if !self.advice.is_empty() => (wrap(&self.advice, width), view.theme.muted),
            None => {
                let words =
                    self.matches().into_iter().filter_map(|line| line.split_whitespace().last());
                let words = cut(&words.take(width).collect::<Vec<_>>().join("  "), width);
                (Vec::from_iter((!words.is_empty()).then_some(words)), view.theme.muted)
            }
        };
        let typed_lines = (self.field.text().len() / width.max(1) + 1).min(4);
        let [_, own] = split_bottom(area, typed_lines + remarks.len() + 2);
        let inside = panel(own, buffer, [&self.title, "", ""], view).inner(Margin::new(1, 0));
        let [field, below] = split_bottom(inside, remarks.len());
        self.field.draw(field, buffer, true);
        remarks
            .into_iter()
            .enumerate()
            .for_each(|(row, line)| put(buffer, below, row, Span::styled(line, style)));
    }
}
