//! Sending a call to whichever server holds a region, or to the master.

use std::time::Duration;

use super::admin::TableState;
use super::locate::{PRIMARY, RegionTarget};
use super::rpc::{CallOptions, Method, Priority, Reply};
use super::{Client, Error, KeyRange, RegionLocation, Result, ServerAddress, TableName};

/// The timeout for asking whether a table is disabled. It is short, because the master may be down.
const STATE_CHECK_TIMEOUT: Duration = Duration::from_secs(1);

impl Client {
    /// Finds the region that holds `key` and its server. The answer may come from the client's
    /// cache.
    pub async fn locate(&self, table: &TableName, key: &[u8]) -> Result<RegionLocation> {
        self.policy
            .run(|timeout| self.locate_once(table, RegionTarget::Containing(key), PRIMARY, timeout))
            .await
    }

    pub(super) async fn locate_once(
        &self,
        table: &TableName,
        target: RegionTarget<'_>,
        replica: usize,
        timeout: Duration,
    ) -> Result<RegionLocation> {
        match self.shared.locator.locate(table, target, replica, timeout).await {
            // In meta a disabled table looks just like a region in transition, which would be
            // waited for until the deadline.
            Err(Error::RegionOffline(offline))
                if !offline.is_meta() && self.is_disabled(table).await =>
            {
                Err(Error::TableDisabled(offline))
            }
            outcome => outcome,
        }
    }

    /// Cuts `keys` at the region boundaries, and returns the parts in key order. This also fills
    /// the region cache.
    pub(crate) async fn split_by_region(
        &self,
        table: &TableName,
        keys: &KeyRange,
    ) -> Result<Vec<KeyRange>> {
        let mut parts = Vec::new();
        let mut rest = keys.clone();
        if !table.is_meta() && !keys.is_empty() {
            for entry in self.read_meta(super::locate::meta::rows_starting_in(table, keys)).await? {
                let boundary = entry.region.keys().start();
                if rest.contains(boundary) && boundary > rest.start() {
                    parts.push(rest.clone().below(boundary));
                    rest = rest.at_least(boundary);
                }
                entry.location().into_iter().for_each(|found| self.shared.locator.remember(found));
            }
        }
        parts.push(rest);
        Ok(parts)
    }

    async fn is_disabled(&self, table: &TableName) -> bool {
        let state = self.try_table_state(table, STATE_CHECK_TIMEOUT).await;
        state.is_ok_and(TableState::is_disabled_or_disabling)
    }

    /// Calls a region's server once, and corrects the region cache if the call fails.
    pub(super) async fn call_region_once<M: Method>(
        &self,
        location: &RegionLocation,
        request: &M,
        call: CallOptions,
    ) -> Result<Reply<M::Response>> {
        let reply = self.shared.pool.call(&location.server, request, call).await;
        reply.map_err(|error| self.handle_region_error(location, error))
    }

    pub(super) fn handle_region_error(&self, location: &RegionLocation, error: Error) -> Error {
        self.shared.locator.note_failure(location, &error);
        error.with_table(location.region.table())
    }

    /// Calls the master once. `map_call_error` is applied to a failure of the call, but not to a
    /// failure to find the master.
    pub(super) async fn call_master_once<M: Method>(
        &self,
        request: &M,
        timeout: Duration,
        map_call_error: fn(Error) -> Error,
    ) -> Result<M::Response> {
        let master = self.shared.locator.master().await?;
        let reply =
            self.shared.pool.call(&master, request, CallOptions::new(Priority::Admin, timeout));
        let reply = reply.await.inspect_err(|error| self.shared.locator.note_master_failure(error));
        Ok(reply.map_err(map_call_error)?.message)
    }

    /// Calls a server once, in its priority pool.
    pub(super) async fn call_server_once<M: Method>(
        &self,
        server: &ServerAddress,
        request: &M,
    ) -> Result<M::Response> {
        let call = CallOptions::new(Priority::Admin, self.policy.start().call_timeout());
        Ok(self.shared.pool.call(server, request, call).await?.message)
    }

    /// Sends a request that changes nothing to the master, with retries.
    pub(super) async fn read_from_master<M: Method>(&self, request: M) -> Result<M::Response> {
        self.policy.run(|timeout| self.call_master_once(&request, timeout, |error| error)).await
    }

    /// Sends a request that changes something to the master. It is retried only if the master
    /// certainly did not act on it.
    pub(super) async fn write_to_master<M: Method>(&self, request: M) -> Result<M::Response> {
        self.policy
            .for_writes()
            .run(|timeout| self.call_master_once(&request, timeout, Error::into_write_error))
            .await
    }
}
