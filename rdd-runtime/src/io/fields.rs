//! What a row type's `Deserialize` asks for, found without any data.

use serde::de::value::Error;
use serde::de::{Deserialize, Deserializer, Error as _, Visitor};

use super::RowType;
use super::values::wants_decimal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fields {
    /// A struct's field names, and their aliases.
    Named(&'static [&'static str]),
    /// A map, or a struct with a flattened part: any names.
    Open,
    /// A sequence, or a tuple or single value of this length.
    Positions(Option<usize>),
}

impl Fields {
    pub fn of<R: RowType>() -> Self {
        let mut fields = Self::Positions(Some(1));
        _ = R::Row::deserialize(&mut fields);
        fields
    }

    fn found<T>(&mut self, fields: Self) -> Result<T, Error> {
        *self = fields;
        Err(Error::custom("only asking"))
    }
}

impl<'de> Deserializer<'de> for &mut Fields {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        self.found(if wants_decimal::<V>() { Fields::Positions(Some(1)) } else { Fields::Open })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        _: V,
    ) -> Result<V::Value, Error> {
        self.found(Fields::Named(names))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        self.found(Fields::Positions(None))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, _: V) -> Result<V::Value, Error> {
        self.found(Fields::Positions(Some(len)))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! { map ignored_any }

    scalars! { |fields, _visitor| fields.found(Fields::Positions(Some(1))) }
}

/// Defines each method of a `Deserializer` that asks for a single value. The body may use `method!`
/// to ask the same of another deserializer.
macro_rules! scalars {
    (|$this:ident, $visitor:ident| $body:expr) => {
        scalars! { |$this, $visitor, _ask| $body }
    };
    (|$this:ident, $visitor:ident, $ask:ident| $body:expr) => {
        scalars! { @each $this, $visitor, $ask, $body;
            deserialize_bool() deserialize_char() deserialize_str() deserialize_string() deserialize_identifier()
            deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
            deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
            deserialize_f32() deserialize_f64() deserialize_bytes() deserialize_byte_buf() deserialize_option()
            deserialize_unit() deserialize_unit_struct(name: &'static str)
            deserialize_enum(name: &'static str, variants: &'static [&'static str])
        }
    };
    (@each $this:ident, $visitor:ident, $ask:ident, $body:expr; $($method:ident($($name:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* $visitor: V) -> Result<V::Value, Self::Error> {
            #[allow(unused_macros)]
            macro_rules! $ask {
                ($other:expr) => { $other.$method($($name,)* $visitor) };
            }
            let ($this, _) = (self, ($($name,)*));
            $body
        }
    )*};
}
pub(super) use scalars;

/// Whether a heading stands for the field `name`, in their [`comparable`] forms.
pub(super) fn is_heading_of(heading: &str, name: &str) -> bool {
    let loose = comparable(name);
    if loose.is_empty() { heading == name } else { comparable(heading) == loose }
}

/// A name without its letter case, a leading `#`, and spaces, hyphens and underscores between its words.
pub(super) fn comparable(name: &str) -> String {
    let letters = name.trim_start_matches('#').chars().filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-'));
    letters.flat_map(char::to_lowercase).collect()
}

/// For each of `names` that has a column, the index of that column. An exact heading wins over a
/// loose one. The error names a field that several columns stand for equally well.
pub(super) fn match_columns<'n>(headings: &[String], names: &[&'n str]) -> Result<Vec<(usize, &'n str)>, String> {
    let mut matched = Vec::new();
    for &name in names {
        let columns =
            |is: &dyn Fn(&str) -> bool| Vec::from_iter((0..headings.len()).filter(|&i| is(headings[i].trim())));
        let mut found = columns(&|heading| heading == name);
        if found.is_empty() {
            found = columns(&|heading| is_heading_of(heading, name) && !names.contains(&heading));
        }
        match found[..] {
            [] => {}
            // A field and its alias may both be like one heading.
            [column] if matched.iter().any(|&(taken, _)| taken == column) => {}
            [column] => matched.push((column, name)),
            _ => return Err(format!("several columns could be the field `{name}`")),
        }
    }
    Ok(matched)
}
