//! Writing values.

use serde::ser::{self, Error as _, Serialize};

use super::schema::Prefix;
use super::{Error, Result, known, tag};
use crate::base::MAX_NESTING;
use crate::base::known::value_of;

/// Longer tuples are mostly arrays, which gain from being written as a run of numbers.
const LONGEST_TUPLE: usize = 8;

/// Appends `value` to `out`.
#[inline(always)]
pub(crate) fn encode<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> crate::base::Result<()> {
    Ok(Encoder::new(out).value(value)?)
}

/// Starts a tuple of two values, which the caller appends.
#[inline(always)]
pub(crate) fn start_pair(out: &mut Vec<u8>) {
    out.extend_from_slice(&[tag::TUPLE, tag::LARGE, 2]);
}

/// Appends an encoded value as an `Option`, which is `None` if the value has no bytes.
#[inline(always)]
pub(crate) fn append_optional(value: &[u8], out: &mut Vec<u8>) {
    out.push(if value.is_empty() { tag::NONE } else { tag::SOME });
    out.extend_from_slice(value);
}

pub(super) struct Encoder<'b> {
    out: &'b mut Vec<u8>,
    /// Set while every earlier element of the enclosing sequence is a number of one type.
    run: Option<&'b mut NumberRun>,
    /// The number of values that this one is inside.
    depth: u32,
}

#[derive(Default)]
struct NumberRun {
    tag: u8,
    count: usize,
}

#[inline]
fn length(len: usize) -> Result<[u8; 4]> {
    let too_long = |_| Error::custom("it holds a string or sequence longer than 2^32 - 1");
    u32::try_from(len).map(u32::to_le_bytes).map_err(too_long)
}

#[cold]
pub(crate) fn too_deep<E: ser::Error>() -> E {
    E::custom(format_args!("it is nested more than {MAX_NESTING} levels deep; keep a long chain in a `Vec`"))
}

impl<'b> Encoder<'b> {
    #[inline(always)]
    pub fn new(out: &'b mut Vec<u8>) -> Self {
        Self { out, run: None, depth: 0 }
    }

    /// The encoder for a part of a value that lies at `depth`.
    #[inline(always)]
    fn inside(depth: u32, out: &'b mut Vec<u8>) -> Self {
        Self { out, run: None, depth: depth + 1 }
    }

    /// Every value comes through here, where its type can be seen.
    #[inline(always)]
    pub fn value<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        if let Some((known, value)) = value_of(value) {
            known::encode(known, value, self.out);
            return Ok(());
        }
        if self.depth > MAX_NESTING {
            return Err(too_deep());
        }
        value.serialize(self)
    }

    #[inline(always)]
    fn tagged<const N: usize>(self, tag: u8, bytes: [u8; N]) -> &'b mut Vec<u8> {
        // Joined first, so that the vector's capacity is checked once.
        let mut joined = [tag; 17];
        joined[1..=N].copy_from_slice(&bytes);
        self.out.extend_from_slice(&joined[..=N]);
        self.out
    }

    #[inline(always)]
    fn number<const N: usize>(mut self, tag: u8, bytes: [u8; N]) -> Result<()> {
        match self.run.take() {
            Some(run) if run.tag == tag || run.count == 0 => {
                *run = NumberRun { tag, count: run.count + 1 };
                self.out.extend_from_slice(&bytes);
            }
            _ => _ = self.tagged(tag, bytes),
        }
        Ok(())
    }

    /// Starts a variant that has a value, and returns the encoder for that value.
    #[inline]
    fn variant(self, name: &'static str) -> Result<Self> {
        let (depth, out) = (self.depth, self.tagged(tag::VARIANT, []));
        Encoder::new(out).name(name)?;
        Ok(Encoder::inside(depth, out))
    }

    #[inline]
    fn name(self, name: &'static str) -> Result<()> {
        self.tagged(tag::NAME, Prefix::root(name).schema_id()?.to_le_bytes());
        Ok(())
    }

    /// `tag` is that of a sequence or a bag.
    #[inline]
    fn sequence(self, tag: u8) -> Elements<'b> {
        let header = self.out.len() + 1;
        Elements { depth: self.depth, out: self.tagged(tag, [0; 9]), header, count: 0, run: Some(NumberRun::default()) }
    }
}

macro_rules! numbers {
    ($($method:ident($type:ty) => $tag:ident,)*) => {$(
        #[inline(always)]
        fn $method(self, value: $type) -> Result<()> {
            self.number(tag::$tag, value.to_le_bytes())
        }
    )*};
}

