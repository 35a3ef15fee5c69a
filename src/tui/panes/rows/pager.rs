//! Moving through a query page by page: the page on show, a few behind it, one ahead.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::page::{Direction, Page, PageRequest};
use crate::client::{Error, KeyRange, Result, Row};
use crate::lens::readable;
use crate::query::Query;
use crate::tui::context::Context;
use crate::tui::job::{Reply, Slot};
use crate::tui::panes::tables::DEBOUNCE;

const PAGES_KEPT_BEHIND: usize = 8;
const BYTES_KEPT_BEHIND: u64 = 16 << 20;
pub const PREVIEW_LIMIT: Duration = Duration::from_secs(3);
/// A server that finds nothing reports back after half of this, and can then be cancelled.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const SEARCH_CALL_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PageSize {
    pub caching: u32,
    pub batch: Option<u32>,
}

impl Default for PageSize {
    fn default() -> Self {
        Self { caching: 100, batch: None }
    }
}

/// Both count from 1, and are known only when the pages were turned from the start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub page: usize,
    pub first_row: usize,
}

#[derive(Debug)]
pub enum Halt {
    Failed(Error),
    PreviewTooSlow,
    Cancelled,
    /// The budget ran out at this rank.
    Paused {
        direction: Direction,
        at: Vec<u8>,
        examined: u64,
        found: usize,
    },
}

/// What a page that is being read is for.
#[derive(Debug, Clone, PartialEq)]
enum Purpose {
    Start,
    End,
    Turn(Direction),
    /// The user asked for this rank, as a whole key or as its first parts.
    Find(Vec<u8>, bool),
    /// The page is read again, and the cursor stays on this key.
    Refresh(Vec<u8>, Option<Position>),
}

impl Purpose {
    fn direction(&self) -> Direction {
        match self {
            Self::End => Direction::Backward,
            Self::Turn(direction) => *direction,
            _ => Direction::Forward,
        }
    }
}

/// `None` if a preview ran out of time.
pub type Answer = Option<Result<Page>>;

pub struct Pager {
    pub query: Query,
    /// The query's, from its first to its last.
    pub ranks: KeyRange,
    pub size: PageSize,
    pub page: Option<Page>,
    pub position: Option<Position>,
    /// An index into the page's rows.
    pub cursor: usize,
    pub halt: Option<Halt>,
    /// A preview is cheap: it gives up early and reads nothing ahead.
    is_preview: bool,
    behind: VecDeque<Page>,
    ahead: Option<Page>,
    purpose: Purpose,
    reading: Slot<Answer>,
    reading_ahead: Slot<Answer>,
}

impl Pager {
    pub fn new(query: Query, size: PageSize) -> Self {
        let query = query.for_paging();
        Self {
            ranks: query.span(),
            query,
            size,
            page: None,
            position: None,
            cursor: 0,
            halt: None,
            is_preview: false,
            behind: VecDeque::new(),
            ahead: None,
            purpose: Purpose::Start,
            reading: Slot::default(),
            reading_ahead: Slot::default(),
        }
    }

    pub fn rows(&self) -> &[Row] {
        self.page.as_ref().map_or(&[], |page| &page.rows)
    }

    pub fn selected(&self) -> Option<&Row> {
        self.rows().get(self.cursor)
    }

    pub fn progress(&self, now: Instant) -> Option<String> {
        self.reading.progress("reading", now)
    }

    pub fn is_next_ready(&self) -> bool {
        self.ahead.is_some()
    }

    /// Whether the servers may have to read much that they do not return.
    pub fn is_search(&self) -> bool {
        self.query.filter.is_some() || self.query.time.is_some() || !self.query.columns.is_empty()
    }

