//! The Redis keys of one name.

use crc16::{CrcType, XMODEM};

use super::size::Size;
use crate::error::Result;

pub const MARK: &str = ":redlock:";
const DIGITS: usize = 6;

/// The side keys, in the order that scripts take them after the lock's own.
const SIDES: [&str; 6] = ["holders", "notes", "queue", "pulse", "turn", "fence"];

pub const ALL_SIDES: [Upto; 6] =
    [Upto::Holders, Upto::Notes, Upto::Queue, Upto::Pulse, Upto::Turn, Upto::Fence];

/// CRC16 is linear: XOR-ing the last six octal digits of a key with `FLIPS[n]`
/// flips bit `n` of its Cluster slot and no other.
const FLIPS: [u32; 14] = [
    0o240607, 0o061230, 0o041324, 0o042553, 0o200233, 0o201162, 0o221743, 0o041320, 0o001104,
    0o041657, 0o240717, 0o061010, 0o041764, 0o240571,
];

/// How many keys a script takes: the lock's own, and side keys up to this one.
#[derive(Clone, Copy, PartialEq)]
pub enum Upto {
    Lock,
    Holders,
    Notes,
    Queue,
    Pulse,
    Turn,
    Fence,
}

/// A validated name with the client's prefix before it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Keys {
    lock: Vec<u8>,
    prefix_len: usize,
    pub slot: u16,
    /// The CRC's state after `lock`, which a side key's goes on from, unless a hash tag gives the slot.
    crc: Option<u16>,
}

impl Keys {
    pub fn new(prefix: &[u8], name: &[u8]) -> Result<Self> {
        Size::Name.check(name.len())?;
        let lock = [prefix, name].concat();
        let (tag, prefix_len) = (tag_of(&lock), prefix.len());
        let crc = XMODEM::update(XMODEM::init(), tag.unwrap_or(&lock));
        Ok(Self { slot: slot_of(crc), crc: tag.is_none().then_some(crc), prefix_len, lock })
    }

    pub fn name(&self) -> &[u8] {
        &self.lock[self.prefix_len..]
    }

    pub fn lock(&self) -> &[u8] {
        &self.lock
    }

    /// The lock's key, a mark, the side's name, and digits that steer the whole
    /// into the lock's slot. A hash tag could not do that for every name.
    pub fn side(&self, side: Upto) -> Vec<u8> {
        let label = SIDES[side as usize - 1].as_bytes();
        let mut key = [&self.lock, MARK.as_bytes(), label, b":", &[b'0'; DIGITS]].concat();
        let slot = self.crc.map(|crc| slot_of(XMODEM::update(crc, &key[self.lock.len()..])));
        let wrong = slot.map_or(0, |slot| slot ^ self.slot);
        let flips = FLIPS.iter().enumerate().filter(|(bit, _)| wrong >> bit & 1 == 1);
        let octal = flips.fold(0, |sum, (_, flip)| sum ^ flip);
        for (place, digit) in key.iter_mut().rev().take(DIGITS).enumerate() {
            *digit += (octal >> (3 * place) & 7) as u8;
        }
        key
    }
}

/// The lock's key and the side, if `key` is a side key.
pub fn side_of(key: &[u8]) -> Option<(&[u8], Upto)> {
    let (stem, digits) = key.split_at(key.len().checked_sub(DIGITS)?);
    let stem = stem.strip_suffix(b":").filter(|_| digits.iter().all(u8::is_ascii_digit))?;
    SIDES.iter().zip(ALL_SIDES).find_map(|(label, side)| {
        Some((stem.strip_suffix(label.as_bytes())?.strip_suffix(MARK.as_bytes())?, side))
    })
}

fn slot_of(crc: u16) -> u16 {
    XMODEM::get(crc) % 16384
}

fn tag_of(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[key.iter().position(|&byte| byte == b'{')? + 1..];
    Some(&rest[..rest.iter().position(|&byte| byte == b'}').filter(|&len| len > 0)?])
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn slots_are_those_of_the_cluster_specification() {
        for name in ["123456789", "a{123456789}b"] {
            assert_eq!(Keys::new(b"", name.as_bytes()).unwrap().slot, 0x31C3);
        }
    }

    #[test]
    fn side_keys_start_with_the_lock_share_its_slot_and_are_never_shared() {
        let alphabet = b"{}a:\0\xff";
        let mut seen = HashSet::new();
        for len in 1..=5 {
            for number in 0..alphabet.len().pow(len) {
                let letter = |place| alphabet[number / alphabet.len().pow(place) % alphabet.len()];
                let name: Vec<u8> = (0..len).map(letter).collect();
                let keys = Keys::new(b"", &name).unwrap();
                assert!(side_of(&name).is_none());
                for side in ALL_SIDES.map(|side| keys.side(side)) {
                    assert!(side_of(&side).is_some_and(|(lock, _)| lock == name));
                    assert_eq!(Keys::new(b"", &side).unwrap().slot, keys.slot, "{name:?}");
                    assert!(seen.insert(side));
                }
            }
        }
    }
}
