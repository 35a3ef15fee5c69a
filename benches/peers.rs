//! Compares spyhop with gohbase, HBase's Java client and HBase's MapReduce jobs, running each in turn on one cluster:
//!
//!     cargo bench --bench peers -- PEERS [--ten-times]
//!
//! `PEERS` is a folder with `cluster`, `Peer.java` and `gopeer/`; docs/performance.md says what
//! they must do. It needs Linux, Go, and GNU time.

use std::error::Error;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use spyhop::client::admin::{FamilySchema, TableSchema};
use spyhop::client::{Access, Client};

type BenchResult<T = ()> = Result<T, Box<dyn Error>>;

const ZOOKEEPER: &str = "127.0.0.1:16081";
const ROWS: &str = "1000000";

/// The measurements of one run of a client.
#[derive(Clone, Copy)]
struct Run {
    seconds: f64,
    cpu: f64,
    megabytes: f64,
    server_cpu: f64,
}

struct Bench {
    peers: PathBuf,
    folder: tempfile::TempDir,
}

fn run_checked(command: &mut Command) -> BenchResult {
    let output = command.output()?;
    match output.status.success() {
        true => Ok(()),
        false => Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}

impl Bench {
    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    fn cluster(&self, verb: &str, rest: &[&str]) -> Vec<String> {
        let script = self.peers.join("cluster").display().to_string();
        [&["bash", &script, verb, &self.path("cluster")], rest]
            .concat()
            .into_iter()
            .map(String::from)
            .collect()
    }

    fn java(&self, job: &[&str]) -> Vec<String> {
        self.cluster("java", &[&["Peer"], job].concat())
    }

    /// Runs one of HBase's jobs in Hadoop's local mode, with a mapper on each of two cores.
    fn mapreduce(&self, job: &str, arguments: &[&str]) -> Vec<String> {
        let class = format!("org.apache.hadoop.hbase.mapreduce.{job}");
        let options = [
            &class,
            "-Dfs.file.impl=org.apache.hadoop.fs.LocalFileSystem",
            "-Dmapreduce.local.map.tasks.maximum=2",
            "-Dmapreduce.client.completion.pollinterval=100",
        ];
        self.cluster("java", &[&options, arguments].concat())
    }

    fn hash_and_sync(&self) -> BenchResult<Vec<String>> {
        let hashes = self.path("hashes");
        let steps = [
            ["rm", "-rf", &hashes].map(String::from).into(),
            self.mapreduce("HashTable", &["bench", &hashes]),
            self.mapreduce("SyncTable", &["--dryrun=true", &hashes, "bench", "copy"]),
        ];
        let lines = steps.iter().map(|words| shlex::try_join(words.iter().map(String::as_str)));
        Ok(vec!["bash".into(), "-c".into(), lines.collect::<Result<Vec<_>, _>>()?.join(" && ")])
    }

    fn run_spyhop(&self, line: &str) -> BenchResult {
        run_checked(&mut self.command(&self.spyhop(line)))
    }

    fn go(&self, job: &str) -> Vec<String> {
        vec![self.path("gopeer"), ZOOKEEPER.into(), job.into()]
    }

    fn spyhop(&self, line: &str) -> Vec<String> {
        let start =
            [env!("CARGO_BIN_EXE_spyhop").into(), "-c".into(), format!("hbase+zk://{ZOOKEEPER}")];
        start.into_iter().chain(line.split(' ').map(String::from)).collect()
    }

    fn command(&self, words: &[String]) -> Command {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).stdout(Stdio::null());
        command
            .env("SERVER_OPTS", "-Xmx3g -XX:+UseParallelGC")
            .env("EXTRA_CLASSPATH", self.path("classes"));
        command.env("SPYHOP_HOME", self.path("home"));
        command
    }

    fn server_cpu(&self) -> BenchResult<f64> {
        let mut ticks = 0.0;
        for file in fs::read_dir(self.path("cluster/pids"))? {
            let stat = fs::read_to_string(format!(
                "/proc/{}/stat",
                fs::read_to_string(file?.path())?.trim()
            ))?;
            ticks +=
                stat.split(' ').skip(13).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
        }
        Ok(ticks / 100.0)
    }

    fn measure(&self, words: &[String]) -> BenchResult<Run> {
        let timed = ["time", "-f", "%U %S %M", "-o", &self.path("time")].map(String::from);
        let (server_cpu, started) = (self.server_cpu()?, Instant::now());
        run_checked(&mut self.command(&[&timed, words].concat()))?;
        let (seconds, server_cpu) =
            (started.elapsed().as_secs_f64(), self.server_cpu()? - server_cpu);
        let report = fs::read_to_string(self.path("time"))?;
        let numbers = report.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
        Ok(Run {
            seconds,
            cpu: numbers[0] + numbers[1],
            megabytes: numbers[2] / 1024.0,
            server_cpu,
        })
    }

    /// Runs the contenders in turn, and prints each one's median run with its ratio to the first
    /// one's.
    fn compare(&self, job: &str, rounds: usize, contenders: &[(&str, Vec<String>)]) -> BenchResult {
        self.compare_after(&[], job, rounds, contenders)
    }

    /// Like [`Self::compare`], with these commands of spyhop before each run, untimed.
    fn compare_after(
        &self,
        lines: &[&str],
        job: &str,
        rounds: usize,
        contenders: &[(&str, Vec<String>)],
    ) -> BenchResult {
        let mut runs = vec![Vec::new(); contenders.len()];
        for _ in 0..rounds {
            for (runs, (_, words)) in runs.iter_mut().zip(contenders) {
                lines.iter().try_for_each(|line| self.run_spyhop(line))?;
                runs.push(self.measure(words)?);
            }
        }
        runs.iter_mut().for_each(|runs| runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds)));
        let first = runs[0][rounds / 2];
        let cores = std::thread::available_parallelism()?.get() as f64;
        for (runs, (name, _)) in runs.iter().zip(contenders) {
            let (run, floor) = (runs[rounds / 2], runs[rounds / 2].server_cpu / cores);
            let peak = runs.iter().map(|run| run.megabytes).fold(0.0, f64::max);
            println!(
                "| {job} | {name} | {:.3} | {:.2} | {:.2} | {:.2} | {peak:.0} | {floor:.2} | {:.2} |",
                run.seconds,
                run.seconds / first.seconds,
                run.cpu,
                run.cpu / first.cpu.max(0.01),
                run.seconds / floor.max(0.01),
            );
        }
        Ok(())
    }

    fn prepare(&self) -> BenchResult {
        run_checked(&mut self.command(&self.cluster("up", &[])))?;
        let source = self.peers.join("Peer.java").display().to_string();
        let compile =
            ["com.sun.tools.javac.Main", "-proc:none", "-d", &self.path("classes"), &source];
        run_checked(&mut self.command(&self.cluster("java", &compile)))?;
        run_checked(
            Command::new("go")
                .args(["build", "-o", &self.path("gopeer")])
                .current_dir(self.peers.join("gopeer")),
        )?;
        for job in [&["load", ROWS][..], &["flush"]] {
            run_checked(&mut self.command(&self.java(job)))?;
        }
        let export = File::create(self.path("bench.tsv"))?;
        run_checked(self.command(&self.spyhop("scan bench")).stdout(export))?;
        // The servers' JIT compilers settle before anything is timed.
        let warm_up = [
            self.go("export"),
            self.go("count"),
            self.spyhop("scan bench"),
            self.spyhop("count bench"),
        ];
        warm_up.iter().cycle().take(12).try_for_each(|words| run_checked(&mut self.command(words)))
    }

    /// Creates the table `large` with ten regions, each of which holds a copy of the whole
    /// benchmark table.
    async fn load_ten_times(&self) -> BenchResult {
        let address = format!("hbase+zk://{ZOOKEEPER}").parse()?;
        let client = Client::builder(address).access(Access::ReadWrite).connect().await?;
        let schema = TableSchema::new("large".parse()?, vec![FamilySchema::new("d", &[])]);
        client
            .create_table(&schema, &(b'1'..=b'9').map(|digit| vec![digit]).collect::<Vec<_>>())
            .await?;
        let mut import =
            self.command(&self.spyhop("import large -")).stdin(Stdio::piped()).spawn()?;
        let mut input = BufWriter::new(import.stdin.take().ok_or("no pipe")?);
        for line in
            fs::read_to_string(self.path("bench.tsv"))?.lines().collect::<Vec<_>>().chunks(3)
        {
            (0..10).try_for_each(|digit| {
                line.iter().try_for_each(|cell| writeln!(input, "{digit}{cell}"))
            })?;
        }
        drop(input);
        import.wait()?.success().then_some(()).ok_or("the import failed")?;
        Ok(client
            .with_call_timeout(std::time::Duration::from_secs(60))
            .flush_table(&schema.name)
            .await?)
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        let _ = self.command(&self.cluster("down", &[])).status();
    }
}