    /// The ranks on one side of the page, unless it reaches that end of the query.
    pub fn beyond(&self, direction: Direction) -> Option<KeyRange> {
        let (ranks, covered) = (self.ranks.clone(), &self.page.as_ref()?.covered);
        let rest = match PageRequest::is_descending(&self.query, direction) {
            false => ranks.at_least(covered.end()?),
            true => ranks.below(covered.start()),
        };
        (!rest.is_empty() && self.rows_wanted(&Purpose::Turn(direction)) > 0).then_some(rest)
    }

    /// The ranks from this one on, in the order of the screen.
    fn ranks_from(&self, rank: &[u8]) -> KeyRange {
        if self.query.is_reversed {
            self.ranks.clone().at_most(rank)
        } else {
            self.ranks.clone().at_least(rank)
        }
    }

    /// The page's ranks, and all on one side of it.
    fn page_and(&self, covered: &KeyRange, direction: Direction) -> KeyRange {
        match PageRequest::is_descending(&self.query, direction) {
            false => self.ranks.clone().at_least(covered.start()),
            true => covered.end().into_iter().fold(self.ranks.clone(), KeyRange::below),
        }
    }

    fn rows_wanted(&self, purpose: &Purpose) -> u32 {
        let before = self.position.map_or(0, |at| at.first_row - 1);
        let before = match purpose {
            Purpose::Turn(Direction::Forward) => before + self.rows().len(),
            Purpose::Refresh(..) => before,
            _ => 0,
        };
        let left = self.query.limit.unwrap_or(u64::MAX).saturating_sub(before as u64);
        left.min(self.size.caching.into()) as u32
    }

    pub fn preview(&mut self, cx: &mut Context) {
        self.is_preview = true;
        let request = self.request(self.ranks.clone(), &Purpose::Start, cx);
        self.reading.start(cx, |client, notes| async move {
            tokio::time::sleep(DEBOUNCE).await;
            let client = client.with_call_timeout(PREVIEW_LIMIT);
            tokio::time::timeout(PREVIEW_LIMIT, request.read(&client, &notes)).await.ok()
        });
    }

    /// Turns a preview into the real thing.
    pub fn open(&mut self, cx: &mut Context) {
        if std::mem::take(&mut self.is_preview) {
            match self.page {
                Some(_) => self.read_ahead(cx),
                None => self.go_to_start(cx),
            }
        }
    }

    pub fn go_to_start(&mut self, cx: &mut Context) {
        self.read(self.ranks.clone(), Purpose::Start, cx);
    }

    pub fn go_to_end(&mut self, cx: &mut Context) {
        match (self.query.is_serial(), self.beyond(Direction::Forward)) {
            (false, _) => self.read(self.ranks.clone(), Purpose::End, cx),
            (true, None) => self.cursor = self.rows().len().saturating_sub(1),
            (true, Some(_)) => {
                cx.complain("With a limit or WHILE, the end is found only by turning the pages")
            }
        }
    }

    pub fn go_to(&mut self, rank: &[u8], is_whole_key: bool, cx: &mut Context) {
        self.read(self.ranks_from(rank), Purpose::Find(rank.into(), is_whole_key), cx);
    }

    /// Reads the page again, and puts the cursor on `key` or keeps it on its row.
    pub fn refresh(&mut self, key: Option<&[u8]>, cx: &mut Context) {
        let key = key.or(self.selected().map(Row::key)).map(Vec::from);
        let (Some(page), Some(key)) = (&self.page, key) else { return self.go_to_start(cx) };
        let ranks = self.page_and(&page.covered, Direction::Forward);
        self.read(ranks, Purpose::Refresh(key, self.position), cx);
    }

    pub fn is_paused(&self, towards: Direction) -> bool {
        matches!(self.halt, Some(Halt::Paused { direction, .. }) if direction == towards)
    }

