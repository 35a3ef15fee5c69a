//! Sends many mutations in one call, each under a condition of its own. This needs HBase 2.4.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::BytesMut;

use super::atomic::require_no_exception;
use super::retry::Recovery;
use super::rpc::{CallOptions, Malformed, Priority};
use super::{Client, Condition, Mutation, RegionLocation, Result, TableName, pb};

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
        changes.iter().try_for_each(|(_, mutation)| self.check_mutation(mutation))?;
        let (mut verdicts, mut pending) =
            (vec![Some(false); changes.len()], Vec::from_iter(0..changes.len()));
        let mut retry = self.policy.start();
        loop {
            let (mut by_server, mut failure) = (BTreeMap::<_, Vec<_>>::new(), None);
            for index in std::mem::take(&mut pending) {
                let location = self.locate(table, changes[index].1.key()).await?;
                by_server.entry(location.server.clone()).or_default().push((index, location));
            }
            for rows in by_server.values().flat_map(|rows| rows.chunks(MAX_CALL_ROWS)) {
                let outcomes = self.call_with_conditions(changes, rows, retry.call_timeout()).await;
                for ((index, location), outcome) in rows.iter().zip(outcomes) {
                    match outcome.map_err(|error| self.handle_region_error(location, error)) {
                        Ok(is_applied) => {
                            verdicts[*index] = is_applied.then_some(true).or(verdicts[*index]);
                            retry.note_progress();
                        }
                        Err(error) if error.recovery() == Recovery::Fail => return Err(error),
                        Err(error) => {
                            verdicts[*index].take_if(|_| error.may_have_been_applied());
                            pending.push(*index);
                            failure = Some(error);
                        }
                    }
                }
            }
            match failure {
                Some(error) => retry.pause_after(error).await?,
                None => return Ok(verdicts),
            }
        }
    }

    /// Makes one attempt at rows of one server, and returns for each whether its condition held.
    async fn call_with_conditions(
        &self,
        changes: &[(Condition, Mutation)],
        rows: &[(usize, RegionLocation)],
        timeout: Duration,
    ) -> Vec<Result<bool>> {
        let Some((_, first)) = rows.first() else { return Vec::new() };
        let (mut request, mut cells) = (pb::MultiRequest::default(), BytesMut::new());
        for (index, location) in rows {
            let (condition, mutation) = &changes[*index];
            let message = mutation.to_wire(0, &mut cells);
            let action = pb::Action { index: Some(0), mutation: Some(message), get: None };
            request.region_action.push(pb::RegionAction {
                region: location.region.specifier(),
                atomic: None,
                action: vec![action],
                condition: Some(condition.to_wire(mutation.key())),
            });
        }
        let _only_call = self.wait_for_pace(first).await;
        let call = CallOptions::new(Priority::Normal, timeout).with_cells(cells.freeze());
        let reply = self.shared.pool.call(&first.server, &request, call).await;
        let verdict = |index: usize| {
            let results = &reply.as_ref().map_err(Clone::clone)?.message.region_action_result;
            let no_verdict = || Malformed("no verdict on a condition").sent_by(&first.server);
            let result = results.get(index).ok_or_else(no_verdict)?;
            require_no_exception(result, &first.server)?;
            result.processed.ok_or_else(no_verdict)
        };
        (0..rows.len()).map(verdict).collect()
    }
}
