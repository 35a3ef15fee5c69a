//! An async client that speaks HBase's own RPC.
//!
//! ```no_run
//! use spyhop::client::{Client, KeyRange, Scan};
//!
//! # async fn example() -> Result<(), spyhop::client::Error> {
//! let client = Client::builder("hbase+zk://localhost:2181/hbase".parse()?).connect().await?;
//! let scan = Scan::new(KeyRange::prefix(b"eu-")).limit(10);
//! let mut scanner = client.scan(&"shop:orders".parse()?, scan);
//! while let Some(row) = scanner.next_row().await? {
//!     println!("{} has {} cells", row.key().escape_ascii(), row.cell_count());
//! }
//! client.close().await;
//! # Ok(())
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | read rows by key | [`Client::get`], [`Client::get_all`], [`Client::exists`], with a [`Selection`] |
//! | read a range | [`Client::scan`], whose [`Scanner`] is a stream of rows, and [`Client::count`] |
//! | filter on the server | [`Filter`], in the HBase shell's language |
//! | change one row | [`Client::mutate`], [`Client::increment`], [`Client::append`], [`Client::apply`] |
//! | change many rows | [`Client::mutate_all`], or a buffered [`Writer`] |
//! | manage tables | [`Client::list_tables`], [`Client::describe_table`], [`Client::create_table`] |
//! | reach a secured or distant cluster | [`ClientBuilder`] with [`Kerberos`], [`Tls`], [`HostMapping`] |
//! | compute on the server | [`Client::aggregate`], [`Client::exec`] |
//!
//! A client starts read-only: see [`Access`]. It needs a tokio runtime. Failed calls are retried
//! until a deadline. A write that may already have been applied is sent again only if that cannot
//! apply it twice, and otherwise ends in [`Error::OutcomeUnknown`].
//!
//! # Cargo features
//!
//! With `default-features = false`, the package is this client alone.
//!
//! | Feature | Adds |
//! |---|---|
//! | `key-stores` | PKCS#12 and JKS files for [`Tls`], which otherwise reads only PEM |
//! | `app` (default) | the `spyhop` program, and `key-stores` |

mod address;
#[doc(hidden)]
pub mod admin;
mod atomic;
mod auth;
mod batch;
mod builder;
mod cell;
mod conditional_batch;
mod coprocessor;
mod error;
mod exception;
pub(crate) mod filter;
mod get;
mod guard;
mod key_range;
mod locate;
mod mutation;
mod net;
mod pacer;
mod rate_limiter;
mod region;
mod retry;
mod route;
mod row;
mod rpc;
mod scan;
mod selection;
mod table_name;
pub(crate) mod text;
mod version;
mod web_access;
mod write;
mod writer;

#[allow(clippy::enum_variant_names)]
mod pb {
    include!(concat!(env!("OUT_DIR"), "/hbase.pb.rs"));

    /// A `CoprocessorServiceRequest` for the master. It needs a type of its own, because a
    /// request's type decides which service it goes to.
    #[derive(Clone, PartialEq, prost::Message)]
    pub struct MasterEndpointRequest {
        /// The field is required, but the master ignores it.
        #[prost(message, required, tag = "1")]
        pub region: RegionSpecifier,
        #[prost(message, required, tag = "2")]
        pub call: CoprocessorServiceCall,
    }
}

use std::sync::Arc;

pub use address::{ClusterAddress, ServerAddress};
pub use admin::{FamilySchema, TableSchema};
pub use atomic::{Applied, Condition};
pub(crate) use auth::AuthenticationFault;
pub use auth::{Kerberos, Protection};
pub use batch::TaskLimits;
pub use builder::ClientBuilder;
pub use cell::{Cell, CellKind};
pub use coprocessor::{Aggregate, Endpoint, EndpointReply, Statistic};
pub use error::{Error, Result};
pub(crate) use exception::ExceptionKind;
pub use exception::ServerException;
pub use filter::Filter;
pub use get::Read;
pub use guard::Access;
pub use key_range::KeyRange;
pub use mutation::{Append, Delete, Increment, Mutation, Put};
pub use net::{HostMapping, Tls};
pub(crate) use net::{KeyFileFault, Stream, TlsFault};
pub(crate) use pacer::Pacer;
pub(crate) use rate_limiter::RateLimiter;
pub use region::{Region, RegionLocation};
pub use row::Row;
pub use scan::{Scan, ScanMetrics, ScanReply, Scanner};
pub use selection::Selection;
pub use table_name::TableName;
pub(crate) use version::Feature;
pub use writer::{FailedWrite, WriteError, Writer, WriterOptions};

/// The longest row key that HBase stores.
pub const MAX_KEY_LEN: usize = i16::MAX as usize;

/// A connection to one cluster. Clones are cheap and share sockets, caches and the write guard.
#[derive(Clone)]
pub struct Client {
    shared: Arc<ClientState>,
    policy: retry::RetryPolicy,
    limits: TaskLimits,
    pacer: Option<Arc<Pacer>>,
}

struct ClientState {
    cluster_id: String,
    user: String,
    version: parking_lot::Mutex<Option<version::Version>>,
    clocks: admin::ServerClocks,
    web: web_access::WebAccess,
    pool: Arc<rpc::Pool>,
    locator: locate::Locator,
    guard: guard::WriteGuard,
    max_cell_size: usize,
    nonce_group: u64,
    /// Tracks scanner calls and scanner closes, which outlive the futures that started them.
    background: tokio_util::task::TaskTracker,
}

/// A background task's result, with a token that keeps [`Client::close`] waiting. If nobody takes
/// the result, it is dropped after its task has ended, and only then is the closing of its scanner
/// started. The token is dropped after the result, so `close` cannot return in between.
type Background<T> = tokio::task::JoinHandle<(T, tokio_util::task::task_tracker::TaskTrackerToken)>;

impl Client {
    fn in_background<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Background<T> {
        let token = self.shared.background.token();
        tokio::spawn(async move { (work.await, token) })
    }

    /// The id that the cluster gave itself when it was created. It does not depend on the address.
    pub fn cluster_id(&self) -> &str {
        &self.shared.cluster_id
    }

    /// How long one request is retried.
    pub(crate) fn deadline(&self) -> std::time::Duration {
        self.policy.deadline
    }

    /// The user name that servers see. Under Kerberos it is the principal.
    pub fn user(&self) -> &str {
        &self.shared.user
    }

    /// Waits briefly for dropped scanners to be closed on their servers. Call it before the
    /// process exits; without it they linger there until their leases run out.
    pub async fn close(&self) {
        let background = &self.shared.background;
        background.close();
        let _ = tokio::time::timeout(std::time::Duration::from_secs(2), background.wait()).await;
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client").field("cluster_id", &self.cluster_id()).finish_non_exhaustive()
    }
}
