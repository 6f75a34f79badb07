//! Cutting a stream of bytes at line ends: LF, CRLF or CR.

use std::io::{self, Read};
use std::ops::Range;

use wide::u8x16;

use bytesize::ByteSize;

use super::input::InputFile;
use crate::base::Result;

const READ_BYTES: usize = 128 << 10;

/// Reads a stream as runs of whole lines.
pub(crate) struct Chunks {
    input: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    filled: usize,
    /// The length of the last chunk, which is still at the start of the buffer.
    given: usize,
    offset: u64,
    longest_line: usize,
    ended: bool,
    /// The reader is likely to stop soon after this offset, so little is read past it.
    pub expected_end: u64,
}

pub(crate) struct Chunk<'c> {
    pub bytes: &'c [u8],
    /// Where it starts in the stream.
    pub offset: u64,
    /// It reaches the end of the stream, so its last line may have no end.
    pub is_last: bool,
}

impl Chunks {
    pub fn new(input: Box<dyn Read + Send>, offset: u64, longest_line: usize) -> Self {
        Self {
            input,
            buffer: Vec::new(),
            filled: 0,
            given: 0,
            offset,
            longest_line,
            ended: false,
            expected_end: u64::MAX,
        }
    }

    /// The next chunk, which starts with the last `put_back` bytes of the one before. It is then at
    /// least twice as long as those, so that a reader that keeps asking for more does linear work.
    pub fn next(&mut self, put_back: usize) -> io::Result<Option<Chunk<'_>>> {
        let used = self.given - put_back;
        self.buffer.copy_within(used..self.filled, 0);
        self.filled -= used;
        self.offset += used as u64;
        let (mut cut, mut searched) = (put_back, put_back);
        while !self.ended && (cut == put_back || cut < 2 * put_back) {
            // Readers hold each line to the limit. This only bounds the buffer, so it allows for a mark and a CR.
            if self.filled - cut > self.longest_line.saturating_add(4) {
                return Err(io::Error::new(io::ErrorKind::QuotaExceeded, too_long(self.longest_line)));
            }
            self.read_more()?;
            // A final CR may be half of a CRLF.
            let unsure = usize::from(self.buffer[..self.filled].ends_with(b"\r"));
            let fresh = self.buffer.get(searched..self.filled - unsure).unwrap_or_default();
            cut = memchr::memrchr2(b'\n', b'\r', fresh).map_or(cut, |end| searched + end + 1);
            searched += fresh.len();
        }
        self.given = if self.ended { self.filled } else { cut };
        let chunk = Chunk { bytes: &self.buffer[..self.given], offset: self.offset, is_last: self.ended };
        Ok((self.given > 0).then_some(chunk))
    }

    /// Where the next chunk starts, if nothing is put back.
    pub fn position(&self) -> u64 {
        self.offset + self.given as u64
    }

    fn read_more(&mut self) -> io::Result<()> {
        // The buffer starts small, since there may be thousands of tiny files.
        let expected = self.expected_end.abs_diff(self.offset + self.filled as u64).min(READ_BYTES as u64) as usize;
        let room = (2 * self.buffer.len()).min(expected).clamp(8 << 10, READ_BYTES);
        if self.buffer.len() < self.filled + room {
            self.buffer.resize(self.filled + room, 0);
        }
        match self.input.read(&mut self.buffer[self.filled..][..room]) {
            Ok(len) => (self.filled, self.ended) = (self.filled + len, len == 0),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

pub(super) fn too_long(limit: usize) -> String {
    format!("a record is longer than the record limit of {}; `.record_limit(..)` raises it", ByteSize(limit as u64))
}

/// The start of the first line of `file` that starts at one of `offsets`, none of which is zero.
pub(super) fn line_start(file: &InputFile, offsets: Range<u64>, longest_line: usize) -> io::Result<Option<u64>> {
    // One byte past the range tells a CR from a CRLF.
    let bytes = file.open(offsets.start - 1..offsets.start)?.take((offsets.end - offsets.start).saturating_add(1));
    let mut chunks = Chunks::new(Box::new(bytes), offsets.start - 1, longest_line);
    let start = chunks.next(0)?.map(|chunk| chunk.offset + first_line_len(chunk.bytes) as u64);
    Ok(start.filter(|start| offsets.contains(start)))
}

/// Text as blocks of 64 bytes. The last is filled up with zeros, after a line end if the text has none there.
pub(super) struct Blocks<'t> {
    whole: &'t [[u8; 64]],
    last: [u8; 64],
}

impl<'t> Blocks<'t> {
    #[inline(always)]
    pub fn of(text: &'t [u8]) -> Self {
        let ((whole, rest), mut last) = (text.as_chunks(), [0; 64]);
        last[..rest.len()].copy_from_slice(rest);
        last[rest.len()] = if matches!(text.last(), None | Some(b'\n' | b'\r')) { 0 } else { b'\n' };
        Self { whole, last }
    }

    /// Each block, after its offset.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (usize, &[u8; 64])> {
        (0..self.whole.len() + 1).map(|index| (64 * index, self.whole.get(index).unwrap_or(&self.last)))
    }
}

/// Calls `visit` with the range of each line in `bytes`, without its end.
///
/// Line ends come from a mask of 64 bytes at a time, since a search per short line costs more.
#[inline(always)]
pub(crate) fn each_line(bytes: &[u8], mut visit: impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
    let (mut start, mut after_cr) = (0, 0);
    for (offset, block) in Blocks::of(bytes).iter() {
        let (lf, cr) = (mask(block, b'\n'), mask(block, b'\r'));
        let mut ends = cr | lf & !(cr << 1 | after_cr);
        after_cr = cr >> 63;
        while ends != 0 {
            let end = offset + ends.trailing_zeros() as usize;
            ends &= ends - 1;
            visit(start..end)?;
            start = end + 1 + usize::from(cr != 0 && bytes[end.min(bytes.len() - 1)..].starts_with(b"\r\n"));
        }
    }
    Ok(())
}

/// A bit for each place where `block` has `byte`.
#[inline(always)]
pub(super) fn mask(block: &[u8; 64], byte: u8) -> u64 {
    let part = |index: usize| {
        let found = u8x16::from_array(block.as_chunks().0[index]).simd_eq(u8x16::splat(byte));
        u64::from(found.to_bitmask()) << (16 * index)
    };
    part(0) | part(1) | part(2) | part(3)
}

/// The length of the first line of `bytes` with its end, or of all of them.
pub(super) fn first_line_len(bytes: &[u8]) -> usize {
    memchr::memchr2(b'\n', b'\r', bytes)
        .map_or(bytes.len(), |end| end + 1 + usize::from(bytes[end..].starts_with(b"\r\n")))
}

/// The number of lines in `bytes`.
pub(super) fn count_lines(bytes: &[u8]) -> u64 {
    let mut lines = 0;
    _ = each_line(bytes, |_| {
        lines += 1;
        Ok(())
    });
    lines
}
