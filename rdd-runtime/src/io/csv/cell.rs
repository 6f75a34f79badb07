//! Reading one field as a value.

use std::any::type_name;
use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{Deserializer, Error as _, Visitor};

use crate::base::known::{self, Value};
use crate::io::Options;
use crate::io::values::{
    DecimalMark, Fault, HiddenFields, boolean, does_not_fit, plain_number, read_and_visit, visit_text, wants_decimal,
    whole_number,
};

/// How the fields of one column are read.
pub(super) struct CellRules<'c> {
    pub options: &'c Options,
    pub decimal_mark: DecimalMark,
    /// Its fields come after a space, which is not part of them.
    pub is_spaced: bool,
    /// The column's type has refused `""` or spaces, which are therefore `None` too. An `Option` must be answered
    /// before it shows what it holds, so this is learnt by trying.
    pub blank_is_none: std::cell::Cell<bool>,
}

#[derive(Clone, Copy)]
pub(super) struct Cell<'r> {
    pub text: &'r str,
    pub is_quoted: bool,
    pub rules: &'r CellRules<'r>,
    pub hidden_fields: &'r HiddenFields,
    /// The record is blank, so it is a row only if every field may be `None`.
    pub only_none: bool,
}

impl<'r> Cell<'r> {
    #[inline(always)]
    pub fn is_none(self) -> bool {
        let text = self.text.trim_ascii();
        if !text.is_empty() {
            return self.rules.options.csv.nulls.iter().any(|null| null == text);
        }
        self.rules.blank_is_none.get() || self.text.is_empty() && !self.is_quoted
    }

    #[inline(always)]
    fn str(self) -> Result<&'r str, Fault> {
        if self.only_none { Err(Fault::custom("blank")) } else { Ok(self.text) }
    }

    #[inline(always)]
    fn integer<N: FromStr<Err: fmt::Display> + TryFrom<i128>>(self) -> Result<N, Fault> {
        self.text.parse().or_else(|_| unusual_integer(self.text, self.rules.decimal_mark))
    }

    #[inline(always)]
    fn float<N: FromStr<Err: fmt::Display>>(self) -> Result<N, Fault> {
        match self.text.parse() {
            Ok(number) if self.rules.decimal_mark.trusts_points() => Ok(number),
            _ => unusual_float(self.text, self.rules.decimal_mark),
        }
    }
}

#[inline(never)]
fn unusual_integer<N: FromStr<Err: fmt::Display> + TryFrom<i128>>(text: &str, mark: DecimalMark) -> Result<N, Fault> {
    let plain = plain_number(text, mark, true)?;
    plain.parse().or_else(|error| whole_number(&plain).ok_or_else(|| not_a(type_name::<N>(), text, &error)))
}

#[inline(never)]
fn unusual_float<N: FromStr<Err: fmt::Display>>(text: &str, mark: DecimalMark) -> Result<N, Fault> {
    plain_number(text, mark, false)?.parse().map_err(|error| not_a(type_name::<N>(), text, &error))
}

fn visit_decimal<'r, V: Visitor<'r>>(text: &'r str, rules: &CellRules<'_>, visitor: V) -> Result<V::Value, Fault> {
    let plain = plain_number(text, rules.decimal_mark, false)?;
    if !plain.contains(|c: char| c.is_ascii_digit()) {
        return Err(not_a(type_name::<V::Value>(), text, &"no digits"));
    }
    match plain {
        Cow::Borrowed(plain) => visit_text(plain, &rules.options.date_formats, visitor),
        Cow::Owned(plain) if known::type_read_by::<V>().is_none() => visitor.visit_string(plain),
        Cow::Owned(plain) => match known::Scaled::parse(&plain) {
            Some(decimal) => known::make(Value::Decimal(decimal)).ok_or_else(|| does_not_fit(type_name::<V::Value>())),
            None => Err(not_a(type_name::<V::Value>(), text, &"no number, or too many digits")),
        },
    }
}

#[cold]
fn not_a(type_name: &str, text: &str, error: &dyn fmt::Display) -> Fault {
    let hint = match text.trim() {
        "" => "; make the field an `Option`",
        text if !text.contains(|c: char| c.is_ascii_digit()) => {
            "; if it means no value, use an `Option` and `.null(..)`"
        }
        _ => "",
    };
    Fault::custom(format_args!("not a `{type_name}` ({error}){hint}"))
}

impl<'de> Deserializer<'de> for Cell<'de> {
    type Error = Fault;

    /// Only text that a number or `bool` would be written as is taken for one, so `007` stays text.
    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        // An optional decimal that is read `with` a function may come here too.
        if wants_decimal::<V>() && (known::type_read_by::<V>().is_some() || !self.is_none()) {
            return visit_decimal(self.text, self.rules, visitor);
        }
        let text = self.str()?;
        if self.is_none() {
            return visitor.visit_none();
        }
        let is_padded = matches!(text.trim_start_matches('-').as_bytes(), [b'0', b'0'..=b'9', ..] | [b'+', ..]);
        match (text.parse(), text.parse(), text.parse::<f64>(), text.parse()) {
            _ if is_padded => self.hidden_fields.visit_text(text, visitor),
            (Ok(number), ..) => visitor.visit_u64(number),
            (_, Ok(number), ..) => visitor.visit_i64(number),
            (_, _, Ok(number), _) if number.is_finite() && text.contains('.') => {
                match plain_number(text, self.rules.decimal_mark, false)?.parse() {
                    Ok(thousands) => visitor.visit_i64(thousands),
                    Err(_) => self.hidden_fields.visit_number(text, number, visitor),
                }
            }
            (.., Ok(value)) => visitor.visit_bool(value),
            _ => self.hidden_fields.visit_text(text, visitor),
        }
    }

    read_and_visit! {
        deserialize_u8 => visit_u8(integer), deserialize_i8 => visit_i8(integer),
        deserialize_u16 => visit_u16(integer), deserialize_i16 => visit_i16(integer),
        deserialize_u32 => visit_u32(integer), deserialize_i32 => visit_i32(integer),
        deserialize_u64 => visit_u64(integer), deserialize_i64 => visit_i64(integer),
        deserialize_u128 => visit_u128(integer), deserialize_i128 => visit_i128(integer),
        deserialize_f32 => visit_f32(float), deserialize_f64 => visit_f64(float),
        deserialize_string => visit_borrowed_str(str),
        deserialize_char => visit_borrowed_str(str), deserialize_identifier => visit_borrowed_str(str),
        deserialize_bytes => visit_borrowed_str(str), deserialize_byte_buf => visit_borrowed_str(str),
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if wants_decimal::<V>() {
            return visit_decimal(self.text, self.rules, visitor);
        }
        if known::type_read_by::<V>().is_some() && self.text.is_empty() {
            return Err(not_a(type_name::<V::Value>(), "", &"empty"));
        }
        visit_text(self.str()?, &self.rules.options.date_formats, visitor)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_bool(boolean(self.text).ok_or_else(|| not_a("bool", self.text, &"such as true, no, 1 or f"))?)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.is_none() {
            return visitor.visit_none();
        }
        visitor.visit_some(self).map_err(|fault: Fault| fault.in_option(self.text.trim_ascii().is_empty()))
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

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.str()?.trim()))
    }

    serde::forward_to_deserialize_any! { seq tuple tuple_struct map struct }
}
