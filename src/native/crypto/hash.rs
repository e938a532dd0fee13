//! Hashes, and their HMACs, from which rustls derives its keys.

use ring::{digest, hmac};
use rustls::crypto::hash::{self, HashAlgorithm, Output};
use rustls::crypto::hmac::{Hmac, Key, Tag};

pub static SHA256: Sha = Sha(&hmac::HMAC_SHA256, HashAlgorithm::SHA256);
pub static SHA384: Sha = Sha(&hmac::HMAC_SHA384, HashAlgorithm::SHA384);

pub struct Sha(&'static hmac::Algorithm, HashAlgorithm);

impl hash::Hash for Sha {
    fn start(&self) -> Box<dyn hash::Context> {
        Box::new(Hashing(digest::Context::new(self.0.digest_algorithm())))
    }

    fn hash(&self, bytes: &[u8]) -> Output {
        Output::new(digest::digest(self.0.digest_algorithm(), bytes).as_ref())
    }

    fn output_len(&self) -> usize {
        self.0.digest_algorithm().output_len()
    }

    fn algorithm(&self) -> HashAlgorithm {
        self.1
    }
}

#[derive(Clone)]
struct Hashing(digest::Context);

impl hash::Context for Hashing {
    fn fork_finish(&self) -> Output {
        self.fork().finish()
    }

    fn fork(&self) -> Box<dyn hash::Context> {
        Box::new(self.clone())
    }

    fn finish(self: Box<Self>) -> Output {
        Output::new(self.0.finish().as_ref())
    }

    fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }
}

impl Hmac for Sha {
    fn with_key(&self, key: &[u8]) -> Box<dyn Key> {
        Box::new(Keyed(hmac::Key::new(*self.0, key)))
    }

    fn hash_output_len(&self) -> usize {
        hash::Hash::output_len(self)
    }
}

struct Keyed(hmac::Key);

impl Key for Keyed {
    fn sign_concat(&self, first: &[u8], middle: &[&[u8]], last: &[u8]) -> Tag {
        let mut context = hmac::Context::with_key(&self.0);
        [first].iter().chain(middle).chain(&[last]).for_each(|part| context.update(part));
        Tag::new(context.sign().as_ref())
    }

    fn tag_len(&self) -> usize {
        self.0.algorithm().digest_algorithm().output_len()
    }
}
