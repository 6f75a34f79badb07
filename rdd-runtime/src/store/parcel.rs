//! Encoded rows on their way out of the process, along with the groups that they refer to.
//!
//! A parcel is a list of records: a kind, a tag of eight bytes, a length, and that many bytes. An
//! [`Anchor`] goes ahead of the first rows that refer to it, as its runs and then its end. The
//! schemas of structs go ahead of all rows. A long record travels in pieces, because the buffers
//! of a connection grow to fit its largest message and stay so.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Anchor, Run, Scratch, Window};
use crate::base::{Error, ErrorKind, Result};
use crate::codec::{Decoder, import_schemas};

/// Small enough to stay in the cache through the copies on its way.
const PARCEL_BYTES: usize = 256 << 10;

const ROWS: u8 = 0;
const RUN_OF_ANCHOR: u8 = 1;
const END_OF_ANCHOR: u8 = 2;
const SCHEMAS: u8 = 3;
/// Bytes that belong in front of those of the next record.
const PIECE: u8 = 4;

/// Takes a parcel, and whether it is the last.
type Post<'p> = &'p mut dyn FnMut(Vec<u8>, bool) -> Result<()>;

/// Takes the tag of some rows, and the rows.
type Visit<'v> = &'v mut dyn FnMut([u32; 2], &[u8]) -> Result<()>;

pub(crate) struct ParcelWriter<'p> {
    post: Post<'p>,
    parcel: Vec<u8>,
    anchors_sent: HashSet<u64>,
}

impl<'p> ParcelWriter<'p> {
    pub fn new(post: Post<'p>) -> Self {
        Self { post, parcel: Vec::new(), anchors_sent: HashSet::new() }
    }

    /// Adds what [`export_schemas`](crate::codec::export_schemas) has written.
    pub fn add_schemas(&mut self, exported: &[u8]) -> Result<()> {
        self.record(SCHEMAS, 0, exported)
    }

    /// Adds whole rows, which arrive as whole rows.
    pub fn add_rows(&mut self, tag: [u32; 2], mut rows: &[u8], has_groups: bool) -> Result<()> {
        if has_groups {
            self.add_anchors_of(rows)?;
        }
        while !rows.is_empty() {
            let mut rest = Decoder::new(if rows.len() > 2 * PARCEL_BYTES { rows } else { &[] });
            // A row is one value or two, so a cut after an even number of them is between rows.
            while !rest.is_empty() && rows.len() - rest.rest().len() < PARCEL_BYTES {
                rest.skip()?;
                if !rest.is_empty() {
                    rest.skip()?;
                }
            }
            self.record(ROWS, u64::from(tag[0]) << 32 | u64::from(tag[1]), &rows[..rows.len() - rest.rest().len()])?;
            rows = rest.rest();
        }
        Ok(())
    }

    /// Adds one encoded value, which arrives in pieces.
    pub fn add_bytes(&mut self, bytes: &[u8], has_groups: bool) -> Result<()> {
        if has_groups {
            self.add_anchors_of(bytes)?;
        }
        bytes.chunks(PARCEL_BYTES).try_for_each(|piece| self.record(ROWS, 0, piece))
    }

    pub fn finish(self) -> Result<()> {
        (self.post)(self.parcel, true)
    }

    fn add_anchors_of(&mut self, bytes: &[u8]) -> Result<()> {
        Anchor::found_in(bytes).try_for_each(|anchor| self.add_anchor(&anchor))
    }

    fn add_anchor(&mut self, anchor: &Anchor) -> Result<()> {
        if !self.anchors_sent.insert(anchor.id) {
            return Ok(());
        }
        anchor.held.iter().try_for_each(|held| self.add_anchor(held))?;
        let mut window = Window::default();
        anchor.runs.iter().try_for_each(|run| self.record(RUN_OF_ANCHOR, anchor.id, run.read(0, &mut window)?))?;
        let held: Vec<u8> = anchor.held.iter().flat_map(|held| held.id.to_le_bytes()).collect();
        self.record(END_OF_ANCHOR, anchor.id, &held)
    }

    fn record(&mut self, kind: u8, tag: u64, mut bytes: &[u8]) -> Result<()> {
        while bytes.len() > 2 * PARCEL_BYTES {
            let (piece, rest) = bytes.split_at(PARCEL_BYTES);
            self.record(PIECE, 0, piece)?;
            bytes = rest;
        }
        for part in [&[kind][..], &tag.to_le_bytes(), &(bytes.len() as u64).to_le_bytes(), bytes] {
            self.parcel.extend_from_slice(part);
        }
        if self.parcel.len() < PARCEL_BYTES {
            return Ok(());
        }
        (self.post)(std::mem::replace(&mut self.parcel, Vec::with_capacity(PARCEL_BYTES / 4 * 5)), false)
    }
}

pub(crate) struct ParcelReader<'s> {
    scratch: &'s Scratch,
    /// The runs so far of the anchor that is arriving.
    runs: Vec<Run>,
    anchors: Vec<Arc<Anchor>>,
    /// The start of the long record that is arriving.
    pieces: Vec<u8>,
}

impl<'s> ParcelReader<'s> {
    pub fn new(scratch: &'s Scratch) -> Self {
        Self { scratch, runs: Vec::new(), anchors: Vec::new(), pieces: Vec::new() }
    }

    pub fn unpack(&mut self, mut parcel: &[u8], visit: Visit<'_>) -> Result<()> {
        while !parcel.is_empty() {
            let (kind, tag, bytes) =
                next_record(&mut parcel).ok_or_else(|| Error::new(ErrorKind::Codec, "a parcel of rows is damaged"))?;
            if kind == PIECE {
                self.pieces.extend_from_slice(bytes);
            } else if self.pieces.is_empty() {
                self.take_record(kind, tag, bytes, visit)?;
            } else {
                let mut whole = std::mem::take(&mut self.pieces);
                whole.extend_from_slice(bytes);
                self.take_record(kind, tag, &whole, visit)?;
                whole.clear();
                self.pieces = whole;
            }
        }
        Ok(())
    }

    fn take_record(&mut self, kind: u8, tag: u64, bytes: &[u8], visit: Visit<'_>) -> Result<()> {
        match kind {
            ROWS => visit([(tag >> 32) as u32, tag as u32], bytes)?,
            SCHEMAS => import_schemas(bytes)?,
            RUN_OF_ANCHOR => self.runs.push(Run::of(self.scratch, bytes)?),
            _ => {
                let held = bytes.as_chunks().0.iter().filter_map(|id| Anchor::with_id(u64::from_le_bytes(*id)));
                self.anchors.push(Anchor::arrived(tag, std::mem::take(&mut self.runs), held.collect()));
            }
        }
        Ok(())
    }

    /// What keeps alive the groups that the rows refer to.
    pub fn finish(self) -> Vec<Arc<Anchor>> {
        self.anchors
    }
}

fn next_record<'p>(parcel: &mut &'p [u8]) -> Option<(u8, u64, &'p [u8])> {
    let kind = *parcel.split_off_first()?;
    let mut number = || Some(u64::from_le_bytes(*parcel.split_off(..8)?.first_chunk()?));
    let (tag, len) = (number()?, number()?);
    Some((kind, tag, parcel.split_off(..len as usize)?))
}
