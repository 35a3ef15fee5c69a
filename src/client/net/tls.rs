//! TLS, for RPC and for the web ports.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::crypto::{self, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::{
    self, AlertDescription, CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore,
    SignatureScheme,
};

use super::key_files::KeyFile;
use super::{Stream, promptly, unreachable};
use crate::client::{Error, Result, ServerAddress};

pub const WANTS_CERTIFICATE: &str = "it wants a client certificate";

/// Whom to trust and what to present, for [`ClientBuilder::tls`](crate::client::ClientBuilder::tls).
///
/// Files are PEM or PKCS#12, and are read on connecting. A password is for PKCS#12 and may be empty.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Tls {
    trusted: Vec<KeyFile>,
    identity: Vec<KeyFile>,
    skips_verification: bool,
}

impl Tls {
    /// Trusts the system's authorities, and presents no certificate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Trusts the certificates in this file instead of the system's. It adds to earlier calls.
    pub fn trust(mut self, file: impl Into<PathBuf>, password: &str) -> Self {
        self.trusted.push(KeyFile { path: file.into(), password: password.into() });
        self
    }

    /// Presents the certificate chain and key in this file. Call it twice if they are in two.
    pub fn identity(mut self, file: impl Into<PathBuf>, password: &str) -> Self {
        self.identity.push(KeyFile { path: file.into(), password: password.into() });
        self
    }

    /// Accepts any certificate for any name, so anyone on the path can pose as a server.
    pub fn danger_skip_verification(mut self, skip: bool) -> Self {
        self.skips_verification = skip;
        self
    }

    fn roots(&self) -> Result<RootCertStore> {
        let mut roots = RootCertStore::empty();
        if self.trusted.is_empty() {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        for file in &self.trusted {
            if roots.add_parsable_certificates(file.read()?.certificates).0 == 0 {
                return Err(file.unusable("it holds no certificate"));
            }
        }
        Ok(roots)
    }
}

#[derive(Clone)]
pub struct TlsConnector(tokio_rustls::TlsConnector);

impl TlsConnector {
    pub fn new(tls: &Tls) -> Result<Self> {
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Invalid(error.to_string()))?;
        let config = match tls.skips_verification {
            true => {
                config.dangerous().with_custom_certificate_verifier(Arc::new(Anyone(algorithms)))
            }
            false => config.with_root_certificates(tls.roots()?),
        };
        let (mut chain, mut key) = (Vec::new(), None);
        for file in &tls.identity {
            let contents = file.read()?;
            chain.extend(contents.certificates);
            key = key.or(contents.key);
        }
        let config = match (tls.identity.last(), key) {
            (None, _) => config.with_no_client_auth(),
            (Some(file), None) => return Err(file.unusable("it holds no private key")),
            (Some(file), _) if chain.is_empty() => {
                return Err(file.unusable("no certificate goes with this key"));
            }
            (Some(file), Some(key)) => {
                config.with_client_auth_cert(chain, key).map_err(|error| {
                    file.unusable(format!("its key does not suit the certificate: {error}"))
                })?
            }
        };
        Ok(Self(Arc::new(config).into()))
    }

    /// The certificate must name `server`, wherever the socket was dialled.
    pub async fn secure(&self, server: &ServerAddress, socket: TcpStream) -> Result<Stream> {
        let name = ServerName::try_from(server.host().to_owned()).map_err(|_| Error::Tls {
            server: server.clone(),
            cause: "no certificate can hold that host name".into(),
        })?;
        let handshake = async {
            let stream = self.0.connect(name, socket).await.map_err(|error| {
                certificate_refusal(server, &error)
                    .or_else(|| handshake_failure(server, &error))
                    .unwrap_or_else(|| unreachable(server, error))
            })?;
            Ok(Box::new(stream) as Stream)
        };
        promptly(server, handshake).await
    }
}

/// The server's verdict on our certificate, which under TLS 1.3 comes only with the first read.
pub fn certificate_refusal(server: &ServerAddress, error: &io::Error) -> Option<Error> {
    use AlertDescription::*;
    let rustls::Error::AlertReceived(
        alert @ (BadCertificate | CertificateRequired | CertificateUnknown | CertificateExpired
        | HandshakeFailure | UnknownCA),
    ) = error.get_ref()?.downcast_ref()?
    else {
        return None;
    };
    let or_else = if *alert == HandshakeFailure { ", or shares no cipher with us" } else { "" };
    let cause =
        format!("{WANTS_CERTIFICATE} that it trusts and that names this host{or_else} ({alert:?})");
    Some(Error::Tls { server: server.clone(), cause })
}

fn handshake_failure(server: &ServerAddress, error: &io::Error) -> Option<Error> {
    use CertificateError::{BadSignature, NotValidForNameContext, UnknownIssuer};
    use rustls::Error::{InvalidCertificate, InvalidMessage};
    let cause = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(InvalidCertificate(UnknownIssuer | BadSignature)) => {
            "its certificate is not signed by a trusted authority".into()
        }
        Some(InvalidCertificate(flaw @ NotValidForNameContext { .. })) => {
            format!("its certificate is for another host name: {flaw}")
        }
        Some(InvalidCertificate(flaw)) => format!("its certificate is not valid: {flaw}"),
        Some(InvalidMessage(_)) => "it does not speak TLS on this port".into(),
        Some(other) => other.to_string(),
        None if error.kind() == io::ErrorKind::UnexpectedEof => {
            "it hung up during the handshake, so it may have TLS off".into()
        }
        None => return None,
    };
    Some(Error::Tls { server: server.clone(), cause })
}

#[derive(Debug)]
struct Anyone(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for Anyone {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    // A signature by an unverified key proves nothing, and checking it would refuse the X.509 v1
    // certificates that this mode is needed for.
    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
