//! `spyhop watch` watches a cluster until it is stopped, and says when incidents begin and end.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::failure::print_note;
use super::{CommandError, CommandResult, Session};
use crate::client::{self, Client};
use crate::config;
use crate::incident::QUIET_TIME;
use crate::incident::folder::IncidentFolder;
use crate::lens::Lenses;
use crate::lens::units::{parse_duration, parse_size};
use crate::transfer::{Listing, Record};
use crate::watch::{
    self, DEFAULT_PORT, IncidentEvent, IncidentRecorder, Program, WatchState, parse_listen_address,
};

const CONNECT_PAUSE: Duration = Duration::from_secs(5);
/// This many events can wait to be told.
const MAX_PENDING_EVENTS: usize = 64;
/// A stopping watcher waits this long for its last event, and for the programs that are running.
const STOP_DEADLINE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// The folder for the recordings [default: one for this cluster in spyhop's state folder]
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// Remove the oldest recordings before they exceed this size together
    #[arg(long, value_name = "SIZE", default_value = "1GB", value_parser = parse_max_size)]
    max_size: u64,
    /// Begin each recording this long before its incident, as far as 24 MB of samples reach
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = |text: &str| parse_time(text, 30))]
    before: Duration,
    /// End an incident after this long without a verdict [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = |text: &str| parse_time(text, 2))]
    after: Option<Duration>,
    /// Serve /metrics on this port of 127.0.0.1, or on HOST:PORT
    #[arg(long, value_name = "ADDRESS", value_parser = parse_listen_address)]
    #[arg(num_args = 0..=1, default_missing_value = DEFAULT_PORT)]
    listen: Option<SocketAddr>,
    /// Start this program at each event, such as an incident's beginning and end, with JSON on standard input
    #[arg(long, value_name = "PROGRAM")]
    run: Option<String>,
}

fn parse_max_size(text: &str) -> Result<u64, String> {
    Some(parse_size(text)?)
        .filter(|&bytes| bytes >= 1 << 20)
        .ok_or("the size must be at least 1MB".into())
}

fn parse_time(text: &str, least_seconds: u64) -> Result<Duration, String> {
    let time =
        Some(parse_duration(text)?).filter(|time| (least_seconds..=1800).contains(&time.as_secs()));
    time.ok_or(format!("the time must be from {least_seconds}s to 30m"))
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    let find = |name| {
        Program::find(name).map_err(|why| CommandError::Usage(format!("--run {name}: {why}")))
    };
    let program = args.run.as_deref().map(find).transpose()?;
    let (config, name) = (&session.config, session.target()?.name());
    let path = args.dir.unwrap_or_else(|| config.folders.incidents(&name));
    let folder = IncidentFolder::lock(&path, args.max_size)
        .map_err(|error| CommandError::Failed(format!("{}: {error}", path.display())))?;
    let mut note = format!("watching {name}; incidents go to {}", folder.path.display());
    let mut recorder = IncidentRecorder::start(folder, name.clone(), args.before);
    let state = WatchState::new(args.after.unwrap_or(QUIET_TIME));
    let mut _exporter = None;
    if let Some(address) = args.listen {
        let listener = (TcpListener::bind(address).await).map_err(|error| {
            CommandError::Failed(format!("cannot listen on {address}: {error}"))
        })?;
        note += &format!("; metrics are at http://{}/metrics", listener.local_addr()?);
        let serve = watch::serve_metrics(listener, state.clone(), recorder.is_failing.clone());
        _exporter = Some(AbortOnDropHandle::new(tokio::spawn(serve)));
    }
    print_note(&note);

    let stop = session.take_over_signals_while_reading();
    let Some(client) = stop.run_until_cancelled(connect(session)).await.transpose()? else {
        return Ok(());
    };
    let (tasks, (events, received)) = (TaskTracker::new(), mpsc::channel(MAX_PENDING_EVENTS));
    let printer = start_printer(session.listing(), tasks.clone());
    tasks.spawn(announce(received, name, config.lenses.clone(), program, printer, tasks.clone()));
    watch::watch(&client, config.sources, &state, &mut recorder, events, stop).await;
    tasks.close();
    let _ = tokio::time::timeout(STOP_DEADLINE, tasks.wait()).await;
    Ok(())
}

/// Connects, and keeps trying while the cluster is down, as it may be when the machine starts.
async fn connect(session: &Session) -> CommandResult<Client> {
    use client::Error::{NoKdc, NoSuchZnode, Proxy, UnknownHost, ZooKeeper};
    let mut last_failure = String::new();
    loop {
        let failure = match session.connect_to(session.target()?).await {
            Ok(client) => {
                if !last_failure.is_empty() {
                    print_note("connected");
                }
                return Ok(client);
            }
            Err(failure) => failure,
        };
        let may_pass = match &failure {
            CommandError::Config(config::Error::Client(error)) => match error {
                ZooKeeper { tls_fault, .. } => tls_fault.is_none(),
                NoKdc { .. } | NoSuchZnode { .. } | Proxy { .. } | UnknownHost { .. } => true,
                error => error.is_transient(),
            },
            _ => false,
        };
        if !may_pass {
            return Err(failure);
        }
        if std::mem::replace(&mut last_failure, failure.to_string()) != last_failure {
            print_note(&format!("not connected, and trying again: {failure}"));
        }
        tokio::time::sleep(CONNECT_PAUSE).await;
    }
}

enum Output {
    Record(Record),
    /// A message for standard error.
    Note(String),
}

/// Prints on a thread of its own, because a pipe that nobody reads blocks its writer. A failure to
/// print ends nothing: the recordings and the metrics matter more.
fn start_printer(mut listing: Listing, tasks: TaskTracker) -> mpsc::Sender<Output> {
    let (sender, mut outputs) = mpsc::channel::<Output>(MAX_PENDING_EVENTS);
    tasks.spawn_blocking(move || {
        while let Some(output) = outputs.blocking_recv() {
            match output {
                Output::Record(record) => drop(listing.print([record])),
                Output::Note(note) => print_note(&note),
            }
        }
    });
    sender
}

/// Prints each event, and starts the program on it.
async fn announce(
    mut events: mpsc::Receiver<IncidentEvent>,
    cluster_name: String,
    lenses: Lenses,
    program: Option<Program>,
    printer: mpsc::Sender<Output>,
    tasks: TaskTracker,
) {
    while let Some(event) = events.recv().await {
        let (record, failure) = event.into_record(&cluster_name, &lenses).await;
        let _ = printer.try_send(Output::Record(record.clone()));
        if let Some(failure) = failure {
            let _ = printer
                .try_send(Output::Note(format!("the incident is not recorded in full: {failure}")));
        }
        let (Some(program), printer) = (program.clone(), printer.clone()) else { continue };
        tasks.spawn(async move {
            if let Err(error) = program.run(format!("{}\n", record.into_json()).as_bytes()).await {
                let _ =
                    printer.try_send(Output::Note(format!("{}: {error}", program.path.display())));
            }
        });
    }
}
