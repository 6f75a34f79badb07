//! Reading and saving files.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod archives;
mod changing_inputs;
mod commits;
mod csv;
mod csv_values;
mod folder_fields;
mod globs;
mod interop;
mod json;
mod known_types;
mod lent_rows;
mod objects;
mod parquet_saves;
mod partitioned;
mod saves;
mod text;
mod within;
