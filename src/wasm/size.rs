//! The limits on input. The module's memory never shrinks, so the embedder asks
//! about all of a call's input before it pushes any.

use super::client::status;
use crate::rules::size::Size::{Label, Name, Names, Owner, Token};

/// Returns a status. `what` is an index into the list below.
#[unsafe(no_mangle)]
extern "C" fn check_size(what: usize, size: f64) -> u32 {
    status([Name, Token, Owner, Label, Names][what].check(size as usize))
}
