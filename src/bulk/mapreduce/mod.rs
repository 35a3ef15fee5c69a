//! Hands a copy, a diff or a count to HBase's own MapReduce jobs, through the site's `hbase`
//! launcher.

mod launcher;
mod selection;

use std::path::PathBuf;

pub use launcher::{Counters, JobError};
use selection::JobSelection;
use tokio_util::sync::CancellationToken;

use super::job::invalid;
use super::{ClusterTable, JobContext};
use crate::change::Error;
use crate::client::Feature;
use crate::operate::peers::cluster_key::parse_cluster_key;
use crate::operate::quote_word;
use crate::query::Query;
use crate::transfer::pipeline::OnProgress;

const PACKAGE: &str = "org.apache.hadoop.hbase.mapreduce";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Engine {
    /// The rows pass through this machine
    Spyhop,
    /// HBase's own job runs on the cluster, started by $HBASE_HOME/bin/hbase or the hbase on the PATH
    Mapreduce,
}

pub struct MapReduceJob {
    launcher: PathBuf,
    /// The launcher's arguments for each job. The last one's counters are the result.
    steps: Vec<Vec<String>>,
    /// The arguments that remove what the jobs have left in Hadoop's file system.
    cleanup: Option<Vec<String>>,
}

/// Refuses the flags that only spyhop's own engine can follow.
pub fn refuse_own_flags(job: &JobContext) -> Result<(), Error> {
    match (job.flags.resume, job.pace.rate) {
        (true, _) => invalid("a MapReduce job cannot be resumed: leave out --resume"),
        (_, Some(_)) => {
            invalid("a MapReduce job cannot keep to --rate: `spyhop admin throttle` can limit it")
        }
        _ => Ok(()),
    }
}

/// Returns the key by which the jobs find a cluster, such as `zk-1:2181,zk-2:2181:/hbase`.
fn cluster_key(table: &ClusterTable) -> Result<String, Error> {
    let address = &table.cluster.address;
    if !address.uses_zookeeper() {
        return invalid(format!(
            "the jobs find a cluster through its ZooKeeper, which {address} does not name"
        ));
    }
    Ok(parse_cluster_key(&address.to_string())?.text)
}

/// Returns the option that overrides a site file's quorum for clients, which would win over any other.
fn client_quorum(prefix: &str, table: &ClusterTable) -> Result<String, Error> {
    let key = cluster_key(table)?;
    Ok(format!(
        "-D{prefix}hbase.client.zookeeper.quorum={}",
        key.split_once(":/").unwrap_or_default().0
    ))
}

/// Returns a job's class, and the options that make it read this cluster whatever its site file says.
async fn class_and_cluster(job: &str, table: &ClusterTable) -> Result<Vec<String>, Error> {
    let key = cluster_key(table)?;
    let (quorum, parent) = key.split_once(":/").unwrap_or_default();
    let mut settings = vec![
        format!("hbase.zookeeper.quorum={quorum}"),
        format!(
            "hbase.zookeeper.property.clientPort={}",
            quorum.rsplit(':').next().unwrap_or_default()
        ),
        format!("zookeeper.znode.parent=/{parent}"),
        // A task that runs twice would write twice, and count twice.
        "mapreduce.map.speculative=false".into(),
    ];
    // With another registry in the site file, the job would ignore the quorum.
    if table.client.supports(Feature::REGISTRY_CHOICE).await != Some(false) {
        settings.push(
            "hbase.client.registry.impl=org.apache.hadoop.hbase.client.ZKConnectionRegistry".into(),
        );
    }
    let options = settings.into_iter().map(|setting| format!("-D{setting}"));
    Ok([format!("{PACKAGE}.{job}")].into_iter().chain(options).collect())
}

impl MapReduceJob {
    fn new(steps: Vec<Vec<String>>, cleanup: Option<Vec<String>>) -> Self {
        let home = std::env::var_os("HBASE_HOME").filter(|home| !home.is_empty());
        let launcher = home.map_or("hbase".into(), |home| PathBuf::from(home).join("bin/hbase"));
        Self { launcher, steps, cleanup }
    }

