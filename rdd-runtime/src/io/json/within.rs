//! Testing a record for `.within`, before it is read as a row.

use serde::de::{DeserializeOwned, Error as _};

use super::keys::KnownKeys;
use super::parse::Parser;
use crate::io::Options;
use crate::io::limits::Scalar;
use crate::io::values::{Fault, HiddenFields};
use crate::io::within::Test;

/// Whether `record` passes all `tests`. `room` must be as long as the record.
#[inline(never)]
pub(super) fn keeps(tests: &[Test<'_>], record: &str, room: &mut [u8], options: &Options) -> Result<bool, Fault> {
    let (hidden_fields, keys) = <(HiddenFields, KnownKeys)>::default();
    for &test in tests {
        let column = &test.within.column;
        let found = find(Parser::new(record, room, options, &hidden_fields, &keys), column)?;
        let is_kept = match found {
            Some(range) => test.keeps(test.within.limits.place(Value { text: &record[range], options }))?,
            None => test.folder_is_inside == Some(true),
        };
        if !is_kept {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The place of the first value of an object that has this `key`.
fn find(mut parser: Parser<'_>, key: &str) -> Result<Option<std::ops::Range<usize>>, Fault> {
    if !parser.take(b'{') {
        return Err(Fault::custom("`.within` needs each record to be an object"));
    }
    let mut is_first = true;
    while parser.has_item(std::mem::take(&mut is_first), b'}')? {
        parser.expect_key()?;
        let is_it = parser.string()? == key;
        parser.expect(b':')?;
        let len = parser.raw_value()?.len();
        if is_it {
            return Ok(Some(parser.offset() - len..parser.offset()));
        }
    }
    Ok(None)
}

struct Value<'v> {
    text: &'v str,
    options: &'v Options,
}

impl Scalar for Value<'_> {
    fn read<T: DeserializeOwned>(&self) -> Result<Option<T>, Fault> {
        let mut room = if self.text.contains('\\') { vec![0; self.text.len()] } else { Vec::new() };
        let (hidden_fields, keys) = <(HiddenFields, KnownKeys)>::default();
        Parser::new(self.text, &mut room, self.options, &hidden_fields, &keys).value()
    }

    fn text(&self) -> Option<&str> {
        self.text.strip_prefix('"')?.strip_suffix('"').filter(|text| !text.contains('\\'))
    }
}
