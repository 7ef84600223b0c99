//! The certificate that the MySQL port offers.

use std::path::Path;
use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, ServerConnection};

use crate::error::{Error, Result};

#[derive(Clone)]
pub(crate) struct Tls {
    pub(super) acceptor: TlsAcceptor,
    pub(super) is_required: bool,
}

impl Tls {
    /// `None` if none of the three settings is given.
    pub(crate) fn load(certificate: Option<&Path>, key: Option<&Path>, is_required: bool) -> Result<Option<Self>> {
        let (certificate, key) = match (certificate, key) {
            (Some(certificate), Some(key)) => (certificate, key),
            (None, None) if !is_required => return Ok(None),
            _ => return Err(Error::Tls("give both --tls-cert and --tls-key".to_owned())),
        };
        let chain = CertificateDer::pem_file_iter(certificate)
            .and_then(|chain| chain.collect::<Result<Vec<_>, _>>())
            .and_then(|chain| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) })
            .map_err(|error| unreadable("--tls-cert", certificate, "certificate", error))?;
        let key = PrivateKeyDer::from_pem_file(key)
            .map_err(|error| unreadable("--tls-key", key, "unencrypted private key", error))?;
        #[expect(deprecated, reason = "it lacks post-quantum key exchange, but the storage clients link it already")]
        let provider = ring::default_provider();
        let config = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|error| Error::Tls(format!("--tls-cert and --tls-key are not a usable pair: {error}")))?;
        Ok(Some(Self { acceptor: Arc::new(config).into(), is_required }))
    }
}

/// The parser's own report may quote a line of the key.
fn unreadable(flag: &str, path: &Path, expected: &str, error: pem::Error) -> Error {
    Error::Tls(match error {
        pem::Error::Io(error) => format!("cannot read {flag} {}: {error}", path.display()),
        _ => format!("{flag} {} holds no {expected} in PEM format", path.display()),
    })
}

/// As IANA spells it.
pub(super) fn cipher_name(connection: &ServerConnection) -> String {
    let name = connection.negotiated_cipher_suite().and_then(|cipher| cipher.suite().as_str());
    name.unwrap_or_default().replace("TLS13_", "TLS_")
}
