//! Playing a tape to a serializer.

use serde::ser::{
    Error as _, Serialize, SerializeMap, SerializeSeq, SerializeStruct, SerializeStructVariant, SerializeTuple,
    SerializeTupleStruct, SerializeTupleVariant, Serializer,
};

use super::kind;
use crate::base::known::Held;
use crate::codec::decode::damaged;
use crate::codec::{Decoder, Result, known, tag};

/// One value on a tape. It serializes as the value that was recorded.
#[derive(Clone, Copy)]
pub struct Played<'t> {
    pub(super) tape: &'t [u8],
    pub(super) names: &'t [&'static str],
}

/// A value that has names or parts, after its header.
struct Compound<'t> {
    count: usize,
    name: &'static str,
    index: u32,
    variant: &'static str,
    parts: Decoder<'t>,
    names: &'t [&'static str],
}

impl<'t> Compound<'t> {
    #[inline(always)]
    fn read(kind: u8, mut parts: Decoder<'t>, names: &'t [&'static str]) -> Result<Self> {
        let (_len, count) = (parts.array::<4>()?, u32::from_le_bytes(parts.array()?) as usize);
        let mut compound = Self { count, name: "", index: 0, variant: "", parts, names };
        if kind >= kind::UNIT_STRUCT {
            compound.name = compound.name()?;
        }
        if kind >= kind::UNIT_VARIANT {
            (compound.index, compound.variant) = (u32::from_le_bytes(compound.parts.array()?), compound.name()?);
        }
        Ok(compound)
    }

    #[inline(always)]
    fn name(&mut self) -> Result<&'static str> {
        self.names.get(usize::from(u16::from_le_bytes(self.parts.array()?))).copied().ok_or_else(damaged)
    }

    #[inline(always)]
    fn part(&mut self) -> Result<Played<'t>> {
        let start = self.parts;
        match *start.rest() {
            [first, a, b, c, d, ..] if first >= kind::SOME => {
                self.parts.take(5 + u32::from_le_bytes([a, b, c, d]) as usize)?;
            }
            _ => self.parts.skip_value()?,
        }
        Ok(Played { tape: self.parts.since(start), names: self.names })
    }
}

impl<'t> Played<'t> {
    #[cfg(feature = "parquet")]
    pub(crate) fn len(self) -> usize {
        self.tape.len()
    }

    /// Whether this is `None`, `()` or a field that was left out.
    pub fn is_null(self) -> bool {
        matches!(self.tape, [tag::NONE | tag::UNIT | tag::ABSENT])
    }

    /// Whether this is a struct or a map with nothing in it.
    #[inline]
    pub fn has_no_fields(self) -> bool {
        matches!(
            self.innermost().tape,
            [kind::STRUCT, _, _, _, _, 0, 0, 0, 0, _, _] | [kind::MAP, _, _, _, _, 0, 0, 0, 0]
        )
    }

    /// The value inside any `Some`s and newtypes.
    pub fn innermost(self) -> Self {
        match self.tape {
            [kind::SOME | kind::NEWTYPE_STRUCT, ..] => self.inside().map_or(self, Self::innermost),
            _ => self,
        }
    }

    fn inside(self) -> Result<Self> {
        Compound::read(self.tape[0], Decoder::new(&self.tape[1..]), self.names)?.part()
    }

    #[inline(always)]
    pub(crate) fn known(self) -> Option<Held> {
        known::read(&mut Decoder::new(self.tape))
    }
}

/// Evaluates `$call` with `$value` as `$part`. Our serializers tell known types and `Option`s by a value's type.
macro_rules! with {
    ($value:ident = $part:expr => $call:expr) => {{
        let part: Played<'_> = $part.map_err(S::Error::custom)?;
        if let Some($value) = &part.known() {
            $call
        } else if let [tag::NONE | kind::SOME, ..] = part.tape {
            let $value = &(!part.is_null()).then(|| part.inside().map(Inside)).transpose().map_err(S::Error::custom)?;
            $call
        } else {
            let $value = &part;
            $call
        }
    }};
}

/// What a `Some` has. A known type there shows itself as it does in a newtype.
struct Inside<'t>(Played<'t>);

