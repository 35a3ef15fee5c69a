//! Reads pages from a server's web port, with limits on time and size.

use std::ops::RangeInclusive;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::HeaderMap;

use super::http::{HttpClient, UnsupportedAuth};
use crate::client::{self, Client, ServerAddress};
use crate::monitor::UnixTime;

const TIMEOUT: Duration = Duration::from_secs(6);
pub const MAX_BODY_LEN: usize = 16 << 20;

/// Why a page could not be read. The strings are the URL of the port or the page.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("its web port is off or not known (hbase.regionserver.info.port)")]
    NoPort,
    #[error("{0} does not answer")]
    Unreachable(String),
    #[error(transparent)]
    Refused(#[from] client::Error),
    #[error("{0} wants a Kerberos ticket (SPNEGO), and Kerberos is not switched on")]
    NeedsKerberos(String),
    #[error("{0} {1}")]
    NeedsLogin(String, UnsupportedAuth),
    #[error("{0} refused the Kerberos ticket for its HTTP principal")]
    TicketRefused(String),
    #[error("{0} is for web admins only (hbase.security.authentication.spnego.admin.users)")]
    Forbidden(String),
    #[error("{0} redirects to another host or port, which is not followed")]
    Redirected(String),
    #[error("{0} answered HTTP {1}")]
    Status(String, u16),
    #[error("{0} is larger than the limit of 16 MB")]
    TooLarge(String),
    #[error("{0} is not in the expected form")]
    Unreadable(String),
}

impl Error {
    /// Whether the port itself has failed, so that every other page would fail too.
    pub fn is_port_failure(&self) -> bool {
        use Error::*;
        matches!(
            self,
            NoPort
                | Unreachable(_)
                | Refused(_)
                | NeedsKerberos(_)
                | TicketRefused(_)
                | NeedsLogin(..)
        )
    }
}

pub struct Page<'a> {
    pub text: &'a str,
    /// When the response began to arrive, by the local clock.
    pub arrived: UnixTime,
    /// The earliest and latest time that the server's clock can have shown at `arrived`.
    pub server_time: Option<RangeInclusive<UnixTime>>,
}

/// Reads one server's web pages. It holds `None` if the server has no web port.
pub struct WebClient(Option<HttpClient>);

impl WebClient {
    pub fn new(client: &Client, server: &ServerAddress, port: Option<u16>) -> Self {
        Self(
            port.map(|port| {
                HttpClient::new(client.clone(), ServerAddress::new(server.host(), port))
            }),
        )
    }

    /// Returns the scheme, host and port, such as `https://rs-1:16030`.
    pub fn origin(&self) -> Option<String> {
        self.0.as_ref().map(HttpClient::origin)
    }

    /// Frees the buffers of an idle connection. One with TLS is kept, since it is costly to open.
    pub fn disconnect_if_plain(&mut self) {
        self.0.iter_mut().filter(|http| !http.is_https).for_each(HttpClient::disconnect);
    }

    /// Reads the whole body, then parses it.
    pub async fn get<T>(
        &mut self,
        path: &str,
        parse: impl Fn(&Page) -> Option<T>,
    ) -> Result<T, Error> {
        self.read(path, 0, parse).await
    }

    /// Reads only until `parse` succeeds on the start of the body, and then disconnects. A server
    /// that this would harm is read to the end.
    pub async fn peek<T>(
        &mut self,
        path: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<T, Error> {
        self.read(path, 128 << 10, |page| parse(page.text)).await
    }

    async fn read<T>(
        &mut self,
        path: &str,
        peek_len: usize,
        parse: impl Fn(&Page) -> Option<T>,
    ) -> Result<T, Error> {
        let http = self.0.as_mut().ok_or(Error::NoPort)?;
        let outcome = tokio::time::timeout(TIMEOUT, read_page(http, path, peek_len, parse)).await;
        let outcome = outcome.unwrap_or_else(|_| Err(Error::Unreachable(http.url(path))));
        if outcome.is_err() || peek_len > 0 {
            http.disconnect();
        }
        outcome
    }
}

async fn read_page<T>(
    http: &mut HttpClient,
    path: &str,
    peek_len: usize,
    parse: impl Fn(&Page) -> Option<T>,
) -> Result<T, Error> {
    let requested_at = UnixTime::now();
    let mut response = http.get(path).await?;
    let arrived = UnixTime::now();
    // The `Date` header is rounded down to a whole second, and was written at some time after the
    // request was sent.
    let server_time = parse_date_header(response.headers())
        .map(|date| date..=date + Duration::from_secs(1) + arrived.since(requested_at));
    let parse = |body: &[u8]| {
        parse(&Page {
            text: &String::from_utf8_lossy(body),
            arrived,
            server_time: server_time.clone(),
        })
    };
    let may_stop_early = !is_jetty_6(response.headers());
    let mut body = Vec::new();
    while let Some(frame) = response.frame().await {
        let frame = frame.map_err(|_| Error::Unreachable(http.url(path)))?;
        body.extend_from_slice(&frame.into_data().unwrap_or_default());
        if body.len() > MAX_BODY_LEN {
            return Err(Error::TooLarge(http.url(path)));
        }
        if may_stop_early
            && body.len() <= peek_len
            && let Some(found) = parse(&body)
        {
            return Ok(found);
        }
    }
    parse(&body).ok_or_else(|| Error::Unreadable(http.url(path)))
}

/// HBase 1's web server can lose a thread for minutes when a client leaves in the middle of a page.
/// It has only ten, so its web port would soon stop answering anyone.
fn is_jetty_6(headers: &HeaderMap) -> bool {
    headers.get(hyper::header::SERVER).is_some_and(|name| name.as_bytes().starts_with(b"Jetty(6."))
}

fn parse_date_header(headers: &HeaderMap) -> Option<UnixTime> {
    let header = headers.get(hyper::header::DATE)?;
    let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header.as_bytes()).ok()?;
    Some(UnixTime(date.as_millisecond()))
}
