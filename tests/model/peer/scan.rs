//! The Scan call, for the table and for `hbase:meta`: opening, continuing and closing scanners.

use std::cmp::Ordering;
use std::collections::VecDeque;

use bytes::Bytes;
use tokio::time::Instant;

use super::connection::Call;
use super::regions::{Region, meta_sort_key};
use super::wire::{Cell, Exception};
use super::{Cluster, Fault, MASTER, State};
use crate::pb;
use crate::runner::one_in;

/// A value that begins like this is treated as if it were stored in a MOB file.
pub const MOB_PREFIX: &[u8] = b"mob";
/// What a cell adds to the size of a reply, besides its value.
const CELL_OVERHEAD: u64 = 30;

pub struct Scanner {
    pub server: usize,
    region: Bytes,
    scan: pb::Scan,
    /// The cells that have not been sent, in scan order.
    cells: VecDeque<Cell>,
    /// The row of the last result, if that result was flagged as partial.
    unfinished_row: Option<Bytes>,
    next_call_seq: u64,
    /// A server refuses to close a scanner while it is working on a call for it.
    busy_until: Option<Instant>,
    /// Whether a fault may have kept the client from learning its id or from closing it.
    is_excused: bool,
}

impl Cluster {
    /// Counts the scanners that are still open although the client could have closed them.
    pub fn leaked_scanners(&self) -> usize {
        self.state().scanners.values().filter(|scanner| !scanner.is_excused).count()
    }
}

/// Whether a row lies between the scan's start row and its stop row. An empty bound is no bound.
fn is_in_range(scan: &pb::Scan, row: &[u8], compare: fn(&[u8], &[u8]) -> Ordering) -> bool {
    let is_inside = |bound: &[u8], is_inclusive, inside: Ordering| {
        let inside = if scan.reversed() { inside.reverse() } else { inside };
        bound.is_empty() || compare(row, bound) == inside || (is_inclusive && row == bound)
    };
    is_inside(scan.start_row(), scan.include_start_row(), Ordering::Greater)
        && is_inside(scan.stop_row(), scan.include_stop_row(), Ordering::Less)
}

impl State {
    /// Notes which scanners the client may be unable to close because `fault` hit this call.
    pub(super) fn excuse_scanners(
        &mut self,
        server: usize,
        request: Option<&pb::ScanRequest>,
        fault: Fault,
    ) {
        let disconnects = matches!(fault, Fault::DisconnectBeforeCall | Fault::DisconnectAfterCall);
        for (&id, scanner) in self.scanners.iter_mut().filter(|(_, open)| open.server == server) {
            scanner.is_excused |= match request.filter(|request| request.scanner_id == Some(id)) {
                Some(request) => request.close_scanner(),
                // Its opening reply or its close request may be on the same connection.
                None => disconnects,
            };
        }
    }

    pub(super) fn scan(
        &mut self,
        call: &mut Call,
        request: pb::ScanRequest,
    ) -> Result<pb::ScanResponse, Exception> {
        let id = request.scanner_id.unwrap_or(self.call_count);
        let mut response = pb::ScanResponse { scanner_id: Some(id), ..Default::default() };
        let mut scanner = match request.scanner_id {
            None => {
                let read_point = request.scan.as_ref().unwrap().mvcc_read_point.unwrap_or(id);
                response.mvcc_read_point = Some(read_point);
                self.open_scanner(call, &request, read_point)?
            }
            Some(_) if request.close_scanner() => {
                let busy_until = self.scanners.get(&id).and_then(|scanner| scanner.busy_until);
                if busy_until.is_none_or(|until| until <= Instant::now()) {
                    self.scanners.remove(&id);
                }
                return Ok(response);
            }
            Some(_) => self.resume_scanner(call, id, request.next_call_seq())?,
        };
        self.fill_reply(&mut scanner, &request, &mut response, &mut call.cells);
        if response.more_results() && response.more_results_in_region() && !request.close_scanner()
        {
            scanner.busy_until = call.reply_at;
            self.scanners.insert(id, scanner);
        }
        Ok(response)
    }

