//! What a draft does to its row as that is now.

use std::collections::{BTreeMap, BTreeSet};

use super::effect::{Mutations, Version};
use super::{Change, Draft, Edit, Effect, Error, Scope, Seen, Step, Versions};
use crate::client::{self, Client, Condition, KeyRange, Mutation, Row, Scan, TableName};
use crate::lens::{Column, readable, timestamp};

/// The old cells of one commit, in all.
const MAX_CELLS: usize = 100_000;
const MAX_BYTES: usize = 64 << 20;

/// The visible versions of each column, newest first.
pub(super) type Contents = BTreeMap<Column, Vec<Version>>;

#[derive(Debug, Clone)]
pub struct Plan {
    pub table: TableName,
    pub key: Vec<u8>,
    /// Such as `put d:a`.
    pub summary: String,
    /// In the order of their columns.
    pub effects: Vec<Effect>,
    /// A plan that has any is not written.
    pub conflicts: Vec<Conflict>,
    /// Stand in for the effects where nothing is journalled.
    pub unjournalled: Vec<Step>,
    pub(super) condition: Option<Condition>,
    /// The condition covers only some of the effects.
    pub(super) needs_recheck: bool,
    /// What the user should know before it is written.
    pub caveats: Vec<String>,
}

/// A column that is not as it was expected. `None` is no value.
#[derive(Debug, Clone)]
pub struct Conflict {
    pub column: Column,
    pub expected: Option<Vec<u8>>,
    pub found: Option<Vec<u8>>,
}

/// Plans the rows of one commit, which share the room in a journal entry.
pub struct Planner<'a> {
    pub(super) client: &'a Client,
    cells_left: usize,
    bytes_left: usize,
    /// Whether the servers take a condition on several columns, once that has been asked.
    pub(super) checks_many: Option<bool>,
}

impl Plan {
    pub(super) fn new(table: &TableName, key: &[u8], summary: String) -> Self {
        let (effects, conflicts, unjournalled, condition, needs_recheck, caveats) =
            Default::default();
        Self {
            table: table.clone(),
            key: key.into(),
            summary,
            effects,
            conflicts,
            unjournalled,
            condition,
            needs_recheck,
            caveats,
        }
    }

    fn of(draft: &Draft) -> Self {
        let steps: Vec<_> = draft.edits.iter().map(|edit| edit.step.summary()).collect();
        Self::new(&draft.table, &draft.key, steps.join(", "))
    }

    /// The steps as they are said, with nothing read or journalled first.
    pub fn blind(draft: &Draft) -> Self {
        Self {
            unjournalled: draft.edits.iter().map(|edit| edit.step.clone()).collect(),
            ..Self::of(draft)
        }
    }

    pub fn title(&self) -> String {
        format!("row {}: {}", readable(&self.key), self.summary)
    }

    pub(super) fn mutations(&self, now_ms: i64) -> Vec<Mutation> {
        let mut mutations = Mutations::of(&self.key, &self.effects, now_ms);
        mutations.extend(self.unjournalled.iter().map(|step| step.mutation(&self.key)));
        mutations
    }

    /// A server gives every put under a condition the timestamp of the cell that it has checked,
    /// if that is later than its clock. So beside a cell in the future, they get their own.
    pub fn require(&mut self, condition: Condition) {
        let now = super::now_ms();
        self.condition = Some(condition);
        if !self.effects.iter().any(|effect| effect.is_in_future(now)) {
            return;
        }
        for effect in &mut self.effects {
            let (is_ahead, newest) =
                (effect.is_in_future(now), effect.before.first().map_or(0, |own| own.timestamp));
            if let Change::Put { timestamp: own @ None, clears, .. } = &mut effect.change {
                let is_ahead = is_ahead && !*clears;
                *own = Some(
                    now.max(if is_ahead { newest.saturating_add(1) } else { 0 }).min(i64::MAX - 1),
                );
                self.caveats.extend(is_ahead.then(|| format!(
                    "{} has a timestamp in the future, {}. The new value goes above it, and hides every ordinary write until then; deleting the column ends that",
                    effect.column, timestamp(newest)
                )));
            }
        }
    }

    /// Makes the draft expect the row as this plan found it.
    pub fn accept(&self, draft: &mut Draft) {
        let newest =
            |effect: &Effect| Some((effect.column.clone(), effect.before.first()?.value.clone()));
        for edit in draft.edits.iter_mut().filter(|_| self.unjournalled.is_empty()) {
            let values = self.effects_in(&edit.step.scope()).iter().filter_map(newest).collect();
            edit.seen = match edit.step {
                Step::Increment { .. } => Seen::default(),
                Step::Delete(_, Versions::All) | Step::Put { .. } => {
                    Seen { values, is_whole: true }
                }
                Step::Delete(..) => Seen { values, is_whole: false },
            };
        }
    }

    fn effects_in(&self, scope: &Scope) -> &[Effect] {
        let first = self.effects.partition_point(|Effect { column, .. }| match scope {
            Scope::Column(own) => column < own,
            Scope::Family(own) => column.family < *own,
            Scope::Row => false,
        });
        let rest = &self.effects[first..];
        &rest[..rest.partition_point(|own| scope.holds(&own.column.family, &own.column.qualifier))]
    }
}

