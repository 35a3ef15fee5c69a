//! Import: what its report says about each line must match what the table holds.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::{self, Read};
use std::sync::mpsc;
use std::time::Duration;

use fastrand::Rng;
use spyhop::client::Error;
use spyhop::transfer::Lines;
use spyhop::transfer::import::{
    CsvOptions, Import, ImportProgress, InputFormat, InputParser, ParseOptions, Quotes, StopReason,
    TableRules,
};
use spyhop::transfer::pipeline::{Checkpoint, Pace, Pipeline};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::peer::{
    Cluster, Fault, LOSSES, MAX_VALUE_LEN, REFUSALS, REGION_FAULTS, WRITE_FAULTS, table,
};
use crate::runner::{for_each_seed, one_in, random_key};

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Tsv,
    Jsonl,
    Csv,
}

/// A line of the input that holds one cell. No two lines have the same value.
#[derive(Debug)]
struct CellLine {
    number: u64,
    key: String,
    family: &'static str,
    qualifier: &'static str,
    value: String,
}

impl CellLine {
    fn is_refused_by_server(&self) -> bool {
        self.family == "x" || self.value.len() > MAX_VALUE_LEN
    }

    fn to_text(&self, format: Format) -> String {
        let Self { number, key, family, qualifier, value } = self;
        match format {
            Format::Tsv => format!("{key}\t{family}:{qualifier}\t{number}\t{value}\n"),
            Format::Jsonl => {
                let cell = serde_json::json!({
                    "row": key, "family": family, "qualifier": qualifier,
                    "timestamp": number, "value": value,
                });
                format!("{cell}\n")
            }
            Format::Csv => match (*family, *qualifier) {
                ("d", "a") => format!("{key},{value},,\n"),
                ("d", _) => format!("{key},,{value},\n"),
                _ => format!("{key},,,{value}\n"),
            },
        }
    }
}

struct Input {
    format: Format,
    texts: Vec<String>,
    cell_lines: Vec<CellLine>,
    malformed_line: Option<u64>,
}

impl Input {
    fn new(cluster: &Cluster, rng: &mut Rng) -> Self {
        let format = rng.choice([Format::Tsv, Format::Jsonl, Format::Csv]).unwrap();
        let header = (format == Format::Csv).then(|| "id,d:a,d:b,x:a\n".to_owned());
        let (mut texts, mut cell_lines) = (Vec::from_iter(header), Vec::new());
        let last_line = rng.u64(2..50);
        let malformed_line = one_in(rng, 5).then(|| rng.u64(2..=last_line));
        let mut key = String::new();
        for number in texts.len() as u64 + 1..=last_line {
            if Some(number) == malformed_line {
                texts.push("malformed\n".into());
                continue;
            }
            // Neighbouring lines of one row are sent as one put.
            if key.is_empty() || !one_in(rng, 3) {
                key = String::from_utf8(random_key(rng)).unwrap().replace('\0', "");
            }
            let (mut family, mut value) = ("d", format!("v{number}"));
            match rng.u8(..25) {
                0 if cluster.is_enabled(Fault::OversizedCell) => {
                    value += &"!".repeat(MAX_VALUE_LEN)
                }
                1 if cluster.is_enabled(Fault::AccessDenied) => family = "x",
                _ => {}
            }
            let qualifier = rng.choice(["a", "b"]).unwrap();
            let line = CellLine { number, key: key.clone(), family, qualifier, value };
            texts.push(line.to_text(format));
            cell_lines.push(line);
        }
        Self { format, texts, cell_lines, malformed_line }
    }

    fn parse_options(&self, keeps_timestamps: bool) -> ParseOptions {
        let format = match self.format {
            Format::Csv => InputFormat::Csv(CsvOptions {
                key: "id".into(),
                family: None,
                header_line: None,
                quotes: Quotes::Auto,
                trims: false,
            }),
            _ => InputFormat::Exported { is_json: None },
        };
        ParseOptions {
            format,
            keeps_timestamps,
            rules: TableRules::default(),
            lenses: Default::default(),
        }
    }

    /// Whether the line, or a neighbour that may share its put, is one that the server refuses.
    fn may_be_refused(&self, line: &CellLine) -> bool {
        let is_joined = |a: &CellLine, b: &CellLine| self.format != Format::Csv && a.key == b.key;
        self.cell_lines.chunk_by(is_joined).any(|put| {
            put.iter().any(|member| member.number == line.number)
                && put.iter().any(CellLine::is_refused_by_server)
        })
    }
}

