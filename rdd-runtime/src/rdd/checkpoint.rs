//! Rows that outlive a restart of the cluster.
//!
//! A checkpoint is a folder with a file of parcels for each partition, and a manifest that is written
//! last. Only the launch and the command that wrote it read it, since nothing tells whether closures have
//! changed.

use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::stored::read_partition;
use crate::cluster::{Packer, Spread, Unpacker};
use crate::error::Site;
use crate::plan::{Barrier, Plan, Purpose};
use crate::schedule::{Job, Outline, Task};
use crate::store::{Anchor, Blocks, Window, Writer};
use crate::{Data, Error, ErrorKind, Rdd, Result};

const MANIFEST: &str = "manifest";

impl<T: Data> Rdd<'_, T> {
    /// The same rows, which the first action stores, so that a restarted job need not compute them.
    ///
    /// On a cluster whose launch has a name, as under `rdd-launch`, they are written below `dir`,
    /// which all processes must share. When the launch is restarted, they are read from there instead.
    /// No other launch reads them, so remove `dir` afterwards. Elsewhere, no restart can follow: the
    /// rows are only stored as a shuffle's are, and nothing is written to `dir`.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// let costly = cx.range(0..4).map(|n| n * n).checkpoint(dir.join("checkpoints"));
    /// assert_eq!(costly.sum()?, 14);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn checkpoint(&self, dir: impl AsRef<Path>) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let (site, parent) = (Site::caller("checkpoint"), self.clone());
        let launch = self.context().0.cluster.and_then(|cluster| cluster.launch.as_ref());
        let (folder, number) = (launch.map(|launch| dir.as_ref().join(launch)), MADE.fetch_add(1, Relaxed));

        let stored = Barrier::partitioned(Purpose::Store, vec![self.plan.clone()], move |job, layout| {
            let Some(folder) = &folder else { return Spread::of_partitions(job, parent.store(job, site)?) };
            let manifest = format!("{site}, {} partitions of {}\n", layout.partitions, std::any::type_name::<T>());
            // A launch may be a script that runs the program on several inputs.
            let hasher = foldhash::quality::FixedState::default();
            let command = job.once(|| Ok(hasher.hash_one(Vec::from_iter(std::env::args_os()))))?;
            let folder = Folder(folder.join(format!("{command:016x}-{number}")));
            restore_or_write(job, Outline::new(site, layout.partitions), &folder, &manifest, &|| {
                parent.store(job, site)
            })
        });
        let plan = Plan::new(self.context(), &[site], &[], |inputs| Ok(inputs[0].clone())).behind(&stored);
        Rdd::new(plan, move |_, partition, out| {
            read_partition(stored.get(), partition, |row, size| out.add_sized(row, size))
        })
    }
}

fn restore_or_write(
    job: &Job,
    outline: Outline,
    folder: &Folder,
    manifest: &str,
    compute: &dyn Fn() -> Result<Vec<Option<Blocks>>>,
) -> Result<Spread> {
    let is_whole =
        job.once(|| match fs::read_to_string(folder.0.join(MANIFEST)) {
            Ok(found) if found == manifest => Ok(true),
            Ok(_) => Err(folder
                .error(io::Error::other("it is of another plan; make checkpoints in the same order in every run"))),
            Err(_) => fs::create_dir_all(&folder.0).map(|()| false).map_err(|error| folder.error(error)),
        })?;
    if is_whole {
        return Spread::of_partitions(job, job.stage(outline, &|task, partition| folder.read(task, partition))?);
    }
    let parts = compute()?;
    job.stage(outline, &|task, partition| {
        parts[partition].iter().try_for_each(|blocks| folder.write(task, partition, blocks))
    })?;
    job.agree()?;
    job.once(|| folder.commit(manifest).map_err(|error| folder.error(error)))?;
    Spread::of_partitions(job, parts)
}

struct Folder(PathBuf);

impl Folder {
    /// Each parcel follows its length and whether it is the last, so a cut file is noticed.
    fn write(&self, task: &Task, partition: usize, blocks: &Blocks) -> Result<()> {
        let mut file =
            BufWriter::new(File::create(self.0.join(partition.to_string())).map_err(|error| self.error(error))?);
        let mut post = |parcel: Vec<u8>, is_last: bool| {
            task.poll()?;
            let header = ((parcel.len() as u64) << 1 | u64::from(is_last)).to_le_bytes();
            file.write_all(&header).and_then(|()| file.write_all(&parcel)).map_err(|error| self.error(error))
        };
        let mut packer = Packer::new(&mut post);
        blocks
            .bucket(0)
            .read(&mut Window::default(), &mut |rows| packer.add_rows([0, 0], rows, blocks.anchor.is_some()))?;
        packer.finish()?;
        file.flush().and_then(|()| file.get_ref().sync_all()).map_err(|error| self.error(error))
    }

    fn read(&self, task: &Task, partition: usize) -> Result<Blocks> {
        let mut file =
            BufReader::new(File::open(self.0.join(partition.to_string())).map_err(|error| self.error(error))?);
        let (mut writer, mut unpacker, mut parcel) =
            (Writer::new(&task.scratch, 1), Unpacker::new(&task.scratch), Vec::new());
        loop {
            task.poll()?;
            let is_last = read_parcel(&mut file, &mut parcel).map_err(|error| self.error(error))?;
            unpacker.unpack(&parcel, &mut |_, rows| writer.push_raw(0, &[rows]))?;
            if is_last {
                return Ok(Blocks { anchor: Anchor::new(Vec::new(), unpacker.finish()), ..writer.finish()? });
            }
        }
    }

    fn commit(&self, manifest: &str) -> io::Result<()> {
        let mut aside = tempfile::NamedTempFile::new_in(&self.0)?;
        aside.write_all(manifest.as_bytes()).and_then(|()| aside.as_file().sync_all())?;
        Ok(aside.persist(self.0.join(MANIFEST)).map(drop)?)
    }

    fn error(&self, cause: io::Error) -> Error {
        Error::new(ErrorKind::Output, format!("cannot use the checkpoint in {}: {cause}", self.0.display()))
    }
}

fn read_parcel(file: &mut impl Read, parcel: &mut Vec<u8>) -> io::Result<bool> {
    let mut header = [0; 8];
    file.read_exact(&mut header)?;
    let (len, is_last) = (u64::from_le_bytes(header) >> 1, header[0] & 1 == 1);
    parcel.clear();
    if (file.take(len).read_to_end(parcel)? as u64) < len {
        Err(io::ErrorKind::UnexpectedEof.into())
    } else {
        Ok(is_last)
    }
}
