//! The `redlock` command, run as its users run it.

mod doctor;
mod inspect;
mod manual;
mod run;
mod stopping;
mod support;
mod terminal;
