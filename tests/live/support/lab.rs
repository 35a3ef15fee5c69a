//! The one cluster that the tests share. It ends with this process.

use std::ops::Deref;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::RwLock;
use spyhop::client::admin::{FamilySchema, TableSchema};
use spyhop::client::{Client, KeyRange, Mutation, Put, Row, Scan, ServerAddress, TableName};
use spyhop::sandbox::{Recipe, Sandbox};
use tokio::runtime::Runtime;
use tokio_util::task::AbortOnDropHandle;

use super::eventually;

const SITE: &[(&str, &str)] = &[
    // A lease of five seconds, checked every second.
    ("hbase.client.scanner.timeout.period", "5000"),
    ("hbase.server.thread.wakefrequency", "1000"),
    // Replicas see flushed rows, and split regions can be merged again, within a second or so.
    ("hbase.regionserver.storefile.refresh.period", "300"),
    ("hbase.hfile.compaction.discharger.interval", "500"),
    // Regions stay where a test has put them.
    ("hbase.balancer.period", "86400000"),
];

pub struct Lab {
    runtime: Runtime,
    pub sandbox: Sandbox,
    pub client: Client,
}

static LAB: LazyLock<Result<RwLock<Lab>, String>> = LazyLock::new(|| {
    let runtime = Runtime::new().unwrap();
    let cache = directories::ProjectDirs::from("", "", "spyhop").unwrap();
    let sandbox =
        runtime.block_on(Sandbox::start(cache.cache_dir(), &Recipe::with_site(SITE), &|_| {}));
    let sandbox = sandbox.map_err(|error| error.to_string())?;
    let client = runtime.block_on(sandbox.client()).unwrap();
    Ok(RwLock::new(Lab { runtime, sandbox, client }))
});

fn lab() -> &'static RwLock<Lab> {
    LAB.as_ref().unwrap_or_else(|cause| panic!("this test needs a real HBase: {cause}"))
}

pub fn shared() -> impl Deref<Target = Lab> {
    lab().read()
}

/// For a test that kills, overloads or starves the servers.
pub fn exclusive() -> impl Deref<Target = Lab> {
    lab().write()
}

/// `r000`, `r001` and so on.
pub fn key(number: usize) -> Vec<u8> {
    format!("r{number:03}").into()
}

pub fn keys_of(rows: &[Row]) -> Vec<Vec<u8>> {
    rows.iter().map(|row| row.key().to_vec()).collect()
}

impl Lab {
    pub fn run<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
        AbortOnDropHandle::new(self.runtime.spawn(task))
    }

    pub fn address(&self) -> String {
        self.sandbox.address().unwrap().to_string()
    }

    /// A new table with the families `d`, which keeps three versions, and `e`.
    pub fn table(&self, splits: &[&str]) -> TableName {
        self.table_with(splits, |_| {})
    }

    pub fn table_with(&self, splits: &[&str], change: impl FnOnce(&mut TableSchema)) -> TableName {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("t{:03}", COUNT.fetch_add(1, Ordering::Relaxed));
        let families =
            vec![FamilySchema::new("d", &[("VERSIONS", "3")]), FamilySchema::new("e", &[])];
        let mut schema = TableSchema::new(name.parse().unwrap(), families);
        change(&mut schema);
        let splits: Vec<_> = splits.iter().map(|&key| key.into()).collect();
        self.run(self.client.create_table(&schema, &splits)).unwrap();
        schema.name
    }

    /// A new table of rows named by [`key`], each with `d:n` set to its number.
    pub fn numbered_table(&self, rows: usize, splits: &[&str]) -> TableName {
        let table = self.table(splits);
        let put = |n: usize| Put::new(&key(n)).cell(b"d", b"n", n.to_string().as_bytes());
        self.write(&table, (0..rows).map(put));
        table
    }

    pub fn write(&self, table: &TableName, mutations: impl IntoIterator<Item: Into<Mutation>>) {
        let mutations: Vec<_> = mutations.into_iter().map(Into::into).collect();
        for chunk in mutations.chunks(4000) {
            self.run(self.client.mutate_all(table, chunk)).into_iter().for_each(Result::unwrap);
        }
    }

    pub fn scan(&self, table: &TableName, scan: Scan) -> Vec<Row> {
        let mut scanner = self.client.scan(table, scan);
        std::iter::from_fn(|| self.run(scanner.next_row()).unwrap()).collect()
    }

    /// The newest cells, as `row family:qualifier=value`.
    pub fn contents(&self, table: &TableName) -> Vec<String> {
        let rows = self.scan(table, Scan::new(KeyRange::all()));
        let cells = rows.iter().flat_map(Row::cells).map(|cell| {
            let parts = [cell.row, b" ", cell.family, b":", cell.qualifier, b"=", cell.value];
            parts.concat().escape_ascii().to_string()
        });
        cells.collect()
    }

    /// Where meta says that `key` is.
    pub fn region_of(
        &self,
        table: &TableName,
        key: &[u8],
    ) -> (spyhop::client::Region, ServerAddress) {
        eventually("the region is open", || {
            let regions = self.run(self.client.regions(table)).unwrap();
            let entry = regions.into_iter().find(|entry| entry.region.keys().contains(key))?;
            Some((entry.region, entry.server?))
        })
    }

    pub fn move_to(&self, table: &TableName, key: &[u8], server: &ServerAddress) {
        let status = self.run(self.client.cluster_status()).unwrap();
        let target = status.servers.iter().find(|load| load.address == *server).unwrap();
        self.run(self.client.move_region(&self.region_of(table, key).0, Some(target))).unwrap();
        eventually("the region has moved", || {
            (self.region_of(table, key).1 == *server).then_some(())
        });
    }

    pub fn move_away(&self, table: &TableName, key: &[u8]) {
        let (_, from) = self.region_of(table, key);
        self.move_to(table, key, self.sandbox.servers().iter().find(|&to| *to != from).unwrap());
    }

    /// Starts a killed server again, and waits until the master lists it.
    pub fn revive(&self, server: &ServerAddress) {
        self.restart(server, &[]);
    }

    /// Replaces a region server by one with these settings.
    pub fn restart(&self, server: &ServerAddress, site: &[(&str, &str)]) {
        self.sandbox.kill_server(server);
        let killed_ms = jiff::Timestamp::now().as_millisecond().unsigned_abs();
        self.sandbox.start_server(server, site).unwrap();
        eventually("the server is back", || {
            let status = self.run(self.client.cluster_status()).ok()?;
            let own = status.server(server).filter(|own| own.start_code > killed_ms)?;
            let is_up = self.sandbox.server_log(server).unwrap().contains("Serving as");
            (is_up && own.reported_ms.is_some() && status.transitions.is_empty()).then_some(())
        });
    }

    /// How many scanners of the table were left open until their leases ran out.
    pub fn expired_leases(&self, table: &TableName) -> usize {
        let logs =
            self.sandbox.servers().into_iter().map(|at| self.sandbox.server_log(&at).unwrap());
        let is_expiry =
            |line: &&str| line.contains("Scanner lease") && line.contains(&format!("={table},"));
        logs.map(|log| log.lines().filter(is_expiry).count()).sum()
    }

    /// Returns once every scanner that is open now has lost its lease.
    pub fn outlast_leases(&self) {
        let table = self.numbered_table(2, &[]);
        let mut idle =
            self.client.scan(&table, Scan::new(KeyRange::all()).caching(1).read_ahead(false));
        self.run(idle.next_reply()).unwrap();
        eventually("a lease has run out", || (self.expired_leases(&table) > 0).then_some(()));
    }
}
