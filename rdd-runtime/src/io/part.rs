//! One partition of a save in a text format.

use std::io::{self, Write};

use zstd::zstd_safe::CParameter;

use super::compression::Compression;
use super::{Staging, TableFormat};
use crate::base::Result;
use crate::codec::Played;
use crate::fusion::Recording;
use crate::storage::files::NewFile;

const WRITE_BYTES: usize = 128 << 10;
/// The window of zstd's default level, and the smallest that still holds one of its blocks.
const ZSTD_WINDOWS: std::ops::RangeInclusive<usize> = 128 << 10..=2 << 20;

/// A text format, with whatever it remembers from row to row.
pub trait Encoding: Clone + Send + Sync {
    const EXTENSION: &'static str;

    /// Whether parts with these preambles can be in one save.
    fn can_join(_first: &[u8], _other: &[u8]) -> bool {
        true
    }

    /// What must come before the first row of a file, which has just been encoded.
    fn preamble(&self, _first_row: &[u8]) -> Vec<u8> {
        Vec::new()
    }
}

/// A format that can hold `R`s.
pub trait Encodes<R>: Encoding {
    /// Appends `row` with its line end.
    fn encode(&mut self, row: &R, out: &mut Vec<u8>) -> Result<()>;
}

/// Rows that have yet to be written.
pub struct EncodedRows<E> {
    encoding: E,
    bytes: Vec<u8>,
}

impl<E> EncodedRows<E> {
    #[inline(always)]
    pub(crate) fn add<R>(&mut self, row: &R) -> Result<()>
    where
        E: Encodes<R>,
    {
        self.encoding.encode(row, &mut self.bytes)
    }
}

impl<E: Encoding> Recording for EncodedRows<E> {
    fn empty(&self) -> Self {
        Self { encoding: self.encoding.clone(), bytes: Vec::new() }
    }
}

pub struct Part<E> {
    rows: EncodedRows<E>,
    /// Known from the first row on.
    preamble: Option<Vec<u8>>,
    file: PartFile,
}

impl<E: Encoding> Part<E> {
    pub(crate) fn new(staging: &Staging, partition: usize, encoding: E) -> Result<Self> {
        // The preamble of a single file is written last, as a part of its own before the others.
        let file = PartFile::create(staging, partition + usize::from(staging.output.is_file()))?;
        Ok(Self { rows: EncodedRows { encoding, bytes: Vec::new() }, preamble: None, file })
    }

    #[inline(always)]
    pub(crate) fn add<R>(&mut self, row: &R) -> Result<()>
    where
        E: Encodes<R>,
    {
        self.rows.add(row).and_then(|()| self.write_if_due())
    }

    #[inline(always)]
    fn write_if_due(&mut self) -> Result<()> {
        if self.rows.bytes.len() >= WRITE_BYTES || self.preamble.is_none() { self.write() } else { Ok(()) }
    }

    /// Somewhere for another thread to encode rows, once the first row has settled how that is done.
    pub(crate) fn later_rows(&self) -> Option<EncodedRows<E>> {
        self.preamble.is_some().then(|| self.rows.empty())
    }

    pub(crate) fn append(&mut self, rows: &EncodedRows<E>) -> Result<()> {
        self.rows.bytes.extend_from_slice(&rows.bytes);
        self.write()
    }

    /// Writes pieces of one size, so that a compressor's output depends on the rows alone.
    fn write(&mut self) -> Result<()> {
        let EncodedRows { encoding, bytes } = &mut self.rows;
        if self.preamble.is_none() {
            let preamble = self.preamble.insert(encoding.preamble(bytes));
            if !self.file.staging.output.is_file() {
                self.file.write(preamble)?;
            }
        }
        bytes.chunks_exact(WRITE_BYTES).try_for_each(|piece| self.file.write(piece))?;
        bytes.drain(..bytes.len() / WRITE_BYTES * WRITE_BYTES);
        Ok(())
    }

    /// Returns the preamble, unless the part has no rows.
    pub(crate) fn finish(mut self) -> Result<Option<Vec<u8>>> {
        self.file.write(&self.rows.bytes)?;
        self.file.finish().map(|()| self.preamble)
    }

