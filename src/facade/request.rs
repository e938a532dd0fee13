//! The shape of every operation.

use futures_util::TryFutureExt;

use crate::error::Result;
use crate::rules::offer::Offer;

/// An operation that borrows nothing, so any thread may poll it or keep it for later.
/// Dropping it cancels it. A boundary accepts its offer in the step in which the caller
/// gets the result, and drops the offer if the caller has left.
pub trait Request<T: 'static>: Future<Output = Result<Offer<T>>> + Send + Sized + 'static {
    /// Converts the result as it is accepted.
    fn giving<U: 'static>(self, convert: impl FnOnce(T) -> U + Send + 'static) -> impl Request<U> {
        // An `async` block would hold this future twice over, and it is large.
        self.map_ok(|offer| offer.map(convert))
    }
}

impl<T: 'static, F: Future<Output = Result<Offer<T>>> + Send + 'static> Request<T> for F {}

/// The offer of a result that leaves nothing to undo.
pub(super) fn offered<T: Send + 'static>(value: T) -> Offer<T> {
    Offer::new(|| Ok(value))
}
