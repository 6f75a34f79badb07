//! Writing rows as CSV. The `csv` crate writes `None` and `Some("")` alike, so this has a serializer
//! of its own.

use serde::ser::{self, Error as _, Impossible, Serialize, Serializer};

use crate::base::known::{Type, value_of};
use crate::base::{Error, ErrorKind, Result};
use crate::io::{BOM, Encodes, Encoding};

type Fault = serde::de::value::Error;

/// What will open a CSV file. See [`Rdd::save_as_csv_file`](crate::Rdd::save_as_csv_file).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum For {
    /// Every value is written exactly.
    Programs,
    /// The file starts with a byte order mark, and text that a spreadsheet would run as a formula
    /// gets an apostrophe before it.
    Spreadsheets,
}

/// Writes each row as a record.
#[derive(Clone)]
pub struct CsvRows {
    reader: For,
    /// Those of the first row.
    columns: Option<Columns>,
}

#[derive(Clone, Default)]
struct Columns {
    count: usize,
    /// Empty for rows without names.
    headings: Vec<Heading>,
    /// The first column is optional text, for which `""` is `Some("")`.
    is_optional_text: bool,
}

impl Columns {
    /// Other readers take an empty line for no row. So where `""` cannot stand for it, each line of a struct gets a
    /// second field, which is empty. Without a header, nothing would tell that from text.
    #[inline(always)]
    fn are_padded(&self) -> bool {
        self.is_optional_text && matches!(self.headings[..], [Heading { name: Some(_), .. }])
    }
}

#[derive(Clone)]
struct Heading {
    written: Vec<u8>,
    /// For a field of a struct. Later rows are checked by its address.
    name: Option<&'static str>,
}

impl CsvRows {
    pub(crate) fn new(reader: For) -> Self {
        Self { reader, columns: None }
    }
}

impl Encoding for CsvRows {
    const EXTENSION: &'static str = "csv";

    fn preamble(&self, _: &[u8]) -> Vec<u8> {
        let mut preamble = Vec::from(if self.reader == For::Spreadsheets { BOM } else { "" });
        if let Some(columns @ Columns { headings, .. }) =
            self.columns.as_ref().filter(|columns| !columns.headings.is_empty())
        {
            preamble.extend(Vec::from_iter(headings.iter().map(|heading| &heading.written[..])).join(&b','));
            preamble.extend_from_slice(if columns.are_padded() { b",\n" } else { b"\n" });
        }
        preamble
    }

    /// A part whose first row has left out its only field may be padded for nothing.
    fn can_join(first: &[u8], other: &[u8]) -> bool {
        let unpadded = |header: &[u8]| header.strip_suffix(b",\n").unwrap_or(header).trim_ascii_end().to_vec();
        unpadded(first) == unpadded(other)
    }
}

impl<R: Serialize> Encodes<R> for CsvRows {
    #[inline]
    fn encode(&mut self, row: &R, out: &mut Vec<u8>) -> Result<()> {
        let (start, is_first) = (out.len(), self.columns.is_none());
        let columns = self.columns.get_or_insert_default();
        let mut record = Record { out, columns, is_first, reader: self.reader, fields: 0, names: 0, nested: false };
        record.value(row).and_then(|()| record.finish(start)).map_err(refused)
    }
}

#[cold]
fn refused(problem: Fault) -> Error {
    Error::new(ErrorKind::Output, format!("a row is not CSV: {problem}"))
}

struct Record<'r> {
    out: &'r mut Vec<u8>,
    /// The first row sets these, and later ones are checked against them.
    columns: &'r mut Columns,
    is_first: bool,
    reader: For,
    fields: usize,
    names: usize,
    /// The row's own struct, tuple, sequence or map has begun, so what follows is a field.
    nested: bool,
}

impl Record<'_> {
    #[inline]
    fn open(&mut self) -> Result<&mut Self, Fault> {
        if std::mem::replace(&mut self.nested, true) { Err(nested()) } else { Ok(self) }
    }

    /// Every value comes through here, where its type can be seen.
    #[inline(always)]
    fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Fault> {
        if self.is_first && self.fields <= 1 {
            self.columns.is_optional_text |= may_be_optional_text(std::any::type_name::<T>());
        }
        match value_of(value) {
            // A negative number is no formula.
            Some((_, known)) if known.write_common_text(self.out) => Ok(()),
            _ => value.serialize(self),
        }
    }

    #[inline(always)]
    fn push<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Fault> {
        if self.fields > 0 {
            self.out.push(b',');
        }
        self.fields += 1;
        self.value(value)
    }

    #[inline(always)]
    fn field_name(&mut self, name: &'static str) -> Result<(), Fault> {
        let known = self.columns.headings.get(self.names).and_then(|heading| heading.name);
        if known.is_some_and(|known| std::ptr::eq(known, name)) {
            self.names += 1;
            return Ok(());
        }
        self.name(name).map(|()| self.columns.headings[self.names - 1].name = Some(name))
    }

    #[inline(never)]
    fn name<T: Serialize + ?Sized>(&mut self, name: &T) -> Result<(), Fault> {
        let mut written = Vec::new();
        Record { out: &mut written, columns: &mut Columns::default(), ..*self }.value(name)?;
        if self.is_first {
            self.columns.headings.push(Heading { written, name: None });
        } else if self.columns.headings.get(self.names).is_none_or(|heading| heading.written != written) {
            return Err(other_columns());
        }
        self.names += 1;
        Ok(())
    }

    #[inline(always)]
    fn write(&mut self, text: &str) -> Result<(), Fault> {
        self.out.extend_from_slice(text.as_bytes());
        Ok(())
    }

    /// Ends the record, which starts at `start` in the output.
    #[inline(always)]
    fn finish(&mut self, start: usize) -> Result<(), Fault> {
        let count = self.fields.max(1);
        if self.is_first {
            self.columns.count = count;
        } else if count != self.columns.count || self.names != self.columns.headings.len() {
            return Err(other_columns());
        }
        if self.columns.are_padded() {
            self.write(",\n")
        } else if self.out.len() == start && !self.columns.is_optional_text {
            self.write("\"\"\n")
        } else {
            self.write("\n")
        }
    }
}

