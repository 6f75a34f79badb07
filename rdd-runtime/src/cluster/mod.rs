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

mod mailbox;
#[cfg(feature = "cluster")]
mod net;
mod parcel;
mod rows_hash;
mod spread;
mod team;

use std::sync::{Mutex, OnceLock};

use self::mailbox::Mailbox;
pub(crate) use self::parcel::{Packer, Unpacker};
pub(crate) use self::rows_hash::RowsHash;
pub(crate) use self::spread::{Cut, Spread, Wants};
pub(crate) use self::team::Team;
use crate::settings::Membership;
use crate::{Error, ErrorKind, Result};

/// Lets generic code leave out what only a cluster needs, which keeps other users' builds quick.
pub(crate) const ENABLED: bool = cfg!(feature = "cluster");

/// This process's place among the others. All its contexts share it, until the process ends.
pub(crate) struct Cluster {
    pub rank: usize,
    pub size: usize,
    /// Names this launch, if restarts of it may follow.
    pub launch: Option<String>,
    mailbox: std::sync::Arc<Mailbox>,
    /// The number of the next action. It is locked while one runs.
    actions: Mutex<u64>,
}

impl Cluster {
    /// Joins at the first call, and gives the same outcome to later ones.
    pub fn join(membership: &Membership) -> Result<&'static Self> {
        static JOINED: OnceLock<Result<Cluster, String>> = OnceLock::new();
        let joined = JOINED.get_or_init(|| {
            let mailbox = connect(membership)?;
            crate::store::codec::spell_out_names();
            let Membership { rank, size, launch, .. } = membership.clone();
            Ok(Self { rank, size, launch, mailbox, actions: Mutex::new(1) })
        });
        joined.as_ref().map_err(|problem| Error::new(ErrorKind::Cluster, problem))
    }
}

#[cfg(feature = "cluster")]
use self::net::connect;

#[cfg(not(feature = "cluster"))]
fn connect(_: &Membership) -> Result<std::sync::Arc<Mailbox>, String> {
    Err("RDD_LEADER is set, but this program was built without the feature `cluster` of rdd-runtime".to_owned())
}
