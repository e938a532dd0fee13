//! Which servers' certificates are accepted, and what to do about one that is not.

use std::io;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

#[derive(Debug)]
pub struct Trust {
    pub roots: Arc<RootCertStore>,
    /// The certificates in `tls_ca`, which a server may also present as its own.
    pub given: Vec<CertificateDer<'static>>,
}

#[derive(Debug)]
pub struct Verifier {
    /// `None` accepts any server.
    pub trust: Option<Trust>,
    pub algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(Trust { roots, given }) = &self.trust else {
            return Ok(ServerCertVerified::assertion());
        };
        let (parsed, is_given) =
            (ParsedCertificate::try_from(presented)?, given.contains(presented));
        let all = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, all) {
            // `openssl req -x509` marks it as an authority. Its dates are checked before that.
            Err(error) if is_given && detail(&error) == Some(&webpki::Error::CaUsedAsEndEntity) => {
            }
            verdict => verdict?,
        }
        match verify_server_name(&parsed, name) {
            // Nor does it give it a name, which the very certificate does not need.
            Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
                presented: names,
                ..
            })) if is_given && names.is_empty() => {}
            verdict => verdict?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.if_verifying(|| {
            crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms)
        })
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.if_verifying(|| {
            crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms)
        })
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    /// A signature proves nothing about a key that anyone may have made, and checking it
    /// would refuse the certificates that are too old to parse.
    fn if_verifying(
        &self,
        check: impl FnOnce() -> Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.trust.is_some() { check() } else { Ok(HandshakeSignatureValid::assertion()) }
    }
}

/// A reason for which rustls has no name of its own.
fn detail(error: &Error) -> Option<&webpki::Error> {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return None };
    other.0.downcast_ref()
}

/// Rewrites a handshake's error to say why it failed, and which option cures that.
pub fn explain(failure: io::Error) -> io::Error {
    let text = match failure.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(error) => cause_and_cure(error),
        None => {
            format!(
                "the TLS handshake broke off: {failure}; if the server asks for a client certificate, \
             check tls_cert and tls_key; if it has no TLS, write redis:// in place of rediss://"
            )
        }
    };
    io::Error::new(failure.kind(), text)
}

fn cause_and_cure(error: &Error) -> String {
    use CertificateError::*;
    const OR_NOT: &str = "or skip verifying with tls_insecure=true";
    let is = |reason| detail(error) == Some(&reason);
    match error {
        Error::InvalidCertificate(why) => match why {
            _ if matches!(why, UnknownIssuer | BadSignature)
                || is(webpki::Error::CaUsedAsEndEntity) =>
            {
                format!(
                    "the server's certificate is self-signed or from an unknown authority; \
                 put it or its authority in tls_ca=FILE, {OR_NOT}"
                )
            }
            NotValidForNameContext { presented, .. } if presented.is_empty() => format!(
                "the server's certificate has no subjectAltName; issue one that has, {OR_NOT}"
            ),
            NotValidForNameContext { .. } => {
                format!("{why}; put one of its names in tls_server_name=NAME")
            }
            Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => {
                format!("{why}; renew it or set this machine's clock, {OR_NOT}")
            }
            _ if is(webpki::Error::UnsupportedCertVersion) => format!(
                "the server's certificate is of X.509 version 1; issue one with a subjectAltName, {OR_NOT}"
            ),
            _ => format!("the server's certificate is refused ({why}); issue another, {OR_NOT}"),
        },
        Error::InvalidMessage(_) => {
            "the server does not answer in TLS; write redis:// in place of rediss://".to_owned()
        }
        _ => format!(
            "{error}; the server must offer TLS 1.2 or 1.3, and if it asks for a client certificate, \
             check tls_cert and tls_key"
        ),
    }
}
