//! Sealing and opening records: RFC 8446, 5.2 for TLS 1.3, and RFCs 5288 and 7905 for TLS 1.2.

use ring::aead::{self, Aad, Algorithm, LessSafeKey, UnboundKey};
use rustls::crypto::cipher::{
    AeadKey, InboundOpaqueMessage, InboundPlainMessage, Iv, KeyBlockShape, MessageDecrypter,
    MessageEncrypter, NONCE_LEN, Nonce, OutboundOpaqueMessage, OutboundPlainMessage,
    PrefixedPayload, Tls12AeadAlgorithm, Tls13AeadAlgorithm, UnsupportedOperationError,
    make_tls12_aad, make_tls13_aad,
};
use rustls::{ConnectionTrafficSecrets, ContentType, Error, ProtocolVersion};

const TAG_LEN: usize = 16;
const MAX_PLAIN_LEN: usize = 1 << 14;

pub const AES_128: Cipher = Cipher { aead: &aead::AES_128_GCM, explicit: 8, most_records: 1 << 24 };
pub const AES_256: Cipher = Cipher { aead: &aead::AES_256_GCM, ..AES_128 };
pub const CHACHA20: Cipher =
    Cipher { aead: &aead::CHACHA20_POLY1305, explicit: 0, most_records: u64::MAX };

pub struct Cipher {
    aead: &'static Algorithm,
    /// How many of its nonce's last bytes a TLS 1.2 record carries in front.
    explicit: usize,
    /// How many records one key may seal.
    pub most_records: u64,
}

/// One direction of a connection. rustls numbers its records, so no nonce is used twice.
struct Direction {
    key: LessSafeKey,
    iv: Iv,
}

impl Direction {
    fn new(cipher: &Cipher, key: &AeadKey, iv: Iv) -> Self {
        let key = UnboundKey::new(cipher.aead, key.as_ref()).expect("rustls asked for its length");
        Self { key: LessSafeKey::new(key), iv }
    }

    fn nonce(&self, number: u64) -> [u8; NONCE_LEN] {
        Nonce::new(&self.iv, number).0
    }

    /// Encrypts the payload after its first `clear` bytes, and adds the tag.
    fn seal(
        &self,
        number: u64,
        header: &[u8],
        payload: &mut PrefixedPayload,
        clear: usize,
    ) -> Result<(), Error> {
        let nonce = aead::Nonce::assume_unique_for_key(self.nonce(number));
        let secret = &mut payload.as_mut()[clear..];
        let tag = self.key.seal_in_place_separate_tag(nonce, Aad::from(header), secret);
        payload.extend_from_slice(tag.map_err(|_| Error::EncryptError)?.as_ref());
        Ok(())
    }

    /// Checks the tag, and decrypts to the payload's start what follows its first `clear` bytes.
    fn open(
        &self,
        nonce: [u8; NONCE_LEN],
        header: &[u8],
        record: &mut InboundOpaqueMessage<'_>,
        clear: usize,
    ) -> Result<(), Error> {
        let nonce = aead::Nonce::assume_unique_for_key(nonce);
        let plain = self.key.open_within(nonce, Aad::from(header), &mut record.payload, clear..);
        let length = plain.map_err(|_| Error::DecryptError)?.len();
        record.payload.truncate(length);
        Ok(())
    }
}

impl Tls13AeadAlgorithm for Cipher {
    fn encrypter(&self, key: AeadKey, iv: Iv) -> Box<dyn MessageEncrypter> {
        Box::new(Tls13(Direction::new(self, &key, iv)))
    }

    fn decrypter(&self, key: AeadKey, iv: Iv) -> Box<dyn MessageDecrypter> {
        Box::new(Tls13(Direction::new(self, &key, iv)))
    }

    fn key_len(&self) -> usize {
        self.aead.key_len()
    }

    fn extract_keys(
        &self,
        _: AeadKey,
        _: Iv,
    ) -> Result<ConnectionTrafficSecrets, UnsupportedOperationError> {
        Err(UnsupportedOperationError)
    }
}

struct Tls13(Direction);

impl MessageEncrypter for Tls13 {
    fn encrypt(
        &mut self,
        plain: OutboundPlainMessage<'_>,
        number: u64,
    ) -> Result<OutboundOpaqueMessage, Error> {
        let length = self.encrypted_payload_len(plain.payload.len());
        let mut payload = PrefixedPayload::with_capacity(length);
        payload.extend_from_chunks(&plain.payload);
        payload.extend_from_slice(&[plain.typ.into()]);
        self.0.seal(number, &make_tls13_aad(length), &mut payload, 0)?;
        // Every record of TLS 1.3 poses as this.
        let (kind, version) = (ContentType::ApplicationData, ProtocolVersion::TLSv1_2);
        Ok(OutboundOpaqueMessage::new(kind, version, payload))
    }

    fn encrypted_payload_len(&self, plain: usize) -> usize {
        plain + 1 + TAG_LEN
    }
}

impl MessageDecrypter for Tls13 {
    fn decrypt<'a>(
        &mut self,
        mut record: InboundOpaqueMessage<'a>,
        number: u64,
    ) -> Result<InboundPlainMessage<'a>, Error> {
        let header = make_tls13_aad(record.payload.len());
        self.0.open(self.0.nonce(number), &header, &mut record, 0)?;
        record.into_tls13_unpadded_message()
    }
}