    /// By default each cell gets the read point as its timestamp, as if another client kept rewriting the
    /// table. A row that was put together from two read points then has two timestamps.
    fn open_scanner(
        &mut self,
        call: &Call,
        request: &pb::ScanRequest,
        read_point: u64,
    ) -> Result<Scanner, Exception> {
        let scan = request.scan.clone().unwrap();
        let region = request.region.clone().unwrap().value;
        let mut rows: Vec<Vec<Cell>> = if call.server == MASTER {
            let compare = |a: &[u8], b: &[u8]| meta_sort_key(a).cmp(&meta_sort_key(b));
            let regions = self.regions.all.iter();
            let regions = regions.filter(|region| is_in_range(&scan, &region.name, compare));
            regions.map(Region::meta_row).collect()
        } else {
            let region = self.regions.served_by(call.server, &region)?;
            let is_wanted = |key| region.contains(key) && is_in_range(&scan, key, <[u8]>::cmp);
            let rows = self.rows.iter().filter(|&(key, _)| is_wanted(key));
            rows.map(|(_, columns)| columns.values().cloned().collect()).collect()
        };
        if scan.reversed() {
            rows.reverse();
        }
        let is_kept = self.keeps_timestamps;
        let stamp =
            |cell| if is_kept { cell } else { Cell { timestamp: read_point as i64, ..cell } };
        Ok(Scanner {
            server: call.server,
            cells: rows.into_iter().flatten().map(stamp).collect(),
            region,
            scan,
            unfinished_row: None,
            next_call_seq: 0,
            busy_until: None,
            is_excused: call.reply_at.is_none(),
        })
    }

    /// Takes a scanner out of the table of open ones. After an error it stays closed.
    fn resume_scanner(&mut self, call: &Call, id: u64, seq: u64) -> Result<Scanner, Exception> {
        let scanner = self.scanners.remove(&id);
        let mut scanner = scanner
            .filter(|_| self.faults.inject(&[Fault::LeaseExpired]).is_none())
            .ok_or(Exception::new("UnknownScannerException", "Unknown scanner"))?;
        assert_eq!(scanner.server, call.server, "the scanner is on another server");
        assert_eq!(scanner.next_call_seq, seq, "the client repeated or skipped a call");
        scanner.next_call_seq += 1;
        if call.server != MASTER {
            self.regions.served_by(call.server, &scanner.region)?;
        }
        Ok(scanner)
    }

    fn fill_reply(
        &mut self,
        scanner: &mut Scanner,
        request: &pb::ScanRequest,
        response: &mut pb::ScanResponse,
        block: &mut Vec<u8>,
    ) {
        let Scanner { scan, cells, unfinished_row, .. } = scanner;
        let wants_references = scan.attribute.iter().any(|pair| pair.name == "hbase.mob.scan.raw");
        let mut room = scan.max_result_size.unwrap_or(u64::MAX).min(self.max_reply_len);
        let mut rows_left = request.limit_of_rows.filter(|&rows| rows > 0).unwrap_or(u32::MAX);
        let is_heartbeat = request.client_handles_heartbeats()
            && !cells.is_empty()
            && self.faults.inject(&[Fault::Heartbeat]).is_some();
        // A heartbeat ends the reply after a few cells, or before the first.
        let mut cells_left = if is_heartbeat { self.rng.usize(..4) } else { usize::MAX };
        while let Some(row) = cells.front().map(|cell| cell.row.clone())
            && response.cells_per_result.len() < request.number_of_rows() as usize
            && (room > 0 && cells_left > 0 && rows_left > 0)
        {
            // A server finds out that a flagged row was complete only when it sees the next row.
            if unfinished_row.take().is_some_and(|unfinished| unfinished != row) {
                rows_left -= 1;
                continue;
            }
            let (mut count, mut is_cut) = (0, false);
            while !is_cut && let Some(mut cell) = cells.pop_front_if(|cell| cell.row == row) {
                if wants_references && cell.value.starts_with(MOB_PREFIX) {
                    self.faults.record(Fault::MobReference);
                    let len = (cell.value.len() as u32).to_be_bytes();
                    cell.value = [&len[..], &[b'f'; 32]].concat().into();
                }
                cell.encode(block);
                room = room.saturating_sub(CELL_OVERHEAD + cell.value.len() as u64);
                (count, cells_left) = (count + 1, cells_left - 1);
                is_cut = request.client_handles_partials()
                    && (room == 0 || cells_left == 0 || scan.batch_size == Some(count));
            }
            let has_more_cells = cells.front().is_some_and(|cell| cell.row == row);
            let is_partial = has_more_cells
                || (is_cut && self.faults.is_enabled(Fault::FalsePartialFlag) && self.rng.bool());
            response.cells_per_result.push(count);
            response.partial_flag_per_result.push(is_partial);
            if is_partial {
                let fault =
                    if has_more_cells { Fault::PartialRow } else { Fault::FalsePartialFlag };
                self.faults.record(fault);
                *unfinished_row = Some(row);
            } else {
                rows_left -= 1;
            }
        }
        if is_heartbeat && response.cells_per_result.is_empty() {
            response.cursor = cells.front().map(|cell| pb::Cursor { row: Some(cell.row.clone()) });
        }
        // A server does not always notice the region's end in the call that sends its last cell.
        let is_end_unnoticed = !response.cells_per_result.is_empty() && one_in(&mut self.rng, 3);
        response.more_results_in_region = Some(!cells.is_empty() || is_end_unnoticed);
        response.more_results = Some(rows_left > 0);
    }
}
