//! Files in and out.
//!
//! The inputs are laid end to end and cut into a slice per partition, which is some [`Piece`]s of
//! files. A [`Format`] reads the records that start in a piece, wherever they end. Saves write a
//! [`Part`] per partition into a [`Staging`] place, and commit all at once.

#[cfg(feature = "archives")]
mod archive;
mod bad_record;
mod chunks;
mod compression;
mod csv;
mod fields;
mod folders;
mod foreign;
mod format;
mod glob;
mod input;
mod json;
mod limits;
mod lines;
mod listing;
#[cfg(feature = "object-store")]
mod objects;
mod output;
#[cfg(feature = "parquet")]
mod parquet;
mod part;
mod paths;
mod records;
mod source;
mod staging;
mod survey;
mod table;
mod text;
mod values;
mod walk;
mod whole;
mod within;

pub use bad_record::BadRecord;
pub(crate) use chunks::{Chunks, each_line};
pub use csv::{CsvReader, CsvRows, For};
pub(crate) use format::DEFAULT_RECORD_LIMIT;
pub use format::{Access, Columnar, Dated, Format, Options, Tabular, Textual, WithOrigin};
pub use input::Piece;
pub use json::{JsonFileReader, JsonLinesReader, JsonRows};
pub use limits::Limit;
pub(crate) use lines::write_line;
pub use lines::{Lines, TextRows};
pub use output::Output;
pub use part::{EncodedRows, Encodes, Encoding, Part};
pub use paths::Paths;
pub use records::{Lend, LentRow, OwnedRow, RecordReader, Records, RowThatBorrows, RowType, Strict};
pub(crate) use source::Inputs;
pub(crate) use staging::Staging;
pub use table::{TableFormat, TableWriter};
pub(crate) use values::DecimalMark;
pub use whole::{WholeBinary, WholeText};
pub(crate) use within::Within;

#[cfg(feature = "parquet")]
pub use self::parquet::{ParquetPart, ParquetReader, ParquetSave};

const BOM: &str = "\u{feff}";
