//! One action, as all processes run it together.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, TryLockError};

use serde::{Deserialize, Serialize};

use super::mailbox::{Kind, Letter};
use super::{Cluster, Packer, Unpacker};
use crate::error::{Site, Told, catch};
use crate::observe::{Ledger, LedgerEntry, Trace};
use crate::store::codec::{Decoder, check_value, encode, export_schemas, import_schemas};
use crate::store::{Anchor, Blocks, Scratch, Writer, lock};
use crate::{Data, Error, ErrorKind, RddContext, Result};

pub(crate) struct Team {
    pub cluster: &'static Cluster,
    action: u64,
    site: Site,
    steps: AtomicU64,
    stopped: Arc<AtomicBool>,
    scratch: Scratch,
    /// How many of this process's schemas have been sent in this action. An earlier one may have failed
    /// before its letters were read.
    schemas_sent: AtomicUsize,
    /// The shared ledgers of this action's stages, in the same order on every process.
    ledgers: Arc<Mutex<Vec<Arc<Ledger>>>>,
}

/// What each process tells the others when its action is over.
#[derive(Serialize, Deserialize)]
struct Ending {
    failure: Option<Told>,
    counted: BTreeMap<String, u64>,
    /// The news in each shared ledger.
    ledgers: Vec<Vec<LedgerEntry>>,
    /// For the report, which the leader writes.
    trace: Option<Trace>,
}

