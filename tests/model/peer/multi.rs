//! The Multi call: gets and mutations for several regions, run as a region server runs them.

use bytes::Bytes;
use prost::Message;
use tokio::time::Instant;

use super::connection::Call;
use super::wire::{Cell, Exception, LATEST_TIMESTAMP};
use super::{Fault, State};
use crate::pb;
use crate::pb::mutation_proto::MutationType;

/// A put with a longer value is refused.
pub const MAX_VALUE_LEN: usize = 40;
/// A put to this family is refused.
pub const FORBIDDEN_FAMILY: &[u8] = b"x";

/// A cell of a mutation that the cluster applied.
#[derive(Debug, Clone)]
pub struct AppliedCell {
    pub row: Bytes,
    pub qualifier: Bytes,
    pub value: Bytes,
    pub applied_at: Instant,
}

/// A Multi call that was answered, kept for checking how many were in flight at once.
pub struct MultiCall {
    pub server: usize,
    pub regions: Vec<Bytes>,
    pub in_flight: std::ops::Range<Instant>,
}

/// A get or a mutation, with its cells.
struct Action {
    request: pb::Action,
    cells: Vec<Cell>,
}

impl Action {
    /// Takes the action's cells off the call's cell block, or out of its message.
    fn read(request: pb::Action, cell_block: &mut Bytes) -> Self {
        let mutation = request.mutation.clone().unwrap_or_default();
        let count = mutation.associated_cell_count();
        let mut cells: Vec<_> = (0..count).map(|_| Cell::decode(cell_block)).collect();
        for column in mutation.column_value {
            cells.extend(column.qualifier_value.into_iter().map(|cell| Cell {
                row: mutation.row.clone().unwrap(),
                family: column.family.clone(),
                qualifier: cell.qualifier.unwrap(),
                timestamp: cell.timestamp.unwrap().cast_signed(),
                value: cell.value.unwrap(),
            }));
        }
        let action = Self { request, cells };
        let is_safe = count == 0 || action.is_put_or_delete();
        assert!(is_safe, "HBase would answer this increment or append from freed memory");
        action
    }

    fn key(&self) -> &[u8] {
        match (&self.request.get, &self.request.mutation) {
            (Some(get), _) => &get.row,
            (_, mutation) => mutation.as_ref().unwrap().row(),
        }
    }

    fn is_put_or_delete(&self) -> bool {
        let kind = self.request.mutation.as_ref().map(pb::MutationProto::mutate_type);
        matches!(kind, Some(MutationType::Put | MutationType::Delete))
    }
}

/// The cells that an action returns, or why it failed.
type Outcome = Result<Vec<Cell>, Exception>;

impl State {
    pub(super) fn multi(
        &mut self,
        call: &mut Call,
        mut body: Bytes,
    ) -> Result<pb::MultiResponse, Exception> {
        let request = pb::MultiRequest::decode_length_delimited(&mut body).unwrap();
        let nonce_group = request.nonce_group();
        let action_count: usize = request.region_action.iter().map(|part| part.action.len()).sum();
        if action_count > self.max_batch_len {
            self.faults.record(Fault::BatchTooLarge);
            let message = "Rejecting large batch operation for current batch";
            return Err(Exception::new("DoNotRetryIOException", message));
        }
        let (mut response, mut regions) = (pb::MultiResponse::default(), Vec::new());
        for pb::RegionAction { region, action, condition, .. } in request.region_action {
            let actions: Vec<_> =
                action.into_iter().map(|request| Action::read(request, &mut body)).collect();
            let mut result = pb::RegionActionResult::default();
            match self.admit(call.server, &region.value, &actions) {
                Ok(()) => {
                    result.processed = condition.map(|condition| self.holds(&condition));
                    if result.processed != Some(false) {
                        result.result_or_exception = self.run(call, nonce_group, &actions);
                    }
                }
                Err(exception) => result.exception = Some(exception.to_pair()),
            }
            response.region_action_result.push(result);
            regions.push(region.value);
        }
        assert!(body.is_empty(), "the call has cells that belong to no mutation");
        if let Some(reply_at) = call.reply_at {
            let in_flight = Instant::now()..reply_at;
            self.multi_calls.push(MultiCall { server: call.server, regions, in_flight });
        }
        Ok(response)
    }

    /// Tests the only condition that the peer knows: the row has cells, all with listed timestamps.
    fn holds(&self, condition: &pb::Condition) -> bool {
        let list =
            pb::FilterList::decode(condition.filter.as_ref().unwrap().serialized_filter()).unwrap();
        let skip = pb::SkipFilter::decode(list.filters[0].serialized_filter()).unwrap();
        let listed =
            pb::TimestampsFilter::decode(skip.filter.serialized_filter()).unwrap().timestamps;
        let row = self.rows.get(&condition.row).filter(|row| !row.is_empty());
        row.is_some_and(|row| row.values().all(|cell| listed.contains(&cell.timestamp)))
    }

