//! The app without a terminal or a cluster: samples and pages are handed to it.

use std::time::Instant;

use crossterm::event::Event as TerminalEvent;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;

use crate::client::{Access, Row};
use crate::config::{Config, Context};
use crate::monitor::recording::Tape;
use crate::monitor::scenario::{Scenario, call};
use crate::monitor::{Kind, RunningCall};
use crate::tui::Setup;
use crate::tui::app::{App, Event};
use crate::tui::context::Effect;
use crate::tui::job::{Reply, Ticket};
use crate::tui::key::Key;
use crate::tui::panes::rows::page::Page;
use crate::tui::panes::rows::pager::Answer;
use crate::tui::theme::Theme;
use crate::tui::timeline::Timeline;

pub struct Harness {
    pub app: App,
    pub effects: Vec<Effect>,
    pub size: (u16, u16),
    scenario: Scenario,
    now: Instant,
}

/// Filtered scans of the first region fill the first server for five seconds.
pub fn heavy_scans(scenario: &mut Scenario) {
    scenario.rates[0].filtered = Some(90_000);
    let mut scan = RunningCall {
        queued_ms: Some(5000),
        running_ms: Some(1300),
        ..call(Kind::OpenScan, Some(0))
    };
    scan.request.is_filtered = true;
    for depth in [20, 60, 120, 120, 120] {
        scenario.queue(1, depth, 5200);
        scenario.calls(1, vec![scan.clone(); 30]);
        scenario.pass(1);
    }
}

impl Harness {
    /// The [`Scenario`]'s cluster under [`heavy_scans`]. The preview of its table is waiting for
    /// [`Harness::give_rows`].
    pub fn new(in_colour: bool) -> Self {
        let mut scenario = Scenario::calm();
        heavy_scans(&mut scenario);
        let timeline = Timeline::live(Tape::of_samples(&scenario.samples));
        let mut harness = Self::with(timeline, scenario, in_colour);
        harness.play(|_| {});
        harness
    }

    /// A replay of 100 calm seconds and then [`heavy_scans`].
    pub fn replaying() -> Self {
        let mut scenario = Scenario::calm();
        heavy_scans(scenario.pass(100));
        let timeline = Timeline::replay(Tape::of_samples(&scenario.samples), false);
        Self::with(timeline, scenario, true)
    }

    fn with(timeline: Timeline, scenario: Scenario, in_colour: bool) -> Self {
        let mut config = Config::default();
        config.contexts.insert("prod-eu".into(), Context::naming("hbase+zk://zk.invalid"));
        let target = config.target(&Context::naming("prod-eu")).unwrap();
        let setup = Setup {
            theme: Theme::load("terminal", &config.folders, in_colour).unwrap(),
            ..Setup::new(&config, None).unwrap().on(target)
        };
        let mut app = App::new(setup, Access::ReadWrite, timeline);
        let effects = app.update(Event::Started);
        Self { app, effects, size: (120, 34), scenario, now: Instant::now() }
    }

    pub fn showing(rows: Vec<Row>) -> Self {
        let mut harness = Self::new(true);
        harness.give_rows(rows);
        harness.press("3");
        harness.effects.clear();
        harness
    }

    pub fn send(&mut self, event: Event) {
        self.effects.extend(self.app.update(event));
    }

    /// Lets something happen in the cluster.
    pub fn play(&mut self, events: impl FnOnce(&mut Scenario)) {
        events(&mut self.scenario);
        for sample in std::mem::take(&mut self.scenario.samples) {
            self.send(Event::Sample(sample));
        }
    }

    /// Performs the waiting jobs that need no cluster, but not those that follow from them.
    pub async fn work(&mut self) {
        let (sender, replies) = std::sync::mpsc::channel();
        for effect in std::mem::take(&mut self.effects) {
            if let Effect::Run(work) = effect {
                let sender = sender.clone();
                work.perform(None, move |reply| sender.send(reply).unwrap()).await;
            }
        }
        replies.try_iter().for_each(|reply| self.send(Event::Reply(reply)));
    }

    pub fn jobs(&self) -> Vec<Ticket> {
        let ticket =
            |effect: &Effect| if let Effect::Run(work) = effect { Some(work.ticket) } else { None };
        self.effects.iter().filter_map(ticket).collect()
    }

    pub fn answer(&mut self, ticket: Ticket, answer: impl Send + 'static) {
        self.send(Event::Reply(Reply::done(ticket, Box::new(answer))));
    }

    pub fn page(&self, rows: Vec<Row>) -> Answer {
        let (covered, paused_at, cost, time, locations) = Default::default();
        Some(Ok(Page { rows, covered, paused_at, cost, time, locations, read_at: Instant::now() }))
    }

    /// Answers the newest job with the whole table.
    pub fn give_rows(&mut self, rows: Vec<Row>) {
        self.answer(*self.jobs().last().unwrap(), self.page(rows));
    }

    /// Keys that arrive together, with nothing drawn between them.
    pub fn burst(&mut self, keys: &str) {
        for key in keys.split(' ') {
            self.send(Event::Terminal(TerminalEvent::Key(key.parse::<Key>().unwrap().into())));
        }
    }

    pub fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            self.burst(key);
            self.draw();
        }
    }

    pub fn command(&mut self, line: &str) {
        self.press(":");
        self.paste(line);
        self.press("enter");
    }

    pub fn paste(&mut self, text: &str) {
        self.send(Event::Terminal(TerminalEvent::Paste(text.into())));
    }

    pub fn draw(&mut self) -> Buffer {
        let mut terminal = Terminal::new(TestBackend::new(self.size.0, self.size.1)).unwrap();
        let frame =
            terminal.draw(|frame| self.app.draw(frame.area(), frame.buffer_mut(), self.now));
        frame.unwrap().buffer.clone()
    }

    pub fn screen(&mut self) -> String {
        let buffer = self.draw();
        let line = |cells: &[ratatui::buffer::Cell]| {
            let mut line = String::new();
            let mut cells = cells.iter();
            while let Some(cell) = cells.next() {
                line += cell.symbol();
                if unicode_width::UnicodeWidthStr::width(cell.symbol()) == 2 {
                    cells.next();
                }
            }
            line.trim_end().to_owned() + "\n"
        };
        buffer.content.chunks(self.size.0.into()).map(line).collect()
    }

    #[track_caller]
    pub fn expect_no(&mut self, text: &str) {
        let screen = self.screen();
        assert!(!screen.contains(text), "`{text}` is on the screen:\n{screen}");
    }

    #[track_caller]
    pub fn expect(&mut self, text: &str) {
        let screen = self.screen();
        assert!(screen.contains(text), "`{text}` is not on the screen:\n{screen}");
    }
}
