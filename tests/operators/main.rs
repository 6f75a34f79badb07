//! Operators, closures and failures. They share one program, since each program compiles the library's generic
//! code again.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod balance;
mod borrowed;
mod closures;
mod failures;
mod injected_faults;
mod key_filters;
mod many_partitions;
mod observe;
mod pipe;
mod public_types;
mod results;
mod reuse;
mod serde_types;
mod sorts;
mod threads;
mod ui;
mod walkthrough;
