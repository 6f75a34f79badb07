//! Committing a save whose tasks have each written several files.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fmt::{Debug, Display};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::claim::{NEW, OLD_FOLDERS};
use super::local::OnDisk;
use super::rename::{rename_new, swap};
use super::spelling::{FolderValue, NewFolders};
use crate::io::Output;
use crate::io::folders::split_name;
use crate::io::output::{SUCCESS, check_made_by_save};
use crate::storage::files::if_found;

impl OnDisk {
    pub(super) fn remove_files_of(&self, partition: usize) -> io::Result<()> {
        let prefix = format!("{partition:05}-");
        // Other tasks make files meanwhile, but remove only their own.
        let entries = WalkDir::new(self.folder.join(NEW)).into_iter().filter_map(Result::ok);
        let mut own = entries.filter(|entry| entry.file_type().is_file() && starts_with(entry.file_name(), &prefix));
        own.try_for_each(|file| fs::remove_file(file.path()))
    }

    pub(super) fn commit_table(&self, output: &Output) -> io::Result<()> {
        let new = self.folder.join(NEW);
        self.name_files(&new).and(self.syncer.wait())?;
        if output.replaces_partitions() && output.check_target()? {
            return self.replace_partitions(output, &new);
        }
        File::create(new.join(SUCCESS))?;
        self.syncer.sync_folder(&new)?;
        self.put_in_place(output, &new).and_then(|()| self.sync_parents())
    }

    /// Gives the files in and below `folder` their names. Returns whether there are any.
    fn name_files(&self, folder: &Path) -> io::Result<bool> {
        let mut has_files = false;
        for entry in fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()? {
            let path = entry.path();
            if !entry.file_type()?.is_dir() {
                let numbers = path.file_stem().unwrap_or_default().display();
                fs::rename(&path, folder.join(format!("part-{numbers}{}", self.suffix)))?;
            } else if !self.name_files(&path)? {
                fs::remove_dir(&path)?;
                continue;
            }
            has_files = true;
        }
        self.syncer.sync_folder_later(folder).map(|()| has_files)
    }

    /// Nothing is moved until every folder that would be replaced has been checked, and a move that fails undoes the others.
    fn replace_partitions(&self, output: &Output, new: &Path) -> io::Result<()> {
        let (target, mut moves) = (&output.path, Vec::new());
        plan_moves((new, target), &output.folder_columns, &output.typed_columns, &mut moves)?;
        // Without its marker, a table shows that it may be half old and half new.
        let had_success = if_found(fs::remove_file(target.join(SUCCESS)))?.is_some();
        let mark_as_whole = || File::create(target.join(SUCCESS)).and_then(|_| self.syncer.sync_folder(target));

        let mut moved = 0;
        let mut move_all = || {
            self.syncer.sync_folder(target)?;
            moves.iter().try_for_each(|(new, old)| self.exchange(new, old, target).map(|()| moved += 1))?;
            let parents = BTreeSet::from_iter(moves.iter().filter_map(|(_, old)| old.parent()));
            parents.into_iter().try_for_each(|parent| self.syncer.sync_folder(parent))
        };
        let Err(error) = move_all() else { return mark_as_whole() };
        let undone = moves[..moved].iter().try_for_each(|(new, old)| self.exchange(new, old, target));
        if undone.is_ok() && had_success {
            _ = mark_as_whole();
        }
        Err(error)
    }

    /// Has a folder of the save and one of the `table` change places. Either may be missing.
    fn exchange(&self, own: &Path, in_table: &Path, table: &Path) -> io::Result<()> {
        match (own.exists(), in_table.exists()) {
            (true, true) => {
                fs::set_permissions(own, in_table.metadata()?.permissions())?;
                swap(
                    own,
                    in_table,
                    &self.folder.join(OLD_FOLDERS).join(in_table.strip_prefix(table).unwrap_or(in_table)),
                )
            }
            (true, false) => rename_new(own, in_table),
            (false, _) => rename_new(in_table, own),
        }
    }
}

/// Pairs each folder in `new` with its place in `old`. `columns` are those of this level and the ones below.
fn plan_moves(
    (new, old): (&Path, &Path),
    columns: &[String],
    typed: &BTreeSet<String>,
    moves: &mut Vec<(PathBuf, PathBuf)>,
) -> io::Result<()> {
    let (own, existing) = (folders_by_value(new, &columns[0])?, folders_by_value(old, &columns[0])?);
    let spellings = NewFolders::new(own.keys().map(|value| vec![value.clone()]), typed);
    existing.keys().try_for_each(|value| spellings.has(std::slice::from_ref(value)).map(drop))?;
    for (value, name) in own {
        let new = new.join(&name);
        match existing.get(&value).map(|name| old.join(name)) {
            Some(old) if columns.len() > 1 => plan_moves((&new, &old), &columns[1..], typed, moves)?,
            Some(old) => check_made_by_save(&old, false).map(|()| moves.push((new, old)))?,
            None => moves.push((new, old.join(name))),
        }
    }
    Ok(())
}

/// The names in one level of a table, which must be that of `column`.
pub(in crate::io) fn folders_by_value(level: &Path, column: &str) -> io::Result<HashMap<FolderValue, OsString>> {
    let mut names = HashMap::new();
    for entry in fs::read_dir(level)? {
        let (name, kind) = entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?)))?;
        if let Some(value) = split_name(&name).filter(|(own, _)| kind.is_dir() && own == column) {
            if let Some(other) = names.insert(value, name.clone()) {
                return Err(io::Error::other(format!(
                    "{} holds both {other:?} and {name:?}, which are one value",
                    level.display()
                )));
            }
        } else if !starts_with(&name, ".") && (!starts_with(&name, "_") || kind.is_dir()) {
            return Err(not_partitioned_by(column, &level.display(), &name));
        }
    }
    Ok(names)
}

pub(in crate::io) fn not_partitioned_by(column: &str, folder: &dyn Display, name: &dyn Debug) -> io::Error {
    io::Error::other(format!("{folder} holds {name:?}, so it is not partitioned by `{column}` alone"))
}

fn starts_with(name: &OsStr, prefix: &str) -> bool {
    name.as_encoded_bytes().starts_with(prefix.as_bytes())
}