impl Serialize for Inside<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        match self.0.known() {
            Some(known) => serializer.serialize_newtype_struct("Inside", &known),
            None => self.0.serialize(serializer),
        }
    }
}

impl Serialize for Played<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        macro_rules! read {
            () => {
                Decoder::new(self.tape).read_as_bound().map_err(S::Error::custom)?
            };
        }
        match self.tape[0] {
            tag::UNIT => to.serialize_unit(),
            tag::NONE | tag::ABSENT => to.serialize_none(),
            tag::BOOL => to.serialize_bool(read!()),
            tag::U8 => to.serialize_u8(read!()),
            tag::I8 => to.serialize_i8(read!()),
            tag::U16 => to.serialize_u16(read!()),
            tag::I16 => to.serialize_i16(read!()),
            tag::U32 => to.serialize_u32(read!()),
            tag::I32 => to.serialize_i32(read!()),
            tag::U64 | tag::SMALL_U64 => to.serialize_u64(read!()),
            tag::I64 | tag::SMALL_I64 => to.serialize_i64(read!()),
            tag::U128 => to.serialize_u128(read!()),
            tag::I128 => to.serialize_i128(read!()),
            tag::F32 => to.serialize_f32(read!()),
            tag::F64 => to.serialize_f64(read!()),
            tag::CHAR => to.serialize_char(read!()),
            tag::SHORT_STR | tag::STR => to.serialize_str(read!()),
            tag::BYTES => to.serialize_bytes(read!()),
            kind @ kind::SOME.. => {
                let compound = Compound::read(kind, Decoder::new(&self.tape[1..]), self.names);
                play_compound(kind, compound.map_err(S::Error::custom)?, to)
            }
            _ => self.known().ok_or_else(|| S::Error::custom(damaged()))?.serialize(to),
        }
    }
}

fn play_compound<S: Serializer>(kind: u8, mut value: Compound<'_>, to: S) -> std::result::Result<S::Ok, S::Error> {
    macro_rules! elements {
        ($start:expr, $method:ident) => {{
            let mut elements = $start?;
            for _ in 0..value.count {
                with!(element = value.part() => elements.$method(element)?);
            }
            elements.end()
        }};
    }
    macro_rules! fields {
        ($start:expr) => {{
            let mut fields = $start?;
            while !value.parts.is_empty() {
                match (value.name().map_err(S::Error::custom)?, value.part()) {
                    (name, Ok(Played { tape: [tag::ABSENT], .. })) => fields.skip_field(name)?,
                    (name, part) => with!(field = part => fields.serialize_field(name, field)?),
                }
            }
            fields.end()
        }};
    }
    let Compound { count, name, index, variant, .. } = value;
    match kind {
        kind::SOME => with!(inner = value.part() => to.serialize_some(inner)),
        kind::SEQ => elements!(to.serialize_seq(Some(count)), serialize_element),
        kind::TUPLE => elements!(to.serialize_tuple(count), serialize_element),
        kind::MAP => {
            let mut entries = to.serialize_map(Some(count))?;
            for _ in 0..count {
                with!(key = value.part() => entries.serialize_key(key)?);
                with!(entry = value.part() => entries.serialize_value(entry)?);
            }
            entries.end()
        }
        kind::UNIT_STRUCT => to.serialize_unit_struct(name),
        kind::NEWTYPE_STRUCT => with!(inner = value.part() => to.serialize_newtype_struct(name, inner)),
        kind::TUPLE_STRUCT => elements!(to.serialize_tuple_struct(name, count), serialize_field),
        kind::STRUCT => fields!(to.serialize_struct(name, count)),
        kind::UNIT_VARIANT => to.serialize_unit_variant(name, index, variant),
        kind::NEWTYPE_VARIANT => {
            with!(inner = value.part() => to.serialize_newtype_variant(name, index, variant, inner))
        }
        kind::TUPLE_VARIANT => elements!(to.serialize_tuple_variant(name, index, variant, count), serialize_field),
        _ => fields!(to.serialize_struct_variant(name, index, variant, count)),
    }
}
