//! What `spyhop doctor` finds, in a window.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::client::Client;
use crate::config::Target;
use crate::doctor::{self, Check, Standing};
use crate::tui::actions::{Action, Scope};
use crate::tui::context::{Component, Context, View};
use crate::tui::job::{Reply, Slot};
use crate::tui::widgets::{Scroll, centred, fit, panel, put_lines, wrap};

const HOP_WIDTH: usize = 16;

/// The client is there if the cluster let us in.
pub struct Findings(pub Vec<Check>, pub Option<Client>);

impl Findings {
    pub fn gather(slot: &mut Slot<Self>, target: Target, cx: &mut Context) {
        let config = cx.setup.config.clone();
        slot.start_locally(cx, async move {
            let mut checks = Vec::new();
            let client = doctor::examine(&config, &target, |check| checks.push(check)).await;
            Self(checks, client)
        });
    }

    pub fn first_failure(&self) -> Option<&Check> {
        self.0.iter().find(|check| check.standing == Standing::Failed)
    }
}

pub fn lines(check: &Check, width: usize, view: &View) -> Vec<Line<'static>> {
    let theme = view.theme;
    let (mark, style) = match check.standing {
        Standing::Fine => ("✓", theme.good),
        Standing::Missing => ("-", theme.warning),
        Standing::Failed => ("!", theme.danger),
    };
    let width = width.saturating_sub(HOP_WIDTH + 4);
    let findings = wrap(&check.sentence(), width).into_iter().map(Span::raw);
    let advice = check.advice.iter().flat_map(|advice| wrap(advice, width));
    let texts = findings.chain(advice.map(|line| Span::styled(line, theme.accent)));
    let head = Span::styled(format!(" {mark} {}", fit(check.hop, HOP_WIDTH)), style);
    let heads = [head].into_iter().chain(std::iter::repeat(" ".repeat(HOP_WIDTH + 3).into()));
    heads.zip(texts).map(|(head, text)| vec![head, text].into()).collect()
}

#[derive(Default)]
pub struct Checkup {
    walking: Slot<Findings>,
    found: Option<Findings>,
    top: usize,
    /// As last drawn.
    len: usize,
    scroll: Scroll,
}

impl Checkup {
    pub fn open(cx: &mut Context) {
        let (true, Some(target)) = (cx.has_cluster(), cx.setup.target.clone()) else { return };
        let mut checkup = Self::default();
        Findings::gather(&mut checkup.walking, target, cx);
        cx.open(checkup);
    }
}

impl Component for Checkup {
    fn scope(&self) -> Scope {
        Scope::Help
    }

    fn act(&mut self, action: Action, _: &mut Context) {
        self.top = self.scroll.step(action, self.top, self.len).unwrap_or(self.top);
    }

    fn receive(&mut self, reply: &mut Reply, _: &mut Context) {
        self.found = self.walking.claim(reply).or(self.found.take());
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, view: &View) {
        let width = area.width.min(120);
        let checks = self.found.iter().flat_map(|found| &found.0);
        let mut all: Vec<_> = checks
            .flat_map(|check| lines(check, usize::from(width).saturating_sub(2), view))
            .collect();
        let progress = self.walking.progress("trying each hop", view.now);
        all.extend(progress.map(|text| Line::styled(format!(" {text}"), view.theme.warning)));
        let verdict =
            self.found.as_ref().map_or(String::new(), |found| match found.first_failure() {
                Some(check) => format!("the first hop that fails is {}", check.hop),
                None => "every hop works".into(),
            });
        self.len = all.len();
        let own = centred(area, width, all.len() + 2);
        let more = if all.len() + 2 > own.height.into() { "scroll for more" } else { "" };
        let inside = panel(own, buffer, ["Doctor", &verdict, more], view);
        let shown = self.scroll.window_from(&mut self.top, all.len(), inside.height.into());
        put_lines(buffer, inside, all.drain(shown));
    }
}
