//! Atomic changes to one row, with or without a condition.

use bytes::{Bytes, BytesMut};

use super::filter::{ColumnName, Comparison, FilterNode, Operator, SingleColumnTest};
use super::locate::{PRIMARY, RegionTarget};
use super::mutation::new_nonce;
use super::rpc::{CallOptions, Malformed, Priority, Reply};
use super::{
    Client, Error, Feature, Filter, Mutation, Result, Row, Selection, ServerAddress,
    ServerException, TableName, pb,
};

/// What must be true of a row for [`Client::apply`] to change it.
#[derive(Debug, Clone)]
pub struct Condition(ConditionKind);

#[derive(Debug, Clone)]
enum ConditionKind {
    Equals(ColumnName, Vec<u8>),
    Absent(ColumnName),
    Matches(FilterNode),
}

/// What [`Client::apply`] did when its condition was met.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Applied {
    /// The new values of any increments and appends.
    pub row: Option<Row>,
}

impl Condition {
    /// Requires that the column's newest version is exactly `value`.
    ///
    /// Before HBase 2.4 the server cannot tell an empty value from a missing column. So for an
    /// empty `value` the client reads the column first, and does not notice a delete between that
    /// read and the write.
    pub fn equals(family: &[u8], qualifier: &[u8], value: &[u8]) -> Self {
        Self(ConditionKind::Equals((family.into(), qualifier.into()), value.into()))
    }

    /// Requires that the row does not have the column.
    ///
    /// The server cannot tell an empty value from a missing column. So the client reads the column
    /// first, and does not notice an empty value written between that read and the write.
    pub fn absent(family: &[u8], qualifier: &[u8]) -> Self {
        Self(ConditionKind::Absent((family.into(), qualifier.into())))
    }

    /// Requires that some cell of the row passes the filter. This needs HBase 2.4.
    pub fn matches(filter: Filter) -> Self {
        Self(ConditionKind::Matches(filter.0))
    }

    pub(super) fn to_wire(&self, key: &[u8]) -> pb::Condition {
        let row = Bytes::copy_from_slice(key);
        let ((family, qualifier), value) = match &self.0 {
            ConditionKind::Matches(node) => {
                return pb::Condition { row, filter: Some(node.to_wire()), ..Default::default() };
            }
            ConditionKind::Equals(column, value) => (column.clone(), &value[..]),
            ConditionKind::Absent(column) => (column.clone(), &[][..]),
        };
        let (compare_type, comparator) = Comparison::binary(Operator::Equal, value).to_wire();
        pb::Condition {
            row,
            family: Some(family.into()),
            qualifier: Some(qualifier.into()),
            compare_type: Some(compare_type),
            comparator: Some(comparator),
            filter: None,
        }
    }
}

