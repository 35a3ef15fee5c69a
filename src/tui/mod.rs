//! The terminal interface, and its event loop.
//!
//! An event changes the `App` and returns effects. The loop here performs them and feeds their
//! results back as events, so updating and drawing never wait.

mod actions;
mod app;
mod ascii;
mod choices;
mod command;
mod command_line;
mod context;
mod footer;
mod header;
mod job;
mod jump;
mod key;
mod keymap;
mod layout;
mod mouse;
mod overlays;
mod panes;
mod report_file;
mod row_jobs;
mod setup;
mod tasks;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod theme_file;
mod throttles;
mod timeline;
mod widgets;

use std::cell::{Cell, RefCell};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use futures_util::future::OptionFuture;
use tokio::sync::mpsc;
use tokio::time::sleep_until;
use tokio_util::task::AbortOnDropHandle;

use app::{App, Event};
use command::Command;
use context::{Effect, OpenedRecording};
use overlays::IncidentList;
pub(crate) use setup::Setup;
use terminal::InputReader;
pub use terminal::Screen;
use timeline::Timeline;

use crate::client::{Access, Client};
use crate::monitor::recording::{FrameBuffer, Recording};
use crate::monitor::{Interest, MANY_SERVERS, Sample, Sampler};

/// The screen is redrawn at least this often, so that ages and spinners keep moving.
const IDLE_FRAME_INTERVAL: Duration = Duration::from_millis(250);
/// After a sample has arrived, further ones are collected for this long, so that they share a frame.
const SAMPLE_DELAY: Duration = Duration::from_millis(100);
/// A frame of a cluster of [`MANY_SERVERS`] costs more, so it is drawn less often unless a key is
/// pressed.
const LARGE_CLUSTER_FRAME_INTERVAL: Duration = Duration::from_millis(600);
const LARGE_CLUSTER_SAMPLE_DELAY: Duration = Duration::from_millis(450);

/// State that the interface shares with its caller, who needs it to clean up after a signal.
#[derive(Clone, Copy)]
pub(crate) struct SharedState<'a> {
    /// The client of the current cluster. A replay and a first run begin without one.
    pub client: &'a RefCell<Option<Client>>,
    pub is_writing: &'a Cell<bool>,
}

/// The connection to a live cluster, and the sampling of it.
struct LiveCluster {
    client: Client,
    sampler: Sampler,
    /// Stores samples in the timeline, so that the user can step back to them.
    record: Box<dyn Fn(Vec<Sample>)>,
    /// The first sample of the next batch, and when that batch ends.
    batch: Option<(Sample, Instant)>,
}

/// Runs the interface on a live cluster until the user quits.
pub(crate) async fn run(setup: Setup, shared: SharedState<'_>) -> io::Result<()> {
    let (app, live) = start_live(setup, shared);
    run_on_screen(app, live, shared).await
}

/// Runs the interface on a recording until the user quits.
pub(crate) async fn replay(
    setup: Setup,
    recording: Recording,
    shared: SharedState<'_>,
) -> io::Result<()> {
    run_on_screen(start_replay(setup, OpenedRecording { recording, at: None }), None, shared).await
}

/// Runs the interface on a folder of recordings, without a cluster.
pub(crate) async fn list_incidents(
    setup: Setup,
    folder: PathBuf,
    shared: SharedState<'_>,
) -> io::Result<()> {
    let first_command = Some(Command::run(move |cx| IncidentList::open_alone(&folder, cx)));
    let timeline = Timeline::replay(Recording::default(), None);
    let app = App::new(Setup { first_command, ..setup }, Access::ReadOnly, timeline);
    run_on_screen(app, None, shared).await
}

fn start_replay(setup: Setup, OpenedRecording { recording, at }: OpenedRecording) -> App {
    let (paused_at, server) = at.unzip();
    let setup =
        Setup { cluster_name: recording.cluster_name.clone(), ..setup.with_queues_focused(server) };
    App::new(setup, Access::ReadOnly, Timeline::replay(recording, paused_at))
}

/// Creates a new app for the current client, and starts sampling. After a switch of clusters, only
/// the settings are carried over.
fn start_live(setup: Setup, shared: SharedState) -> (App, Option<LiveCluster>) {
    let (frames, record) = FrameBuffer::live();
    let live = shared.client.borrow().clone().map(|client| {
        let sampler = Sampler::start(&client, setup.config.sources, Interest::default());
        LiveCluster { client, sampler, record: Box::new(record), batch: None }
    });
    let access = live.as_ref().map_or(Access::ReadOnly, |live| live.client.access());
    (App::new(setup, access, Timeline::live(frames)), live)
}

