//! Bringing together the tapes of each folder.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::{Serialize, Serializer};

use super::names::write_folders;
use crate::base::Result;
use crate::codec::{Decoder, Taper, encode};
use crate::io::Output;
use crate::schedule::Task;
use crate::shuffle::sort_buckets;
use crate::store::{Scratch, Window, Writer};

const MOST_BUCKETS: usize = 1024;

/// The first folders get a bucket each. The tapes of all others share the last, after their folders' names, and are sorted.
pub(super) struct ByFolder {
    writer: Writer,
    last_bucket: usize,
    /// The name of each bucket's folder, and the bucket by that name.
    folders: Vec<String>,
    by_name: HashMap<String, usize>,
    /// The bucket by the tapes of a row's values, which spares naming its folder.
    by_values: HashMap<Vec<u8>, usize>,
    values: Vec<u8>,
    name: String,
    /// The columns whose values are not text.
    pub typed_columns: BTreeSet<String>,
}

impl ByFolder {
    pub fn new(scratch: &Scratch) -> Self {
        let last_bucket = (4 * scratch.shares().buckets).min(MOST_BUCKETS);
        let (folders, by_name, by_values, values, name, typed_columns) = Default::default();
        Self {
            writer: Writer::new(scratch, last_bucket + 1),
            last_bucket,
            folders,
            by_name,
            by_values,
            values,
            name,
            typed_columns,
        }
    }

    /// Adds the row that has just been taped.
    pub fn add(&mut self, taper: &Taper, output: &Output) -> Result<()> {
        if taper.play(taper.tape()).has_no_fields() {
            return Err(output.error("every field of a row names a folder, so its file would have no columns"));
        }
        taper.write_taken(&mut self.values);
        let bucket = match self.by_values.get(&self.values) {
            Some(&bucket) => bucket,
            None => self.find_bucket(taper).map_err(|problem| output.error(problem))?,
        };
        self.writer.push(bucket, |row| {
            if bucket == self.last_bucket {
                encode(&self.name, row)?;
            }
            encode(&Bytes(taper.tape()), row)
        })
    }

    /// Different values may have one name, as `1u8` and `1i8` in an untagged enum do.
    fn find_bucket(&mut self, taper: &Taper) -> Result<usize, String> {
        write_folders(taper, &mut self.name, &mut self.typed_columns)?;
        if self.folders.len() < self.last_bucket && !self.by_name.contains_key(&self.name) {
            self.by_name.insert(self.name.clone(), self.folders.len());
            self.folders.push(self.name.clone());
        }
        let Some(&bucket) = self.by_name.get(&self.name) else { return Ok(self.last_bucket) };
        self.by_values.insert(self.values.clone(), bucket);
        Ok(bucket)
    }

    /// Calls `visit` with each folder and tape. A folder's tapes come together, in the order in which they were added.
    pub fn each(self, task: &Task, visit: &mut dyn FnMut(&str, &[u8]) -> Result<()>) -> Result<()> {
        let (blocks, mut window) = (self.writer.finish()?, Window::default());
        let mut visit_rows = |folder: Option<&str>, rows: &[u8]| {
            let mut rows = Decoder::new(rows);
            while !rows.is_empty() {
                visit(folder.map_or_else(|| rows.read(), Ok)?, rows.read()?)?;
            }
            task.poll()
        };
        for (bucket, folder) in self.folders.iter().enumerate() {
            blocks.bucket(bucket).read(&mut window, &mut |rows| visit_rows(Some(folder), rows))?;
        }
        sort_buckets::<String>(task, &[blocks.bucket(self.last_bucket)], &mut |rows| visit_rows(None, rows))
    }
}

struct Bytes<'b>(&'b [u8]);

impl Serialize for Bytes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}
