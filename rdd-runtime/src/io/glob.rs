//! Globs as bash reads them, matched one name at a time.
//!
//! `brace-expansion` expands braces and `glob` matches names. `globset` would do both, but it matches
//! bytes, so that `?` and `[^a]` would miss `é`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use brace_expansion::{EXPANSION_MAX, expand_with_max};
use glob::Pattern;

type IsInClass = fn(char) -> bool;

const NAMED_CLASSES: &[(&str, IsInClass)] = &[
    ("[:alnum:]", char::is_alphanumeric),
    ("[:alpha:]", char::is_alphabetic),
    ("[:digit:]", |c| c.is_ascii_digit()),
    ("[:lower:]", char::is_lowercase),
    ("[:upper:]", char::is_uppercase),
    ("[:xdigit:]", |c| c.is_ascii_hexdigit()),
];

pub(super) struct Glob {
    /// The folders above the first wildcard, which are the user's own choice whatever their names.
    pub root: PathBuf,
    /// One for each name after those.
    parts: Vec<Pattern>,
    /// The glob ends in a separator.
    only_folders: bool,
}

/// How a name fits a glob, after the folders above it.
#[derive(Default)]
pub(super) struct Fit {
    /// If it is a folder: for each way in which the glob can go on below it, the index of the next part.
    pub next_parts: Vec<usize>,
    /// The glob names it, so it is read whatever kind of file it is.
    pub is_named: bool,
    /// The name is in a folder that the glob names, so it is read if it is a plain file.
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

    /// Returns `None` if `path` has no wildcard and no escape.
    pub fn parse(path: &Path) -> Result<Option<Self>, String> {
        let is_plain = |name: &&OsStr| {
            *name == std::path::MAIN_SEPARATOR_STR || !name.to_string_lossy().contains(['*', '?', '[', '\\'])
        };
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
    /// it does.
    pub fn fit(&self, next_parts: &[usize], name: &str) -> Fit {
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

    /// What every name that can fit in the root starts with.
    #[cfg(feature = "object-store")]
    pub fn start_of_names(&self) -> &str {
        self.parts.first().and_then(|part| part.as_str().split(['*', '?', '[']).next()).unwrap_or_default()
    }

    /// Whether the glob can go on to any depth below a folder with these `next_parts`.
    #[cfg(feature = "object-store")]
    pub fn has_any_depth(&self, next_parts: &[usize]) -> bool {
        next_parts.iter().any(|&index| self.parts.get(index).is_none_or(|part| part.as_str() == "**"))
    }

    /// `index`, and the parts after it that can come next because `**` may stand for no folder.
    fn parts_from(&self, index: usize) -> impl Iterator<Item = usize> {
        index..=index + self.parts[index..].iter().take_while(|part| part.as_str() == "**").count()
    }
}

/// Spark's folder for a value of the column `_day`, such as `_day=1`, is not hidden.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name.starts_with('_') && !name.contains('=')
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
    let (is_negated, mut inside) = rest.strip_prefix(['!', '^']).map_or((false, *rest), |inside| (true, inside));
    let mut ranges = Vec::new();
    loop {
        if let Some(after) = inside.strip_prefix(']').filter(|_| !ranges.is_empty()) {
            *rest = after;
            return Ok(spell_class(is_negated, &ranges));
        }
        if let Some((name, is_in_class)) = NAMED_CLASSES.iter().find(|(name, _)| inside.starts_with(name)) {
            let members = Vec::from_iter(('\0'..=char::MAX).filter(|&c| is_in_class(c)));
            let stretches = members.chunk_by(|&a, &b| u32::from(a) + 1 == u32::from(b));
            ranges.extend(stretches.map(|stretch| (stretch[0], stretch[stretch.len() - 1])));
            inside = &inside[name.len()..];
            continue;
        }
        if inside.starts_with("[:") {
            return Err("a glob's named classes are alnum, alpha, digit, lower, upper and xdigit".to_owned());
        }
        let Some(first) = take_character(&mut inside) else { return Ok(Pattern::escape("[")) };
        let mut last = first;
        if let Some(after) = inside.strip_prefix('-').filter(|after| !after.starts_with(']')) {
            inside = after;
            last = take_character(&mut inside).unwrap_or(first);
        }
        ranges.push((first, last));
    }
}

/// Takes one character out of `text`, with the backslash before it if there is one.
fn take_character(text: &mut &str) -> Option<char> {
    let mut characters = text.strip_prefix('\\').unwrap_or(text).chars();
    let character = characters.next();
    *text = characters.as_str();
    character
}

/// Writes every member as a range, so that `-` is never in doubt. The `glob` crate takes a `]` only as a
/// class's first character, and a `!` there negates it.
fn spell_class(is_negated: bool, ranges: &[(char, char)]) -> String {
    let mut class = String::from(if is_negated { "[!" } else { "[" });
    let has_bracket = ranges.iter().any(|&(first, last)| (first..=last).contains(&']'));
    // No name has a `/`, so it can stand first for nothing.
    class += if has_bracket { "]" } else { "/" };
    class += "/-/";
    for &(first, last) in ranges {
        let (first, last) = (if first == ']' { '^' } else { first }, if last == ']' { '\\' } else { last });
        class.extend([first, '-', last]);
    }
    class + "]"
}
