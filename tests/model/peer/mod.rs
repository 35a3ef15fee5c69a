//! A cluster that runs inside the test and speaks HBase's RPC over in-memory streams.
//!
//! It has one table, three region servers, and a master that also serves `hbase:meta`. A call is
//! run as soon as it arrives, and its reply follows after a random delay.

mod connection;
mod faults;
mod multi;
mod regions;
mod scan;
mod wire;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use fastrand::Rng;
use spyhop::client::{Access, Client, ServerAddress, TableName};
use tokio::io::DuplexStream;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use faults::FaultInjector;
pub use faults::{Fault, LOSSES, REFUSALS, REGION_FAULTS, SCAN_FAULTS, WRITE_FAULTS};
pub use multi::{AppliedCell, FORBIDDEN_FAMILY, MAX_VALUE_LEN, MultiCall};
use regions::Regions;
pub use scan::MOB_PREFIX;
use wire::Cell;

/// A row key and a qualifier.
pub type Place = (Vec<u8>, Vec<u8>);

const TABLE: &str = "t";
pub const FAMILY: &[u8] = b"d";
const REGION_SERVERS: usize = 3;
/// Servers are known by their indexes, and the master comes after the region servers.
const MASTER: usize = REGION_SERVERS;
const PORT: u16 = 16020;

/// No sequence of faults can use up this deadline, unless a write gets only one attempt.
const LONG_DEADLINE: Duration = Duration::from_secs(86_400);

pub fn table() -> TableName {
    TABLE.parse().unwrap()
}

fn host_name(server: usize) -> String {
    format!("server-{server}.test")
}

#[derive(Clone)]
pub struct Cluster(Arc<Mutex<State>>);

pub struct State {
    rng: Rng,
    pub faults: FaultInjector,
    servers: [Server; REGION_SERVERS + 1],
    regions: Regions,
    /// The newest cell of each column, by row key and qualifier.
    rows: BTreeMap<Bytes, BTreeMap<Bytes, Cell>>,
    /// Whether scans return the stored timestamps, and not their read points.
    pub keeps_timestamps: bool,
    /// A server may end a scan's reply sooner than the client asks.
    pub max_reply_len: u64,
    /// Every cell of every mutation that was applied, in order.
    pub applied: Vec<AppliedCell>,
    pub multi_calls: Vec<MultiCall>,
    /// The most actions that a region takes in one call.
    quota: usize,
    /// The most actions that a server takes in one call.
    max_batch_len: usize,
    scanners: BTreeMap<u64, scan::Scanner>,
    /// Counts the calls so far. It also serves as the next scanner's id and read point.
    call_count: u64,
}

#[derive(Default)]
struct Server {
    down_until: Option<Instant>,
    /// Cancelling this closes all of the server's connections.
    crashed: CancellationToken,
    /// The nonce group and nonce of each increment and append that this server has applied.
    nonces: HashSet<(u64, u64)>,
}