    pub async fn copy(
        source: &ClusterTable,
        target: &ClusterTable,
        query: &Query,
    ) -> Result<Self, Error> {
        let selection = JobSelection::new(query).copy_table_options()?;
        let mut words = class_and_cluster("CopyTable", source).await?;
        words.extend([client_quorum("", source)?, client_quorum("hbase.mapred.output.", target)?]);
        words.extend(selection);
        words.push(format!("--peer.adr={}", cluster_key(target)?));
        words.extend([format!("--new.name={}", target.name), source.name.to_string()]);
        Ok(Self::new(vec![words], None))
    }

    pub async fn diff(
        [a, b]: [&ClusterTable; 2],
        query: &Query,
        compares_timestamps: bool,
    ) -> Result<Self, Error> {
        let selection = JobSelection::new(query).hash_table_options()?;
        if !compares_timestamps
            && a.client.supports(Feature::HASH_WITHOUT_TIMESTAMPS).await == Some(false)
        {
            return invalid(
                "before HBase 2.2.5, HashTable always compares timestamps: give --timestamps",
            );
        }
        let folder = format!("/tmp/spyhop-hashes-{:016x}", fastrand::u64(..));
        let timestamps = (!compares_timestamps).then(|| "--ignoreTimestamps=true".to_owned());
        let mut hash = class_and_cluster("HashTable", a).await?;
        hash.push(client_quorum("", a)?);
        hash.extend(selection.into_iter().chain(timestamps.clone()));
        hash.extend([a.name.to_string(), folder.clone()]);
        // SyncTable's mappers read the second table from the job's own cluster.
        let mut sync = class_and_cluster("SyncTable", b).await?;
        // It has no way to give each of two clusters a quorum for clients.
        if a.is_on_cluster_of(b) {
            sync.push(client_quorum("", b)?);
        }
        // Without this option, SyncTable writes and deletes.
        sync.push("--dryrun=true".into());
        sync.push(format!("--sourcezkcluster={}", cluster_key(a)?));
        sync.push(format!("--targetzkcluster={}", cluster_key(b)?));
        sync.extend(timestamps);
        sync.extend([folder.clone(), a.name.to_string(), b.name.to_string()]);
        let cleanup = ["org.apache.hadoop.fs.FsShell", "-rm", "-r", "-f", "-skipTrash", &folder];
        Ok(Self::new(vec![hash, sync], Some(cleanup.map(String::from).into())))
    }

    pub async fn count(table: &ClusterTable, query: &Query) -> Result<Self, Error> {
        let selection = JobSelection::new(query).row_counter_arguments()?;
        let mut words = class_and_cluster("RowCounter", table).await?;
        words.extend(
            [client_quorum("", table)?, table.name.to_string()].into_iter().chain(selection),
        );
        Ok(Self::new(vec![words], None))
    }

    /// Returns the commands in the order in which they run, quoted for a POSIX shell.
    pub fn describe(&self) -> Vec<String> {
        let launcher = self.launcher.display().to_string();
        let line = |words: &Vec<String>| {
            let words = [&launcher].into_iter().chain(words).map(|word| quote_word(word));
            Vec::from_iter(words).join(" ")
        };
        self.steps.iter().chain(&self.cleanup).map(line).collect()
    }

    pub async fn run(
        &self,
        job: &JobContext,
        on_progress: &OnProgress,
    ) -> Result<Counters, JobError> {
        let mut outcome = Ok(Counters::default());
        for words in &self.steps {
            outcome = launcher::run(&self.launcher, words, &job.stop, on_progress).await;
            if outcome.is_err() {
                break;
            }
        }
        if let Some(words) = &self.cleanup
            && outcome.as_ref().err().is_none_or(JobError::has_started)
        {
            let cleaned =
                launcher::run(&self.launcher, words, &CancellationToken::new(), on_progress).await;
            if let (Err(error), Some(folder)) = (cleaned, words.last()) {
                (job.on_note)(&format!(
                    "the hashes, which hold row keys, may still be in {folder}: {error}"
                ));
            }
        }
        outcome
    }
}
