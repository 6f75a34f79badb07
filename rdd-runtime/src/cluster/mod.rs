//! Messages between the processes of a cluster. This module knows nothing of rows or stages.
//!
//! ```text
//! Cluster   this process's rank, and the number of processes
//! Mailbox   messages from each peer, credits for sending, and who is lost
//! net       joining, TLS, and the timely dataflow that carries the messages
//! ```
//!
//! Only `net` needs the feature `cluster`. Without it, no `Cluster` is ever made.

mod mailbox;
#[cfg(feature = "cluster")]
mod net;

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

pub(crate) use self::mailbox::{Mailbox, Message, MessageKind, Received};
use crate::base::settings::Membership;
use crate::codec::hash;

/// Lets generic code leave out what only a cluster needs, which keeps other users' builds quick.
pub(crate) const ENABLED: bool = cfg!(feature = "cluster");

/// This process's place among the others.
pub(crate) struct Cluster {
    pub rank: usize,
    pub size: usize,
    /// A hash of the program's file, which is the same on every process.
    pub binary: u64,
    pub mailbox: Arc<Mailbox>,
}

impl Cluster {
    /// Connects to all other processes. A process can do this only once.
    pub fn join(membership: &Membership) -> Result<Self, String> {
        let binary = hash_of_binary().map_err(|error| format!("cannot read this program's file: {error}"))?;
        Ok(Self { rank: membership.rank, size: membership.size, binary, mailbox: connect(membership, binary)? })
    }

    /// The ranks of the other processes.
    pub fn peers(&self) -> impl Iterator<Item = usize> {
        (0..self.size).filter(|&peer| peer != self.rank)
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
fn connect(_: &Membership, _binary: u64) -> Result<Arc<Mailbox>, String> {
    Err("RDD_LEADER is set, but this program was built without the feature `cluster` of rdd-runtime".to_owned())
}
