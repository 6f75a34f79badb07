//! Which rows `.within` keeps of one file, and which folders have none.

use std::ffi::OsStr;
use std::hash::{Hash, Hasher};
use std::ops::{Bound, RangeBounds};

use serde::de::Error as _;

use super::fields::{is_heading_of, match_columns};
use super::folders::{FolderValue, split_name};
use super::input::InputFile;
use super::limits::{Limit, Limits, Place};
use super::values::Fault;
use crate::base::Result;

/// One call of `.within`.
#[derive(Clone)]
pub(crate) struct Within {
    pub(super) column: String,
    pub(super) limits: Limits,
    /// Such as `year in 2020..2024`.
    pub description: String,
}

impl Hash for Within {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.description.hash(state);
    }
}

/// A range whose column a file may have.
#[derive(Clone, Copy)]
pub(super) struct Test<'w> {
    pub within: &'w Within,
    /// Whether the file's folder for that column is inside the range, if it has one.
    pub folder_is_inside: Option<bool>,
    /// That folder has the column's very name, so the folders beside it may have been passed over.
    pub must_agree: bool,
}

impl Within {
    pub fn new<L: Limit>(column: &str, range: impl RangeBounds<L>) -> Self {
        let (start, end) = (range.start_bound(), range.end_bound());
        let show = |bound: Bound<&L>, included: &str, excluded: &str| match bound {
            Bound::Included(bound) => format!("{included}{bound:?}"),
            Bound::Excluded(bound) => format!("{excluded}{bound:?}"),
            Bound::Unbounded => String::new(),
        };
        let description = format!("{column} in {}..{}", show(start, "", "over "), show(end, "=", ""));
        Self { column: column.to_owned(), limits: L::limits(start, end), description }
    }

    fn has_value(&self, value: Option<&str>) -> Result<bool, Fault> {
        self.limits.place(FolderValue(value)).map(|place| place == Place::Inside)
    }

    /// A name that cannot be compared rules nothing out, and its files will say what is wrong with it. Nor does one like
    /// `_id=7` for the column `id`, which its files may have.
    pub(super) fn rules_out_folder(&self, name: &OsStr) -> bool {
        split_name(name)
            .is_some_and(|(key, value)| key == self.column && matches!(self.has_value(value.as_deref()), Ok(false)))
    }

    pub(super) fn for_file(&self, file: &InputFile) -> Result<Test<'_>> {
        let folders = || file.path.iter().rev().skip(1).filter_map(split_name);
        let exact = folders().find(|(key, _)| *key == self.column);
        let must_agree = exact.is_some();
        let folder = exact.or_else(|| folders().find(|(key, _)| is_heading_of(key, &self.column)));
        let folder_is_inside = folder.map(|(_, value)| self.has_value(value.as_deref())).transpose();
        let in_folder = |fault| file.error(format!("in the folder for `{}`: {fault}", self.column));
        Ok(Test { within: self, folder_is_inside: folder_is_inside.map_err(in_folder)?, must_agree })
    }
}

impl Test<'_> {
    /// Whether to keep a row whose own value has been found at `place`.
    #[inline(always)]
    pub fn keeps(self, place: Result<Place, Fault>) -> Result<bool, Fault> {
        match place.map(|place| place == Place::Inside) {
            Ok(is_inside) if !self.must_agree || self.folder_is_inside == Some(is_inside) => Ok(is_inside),
            other => Err(self.fault(other.err())),
        }
    }

    #[cold]
    fn fault(self, unreadable: Option<Fault>) -> Fault {
        let Within { column, description, .. } = self.within;
        match unreadable {
            Some(fault) => Fault::custom(format_args!("for `.within`, with {description}: {fault}")),
            None => Fault::custom(format_args!(
                "its `{column}` and that of its folder disagree about {description}, so folders cannot be passed \
                 over; use `filter`"
            )),
        }
    }
}

/// The tests for the rows of a file that has `headings`, each after its column. `None` if no row can pass.
pub(super) fn tests_of<'w>(
    ranges: &'w [Within],
    file: &InputFile,
    headings: &[String],
) -> Result<Option<Vec<(usize, Test<'w>)>>> {
    let mut tests = Vec::new();
    for within in ranges {
        let (test, name) = (within.for_file(file)?, within.column.as_str());
        let columns = match_columns(headings, &[name]).map_err(|problem| file.error(problem))?;
        match (columns.first(), test.folder_is_inside) {
            (Some(&(column, _)), _) => tests.push((column, test)),
            (None, Some(true)) => {}
            (None, Some(false)) => return Ok(None),
            (None, None) => {
                let problem =
                    format!("`.within` needs a column or a folder for `{name}`, and it has only {headings:?}");
                return Err(file.error(problem));
            }
        }
    }
    Ok(Some(tests))
}
