//! JSON Lines, in and out.

use std::fmt;

use serde::de::{self, DeserializeOwned, Visitor};
use serde::{Deserialize, Serialize};

use super::format::record_format;
use super::lines::read_lines;
use super::text::Place;
use super::{BadRecord, Encodes, Encoding, Format, Options, Piece, Textual};
use crate::fusion::{Out, Sink};
use crate::store::codec::{Decoder, encode};
use crate::{Error, ErrorKind, Result};

record_format! {
    /// Reads each line that is not blank as a JSON value.
    JsonLines
}

impl<R> Textual for JsonLines<R> {}

impl<R: DeserializeOwned + 'static> Format for JsonLines<R> {
    type Row<'r> = Result<R, BadRecord>;
    type Owned = Result<R, BadRecord>;

    fn own(row: Self::Row<'_>) -> Self::Owned {
        row
    }

    #[inline(always)]
    fn read<'t, T, S: Sink>(
        &self,
        piece: &Piece<'_>,
        options: &Options,
        out: &mut Out<'t, T, S>,
        mut body: impl for<'r> FnMut(&'r str, Self::Row<'r>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        read_lines(piece, options, out, |line, place, out| {
            let row = match line {
                Ok(line) if line.trim_start().is_empty() => return Ok(()),
                Ok(line) => serde_json::from_str(line).map_err(|error| bad_record(place, line, &error)),
                Err(bytes) => Err(place.bad_record(bytes, place.not_text())),
            };
            body(&place.file.name, row, out)
        })
    }
}

#[cold]
fn bad_record(place: &Place<'_>, line: &str, error: &serde_json::Error) -> BadRecord {
    let (message, position) = (error.to_string(), format!(" at line {} column {}", error.line(), error.column()));
    let record = place.bad_record(line.as_bytes(), message.strip_suffix(&position).unwrap_or(&message));
    BadRecord { column: Some(error.column().max(1)), ..record }
}

/// Writes each row as a line of JSON.
#[derive(Clone)]
pub struct JsonRows;

impl Encoding for JsonRows {
    const EXTENSION: &'static str = "jsonl";
}

impl<R: Serialize> Encodes<R> for JsonRows {
    #[inline]
    fn encode(&mut self, row: &R, out: &mut Vec<u8>) -> Result<()> {
        let refused =
            |problem: &dyn fmt::Display| Error::new(ErrorKind::Output, format!("a row is not JSON: {problem}"));
        let start = out.len();
        serde_json::to_writer(&mut *out, row).map_err(|error| refused(&error))?;
        // serde_json writes NaN as `null` without a word. Our codec shows what the row really holds.
        if memchr::memmem::find(&out[start..], b"null").is_some() {
            let end = out.len();
            encode(row, out)?;
            if !Decoder::new(&out[end..]).read::<Finite>()?.0 {
                return Err(refused(&"it holds a float that is infinite or NaN"));
            }
            out.truncate(end);
        }
        out.push(b'\n');
        Ok(())
    }
}

/// Whether every float in a value is finite.
struct Finite(bool);

impl<'de> Deserialize<'de> for Finite {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(true))
    }
}

macro_rules! no_floats {
    ($($method:ident($($type:ty)?))*) => {$(
        fn $method<E>(self $(, _: $type)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for Finite {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    no_floats! {
        visit_unit() visit_none() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_i128(i128) visit_u128(u128)
        visit_str(&str) visit_bytes(&[u8])
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self, E> {
        Ok(Self(value.is_finite()))
    }

    fn visit_some<D: de::Deserializer<'de>>(self, value: D) -> Result<Self, D::Error> {
        Self::deserialize(value)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(mut self, mut values: A) -> Result<Self, A::Error> {
        while let Some(Self(finite)) = values.next_element()? {
            self.0 &= finite;
        }
        Ok(self)
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((de::IgnoredAny, Self(finite))) = entries.next_entry()? {
            self.0 &= finite;
        }
        Ok(self)
    }
}
