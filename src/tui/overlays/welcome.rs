//! Asks for a cluster's address, tests it and offers to save it.

use std::path::Path;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Widget};

use super::checkup::{self, Findings};
use super::contexts::may_leave;
use crate::client::Client;
use crate::config::{self, Config, Target};
use crate::doctor::Standing;
use crate::tui::actions::{Action, Scope};
use crate::tui::command_line;
use crate::tui::context::{Component, Context, Effect, Typing, View};
use crate::tui::job::{Reply, Slot};
use crate::tui::widgets::{Field, centred, panel, put, put_lines, wrap};

const EXAMPLES: [[&str; 2]; 3] = [
    ["zk1,zk2,zk3:2181/hbase", "ZooKeeper, as in hbase.zookeeper.quorum"],
    ["hbase+rpc://master:16000", "a master, from HBase 2.3 on"],
    ["/etc/hbase/conf", "site files, with Kerberos and TLS settings"],
];

enum Stage {
    Asking,
    Testing(Target),
    Naming(Target, Client),
}

pub struct Welcome {
    /// There is no cluster behind this window to go back to.
    is_first_run: bool,
    stage: Stage,
    address: Field,
    name: Field,
    testing: Slot<Findings>,
    found: Option<Findings>,
    mistake: Option<String>,
}

impl Welcome {
    pub fn open(cx: &mut Context) {
        if may_leave(cx) {
            let is_first_run = cx.setup.target.is_none() && !cx.is_replay;
            let (testing, found, mistake) = Default::default();
            let (address, name) = (Field::line(""), Field::line(""));
            cx.open(Self {
                is_first_run,
                stage: Stage::Asking,
                address,
                name,
                testing,
                found,
                mistake,
            });
        }
    }

    /// On a first run, the flags that spyhop was started with are meant for this cluster.
    fn settings(&self, cx: &Context) -> config::Context {
        let flags = cx.setup.flags.clone().filter(|_| self.is_first_run).unwrap_or_default();
        config::Context {
            cluster: Some(cluster(&self.address.text())),
            ..flags.rooted_in(Path::new(""))
        }
    }

    fn test(&mut self, cx: &mut Context) -> Result<(), String> {
        if self.address.text().trim().is_empty() {
            return Err("type an address first".into());
        }
        let target =
            cx.setup.config.target(&self.settings(cx)).map_err(|error| error.to_string())?;
        Findings::gather(&mut self.testing, target.clone(), cx);
        (self.stage, self.found) = (Stage::Testing(target), None);
        Ok(())
    }

    fn finish(&self, target: Target, client: Client, cx: &mut Context) -> Result<(), String> {
        let name = self.name.text().trim().to_owned();
        if cx.setup.config.contexts.contains_key(&name) {
            return Err(format!("there is a context `{name}` already"));
        }
        if name.is_empty() {
            cx.effect(Effect::Switch(Box::new((target, client))));
            return Ok(());
        }
        let settings = self.settings(cx);
        let added = (name.clone(), settings.clone());
        cx.adjust(|setup| setup.config.contexts.extend([added]));
        cx.effect(Effect::Switch(Box::new((target.saved_as(&name), client))));
        // After the switch, which would take the news of a failure away.
        let is_first_run = self.is_first_run;
        cx.effect(Effect::Store(Box::new(move |folders| {
            Config::save_context(folders, &name, &settings)?;
            // Later, a default would lead commands away from the cluster that they go to now.
            if is_first_run { Config::save_default_context(folders, &name) } else { Ok(()) }
        })));
        Ok(())
    }

    fn body(&self, width: usize, view: &View) -> Vec<Line<'static>> {
        let theme = view.theme;
        let says = |text: &str, style| {
            wrap(text, width.saturating_sub(2))
                .into_iter()
                .map(move |line| Line::styled(format!(" {line}"), style))
        };
        let mut lines: Vec<_> =
            self.mistake.iter().flat_map(|own| says(&format!("! {own}"), theme.danger)).collect();
        lines.extend(
            self.testing
                .progress("testing", view.now)
                .iter()
                .flat_map(|own| says(own, theme.warning)),
        );
        match &self.found {
            // The rest is for `:doctor`.
            Some(found) => {
                let is_main = |hop| !["RPC", "web port", "source"].contains(&hop);
                let main = found.0.iter().take_while(|own| own.standing == Standing::Fine);
                let checks = main.filter(|own| is_main(own.hop)).chain(found.first_failure());
                lines.extend(checks.flat_map(|check| checkup::lines(check, width, view)));
            }
            None => {
                lines.extend(EXAMPLES.map(|[typed, meaning]| {
                    Line::from(vec![
                        Span::styled(format!(" {typed:26}"), theme.key),
                        Span::styled(meaning, theme.muted),
                    ])
                }));
                lines.push(Line::default());
                lines.extend(says("No cluster at hand? `spyhop demo` starts one.", theme.muted));
            }
        }
        lines
    }
}

