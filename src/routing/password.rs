//! A password that is kept in a file.

use std::io;

use crate::error::quoted;
use crate::host::Host;

/// The file's bytes, less any final newline.
pub async fn read(host: &dyn Host, path: &str) -> io::Result<Vec<u8>> {
    let mut bytes = host.read_file(path).await?;
    while bytes.pop_if(|byte| b"\r\n".contains(byte)).is_some() {}
    if bytes.is_empty() { Err(io::Error::other("it is empty")) } else { Ok(bytes) }
}

/// What to tell a user whose file's password was refused. Any bytes may be a password,
/// so none is stripped, but those that editors and shells add are pointed out.
pub fn advice(path: &str, password: &[u8]) -> String {
    let oddity = match password {
        [0xEF, 0xBB, 0xBF, ..] => ", and it starts with a byte order mark",
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => {
            ", and it starts with the byte order mark of UTF-16; save it as UTF-8"
        }
        [first, ..] if first.is_ascii_whitespace() => ", and it starts with white space",
        [.., last] if last.is_ascii_whitespace() => ", and it ends with white space",
        [b'"', .., b'"'] | [b'\'', .., b'\''] => ", and it has quotes around it",
        _ if password.contains(&b'\n') => ", and it has several lines",
        _ => "",
    };
    let path = quoted(path.as_bytes());
    format!("the bytes of the file {path} are used as they are, less a final newline{oddity}")
}
