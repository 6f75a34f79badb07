//! Saving rows as Parquet, through Arrow's arrays.

use std::fs::File;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Schema};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression as ParquetCompression;
use parquet::file::properties::WriterProperties;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_arrow::ArrayBuilder;
use serde_arrow::schema::{SchemaLike, TracingOptions};
use serde_json::Value;

use super::BATCH_BYTES;
use crate::base::{BoxError, Error, ErrorKind, Result};
use crate::codec::heap_bytes;
use crate::io::Staging;
use crate::io::text::Compression;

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
    columns: DataType,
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
                columns: DataType::Struct(fields.into()),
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
        if self.row_bytes == 0 {
            self.check_names(row)?;
        }
        self.rows.push(row).map_err(|error| self.staging.output.error(error))?;
        self.row_bytes += size_of::<T>().max(1) + heap_bytes(row);
        if self.row_bytes < BATCH_BYTES {
            Ok(())
        } else {
            self.write().map_err(|error| self.staging.output.error(error))
        }
    }

    /// The builder drops a field that has no column, without a word. So the first row of each batch is checked.
    #[cold]
    fn check_names<T: Serialize>(&self, row: &T) -> Result<()> {
        let Ok(row) = serde_json::to_value(row) else { return Ok(()) };
        let Some(name) = field_without_column(&row, &self.columns) else { return Ok(()) };
        Err(self.staging.output.error(format!(
            "`{}` writes the field `{name}`, but does not read it, and columns come from what it reads; `map` the \
             rows to a type without `skip_deserializing` or a one-way `rename`",
            std::any::type_name::<T>()
        )))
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

fn field_without_column<'v>(value: &'v Value, data_type: &DataType) -> Option<&'v str> {
    match (value, data_type) {
        (Value::Object(fields), DataType::Struct(columns)) => fields.iter().find_map(|(name, value)| {
            columns
                .find(name)
                .map_or(Some(name.as_str()), |(_, column)| field_without_column(value, column.data_type()))
        }),
        (Value::Array(parts), DataType::Struct(columns)) => {
            parts.iter().zip(columns).find_map(|(part, column)| field_without_column(part, column.data_type()))
        }
        (Value::Array(items), DataType::List(column)) => {
            items.iter().find_map(|item| field_without_column(item, column.data_type()))
        }
        (Value::Object(entries), DataType::Map(column, _)) => {
            let DataType::Struct(sides) = column.data_type() else { return None };
            entries.values().find_map(|value| field_without_column(value, sides[1].data_type()))
        }
        _ => None,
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
