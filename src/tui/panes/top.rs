//! The busiest regions, tables, namespaces, servers, users or clients.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line as TextLine, Span};
use unicode_width::UnicodeWidthStr;

use crate::lens::units::{age, counted, or_unknown};
use crate::monitor::top::{Field, Filter, Line, Mode, Query, Subject};
use crate::monitor::{Cluster, Moment};
use crate::tui::actions::{Action, Scope};
use crate::tui::command::Command;
use crate::tui::context::{Component, Context, View};
use crate::tui::overlays::{AdminMenu, Prompt};
use crate::tui::widgets::{Scroll, Sheet, SheetColumn, explain, panel, put};

/// Enough of an encoded name to tell regions apart by eye.
const SHORT_REGION: usize = 9;

/// One list, as the user has set it up.
struct Level {
    query: Query,
    fields: Vec<&'static Field>,
    /// `None` keeps the cursor on the first line.
    selected: Option<Subject>,
}

impl From<Query> for Level {
    fn from(query: Query) -> Self {
        Self { fields: Field::usual(query.mode), query, selected: None }
    }
}

impl Default for Level {
    fn default() -> Self {
        Query::new(Mode::default()).into()
    }
}

/// Sorting 100,000 regions is too slow for every frame.
struct Listing {
    edition: (Moment, u64),
    lines: Vec<Line>,
    position: usize,
}

#[derive(Default)]
pub struct Top {
    level: Level,
    /// The lists that were drilled into to get here.
    above: Vec<Level>,
    listing: Option<Listing>,
    scroll: Scroll,
}

impl Level {
    fn list(&self, cluster: &Cluster) -> Listing {
        let lines = self.query.lines(cluster);
        let position = self
            .selected
            .as_ref()
            .and_then(|own| lines.iter().position(|line| line.subject() == *own));
        Listing { edition: cluster.edition, lines, position: position.unwrap_or(0) }
    }

    fn sort_by_neighbour(&mut self, is_next: bool) {
        let (count, query) = (self.fields.len(), &mut self.query);
        let at = self.fields.iter().position(|&field| field == query.sort).unwrap_or(0);
        query.sort = self.fields[(at + if is_next { 1 } else { count - 1 }) % count];
        query.is_ascending = !query.sort.is_number();
    }

    fn filter_text(&self) -> String {
        self.query.filters.iter().map(|filter| filter.text.as_str()).collect::<Vec<_>>().join(" ")
    }

    fn prompt(&self, action: Action) -> Prompt {
        let mode = self.query.mode;
        let names = |fields: Vec<&Field>| {
            fields.iter().map(|field| field.name).collect::<Vec<_>>().join(" ")
        };
        let known = format!("The fields: {}", names(Field::all(mode).collect()));
        match action {
            Action::Fields => {
                let parse = move |text: &str| Field::list(text, mode).map(Command::TopFields);
                Prompt::new("Columns", &names(self.fields.clone()), parse).advising(known)
            }
            _ => {
                let parse = move |text: &str| Filter::list(text, mode).map(Command::TopFilters);
                let advice =
                    format!("Part of a name, or such as req/s>100 size>=2GB !table=test. {known}");
                Prompt::new("Filter", &self.filter_text(), parse).advising(advice)
            }
        }
    }

    fn sheet(&self, cells: &[Vec<String>], width: u16) -> Sheet {
        let query = &self.query;
        let columns = self.fields.iter().enumerate().map(|(index, &field)| {
            let arrow =
                [(field == query.sort).then_some(if query.is_ascending { "↑" } else { "↓" })];
            let heading: String = arrow.into_iter().flatten().chain([field.name]).collect();
            let widest = cells.iter().map(|line| line[index].width()).max().unwrap_or(0);
            let column = match field.name {
                _ if field.is_number() => SheetColumn::right(&heading, 6),
                "region" if width < 160 => SheetColumn::left(&heading, SHORT_REGION),
                _ => SheetColumn::left(&heading, widest.min(usize::from(width) / 5)),
            };
            // The last go first, but a region is known by its table and start key.
            let rank = if field.name == "region" {
                self.fields.len() * 2 / 3
            } else {
                self.fields.len() - index
            };
            if index == 0 || field == query.sort { column } else { column.optional(rank as u8) }
        });
        Sheet::new(columns.collect::<Vec<_>>(), width)
    }
}

impl Top {
    fn switch_to(&mut self, mode: Mode) {
        (self.level, self.above) = (Query::new(mode).into(), Vec::new());
    }

