//! Typing a cell: its row, its column and its value.

mod outside;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::Span;

use super::{Prompt, SelectedCell};
use crate::edit::{self, Draft, Edit, Seen, Step};
use crate::lens::units::{counted, size};
use crate::lens::{Column, Lens, Lenses, parse_key};
use crate::tui::actions::{Action, Scope};
use crate::tui::command::Command;
use crate::tui::command_line;
use crate::tui::context::{Component, Context, Typing, View};
use crate::tui::job::{Reply, Slot, off_thread};
use crate::tui::widgets::{
    Field, centred, cut, explain, panel, put, put_lines, split_bottom, wrap,
};

const LABELS: [&str; 3] = ["row", "column", "value"];
const ROW: usize = 0;
const COLUMN: usize = 1;
const VALUE: usize = 2;
/// A longer value is held as it is, since each key would take too long over it.
const MAX_TYPED_LEN: usize = 64 << 10;
/// The most characters that a lens spells one byte with.
const MAX_SPELLING: usize = 8;

/// A field, and what is wrong with it.
type Mistake = (usize, String);

enum Arrival {
    Bytes(Vec<u8>),
    /// Text in the lens's notation.
    Spelled(Vec<u8>),
}

pub struct Editor {
    origin: SelectedCell,
    fields: [Field; 3],
    /// Stands in for the value's field.
    held: Option<Vec<u8>>,
    /// The value last put into the field, which a change of lens spells anew.
    given: Option<Vec<u8>>,
    current: usize,
    lens: Lens,
    /// The origin is a staged put, and what this stages takes its place.
    is_restaging: bool,
    arriving: Slot<std::io::Result<Arrival>>,
}

impl Editor {
    fn new(origin: SelectedCell, column: &str, current: usize, lenses: &Lenses) -> Self {
        let key = if origin.key.is_empty() {
            String::new()
        } else {
            lenses.of(&origin.table).show_key(&origin.key)
        };
        let fields = [Field::line(&key), Field::line(column), Field::empty_paragraph()];
        let (held, given, is_restaging, arriving) = Default::default();
        Self { origin, fields, held, given, current, lens: Lens::Text, is_restaging, arriving }
    }

    /// Starts from what is staged for the cell, if anything is.
    pub fn changing(origin: SelectedCell, column: Column, lens: Lens, cx: &Context) -> Self {
        let staged =
            cx.drafts.get(&origin.table, &origin.key).and_then(|draft| draft.edit_of(&column));
        let value = match staged.map(|edit| &edit.step) {
            Some(Step::Put { value, .. }) => Some(value.clone()),
            _ => origin.value().map(Vec::from),
        };
        let mut editor =
            Self { lens, ..Self::new(origin, &column.to_string(), VALUE, cx.lenses()) };
        value.into_iter().for_each(|value| editor.set_value(value));
        editor
    }

    /// Starts from the selected row and family.
    pub fn adding(origin: SelectedCell, cx: &Context) -> Self {
        let family =
            origin.column.as_ref().map(|(column, _)| Column::new(&column.family, b"").to_string());
        let current = if origin.key.is_empty() { ROW } else { COLUMN };
        Self::new(origin, &family.unwrap_or_default(), current, cx.lenses())
    }

    /// The draft's put to this column, or else its first.
    pub fn restaging(draft: &Draft, column: Option<&Column>, cx: &Context) -> Option<Self> {
        let (column, edit) = draft.edits.iter().find_map(|edit| match &edit.step {
            Step::Put { column: own, .. } if column.is_none_or(|column| column == own) => {
                Some((own.clone(), edit))
            }
            _ => None,
        })?;
        let lens = edit.lens.unwrap_or(Lens::Text);
        let version = edit.seen.values.get(&column).map(|seen| (0, seen.clone()));
        let origin = SelectedCell {
            table: draft.table.clone(),
            key: draft.key.clone(),
            column: Some((column.clone(), lens)),
            version,
            row: None,
            guesses: Default::default(),
        };
        Some(Self { is_restaging: true, ..Self::changing(origin, column, lens, cx) })
    }

    fn set_value(&mut self, value: Vec<u8>) {
        let spelled = [self.lens, Lens::Text]
            .into_iter()
            .filter(|_| value.len() <= MAX_TYPED_LEN)
            .find_map(|lens| Some((lens, Field::paragraph(&lens.spell(&value)?).ok()?)));
        match spelled {
            Some((lens, field)) => {
                (self.lens, self.fields[VALUE], self.held, self.given) =
                    (lens, field, None, Some(value))
            }
            None => (self.fields[VALUE], self.held) = (Field::empty_paragraph(), Some(value)),
        }
    }

