//! Shows a list of `spyhop admin`, such as the snapshots, the quotas or the history. The selected
//! line is shown in full under the list, and Enter offers the operations on it.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::{AdminMenu, Prompt};
use crate::change::Wording;
use crate::client::Client;
use crate::listings::{self, Item, ItemState, Listing, ListingContext, Report};
use crate::shell;
use crate::transfer::Record;
use crate::tui::actions::{Action, Hint, Scope};
use crate::tui::command::{Message, Notification};
use crate::tui::context::{Component, Context, View};
use crate::tui::job::{JobSlot, Reply};
use crate::tui::widgets::{
    ColumnLayout, ListColumn, Scroll, centred, draw_line, draw_lines, draw_panel, split_bottom,
    wrap,
};
use crate::{advice, health};

const WIDTH: u16 = 150;
/// The window keeps this much room for the details, so that it seldom changes size as the cursor
/// moves.
const USUAL_DETAIL_LINES: usize = 5;
/// The details may take all but the header and this many lines of the list.
const MIN_LIST_LINES: usize = 5;
/// A column with long texts is narrowed to this width before any column is hidden.
const NARROWED_WIDTH: usize = 22;
/// The first column names the item, and so is narrowed no further than this.
const NARROWED_NAME_WIDTH: usize = 44;

#[derive(Clone)]
enum Source {
    Listing(Listing),
    History,
    Check,
    /// A command of the HBase shell, and its text.
    Shell(shell::Reader, String),
}

pub struct AdminList {
    source: Source,
    reading: JobSlot<Result<Report, String>>,
    found: Option<Result<Report, String>>,
    /// The zone in which the times of `found` are written.
    zone_label: &'static str,
    filter: String,
    /// The positions of the items that match the filter.
    shown: Vec<usize>,
    /// The width of the longest text in each column.
    widths: Vec<usize>,
    cursor: usize,
    /// Whether the details take the room of the list and its notes.
    is_expanded: bool,
    scroll: Scroll,
}

#[derive(Clone)]
struct SetFilter(String);

impl Message for SetFilter {
    type Receiver = AdminList;

    fn deliver(self, list: &mut AdminList, _: &mut Context) {
        (list.filter, list.cursor) = (self.0.trim().to_lowercase(), 0);
        list.apply_filter();
    }
}

fn paragraph(text: &str, width: usize, style: Style) -> impl Iterator<Item = Line<'static>> {
    wrap(text, width).into_iter().map(move |line| Line::styled(format!(" {line}"), style))
}

fn to_report(command: String, answer: shell::Answer) -> Report {
    let item = |record: Record| {
        let details = record
            .columns()
            .iter()
            .map(|(heading, text)| format!("{}: {text}", heading.to_lowercase()));
        Item::new(record.clone(), details.collect())
    };
    let items = answer.records.into_iter().map(item).collect();
    Report { notes: answer.notes, ..Report::new(command, items, "It finds nothing.") }
}

impl AdminList {
    pub fn open(listing: Listing, cx: &mut Context) {
        Self::open_any(Source::Listing(listing), cx);
    }

    pub fn open_history(cx: &mut Context) {
        Self::open_any(Source::History, cx);
    }

    pub fn open_check(cx: &mut Context) {
        Self::open_any(Source::Check, cx);
    }

    pub fn open_answer(command: String, reader: shell::Reader, cx: &mut Context) {
        Self::open_any(Source::Shell(reader, command), cx);
    }

    fn open_any(source: Source, cx: &mut Context) {
        if !cx.require_cluster() {
            return;
        }
        let mut list = Self {
            source,
            reading: JobSlot::default(),
            found: None,
            zone_label: "",
            filter: String::new(),
            shown: Vec::new(),
            widths: Vec::new(),
            cursor: 0,
            is_expanded: false,
            scroll: Scroll::default(),
        };
        list.read(cx);
        cx.open(list);
    }

    fn read(&mut self, cx: &mut Context) {
        let (source, history) = (self.source.clone(), cx.setup.admin_history());
        let (zone, lenses) = (cx.setup.zone.clone(), cx.lenses().clone());
        let config = cx.setup.config.clone();
        self.zone_label = zone.label();
        let read = async move |client: Client| match source {
            Source::Shell(reader, command) => reader(client)
                .await
                .map(|answer| to_report(command, answer))
                .map_err(|error| advice::explain(&error)),
            Source::Listing(listing) => {
                let report = listing
                    .read(ListingContext { client, zone, lenses, sources: config.sources })
                    .await;
                report.map_err(|error| advice::explain(&error))
            }
            Source::Check => Wording::for_people(&lenses)
                .apply(health::check(&client, &config))
                .await
                .map(health::Outcome::into_report)
                .map_err(|error| advice::explain(&error)),
            Source::History => {
                let read = || listings::history::read(&history, Some(client.cluster_id()), &zone);
                let (mut report, damage) =
                    tokio::task::block_in_place(read).map_err(|error| error.to_string())?;
                report.notes.extend(damage.map(|damage| damage.to_string()));
                Ok(report)
            }
        };
        self.reading.start(cx, move |client, _| read(client));
    }

