//! Saving rows as Parquet.
//!
//! A row's `Serialize` is [shredded](shred) into a [tree of columns](node), which takes its shape from a
//! [sample](sample) row and then from the real ones. Every so often, each leaf's values become a page of its
//! [chunk](chunk), and at last the chunks become a [row group](groups). The `parquet` crate writes the headers and
//! the [footer](footer). Its own encoders would need each value in an Arrow array first, and a buffer of a fixed size
//! for each column.

mod chunk;
mod compress;
mod dictionary;
mod footer;
mod groups;
mod hints;
mod leaf;
mod node;
mod options;
mod rle;
mod sample;
mod schema;
mod shred;
mod statistics;
mod table;

use std::io::Write;

use serde::{Deserialize, Serialize};

pub(super) use self::footer::absent_fields;
use self::footer::{Footer, MAGIC};
use self::groups::RowGroups;
pub(crate) use self::options::ColumnOptions;
use self::table::Table;
use crate::base::{BoxError, Error, ErrorKind, Result};
use crate::codec::Played;
use crate::io::{Output, Staging, TableFormat};

/// Pages end after this many rows, if they are not full before.
const MOST_PAGE_ROWS: usize = 20_000;

/// What all parts of a save start from.
#[derive(Clone)]
pub struct ParquetSave {
    table: Table,
    /// Whether the table has its columns from a sample.
    is_primed: bool,
    type_name: &'static str,
}

impl ParquetSave {
    /// Fails at once for most types that have no columns.
    pub(crate) fn new<T: Serialize + Deserialize<'static>>(output: &Output) -> Result<Self> {
        output.columns.check().map_err(|problem| output.error(problem))?;
        let (mut table, type_name) = (Table::new(output.columns.clone()), std::any::type_name::<T>());
        let primed = sample::sample::<T>().and_then(|sample| match sample {
            Some(sample) => table.prime(&sample, &output.folder_columns).and_then(|()| table.schema().map(|_| true)),
            None => Ok(false),
        });
        Ok(Self { is_primed: primed.map_err(|problem| no_columns(type_name, &problem))?, table, type_name })
    }

    pub fn part(&self, staging: &Staging, partition: usize) -> ParquetPart {
        // The first part of a single file is its magic bytes, and the last is its footer.
        let index = partition + usize::from(staging.output.is_file());
        let (table, staging) = (self.table.clone(), staging.clone());
        ParquetPart { page_bytes: RowGroups::page_bytes(&staging, &table), table, staging, index, groups: None }
    }

    /// Writes what no task could, and commits. `footers` are those of the parts, where they have rows.
    pub fn commit(&self, staging: &Staging, footers: &[Option<Vec<u8>>]) -> Result<()> {
        let write = |index: usize, bytes: &[&[u8]]| {
            let mut file = staging.create(index)?;
            file.write_all(&bytes.concat()).and_then(|()| file.finish())
        };
        let mut whole = None::<Footer>;
        for footer in footers.iter().flatten() {
            let added = Footer::decode(footer).and_then(|footer| {
                whole.get_or_insert_with(|| Footer::new(footer.schema.root_schema_ptr())).append(footer)
            });
            added.map_err(|error| staging.output.error(error))?;
        }
        let whole = match (whole, self.table.schema()) {
            (Some(whole), _) => whole,
            (None, Ok(schema)) => Footer::new(schema),
            // No file can be without columns, but a folder can be without files.
            (None, Err(_)) if !staging.output.is_file() => return staging.commit(Some(0)),
            (None, Err(problem)) => return Err(no_columns(self.type_name, &problem)),
        };
        let finish = || -> Result<usize, BoxError> {
            let footer = whole.encode()?;
            if staging.output.is_file() {
                write(0, &[MAGIC])?;
                write(footers.len() + 1, &[&footer])?;
            }
            for index in (0..footers.len()).filter(|&index| footers[index].is_none()) {
                if staging.output.is_file() { write(index + 1, &[])? } else { write(index, &[MAGIC, &footer])? }
            }
            Ok(footers.len() + if staging.output.is_file() { 2 } else { 0 })
        };
        staging.commit(Some(finish().map_err(|error| staging.output.error(error))?))
    }
}

impl TableFormat for ParquetSave {
    type File = ParquetPart;

    fn learn_types(&mut self, first_row: &impl Serialize, staging: &Staging) -> Result<()> {
        let primed = if self.is_primed { Ok(()) } else { self.table.prime(first_row, &staging.output.folder_columns) };
        primed.map_err(|error| staging.output.error(error))
    }

    fn create(&self, staging: &Staging, index: usize) -> Result<ParquetPart> {
        Ok(self.part(staging, index))
    }

    fn add(part: &mut ParquetPart, row: Played<'_>, most_bytes: u64) -> Result<bool> {
        let has_rows = part.table.rows() > 0 || part.groups.is_some();
        let most_len =
            || part.groups.as_ref().map_or(0, RowGroups::most_len) + part.table.most_len() + row.len() as u64;
        if has_rows && most_bytes < u64::MAX && most_len() > most_bytes {
            return Ok(false);
        }
        part.add(&row).map(|()| true)
    }

    fn finish(part: ParquetPart) -> Result<Option<Vec<u8>>> {
        part.finish()
    }

    fn check_alike(first: &[u8], other: &[u8], staging: &Staging) -> Result<()> {
        Footer::decode(first)
            .and_then(|mut first| first.append(Footer::decode(other)?))
            .map_err(|e| staging.output.error(e))
    }
}

fn no_columns(type_name: &str, problem: &dyn std::fmt::Display) -> Error {
    Error::new(ErrorKind::Output, format!("rows of type `{type_name}` have no Parquet columns: {problem}"))
}

/// One partition of a save.
pub struct ParquetPart {
    staging: Staging,
    index: usize,
    table: Table,
    /// What the pages of all columns may hold together.
    page_bytes: usize,
    /// Starts with the first pages, which settle the columns.
    groups: Option<RowGroups>,
}

impl ParquetPart {
    #[inline(always)]
    pub(crate) fn add<R: Serialize>(&mut self, row: &R) -> Result<()> {
        self.table.add(row).map_err(|error| self.staging.output.error(error))?;
        if self.table.bytes() < self.page_bytes && self.table.rows() < MOST_PAGE_ROWS {
            return Ok(());
        }
        self.end_pages().map_err(|error| self.staging.output.error(error))
    }

    #[inline(never)]
    fn end_pages(&mut self) -> Result<(), BoxError> {
        let groups = match &mut self.groups {
            Some(groups) => groups,
            None => self.groups.insert(RowGroups::create(&self.staging, self.index, &self.table)?),
        };
        groups.add_pages(&mut self.table)
    }

    /// Returns the footer, unless the part has no rows. Only for a single file does that have the row groups.
    pub(crate) fn finish(mut self) -> Result<Option<Vec<u8>>> {
        let mut finish = || {
            if self.table.rows() > 0 {
                self.end_pages()?;
            }
            self.groups.take().map(|groups| groups.finish(&self.table)).transpose()
        };
        finish().map_err(|error| self.staging.output.error(error))
    }
}
