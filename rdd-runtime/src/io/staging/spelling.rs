//! Telling when two folders' names stand for the same value.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;

/// The column and the value of a folder like `year=2024`. Tools differ in what they escape.
pub(in crate::io) type FolderValue = (String, Option<String>);

/// The values of the folders in `path`, up to its first name that is not like `year=2024`.
#[cfg(feature = "object-store")]
pub(in crate::io) fn values_of(path: &str) -> Vec<FolderValue> {
    path.split('/').map_while(|name| crate::io::folders::split_name(name.as_ref())).collect()
}

/// The folders that a save has rows for.
///
/// To a number or a time, `month=03` is `month=3`. A save that added one beside the other would replace nothing.
pub(in crate::io) struct NewFolders<'n> {
    /// The columns whose values are not text.
    typed: &'n BTreeSet<String>,
    /// The folders and those above them, as they are spelt and by their plainest spelling.
    spelt: HashSet<Vec<FolderValue>>,
    plainest: HashMap<Vec<FolderValue>, FolderValue>,
}

impl<'n> NewFolders<'n> {
    pub fn new(folders: impl Iterator<Item = Vec<FolderValue>>, typed: &'n BTreeSet<String>) -> Self {
        let mut new = Self { typed, spelt: HashSet::new(), plainest: HashMap::new() };
        for folder in folders {
            for (depth, value) in folder.iter().enumerate() {
                new.spelt.insert(folder[..=depth].to_vec());
                new.plainest.insert(new.in_plainest_spelling(&folder[..=depth]), value.clone());
            }
        }
        new
    }

    /// Whether the save replaces an existing folder. Fails if it has the same value in another spelling.
    pub fn has(&self, folder: &[FolderValue]) -> io::Result<bool> {
        let Some(depth) = (0..folder.len()).find(|&depth| !self.spelt.contains(&folder[..=depth])) else {
            return Ok(true);
        };
        match (self.plainest.get(&self.in_plainest_spelling(&folder[..=depth])), &folder[depth]) {
            (Some((_, Some(new))), (column, Some(old))) => Err(io::Error::other(format!(
                "it has a folder for `{column}` {old:?}, which this save would spell {new:?}; rename that folder, or make \
                 the field text in the table's spelling"
            ))),
            _ => Ok(false),
        }
    }

    fn in_plainest_spelling(&self, folder: &[FolderValue]) -> Vec<FolderValue> {
        let respell = |(column, value): &FolderValue| {
            (column.clone(), if self.typed.contains(column) { value.as_deref().map(plainest) } else { value.clone() })
        };
        folder.iter().map(respell).collect()
    }
}

/// A number, a `bool` or a time without needless zeros, letter case, or its way of saying UTC.
fn plainest(value: &str) -> String {
    let value = value.to_lowercase().replace(' ', "t");
    let value = ["z", "+00:00", "+0000", "+00"].iter().find_map(|utc| value.strip_suffix(utc)).unwrap_or(&value);
    let value = value.trim_start_matches('+');
    let (whole, fraction) = value.split_once('.').unwrap_or((value, ""));
    let parts = whole.split_inclusive(|character: char| !character.is_ascii_digit());
    String::from_iter(parts.map(|part| part.trim_start_matches('0')).chain([".", fraction.trim_end_matches('0')]))
}
