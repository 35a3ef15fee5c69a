//! The environment that every command runs in: settings, logging, signals and the connection.

use std::cell::{Cell, OnceCell, RefCell};
use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use clap::ValueEnum;
use clap::builder::PossibleValue;
use tokio_util::sync::CancellationToken;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_appender::rolling::{RollingFileAppender, Rotation};

use super::failure::{CommandError, CommandResult, print_note};
use super::missing::explain_missing_table;
use crate::change::{self, OperationContext, OperationHistory, OperationSteps};
use crate::client::{Access, Client};
use crate::config::{self, Config, ConnectionSettings, Folders, Target};
use crate::edit::Journal;
use crate::transfer::pipeline::Pace;
use crate::transfer::{Format, Listing};

const LOG_FILES_KEPT: usize = 7;
const MAX_PENDING_LOG_LINES: usize = 4096;
/// How long a command that is stuck writing its output may ignore a signal.
const SIGNAL_GRACE_PERIOD: Duration = Duration::from_secs(3);

/// Whether the command handles Ctrl-C itself, however often it comes.
static LEAVES_INTERRUPTS: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Options {
    /// The output format; the default is table on a terminal and tsv in a pipe
    #[arg(short, long, global = true, value_name = "FORMAT")]
    output: Option<Output>,
    /// How long to keep retrying one request
    #[arg(long, global = true, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Draw the TUI without Unicode
    #[arg(long, global = true)]
    ascii: bool,
    #[command(flatten)]
    connection: ConnectionSettings,
}

/// The value of `-o`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Output {
    Text(Format),
    Parquet,
}

impl ValueEnum for Output {
    fn value_variants<'a>() -> &'a [Self] {
        use Format::*;
        &[Self::Text(Table), Self::Text(Tsv), Self::Text(Csv), Self::Text(Jsonl), Self::Parquet]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::Text(format) => format.to_possible_value(),
            Self::Parquet => Some(PossibleValue::new("parquet").help("Typed columns, with --rows")),
        }
    }
}

impl Options {
    pub fn is_parquet(&self) -> bool {
        self.output == Some(Output::Parquet)
    }
}

/// The settings and the connection of one run of a command.
pub struct Session {
    options: Options,
    pub config: Config,
    target: OnceCell<Target>,
    /// The connected client. It is kept here so that its scanners are closed when the command ends.
    pub client: RefCell<Option<Client>>,
    /// The same for the second cluster of a copy or a diff.
    pub other_client: RefCell<Option<Client>>,
    /// This is set during a write, when stopping the command would leave the outcome unknown.
    pub is_writing: Cell<bool>,
    /// The first signal cancels this token, if the command handles signals itself.
    stop: CancellationToken,
    command_handles_signals: Arc<AtomicBool>,
    /// Whether the command changes nothing, so that a second signal leaves no outcome unknown.
    only_reads: Cell<bool>,
}

impl Session {
    /// Loads the settings, starts logging and the runtime, and runs `command` until it ends or a
    /// signal stops it.
    pub fn run(
        options: Options,
        command: impl AsyncFnOnce(&Session) -> CommandResult,
    ) -> CommandResult {
        let mut config = Config::load(Folders::find()?)?;
        config.ascii |= options.ascii;
        config.deadline = Duration::from_secs(options.timeout.into());
        let _log = start_logging(&config.folders);
        raise_open_file_limit();
        let (target, client, other_client, is_writing, stop, command_handles_signals, only_reads) =
            Default::default();
        let session = Self {
            options,
            config,
            target,
            client,
            other_client,
            is_writing,
            stop,
            command_handles_signals,
            only_reads,
        };
        let runtime = tokio::runtime::Runtime::new()?;
        let outcome = runtime.block_on(async {
            let signal = next_stop_signal()?;
            let (interrupt, interrupted) = tokio::sync::oneshot::channel();
            let (stop, command_handles_signals) =
                (session.stop.clone(), session.command_handles_signals.clone());
            tokio::spawn(async move {
                let mut signal = signal.await;
                if command_handles_signals.load(Ordering::Relaxed)
                    && let Ok(second) = next_stop_signal()
                {
                    stop.cancel();
                    signal = second.await;
                }
                let _ = interrupt.send(signal);
                tokio::time::sleep(SIGNAL_GRACE_PERIOD).await;
                std::process::exit(128 + i32::from(signal));
            });
            let mut outcome = tokio::select! {
                outcome = command(&session) => outcome,
                Ok(signal) = interrupted => Err(CommandError::Interrupted(signal)),
            };
            let clients = Vec::from_iter(
                [&session.client, &session.other_client].iter().filter_map(|client| client.take()),
            );
            outcome = match (outcome, &clients[..]) {
                (Err(failure), [client]) => Err(explain_missing_table(failure, client).await),
                (outcome, _) => outcome,
            };
            for client in clients {
                client.close().await;
            }
            match outcome {
                Ok(()) | Err(CommandError::Interrupted(_))
                    if session.is_writing.get()
                        || (outcome.is_err()
                            && session.stop.is_cancelled()
                            && !session.only_reads.get()) =>
                {
                    Err(CommandError::OutcomeUnknown)
                }
                outcome => outcome,
            }
        });
        // A name lookup or a read of standard input may still be blocked.
        runtime.shutdown_background();
        outcome
    }

