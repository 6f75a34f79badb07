//! The same program on many processes.
//!
//! Every process runs `main`, so closures never travel. Of each stage, a process runs the partitions
//! whose index is its rank, modulo the number of processes. What a stage stores stays where it was
//! written, as a [`Spread`], until a later stage fetches the buckets that it needs.
//!
//! ```text
//! Team      one action: steps that all processes take together, and one shared outcome
//! Mailbox   messages from each peer, credits for sending, and who is lost
//! net       joining, TLS, and the timely dataflow that carries the messages
//! ```
//!
//! Only `net` needs the feature `cluster`. Without it, no `Team` is ever made.

mod history;
mod mailbox;
#[cfg(feature = "cluster")]
mod net;
mod parcel;
mod rows_hash;
mod spread;
mod team;

use std::fs::File;
use std::io::{self, Read};
use std::sync::{Mutex, OnceLock};

pub(crate) use self::history::History;
use self::mailbox::Mailbox;
pub(crate) use self::parcel::{Packer, Unpacker};
pub(crate) use self::rows_hash::RowsHash;
pub(crate) use self::spread::{Cut, Spread, Wants};
pub(crate) use self::team::Team;
use crate::settings::Membership;
use crate::store::codec::hash;
use crate::{Error, ErrorKind, Result};

/// Lets generic code leave out what only a cluster needs, which keeps other users' builds quick.
pub(crate) const ENABLED: bool = cfg!(feature = "cluster");

/// This process's place among the others. All its contexts share it, until the process ends.
pub(crate) struct Cluster {
    pub rank: usize,
    pub size: usize,
    /// Kept if this launch has a name, so that restarts of it may follow.
    pub history: Option<History>,
    mailbox: std::sync::Arc<Mailbox>,
    /// The number of the next action. It is locked while one runs.
    actions: Mutex<u64>,
}

impl Cluster {
    /// Joins at the first call, and gives the same outcome to later ones.
    pub fn join(membership: &Membership) -> Result<&'static Self> {
        static JOINED: OnceLock<Result<Cluster, String>> = OnceLock::new();
        let joined = JOINED.get_or_init(|| {
            let binary = hash_of_binary().map_err(|error| format!("cannot read this program's file: {error}"))?;
            let mailbox = connect(membership, binary)?;
            let Membership { rank, size, launch, resumes, .. } = membership.clone();
            let history = launch.map(|launch| History::new(launch, resumes, binary));
            Ok(Self { rank, size, history, mailbox, actions: Mutex::new(1) })
        });
        joined.as_ref().map_err(|problem| Error::new(ErrorKind::Cluster, problem))
    }
}

fn hash_of_binary() -> io::Result<u64> {
    let (mut file, mut all, mut block) = (File::open(std::env::current_exe()?)?, 0, Vec::new());
    while (&mut file).take(1 << 20).read_to_end(&mut block)? > 0 {
        all = hash((all, &block));
        block.clear();
    }
    Ok(all)
}

#[cfg(feature = "cluster")]
use self::net::connect;

#[cfg(not(feature = "cluster"))]
fn connect(_: &Membership, _binary: u64) -> Result<std::sync::Arc<Mailbox>, String> {
    Err("RDD_LEADER is set, but this program was built without the feature `cluster` of rdd-runtime".to_owned())
}
