//! The terminal interface.
//!
//! An event changes the `App` and returns effects. The loop here performs them and feeds their
//! results back as events, so updating and drawing never wait.

mod actions;
mod app;
mod ascii;
mod choices;
mod chrome;
mod command;
mod command_line;
mod context;
mod job;
mod jump;
mod key;
mod operations;
mod overlays;
mod panes;
mod setup;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod timeline;
mod widgets;

use std::cell::{Cell, RefCell};
use std::io;
use std::time::{Duration, Instant};

use futures_util::future::OptionFuture;
use tokio::sync::mpsc;
use tokio::time::sleep_until;
use tokio_util::task::AbortOnDropHandle;

use app::{App, Event};
use context::Effect;
pub(crate) use setup::Setup;
use terminal::Input;
pub use terminal::Screen;
use timeline::Timeline;

use crate::client::{Access, Client};
use crate::monitor::recording::{Recording, Tape};
use crate::monitor::{Interest, Sample, Sampler};

/// Ages and spinners move even when nothing happens.
const IDLE_FRAME: Duration = Duration::from_millis(250);
/// Samples come in their thousands on a large cluster, and share a frame.
const SAMPLE_FRAME: Duration = Duration::from_millis(100);

/// What whoever runs the interface must know, should a signal end it.
#[derive(Clone, Copy)]
pub(crate) struct Host<'a> {
    /// Of the cluster on show. A replay and a first run begin without one.
    pub client: &'a RefCell<Option<Client>>,
    pub is_writing: &'a Cell<bool>,
}

struct Link {
    client: Client,
    sampler: Sampler,
    record: Box<dyn Fn(Sample)>,
}

pub(crate) async fn run(setup: Setup, host: Host<'_>) -> io::Result<()> {
    let (app, link) = go_live(setup, host);
    drive(app, link, host).await
}

pub(crate) async fn replay(setup: Setup, recording: Recording, host: Host<'_>) -> io::Result<()> {
    let timeline = Timeline::replay(recording.tape, recording.is_cut_short);
    let setup = Setup { cluster_name: recording.cluster, ..setup.watching_queues() };
    drive(App::new(setup, Access::ReadOnly, timeline), None, host).await
}

/// Nothing of another cluster is carried over, but for the settings.
fn go_live(setup: Setup, host: Host) -> (App, Option<Link>) {
    let (tape, record) = Tape::live();
    let link = host.client.borrow().clone().map(|client| {
        let sampler = Sampler::start(&client, setup.config.sources, Interest::default());
        Link { client, sampler, record: Box::new(record) }
    });
    let access = link.as_ref().map_or(Access::ReadOnly, |link| link.client.access());
    (App::new(setup, access, Timeline::live(tape)), link)
}

async fn next_sample(link: &mut Option<Link>) -> Option<Sample> {
    let link = link.as_mut()?;
    link.sampler.next().await.inspect(|sample| (link.record)(sample.clone()))
}

async fn drive(mut app: App, mut link: Option<Link>, host: Host<'_>) -> io::Result<()> {
    let (reply_sender, mut replies) = mpsc::unbounded_channel();
    let mut screen = Screen::enter()?;
    let mut input = Input::start();
    let mut effects = app.update(Event::Started);
    let mut next_frame = Instant::now();
    // The program that has the terminal instead of spyhop.
    let mut guest = None;
    loop {
        while !effects.is_empty() {
            let client = link.as_ref().map(|link| link.client.clone());
            let replies = reply_sender.clone();
            let send = move |reply| drop(replies.send(reply));
            match effects.remove(0) {
                Effect::Run(work) => drop(tokio::spawn(work.perform(client, send))),
                Effect::RunInTerminal(work) => {
                    input.pause().await;
                    screen.lend();
                    guest = Some(AbortOnDropHandle::new(tokio::spawn(work.perform(client, send))));
                }
                Effect::Store(store) => {
                    let failure = store(&app.setup.config.folders).err();
                    effects.extend(
                        failure.into_iter().flat_map(|error| app.update(Event::NotStored(error))),
                    );
                }
                Effect::Copy(text) => screen.copy(&text)?,
                Effect::Lock => drop(client.map(|client| client.set_access(Access::ReadOnly))),
                Effect::Switch(connection) => {
                    let (target, client) = *connection;
                    host.client.replace(Some(client));
                    (app, link) = go_live(app.setup.on(target), host);
                    effects.extend(app.update(Event::Started));
                }
                Effect::Quit => return Ok(()),
            }
        }
        let now = Instant::now();
        if next_frame <= now {
            if guest.is_none() {
                screen.draw(|frame| app.draw(frame.area(), frame.buffer_mut(), now))?;
                tracing::trace!(micros = now.elapsed().as_micros(), "drew a frame");
            }
            link.iter().for_each(|link| link.sampler.set_interest(app.interest()));
            next_frame = Instant::now() + IDLE_FRAME;
        }
        let (events, delay) = tokio::select! {
            biased;
            Some(_) = OptionFuture::from(guest.as_mut()) => {
                guest = None;
                screen.take_over()?;
                input.resume();
                (Vec::new(), Duration::ZERO)
            }
            Some(burst) = input.next() => (burst?.into_iter().map(Event::Terminal).collect(), Duration::ZERO),
            Some(reply) = replies.recv() => (vec![Event::Reply(reply)], Duration::ZERO),
            Some(sample) = next_sample(&mut link) => (vec![Event::Sample(sample)], SAMPLE_FRAME),
            () = sleep_until(next_frame.into()) => continue,
        };
        app.access = link.as_ref().map_or(app.access, |link| link.client.access());
        effects.extend(events.into_iter().flat_map(|event| app.update(event)));
        host.is_writing.set(app.is_writing());
        next_frame = next_frame.min(Instant::now() + delay);
    }
}