    fn open(&mut self, subject: Subject, cx: &mut Context) {
        self.level.selected = Some(subject.clone());
        match (self.level.query.drilled_into(subject.clone()), subject) {
            (Some(query), _) => self.above.push(std::mem::replace(&mut self.level, query.into())),
            (None, Subject::Region(region)) => cx.command(Command::ShowRegion(region)),
            _ => {}
        }
    }
}

impl Component for Top {
    fn scope(&self) -> Scope {
        Scope::Top
    }

    fn act(&mut self, action: Action, cx: &mut Context) {
        let listing = self.listing.get_or_insert_with(|| self.level.list(cx.cluster));
        if let Some(to) = self.scroll.step(action, listing.position, listing.lines.len()) {
            listing.position = to;
            self.level.selected = (action != Action::Top).then(|| listing.lines[to].subject());
            return;
        }
        match (action, listing.lines.get(listing.position).map(Line::subject)) {
            (Action::Mode, _) => {
                self.switch_to(Mode::ALL[(self.level.query.mode as usize + 1) % Mode::ALL.len()])
            }
            (Action::SortRight | Action::SortLeft, _) => {
                self.level.sort_by_neighbour(action == Action::SortRight)
            }
            (Action::Reverse, _) => self.level.query.is_ascending ^= true,
            (Action::FilterTop | Action::Fields, _) => cx.open(self.level.prompt(action)),
            (Action::Open, Some(subject)) => self.open(subject, cx),
            (Action::Copy, Some(subject)) => cx.copy("its name", subject.name()),
            (Action::Admin, Some(Subject::Region(region))) => {
                cx.open(AdminMenu::of_region(&region, cx.lenses()))
            }
            (Action::Admin, Some(Subject::Table(table))) => {
                cx.open(AdminMenu::of_table(cx.cluster.table(&table)))
            }
            (Action::Admin, Some(Subject::Server(server))) => {
                cx.open(AdminMenu::of_server(&server))
            }
            _ => return,
        }
        self.listing = None;
    }

    fn obey(&mut self, command: &Command, _: &mut Context) {
        match command {
            Command::TopMode(mode) => self.switch_to(*mode),
            Command::TopFilters(filters) => self.level.query.filters.clone_from(filters),
            Command::TopFields(fields) => self.level.fields.clone_from(fields),
            _ => return,
        }
        self.listing = None;
    }

    fn cluster_changed(&mut self, cx: &mut Context) {
        self.listing.take_if(|listing| listing.edition != cx.cluster.edition);
    }

    fn holds_back(&mut self, _: &mut Context) -> bool {
        self.listing = None;
        !std::mem::take(&mut self.level.query.filters).is_empty()
            || self.above.pop().map(|level| self.level = level).is_some()
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        let (cluster, level) = (view.cluster, &self.level);
        let Listing { lines, position, .. } =
            self.listing.get_or_insert_with(|| level.list(cluster));
        let mut detail = format!("by {}", level.query.mode.name());
        detail.extend(level.query.within.iter().map(|subject| format!(" of {}", subject.name())));
        detail.extend(level.query.filters.first().map(|_| format!("  /{}", level.filter_text())));
        let note = format!(
            "{}, as the master had them {} ago",
            counted(lines.len(), level.query.mode.name()),
            or_unknown(cluster.status.age(cluster.now), age)
        );
        let inside = panel(area, buffer, ["6 Top", &detail, &note], view);
        if lines.is_empty() {
            return explain(
                inside,
                buffer,
                &format!("{}.", level.query.why_empty(cluster)),
                view.theme.muted,
            );
        }
        let shown = self.scroll.window(
            *position,
            lines.len(),
            usize::from(inside.height).saturating_sub(1),
        );
        let text = |field: &Field, line: &Line| match (field.name, line.server()) {
            ("server", Some(server)) => cluster.label(server),
            _ => or_unknown((field.of)(line), |value| value.for_people()),
        };
        let cells = lines[shown.clone()]
            .iter()
            .map(|line| level.fields.iter().map(|field| text(field, line)).collect());
        let cells: Vec<Vec<_>> = cells.collect();
        let sheet = level.sheet(&cells, inside.width);
        put(buffer, inside, 0, sheet.header(view));
        for (row, (index, cells)) in shown.zip(cells).enumerate() {
            let styled = cells.into_iter().zip(&level.fields).map(|(text, &field)| {
                match field == level.query.sort {
                    true => TextLine::from(Span::styled(text, view.theme.number)),
                    false => text.into(),
                }
            });
            put(buffer, inside, row + 1, sheet.line(styled, index == *position, view));
        }
    }
}
