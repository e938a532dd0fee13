//! The key of a client's certificate.

use std::sync::Arc;

use ring::rand::SystemRandom;
use ring::signature::{
    self, ECDSA_P256_SHA256_ASN1_SIGNING, ECDSA_P384_SHA384_ASN1_SIGNING, EcdsaKeyPair,
    Ed25519KeyPair, KeyPair, RsaEncoding, RsaKeyPair,
};
use rustls::SignatureScheme::{self, *};
use rustls::crypto::KeyProvider;
use rustls::pki_types::{AlgorithmIdentifier, PrivateKeyDer, SubjectPublicKeyInfoDer, alg_id};
use rustls::sign::{Signer, SigningKey, public_key_to_spki};
use rustls::{Error, SignatureAlgorithm};

static RSA_PADDINGS: [(SignatureScheme, &dyn RsaEncoding); 6] = [
    (RSA_PSS_SHA512, &signature::RSA_PSS_SHA512),
    (RSA_PSS_SHA384, &signature::RSA_PSS_SHA384),
    (RSA_PSS_SHA256, &signature::RSA_PSS_SHA256),
    (RSA_PKCS1_SHA512, &signature::RSA_PKCS1_SHA512),
    (RSA_PKCS1_SHA384, &signature::RSA_PKCS1_SHA384),
    (RSA_PKCS1_SHA256, &signature::RSA_PKCS1_SHA256),
];

#[derive(Debug)]
pub struct Keys;

impl KeyProvider for Keys {
    fn load_private_key(&self, der: PrivateKeyDer<'static>) -> Result<Arc<dyn SigningKey>, Error> {
        let bytes = der.secret_der();
        let pair = match der {
            PrivateKeyDer::Pkcs1(_) => RsaKeyPair::from_der(bytes).ok().map(Pair::Rsa),
            PrivateKeyDer::Sec1(_) => ecdsa(|curve| pkcs8(curve, bytes)),
            _ => (RsaKeyPair::from_pkcs8(bytes).ok().map(Pair::Rsa))
                .or_else(|| ecdsa(|_| bytes.to_vec()))
                .or_else(|| {
                    Ed25519KeyPair::from_pkcs8_maybe_unchecked(bytes).ok().map(Pair::Ed25519)
                }),
        };
        let why = "it is not a key of RSA with 2048 to 4096 bits, P-256, P-384 or Ed25519";
        Ok(Arc::new(Key(Arc::new(pair.ok_or_else(|| Error::General(why.into()))?))))
    }
}

/// Tries each curve, with the PKCS #8 that `encoded` gives for it.
fn ecdsa(encoded: impl Fn(AlgorithmIdentifier) -> Vec<u8>) -> Option<Pair> {
    let curves = [
        (alg_id::ECDSA_P256, ECDSA_NISTP256_SHA256, &ECDSA_P256_SHA256_ASN1_SIGNING),
        (alg_id::ECDSA_P384, ECDSA_NISTP384_SHA384, &ECDSA_P384_SHA384_ASN1_SIGNING),
    ];
    curves.into_iter().find_map(|(curve, scheme, algorithm)| {
        let pair = EcdsaKeyPair::from_pkcs8(algorithm, &encoded(curve), &SystemRandom::new());
        Some(Pair::Ecdsa(pair.ok()?, curve, scheme))
    })
}

/// Wraps an `EC PRIVATE KEY`, which ring does not read, as RFC 5208 describes.
fn pkcs8(curve: AlgorithmIdentifier, sec1: &[u8]) -> Vec<u8> {
    const INTEGER: u8 = 0x02;
    const OCTETS: u8 = 0x04;
    const SEQUENCE: u8 = 0x30;
    let der = |tag: u8, content: &[u8]| match (content.len() as u16).to_be_bytes() {
        [0, short @ ..0x80] => [&[tag, short], content].concat(),
        [0, low] => [&[tag, 0x81, low], content].concat(),
        [high, low] => [&[tag, 0x82, high, low], content].concat(),
    };
    der(SEQUENCE, &[der(INTEGER, &[0]), der(SEQUENCE, curve.as_ref()), der(OCTETS, sec1)].concat())
}

/// ring's `Debug` shows only the public half.
#[derive(Debug)]
enum Pair {
    Rsa(RsaKeyPair),
    Ecdsa(EcdsaKeyPair, AlgorithmIdentifier, SignatureScheme),
    Ed25519(Ed25519KeyPair),
}

#[derive(Debug)]
struct Key(Arc<Pair>);

impl SigningKey for Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        let ours = match *self.0 {
            Pair::Rsa(_) => RSA_PADDINGS.map(|(scheme, _)| scheme).to_vec(),
            Pair::Ecdsa(_, _, scheme) => vec![scheme],
            Pair::Ed25519(_) => vec![ED25519],
        };
        let scheme = ours.into_iter().find(|scheme| offered.contains(scheme))?;
        Some(Box::new(Chosen(self.0.clone(), scheme)))
    }

    /// It lets rustls refuse a key that is not its certificate's.
    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        Some(match &*self.0 {
            Pair::Rsa(pair) => public_key_to_spki(&alg_id::RSA_ENCRYPTION, pair.public_key()),
            Pair::Ecdsa(pair, curve, _) => public_key_to_spki(curve, pair.public_key()),
            Pair::Ed25519(pair) => public_key_to_spki(&alg_id::ED25519, pair.public_key()),
        })
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        match *self.0 {
            Pair::Rsa(_) => SignatureAlgorithm::RSA,
            Pair::Ecdsa(..) => SignatureAlgorithm::ECDSA,
            Pair::Ed25519(_) => SignatureAlgorithm::ED25519,
        }
    }
}

#[derive(Debug)]
struct Chosen(Arc<Pair>, SignatureScheme);

impl Signer for Chosen {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        let random = SystemRandom::new();
        let signed = match &*self.0 {
            Pair::Rsa(pair) => {
                let padding = RSA_PADDINGS.iter().find(|(scheme, _)| *scheme == self.1);
                let (_, padding) = padding.expect("the scheme was chosen from this list");
                let mut signed = vec![0; pair.public().modulus_len()];
                pair.sign(*padding, &random, message, &mut signed).map(|()| signed)
            }
            Pair::Ecdsa(pair, ..) => pair.sign(&random, message).map(|it| it.as_ref().to_vec()),
            Pair::Ed25519(pair) => Ok(pair.sign(message).as_ref().to_vec()),
        };
        signed.map_err(|_| Error::General("signing with tls_key failed".into()))
    }

    fn scheme(&self) -> SignatureScheme {
        self.1
    }
}
