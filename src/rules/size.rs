//! How large a caller's input may be. A boundary asks before it copies any.

use crate::error::{Error, Result};

/// The longest name, token or owner, in bytes.
const MAX_BYTES: usize = 64 * 1024;
const MAX_LABEL: usize = 256;
const MAX_NAMES: usize = 1000;

/// What is measured: the bytes of a text, or the number of an acquire's names.
#[derive(Clone, Copy)]
pub enum Size {
    Name,
    Token,
    Owner,
    Label,
    Names,
}

impl Size {
    pub fn check(self, size: usize) -> Result<()> {
        let too_long = |what, limit| format!("the {what} has {size} bytes; the limit is {limit}");
        let text = |what| match size {
            0 => Some(format!("the {what} is empty")),
            _ => (size > MAX_BYTES).then(|| too_long(what, MAX_BYTES)),
        };
        let refusal = match self {
            Self::Name => text("name"),
            Self::Token => text("token"),
            Self::Owner => text("owner"),
            Self::Label => (size > MAX_LABEL).then(|| too_long("label", MAX_LABEL)),
            Self::Names => {
                (size > MAX_NAMES).then(|| format!("{size} names given; the limit is {MAX_NAMES}"))
            }
        };
        refusal.map_or(Ok(()), |message| Err(Error::invalid(message)))
    }
}
