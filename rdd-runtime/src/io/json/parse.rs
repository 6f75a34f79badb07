//! The grammar of JSON, with Python's words for floats that are not finite.

use serde::de::Error as _;
use wide::u8x16;

use super::keys::KnownKeys;
use crate::io::Options;
use crate::io::values::{Fault, HiddenFields};

/// As in `serde_json`.
const MAX_DEPTH: u32 = 128;

pub(super) struct Parser<'r> {
    text: &'r str,
    offset: usize,
    /// What is left of the room for strings that have escapes.
    room: &'r mut [u8],
    depth: u32,
    pub options: &'r Options,
    pub hidden_fields: &'r HiddenFields,
    pub keys: &'r KnownKeys,
}

impl<'r> Parser<'r> {
    /// `room` must be at least as long as `text`.
    #[inline(always)]
    pub fn new(
        text: &'r str,
        room: &'r mut [u8],
        options: &'r Options,
        hidden_fields: &'r HiddenFields,
        keys: &'r KnownKeys,
    ) -> Self {
        Self { text, offset: 0, room, depth: 0, options, hidden_fields, keys }
    }

    #[inline(always)]
    pub fn offset(&self) -> usize {
        self.offset
    }

    #[inline(always)]
    pub fn go_back_to(&mut self, offset: usize) {
        self.offset = offset;
    }

