//! The host in WebAssembly, for JavaScript and for Go without cgo. One instance of
//! the module is one client, and one thread at a time may be inside it.
//!
//! The embedder pushes arguments on the [`stack`], calls an export, and then calls
//! `run`, which drives the [`executor`]. The [`imports`] never re-enter the module:
//! they take notes, which the embedder acts on once `run` has returned.
//!
//! | Exports | For |
//! |---|---|
//! | [`client`] | opening, running, counters and events |
//! | [`calls`] | everything that asks Redis |
//! | [`options`], [`holds`] | an acquire's options, and what a lock knows without asking |
//! | [`size`] | the limits on input |
//! | [`stream`] | the sockets of a client that was opened by URL |
//! | [`file`] | its password file |
//! | [`borrowed`] | a client on the application's own connections |
//!
//! Times are milliseconds, ids are whole numbers, and a number that was left out
//! or is not known is NaN. All of this is private to the bindings, which are packed
//! with the module that they were built with.

mod borrowed;
mod calls;
mod client;
mod executor;
mod file;
mod holds;
mod host;
mod imports;
mod inspect;
mod options;
mod size;
mod stack;
mod stream;
mod table;
