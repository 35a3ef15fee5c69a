//! The condition under which a plan is written: that its cells are still as it found them.

use super::{Change, Effect, Plan, Planner};
use crate::client::filter::{Comparison, Node, Operator, Part, RowTest};
use crate::client::{Condition, Feature, Filter};

/// The server tests each cell against each of them while it holds the row's lock.
const MAX_GUARDED: usize = 100;

impl Planner<'_> {
    pub async fn guard(&mut self, mut plan: Plan) -> Plan {
        // An increment is meant to add to whatever is there.
        let is_guarded = |effect: &&Effect| !matches!(effect.change, Change::Increment(_));
        let mut guarded: Vec<_> = plan.effects.iter().filter(is_guarded).collect();
        guarded.sort_by_key(|effect| {
            (effect.before.is_empty(), matches!(effect.change, Change::Delete { .. }))
        });
        let (checked, why) = match guarded.first() {
            None => return plan,
            Some(first) if guarded.len() == 1 || first.before.is_empty() => {
                (1, "HBase can check only one missing cell")
            }
            _ if !self.checks_many().await => (1, "This server can check only one cell"),
            _ => (MAX_GUARDED, "Only 100 cells are checked"),
        };
        let caveat = format!("{why} as it writes; the others are read again just before");
        plan.needs_recheck = guarded.len() > checked;
        plan.caveats.extend(plan.needs_recheck.then_some(caveat));
        guarded.truncate(checked);
        plan.require(condition(&guarded));
        plan
    }

    async fn checks_many(&mut self) -> bool {
        if self.checks_many.is_none() {
            self.checks_many = Some(self.client.has(Feature::FILTER_CONDITION).await == Some(true));
        }
        self.checks_many == Some(true)
    }
}

fn condition(effects: &[&Effect]) -> Condition {
    if let [Effect { column, before, .. }] = effects {
        return match before.first() {
            Some(newest) => Condition::equals(&column.family, &column.qualifier, &newest.value),
            None => Condition::absent(&column.family, &column.qualifier),
        };
    }
    let is_named = |effect: &&Effect| {
        Node::Compare(
            Part::Qualifier,
            Comparison::binary(Operator::Equal, &effect.column.qualifier),
        )
    };
    let test = |Effect { column, before, .. }: &&Effect| {
        let column = (column.family.clone(), column.qualifier.clone());
        Node::SingleColumnValue(match before.first() {
            Some(newest) => RowTest::holds(column, &newest.value),
            // No value is less than nothing.
            None => RowTest {
                column,
                comparison: Comparison::binary(Operator::Less, b""),
                drops_if_missing: false,
                newest_only: true,
            },
        })
    };
    // The names come first, so that the server does not gather the rest of a wide row.
    let names = Node::Any(effects.iter().map(is_named).collect());
    Condition::matches(Filter(Node::All(
        [names].into_iter().chain(effects.iter().map(test)).collect(),
    )))
}
