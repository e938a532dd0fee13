//! The C ABI. Its doc comments become `include/redlock.h`, the C reference.
//!
//! Pointers arrive as `Option<&T>`, `Option<Box<T>>` and the like, which have a
//! C pointer's layout, so the header's rules are what makes each function sound.
//! Only bytes need raw pointers, and those are read in [`pointers`].

#![allow(non_camel_case_types, clippy::upper_case_acronyms)]

mod boundary;
mod call;
mod client;
mod error;
mod events;
mod info;
mod lock;
mod observer;
mod options;
mod persistent;
mod pointers;
mod queue;
mod start;
