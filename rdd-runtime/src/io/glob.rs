//! Globs as bash reads them, matched one name at a time.
//!
//! `brace-expansion` expands braces and `glob` matches names. `globset` would do both, but it matches
//! bytes, so that `?` and `[^a]` would miss `é`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use brace_expansion::{EXPANSION_MAX, expand_with_max};
use glob::Pattern;

const NAMED_CLASSES: &[(&str, &str)] = &[
    ("[:alnum:]", "0-9A-Za-z"),
    ("[:alpha:]", "A-Za-z"),
    ("[:digit:]", "0-9"),
    ("[:lower:]", "a-z"),
    ("[:upper:]", "A-Z"),
    ("[:xdigit:]", "0-9A-Fa-f"),
];

pub(super) struct Glob {
    /// The folders above the first wildcard, which are the user's own choice whatever their names.
    pub root: PathBuf,
    /// One for each name after those.
    parts: Vec<Pattern>,
    /// It ends in a separator.
    only_folders: bool,
}

/// How a name fits a glob, after the folders above it.
#[derive(Default)]
pub(super) struct Fit {
    /// If it is a folder: for each way in which the glob can go on below it, the index of the next part.
    pub next_parts: Vec<usize>,
    /// The glob names it, so it is read whatever kind of file it is.
    pub is_named: bool,
    /// It is in a folder that the glob names, so it is read if it is a plain file.
    pub is_below: bool,
}

/// The paths that the braces of `path` stand for, or `path` itself.
pub(super) fn expand_braces(path: &Path) -> Result<Vec<PathBuf>, String> {
    let Some(text) = path.to_str().filter(|text| text.contains('{')) else { return Ok(vec![path.to_owned()]) };
    let paths = expand_with_max(text, EXPANSION_MAX + 1);
    if paths.len() > EXPANSION_MAX {
        return Err(format!("its braces stand for over {EXPANSION_MAX} paths; use `*`, or a list"));
    }
    Ok(paths.into_iter().map(PathBuf::from).collect())
}

impl Glob {
    pub fn all_in(folder: &Path) -> Self {
        Self { root: folder.to_owned(), parts: Vec::new(), only_folders: true }
    }

    /// Returns `None` if `path` has no wildcard.
    pub fn parse(path: &Path) -> Result<Option<Self>, String> {
        let is_plain = |name: &&OsStr| !name.to_string_lossy().contains(['*', '?', '[']);
        let parts = path.iter().skip_while(is_plain).map(|name| pattern(&name.to_string_lossy()));
        let glob = Self {
            root: path.iter().take_while(is_plain).collect(),
            parts: parts.collect::<Result<_, _>>()?,
            only_folders: path.to_string_lossy().ends_with(std::path::is_separator),
        };
        Ok((!glob.parts.is_empty()).then_some(glob))
    }

    /// The `next_parts` of the root.
    pub fn first_parts(&self) -> Vec<usize> {
        self.parts_from(0).collect()
    }

    /// How `name` fits, in a folder with these `next_parts`. A hidden name fits only a part that starts as
    /// it does. Spark's folder for a value of the column `_day`, such as `_day=1`, is not hidden.
    pub fn fit(&self, next_parts: &[usize], name: &str) -> Fit {
        let is_hidden = |name: &str| name.starts_with('.') || name.starts_with('_') && !name.contains('=');
        let mut fit = Fit::default();
        for &index in next_parts {
            match self.parts.get(index) {
                Some(part) if part.as_str() != "**" => {
                    if part.matches(name) && (!is_hidden(name) || is_hidden(part.as_str())) {
                        fit.is_named |= index + 1 == self.parts.len() && !self.only_folders;
                        fit.next_parts.extend(self.parts_from(index + 1));
                    }
                }
                _ if is_hidden(name) => {}
                any_depth => {
                    fit.is_below |= any_depth.is_none();
                    fit.next_parts.extend(self.parts_from(index));
                }
            }
        }
        fit.next_parts.sort_unstable();
        fit.next_parts.dedup();
        fit
    }

    /// `index`, and the parts after it that can come next because `**` may stand for no folder.
    fn parts_from(&self, index: usize) -> impl Iterator<Item = usize> {
        index..=index + self.parts[index..].iter().take_while(|part| part.as_str() == "**").count()
    }
}

/// Respells one name of a glob for the `glob` crate, which has no escapes, `[^…]` or named classes.
fn pattern(name: &str) -> Result<Pattern, String> {
    let (mut respelled, mut rest) = (String::new(), name);
    while let Some(first) = rest.chars().next() {
        rest = &rest[first.len_utf8()..];
        match first {
            '*' if name != "**" => {
                rest = rest.trim_start_matches('*');
                respelled.push('*');
            }
            '\\' if !rest.is_empty() => {
                let escaped;
                (escaped, rest) = rest.split_at(rest.ceil_char_boundary(1));
                respelled += &Pattern::escape(escaped);
            }
            '[' => respelled += &class(&mut rest)?,
            _ => respelled.push(first),
        }
    }
    Pattern::new(&respelled).map_err(|error| error.to_string())
}

/// Takes a class out of `rest`, which follows a `[`. Without its `]`, that is a plain character.
fn class(rest: &mut &str) -> Result<String, String> {
    let (mut class, mut inside) = match rest.strip_prefix(['!', '^']) {
        Some(inside) => ("[!".to_owned(), inside),
        None => ("[".to_owned(), *rest),
    };
    let opening = class.len();
    while let Some(first) = inside.chars().next() {
        if let Some((name, ranges)) = NAMED_CLASSES.iter().find(|(name, _)| inside.starts_with(name)) {
            class += ranges;
            inside = &inside[name.len()..];
            continue;
        }
        if inside.starts_with("[:") {
            return Err("a glob's named classes are alnum, alpha, digit, lower, upper and xdigit".to_owned());
        }
        inside = &inside[first.len_utf8()..];
        class.push(first);
        if first == ']' && class.len() > opening + 1 {
            *rest = inside;
            return Ok(class);
        }
    }
    Ok(Pattern::escape("["))
}