impl<'a> Planner<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self { client, cells_left: MAX_CELLS, bytes_left: MAX_BYTES, checks_many: None }
    }

    fn make_room(&mut self, contents: &Contents) -> Result<(), Error> {
        let versions =
            contents.iter().flat_map(|(column, own)| own.iter().map(move |own| (column, own)));
        let bytes =
            versions.clone().map(|(column, own)| column.qualifier.len() + own.value.len()).sum();
        let left =
            self.cells_left.checked_sub(versions.count()).zip(self.bytes_left.checked_sub(bytes));
        (self.cells_left, self.bytes_left) = left.ok_or(Error::NoRoom)?;
        Ok(())
    }

    /// It has no condition yet: see [`Planner::guard`].
    pub async fn plan(&mut self, draft: &Draft) -> Result<Plan, Error> {
        // What the client would refuse is refused before anything is read.
        Plan::blind(draft)
            .mutations(0)
            .iter()
            .try_for_each(|own| self.client.check_mutation(own))?;
        let scopes: Vec<_> = draft.edits.iter().map(|edit| edit.step.scope()).collect();
        let Some(mut contents) =
            read(self.client, &draft.table, &draft.key, scopes.clone()).await?
        else {
            // The server would stamp a delete and a put alike, and the delete would win.
            let overlaps =
                (1..scopes.len()).any(|at| scopes[..at].iter().any(|own| own.covers(&scopes[at])));
            return if overlaps { Err(Error::NotAlone) } else { Ok(Plan::blind(draft)) };
        };
        self.make_room(&contents)?;
        let mut conflicts: Vec<_> =
            draft.edits.iter().flat_map(|edit| conflicts(edit, &contents)).collect();
        conflicts.sort_by(|a, b| a.column.cmp(&b.column));
        conflicts.dedup_by(|a, b| a.column == b.column);
        let (mut effects, mut caveats) = (Vec::new(), Vec::new());
        for (column, change) in changes(draft, &contents)? {
            let before = contents.remove(&column).unwrap_or_default();
            if matches!(change, Change::Increment(_))
                && before.first().is_some_and(|own| own.value.len() != 8)
            {
                return Err(Error::NotCounter(column.to_string()));
            }
            let name = (&column.family[..], &column.qualifier[..]);
            if before
                .iter()
                .any(|own| self.client.check_cell(&draft.key, name, 0, &own.value).is_err())
            {
                caveats.push(format!(
                    "{column} is larger than max_cell_size, which an undo will need raised"
                ));
            }
            effects.push(Effect { column, before, change });
        }
        Ok(Plan { effects, conflicts, caveats, ..Plan::of(draft) })
    }
}

/// `None` if it is more than a journal entry holds.
pub(super) async fn read(
    client: &Client,
    table: &TableName,
    key: &[u8],
    scopes: impl IntoIterator<Item = Scope>,
) -> client::Result<Option<Contents>> {
    let scan = Scan::new(KeyRange::only(key)).select(Scope::selection(scopes).versions(u32::MAX));
    let mut scanner = client.scan(table, scan.cache_blocks(false));
    let (mut contents, mut cells, mut bytes) = (Contents::new(), 0, 0);
    while let Some(reply) = scanner.next_reply().await? {
        for cell in reply.rows.iter().flat_map(Row::cells) {
            (cells, bytes) = (cells + 1, bytes + cell.qualifier.len() + cell.value.len());
            let version = Version { timestamp: cell.timestamp, value: cell.value.into() };
            contents.entry(Column::of(&cell)).or_default().push(version);
        }
        if cells > MAX_CELLS || bytes > MAX_BYTES {
            return Ok(None);
        }
    }
    Ok(Some(contents))
}

fn conflicts(Edit { step, seen, .. }: &Edit, contents: &Contents) -> Vec<Conflict> {
    let scope = step.scope();
    let present =
        contents.keys().filter(|own| seen.is_whole && scope.holds(&own.family, &own.qualifier));
    let columns: BTreeSet<_> = seen.values.keys().chain(present).collect();
    let conflict = |column: &Column| {
        let found = contents.get(column).and_then(|own| own.first()).map(|own| &own.value);
        let expected = seen.values.get(column);
        (found != expected).then(|| Conflict {
            column: column.clone(),
            expected: expected.cloned(),
            found: found.cloned(),
        })
    };
    columns.into_iter().filter_map(conflict).collect()
}

