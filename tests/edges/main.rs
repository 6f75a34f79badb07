//! Where the library meets the world: odd serde types, files that change, other runtimes, and kills.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod changing_inputs;
mod commits;
mod globs;
mod serde_types;
mod threads;
