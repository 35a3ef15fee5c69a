//! Taking over the terminal, and giving it back however the program ends.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{clipboard::CopyToClipboard, cursor, execute};
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};
use tokio::sync::{Mutex, OwnedMutexGuard, mpsc};

const PANIC_STATUS: i32 = 101;
const MAX_BURST_LEN: usize = 4096;
/// How long the reader of keys takes to notice that it should pause.
const PAUSE_LAG: Duration = Duration::from_millis(100);

static IS_LENT: AtomicBool = AtomicBool::new(false);

/// Ratatui's own clean-up panics when the terminal is gone, so it is never run.
pub struct Screen(ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>);

impl Screen {
    pub fn enter() -> io::Result<Self> {
        let backend = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout()));
        let mut screen = Self(ManuallyDrop::new(Terminal::new(backend)?));
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
            // Also after a panic in a background task, or the loop would draw over the message.
            std::process::exit(PANIC_STATUS);
        }));
        screen.take_over()?;
        Ok(screen)
    }

    pub(super) fn take_over(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        let clear = terminal::Clear(terminal::ClearType::All);
        execute!(io::stdout(), EnterAlternateScreen, clear, EnableBracketedPaste, cursor::Hide)?;
        // Both buffers are then empty, so that the next frame is drawn whole.
        self.0.swap_buffers();
        IS_LENT.store(false, Ordering::Relaxed);
        Ok(())
    }

    /// Whether Ctrl-C is meant for another program, such as the user's editor.
    #[cfg(unix)]
    pub(crate) fn is_lent() -> bool {
        IS_LENT.load(Ordering::Relaxed)
    }

    pub(super) fn lend(&mut self) {
        IS_LENT.store(true, Ordering::Relaxed);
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
    let _ = terminal::disable_raw_mode();
    let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
}

/// It has a thread of its own because crossterm never returns once the terminal is gone. The
/// loop then fails at its next frame, and the process ends.
pub(super) struct Input {
    bursts: mpsc::UnboundedReceiver<io::Result<Vec<Event>>>,
    /// Whoever holds it has the keyboard.
    keyboard: Arc<Mutex<()>>,
    paused: Option<OwnedMutexGuard<()>>,
}

impl Input {
    pub fn start() -> Self {
        let ((sender, bursts), keyboard) = (mpsc::unbounded_channel(), Arc::new(Mutex::new(())));
        let shared = keyboard.clone();
        let read_burst = move || {
            let (_held, mut burst, mut wait) = (shared.blocking_lock(), Vec::new(), PAUSE_LAG);
            while burst.len() < MAX_BURST_LEN && event::poll(wait)? {
                burst.push(event::read()?);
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

    /// All that has been typed. Nothing is drawn between those keys, so that a held one cannot
    /// queue up behind slow frames.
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
