//! Serves `/metrics` over HTTP.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::{WatchState, metrics};
use crate::monitor::UnixTime;

pub const DEFAULT_PORT: &str = "9716";
/// Clients that connect and send nothing must not use up the sockets that the sampling needs.
const MAX_CONNECTIONS: usize = 64;
const CONNECTION_DEADLINE: Duration = Duration::from_secs(10);
/// After a failure to accept a connection, such as a lack of sockets, the next attempt waits this long.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Parses `HOST:PORT`. A port alone, with or without its colon, is on loopback.
pub fn parse_listen_address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.strip_prefix(':').unwrap_or(text).parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    // Scrapers of `localhost` fall back to IPv4, while those of 127.0.0.1 try nothing else.
    let addresses = text.to_socket_addrs().into_iter().flatten();
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or(format!(
        "write a port, such as {DEFAULT_PORT}, or an address of this machine with one, such as 0.0.0.0:{DEFAULT_PORT}"
    ))
}

/// Answers scrapes until the future is dropped.
pub async fn serve_metrics(
    listener: TcpListener,
    state: Arc<Mutex<WatchState>>,
    is_recording_failing: Arc<AtomicBool>,
) {
    let answer = move |request: Request<Incoming>| {
        let encode = || {
            let is_failing = is_recording_failing.load(Ordering::Relaxed);
            metrics::encode(&state.lock(), is_failing, UnixTime::now())
        };
        std::future::ready(Ok::<_, Infallible>(respond(&request, encode)))
    };
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            continue;
        };
        let connection = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(socket), service_fn(answer.clone()));
        connections.spawn(tokio::time::timeout(CONNECTION_DEADLINE, connection));
    }
}

fn respond(request: &Request<Incoming>, encode: impl FnOnce() -> String) -> Response<Full<Bytes>> {
    let (status, content_type, body) = match (request.method(), request.uri().path()) {
        (&Method::GET | &Method::HEAD, "/metrics") => (StatusCode::OK, OPEN_METRICS, encode()),
        (_, "/metrics") => (StatusCode::METHOD_NOT_ALLOWED, "text/plain", "Use GET.\n".into()),
        _ => (StatusCode::NOT_FOUND, "text/plain", "spyhop serves only /metrics.\n".into()),
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_named_address_leaves_loopback() {
        let parsed = ["9716", ":9716", "0.0.0.0:9716", "[::1]:1"]
            .map(|text| parse_listen_address(text).unwrap().to_string());
        assert_eq!(parsed, ["127.0.0.1:9716", "127.0.0.1:9716", "0.0.0.0:9716", "[::1]:1"]);
        assert!(["", "70000", "0.0.0.0"].iter().all(|text| parse_listen_address(text).is_err()));
    }
}
