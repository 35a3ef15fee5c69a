//! Writes A's values to B, and says for each difference whether B shows them afterwards.

use super::{Comparison, Difference};
use crate::bulk::TableWriter;
use crate::bulk::columns::{RowColumn, read_columns};
use crate::bulk::writer::all_versions;
use crate::edit::ColumnEffect;
use crate::transfer::pipeline::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RepairOutcome {
    Repaired,
    /// Only B has the column, and `--delete` was not given.
    Kept,
    NewerCell,
    Hidden,
    OtherVersions,
}

impl RepairOutcome {
    /// Returns the word that commands print. Scripts depend on it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Repaired => "repaired",
            Self::Kept => "kept",
            Self::NewerCell => "newer_cell",
            Self::Hidden => "hidden",
            Self::OtherVersions => "other_versions",
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Repaired => "repaired",
            Self::Kept => "kept, since only --delete removes what B alone has",
            Self::NewerCell => "a newer cell in B prevents the repair",
            Self::Hidden => {
                "B's TTL prevents the repair, or a newer delete marker until a major compaction"
            }
            Self::OtherVersions => "the newest value agrees, but B keeps other older versions",
        }
    }
}

pub struct Repairer<'a> {
    pub target: &'a TableWriter,
    /// Whether the columns that only B has are deleted.
    pub deletes: bool,
}

impl Repairer<'_> {
    /// Gives every difference an outcome. A's timestamps are kept, so a newer write to B always wins.
    pub(super) async fn repair(
        &self,
        differences: &mut [Difference],
        comparison: &Comparison,
    ) -> Result<(), Error> {
        let place = |Difference { key, column, .. }: &Difference| RowColumn {
            key: key.clone(),
            column: column.clone(),
        };
        let places = Vec::from_iter(differences.iter().map(place));
        let stored =
            read_columns(self.target.pair(), &Vec::from_iter(&places), &all_versions()).await?;
        let (mut changes, mut written) = (Vec::new(), Vec::new());
        for ((difference, RowColumn { key, column }), before) in
            differences.iter_mut().zip(places).zip(stored)
        {
            let effect = match (difference.a.first(), before.first()) {
                (None, _) if !self.deletes => Err(RepairOutcome::Kept),
                (None, None) => Err(RepairOutcome::Repaired),
                (None, newest) if newest == difference.b.first() => {
                    Ok(ColumnEffect::deleting(column, before))
                }
                (Some(wanted), newest)
                    if newest.is_none_or(|newest| newest.timestamp <= wanted.timestamp) =>
                {
                    Ok(ColumnEffect::storing(column, before, difference.a.clone()))
                }
                _ => Err(RepairOutcome::NewerCell),
            };
            match effect {
                Ok(effect) => {
                    changes.push((key, effect));
                    written.push(difference);
                }
                Err(outcome) => difference.repair = Some(outcome),
            }
        }
        for (difference, shown) in
            written.into_iter().zip(self.target.change_columns(changes).await?)
        {
            difference.repair = Some(match (difference.a.first(), shown.first()) {
                _ if comparison.finds_same(&difference.a, &shown) => RepairOutcome::Repaired,
                (wanted, newest) if wanted == newest => RepairOutcome::OtherVersions,
                (wanted, Some(newest))
                    if wanted.is_none_or(|wanted| newest.timestamp >= wanted.timestamp) =>
                {
                    RepairOutcome::NewerCell
                }
                _ => RepairOutcome::Hidden,
            });
        }
        Ok(())
    }
}
