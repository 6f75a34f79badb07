//! Reading a record as a row.

use std::any::type_name;
use std::convert::identity;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{
    Deserialize, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor,
};

use super::cell::{Cell, CellRules};
use super::header::Columns;
use super::plain::Plain;
use super::record::{Oddity, Record, Unescaped, advice_on_quotes, is_blank};
use super::split::Splitter;
use super::{CsvOptions, Dialect};
use crate::base::known::{Direct, Kind, Value, read_field};
use crate::codec::is_derived_visitor;
use crate::io::fields::scalars;
use crate::io::folders::FolderFields;
use crate::io::limits::Scalar;
use crate::io::text::Position;
use crate::io::values::{DecimalMark, Fault, HiddenFields, short_float, short_integer, usual_value, wants_decimal};
use crate::io::within::Test;
use crate::io::{BadRecord, Options, RowType};

pub(super) struct RowReader<'c> {
    columns: &'c Columns,
    options: &'c CsvOptions,
    folders: FolderFields,
    /// One for each column.
    rules: Vec<CellRules<'c>>,
    hidden_fields: HiddenFields,
    may_be_plain: std::cell::Cell<bool>,
    /// For each byte, whether a record that starts with it may be blank, or no row.
    odd_starts: [bool; 256],
    /// Whether the row's struct can take its fields as a sequence, once that has been asked.
    goes_by_position: std::cell::OnceCell<bool>,
}

/// What becomes of a record, if not a row.
enum Verdict {
    Read,
    PassedOver,
    Bad(Box<BadRecord>),
}

impl<'c> RowReader<'c> {
    pub fn new(columns: &'c Columns, options: &'c Options, folders: FolderFields) -> Self {
        let rules = (0..columns.count).map(|column| {
            let decimal_mark = match options.csv.decimal_mark {
                DecimalMark::Unknown if columns.decimal_commas.contains(&column) => DecimalMark::LikelyComma,
                named => named,
            };
            CellRules { options, decimal_mark, is_spaced: columns.is_spaced && column > 0, blank_is_none: false.into() }
        });
        let (hidden_fields, goes_by_position) = Default::default();
        let may_be_plain = folders.is_empty().into();
        let odd_starts = std::array::from_fn(|byte| columns.may_start_other_than_row(byte as u8));
        Self {
            columns,
            options: &options.csv,
            folders,
            rules: rules.collect(),
            hidden_fields,
            may_be_plain,
            odd_starts,
            goes_by_position,
        }
    }

    /// The row of a record that needs no second look. Otherwise, the record must be [read](Self::read).
    #[inline(always)]
    pub fn read_if_plain<'r, R: RowType>(&'r self, record: Record<'r>) -> Option<R::Row<'r>> {
        if !self.may_be_plain.get() || record.len() != self.columns.count || record.oddity != Oddity::None {
            return None;
        }
        if self.odd_starts[usize::from(*record.raw.as_bytes().first()?)] && self.is_other_than_row(record.raw) {
            return None;
        }
        let row = R::Row::deserialize(Plain(Row { reader: self, record, is_blank: false, next: 0 }));
        if self.hidden_fields.forget_reading() {
            self.may_be_plain.set(false);
            return None;
        }
        row.ok()
    }

    #[inline(never)]
    fn is_other_than_row(&self, record: &str) -> bool {
        self.columns.may_be_other_than_row(record) || is_blank(record, self.columns.dialect)
    }