    pub fn turn(&mut self, direction: Direction, cx: &mut Context) {
        let Some(keys) = self.beyond(direction).filter(|_| !self.reading.is_running()) else {
            return;
        };
        let held = match direction {
            Direction::Forward => self.ahead.take(),
            Direction::Backward => self.behind.pop_front(),
        };
        self.purpose = Purpose::Turn(direction);
        match held {
            Some(page) => self.land(page, cx),
            None if direction == Direction::Forward && self.reading_ahead.is_running() => {
                self.reading = std::mem::take(&mut self.reading_ahead);
            }
            None if direction == Direction::Backward && self.query.is_directional() => {
                cx.complain("This filter cannot be read backwards, and the earlier pages are gone")
            }
            None => self.read(keys, Purpose::Turn(direction), cx),
        }
    }

    pub fn cancel(&mut self) -> bool {
        self.reading_ahead.cancel();
        let was_reading = self.reading.cancel();
        if was_reading {
            self.halt = Some(Halt::Cancelled);
        }
        was_reading
    }

    pub fn receive(&mut self, reply: &mut Reply, cx: &mut Context) {
        // A failure ahead is met again, and reported, if the user goes there.
        if let Some(Some(Ok(page))) = self.reading_ahead.claim(reply) {
            match page.rows.is_empty() && page.paused_at.is_none() {
                true => self.reach(Direction::Forward, None),
                false => self.ahead = Some(page),
            }
        }
        match self.reading.claim(reply) {
            Some(Some(Ok(page))) => self.land(page, cx),
            Some(Some(Err(error))) => self.halt = Some(Halt::Failed(error)),
            Some(None) => self.halt = Some(Halt::PreviewTooSlow),
            None => {}
        }
    }

    fn request(&self, ranks: KeyRange, purpose: &Purpose, cx: &Context) -> PageRequest {
        let (query, budget) = (self.query.clone(), cx.setup.config.scan_budget);
        PageRequest {
            query,
            ranks,
            direction: purpose.direction(),
            rows: self.rows_wanted(purpose),
            batch: self.size.batch,
            budget,
        }
    }

    fn start(&self, ranks: KeyRange, purpose: &Purpose, cx: &mut Context) -> Slot<Answer> {
        let (request, mut slot) = (self.request(ranks, purpose, cx), Slot::default());
        let timeout = if self.is_search() { SEARCH_CALL_TIMEOUT } else { CALL_TIMEOUT };
        slot.start(cx, move |client, notes| async move {
            Some(request.read(&client.with_call_timeout(timeout), &notes).await)
        });
        slot
    }

    fn read(&mut self, ranks: KeyRange, purpose: Purpose, cx: &mut Context) {
        self.reading = self.start(ranks, &purpose, cx);
        (self.purpose, self.halt, self.is_preview) = (purpose, None, false);
        self.reading_ahead.cancel();
    }

    /// A search is not, since nobody would see what it costs.
    fn read_ahead(&mut self, cx: &mut Context) {
        self.reading_ahead.cancel();
        let is_wanted = self.ahead.is_none() && self.halt.is_none() && !self.is_search();
        if let Some(ranks) = self.beyond(Direction::Forward).filter(|_| is_wanted) {
            self.reading_ahead = self.start(ranks, &Purpose::Turn(Direction::Forward), cx);
        }
    }

    /// There turned out to be no rows on this side of the page, as far as `paused_at` or at all.
    fn reach(&mut self, direction: Direction, paused_at: Option<&[u8]>) {
        let Some(covered) = self.page.as_ref().map(|page| self.page_and(&page.covered, direction))
        else {
            return;
        };
        let bound = if PageRequest::is_descending(&self.query, direction) {
            KeyRange::above
        } else {
            KeyRange::below
        };
        self.page
            .iter_mut()
            .for_each(|page| page.covered = paused_at.into_iter().fold(covered.clone(), bound));
    }

