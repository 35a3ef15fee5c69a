//! `--engine mapreduce`, with HBase's real jobs in Hadoop's local mode.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use spyhop::client::{Put, TableName};

use super::{create_versioned_table, keys, run, run_line, versions};
use crate::support::cluster::{self, TestCluster};
use crate::support::program::Program;

/// The launcher's own site file names a closed port and another registry, so a job works only if it
/// is told where the cluster is.
const SITE: [(&str, &str); 6] = [
    ("hbase.zookeeper.quorum", "127.0.0.1"),
    ("hbase.zookeeper.property.clientPort", "1"),
    ("zookeeper.znode.parent", "/elsewhere"),
    ("hbase.client.registry.impl", "org.apache.hadoop.hbase.client.RpcConnectionRegistry"),
    ("fs.file.impl", "org.apache.hadoop.fs.LocalFileSystem"),
    ("mapreduce.client.completion.pollinterval", "100"),
];

/// Returns a program whose `HBASE_HOME` has a launcher that runs a class with the sandbox's jars.
fn program_with_launcher(cluster: &TestCluster) -> Program {
    let spyhop = Program::for_cluster(&cluster.address());
    let home = spyhop.home().display().to_string();
    let properties = SITE.map(|(name, value)| {
        format!("<property><name>{name}</name><value>{value}</value></property>")
    });
    spyhop.write_file(
        "hbase-site.xml",
        format!("<configuration>{}</configuration>", properties.concat()),
    );
    spyhop.write_file("core-site.xml", "<configuration/>");
    // HBase's own configuration cuts a message at 1,000 characters, from its start.
    spyhop.write_file(
        "log4j.properties",
        "log4j.rootLogger=INFO,out\n\
         log4j.appender.out=org.apache.log4j.ConsoleAppender\n\
         log4j.appender.out.target=System.err\n\
         log4j.appender.out.layout=org.apache.log4j.PatternLayout\n\
         log4j.appender.out.layout.ConversionPattern=%d %p %c{2}: %.1000m%n\n",
    );
    let java = cluster.sandbox.java_command().unwrap();
    let mut words = Vec::from_iter(
        [java.get_program()]
            .into_iter()
            .chain(java.get_args())
            .map(|word| word.to_str().unwrap().to_owned()),
    );
    words.last_mut().unwrap().insert_str(0, &format!("{home}:"));
    let java = shlex::try_join(words.iter().map(String::as_str)).unwrap();
    fs::create_dir(spyhop.home().join("bin")).unwrap();
    let launcher = spyhop.write_file(
        "bin/hbase",
        format!("#!/bin/sh\ncd '{home}'\nexec {java} -Dhadoop.tmp.dir='{home}' \"$@\"\n"),
    );
    fs::set_permissions(launcher, fs::Permissions::from_mode(0o755)).unwrap();
    spyhop.with_env("HBASE_HOME", &home)
}

#[test]
fn the_plan_prints_the_command_and_refuses_what_the_job_cannot_express() {
    let cluster = cluster::shared();
    let spyhop = Program::for_cluster(&cluster.address()).with_env("HBASE_HOME", "/no such/hbase");
    let (a, b) = (create_versioned_table(&cluster, 2, &[]), cluster.create_table(&[]));
    let plan = run(
        &spyhop,
        &[
            "copy",
            a.as_str(),
            b.as_str(),
            "--prefix",
            "it's $x",
            "--engine",
            "mapreduce",
            "--dry-run",
        ],
        0,
        &[],
    );
    let words =
        shlex::split(plan.stdout.lines().find(|line| line.contains("CopyTable")).unwrap()).unwrap();
    let key = cluster.address().replace("hbase+zk://", "").replace("/hbase", ":/hbase");
    for word in [
        "/no such/hbase/bin/hbase",
        r"--startrow=it\x27s\x20\x24x",
        "--versions=2147483647",
        &format!("--peer.adr={key}"),
    ] {
        assert!(words.iter().any(|found| found == word), "{word}: {words:?}");
    }
    run_line(
        &spyhop,
        &format!("diff {a} {b} --engine mapreduce --dry-run"),
        0,
        &["HashTable", "SyncTable", "--dryrun=true"],
    );
    run_line(&spyhop, &format!("count {a} --engine mapreduce --dry-run"), 0, &["RowCounter"]);
    for (line, cause) in [
        (format!("copy {a} {b} --column d:n"), "only whole families"),
        (format!("copy {a} {b} --where e:odd=y"), "a filter"),
        (format!("copy {a} {b} --rate 5"), "--rate"),
        (format!("diff {a} {b} --repair --yes"), "only compares"),
        (format!("count {a} --limit 1"), "a number of rows"),
    ] {
        run_line(&spyhop, &format!("{line} --engine mapreduce"), 2, &[cause]);
    }
    run_line(
        &spyhop,
        &format!("copy {a} {b} --engine mapreduce"),
        1,
        &["cannot be run", "HBASE_HOME"],
    );
    assert_eq!(keys(&spyhop, &b), "");
}

#[test]
#[ignore = "slow: each job starts a JVM"]
fn the_real_jobs_take_the_same_selection() {
    let cluster = cluster::shared();
    let (spyhop, a) =
        (program_with_launcher(&cluster), create_versioned_table(&cluster, 30, &["r015"]));
    cluster.write(
        &a,
        [b"r01,\xFF", b"r02,\xFF"].map(|key| Put::new(key).cell_at(b"d", b"n", 12, b"binary")),
    );
    let b: TableName = format!("{a}_copy").parse().unwrap();
    let job = |line: String, status, texts: &[&str]| {
        run_line(&spyhop, &format!("{line} --engine mapreduce"), status, texts)
    };
    let selection = r"--start r01,\xFF --stop r02,\xFF --column d";

    assert_eq!(job(format!("count {a} {selection}:n --time-range 11..13"), 0, &[]).stdout, "1\n");
    job(format!("copy {a} {b} {selection}"), 0, &["CopyTable copied 11 rows", "back"]);
    let copied = versions(&spyhop, &b);
    assert_eq!(copied, spyhop.output(&format!("scan {a} {selection} --versions 9")));

    cluster.write(&a, [Put::new(b"r011").cell_at(b"d", b"n", 21, b"11")]);
    job(format!("diff {a} {b} {selection}"), 0, &["the same"]);
    cluster.write(&a, [Put::new(b"r012").cell(b"d", b"n", b"changed")]);
    // The copy lacks 21 rows, and the family e of ten more.
    let counts = ["differences in 31 rows", "51 only in", "1 with different values"];
    let result = job(format!("diff {a} {b}"), 3, &counts);
    assert!(!result.stderr.contains("hashes"), "{result:?}");
    assert_eq!(versions(&spyhop, &b), copied);

    let failing = spyhop.write_file(
        "bin/hbase",
        "#!/bin/sh\necho 'Exception in thread main: no queue' >&2\nexit 7\n",
    );
    job(format!("count {a}"), 1, &["RowCounter failed", "no queue"]);
    fs::write(failing, "#!/bin/sh\n").unwrap();
    job(format!("count {a}"), 1, &["no counters"]);
}