impl<'b> ser::Serializer for Encoder<'b> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Elements<'b>;
    type SerializeTuple = Elements<'b>;
    type SerializeTupleStruct = Elements<'b>;
    type SerializeTupleVariant = Elements<'b>;
    type SerializeMap = Entries<'b>;
    type SerializeStruct = Fields<'b>;
    type SerializeStructVariant = Fields<'b>;

    numbers! {
        serialize_u8(u8) => U8, serialize_u16(u16) => U16, serialize_u32(u32) => U32,
        serialize_i8(i8) => I8, serialize_i16(i16) => I16, serialize_i32(i32) => I32,
        serialize_u128(u128) => U128, serialize_i128(i128) => I128,
        serialize_f32(f32) => F32, serialize_f64(f64) => F64,
    }

    #[inline(always)]
    fn serialize_u64(self, value: u64) -> Result<()> {
        match u32::try_from(value) {
            Ok(small) if self.run.is_none() => self.number(tag::SMALL_U64, small.to_le_bytes()),
            _ => self.number(tag::U64, value.to_le_bytes()),
        }
    }

    #[inline(always)]
    fn serialize_i64(self, value: i64) -> Result<()> {
        match i32::try_from(value) {
            Ok(small) if self.run.is_none() => self.number(tag::SMALL_I64, small.to_le_bytes()),
            _ => self.number(tag::I64, value.to_le_bytes()),
        }
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Result<()> {
        self.number(tag::BOOL, [value.into()])
    }

    #[inline]
    fn serialize_char(self, value: char) -> Result<()> {
        self.number(tag::CHAR, u32::from(value).to_le_bytes())
    }

    #[inline(always)]
    fn serialize_str(self, text: &str) -> Result<()> {
        let out = match u8::try_from(text.len()) {
            Ok(len) => self.tagged(tag::SHORT_STR, [len]),
            Err(_) => self.tagged(tag::STR, length(text.len())?),
        };
        out.extend_from_slice(text.as_bytes());
        Ok(())
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Result<()> {
        self.tagged(tag::BYTES, length(bytes.len())?).extend_from_slice(bytes);
        Ok(())
    }

    #[inline]
    fn serialize_none(self) -> Result<()> {
        self.out.push(tag::NONE);
        Ok(())
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        Encoder::inside(self.depth, self.tagged(tag::SOME, [])).value(value)
    }

    #[inline]
    fn serialize_unit(self) -> Result<()> {
        self.out.push(tag::UNIT);
        Ok(())
    }

    #[inline]
    fn serialize_unit_struct(self, _: &'static str) -> Result<()> {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result<()> {
        self.name(variant)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<()> {
        self.value(value)
    }

    #[inline]
    fn serialize_newtype_variant<T>(self, _: &'static str, _: u32, variant: &'static str, value: &T) -> Result<()>
    where
        T: Serialize + ?Sized,
    {
        self.variant(variant)?.value(value)
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Elements<'b>> {
        Ok(self.sequence(tag::BAG))
    }

    /// serde shows a set as it does a list, so only the collection's type tells that its order counts.
    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, values: I) -> Result<()> {
        let collection = std::any::type_name::<I>();
        let is_list = collection.starts_with("&alloc::vec::")
            || collection.starts_with("&[")
            || collection.starts_with("&alloc::collections::vec_deque::")
            || collection.starts_with("&alloc::collections::linked_list::");
        let mut elements = self.sequence(if is_list { tag::SEQ } else { tag::BAG });
        values.into_iter().try_for_each(|value| elements.push(&value))?;
        elements.close()
    }

    #[inline(always)]
    fn serialize_tuple(self, len: usize) -> Result<Elements<'b>> {
        if len > LONGEST_TUPLE {
            return Ok(self.sequence(tag::SEQ));
        }
        let header = self.out.len() + 1;
        Ok(Elements { depth: self.depth, out: self.tagged(tag::TUPLE, [0; 2]), header, count: 0, run: None })
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &'static str, len: usize) -> Result<Elements<'b>> {
        self.serialize_tuple(len)
    }

    #[inline]
    fn serialize_tuple_variant(self, _: &'static str, _: u32, name: &'static str, len: usize) -> Result<Elements<'b>> {
        self.variant(name)?.serialize_tuple(len)
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<Entries<'b>> {
        Ok(Entries { depth: self.depth, header: self.out.len() + 1, out: self.tagged(tag::MAP, [0]) })
    }

    #[inline(always)]
    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Fields<'b>> {
        let (root, header) = (Prefix::root(name), self.out.len() + 1);
        if root.has_too_many_schemas() {
            return Ok(Fields { depth: self.depth, out: self.tagged(tag::MAP, [0]), header, names: None });
        }
        Ok(Fields { depth: self.depth, out: self.tagged(tag::STRUCT, [0; 5]), header, names: Some(root) })
    }

    #[inline]
    fn serialize_struct_variant(self, _: &'static str, _: u32, name: &'static str, len: usize) -> Result<Fields<'b>> {
        self.variant(name)?.serialize_struct(name, len)
    }
}

