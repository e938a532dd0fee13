//! Agreeing on a secret.

use ring::agreement::{self, Algorithm, EphemeralPrivateKey, PublicKey, UnparsedPublicKey};
use ring::rand::SystemRandom;
use rustls::crypto::{ActiveKeyExchange, SharedSecret, SupportedKxGroup};
use rustls::{Error, NamedGroup, PeerMisbehaved};

/// The first is offered unasked.
pub static GROUPS: [Group; 3] = [
    Group(NamedGroup::X25519, &agreement::X25519),
    Group(NamedGroup::secp256r1, &agreement::ECDH_P256),
    Group(NamedGroup::secp384r1, &agreement::ECDH_P384),
];

#[derive(Debug)]
pub struct Group(NamedGroup, &'static Algorithm);

impl SupportedKxGroup for Group {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let failed = |_| Error::FailedToGetRandomBytes;
        let private =
            EphemeralPrivateKey::generate(self.1, &SystemRandom::new()).map_err(failed)?;
        let public = private.compute_public_key().map_err(failed)?;
        Ok(Box::new(Exchange { group: self.0, private, public }))
    }

    fn name(&self) -> NamedGroup {
        self.0
    }
}

struct Exchange {
    group: NamedGroup,
    private: EphemeralPrivateKey,
    public: PublicKey,
}

impl ActiveKeyExchange for Exchange {
    /// ring refuses a point that is compressed, off the curve, or of low order.
    fn complete(self: Box<Self>, theirs: &[u8]) -> Result<SharedSecret, Error> {
        let theirs = UnparsedPublicKey::new(self.private.algorithm(), theirs);
        agreement::agree_ephemeral(self.private, &theirs, |secret| SharedSecret::from(secret))
            .map_err(|_| PeerMisbehaved::InvalidKeyShare.into())
    }

    fn pub_key(&self) -> &[u8] {
        self.public.as_ref()
    }

    fn group(&self) -> NamedGroup {
        self.group
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_group_agrees_on_a_secret_and_refuses_a_point_of_zeroes() {
        for (group, length) in GROUPS.iter().zip([32, 65, 97]) {
            let [ours, theirs, third] = [(); 3].map(|()| group.start().unwrap());
            let (our_key, their_key) = (ours.pub_key().to_vec(), theirs.pub_key().to_vec());
            assert_eq!(our_key.len(), length);
            let (one, other) = (ours.complete(&their_key), theirs.complete(&our_key));
            assert_eq!(one.unwrap().secret_bytes(), other.unwrap().secret_bytes());
            assert!(third.complete(&vec![0; length]).is_err());
        }
    }
}
