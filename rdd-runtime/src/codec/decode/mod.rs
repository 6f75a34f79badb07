//! Reading and skipping values.

mod fields;
mod visit;

use serde::{Deserialize, Serialize};

pub(super) use self::visit::Elements;
use self::visit::Value;
use super::round_trip::{decode_and_encode, is_primitive};
use super::schema::Schema;
use super::{Error, Result, tag, trial};

/// A cursor over encoded values.
#[derive(Clone, Copy)]
pub struct Decoder<'b>(&'b [u8]);

#[cold]
pub(super) fn damaged() -> Error {
    Error::new("an encoded block is damaged")
}

impl<'b> Decoder<'b> {
    #[inline(always)]
    pub fn new(bytes: &'b [u8]) -> Self {
        Self(bytes)
    }

    /// The bytes that are still unread.
    #[inline(always)]
    pub fn rest(&self) -> &'b [u8] {
        self.0
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The bytes read since this cursor was `earlier`.
    #[inline(always)]
    pub fn since(&self, earlier: Self) -> &'b [u8] {
        &earlier.0[..earlier.0.len() - self.0.len()]
    }

    /// Decodes the next value.
    #[inline(always)]
    pub fn read<T: Serialize + Deserialize<'b>>(&mut self) -> crate::base::Result<T> {
        let start = *self;
        match self.read_as_bound() {
            Ok(value) => Ok(value),
            Err(error) if is_primitive::<T>() => Err(error.into()),
            Err(_) => {
                let (value, rest) = start.read_in_doubt()?;
                *self = rest;
                Ok(value)
            }
        }
    }

    /// Decodes the next value, unless it has a field whose binding is still a guess.
    #[inline(always)]
    pub(super) fn read_as_bound<T: Deserialize<'b>>(&mut self) -> Result<T> {
        T::deserialize(self.value()?)
    }

    /// Decodes the next value by [`trial`], or finds its error again. Also returns the cursor after it.
    #[cold]
    pub(super) fn read_in_doubt<T: Serialize + Deserialize<'b>>(mut self) -> Result<(T, Self)> {
        let (start, mut last) = (self, None);
        self.skip_value()?;
        let encoded = self.since(start);
        trial::settle(encoded, std::any::type_name::<T>(), &mut || {
            let (value, again) = decode_and_encode(encoded)?;
            last = Some(value);
            Ok(again)
        })?;
        Ok((last.ok_or_else(damaged)?, self))
    }

    /// The text of the next value, which must be a string, without checking it for UTF-8 again.
    #[inline(always)]
    pub fn read_text(&mut self) -> crate::base::Result<&'b [u8]> {
        let [tag] = self.array()?;
        Ok(self.text(tag)?)
    }

    /// Passes over the next value and returns its encoded form.
    #[inline(always)]
    pub fn skip(&mut self) -> crate::base::Result<&'b [u8]> {
        let start = *self;
        self.skip_value()?;
        Ok(self.since(start))
    }

    #[inline(always)]
    pub(super) fn skip_value(&mut self) -> Result<()> {
        let [tag] = self.array()?;
        match tag::width(tag) {
            Some(width) => _ = self.take(width)?,
            None if tag <= tag::BYTES => _ = self.text(tag)?,
            None => match *self.0 {
                [size, ..] if tag >= tag::TUPLE && size != tag::LARGE => _ = self.take(1 + usize::from(size))?,
                // By value, so that the caller's cursor can stay in registers.
                _ => *self = self.after_compound(tag)?,
            },
        }
        Ok(())
    }

    fn after_compound(mut self, tag: u8) -> Result<Self> {
        let values = match tag {
            tag::SOME => 1,
            tag::VARIANT => 2,
            tag::STRUCT | tag::SPARSE_STRUCT => self.schema()?.fields.len(),
            tag::TUPLE | tag::SEQ | tag::BAG => {
                let Elements { left, run_tag, run_left, .. } = Elements::start(&mut self, tag)?;
                self.take(run_left * tag::width(run_tag).ok_or_else(damaged)?)?;
                left - run_left
            }
            tag::MAP => {
                let [_size] = self.array()?;
                while !self.take_end() {
                    self.skip_value()?;
                }
                0
            }
            _ => return Err(damaged()),
        };
        (0..values).try_for_each(|_| self.skip_value())?;
        Ok(self)
    }

    /// Lends `read` a copy of the cursor, so that this one can stay in registers whatever that calls.
    #[inline(always)]
    fn on_copy<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let mut copy = *self;
        let value = read(&mut copy);
        *self = copy;
        value
    }

    #[inline(always)]
    fn value(&mut self) -> Result<Value<'_, 'b>> {
        let [tag] = self.array()?;
        Ok(Value { input: self, tag })
    }

    #[inline(always)]
    pub(super) fn take(&mut self, len: usize) -> Result<&'b [u8]> {
        self.0.split_off(..len).ok_or_else(damaged)
    }

    #[inline(always)]
    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or_else(damaged)?;
        self.0 = rest;
        Ok(*array)
    }

    #[inline(always)]
    fn length(&mut self) -> Result<usize> {
        Ok(u32::from_le_bytes(self.array()?) as usize)
    }

    #[inline(always)]
    pub(super) fn take_end(&mut self) -> bool {
        self.0.strip_prefix(&[tag::END]).map(|rest| self.0 = rest).is_some()
    }

    #[inline(always)]
    pub(super) fn text(&mut self, tag: u8) -> Result<&'b [u8]> {
        let len = if tag == tag::SHORT_STR { self.array::<1>()?[0].into() } else { self.length()? };
        self.take(len)
    }

    #[inline(always)]
    fn str(&mut self, tag: u8) -> Result<&'b str> {
        if tag == tag::NAME {
            return Ok(&Schema::with_id(u32::from_le_bytes(self.array()?)).ok_or_else(damaged)?.name);
        }
        simdutf8::basic::from_utf8(self.text(tag)?).map_err(|_| damaged())
    }

    /// Reads the header of a struct, after its tag.
    #[inline(always)]
    pub(super) fn schema(&mut self) -> Result<&'static Schema> {
        let [_size, id @ ..] = self.array::<5>()?;
        Schema::with_id(u32::from_le_bytes(id)).ok_or_else(damaged)
    }
}

#[cfg(test)]
mod tests {
    use super::{Decoder, tag};

    fn as_text(bytes: &[u8]) -> crate::base::Result<String> {
        Decoder::new(&[&[tag::SHORT_STR, bytes.len() as u8], bytes].concat()).read()
    }

    #[test]
    fn a_stray_byte_is_found_at_any_place() {
        for (len, place) in (1..40).flat_map(|len| (0..len).map(move |place| (len, place))) {
            let mut bytes = vec![b'a'; len];
            assert!(as_text(&bytes).is_ok());
            bytes[place] = 0x80;
            assert!(as_text(&bytes).is_err(), "at {place} of {len}");
        }
    }
}