impl Tls12AeadAlgorithm for Cipher {
    fn encrypter(&self, key: AeadKey, fixed: &[u8], explicit: &[u8]) -> Box<dyn MessageEncrypter> {
        Box::new(Tls12::new(self, &key, fixed, explicit))
    }

    fn decrypter(&self, key: AeadKey, fixed: &[u8]) -> Box<dyn MessageDecrypter> {
        Box::new(Tls12::new(self, &key, fixed, &[0; NONCE_LEN][..self.explicit]))
    }

    fn key_block_shape(&self) -> KeyBlockShape {
        KeyBlockShape {
            enc_key_len: self.aead.key_len(),
            fixed_iv_len: NONCE_LEN - self.explicit,
            explicit_nonce_len: self.explicit,
        }
    }

    fn extract_keys(
        &self,
        _: AeadKey,
        _: &[u8],
        _: &[u8],
    ) -> Result<ConnectionTrafficSecrets, UnsupportedOperationError> {
        Err(UnsupportedOperationError)
    }
}

struct Tls12 {
    direction: Direction,
    explicit: usize,
}

impl Tls12 {
    fn new(cipher: &Cipher, key: &AeadKey, fixed: &[u8], explicit: &[u8]) -> Self {
        let iv = Iv::copy(&[fixed, explicit].concat());
        Self { direction: Direction::new(cipher, key, iv), explicit: cipher.explicit }
    }
}

impl MessageEncrypter for Tls12 {
    fn encrypt(
        &mut self,
        plain: OutboundPlainMessage<'_>,
        number: u64,
    ) -> Result<OutboundOpaqueMessage, Error> {
        let length = plain.payload.len();
        let mut payload = PrefixedPayload::with_capacity(self.encrypted_payload_len(length));
        payload.extend_from_slice(&self.direction.nonce(number)[NONCE_LEN - self.explicit..]);
        payload.extend_from_chunks(&plain.payload);
        let header = make_tls12_aad(number, plain.typ, plain.version, length);
        self.direction.seal(number, &header, &mut payload, self.explicit)?;
        Ok(OutboundOpaqueMessage::new(plain.typ, plain.version, payload))
    }

    fn encrypted_payload_len(&self, plain: usize) -> usize {
        self.explicit + plain + TAG_LEN
    }
}

impl MessageDecrypter for Tls12 {
    fn decrypt<'a>(
        &mut self,
        mut record: InboundOpaqueMessage<'a>,
        number: u64,
    ) -> Result<InboundPlainMessage<'a>, Error> {
        let length = record.payload.len().checked_sub(self.explicit + TAG_LEN);
        let length = length.ok_or(Error::DecryptError)?;
        let mut nonce = self.direction.nonce(number);
        nonce[NONCE_LEN - self.explicit..].copy_from_slice(&record.payload[..self.explicit]);
        let header = make_tls12_aad(number, record.typ, record.version, length);
        self.direction.open(nonce, &header, &mut record, self.explicit)?;
        if length > MAX_PLAIN_LEN {
            return Err(Error::PeerSentOversizedRecord);
        }
        Ok(record.into_plain_message())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// That real servers understand our records is tested against them. They never send a bad one.
    #[test]
    fn a_record_that_is_changed_cut_short_or_replayed_is_refused() {
        let (kind, version) = (ContentType::ApplicationData, ProtocolVersion::TLSv1_2);
        for cipher in [AES_256, CHACHA20] {
            let (key, iv) = (|| AeadKey::from([7; 32]), [9; NONCE_LEN]);
            let (fixed, explicit) = iv.split_at(NONCE_LEN - cipher.explicit);
            let (newer, older): (&dyn Tls13AeadAlgorithm, &dyn Tls12AeadAlgorithm) =
                (&cipher, &cipher);
            for (mut sender, mut receiver) in [
                (newer.encrypter(key(), iv.into()), newer.decrypter(key(), iv.into())),
                (older.encrypter(key(), fixed, explicit), older.decrypter(key(), fixed)),
            ] {
                let mut seal = |number| {
                    let plain =
                        OutboundPlainMessage { typ: kind, version, payload: b"PING"[..].into() };
                    sender.encrypt(plain, number).unwrap().payload.as_ref().to_vec()
                };
                let mut open = |mut bytes: Vec<u8>, number| {
                    let record = InboundOpaqueMessage::new(kind, version, &mut bytes);
                    receiver.decrypt(record, number).map(|plain| plain.payload.to_vec()).ok()
                };
                let sealed = seal(1);
                assert_eq!(open(sealed.clone(), 1).unwrap(), b"PING");
                assert_eq!(open(sealed.clone(), 2), None);
                assert_ne!(seal(2)[..sealed.len() - TAG_LEN], sealed[..sealed.len() - TAG_LEN]);
                for at in 0..sealed.len() {
                    let mut changed = sealed.clone();
                    changed[at] ^= 1;
                    assert_eq!((open(changed, 1), open(sealed[..at].to_vec(), 1)), (None, None));
                }
            }
        }
    }
}
