//! A real HBase on loopback: ZooKeeper, a master and three region servers, one JVM each.

mod certificates;
pub mod daemon;
mod data;
mod jars;
mod java;
mod kdc;
mod options;
mod process;
mod production;
mod settings;
pub mod traffic;

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use data::load_sample_data;
pub use data::{ORDERS, READINGS, READINGS_KEY};
use java::JavaRuntime;
pub use options::{Release, SandboxOptions};
use process::{GuardedFolder, GuardedProcess};
use production::PhoenixLoad;
use settings::Ports;

use crate::client::admin::{Permission, Resource};
use crate::client::{Access, Client, ClusterAddress, ServerAddress};

/// A recording of this cluster under its sample traffic. The demo replays it where HBase cannot run.
pub const INCIDENT: &[u8] = include_bytes!("incident.spyhop");

const REGION_SERVERS: u16 = 3;
const ZOOKEEPER: &str = "zookeeper";
const SCANNING_USER: &str = "reports";
const POLL_INTERVAL: Duration = Duration::from_millis(200);
const START_DEADLINE: Duration = Duration::from_secs(300);

/// Why a sandbox could not be started, filled or stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0}. The sandbox needs Java 8 to 22: install a JDK (such as the package \
         openjdk-17-jdk-headless), or point JAVA_HOME at one"
    )]
    Java(String),
    #[error("{0}. HBase {1} needs Java 8: point JAVA8_HOME at one")]
    Java8(String, Release),
    #[error("`{program}` cannot be run. A sandbox that is secured in this way needs {provider}")]
    NoProgram { program: String, provider: &'static str },
    #[error(
        "`mvn` was not found. The sandbox fetches HBase with Maven: install it (the package is `maven`)"
    )]
    NoMaven,
    #[error("Maven could not fetch {what}: {cause}. Check the network and ~/.m2/settings.xml; the log is {}", .log.display())]
    Download { what: String, cause: String, log: PathBuf },
    #[error("the sandbox did not start: {cause}. Its logs are in {}", .logs.display())]
    Start { cause: String, logs: PathBuf },
    #[error("Phoenix could not make its sample tables: {0}")]
    Phoenix(String),
    #[error("{0}")]
    Daemon(String),
    #[error("cannot set up the sandbox: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Client(#[from] crate::client::Error),
}

/// What a sandbox reports while it starts.
pub enum Progress {
    /// A new step has begun, and the previous one is finished.
    Step(String),
    /// The current step has come this far.
    Detail(String),
}

/// The callback that receives each [`Progress`] report.
pub type ProgressCallback<'a> = &'a (dyn Fn(Progress) + Sync);

/// A running cluster. It stops when this value is dropped, or when this process ends in any way.
pub struct Sandbox {
    /// Each process with its name. This field is declared before `folder`, so that the processes
    /// end before their folder is removed.
    processes: Mutex<Vec<(String, GuardedProcess)>>,
    runtime: JavaRuntime,
    ports: Ports,
    options: SandboxOptions,
    folder: GuardedFolder,
    client_folder: Option<GuardedFolder>,
}

impl Sandbox {
    /// Starts an empty cluster.
    pub async fn start(
        cache: &Path,
        options: &SandboxOptions,
        report: ProgressCallback<'_>,
    ) -> Result<Self, Error> {
        let runtime = JavaRuntime::prepare(cache, options, report).await?;
        report(Progress::Step("Starting ZooKeeper, a master and 3 region servers".into()));
        let (folder, ports) = (GuardedFolder::new()?, Ports::reserve()?);
        settings::write_for_servers(folder.path(), &ports, options)?;
        let (processes, options) = (Mutex::default(), options.clone());
        let mut sandbox = Self { processes, runtime, ports, options, folder, client_folder: None };
        if sandbox.options.is_secured() {
            sandbox.set_up_security()?;
        }
        sandbox.start_zookeeper()?;
        for server in [sandbox.master()].into_iter().chain(sandbox.servers()) {
            sandbox.start_server(&server, &[])?;
        }
        match sandbox.wait_until_serving(report).await {
            Ok(()) => Ok(sandbox),
            Err(cause) => Err(Error::Start { cause, logs: sandbox.folder.keep().join("logs") }),
        }
    }

