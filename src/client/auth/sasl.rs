//! SASL's GSSAPI mechanism (RFC 4752) in HBase's framing, and the wrapping that may follow it.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio_util::codec::LengthDelimitedCodec;
use tokio_util::io::StreamReader;

use super::gssapi::Context;
use super::{Kerberos, Protection};
use crate::client::net::{Stream, promptly, unreachable};
use crate::client::{Error, Result, ServerAddress};

/// In place of a token's length, from a server that is not secured.
const SWITCH_TO_SIMPLE: i32 = -88;
const MAX_TOKEN_LEN: i32 = 1 << 20;
/// Servers take and send more than the 64 KiB that they name, but a request need not be.
const WRAPPED_CHUNK_LEN: usize = 63 << 10;

pub enum Agreed {
    /// The server is not secured, and the user has allowed that.
    Simple,
    /// With a seal, unless the protection is only authentication.
    Kerberos(Protection, Option<Seal>),
}

/// Signs or encrypts all that follows the handshake.
#[derive(Clone)]
pub struct Seal {
    context: Arc<Mutex<Context>>,
    encrypts: bool,
}

enum Answer {
    Token(Vec<u8>),
    NotSecured,
    Refusal(String),
}

fn bit(level: Protection) -> u8 {
    1 << level as u8
}

/// Follows the preamble, and ends where the connection header is due.
pub async fn authenticate(
    socket: &mut Stream,
    kerberos: &Arc<Kerberos>,
    principal: &str,
    server: &ServerAddress,
) -> Result<Agreed> {
    let refused = |cause| Error::Authentication { server: server.clone(), cause };
    let broken = |error| unreachable(server, error);
    let (mut context, mut token) = kerberos.introduce(principal, server).await?;
    let handshake = async {
        let offer = loop {
            send(socket, &token).await.map_err(broken)?;
            match receive(socket).await.map_err(broken)? {
                Answer::NotSecured if kerberos.allows_simple => return Ok(Agreed::Simple),
                Answer::NotSecured => return Err(Error::NotSecured { server: server.clone() }),
                Answer::Refusal(cause) => {
                    return Err(refused(format!("it refused a ticket for {principal}: {cause}")));
                }
                Answer::Token(offer) if context.is_established => break offer,
                Answer::Token(challenge) => token = context.step(&challenge).map_err(refused)?,
            }
        };
        let offer = context.unwrap(&offer, false).map_err(refused)?;
        let level = choose(&offer, kerberos.least_protection).map_err(refused)?;
        let max_len = if level == Protection::Authentication { 0 } else { 0xFF };
        let choice = context.wrap(&[bit(level), max_len, max_len, max_len], false);
        send(socket, &choice.map_err(refused)?).await.map_err(broken)?;
        let seal = (level > Protection::Authentication).then(|| Seal {
            context: Arc::new(Mutex::new(context)),
            encrypts: level == Protection::Privacy,
        });
        Ok(Agreed::Kerberos(level, seal))
    };
    promptly(server, handshake).await
}

fn choose(offer: &[u8], least: Protection) -> Result<Protection, String> {
    let mask = offer.first().copied().unwrap_or(0);
    match Protection::ALL.into_iter().rfind(|&level| mask & bit(level) != 0) {
        Some(best) if best >= least => Ok(best),
        Some(best) => Err(format!("its hbase.rpc.protection is {best}, and {least} is required")),
        None => Err("it offers no known protection".into()),
    }
}

async fn send(socket: &mut Stream, token: &[u8]) -> io::Result<()> {
    socket.write_all(&[&(token.len() as u32).to_be_bytes(), token].concat()).await?;
    socket.flush().await
}

async fn receive(socket: &mut Stream) -> io::Result<Answer> {
    let (status, len) = (socket.read_i32().await?, socket.read_i32().await?);
    let read = async |socket: &mut Stream, len: i32| {
        if !(0..=MAX_TOKEN_LEN).contains(&len) {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "its answer is not SASL"));
        }
        let mut bytes = vec![0; len as usize];
        socket.read_exact(&mut bytes).await.map(|_| bytes)
    };
    match (status, len) {
        (0, SWITCH_TO_SIMPLE) => Ok(Answer::NotSecured),
        (0, len) => read(socket, len).await.map(Answer::Token),
        (_, class_len) => {
            read(socket, class_len).await?;
            let len = socket.read_i32().await?;
            let message = read(socket, len.max(0)).await?;
            Ok(Answer::Refusal(String::from_utf8_lossy(&message).chars().take(300).collect()))
        }
    }
}

fn tampered(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("Kerberos protection failed: {cause}"))
}

impl Seal {
    /// The bytes to send for these.
    pub fn wrap(&self, plain: &[u8]) -> io::Result<Vec<u8>> {
        let (mut context, mut sealed) = (self.context.lock(), Vec::new());
        for chunk in plain.chunks(WRAPPED_CHUNK_LEN) {
            let token = context.wrap(chunk, self.encrypts).map_err(tampered)?;
            sealed.extend((token.len() as u32).to_be_bytes());
            sealed.extend(token);
        }
        Ok(sealed)
    }

    /// The tokens that arrive, as one stream of what they hold.
    pub fn unwrapping(self, socket: impl AsyncRead, max_token_len: usize) -> impl AsyncRead {
        let tokens =
            LengthDelimitedCodec::builder().max_frame_length(max_token_len).new_read(socket);
        StreamReader::new(tokens.map(move |token| {
            self.context.lock().unwrap(&token?, self.encrypts).map(Bytes::from).map_err(tampered)
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::Protection::*;
    use super::*;

    #[test]
    fn the_strongest_offer_is_taken_and_a_weak_one_refused() {
        assert_eq!(choose(&[1 | 2, 1, 0, 0], Authentication), Ok(Integrity));
        assert_eq!(choose(&[4, 1, 0, 0], Privacy), Ok(Privacy));
        assert!(choose(&[1 | 2, 1, 0, 0], Privacy).unwrap_err().contains("privacy is required"));
        assert!(choose(&[], Authentication).is_err());
    }
}
