//! The files that one action has found for a source, and which pieces of them fall to each partition.
//!
//! There may be millions of files, so a listing is sorted and kept in the store, as rows are.

use std::collections::{HashMap, VecDeque};
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::Options;
use super::input::{Listed, WHOLE_FILE};
use super::text::SharedText;
use super::walk::Visit;
use crate::base::{Result, Site, lock, slice};
use crate::codec::{Decoder, encode, hash};
use crate::plan::FilesVersion;
use crate::schedule::{Job, Task};
use crate::shuffle::sort_buckets;
use crate::store::{Run, Window, Writer};

/// A task decodes up to this much of a listing before it comes to its own files.
const PAGE_BYTES: usize = 16 << 10;

/// Visits the files that one path stands for.
pub(super) type FindFiles<'f> = &'f mut dyn FnMut(Visit<'_>) -> Result<()>;

/// Files laid end to end. An empty one takes a byte, so that some partition has it.
#[derive(Default)]
pub(super) struct Listing {
    /// Encoded files, each page with the place of its first.
    pages: Vec<(u64, Run)>,
    pub first: Option<Listed>,
    len: u64,
    pub version: FilesVersion,
    /// For each file that is in several partitions, by its place and a hash of the options that it is read with.
    shared: Mutex<HashMap<(u64, u64), Arc<SharedText>>>,
    #[cfg(feature = "parquet")]
    pub units_of_first_file: std::sync::OnceLock<super::parquet::Units>,
}

/// The bytes of one file that fall to one partition.
pub(super) struct Cut {
    pub file: Listed,
    pub range: Range<u64>,
    /// Where the file starts in the listing.
    place: u64,
}

pub(super) struct Cuts<'l> {
    pages: std::slice::Iter<'l, (u64, Run)>,
    /// The partition's places in the listing.
    own: Range<u64>,
    of_page: VecDeque<Cut>,
}

impl Cuts<'_> {
    pub fn next(&mut self) -> Result<Option<Cut>> {
        let Range { start, end } = self.own;
        while self.of_page.is_empty()
            && let Some(&(mut place, ref page)) = self.pages.next().filter(|page| page.0 < end && start < end)
        {
            let mut window = Window::default();
            let mut files = Decoder::new(page.read(0, &mut window)?);
            while place < end && !files.is_empty() {
                let file: Listed = files.read()?;
                let file_end = place + span_of(&file);
                if file_end > start {
                    let range = start.saturating_sub(place)..if end < file_end { end - place } else { WHOLE_FILE.end };
                    self.of_page.push_back(Cut { file, range, place });
                }
                place = file_end;
            }
        }
        Ok(self.of_page.pop_front())
    }
}

fn span_of((_, version): &Listed) -> u64 {
    version.as_ref().map_or(0, |version| version.len).max(1)
}

/// A listing while it is made.
pub(super) struct Lister {
    task: Task,
    listing: Listing,
    page: Vec<u8>,
    page_place: u64,
}

impl Lister {
    pub fn new(job: &Job, site: Site) -> Self {
        Self { task: job.bookkeeping_task(site), listing: Listing::default(), page: Vec::new(), page_place: 0 }
    }

    /// Adds the files that `each_file` visits, in the order of their names.
    pub fn add_sorted(&mut self, each_file: FindFiles<'_>) -> Result<()> {
        let mut unsorted = Writer::small(&self.task.scratch, 1);
        each_file(&mut |file, version| {
            self.task.poll()?;
            let listed = (file.as_os_str(), version);
            unsorted.push(0, |row| encode(&sort_key(file), row).and_then(|()| encode(&listed, row)))?;
            Ok(ControlFlow::Continue(()))
        })?;
        let unsorted = unsorted.finish()?;

        let Self { task, listing, page, page_place } = self;
        sort_buckets::<String>(task, &[unsorted.bucket(0)], &mut |rows| {
            let mut rows = Decoder::new(rows);
            while !rows.is_empty() {
                rows.skip()?;
                let encoded = rows.skip()?;
                listing.add(&Decoder::new(encoded).read()?);
                page.extend_from_slice(encoded);
                if page.len() >= PAGE_BYTES {
                    listing.pages.push((std::mem::replace(page_place, listing.len), Run::of(&task.scratch, page)?));
                    page.clear();
                }
            }
            Ok(())
        })
    }

    pub fn finish(mut self) -> Result<Listing> {
        self.listing.pages.push((self.page_place, Run::of(&self.task.scratch, &self.page)?));
        Ok(self.listing)
    }
}

impl Listing {
    /// The part of each file that falls to `partition`.
    pub fn cuts(&self, partition: usize, partitions: usize) -> Cuts<'_> {
        let own = slice(self.len, partition, partitions);
        let first_page = self.pages.partition_point(|(place, _)| *place <= own.start).saturating_sub(1);
        Cuts { pages: self.pages[first_page..].iter(), own, of_page: VecDeque::new() }
    }

    /// What the pieces of the file that is cut share, if they read it with these options.
    pub fn shared(&self, cut: &Cut, options: &Options) -> Arc<SharedText> {
        if cut.range == WHOLE_FILE {
            return Arc::default();
        }
        lock(&self.shared).entry((cut.place, hash(options))).or_default().clone()
    }

    fn add(&mut self, listed: &Listed) {
        let (FilesVersion { portable, inodes, stream }, (path, file)) = (&mut self.version, listed);
        *portable = hash((*portable, path, file.as_ref().map(|file| (file.len, file.modified))));
        *inodes = hash((*inodes, file.as_ref().map(|file| file.inode)));
        if file.is_none() {
            *stream = Some(path.into());
        }
        self.first.get_or_insert_with(|| listed.clone());
        self.len += span_of(listed);
    }
}

/// Text that sorts as paths do, name by name, whether or not they are UTF-8.
fn sort_key(path: &Path) -> String {
    let bytes = path.as_os_str().as_encoded_bytes().iter().map(|&byte| char::from(byte));
    bytes.map(|c| if std::path::is_separator(c) { '\0' } else { c }).collect()
}
