//! Tests that the journal entries in `tests/journals` are read whole, and written the same way.

use std::fs;

use super::*;
use crate::edit::effect::RestoredVersion;
use crate::edit::{ColumnChange, Version};

fn every_variant(version: u32) -> Journal {
    Journal::new(Path::new(&format!("tests/journals/format-{version}-every-variant")), "")
}

fn changes(journal: &Journal, id: u64) -> Vec<ColumnChange> {
    let rows = journal.rows(&journal.entry(id).unwrap()).unwrap();
    rows.into_iter().flat_map(|row| row.effects).map(|effect| effect.change).collect()
}

#[test]
fn format_1_is_read() {
    let released = Journal::new(Path::new("tests/journals/format-1"), "");
    let entry = released.entry(1).unwrap();
    assert_eq!(
        (
            entry.status_name(),
            entry.status(1),
            entry.is_undo_candidate(),
            entry.newest_timestamp(0)
        ),
        ("unknown", RowStatus::Unknown, true, Some(7))
    );
    let rows = released.rows(&entry).unwrap();
    assert_eq!(rows[0].key, b"k\0\\");
    assert_eq!(rows[0].effects[0].before[0].value, b"\xFF");
    assert_eq!(rows[0].effects[1].change, ColumnChange::Increment(-2));
    assert_eq!(rows[1].effects[1].versions_after()[0].value, b"a");
}

#[test]
fn format_2_is_read_and_written_as_it_is() {
    let stored = Journal::new(Path::new("tests/journals/format-2"), "");
    let entry = stored.entry(1).unwrap();
    let plans = stored.rows(&entry).unwrap().into_iter().map(|row| RowPlan {
        effects: row.effects,
        table_identity: row.table_identity,
        ..RowPlan::new(&row.table, &row.key, "put d:a".into())
    });
    let plans: Vec<_> = plans.collect();

    let home = tempfile::tempdir().unwrap();
    let journal = Journal::new(home.path(), "prod");
    journal.add("c1", &Vec::from_iter(&plans)).unwrap();
    journal.set_status(1, 0, RowStatus::Written, entry.after_write(0).cloned());
    let time = journal.entry(1).unwrap().header.time_ms.to_string();
    for name in ["000001.jsonl", "000001.marks"] {
        let [old, new] = [&stored, &journal]
            .map(|journal| fs::read_to_string(journal.folder.path.join(name)).unwrap());
        assert_eq!(old, new.replace(&time, "1700000000000"));
    }
}

#[test]
fn every_status_and_change_is_read_in_both_formats() {
    use RowStatus::*;
    for journal in [1, 2].map(every_variant) {
        let [edit, undo, redo] = [1, 2, 3].map(|id| journal.entry(id).unwrap());
        let rows = [0, 1, 2, 3, 4];
        assert_eq!(
            rows.map(|row| edit.status(row)),
            [Undone, Written, Unchanged, Unknown, Refused]
        );
        assert_eq!(
            rows.map(|row| edit.newest_timestamp(row)),
            [Some(7), Some(1), Some(8), None, None]
        );
        assert_eq!(
            changes(&journal, 1),
            [
                ColumnChange::Put { value: b"new".into(), timestamp: Some(7), clears: true },
                ColumnChange::Delete { timestamps: vec![2], and_older: false },
                ColumnChange::Put { value: Vec::new(), timestamp: None, clears: false },
                ColumnChange::Increment(5),
                ColumnChange::Delete { timestamps: vec![3], and_older: true },
            ]
        );
        assert_eq!(
            (undo.header.undoes, undo.is_undo(), undo.status_name()),
            (Some(1), true, "undone")
        );
        assert_eq!(
            (redo.header.undoes, redo.is_undo(), redo.status_name()),
            (Some(2), false, "unknown")
        );
        assert_eq!(journal.next_to_undo("c1").unwrap().unwrap().id, 3);

        let header = &edit.header;
        assert_eq!((header.time_ms, header.table.as_str()), (1_700_000_000_000, "t"));
        assert_eq!([&header.cluster, &header.cluster_id], ["prod", "c1"]);
        assert_eq!(edit.title(), "row a: put d:q, and 4 more");
    }
}

#[test]
fn an_undo_is_read_in_both_formats() {
    let undo = |timestamp, removed_up_to| {
        let version = Version { timestamp, value: b"new".into() };
        let restored = vec![RestoredVersion { version, old_timestamp: 7 }];
        [ColumnChange::Rewrite { removed: vec![9], restored, removed_up_to }]
    };
    assert_eq!(changes(&every_variant(1), 3), undo(7, None));
    assert_eq!(changes(&every_variant(2), 3), undo(10, Some(9)));
}

#[test]
fn what_was_read_back_is_kept_in_format_2() {
    let entry = every_variant(2).entry(1).unwrap();
    let after_write = [0, 1, 2, 3].map(|row| {
        entry
            .after_write(row)
            .map(|row| (row.columns[0].server_timestamp, row.has_concurrent_write))
    });
    assert_eq!(
        after_write,
        [Some((None, false)), Some((None, true)), Some((Some(8), false)), None]
    );
}

#[test]
fn every_variant_of_format_2_is_written_as_it_is_stored() {
    let (fixture, home) = (every_variant(2), tempfile::tempdir().unwrap());
    let copy = Journal::new(home.path(), "prod");
    let mut times = Vec::new();
    for id in 1..=3 {
        let entry = fixture.entry(id).unwrap();
        let summary = entry.header.summary.strip_prefix("row a: ").unwrap();
        let plans = fixture.rows(&entry).unwrap().into_iter().map(|row| RowPlan {
            effects: row.effects,
            table_identity: row.table_identity,
            undoes: entry.header.undoes.map(|undone| (undone, 0)),
            ..RowPlan::new(&row.table, &row.key, summary.into())
        });
        let plans: Vec<_> = plans.collect();
        assert_eq!(copy.add("c1", &Vec::from_iter(&plans)).unwrap(), id);
        for line in fixture.folder.read_marks::<StoredMarkLine>(id) {
            let (row, record) = (line.row, RowRecord::from(line));
            copy.set_status(id, row, record.status, record.after_write);
        }
        times.push(copy.entry(id).unwrap().header.time_ms.to_string());
    }
    for file in fs::read_dir(&fixture.folder.path).unwrap().map(Result::unwrap) {
        let copied = fs::read_to_string(copy.folder.path.join(file.file_name())).unwrap();
        let copied = times.iter().fold(copied, |text, time| text.replace(time, "1700000000000"));
        assert_eq!(copied, fs::read_to_string(file.path()).unwrap());
    }
}
