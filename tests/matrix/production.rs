//! The `--production` sandbox: the core suite, then Phoenix, permissions and server groups.

use std::process::Command;

use spyhop::client::{Access, Client, Put, TableName};
use tokio::runtime::Runtime;

use crate::cluster::Cluster;
use crate::core_suite::{self, column, run_ok};
use crate::operations::{assert_admin_done, assert_admin_refused};
use crate::support::eventually;
use crate::support::program::Program;

struct Production {
    cluster: Cluster,
    spyhop: Program,
    runtime: Runtime,
    /// A second client, which acts as the superuser.
    client: Client,
}

#[test]
fn the_core_suite_and_the_checks_for_production_features_pass() {
    let (cluster, runtime) = (Cluster::start("--production"), Runtime::new().unwrap());
    let builder = Client::builder(cluster.name.parse().unwrap()).access(Access::ReadWrite);
    let client = runtime.block_on(builder.connect()).unwrap();
    let production = Production { spyhop: cluster.program(), cluster, runtime, client };
    let spyhop = &production.spyhop;
    let tables = ["CUSTOMERS", "INVOICES", "INVOICES_BY_CUSTOMER", "SHIPMENTS"];
    let counts = tables.map(|table| spyhop.output(&format!("count SALES.{table}")));
    assert_eq!(counts, ["200\n", "2000\n", "2000\n", "1000\n"]);
    core_suite::run_with(spyhop, "2.6.1", core_suite::Handlers::Split);

    check_snapshot_lifetimes(spyhop);
    check_phoenix_index_warnings(spyhop);
    crate::bulk::on_every_version(spyhop);
    crate::bulk::on_production(&production.cluster);
    production.check_undo_with_wrong_clocks();
    production.check_permissions();
    crate::admin::run_on_production(&production.cluster);
    production.check_server_groups();
    crate::phoenix::on_production(&production.cluster);
}

fn check_snapshot_lifetimes(spyhop: &Program) {
    assert_admin_done(spyhop, "create brief d");
    assert!(run_ok(spyhop, "admin snapshot brief --dry-run").contains("It expires after 60 min"));
    spyhop.expect_exit("admin snapshot brief passing", 0, &["It expires at 2"]);
    assert_admin_done(spyhop, "drop brief --snapshot lasting --yes");
    let snapshots = spyhop.json("admin snapshots");
    let lifetime = |name: &str| {
        let snapshot = snapshots.iter().find(|snapshot| snapshot["snapshot"] == name).unwrap();
        Some(snapshot["expires_ms"].as_i64()? - snapshot["created_ms"].as_i64().unwrap())
    };
    assert_eq!((lifetime("passing"), lifetime("lasting")), (Some(3_600_000), None));
}

fn check_phoenix_index_warnings(spyhop: &Program) {
    let stale = ["INVOICES_BY_CUSTOMER", "stale"];
    let file = spyhop.write_file("invoices.tsv", "k\t0:x\t5\tv\n");
    for line in [
        "put SALES.INVOICES k 0:x 1",
        "put SALES.INVOICES k 0:x 2 --no-undo",
        "delete SALES.INVOICES k --whole-row",
        "undo",
        "append SALES.INVOICES k 0:y z",
        &format!("import SALES.INVOICES {file} --timestamps now --dry-run"),
        &format!("import SALES.INVOICES {file} --timestamps now"),
        "delete SALES.INVOICES k --whole-row --no-undo",
    ] {
        spyhop.expect_exit(line, 0, &stale);
    }
    spyhop.output("put SALES.CUSTOMERS k 0:x 1");
    let plan = |line: &str| run_ok(spyhop, &format!("admin {line} --dry-run"));
    assert!(stale.iter().all(|text| plan("truncate SALES.INVOICES").contains(text)));
    assert!(plan("disable SALES.INVOICES_BY_CUSTOMER").contains("writes to SALES.INVOICES fail"));
    assert!(plan("drop SALES.CUSTOMERS").contains("catalog will go on listing it"));

    let mut tui = spyhop.in_terminal(&["--table", "SALES.INVOICES", "--write"]);
    tui.expect("page 1").send("dG\rw").expect("? y/n").expect(stale[0]);
}