    /// Whether `record` passes all `tests`, each of which comes after its column.
    #[inline(never)]
    pub fn keeps<R: RowType>(
        &self,
        tests: &[(usize, Test<'_>)],
        record: Record<'_>,
        place: &Position<'_>,
    ) -> Result<bool, Box<BadRecord>> {
        if !self.is_usual(record) {
            match self.judge(record, place, Self::can_read::<R>) {
                Verdict::Read => {}
                Verdict::PassedOver => return Ok(false),
                Verdict::Bad(bad_record) => return Err(bad_record),
            }
        }
        self.test(tests, record).map_err(|fault| place.bad_record(record.raw.as_bytes(), fault))
    }

    fn test(&self, tests: &[(usize, Test<'_>)], record: Record<'_>) -> Result<bool, Fault> {
        let row = &Row { reader: self, record, is_blank: false, next: 0 };
        for &(column, test) in tests {
            if record.is_blank(self.columns.dialect) || !test.keeps(test.within.limits.place(Field { row, column }))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn is_usual(&self, record: Record<'_>) -> bool {
        record.len() == self.columns.count
            && record.oddity == Oddity::None
            && !self.columns.may_be_other_than_row(record.raw)
    }

    /// Returns `None` for a record that is no row, such as a blank one that is not a whole row of `None`s.
    #[inline(never)]
    pub fn read<'r, R: RowType>(
        &'r self,
        record: Record<'r>,
        place: &Position<'_>,
    ) -> Option<Result<R::Row<'r>, Box<BadRecord>>> {
        let is_blank = record.is_blank(self.columns.dialect);
        let mut verdict =
            if self.is_usual(record) { Verdict::Read } else { self.judge(record, place, Self::can_read::<R>) };
        loop {
            match verdict {
                Verdict::Read => {}
                Verdict::PassedOver => return None,
                Verdict::Bad(bad_record) => return Some(Err(bad_record)),
            }
            let row = self.folders.deserialize(Row { reader: self, record, is_blank, next: 0 });
            verdict = match row {
                _ if self.hidden_fields.need_another_reading(row.is_ok()) => Verdict::Read,
                Ok(row) => return Some(Ok(row)),
                Err(fault) => self.judge_fault(&fault, record, place),
            };
        }
    }

    /// `can_read` says whether a record could be a row.
    #[inline(never)]
    fn judge(&self, record: Record<'_>, place: &Position<'_>, can_read: fn(&Self, Record<'_>) -> bool) -> Verdict {
        let Columns { dialect, count, .. } = *self.columns;
        let bad = |problem: &str| Verdict::Bad(place.bad_record(record.raw.as_bytes(), problem));
        if dialect.is_comment(record.raw.as_bytes()) || self.columns.is_declaration(record.raw) {
            return Verdict::PassedOver;
        }
        if record.oddity == Oddity::TextAfterQuote {
            return bad(&format!("text follows a closing quote; {}", advice_on_quotes(record.raw.as_bytes(), dialect)));
        }
        if record.oddity != Oddity::None && self.options.quotes.is_none() && record.may_be_several(dialect) {
            return bad(
                "a quoted field spans lines that could each be a record; use `.no_quotes()` if quotes are only text \
                 in this file, or else `.quotes()`",
            );
        }
        if self.columns.is_header(record.raw) {
            return match self.options.skips_repeated_headers {
                Some(false) => Verdict::Read,
                None if record.len() == count && can_read(self, record) => {
                    bad("this could be the header again, or a row; say which with `.skip_repeated_headers()` or \
                     `.keep_repeated_headers()`")
                }
                _ => Verdict::PassedOver,
            };
        }
        // Spreadsheets pad rows with empty fields.
        if record.len() >= count && (count..record.len()).all(|extra| record.field(extra).0.is_empty()) {
            Verdict::Read
        } else if record.is_blank(dialect) {
            Verdict::PassedOver
        } else {
            bad(&format!("the record has {} fields where {count} are expected", record.len()))
        }
    }

    #[cold]
    fn judge_fault(&self, fault: &Fault, record: Record<'_>, place: &Position<'_>) -> Verdict {
        if record.is_blank(self.columns.dialect) {
            return Verdict::PassedOver;
        }
        let Some(column) = fault.column() else { return Verdict::Bad(place.bad_record(record.raw.as_bytes(), fault)) };
        if fault.is_in_option() && !self.rules[column].blank_is_none.replace(true) {
            return Verdict::Read;
        }
        let mut bad_record = place.bad_record(&[], fault);
        (bad_record.column, bad_record.heading) = (Some(column + 1), self.columns.headings.get(column).cloned());
        bad_record.value = record.field(column).0.to_owned();
        Verdict::Bad(bad_record)
    }

    /// Whether the record that has been taken for the header could be a row.
    pub fn can_read_header<R: RowType>(&self) -> bool {
        let Columns { dialect, ref header, .. } = *self.columns;
        let (mut splitter, mut room) = (Splitter::new(dialect), Unescaped::default());
        let cut = splitter.split(header.as_bytes(), 0).next();
        cut.is_some_and(|cut| self.can_read::<R>(Record::new(header, &cut, dialect, &mut room)))
    }

    #[cold]
    fn can_read<R: RowType>(&self, record: Record<'_>) -> bool {
        loop {
            let row = self.folders.deserialize::<R::Row<'_>, _>(Row { reader: self, record, is_blank: false, next: 0 });
            if !self.hidden_fields.need_another_reading(row.is_ok()) {
                return row.is_ok();
            }
        }
    }
}

pub(super) struct Row<'r> {
    reader: &'r RowReader<'r>,
    record: Record<'r>,
    is_blank: bool,
    next: usize,
}

impl<'r> Row<'r> {
    #[inline(always)]
    fn raw_cell(&self, column: usize) -> Cell<'r> {
        let ((text, is_quoted), reader) = (self.record.field(column), self.reader);
        Cell {
            text,
            is_quoted,
            rules: &reader.rules[column],
            hidden_fields: &reader.hidden_fields,
            only_none: self.is_blank,
        }
    }

    #[inline]
    fn cell<V>(&self, column: usize, read: impl FnOnce(Cell<'r>) -> Result<V, Fault>) -> Result<V, Fault> {
        read_cell(self.raw_cell(column), column, self.reader.columns.dialect, read)
    }

    #[inline(always)]
    pub fn value<T: Deserialize<'r>, U, E>(
        &self,
        column: usize,
        wrap: impl FnOnce(T) -> U,
        fail: impl FnOnce(Fault) -> E,
    ) -> Result<U, E> {
        read_field(
            Field { row: self, column },
            wrap,
            #[inline(always)]
            |_| read_cell(self.raw_cell(column), column, self.reader.columns.dialect, T::deserialize).map_err(fail),
        )
    }

    /// Whether the struct that has the visitor `V` can take its fields as a sequence.
    #[inline(always)]
    pub fn goes_by_position<V>(&self, names: &[&str]) -> bool {
        let Columns { headings, named, .. } = self.reader.columns;
        let can = || headings.is_empty() || named.len() == names.len() && is_derived_visitor(type_name::<V>());
        *self.reader.goes_by_position.get_or_init(can)
    }

    /// The column of the next value of a sequence.
    #[inline(always)]
    pub fn next_column(&mut self) -> Option<usize> {
        let column = *self.reader.columns.in_order.get(self.next)?;
        self.next += 1;
        Some(column)
    }

    /// The column of the entry whose key has been shown.
    #[inline(always)]
    fn take_entry(&mut self) -> Result<usize, Fault> {
        let (column, _) = self.entry().ok_or_else(|| Fault::custom("a value was asked for without a key"))?;
        self.next += 1;
        Ok(column)
    }

    /// The column and the name of the next entry.
    #[inline(always)]
    fn entry(&self) -> Option<(usize, &'r str)> {
        let Columns { named, headings, .. } = self.reader.columns;
        if named.is_empty() { Some((self.next, headings.get(self.next)?)) } else { named.get(self.next).copied() }
    }

    #[inline(never)]
    fn by_name<V: Visitor<'r>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_map(self)
    }
}

/// One field, which is not looked at before its type is known.
struct Field<'f, 'r> {
    row: &'f Row<'r>,
    column: usize,
}

impl<'r> Direct<'r> for Field<'_, 'r> {
    #[inline(always)]
    fn is_none(&mut self) -> Option<bool> {
        let cell = self.row.raw_cell(self.column);
        (!cell.rules.is_spaced).then(|| cell.is_none())
    }

    #[inline(always)]
    fn known(&mut self, kind: Kind) -> Option<Value> {
        let Cell { text, rules, .. } = self.row.raw_cell(self.column);
        let is_usual = kind != Kind::Decimal || rules.decimal_mark.trusts_points();
        usual_value(text, kind, &rules.options.date_formats).filter(|_| is_usual)
    }

    #[inline(always)]
    fn integer(&mut self) -> Option<i64> {
        #[inline(never)]
        fn with_sign_or_quotes(text: &str) -> Option<i64> {
            short_integer(text)
        }
        match self.row.record.digits(self.column) {
            None => with_sign_or_quotes(self.row.record.field(self.column).0),
            number => number,
        }
    }

    #[inline(always)]
    fn float(&mut self) -> Option<f64> {
        let Cell { text, rules, .. } = self.row.raw_cell(self.column);
        short_float(text).or_else(|| text.parse().ok()).filter(|_| rules.decimal_mark.trusts_points())
    }

    #[inline(always)]
    fn text(&mut self) -> Option<&'r str> {
        let cell = self.row.raw_cell(self.column);
        (!cell.only_none && !cell.rules.is_spaced).then_some(cell.text)
    }
}

impl Scalar for Field<'_, '_> {
    #[inline]
    fn read<T: DeserializeOwned>(&self) -> Result<Option<T>, Fault> {
        let is_blank = || self.row.record.field(self.column).0.trim_ascii().is_empty();
        self.row.value(self.column, identity, identity).or_else(|fault| if is_blank() { Ok(None) } else { Err(fault) })
    }

