//! Several mutations of one row as one, with or without a condition.

use bytes::Bytes;

use super::filter::{ColumnName, Comparison, Node, Operator, RowTest};
use super::locate::{PRIMARY, Seek};
use super::mutation::new_nonce;
use super::rpc::{Call, Malformed, Priority, Reply};
use super::{
    Client, Error, Feature, Filter, Mutation, Result, Row, Selection, ServerAddress,
    ServerException, TableName, pb,
};

/// What must be true of a row for [`Client::apply`] to change it.
#[derive(Debug, Clone)]
pub struct Condition(Test);

#[derive(Debug, Clone)]
enum Test {
    Equals(ColumnName, Vec<u8>),
    Absent(ColumnName),
    Matches(Node),
}

/// What [`Client::apply`] did when its condition was met.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Applied {
    /// The new values of any increments and appends.
    pub row: Option<Row>,
}

impl Condition {
    /// The column's newest version holds exactly `value`. Before HBase 2.4 an empty value is told
    /// from none by a read beforehand, so a delete in between would be overlooked.
    pub fn equals(family: &[u8], qualifier: &[u8], value: &[u8]) -> Self {
        Self(Test::Equals((family.into(), qualifier.into()), value.into()))
    }

    /// The row lacks the column. HBase cannot tell an empty value from none, so that is checked
    /// by a read beforehand: an empty value written in between would be overlooked.
    pub fn absent(family: &[u8], qualifier: &[u8]) -> Self {
        Self(Test::Absent((family.into(), qualifier.into())))
    }

    /// Some cell of the row passes the filter. It needs HBase 2.4.
    pub fn matches(filter: Filter) -> Self {
        Self(Test::Matches(filter.0))
    }

    fn to_wire(&self, key: &[u8]) -> pb::Condition {
        let row = Bytes::copy_from_slice(key);
        let ((family, qualifier), value) = match &self.0 {
            Test::Matches(node) => {
                return pb::Condition { row, filter: Some(node.to_wire()), ..Default::default() };
            }
            Test::Equals(column, value) => (column.clone(), &value[..]),
            Test::Absent(column) => (column.clone(), &[][..]),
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
    /// Applies all of one row's mutations or none, and only if `condition` holds at that moment.
    /// `None` means that it did not. If the reply is lost the outcome is unknown, since a retry
    /// could fail on its own first attempt.
    ///
    /// The server gives them all one timestamp, so a delete also hides a put within its scope.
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
            Some(wanted) => match self.sendable(table, key, wanted).await? {
                None => return Ok(None),
                sendable => sendable,
            },
            None => None,
        };
        let condition = condition.as_ref();
        let cells =
            &Bytes::from(mutations.iter().flat_map(Mutation::cells).copied().collect::<Vec<_>>());
        let attempt = |timeout| async move {
            let location = self.try_locate(table, Seek::Holding(key), PRIMARY, timeout).await?;
            let nonce = new_nonce();
            let action = (0..).zip(mutations).map(|(index, mutation)| pb::Action {
                index: Some(index),
                mutation: Some(mutation.to_wire(nonce)),
                get: None,
            });
            let region = location.region.specifier();
            // Only the newer place for a condition brings new values back. A server too old to
            // know it would ignore it, but also refuses an atomic increment or append.
            let wire = condition.map(|condition| condition.to_wire(key));
            let has_values = mutations.iter().any(Mutation::returns_values);
            let (newer, older) = if has_values { (wire, None) } else { (None, wire) };
            let request = pb::MultiRequest {
                region_action: vec![pb::RegionAction {
                    region,
                    atomic: Some(true),
                    action: action.collect(),
                    condition: newer,
                }],
                nonce_group: Some(self.shared.nonce_group),
                condition: older,
            };
            let call = Call::new(Priority::Normal, timeout).with_cells(cells.clone());
            let reply = self.shared.pool.call(&location.server, &request, call).await;
            reply
                .and_then(|reply| outcome(reply, condition.is_some(), &location.server))
                .map_err(|error| self.region_failed(&location, error).of_write())
        };
        self.policy.patient().run(attempt).await
    }

    /// HBase's own comparison cannot tell an empty value from none. This gives the condition that
    /// the server can check, or `None` if a read has shown that the one wanted is not met.
    async fn sendable(
        &self,
        table: &TableName,
        key: &[u8],
        wanted: &Condition,
    ) -> Result<Option<Condition>> {
        let ((family, qualifier), must_exist) = match &wanted.0 {
            Test::Equals(column, value) if value.is_empty() => {
                if self.has(Feature::FILTER_CONDITION).await != Some(false) {
                    let test = Node::SingleColumnValue(RowTest::holds(column.clone(), value));
                    return Ok(Some(Condition(Test::Matches(test))));
                }
                (column, true)
            }
            Test::Absent(column) => (column, false),
            Test::Equals(..) => return Ok(Some(wanted.clone())),
            Test::Matches(_) => {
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

fn outcome(
    mut reply: Reply<pb::MultiResponse>,
    is_conditional: bool,
    server: &ServerAddress,
) -> Result<Option<Applied>> {
    let malformed = |cause| Malformed(cause).sent_by(server);
    let result =
        reply.message.region_action_result.first().ok_or(malformed("no result for a region"))?;
    let entries = &result.result_or_exception;
    if let Some(thrown) = result
        .exception
        .iter()
        .chain(entries.iter().filter_map(|entry| entry.exception.as_deref()))
        .next()
    {
        return Err(ServerException::from_pair(server, thrown).into());
    }
    let first = entries.first().and_then(|entry| entry.result.as_ref());
    let row = first.map(|result| Row::from_wire(result, &mut reply.cells)).transpose();
    let row = row.map_err(|Malformed(cause)| malformed(cause))?.flatten();
    match result.processed.or(reply.message.processed) {
        None if is_conditional => Err(malformed("no verdict on a condition")),
        Some(false) if is_conditional => Ok(None),
        _ => Ok(Some(Applied { row })),
    }
}