/// A sequence or tuple. Its header is filled in at the end, so no declared length is trusted.
pub(super) struct Elements<'b> {
    out: &'b mut Vec<u8>,
    depth: u32,
    header: usize,
    count: usize,
    /// `None` in a short tuple.
    run: Option<NumberRun>,
}

impl Elements<'_> {
    #[inline(always)]
    fn push<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let run = self.run.as_mut().filter(|run| run.count == self.count);
        self.count += 1;
        Encoder { run, ..Encoder::inside(self.depth, self.out) }.value(value)
    }

    #[inline(always)]
    fn close(self) -> Result<()> {
        let header = &mut self.out[self.header..];
        match self.run {
            None => {
                header[1] = self.count.try_into().map_err(|_| Error::custom("a tuple outgrew its length"))?;
                set_size(header);
            }
            Some(run) => {
                header[..4].copy_from_slice(&length(self.count)?);
                header[4] = run.tag;
                header[5..9].copy_from_slice(&length(run.count)?);
            }
        }
        Ok(())
    }
}

/// `value` is a whole tuple, struct or map, after its tag.
#[inline(always)]
fn set_size(value: &mut [u8]) {
    value[0] = u8::try_from(value.len() - 1).unwrap_or(tag::LARGE);
}

/// A map.
pub(super) struct Entries<'b> {
    out: &'b mut Vec<u8>,
    depth: u32,
    header: usize,
}

impl Entries<'_> {
    #[inline(always)]
    fn push<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        Encoder::inside(self.depth, self.out).value(value)
    }

    #[inline(always)]
    fn close(self) -> Result<()> {
        self.out.push(tag::END);
        set_size(&mut self.out[self.header..]);
        Ok(())
    }
}

/// A struct. Its schema's id is filled in at the end, when all its names are known.
pub(super) struct Fields<'b> {
    out: &'b mut Vec<u8>,
    depth: u32,
    header: usize,
    /// `None` if it is written as a map.
    names: Option<&'static Prefix>,
}

impl Fields<'_> {
    #[inline(always)]
    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
        match self.names {
            Some(names) => self.names = Some(names.then(name)),
            None => spell_out(name, self.out)?,
        }
        Encoder::inside(self.depth, self.out).value(value)
    }

    #[inline]
    fn absent(&mut self, name: &'static str) -> Result<()> {
        if let Some(names) = self.names {
            self.names = Some(names.then(name));
            self.out[self.header - 1] = tag::SPARSE_STRUCT;
            self.out.push(tag::ABSENT);
        }
        Ok(())
    }

    #[inline(always)]
    fn close(self) -> Result<()> {
        let Self { out, depth, header, names } = self;
        let Some(names) = names else { return Entries { out, depth, header }.close() };
        let header = &mut out[header..];
        header[1..5].copy_from_slice(&names.schema_id()?.to_le_bytes());
        set_size(header);
        Ok(())
    }
}

#[cold]
fn spell_out(name: &str, out: &mut Vec<u8>) -> Result<()> {
    name.serialize(Encoder::new(out))
}

/// Defines methods of a serializer that ignore their arguments and return `$value`.
macro_rules! ignore_values {
    ($($method:ident($($type:ty),*))* => $value:expr, $output:ty) => {$(
        #[inline]
        fn $method(self, $(_: $type),*) -> Result<$output> {
            Ok($value)
        }
    )*};
}
pub(crate) use ignore_values;

/// Implements serde's traits for compound values by forwarding to inherent methods and `close`.
macro_rules! compounds {
    ($($trait:ident for $type:ty { $($method:ident($($name:ident)?) => $target:ident),+ $(; $skip:ident)? })*) => {$(
        impl serde::ser::$trait for $type {
            type Ok = ();
            type Error = Error;

            $(#[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result<()> {
                self.$target($($name,)? value)
            })+

            $(#[inline(always)]
            fn skip_field(&mut self, name: &'static str) -> Result<()> {
                self.$skip(name)
            })?

            #[inline(always)]
            fn end(self) -> Result<()> {
                self.close()
            }
        }
    )*};
}
pub(crate) use compounds;

compounds! {
    SerializeSeq for Elements<'_> { serialize_element() => push }
    SerializeTuple for Elements<'_> { serialize_element() => push }
    SerializeTupleStruct for Elements<'_> { serialize_field() => push }
    SerializeTupleVariant for Elements<'_> { serialize_field() => push }
    SerializeMap for Entries<'_> { serialize_key() => push, serialize_value() => push }
    SerializeStruct for Fields<'_> { serialize_field(name) => field; absent }
    SerializeStructVariant for Fields<'_> { serialize_field(name) => field; absent }
}
