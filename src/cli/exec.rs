//! `spyhop exec`

use std::io::{self, IsTerminal, Read};

use super::arguments::Typed;
use super::progress::RegionBar;
use super::{Failure, Outcome, Session};
use crate::client::{Endpoint, KeyRange, TableName};
use crate::lens::escape;
use crate::transfer::Record;

const MAX_REQUEST_LEN: u64 = 64 << 20;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("regions").required(true).multiple(true))]
pub struct Args {
    table: TableName,
    /// The service's full name, or its short name if it is one of HBase's own
    service: String,
    method: String,
    /// Call the region that holds this key
    #[arg(long, value_name = "KEY", group = "regions", conflicts_with_all = ["start", "stop"])]
    row: Option<Typed>,
    /// Call every region from this key on; the request itself must bound the rows
    #[arg(long, value_name = "KEY", group = "regions")]
    start: Option<Typed>,
    /// Call every region below this key
    #[arg(long, value_name = "KEY", group = "regions")]
    stop: Option<Typed>,
    /// The encoded request message, with escapes [default: the bytes of standard input]
    #[arg(long, value_name = "BYTES")]
    request: Option<Typed>,
}

pub async fn run(session: &Session, args: Args) -> Outcome {
    let mut request = Vec::new();
    match args.request {
        Some(typed) => request = typed.0,
        None if io::stdin().is_terminal() => {}
        None => drop(io::stdin().take(MAX_REQUEST_LEN + 1).read_to_end(&mut request)?),
    }
    if request.len() as u64 > MAX_REQUEST_LEN {
        return Err(Failure::Usage("the request is larger than the limit of 64 MiB".into()));
    }
    let [start, stop] = [args.start, args.stop].map(|key| key.map_or(Vec::new(), |key| key.0));
    let keys = match args.row {
        Some(row) => KeyRange::only(&row.0),
        None => KeyRange::between(&start, &stop, false),
    };

    let endpoint = Endpoint::new(&args.service, &args.method);
    let client = if endpoint.may_write() {
        session.connect_to_write().await?
    } else {
        session.connect().await?
    };
    session.is_writing.set(endpoint.may_write());
    let bar = RegionBar::new();
    let replies = client
        .exec_reporting(&args.table, &keys, &endpoint, &|_| request.clone(), &|done, all| {
            bar.show(done, all)
        })
        .await;
    session.is_writing.set(false);
    drop(bar);
    Ok(session.listing().print(replies?.into_iter().map(|reply| {
        let region = &reply.location.region;
        Record::default()
            .field("encoded_name", region.encoded_name())
            .field("start_key", escape(region.keys().start()))
            .field("end_key", escape(region.keys().end().unwrap_or_default()))
            .field("server", reply.location.server.to_string())
            .field("response", escape(&reply.response))
    }))?)
}
