//! The files that a folder or a glob stands for.
//!
//! The `glob` crate only matches names here. Its own walk passes over names that are not UTF-8.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

use glob::{Pattern, PatternError};

use super::listing::unreadable;
use crate::Result;

pub(super) struct Glob {
    /// The folders above the first wildcard, which are the user's own choice whatever their names.
    root: PathBuf,
    /// One for each name after those.
    parts: Vec<Pattern>,
    /// It ends in a separator.
    only_folders: bool,
}

/// How a path fits a glob.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Not,
    /// Something below it may match.
    Above,
    Match,
    /// It is in a folder that matches.
    Below,
}

impl Glob {
    pub fn all_in(folder: &Path) -> Self {
        Self { root: folder.to_owned(), parts: Vec::new(), only_folders: true }
    }

    /// Returns `None` if `path` has no wildcard.
    pub fn parse(path: &Path) -> Result<Option<Self>, PatternError> {
        let is_plain = |name: &&OsStr| !name.to_string_lossy().contains(['*', '?', '[']);
        let parts = path.iter().skip_while(is_plain).map(|name| Pattern::new(&name.to_string_lossy()));
        let glob = Self {
            root: path.iter().take_while(is_plain).collect(),
            parts: parts.collect::<Result<_, _>>()?,
            only_folders: path.to_string_lossy().ends_with(std::path::is_separator),
        };
        Ok((!glob.parts.is_empty()).then_some(glob))
    }

    /// Visits each file that matches or is below a folder that does, once, by name.
    pub fn each_file(&self, visit: &mut dyn FnMut(&Path, &Metadata)) -> Result<()> {
        self.walk(&self.root, &[], visit)
    }

    /// `folder` is `above` below the root. A link that loops ends in the system's error.
    fn walk(&self, folder: &Path, above: &[&str], visit: &mut dyn FnMut(&Path, &Metadata)) -> Result<()> {
        let entries = if folder == "" { Path::new(".") } else { folder }.read_dir();
        let names = entries.and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = names.map_err(|error| unreadable(folder, error))?;
        names.sort();
        for name in names {
            let (path, text) = (folder.join(&name), name.to_string_lossy());
            let below_root = [above, &[&text]].concat();
            let fit = fit(&self.parts, &below_root);
            if fit == Fit::Not {
                continue;
            }
            match (path.metadata(), fit) {
                (Ok(found), _) if found.is_dir() => self.walk(&path, &below_root, visit)?,
                (Ok(found), Fit::Match) if !self.only_folders => visit(&path, &found),
                (Ok(found), Fit::Below) if found.is_file() => visit(&path, &found),
                (Ok(_), _) => {}
                (Err(error), Fit::Above) if error.kind() == io::ErrorKind::NotFound => {}
                (Err(error), _) => return Err(unreadable(&path, error)),
            }
        }
        Ok(())
    }
}

/// A hidden name fits only a part that starts as it does.
fn fit(parts: &[Pattern], names: &[&str]) -> Fit {
    let is_hidden = |name: &str| name.starts_with(['_', '.']);
    match (parts, names) {
        ([], []) => Fit::Match,
        ([], _) if !names.iter().any(|name| is_hidden(name)) => Fit::Below,
        (_, []) => Fit::Above,
        ([part, later @ ..], [name, below @ ..]) if part.as_str() == "**" => {
            fit(later, names).max(if is_hidden(name) { Fit::Not } else { fit(parts, below) })
        }
        ([part, later @ ..], [name, below @ ..])
            if part.matches(name) && (!is_hidden(name) || is_hidden(part.as_str())) =>
        {
            fit(later, below)
        }
        _ => Fit::Not,
    }
}
