//! Generates load on the cluster.

use futures_util::future::join_all;
use spyhop::client::{Client, Delete, Increment, KeyRange, Put, ServerAddress, TableName};
use spyhop::sandbox::traffic::heavy_scans;
use tokio_util::task::AbortOnDropHandle;

use super::cluster::TestCluster;

/// A load runs until this handle is dropped.
pub type Load = AbortOnDropHandle<()>;

/// Creates a table of one region on this server, with enough rows to make a filtered scan slow.
pub fn create_table_to_search(cluster: &TestCluster, server: &ServerAddress) -> TableName {
    let table = cluster.create_table(&[]);
    let put = |key: u32| Put::new(&key.to_be_bytes()).cell(b"d", b"q", b"hay");
    cluster.write(&table, (0..30_000).map(put));
    if cluster.region_of(&table, b"").1 != *server {
        cluster.move_region_to(&table, b"", server);
    }
    table
}

/// Keeps `count` filtered scans of the table running.
pub fn scans(cluster: &TestCluster, table: &TableName, count: usize) -> Load {
    let (client, table) = (cluster.client.clone(), table.clone());
    cluster.spawn(async move { heavy_scans(&client, &table, &KeyRange::all(), count).await })
}

/// Keeps 50 slow increments of one counter in flight. Each holds the row's lock while it reads past
/// many delete markers. The requests are small, because the monitor reads large ones only seldom.
pub fn increments(cluster: &TestCluster, table: &TableName, key: &'static [u8]) -> Load {
    const FAR_FUTURE_MS: i64 = 1 << 60;
    let marker = |offset| Delete::version(key, b"d", b"count", FAR_FUTURE_MS + offset);
    cluster.write(table, (0..100_000).map(marker));
    repeat(cluster, table, 50, async move |client, table, _| {
        client.increment(&table, Increment::new(key).column(b"d", b"count", 1)).await
    })
}

/// Keeps `count` requests in flight. The last argument of `request` is its index among them.
pub fn repeat<F: Future + Send>(
    cluster: &TestCluster,
    table: &TableName,
    count: usize,
    request: impl Fn(Client, TableName, usize) -> F + Send + Sync + 'static,
) -> Load {
    let (client, table) = (cluster.client.clone(), table.clone());
    cluster.spawn(async move {
        let forever = async |index| loop {
            request(client.clone(), table.clone(), index).await;
        };
        join_all((0..count).map(forever)).await;
    })
}
