//! Finding the objects that a URL stands for, by the rules for local paths.

use std::collections::VecDeque;
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::commit::{COMMITTING, being_committed};
use super::lease::HIDDEN_PREFIX;
use crate::base::Result;
use crate::codec::hash;
use crate::io::foreign::{has_rows_of_a_table, refuse_table_with};
use crate::io::glob::{Fit, Glob};
use crate::io::input::{FileVersion, unreadable};
use crate::io::output::SUCCESS;
use crate::io::walk::{PassesOver, Visit};
use crate::schedule::Waiter;
use crate::storage::objects::{Depth, Object, Page, Pending, Place, spawn};
use crate::storage::{files, is_url};

/// How many URLs of a list are looked up at once, and how many folders are listed at once.
const LOOKUPS_AT_ONCE: usize = 128;
const PAGES_AT_ONCE: usize = 16;

/// The URLs among a source's paths. Each is looked up before its turn, since there may be thousands.
pub(in crate::io) struct Urls<'u> {
    paths: std::slice::Iter<'u, PathBuf>,
    asked: VecDeque<Option<Url<'u>>>,
    waiter: &'u Waiter,
}

pub(in crate::io) struct Url<'u> {
    path: &'u Path,
    place: Place,
    /// The object with just that key.
    object: Pending<Option<Object>>,
    waiter: &'u Waiter,
}

impl<'u> Urls<'u> {
    pub fn new(paths: &'u [PathBuf], waiter: &'u Waiter) -> Self {
        Self { paths: paths.iter(), asked: VecDeque::new(), waiter }
    }

    /// The next of the paths, if it is a URL.
    pub fn next(&mut self) -> Result<Option<Url<'u>>> {
        for path in self.paths.by_ref().take(LOOKUPS_AT_ONCE - self.asked.len()) {
            self.asked.push_back(Url::look_up(path, self.waiter).map_err(|error| unreadable(path, error))?);
        }
        Ok(self.asked.pop_front().flatten())
    }
}

impl<'u> Url<'u> {
    fn look_up(path: &'u Path, waiter: &'u Waiter) -> io::Result<Option<Self>> {
        if !is_url(path)? {
            return Ok(None);
        }
        let place = Place::of(path)?;
        let is_folder = place.key.is_empty() || ends_in_slash(path);
        let object = if is_folder { spawn(async { Ok(None) }) } else { spawn(place.clone().head()) };
        Ok(Some(Self { path, place, object, waiter }))
    }

    /// Visits the object, or those of the folder or the glob. Without `passes_over`, fewer requests list more.
    pub fn each_object(self, passes_over: Option<PassesOver<'_>>, visit: Visit<'_>) -> Result<()> {
        let Self { path, place, object, waiter } = self;
        let fail = |error: io::Error| unreadable(path, error);
        // The answer to this request has no body that could say why it is refused, as that to a listing has.
        let (object, refusal) = match object.wait(waiter) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => (None, Some(error)),
            outcome => (outcome.map_err(fail)?, None),
        };
        // Some stores have an empty object for each folder.
        if let Some(object) = object.as_ref().filter(|object| object.len > 0) {
            return visit_object(&place, object.clone(), visit).map(drop);
        }
        let pattern = if ends_in_slash(path) { place.prefix() } else { place.key.clone() };
        let glob = match Glob::parse(pattern.as_ref()).map_err(|problem| unreadable(path, problem))? {
            Some(glob) if !files::exists(path).map_err(fail)? => Some(glob),
            _ => None,
        };
        let (is_glob, glob) = (glob.is_some(), glob.unwrap_or_else(|| Glob::all_in(place.key.as_ref())));
        let root = place.with_key(glob.root.to_string_lossy());
        let mut walk = Walk { path, glob: &glob, root, passes_over, waiter, has_any: false, has_match: false };
        walk.run(visit)?;
        let is_found = if is_glob { walk.has_match } else { walk.has_any };
        match (object, refusal) {
            _ if is_found => Ok(()),
            (Some(object), _) => visit_object(&place, object, visit).map(drop),
            (None, Some(refusal)) => Err(fail(refusal)),
            (None, None) => Err(unreadable(path, if is_glob { "no file matches" } else { "it does not exist" })),
        }
    }
}

fn ends_in_slash(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b"/")
}

fn visit_object(
    beside: &Place,
    Object { key, len, tag, written }: Object,
    visit: Visit<'_>,
) -> Result<ControlFlow<()>> {
    let version = FileVersion { len, modified: tag.as_ref().map_or(written as u64, hash), inode: 0, tag };
    visit(beside.with_key(key).to_string().as_ref(), Some(version))
}

struct Walk<'w> {
    path: &'w Path,
    glob: &'w Glob,
    root: Place,
    passes_over: Option<PassesOver<'w>>,
    waiter: &'w Waiter,
    /// Whether the root has anything at all, and whether the glob has matched.
    has_any: bool,
    has_match: bool,
}

