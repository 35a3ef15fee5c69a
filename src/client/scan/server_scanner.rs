//! A handle to a scanner on a region server. Dropping the handle closes the scanner.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::client::locate::{PRIMARY, RegionTarget};
use crate::client::retry::Recovery;
use crate::client::rpc::{CallOptions, Malformed, Priority, Reply};
use crate::client::{Client, Error, RegionLocation, Result, TableName, pb};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);
/// The shortest wait for the reply to an opening call. A scan may use a short timeout to get
/// frequent heartbeats. But only this reply holds the scanner's id, so giving up on it that soon
/// would leave a scanner open on a slow server.
const MIN_OPEN_WAIT: Duration = Duration::from_secs(5);

pub struct ServerScanner {
    client: Client,
    pub location: RegionLocation,
    /// The scanner's id, or `None` once the server has closed it.
    id: Option<u64>,
    next_call_seq: u64,
}

/// A new scanner and its first reply.
pub type OpenedScanner = (ServerScanner, Reply<pb::ScanResponse>);

impl ServerScanner {
    /// Opens a scanner. The reply to the opening call already has the first rows.
    pub async fn open(
        client: Client,
        location: RegionLocation,
        request: pb::ScanRequest,
        timeout: Duration,
    ) -> Result<OpenedScanner> {
        let request = pb::ScanRequest { region: Some(location.region.specifier()), ..request };
        let mut scanner = Self { client, location, id: None, next_call_seq: 0 };
        let reply = scanner.call(&request, timeout).await?;
        if reply.message.scanner_id.is_none() {
            return Err(Malformed("a scan without an id").sent_by(&scanner.location.server));
        }
        Ok((scanner, reply))
    }

    /// Opens a scanner on the primary. If that fails or takes longer than `delay`, the replicas
    /// are tried too, and the first answer is used. Each call runs to its end in its own task, so
    /// that the scanners that are not used get closed.
    pub async fn open_on_any_replica(
        client: &Client,
        (table, target): (&TableName, RegionTarget<'_>),
        request: &pb::ScanRequest,
        [delay, timeout]: [Duration; 2],
    ) -> Result<OpenedScanner> {
        let open = |found: Result<RegionLocation>| async move {
            let opening = Self::open(client.clone(), found?, request.clone(), timeout);
            client.in_background(opening).await.map_err(Error::interrupted)?.0
        };
        let primary =
            async { open(client.locate_once(table, target, PRIMARY, timeout).await).await };
        let mut primary = std::pin::pin!(primary);
        let mut failure = match tokio::time::timeout(delay, &mut primary).await {
            Ok(Err(error)) if error.recovery() != Recovery::Fail => Some(error),
            Ok(outcome) => return outcome,
            Err(_) => None,
        };
        let locator = &client.shared.locator;
        let offline = || Error::RegionOffline(table.clone());
        let mut replicas = std::pin::pin!(async {
            // Looking for the first replica finds the others too.
            let first = locator.locate(table, target, 1, timeout).await;
            let others = locator.replicas(table).skip(1);
            let others =
                others.map(|replica| locator.cached(table, target, replica).ok_or_else(offline));
            let answers: FuturesUnordered<_> =
                [first].into_iter().chain(others).map(open).collect();
            answers.filter_map(|outcome| std::future::ready(outcome.ok())).next().await
        });
        let mut are_replicas_left = true;
        loop {
            tokio::select! {
                outcome = &mut primary, if failure.is_none() => match outcome {
                    Ok(opened) => return Ok(opened),
                    Err(error) => failure = Some(error),
                },
                opened = &mut replicas, if are_replicas_left => match opened {
                    Some(opened) => return Ok(opened),
                    None => are_replicas_left = false,
                },
                else => return Err(failure.unwrap_or_else(offline)),
            }
        }
    }

    pub async fn next(
        &mut self,
        request: pb::ScanRequest,
        timeout: Duration,
    ) -> Result<Reply<pb::ScanResponse>> {
        let request = pb::ScanRequest {
            scanner_id: self.id,
            next_call_seq: Some(self.next_call_seq),
            ..request
        };
        let reply = self.call(&request, timeout).await?;
        self.next_call_seq += 1;
        Ok(reply)
    }

    async fn call(
        &mut self,
        request: &pb::ScanRequest,
        timeout: Duration,
    ) -> Result<Reply<pb::ScanResponse>> {
        let call = CallOptions::new(Priority::for_table(self.location.region.table()), timeout);
        let call =
            if self.id.is_none() { CallOptions { min_wait: MIN_OPEN_WAIT, ..call } } else { call };
        let _only_call = self.client.wait_for_pace(&self.location).await;
        let reply = self.client.call_region_once(&self.location, request, call).await?;
        let response = &reply.message;
        let is_closed =
            [response.more_results, response.more_results_in_region].contains(&Some(false));
        self.id = self.id.or(response.scanner_id).filter(|_| !is_closed);
        Ok(reply)
    }
}

impl Drop for ServerScanner {
    /// Closes the scanner in the background. If that fails, the server closes it when its lease
    /// expires.
    fn drop(&mut self) {
        let (Some(_), Ok(runtime)) = (self.id, tokio::runtime::Handle::try_current()) else {
            return;
        };
        let (pool, server) = (self.client.shared.pool.clone(), self.location.server.clone());
        let request = pb::ScanRequest {
            scanner_id: self.id,
            number_of_rows: Some(0),
            close_scanner: Some(true),
            ..Default::default()
        };
        let close = async move {
            drop(
                pool.call(&server, &request, CallOptions::new(Priority::System, CLOSE_TIMEOUT))
                    .await,
            )
        };
        self.client.shared.background.spawn_on(close, &runtime);
    }
}
