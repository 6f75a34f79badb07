//! Which files a source reads, and which pieces of them fall to each partition.
//!
//! There may be millions of files, so a listing is sorted and kept in the store, as rows are.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::foreign::refuse_url;
use super::glob::{Glob, expand_braces};
use super::input::{FileVersion, InputFile, Listed, OpenedStreams, Piece, unreadable};
use super::text::SharedText;
use super::walk::{PassesOver, Visit, each_file};
use super::{Options, Within};
use crate::base::{Result, Site, catch, lock, slice};
use crate::codec::{Decoder, encode, hash};
use crate::observe::{PassedOver, Unread};
use crate::plan::FilesVersion;
use crate::schedule::{Job, PerAction, Task};
use crate::shuffle::sort_buckets;
use crate::store::{Run, Window, Writer};

/// A task decodes up to this much of a listing before it comes to its own files.
const PAGE_BYTES: usize = 16 << 10;

/// What a source reads: a file, a folder or a glob, or a list of those.
///
/// A folder stands for all files in and below it, by name. There, and among a glob's matches, names
/// that start with `_` or `.` are passed over, unless the pattern for that name starts so too. A glob
/// is as in bash, with `*`, `**`, `?`, `[…]` and `{…}`. One that matches nothing is an error, and a path
/// that exists is never taken for a glob.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paths(Vec<PathBuf>);

macro_rules! conversions {
    (one: $($one:ty),*; many: $([$($generics:tt)*] $many:ty),*) => {
        $(impl From<$one> for Paths {
            fn from(path: $one) -> Self {
                Self(vec![path.into()])
            }
        })*

        $(impl<P: AsRef<Path>, $($generics)*> From<$many> for Paths {
            fn from(paths: $many) -> Self {
                Self(paths.iter().map(|path| path.as_ref().to_owned()).collect())
            }
        })*
    };
}

conversions! {
    one: &str, String, &String, &Path, PathBuf, &PathBuf;
    many: [] &[P], [] Vec<P>, [] &Vec<P>, [const N: usize] [P; N], [const N: usize] &[P; N]
}

impl<P: AsRef<Path>> FromIterator<P> for Paths {
    fn from_iter<I: IntoIterator<Item = P>>(paths: I) -> Self {
        Self(paths.into_iter().map(|path| path.as_ref().to_owned()).collect())
    }
}

type FileFilter = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

/// Paths, and the files that each running action has found there.
pub(crate) struct Inputs {
    paths: Paths,
    ranges: Vec<Within>,
    filters: Vec<FileFilter>,
    pub passed_over: Arc<PassedOver>,
    listings: PerAction<Arc<Listing>>,
    opened_streams: OpenedStreams,
}

/// Files laid end to end. An empty one takes a byte, so that some partition has it.
#[derive(Default)]
struct Listing {
    /// Encoded files, each page with the place of its first.
    pages: Vec<(u64, Run)>,
    first: Option<Listed>,
    len: u64,
    version: FilesVersion,
    /// For each file that is in several partitions, by its place and a hash of the options that it is read with.
    shared: Mutex<HashMap<(u64, u64), Arc<SharedText>>>,
}

impl Inputs {
    pub fn new(paths: Paths) -> Self {
        let (ranges, filters, passed_over, listings, opened_streams) = Default::default();
        Self { paths, ranges, filters, passed_over, listings, opened_streams }
    }

    /// The same inputs, without the folders that `range` rules out, and the files that `filter` refuses.
    pub fn narrowed(&self, range: Option<Within>, filter: Option<FileFilter>) -> Self {
        let reason =
            range.as_ref().map_or("after filter_files".to_owned(), |range| format!("with {}", range.description));
        Self {
            ranges: self.ranges.iter().cloned().chain(range).collect(),
            filters: self.filters.iter().cloned().chain(filter).collect(),
            passed_over: Arc::new(PassedOver::because([&self.passed_over.reasons[..], &[reason]].concat())),
            opened_streams: self.opened_streams.clone(),
            ..Self::new(self.paths.clone())
        }
    }

    /// Fails if a path stands for nothing, so that a mistyped one is found before any stage has run. Where some are
    /// passed over, this goes through all, so that a plan can say how many.
    pub fn check(&self) -> Result<()> {
        let flow = if self.passed_over.reasons.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        self.passed_over.clear();
        catch(|| self.each_path(&mut |path| self.each_wanted_file(path, &mut |_, _| Ok(flow))))
    }

    fn each_wanted_file(&self, path: &Path, visit: Visit<'_>) -> Result<()> {
        let passes_over = |name: &OsStr| {
            let is_ruled_out = self.ranges.iter().any(|range| range.rules_out_folder(name));
            self.passed_over.add(Unread::Folder, is_ruled_out.into());
            is_ruled_out
        };
        each_file_of(path, &passes_over, &mut |file, metadata| {
            if self.filters.iter().all(|keeps| keeps(file)) {
                return visit(file, metadata);
            }
            self.passed_over.add(Unread::File, 1);
            Ok(ControlFlow::Continue(()))
        })
    }