    fn land(&mut self, mut page: Page, cx: &mut Context) {
        let (query, direction) = (&self.query, self.purpose.direction());
        let paused_at = page.paused_at.take();
        let (examined, found) = (page.cost.rows_scanned, page.rows.len());
        let halt = paused_at.clone().map(|at| Halt::Paused { direction, at, examined, found });
        let (cursor, position) = match self.purpose.clone() {
            Purpose::Turn(_) if page.rows.is_empty() => {
                self.reach(direction, paused_at.as_deref());
                self.halt = halt;
                return self.note_start();
            }
            Purpose::Turn(_) => self.leave_page(direction, &mut page),
            _ if page.rows.is_empty() && halt.is_some() => (0, None),
            Purpose::Refresh(key, _)
                if !page.covered.contains(query.rank(&key))
                    && self.ranks.contains(query.rank(&key))
                    && !query.is_serial() =>
            {
                return self.read(
                    self.ranks_from(query.rank(&key)),
                    Purpose::Refresh(key, None),
                    cx,
                );
            }
            Purpose::Find(..) | Purpose::Refresh(..) if page.rows.is_empty() => {
                if let Purpose::Find(rank, _) = &self.purpose {
                    cx.complain(format!("No row at or after {}: this is the end", readable(rank)));
                }
                return if query.is_serial() { self.go_to_start(cx) } else { self.go_to_end(cx) };
            }
            Purpose::Find(rank, is_whole_key) => {
                let found = query.rank(page.rows[0].key());
                if found != rank && (is_whole_key || !found.starts_with(&rank)) {
                    cx.complain(format!("No row {}: this is the next one", readable(&rank)));
                }
                (0, None)
            }
            Purpose::Refresh(key, position) => {
                let passed = if query.is_reversed { Ordering::Greater } else { Ordering::Less };
                let next = page
                    .rows
                    .partition_point(|row| query.rank(row.key()).cmp(query.rank(&key)) == passed);
                (page.rows.iter().position(|row| row.key() == key).unwrap_or(next), position)
            }
            Purpose::Start => (0, None),
            Purpose::End => (usize::MAX, None),
        };
        if !matches!(self.purpose, Purpose::Turn(_)) {
            (self.behind, self.ahead) = Default::default();
        }
        self.cursor = cursor.min(page.rows.len().saturating_sub(1));
        (self.page, self.position, self.halt) = (Some(page), position, halt);
        self.note_start();
        if !self.is_preview {
            self.read_ahead(cx);
        }
    }

    /// Keeps the old page beside the new one, and gives the new cursor and position.
    fn leave_page(&mut self, direction: Direction, new: &mut Page) -> (usize, Option<Position>) {
        let old_len = self.rows().len();
        // A search that had found nothing yet leaves no page to go back to.
        if let Some(empty) = self.page.take_if(|old| old.rows.is_empty()) {
            let ahead = self.page_and(&empty.covered, direction);
            let opposite = if direction == Direction::Forward {
                Direction::Backward
            } else {
                Direction::Forward
            };
            new.covered = ahead.within(&self.page_and(&new.covered, opposite));
        }
        let old = self.page.take();
        match direction {
            Direction::Forward => {
                old.into_iter().for_each(|old| self.behind.push_front(old));
                self.behind.truncate(PAGES_KEPT_BEHIND);
                while self.behind.iter().map(|page| page.cost.bytes).sum::<u64>()
                    > BYTES_KEPT_BEHIND
                {
                    self.behind.pop_back();
                }
                let next = |at: Position| Position {
                    page: at.page + 1,
                    first_row: at.first_row + old_len,
                };
                (0, self.position.map(next))
            }
            Direction::Backward => {
                self.ahead = old;
                let previous = |at: Position| {
                    let first_row =
                        at.first_row.checked_sub(new.rows.len()).filter(|&row| row > 0)?;
                    Some(Position { page: (at.page - 1).max(1), first_row })
                };
                (usize::MAX, self.position.and_then(previous))
            }
        }
    }

    fn note_start(&mut self) {
        if self.beyond(Direction::Backward).is_none() {
            self.position = Some(Position { page: 1, first_row: 1 });
        }
    }
}