    pub fn format(&self) -> Format {
        match self.options.output {
            Some(Output::Text(format)) => format,
            _ => Format::for_stdout(),
        }
    }

    pub fn is_parquet(&self) -> bool {
        self.options.is_parquet()
    }

    /// Whether `-o` was given.
    pub fn has_format(&self) -> bool {
        self.options.output.is_some()
    }

    /// Returns a printer of records in the chosen output format.
    pub fn listing(&self) -> Listing {
        Listing::new(self.format())
    }

    /// Returns the connection flags as they were given on the command line.
    pub fn flags(&self) -> &ConnectionSettings {
        &self.options.connection
    }

    /// Returns the chosen cluster, which is worked out on the first call.
    pub fn target(&self) -> CommandResult<&Target> {
        if let Some(target) = self.target.get() {
            return Ok(target);
        }
        let target = self.config.target(self.flags())?;
        target.note.as_deref().into_iter().for_each(print_note);
        Ok(self.target.get_or_init(|| target))
    }

    pub fn journal(&self) -> CommandResult<Journal> {
        Ok(Journal::new(&self.config.folders.state, &self.target()?.name()))
    }

    /// Connects a read-only client to `target`.
    pub async fn connect_to(&self, target: &Target) -> CommandResult<Client> {
        let client = self.config.connect(target).await?;
        self.client.replace(Some(client.clone()));
        Ok(client)
    }

    /// Connects a read-only client to the chosen cluster. On a terminal it prints the cause of each
    /// retry.
    pub async fn connect(&self) -> CommandResult<Client> {
        let client = self.connect_to(self.target()?).await?;
        let last_cause = parking_lot::Mutex::new(String::new());
        Ok(client.on_retry(move |error| {
            let cause = error.redacted();
            if io::stderr().is_terminal()
                && std::mem::replace(&mut *last_cause.lock(), cause.clone()) != cause
            {
                print_note(&format!("retrying: {cause}"));
            }
        }))
    }

    /// Connects a client that may write. It fails if a read-only context locks the cluster.
    pub async fn connect_to_write(&self) -> CommandResult<Client> {
        let client = self.connect().await?;
        self.config.unlock(&client).await?;
        Ok(client)
    }

    /// Connects a read-only client for a dry run, which a read-only context allows. Also returns
    /// the error that would stop the real run, if there is one.
    pub async fn connect_for_dry_run(&self) -> CommandResult<(Client, Option<config::Error>)> {
        let client = self.connect().await?;
        let lock = self.config.unlock(&client).await.err();
        client.set_access(Access::ReadOnly)?;
        Ok((client, lock))
    }

    /// Records, sends and verifies a write that has been checked and that does not go into the
    /// journal. The lines of its plan are printed as warnings.
    pub async fn write(
        &self,
        client: &Client,
        steps: &mut impl OperationSteps,
    ) -> CommandResult<change::ChangeReport> {
        steps.plan().facts.iter().for_each(|warning| print_note(warning));
        let history =
            OperationHistory::for_writes(&self.config.folders.state, &self.target()?.name());
        let context = OperationContext {
            client: client.clone(),
            history,
            progress: Arc::new(drop),
            with_snapshot: false,
        };
        Ok(self.track_write(change::execute_operation(steps, &context)).await.outcome?)
    }

    /// Runs a write. If a signal ends the command meanwhile, the outcome is reported as unknown.
    pub async fn track_write<T>(&self, write: impl Future<Output = T>) -> T {
        self.is_writing.set(true);
        let outcome = write.await;
        self.is_writing.set(false);
        outcome
    }