/// Whether a type is an `Option` of anything but a number, a `bool` or a known type, all of which read `""` as `None`.
#[cold]
fn may_be_optional_text(type_name: &str) -> bool {
    let inner =
        type_name.trim_start_matches('&').strip_prefix("core::option::Option<").and_then(|rest| rest.strip_suffix('>'));
    inner.is_some_and(|inner| Type::named(inner).is_none() && (inner.contains("::") || inner.contains("str")))
}

fn other_columns() -> Fault {
    Fault::custom("its columns are not those of the first row; for maps, use a `BTreeMap`")
}

fn nested() -> Fault {
    Fault::custom("a field holds several values; make the row flat, or save it as JSON Lines")
}

macro_rules! numbers {
    ($($formatter:ident: $($method:ident($type:ty))*;)*) => {$($(
        #[inline]
        fn $method(self, value: $type) -> Result<(), Fault> {
            self.write($formatter::Buffer::new().format(value))
        }
    )*)*};
}

/// The bytes that make a field need quotes: any separator that a reader might try, a quote and a line break.
const NEEDS_QUOTES: [bool; 256] = {
    let (mut needs, mut special) = ([false; 256], b",;\t|\"\n\r".as_slice());
    while let [byte, rest @ ..] = special {
        (needs[*byte as usize], special) = (true, rest);
    }
    needs
};

macro_rules! forward {
    ($($method:ident($($type:ty),*) -> $output:ty = |$this:pat_param| $body:expr;)*) => {$(
        #[inline]
        fn $method(self, $(_: $type),*) -> Result<$output, Fault> {
            let $this = self;
            $body
        }
    )*};
}

impl Serializer for &mut Record<'_> {
    type Ok = ();
    type Error = Fault;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeTupleVariant = Impossible<(), Fault>;
    type SerializeStructVariant = Impossible<(), Fault>;

    numbers! {
        itoa: serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128);
        zmij: serialize_f32(f32) serialize_f64(f64);
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Result<(), Fault> {
        self.write(if value { "true" } else { "false" })
    }

    forward! {
        serialize_none() -> () = |_| Ok(());
        serialize_unit() -> () = |_| Ok(());
        serialize_unit_struct(&str) -> () = |_| Ok(());
        serialize_bytes(&[u8]) -> () = |_| Err(nested());
        serialize_seq(Option<usize>) -> Self = |record| record.open();
        serialize_tuple(usize) -> Self = |record| record.open();
        serialize_tuple_struct(&str, usize) -> Self = |record| record.open();
        serialize_map(Option<usize>) -> Self = |record| record.open();
        serialize_struct(&str, usize) -> Self = |record| record.open();
        serialize_tuple_variant(&str, u32, &str, usize) -> Impossible<(), Fault> = |_| Err(nested());
        serialize_struct_variant(&str, u32, &str, usize) -> Impossible<(), Fault> = |_| Err(nested());
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<(), Fault> {
        let formula = self.reader == For::Spreadsheets
            && (text.starts_with(['\t', '\r'])
                || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']));
        // Text that could pass for blank is quoted too.
        let quoted = text.bytes().fold(false, |needs, byte| needs | NEEDS_QUOTES[usize::from(byte)])
            || text.trim_ascii_start().is_empty()
            || text.starts_with(BOM);
        if !quoted && !formula {
            return self.write(text);
        }
        self.out.extend(quoted.then_some(b'"').into_iter().chain(formula.then_some(b'\'')));
        if !quoted {
            return self.write(text);
        }
        for part in text.split_inclusive('"') {
            self.out.extend_from_slice(part.as_bytes());
            self.out.extend(part.ends_with('"').then_some(b'"'));
        }
        self.out.push(b'"');
        Ok(())
    }

    fn serialize_char(self, value: char) -> Result<(), Fault> {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Result<(), Fault> {
        self.serialize_str(variant)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Fault> {
        self.value(value)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<(), Fault> {
        self.value(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, _: u32, _: &str, _: &T) -> Result<(), Fault> {
        Err(nested())
    }
}

macro_rules! compounds {
    ($($trait:ident { $($method:ident => $target:ident),* })*) => {$(
        impl ser::$trait for &mut Record<'_> {
            type Ok = ();
            type Error = Fault;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Fault> {
                self.$target(value)
            })*

            fn end(self) -> Result<(), Fault> {
                Ok(())
            }
        }
    )*};
}

compounds! {
    SerializeSeq { serialize_element => push }
    SerializeTuple { serialize_element => push }
    SerializeTupleStruct { serialize_field => push }
    SerializeMap { serialize_key => name, serialize_value => push }
}

impl ser::SerializeStruct for &mut Record<'_> {
    type Ok = ();
    type Error = Fault;

    #[inline(always)]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Fault> {
        self.field_name(name)?;
        self.push(value)
    }

    fn skip_field(&mut self, name: &'static str) -> Result<(), Fault> {
        self.serialize_field(name, &None::<&str>)
    }

    fn end(self) -> Result<(), Fault> {
        Ok(())
    }
}
