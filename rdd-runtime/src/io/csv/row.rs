//! Reading a record as a row.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};

use super::cell::Cell;
use super::header::Columns;
use super::record::{Parser, Record, advice_on_quotes};
use super::{CsvOptions, Dialect};
use crate::io::BadRecord;
use crate::io::fault::Fault;
use crate::io::fields::scalars;
use crate::io::folders::FolderFields;
use crate::io::text::Position;

pub(super) struct RowReader<'c> {
    columns: &'c Columns,
    options: &'c CsvOptions,
    folders: FolderFields,
    /// For each column, whether its type has refused `""` or spaces, which are then `None` there.
    /// An `Option` must be answered before it shows what it holds, so this is learnt by trying.
    blank_is_none: Vec<bool>,
}

impl<'c> RowReader<'c> {
    pub fn new(columns: &'c Columns, options: &'c CsvOptions, folders: FolderFields) -> Self {
        Self { columns, options, folders, blank_is_none: vec![false; columns.count] }
    }

    /// Returns `None` for a blank record, unless it is a whole row of `None`s.
    #[inline]
    pub fn read<T: DeserializeOwned>(
        &mut self,
        record: &Record<'_>,
        place: &Position<'_>,
    ) -> Option<Result<T, BadRecord>> {
        if record.is_misquoted() {
            let advice = advice_on_quotes(record.raw, self.columns.dialect);
            return Some(Err(place.bad_record(record.raw, format!("text follows a closing quote; {advice}"))));
        }
        if record.may_be_several() && self.options.quotes.is_none() {
            let problem = "a quoted field spans lines that could each be a record; use `.no_quotes()` if quotes are only \
                           text in this file, or else `.quotes()`";
            return Some(Err(place.bad_record(record.raw, problem)));
        }
        let repeats_header = self.columns.is_header(record.raw);
        if repeats_header && self.options.skips_repeated_headers == Some(true)
            || self.columns.is_declaration(record.raw)
        {
            return None;
        }
        let (count, blank) = (self.columns.count, record.is_blank());
        // Spreadsheets pad rows with empty fields.
        if record.len() != count && (record.len() < count || record.fields().skip(count).any(|field| !field.is_empty()))
        {
            let problem = format!("the record has {} fields where {count} are expected", record.len());
            return (!blank).then(|| Err(place.bad_record(record.raw, problem)));
        }
        loop {
            match self.folders.deserialize(Row { reader: self, record, blank, next: 0 }) {
                Ok(_) if repeats_header && self.options.skips_repeated_headers.is_none() => {
                    let problem = "this could be the header again, or a row; say which with `.skip_repeated_headers()` \
                                   or `.keep_repeated_headers()`";
                    return Some(Err(place.bad_record(record.raw, problem)));
                }
                Ok(row) => return Some(Ok(row)),
                Err(_) if blank || repeats_header && self.options.skips_repeated_headers.is_none() => return None,
                Err(fault) => match fault.column() {
                    Some(column) if fault.is_in_option() && !self.blank_is_none[column] => {
                        self.blank_is_none[column] = true
                    }
                    _ => return Some(Err(self.bad_record(&fault, record, place))),
                },
            }
        }
    }

    /// Whether the record that has been taken for the header could be a row.
    pub fn can_read_header<T: DeserializeOwned>(&self) -> bool {
        let (mut parser, header) = (Parser::new(self.columns.dialect), &self.columns.header);
        !header.is_empty() && parser.parse(header.as_bytes(), true).is_some() && {
            let record = &parser.record(header);
            self.folders.deserialize::<T, _>(Row { reader: self, record, blank: false, next: 0 }).is_ok()
        }
    }

    #[cold]
    fn bad_record(&self, fault: &Fault, record: &Record<'_>, place: &Position<'_>) -> BadRecord {
        let Some(column) = fault.column() else { return place.bad_record(record.raw, fault) };
        let (value, heading) = (record.field(column).to_owned(), self.columns.headings.get(column).cloned());
        BadRecord { column: Some(column + 1), heading, value, ..place.bad_record(&[], fault) }
    }
}

struct Row<'r> {
    reader: &'r RowReader<'r>,
    record: &'r Record<'r>,
    blank: bool,
    next: usize,
}

impl<'r> Row<'r> {
    #[inline(always)]
    fn cell<V>(&self, column: usize, read: impl FnOnce(Cell<'r>) -> Result<V, Fault>) -> Result<V, Fault> {
        let Self { reader, record, blank, .. } = *self;
        let mut text = record.field(column);
        if reader.columns.is_spaced && column > 0 {
            text = after_space(text, reader.columns.dialect).map_err(|fault| fault.in_column(column))?;
        }
        let cell = Cell {
            text,
            record,
            column,
            options: reader.options,
            blank_is_none: reader.blank_is_none[column],
            decimal_commas: &reader.columns.decimal_commas,
            only_none: blank,
        };
        read(cell).map_err(|fault| fault.in_column(column))
    }
}

/// A field of a file that has a space after each separator, without that space and the quotes after it.
fn after_space(field: &str, dialect: Dialect) -> Result<&str, Fault> {
    let Some(text) = field.strip_prefix(' ') else { return Ok(field) };
    match text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).filter(|_| dialect.has_quotes) {
        Some(inside) if inside.contains('"') => {
            Err(Fault::custom("quotes inside quotes cannot follow a space; if all are text, use `.no_quotes()`"))
        }
        Some(inside) => Ok(inside),
        None => Ok(text),
    }
}

impl<'de> Deserializer<'de> for Row<'de> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.reader.columns.headings.is_empty() { self.deserialize_seq(visitor) } else { visitor.visit_map(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Fault> {
        let row = visitor.visit_seq(&mut self)?;
        match self.reader.columns.count {
            count if count > self.next => Err(Fault::custom(format_args!("{count} fields are too many for the row"))),
            _ => Ok(row),
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_any(visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, _: usize, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! { map ignored_any }

    scalars! { |row, visitor, ask| match row.reader.columns.count {
        1 => row.cell(0, |cell| ask!(cell)),
        count => Err(Fault::custom(format_args!("{count} fields are too many for the row"))),
    } }
}

impl<'de> SeqAccess<'de> for Row<'de> {
    type Error = Fault;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        if self.next == self.reader.columns.count {
            return Ok(None);
        }
        self.next += 1;
        self.cell(self.next - 1, |cell| seed.deserialize(cell)).map(Some)
    }
}

impl<'de> Row<'de> {
    /// The column and the name of the next entry.
    #[inline(always)]
    fn entry(&self) -> Option<(usize, &'de str)> {
        let Columns { named, headings, .. } = self.reader.columns;
        if named.is_empty() { Some((self.next, headings.get(self.next)?)) } else { named.get(self.next).copied() }
    }
}

impl<'de> MapAccess<'de> for Row<'de> {
    type Error = Fault;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        self.entry().map(|(_, name)| seed.deserialize(BorrowedStrDeserializer::new(name))).transpose()
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        let (column, _) = self.entry().ok_or_else(|| Fault::custom("a value was asked for without a key"))?;
        self.next += 1;
        self.cell(column, |cell| seed.deserialize(cell))
    }
}
