//! Finding the local files that a folder or a glob stands for.

use std::cell::Cell;
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::foreign::{has_rows_of_a_table, refuse_table_format};
use super::glob::{Fit, Glob};
use super::input::{FileVersion, inode, unreadable};
use crate::base::Result;
use crate::codec::hash;

pub(super) type Visit<'v> = &'v mut dyn FnMut(&Path, Option<FileVersion>) -> Result<ControlFlow<()>>;

/// Says whether a folder with this name is to be left unlisted.
pub(super) type PassesOver<'p> = &'p dyn Fn(&OsStr) -> bool;

/// Visits the file at `path`, or those of the folder or the glob.
pub(super) fn each_file_of(path: &Path, passes_over: PassesOver<'_>, visit: Visit<'_>) -> Result<()> {
    let missing = match path.metadata() {
        Ok(metadata) if metadata.is_dir() => return each_file(&Glob::all_in(path), passes_over, visit),
        Ok(metadata) => return visit(path, FileVersion::of(&metadata)).map(drop),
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
    each_file(&glob.ok_or_else(|| unreadable(path, missing))?, &passes_over, &mut |file, version| {
        has_match.set(true);
        visit(file, version)
    })?;
    if has_match.get() { Ok(()) } else { Err(unreadable(path, "no file matches")) }
}

/// Visits each file that matches `glob` or is below a folder that does, in no particular order.
///
/// Links to folders are followed last, and only into what has not been entered yet. So each file comes
/// once, under its real path if the glob reaches that, and a loop of links ends.
fn each_file(glob: &Glob, passes_over: PassesOver<'_>, visit: Visit<'_>) -> Result<()> {
    let mut walk = Walk { glob, passes_over, entered: HashSet::new(), links: BTreeMap::new() };
    walk.follow_later(glob.root.clone(), glob.first_parts());
    while let Some(((_, start), next_parts)) = walk.links.pop_first() {
        if walk.below(&start, next_parts, visit)?.is_break() {
            break;
        }
    }
    Ok(())
}

struct Walk<'g> {
    glob: &'g Glob,
    passes_over: PassesOver<'g>,
    /// A hash of each real folder, with each part of the glob that its names have been tried against.
    entered: HashSet<u64>,
    /// The links to folders that are still to be followed, by depth and path, with their next parts.
    links: BTreeMap<(usize, PathBuf), Vec<usize>>,
}

/// A folder that the walk is in.
struct OpenFolder {
    path: PathBuf,
    inode: u64,
    next_parts: Vec<usize>,
}

impl Walk<'_> {
    fn follow_later(&mut self, link: PathBuf, next_parts: Vec<usize>) {
        self.links.insert((link.components().count(), link), next_parts);
    }

    fn below(&mut self, start: &Path, next_parts: Vec<usize>, visit: Visit<'_>) -> Result<ControlFlow<()>> {
        let opened = if start == "" { Path::new(".") } else { start };
        let real_start = opened.canonicalize().map_err(|error| unreadable(opened, error))?;
        let has_rows = |folder: &&Path| folder.file_name().is_some_and(has_rows_of_a_table);
        let mut tables = real_start.ancestors().take_while(has_rows).filter_map(Path::parent);
        tables.try_for_each(refuse_table_format).map_err(|problem| unreadable(opened, problem))?;
        let Some(first) = self.enter(opened, &real_start, next_parts)? else { return Ok(ControlFlow::Continue(())) };

        let mut folders = vec![first];
        let mut entries = WalkDir::new(opened).min_depth(1).into_iter();
        while let Some(entry) = entries.next() {
            let entry = entry.map_err(|error| unreadable(start, error))?;
            folders.drain(entry.depth()..).try_for_each(OpenFolder::leave)?;
            let fit = self.glob.fit(&folders[entry.depth() - 1].next_parts, &entry.file_name().to_string_lossy());
            let path = start.join(entry.relative_path());
            if entry.file_type().is_dir() && !fit.next_parts.is_empty() && (self.passes_over)(entry.file_name()) {
                entries.skip_current_dir();
            } else if entry.file_type().is_dir() {
                match self.enter(&path, &real_start.join(entry.relative_path()), fit.next_parts)? {
                    Some(folder) => folders.push(folder),
                    None => entries.skip_current_dir(),
                }
            } else if self.file_or_link(path, fit, visit)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        folders.into_iter().try_for_each(OpenFolder::leave).map(ControlFlow::Continue)
    }

    /// Returns `None` if nothing new can be found in the folder.
    fn enter(&mut self, path: &Path, real_path: &Path, mut next_parts: Vec<usize>) -> Result<Option<OpenFolder>> {
        next_parts.retain(|part| self.entered.insert(hash((real_path, part))));
        if next_parts.is_empty() {
            return Ok(None);
        }
        refuse_table_format(path).map_err(|problem| unreadable(path, problem))?;
        let metadata = path.metadata().map_err(|error| unreadable(path, error))?;
        Ok(Some(OpenFolder { path: path.to_owned(), inode: inode(&metadata), next_parts }))
    }

    fn file_or_link(&mut self, path: PathBuf, fit: Fit, visit: Visit<'_>) -> Result<ControlFlow<()>> {
        if fit.next_parts.is_empty() {
            return Ok(ControlFlow::Continue(()));
        }
        match path.metadata() {
            Ok(found) if found.is_dir() && path.file_name().is_some_and(self.passes_over) => {}
            Ok(found) if found.is_dir() => self.follow_later(path, fit.next_parts),
            Ok(found) if fit.is_named || fit.is_below && found.is_file() => {
                return visit(&path, FileVersion::of(&found));
            }
            Ok(_) => {}
            // A broken link matters only if the glob names it.
            Err(error) if error.kind() == io::ErrorKind::NotFound && !fit.is_named && !fit.is_below => {}
            Err(error) => return Err(unreadable(&path, error)),
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl OpenFolder {
    /// A save swaps whole folders, so the names may be those of one folder and the files of another.
    fn leave(self) -> Result<()> {
        match self.path.metadata() {
            Ok(metadata) if inode(&metadata) == self.inode => Ok(()),
            _ => Err(unreadable(&self.path, "it was replaced while it was being listed; run the action again")),
        }
    }
}