    /// Writes the preamble where no task could, and commits. `preambles` are those of the parts.
    pub(crate) fn commit(staging: &Staging, preambles: &[Option<Vec<u8>>], encoding: &E) -> Result<()> {
        let mut known = preambles.iter().flatten();
        let preamble = known.next().cloned().unwrap_or_else(|| encoding.preamble(&[]));
        known.try_for_each(|other| check_alike::<E>(&preamble, other, staging))?;
        let is_file = staging.output.is_file();
        let lacking =
            (0..preambles.len()).filter(|&index| if is_file { index == 0 } else { preambles[index].is_none() });
        for index in lacking {
            let mut file = PartFile::create(staging, index)?;
            file.write(&preamble).and_then(|()| file.finish())?;
        }
        staging.commit(Some(preambles.len() + usize::from(is_file)))
    }
}

fn check_alike<E: Encoding>(first: &[u8], other: &[u8], staging: &Staging) -> Result<()> {
    if E::can_join(first, other) {
        Ok(())
    } else {
        Err(staging.output.error("the rows do not all have the same columns"))
    }
}

impl<E: for<'t> Encodes<Played<'t>>> TableFormat for E {
    type File = Part<E>;

    fn create(&self, staging: &Staging, index: usize) -> Result<Part<E>> {
        Part::new(staging, index, self.clone())
    }

    fn add(part: &mut Part<E>, row: Played<'_>, most_bytes: u64) -> Result<bool> {
        let start = part.rows.bytes.len();
        part.rows.add(&row)?;
        if part.preamble.is_some() && part.file.len + part.rows.bytes.len() as u64 > most_bytes {
            part.rows.bytes.truncate(start);
            return Ok(false);
        }
        part.write_if_due().map(|()| true)
    }

    fn finish(part: Part<E>) -> Result<Option<Vec<u8>>> {
        part.finish()
    }

    fn check_alike(first: &[u8], other: &[u8], staging: &Staging) -> Result<()> {
        check_alike::<E>(first, other, staging)
    }
}

struct PartFile {
    staging: Staging,
    writer: Compressor,
    /// The bytes so far, before they are compressed.
    len: u64,
}

enum Compressor {
    Plain(Box<dyn NewFile>),
    Gzip(flate2::write::GzEncoder<Box<dyn NewFile>>),
    Zstd(zstd::Encoder<'static, Box<dyn NewFile>>),
}

impl PartFile {
    fn create(staging: &Staging, index: usize) -> Result<Self> {
        let output = &staging.output;
        let writer = staging.create(index).and_then(|file| match output.compression {
            None => Ok(Compressor::Plain(file)),
            Some(Compression::Gzip) => {
                Ok(Compressor::Gzip(flate2::write::GzEncoder::new(file, flate2::Compression::default())))
            }
            Some(Compression::Zstd) => zstd_encoder(file, staging.task_memory).map(Compressor::Zstd),
        });
        Ok(Self { writer: writer.map_err(|error| output.error(error))?, staging: staging.clone(), len: 0 })
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let writer: &mut dyn Write = match &mut self.writer {
            Compressor::Plain(file) => file,
            Compressor::Gzip(encoder) => encoder,
            Compressor::Zstd(encoder) => encoder,
        };
        self.len += bytes.len() as u64;
        writer.write_all(bytes).map_err(|error| self.staging.output.error(error))
    }

    fn finish(self) -> Result<()> {
        let file = match self.writer {
            Compressor::Plain(file) => Ok(file),
            Compressor::Gzip(encoder) => encoder.finish(),
            Compressor::Zstd(encoder) => encoder.finish(),
        };
        file.and_then(NewFile::finish).map_err(|error| self.staging.output.error(error))
    }
}

/// An encoder that takes about twice `memory`, where the default's 3.5 MiB would be more than that.
fn zstd_encoder<W: Write>(file: W, memory: usize) -> io::Result<zstd::Encoder<'static, W>> {
    let window_log = (memory / 2).clamp(*ZSTD_WINDOWS.start(), *ZSTD_WINDOWS.end()).ilog2();
    let mut encoder = zstd::Encoder::new(file, 0)?;
    encoder.include_checksum(true)?;
    // The default level's tables are in these proportions to its window.
    encoder.set_parameter(CParameter::WindowLog(window_log))?;
    encoder.set_parameter(CParameter::HashLog(window_log - 4))?;
    encoder.set_parameter(CParameter::ChainLog(window_log - 5))?;
    Ok(encoder)
}
