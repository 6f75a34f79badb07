//! Connecting the processes, and carrying messages between them.

mod dataflow;
mod rendezvous;
mod tls;

use std::sync::Arc;

use super::mailbox::Mailbox;
use crate::base::settings::Membership;

/// Joins the cluster, and returns the mailbox that the network then serves. `binary` is a hash of the program.
pub(super) fn connect(membership: &Membership, binary: u64) -> Result<Arc<Mailbox>, String> {
    let identity = tls::Identity::from_secret_file(&membership.secret_file)?;
    let peers = rendezvous::meet(membership, &identity, binary)?;
    dataflow::start(membership, peers).map_err(|error| format!("cannot start the cluster's threads: {error}"))
}
