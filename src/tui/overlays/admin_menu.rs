//! What can be done to the thing under the cursor. Each choice is a line of `spyhop admin`.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::Prompt;
use crate::client::admin::TableState;
use crate::client::{Region, ServerAddress};
use crate::lens::Lenses;
use crate::lens::units::{compact, counted, or_unknown};
use crate::monitor::{Cluster, Server, Table};
use crate::tui::actions::{Action, Scope};
use crate::tui::command_line;
use crate::tui::context::{Component, Context, View};
use crate::tui::widgets::{Scroll, Sheet, SheetColumn, centred, panel, put};

const WIDTH: u16 = 78;

/// What must still be chosen or typed.
#[derive(Clone, Copy)]
enum Needs {
    Nothing,
    Server,
    Words(&'static str),
}

struct Choice {
    label: String,
    line: String,
    needs: Needs,
}

pub struct AdminMenu {
    subject: String,
    region: Option<Region>,
    choices: Vec<Choice>,
    position: usize,
    scroll: Scroll,
}

const KEY: Needs =
    Needs::Words(r"The first key of the second half. Write a byte as \xHH, and a space as \x20.");
const NEW_TABLE: Needs = Needs::Words(
    "TABLE FAMILY... then --split KEY (repeats), --hex-regions N or --binary-regions N, and --set VERSIONS=3",
);

impl AdminMenu {
    /// `{}` in a line stands for `name`.
    fn new(subject: String, name: &str, choices: &[(&'static str, &str, Needs)]) -> Self {
        let choice = |&(label, line, needs): &(&str, &str, _)| Choice {
            label: label.into(),
            line: line.replace("{}", name),
            needs,
        };
        Self {
            subject,
            region: None,
            choices: choices.iter().map(choice).collect(),
            position: 0,
            scroll: Scroll::default(),
        }
    }

    pub fn of_table(table: Option<&Table>) -> Self {
        use Needs::*;
        let general = [
            ("List the snapshots", "snapshots", Nothing),
            ("Create a table…", "create ", NEW_TABLE),
        ];
        let Some(table) = table else { return Self::new(String::new(), "", &general) };
        let online = [
            ("Flush", "flush {}", Nothing),
            ("Compact", "compact {}", Nothing),
            ("Major compaction", "compact {} --major", Nothing),
            ("Split at a key…", "split {} --at ", KEY),
            ("Disable", "disable {}", Nothing),
        ];
        let offline = [("Enable", "enable {}", Nothing)];
        let by_state =
            if table.state == Some(TableState::Disabled) { &offline[..] } else { &online };
        let always = [
            ("Take a snapshot", "snapshot {}", Nothing),
            ("Truncate", "truncate {}", Nothing),
            ("Drop", "drop {}", Nothing),
        ];
        Self::new(
            table.name.to_string(),
            table.name.as_str(),
            &[by_state, &always, &general].concat(),
        )
    }

    pub fn of_region(region: &Region, lenses: &Lenses) -> Self {
        use Needs::*;
        let choices = [
            ("Move to a server…", "move {} ", Server),
            ("Move to any server", "move {}", Nothing),
            ("Split at a key…", "split {} --at ", KEY),
            ("Split in the middle", "split {}", Nothing),
            ("Merge with the next", "merge {}", Nothing),
            ("Flush", "flush {}", Nothing),
            ("Compact", "compact {}", Nothing),
            ("Major compaction", "compact {} --major", Nothing),
        ];
        let subject = format!("{} {}", region.table(), lenses.bounds(region));
        Self { region: Some(region.clone()), ..Self::new(subject, region.encoded_name(), &choices) }
    }

    /// The other live servers, the least loaded first.
    fn destinations(&self, line: &str, cluster: &Cluster) -> Vec<Choice> {
        let is_home = |server: &Server| {
            server.regions.iter().any(|own| Some(&own.region) == self.region.as_ref())
        };
        let load = |server: &Server| server.totals.rate.map(|rate| rate.load());
        let mut servers: Vec<_> =
            cluster.servers.iter().filter(|(_, own)| !own.is_stale() && !is_home(own)).collect();
        servers
            .sort_by_key(|(_, server)| (load(server).unwrap_or(0.0) as u64, server.regions.len()));
        let choice = |(address, server): (_, &Server)| {
            let (regions, load) =
                (counted(server.regions.len(), "region"), or_unknown(load(server), compact));
            let label = format!("To {}: {regions}, load {load}/s", server.label);
            Choice { label, line: format!("{line}{address}"), needs: Needs::Nothing }
        };
        servers.into_iter().map(choice).collect()
    }

    pub fn of_server(server: &ServerAddress) -> Self {
        use Needs::*;
        let choices = [
            ("Drain", "drain {}", Nothing),
            ("Undrain", "undrain {}", Nothing),
            ("Run the balancer", "balancer run", Nothing),
            ("Switch the balancer off", "balancer off", Nothing),
            ("Switch the balancer on", "balancer on", Nothing),
        ];
        Self::new(server.to_string(), &server.to_string(), &choices)
    }
}

impl Component for AdminMenu {
    fn scope(&self) -> Scope {
        Scope::Menu
    }

    fn act(&mut self, action: Action, cx: &mut Context) {
        self.position =
            self.scroll.step(action, self.position, self.choices.len()).unwrap_or(self.position);
        if action != Action::Open {
            return;
        }
        let Choice { label, line, needs } = &self.choices[self.position];
        match needs {
            Needs::Server => match self.destinations(line, cx.cluster) {
                none if none.is_empty() => cx.complain("No other server is live"),
                servers => (self.choices, self.position) = (servers, 0),
            },
            Needs::Words(advice) => {
                cx.close();
                cx.open(Prompt::new(label, line, command_line::operation).advising(*advice));
            }
            Needs::Nothing => {
                cx.close();
                match command_line::operation(line) {
                    Ok(command) => cx.command(command),
                    Err(mistake) => cx.complain(mistake),
                }
            }
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        let own = centred(area, WIDTH, self.choices.len() + 2);
        let inside = panel(
            own,
            buffer,
            ["Act on", &self.subject, "each shows its plan and asks first"],
            view,
        );
        let label_width =
            self.choices.iter().map(|choice| choice.label.width()).fold(23, usize::max);
        let sheet = Sheet::new(
            [SheetColumn::left("", label_width), SheetColumn::left("", 20).growing().optional(1)],
            inside.width,
        );
        for (row, index) in
            self.scroll.window(self.position, self.choices.len(), inside.height.into()).enumerate()
        {
            let Choice { label, line, .. } = &self.choices[index];
            let cells = [Line::from(label.as_str()), Span::styled(line, view.theme.muted).into()];
            put(buffer, inside, row, sheet.line(cells, index == self.position, view));
        }
    }
}