/// The input as the import's parser thread reads it. The thread tells the test when it waits for
/// more, so that paused time never moves while it is at work and each seed runs the same way.
struct Pipe {
    unread: VecDeque<u8>,
    blocks: mpsc::Receiver<String>,
    is_waiting: mpsc::Sender<()>,
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() && self.is_waiting.send(()).is_ok() {
            self.unread = self.blocks.recv().unwrap_or_default().into_bytes().into();
        }
        self.unread.read(buffer)
    }
}

/// Returns the input, and a future that feeds it in up to three blocks and then never ends. With
/// more blocks, the parser could fill its queue and wait for the runtime that `feed` is blocking.
fn pipe(texts: &[String], mut rng: Rng) -> (Pipe, impl Future<Output = ()>) {
    let ((block_sender, blocks), (is_waiting, parser_waits)) = (mpsc::channel(), mpsc::channel());
    let feed = async move {
        parser_waits.recv().unwrap();
        for block in texts.chunks(texts.len().div_ceil(rng.usize(1..=3))) {
            // Both calls fail once the parser has stopped at a malformed line.
            let _ = block_sender.send(block.concat());
            let _ = parser_waits.recv();
            sleep(Duration::from_millis(rng.choice([1, 500, 3000]).unwrap())).await;
        }
        drop(block_sender);
        while parser_waits.recv().is_ok() {}
        std::future::pending().await
    };
    (Pipe { unread: VecDeque::new(), blocks, is_waiting }, feed)
}

#[test]
fn an_import_reports_exactly_the_lines_that_it_wrote() {
    for_each_seed(250, &[REGION_FAULTS, REFUSALS, LOSSES, WRITE_FAULTS], async |cluster, rng| {
        let input = Input::new(cluster, rng);
        let (mut client, table) = (cluster.client().await, table());
        let has_short_deadline = one_in(rng, 3);
        if has_short_deadline {
            client = client.with_deadline(Duration::from_millis(700));
        }
        let (pipe, feed) = pipe(&input.texts, rng.fork());
        let options = input.parse_options(rng.bool());
        let warn = Box::new(|_: &str| {});
        let parser = InputParser::new(Lines::new(pipe), options, client.clone(), warn);
        let (stop, rate) = (CancellationToken::new(), one_in(rng, 4).then(|| rng.u32(5..100)));
        if one_in(rng, 5) {
            let (stop, delay) = (stop.clone(), Duration::from_millis(rng.u64(..2000)));
            tokio::spawn(async move {
                sleep(delay).await;
                stop.cancel();
            });
        }
        let pipeline =
            &Pipeline::new(Checkpoint::unsaved(), &Pace::default().limited(rate, None), &stop);
        let import = Import { client: &client, table: &table, pipeline };
        let report = tokio::select! {
            biased;
            report = import.run(parser) => report,
            () = feed => unreachable!(),
        };

        let progress = &report.progress;
        check_lines(cluster, &input, progress, has_short_deadline);
        let mut unsent = input.cell_lines.iter().filter(|line| line.number > progress.last_line);
        match &report.stop_reason {
            StopReason::EndOfInput => {
                assert!(input.malformed_line.is_none() && unsent.next().is_none());
            }
            StopReason::BadLine(bad_line) => {
                assert_eq!(Some(bad_line.number), input.malformed_line);
                assert!(progress.last_line < bad_line.number);
                assert!(unsent.all(|line| line.number > bad_line.number));
            }
            StopReason::ChangedInput => panic!("it was not resumed"),
            StopReason::WriteFailed => assert!(!progress.failures.is_empty()),
            StopReason::Interrupted => return assert!(stop.is_cancelled()),
        }
        if progress.failures.is_empty() && !has_short_deadline {
            let sample = report.summary.unwrap().sample;
            let found = sample.read_back(&client, &table, |line| progress.was_written(line)).await;
            assert!(found.hidden.is_empty() && found.different.is_empty() && found.error.is_none());
            assert_eq!((found.superseded, found.checked > 0), (0, progress.cells_written > 0));
        }
    });
}

