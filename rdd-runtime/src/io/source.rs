//! A source's inputs: finding them for an action, and giving each task its pieces of them.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::glob::expand_braces;
use super::input::{Content, InputFile, Listed, OpenedStreams, Piece, unreadable};
use super::listing::{Cut, FindFiles, Lister, Listing};
use super::walk::{Visit, each_file_of};
use super::{Access, Options, Paths, Within};
use crate::base::{Result, Site, catch};
use crate::observe::{PassedOver, Unread};
use crate::plan::FilesVersion;
use crate::schedule::{Job, PerAction, Task, Waiter};
use crate::storage::is_url;

type FileFilter = Arc<dyn Fn(&Path) -> bool + Send + Sync>;
type ReadPiece<'r> = &'r mut dyn FnMut(&Piece<'_>) -> Result<()>;

/// Paths, and the files that each running action has found there.
pub(crate) struct Inputs {
    paths: Paths,
    ranges: Vec<Within>,
    filters: Vec<FileFilter>,
    pub passed_over: Arc<PassedOver>,
    listings: PerAction<Arc<Listing>>,
    opened_streams: OpenedStreams,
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
    pub fn check(&self, access: Access) -> Result<()> {
        let flow = if self.passed_over.reasons.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        catch(|| self.each_path(access, &Waiter::default(), &mut |find_files| find_files(&mut |_, _| Ok(flow))))
    }

    /// Lists the files for `job`, unless it has done so, and returns their version.
    pub fn pin(&self, job: &Job, site: Site, access: Access) -> Result<FilesVersion> {
        if let Some(listing) = self.listings.get(job.id) {
            return Ok(listing.version.clone());
        }
        let mut lister = Lister::new(job, site);
        self.each_path(access, &job.waiter(), &mut |find_files| lister.add_sorted(find_files))?;
        let listing = lister.finish()?;
        let version = listing.version.clone();
        self.listings.set(job, Arc::new(listing));
        Ok(version)
    }

    /// Calls `search` for each path, with a way to find its wanted files.
    #[cfg_attr(not(feature = "object-store"), expect(unused_variables))]
    fn each_path(
        &self,
        access: Access,
        waiter: &Waiter,
        search: &mut dyn FnMut(FindFiles<'_>) -> Result<()>,
    ) -> Result<()> {
        self.passed_over.clear();
        let passes_over = |name: &OsStr| {
            let is_ruled_out = self.ranges.iter().any(|range| range.rules_out_folder(name));
            self.passed_over.add(Unread::Folder, is_ruled_out.into());
            is_ruled_out
        };
        let paths = self.paths_without_braces()?;
        #[cfg(feature = "object-store")]
        let mut urls = super::objects::Urls::new(&paths, waiter);
        for path in &paths {
            search(&mut |visit| {
                let visit_if_wanted: Visit<'_> = &mut |file, version| {
                    // An archive is like a folder, so it is the files in it that are filtered.
                    let is_wanted = is_archive(file, access) || self.passes_filters(file);
                    if is_wanted { visit(file, version) } else { Ok(ControlFlow::Continue(())) }
                };
                #[cfg(feature = "object-store")]
                if let Some(url) = urls.next()? {
                    return url.each_object((!self.ranges.is_empty()).then_some(&passes_over), visit_if_wanted);
                }
                each_file_of(path, &passes_over, visit_if_wanted)
            })?;
        }
        Ok(())
    }

    fn paths_without_braces(&self) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for path in &self.paths.0 {
            is_url(path).map_err(|error| unreadable(path, error))?;
            let has_braces = path.as_os_str().as_encoded_bytes().contains(&b'{');
            if has_braces && !crate::storage::files::exists(path).map_err(|error| unreadable(path, error))? {
                paths.extend(expand_braces(path).map_err(|problem| unreadable(path, problem))?);
            } else {
                paths.push(path.clone());
            }
        }
        Ok(paths)
    }

    fn passes_filters(&self, file: &Path) -> bool {
        let passes = self.filters.iter().all(|keeps| keeps(file));
        self.passed_over.add(Unread::File, usize::from(!passes));
        passes
    }

    /// Calls `read` with each piece of a file that falls to `partition`.
    pub fn each_piece(
        &self,
        task: &Task,
        (partition, partitions): (usize, usize),
        (access, options): (Access, &Options),
        read: ReadPiece<'_>,
    ) -> Result<()> {
        let listing = self.listings.get(task.action).expect("a stage pins its files before it runs");
        if listing.version.stream.is_some() {
            task.turns.stay_alone();
        }
        let reading = Reading { inputs: self, listing: &listing, task, access };
        // Objects are asked for before their turn, so that many small ones do not each wait for an answer.
        let (mut cuts, mut upcoming) = (listing.cuts(partition, partitions), VecDeque::new());
        loop {
            while has_room_beside(&upcoming, task)
                && let Some(cut) = cuts.next()?
            {
                upcoming.push_back((reading.open(&cut.file, &cut.range)?, cut));
            }
            let Some((file, cut)) = upcoming.pop_front() else { return Ok(()) };
            reading.read(&file, cut.range.clone(), &listing.shared(&cut, options), read)?;
        }
    }
}

