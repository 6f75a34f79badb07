//! Writing objects as multipart uploads, which no reader sees until they are completed.
//!
//! The client cannot list open uploads. So each is first written down in a *journal*, which is a folder of small objects.
//! Whoever [clears](clear_folder) that folder aborts them, even if their own process was killed.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bytesize::ByteSize;
use object_store::PutPayload;
use object_store::multipart::PartId;
use serde::{Deserialize, Serialize};
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

use super::{Place, each_at_once, run, spawn};
use crate::base::{lock, unique_name};
use crate::schedule::Waiter;
use crate::storage::files::{NewFile, if_found};
use crate::store::Shares;

/// The stores take no shorter part, unless it is the last, and no more parts.
const LEAST_PART_BYTES: usize = 5 << 20;
const MOST_PARTS: usize = 10_000;
const MOST_PART_BYTES: usize = 16 << 20;
/// What parts may take of the memory that the promise has beside the budget.
const SPARE_BYTES: usize = 16 << 20;
/// Memory is counted in units of about what a request takes beside its bytes.
const UNIT_BYTES: usize = 32 << 10;
const RECORD_ENDING: &str = ".upload";

/// The uploads of one process for one save.
pub(crate) struct Uploads {
    journal: Place,
    part_bytes: usize,
    /// The units of memory for parts that are on their way, and the number of those.
    room: Arc<Semaphore>,
    units: u32,
    all: Mutex<Vec<Arc<Upload>>>,
    failure: Mutex<Option<String>>,
}

struct Upload {
    place: Place,
    record: Place,
    id: OnceCell<String>,
    parts: Mutex<BTreeMap<usize, String>>,
    is_finished: AtomicBool,
}

/// An upload that has all its parts. Any process can complete it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SentUpload {
    pub key: String,
    id: String,
    parts: Vec<String>,
}

impl Uploads {
    /// For `writers` tasks at once. Fails if their parts cannot fit in memory.
    pub fn new(journal: Place, shares: &Shares, writers: usize) -> io::Result<Arc<Self>> {
        let per_task = shares.transfer + SPARE_BYTES / shares.slots;
        if per_task < LEAST_PART_BYTES {
            let (part, budget) =
                (ByteSize(LEAST_PART_BYTES as u64), ByteSize((4 * LEAST_PART_BYTES * shares.slots) as u64));
            let problem =
                format!("each thread uploads {part} at a time, so it needs a budget of {budget}, or fewer threads");
            return Err(io::Error::other(problem));
        }
        let part_bytes = (shares.transfer / 2).clamp(LEAST_PART_BYTES, MOST_PART_BYTES);
        let units = (writers * (per_task - part_bytes).min(shares.transfer) / UNIT_BYTES).max(1) as u32;
        let (room, (all, failure)) = (Arc::new(Semaphore::new(units as usize)), Default::default());
        Ok(Arc::new(Self { journal, part_bytes, room, units, all, failure }))
    }

    pub fn create(self: &Arc<Self>, place: Place, waiter: &Waiter) -> Box<dyn NewFile> {
        let (record, (id, parts, is_finished)) =
            (self.journal.join(&(unique_name() + RECORD_ENDING)), Default::default());
        let upload = Arc::new(Upload { place, record, id, parts, is_finished });
        lock(&self.all).push(upload.clone());
        Box::new(Writer { uploads: self.clone(), upload, waiter: waiter.clone(), part: Vec::new(), parts: 0 })
    }

    /// Keeps the uploads so far to some keys from being completed.
    pub fn abandon(&self, is_unwanted: impl Fn(&str) -> bool) {
        let all = lock(&self.all);
        all.iter()
            .filter(|upload| is_unwanted(&upload.place.key))
            .for_each(|upload| upload.is_finished.store(false, Relaxed));
    }

    /// Waits until all parts are sent. Returns the uploads that were finished, and aborts the others.
    pub fn wait_until_sent(&self, waiter: &Waiter) -> io::Result<Vec<SentUpload>> {
        drop(self.wait_for_room(self.units, waiter)?);
        self.check()?;
        let (finished, others): (Vec<_>, _) =
            lock(&self.all).iter().cloned().partition(|upload| upload.is_finished.load(Relaxed));
        abort(others)?;
        Ok(finished.iter().filter_map(|upload| upload.sent()).collect())
    }

    /// Aborts every upload that has not been completed, and removes this process's records.
    pub fn abort(&self) -> io::Result<()> {
        lock(&self.failure).get_or_insert_with(|| "the save has failed".to_owned());
        drop(self.wait_for_room(self.units, &Waiter::default())?);
        abort(std::mem::take(&mut lock(&self.all)))
    }

    /// Removes this process's records of uploads that have all been completed.
    pub(super) fn forget(&self) -> io::Result<()> {
        let records = std::mem::take(&mut *lock(&self.all)).iter().map(|upload| upload.record.key.clone()).collect();
        run(self.journal.clone().delete_all(records))
    }

    fn check(&self) -> io::Result<()> {
        lock(&self.failure).clone().map_or(Ok(()), |failure| Err(io::Error::other(failure)))
    }

