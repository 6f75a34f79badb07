//! Objects as whole files.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;

use super::{Depth, OpenObject, Place, Uploads, run, spawn};
use crate::schedule::{Task, Waiter};
use crate::storage::files::NewFile;

/// The object appears when it is finished. Until then its upload is recorded beside it.
pub(in crate::storage) fn create(place: Place, task: &Task) -> io::Result<Box<dyn NewFile>> {
    let (uploads, waiter) = (Uploads::new(place.split().0, task.scratch.shares(), 1)?, task.waiter());
    Ok(Box::new(NewObject { writer: Some(uploads.create(place.clone(), &waiter)), place, uploads, waiter }))
}

pub(in crate::storage) fn open(place: Place, task: &Task) -> io::Result<Box<dyn Read>> {
    let found = spawn(place.clone().head()).wait(&task.waiter())?.ok_or(ErrorKind::NotFound)?;
    let object = OpenObject::new((place, found.len, found.tag), &task.scratch.store, task.waiter(), []);
    Ok(Box::new(object.read(0..u64::MAX)))
}

/// Whether there is an object at `place`, or one below it that is not hidden.
pub(in crate::storage) fn exists(place: &Place) -> io::Result<bool> {
    let page = run(place.clone().list(String::new(), Depth::OneLevel, None))?;
    let mut keys = page.objects.iter().map(|object| &object.key).chain(&page.folders);
    Ok(keys.any(|key| !key[place.prefix().len()..].starts_with('.')) || run(place.clone().head())?.is_some())
}

struct NewObject {
    place: Place,
    uploads: Arc<Uploads>,
    waiter: Waiter,
    writer: Option<Box<dyn NewFile>>,
}

impl Write for NewObject {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.as_mut().map_or(Ok(0), |writer| writer.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for NewObject {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.writer.take().map_or(Ok(()), NewFile::finish)?;
        for upload in self.uploads.wait_until_sent(&self.waiter)? {
            run(upload.complete(&self.place))?;
        }
        self.uploads.forget()
    }
}

impl Drop for NewObject {
    fn drop(&mut self) {
        // What cannot be aborted now is aborted when its folder is removed.
        _ = self.uploads.abort();
    }
}