impl Cluster {
    pub fn new(mut rng: Rng, faults: &[Fault]) -> Self {
        let faults = FaultInjector::new(rng.fork(), faults);
        let mut limit = |fault| match faults.is_enabled(fault) && rng.bool() {
            true => rng.usize(2..12),
            false => usize::MAX,
        };
        Self(Arc::new(Mutex::new(State {
            quota: limit(Fault::QuotaExceeded),
            max_batch_len: limit(Fault::BatchTooLarge),
            regions: Regions::new(&mut rng),
            servers: Default::default(),
            rows: BTreeMap::new(),
            keeps_timestamps: false,
            max_reply_len: u64::MAX,
            applied: Vec::new(),
            multi_calls: Vec::new(),
            scanners: BTreeMap::new(),
            call_count: 0,
            faults,
            rng,
        })))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether an assertion failed in one of the peer's tasks, whose panics tokio swallows.
    pub fn has_panicked(&self) -> bool {
        self.0.is_poisoned()
    }

    pub fn is_enabled(&self, fault: Fault) -> bool {
        self.state().faults.is_enabled(fault)
    }

    pub fn has_injected(&self, faults: &[Fault]) -> bool {
        self.state().faults.history.iter().any(|fault| faults.contains(fault))
    }

    /// Returns a client that may write, with a deadline that outlasts every fault.
    pub async fn client(&self) -> Client {
        let address = format!("hbase+rpc://{}:{PORT}", host_name(MASTER)).parse().unwrap();
        let cluster = self.clone();
        let builder = Client::builder(address)
            .access(Access::ReadWrite)
            .in_memory_network(move |address| cluster.accept(address));
        let client = builder.connect().await.unwrap();
        client.with_deadline(LONG_DEADLINE).with_call_timeout(Duration::from_millis(500))
    }

    fn accept(&self, address: &ServerAddress) -> io::Result<DuplexStream> {
        // A panic closes its connection. Without this the client would retry until its deadline.
        assert!(!self.has_panicked(), "the peer received an invalid request");
        let server = (0..=MASTER).find(|&server| host_name(server) == address.host()).unwrap();
        let Server { down_until, crashed, .. } = &self.state().servers[server];
        if down_until.is_some_and(|until| Instant::now() < until) {
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        let (client_end, server_end) = tokio::io::duplex(1 << 20);
        tokio::spawn(connection::serve(self.clone(), server, server_end, crashed.child_token()));
        Ok(client_end)
    }

    /// Stores a cell without a call.
    pub fn insert(&self, row: &[u8], qualifier: &[u8], value: &[u8]) {
        self.insert_at(row, qualifier, 1, value);
    }

    pub fn insert_at(&self, row: &[u8], qualifier: &[u8], timestamp: i64, value: &[u8]) {
        let [row, family, qualifier, value] =
            [row, FAMILY, qualifier, value].map(Bytes::copy_from_slice);
        self.state().store(Cell { row, family, qualifier, timestamp, value });
    }

    /// Returns the timestamp and the value of each cell, by row key and qualifier.
    pub fn cells(&self) -> BTreeMap<Place, (i64, Vec<u8>)> {
        let entry = |cell: &Cell| {
            ((cell.row.to_vec(), cell.qualifier.to_vec()), (cell.timestamp, cell.value.to_vec()))
        };
        self.state().rows.values().flat_map(BTreeMap::values).map(entry).collect()
    }

    pub fn value(&self, row: &[u8], qualifier: &[u8]) -> Option<Bytes> {
        Some(self.state().rows.get(row)?.get(qualifier)?.value.clone())
    }
}

impl State {
    fn store(&mut self, cell: Cell) {
        let columns = self.rows.entry(cell.row.clone()).or_default();
        if columns.get(&cell.qualifier).is_none_or(|old| old.timestamp <= cell.timestamp) {
            columns.insert(cell.qualifier.clone(), cell);
        }
    }

    /// Applies the marker of a column, or of the family if it has no qualifier. The marker is not kept.
    fn delete_up_to(&mut self, marker: &Cell) {
        let covers = |cell: &Cell| {
            cell.timestamp <= marker.timestamp
                && (marker.qualifier.is_empty() || marker.qualifier == cell.qualifier)
        };
        self.rows.entry(marker.row.clone()).or_default().retain(|_, cell| !covers(cell));
    }

    /// Sometimes changes the regions or crashes a server. It runs before each call.
    fn disturb_regions(&mut self) {
        match self.faults.pick(REGION_FAULTS) {
            Some(Fault::ServerCrash) => {
                let index = self.rng.usize(..REGION_SERVERS);
                let server = &mut self.servers[index];
                server.down_until = Some(Instant::now() + Duration::from_secs(self.rng.u64(1..5)));
                std::mem::take(&mut server.crashed).cancel();
                self.scanners.retain(|_, scanner| scanner.server != index);
                self.regions.reassign_from(index, &mut self.rng);
                self.faults.record(Fault::ServerCrash);
            }
            Some(fault) if self.regions.change(fault, &mut self.rng) => self.faults.record(fault),
            _ => {}
        }
    }
}
