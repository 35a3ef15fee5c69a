//! The server's end of a connection: reading calls, losing or refusing some, and replying.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::wire::Exception;
use super::{Cluster, Fault, LOSSES, MASTER, PORT, REFUSALS, State, host_name};
use crate::pb;

/// No scenario needs nearly this many calls, so a client that makes more is in an endless loop.
const MAX_CALLS: u64 = 20_000;
const PREAMBLE_LEN: usize = 6;

/// What the code that runs a call needs to know about it.
pub struct Call {
    pub server: usize,
    /// The time at which the reply is sent, or `None` if it will be lost.
    pub reply_at: Option<Instant>,
    /// The cell block of the reply.
    pub cells: Vec<u8>,
}

enum Response {
    Reply(Instant, Vec<u8>),
    Silence,
    Disconnect,
}

pub async fn serve(
    cluster: Cluster,
    server: usize,
    stream: DuplexStream,
    crashed: CancellationToken,
) {
    let (mut reader, mut writer) = tokio::io::split(stream);
    let (replies, mut due_replies) = mpsc::unbounded_channel::<Vec<u8>>();
    let write_replies = async {
        while let Some(frame) = due_replies.recv().await {
            writer.write_all(&frame).await?;
        }
        io::Result::Ok(())
    };
    let read_calls = async {
        reader.read_exact(&mut [0; PREAMBLE_LEN]).await?;
        let _connection_header = read_frame(&mut reader).await?;
        loop {
            let frame = read_frame(&mut reader).await?;
            let response = cluster.state().respond(server, frame, &crashed);
            match response {
                Response::Reply(at, frame) if at <= Instant::now() => {
                    drop(replies.send(frame));
                    // The reply is written before the next call can close the connection.
                    tokio::task::yield_now().await;
                }
                Response::Reply(at, frame) => {
                    let replies = replies.clone();
                    tokio::spawn(async move {
                        tokio::time::sleep_until(at).await;
                        replies.send(frame)
                    });
                }
                Response::Silence => {}
                Response::Disconnect => return io::Result::Ok(()),
            }
        }
    };
    tokio::select! {
        biased;
        _ = write_replies => {}
        () = crashed.cancelled() => {}
        _ = read_calls => {}
    }
}

async fn read_frame(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<Bytes> {
    let mut frame = vec![0; reader.read_u32().await? as usize];
    reader.read_exact(&mut frame).await?;
    Ok(frame.into())
}

fn encode(message: impl Message) -> Vec<u8> {
    message.encode_length_delimited_to_vec()
}

impl State {
    fn respond(
        &mut self,
        server: usize,
        mut frame: Bytes,
        crashed: &CancellationToken,
    ) -> Response {
        self.call_count += 1;
        assert!(self.call_count <= MAX_CALLS, "the client keeps calling");
        let header = pb::RequestHeader::decode_length_delimited(&mut frame).unwrap();
        let method = header.method_name();
        let mut fault = None;
        if matches!(method, "Multi" | "Scan") {
            self.disturb_regions();
            if crashed.is_cancelled() {
                return Response::Disconnect;
            }
            fault = self.faults.inject(&[REFUSALS, LOSSES].concat());
        }
        let delay = Duration::from_millis(self.rng.choice([0, 0, 1, 3, 20]).unwrap());
        let is_lost = fault.is_some_and(|fault| LOSSES.contains(&fault));
        let reply_at = (!is_lost).then(|| Instant::now() + delay);
        let mut call = Call { server, reply_at, cells: Vec::new() };
        let scan = (method == "Scan").then(|| Message::decode_length_delimited(frame.clone()));
        let scan: Option<pb::ScanRequest> = scan.map(Result::unwrap);
        if let Some(fault) = fault {
            self.excuse_scanners(server, scan.as_ref(), fault);
        }
        let outcome = match (fault, scan) {
            (Some(Fault::DisconnectBeforeCall), _) => return Response::Disconnect,
            (Some(Fault::RequestDropped), _) => return Response::Silence,
            (Some(Fault::QueueFull), _) => {
                Err(Exception::new("CallQueueTooBigException", "Call queue is full"))
            }
            (Some(Fault::ServerNotRunningYet), _) => {
                Err(Exception::new("ipc.ServerNotRunningYetException", "not running yet"))
            }
            (_, Some(request)) => self.scan(&mut call, request).map(encode),
            _ if method == "Multi" => self.multi(&mut call, frame).map(encode),
            _ => Ok(self.answer_as_master(method)),
        };
        let Some(reply_at) = call.reply_at else {
            let disconnects = fault == Some(Fault::DisconnectAfterCall);
            return if disconnects { Response::Disconnect } else { Response::Silence };
        };
        let header = encode(pb::ResponseHeader {
            call_id: header.call_id,
            exception: outcome.as_ref().err().map(Exception::to_header),
            cell_block_meta: Some(pb::CellBlockMeta { length: Some(call.cells.len() as u32) }),
        });
        let message = outcome.unwrap_or_default();
        let len = (header.len() + message.len() + call.cells.len()) as u32;
        Response::Reply(reply_at, [&len.to_be_bytes()[..], &header, &message, &call.cells].concat())
    }

    fn answer_as_master(&self, method: &str) -> Vec<u8> {
        let server_name = Some(pb::ServerName {
            host_name: host_name(MASTER),
            port: Some(PORT.into()),
            start_code: Some(1),
        });
        match method {
            "GetClusterId" => encode(pb::GetClusterIdResponse { cluster_id: Some("model".into()) }),
            "GetActiveMaster" => encode(pb::GetActiveMasterResponse { server_name }),
            "GetMetaRegionLocations" => {
                let region_info = pb::RegionInfo::default();
                let meta = pb::RegionLocation { region_info, server_name, seq_num: 0 };
                encode(pb::GetMetaRegionLocationsResponse { meta_locations: vec![meta] })
            }
            // The default state is `ENABLED`.
            "GetTableState" => encode(pb::GetTableStateResponse::default()),
            _ => panic!("the peer does not implement {method}"),
        }
    }
}
