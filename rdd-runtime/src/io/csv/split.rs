//! Cutting text into records, and those into fields.

use std::ops::Range;

use super::Dialect;
use super::scan::{BLOCK_BYTES, Scanner};
use crate::io::chunks::{Blocks, mask};

/// Most blocks have no more fields than this.
const FIELDS_AT_ONCE: usize = 12;
const SLOTS: usize = BLOCK_BYTES.next_multiple_of(FIELDS_AT_ONCE);

/// Where the fields and records of some text end. Its buffers serve one text after another.
pub(super) struct Splitter {
    dialect: Dialect,
    /// Offsets in the text. Both this and `last_fields` have room to spare.
    field_ends: Vec<usize>,
    /// For each record, the index of its last field in `field_ends`.
    last_fields: Vec<usize>,
    oddities: Vec<usize>,
}

/// The places of one record and its fields.
pub(super) struct Cut<'s> {
    /// With its line end.
    pub range: Range<usize>,
    /// Each field starts one byte after the end of the one before.
    pub field_ends: &'s [usize],
    /// Some field has more than plain text between its quotes.
    pub is_odd: bool,
}

/// The whole records of a text, in order.
#[derive(Clone)]
pub(super) struct Cuts<'s> {
    text: &'s [u8],
    field_ends: &'s [usize],
    last_fields: &'s [usize],
    oddities: &'s [usize],
    start: usize,
    first_field: usize,
}

impl Splitter {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, field_ends: Vec::new(), last_fields: Vec::new(), oddities: Vec::new() }
    }

    /// Cuts about the first `enough` bytes of `text`, which is whole lines and starts with a record. There is at
    /// least one record, unless the text is empty or a quote stays open to its end. An empty line is one empty field.
    #[allow(unsafe_code, reason = "the wider instructions halve the time")]
    pub fn split<'s>(&'s mut self, text: &'s [u8], enough: usize) -> Cuts<'s> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("popcnt") {
            // SAFETY: the processor has these features.
            return unsafe { self.split_with_avx2(text, enough) };
        }
        self.split_with(text, enough, mask)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,bmi1,popcnt")]
    fn split_with_avx2<'s>(&'s mut self, text: &'s [u8], enough: usize) -> Cuts<'s> {
        use std::arch::x86_64::{__m256i, _mm256_cmpeq_epi8, _mm256_movemask_epi8, _mm256_set1_epi8};
        self.split_with(text, enough, |block, byte| {
            let ([low, high], byte): ([__m256i; 2], _) = (bytemuck::cast(*block), _mm256_set1_epi8(byte as i8));
            let (low, high) = (_mm256_cmpeq_epi8(low, byte), _mm256_cmpeq_epi8(high, byte));
            u64::from(_mm256_movemask_epi8(low) as u32) | u64::from(_mm256_movemask_epi8(high) as u32) << 32
        })
    }

    #[inline(always)]
    fn split_with<'s>(
        &'s mut self,
        text: &'s [u8],
        enough: usize,
        mask: impl Fn(&[u8; BLOCK_BYTES], u8) -> u64 + Copy,
    ) -> Cuts<'s> {
        let (mut scanner, mut fields, mut records) = (Scanner::new(self.dialect, false), 0, 0);
        self.oddities.clear();
        for (offset, block) in Blocks::of(text).iter() {
            let marks = scanner.scan_with(block, mask);
            let (mut field_ends, mut record_ends) = (marks.field_ends, marks.record_ends);

            // Most blocks end one record or none, so the first is written without a branch.
            let slots = room(&mut self.last_fields, records);
            let mut count = 0;
            loop {
                let before = record_ends.wrapping_sub(1) & !record_ends;
                slots[count % BLOCK_BYTES] = fields + (field_ends & before).count_ones() as usize;
                count += usize::from(record_ends != 0);
                record_ends &= record_ends.wrapping_sub(1);
                if record_ends == 0 {
                    break;
                }
            }
            records += count;

            // Fields are written several at a time, so that the number of rounds is easy to predict.
            let slots = room(&mut self.field_ends, fields);
            fields += field_ends.count_ones() as usize;
            for group in slots.as_chunks_mut::<FIELDS_AT_ONCE>().0 {
                for slot in group {
                    *slot = offset + field_ends.trailing_zeros() as usize;
                    field_ends &= field_ends.wrapping_sub(1);
                }
                if field_ends == 0 {
                    break;
                }
            }

            let mut oddities = marks.oddities;
            while oddities != 0 {
                self.oddities.push(offset + oddities.trailing_zeros() as usize);
                oddities &= oddities - 1;
            }
            if offset >= enough && records > 0 {
                break;
            }
        }
        let Self { field_ends, last_fields, oddities, .. } = self;
        Cuts { text, field_ends, last_fields: &last_fields[..records], oddities, start: 0, first_field: 0 }
    }
}

/// A block's worth of slots after the first `used`.
#[inline(always)]
fn room(slots: &mut Vec<usize>, used: usize) -> &mut [usize; SLOTS] {
    if slots.len() < used + SLOTS {
        slots.resize(used + used / 2 + SLOTS, 0);
    }
    slots[used..].first_chunk_mut().expect("room has just been made")
}

impl Cuts<'_> {
    /// Leaves out the records that start at `offset` or later.
    pub fn before(mut self, offset: usize) -> Self {
        if self.end() > offset {
            self.last_fields = &self.last_fields[..self.clone().take_while(|cut| cut.range.start < offset).count()];
        }
        self
    }

    /// Where the last record ends.
    pub fn end(&self) -> usize {
        self.last_fields.last().map_or(self.start, |&last| self.after_line_end(self.field_ends[last]))
    }

    #[inline(always)]
    fn after_line_end(&self, line_end: usize) -> usize {
        match self.text.get(line_end..) {
            Some([b'\r', b'\n', ..]) => line_end + 2,
            _ => (line_end + 1).min(self.text.len()),
        }
    }
}

impl<'s> Iterator for Cuts<'s> {
    type Item = Cut<'s>;

    #[inline(always)]
    fn next(&mut self) -> Option<Cut<'s>> {
        let &last_field = self.last_fields.split_off_first()?;
        let (field_ends, line_end) = (&self.field_ends[self.first_field..last_field + 1], self.field_ends[last_field]);
        let range = self.start..self.after_line_end(line_end);
        (self.start, self.first_field) = (range.end, last_field + 1);
        let mut is_odd = false;
        while self.oddities.first().is_some_and(|&place| place < line_end) {
            (is_odd, self.oddities) = (true, &self.oddities[1..]);
        }
        Some(Cut { range, field_ends, is_odd })
    }
}
