//! A success that does not count until its caller has it.

use crate::error::Result;

/// A call may be cancelled after Redis has granted it and before its caller hears of that.
/// So it yields an offer, which the boundary accepts as it hands the result over. Dropping
/// an offer undoes the call.
#[must_use = "dropping an offer undoes its call"]
pub struct Offer<T>(Box<dyn FnOnce() -> Result<T> + Send>);

impl<T: 'static> Offer<T> {
    /// `accept` owns what was granted, so dropping it gives that back.
    pub fn new(accept: impl FnOnce() -> Result<T> + Send + 'static) -> Self {
        Self(Box::new(accept))
    }

    /// Sends nothing. It fails if the lock has been lost since the offer was made.
    pub fn accept(self) -> Result<T> {
        self.0()
    }

    pub fn map<U: 'static>(self, convert: impl FnOnce(T) -> U + Send + 'static) -> Offer<U> {
        Offer::new(|| self.accept().map(convert))
    }
}