    fn place(&self, lenses: &Lenses) -> Result<(Vec<u8>, Column), Mistake> {
        if let Some(refusal) = &self.fields[self.current].refusal {
            return Err((self.current, format!("that would be {refusal}")));
        }
        let key =
            parse_key(&self.fields[ROW].text(), lenses.of(&self.origin.table).key.as_ref(), false);
        let key = match key.map_err(|mistake| (ROW, mistake))? {
            key if key.bytes.is_empty() => return Err((ROW, "type a key".into())),
            key if key.is_unsalted => {
                return Err((ROW, "give its salt, as in {#3/…} or \\x03…".into()));
            }
            key if key.is_partial && key.bytes != self.origin.key => {
                return Err((ROW, "give every part of the key".into()));
            }
            key => key.bytes,
        };
        Ok((key, self.fields[COLUMN].text().parse().map_err(|mistake| (COLUMN, mistake))?))
    }

    fn typed(&self) -> Result<Vec<u8>, Mistake> {
        self.lens.parse(&self.fields[VALUE].text()).map_err(|error| (VALUE, error.to_string()))
    }

    fn value(&self) -> Result<Vec<u8>, Mistake> {
        self.held.clone().map_or_else(|| self.typed(), Ok)
    }

    /// A value that was given is spelled anew; what the user has typed is read the new way.
    fn next_lens(&mut self) {
        let given = self
            .value()
            .ok()
            .filter(|value| self.held.is_some() || Some(value) == self.given.as_ref());
        self.lens = self.lens.next(given.as_deref());
        given.into_iter().for_each(|given| self.set_value(given));
    }

    /// On leaving the column's field, an empty value takes the lens that the column is read through.
    fn move_to(&mut self, field: usize, lenses: &Lenses) {
        if let (COLUMN, Ok((_, column)), true) =
            (self.current, self.place(lenses), self.fields[VALUE].text().is_empty())
        {
            let shown = self.origin.column.as_ref().filter(|own| own.0 == column).map(|own| own.1);
            let known = lenses.of(&self.origin.table).known(&column, &self.origin.guesses);
            self.lens = known.or(shown).unwrap_or(self.lens);
        }
        self.current = field % LABELS.len();
    }

    fn stage(&mut self, cx: &mut Context) {
        let ((key, column), value) =
            match self.place(cx.lenses()).and_then(|place| Ok((place, self.value()?))) {
                Err((field, _)) if field <= self.current => return self.current = field,
                _ if self.current != VALUE => return self.move_to(self.current + 1, cx.lenses()),
                Err(_) => return,
                Ok(change) => change,
            };
        let origin = &self.origin;
        let seen = if key == origin.key {
            origin.seen(&edit::Scope::Column(column.clone()))
        } else {
            Seen::column(&column, None)
        };
        if self.is_restaging {
            cx.drafts.remove(&origin.table, &origin.key, origin.column.as_ref().map(|own| &own.0));
        }
        let edit = Edit {
            step: Step::Put { column, value, timestamp: None },
            seen,
            lens: Some(self.lens),
        };
        cx.close();
        cx.stage(vec![Draft::of(&origin.table, &key, edit)]);
    }

    /// Text goes to the editor as it is, and anything else in the lens's notation.
    fn edit_outside(&mut self, cx: &mut Context) {
        let (value, typed, max_len) =
            (self.value().ok(), self.fields[VALUE].text(), cx.setup.config.max_cell_size);
        let is_plain = matches!(self.lens, Lens::Text | Lens::Json)
            && value.as_ref().is_some_and(|value| str::from_utf8(value).is_ok());
        if self.held.as_ref().is_some_and(|held| !is_plain && self.lens.spell(held).is_none()) {
            self.lens = Lens::Text;
        }
        let (lens, suffix) = (self.lens, if self.lens == Lens::Json { ".json" } else { ".txt" });
        self.current = VALUE;
        self.arriving.start_in_terminal(cx, async move {
            match value {
                Some(value) if is_plain => {
                    outside::edit(value, suffix, max_len).await.map(Arrival::Bytes)
                }
                value => {
                    let text = value.and_then(|value| lens.spell(&value)).unwrap_or(typed);
                    outside::edit(text.into(), suffix, max_len.saturating_mul(MAX_SPELLING))
                        .await
                        .map(Arrival::Spelled)
                }
            }
        });
    }

