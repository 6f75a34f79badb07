//! Writing rows as CSV. The `csv` crate writes `None` and `Some("")` alike, so this has a serializer
//! of its own.

use std::fmt;
use std::io::Write;

use serde::ser::{self, Error as _, Impossible, Serialize, Serializer};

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
    /// The header that the first row asks for, and that of the row in hand.
    header: Option<Vec<u8>>,
    names: Vec<u8>,
    fields: usize,
}

impl CsvRows {
    pub(crate) fn new(reader: For) -> Self {
        Self { reader, header: None, names: Vec::new(), fields: 0 }
    }
}

impl Encoding for CsvRows {
    const EXTENSION: &'static str = "csv";
    const SAME_PREAMBLE: bool = true;

    fn preamble(&self, _: &[u8]) -> Vec<u8> {
        let mark = if self.reader == For::Spreadsheets { BOM } else { "" };
        let header = self.header.as_deref().unwrap_or_default();
        [mark.as_bytes(), header, if header.is_empty() { b"" } else { b"\n" }].concat()
    }
}

impl<R: Serialize> Encodes<R> for CsvRows {
    #[inline]
    fn encode(&mut self, row: &R, out: &mut Vec<u8>) -> Result<()> {
        let refused =
            |problem: &dyn fmt::Display| Error::new(ErrorKind::Output, format!("a row is not CSV: {problem}"));
        self.names.clear();
        let mut record = Record { out, names: &mut self.names, reader: self.reader, fields: 0, nested: false };
        row.serialize(&mut record).map_err(|fault| refused(&fault))?;
        let fields = record.fields.max(1);
        if self.header.is_none() {
            (self.header, self.fields) = (Some(self.names.clone()), fields);
        } else if self.header.as_ref() != Some(&self.names) || self.fields != fields {
            return Err(refused(&"its columns are not those of the first row; for maps, use a `BTreeMap`"));
        }
        out.push(b'\n');
        Ok(())
    }
}

struct Record<'r> {
    out: &'r mut Vec<u8>,
    names: &'r mut Vec<u8>,
    reader: For,
    fields: usize,
    /// The row's own struct, tuple, sequence or map has begun, so what follows is a field.
    nested: bool,
}

impl Record<'_> {
    #[inline]
    fn open(&mut self) -> Result<&mut Self, Fault> {
        if std::mem::replace(&mut self.nested, true) { Err(nested()) } else { Ok(self) }
    }

    #[inline]
    fn push<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Fault> {
        self.out.extend((self.fields > 0).then_some(b','));
        self.fields += 1;
        value.serialize(self)
    }

    #[inline]
    fn name<T: Serialize + ?Sized>(&mut self, name: &T) -> Result<(), Fault> {
        Record { out: self.names, names: &mut Vec::new(), ..*self }.push(name)
    }

    #[inline]
    fn number(&mut self, number: fmt::Arguments<'_>) -> Result<(), Fault> {
        self.out.write_fmt(number).map_err(Fault::custom)
    }
}

fn nested() -> Fault {
    Fault::custom("a field holds several values; make the row flat, or save it as JSON Lines")
}

macro_rules! numbers {
    ($($method:ident($type:ty))*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result<(), Fault> {
            self.number(format_args!("{value:?}"))
        }
    )*};
}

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
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_f32(f32) serialize_f64(f64) serialize_bool(bool)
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
        // Any separator that a reader might try is quoted, and so is text that could pass for blank.
        let quoted = text.bytes().any(|byte| matches!(byte, b',' | b';' | b'\t' | b'|' | b'"' | b'\n' | b'\r'))
            || text.trim_ascii_start().is_empty()
            || text.starts_with(BOM);
        self.out.extend(quoted.then_some(b'"').into_iter().chain(formula.then_some(b'\'')));
        if !quoted {
            self.out.extend_from_slice(text.as_bytes());
            return Ok(());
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
        value.serialize(self)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<(), Fault> {
        value.serialize(self)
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

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Fault> {
        self.name(name)?;
        self.push(value)
    }

    fn skip_field(&mut self, name: &'static str) -> Result<(), Fault> {
        self.serialize_field(name, &())
    }

    fn end(self) -> Result<(), Fault> {
        Ok(())
    }
}
