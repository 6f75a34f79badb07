//! Reading and checking one setting.

use std::fmt::Display;
use std::path::PathBuf;

use crate::base::{Error, ErrorKind, Result};

/// A setting's name in the builder, if it has one there, and in the environment.
#[derive(Clone, Copy)]
pub(super) struct Setting(pub &'static str, pub &'static str);

impl Setting {
    /// An empty variable counts as unset.
    pub fn variable(self) -> Option<std::ffi::OsString> {
        std::env::var_os(self.1).filter(|value| !value.is_empty())
    }

    pub fn read<T>(self, given: Option<T>, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let Some(text) = self.variable().filter(|_| given.is_none()) else { return Ok(given) };
        let value = text.to_str().and_then(|text| parse(text.trim()));
        value.map(Some).ok_or_else(|| self.bad(format_args!("must be {expected}, but is {text:?}")))
    }

    pub fn count(self, given: Option<usize>, most: usize) -> Result<Option<usize>> {
        match self.read(given, "a whole number", |n| n.parse().ok())? {
            Some(n) if n == 0 || n > most => Err(self.bad(format_args!("must be from 1 to {most}, but is {n}"))),
            count => Ok(count),
        }
    }

    pub fn switch(self, given: Option<bool>) -> Result<Option<bool>> {
        self.read(given, "1, 0, true or false", |text| match text {
            "1" | "true" => Some(true),
            "0" | "false" => Some(false),
            _ => None,
        })
    }

    pub fn size<T: TryFrom<u64>>(self, given: Option<T>) -> Result<Option<T>> {
        let parse = |text: &str| parse_size::Config::new().with_binary().parse_size(text).ok()?.try_into().ok();
        self.read(given, "a size such as 256M or 2GiB", parse)
    }

    pub fn path(self, given: Option<PathBuf>) -> Option<PathBuf> {
        given.or_else(|| self.variable().map(PathBuf::from)).map(absolute)
    }

    /// In the environment, they are a list like `PATH`.
    pub fn paths(self, given: Option<Vec<PathBuf>>) -> Result<Option<Vec<PathBuf>>> {
        match given.or_else(|| self.variable().map(|list| std::env::split_paths(&list).collect())) {
            Some(paths) if paths.is_empty() => Err(self.bad("must have at least one path")),
            Some(paths) if paths.iter().any(|path| path.as_os_str().is_empty()) => Err(self.bad("has an empty path")),
            paths => Ok(paths.map(|paths| paths.into_iter().map(absolute).collect())),
        }
    }

    pub fn bad(self, problem: impl Display) -> Error {
        let name = if self.0.is_empty() { self.1.to_owned() } else { format!("`{}` ({})", self.0, self.1) };
        Error::new(ErrorKind::Setting, format!("the setting {name} {problem}"))
    }
}

/// So that `path` stays the same if the program changes its folder.
fn absolute(path: PathBuf) -> PathBuf {
    std::path::absolute(&path).unwrap_or(path)
}