    fn take(&mut self, arrival: Arrival) {
        let text = match arrival {
            Arrival::Bytes(value) if self.lens != Lens::Json || value.len() > MAX_TYPED_LEN => {
                return self.set_value(value);
            }
            // JSON that was broken on the way stays JSON, so that the mistake shows.
            Arrival::Bytes(value) => Lens::Text.spell(&value).unwrap_or_default(),
            Arrival::Spelled(text) => String::from_utf8_lossy(&text).into(),
        };
        match (self.lens.parse(&text), Field::paragraph(&text)) {
            (Ok(value), _) => self.set_value(value),
            (Err(_), Ok(field)) => (self.fields[VALUE], self.held) = (field, None),
            // Too long to mend here, so it is kept as the text that it is.
            (Err(_), Err(_)) => (self.lens, self.held) = (Lens::Text, Some(text.into())),
        }
    }
}

impl Component for Editor {
    fn scope(&self) -> Scope {
        Scope::Editor
    }

    fn act(&mut self, action: Action, cx: &mut Context) {
        match action {
            Action::NextField => self.move_to(self.current + 1, cx.lenses()),
            Action::PreviousField => self.move_to(self.current + LABELS.len() - 1, cx.lenses()),
            Action::Encoding => self.next_lens(),
            Action::NewLine => self.type_in(Typing::Paste("\n".into())),
            Action::External => self.edit_outside(cx),
            Action::FromFile => cx.open(Prompt::new("Take the value from the file", "", |text| {
                command_line::path(text).map(Command::LoadValue)
            })),
            Action::Stage if !self.arriving.is_running() => self.stage(cx),
            _ => {}
        }
    }

    fn type_in(&mut self, typing: Typing) {
        if self.current != VALUE || self.held.is_none() {
            self.fields[self.current].type_in(typing);
        }
    }

    fn obey(&mut self, command: &Command, cx: &mut Context) {
        if let Command::LoadValue(path) = command {
            let (path, max_len) = (path.clone(), cx.setup.config.max_cell_size);
            (self.current, self.lens) =
                (VALUE, if self.lens == Lens::Json { Lens::Text } else { self.lens });
            self.arriving.start_locally(cx, async move {
                off_thread(move || outside::read(&path, max_len)).await?.map(Arrival::Bytes)
            });
        }
    }

    fn receive(&mut self, reply: &mut Reply, cx: &mut Context) {
        match self.arriving.claim(reply) {
            Some(Ok(arrival)) => self.take(arrival),
            Some(Err(error)) => cx.complain(format!("The value is as it was: {error}")),
            None => {}
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        let theme = view.theme;
        let inside =
            panel(centred(area, 96, 16), buffer, ["Put", self.origin.table.as_str(), ""], view)
                .inner(Margin::new(1, 0));
        let width = usize::from(inside.width);
        let summary = |value: &[u8]| {
            let text = format!(
                "as {}, {}  {}",
                self.lens.name(),
                counted(value.len(), "byte"),
                Lens::Hex.show(value, width)
            );
            cut(&text, width)
        };
        let checked = self.place(view.lenses).and_then(|_| match &self.held {
            Some(held) => Ok(summary(held)),
            None => self.typed().map(|typed| summary(&typed)),
        });
        let (remarks, style) = match checked {
            Ok(summary) => (vec![summary], theme.muted),
            Err((field, mistake)) => {
                (wrap(&format!("! {}: {mistake}", LABELS[field]), width), theme.danger)
            }
        };
        let [form, below] = split_bottom(inside, remarks.len());
        put_lines(buffer, below, remarks.into_iter().map(|line| Span::styled(line, style)));
        let line = Length(if form.height > 6 { 2 } else { 1 });
        let rows: [Rect; 3] = Layout::vertical([line, line, Fill(1)]).areas(form);
        for (index, (field, row)) in self.fields.iter_mut().zip(rows).enumerate() {
            let [label, text] = Layout::horizontal([Length(9), Fill(1)]).areas(row);
            let is_current = index == self.current;
            put(
                buffer,
                label,
                0,
                Span::styled(LABELS[index], if is_current { theme.focus } else { theme.muted }),
            );
            match self.held.as_ref().filter(|_| index == VALUE) {
                Some(held) => {
                    let [outside, file] =
                        [Action::External, Action::FromFile].map(|action| view.keymap.key(action));
                    let advice = format!(
                        "{} is too long to type here. {outside} opens it in $EDITOR, and {file} takes a file.",
                        size(held.len() as u64)
                    );
                    explain(text, buffer, &advice, theme.warning);
                }
                None => field.draw(text, buffer, is_current && view.has_focus),
            }
        }
    }
}
