//! Certificates and private keys from PEM and PKCS#12 files.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use p12_keystore::Pkcs12Archive;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};

use crate::client::{Error, Result};

const MAX_FILE_LEN: u64 = 16 << 20;
const JKS_MAGIC: [u8; 4] = [0xFE, 0xED, 0xFE, 0xED];
/// The tag with which a DER file begins.
const SEQUENCE: u8 = 0x30;

#[derive(Clone)]
pub struct KeyFile {
    pub path: PathBuf,
    pub password: String,
}

#[derive(Default)]
pub struct Contents {
    /// In the order of the file, but with the key's own certificate first.
    pub certificates: Vec<CertificateDer<'static>>,
    pub key: Option<PrivateKeyDer<'static>>,
}

impl fmt::Debug for KeyFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

impl KeyFile {
    pub fn unusable(&self, cause: impl fmt::Display) -> Error {
        Error::KeyFile { path: self.path.clone(), cause: cause.to_string() }
    }

    /// The format is told by the contents, since the endings in use mean nothing.
    pub fn read(&self) -> Result<Contents> {
        let bytes = read_capped(&self.path).map_err(|error| self.unusable(error))?;
        let holds = |text: &str| memchr::memmem::find(&bytes, text.as_bytes()).is_some();
        if holds("ENCRYPTED PRIVATE KEY-----") || holds("Proc-Type: 4,ENCRYPTED") {
            Err(self.unusable(
                "its PEM key is encrypted; `openssl pkcs12 -export` makes a PKCS#12 file of it",
            ))
        } else if holds("-----BEGIN ") {
            self.pem(&bytes)
        } else if bytes.starts_with(&JKS_MAGIC) {
            Err(self.unusable(
                "it is a JKS store; `keytool -importkeystore -deststoretype pkcs12` converts it",
            ))
        } else if bytes.starts_with(&[SEQUENCE]) {
            self.pkcs12(&bytes)
        } else {
            Err(self.unusable("it is neither PEM nor PKCS#12"))
        }
    }

    fn pem(&self, bytes: &[u8]) -> Result<Contents> {
        let bytes = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes);
        // The parser's own message can quote a line of the key.
        let certificates = CertificateDer::pem_slice_iter(bytes).collect::<Result<_, _>>();
        let certificates = certificates.map_err(|_| self.unusable("its PEM text is damaged"))?;
        Ok(Contents { certificates, key: PrivateKeyDer::from_pem_slice(bytes).ok() })
    }

    fn pkcs12(&self, bytes: &[u8]) -> Result<Contents> {
        let archive = Pkcs12Archive::from_pkcs12(bytes, &self.password);
        let Pkcs12Archive { keys, mut certs, .. } = archive.map_err(|error| match error {
            p12_keystore::error::Error::MacError(_) if self.password.is_empty() => {
                self.unusable("it needs a password")
            }
            p12_keystore::error::Error::MacError(_) => self.unusable("the password is wrong"),
            error => self.unusable(format!("it is not a readable PKCS#12 file: {error}")),
        })?;
        let key = keys.first();
        let key_id = key.and_then(|key| key.local_key_id.as_ref()).map(AsRef::as_ref);
        certs.sort_by_key(|bag| bag.local_key_id.as_deref() != key_id);
        Ok(Contents {
            certificates: certs.iter().map(|bag| bag.cert.as_der().to_vec().into()).collect(),
            key: key.map(|bag| PrivatePkcs8KeyDer::from(bag.key.as_der().to_vec()).into()),
        })
    }
}

fn read_capped(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path)?.take(MAX_FILE_LEN).read_to_end(&mut bytes)? as u64 {
        MAX_FILE_LEN => Err(std::io::Error::other("it is larger than the limit of 16 MB")),
        _ => Ok(bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_read_is_named_and_never_quoted() {
        for (contents, cause) in [
            (&b"\xFE\xED\xFE\xED"[..], "JKS"),
            (b"-----BEGIN ENCRYPTED PRIVATE KEY-----\nhush", "encrypted"),
            (b"-----BEGIN CERTIFICATE-----\nhush", "damaged"),
            (b"0hush", "not a readable PKCS#12"),
            (b"", "neither"),
        ] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, contents).unwrap();
            let file = KeyFile { path: file.path().into(), password: "hush".into() };
            let message = format!("{} {file:?}", file.read().err().unwrap());
            assert!(message.contains(cause) && !message.contains("hush"), "{message}");
        }
    }
}
