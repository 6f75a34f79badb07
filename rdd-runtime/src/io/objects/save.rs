//! A save to a URL. Its tasks leave their uploads open, and its leader completes them.

use std::io;
use std::sync::{Arc, Mutex};

use super::commit::{commit, settle_own, wait_for_others};
use super::lease::Lease;
use super::target::find_target;
use crate::base::{Result, Site, lock, unique_name};
use crate::io::Output;
use crate::io::staging::{Medium, PartName, hidden_prefix};
use crate::schedule::{Job, Runtime, Waiter};
use crate::storage::files::NewFile;
use crate::storage::objects::{OpenObject, Place, SentUpload, Uploads, each_at_once, run};
use crate::store::Store;

/// Runs the job in which `write` writes and commits the parts, whose names end in `suffix`.
pub(in crate::io) fn save(
    runtime: &Arc<Runtime>,
    site: Site,
    (output, suffix): (&Output, &str),
    write: &(dyn Fn(&Job, Arc<dyn Medium>) -> Result<()> + Sync),
) -> Result<()> {
    // The claim outlives the job, so that no process is still writing when its folder is cleared.
    let mut claim = None;
    Job::run(runtime, site, |job| {
        let names = job.once(|| {
            job.record_save(&output.path)?;
            let (made, names) = Claim::new(output, &job.waiter()).map_err(|error| output.error(error))?;
            claim = Some(made);
            Ok(names)
        })?;
        write(job, Arc::new(InStore::new(job, output, names, suffix).map_err(|error| output.error(error))?))
    })?;
    claim.iter_mut().for_each(|claim| claim.has_succeeded = true);
    Ok(())
}

/// What the leader holds while the save runs. When it is dropped, nothing is left that was not committed.
struct Claim {
    target: Place,
    lease: Lease,
    has_succeeded: bool,
}

impl Claim {
    /// Refuses a target that must not be replaced. Also returns what each process needs for its [`InStore`].
    fn new(output: &Output, waiter: &Waiter) -> io::Result<(Self, (String, String))> {
        let (target, id) = (Place::of(&output.path)?, unique_name());
        let (parent, name) = target.split();
        if name.is_empty() {
            return Err(io::Error::other("the URL must end in a name below its bucket"));
        }
        // A folder's own is inside it, since rights are given by the start of a key.
        let hidden = if output.is_file() { &parent } else { &target }.join(&(hidden_prefix(name.as_ref()) + &id));
        let claim = Self { target, lease: Lease::take(hidden.clone())?, has_succeeded: false };
        Lease::clear_dead(&hidden, waiter)?;
        wait_for_others(&claim.target, &hidden, waiter)?;
        // New objects must not have the names of old ones, or a commit that fails could not be undone.
        let is_beside_others = find_target(output, &claim.target, &[], waiter)?.exists || output.replaces_partitions();
        Ok((claim, (hidden.key, if is_beside_others { format!("-{}", &id[..8]) } else { String::new() })))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // What cannot be done now is done by the next save.
        if self.lease.release(!self.has_succeeded).is_ok() && !self.has_succeeded {
            _ = settle_own(&self.target, &self.lease.folder.key);
        }
    }
}

struct InStore {
    target: Place,
    hidden: Place,
    /// What a part's name has after its numbers.
    ending: String,
    is_file: bool,
    uploads: Arc<Uploads>,
    /// On the leader, those of the other processes.
    of_others: Mutex<Vec<SentUpload>>,
    store: Arc<Store>,
}

impl InStore {
    fn new(job: &Job, output: &Output, (hidden, id): (String, String), suffix: &str) -> io::Result<Self> {
        let (target, shares) = (Place::of(&output.path)?, job.shares());
        let hidden = target.with_key(hidden);
        Ok(Self {
            uploads: Uploads::new(hidden.clone(), shares, shares.slots)?,
            target,
            hidden,
            ending: id + suffix,
            is_file: output.is_file(),
            of_others: Mutex::default(),
            store: job.runtime.store.clone(),
        })
    }

    fn place_of(&self, part: &PartName) -> Place {
        if self.is_file {
            return self.hidden.join(&part.numbers());
        }
        let folder = if part.folder.is_empty() { self.target.clone() } else { self.target.join(&part.folder) };
        folder.join(&format!("part-{}{}", part.numbers(), self.ending))
    }

    /// Stores take no short part in the middle of an upload. So the parts of a single file come back, and go up as one.
    fn join_parts(&self, output: &Output, parts: usize, sent: Vec<SentUpload>, waiter: &Waiter) -> io::Result<()> {
        run(each_at_once(sent.into_iter().map(|upload| upload.complete(&self.target)).collect()))?;
        let places = Vec::from_iter((0..parts).map(|index| self.place_of(&PartName::alone(index))));
        let objects = run(each_at_once(places.iter().cloned().map(Place::head).collect()))?;
        let mut whole = self.uploads.create(self.target.clone(), waiter);
        for (place, object) in places.into_iter().zip(objects) {
            let object = object.ok_or_else(|| io::Error::other("one of its parts has gone"))?;
            let part = OpenObject::new((place, object.len, object.tag), &self.store, waiter.clone(), []);
            io::copy(&mut part.read(0..object.len), &mut whole)?;
        }
        whole.finish()?;
        let mut sent = self.uploads.wait_until_sent(waiter)?.into_iter().filter(|upload| upload.key == self.target.key);
        find_target(output, &self.target, &[], waiter)?;
        sent.try_for_each(|whole| run(whole.complete(&self.target)))
    }
}

impl Medium for InStore {
    fn create(&self, part: &PartName, waiter: &Waiter) -> io::Result<Box<dyn NewFile>> {
        Ok(self.uploads.create(self.place_of(part), waiter))
    }

    #[cfg(feature = "parquet")]
    fn scratch_file(&self) -> io::Result<std::fs::File> {
        self.store.disk.scratch_file()
    }

    fn clear_partition(&self, partition: usize) -> io::Result<()> {
        let start = format!("part-{partition:05}-");
        self.uploads.abandon(|key| key.rsplit('/').next().is_some_and(|name| name.starts_with(&start)));
        Ok(())
    }

    fn gather(&self, job: &Job, output: &Output) -> Result<()> {
        let own = self.uploads.wait_until_sent(&job.waiter()).map_err(|error| output.error(error))?;
        *lock(&self.of_others) = job.gather_from_each(own)?.into_iter().skip(1).flatten().collect();
        Ok(())
    }

    fn commit(&self, output: &Output, parts: Option<usize>, waiter: &Waiter) -> io::Result<()> {
        let mut sent = self.uploads.wait_until_sent(waiter)?;
        sent.append(&mut lock(&self.of_others));
        match parts {
            Some(parts) if self.is_file => self.join_parts(output, parts, sent, waiter),
            _ => commit(output, (&self.target, &self.hidden), sent, waiter),
        }
    }

    fn give_up(&self) {
        // What cannot be aborted now is aborted by the next save.
        _ = self.uploads.abort();
    }
}
