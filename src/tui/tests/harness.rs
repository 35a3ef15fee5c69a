//! Runs the app without a terminal or a cluster. Tests hand it keys, samples and the results of
//! jobs.

use std::time::Instant;

use crossterm::event::{
    Event as TerminalEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;

use crate::client::{Access, Row};
use crate::config::{Config, ConnectionSettings};
use crate::monitor::recording::{FrameBuffer, Recording};
use crate::monitor::scenario::{Scenario, call};
use crate::monitor::{CallKind, RunningCall};
use crate::tui::Setup;
use crate::tui::app::{App, Event};
use crate::tui::context::Effect;
use crate::tui::job::{JobId, Reply};
use crate::tui::key::Key;
use crate::tui::panes::rows::page::Page;
use crate::tui::panes::rows::pager::PageResult;
use crate::tui::panes::{self, PaneSpec};
use crate::tui::theme::Theme;
use crate::tui::timeline::Timeline;

pub struct Harness {
    pub app: App,
    /// The effects that the app has asked for. None is performed unless a test does so.
    pub effects: Vec<Effect>,
    pub size: (u16, u16),
    scenario: Scenario,
    now: Instant,
}

/// Fills the first server's handlers for five seconds with filtered scans of the first region.
pub fn heavy_scans(scenario: &mut Scenario) {
    scenario.rates[0].filtered = Some(90_000);
    let mut scan = RunningCall {
        queued_ms: Some(5000),
        running_ms: Some(1300),
        ..call(CallKind::OpenScan, Some(0))
    };
    scan.request.is_filtered = true;
    for depth in [20, 60, 120, 120, 120] {
        scenario.set_queue(1, depth, 5200);
        scenario.set_calls(1, vec![scan.clone(); 30]);
        scenario.advance(1);
    }
}

fn setup(panes: &'static [PaneSpec], mut config: Config, uses_colour: bool) -> Setup {
    config
        .contexts
        .insert("prod-eu".into(), ConnectionSettings::for_cluster("hbase+zk://zk.invalid"));
    let target = config.target(&ConnectionSettings::for_cluster("prod-eu")).unwrap();
    Setup {
        theme: Theme::load("terminal", &config.folders, uses_colour).unwrap(),
        ..Setup::with_panes(&config, panes).unwrap().with_target(target)
    }
}

impl Harness {
    /// Returns an app on the [`Scenario`]'s cluster under [`heavy_scans`]. The preview of its table
    /// is waiting for [`Harness::give_rows`].
    pub fn new(uses_colour: bool) -> Self {
        Self::live(setup(panes::ALL, Config::default(), uses_colour))
    }

    /// Returns an app as [`Harness::new`] does, but with these panes and settings.
    pub fn with_panes(panes: &'static [PaneSpec], config: Config) -> Self {
        Self::live(setup(panes, config, true))
    }

    fn live(setup: Setup) -> Self {
        let mut scenario = Scenario::healthy();
        heavy_scans(&mut scenario);
        let timeline = Timeline::live(FrameBuffer::from_samples(&scenario.samples));
        let mut harness = Self::start(setup, timeline, scenario);
        harness.play(|_| {});
        harness
    }

    /// Returns an app that replays 100 seconds of a healthy cluster and then [`heavy_scans`].
    pub fn replaying() -> Self {
        let mut scenario = Scenario::healthy();
        heavy_scans(scenario.advance(100));
        let frames = FrameBuffer::from_samples(&scenario.samples);
        let timeline = Timeline::replay(Recording { frames, ..Recording::default() }, None);
        Self::start(setup(panes::ALL, Config::default(), true), timeline, scenario)
    }

    fn start(setup: Setup, timeline: Timeline, scenario: Scenario) -> Self {
        let mut app = App::new(setup, Access::ReadWrite, timeline);
        let effects = app.update(Event::Started);
        Self { app, effects, size: (120, 34), scenario, now: Instant::now() }
    }

    /// Returns an app whose Rows pane has the focus and shows these rows.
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

    /// Lets something happen in the cluster, and feeds the resulting samples to the app.
    pub fn play(&mut self, events: impl FnOnce(&mut Scenario)) {
        events(&mut self.scenario);
        for sample in std::mem::take(&mut self.scenario.samples) {
            self.send(Event::Sample(sample));
        }
    }

    /// Runs the waiting jobs that need no cluster. The jobs that their results start are left
    /// waiting.
    pub async fn run_local_jobs(&mut self) {
        let (sender, replies) = std::sync::mpsc::channel();
        for effect in std::mem::take(&mut self.effects) {
            if let Effect::Run(job) = effect {
                let sender = sender.clone();
                job.perform(None, move |reply| sender.send(reply).unwrap()).await;
            }
        }
        replies.try_iter().for_each(|reply| self.send(Event::Reply(reply)));
    }

    /// Returns the ids of the jobs that have been started, oldest first.
    pub fn jobs(&self) -> Vec<JobId> {
        let job_id =
            |effect: &Effect| if let Effect::Run(job) = effect { Some(job.job_id) } else { None };
        self.effects.iter().filter_map(job_id).collect()
    }

    /// Finishes a job with this result.
    pub fn finish_job(&mut self, job_id: JobId, finish_job: impl Send + 'static) {
        self.send(Event::Reply(Reply::done(job_id, Box::new(finish_job))));
    }

    pub fn page(&self, rows: Vec<Row>) -> PageResult {
        let (covered, paused_at, cost, time, locations) = Default::default();
        Some(Ok(Page {
            rows,
            covered_keys: covered,
            paused_at,
            metrics: cost,
            elapsed: time,
            locations,
            read_at: Instant::now(),
            catalog: None,
        }))
    }

    /// Finishes the newest job with a page that holds the whole table.
    pub fn give_rows(&mut self, rows: Vec<Row>) {
        self.finish_job(*self.jobs().last().unwrap(), self.page(rows));
    }

    /// Sends keys that arrive together, with nothing drawn between them.
    pub fn burst(&mut self, keys: &str) {
        for key in keys.split(' ') {
            self.send(Event::Terminal(TerminalEvent::Key(key.parse::<Key>().unwrap().into())));
        }
    }

    /// Sends keys, whose names are separated by spaces, and draws a frame after each.
    pub fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            self.burst(key);
            self.draw();
        }
    }

    pub fn mouse(&mut self, kind: MouseEventKind, (column, row): (u16, u16)) {
        let event = MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE };
        self.send(Event::Terminal(TerminalEvent::Mouse(event)));
    }

    /// Returns the column and the line at which this text first is on the screen.
    #[track_caller]
    pub fn find(&mut self, text: &str) -> (u16, u16) {
        let screen = self.screen();
        let found = screen.lines().zip(0..).find_map(|(line, row)| {
            Some((unicode_width::UnicodeWidthStr::width(&line[..line.find(text)?]) as u16, row))
        });
        found.unwrap_or_else(|| panic!("`{text}` is not on the screen:\n{screen}"))
    }

    #[track_caller]
    pub fn click_on(&mut self, text: &str) {
        let position = self.find(text);
        self.mouse(MouseEventKind::Down(MouseButton::Left), position);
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
