//! What rustls needs of cryptography, from ring.
//!
//! rustls has such a provider, but only behind a Cargo feature, and features are shared by
//! the whole program. A service's own `ClientConfig::builder()` panics once two providers are
//! switched on, so we may switch on neither. This has the same suites, groups and kinds of
//! key as rustls's own, and only joins two interfaces. rustls 0.24 moves its providers to
//! crates, which can then replace it.

mod exchange;
mod hash;
mod records;
mod signing;

use ring::rand::{SecureRandom as _, SystemRandom};
use rustls::CipherSuite::*;
use rustls::SignatureScheme::{self, *};
use rustls::crypto::tls12::PrfUsingHmac;
use rustls::crypto::tls13::HkdfUsingHmac;
use rustls::crypto::{
    CipherSuiteCommon, CryptoProvider, GetRandomFailed, KeyExchangeAlgorithm, SecureRandom,
    WebPkiSupportedAlgorithms,
};
use rustls::{SupportedCipherSuite, Tls12CipherSuite, Tls13CipherSuite};
use webpki::ring as verify;

use self::hash::{SHA256, SHA384};
use self::records::{AES_128, AES_256, CHACHA20};

pub fn provider() -> CryptoProvider {
    let newer = TLS13.iter().map(SupportedCipherSuite::Tls13);
    CryptoProvider {
        cipher_suites: newer.chain(TLS12.iter().map(SupportedCipherSuite::Tls12)).collect(),
        kx_groups: exchange::GROUPS.iter().map(|group| group as _).collect(),
        signature_verification_algorithms: VERIFYING,
        secure_random: &Random,
        key_provider: &signing::Keys,
    }
}

macro_rules! common {
    ($suite:ident, $cipher:ident, $hash:ident) => {
        CipherSuiteCommon {
            suite: $suite,
            hash_provider: &$hash,
            confidentiality_limit: $cipher.most_records,
        }
    };
}

macro_rules! tls13 {
    ($suite:ident, $cipher:ident, $hash:ident) => {
        Tls13CipherSuite {
            common: common!($suite, $cipher, $hash),
            hkdf_provider: &HkdfUsingHmac(&$hash),
            aead_alg: &$cipher,
            quic: None,
        }
    };
}

macro_rules! tls12 {
    ($suite:ident, $schemes:ident, $cipher:ident, $hash:ident) => {
        Tls12CipherSuite {
            common: common!($suite, $cipher, $hash),
            prf_provider: &PrfUsingHmac(&$hash),
            kx: KeyExchangeAlgorithm::ECDHE,
            sign: $schemes,
            aead_alg: &$cipher,
        }
    };
}

static TLS13: [Tls13CipherSuite; 3] = [
    tls13!(TLS13_AES_256_GCM_SHA384, AES_256, SHA384),
    tls13!(TLS13_AES_128_GCM_SHA256, AES_128, SHA256),
    tls13!(TLS13_CHACHA20_POLY1305_SHA256, CHACHA20, SHA256),
];

static TLS12: [Tls12CipherSuite; 6] = [
    tls12!(TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, ELLIPTIC, AES_256, SHA384),
    tls12!(TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, ELLIPTIC, AES_128, SHA256),
    tls12!(TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, ELLIPTIC, CHACHA20, SHA256),
    tls12!(TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, RSA, AES_256, SHA384),
    tls12!(TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, RSA, AES_128, SHA256),
    tls12!(TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256, RSA, CHACHA20, SHA256),
];

const ELLIPTIC: &[SignatureScheme] = &[ED25519, ECDSA_NISTP384_SHA384, ECDSA_NISTP256_SHA256];
const RSA: &[SignatureScheme] = &[
    RSA_PSS_SHA512,
    RSA_PSS_SHA384,
    RSA_PSS_SHA256,
    RSA_PKCS1_SHA512,
    RSA_PKCS1_SHA384,
    RSA_PKCS1_SHA256,
];

/// In TLS 1.2 an ECDSA scheme names only the hash. TLS 1.3 takes the first of each list.
static VERIFYING: WebPkiSupportedAlgorithms = WebPkiSupportedAlgorithms {
    all: webpki::ALL_VERIFICATION_ALGS,
    mapping: &[
        (ECDSA_NISTP384_SHA384, &[verify::ECDSA_P384_SHA384, verify::ECDSA_P256_SHA384]),
        (ECDSA_NISTP256_SHA256, &[verify::ECDSA_P256_SHA256, verify::ECDSA_P384_SHA256]),
        (ED25519, &[verify::ED25519]),
        (RSA_PSS_SHA512, &[verify::RSA_PSS_2048_8192_SHA512_LEGACY_KEY]),
        (RSA_PSS_SHA384, &[verify::RSA_PSS_2048_8192_SHA384_LEGACY_KEY]),
        (RSA_PSS_SHA256, &[verify::RSA_PSS_2048_8192_SHA256_LEGACY_KEY]),
        (RSA_PKCS1_SHA512, &[verify::RSA_PKCS1_2048_8192_SHA512]),
        (RSA_PKCS1_SHA384, &[verify::RSA_PKCS1_2048_8192_SHA384]),
        (RSA_PKCS1_SHA256, &[verify::RSA_PKCS1_2048_8192_SHA256]),
    ],
};

#[derive(Debug)]
struct Random;

impl SecureRandom for Random {
    fn fill(&self, bytes: &mut [u8]) -> Result<(), GetRandomFailed> {
        SystemRandom::new().fill(bytes).map_err(|_| GetRandomFailed)
    }
}