    fn report(&self) -> Option<&Report> {
        self.found.as_ref()?.as_ref().ok()
    }

    fn selected(&self) -> Option<&Item> {
        self.report()?.items.get(*self.shown.get(self.cursor)?)
    }

    fn apply_filter(&mut self) {
        let items = self.report().map_or(&[][..], |report| &report.items);
        let matches = |item: &Item| {
            item.record.columns().iter().any(|(_, text)| text.to_lowercase().contains(&self.filter))
        };
        let shown: Vec<_> = (0..items.len()).filter(|&index| matches(&items[index])).collect();
        let mut widths = vec![0; items.first().map_or(0, |item| item.record.columns().len())];
        for &index in &shown {
            for (width, (heading, text)) in widths.iter_mut().zip(items[index].record.columns()) {
                *width = text.width().max(heading.width()).max(*width);
            }
        }
        self.cursor = self.cursor.min(shown.len().saturating_sub(1));
        (self.shown, self.widths) = (shown, widths);
    }

    /// Fits the columns to `width`. The widest are narrowed first, and then the last are hidden.
    fn column_layout(&self, item: &Item, width: u16) -> ColumnLayout {
        let name_limit = NARROWED_NAME_WIDTH.min(usize::from(width).saturating_sub(2)).max(1);
        let fitted = |widths: &[usize], limit: usize| -> Vec<usize> {
            let limits = [limit.max(name_limit)].into_iter().chain(std::iter::repeat(limit));
            widths.iter().zip(limits).map(|(&own, limit)| own.min(limit)).collect()
        };
        let needed = |widths: &[usize], limit| {
            fitted(widths, limit).iter().map(|own| own + 2).sum::<usize>()
        };
        let mut widths = &self.widths[..];
        while let [kept @ .., _] = widths
            && !kept.is_empty()
            && needed(widths, NARROWED_WIDTH) > width.into()
        {
            widths = kept;
        }
        let mut limits = (1..=usize::from(width)).rev();
        let limit = limits.find(|&limit| needed(widths, limit) <= width.into()).unwrap_or(1);
        let column = |((heading, _), own): (&(String, String), usize)| {
            ListColumn::left(&heading.to_lowercase(), own)
        };
        let mut columns: Vec<_> =
            item.record.columns().iter().zip(fitted(widths, limit)).map(column).collect();
        if let Some(last) = columns.pop() {
            columns.push(last.growing());
        }
        ColumnLayout::new(columns, width)
    }

    /// Returns the lines above the list: its notes, and why it has no line if it has none.
    fn leading_lines(&self, width: usize, view: &View) -> Vec<Line<'static>> {
        let theme = view.theme;
        let report = match &self.found {
            Some(Ok(report)) => report,
            Some(Err(error)) => {
                return paragraph(&format!("! {error}"), width, theme.danger).collect();
            }
            None => return vec![Line::default()],
        };
        let empty_text = match (report.items.is_empty(), self.shown.is_empty()) {
            (true, _) => Some(&*report.empty_text),
            (false, true) => Some("No line matches the filter."),
            (false, false) => None,
        };
        let empty = empty_text.into_iter().flat_map(|text| paragraph(text, width, Style::new()));
        empty
            .chain(report.notes.iter().flat_map(|note| paragraph(note, width, theme.warning)))
            .collect()
    }

    fn detail_lines(&self, width: usize, view: &View) -> Vec<Line<'static>> {
        let Some(item) = self.selected() else { return Vec::new() };
        let mut lines = vec![Line::styled(format!(" {}", "─".repeat(width)), view.theme.border)];
        let styles = [view.theme.heading].into_iter().chain(std::iter::repeat(Style::new()));
        for (text, style) in item.details.iter().zip(styles) {
            lines.extend(paragraph(text, width, style));
        }
        lines.resize(lines.len().max(USUAL_DETAIL_LINES), Line::default());
        lines
    }

    fn open_menu(&self, cx: &mut Context) {
        let Some(report) = self.report() else { return };
        let own = self.selected().into_iter().flat_map(|item| &item.offers);
        let offers: Vec<_> = own.chain(&report.offers).cloned().collect();
        if offers.is_empty() {
            return cx.show_info("spyhop has no operation for this line");
        }
        let subject = self.selected().and_then(|item| item.details.first());
        cx.open(AdminMenu::of_offers(subject.unwrap_or(&report.title).clone(), offers));
    }
}

impl Component for AdminList {
    fn scope(&self) -> Scope {
        Scope::List
    }