#[cfg_attr(not(feature = "object-store"), expect(unused_variables))]
fn has_room_beside(upcoming: &VecDeque<(InputFile, Cut)>, task: &Task) -> bool {
    #[cfg(feature = "object-store")]
    if upcoming.back().is_some_and(|(file, _)| file.is_remote()) {
        return super::objects::has_room_beside(upcoming.iter().map(|(file, _)| file), task);
    }
    upcoming.is_empty()
}

#[cfg_attr(not(feature = "archives"), expect(unused_variables))]
fn is_archive(path: &Path, access: Access) -> bool {
    #[cfg(feature = "archives")]
    if access != Access::WholeBinary {
        return super::archive::Kind::of_name(path).is_some();
    }
    false
}

/// One task's reading of a source.
pub(super) struct Reading<'r> {
    inputs: &'r Inputs,
    #[cfg_attr(not(feature = "parquet"), expect(dead_code))]
    pub listing: &'r Listing,
    pub task: &'r Task,
    access: Access,
}

impl Reading<'_> {
    #[cfg_attr(not(feature = "object-store"), expect(unused_variables))]
    fn open(&self, (path, version): &Listed, range: &std::ops::Range<u64>) -> Result<InputFile> {
        let (path, len) = (PathBuf::from(path), version.as_ref().map_or(0, |version| version.len));
        let content = match version {
            #[cfg(feature = "object-store")]
            Some(version) if crate::storage::looks_like_url(&path) => {
                let object = super::objects::open(&path, version, (range, self.access), self.task);
                Content::Object(object.map_err(|error| unreadable(&path, error))?)
            }
            Some(version) => Content::File(version.clone()),
            None => Content::Pipe(self.inputs.opened_streams.clone()),
        };
        Ok(InputFile::new(path, len, self.task.scratch.shares().budget, content))
    }

    fn read(
        &self,
        file: &InputFile,
        range: std::ops::Range<u64>,
        shared: &super::text::SharedText,
        read: ReadPiece<'_>,
    ) -> Result<()> {
        let piece = Piece {
            file,
            range,
            access: self.access,
            shared,
            #[cfg(feature = "parquet")]
            source: self,
        };
        #[cfg(feature = "archives")]
        if is_archive(&file.path, self.access) {
            let inputs = self.inputs;
            return super::archive::each_member(
                &piece,
                self.task,
                &|path| inputs.filters.iter().all(|keeps| keeps(path)),
                read,
            );
        }
        read(&piece)
    }

    /// Where to count what is not read. `None` if another reading of the partition has done that.
    #[cfg(feature = "parquet")]
    pub fn passed_over(&self) -> Option<&PassedOver> {
        self.task.turns.tally().is_none().then_some(&self.inputs.passed_over)
    }

    /// What `look` makes of the first of all the source's files, which others can be compared with.
    #[cfg(feature = "parquet")]
    pub fn with_first_file<T>(&self, look: impl Fn(&Piece<'_>) -> Result<T>) -> Result<Option<T>> {
        let (Some(first), whole, mut found) = (&self.listing.first, super::input::WHOLE_FILE, None) else {
            return Ok(None);
        };
        crate::base::unless_enough(self.read(&self.open(first, &whole)?, whole, &Default::default(), &mut |piece| {
            found = Some(look(piece)?);
            Err(crate::base::Error::enough())
        }))?;
        Ok(found)
    }
}
