//! Reading and saving files.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod changing_inputs;
mod commits;
mod csv;
mod folder_fields;
mod globs;
mod interop;
mod saves;
mod text;