impl Production {
    fn as_user(&self, user: &str) -> Program {
        self.cluster.program_with(&format!("user = '{user}'"))
    }

    fn check_undo_with_wrong_clocks(&self) {
        let preload =
            Command::new("faketime").args(["-f", "+0", "printenv", "LD_PRELOAD"]).output();
        let preload = String::from_utf8(preload.expect("this test needs faketime").stdout).unwrap();
        for versions in [1, 3] {
            let table: TableName = format!("clocks{versions}").parse().unwrap();
            assert_admin_done(&self.spyhop, &format!("create {table} d --set VERSIONS={versions}"));
            for (key, minutes) in [("ahead", 10), ("behind", -10)] {
                let spyhop = (self.cluster.program().with_env("LD_PRELOAD", preload.trim()))
                    .with_env("FAKETIME", &format!("{minutes:+}m"))
                    .with_env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
                let shown = || {
                    let cells = self.spyhop.json(&format!("scan {table} --prefix {key}"));
                    column(&cells, "value").concat()
                };
                for step in ["put {} d:a A", "delete {} d:a", "put {} d:a B", "delete {} d:a"] {
                    run_ok(&spyhop, &step.replace("{}", &format!("{table} {key}")));
                }
                let noted_ms = spyhop.json("undo --list")[0]["time_ms"].as_i64().unwrap();
                let skew_ms = noted_ms - jiff::Timestamp::now().as_millisecond();
                assert_eq!(
                    (skew_ms as f64 / 600_000.0).round() as i64,
                    minutes / 10,
                    "the clock is not faked"
                );
                let undo = || {
                    run_ok(&spyhop, "undo");
                    shown()
                };
                assert_eq!([undo(), undo(), undo()], ["B", "", "A"]);
                let theirs = Put::new(key.as_bytes()).cell(b"d", b"a", b"theirs");
                self.runtime.block_on(self.client.mutate(&table, theirs)).unwrap();
                assert_eq!(shown(), "theirs");
            }
        }
    }

    fn check_permissions(&self) {
        assert_admin_done(&self.spyhop, "create guarded d e --split m");
        for grant in [
            "reader R guarded",
            "writer W guarded d:a",
            "partial RW guarded d",
            "maintainer RWC guarded",
        ] {
            assert_admin_done(&self.spyhop, &format!("grant {grant}"));
        }
        let [reader, writer, maintainer] =
            ["reader", "writer", "maintainer"].map(|user| self.as_user(user));
        eventually("the rights have reached the servers", || {
            let has_them = |key| maintainer.run(&format!("put guarded {key} d:a 0")).status == 0;
            (has_them("a")
                && has_them("z")
                && maintainer.run("admin flush guarded --dry-run").status == 0)
                .then_some(())
        });

        let region = self.spyhop.json("regions guarded").remove(0);
        let [name, server] =
            ["encoded_name", "server"].map(|field| region[field].as_str().unwrap());
        for line in [
            &format!("move {name}"),
            &format!("merge {name}"),
            &format!("drain {server}"),
            "split guarded --at e",
            "flush guarded",
            "compact guarded --major",
            "balancer off",
            "balancer run",
            "create other d",
            "disable guarded",
            "truncate guarded",
            "drop guarded",
            "snapshot guarded",
        ] {
            assert_admin_refused(&reader, line, &["reader lacks the", "admin grant reader "]);
        }
        assert_admin_refused(
            &maintainer,
            "drop guarded --snapshot kept-too",
            &["lacks the ADMIN permission on guarded"],
        );
        run_ok(&maintainer, "undo");

        // The servers show this user only one family.
        let partial = self.as_user("partial");
        run_ok(&self.spyhop, "put guarded p d:a A e:secret 1");
        for line in ["put guarded p d:a B", "put guarded p d:a C", "undo", "undo"] {
            run_ok(&partial, line);
        }
        assert_eq!(column(&self.spyhop.json("get guarded p"), "value"), ["A", "1"]);
        partial.expect_exit(
            "delete guarded p --whole-row",
            0,
            &["deletes only those", "accepted, not verified"],
        );
        writer.expect_exit("put guarded k d:a 1", 1, &["--no-undo", "lacks the READ permission"]);

        for line in ["put guarded k d:a 1 --no-undo", "delete guarded k d:a --no-undo"] {
            writer.expect_exit(line, 0, &["accepted, not verified", "lacks the READ permission"]);
        }
        let [allowed, denied] =
            ["d:a", "e:b"].map(|name| writer.write_file(name, format!("k\t{name}\t5\tv\n")));
        run_ok(&writer, &format!("import guarded {allowed} --dry-run"));
        writer.expect_exit(&format!("import guarded {allowed}"), 0, &["accepted, not verified"]);
        for flag in [" --dry-run", ""] {
            writer.expect_exit(
                &format!("import guarded {denied}{flag}"),
                1,
                &["lacks the WRITE permission"],
            );
        }
        assert!(
            assert_admin_done(&maintainer, "truncate guarded --yes")
                .starts_with("Truncated guarded")
        );
    }

