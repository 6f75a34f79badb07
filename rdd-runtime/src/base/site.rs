//! The places that errors, plans and reports name.

use std::ffi::OsString;
use std::fmt;
use std::panic::Location;

use serde::{Deserialize, Serialize};

/// An operator, and where the program calls it.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Site {
    pub(crate) operator: &'static str,
    pub(crate) file: &'static str,
    pub(crate) line: u32,
}

impl Site {
    /// The operator of this name at this line.
    pub const fn new(operator: &'static str, file: &'static str, line: u32) -> Self {
        Self { operator, file, line }
    }

    #[track_caller]
    pub(crate) fn caller(operator: &'static str) -> Self {
        let caller = Location::caller();
        Self::new(operator, caller.file(), caller.line())
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.operator)?;
        if self.file.is_empty() { Ok(()) } else { write!(f, " at {}:{}", self.file, self.line) }
    }
}

/// A line of an input file, counted from 1.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// Not a `PathBuf`, which serde refuses unless it is UTF-8.
    pub path: OsString,
    pub line: u64,
}
