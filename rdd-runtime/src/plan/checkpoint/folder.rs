//! A checkpoint in its folder: a file of parcels for each partition, and a manifest that is written last.

use std::collections::BTreeMap;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::{Error, ErrorKind, Result};
use crate::codec::export_schemas;
use crate::schedule::Task;
use crate::storage::{files, shown};
use crate::store::{Anchor, Blocks, ParcelReader, ParcelWriter, Window, Writer};

const MANIFEST: &str = "manifest";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// What computing the rows added to each counter.
    pub counted: BTreeMap<String, u64>,
    /// The target of the first save that ran after the rows were asked for.
    pub first_save: Option<std::ffi::OsString>,
}

#[derive(Clone)]
pub(super) struct CheckpointFolder(pub PathBuf);

impl CheckpointFolder {
    /// Each parcel follows its length and whether it is the last, so a cut file is noticed.
    pub fn write(&self, task: &Task, partition: usize, blocks: &Blocks) -> Result<()> {
        let file = files::create(&self.0.join(partition.to_string()), task);
        let mut file = BufWriter::new(file.map_err(|error| self.error(error))?);
        let mut post = |parcel: Vec<u8>, is_last: bool| {
            task.poll()?;
            let header = ((parcel.len() as u64) << 1 | u64::from(is_last)).to_le_bytes();
            file.write_all(&header).and_then(|()| file.write_all(&parcel)).map_err(|error| self.error(error))
        };
        let (mut packer, mut schemas) = (ParcelWriter::new(&mut post), Vec::new());
        export_schemas(0, &mut schemas)?;
        packer.add_schemas(&schemas)?;
        blocks
            .bucket(0)
            .read(&mut Window::default(), &mut |rows| packer.add_rows([0, 0], rows, blocks.anchor.is_some()))?;
        packer.finish()?;
        file.into_inner()
            .map_err(io::IntoInnerError::into_error)
            .and_then(|file| file.finish())
            .map_err(|error| self.error(error))
    }

    pub fn read(&self, task: &Task, partition: usize) -> Result<Blocks> {
        let file = files::open(&self.0.join(partition.to_string()), task);
        let mut file = BufReader::new(file.map_err(|error| self.error(error))?);
        let (mut writer, mut unpacker, mut parcel) =
            (Writer::new(&task.scratch, 1), ParcelReader::new(&task.scratch), Vec::new());
        loop {
            task.poll()?;
            let is_last = read_parcel(&mut file, &mut parcel).map_err(|error| self.error(error))?;
            unpacker.unpack(&parcel, &mut |_, rows| writer.push_raw(0, &[rows]))?;
            if is_last {
                return Ok(Blocks { anchor: Anchor::new(Vec::new(), unpacker.finish()), ..writer.finish()? });
            }
        }
    }

    /// Returns `None` unless the checkpoint is whole.
    pub fn manifest(&self) -> Option<Manifest> {
        serde_json::from_slice(&files::read(&self.0.join(MANIFEST)).ok()??).ok()
    }

    pub fn commit(&self, manifest: &Manifest) -> Result<()> {
        let commit = || files::replace(&self.0.join(MANIFEST), serde_json::to_vec(manifest)?);
        commit().map_err(|error| self.error(error))
    }

    /// Makes the folder, with nothing in it.
    pub fn start_afresh(&self) -> Result<()> {
        self.discard()?;
        files::make_folder(&self.0).map_err(|error| self.error(error))
    }

    /// Removes the folder. The manifest goes first, so that what a kill leaves is not taken for whole.
    pub fn discard(&self) -> Result<()> {
        files::remove(&self.0.join(MANIFEST)).and_then(|()| files::remove_folder(&self.0)).map_err(|e| self.error(e))
    }

    pub fn error(&self, cause: io::Error) -> Error {
        Error::because(
            ErrorKind::Output,
            &format_args!("cannot use the checkpoint in {}", shown(&self.0)),
            cause.into(),
        )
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