/// A page that is to be asked for.
struct Request {
    folder: Place,
    start: String,
    depth: Depth,
    page: Option<String>,
}

impl Walk<'_> {
    fn run(&mut self, visit: Visit<'_>) -> Result<()> {
        let commits_before = self.check_tables()?;
        let (folder, start) = (self.root.clone(), self.glob.start_of_names().to_owned());
        let mut waiting = vec![Request { folder, start, depth: self.depth(&self.glob.first_parts()), page: None }];
        let mut asked = VecDeque::new();
        loop {
            while asked.len() < PAGES_AT_ONCE
                && let Some(mut request) = waiting.pop()
            {
                let page = request.folder.clone().list(request.start.clone(), request.depth, request.page.take());
                asked.push_back((spawn(page), request));
            }
            let Some((page, request)) = asked.pop_front() else { break };
            let Page { objects, folders, next } =
                page.wait(self.waiter).map_err(|error| unreadable(self.path, error))?;
            waiting.extend(next.map(|page| Request { page: Some(page), ..request }));
            for key in folders {
                waiting.extend(self.enter(key)?);
            }
            for object in objects {
                let fit = self.fit(&object.key)?;
                self.has_match |= fit.is_named || fit.is_below;
                if (fit.is_named || fit.is_below) && visit_object(&self.root, object, visit)?.is_break() {
                    return Ok(());
                }
            }
        }
        if self.check_tables()? != commits_before {
            return Err(unreadable(self.path, "it was replaced while it was being listed; run the action again"));
        }
        Ok(())
    }

    fn depth(&self, next_parts: &[usize]) -> Depth {
        if self.passes_over.is_none() && self.glob.has_any_depth(next_parts) { Depth::All } else { Depth::OneLevel }
    }

    /// The first request for the folder with this key, unless nothing in it is wanted.
    fn enter(&mut self, key: String) -> Result<Option<Request>> {
        let (Fit { next_parts, .. }, folder) = (self.fit(&key)?, self.root.with_key(key));
        if next_parts.is_empty() {
            return Ok(None);
        }
        // What a folder that is passed over holds is not known, so it counts as a match.
        if self.passes_over.is_some_and(|passes_over| passes_over(folder.split().1.as_ref())) {
            self.has_match = true;
            return Ok(None);
        }
        Ok(Some(Request { folder, start: String::new(), depth: self.depth(&next_parts), page: None }))
    }

    /// How the last name of `key` fits the glob. Fails if the key shows that a folder on its way must not be read.
    fn fit(&mut self, key: &str) -> Result<Fit> {
        let (mut start, mut fit) =
            (self.root.prefix().len(), Fit { next_parts: self.glob.first_parts(), ..Fit::default() });
        self.has_any |= !key[start..].starts_with(HIDDEN_PREFIX);
        for name in key[start..].split('/') {
            if !fit.next_parts.is_empty() {
                self.check_folder(key[..start].trim_end_matches('/'), &key[start..])?;
            }
            (start, fit) = (start + name.len() + 1, self.glob.fit(&fit.next_parts, name));
        }
        Ok(fit)
    }

    /// Fails if the folder with this key must not be read, since it has `path`.
    fn check_folder(&self, key: &str, path: &str) -> Result<()> {
        let folder = std::fmt::from_fn(|f| write!(f, "{}", self.root.with_key(key)));
        let checked = if path == COMMITTING { Err(being_committed(&folder)) } else { refuse_table_with(&folder, path) };
        checked.map_err(|problem| unreadable(self.path, problem))
    }

    /// Checks the root and the tables that it may be part of. Returns the marks of their last commits.
    fn check_tables(&self) -> Result<Vec<Object>> {
        let parent =
            |folder: &Place| Some(folder.split()).filter(|(_, name)| has_rows_of_a_table(name.as_ref())).map(|p| p.0);
        let mut asked = Vec::new();
        for table in std::iter::successors(Some(self.root.clone()), parent) {
            let ask = |start: &str| (table.clone(), spawn(table.clone().list(start.into(), Depth::OneLevel, None)));
            asked.extend(["_", ".hoodie", "metadata/"].map(ask));
        }
        let mut commits = Vec::new();
        for (table, page) in asked {
            let Page { objects, folders, .. } = match page.wait(self.waiter) {
                // A reader may have the right to list only what it reads.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => continue,
                page => page.map_err(|error| unreadable(self.path, error))?,
            };
            for key in objects.iter().map(|object| &object.key).chain(&folders) {
                self.check_folder(&table.key, &key[table.prefix().len()..])?;
            }
            commits.extend(objects.into_iter().filter(|object| object.key == table.join(SUCCESS).key));
        }
        Ok(commits)
    }
}
