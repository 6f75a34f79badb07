//! The end of a file, which has its schema and says where its chunks are.

use std::collections::BTreeSet;
use std::sync::Arc;

use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter,
    RowGroupMetaData,
};
use parquet::schema::types::{SchemaDescPtr, SchemaDescriptor, TypePtr};

use crate::base::BoxError;

pub(super) const MAGIC: &[u8] = b"PAR1";

/// The footer has a key that starts so for each field whose nulls mean that serde left it out. The rest is its path.
const ABSENT_KEY: &str = "rdd:null-is-absent:";

pub(super) struct Footer {
    pub schema: SchemaDescPtr,
    pub groups: Vec<RowGroupMetaData>,
    pub absent_fields: BTreeSet<String>,
}

impl Footer {
    pub fn new(schema: TypePtr) -> Self {
        Self { schema: Arc::new(SchemaDescriptor::new(schema)), groups: Vec::new(), absent_fields: BTreeSet::new() }
    }

    /// The offset after the last chunk.
    pub fn end(&self) -> i64 {
        let last = self.groups.last().and_then(|group| group.columns().last()).map(ColumnChunkMetaData::byte_range);
        last.map_or(MAGIC.len() as i64, |(start, len)| (start + len) as i64)
    }

    pub fn add_group(&mut self, rows: i64, columns: Vec<ColumnChunkMetaData>) -> Result<(), BoxError> {
        let group = RowGroupMetaData::builder(self.schema.clone())
            .set_num_rows(rows)
            .set_file_offset(self.end())
            .set_total_byte_size(columns.iter().map(ColumnChunkMetaData::uncompressed_size).sum())
            .set_column_metadata(columns);
        self.groups.push(group.build()?);
        Ok(())
    }

    /// Adds the row groups of a part whose chunks follow these.
    pub fn append(&mut self, later: Self) -> Result<(), BoxError> {
        if later.schema.root_schema() != self.schema.root_schema() {
            let [earlier, later] = [&self.schema, &later.schema].map(|schema| schema.columns());
            let same = earlier.iter().zip(later).take_while(|(a, b)| a == b).count();
            let column = earlier.get(same).or(later.get(same)).map(|column| column.path().string()).unwrap_or_default();
            return Err(format!(
                "the rows do not all have the same columns: parts differ at `{column}`, and the type does not say which \
                 is right; `map` the rows to a struct of plain types"
            )
            .into());
        }
        let shift = self.end() - MAGIC.len() as i64;
        for group in later.groups {
            let shifted = group.columns().iter().map(|column| {
                let builder = column.clone().into_builder().set_data_page_offset(column.data_page_offset() + shift);
                builder.set_dictionary_page_offset(column.dictionary_page_offset().map(|offset| offset + shift)).build()
            });
            self.add_group(group.num_rows(), shifted.collect::<Result<_, _>>()?)?;
        }
        self.absent_fields.extend(later.absent_fields);
        Ok(())
    }

    pub fn encode(&self) -> Result<Vec<u8>, BoxError> {
        let notes = self.absent_fields.iter().map(|path| KeyValue::new(format!("{ABSENT_KEY}{path}"), String::new()));
        let notes = Some(Vec::from_iter(notes)).filter(|notes| !notes.is_empty());
        let rows = self.groups.iter().map(RowGroupMetaData::num_rows).sum();
        let created_by = concat!("rdd version ", env!("CARGO_PKG_VERSION")).to_owned();
        let file = FileMetaData::new(1, rows, Some(created_by), notes, self.schema.clone(), None);
        let mut encoded = Vec::new();
        ParquetMetaDataWriter::new(&mut encoded, &ParquetMetaData::new(file, self.groups.clone())).finish()?;
        Ok(encoded)
    }

    pub fn decode(encoded: &[u8]) -> Result<Self, BoxError> {
        let metadata = ParquetMetaDataReader::decode_metadata(&encoded[..encoded.len() - FOOTER_SIZE])?;
        let (schema, groups) = (metadata.file_metadata().schema_descr_ptr(), metadata.row_groups().to_vec());
        Ok(Self { schema, groups, absent_fields: absent_fields(metadata.file_metadata()) })
    }
}

/// The paths of the fields whose nulls mean that serde left them out.
pub(in crate::io::parquet) fn absent_fields(file: &FileMetaData) -> BTreeSet<String> {
    let notes = file.key_value_metadata().into_iter().flatten();
    notes.filter_map(|note| note.key.strip_prefix(ABSENT_KEY)).map(str::to_owned).collect()
}
