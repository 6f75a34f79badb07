//! Reading a record as a row.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};

use super::CsvOptions;
use super::cell::{Cell, Fault};
use super::header::Columns;
use super::record::Record;
use crate::io::BadRecord;
use crate::io::fields::scalars;
use crate::io::text::Position;

pub(super) struct RowReader<'c> {
    columns: &'c Columns,
    options: &'c CsvOptions,
    /// For each column, whether its type has refused `""` or spaces, which are then `None` there.
    /// An `Option` must be answered before it shows what it holds, so this is learnt by trying.
    blank_is_none: Vec<bool>,
}

impl<'c> RowReader<'c> {
    pub fn new(columns: &'c Columns, options: &'c CsvOptions) -> Self {
        Self { columns, options, blank_is_none: vec![false; columns.count] }
    }

    /// Returns `None` for a blank record, unless it is a whole row of `None`s.
    #[inline]
    pub fn read<T: DeserializeOwned>(
        &mut self,
        record: &Record<'_>,
        place: &Position<'_>,
    ) -> Option<Result<T, BadRecord>> {
        if record.is_misquoted() {
            let problem = "text follows a closing quote; a quote may be unclosed, or not doubled inside a field";
            return Some(Err(place.bad_record(record.raw, problem)));
        }
        let (count, blank) = (self.columns.count, record.is_blank());
        // Spreadsheets pad rows with empty fields.
        if record.len() != count && (record.len() < count || record.fields().skip(count).any(|field| !field.is_empty()))
        {
            let problem = format!("the record has {} fields where {count} are expected", record.len());
            return (!blank).then(|| Err(place.bad_record(record.raw, problem)));
        }
        loop {
            match T::deserialize(Row { reader: self, record, blank, next: 0 }) {
                Ok(row) => return Some(Ok(row)),
                Err(_) if blank => return None,
                Err(fault) => match fault.column() {
                    Some(column) if fault.is_in_option() && !self.blank_is_none[column] => {
                        self.blank_is_none[column] = true
                    }
                    _ => return Some(Err(self.bad_record(&fault, record, place))),
                },
            }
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
        let text = record.field(column);
        let cell = Cell {
            text: if reader.columns.is_spaced && column > 0 { text.strip_prefix(' ').unwrap_or(text) } else { text },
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
