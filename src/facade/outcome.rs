//! One type for the result of any request, for boundaries whose calls are started by one
//! function and collected by another.

use super::lock::Lock;
use crate::rules::inspect::Info;

pub enum Outcome {
    Done,
    Lock(Lock),
    /// An upgrade gives the lock's fence from now on.
    Fence(#[cfg_attr(not(target_arch = "wasm32"), expect(dead_code))] Option<u64>),
    Info(Info),
    /// Some of a list's locks; none at its end.
    Page(Vec<Info>),
    WasHeld(bool),
}

impl From<()> for Outcome {
    fn from((): ()) -> Self {
        Self::Done
    }
}

impl From<Lock> for Outcome {
    fn from(lock: Lock) -> Self {
        Self::Lock(lock)
    }
}

impl From<Option<u64>> for Outcome {
    fn from(fence: Option<u64>) -> Self {
        Self::Fence(fence)
    }
}

impl From<Info> for Outcome {
    fn from(info: Info) -> Self {
        Self::Info(info)
    }
}

impl From<Vec<Info>> for Outcome {
    fn from(page: Vec<Info>) -> Self {
        Self::Page(page)
    }
}

impl From<bool> for Outcome {
    fn from(was_held: bool) -> Self {
        Self::WasHeld(was_held)
    }
}
