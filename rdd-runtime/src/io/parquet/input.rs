//! The bytes of a Parquet file, at any offset.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::errors::Result;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::reader::{ChunkReader, Length};

use crate::io::Piece;
use crate::io::input::{Content, Unchanged, WHOLE_FILE};

#[derive(Clone)]
pub(super) enum Input {
    File(Arc<Unchanged>),
    /// A copy of what can only be read from its start.
    Copy(Arc<File>),
    /// With its length.
    #[cfg(feature = "object-store")]
    Object(crate::storage::objects::Download, u64),
}

impl Input {
    pub fn open(piece: &Piece<'_>) -> io::Result<Self> {
        let file = piece.file;
        match &file.content {
            Content::File(version) => Ok(Self::File(Unchanged::open(&file.path, version, 0)?.into())),
            #[cfg(feature = "object-store")]
            Content::Object(object) => Ok(Self::Object(object.read(0..0), file.len)),
            _ => {
                let mut copy = piece.source.task.scratch.store.disk.scratch_file()?;
                io::copy(&mut file.open(WHOLE_FILE)?, &mut copy).map(|_| Self::Copy(copy.into()))
            }
        }
    }

    /// Must be called after reading, and before using what was read or the error that came of it.
    pub fn check(&self) -> io::Result<()> {
        match self {
            Self::File(file) => file.check(),
            Self::Copy(_) => Ok(()),
            #[cfg(feature = "object-store")]
            Self::Object(download, _) => download.check(),
        }
    }

    /// Has an object's pages fetched ahead: those of the columns in `mask` that have some of `rows`.
    #[cfg_attr(not(feature = "object-store"), expect(unused_variables))]
    pub fn expect(&self, file: &ParquetMetaData, mask: &ProjectionMask, groups: &[usize], rows: &[Range<u64>]) {
        #[cfg(feature = "object-store")]
        if let Self::Object(download, _) = self {
            let mut first_row = 0;
            for (group, len) in file.row_groups().iter().map(|group| group.num_rows() as u64).enumerate() {
                if groups.binary_search(&group).is_ok() {
                    download.expect(wanted_bytes(file, mask, (group, first_row), rows));
                }
                first_row = len.saturating_add(first_row);
            }
        }
    }
}

/// The bytes of a group that have some of `rows`, as a stream for each wanted column.
#[cfg(feature = "object-store")]
fn wanted_bytes(
    file: &ParquetMetaData,
    mask: &ProjectionMask,
    (group, first_row): (usize, u64),
    rows: &[Range<u64>],
) -> Vec<crate::storage::objects::Stretch> {
    let has_rows = |page: Range<u64>| {
        rows.get(rows.partition_point(|rows| rows.end <= page.start)).is_some_and(|rows| rows.start < page.end)
    };
    let columns = file.row_group(group).columns().iter().enumerate().filter(|(leaf, _)| mask.leaf_included(*leaf));
    let mut stretches = Vec::new();
    for (stream, (leaf, column)) in columns.enumerate() {
        let mut start = column.dictionary_page_offset().unwrap_or(column.data_page_offset()) as u64;
        let end = start.saturating_add(column.compressed_size() as u64);
        let pages =
            file.page_index().and_then(|index| index.page_locations(group, leaf)).map_or(&[][..], Vec::as_slice);
        let row_of = |page: usize| {
            first_row + pages.get(page).map_or(file.row_group(group).num_rows(), |page| page.first_row_index) as u64
        };
        for (_, unwanted) in pages.iter().enumerate().filter(|&(page, _)| !has_rows(row_of(page)..row_of(page + 1))) {
            stretches.push(crate::storage::objects::Stretch { stream, range: start..unwanted.offset as u64 });
            start = (unwanted.offset + i64::from(unwanted.compressed_page_size)) as u64;
        }
        stretches.push(crate::storage::objects::Stretch { stream, range: start..end });
    }
    stretches
}

impl Length for Input {
    fn len(&self) -> u64 {
        match self {
            Self::File(file) => file.file.len(),
            Self::Copy(file) => file.len(),
            #[cfg(feature = "object-store")]
            Self::Object(_, len) => *len,
        }
    }
}

impl ChunkReader for Input {
    type T = Box<dyn Read + Send>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(match self {
            Self::File(file) => Box::new(file.file.get_read(start)?),
            Self::Copy(file) => Box::new(file.get_read(start)?),
            #[cfg(feature = "object-store")]
            Self::Object(download, _) => Box::new(download.at(start)),
        })
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes> {
        match self {
            Self::File(file) => file.file.get_bytes(start, len),
            Self::Copy(file) => file.get_bytes(start, len),
            #[cfg(feature = "object-store")]
            Self::Object(download, most) => {
                let mut bytes = vec![0; len.min(*most as usize + 1)];
                download.at(start).read_exact(&mut bytes)?;
                Ok(bytes.into())
            }
        }
    }
}
