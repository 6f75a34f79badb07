//! `.within` for Parquet: passing over row groups and pages by their statistics, and testing the rows that are left.

use std::ops::Bound::{self, Excluded, Included};
use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::Type;
use serde::de::DeserializeOwned;

use super::cell::Cell;
use super::column::{Column, Forms, Values};
use crate::base::known::{Direct, read_field};
use crate::io::limits::{Limits, Place, Scalar};
use crate::io::values::Fault;
use crate::io::within::Test;

impl Scalar for Cell<'_> {
    #[inline(always)]
    fn read<T: DeserializeOwned>(&self) -> Result<Option<T>, Fault> {
        if self.is_null() { Ok(None) } else { read_field(*self, Some, T::deserialize) }
    }

    #[inline(always)]
    fn text(&self) -> Option<&str> {
        Direct::text(&mut { *self })
    }
}

/// The rows of a batch that are still in question, by their indexes. Some have a fault instead of a verdict.
#[derive(Default)]
pub(super) struct Kept {
    pub rows: Vec<u32>,
    pub faults: Vec<(u32, Fault)>,
}

impl Kept {
    pub fn reset(&mut self, len: usize) {
        self.rows.clear();
        self.rows.extend(0..len as u32);
        self.faults.clear();
    }

    /// Keeps the rows whose cell in `column` passes `test`, or is at fault.
    pub fn apply(&mut self, test: Test<'_>, column: &Column) {
        let rows = std::cell::Cell::from_mut(&mut self.rows[..]).as_slice_of_cells();
        let (cells, mut kept) = (rows.iter().map(|row| Cell { column, index: row.get() as usize }), 0);
        test.within.limits.each_place(
            cells,
            #[inline(always)]
            |index, place| {
                let row = rows[index].get();
                let is_kept = test.keeps(place).unwrap_or_else(|fault| {
                    self.faults.push((row, fault));
                    true
                });
                rows[kept].set(row);
                kept += usize::from(is_kept);
            },
        );
        self.rows.truncate(kept);
    }

    #[inline(always)]
    pub fn fault_of(&self, row: u32) -> Option<&Fault> {
        self.faults.iter().find(|(faulty, _)| *faulty == row).map(|(_, fault)| fault)
    }
}

/// Refuses a range that would be compared with a column's days or ticks, or with text in another form than its own.
pub(super) fn check_comparable(test: Test<'_>, column: &DataType) -> Result<(), String> {
    let is_timestamp = matches!(column, DataType::Timestamp(..));
    let lacks_the_t = |end: &Bound<String>| matches!(end, Included(text) | Excluded(text) if text.contains(' '));
    match &test.within.limits {
        Limits::Text((start, end)) if is_timestamp && (lacks_the_t(start) || lacks_the_t(end)) => {}
        Limits::Integer(_) | Limits::F32(_) | Limits::F64(_)
            if column.is_temporal() && !matches!(column, DataType::Duration(_)) => {}
        _ => return Ok(()),
    }
    let description = &test.within.description;
    Err(format!(
        "`.within` has {description}, but that column has dates or times; give a range of those, or of ISO 8601 text"
    ))
}

/// The statistics of the column that a test is for.
pub(super) struct Statistics<'m> {
    metadata: &'m ArrowReaderMetadata,
    converter: StatisticsConverter<'m>,
    leaf: usize,
    limits: &'m Limits,
}

impl<'m> Statistics<'m> {
    /// `None` if they must not be used. Where a folder has the column too, each row is held to it.
    pub fn of(metadata: &'m ArrowReaderMetadata, column: usize, test: Test<'m>) -> Option<Self> {
        let (schema, leaves) = (metadata.schema(), metadata.parquet_schema());
        let converter = StatisticsConverter::try_new(schema.field(column).name(), schema, leaves).ok()?;
        let leaf = converter.parquet_column_index()?;
        let is_usable = leaves.column(leaf).physical_type() != Type::INT96 && !test.must_agree;
        is_usable.then_some(Self { metadata, converter, leaf, limits: &test.within.limits })
    }

    pub fn rules_out_group(&self, group: usize) -> bool {
        let group = self.metadata.metadata().row_group(group);
        // Old writers compared bytes and unsigned numbers as signed ones.
        let is_trusted = group.column(self.leaf).statistics().is_some_and(|found| !found.is_min_max_deprecated());
        let extremes = self.converter.row_group_mins([group]).ok().zip(self.converter.row_group_maxes([group]).ok());
        is_trusted && extremes.is_some_and(|(least, most)| self.ruled_out(&least, &most) == [true])
    }

    /// The rows of each page of `group` that has none in the range.
    pub fn pages_ruled_out(&self, group: usize) -> Option<Vec<Range<u64>>> {
        let (file, converter) = (self.metadata.metadata(), &self.converter);
        let index = &**file.page_index()?;
        let sizes = converter.data_page_row_counts(index, file.row_groups(), [&group]).ok()??;
        let (least, most) =
            (converter.data_page_mins(index, [&group]).ok()?, converter.data_page_maxes(index, [&group]).ok()?);
        let (ruled_out, mut end) = (self.ruled_out(&least, &most), 0);
        let pages = sizes.values().iter().map(|size| {
            end += size;
            end - size..end
        });
        let pages = Vec::from_iter(pages.zip(&ruled_out).filter(|(_, is_out)| **is_out).map(|(rows, _)| rows));
        (ruled_out.len() == sizes.len() && end == file.row_group(group).num_rows() as u64).then_some(pages)
    }

    /// For each pair of extremes, whether all values between them are outside the range.
    fn ruled_out(&self, least: &ArrayRef, most: &ArrayRef) -> Vec<bool> {
        let len = least.len().min(most.len());
        let [least, most] =
            [least, most].map(|array| Column::new(array, Some(self.converter.arrow_field()), Forms::Serde));
        // Numbers and dates that are kept as text are in the order of that text, and the other way round.
        let has_same_order =
            matches!(least.values, Values::Text(_) | Values::Bytes(_)) == matches!(self.limits, Limits::Text(_));
        let is_out = |index| {
            let [least, most] = [&least, &most].map(|column| self.limits.place(Cell { column, index }));
            matches!((least, most), (Ok(Place::Above), Ok(Place::Above)) | (Ok(Place::Below), Ok(Place::Below)))
        };
        (0..len).map(|index| has_same_order && is_out(index)).collect()
    }
}
