//! The last message of an action on a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Runtime;
use crate::base::{Error, RemoteError, Result};
use crate::cluster::{Cluster, Message, MessageKind};
use crate::codec::{Decoder, encode, export_schemas, import_schemas};
use crate::observe::{Ledger, LedgerEntry, Trace};

/// What each process tells the others when its action is over.
#[derive(Serialize, Deserialize)]
pub(super) struct Ending {
    failure: Option<RemoteError>,
    /// What tasks have added to each counter outside the shared ledgers.
    counted: BTreeMap<String, u64>,
    /// The entries of each shared ledger that the others have not been sent.
    ledgers: Vec<Vec<LedgerEntry>>,
    /// For the report, which the leader writes.
    trace: Option<Trace>,
}

impl Ending {
    pub fn of_this_process(runtime: &Runtime, ledgers: &[Arc<Ledger>], outcome: &Result<()>) -> Self {
        Self {
            failure: outcome.as_ref().err().map(Error::to_remote),
            counted: runtime.counters.take_unshared(),
            ledgers: ledgers.iter().map(|ledger| ledger.take_unsent()).collect(),
            trace: if runtime.is_leader() { None } else { runtime.observer.take_trace() },
        }
    }

    pub fn send_to_all(mut self, cluster: &Cluster, action: u64) -> Result<()> {
        let kind = MessageKind::End { failed: self.failure.is_some() };
        for peer in cluster.peers() {
            cluster.mailbox.send_now(peer, Message { action, kind, bytes: self.to_bytes()? });
            // Only the leader, which is the first peer, wants the trace.
            self.trace = None;
        }
        Ok(())
    }

    /// Adds a peer's counts and trace to this process's, and returns the peer's outcome.
    pub fn take_in(self, runtime: &Runtime, ledgers: &[Arc<Ledger>]) -> Result<()> {
        for (name, amount) in &self.counted {
            runtime.counters.named(name).add(*amount);
        }
        for (ledger, entries) in ledgers.iter().zip(self.ledgers) {
            for (partition, name, sum) in entries {
                ledger.learn(partition, &runtime.counters.named(&name), sum);
            }
        }
        if let Some(trace) = self.trace {
            runtime.observer.add_trace(trace);
        }
        self.failure.map_or(Ok(()), |failure| Err(Error::from_remote(failure)))
    }

    /// The length of the encoded ending, that ending, and the schemas that it is read by.
    fn to_bytes(&self) -> Result<Vec<u8>> {
        let (mut ending, mut bytes) = (Vec::new(), Vec::new());
        encode(self, &mut ending)?;
        encode(&ending.len(), &mut bytes)?;
        bytes.append(&mut ending);
        export_schemas(0, &mut bytes)?;
        Ok(bytes)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut rest = Decoder::new(bytes);
        let len = rest.read()?;
        let (ending, schemas) = rest.rest().split_at(len);
        import_schemas(schemas)?;
        Decoder::new(ending).read()
    }
}
