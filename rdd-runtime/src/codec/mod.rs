//! Rows as bytes: a self-describing format over serde's whole data model.
//!
//! Each value starts with a [tag](tag). The tag fixes a number's width, and strings are copied as they
//! are, so both cost little more than a copy. Since the tags say what follows, a value can be
//! skipped without knowing its type, and `flatten`, `untagged` and their kin work.
//!
//! A struct is the id of its [`schema`] and then its values, which a [`binding`] matches to the fields
//! of the type that reads them. Whoever sends rows out of the process sends the schemas along.

mod binding;
mod decode;
mod encode;
mod fingerprint;
mod known;
mod novelty;
mod round_trip;
mod rows_hash;
mod schema;
mod tag;
mod tape;
mod trial;
mod view;
mod weigh;

use std::fmt;

pub(crate) use binding::is_derived_visitor;
pub(crate) use decode::Decoder;
pub(crate) use encode::{append_optional, compounds, encode, ignore_values, start_pair, too_deep};
pub(crate) use fingerprint::{fingerprint, hash};
pub(crate) use round_trip::{SpotCheck, as_stored, check_value};
pub(crate) use rows_hash::RowsHash;
pub(crate) use schema::{export_schemas, import_schemas};
pub(crate) use tape::{Played, Taper};
pub(crate) use weigh::heap_bytes;

use crate::base::ErrorKind;

/// A failure inside a row's `Serialize` or `Deserialize`. A thin pointer keeps results in registers.
#[derive(Debug)]
#[expect(clippy::box_collection)]
pub(crate) struct Error(Box<String>);

type Result<T> = std::result::Result<T, Error>;

/// Whether a serializer or deserializer with the error type `E` is this codec, or one of serde's
/// own adapters around it.
pub(crate) fn is_codec<E>() -> bool {
    typeid::of::<E>() == typeid::of::<Error>()
}

impl Error {
    #[cold]
    fn new(message: impl fmt::Display) -> Self {
        Self(Box::new(message.to_string()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl serde::ser::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(format_args!("a row could not be serialized: {message}"))
    }
}

impl serde::de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        if view::is_viewing() {
            return Self::new(message);
        }
        Self::new(format_args!("a row's `Deserialize` refused what its `Serialize` wrote: {message}"))
    }

    fn duplicate_field(field: &'static str) -> Self {
        trial::note_clash();
        Self::custom(format_args!("duplicate field `{field}`"))
    }
}

impl From<Error> for crate::base::Error {
    #[cold]
    fn from(error: Error) -> Self {
        Self::new(ErrorKind::Codec, *error.0)
    }
}
