//! The menu of admin operations for the table, region or server under the cursor. Each choice
//! stands for a command line of `spyhop admin`.

mod entries;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::Prompt;
use crate::client::admin::ServerGroup;
use crate::client::admin::quotas::QuotaSubject;
use crate::client::{Client, Region, ServerAddress};
use crate::lens::Lenses;
use crate::lens::units::format_age;
use crate::lens::units::{format_compact, format_count};
use crate::listings::{Offer, remedies};
use crate::monitor::{Cluster, Condition, Server, Table};
use crate::operate::servers::find_group_of;
use crate::tui::actions::{Action, Hint, Scope};
use crate::tui::command_line;
use crate::tui::context::{Component, Context, View};
use crate::tui::job::{JobSlot, Reply};
use crate::tui::widgets::{ColumnLayout, ListColumn, Scroll, centred, draw_line, draw_panel};

const WIDTH: u16 = 78;
/// The window grows to this width to show long labels beside their commands.
const MAX_WIDTH: usize = 150;

/// What happens when a choice is picked.
enum NextStep {
    Plan,
    ChooseServer,
    /// The choice is listed only to say why it is not possible.
    Refuse,
    /// More arguments must be typed. The string explains them.
    AskFor(String),
}

struct Choice {
    label: String,
    /// The arguments of `spyhop admin`, as far as they are known.
    line: String,
    next_step: NextStep,
}

pub struct AdminMenu {
    subject: String,
    region: Option<Region>,
    choices: Vec<Choice>,
    position: usize,
    scroll: Scroll,
    is_choosing_server: bool,
    reading_groups: JobSlot<Vec<ServerGroup>>,
}

impl From<Offer> for Choice {
    fn from(Offer { label, line, advice }: Offer) -> Self {
        Self { label, line, next_step: advice.map_or(NextStep::Plan, NextStep::AskFor) }
    }
}

impl AdminMenu {
    pub fn of_offers(subject: String, offers: Vec<Offer>) -> Self {
        Self {
            subject,
            region: None,
            choices: offers.into_iter().map(Choice::from).collect(),
            position: 0,
            scroll: Scroll::default(),
            is_choosing_server: false,
            reading_groups: JobSlot::default(),
        }
    }

    pub fn for_table(table: Option<&Table>) -> Self {
        let subject = table.map_or(String::new(), |table| table.name.to_string());
        Self::of_offers(subject, entries::for_table(table))
    }

    pub fn for_region(region: &Region, lenses: &Lenses) -> Self {
        let mut menu = Self::of_offers(lenses.describe_region(region), entries::for_region(region));
        let (label, line) =
            ("Move to a server…".into(), format!("move {} ", region.encoded_name()));
        menu.choices.insert(0, Choice { label, line, next_step: NextStep::ChooseServer });
        Self { region: Some(region.clone()), ..menu }
    }

    /// Offers the operations on a server, after the remedies if it has a verdict. A short surge is
    /// often over when the admin arrives, so a verdict of the last minutes counts too.
    pub fn for_server(server: &ServerAddress, cx: &Context) -> Self {
        let incident =
            cx.cluster.servers.get(server).and_then(|known| known.verdict_state.incident.as_ref());
        let incident = incident.filter(|incident| cx.cluster.seconds_ago(incident.until).is_some());
        let mut offers =
            incident.map_or(Vec::new(), |_| remedies::offers_for(server, cx.cluster, cx.lenses()));
        let mut usual = entries::for_server(server);
        usual.retain(|usual| offers.iter().all(|remedy| remedy.line != usual.line));
        offers.extend(usual);
        let cause = incident.map_or(String::new(), |incident| {
            let is_over = incident.last_tick < cx.cluster.ticks;
            let ago = is_over
                .then(|| format!(" {} ago", format_age(cx.cluster.now.since(incident.until))));
            format!(": {}{}", incident.verdict.cause.describe(), ago.unwrap_or_default())
        });
        Self::of_offers(format!("{server}{cause}"), offers)
    }

    /// Offers to throttle a user, a table or a namespace.
    pub fn for_quota_subject(subject: &QuotaSubject) -> Self {
        Self::of_offers(subject.to_string(), entries::for_quota_subject(subject))
    }

