//! Reading HBase's znodes.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;

use super::first_answer;
use super::zookeeper_wire::Session;
use crate::client::net::{promptly, unreachable};
use crate::client::rpc::Pool;
use crate::client::{ClusterAddress, Error, Result, ServerAddress};

/// How many of the root's children are tried when the parent znode is missing.
const MAX_PARENTS_TRIED: usize = 50;

pub struct ZooKeeper {
    pool: Arc<Pool>,
    hosts: Vec<ServerAddress>,
    quorum: String,
    parent: String,
    /// Kept only after it has worked. It is not kept alive, so it may have ended since.
    session: Mutex<Option<(ServerAddress, Session)>>,
}

impl ZooKeeper {
    pub fn new(address: &ClusterAddress, parent: String, pool: Arc<Pool>) -> Self {
        let (hosts, quorum) = (address.hosts.clone(), address.host_list());
        Self { pool, hosts, quorum, parent, session: Mutex::default() }
    }

    /// `None` if the znode is missing or empty.
    pub async fn read<M: Message + Default>(&self, child: &str) -> Result<Option<M>> {
        match self.data(&format!("{}/{child}", self.parent)).await? {
            data if data.is_empty() => Ok(None),
            data => match message_in(&data).and_then(|message| M::decode(message).ok()) {
                Some(message) => Ok(Some(message)),
                None => Err(self.failure(format!("`{child}` is not in HBase's format"))),
            },
        }
    }

    /// Names the znodes that do hold an HBase, since vendors each choose their own.
    pub async fn missing_parent(&self) -> Error {
        let search = async |session: &mut Session| -> io::Result<_> {
            let mut found = Vec::new();
            for child in session.children("/").await?.iter().take(MAX_PARENTS_TRIED) {
                let id = session.data(&format!("/{child}/hbaseid")).await;
                found.extend(id.is_ok_and(|id| !id.is_empty()).then(|| format!("/{child}")));
            }
            Ok(found)
        };
        let mut kept = self.session.lock().take();
        let found = match &mut kept {
            Some((host, session)) => self.bounded(host, search(session)).await.unwrap_or_default(),
            None => Vec::new(),
        };
        Error::NoSuchZnode { quorum: self.quorum.clone(), parent: self.parent.clone(), found }
    }

    async fn data(&self, path: &str) -> Result<Bytes> {
        let kept = self.session.lock().take();
        let read = async |(host, mut session): (ServerAddress, Session)| {
            let data = self.bounded(&host, session.data(path)).await?;
            *self.session.lock() = Some((host, session));
            Ok(data)
        };
        if let Some(kept) = kept
            && let Ok(data) = read(kept).await
        {
            return Ok(data);
        }
        let sessions = self.hosts.iter().map(|host| self.open(host)).collect();
        read(first_answer(sessions).await?).await
    }

    async fn open(&self, host: &ServerAddress) -> Result<(ServerAddress, Session)> {
        let socket = self.pool.opener.dialer.dial(host).await.map_err(|error| self.own(error))?;
        Ok((host.clone(), self.bounded(host, Session::open(socket)).await?))
    }

    async fn bounded<T>(
        &self,
        host: &ServerAddress,
        work: impl Future<Output = io::Result<T>>,
    ) -> Result<T> {
        let work = async { work.await.map_err(|error| unreachable(host, error)) };
        promptly(host, work).await.map_err(|error| self.own(error))
    }

    fn own(&self, error: Error) -> Error {
        match error {
            Error::Unreachable { cause, .. } => self.failure(cause),
            Error::UnknownHost { server, .. } => {
                self.failure(format!("the name {} does not resolve", server.host()))
            }
            error => error,
        }
    }

    fn failure(&self, cause: String) -> Error {
        Error::ZooKeeper { quorum: self.quorum.clone(), cause }
    }
}

/// The payload is an optional `0xFF`, length and writer's id, then `PBUF`, then the message.
fn message_in(data: &[u8]) -> Option<&[u8]> {
    let data = match data.strip_prefix(&[0xFF]) {
        Some(wrapped) => {
            let (len, rest) = wrapped.split_first_chunk()?;
            rest.get(u32::from_be_bytes(*len) as usize..)?
        }
        None => data,
    };
    data.strip_prefix(b"PBUF")
}

#[cfg(test)]
mod tests {
    use super::message_in;

    #[test]
    fn the_wrapper_is_optional_and_checked() {
        assert_eq!(message_in(b"\xFF\0\0\0\x02idPBUFx"), Some(&b"x"[..]));
        assert_eq!(message_in(b"PBUFx"), Some(&b"x"[..]));
        assert_eq!(message_in(b"\xFF\0\0\0\x09id"), None);
    }
}