#[test]
fn a_resumed_import_leaves_what_one_run_would() {
    for_each_seed(250, &[REGION_FAULTS, REFUSALS, LOSSES], async |cluster, rng| {
        let mut input = Input::new(cluster, rng);
        input
            .texts
            .iter_mut()
            .filter(|text| *text == "malformed\n")
            .for_each(|text| *text = "\n".into());
        let (client, table, home) = (cluster.client().await, table(), tempfile::tempdir().unwrap());
        let (pace, keeps_timestamps) =
            (Pace::default().limited(Some(rng.u32(5..40)), None), rng.bool());
        for run in 0.. {
            let checkpoint =
                Checkpoint::open(home.path(), "import", &[(&client, &table)], true).unwrap();
            // The peer's clock begins at 0.
            checkpoint.update(|state| state.started_ms = 0);
            let (pipe, feed) = pipe(&input.texts, rng.fork());
            let parser = InputParser::new(
                Lines::new(pipe),
                input.parse_options(keeps_timestamps),
                client.clone(),
                Box::new(|_| {}),
            );
            let pipeline = &Pipeline::new(checkpoint, &pace, &CancellationToken::new());
            let (delay, is_killed) = (Duration::from_millis(rng.u64(..5000)), rng.bool());
            let interruption = async {
                sleep(delay).await;
                if !is_killed {
                    pipeline.stop();
                    std::future::pending().await
                }
            };
            tokio::select! {
                biased;
                report = Import { client: &client, table: &table, pipeline }.run(parser) => match report.stop_reason {
                    StopReason::EndOfInput => {
                        assert_eq!(report.progress.cells_written, input.cell_lines.len() as u64);
                        break;
                    }
                    reason => assert!(matches!(reason, StopReason::Interrupted)),
                },
                () = interruption, if run < 3 => {}
                () = feed => unreachable!(),
            }
            // A dropped writer still sends what it holds, as the socket of a killed process may.
            sleep(Duration::from_secs(600)).await;
        }
        let last_lines = HashMap::<_, _>::from_iter(
            input.cell_lines.iter().map(|line| ((&line.key, line.qualifier), line)),
        );
        for line in last_lines.values() {
            assert_eq!(
                cluster.value(line.key.as_bytes(), line.qualifier.as_bytes()).unwrap(),
                line.value,
                "{line:?}"
            );
            let is_only_line =
                input.cell_lines.iter().filter(|other| other.key == line.key).count() == 1;
            let is_stamped = !keeps_timestamps || input.format == Format::Csv;
            let writes =
                cluster.state().applied.iter().filter(|cell| cell.value == line.value).count();
            let may_repeat = !is_stamped
                || !is_only_line
                || cluster.has_injected(&[LOSSES, &[Fault::ServerCrash]].concat());
            assert!(writes == 1 || may_repeat, "{line:?} was written {writes} times");
        }
    });
}

fn check_lines(cluster: &Cluster, input: &Input, progress: &ImportProgress, may_time_out: bool) {
    let applied: HashSet<_> =
        cluster.state().applied.iter().map(|cell| cell.value.clone()).collect();
    // For each column: the value of its last confirmed line, and those of later unconfirmed lines.
    let mut possible_values = HashMap::<_, Vec<_>>::new();
    let mut cells_written = 0;
    for line in &input.cell_lines {
        let is_applied = applied.contains(line.value.as_bytes());
        let failure = progress.failures.iter().find(|failed| failed.lines.contains(&line.number));
        let column = (&line.key, line.qualifier);
        match failure.map(|failed| &failed.error) {
            None if progress.was_written(line.number) => {
                assert!(is_applied, "{line:?} is reported as written, but was not");
                possible_values.insert(column, vec![line.value.as_bytes()]);
                cells_written += 1;
            }
            Some(Error::OutcomeUnknown(_)) => {
                possible_values
                    .entry(column)
                    .and_modify(|values| values.push(line.value.as_bytes()));
            }
            _ => assert!(!is_applied, "{line:?} was written, but is not reported as written"),
        }
        if let Some(failed) = failure {
            assert!(!progress.was_written(line.number));
            assert!(may_time_out || input.may_be_refused(line), "{line:?}: {}", failed.error);
        }
    }
    assert_eq!(progress.cells_written, cells_written);
    for ((key, qualifier), values) in possible_values {
        let stored = cluster.value(key.as_bytes(), qualifier.as_bytes()).unwrap();
        assert!(values.contains(&&stored[..]), "{key} {qualifier} ends up as {stored:?}");
    }
    for pair in progress.failures.windows(2) {
        assert!(pair[0].lines.end() < pair[1].lines.start(), "the failures are out of order");
        let are_neighbours = pair[0].lines.end() + 1 == *pair[1].lines.start();
        if let (Error::Server(first), Error::Server(second)) = (&pair[0].error, &pair[1].error) {
            assert!(!are_neighbours || first != second, "equal failures are listed separately");
        }
    }
}