#[tokio::main]
async fn main() -> BenchResult {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let peers =
        arguments.iter().find(|word| !word.starts_with("--")).ok_or("give the peers' folder")?;
    let bench = Bench { peers: Path::new(peers).canonicalize()?, folder: tempfile::tempdir()? };
    bench.prepare()?;
    let (ours, go, java) =
        (|line| bench.spyhop(line), |job| bench.go(job), |job| bench.java(&[job]));

    println!(
        "| Job | Client | Seconds | Ratio | CPU seconds | Ratio | Peak MB | Floor | To floor |\n|{}",
        "---|".repeat(9)
    );
    bench.compare(
        "first 50 rows",
        21,
        &[("spyhop", ours("scan bench --limit 50")), ("gohbase", go("first"))],
    )?;
    let exports = [
        ("spyhop", ours("scan bench")),
        ("spyhop --unordered", ours("scan bench --unordered")),
        ("gohbase", go("export")),
        ("Java", java("export")),
    ];
    bench.compare("export", 5, &exports)?;
    bench.compare(
        "count",
        5,
        &[
            ("spyhop", ours("count bench")),
            ("gohbase", go("count")),
            ("Java, 4 threads", java("pcount")),
        ],
    )?;

    // The first copy creates the target, and warms the servers' write path.
    bench.run_spyhop("copy bench copy")?;
    let empty_copy = ["admin truncate copy --yes"];
    let copies = [
        ("spyhop", ours("copy bench copy")),
        ("CopyTable", bench.mapreduce("CopyTable", &["--new.name=copy", "bench"])),
    ];
    bench.compare_after(&empty_copy, "copy", 3, &copies)?;
    bench.run_spyhop("admin flush copy")?;
    let diffs =
        [("spyhop", ours("diff bench copy")), ("HashTable and SyncTable", bench.hash_and_sync()?)];
    bench.compare("diff", 3, &diffs)?;
    if arguments.iter().any(|word| word == "--ten-times") {
        bench.load_ten_times().await?;
        let exports = [("1M rows", ours("scan bench")), ("10M rows", ours("scan large"))];
        bench.compare("export, ten times", 3, &exports)?;
        let copies = [
            ("1M rows", ours("copy bench small_copy")),
            ("10M rows", ours("copy large large_copy")),
        ];
        bench.compare("copy, ten times", 1, &copies)?;
        ["small_copy", "large_copy"]
            .iter()
            .try_for_each(|table| bench.run_spyhop(&format!("admin flush {table}")))?;
        let diffs = [
            ("1M rows", ours("diff bench small_copy")),
            ("10M rows", ours("diff large large_copy")),
        ];
        bench.compare("diff, ten times", 3, &diffs)?;
    }
    let import = format!("import bench {}", bench.path("bench.tsv"));
    bench.compare(
        "import",
        3,
        &[("spyhop", bench.spyhop(&import)), ("Java", bench.java(&["load", ROWS]))],
    )
}
