//! A walk over locks, in steps of the boundary's choice.

use std::sync::{Arc, Mutex};
use std::vec;

use super::request::Request;
use crate::error::{Error, Result};
use crate::host::locked;
use crate::rules::inspect::Info;
use crate::rules::list::Listing;
use crate::rules::offer::Offer;

/// A step takes the walk with it, and only its caller's hearing of the result brings it back.
/// So a list whose step was cancelled fails, and never passes for complete.
pub struct List(Arc<Mutex<Option<Walk>>>);

struct Walk {
    /// `None` after the last page, or an error.
    listing: Option<Listing>,
    page: vec::IntoIter<Info>,
}

impl List {
    pub(super) fn new(listing: Listing) -> Self {
        let walk = Walk { listing: Some(listing), page: Vec::new().into_iter() };
        Self(Arc::new(Mutex::new(Some(walk))))
    }

    /// The next locks, up to `most`. There are none at the end, which follows any error.
    pub fn next(&self, most: usize) -> Result<impl Request<Vec<Info>> + use<>> {
        let away = || Error::invalid("this list's last call is under way or was cancelled");
        let (mut walk, place) = (locked(&self.0).take().ok_or_else(away)?, self.0.clone());
        Ok(async move {
            let page = walk.next(most).await;
            Ok(Offer::new(move || {
                *locked(&place) = Some(walk);
                page
            }))
        })
    }
}

impl Walk {
    async fn next(&mut self, most: usize) -> Result<Vec<Info>> {
        while let Some(mut listing) = self.listing.take_if(|_| self.page.len() == 0) {
            if let Some(page) = listing.next_page().await? {
                (self.listing, self.page) = (Some(listing), page.into_iter());
            }
        }
        Ok(self.page.by_ref().take(most).collect())
    }
}