    /// Replaces the choices with the servers that the region could move to, least busy first. The
    /// servers that cannot take it follow, each with the reason.
    fn list_destinations(&mut self, groups: &[ServerGroup], cluster: &Cluster) {
        let Some(region) = &self.region else { return };
        let group = find_group_of(groups, region.table());
        let obstacle = |address: &ServerAddress, server: &Server| match server.condition() {
            Some(Condition::Dead) => Some("is dead".to_owned()),
            Some(Condition::Silent) => Some("does not answer".into()),
            Some(Condition::Drained) => Some("is drained".into()),
            _ => group
                .filter(|group| !group.servers.contains(address))
                .map(|group| format!("is not in the table's server group, {}", group.name)),
        };
        let load = |server: &Server| server.totals.rate.map(|rate| rate.rows_touched());
        let mut servers: Vec<_> = (cluster.servers.iter())
            .filter(|(_, server)| server.regions.iter().all(|view| view.region != *region))
            .map(|(address, server)| (address, server, obstacle(address, server)))
            .collect();
        servers.sort_by_key(|(_, server, obstacle)| {
            (obstacle.is_some(), load(server).unwrap_or(0.0) as u64, server.regions.len())
        });
        let choice = |(address, server, obstacle): (_, &Server, Option<String>)| {
            let (name, line) = (&server.label, format!("move {} {address}", region.encoded_name()));
            if let Some(obstacle) = obstacle {
                let label = format!("{name} {obstacle}");
                return Choice { label, line, next_step: NextStep::Refuse };
            }
            let regions = format_count(server.regions.len(), "region");
            let mut label = format!("To {name}: {regions}");
            label.extend(load(server).map(|rows| format!(", {} rows/s", format_compact(rows))));
            label.extend(server.condition().map(|condition| format!(", {condition}")));
            Choice { label, line, next_step: NextStep::Plan }
        };
        self.choices = servers.into_iter().map(choice).collect();
    }

    fn choose_server(&mut self, cx: &mut Context) {
        if cx.cluster.servers.len() < 2 {
            return cx.show_error("The cluster has no other server");
        }
        self.list_destinations(&[], cx.cluster);
        (self.is_choosing_server, self.position) = (true, 0);
        if !cx.is_replay {
            // If the groups cannot be read, the plan's check still refuses a wrong server.
            let read = async |client: Client| client.server_groups().await.unwrap_or_default();
            self.reading_groups.start(cx, move |client, _| read(client));
        }
    }
}

impl Component for AdminMenu {
    fn scope(&self) -> Scope {
        Scope::Menu
    }

    fn hints(&self, _: &View) -> Option<Vec<Hint>> {
        Some(vec![(Action::Open, "choose")])
    }

    fn handle_action(&mut self, action: Action, cx: &mut Context) {
        self.position =
            self.scroll.step(action, self.position, self.choices.len()).unwrap_or(self.position);
        if action != Action::Open {
            return;
        }
        let Some(Choice { label, line, next_step }) = self.choices.get(self.position) else {
            return;
        };
        match next_step {
            NextStep::ChooseServer => self.choose_server(cx),
            NextStep::Refuse => cx.show_error(format!("The region cannot move there: {label}")),
            NextStep::AskFor(advice) => {
                cx.close();
                cx.open(
                    Prompt::new(label, line, command_line::parse_operation).with_advice(advice),
                );
            }
            NextStep::Plan => {
                cx.close();
                match command_line::parse_operation(line) {
                    Ok(command) => cx.command(command),
                    Err(error) => cx.show_error(error),
                }
            }
        }
    }

    fn handle_reply(&mut self, reply: &mut Reply, cx: &mut Context) {
        let Some(groups) = self.reading_groups.take_result(reply) else { return };
        // The cursor stays on its server, unless that turns out to be in another group.
        let selected = self.choices.get(self.position).map(|choice| choice.line.clone());
        self.list_destinations(&groups, cx.cluster);
        let is_selected = |choice: &Choice| {
            Some(&choice.line) == selected.as_ref() && matches!(choice.next_step, NextStep::Plan)
        };
        self.position = self.choices.iter().position(is_selected).unwrap_or(0);
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        let label_width =
            self.choices.iter().map(|choice| choice.label.width()).fold(23, usize::max);
        let line_width = self.choices.iter().map(|choice| choice.line.width()).fold(20, usize::max);
        let width = (label_width + line_width + 6).clamp(WIDTH.into(), MAX_WIDTH);
        let window = centred(area, width as u16, self.choices.len() + 2);
        let (title, note) = match self.is_choosing_server {
            true => ("Move", "least busy first; the plan is shown before anything moves"),
            false => ("Act on", "each shows its plan and asks first"),
        };
        let note = self
            .reading_groups
            .progress("checking the server groups", view.now)
            .unwrap_or(note.into());
        let inside = draw_panel(window, buffer, [title, &self.subject, &note], view);
        let label_width = label_width.min(usize::from(inside.width).saturating_sub(2));
        let list_layout = ColumnLayout::new(
            [ListColumn::left("", label_width), ListColumn::left("", 20).growing().optional(1)],
            inside.width,
        );
        for (row, index) in
            self.scroll.window_in(self.position, self.choices.len(), inside).enumerate()
        {
            let Choice { label, line, next_step } = &self.choices[index];
            let is_refused = matches!(next_step, NextStep::Refuse);
            let style = if is_refused { view.theme.muted } else { Style::new() };
            let command = if self.is_choosing_server { "" } else { line.as_str() };
            let cells = [Span::styled(label, style), Span::styled(command, view.theme.muted)]
                .map(Line::from);
            draw_line(buffer, inside, row, list_layout.line(cells, index == self.position, view));
        }
    }
}