/// What `-c` would take. A list of hosts is a quorum, also in HBase's `hosts:port:/parent` form.
fn cluster(typed: &str) -> String {
    let (typed, path) = (typed.trim(), command_line::path(typed).unwrap_or_default());
    if typed.contains("://") {
        return typed.into();
    }
    if typed.starts_with(['/', '.', '~']) || typed.ends_with(".xml") || path.exists() {
        return std::path::absolute(&path).unwrap_or(path).display().to_string();
    }
    let (hosts, parent) = typed.split_at(typed.find('/').unwrap_or(typed.len()));
    let hosts = hosts.trim_end_matches(':');
    // One port at the end is meant for them all.
    let port = hosts.rsplit_once(':').map(|own| own.1).filter(|port| port.parse::<u16>().is_ok());
    let with_port = |host: &str| match port {
        Some(port) if !host.contains(':') => format!("{}:{port}", host.trim()),
        _ => host.trim().into(),
    };
    format!("hbase+zk://{}{parent}", hosts.split(',').map(with_port).collect::<Vec<_>>().join(","))
}

impl Component for Welcome {
    fn scope(&self) -> Scope {
        Scope::Form
    }

    fn act(&mut self, action: Action, cx: &mut Context) {
        let outcome = match &self.stage {
            Stage::Asking if action == Action::Submit => self.test(cx),
            Stage::Naming(target, client) if action == Action::Submit => {
                self.finish(target.clone(), client.clone(), cx)
            }
            _ => Ok(()),
        };
        self.mistake = outcome.err();
    }

    fn type_in(&mut self, typing: Typing) {
        self.mistake = None;
        match self.stage {
            Stage::Asking => self.address.type_in(typing),
            Stage::Testing(_) => {}
            Stage::Naming(..) => self.name.type_in(typing),
        }
    }

    fn receive(&mut self, reply: &mut Reply, _: &mut Context) {
        let Some(mut found) = self.testing.claim(reply) else { return };
        if let (Stage::Testing(target), Some(client)) =
            (std::mem::replace(&mut self.stage, Stage::Asking), found.1.take())
        {
            self.name = Field::line(target.address.first_host().short_host());
            self.stage = Stage::Naming(target, client);
        }
        self.found = Some(found);
    }

    fn holds_back(&mut self, cx: &mut Context) -> bool {
        self.testing.cancel();
        let was_asking = matches!(std::mem::replace(&mut self.stage, Stage::Asking), Stage::Asking);
        if was_asking && self.is_first_run {
            cx.effect(Effect::Quit);
        }
        !was_asking || self.is_first_run
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        if self.is_first_run {
            Clear.render(area, buffer);
            buffer.set_style(area, view.theme.text);
        }
        let width = area.width.min(100);
        let body = self.body(usize::from(width).saturating_sub(2), view);
        let is_naming = matches!(self.stage, Stage::Naming(..));
        let naming_height = if is_naming { 3 } else { 0 };
        let own = centred(area, width, body.len() + usize::from(naming_height) + 5);
        let inside = panel(own, buffer, ["Connect", "", ""], view);
        let [asking, middle, naming] =
            Layout::vertical([Length(3), Fill(1), Length(naming_height)]).areas(inside);
        put_lines(buffer, middle, body);
        let ask =
            |area: Rect, row, question, field: &mut Field, has_cursor, buffer: &mut Buffer| {
                put(buffer, area, row, Line::styled(question, view.theme.heading));
                let line = area.inner(Margin::new(1, 0)).rows().nth(row + 1).unwrap_or_default();
                let [prompt, line] = Layout::horizontal([Length(2), Fill(1)]).areas(line);
                put(buffer, prompt, 0, Line::styled("›", view.theme.accent));
                field.draw(line, buffer, has_cursor);
            };
        ask(asking, 0, " Where is the cluster?", &mut self.address, !is_naming, buffer);
        ask(
            naming,
            1,
            " Save it under this name, or leave that empty to connect once:",
            &mut self.name,
            true,
            buffer,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::cluster;

    #[test]
    fn a_quorum_is_taken_as_people_write_it() {
        for (typed, uri) in [
            (" a, b:2281:/hbase-secure ", "hbase+zk://a:2281,b:2281/hbase-secure"),
            ("a:1,b:2/x", "hbase+zk://a:1,b:2/x"),
            ("zk.example", "hbase+zk://zk.example"),
            ("hbase+rpc://m", "hbase+rpc://m"),
            ("/no/such/conf", "/no/such/conf"),
        ] {
            assert_eq!(cluster(typed), uri);
        }
    }
}