    fn wait_for_room(&self, units: u32, waiter: &Waiter) -> io::Result<OwnedSemaphorePermit> {
        let room = self.room.clone();
        let wait =
            |_| spawn(async move { room.acquire_many_owned(units).await.map_err(io::Error::other) }).wait(waiter);
        self.room.clone().try_acquire_many_owned(units).or_else(wait)
    }

    async fn send(&self, upload: &Upload, index: usize, part: Vec<u8>) -> io::Result<()> {
        let place = &upload.place;
        let start = || async {
            self.check()?;
            place.request(|client, key| async move { client.create_multipart(&key).await }).await
        };
        let id = upload.id.get_or_try_init(start).await?;
        if index == 0 {
            upload.record.clone().put(serde_json::to_vec(&(&place.key, id))?).await?;
        }
        self.check()?;
        // The client completes an upload without parts in the way that each store needs.
        if !part.is_empty() {
            let part = &PutPayload::from(part);
            let sent = place
                .request(|client, key| async move { client.put_part(&key, id, index, part.clone()).await })
                .await?;
            lock(&upload.parts).insert(index, sent.content_id);
        }
        Ok(())
    }
}

impl Upload {
    fn sent(&self) -> Option<SentUpload> {
        let parts = lock(&self.parts).values().cloned().collect();
        Some(SentUpload { key: self.place.key.clone(), id: self.id.get()?.clone(), parts })
    }
}

impl SentUpload {
    /// Makes the object appear. `beside` is any place in its bucket.
    pub fn complete(self, beside: &Place) -> impl Future<Output = io::Result<()>> + use<> {
        let (place, parts) =
            (beside.with_key(self.key), self.parts.into_iter().map(|content_id| PartId { content_id }));
        async move {
            let (id, parts) = (&self.id, &Vec::from_iter(parts));
            place
                .request(|client, key| async move { client.complete_multipart(&key, id, parts.clone()).await })
                .await
                .map(drop)
        }
    }
}

struct Writer {
    uploads: Arc<Uploads>,
    upload: Arc<Upload>,
    waiter: Waiter,
    part: Vec<u8>,
    /// How many have been sent.
    parts: usize,
}

impl Writer {
    fn send_part(&mut self) -> io::Result<()> {
        let (uploads, upload, index) = (self.uploads.clone(), self.upload.clone(), self.parts);
        if index == MOST_PARTS {
            let most = ByteSize((MOST_PARTS * uploads.part_bytes) as u64);
            return Err(io::Error::other(format!(
                "a file would have over {most}; use more partitions, or `.max_file_bytes(..)`"
            )));
        }
        let wanted = (self.part.capacity() / UNIT_BYTES + 1) as u32;
        let room = uploads.wait_for_room(wanted.min(uploads.units), &self.waiter)?;
        uploads.check()?;
        let (part, is_too_large) = (std::mem::take(&mut self.part), wanted > uploads.units);
        let sending = spawn(async move {
            if let Err(error) = uploads.send(&upload, index, part).await {
                lock(&uploads.failure).get_or_insert(error.to_string());
            }
            drop(room);
            Ok(())
        });
        // To give up the request that starts an upload would lose its id.
        sending.detach();
        self.parts += 1;
        if is_too_large {
            drop(self.uploads.wait_for_room(1, &self.waiter)?);
        }
        Ok(())
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let most = self.uploads.part_bytes;
        if self.part.len() == most {
            self.send_part()?;
        }
        let bytes = &bytes[..bytes.len().min(most - self.part.len())];
        // Most files of a partitioned table are small, and the others will fill a part.
        if self.part.len() + bytes.len() > most / 8 {
            self.part.reserve_exact(most - self.part.len());
        }
        self.part.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for Writer {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.send_part().map(|()| self.upload.is_finished.store(true, Relaxed))
    }
}

async fn abort_one(place: Place, id: String) -> io::Result<()> {
    let id = &id;
    if_found(place.request(|client, key| async move { client.abort_multipart(&key, id).await }).await).map(drop)
}

fn abort(uploads: Vec<Arc<Upload>>) -> io::Result<()> {
    let Some(first) = uploads.first() else { return Ok(()) };
    let started = uploads.iter().filter_map(|upload| Some(abort_one(upload.place.clone(), upload.id.get()?.clone())));
    run(each_at_once(started.collect()))?;
    run(first.record.clone().delete_all(uploads.iter().map(|upload| upload.record.key.clone()).collect()))
}

/// Deletes all objects in and below `folder`, after it has aborted the uploads that they record.
pub(crate) fn clear_folder(folder: &Place) -> io::Result<()> {
    let keys = folder.keys_below(&Waiter::default())?;
    let records = keys.iter().filter(|key| key.ends_with(RECORD_ENDING)).map(|key| folder.with_key(key));
    let aborts = records.map(|record| async move {
        let Some(bytes) = record.clone().read().await? else { return Ok(()) };
        let (key, id): (String, String) = serde_json::from_slice(&bytes)?;
        abort_one(record.with_key(key), id).await
    });
    run(each_at_once(aborts.collect()))?;
    run(folder.clone().delete_all(keys))
}