    fn set_up_security(&mut self) -> Result<(), Error> {
        let (options, folder) = (&self.options, self.folder.path());
        self.client_folder = Some(GuardedFolder::at(&options.client_folder)?);
        settings::write_for_clients(&self.ports, options)?;
        if options.tls || options.https {
            certificates::issue(folder, options)?;
        }
        if options.kerberos.is_some() {
            self.processes
                .lock()
                .push(("the KDC".into(), kdc::start(folder, self.ports.kdc(), options)?));
        }
        Ok(())
    }

    pub fn address(&self) -> Result<ClusterAddress, Error> {
        let (port, parent) = (self.ports.zookeeper(), self.options.znode_parent());
        Ok(format!("hbase+zk://127.0.0.1:{port}{parent}").parse()?)
    }

    /// Returns the value for `-c`: the address, or the client folder if the cluster is secured.
    pub fn cluster_argument(&self) -> Result<String, Error> {
        Ok(match &self.client_folder {
            Some(folder) => folder.path().display().to_string(),
            None => self.address()?.to_string(),
        })
    }

    /// Connects a client that may write.
    pub async fn client(&self) -> Result<Client, Error> {
        let mut builder = Client::builder(self.address()?).access(Access::ReadWrite);
        if self.options.advertised_host.is_some() {
            builder = builder.map_host("*=127.0.0.1".parse()?);
        }
        if self.options.kerberos.is_some() {
            builder = builder.kerberos(kdc::admin_credentials(&self.options));
        }
        if self.options.tls {
            builder = builder.tls(certificates::client_tls(&self.options));
        }
        Ok(builder.connect().await?)
    }

    /// Connects as the user who sends the demo's heavy scans. The sandbox must not be secured.
    pub async fn scanning_client(&self) -> Result<Client, Error> {
        if self.options.production {
            let orders = ORDERS.parse()?;
            self.client()
                .await?
                .grant(SCANNING_USER, Resource::Table(&orders), &[Permission::Read])
                .await?;
        }
        Ok(Client::builder(self.address()?).user(SCANNING_USER).connect().await?)
    }

