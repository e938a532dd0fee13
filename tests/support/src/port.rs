//! Loopback ports that stay ours while their server is down.

use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, TcpListener, UdpSocket};

/// A Cluster node also listens this far above its port.
pub(crate) const BUS_OFFSET: u16 = 10_000;

/// A reserved TCP port on which nothing listens yet.
///
/// It lies below the kernel's range for outgoing connections. Test processes
/// keep off each other's ports by binding the UDP port of the same number,
/// which the kernel frees however the process ends.
#[derive(Debug)]
pub struct Port {
    number: u16,
    _claim: UdpSocket,
}

impl Port {
    /// Reserves a free port.
    pub fn reserve() -> Self {
        let free = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
        let random = RandomState::new();
        (0..1000)
            .find_map(|attempt| {
                let number = 12_000 + (random.hash_one(attempt) % u64::from(BUS_OFFSET)) as u16;
                let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
                (free(number) && free(number + BUS_OFFSET))
                    .then_some(Self { number, _claim: claim })
            })
            .expect("a free loopback port")
    }

    /// The port's number.
    pub fn number(&self) -> u16 {
        self.number
    }

    /// `127.0.0.1:port`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.number)
    }
}