    #[inline]
    fn text(&self) -> Option<&str> {
        let cell = self.row.raw_cell(self.column);
        (!cell.rules.is_spaced && !cell.is_none()).then_some(cell.text)
    }
}

#[inline]
fn read_cell<'r, V>(
    mut cell: Cell<'r>,
    column: usize,
    dialect: Dialect,
    read: impl FnOnce(Cell<'r>) -> Result<V, Fault>,
) -> Result<V, Fault> {
    if cell.rules.is_spaced {
        cell.text = after_space(cell.text, dialect).map_err(|fault| fault.in_column(column))?;
    }
    read(cell).map_err(|fault| fault.in_column(column))
}

/// A field of a file that has a space after each separator, without that space and the quotes after it.
#[inline(never)]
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
        match self.reader.columns.headings[..] {
            _ if wants_decimal::<V>() => self.deserialize_str(visitor),
            [] => self.deserialize_seq(visitor),
            _ => self.by_name(visitor),
        }
    }

    /// The values are those of the struct's fields if it has names, and otherwise those of all columns.
    #[inline(always)]
    fn deserialize_seq<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Fault> {
        let (row, columns) = (visitor.visit_seq(InOrder(&mut self))?, self.reader.columns);
        match columns.in_order.len() {
            count if count == self.next => Ok(row),
            count if columns.named.is_empty() => {
                Err(Fault::custom(format_args!("{count} fields are too many for the row")))
            }
            _ => Err(Fault::name_and_alias()),
        }
    }

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, names: &[&str], visitor: V) -> Result<V::Value, Fault> {
        if self.goes_by_position::<V>(names) { self.deserialize_seq(visitor) } else { self.by_name(visitor) }
    }

    #[inline(always)]
    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_seq(visitor)
    }

    #[inline(always)]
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

/// Not a plain `&mut Row`, for which serde's own forwarding methods would not always be inlined.
struct InOrder<'s, 'r>(&'s mut Row<'r>);

impl<'de> SeqAccess<'de> for InOrder<'_, 'de> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        self.0.next_column().map(|column| self.0.cell(column, |cell| seed.deserialize(cell))).transpose()
    }

    #[inline(always)]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>, Fault> {
        let Some(column) = self.0.next_column() else { return Ok(None) };
        self.0.value(column, Some, identity)
    }
}

impl<'de> MapAccess<'de> for Row<'de> {
    type Error = Fault;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        self.entry().map(|(_, name)| seed.deserialize(BorrowedStrDeserializer::new(name))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        let column = self.take_entry()?;
        self.cell(column, |cell| seed.deserialize(cell))
    }

    #[inline]
    fn next_value<T: Deserialize<'de>>(&mut self) -> Result<T, Fault> {
        let column = self.take_entry()?;
        self.value(column, identity, identity)
    }
}