    fn hints(&self, _: &View) -> Option<Vec<Hint>> {
        let can_act = self.selected().is_some_and(|item| !item.offers.is_empty())
            || self.report().is_some_and(|report| !report.offers.is_empty());
        let act = can_act.then_some((Action::Open, "act"));
        Some(
            act.into_iter()
                .chain([(Action::Find, "filter"), (Action::Refresh, "read again")])
                .collect(),
        )
    }

    fn handle_action(&mut self, action: Action, cx: &mut Context) {
        match action {
            Action::Open => self.open_menu(cx),
            Action::Refresh => self.read(cx),
            Action::ExpandDetails => self.is_expanded ^= true,
            Action::Find => cx.open(Prompt::new("Filter", &self.filter, |text| {
                Ok(SetFilter(text.into()).into())
            })),
            _ => {
                let step = self.scroll.step(action, self.cursor, self.shown.len());
                self.cursor = step.unwrap_or(self.cursor);
            }
        }
    }

    fn handle_back(&mut self, _: &mut Context) -> bool {
        let had_filter = !std::mem::take(&mut self.filter).is_empty();
        self.apply_filter();
        had_filter
    }

    fn handle_notification(&mut self, notification: &Notification, cx: &mut Context) {
        if matches!(notification, Notification::OperationEnded) {
            self.read(cx);
        }
    }

    fn handle_cluster_change(&mut self, cx: &mut Context) {
        if cx.setup.zone.label() != self.zone_label {
            self.read(cx);
        }
    }

    fn handle_reply(&mut self, reply: &mut Reply, _: &mut Context) {
        let Some(found) = self.reading.take_result(reply) else { return };
        let first_text = |item: &Item| item.record.columns().first().map(|(_, text)| text.clone());
        let identity = |item: &Item| (first_text(item), item.details.first().cloned());
        let selected = self.selected().map(identity);
        self.found = Some(found);
        self.apply_filter();
        let items = self.report().map_or(&[][..], |report| &report.items);
        let position =
            self.shown.iter().position(|&index| Some(identity(&items[index])) == selected);
        self.cursor = position.unwrap_or(self.cursor);
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        let width = usize::from(area.width.min(WIDTH)).saturating_sub(4);
        let (mut leading, mut details) =
            (self.leading_lines(width, view), self.detail_lines(width, view));
        let is_expanded = self.is_expanded && !details.is_empty();
        leading.truncate(if is_expanded { 0 } else { usize::MAX });
        let list_height = self.shown.len() + usize::from(!self.shown.is_empty());
        let window = centred(area, WIDTH, leading.len() + list_height + details.len() + 2);
        let title = self.report().map_or("Admin", |report| &report.title);
        let filter =
            if self.filter.is_empty() { String::new() } else { format!("/{}", self.filter) };
        let position = match self.reading.progress("reading", view.now) {
            Some(progress) => progress,
            None if self.shown.is_empty() => String::new(),
            None => format!("{} of {}", self.cursor + 1, self.shown.len()),
        };
        let inside = draw_panel(window, buffer, [title, &filter, &position], view);
        let height = usize::from(inside.height);
        let least_list_height = list_height.min(if is_expanded { 2 } else { MIN_LIST_LINES + 1 });
        let leading_height = leading.len().min(height.saturating_sub(least_list_height));
        let [top, rest] = split_bottom(inside, height - leading_height);
        let room = (height - leading_height).saturating_sub(least_list_height);
        let [list, below] = split_bottom(rest, details.len().min(room));
        let is_cut = details.iter().skip(room).any(|line| line.width() > 0);
        if let Some(last) = details.get_mut(room.wrapping_sub(1)).filter(|_| is_cut) {
            let key = view.keymap.key(Action::ExpandDetails);
            let text = if is_expanded { " …".into() } else { format!(" … {key} shows more") };
            *last = Line::styled(text, view.theme.muted);
        }
        draw_lines(buffer, top, leading);
        draw_lines(buffer, below, details);

        let rows = self.scroll.window_under_header(self.cursor, self.shown.len(), list);
        let (Some(report), Some(selected)) = (self.report(), self.selected()) else { return };
        let list_layout = self.column_layout(selected, list.width);
        draw_line(buffer, list, 0, list_layout.header(view));
        for (row, index) in rows.enumerate() {
            let item = &report.items[self.shown[index]];
            let style = match item.state {
                ItemState::Normal => Style::new(),
                ItemState::Muted => view.theme.muted,
                ItemState::Warning => view.theme.warning,
                ItemState::Danger => view.theme.danger,
            };
            let cells =
                item.record.columns().iter().map(|(_, text)| Span::styled(text, style).into());
            draw_line(buffer, list, row + 1, list_layout.line(cells, index == self.cursor, view));
        }
    }
}