    fn check_server_groups(&self) {
        let spyhop = &self.spyhop;
        assert_admin_done(spyhop, "create lonely d");
        run_ok(spyhop, "put lonely k d:a 1");
        let servers = column(&spyhop.json("servers"), "server");
        let (alone, outside) = (&servers[0], &servers[1]);
        for line in
            ["add-group vip", &format!("move-servers vip {alone}"), "move-tables vip lonely"]
        {
            assert_admin_done(spyhop, line);
        }
        let region = spyhop.json("regions lonely").remove(0);
        assert_eq!(region["server"], **alone);
        let name = region["encoded_name"].as_str().unwrap();

        assert_admin_refused(
            spyhop,
            &format!("drain {alone}"),
            &["group vip", "lonely would go offline"],
        );
        assert_admin_refused(spyhop, &format!("move {name}"), &["group vip", "no other server"]);
        assert_admin_refused(
            spyhop,
            &format!("move {name} {outside}"),
            &["not in the server group vip"],
        );
        assert_admin_refused(
            spyhop,
            &format!("move hbase:meta {alone}"),
            &["not in the server group default"],
        );
        assert_admin_done(spyhop, "grant owner A lonely");
        let owner = self.as_user("owner");
        eventually("the right has reached the master", || {
            (owner.run("admin flush lonely --dry-run").status == 0).then_some(())
        });
        assert_admin_refused(
            &owner,
            &format!("move {name} {outside}"),
            &["would leave the region offline"],
        );
        assert_eq!(spyhop.output("count lonely"), "1\n");

        // The server can be drained once its table is disabled, and the table must then stay
        // disabled.
        assert_admin_done(spyhop, "disable lonely --yes");
        assert_admin_done(spyhop, &format!("drain {alone}"));
        for line in ["enable lonely", "truncate lonely"] {
            assert_admin_refused(spyhop, line, &["server group vip has none"]);
        }
        assert_admin_refused(
            spyhop,
            "move-tables vip guarded",
            &["vip has no server that is live and not drained"],
        );
        assert_admin_done(spyhop, &format!("undrain {alone}"));
        assert_admin_done(spyhop, "enable lonely");

        assert_admin_done(spyhop, &format!("drain {outside}"));
        assert_admin_refused(
            spyhop,
            &format!("drain {}", servers[2]),
            &["group default", "would go offline"],
        );
        assert_admin_refused(
            spyhop,
            &format!("move-servers vip {}", servers[2]),
            &["group default", "would go offline"],
        );
        assert_eq!(
            spyhop.json("regions").iter().filter(|region| region["server"] == **alone).count(),
            1
        );
    }
}
