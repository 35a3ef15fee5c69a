//! Sends many mutations in one call, each under a condition of its own. This needs HBase 2.4.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::rpc::{CallOptions, Priority};
use super::{Client, Condition, Error, Mutation, RegionLocation, Result, TableName, pb};

/// A server syncs its log for each row, so a longer call would hold a handler for long.
const MAX_CALL_ROWS: usize = 100;

impl Client {
    /// Applies each mutation if its condition holds, and returns whether it did, or `None` if a
    /// reply was lost. The mutations must be safe to apply twice, and the cluster must be known to
    /// have `Feature::FILTER_CONDITION`: an older server would ignore the conditions.
    pub(crate) async fn apply_each_if(
        &self,
        table: &TableName,
        changes: &[(Condition, Mutation)],
    ) -> Result<Vec<Option<bool>>> {
        self.shared.guard.check(table)?;
        let mut by_server = BTreeMap::<_, Vec<_>>::new();
        for (index, (_, mutation)) in changes.iter().enumerate() {
            self.check_mutation(mutation)?;
            let location = self.locate(table, mutation.key()).await?;
            by_server.entry(location.server.clone()).or_default().push((index, location));
        }
        let mut verdicts = vec![None; changes.len()];
        for rows in by_server.values().flat_map(|rows| rows.chunks(MAX_CALL_ROWS)) {
            let mut results = self.call_with_conditions(changes, rows).await.into_iter();
            for (index, _) in rows {
                let result = results.next().filter(|result| {
                    result.exception.is_none()
                        && result.result_or_exception.iter().all(|entry| entry.exception.is_none())
                });
                verdicts[*index] = match result.and_then(|result| result.processed) {
                    Some(verdict) => Some(verdict),
                    None => self.apply_alone(table, &changes[*index]).await?,
                };
            }
        }
        Ok(verdicts)
    }

    /// Makes one attempt, and returns no results if the call fails.
    async fn call_with_conditions(
        &self,
        changes: &[(Condition, Mutation)],
        rows: &[(usize, RegionLocation)],
    ) -> Vec<pb::RegionActionResult> {
        let Some((_, first)) = rows.first() else { return Vec::new() };
        let (mut request, mut cells) = (pb::MultiRequest::default(), Vec::new());
        for (index, location) in rows {
            let (condition, mutation) = &changes[*index];
            cells.extend_from_slice(mutation.cells());
            let action =
                pb::Action { index: Some(0), mutation: Some(mutation.to_wire(0)), get: None };
            request.region_action.push(pb::RegionAction {
                region: location.region.specifier(),
                atomic: None,
                action: vec![action],
                condition: Some(condition.to_wire(mutation.key())),
            });
        }
        let _only_call = self.wait_for_pace(first).await;
        let call = CallOptions::new(Priority::Normal, self.policy.start().call_timeout());
        let reply =
            self.call_region_once(first, &request, call.with_cells(Bytes::from(cells))).await;
        reply.map(|reply| reply.message.region_action_result).unwrap_or_default()
    }

    /// Sends one row again, with retries. The first attempt may be what broke its condition.
    async fn apply_alone(
        &self,
        table: &TableName,
        (condition, mutation): &(Condition, Mutation),
    ) -> Result<Option<bool>> {
        match self.apply(table, Some(condition), std::slice::from_ref(mutation)).await {
            Ok(applied) => Ok(applied.map(|_| true)),
            Err(Error::OutcomeUnknown(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
