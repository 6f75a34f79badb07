//! Connecting the processes, and carrying letters between them.

mod dataflow;
mod rendezvous;
mod tls;

use std::sync::Arc;

use super::mailbox::Mailbox;
use crate::settings::Membership;

/// Joins the cluster, and returns the mailbox that the network then serves.
pub(super) fn connect(membership: &Membership) -> Result<Arc<Mailbox>, String> {
    let identity = tls::Identity::from_secret_file(&membership.secret_file)?;
    let peers = rendezvous::meet(membership, &identity)?;
    dataflow::start(membership, peers).map_err(|error| format!("cannot start the cluster's threads: {error}"))
}
