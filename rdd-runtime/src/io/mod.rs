//! Files in and out.
//!
//! The inputs are laid end to end and cut into a slice per partition, which is some [`Piece`]s of
//! files. A [`Format`] reads the records that start in a piece, wherever they end. Saves write a
//! [`Part`] per partition into a [`Staging`] folder, which is renamed into place.

mod chunks;
mod csv;
mod fault;
mod fields;
mod finite;
mod folders;
mod format;
mod glob;
mod input;
mod json;
mod lines;
mod listing;
mod output;
#[cfg(feature = "parquet")]
mod parquet;
mod part;
mod staging;
mod text;
mod walk;
mod whole;

pub(crate) use chunks::{Chunks, each_line};
pub use csv::{Csv, CsvRows, For};
pub(crate) use format::DEFAULT_RECORD_LIMIT;
pub use format::{BadRecord, Format, Options, Records, Strict, Tabular, Textual, WithOrigin};
pub use input::Piece;
pub use json::{JsonLines, JsonRows};
pub(crate) use lines::write_line;
pub use lines::{Lines, TextRows};
pub(crate) use listing::Inputs;
pub use listing::Paths;
pub use output::Output;
pub use part::{Encodes, Encoding, Part};
pub(crate) use staging::Staging;
pub use whole::{WholeBinary, WholeText};

#[cfg(feature = "parquet")]
pub use self::parquet::Parquet;
#[cfg(feature = "parquet")]
pub(crate) use self::parquet::{ParquetPart, parquet_schema};

const BOM: &str = "\u{feff}";
