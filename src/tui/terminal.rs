//! Takes over the terminal and reads its input, and restores it however the program ends.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossterm::event::{
    self, DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
    Event,
};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{clipboard::CopyToClipboard, cursor, execute};
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};
use tokio::sync::{Mutex, OwnedMutexGuard, mpsc};

const PANIC_STATUS: i32 = 101;
const MAX_BURST_LEN: usize = 4096;
/// The input thread notices within this time that it should pause.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A Ctrl-C that ends the user's editor reaches this process too, and the editor's end may be
/// noticed first. So for this long afterwards, the signal still counts as the editor's.
#[cfg(unix)]
const LATE_SIGNAL_TIME: Duration = Duration::from_secs(3);

static IS_SUSPENDED: AtomicBool = AtomicBool::new(false);
static RESUMED_AT: parking_lot::Mutex<Option<Instant>> = parking_lot::Mutex::new(None);
/// This is a static so that the panic hook can give the mouse back to the terminal.
static CAPTURES_MOUSE: AtomicBool = AtomicBool::new(false);

/// The terminal in raw mode and on its alternate screen. Dropping this restores the terminal.
///
/// Ratatui's own clean-up panics when the terminal is gone, so it is never run.
pub struct Screen(ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>);

impl Screen {
    /// Takes over the terminal, and installs a panic hook that restores it.
    pub fn enter() -> io::Result<Self> {
        let backend = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout()));
        let mut screen = Self(ManuallyDrop::new(Terminal::new(backend)?));
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
            // Exit even if the panic is in a background task, or the loop would draw over the
            // message.
            std::process::exit(PANIC_STATUS);
        }));
        screen.take_over()?;
        Ok(screen)
    }

    pub(super) fn take_over(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        let clear = terminal::Clear(terminal::ClearType::All);
        execute!(io::stdout(), EnterAlternateScreen, clear, EnableBracketedPaste, cursor::Hide)?;
        // This leaves both of ratatui's buffers empty, so that the next frame is drawn in full.
        self.0.swap_buffers();
        if IS_SUSPENDED.load(Ordering::Relaxed) {
            *RESUMED_AT.lock() = Some(Instant::now());
            IS_SUSPENDED.store(false, Ordering::Release);
        }
        if CAPTURES_MOUSE.load(Ordering::Relaxed) { self.capture_mouse(true) } else { Ok(()) }
    }

    pub(super) fn capture_mouse(&mut self, is_on: bool) -> io::Result<()> {
        CAPTURES_MOUSE.store(is_on, Ordering::Relaxed);
        match is_on {
            true => execute!(io::stdout(), EnableMouseCapture),
            false => execute!(io::stdout(), DisableMouseCapture),
        }
    }

    /// Returns whether another program, such as the user's editor, has the terminal or has only just
    /// given it back. Ctrl-C is then meant for that program.
    #[cfg(unix)]
    pub(crate) fn leaves_keyboard_signals() -> bool {
        IS_SUSPENDED.load(Ordering::Acquire)
            || RESUMED_AT.lock().is_some_and(|at| at.elapsed() < LATE_SIGNAL_TIME)
    }

    /// Restores the terminal for another program, until `take_over` is called.
    pub(super) fn suspend(&mut self) {
        IS_SUSPENDED.store(true, Ordering::Relaxed);
        restore();
    }

    pub(super) fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.0.draw(draw).map(drop)
    }

    pub(super) fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(self.0.backend_mut(), CopyToClipboard::to_clipboard_from(text))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

fn restore() {
    if CAPTURES_MOUSE.load(Ordering::Relaxed) {
        let _ = execute!(io::stdout(), DisableMouseCapture);
    }
    let _ = terminal::disable_raw_mode();
    let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
}

/// Reads terminal events on a thread of its own, because crossterm never returns once the terminal
/// is gone. The event loop then fails at its next frame, and the process ends.
pub(super) struct InputReader {
    bursts: mpsc::UnboundedReceiver<io::Result<Vec<Event>>>,
    /// The input thread holds this lock while it reads. Taking the lock pauses the thread.
    keyboard: Arc<Mutex<()>>,
    paused: Option<OwnedMutexGuard<()>>,
}

impl InputReader {
    pub fn start() -> Self {
        let ((sender, bursts), keyboard) = (mpsc::unbounded_channel(), Arc::new(Mutex::new(())));
        let shared = keyboard.clone();
        let read_burst = move || {
            let (_guard, mut burst, mut wait) = (shared.blocking_lock(), Vec::new(), POLL_INTERVAL);
            while burst.len() < MAX_BURST_LEN && event::poll(wait)? {
                match event::read()? {
                    Event::Mouse(mouse) if !super::mouse::is_used(&mouse) => break,
                    event => burst.push(event),
                }
                wait = Duration::from_millis(1);
            }
            Ok(burst)
        };
        std::thread::spawn(move || {
            let mut bursts = std::iter::repeat_with(read_burst)
                .filter(|burst| !burst.as_ref().is_ok_and(Vec::is_empty));
            bursts.find_map(|burst| (burst.is_err() | sender.send(burst).is_err()).then_some(()))
        });
        Self { bursts, keyboard, paused: None }
    }

    /// Returns all the events that have arrived. Nothing is drawn between them, so a key that is
    /// held down cannot queue up behind slow frames.
    pub async fn next(&mut self) -> Option<io::Result<Vec<Event>>> {
        let first = self.bursts.recv().await?;
        let bursts = [first].into_iter().chain(std::iter::from_fn(|| self.bursts.try_recv().ok()));
        Some(bursts.collect::<io::Result<Vec<_>>>().map(|bursts| bursts.concat()))
    }

    pub async fn pause(&mut self) {
        if self.paused.is_none() {
            self.paused = Some(self.keyboard.clone().lock_owned().await);
        }
    }

    pub fn resume(&mut self) {
        self.paused = None;
    }
}