    pub fn since(&self, offset: usize) -> &'r [u8] {
        &self.text.as_bytes()[offset..self.offset]
    }

    #[inline(always)]
    pub fn is_at_top(&self) -> bool {
        self.depth == 0
    }

    /// Reads `text`, if it comes next without any space.
    #[inline(always)]
    pub fn take_exactly(&mut self, text: &[u8]) -> bool {
        let Some(next) = self.text.as_bytes()[self.offset..].get(..text.len()) else { return false };
        // Most keys are covered by two loads that overlap, which saves a call.
        let is_next = match text.len() {
            8..16 => has_same_ends::<8>(next, text),
            16..=32 => has_same_ends::<16>(next, text),
            _ => next == text,
        };
        if is_next {
            self.offset += text.len();
        }
        is_next
    }

    /// Passes over spaces, and returns the byte after them.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.as_bytes().get(self.offset)?;
            if byte > b' ' || !matches!(byte, b' ' | b'\t' | b'\n' | b'\r') {
                return Some(byte);
            }
            self.offset += 1;
        }
    }

    /// Reads `byte`, if it comes next.
    #[inline(always)]
    pub fn take(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.offset += usize::from(is_next);
        is_next
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<(), Fault> {
        if self.take(byte) { Ok(()) } else { Err(self.expected(&format_args!("`{}`", char::from(byte)))) }
    }

    /// Reads `word`, if it comes next.
    #[inline(always)]
    pub fn take_word(&mut self, word: &str) -> bool {
        let is_next = self.peek().is_some() && self.text.as_bytes()[self.offset..].starts_with(word.as_bytes());
        self.offset += if is_next { word.len() } else { 0 };
        is_next
    }

    #[cold]
    pub fn expected(&mut self, what: &dyn std::fmt::Display) -> Fault {
        match self.peek() {
            Some(_) => {
                self.offset += 1;
                Fault::custom(format_args!("expected {what}"))
            }
            None => Fault::custom(format_args!("the text ends where {what} is expected")),
        }
    }

    /// Reads the bracket that comes next, `read`s what is inside, and then reads the bracket `close`.
    #[inline(always)]
    pub fn bracketed<T>(&mut self, close: u8, read: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        if self.depth == MAX_DEPTH {
            return Err(Fault::custom(format_args!("it is nested more than {MAX_DEPTH} levels deep")));
        }
        (self.offset, self.depth) = (self.offset + 1, self.depth + 1);
        let value = read(self)?;
        self.depth -= 1;
        self.expect(close).map(|()| value)
    }

    /// Whether another item comes before the bracket `close`. Reads the comma before it.
    #[inline(always)]
    pub fn has_item(&mut self, is_first: bool, close: u8) -> Result<bool, Fault> {
        match self.peek() {
            Some(b',') if !is_first => self.offset += 1,
            Some(byte) if byte == close => return Ok(false),
            _ if is_first => {}
            _ => return Err(self.expected(&format_args!("`,` or `{}`", char::from(close)))),
        }
        Ok(true)
    }

    /// Reads a number, and returns its text.
    #[inline(always)]
    pub fn number(&mut self) -> Result<&'r str, Fault> {
        self.short_number().map_or_else(|| self.any_number(), Ok)
    }

    /// Reads a number without an exponent that ends within sixteen bytes, whatever its length, without a loop.
    #[inline(always)]
    pub fn short_number(&mut self) -> Option<&'r str> {
        let (start, block) = (self.offset, self.text.as_bytes()[self.offset..].first_chunk::<16>()?);
        let values = u8x16::from_array(*block) - u8x16::splat(b'0');
        let (digits, first) = (values.min(u8x16::splat(9)).simd_eq(values).to_bitmask(), usize::from(block[0] == b'-'));
        let digits_from = |from: usize| from + (digits >> from).trailing_ones() as usize;
        let mut end = digits_from(first);
        let mut is_valid = (end > first) & ((block[first] != b'0') | (end == first + 1));
        if *block.get(end)? == b'.' {
            let fraction = end + 1;
            end = digits_from(fraction);
            is_valid &= end > fraction;
        }
        if !is_valid || block.get(end)?.eq_ignore_ascii_case(&b'e') {
            return None;
        }
        self.offset += end;
        self.text.get(start..self.offset)
    }

    #[inline(never)]
    fn any_number(&mut self) -> Result<&'r str, Fault> {
        let (bytes, start) = (self.text.as_bytes(), self.offset);
        let digits_from = |from: usize| from + bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let first = start + usize::from(bytes.get(start) == Some(&b'-'));
        let mut end = digits_from(first);
        let mut is_valid = end > first && (bytes[first] != b'0' || end == first + 1);
        if bytes.get(end) == Some(&b'.') {
            let fraction = end + 1;
            end = digits_from(fraction);
            is_valid &= end > fraction;
        }
        if matches!(bytes.get(end), Some(b'e' | b'E')) {
            let exponent = end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
            end = digits_from(exponent);
            is_valid &= end > exponent;
        }
        if !is_valid {
            return self.number_in_words();
        }
        self.offset = end;
        Ok(&self.text[start..end])
    }

    #[cold]
    fn number_in_words(&mut self) -> Result<&'r str, Fault> {
        ["NaN", "Infinity", "-Infinity"]
            .into_iter()
            .find(|word| self.take_word(word))
            .ok_or_else(|| self.expected(&"a value"))
    }

    /// Reads the string whose quote comes next.
    #[inline(always)]
    pub fn string(&mut self) -> Result<&'r str, Fault> {
        self.plain_string().map_or_else(|| self.escaped_string(self.options.lossy), Ok)
    }

    /// Reads the string whose quote comes next, unless it has escapes.
    #[inline(always)]
    pub fn plain_string(&mut self) -> Option<&'r str> {
        let start = self.offset + 1;
        let end = start + plain_len(&self.text.as_bytes()[start..]);
        if self.text.as_bytes().get(end) != Some(&b'"') {
            return None;
        }
        self.offset = end + 1;
        self.text.get(start..end)
    }

    /// `is_lossy` allows half of a surrogate pair.
    #[inline(never)]
    fn escaped_string(&mut self, is_lossy: bool) -> Result<&'r str, Fault> {
        let mut len = 0;
        self.offset += 1;
        loop {
            let rest = &self.text.as_bytes()[self.offset..];
            let plain = plain_len(rest);
            self.room[len..][..plain].copy_from_slice(&rest[..plain]);
            (len, self.offset) = (len + plain, self.offset + plain);
            match rest.get(plain) {
                Some(b'"') => break,
                Some(b'\\') => len += self.escape(is_lossy)?.encode_utf8(&mut self.room[len..]).len(),
                Some(_) => return Err(Fault::custom("a string has a control character that is not escaped")),
                None => return Err(Fault::custom("the text ends inside a string")),
            }
        }
        self.offset += 1;
        let string = self.room.split_off_mut(..len).expect("the string has been written there");
        Ok(simdutf8::basic::from_utf8(string).expect("it is made of whole characters"))
    }

    /// Reads the escape whose backslash comes next.
    fn escape(&mut self, is_lossy: bool) -> Result<char, Fault> {
        let character = match self.text.as_bytes().get(self.offset + 1) {
            Some(&byte @ (b'"' | b'\\' | b'/')) => char::from(byte),
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            _ => return self.unicode_escape(is_lossy),
        };
        self.offset += 2;
        Ok(character)
    }

    fn unicode_escape(&mut self, is_lossy: bool) -> Result<char, Fault> {
        const ESCAPE_LEN: usize = "\\u0000".len();
        let unit_at = |offset: usize| {
            let digits = self.text.get(offset..offset + ESCAPE_LEN)?.strip_prefix("\\u")?;
            u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
        };
        let units = [0, ESCAPE_LEN].into_iter().map_while(|ahead| unit_at(self.offset + ahead));
        let character = match char::decode_utf16(units).next() {
            Some(Ok(character)) => character,
            Some(Err(_)) if is_lossy => char::REPLACEMENT_CHARACTER,
            Some(Err(_)) => return Err(Fault::custom("a string has half of a character; `.lossy()` replaces it")),
            None => return Err(Fault::custom("a string has an invalid escape")),
        };
        self.offset += character.len_utf16() * ESCAPE_LEN;
        Ok(character)
    }

    /// Passes over a value, which must still be JSON.
    #[inline(always)]
    pub fn skip(&mut self) -> Result<(), Fault> {
        match self.peek() {
            Some(b'"') => self.skip_string(),
            Some(b'-' | b'0'..=b'9') => self.number().map(drop),
            _ => self.skip_other(),
        }
    }

    /// [`skip`](Self::skip), which also returns the value's text.
    pub fn raw_value(&mut self) -> Result<&'r str, Fault> {
        self.peek();
        let start = self.offset;
        self.skip().map(|()| &self.text[start..self.offset])
    }

    #[inline(always)]
    fn skip_string(&mut self) -> Result<(), Fault> {
        if self.plain_string().is_some() { Ok(()) } else { self.escaped_string(true).map(drop) }
    }

    fn skip_other(&mut self) -> Result<(), Fault> {
        let close = match self.peek() {
            Some(b'[') => b']',
            Some(b'{') => b'}',
            _ if self.take_word("null") || self.take_word("true") || self.take_word("false") => return Ok(()),
            _ => return self.number().map(drop),
        };
        self.bracketed(close, |parser| {
            let mut is_first = true;
            while parser.has_item(std::mem::take(&mut is_first), close)? {
                if close == b'}' {
                    parser.expect_key()?;
                    parser.skip_string()?;
                    parser.expect(b':')?;
                }
                parser.skip()?;
            }
            Ok(())
        })
    }

    #[inline(always)]
    pub fn expect_key(&mut self) -> Result<(), Fault> {
        if self.peek() == Some(b'"') { Ok(()) } else { Err(self.expected(&"a key in quotes")) }
    }
}

#[inline(always)]
fn has_same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
    (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
}

/// The number of bytes before the first that a JSON string cannot hold as it is.
#[inline(always)]
pub(super) fn plain_len(text: &[u8]) -> usize {
    let (blocks, rest) = text.as_chunks::<16>();
    for (index, &block) in blocks.iter().enumerate() {
        let block = u8x16::from_array(block);
        let controls = block.min(u8x16::splat(b' ' - 1)).simd_eq(block);
        let found = (block.simd_eq(u8x16::splat(b'"')) | block.simd_eq(u8x16::splat(b'\\')) | controls).to_bitmask();
        if found != 0 {
            return 16 * index + found.trailing_zeros() as usize;
        }
    }
    16 * blocks.len() + rest.iter().take_while(|&&byte| byte >= b' ' && byte != b'"' && byte != b'\\').count()
}