    /// Returns a token that the first signal cancels instead of ending the command, so that the
    /// command can finish what it has begun and say what it did. A second signal still ends it.
    pub fn take_over_signals(&self) -> &CancellationToken {
        self.command_handles_signals.store(true, Ordering::Relaxed);
        &self.stop
    }

    /// Like [`Self::take_over_signals`], for a command that changes nothing in the cluster.
    pub fn take_over_signals_while_reading(&self) -> &CancellationToken {
        self.only_reads.set(true);
        self.take_over_signals()
    }

    /// Returns the token of [`Self::take_over_signals`], which is not cancelled before that is called.
    pub fn stop_token(&self) -> CancellationToken {
        self.stop.clone()
    }

    /// Returns the failure of a job that only reads. If a signal has stopped it, the status is Ctrl-C's.
    pub fn end_of_read(&self, error: change::Error) -> CommandError {
        if !self.stop.is_cancelled() {
            return error.into();
        }
        print_note(&error.to_string());
        CommandError::Exit(130)
    }

    /// Returns the pace of work on many rows, before any flag limits it.
    pub fn pace(&self) -> Pace {
        Pace::new(self.config.sources)
    }

    /// Stops Ctrl-C from ending the command, for a prompt, where it ends only what is running.
    pub fn leave_interrupts_to_command(&self) {
        LEAVES_INTERRUPTS.store(true, Ordering::Relaxed);
    }
}

/// Starts logging to daily files. If their folder cannot be written, spyhop runs without a log. A
/// thread writes them, so that a hung disk holds nothing up, until the returned guard is dropped.
fn start_logging(folders: &Folders) -> Option<WorkerGuard> {
    let level = std::env::var("SPYHOP_LOG").ok().and_then(|level| level.parse().ok());
    let files = RollingFileAppender::builder().rotation(Rotation::DAILY);
    let files =
        files.filename_prefix("spyhop").filename_suffix("log").max_log_files(LOG_FILES_KEPT);
    std::fs::create_dir_all(folders.logs()).ok()?;
    let (writer, guard) = NonBlockingBuilder::default()
        .buffered_lines_limit(MAX_PENDING_LOG_LINES)
        .finish(files.build(folders.logs()).ok()?);
    let logger = tracing_subscriber::fmt().with_writer(writer).log_internal_errors(false);
    logger.with_max_level(level.unwrap_or(tracing::Level::INFO)).init();
    Some(guard)
}

/// Makes glibc give freed memory back to the system, for commands that run for long. By default it
/// keeps room for a large cluster's status in every thread that has decoded one. Call this before
/// any thread is started.
pub fn return_memory_promptly() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code, reason = "it sets two numbers, while there is only one thread")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Raises the limit on open files. Each server takes up to three sockets, and the usual soft limit
/// is 1,024.
fn raise_open_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        const WANTED: u64 = 10_240;
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        if current.is_some_and(|current| current < WANTED) {
            let current = Some(maximum.map_or(WANTED, |maximum| maximum.min(WANTED)));
            let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
        }
    }
}

/// Returns a future that gives the number of the next signal that asks the program to end.
#[cfg(unix)]
fn next_stop_signal() -> io::Result<impl Future<Output = u8>> {
    use tokio::signal::unix::{SignalKind, signal};
    let listen = |kind: SignalKind| {
        let mut signals = signal(kind)?;
        Ok(Box::pin(async move {
            let is_from_keyboard = [SignalKind::interrupt(), SignalKind::quit()].contains(&kind);
            while signals.recv().await.is_some()
                && ((is_from_keyboard && crate::tui::Screen::leaves_keyboard_signals())
                    || (kind == SignalKind::interrupt()
                        && LEAVES_INTERRUPTS.load(Ordering::Relaxed)))
            {}
            kind.as_raw_value() as u8
        }))
    };
    let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate(), SignalKind::quit()];
    // Without a terminal, SIGHUP keeps its inherited handling, which `nohup` relies on.
    kinds.extend(io::stdout().is_terminal().then(SignalKind::hangup));
    let signals = kinds.into_iter().map(listen).collect::<io::Result<Vec<_>>>()?;
    Ok(async { futures_util::future::select_all(signals).await.0 })
}

#[cfg(not(unix))]
fn next_stop_signal() -> io::Result<impl Future<Output = u8>> {
    let mut signals = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        while signals.recv().await.is_some() && LEAVES_INTERRUPTS.load(Ordering::Relaxed) {}
        2
    })
}
