//! Copy, diff, repair and delete. However often a job is stopped or killed and then resumed, and
//! whatever faults it meets, it must leave and count what one undisturbed run would.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use spyhop::bulk::copy::CopyRows;
use spyhop::bulk::delete::{DeleteRows, Survey};
use spyhop::bulk::diff::{Compared, Comparison, DiffRows, Difference, RepairOutcome, Repairer};
use spyhop::bulk::{OnNote, Query, TableWriter};
use spyhop::client::{Client, KeyRange};
use spyhop::transfer::pipeline::{Checkpoint, Counter, Error, Pace, Pipeline, Tally};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::peer::{Cluster, Fault, LOSSES, Place, REFUSALS, REGION_FAULTS, table};
use crate::runner::{for_each_seed, one_in, random_key};

const SCAN_FAULTS: &[Fault] =
    &[Fault::LeaseExpired, Fault::Heartbeat, Fault::PartialRow, Fault::FalsePartialFlag];
const FAULTS: &[&[Fault]] = &[REGION_FAULTS, REFUSALS, LOSSES, SCAN_FAULTS];
const SEEDS: u64 = 200;

/// A table's cells by row key and qualifier, each with its timestamp and its value.
type Cells = BTreeMap<Place, (i64, Vec<u8>)>;

fn random_cells(rng: &mut Rng) -> Cells {
    let cell =
        |_| ((random_key(rng), vec![rng.u8(b'a'..b'f')]), (rng.i64(1..4), vec![rng.u8(..2)]));
    (0..150).map(cell).collect()
}

fn fill(cluster: &Cluster, cells: &Cells) {
    cluster.state().keeps_timestamps = true;
    cluster.state().max_reply_len = [100, 400, u64::MAX][cells.len() % 3];
    for ((key, qualifier), (timestamp, value)) in cells {
        cluster.insert_at(key, qualifier, *timestamp, value);
    }
}

fn random_query(rng: &mut Rng) -> Query {
    let mut keys = KeyRange::all();
    if one_in(rng, 3) {
        keys = keys.at_least(&random_key(rng)[..2]);
    }
    if one_in(rng, 3) {
        keys = keys.below(&random_key(rng));
    }
    Query::new(table(), keys)
}

fn selected(cells: &Cells, query: &Query) -> Cells {
    cells.clone().into_iter().filter(|((key, _), _)| query.keys[0].contains(key)).collect()
}

fn count_rows<'a>(tables: impl IntoIterator<Item = &'a Cells>) -> u64 {
    BTreeSet::from_iter(tables.into_iter().flat_map(Cells::keys).map(|(key, _)| key)).len() as u64
}

/// Runs a job to its end. Before that it may be stopped as by Ctrl-C, or dropped as by kill -9, and
/// each later run has only the checkpoint on the disk.
async fn run_with_interruptions(
    client: &Client,
    rng: &mut Rng,
    mut job: impl AsyncFnMut(&Pipeline) -> Result<Tally, Error>,
) -> Tally {
    let (home, table) = (tempfile::tempdir().unwrap(), table());
    let pace =
        Pace::default().limited((!one_in(rng, 4)).then(|| rng.u32(10..200)), Some(rng.u32(1..5)));
    for run in 0.. {
        let checkpoint = Checkpoint::open(home.path(), "job", &[(client, &table)], true).unwrap();
        let (stop, delay) = (CancellationToken::new(), Duration::from_millis(rng.u64(..4000)));
        let pipeline = Pipeline::new(checkpoint, &pace, &stop);
        let outcome = match rng.u8(..3) {
            0 if run < 4 => timeout(delay, job(&pipeline)).await.unwrap_or(Err(Error::Interrupted)),
            1 if run < 4 => {
                tokio::spawn(async move {
                    sleep(delay).await;
                    stop.cancel();
                });
                job(&pipeline).await
            }
            _ => job(&pipeline).await,
        };
        match outcome {
            Err(Error::Interrupted) => sleep(Duration::from_secs(1)).await,
            outcome => return outcome.unwrap(),
        }
    }
    unreachable!()
}

fn writer(client: &Client, pipeline: &Pipeline) -> TableWriter {
    TableWriter::new((client, &table()), None, pipeline.checkpoint.clone())
}

#[test]
fn a_copy_writes_and_counts_exactly_the_selected_cells() {
    for_each_seed(SEEDS, FAULTS, async |source, rng| {
        let (target, cells, query) =
            (Cluster::new(rng.fork(), &FAULTS.concat()), random_cells(rng), random_query(rng));
        fill(source, &cells);
        let (from, to) = (source.client().await, Pace::default().apply_to(&target.client().await));
        let tally = run_with_interruptions(&from, rng, async |pipeline| {
            let end = CopyRows { source: &from, query: &query, target: &writer(&to, pipeline) };
            pipeline.run((&from, &table()), query.keys.clone(), &end).await
        })
        .await;
        let expected = selected(&cells, &query);
        assert_eq!(target.cells(), expected);
        assert_eq!(
            [tally[Counter::Rows], tally[Counter::Cells]],
            [count_rows([&expected]), expected.len() as u64]
        );
        assert_eq!(
            (tally[Counter::Hidden], tally[Counter::Sampled] > 0),
            (0, !expected.is_empty())
        );
    });
}

