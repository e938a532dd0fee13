//! TLS as the URL's options ask for it.

use std::fmt::Display;
use std::sync::Arc;

use once_cell::race::OnceBox;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio_rustls::TlsConnector;

use super::crypto;
use super::verifier::{Trust, Verifier};
use crate::error::{Error, Result};
use crate::host::Tls;

impl Tls {
    /// Reads the files each time, so a new connection gets renewed certificates.
    pub fn connector(&self) -> Result<TlsConnector> {
        let trust = match &self.ca {
            Some(path) => {
                let (mut roots, given) = (RootCertStore::empty(), certificates("tls_ca", path)?);
                for certificate in given.iter().cloned() {
                    roots.add(certificate).map_err(|error| unusable("tls_ca", path, error))?;
                }
                Some(Trust { roots: Arc::new(roots), given })
            }
            None if self.insecure => None,
            None => Some(Trust { roots: system_roots(), given: Vec::new() }),
        };
        let provider = Arc::new(crypto::provider());
        let verifier = Verifier { trust, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("the provider has suites for the default versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match (&self.cert, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (None, Some(_)) => return Err(Error::invalid("tls_key needs tls_cert")),
            (Some(cert), key) => {
                let (chain, path) = (certificates("tls_cert", cert)?, key.as_ref().unwrap_or(cert));
                let key = PrivateKeyDer::from_pem_file(path)
                    .map_err(|error| unreadable("tls_key", path, error))?;
                builder
                    .with_client_auth_cert(chain, key)
                    .map_err(|error| unusable("tls_key", path, error))?
            }
        };
        Ok(Arc::new(config).into())
    }

    /// The name that the certificate of `host` must have.
    pub fn name_for(&self, host: &str) -> Result<ServerName<'static>> {
        let name = self.server_name.as_deref().unwrap_or(host).to_owned();
        name.try_into().map_err(|_| {
            Error::invalid("the host or tls_server_name is not a name that a certificate can have")
        })
    }
}

fn system_roots() -> Arc<RootCertStore> {
    static ROOTS: OnceBox<Arc<RootCertStore>> = OnceBox::new();
    let load = || {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Box::new(Arc::new(roots))
    };
    ROOTS.get_or_init(load).clone()
}

fn certificates(option: &str, path: &str) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect::<std::result::Result<Vec<_>, _>>)
    {
        Ok(found) if !found.is_empty() => Ok(found),
        other => Err(unreadable(option, path, other.err().unwrap_or(pem::Error::NoItemsFound))),
    }
}

fn unreadable(option: &str, path: &str, error: pem::Error) -> Error {
    match error {
        pem::Error::Io(error) => unusable(option, path, error),
        // The parser's own message may quote a line of a key.
        _ => unusable(option, path, "it has no such item in unencrypted PEM format"),
    }
}

fn unusable(option: &str, path: &str, cause: impl Display) -> Error {
    Error::invalid(format!("{option}={path:?} cannot be used: {cause}"))
}
