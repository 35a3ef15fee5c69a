//! What can be done to the thing under the cursor. Each choice is a line of `spyhop admin`.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::Prompt;
use crate::client::admin::TableState;
use crate::client::{Region, ServerAddress};
use crate::lens::key_range;
use crate::monitor::Table;
use crate::tui::actions::{Action, Scope};
use crate::tui::command_line;
use crate::tui::context::{Component, Context, View};
use crate::tui::widgets::{Scroll, Sheet, SheetColumn, centred, panel, put};

const WIDTH: u16 = 78;

/// What must still be typed.
#[derive(Clone, Copy)]
enum Needs {
    Nothing,
    Server,
    Words(&'static str),
}

struct Choice {
    label: &'static str,
    line: String,
    needs: Needs,
}

pub struct AdminMenu {
    subject: String,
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
        let choice = |&(label, line, needs): &(_, &str, _)| Choice {
            label,
            line: line.replace("{}", name),
            needs,
        };
        Self {
            subject,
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

    pub fn of_region(region: &Region) -> Self {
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
        Self::new(
            format!("{} {}", region.table(), key_range(region.keys())),
            region.encoded_name(),
            &choices,
        )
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
        let prompt = Prompt::new(label, line, command_line::operation);
        cx.close();
        match (needs, command_line::operation(line)) {
            (Needs::Nothing, Ok(command)) => cx.command(command),
            (Needs::Nothing, Err(mistake)) => cx.complain(mistake),
            (Needs::Words(advice), _) => cx.open(prompt.advising(*advice)),
            (Needs::Server, _) => {
                let live = cx.cluster.servers.iter().filter(|(_, server)| !server.is_stale());
                cx.open(prompt.completing(
                    live.map(|(_, server)| format!("{line}{}", server.label)).collect(),
                ));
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
        let sheet = Sheet::new(
            [SheetColumn::left("", 23), SheetColumn::left("", 20).growing().optional(1)],
            inside.width,
        );
        for (row, index) in
            self.scroll.window(self.position, self.choices.len(), inside.height.into()).enumerate()
        {
            let Choice { label, line, .. } = &self.choices[index];
            let cells = [Line::from(*label), Span::styled(line, view.theme.muted).into()];
            put(buffer, inside, row, sheet.line(cells, index == self.position, view));
        }
    }
}
