//! The pages of one column in one row group.

use std::io::Write;

use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::compress::Compressor;
use super::dictionary::{Dictionary, Plain};
use super::node::{Node, Shape};
use super::rle;
use super::statistics::Extremes;
use crate::base::BoxError;

/// What the chunks of a part share while they encode pages.
pub(super) struct Encoder {
    pub compressor: Compressor,
    pub most_dictionary_bytes: usize,
    pub numbers: Vec<u16>,
    pub body: Vec<u8>,
}

impl Encoder {
    /// Appends `self.body` as the page that `with_body` makes of it. Returns the page's size before and after compressing.
    fn write_page(&mut self, with_body: impl FnOnce(Vec<u8>) -> Page, out: &mut Vec<u8>) -> Result<Sizes, BoxError> {
        let page = CompressedPage::new(with_body(self.compressor.compress(&self.body)?), self.body.len());
        let mut out = TrackedWrite::new(out);
        let written = SerializedPageWriter::new(&mut out).write_page(page)?;
        out.flush()?;
        Ok(Sizes { plain: written.uncompressed_size as i64, packed: written.compressed_size as i64 })
    }
}

#[derive(Clone, Copy, Default)]
struct Sizes {
    plain: i64,
    packed: i64,
}

pub(super) struct Chunk {
    column: ColumnDescPtr,
    /// The data pages, with their headers, that have not been spilled.
    pub pages: Vec<u8>,
    sizes: Sizes,
    /// Counts nulls too.
    values: i64,
    nulls: u64,
    dictionary: Dictionary,
    /// Once a page has been plain, so are the rest.
    is_plain: bool,
    extremes: Extremes,
}

impl Chunk {
    pub fn dictionary_len(&self) -> usize {
        self.dictionary.values.len()
    }

    pub fn new(column: ColumnDescPtr, shape: Shape) -> Self {
        let (pages, sizes, dictionary) = Default::default();
        let (is_plain, extremes) = (shape == Shape::Bool, Extremes::new(shape, column.physical_type()));
        Self { column, pages, sizes, values: 0, nulls: 0, dictionary, is_plain, extremes }
    }

    fn plain<'v>(&self, bytes: &'v [u8]) -> Plain<'v> {
        let width = match self.column.physical_type() {
            Physical::BOOLEAN => Some(1),
            Physical::INT32 | Physical::FLOAT => Some(4),
            Physical::INT64 | Physical::DOUBLE => Some(8),
            Physical::BYTE_ARRAY => None,
            _ => Some(self.column.type_length() as usize),
        };
        Plain { bytes, width }
    }

    /// Encodes what `leaf` holds.
    pub fn add_page(&mut self, leaf: &Node, encoder: &mut Encoder) -> Result<(), BoxError> {
        let (page, body) = (&leaf.page, &mut encoder.body);
        body.clear();
        for (levels, most) in [(&page.repetitions, leaf.repetition), (&page.definitions, leaf.definition)] {
            if most > 0 {
                let start = body.len() + size_of::<u32>();
                body.resize(start, 0);
                rle::encode(levels, rle::bit_width(most.into()), body);
                let len = (body.len() - start) as u32;
                body[start - size_of::<u32>()..start].copy_from_slice(&len.to_le_bytes());
            }
        }

        let (values, has_values) = (self.plain(&page.values), !page.values.is_empty());
        if has_values && !self.is_plain {
            self.is_plain = !self.dictionary.look_up(values, encoder.most_dictionary_bytes, &mut encoder.numbers);
        }
        let encoding = if has_values && !self.is_plain {
            let width = rle::bit_width(self.dictionary.len - 1);
            body.push(width as u8);
            rle::encode(&encoder.numbers, width, body);
            Encoding::RLE_DICTIONARY
        } else {
            self.extremes.add(values);
            if leaf.shape == Shape::Bool {
                rle::pack(values.bytes, 1, body)
            } else {
                body.extend_from_slice(values.bytes)
            }
            Encoding::PLAIN
        };

        let num_values = u32::try_from(page.definitions.len())?;
        let with_body = |body: Vec<u8>| Page::DataPage {
            buf: body.into(),
            num_values,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let added = encoder.write_page(with_body, &mut self.pages)?;
        self.sizes = Sizes { plain: self.sizes.plain + added.plain, packed: self.sizes.packed + added.packed };
        self.values += i64::from(num_values);
        self.nulls += u64::from(page.definitions.iter().map(|&level| u32::from(level < leaf.definition)).sum::<u32>());
        Ok(())
    }

    /// Returns the dictionary's page, which must come at `offset` and before the others, and the chunk's metadata.
    pub fn finish(&mut self, offset: i64, encoder: &mut Encoder) -> Result<(Vec<u8>, ColumnChunkMetaData), BoxError> {
        let (mut first_page, mut first, mut encodings) =
            (Vec::new(), Sizes::default(), vec![Encoding::PLAIN, Encoding::RLE]);
        let Dictionary { values, len, .. } = std::mem::take(&mut self.dictionary);
        if len > 0 {
            self.extremes.add(self.plain(&values));
            encoder.body.clone_from(&values);
            let with_body = |body: Vec<u8>| Page::DictionaryPage {
                buf: body.into(),
                num_values: len as u32,
                encoding: Encoding::PLAIN,
                is_sorted: false,
            };
            first = encoder.write_page(with_body, &mut first_page)?;
            encodings.push(Encoding::RLE_DICTIONARY);
        }
        let metadata = ColumnChunkMetaData::builder(self.column.clone())
            .set_compression(encoder.compressor.codec())
            .set_encodings(encodings)
            .set_num_values(self.values)
            .set_total_uncompressed_size(first.plain + self.sizes.plain)
            .set_total_compressed_size(first.packed + self.sizes.packed)
            .set_dictionary_page_offset((len > 0).then_some(offset))
            .set_data_page_offset(offset + first.packed)
            .set_statistics(self.extremes.finish(self.nulls));
        Ok((first_page, metadata.build()?))
    }
}
