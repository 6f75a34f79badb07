//! Putting a folder's new objects in the place of its old ones, in a store that changes one object at a time.
//!
//! The new objects have other names than the old. Meanwhile the folder has a mark that keeps other saves out, and makes
//! our readers refuse it. The mark says what is being done, so whoever finds that of a dead save can undo or finish it.

use std::fmt::Display;
use std::io;

use serde::{Deserialize, Serialize};

use super::lease::Lease;
use super::target::{Found, find_target};
use crate::io::Output;
use crate::io::output::SUCCESS;
use crate::schedule::Waiter;
use crate::storage::objects::{Place, SentUpload, each_at_once, run, spawn};

pub(super) const COMMITTING: &str = "_COMMITTING";

const PAUSE: std::time::Duration = std::time::Duration::from_millis(200);

#[derive(Default, Serialize, Deserialize)]
struct Mark {
    /// The key of the save's hidden folder.
    owner: String,
    new: Vec<String>,
    old: Vec<String>,
    had_success: bool,
    /// All new objects are there, so the commit is to be finished, and not undone.
    is_decided: bool,
}

pub(super) fn being_committed(folder: &dyn Display) -> String {
    format!("a save is committing to {folder}, or was killed while it did; the next save to it undoes or finishes that")
}

/// `own` is the save's hidden folder. If this fails, [`settle_own`] must follow.
pub(super) fn commit(
    output: &Output,
    (target, own): (&Place, &Place),
    uploads: Vec<SentUpload>,
    waiter: &Waiter,
) -> io::Result<()> {
    let (place, mut mark) = (target.join(COMMITTING), Mark { owner: own.key.clone(), ..Mark::default() });
    // A request that is tried again may find the mark that it has made itself.
    while !run(place.clone().put_if_new(serde_json::to_vec(&mark)?))? && !wait_for_others(target, own, waiter)? {}
    Lease::check(own)?;

    mark.new = uploads.iter().map(|upload| upload.key.clone()).collect();
    let Found { old, has_success, .. } = find_target(output, target, &mark.new, waiter)?;
    (mark.old, mark.had_success) = (old, has_success);
    run(place.clone().put(serde_json::to_vec(&mark)?))?;
    run(target.join(SUCCESS).delete())?;
    run(each_at_once(uploads.into_iter().map(|upload| upload.complete(target)).collect()))?;

    Lease::check(own)?;
    mark.is_decided = true;
    run(place.put(serde_json::to_vec(&mark)?))?;
    settle(target, mark)
}

/// Waits until no other save is committing to `target`, and settles the commit of a dead one. Returns whether the
/// target has the mark of the save whose folder is `own`.
pub(super) fn wait_for_others(target: &Place, own: &Place, waiter: &Waiter) -> io::Result<bool> {
    loop {
        let Some(owner) = read_mark(target)?.map(|mark| mark.owner) else { return Ok(false) };
        if owner == own.key {
            return Ok(true);
        }
        if Lease::clear_dead(own, waiter)?.contains(&owner) {
            spawn(async {
                tokio::time::sleep(PAUSE).await;
                Ok(())
            })
            .wait(waiter)?;
        } else {
            settle_own(target, &owner)?;
        }
    }
}

/// Settles the commit that the save with the folder `owner` has begun, if any. Its uploads must have been aborted.
pub(super) fn settle_own(target: &Place, owner: &str) -> io::Result<()> {
    read_mark(target)?.filter(|mark| mark.owner == owner).map_or(Ok(()), |mark| settle(target, mark))
}

fn read_mark(target: &Place) -> io::Result<Option<Mark>> {
    let Some(bytes) = run(target.join(COMMITTING).read())? else { return Ok(None) };
    let unreadable = |_| io::Error::other(format!("it has a `{COMMITTING}` that no save made"));
    serde_json::from_slice(&bytes).map(Some).map_err(unreadable)
}

fn settle(target: &Place, mark: Mark) -> io::Result<()> {
    run(target.clone().delete_all(if mark.is_decided { mark.old } else { mark.new }))?;
    if mark.is_decided || mark.had_success {
        run(target.join(SUCCESS).put(Vec::new()))?;
    }
    run(target.join(COMMITTING).delete())
}