    /// Lists the files for `job`, unless it has done so, and returns their version.
    pub fn pin(&self, job: &Job, site: Site) -> Result<FilesVersion> {
        if let Some(listing) = self.listings.get(job.id) {
            return Ok(listing.version.clone());
        }
        let mut lister = Lister::new(job, site);
        self.passed_over.clear();
        self.each_path(&mut |path| lister.add_sorted(&|visit| self.each_wanted_file(path, visit)))?;
        let listing = lister.finish()?;
        let version = listing.version.clone();
        self.listings.set(job, Arc::new(listing));
        Ok(version)
    }

    /// Calls `read` with each piece of a file that falls to `partition`.
    pub fn each_piece(
        &self,
        task: &Task,
        (partition, partitions): (usize, usize),
        options: &Options,
        read: &mut dyn FnMut(&Piece<'_>) -> Result<()>,
    ) -> Result<()> {
        let listing = self.listings.get(task.action).expect("a stage pins its files before it runs");
        if listing.version.stream.is_some() {
            task.turns.stay_alone();
        }
        let Range { start, end } = slice(listing.len, partition, partitions);
        let first_page = listing.pages.partition_point(|(place, _)| *place <= start).saturating_sub(1);
        #[cfg(feature = "parquet")]
        let first_file = &InputFile::new(listing.first.clone().unwrap_or_default(), &self.opened_streams);
        let mut window = Window::default();
        for &(mut place, ref page) in listing.pages[first_page..].iter().take_while(|page| page.0 < end && start < end)
        {
            let mut files = Decoder::new(page.read(0, &mut window)?);
            while place < end && !files.is_empty() {
                let listed: Listed = files.read()?;
                let file_end = place + span_of(&listed);
                if file_end > start {
                    let range = start.saturating_sub(place)..if end < file_end { end - place } else { u64::MAX };
                    let file = &InputFile::new(listed, &self.opened_streams);
                    let is_whole = range == (0..u64::MAX);
                    let shared = if is_whole {
                        Arc::default()
                    } else {
                        lock(&listing.shared).entry((place, hash(options))).or_default().clone()
                    };
                    read(&Piece {
                        file,
                        shared: &shared,
                        #[cfg(feature = "parquet")]
                        first_file,
                        #[cfg(feature = "parquet")]
                        passed_over: task.turns.tally().is_none().then_some(&self.passed_over),
                        range,
                    })?;
                }
                place = file_end;
            }
        }
        Ok(())
    }

    fn each_path(&self, visit: &mut dyn FnMut(&Path) -> Result<()>) -> Result<()> {
        for path in &self.paths.0 {
            if path.exists() {
                visit(path)?;
            } else {
                refuse_url(path).map_err(|problem| unreadable(path, problem))?;
                expand_braces(path)
                    .map_err(|problem| unreadable(path, problem))?
                    .iter()
                    .try_for_each(|path| visit(path))?;
            }
        }
        Ok(())
    }
}

fn span_of((_, version): &Listed) -> u64 {
    version.map_or(0, |version| version.len).max(1)
}

/// Visits the file at `path`, or those of the folder or the glob.
fn each_file_of(path: &Path, passes_over: PassesOver<'_>, visit: Visit<'_>) -> Result<()> {
    let missing = match path.metadata() {
        Ok(metadata) if metadata.is_dir() => return each_file(&Glob::all_in(path), passes_over, visit),
        Ok(metadata) => return visit(path, &metadata).map(drop),
        Err(error) => error,
    };
    let glob = Glob::parse(path).map_err(|problem| unreadable(path, problem))?;
    // What a folder that is passed over holds is not known, so it counts as a match.
    let has_match = Cell::new(false);
    let passes_over = |name: &OsStr| {
        let is_passed_over = passes_over(name);
        has_match.set(has_match.get() || is_passed_over);
        is_passed_over
    };
    each_file(&glob.ok_or_else(|| unreadable(path, missing))?, &passes_over, &mut |file, metadata| {
        has_match.set(true);
        visit(file, metadata)
    })?;
    if has_match.get() { Ok(()) } else { Err(unreadable(path, "no file matches")) }
}

/// A listing while it is made.
struct Lister {
    task: Task,
    listing: Listing,
    page: Vec<u8>,
    page_place: u64,
}

impl Lister {
    fn new(job: &Job, site: Site) -> Self {
        Self { task: job.bookkeeping_task(site), listing: Listing::default(), page: Vec::new(), page_place: 0 }
    }

    /// Adds the files that `each_file` visits, in the order of their names.
    fn add_sorted(&mut self, each_file: &dyn Fn(Visit<'_>) -> Result<()>) -> Result<()> {
        let mut unsorted = Writer::small(&self.task.scratch, 1);
        each_file(&mut |file, metadata| {
            self.task.poll()?;
            let listed = (file.as_os_str(), FileVersion::of(metadata));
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

    fn finish(mut self) -> Result<Listing> {
        self.listing.pages.push((self.page_place, Run::of(&self.task.scratch, &self.page)?));
        Ok(self.listing)
    }
}

impl Listing {
    fn add(&mut self, listed: &Listed) {
        let (FilesVersion { portable, inodes, stream }, (path, file)) = (&mut self.version, listed);
        *portable = hash((*portable, path, file.map(|file| (file.len, file.modified))));
        *inodes = hash((*inodes, file.map(|file| file.inode)));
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
