//! The `redlock` command, run as its users run it.

mod doctor;
mod inspect;
mod manual;
mod run;
mod services;
mod steps;
mod stopping;
mod support;
mod terminal;
mod waiting;
