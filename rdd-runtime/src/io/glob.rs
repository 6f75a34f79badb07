//! The files that a folder or a glob stands for.
//!
//! The `glob` crate only matches names here. Its own walk passes over names that are not UTF-8.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern, PatternError};
use walkdir::WalkDir;

pub(super) struct Glob {
    /// The folders above the first wildcard, which are the user's own choice whatever their names.
    root: PathBuf,
    /// The rest, whole and name by name.
    whole: Pattern,
    parts: Vec<Pattern>,
}

impl Glob {
    pub fn all_in(folder: &Path) -> Self {
        Self { root: folder.to_owned(), whole: Pattern::default(), parts: Vec::new() }
    }

    /// Returns `None` if `path` has no wildcard.
    pub fn parse(path: &Path) -> Result<Option<Self>, PatternError> {
        let is_plain = |name: &&OsStr| !name.to_string_lossy().contains(['*', '?', '[']);
        let parts = Vec::from_iter(path.iter().skip_while(is_plain).map(OsStr::to_string_lossy));
        let glob = Self {
            root: path.iter().take_while(is_plain).collect(),
            whole: Pattern::new(&parts.join("/"))?,
            parts: parts.iter().map(|part| Pattern::new(part)).collect::<Result<_, _>>()?,
        };
        Ok((!parts.is_empty()).then_some(glob))
    }

    /// Each file that matches or is below a folder that does, once, by name.
    pub fn files(&self) -> impl Iterator<Item = walkdir::Result<(PathBuf, Metadata)>> {
        let start = if self.root.as_os_str().is_empty() { Path::new(".") } else { &self.root };
        let below = move |path: &Path| path.strip_prefix(start).unwrap_or(path).to_owned();
        let walk = WalkDir::new(start).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
        walk.filter_entry(move |entry| self.may_lead_to_match(&below(entry.path()))).filter_map(move |entry| {
            match entry {
                Ok(entry) => {
                    let path = below(entry.path());
                    let is_wanted = entry.file_type().is_file() && self.matches(&path);
                    is_wanted.then(|| Ok((self.root.join(path), entry.metadata()?)))
                }
                // An editor's lock is often a link to nowhere.
                Err(error) => {
                    let path = error.path().map(below).unwrap_or_default();
                    let is_missing = error.io_error().is_some_and(|error| error.kind() == NotFound);
                    (self.may_lead_to_match(&path) && (!is_missing || self.matches(&path))).then_some(Err(error))
                }
            }
        })
    }

    fn matches(&self, path: &Path) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        path.ancestors().any(|path| self.whole.matches_with(&path.to_string_lossy(), options))
    }

    fn may_lead_to_match(&self, path: &Path) -> bool {
        let is_hidden = |name: &str| name.starts_with(['_', '.']);
        let Some(name) = path.file_name().map(OsStr::to_string_lossy) else { return true };
        let is_asked_for = || self.parts.iter().any(|part| is_hidden(part.as_str()) && part.matches(&name));
        let part = self.parts.iter().take_while(|part| part.as_str() != "**").nth(path.iter().count() - 1);
        part.is_none_or(|part| part.matches(&name)) && (!is_hidden(&name) || is_asked_for())
    }
}
