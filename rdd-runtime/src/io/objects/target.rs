//! What a save finds at its URL, and which objects of that it may replace.

use std::collections::HashSet;
use std::io;

use super::commit::COMMITTING;
use super::lease::HIDDEN_PREFIX;
use crate::io::Output;
use crate::io::output::{EXISTS, IS_PARTITIONED, SUCCESS, is_of_a_save, made_by_no_save};
use crate::io::staging::{NewFolders, not_partitioned_by, values_of};
use crate::schedule::Waiter;
use crate::storage::objects::{Place, run};

#[derive(Default)]
pub(super) struct Found {
    pub exists: bool,
    pub has_success: bool,
    /// The keys that the save replaces.
    pub old: Vec<String>,
}

/// Fails if the target must not be replaced by objects with the `new` keys.
pub(super) fn find_target(output: &Output, target: &Place, new: &[String], waiter: &Waiter) -> io::Result<Found> {
    let refuse = |why: &str| Err(io::Error::other(if output.replaces_anything() { why } else { EXISTS }));
    let mut found = Found::default();
    match run(target.clone().head())? {
        Some(_) if output.is_file() && output.replaces_anything() => found.exists = true,
        Some(object) if output.is_file() || object.len > 0 => {
            return refuse("it is not a folder, so it is not replaced");
        }
        _ => {}
    }
    let start = target.prefix().len();
    let new_folders = NewFolders::new(new.iter().map(|key| values_of(&key[start..])), &output.typed_columns);
    let new = HashSet::<_>::from_iter(new);
    target.each_below("", waiter, |object| {
        let path = &object.key[start..];
        if path.starts_with(HIDDEN_PREFIX) || path == COMMITTING {
            return Ok(());
        }
        if output.is_file() || !output.replaces_anything() {
            return refuse("it is not a plain file, so it is not replaced").map(drop);
        }
        if new.contains(&object.key) {
            return Err(io::Error::other("another save has written to it meanwhile; run this one again"));
        }
        found.exists = true;
        if path == SUCCESS {
            found.has_success = true;
        } else if !output.replaces_partitions()
            || is_in_partition(output, target, path)? && new_folders.has(&values_of(path))?
        {
            check_made_by_save(output, target, path)?;
            found.old.push(object.key);
        }
        Ok(())
    })?;
    Ok(found)
}

fn check_made_by_save(output: &Output, target: &Place, path: &str) -> io::Result<()> {
    let mut names = path.rsplit('/');
    if !names.next().is_some_and(is_of_a_save) || !names.all(|name| name.contains('=')) {
        return Err(made_by_no_save(&target.split().1, &path));
    }
    if path.contains('/') && output.folder_columns.is_empty() { Err(io::Error::other(IS_PARTITIONED)) } else { Ok(()) }
}

/// Whether `path` is in a folder for each column. Fails if it is not, unless it is hidden.
fn is_in_partition(output: &Output, target: &Place, path: &str) -> io::Result<bool> {
    let mut rest = path;
    for column in &output.folder_columns {
        match rest.split_once('/') {
            Some((name, below)) if values_of(name).first().is_some_and(|(own, _)| own == column) => rest = below,
            folder if rest.starts_with('.') || folder.is_none() && rest.starts_with('_') => return Ok(false),
            _ => return Err(not_partitioned_by(column, target, &path)),
        }
    }
    Ok(true)
}