type Pack<'p> = &'p (dyn Fn(usize, &mut Packer<'_>) -> Result<()> + Sync);

impl Team {
    /// Runs `action`, which then fails on all processes or on none.
    pub fn run(
        cluster: &'static Cluster,
        cx: &RddContext,
        site: Site,
        stopped: Arc<AtomicBool>,
        action: impl FnOnce(Self) -> Result<()>,
    ) -> Result<()> {
        let mut next = match cluster.actions.try_lock() {
            Ok(next) => next,
            Err(TryLockError::Poisoned(next)) => next.into_inner(),
            Err(TryLockError::WouldBlock) => {
                return Err(
                    Error::usage("on a cluster, actions must run one at a time, in the same order everywhere").at(site)
                );
            }
        };
        let (number, mailbox) = (*next, &cluster.mailbox);
        mailbox.begin(number, stopped.clone());
        let ledgers = Arc::<Mutex<Vec<Arc<Ledger>>>>::default();
        let mut outcome = action(Self {
            cluster,
            action: number,
            site,
            steps: AtomicU64::new(0),
            stopped,
            scratch: Scratch::new(&cx.0.store),
            schemas_sent: AtomicUsize::new(0),
            ledgers: ledgers.clone(),
        });

        let lost = |what_happened| Error::new(ErrorKind::Cluster, what_happened).at(site);
        if let Some(loss) = mailbox.loss(number) {
            outcome = Err(lost(loss));
        }
        let failure = outcome.as_ref().err().map(Error::told);
        let trace = if cluster.rank > 0 { cx.0.observer.take_trace() } else { None };
        let ledgers = lock(&ledgers);
        let untold = ledgers.iter().map(|ledger| ledger.take_untold()).collect();
        let mut ending = Ending { failure, counted: cx.0.counters.take_unshared(), ledgers: untold, trace };
        let peers: Vec<usize> = (0..cluster.size).filter(|&peer| peer != cluster.rank).collect();
        for &peer in &peers {
            let kind = Kind::End { failed: outcome.is_err() };
            mailbox.send_now(peer, Letter { action: number, kind, bytes: ending.to_bytes()? });
            ending.trace = None;
        }
        // After a loss the number stays, so every later action finds the same loss.
        let letters = mailbox.endings(number, &peers).map_err(lost)?;
        *next += 1;

        let mut failures = Vec::from_iter(outcome.err().map(|error| (cluster.rank, error)));
        for (peer, letter) in peers.into_iter().zip(letters) {
            let Ending { failure, counted, ledgers: told, trace } = Ending::from_bytes(&letter.bytes)?;
            failures.extend(failure.map(|told| (peer, Error::retold(told))));
            counted.iter().for_each(|(name, amount)| cx.counter(name).add(*amount));
            for (ledger, entries) in ledgers.iter().zip(told) {
                entries.iter().for_each(|(partition, name, sum)| ledger.learn(*partition, &cx.counter(name), *sum));
            }
            trace.into_iter().for_each(|trace| cx.0.observer.add_trace(trace));
        }
        // One failure cancels the other processes' tasks, which is not news.
        let first = failures.into_iter().min_by_key(|(rank, error)| (error.kind() == ErrorKind::Cancelled, *rank));
        let outcome = first.map_or(Ok(()), |(_, error)| Err(error));
        cluster.history.iter().for_each(|history| history.end_action(site, &outcome));
        outcome
    }

    /// The rank of the process that runs the task of `partition`.
    pub fn owner(&self, partition: usize) -> usize {
        partition % self.cluster.size
    }

    pub fn owns(&self, partition: usize) -> bool {
        self.owner(partition) == self.cluster.rank
    }

    /// Has the processes compare `ledger` at the end of this action. All must call this before the step
    /// that lets any of them add to it.
    pub fn share(&self, ledger: &Arc<Ledger>) {
        ledger.share();
        lock(&self.ledgers).push(ledger.clone());
    }

    /// Gives each peer what `pack` has for it, and calls `visit` with what each has for us: its rank,
    /// the tag and the rows. Returns what keeps alive the groups that those rows refer to.
    ///
    /// In round `r`, each process sends to the one `r` after it, so no two send to the same one.
    pub fn exchange(
        &self,
        pack: Pack<'_>,
        visit: &mut dyn FnMut(usize, [u32; 2], &[u8]) -> Result<()>,
    ) -> Result<Vec<Arc<Anchor>>> {
        let (Cluster { rank, size, mailbox, .. }, action) = (self.cluster, self.action);
        let step = (self.site.operator, self.site.line, self.steps.fetch_add(1, Relaxed));
        let label = foldhash::quality::FixedState::default().hash_one(step);
        let mut schemas = Vec::new();
        self.schemas_sent.store(export_schemas(self.schemas_sent.load(Relaxed), &mut schemas)?, Relaxed);
        let send = || {
            (1..*size).map(|round| (rank + round) % size).try_for_each(|to| {
                let mut post = |bytes, is_last| {
                    mailbox.send(to, Letter { action, kind: Kind::Data { label, is_last }, bytes }, &self.stopped)
                };
                let mut packer = Packer::new(&mut post);
                packer.add_schemas(&schemas)?;
                pack(to, &mut packer).and_then(|()| packer.finish())
            })
        };
        let mut unpacker = Unpacker::new(&self.scratch);
        let mut receive = || {
            (1..*size).map(|round| (rank + size - round) % size).try_for_each(|from| {
                loop {
                    let letter = self.receive(from, Some(&self.stopped))?;
                    match letter.kind {
                        Kind::Data { label: theirs, is_last } if theirs == label => {
                            unpacker.unpack(&letter.bytes, &mut |tag, rows| visit(from, tag, rows))?;
                            if is_last {
                                return Ok(());
                            }
                        }
                        _ => return Err(out_of_step(from)),
                    }
                }
            })
        };
        let stop = |_: &Error| self.stopped.store(true, Relaxed);
        let outcomes = std::thread::scope(|scope| {
            let sending = scope.spawn(|| catch(send).inspect_err(stop));
            [
                catch(&mut receive).inspect_err(stop),
                sending.join().unwrap_or_else(|panic| Err(Error::from_panic(panic))),
            ]
        });
        let failure =
            outcomes.into_iter().filter_map(Result::err).min_by_key(|error| error.kind() == ErrorKind::Cancelled);
        failure.map_or(Ok(unpacker.finish()), Err)
    }

    /// An [`exchange`](Self::exchange) whose rows are tagged with an index and one of `buckets` buckets, and
    /// are stored. All rows of one index must come from one process, in one stretch.
    pub fn exchange_blocks(
        &self,
        pack: Pack<'_>,
        buckets: usize,
    ) -> Result<(BTreeMap<usize, Blocks>, Vec<Arc<Anchor>>)> {
        let (mut arrived, mut arriving) = (BTreeMap::new(), None::<(usize, Writer)>);
        let mut finish = |done: Option<(usize, Writer)>| match done {
            Some((index, writer)) => writer.finish().map(|blocks| _ = arrived.insert(index, blocks)),
            None => Ok(()),
        };
        let anchors = self.exchange(pack, &mut |_, [index, bucket], rows| {
            finish(arriving.take_if(|(current, _)| *current != index as usize))?;
            let (_, writer) = arriving.get_or_insert_with(|| (index as usize, Writer::new(&self.scratch, buckets)));
            writer.push_raw(bucket as usize, &[rows])
        })?;
        finish(arriving)?;
        Ok((arrived, anchors))
    }

    /// The value of each process, by rank. Ours is decoded too, so that all have the very same.
    pub fn gather<T: Data>(&self, own: T) -> Result<Vec<T>> {
        let mut encoded = vec![Vec::new(); self.cluster.size];
        encode(&own, &mut encoded[self.cluster.rank])?;
        drop(own);
        check_value::<T>(&encoded[self.cluster.rank])?;
        let _anchors = self.gather_bytes(&mut encoded)?;
        encoded.into_iter().map(|bytes| Decoder::new(&bytes).read()).collect()
    }

    fn gather_bytes(&self, all: &mut [Vec<u8>]) -> Result<[Vec<Arc<Anchor>>; 2]> {
        let (own, anchors) = (std::mem::take(&mut all[self.cluster.rank]), Anchor::take_from_task());
        let pack = |_, packer: &mut Packer<'_>| packer.add_bytes(&own, !anchors.is_empty());
        let received = self.exchange(&pack, &mut |from, _, bytes| {
            all[from].extend_from_slice(bytes);
            Ok(())
        })?;
        all[self.cluster.rank] = own;
        Ok([anchors, received])
    }

    /// Succeeds on all processes or on none, so that all keep what was made so far or none does.
    /// That is why a process that has voted waits for the others even if it is stopped.
    pub fn agree(&self) -> Result<()> {
        let peers = || (0..self.cluster.size).filter(|&peer| peer != self.cluster.rank);
        peers().for_each(|peer| self.cluster.mailbox.send_now(peer, Letter::empty(self.action, Kind::Vote)));
        peers().try_for_each(|peer| match self.receive(peer, None)?.kind {
            Kind::Vote => Ok(()),
            _ => Err(out_of_step(peer)),
        })
    }

    fn receive(&self, from: usize, stopped: Option<&AtomicBool>) -> Result<Letter> {
        match self.cluster.mailbox.receive(from, stopped) {
            Some(Ok(letter)) => Ok(letter),
            Some(Err(false)) => Err(out_of_step(from)),
            Some(Err(true)) | None => Err(Error::cancelled()),
        }
    }

    /// Fails unless every process has the same `values`. `differs` says what is wrong with one that
    /// has not, given the index of the first value that is different.
    pub fn check_same(&self, values: Vec<u64>, differs: impl Fn(usize) -> &'static str) -> Result<()> {
        let all = self.gather(values)?;
        let Some(rank) = all.iter().position(|values| *values != all[0]) else { return Ok(()) };
        let index = all[0].iter().zip(&all[rank]).position(|(a, b)| a != b).unwrap_or(0);
        Err(Error::new(ErrorKind::Cluster, format!("process {rank} differs from process 0: {}", differs(index))))
    }
}

impl Ending {
    /// The length of the encoded ending, that ending, and the schemas that it is read by.
    fn to_bytes(&self) -> Result<Vec<u8>> {
        let (mut ending, mut bytes) = (Vec::new(), Vec::new());
        encode(self, &mut ending)?;
        encode(&ending.len(), &mut bytes)?;
        bytes.append(&mut ending);
        export_schemas(0, &mut bytes)?;
        Ok(bytes)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut rest = Decoder::new(bytes);
        let len = rest.read()?;
        let (ending, schemas) = rest.rest().split_at(len);
        import_schemas(schemas)?;
        Decoder::new(ending).read()
    }
}

fn out_of_step(peer: usize) -> Error {
    let message = format!(
        "process {peer} is running another plan; every process must run the same actions in the same order, \
         so get what may differ between them from `cx.once`"
    );
    Error::new(ErrorKind::Cluster, message)
}