impl Client {
    /// Applies all of one row's mutations or none of them, and only if `condition` holds at that
    /// moment. Returns `None` if it did not hold. If the reply is lost, the result is
    /// [`Error::OutcomeUnknown`]: a retry could find the condition broken by the first attempt.
    ///
    /// The server gives them all one timestamp, so a delete also hides a put within its scope.
    ///
    /// ```no_run
    /// use spyhop::client::{Client, Condition, Put, TableName};
    ///
    /// # async fn example(client: Client, orders: TableName) -> spyhop::client::Result<()> {
    /// let is_open = Condition::equals(b"d", b"state", b"open");
    /// let pay = Put::new(b"order-7").cell(b"d", b"state", b"paid");
    /// if client.apply(&orders, Some(&is_open), &[pay.into()]).await?.is_none() {
    ///     println!("the order was not open");
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub async fn apply(
        &self,
        table: &TableName,
        condition: Option<&Condition>,
        mutations: &[Mutation],
    ) -> Result<Option<Applied>> {
        self.shared.guard.check(table)?;
        let key = mutations
            .first()
            .map(Mutation::key)
            .filter(|&key| mutations.iter().all(|other| other.key() == key));
        let key = key.ok_or(Error::Invalid("atomic mutations must all be of one row".into()))?;
        mutations.iter().try_for_each(|mutation| self.check_mutation(mutation))?;
        if mutations.iter().any(Mutation::returns_values) {
            self.require(Feature::ATOMIC_INCREMENT).await?;
        }
        let condition = match condition {
            Some(wanted) => match self.condition_to_send(table, key, wanted).await? {
                None => return Ok(None),
                condition_to_send => condition_to_send,
            },
            None => None,
        };
        let condition = condition.as_ref();
        let attempt = |timeout| async move {
            let location =
                self.locate_once(table, RegionTarget::Containing(key), PRIMARY, timeout).await?;
            let (nonce, mut cells) = (new_nonce(), BytesMut::new());
            let action = (0..).zip(mutations).map(|(index, mutation)| pb::Action {
                index: Some(index),
                mutation: Some(mutation.to_wire(nonce, &mut cells)),
                get: None,
            });
            let region = location.region.specifier();
            // A condition can go in the region's action (from HBase 2.4) or in the request. Only
            // the first returns new values. An older server would ignore it in the action, but such
            // a server also refuses an atomic increment or append.
            let wire = condition.map(|condition| condition.to_wire(key));
            let has_values = mutations.iter().any(Mutation::returns_values);
            let (in_region_action, in_request) =
                if has_values { (wire, None) } else { (None, wire) };
            let request = pb::MultiRequest {
                region_action: vec![pb::RegionAction {
                    region,
                    atomic: Some(true),
                    action: action.collect(),
                    condition: in_region_action,
                }],
                nonce_group: Some(self.shared.nonce_group),
                condition: in_request,
            };
            let call = CallOptions::new(Priority::Normal, timeout).with_cells(cells.freeze());
            let reply = self.shared.pool.call(&location.server, &request, call).await;
            reply
                .and_then(|reply| read_reply(reply, condition.is_some(), &location.server))
                .map_err(|error| self.handle_region_error(&location, error).into_write_error())
        };
        self.policy.for_writes().run(attempt).await
    }

    /// Returns the condition to send to the server, or `None` if a read has already shown that
    /// `wanted` does not hold. The read is needed because HBase's comparison cannot tell an empty
    /// value from a missing column.
    async fn condition_to_send(
        &self,
        table: &TableName,
        key: &[u8],
        wanted: &Condition,
    ) -> Result<Option<Condition>> {
        let ((family, qualifier), must_exist) = match &wanted.0 {
            ConditionKind::Equals(column, value) if value.is_empty() => {
                if self.supports(Feature::FILTER_CONDITION).await != Some(false) {
                    let test = FilterNode::SingleColumnValue(SingleColumnTest::equals(
                        column.clone(),
                        value,
                    ));
                    return Ok(Some(Condition(ConditionKind::Matches(test))));
                }
                (column, true)
            }
            ConditionKind::Absent(column) => (column, false),
            ConditionKind::Equals(..) => return Ok(Some(wanted.clone())),
            ConditionKind::Matches(_) => {
                return self
                    .require(Feature::FILTER_CONDITION)
                    .await
                    .map(|()| Some(wanted.clone()));
            }
        };
        let exists = self.exists(table, key, &Selection::new().column(family, qualifier)).await?;
        Ok((exists == must_exist).then(|| wanted.clone()))
    }
}

pub(super) fn require_no_exception(
    result: &pb::RegionActionResult,
    server: &ServerAddress,
) -> Result<()> {
    let of_actions =
        result.result_or_exception.iter().filter_map(|entry| entry.exception.as_deref());
    let first = result.exception.iter().chain(of_actions).next();
    first.map_or(Ok(()), |exception| Err(ServerException::from_pair(server, exception).into()))
}

fn read_reply(
    mut reply: Reply<pb::MultiResponse>,
    is_conditional: bool,
    server: &ServerAddress,
) -> Result<Option<Applied>> {
    let malformed = |cause| Malformed(cause).sent_by(server);
    let result =
        reply.message.region_action_result.first().ok_or(malformed("no result for a region"))?;
    require_no_exception(result, server)?;
    let first = result.result_or_exception.first().and_then(|entry| entry.result.as_ref());
    let row = first.map(|result| Row::from_wire(result, &mut reply.cells)).transpose();
    let row = row.map_err(|Malformed(cause)| malformed(cause))?.flatten();
    match result.processed.or(reply.message.processed) {
        None if is_conditional => Err(malformed("no verdict on a condition")),
        Some(false) if is_conditional => Ok(None),
        _ => Ok(Some(Applied { row })),
    }
}
