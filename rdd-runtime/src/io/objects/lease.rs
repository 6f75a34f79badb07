//! A save's hidden folder in an object store, and telling that of a live save from that of a dead one.
//!
//! ```text
//! .rdd-saving-<hash of the target's name>-<random>/
//!     lease       written again and again while the save lives
//!     *.upload    the key and the id of each upload
//!     00001 …     the parts of a single file, until they are joined
//! ```

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use crate::schedule::Waiter;
use crate::storage::objects::{Pending, Place, clear_folder, run, spawn};

pub(super) use crate::io::staging::HIDDEN_PREFIX;

const LEASE: &str = "lease";
const RENEWAL: Duration = Duration::from_secs(10);
/// Long enough for a renewal to be tried again after a stall.
const EXPIRY: Duration = Duration::from_secs(120);

pub(super) struct Lease {
    pub folder: Place,
    renewals: Option<Pending<()>>,
}

impl Lease {
    pub fn take(folder: Place) -> io::Result<Self> {
        let lease = folder.join(LEASE);
        run(lease.clone().put(Vec::from(b"rdd")))?;
        let renewals = spawn(async move {
            loop {
                tokio::time::sleep(RENEWAL).await;
                // One that another save has taken away must stay lost.
                if let Ok(Some(_)) = lease.clone().head().await {
                    _ = lease.clone().put(Vec::from(b"rdd")).await;
                }
            }
        });
        Ok(Self { folder, renewals: Some(renewals) })
    }

    /// Fails if another save has taken this one for dead.
    pub fn check(folder: &Place) -> io::Result<()> {
        let held = run(folder.join(LEASE).head())?;
        held.map(drop)
            .ok_or_else(|| io::Error::other("it was silent for so long that another save has cleared it away"))
    }

    /// Clears the folders of dead saves to the same target as that of `own`. Returns the keys of the live ones.
    pub fn clear_dead(own: &Place, waiter: &Waiter) -> io::Result<Vec<String>> {
        let ((parent, name), mut renewed) = (own.split(), BTreeMap::new());
        let of_target = name.rsplit_once('-').map_or(name, |(start, _)| start);
        parent.each_below(of_target, waiter, |object| {
            if let Some((folder, name)) = object.key.rsplit_once('/') {
                let renewed = renewed.entry(folder.to_owned()).or_insert(i64::MIN);
                *renewed = if name == LEASE { object.written } else { *renewed };
            }
            Ok(())
        })?;
        // The hosts' clocks may differ, so the store's is used: this save's own lease is fresh.
        let now = renewed.get(&own.key).copied().unwrap_or(i64::MIN);
        let is_live = |key: &String| renewed[key] > now.saturating_sub(EXPIRY.as_millis() as i64);
        let (live, dead): (Vec<_>, Vec<_>) = renewed.keys().cloned().partition(is_live);
        dead.into_iter().try_for_each(|key| clear_folder(&own.with_key(key)))?;
        Ok(live)
    }

    /// Aborts the uploads that are still open, and removes the folder.
    pub fn release(&mut self, has_open_uploads: bool) -> io::Result<()> {
        self.renewals = None;
        if has_open_uploads {
            return clear_folder(&self.folder);
        }
        run(self.folder.clone().delete_all(self.folder.keys_below(&Waiter::default())?))
    }
}
