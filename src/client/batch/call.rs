//! One Multi call: builds the request, and matches the reply to the actions.

use std::time::Duration;

use bytes::{Bytes, BytesMut};

use super::round::RegionActions;
use super::{Action, ActionResult, Batch, Failure};
use crate::client::locate::PRIMARY;
use crate::client::rpc::{CallOptions, Malformed, Priority, Reply};
use crate::client::{Result, Row, ServerException, pb};

impl Batch<'_> {
    /// Sends the parts, which are all for one server, in one call. Records the successes and
    /// returns each part's failures.
    pub(super) async fn call(
        &self,
        parts: &[RegionActions],
        timeout: Duration,
    ) -> Vec<Vec<Failure>> {
        let server = &parts[0].location.server;
        let _only_call = self.client.wait_for_pace(&parts[0].location).await;
        let (request, cells) = self.build_request(parts);
        let call = CallOptions::new(Priority::for_table(self.table), timeout).with_cells(cells);
        let reply = self.client.shared.pool.call(server, &request, call).await;
        let outcomes = reply.and_then(|reply| {
            self.parse_reply(reply, parts).map_err(|malformed| malformed.sent_by(server))
        });
        let outcomes = outcomes.unwrap_or_else(|error| {
            parts
                .iter()
                .map(|part| part.positions.iter().map(|_| Err(error.clone())).collect())
                .collect()
        });
        let record_outcomes = |(part, outcomes): (&RegionActions, Vec<Result<ActionResult>>)| {
            let mut failures = Vec::new();
            for (&position, outcome) in part.positions.iter().zip(outcomes) {
                match outcome {
                    Ok(answer) => self.set_outcome(position, Ok(answer)),
                    Err(error) => {
                        let error = self.client.handle_region_error(&part.location, error);
                        failures.push(Failure { position, error, sent_to: Some(server.clone()) });
                    }
                }
            }
            failures
        };
        parts.iter().zip(outcomes).map(record_outcomes).collect()
    }

    fn build_request(&self, parts: &[RegionActions]) -> (pb::MultiRequest, Bytes) {
        let positions = parts.iter().flat_map(|part| &part.positions);
        let actions = positions.map(|&position| self.actions[position]);
        let in_cell_block = actions.filter(|action| !action.returns_values());
        let mut cells = BytesMut::with_capacity(in_cell_block.map(Action::byte_len).sum());
        let region_action = parts.iter().map(|part| {
            let action = (0..).zip(&part.positions).map(|(index, &position)| {
                let (mutation, get) = match self.actions[position] {
                    Action::Get(key, get) => (
                        None,
                        Some(Box::new(pb::Get { row: Bytes::copy_from_slice(key), ..get.clone() })),
                    ),
                    Action::Write(mutation) => {
                        let nonce = self.first_nonce.wrapping_add(position as u64 * 2);
                        (Some(mutation.to_wire(nonce, &mut cells)), None)
                    }
                };
                pb::Action { index: Some(index), mutation, get }
            });
            pb::RegionAction {
                region: part.location.region.specifier(),
                action: action.collect(),
                ..Default::default()
            }
        });
        let nonce_group = Some(self.client.shared.nonce_group);
        let request = pb::MultiRequest {
            region_action: region_action.collect(),
            nonce_group,
            condition: None,
        };
        (request, cells.freeze())
    }

    fn parse_reply(
        &self,
        mut reply: Reply<pb::MultiResponse>,
        parts: &[RegionActions],
    ) -> Result<Vec<Vec<Result<ActionResult>>>, Malformed> {
        let results = &reply.message.region_action_result;
        if results.len() != parts.len() {
            return Err(Malformed("results for a different number of regions"));
        }
        let outcomes = parts
            .iter()
            .zip(results)
            .map(|(part, result)| self.parse_region_result(part, result, &mut reply.cells));
        let outcomes = outcomes.collect::<Result<_, _>>()?;
        if reply.cells.is_empty() {
            Ok(outcomes)
        } else {
            Err(Malformed("more cells than it announced"))
        }
    }

    /// Returns the outcomes of one region's actions. The reply lists them in any order, and the
    /// cell block follows the reply's order.
    fn parse_region_result(
        &self,
        part: &RegionActions,
        result: &pb::RegionActionResult,
        cells: &mut Bytes,
    ) -> Result<Vec<Result<ActionResult>>, Malformed> {
        let server = &part.location.server;
        let to_exception = |pair| ServerException::from_pair(server, pair);
        let is_stale = part.location.region.replica_id() != PRIMARY;
        let mut outcomes: Vec<_> = part.positions.iter().map(|_| None).collect();
        for entry in &result.result_or_exception {
            let index = entry.index() as usize;
            let Some(outcome @ None) = outcomes.get_mut(index) else {
                return Err(Malformed("a result for no action, or two for one"));
            };
            let mut row = entry
                .result
                .as_ref()
                .map(|result| Row::from_wire(result, cells))
                .transpose()?
                .flatten();
            let action = self.actions[part.positions[index]];
            if row.as_ref().is_some_and(|row| row.key() != action.key()) {
                return Err(Malformed("another row than the one asked for"));
            }
            row.iter_mut().for_each(|row| row.stale = is_stale);
            let exists = entry.result.as_ref().is_some_and(pb::Result::exists);
            *outcome = Some(match &entry.exception {
                Some(pair) => Err(to_exception(pair).into()),
                None if row.is_none() && action.returns_values() => {
                    return Err(Malformed("no new value"));
                }
                None => Ok(ActionResult { row, exists, is_stale }),
            });
        }
        let region_exception = result.exception.as_ref().map(to_exception);
        let or_region_exception =
            |outcome: Option<_>| outcome.or_else(|| Some(Err(region_exception.clone()?.into())));
        outcomes
            .into_iter()
            .map(or_region_exception)
            .collect::<Option<_>>()
            .ok_or(Malformed("no result for an action"))
    }
}
