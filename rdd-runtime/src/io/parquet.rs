//! Parquet, in and out, through Arrow's arrays.

use std::fs::File;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, FieldRef, Schema};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::Compression as ParquetCompression;
use parquet::file::properties::WriterProperties;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_arrow::ArrayBuilder;
use serde_arrow::schema::{SchemaLike, TracingOptions};

use super::fields::{Fields, match_columns};
use super::format::record_format;
use super::text::Compression;
use super::{BadRecord, Format, Options, Piece, Staging};
use crate::base::{BoxError, Error, ErrorKind, Result};
use crate::codec::heap_bytes;
use crate::fusion::{Out, Sink};

/// Rows are turned into arrays, and back, about this many bytes at a time.
const BATCH_BYTES: usize = 512 << 10;

record_format! {
    /// Reads the row groups that start in a piece.
    Parquet
}

impl<R: DeserializeOwned + 'static> Format for Parquet<R> {
    type Row<'r> = Result<R, BadRecord>;
    type Owned = Result<R, BadRecord>;

    fn own(row: Self::Row<'_>) -> Self::Owned {
        row
    }

    fn read<'t, T, S: Sink>(
        &self,
        piece: &Piece<'_>,
        _: &Options,
        out: &mut Out<'t, T, S>,
        mut body: impl for<'r> FnMut(&'r str, Self::Row<'r>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        let file = piece.file;
        let input = file.open(0).map_err(|error| file.error(error))?;
        let opened = open(piece, &input.file, Fields::of::<R>());
        // A file that has changed may fail in any way, so that comes first.
        input.check().map_err(|error| file.error(error))?;
        let (mut line, batches) = opened.map_err(|error| file.error(error))?;
        for batch in batches {
            input.check().map_err(|error| file.error(error))?;
            let batch = batch.map_err(|error| file.error(error))?;
            let rows = serde_arrow::Deserializer::from_record_batch(&batch).map_err(|error| file.error(error))?;
            for row in &rows {
                out.task.poll_job()?;
                line += 1;
                let row = R::deserialize(row).map_err(|error| {
                    let (file, problem) = (file.name.clone(), error.to_string());
                    BadRecord { file, line, column: None, heading: None, value: String::new(), problem }
                });
                body(&file.name, row, out)?;
            }
            out.pause()?;
        }
        Ok(())
    }
}

/// The number of rows before the piece, and its batches with their columns named as in `fields`.
fn open(
    piece: &Piece<'_>,
    file: &File,
    fields: Fields,
) -> Result<(u64, impl Iterator<Item = Result<RecordBatch, BoxError>> + use<>), BoxError> {
    let mut reader = with_views(file.try_clone()?)?;
    let groups = reader.metadata().row_groups();
    // Groups are placed by their number, which is as good as by their offset and always in order.
    let place =
        |group: usize| (u128::from(piece.file.len) * (2 * group as u128 + 1) / (2 * groups.len() as u128)) as u64;
    let owned: Vec<usize> = (0..groups.len()).filter(|&group| piece.range.contains(&place(group))).collect();
    let before = groups[..owned.first().copied().unwrap_or(0)].iter().map(|group| group.num_rows() as u64).sum();
    let row_bytes = |&group: &usize| (groups[group].total_byte_size() / groups[group].num_rows().max(1)) as usize;
    let batch_rows = (BATCH_BYTES / owned.iter().map(row_bytes).max().unwrap_or(1).max(1)).clamp(1, 1024);

    let headings: Vec<String> = reader.schema().fields().iter().map(|field| field.name().clone()).collect();
    let mut columns = Vec::new();
    if let Fields::Named(names) = fields {
        columns =
            match_columns(&headings, names).map_err(|name| format!("several columns could be the field `{name}`"))?;
        if columns.is_empty() {
            return Err(format!("it has the columns {headings:?}, and none of the fields {names:?}").into());
        }
        columns.sort_unstable();
        let mask = ProjectionMask::roots(reader.parquet_schema(), columns.iter().map(|&(index, _)| index));
        reader = reader.with_projection(mask);
    }
    let batches = reader.with_row_groups(owned).with_batch_size(batch_rows).build()?.map(move |batch| {
        let batch = batch?;
        if columns.is_empty() {
            return Ok(batch);
        }
        let (schema, arrays, _) = batch.into_parts();
        let renamed = schema.fields().iter().zip(&columns).map(|(field, (_, name))| (**field).clone().with_name(*name));
        Ok(RecordBatch::try_new(Arc::new(Schema::new(Vec::from_iter(renamed))), arrays)?)
    });
    Ok((before, batches))
}

