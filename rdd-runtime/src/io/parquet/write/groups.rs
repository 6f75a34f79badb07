//! The row groups of one part.
//!
//! A group is written column by column, so its pages wait until it is whole. Those that do not fit the task's memory
//! wait in a file, so that groups are as large under any budget, and the footer as small.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use super::chunk::{Chunk, Encoder};
use super::compress::Compressor;
use super::footer::{Footer, MAGIC};
use super::table::{METADATA_BYTES, Table};
use crate::base::BoxError;
use crate::io::Staging;
use crate::storage::files::NewFile;

/// Readers split a file by its row groups, so one ends at this many rows.
const MOST_ROWS: usize = 1 << 18;
/// A group also ends at this many bytes, or at this many for each column if that is more.
const MOST_BYTES: usize = 64 << 20;
const MOST_BYTES_PER_COLUMN: usize = 512 << 10;
/// The pages in hand stay in the processor's second cache, unless that makes each too small to compress.
const PAGE_BYTES: usize = 1 << 20;
const PAGE_BYTES_PER_COLUMN: Range<usize> = 2 << 10..32 << 10;
const MOST_DICTIONARY_BYTES: usize = 1 << 20;
const COPY_BYTES: usize = 128 << 10;

pub(super) struct RowGroups {
    staging: Staging,
    file: Box<dyn NewFile>,
    footer: Footer,
    encoder: Encoder,
    /// Of the group in hand, each with the places of its pages in `spill`.
    chunks: Vec<(Chunk, Vec<Range<u64>>)>,
    rows: usize,
    spill: Option<File>,
    spilled: u64,
}

/// What each of a part's three kinds of buffer may take: the pages in hand, the dictionaries, and the finished pages.
fn share(staging: &Staging) -> usize {
    (staging.task_memory / 2).max(256 << 10)
}

impl RowGroups {
    /// What the pages of all columns may hold together.
    pub fn page_bytes(staging: &Staging, table: &Table) -> usize {
        let columns = table.nodes().len();
        let best = PAGE_BYTES.max(columns * PAGE_BYTES_PER_COLUMN.end);
        best.min(share(staging)).max(columns * PAGE_BYTES_PER_COLUMN.start)
    }

    pub fn create(staging: &Staging, index: usize, table: &Table) -> Result<Self, BoxError> {
        let (footer, mut file) = (Footer::new(table.schema()?), staging.create(index)?);
        if !staging.output.is_file() {
            file.write_all(MAGIC)?;
        }
        let encoder = Encoder {
            compressor: Compressor::new(staging.output.compression)?,
            most_dictionary_bytes: (share(staging) / footer.schema.num_columns()).min(MOST_DICTIONARY_BYTES),
            numbers: Vec::new(),
            body: Vec::new(),
        };
        let (chunks, staging) = (Vec::new(), staging.clone());
        Ok(Self { staging, file, footer, encoder, chunks, rows: 0, spill: None, spilled: 0 })
    }

    /// Moves the table's rows into a page for each column.
    pub fn add_pages(&mut self, table: &mut Table) -> Result<(), BoxError> {
        self.rows += table.rows();
        table.take_pages(|index, leaf| {
            if index == self.chunks.len() {
                self.chunks.push((Chunk::new(self.footer.schema.column(index), leaf.shape), Vec::new()));
            }
            self.chunks[index].0.add_page(leaf, &mut self.encoder)
        })?;
        let in_memory: usize = self.chunks.iter().map(|(chunk, _)| chunk.pages.len()).sum();
        let most_bytes = MOST_BYTES.max(self.chunks.len() * MOST_BYTES_PER_COLUMN);
        if self.rows >= MOST_ROWS || in_memory + self.spilled as usize >= most_bytes {
            self.end_group()
        } else if in_memory > share(&self.staging) {
            Ok(self.spill_pages()?)
        } else {
            Ok(())
        }
    }

    /// The most that the file would have if it ended now.
    pub fn most_len(&self) -> u64 {
        let in_memory: usize = self.chunks.iter().map(|(chunk, _)| chunk.pages.len() + chunk.dictionary_len()).sum();
        let metadata = (self.footer.groups.len() + 1) * self.footer.schema.num_columns() * METADATA_BYTES;
        self.footer.end() as u64 + self.spilled + (in_memory + metadata) as u64
    }

    fn spill_pages(&mut self) -> io::Result<()> {
        let spill = match &mut self.spill {
            Some(spill) => spill,
            None => self.spill.insert(self.staging.scratch_file()?),
        };
        spill.seek(SeekFrom::Start(self.spilled))?;
        for (chunk, places) in &mut self.chunks {
            let pages = std::mem::take(&mut chunk.pages);
            spill.write_all(&pages)?;
            places.push(self.spilled..self.spilled + pages.len() as u64);
            self.spilled += pages.len() as u64;
        }
        Ok(())
    }

    fn end_group(&mut self) -> Result<(), BoxError> {
        let (mut columns, mut offset) = (Vec::new(), self.footer.end());
        for (mut chunk, places) in self.chunks.drain(..) {
            let (first_page, metadata) = chunk.finish(offset, &mut self.encoder)?;
            self.file.write_all(&first_page)?;
            if let Some(mut spill) = self.spill.as_ref() {
                for place in places {
                    spill.seek(SeekFrom::Start(place.start))?;
                    io::copy(
                        &mut BufReader::with_capacity(COPY_BYTES, spill.take(place.end - place.start)),
                        &mut self.file,
                    )?;
                }
            }
            self.file.write_all(&chunk.pages)?;
            offset += metadata.compressed_size();
            columns.push(metadata);
        }
        self.spilled = 0;
        self.footer.add_group(std::mem::take(&mut self.rows) as i64, columns)
    }

    /// Returns the footer. A part that is a file by itself has been given that, and returns it without the row groups.
    pub fn finish(mut self, table: &Table) -> Result<Vec<u8>, BoxError> {
        if self.rows > 0 {
            self.end_group()?;
        }
        let absent = table.nodes().into_iter().filter(|node| node.was_absent && !node.is_option);
        self.footer.absent_fields = absent.map(|node| node.path.clone()).collect();
        if !self.staging.output.is_file() {
            self.file.write_all(&self.footer.encode()?)?;
            self.footer.groups.clear();
        }
        self.file.finish()?;
        self.footer.encode()
    }
}
