//! The cluster that all live tests share. It starts on first use, and ends with this process.

use std::ops::Deref;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::RwLock;
use spyhop::client::admin::{FamilySchema, TableSchema};
use spyhop::client::{Client, KeyRange, Mutation, Put, Row, Scan, ServerAddress, TableName};
use spyhop::sandbox::{Sandbox, SandboxOptions};
use tokio::runtime::Runtime;
use tokio_util::task::AbortOnDropHandle;

use super::eventually;

/// Settings that spare every test cluster, here and in the matrix, some of HBase's long waits and
/// unasked moves.
pub const FAST_SITE: &[(&str, &str)] = &[
    // The balancer tries 800 moves for each region and server by default, which takes many seconds.
    ("hbase.master.balancer.stochastic.stepsPerRegion", "20"),
    // A region can be split or merged again soon after it has compacted.
    ("hbase.hfile.compaction.discharger.interval", "500"),
    // While a new master starts, a server waits up to 200 times this long before it again reports a
    // region as open. The default is a second.
    ("hbase.rpc.shortoperation.retry.pause.time", "25"),
    // Regions stay where a test has put them.
    ("hbase.balancer.period", "86400000"),
];

/// Further settings of the shared cluster.
const SITE: &[(&str, &str)] = &[
    // A scanner's lease lasts five seconds, and the servers check leases every second.
    ("hbase.client.scanner.timeout.period", "5000"),
    ("hbase.server.thread.wakefrequency", "1000"),
    // Replicas see flushed rows within a second.
    ("hbase.regionserver.storefile.refresh.period", "300"),
];

/// The running sandbox, with a client that may write and blocking helpers around it.
pub struct TestCluster {
    runtime: Runtime,
    pub sandbox: Sandbox,
    pub client: Client,
}

static CLUSTER: LazyLock<Result<RwLock<TestCluster>, String>> =
    LazyLock::new(|| TestCluster::start().map(RwLock::new));

fn cluster_lock() -> &'static RwLock<TestCluster> {
    CLUSTER.as_ref().unwrap_or_else(|cause| panic!("this test needs a real HBase: {cause}"))
}

/// Returns the cluster for a test that can run beside others, in tables of its own.
pub fn shared() -> impl Deref<Target = TestCluster> {
    cluster_lock().read()
}

/// Returns the cluster once no other test is using it. A test needs this if it kills or overloads
/// a server, or depends on the servers being idle.
pub fn exclusive() -> impl Deref<Target = TestCluster> {
    cluster_lock().write()
}

/// Returns the row key for a number: `r000`, `r001` and so on.
pub fn key(number: usize) -> Vec<u8> {
    format!("r{number:03}").into()
}

pub fn keys_of(rows: &[Row]) -> Vec<Vec<u8>> {
    rows.iter().map(|row| row.key().to_vec()).collect()
}