/// Two tables that are mostly the same, or have little in common.
struct Tables {
    clusters: [Cluster; 2],
    clients: [Client; 2],
    cells: [Cells; 2],
    queries: [Query; 2],
    comparison: Comparison,
}

impl Tables {
    async fn new(first: &Cluster, rng: &mut Rng) -> Self {
        let (a, mut b, rarity) =
            (random_cells(rng), random_cells(rng), rng.choice([1, 20, 1000]).unwrap());
        b.retain(|_, _| one_in(rng, rarity));
        let b = a.clone().into_iter().filter(|_| !one_in(rng, rarity)).chain(b).collect();
        let (clusters, query) =
            ([first.clone(), Cluster::new(rng.fork(), &FAULTS.concat())], random_query(rng));
        fill(&clusters[0], &a);
        fill(&clusters[1], &b);
        let comparison = Comparison {
            compares_timestamps: rng.bool(),
            versions: 1,
            time_range: None,
            settle: Duration::from_millis(500),
        };
        let clients = [clusters[0].client().await, clusters[1].client().await];
        Self { clusters, clients, cells: [a, b], queries: [query.clone(), query], comparison }
    }

    fn differences(&self) -> Vec<(Place, &'static str)> {
        let [a, b] = self.cells.each_ref().map(|cells| selected(cells, &self.queries[0]));
        let kind = |place| match (a.get(place), b.get(place)) {
            (Some(a), Some(b))
                if a == b || (a.1 == b.1 && !self.comparison.compares_timestamps) =>
            {
                None
            }
            (_, None) => Some("only_a"),
            (None, _) => Some("only_b"),
            _ => Some("differs"),
        };
        let places = BTreeSet::from_iter(a.keys().chain(b.keys()));
        places.into_iter().filter_map(|place| Some((place.clone(), kind(place)?))).collect()
    }

    /// Returns the tally, and what each run has reported. `deletes` is `None` for no repair.
    async fn diff(&self, deletes: Option<bool>, rng: &mut Rng) -> (Tally, Vec<Vec<Difference>>) {
        let runs = Arc::new(Mutex::new(Vec::<Vec<Difference>>::new()));
        let reported = runs.clone();
        let on_differences = move |differences: &[Difference]| {
            reported.lock().unwrap().last_mut().unwrap().extend_from_slice(differences);
            Ok(())
        };
        let tally = run_with_interruptions(&self.clients[0], rng, async |pipeline| {
            runs.lock().unwrap().push(Vec::new());
            let compared = Compared {
                clients: self.clients.each_ref(),
                queries: &self.queries,
                comparison: &self.comparison,
            };
            let target = &writer(&self.clients[1], pipeline);
            let repairer = deletes.map(|deletes| Repairer { target, deletes });
            let end = DiffRows { compared, repairer, on_differences: &on_differences };
            pipeline.run((&self.clients[0], &table()), self.queries[0].keys.clone(), &end).await
        })
        .await;
        (tally, runs.lock().unwrap().clone())
    }
}

fn place_of(difference: &Difference) -> (Vec<u8>, Vec<u8>) {
    (difference.key.clone(), difference.column.qualifier.clone())
}

#[test]
fn a_diff_reports_exactly_the_differences_in_key_order() {
    for_each_seed(SEEDS, FAULTS, async |cluster, rng| {
        let tables = Tables::new(cluster, rng).await;
        let ((tally, runs), expected) = (tables.diff(None, rng).await, tables.differences());
        assert!(runs.iter().all(|run| run.is_sorted_by(|a, b| place_of(a) < place_of(b))));
        let found =
            runs.iter().flatten().map(|difference| (place_of(difference), difference.kind().1));
        assert_eq!(Vec::from_iter(BTreeSet::from_iter(found)), expected);
        let count = |kind| expected.iter().filter(|found| found.1 == kind).count() as u64;
        assert_eq!(
            [Counter::OnlyA, Counter::OnlyB, Counter::Differs].map(|kind| tally[kind]),
            ["only_a", "only_b", "differs"].map(count)
        );
        assert_eq!(
            tally[Counter::Rows],
            count_rows(&tables.cells.each_ref().map(|cells| selected(cells, &tables.queries[0])))
        );
        assert_eq!(tables.clusters.each_ref().map(Cluster::cells), tables.cells);
    });
}

