//! Reading one field as a value.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{Deserializer, Error as _, Visitor};

use super::CsvOptions;
use super::record::Record;
use crate::io::fault::Fault;

pub(super) struct Cell<'r> {
    pub text: &'r str,
    pub record: &'r Record<'r>,
    pub column: usize,
    pub options: &'r CsvOptions,
    /// `""` and spaces are `None` too.
    pub blank_is_none: bool,
    /// The columns in which other numbers have decimal commas.
    pub decimal_commas: &'r [usize],
    /// The record is blank, so it is a row only if every field may be `None`.
    pub only_none: bool,
}

impl<'r> Cell<'r> {
    #[inline]
    fn is_none(&self) -> bool {
        let text = self.text.trim_ascii();
        if !text.is_empty() {
            return self.options.nulls.iter().any(|null| null == text);
        }
        self.blank_is_none || self.text.is_empty() && !self.record.is_quoted(self.column)
    }

    #[inline]
    fn str(&self) -> Result<&'r str, Fault> {
        if self.only_none { Err(Fault::custom("blank")) } else { Ok(self.text) }
    }

    #[inline(always)]
    fn parse<N: FromStr<Err: fmt::Display>>(&self) -> Result<N, Fault> {
        self.text.parse().or_else(|_| self.text.trim().parse()).map_err(|error| self.not_a::<N>(&error))
    }

    #[cold]
    fn not_a<N>(&self, error: &dyn fmt::Display) -> Fault {
        let hint = match self.text.trim() {
            "" => "; make the field an `Option`",
            text if !text.contains(|c: char| c.is_ascii_digit()) => {
                "; if it means no value, use an `Option` and `.null(..)`"
            }
            _ => "",
        };
        Fault::custom(format_args!("not a `{}` ({error}){hint}", std::any::type_name::<N>()))
    }

    #[inline(always)]
    fn float<N: FromStr<Err: fmt::Display>>(&self) -> Result<N, Fault> {
        match self.parse() {
            Ok(number) if !self.options.decimal_comma && !self.decimal_commas.contains(&self.column) => Ok(number),
            plain => self.float_with_comma(plain),
        }
    }

    fn float_with_comma<N: FromStr<Err: fmt::Display>>(&self, plain: Result<N, Fault>) -> Result<N, Fault> {
        let text = self.text.trim();
        if self.options.decimal_comma && text.contains('.') {
            return Err(Fault::custom("a number has a point, though `.decimal_comma()` is asked"));
        }
        if plain.is_ok() && may_mark_thousands(text, '.') {
            return Err(Fault::custom("the point could mark thousands, since this column has decimal commas"));
        }
        let Some(number) = parse_with_comma(text) else { return plain };
        if may_mark_thousands(text, ',') && !self.options.decimal_comma {
            return Err(Fault::custom(
                "the comma could mark decimals or thousands; if decimals, use `.decimal_comma()`",
            ));
        }
        Ok(number)
    }

    /// The text of a number, with a point for its decimal comma. The same texts are in doubt as for a float.
    fn plain_number(&self) -> Result<Cow<'r, str>, Fault> {
        let text = self.text.trim();
        if text.contains(',') || self.options.decimal_comma || self.decimal_commas.contains(&self.column) {
            self.float::<f64>()?;
            return Ok(text.replace(',', ".").into());
        }
        Ok(text.into())
    }

    fn bool(&self) -> Option<bool> {
        [false, true]
            .into_iter()
            .find(|&value| self.text.trim().eq_ignore_ascii_case(if value { "true" } else { "false" }))
    }
}

/// The number, if `text` is one with a comma for its point.
pub(super) fn parse_with_comma<N: FromStr>(text: &str) -> Option<N> {
    let (whole, fraction) = text.split_once(',')?;
    format!("{whole}.{fraction}").parse().ok()
}

pub(super) fn may_mark_thousands(number: &str, mark: char) -> bool {
    number.trim_start_matches(['-', '+']).split_once(mark).is_some_and(|(whole, fraction)| {
        let is_group = fraction.len() == 3 && fraction.bytes().all(|byte| byte.is_ascii_digit());
        is_group && (1..=3).contains(&whole.len()) && !whole.starts_with('0')
    })
}

macro_rules! numbers {
    ($($method:ident => $visit:ident($parse:ident),)*) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
            visitor.$visit(self.$parse()?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Cell<'de> {
    type Error = Fault;

    /// Only text that a number or `bool` would be written as is taken for one, so `007` stays text.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let text = self.str()?;
        // A decimal type would take a float too, and so lose digits and its scale.
        if std::any::type_name::<V>().contains("Decimal") && !self.is_none() {
            return visitor.visit_str(&self.plain_number()?);
        }
        let padded = matches!(text.trim_start_matches('-').as_bytes(), [b'0', b'0'..=b'9', ..] | [b'+', ..]);
        match (text.parse(), text.parse(), text.parse::<f64>(), text.parse()) {
            _ if self.is_none() => visitor.visit_none(),
            _ if padded => visitor.visit_borrowed_str(text),
            (Ok(number), ..) => visitor.visit_u64(number),
            (_, Ok(number), ..) => visitor.visit_i64(number),
            (_, _, Ok(number), _) if number.is_finite() && text.contains('.') => visitor.visit_f64(number),
            (.., Ok(value)) => visitor.visit_bool(value),
            _ => visitor.visit_borrowed_str(text),
        }
    }

    numbers! {
        deserialize_u8 => visit_u8(parse), deserialize_u16 => visit_u16(parse), deserialize_u32 => visit_u32(parse),
        deserialize_i8 => visit_i8(parse), deserialize_i16 => visit_i16(parse), deserialize_i32 => visit_i32(parse),
        deserialize_u64 => visit_u64(parse), deserialize_u128 => visit_u128(parse), deserialize_f32 => visit_f32(float),
        deserialize_i64 => visit_i64(parse), deserialize_i128 => visit_i128(parse), deserialize_f64 => visit_f64(float),
        deserialize_str => visit_borrowed_str(str), deserialize_string => visit_borrowed_str(str),
        deserialize_char => visit_borrowed_str(str), deserialize_identifier => visit_borrowed_str(str),
        deserialize_bytes => visit_borrowed_str(str), deserialize_byte_buf => visit_borrowed_str(str),
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let digit = ["0", "1"].iter().position(|digit| *digit == self.text.trim()).map(|digit| digit == 1);
        visitor.visit_bool(self.bool().or(digit).ok_or_else(|| self.not_a::<bool>(&"true, false, 1 or 0"))?)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.is_none() {
            return visitor.visit_none();
        }
        let text = self.text;
        visitor.visit_some(self).map_err(|fault: Fault| fault.in_option(text.trim_ascii().is_empty()))
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_unit()
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.str()?.trim()))
    }

    serde::forward_to_deserialize_any! { seq tuple tuple_struct map struct }
}
