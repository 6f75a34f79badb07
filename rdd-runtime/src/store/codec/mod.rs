//! Rows as bytes: a self-describing format over serde's whole data model.
//!
//! Each value starts with a [tag](tag). The tag fixes a number's width, and strings are copied as they
//! are, so both cost little more than a copy. Since the tags say what follows, a value can be
//! skipped without knowing its type, and `flatten`, `untagged` and their kin work.
//!
//! Unless this is a cluster, the bytes mean something only to the process that wrote them: see [`names`].

mod decode;
mod encode;
mod names;
mod tag;
mod weigh;

use std::fmt;

pub(crate) use decode::Decoder;
pub(crate) use encode::encode;
pub(crate) use names::spell_out_names;
pub(crate) use weigh::heap_bytes;

use crate::ErrorKind;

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
        Self::new(format_args!("a row's `Deserialize` refused what its `Serialize` wrote: {message}"))
    }
}

impl From<Error> for crate::Error {
    #[cold]
    fn from(error: Error) -> Self {
        Self::new(ErrorKind::Codec, *error.0)
    }
}
