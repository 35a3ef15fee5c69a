//! The regions, loads and web pages of the scripted cluster. Every 100th server is overloaded with
//! scans.

use std::time::Instant;

use bytes::{BufMut, Bytes};
use prost::Message;
use serde_json::json;

use crate::pb;

const REGIONS_PER_SERVER: usize = 200;
const REGIONS_PER_TABLE: usize = 500;
const HANDLERS: usize = 30;

pub struct Cluster {
    /// The RPC port and the web port of each region server, followed by the master's.
    pub ports: Vec<[u16; 2]>,
    pub started: Instant,
}

pub fn is_overloaded(server: usize) -> bool {
    server % 100 == 1
}

fn table(region: usize) -> pb::TableName {
    let qualifier = format!("table_{:03}", region / REGIONS_PER_TABLE).into();
    pb::TableName { namespace: "app".into(), qualifier }
}

fn start_key(region: usize) -> String {
    match region % REGIONS_PER_TABLE {
        0 => String::new(),
        index => format!("customer-{:08}", index * 199_999),
    }
}

fn region_name(region: usize) -> String {
    let (table, start) = (region / REGIONS_PER_TABLE, start_key(region));
    let name = format!("app:table_{table:03},{start},1700000000000");
    format!("{name}.{:x}.", md5::compute(&name))
}

pub fn region_info(region: usize) -> pb::RegionInfo {
    pb::RegionInfo {
        region_id: 1_700_000_000_000,
        table_name: table(region),
        start_key: Some(start_key(region).into()),
        end_key: Some(start_key(region + 1).into()),
        ..Default::default()
    }
}

/// Encodes a field that holds an encoded message.
fn field(number: u8, message: Vec<u8>) -> Vec<u8> {
    [vec![number << 3 | 2], length_delimited(message)].concat()
}

pub fn length_delimited(message: Vec<u8>) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encode_length_delimiter(message.len(), &mut bytes).unwrap();
    [bytes, message].concat()
}

impl Cluster {
    pub fn servers(&self) -> usize {
        self.ports.len() - 1
    }

    pub fn regions(&self) -> usize {
        self.servers() * REGIONS_PER_SERVER
    }

    pub fn regions_of(&self, server: usize) -> impl Iterator<Item = usize> {
        (server..self.regions()).step_by(self.servers())
    }

    pub fn name(&self, server: usize) -> pb::ServerName {
        let port = Some(self.ports[server][0].into());
        pb::ServerName { host_name: "127.0.0.1".into(), port, start_code: Some(1) }
    }

    pub fn table_names(&self) -> Vec<pb::TableName> {
        (0..self.regions()).step_by(REGIONS_PER_TABLE).map(table).collect()
    }

    /// Appends the three cells of the region's row in `hbase:meta`.
    pub fn meta_row(&self, region: usize, block: &mut Vec<u8>) {
        let (row, port) = (region_name(region), self.ports[region % self.servers()][0]);
        for (qualifier, value) in [
            ("regioninfo", [b"PBUF".to_vec(), region_info(region).encode_to_vec()].concat()),
            ("server", format!("127.0.0.1:{port}").into()),
            ("state", "OPEN".into()),
        ] {
            let key_len = row.len() + "info".len() + qualifier.len() + 12;
            for len in [8 + key_len + value.len(), key_len, value.len()] {
                block.put_u32(len as u32);
            }
            block.put_u16(row.len() as u16);
            block.extend(
                [row.as_bytes(), b"\x04info", qualifier.as_bytes(), &[0; 8], &[4], &value].concat(),
            );
        }
    }

    pub fn loads(&self, server: usize, millis: u64) -> Vec<pb::RegionLoad> {
        let load = |region: usize| {
            let mut rng = fastrand::Rng::with_seed(region as u64);
            let is_hot = is_overloaded(server) && region == server;
            let mut count =
                |max_rate: u64| Some(rng.u64(..1 << 32) + rng.u64(..max_rate) * millis / 1000);
            pb::RegionLoad {
                region_specifier: pb::RegionSpecifier {
                    r#type: 1,
                    value: region_name(region).into(),
                },
                read_requests_count: count(200),
                write_requests_count: count(50),
                filtered_read_requests_count: count(if is_hot { 900_000 } else { 5 }),
                storefiles: Some(rng.u32(1..9)),
                storefile_size_mb: Some(rng.u32(..10_000)),
                store_uncompressed_size_mb: Some(rng.u32(..30_000)),
                mem_store_size_mb: Some(fastrand::u32(..128)),
                data_locality: Some(rng.f32()),
                last_major_compaction_ts: Some(1_700_000_000_000 + rng.u64(..1 << 30)),
                ..Default::default()
            }
        };
        self.regions_of(server).map(load).collect()
    }

    pub fn millis(&self) -> u64 {
        self.started.elapsed().as_millis() as u64 + 1
    }

    /// Returns an encoded `GetClusterStatusResponse`.
    pub fn status_response(&self) -> Vec<u8> {
        let millis = self.millis();
        let live = |server| pb::LiveServerInfo {
            server: self.name(server),
            server_load: pb::ServerLoad {
                used_heap_mb: Some(fastrand::u32(4000..20_000)),
                max_heap_mb: Some(32_000),
                region_loads: self.loads(server, millis),
                report_end_time: Some(millis),
                info_server_port: Some(self.ports[server][1].into()),
                ..Default::default()
            },
        };
        let status = pb::ClusterStatus {
            hbase_version: Some(pb::HBaseVersionFileContent { version: "2.6.1".into() }),
            master: Some(self.name(self.servers())),
            master_info_port: Some(self.ports[self.servers()][1].into()),
            ..Default::default()
        };
        let reports = (0..self.servers()).map(|server| field(2, live(server).encode_to_vec()));
        field(1, [status.encode_to_vec()].into_iter().chain(reports).collect::<Vec<_>>().concat())
    }

    pub fn page(&self, server: usize, path: &str) -> Bytes {
        let (depth, busy) = if is_overloaded(server) { (200, HANDLERS) } else { (0, 2) };
        let count = self.millis() / 10_000 * 5000;
        let page = if path.starts_with("/conf") {
            let property = json!({"key": "hbase.regionserver.handler.count", "value": "30"});
            json!({"properties": [property]})
        } else if path.starts_with("/jmx") {
            json!({"beans": [{
                "numCallsInGeneralQueue": depth, "numActiveGeneralHandler": busy,
                "numCallsInPriorityQueue": 0, "QueueCallTime_num_ops": count,
                "totalRequestCount": count, "flushQueueLength": 0, "GcTimeMillis": count / 100,
            }]})
        } else if path.contains("filter=rpc") {
            let now = jiff::Timestamp::now().as_millisecond().to_string();
            let scan = format!("type: REGION_NAME\nvalue: \"{}\"\nfilter {{", region_name(server));
            let call = json!({
                "description": "RpcServer.default.FPBQ.Fifo.handler=1",
                "rpcCall": {
                    "method": "Scan", "clientaddress": format!("10.2.0.{}", server % 250),
                    "starttimems": now, "queuetimems": now, "params": [scan],
                },
            });
            json!(vec![call; busy])
        } else {
            return format!("<table><th>General Call Queue Length</th><td>{depth}</td></table>")
                .into();
        };
        page.to_string().into()
    }
}
