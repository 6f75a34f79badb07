//! Saves whose tasks write several files: into folders like `year=2024`, or of a limited size.
//!
//! A task [tapes](crate::codec::Taper) each row without the fields that name its folder, and keeps the tapes in the
//! store, [by folder](by_folder). At its end it writes one file at a time. So neither memory nor open files limit the
//! number of folders.

mod by_folder;
mod names;

use std::collections::BTreeSet;

use serde::Serialize;

use self::by_folder::ByFolder;
use super::Staging;
use crate::base::Result;
use crate::codec::{Played, Taper};
use crate::schedule::Task;

/// A format that can be written from tapes.
pub trait TableFormat {
    type File;

    /// Is shown a task's first row, whose type a tape does not have.
    fn learn_types(&mut self, _first_row: &impl Serialize, _staging: &Staging) -> Result<()> {
        Ok(())
    }

    /// Starts the file that is `staging`'s part `index`.
    fn create(&self, staging: &Staging, index: usize) -> Result<Self::File>;

    /// Returns false, and adds nothing, if the file has rows and would grow past `most_bytes`.
    fn add(file: &mut Self::File, row: Played<'_>, most_bytes: u64) -> Result<bool>;

    /// Returns what [`check_alike`](Self::check_alike) compares.
    fn finish(file: Self::File) -> Result<Option<Vec<u8>>>;

    /// Fails unless two files have the same columns.
    fn check_alike(first: &[u8], other: &[u8], staging: &Staging) -> Result<()>;
}

/// The rows of one task.
pub struct TableWriter<F: TableFormat> {
    taper: Taper,
    /// Without folders, rows go straight to their files.
    by_folder: Option<ByFolder>,
    files: Files<F>,
    has_rows: bool,
}

impl<F: TableFormat> TableWriter<F> {
    pub(crate) fn new(task: &Task, staging: &Staging, partition: usize, format: F) -> Self {
        let columns = &staging.output.folder_columns;
        let by_folder = (!columns.is_empty()).then(|| ByFolder::new(&task.scratch));
        let files = Files { format, staging: staging.clone(), partition, open: None, columns: None };
        Self { taper: Taper::new(columns), by_folder, files, has_rows: false }
    }

    #[inline(never)]
    pub(crate) fn add(&mut self, row: &impl Serialize) -> Result<()> {
        let Files { format, staging, .. } = &mut self.files;
        if !std::mem::replace(&mut self.has_rows, true) {
            format.learn_types(row, staging)?;
        }
        self.taper.record(row).map_err(|error| staging.output.error(error))?;
        self.add_taped()
    }

    fn add_taped(&mut self) -> Result<()> {
        let Self { taper, by_folder, files, .. } = self;
        match by_folder {
            Some(by_folder) => by_folder.add(taper, &files.staging.output),
            None => files.add("", taper.play(taper.tape())),
        }
    }

    /// Returns what describes the files' columns, unless there are no files, and the folders' columns that are not text.
    pub(crate) fn finish(mut self, task: &Task) -> Result<(Option<Vec<u8>>, BTreeSet<String>)> {
        let mut typed_columns = BTreeSet::new();
        if let Some(mut by_folder) = self.by_folder {
            typed_columns.append(&mut by_folder.typed_columns);
            by_folder.each(task, &mut |folder, tape| self.files.add(folder, self.taper.play(tape)))?;
        }
        self.files.close().map(|()| (self.files.columns, typed_columns))
    }

    /// Takes what the tasks have returned.
    pub(crate) fn commit(staging: &Staging, columns: &[Option<Vec<u8>>], typed: Vec<BTreeSet<String>>) -> Result<()> {
        let mut known = columns.iter().flatten();
        let first = known.next().map_or(&[][..], Vec::as_slice);
        known.try_for_each(|other| F::check_alike(first, other, staging))?;
        let mut staging = staging.clone();
        staging.output.typed_columns.extend(typed.into_iter().flatten());
        staging.commit(None)
    }
}

/// A task's files, which are written one after another.
struct Files<F: TableFormat> {
    format: F,
    staging: Staging,
    partition: usize,
    open: Option<OpenFile<F::File>>,
    /// Those of the first file.
    columns: Option<Vec<u8>>,
}

struct OpenFile<File> {
    folder: String,
    /// How many files the task has written to the folder before.
    index: usize,
    file: File,
}

impl<F: TableFormat> Files<F> {
    /// The rows of a folder must come together.
    fn add(&mut self, folder: &str, row: Played<'_>) -> Result<()> {
        let (mut index, most_bytes) = (0, self.staging.output.max_file_bytes.unwrap_or(u64::MAX));
        if let Some(open) = self.open.as_mut().filter(|open| open.folder == folder) {
            if F::add(&mut open.file, row, most_bytes)? {
                return Ok(());
            }
            index = open.index + 1;
        }
        self.close()?;
        let file = self.format.create(&self.staging.in_folder(folder, self.partition), index)?;
        let open = self.open.insert(OpenFile { folder: folder.to_owned(), index, file });
        F::add(&mut open.file, row, most_bytes).map(drop)
    }

    fn close(&mut self) -> Result<()> {
        let Some(columns) = self.open.take().map_or(Ok(None), |open| F::finish(open.file))? else { return Ok(()) };
        match &self.columns {
            Some(first) if *first != columns => F::check_alike(first, &columns, &self.staging)?,
            _ => self.columns = Some(columns),
        }
        Ok(())
    }
}