fn changes(draft: &Draft, contents: &Contents) -> Result<BTreeMap<Column, Change>, Error> {
    let mut changes = BTreeMap::new();
    for edit in &draft.edits {
        match edit.step.clone() {
            Step::Put { column, value, timestamp } => {
                let stored = contents.get(&column).map_or(0, Vec::len);
                // A put keeps all the older versions, or none.
                let clears = match changes.get(&column) {
                    Some(Change::Delete { timestamps, .. }) if timestamps.len() < stored => {
                        return Err(Error::PartlyDeleted(column));
                    }
                    Some(Change::Delete { .. } | Change::Put { clears: true, .. }) => true,
                    _ => false,
                };
                changes.insert(column, Change::Put { value, timestamp, clears });
            }
            Step::Increment { column, .. } if changes.contains_key(&column) => {
                return Err(Error::NotCounter(format!("once deleted, {column}")));
            }
            Step::Increment { column, by } => drop(changes.insert(column, Change::Increment(by))),
            Step::Delete(scope, which) => {
                let columns =
                    contents.iter().filter(|(own, _)| scope.holds(&own.family, &own.qualifier));
                for (column, versions) in columns {
                    let change = deletion(versions, which, changes.get(column));
                    changes.extend(change.map(|change| (column.clone(), change)));
                }
            }
        }
    }
    Ok(changes)
}

fn deletion(versions: &[Version], which: Versions, earlier: Option<&Change>) -> Option<Change> {
    let (deleted, took_older) = match earlier {
        Some(Change::Delete { timestamps, and_older }) => (&timestamps[..], *and_older),
        _ => (&[][..], false),
    };
    let is_named = |time: i64| match which {
        Versions::All => true,
        Versions::UpTo(last) => time <= last,
        Versions::At(only) => time == only,
        Versions::Newest => time == versions[0].timestamp,
    };
    let is_chosen = |time: &i64| is_named(*time) || deleted.contains(time);
    let times = versions.iter().map(|own| own.timestamp);
    let timestamps: Vec<_> = times.clone().filter(is_chosen).collect();
    // One marker for them all would also take a version between them that is to stay.
    let are_oldest = times.skip(versions.len() - timestamps.len()).eq(timestamps.iter().copied());
    let takes_older = took_older || matches!(which, Versions::All | Versions::UpTo(_));
    let and_older = takes_older && are_oldest;
    (!timestamps.is_empty()).then_some(Change::Delete { timestamps, and_older })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column() -> Column {
        Column::new(b"d", b"a")
    }

    fn versions() -> Vec<Version> {
        [30, 20, 10].map(|timestamp| Version { timestamp, value: vec![timestamp as u8] }).into()
    }

    fn draft(steps: &[Step]) -> Draft {
        let edit = |step: &Step| Edit { step: step.clone(), seen: Seen::default(), lens: None };
        let edits = steps.iter().map(edit).collect();
        Draft { table: "t".parse().unwrap(), key: b"k".into(), edits }
    }

    fn change(steps: &[Step]) -> Result<Change, Error> {
        let changes = changes(&draft(steps), &[(column(), versions())].into())?;
        Ok(changes[&column()].clone())
    }

    fn delete(which: Versions) -> Step {
        Step::Delete(Scope::Column(column()), which)
    }

    fn put() -> Step {
        Step::Put { column: column(), value: b"new".into(), timestamp: None }
    }

    #[test]
    fn a_put_clears_the_older_versions_only_if_all_were_deleted() {
        let clears = |steps: &[Step]| matches!(change(steps), Ok(Change::Put { clears: true, .. }));
        let whole_row = Step::Delete(Scope::Row, Versions::All);
        assert!(clears(&[whole_row.clone(), put()]) && clears(&[whole_row, put(), put()]));
        assert!(matches!(change(&[put()]), Ok(Change::Put { clears: false, .. })));
        for some in [Versions::Newest, Versions::At(20), Versions::UpTo(20)] {
            assert!(matches!(change(&[delete(some), put()]), Err(Error::PartlyDeleted(_))));
        }
    }

    #[test]
    fn two_deletes_of_a_column_take_what_each_names_and_no_more() {
        for (first, second, timestamps, and_older) in [
            (Versions::At(30), Versions::UpTo(10), vec![30, 10], false),
            (Versions::At(20), Versions::UpTo(10), vec![20, 10], true),
            (Versions::All, Versions::At(20), vec![30, 20, 10], true),
            (Versions::At(10), Versions::At(20), vec![20, 10], false),
        ] {
            let change = change(&[delete(first), delete(second)]).unwrap();
            assert_eq!(change, Change::Delete { timestamps, and_older });
        }
    }

    #[test]
    fn an_accepted_edit_expects_the_columns_of_its_own_scope() {
        let effect = |name: &str| Effect {
            column: name.parse().unwrap(),
            before: versions(),
            change: Change::Delete { timestamps: vec![30, 20, 10], and_older: true },
        };
        let scopes = [Scope::Row, Scope::Family(b"d".into()), Scope::Column(column())];
        let mut draft = draft(&scopes.map(|scope| Step::Delete(scope, Versions::All)));
        let effects = ["c:a", "d:", "d:a", "d:b", "e:a"].map(effect).into();
        Plan { effects, ..Plan::of(&draft) }.accept(&mut draft);
        let seen = |edit: &Edit| Vec::from_iter(edit.seen.values.keys().map(Column::to_string));
        let seen: Vec<_> = draft.edits.iter().map(|edit| seen(edit).join(" ")).collect();
        assert_eq!(seen, ["c:a d: d:a d:b e:a", "d: d:a d:b", "d:a"]);
    }
}