impl TestCluster {
    /// Starts a cluster. Only a test that would leave the shared one unfit needs its own.
    pub fn start() -> Result<Self, String> {
        let runtime = Runtime::new().unwrap();
        let cache = directories::ProjectDirs::from("", "", "spyhop").unwrap();
        let options = SandboxOptions::with_site(&[FAST_SITE, SITE].concat());
        let sandbox = runtime.block_on(Sandbox::start(cache.cache_dir(), &options, &|_| {}));
        let sandbox = sandbox.map_err(|error| error.to_string())?;
        let client = runtime.block_on(sandbox.client_for_new_tables()).unwrap();
        Ok(Self { runtime, sandbox, client })
    }

    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
        AbortOnDropHandle::new(self.runtime.spawn(task))
    }

    pub fn address(&self) -> String {
        self.sandbox.address().unwrap().to_string()
    }

    /// Creates a table with two families: `d`, which keeps three versions, and `e`.
    pub fn create_table(&self, splits: &[&str]) -> TableName {
        self.create_table_with(splits, |_| {})
    }

    /// Creates a table like [`Self::create_table`], after `change` has adjusted its schema.
    pub fn create_table_with(
        &self,
        splits: &[&str],
        change: impl FnOnce(&mut TableSchema),
    ) -> TableName {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("t{:03}", COUNT.fetch_add(1, Ordering::Relaxed));
        let families =
            vec![FamilySchema::new("d", &[("VERSIONS", "3")]), FamilySchema::new("e", &[])];
        let mut schema = TableSchema::new(name.parse().unwrap(), families);
        change(&mut schema);
        let splits: Vec<_> = splits.iter().map(|&key| key.into()).collect();
        self.block_on(self.client.create_table(&schema, &splits)).unwrap();
        schema.name
    }

    /// Creates a table whose rows are named by [`key`]. Each row has its number in `d:n`.
    pub fn create_numbered_table(&self, rows: usize, splits: &[&str]) -> TableName {
        let table = self.create_table(splits);
        let put = |n: usize| Put::new(&key(n)).cell(b"d", b"n", n.to_string().as_bytes());
        self.write(&table, (0..rows).map(put));
        table
    }

    pub fn write(&self, table: &TableName, mutations: impl IntoIterator<Item: Into<Mutation>>) {
        let mutations: Vec<_> = mutations.into_iter().map(Into::into).collect();
        for chunk in mutations.chunks(4000) {
            self.block_on(self.client.mutate_all(table, chunk))
                .into_iter()
                .for_each(Result::unwrap);
        }
    }

    pub fn scan(&self, table: &TableName, scan: Scan) -> Vec<Row> {
        let mut scanner = self.client.scan(table, scan);
        std::iter::from_fn(|| self.block_on(scanner.next_row()).unwrap()).collect()
    }

    /// Returns the newest cells of the table, each as `row family:qualifier=value`.
    pub fn contents(&self, table: &TableName) -> Vec<String> {
        let rows = self.scan(table, Scan::new(KeyRange::all()));
        let cells = rows.iter().flat_map(Row::cells).map(|cell| {
            let parts = [cell.row, b" ", cell.family, b":", cell.qualifier, b"=", cell.value];
            parts.concat().escape_ascii().to_string()
        });
        cells.collect()
    }

    /// Returns the region that holds `key` and its server, according to `hbase:meta`.
    pub fn region_of(
        &self,
        table: &TableName,
        key: &[u8],
    ) -> (spyhop::client::Region, ServerAddress) {
        eventually("the region is open", || {
            let regions = self.block_on(self.client.regions(table)).unwrap();
            let entry = regions.into_iter().find(|entry| entry.region.keys().contains(key))?;
            Some((entry.region, entry.server?))
        })
    }

    pub fn move_region_to(&self, table: &TableName, key: &[u8], server: &ServerAddress) {
        let status = self.block_on(self.client.cluster_status()).unwrap();
        let target = status.servers.iter().find(|load| load.address == *server).unwrap();
        self.block_on(self.client.move_region(&self.region_of(table, key).0, Some(target)))
            .unwrap();
        eventually("the region has moved", || {
            (self.region_of(table, key).1 == *server).then_some(())
        });
    }

    pub fn move_region_away(&self, table: &TableName, key: &[u8]) {
        let (_, from) = self.region_of(table, key);
        self.move_region_to(
            table,
            key,
            self.sandbox.servers().iter().find(|&to| *to != from).unwrap(),
        );
    }

    /// Kills a region server if it is running, starts it with these settings, and waits until no
    /// region is in transition.
    pub fn restart_server(&self, server: &ServerAddress, site: &[(&str, &str)]) {
        self.sandbox.kill_server(server);
        let killed_ms = jiff::Timestamp::now().as_millisecond().unsigned_abs();
        self.sandbox.start_server(server, site).unwrap();
        eventually("the server is back", || {
            let status = self.block_on(self.client.cluster_status()).ok()?;
            let load = status.server(server).filter(|load| load.start_code > killed_ms)?;
            let is_up = self.sandbox.server_log(server).unwrap().contains("Serving as");
            (is_up && load.reported_ms.is_some() && status.transitions.is_empty()).then_some(())
        });
    }

    /// Waits until a master that has taken over can place regions on every server. It gives none to
    /// a server that has not yet reported to it, not even in a move to that server.
    pub fn wait_for_master(&self, master: &ServerAddress) {
        eventually("the master is ready", || {
            let log = self.sandbox.server_log(master).unwrap();
            log.contains("Master has completed initialization").then_some(())?;
            let status = self.block_on(self.client.cluster_status()).ok()?;
            let has_reported = |server: &ServerAddress| {
                status.server(server).is_some_and(|load| load.reported_ms.is_some())
            };
            let is_settled =
                status.master.as_ref()?.address == *master && status.transitions.is_empty();
            (is_settled && self.sandbox.servers().iter().all(has_reported)).then_some(())
        });
    }

    /// Counts the scanners of the table that were left open until their leases expired.
    pub fn expired_leases(&self, table: &TableName) -> usize {
        let logs = self
            .sandbox
            .servers()
            .into_iter()
            .map(|server| self.sandbox.server_log(&server).unwrap());
        let is_expiry =
            |line: &&str| line.contains("Scanner lease") && line.contains(&format!("={table},"));
        logs.map(|log| log.lines().filter(is_expiry).count()).sum()
    }

    /// Returns once every scanner that is open now has lost its lease.
    pub fn wait_for_lease_expiry(&self) {
        let table = self.create_numbered_table(2, &[]);
        let mut idle =
            self.client.scan(&table, Scan::new(KeyRange::all()).caching(1).read_ahead(false));
        self.block_on(idle.next_reply()).unwrap();
        eventually("a lease has run out", || (self.expired_leases(&table) > 0).then_some(()));
    }
}
