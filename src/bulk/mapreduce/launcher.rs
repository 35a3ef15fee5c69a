//! Runs one job through the launcher, and reads its progress and its counters from its log.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use futures_util::{StreamExt, stream};
use tokio::io::AsyncRead;
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};
use tokio_util::sync::CancellationToken;

use crate::transfer::pipeline::OnProgress;

const MAX_LINE_LEN: usize = 1 << 20;
const LAST_LINES_KEPT: usize = 3;

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error("`{}` cannot be run: {cause}. Set HBASE_HOME, or put the site's hbase on the PATH", .launcher.display())]
    NoLauncher { launcher: PathBuf, cause: io::Error },
    #[error("{job} failed ({status}): {log}")]
    Failed { job: String, status: ExitStatus, log: String },
    #[error("interrupted{}", .id.as_ref().map_or(String::new(), |id| format!("; on YARN the job goes on until `mapred job -kill {id}`")))]
    Interrupted { id: Option<String> },
}

impl JobError {
    pub fn has_started(&self) -> bool {
        !matches!(self, Self::NoLauncher { .. })
    }
}

/// A job's counters by name. Hadoop leaves out those that are 0.
#[derive(Debug, Default)]
pub struct Counters(BTreeMap<String, u64>);

impl Counters {
    pub const MISSING: &str = "the job has ended, but its log has no counters: the launcher must log org.apache.hadoop.mapreduce at INFO";

    pub fn are_known(&self) -> bool {
        !self.0.is_empty()
    }

    /// Returns the rows that the mappers were given. HBase's own log settings keep only the end of a
    /// long message, so this is often lost, while the job's own counters come last and stay.
    pub fn rows_read(&self) -> Option<u64> {
        self.0.get("Map input records").copied()
    }

    pub fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }
}

/// What the log has said so far.
#[derive(Default)]
struct JobLog {
    id: Option<String>,
    has_succeeded: bool,
    counters: Counters,
    /// The last lines that name a failure, or else the last of any kind.
    last_lines: [VecDeque<String>; 2],
}

impl JobLog {
    /// Returns the job's progress if the line gives it.
    fn read<'a>(&mut self, line: &'a str) -> Option<&'a str> {
        if let Some((_, id)) = line.split_once("Running job: ") {
            self.id = Some(id.trim().into());
        } else if line.contains("completed successfully") {
            // In local mode each task logs counters of its own, and the job's come last.
            self.has_succeeded = true;
        } else if let Some(counter) = line.strip_prefix("\t\t") {
            let (name, value) = counter.rsplit_once('=').filter(|_| self.has_succeeded)?;
            self.counters.0.insert(name.into(), value.trim().parse().ok()?);
        } else if !line.starts_with('\t') && !line.trim().is_empty() {
            let is_failure = ["Exception", "ERROR", "Error"].iter().any(|word| line.contains(word));
            let lines = &mut self.last_lines[usize::from(!is_failure)];
            lines.push_back(line.trim().chars().take(300).collect());
            lines.drain(..lines.len().saturating_sub(LAST_LINES_KEPT));
        }
        line.find(" map ").filter(|_| line.contains("% reduce ")).map(|at| line[at..].trim())
    }
}

pub async fn run(
    launcher: &Path,
    words: &[String],
    stop: &CancellationToken,
    on_progress: &OnProgress,
) -> Result<Counters, JobError> {
    let job = words.first().and_then(|class| class.rsplit('.').next()).unwrap_or_default();
    let no_launcher = |cause| JobError::NoLauncher { launcher: launcher.into(), cause };
    let mut command = tokio::process::Command::new(launcher);
    command.args(words).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.kill_on_drop(true).spawn().map_err(no_launcher)?;
    on_progress(format!("starting {job}"));
    let outputs: [Option<Box<dyn AsyncRead + Send + Unpin>>; 2] = [
        child.stdout.take().map(|output| Box::new(output) as _),
        child.stderr.take().map(|output| Box::new(output) as _),
    ];
    let codec = || AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_LINE_LEN);
    let mut lines = stream::SelectAll::new();
    lines.extend(outputs.into_iter().flatten().map(|output| FramedRead::new(output, codec())));
    let mut log = JobLog::default();
    let follow = async {
        while let Some(line) = lines.next().await {
            if let Some(progress) = log.read(&String::from_utf8_lossy(&line.unwrap_or_default())) {
                on_progress(format!("{job} {}: {progress}", log.id.as_deref().unwrap_or_default()));
            }
        }
        child.wait().await
    };
    // Ctrl-C reaches the launcher too, which may end before the token is seen.
    let status = stop.run_until_cancelled(follow).await.filter(|_| !stop.is_cancelled());
    let Some(status) = status else { return Err(JobError::Interrupted { id: log.id }) };
    match status.map_err(no_launcher)? {
        status if status.success() => Ok(log.counters),
        status => {
            let lines = log.last_lines.into_iter().find(|lines| !lines.is_empty());
            let log = Vec::from(lines.unwrap_or_default()).join("; ");
            Err(JobError::Failed { job: job.into(), status, log })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_counters_of_a_log_count() {
        let mut log = JobLog::default();
        let text = "INFO Job: Running job: job_1_0001\nINFO Task: Final Counters for a: Counters: 2\n\
            \t\tMap input records=4\n\t\tROWSWITHDIFFS=1\nINFO Job:  map 100% reduce 0%\n\
            INFO Job: Job job_1_0001 completed successfully\nINFO Job: ers: 1\n\tMap-Reduce Framework\n\t\tMap input records=9\n\t\tx=y";
        let progress: Vec<_> = text.lines().filter_map(|line| log.read(line)).collect();
        assert_eq!((progress, log.id.as_deref()), (vec!["map 100% reduce 0%"], Some("job_1_0001")));
        assert_eq!((log.counters.rows_read(), log.counters.get("ROWSWITHDIFFS")), (Some(9), 0));
    }
}
