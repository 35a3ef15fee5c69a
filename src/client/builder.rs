//! Configuring a client and connecting it.

use std::sync::Arc;
use std::time::Duration;

use super::guard::WriteGuard;
use super::locate::{Locator, Registry};
use super::net::{Dialer, InMemoryNetwork, TlsConnector};
use super::retry::RetryPolicy;
use super::rpc::{Connector, Pool};
use super::web_access::WebAccess;
use super::{
    Access, Client, ClientState, ClusterAddress, HostMapping, Kerberos, Result, ServerAddress, Tls,
};

/// Settings for a [`Client`], from [`Client::builder`].
///
/// ```no_run
/// use spyhop::client::{Access, Client};
///
/// # async fn example() -> spyhop::client::Result<()> {
/// let client = Client::builder("hbase+zk://zk1,zk2,zk3/hbase".parse()?)
///     .user("billing")
///     .access(Access::ReadWrite)
///     .connect()
///     .await?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct ClientBuilder {
    address: ClusterAddress,
    user: String,
    access: Access,
    max_cell_size: usize,
    dialer: Dialer,
    kerberos: Option<Kerberos>,
    tls: Option<Tls>,
    zookeeper_tls: Option<Tls>,
    web: WebAccess,
}

impl Client {
    /// Starts the settings for a client of the cluster at `address`.
    pub fn builder(address: ClusterAddress) -> ClientBuilder {
        ClientBuilder {
            address,
            user: whoami::username(),
            access: Access::ReadOnly,
            max_cell_size: 10 << 20,
            dialer: Dialer::default(),
            kerberos: None,
            tls: None,
            zookeeper_tls: None,
            web: WebAccess::default(),
        }
    }

    /// Returns a client that shares this one's connections, but gives up on an operation after
    /// `deadline`, retries included. The default is 60 s. In a scan, the deadline applies to each
    /// reply.
    #[must_use]
    pub fn with_deadline(&self, deadline: Duration) -> Client {
        let mut client = self.clone();
        client.policy.deadline = deadline;
        client
    }

    /// Returns a client whose first attempt at a call may take `timeout`. The default is 20 s, and
    /// it doubles each time that it runs out. A server that finds no rows for a scan sends an empty
    /// reply after half of this time.
    #[must_use]
    pub fn with_call_timeout(&self, timeout: Duration) -> Client {
        let mut client = self.clone();
        client.policy.call_timeout = timeout;
        client
    }

    /// Returns a client whose batches and writers keep within `limits`.
    #[must_use]
    pub fn with_task_limits(&self, limits: super::TaskLimits) -> Client {
        Client { limits, ..self.clone() }
    }

    /// Returns a client that calls `observer` with each failure that it is about to retry.
    #[must_use]
    pub fn on_retry(&self, observer: impl Fn(&super::Error) + Send + Sync + 'static) -> Client {
        let mut client = self.clone();
        client.policy.observer = Some(Arc::new(observer));
        client
    }
}

impl ClientBuilder {
    /// Sets the user name for simple authentication. The default is the operating system's user.
    pub fn user(mut self, name: impl Into<String>) -> Self {
        self.user = name.into();
        self
    }

    /// Sets whether the client may write. The default is [`Access::ReadOnly`].
    pub fn access(mut self, access: Access) -> Self {
        self.access = access;
        self
    }

    /// Sets the size above which a cell is refused before it is sent. The default is 10 MiB, like
    /// the servers' default.
    pub fn max_cell_size(mut self, bytes: usize) -> Self {
        self.max_cell_size = bytes;
        self
    }

    /// Authenticates with Kerberos.
    pub fn kerberos(mut self, kerberos: Kerberos) -> Self {
        self.kerberos = Some(kerberos);
        self
    }

    /// Sends RPC over TLS, which needs HBase 2.6. For ZooKeeper, see
    /// [`zookeeper_tls`](Self::zookeeper_tls).
    pub fn tls(mut self, tls: Tls) -> Self {
        self.tls = Some(tls);
        self
    }

    /// Reads ZooKeeper over TLS. The address must name its `secureClientPort`.
    pub fn zookeeper_tls(mut self, tls: Tls) -> Self {
        self.zookeeper_tls = Some(tls);
        self
    }

    /// Adds an entry to the host map. The most specific entry wins, and among equals the last.
    pub fn map_host(mut self, mapping: HostMapping) -> Self {
        self.dialer.mappings.push(mapping);
        self
    }

    /// Connects through this SOCKS5 proxy, which also resolves host names. Only the KDC is still
    /// reached directly.
    pub fn socks5(mut self, proxy: ServerAddress) -> Self {
        self.dialer.socks5 = Some(proxy);
        self
    }

    /// Takes every RPC connection from `connect` and opens no socket. Tests use it to run under
    /// tokio's paused time, which would skip ahead while a real socket is waited for.
    #[doc(hidden)]
    pub fn in_memory_network<F>(mut self, connect: F) -> Self
    where
        F: Fn(&ServerAddress) -> std::io::Result<tokio::io::DuplexStream> + Send + Sync + 'static,
    {
        self.dialer.in_memory = Some(InMemoryNetwork(Arc::new(connect)));
        self
    }

    /// Sets TLS for the web ports, which may use HTTPS whether or not RPC uses TLS.
    pub(crate) fn web(mut self, tls: Tls, requires_https: bool) -> Self {
        self.web = WebAccess::new(tls, requires_https);
        self
    }

    /// Connects, and reads the cluster's id. This is not retried, so a wrong address, a missing
    /// ticket or an unreadable key fails within seconds.
    pub async fn connect(self) -> Result<Client> {
        let kerberos = self.kerberos.map(Arc::new);
        let user = match &kerberos {
            Some(kerberos) => kerberos.log_in().await?,
            None => self.user.clone(),
        };
        let tls = self.tls.as_ref().map(TlsConnector::new).transpose()?;
        let zookeeper_tls = self.zookeeper_tls.as_ref().map(TlsConnector::new).transpose()?;
        let connector = Connector { dialer: self.dialer, tls, kerberos, user: self.user };
        let pool = Arc::new(Pool::new(connector));
        let registry = Registry::new(self.address, zookeeper_tls, pool.clone());
        let shared = ClientState {
            cluster_id: registry.cluster_id().await?,
            user,
            version: Default::default(),
            clocks: Default::default(),
            web: self.web,
            locator: Locator::new(registry, pool.clone()),
            pool,
            guard: WriteGuard::new(self.access),
            max_cell_size: self.max_cell_size,
            nonce_group: super::mutation::new_nonce(),
            background: Default::default(),
        };
        Ok(Client {
            shared: Arc::new(shared),
            policy: RetryPolicy::default(),
            limits: Default::default(),
            pacer: None,
        })
    }
}