/// Returns the next batch of samples. Nothing is lost if the future is dropped.
async fn next_samples(live: &mut Option<LiveCluster>, servers: usize) -> Option<Vec<Sample>> {
    let live = live.as_mut()?;
    if live.batch.is_none() {
        let delay = if servers > MANY_SERVERS { LARGE_CLUSTER_SAMPLE_DELAY } else { SAMPLE_DELAY };
        live.batch = Some((live.sampler.next().await?, Instant::now() + delay));
    }
    sleep_until(live.batch.as_ref()?.1.into()).await;
    let mut samples = live.sampler.take_arrived();
    samples.insert(0, live.batch.take()?.0);
    (live.record)(samples.clone());
    Some(samples)
}

async fn run_on_screen(
    app: App,
    live: Option<LiveCluster>,
    shared: SharedState<'_>,
) -> io::Result<()> {
    let mut screen = Screen::enter()?;
    run_event_loop(app, live, shared, &mut screen, &mut InputReader::start()).await
}

/// Applies a hidden app's samples, so that its graphs have no gap, and keeps the effects for later.
async fn follow_hidden(app: &mut App, live: &mut Option<LiveCluster>, effects: &mut Vec<Effect>) {
    while let Some(samples) = next_samples(live, app.cluster.servers.len()).await {
        effects.extend(samples.into_iter().flat_map(|sample| app.update(Event::Sample(sample))));
    }
    std::future::pending().await
}

async fn run_event_loop(
    mut app: App,
    mut live: Option<LiveCluster>,
    shared: SharedState<'_>,
    screen: &mut Screen,
    input: &mut InputReader,
) -> io::Result<()> {
    let (reply_sender, mut replies) = mpsc::unbounded_channel();
    let mut effects = app.update(Event::Started);
    let mut next_frame = Instant::now();
    // While another program, such as the user's editor, has the terminal, this is its job.
    let mut terminal_job = None;
    loop {
        while !effects.is_empty() {
            let client = live.as_ref().map(|live| live.client.clone());
            let replies = reply_sender.clone();
            let send = move |reply| drop(replies.send(reply));
            match effects.remove(0) {
                Effect::Run(job) => drop(tokio::spawn(job.perform(client, send))),
                Effect::RunInTerminal(job) => {
                    input.pause().await;
                    screen.suspend();
                    terminal_job =
                        Some(AbortOnDropHandle::new(tokio::spawn(job.perform(client, send))));
                }
                Effect::Save(store) => {
                    if let Err(error) = store(&app.setup.config.folders) {
                        effects.extend(app.update(Event::SaveFailed(error)));
                    }
                }
                Effect::Copy(text) => screen.copy(&text)?,
                Effect::CaptureMouse(is_on) => screen.capture_mouse(is_on)?,
                Effect::RefreshCatalog => {
                    live.iter().for_each(|live| live.sampler.refresh_catalog())
                }
                Effect::Lock => drop(client.map(|client| client.set_access(Access::ReadOnly))),
                Effect::SwitchCluster(connection) => {
                    let (target, client) = *connection;
                    shared.client.replace(Some(client));
                    (app, live) = start_live(app.setup.with_target(target), shared);
                    effects.extend(app.update(Event::Started));
                }
                Effect::OpenRecording(opened) => {
                    // The replay has an app of its own and no client, so nothing in it can reach
                    // the live cluster.
                    let setup = app.setup.for_replay().map_err(io::Error::other)?;
                    let mut replay = start_replay(setup, *opened);
                    replay.show_way_back();
                    tokio::select! {
                        ended = Box::pin(run_event_loop(replay, None, shared, screen, input)) => ended?,
                        () = follow_hidden(&mut app, &mut live, &mut effects) => {}
                    }
                    effects.push(Effect::CaptureMouse(app.setup.config.mouse));
                }
                Effect::Quit => return Ok(()),
            }
        }
        let now = Instant::now();
        if next_frame <= now {
            if terminal_job.is_none() {
                screen.draw(|frame| app.draw(frame.area(), frame.buffer_mut(), now))?;
                tracing::trace!(micros = now.elapsed().as_micros(), "drew a frame");
            }
            live.iter().for_each(|live| live.sampler.set_interest(app.interest()));
            let is_large = app.cluster.servers.len() > MANY_SERVERS;
            let interval =
                if is_large { LARGE_CLUSTER_FRAME_INTERVAL } else { IDLE_FRAME_INTERVAL };
            next_frame = Instant::now() + interval;
        }
        let events = tokio::select! {
            biased;
            Some(_) = OptionFuture::from(terminal_job.as_mut()) => {
                terminal_job = None;
                screen.take_over()?;
                input.resume();
                Vec::new()
            }
            Some(burst) = input.next() => burst?.into_iter().map(Event::Terminal).collect(),
            Some(reply) = replies.recv() => vec![Event::Reply(reply)],
            Some(samples) = next_samples(&mut live, app.cluster.servers.len()) => {
                samples.into_iter().map(Event::Sample).collect()
            }
            () = sleep_until(next_frame.into()) => continue,
        };
        app.access = live.as_ref().map_or(app.access, |live| live.client.access());
        effects.extend(events.into_iter().flat_map(|event| app.update(event)));
        shared.is_writing.set(app.is_writing());
        next_frame = Instant::now();
    }
}