    /// Connects once every server has sent its first report. Until then the master gives a server no
    /// region, so a new table would leave it empty.
    pub async fn client_for_new_tables(&self) -> Result<Client, Error> {
        let client = self.client().await?;
        while client.cluster_status().await?.servers.iter().any(|load| load.reported_ms.is_none()) {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(client)
    }

    /// Loads the sample data, and returns the client that loaded it.
    pub async fn load_sample_data(&self, report: ProgressCallback<'_>) -> Result<Client, Error> {
        let client = self.client_for_new_tables().await?;
        let phoenix = self.options.production.then(|| self.start_phoenix()).transpose()?;
        load_sample_data(&client, report).await?;
        if let Some(phoenix) = phoenix {
            phoenix.finish(report).await?;
        }
        if self.options.kerberos.is_some() && self.options.release > Release::V1_4 {
            client
                .grant(kdc::READER, Resource::Table(&ORDERS.parse()?), &[Permission::Read])
                .await?;
        }
        Ok(client)
    }

    fn start_phoenix(&self) -> Result<PhoenixLoad, Error> {
        let java = self.java_command()?;
        let quorum =
            format!("127.0.0.1:{}:{}", self.ports.zookeeper(), self.options.znode_parent());
        Ok(PhoenixLoad::start(java, &quorum, self.folder.path(), self.log_path("phoenix"))?)
    }

    pub fn master(&self) -> ServerAddress {
        ServerAddress::new(self.options.host(), self.ports.master())
    }

    /// Returns the address that is reserved for a second master. None runs there until
    /// [`Self::start_server`] starts one.
    pub fn backup_master(&self) -> ServerAddress {
        ServerAddress::new(self.options.host(), self.ports.backup_master())
    }

    pub fn servers(&self) -> Vec<ServerAddress> {
        let ports = (0..REGION_SERVERS).map(|index| self.ports.server(index));
        ports.map(|port| ServerAddress::new(self.options.host(), port)).collect()
    }

    /// Returns the folder that holds HBase's jars.
    pub fn jars(&self) -> &Path {
        &self.runtime.jars
    }

    /// Returns the `java` command that runs a class with HBase's jars. Its last argument is the class path.
    pub fn java_command(&self) -> io::Result<std::process::Command> {
        self.runtime.command(self.folder.path(), &self.options)
    }

    /// Starts a region server or a master. The settings in `site` apply to that server only.
    pub fn start_server(&self, server: &ServerAddress, site: &[(&str, &str)]) -> Result<(), Error> {
        let (role, class) = match self.servers().contains(server) {
            true => ("regionserver", "regionserver.HRegionServer"),
            false => ("master", "master.HMaster"),
        };
        let ports = [("port", server.port()), ("info.port", Ports::web(server.port()))];
        let ports = ports.map(|(name, port)| format!("-Dhbase.{role}.{name}={port}"));
        let site = site.iter().map(|(name, value)| format!("-D{name}={value}"));
        let arguments: Vec<_> = ports.into_iter().chain(site).chain(["start".into()]).collect();
        self.start_jvm(&self.process_name(server), class, &arguments)
    }

    /// Ends a region server or a master as `kill -9` does.
    pub fn kill_server(&self, server: &ServerAddress) {
        self.processes.lock().retain(|(name, _)| *name != self.process_name(server));
    }

    /// Starts ZooKeeper, with the data that it had if it has run before.
    pub fn start_zookeeper(&self) -> Result<(), Error> {
        self.start_jvm(ZOOKEEPER, "zookeeper.HQuorumPeer", &[])
    }

    pub fn kill_zookeeper(&self) {
        self.processes.lock().retain(|(name, _)| name != ZOOKEEPER);
    }

    /// Returns the folder of the servers' site file, which is on their class path.
    pub fn conf_folder(&self) -> PathBuf {
        self.folder.path().join("conf")
    }

    pub fn process_id(&self, server: &ServerAddress) -> Option<u32> {
        let jvms = self.processes.lock();
        jvms.iter().find(|(name, _)| *name == self.process_name(server)).map(|(_, jvm)| jvm.id())
    }

    /// Returns what a region server or a master has logged since it was last started.
    pub fn server_log(&self, server: &ServerAddress) -> io::Result<String> {
        let log = std::fs::read(self.log_path(&self.process_name(server)))?;
        Ok(String::from_utf8_lossy(&log).into())
    }

    fn process_name(&self, server: &ServerAddress) -> String {
        let role = if self.servers().contains(server) { "server" } else { "master" };
        format!("{role}-{}", server.port())
    }

    fn log_path(&self, name: &str) -> PathBuf {
        self.folder.path().join("logs").join(format!("{name}.log"))
    }

    fn start_jvm(&self, name: &str, class: &str, arguments: &[String]) -> Result<(), Error> {
        let mut command = self.java_command()?;
        command.arg(format!("org.apache.hadoop.hbase.{class}")).args(arguments);
        let jvm = GuardedProcess::spawn(&command, self.folder.path(), &self.log_path(name))?;
        self.processes.lock().push((name.into(), jvm));
        Ok(())
    }

    async fn wait_until_serving(&self, report: ProgressCallback<'_>) -> Result<(), String> {
        let started = Instant::now();
        while started.elapsed() < START_DEADLINE {
            for (name, jvm) in self.processes.lock().iter_mut() {
                if let Some(status) = jvm.exit_status() {
                    return Err(format!("{name} stopped ({status})"));
                }
            }
            let log = self.server_log(&self.master()).unwrap_or_default();
            // Only the log shows this. The master answers some calls long before it accepts a new
            // table.
            let is_initialized = log.contains("Master has completed initialization");
            if is_initialized && (!self.options.production || production::is_ready(&log)) {
                return Ok(());
            }
            let joined = log.matches("Registering regionserver").count();
            report(Progress::Detail(format!("{joined} of {REGION_SERVERS} servers have joined")));
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Err(format!("the master was not ready after {START_DEADLINE:?}"))
    }
}
