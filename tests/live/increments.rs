//! The new values that increments and appends return, while other calls keep the server busy.
//!
//! If a column has no value yet, HBase answers with the cell that it was sent. It frees a request's
//! memory before it writes the reply, so a cell from the request's cell block can come back damaged,
//! or crash the server.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use spyhop::client::{Append, Client, Increment, Mutation, Result, Row, TableName};

use crate::support::cluster;

const CLIENTS: usize = 12;
const ROWS_PER_CLIENT: usize = 10;
// A reply of about a megabyte takes the server so long to write that another request often arrives
// meanwhile.
const COLUMNS: usize = 300;
const QUALIFIER_LEN: usize = 3000;

/// Values by qualifier.
type Values = BTreeMap<Vec<u8>, Vec<u8>>;

fn values_of(row: &Row) -> Values {
    row.cells().map(|cell| (cell.qualifier.to_vec(), cell.value.to_vec())).collect()
}

/// Increments or appends to new columns of a new row, alone or as an atomic change. Returns the
/// values that were sent, and the reply.
async fn write_new_row(client: &Client, table: &TableName, number: usize) -> (Values, Result<Row>) {
    let key = cluster::key(number);
    let qualifier = |column: usize| format!("{column:0QUALIFIER_LEN$}").into_bytes();
    let amounts =
        (0..COLUMNS).map(|column| (qualifier(column), (number * COLUMNS + column) as i64));
    let sent: Values = amounts.clone().map(|(name, by)| (name, by.to_be_bytes().into())).collect();
    let increment =
        amounts.fold(Increment::new(&key), |so_far, (name, by)| so_far.column(b"d", &name, by));
    let append = sent
        .iter()
        .fold(Append::new(&key), |so_far, (name, value)| so_far.column(b"d", name, value));
    let apply = async |mutation: Mutation| {
        let applied = client.apply(table, None, &[mutation]).await?;
        Ok(applied.unwrap().row.unwrap())
    };
    let reply = match number % 4 {
        0 => client.increment(table, increment).await,
        1 => client.append(table, append).await,
        2 => apply(increment.into()).await,
        _ => apply(append.into()).await,
    };
    (sent, reply)
}

#[test]
#[ignore = "slow: it writes 100 MB"]
fn the_first_increment_or_append_of_a_column_returns_what_was_sent() {
    let cluster = cluster::exclusive();
    let table = cluster.create_table(&[]);
    let write_rows = async |first: usize| {
        let client = cluster.sandbox.client_for_new_tables().await.unwrap();
        let mut wrong = Vec::new();
        for number in first..first + ROWS_PER_CLIENT {
            match write_new_row(&client, &table, number).await {
                (sent, Ok(row)) if row.key() == cluster::key(number) && values_of(&row) == sent => {
                }
                (_, reply) => wrong.push(format!("row {number}: {reply:?}")),
            }
        }
        wrong
    };
    let wrong = cluster.block_on(join_all((0..CLIENTS).map(|n| write_rows(n * ROWS_PER_CLIENT))));
    // This empties the memstore, which the next test should not find full.
    cluster.block_on(cluster.client.disable_table(&table)).unwrap();
    assert_eq!(wrong.concat(), [""; 0]);
}