#[test]
fn a_write_that_reaches_the_second_table_late_is_no_difference() {
    for_each_seed(SEEDS, &[SCAN_FAULTS], async |cluster, rng| {
        let mut tables = Tables::new(cluster, rng).await;
        tables.clusters[1] = Cluster::new(rng.fork(), &[]);
        fill(&tables.clusters[1], &tables.cells[0]);
        tables.clients[1] = tables.clusters[1].client().await;
        let (clusters, mut keys) = (tables.clusters.clone(), rng.fork());
        let replication = tokio::spawn(async move {
            for timestamp in 10.. {
                let key = if keys.bool() { b"r07".into() } else { random_key(&mut keys) };
                for cluster in &clusters {
                    cluster.insert_at(&key, b"a", timestamp, &timestamp.to_be_bytes());
                    sleep(Duration::from_millis(keys.u64(..200))).await;
                }
            }
        });
        let (_, runs) = tables.diff(None, rng).await;
        replication.abort();
        assert!(runs.iter().all(Vec::is_empty), "{runs:?}");
    });
}

#[test]
fn a_repair_leaves_only_what_it_reports() {
    for_each_seed(SEEDS, FAULTS, async |cluster, rng| {
        let (tables, deletes) = (Tables::new(cluster, rng).await, rng.bool());
        let ([a, b], mut left) = (&tables.cells, BTreeMap::new());
        let mut expected = b.clone();
        for (place, _) in tables.differences() {
            match (a.get(&place), b.get(&place)) {
                (None, _) if deletes => drop(expected.remove(&place)),
                (None, _) => left.extend([(place, RepairOutcome::Kept)]),
                (Some(a), Some(b)) if b.0 > a.0 => left.extend([(place, RepairOutcome::NewerCell)]),
                (Some(a), _) => drop(expected.insert(place, a.clone())),
            }
        }
        let (tally, runs) = tables.diff(Some(deletes), rng).await;
        assert_eq!(tables.clusters.each_ref().map(Cluster::cells), [a.clone(), expected]);
        let outcomes = runs
            .iter()
            .flatten()
            .map(|difference| (place_of(difference), difference.repair.unwrap()));
        assert_eq!(
            BTreeMap::from_iter(
                outcomes.filter(|(_, outcome)| *outcome != RepairOutcome::Repaired)
            ),
            left
        );
        let found = tally[Counter::OnlyA] + tally[Counter::OnlyB] + tally[Counter::Differs];
        assert_eq!(found - tally[Counter::Repaired], left.len() as u64);
    });
}

#[test]
fn a_delete_takes_the_listed_rows_and_spares_every_row_that_is_written_to() {
    for_each_seed(SEEDS, FAULTS, async |cluster, rng| {
        let (cells, query, client) = (random_cells(rng), random_query(rng), cluster.client().await);
        fill(cluster, &cells);
        let survey =
            Pipeline::new(Checkpoint::unsaved(), &Pace::default(), &CancellationToken::new());
        let Survey { mut list, rows, .. } =
            Survey::run(&survey, &client, &query, false).await.unwrap();
        assert_eq!(rows, count_rows([&selected(&cells, &query)]));

        // Each write notes whether its row still had its cells.
        let writes = Arc::new(Mutex::new(BTreeMap::new()));
        let (other_client, written, mut keys) = (cluster.clone(), writes.clone(), rng.fork());
        let writing = tokio::spawn(async move {
            for _ in 0..keys.usize(..60) {
                let key = random_key(&mut keys);
                let was_there = other_client.cells().keys().any(|(row, _)| *row == key);
                written.lock().unwrap().entry(key.clone()).or_insert(was_there);
                other_client.insert_at(&key, b"z", 9, b"late");
                sleep(Duration::from_millis(keys.choice([1, 3, 20, 200]).unwrap())).await;
            }
        });
        let notes = Arc::new(Mutex::new(Vec::new()));
        let noted = notes.clone();
        let on_note: OnNote = Arc::new(move |note| noted.lock().unwrap().push(note.to_owned()));
        let tally = run_with_interruptions(&client, rng, async |pipeline| {
            let deletes = DeleteRows {
                target: &writer(&client, pipeline),
                query: &query,
                is_conditional: true,
                on_note: &on_note,
            };
            deletes.run(pipeline, &mut list).await
        })
        .await;
        writing.await.unwrap();

        let (writes, notes) = (writes.lock().unwrap(), notes.lock().unwrap());
        let mut expected = cells.clone();
        expected
            .retain(|(key, _), _| !query.keys[0].contains(key) || writes.get(key) == Some(&true));
        let spared = selected(&expected, &query);
        expected.extend(writes.keys().map(|key| ((key.clone(), b"z".into()), (9, b"late".into()))));
        assert_eq!(cluster.cells(), expected);
        for (key, _) in spared.keys() {
            let start = format!("row {} ", key.escape_ascii());
            assert!(notes.iter().any(|note| note.starts_with(&start)), "{start}: {notes:?}");
        }
        assert_eq!(tally[Counter::Rows] + tally[Counter::Skipped], rows);
        assert!(tally[Counter::Skipped] >= count_rows([&spared]));
    });
}
