//! What the commands that change one row share.

use super::arguments::Typed;
use super::failure::note;
use super::{Failure, Outcome, Session};
use crate::client::{Applied, Client, Condition, Mutation, Row, Selection, TableName};
use crate::edit::{self, Draft, Edit, Plan, Planner, Seen, Step};
use crate::lens::{Column, readable, unescape};

#[derive(clap::Args)]
pub struct RowWrite {
    pub table: TableName,
    pub row: Typed,
    /// Only if this column's newest version is exactly this value
    #[arg(long = "if", value_name = "F:Q=VALUE", value_parser = equality)]
    if_equals: Option<(Column, Vec<u8>)>,
    /// Only if the row lacks this column
    #[arg(long, value_name = "F:Q", conflicts_with = "if_equals")]
    if_absent: Option<Column>,
}

#[derive(clap::Args)]
pub struct Journalling {
    /// Write without reading and journalling the old cells first
    #[arg(long)]
    no_undo: bool,
}

/// Splits at the first `=`, so one in the qualifier is written `\x3D`.
fn equality(text: &str) -> Result<(Column, Vec<u8>), String> {
    unescape(text).map_err(|error| error.to_string())?;
    let (name, value) = text.split_once('=').ok_or("write FAMILY:QUALIFIER=VALUE")?;
    Ok((name.parse()?, unescape(value).map_err(|error| error.to_string())?))
}

impl RowWrite {
    /// The column that `--if` or `--if-absent` names, and the value that it must have, if any.
    fn expectation(&self) -> Option<(&Column, Option<&[u8]>)> {
        let equals = self.if_equals.as_ref().map(|(column, value)| (column, Some(&value[..])));
        equals.or(self.if_absent.as_ref().map(|column| (column, None)))
    }

    fn condition(&self) -> Option<Condition> {
        self.expectation().map(|(column, value)| match value {
            Some(value) => Condition::equals(&column.family, &column.qualifier, value),
            None => Condition::absent(&column.family, &column.qualifier),
        })
    }

    fn unmet(&self) -> Failure {
        let why = match self.expectation() {
            Some((column, Some(value))) => format!("{column} is not `{}`", readable(value)),
            Some((column, None)) => format!("{column} is there"),
            None => "the row was written to meanwhile".into(),
        };
        Failure::Unmet(format!("nothing was changed: {why}"))
    }

    /// Sends an increment or an append, and gives its new values. Without a condition it goes to
    /// `alone`, whose call is safe to repeat.
    pub async fn send(
        &self,
        session: &Session,
        mutation: Mutation,
        alone: impl AsyncFnOnce(&Client) -> crate::client::Result<Row>,
    ) -> Outcome<Option<Row>> {
        let client = session.connect_to_write().await?;
        let write = async {
            match self.condition() {
                None => alone(&client).await.map(|row| Some(Some(row))),
                Some(condition) => (client.apply(&self.table, Some(&condition), &[mutation]).await)
                    .map(|applied| applied.map(|Applied { row, .. }| row)),
            }
        };
        let outcome = session.writing(write).await;
        tracing::info!(table = %self.table, is_done = matches!(outcome, Ok(Some(_))), "changed a row");
        outcome?.ok_or_else(|| self.unmet())
    }

    /// Journals puts and deletes, writes them atomically, and warns if reading does not show them.
    pub async fn change(
        &self,
        session: &Session,
        steps: Vec<Step>,
        journalling: Journalling,
    ) -> Outcome {
        let client = session.connect_to_write().await?;
        client.check_access(&self.table)?;
        let edits = steps.into_iter().map(|step| Edit { step, seen: Seen::default(), lens: None });
        let draft =
            Draft { table: self.table.clone(), key: self.row.0.clone(), edits: edits.collect() };
        let mut plan = match journalling.no_undo {
            true => Plan::blind(&draft),
            false => Planner::new(&client).plan(&draft).await?,
        };
        if !journalling.no_undo && !plan.unjournalled.is_empty() {
            return Err(Failure::Failed(
                "nothing was changed: the old cells are too large to journal (over 100,000 or 64 MB); --no-undo goes ahead without".into(),
            ));
        }
        self.condition().into_iter().for_each(|condition| plan.require(condition));
        plan.caveats.iter().for_each(|caveat| note(caveat));
        let journal = session.journal()?;
        let committed =
            session.writing(edit::commit(&client, &journal, &[plan], None, &|_| {})).await;
        match committed?.outcomes.pop() {
            Some(edit::Outcome::Written(warning)) => {
                warning.iter().for_each(|warning| note(warning))
            }
            Some(edit::Outcome::Failed(error)) => return Err(error.into()),
            Some(edit::Outcome::NothingToDo) if self.is_met(&client).await? => {}
            _ => return Err(self.unmet()),
        }
        Ok(())
    }

    /// For when there is no write for a server to check it with.
    async fn is_met(&self, client: &Client) -> Outcome<bool> {
        let Some((column, wanted)) = self.expectation() else { return Ok(true) };
        let cells = Selection::new().column(&column.family, &column.qualifier);
        let row = client.get(&self.table, &self.row.0, &cells).await?;
        Ok(row.as_ref().and_then(|row| row.cells().next()).map(|cell| cell.value) == wanted)
    }
}