/// A reader whose text columns point into their pages. Copies of a dictionary's entries could make a
/// batch any number of times as large as it is in the file.
fn with_views(file: File) -> Result<ParquetRecordBatchReaderBuilder<File>, BoxError> {
    let found = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
    let viewed = found.schema().fields().iter().map(|field| match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 => (**field).clone().with_data_type(DataType::Utf8View),
        DataType::Binary | DataType::LargeBinary => (**field).clone().with_data_type(DataType::BinaryView),
        _ => (**field).clone(),
    });
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(Vec::from_iter(viewed))));
    let metadata = ArrowReaderMetadata::try_new(found.metadata().clone(), options)?;
    Ok(ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata))
}

/// The columns for rows of type `T`.
pub(crate) fn parquet_schema<T: DeserializeOwned>() -> Result<Vec<FieldRef>> {
    let options = TracingOptions::default()
        .allow_null_fields(true)
        .map_as_struct(false)
        .enums_without_data_as_strings(true)
        .strings_as_large_utf8(false)
        .sequence_as_large_list(false);
    let refused = |problem: &dyn std::fmt::Display| {
        let rows = std::any::type_name::<T>();
        Error::new(ErrorKind::Output, format!("rows of type `{rows}` have no Parquet columns: {problem}"))
    };
    let fields = Vec::<FieldRef>::from_type::<T>(options).map_err(|error| refused(&error))?;
    // The writer would panic on an enum that holds values.
    if Schema::new(fields.clone()).flattened_fields().iter().any(|f| matches!(f.data_type(), DataType::Union(..))) {
        return Err(refused(&"Parquet has no type for an enum whose variants hold values"));
    }
    Ok(fields)
}

/// One partition of a save.
pub(crate) struct ParquetPart {
    staging: Staging,
    partition: usize,
    rows: ArrayBuilder,
    row_bytes: usize,
    writer: ArrowWriter<File>,
    /// A row group is kept in memory until it is whole, so it ends when its rows weigh this much.
    group_limit: usize,
    group_bytes: usize,
}

impl ParquetPart {
    pub fn new(staging: &Staging, partition: usize, fields: &[FieldRef], memory: usize) -> Result<Self> {
        let output = &staging.output;
        let compression = match output.compression {
            None => ParquetCompression::SNAPPY,
            Some(Compression::Gzip) => ParquetCompression::GZIP(Default::default()),
            Some(Compression::Zstd) => ParquetCompression::ZSTD(Default::default()),
        };
        let start = || -> Result<Self, BoxError> {
            let (file, schema) = (File::create(staging.part(partition))?, Arc::new(Schema::new(fields)));
            let writer = ArrowWriter::try_new(
                file,
                schema,
                Some(WriterProperties::builder().set_compression(compression).build()),
            )?;
            Ok(Self {
                staging: staging.clone(),
                partition,
                rows: ArrayBuilder::from_arrow(fields)?,
                row_bytes: 0,
                writer,
                group_limit: memory.clamp(4 << 20, 256 << 20),
                group_bytes: 0,
            })
        };
        start().map_err(|error| output.error(error))
    }

    #[inline]
    pub fn push<T: Serialize>(&mut self, row: &T) -> Result<()> {
        self.rows.push(row).map_err(|error| self.staging.output.error(error))?;
        self.row_bytes += size_of::<T>().max(1) + heap_bytes(row);
        if self.row_bytes < BATCH_BYTES {
            Ok(())
        } else {
            self.write().map_err(|error| self.staging.output.error(error))
        }
    }

    pub fn finish(mut self) -> Result<()> {
        let finished =
            self.write().and_then(|()| Ok(self.staging.sync_part(self.partition, &self.writer.into_inner()?)?));
        finished.map_err(|error| self.staging.output.error(error))
    }

    fn write(&mut self) -> Result<(), BoxError> {
        self.group_bytes += std::mem::take(&mut self.row_bytes);
        self.writer.write(&self.rows.to_record_batch()?)?;
        if self.group_bytes > self.group_limit {
            self.group_bytes = 0;
            self.writer.flush()?;
            if self.staging.output.compression == Some(Compression::Gzip) {
                release_free_memory();
            }
        }
        Ok(())
    }
}

/// Each page gets a new gzip encoder, whose aligned block glibc never uses again. Left alone, those
/// took 50 MiB in a save of 160.
#[allow(unsafe_code, reason = "measured, as above")]
fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // SAFETY: this is glibc's signature, and any thread may call it with any value.
        unsafe extern "C" {
            safe fn malloc_trim(kept: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
