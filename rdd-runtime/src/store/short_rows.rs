//! Rows of a few bytes, on their way to a writer's buckets.

use super::Writer;
use crate::base::Result;

const MOST_ROWS: usize = 64;
const MOST_BYTES: usize = 4 << 10;
/// A row of up to this length is copied without a call.
const SHORT_ROW_BYTES: usize = 32;

/// The place of a row in its bucket comes at the end of a long chain, from parsing its key to hashing that. If each row is
/// written there at once, the processor waits for every chain. Rows that first gather here overlap theirs.
#[derive(Default)]
pub(super) struct ShortRows {
    pub bytes: Vec<u8>,
    /// The bucket of each row, and where its bytes end.
    rows: Vec<(usize, usize)>,
}

impl ShortRows {
    /// Ends the row that has been appended to `bytes`.
    #[inline(always)]
    pub fn end_row(&mut self, bucket: usize, writer: &mut Writer) -> Result<()> {
        self.rows.push((bucket, self.bytes.len()));
        if self.rows.len() == MOST_ROWS || self.bytes.len() > MOST_BYTES { self.move_to(writer) } else { Ok(()) }
    }

    #[inline(never)]
    pub fn move_to(&mut self, writer: &mut Writer) -> Result<()> {
        let mut start = 0;
        self.bytes.extend_from_slice(&[0; SHORT_ROW_BYTES]);
        for (bucket, end) in self.rows.drain(..) {
            writer.push(
                bucket,
                #[inline(always)]
                |buffer| {
                    append_row(buffer, &self.bytes[start..], end - start);
                    Ok(())
                },
            )?;
            start = end;
        }
        self.bytes.clear();
        Ok(())
    }
}

/// Appends the first `len` bytes of `rows`. For a short row, it is quicker to copy too much than to call.
#[inline(always)]
pub(crate) fn append_row(buffer: &mut Vec<u8>, rows: &[u8], len: usize) {
    match rows.first_chunk::<SHORT_ROW_BYTES>() {
        Some(chunk) if len <= chunk.len() => {
            let end = buffer.len() + len;
            buffer.extend_from_slice(chunk);
            buffer.truncate(end);
        }
        _ => buffer.extend_from_slice(&rows[..len]),
    }
}