    /// Makes the checks that refuse all of a region's actions at once.
    fn admit(&mut self, server: usize, region: &[u8], actions: &[Action]) -> Result<(), Exception> {
        let region = self.regions.served_by(server, region)?;
        assert!(actions.iter().all(|action| region.contains(action.key())), "wrong region");
        if actions.len() > self.quota {
            self.faults.record(Fault::QuotaExceeded);
            let message = "number of requests exceeded - wait 10ms";
            return Err(Exception::new("quotas.RpcThrottlingException", message));
        }
        Ok(())
    }

    /// Runs one region's actions. As in HBase, neighbouring puts and deletes succeed or fail
    /// together, and each increment or append stands alone.
    fn run(
        &mut self,
        call: &mut Call,
        nonce_group: u64,
        actions: &[Action],
    ) -> Vec<pb::ResultOrException> {
        let mut outcomes = Vec::new();
        let mut is_reply_full = false;
        for group in actions.chunk_by(|a, b| a.is_put_or_delete() && b.is_put_or_delete()) {
            if let Some(get) = &group[0].request.get {
                is_reply_full |= self.faults.inject(&[Fault::ResultTooLarge]).is_some();
                let refusal = Exception::new("MultiActionResultTooLarge", "Max size exceeded");
                outcomes
                    .push((&group[0], if is_reply_full { Err(refusal) } else { self.get(get) }));
                continue;
            }
            let checked = self.check_writes(call, group);
            for action in group {
                let outcome =
                    checked.clone().map(|()| self.apply(call.server, nonce_group, action));
                outcomes.push((action, outcome));
            }
        }
        // HBase does not answer in the order of the request either.
        self.rng.shuffle(&mut outcomes);
        let to_entry = |(action, outcome): (&Action, Outcome)| {
            let exception = outcome.as_ref().err().map(|exception| Box::new(exception.to_pair()));
            let result = outcome.ok().map(|cells| {
                cells.iter().for_each(|cell| cell.encode(&mut call.cells));
                pb::Result { associated_cell_count: Some(cells.len() as i32), ..Default::default() }
            });
            pb::ResultOrException { index: action.request.index, result, exception }
        };
        outcomes.into_iter().map(to_entry).collect()
    }

    fn get(&self, get: &pb::Get) -> Outcome {
        let qualifiers: Vec<_> = get.column.iter().flat_map(|column| &column.qualifier).collect();
        let is_wanted =
            |cell: &&Cell| qualifiers.is_empty() || qualifiers.contains(&&cell.qualifier);
        let cells = self.rows.get(&get.row).into_iter().flat_map(|columns| columns.values());
        Ok(cells.filter(is_wanted).cloned().collect())
    }

    fn check_writes(&mut self, call: &mut Call, group: &[Action]) -> Result<(), Exception> {
        let cells = || group.iter().flat_map(|action| &action.cells);
        if let Some(cell) = cells().find(|cell| cell.value.len() > MAX_VALUE_LEN) {
            self.faults.record(Fault::OversizedCell);
            let (row, size) = (cell.row.escape_ascii(), cell.value.len());
            let message = format!("Cell[{row}] with size {size} exceeds limit of {MAX_VALUE_LEN}");
            return Err(Exception::new("DoNotRetryIOException", &message));
        }
        if cells().any(|cell| cell.family == FORBIDDEN_FAMILY) {
            self.faults.record(Fault::AccessDenied);
            let message = "Insufficient permissions (user=ann, scope=default:t, action=WRITE)";
            return Err(Exception::new("security.AccessDeniedException", message));
        }
        // If a server refuses one append, applies the next and the reply is lost, no client can
        // learn their order. So this fault is injected only where the reply is sure to arrive.
        if call.reply_at.is_some() && self.faults.inject(&[Fault::RegionTooBusy]).is_some() {
            call.reply_at = Some(Instant::now());
            return Err(Exception::new("RegionTooBusyException", "Over memstore limit"));
        }
        Ok(())
    }

    /// Applies a mutation, unless this server has seen its nonce. Returns the cells to reply with.
    fn apply(&mut self, server: usize, nonce_group: u64, action: &Action) -> Vec<Cell> {
        let mutation = action.request.mutation.as_ref().unwrap();
        let nonces = &mut self.servers[server].nonces;
        if mutation.nonce() == 0 || nonces.insert((nonce_group, mutation.nonce())) {
            for mut cell in action.cells.iter().cloned() {
                let Cell { row, qualifier, value, .. } = cell.clone();
                self.applied.push(AppliedCell {
                    row,
                    qualifier,
                    value,
                    applied_at: Instant::now(),
                });
                if cell.timestamp == LATEST_TIMESTAMP {
                    cell.timestamp = self.call_count as i64;
                }
                match mutation.mutate_type() {
                    MutationType::Put => self.store(cell),
                    MutationType::Delete => self.delete_up_to(&cell),
                    _ => {}
                }
            }
        }
        if action.is_put_or_delete() { Vec::new() } else { action.cells.clone() }
    }
}
