//! The scripted cluster's sockets. They answer as much of RPC and HTTP as the monitor needs.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use prost::Message;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;

use crate::cluster::{Cluster, is_overloaded, region_info};
use crate::pb;

const META_ROWS_PER_CALL: usize = 5000;
const OVERLOADED_QUEUE_WAIT: Duration = Duration::from_millis(800);

/// Starts a cluster of this many region servers, and returns its address.
pub async fn serve(servers: usize) -> io::Result<String> {
    let (mut listeners, mut ports) = (Vec::new(), Vec::new());
    for _ in 0..=servers {
        let pair =
            [TcpListener::bind("127.0.0.1:0").await?, TcpListener::bind("127.0.0.1:0").await?];
        ports.push([pair[0].local_addr()?.port(), pair[1].local_addr()?.port()]);
        listeners.push(pair);
    }
    let address = format!("hbase+rpc://127.0.0.1:{}", ports[servers][0]);
    let cluster = Arc::new(Cluster { ports, started: Instant::now() });
    for (server, [rpc, web]) in listeners.into_iter().enumerate() {
        let cluster = cluster.clone();
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    Ok((socket, _)) = rpc.accept() => tokio::spawn(serve_rpc(socket, cluster.clone(), server)),
                    Ok((socket, _)) = web.accept() => tokio::spawn(serve_http(socket, cluster.clone(), server)),
                };
            }
        });
    }
    Ok(address)
}

async fn serve_http(socket: TcpStream, cluster: Arc<Cluster>, server: usize) -> io::Result<()> {
    let (reader, mut writer) = socket.into_split();
    let (mut lines, mut path) = (BufReader::new(reader).lines(), String::new());
    while let Some(line) = lines.next_line().await? {
        if let Some(rest) = line.strip_prefix("GET ") {
            path = rest.into();
        } else if line.is_empty() {
            let page = cluster.page(server, &path);
            let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", page.len());
            writer.write_all(&[head.as_bytes(), &page].concat()).await?;
        }
    }
    Ok(())
}

async fn serve_rpc(socket: TcpStream, cluster: Arc<Cluster>, server: usize) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let (mut reader, writer) = socket.into_split();
    let writer = Arc::new(Mutex::new(writer));
    reader.read_exact(&mut [0; 6]).await?;
    let mut next_frame = async || {
        let mut frame = vec![0; reader.read_u32().await? as usize];
        reader.read_exact(&mut frame).await.map(|_| Bytes::from(frame))
    };
    next_frame().await?;
    loop {
        let mut frame = next_frame().await?;
        let header = pb::RequestHeader::decode_length_delimited(&mut frame)?;
        let (cluster, writer) = (cluster.clone(), writer.clone());
        tokio::spawn(async move {
            if is_overloaded(server) && header.priority() == 0 {
                tokio::time::sleep(OVERLOADED_QUEUE_WAIT).await;
            }
            let work = move || reply(&cluster, server, &header, frame);
            let reply = tokio::task::spawn_blocking(work).await?;
            writer.lock().await.write_all(&reply).await
        });
    }
}

fn reply(cluster: &Cluster, server: usize, request: &pb::RequestHeader, body: Bytes) -> Vec<u8> {
    fn encoded(message: impl Message) -> Vec<u8> {
        message.encode_length_delimited_to_vec()
    }
    let mut cells = Vec::new();
    let message = match request.method_name() {
        "GetClusterId" => encoded(pb::GetClusterIdResponse { cluster_id: Some("scripted".into()) }),
        "GetActiveMaster" => encoded(pb::GetActiveMasterResponse {
            server_name: Some(cluster.name(cluster.servers())),
        }),
        "GetMetaRegionLocations" => {
            let server_name = Some(cluster.name(0));
            let meta = pb::RegionLocation { region_info: region_info(0), server_name, seq_num: 0 };
            encoded(pb::GetMetaRegionLocationsResponse { meta_locations: vec![meta] })
        }
        "GetTableNames" => {
            encoded(pb::GetTableNamesResponse { table_names: cluster.table_names() })
        }
        "GetClusterStatus" => crate::cluster::length_delimited(cluster.status_response()),
        "GetRegionLoad" => encoded(pb::GetRegionLoadResponse {
            region_loads: cluster.loads(server, cluster.millis()),
        }),
        "GetOnlineRegion" => encoded(pb::GetOnlineRegionResponse {
            region_info: cluster.regions_of(server).map(region_info).collect(),
        }),
        "Scan" => {
            encoded(scan(cluster, Message::decode_length_delimited(body).unwrap(), &mut cells))
        }
        _ => vec![0],
    };
    let cell_block_meta = Some(pb::CellBlockMeta { length: Some(cells.len() as u32) });
    let header =
        encoded(pb::ResponseHeader { call_id: request.call_id, exception: None, cell_block_meta });
    let len = (header.len() + message.len() + cells.len()) as u32;
    [&len.to_be_bytes()[..], &header, &message, &cells].concat()
}

/// Only `hbase:meta` has rows, and only for a scan of all of it or a look-up of its first region.
fn scan(cluster: &Cluster, request: pb::ScanRequest, cells: &mut Vec<u8>) -> pb::ScanResponse {
    let is_meta = request.region.is_none_or(|region| region.value.starts_with(b"hbase:meta"));
    let from = request.next_call_seq.map_or(0, |calls| calls as usize + 1) * META_ROWS_PER_CALL;
    let rows = match request.scan {
        Some(scan) if scan.reversed() => 0..1,
        _ if is_meta && request.close_scanner != Some(true) => {
            from..cluster.regions().min(from + META_ROWS_PER_CALL)
        }
        _ => 0..0,
    };
    rows.clone().for_each(|region| cluster.meta_row(region, cells));
    let has_more = rows.len() == META_ROWS_PER_CALL;
    pb::ScanResponse {
        cells_per_result: vec![3; rows.len()],
        partial_flag_per_result: vec![false; rows.len()],
        scanner_id: Some(1),
        more_results: Some(has_more),
        more_results_in_region: Some(has_more),
        ..Default::default()
    }
}
