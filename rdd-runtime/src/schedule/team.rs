//! One action, as all processes run it together.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, TryLockError};

use super::ending::Ending;
use super::{History, Runtime};
use crate::base::settings::Membership;
use crate::base::{Data, Error, ErrorKind, Result, Site, catch, lock};
use crate::cluster::{Cluster, Message, MessageKind, Received};
use crate::codec::{Decoder, check_value, encode, export_schemas};
use crate::observe::Ledger;
use crate::store::{Anchor, Blocks, ParcelReader, ParcelWriter, Scratch, Writer};

/// This process as a member of a cluster. All its contexts share this, until the process ends.
pub(super) struct Member {
    pub cluster: Cluster,
    /// Kept if this launch has a name, so that restarts of it may follow.
    pub history: Option<History>,
    /// The number of the next action. It is locked while one runs.
    next_action: Mutex<u64>,
}

impl Member {
    /// Joins at the first call, and gives the same outcome to later ones.
    pub fn join(membership: &Membership) -> Result<&'static Self> {
        static JOINED: OnceLock<Result<Member, String>> = OnceLock::new();
        let joined = JOINED.get_or_init(|| {
            let cluster = Cluster::join(membership)?;
            let history =
                membership.launch.clone().map(|launch| History::new(launch, membership.resumes, cluster.binary));
            Ok(Self { cluster, history, next_action: Mutex::new(1) })
        });
        joined.as_ref().map_err(|problem| Error::new(ErrorKind::Cluster, problem))
    }
}

/// All processes of a cluster, for the length of one action.
pub(crate) struct Team {
    pub cluster: &'static Cluster,
    action: u64,
    site: Site,
    steps: AtomicU64,
    stopped: Arc<AtomicBool>,
    scratch: Scratch,
    /// How many of this process's schemas have been sent in this action. An earlier one may have failed
    /// before its messages were read.
    schemas_sent: AtomicUsize,
    /// The shared ledgers of this action's stages, in the same order on every process.
    ledgers: Arc<Mutex<Vec<Arc<Ledger>>>>,
}

/// Writes what this process has for the peer of this rank.
type Pack<'p> = &'p (dyn Fn(usize, &mut ParcelWriter<'_>) -> Result<()> + Sync);

impl Team {
    /// Runs `action`, which then fails on all processes or on none.
    pub(super) fn run(
        member: &'static Member,
        runtime: &Runtime,
        site: Site,
        stopped: Arc<AtomicBool>,
        action: impl FnOnce(Self) -> Result<()>,
    ) -> Result<()> {
        let mut next_action = match member.next_action.try_lock() {
            Ok(next_action) => next_action,
            Err(TryLockError::Poisoned(next_action)) => next_action.into_inner(),
            Err(TryLockError::WouldBlock) => {
                let message = "on a cluster, actions must run one at a time, in the same order everywhere";
                return Err(Error::usage(message).at(site));
            }
        };
        let (cluster, number) = (&member.cluster, *next_action);
        cluster.mailbox.begin(number, stopped.clone());
        let ledgers = Arc::<Mutex<Vec<Arc<Ledger>>>>::default();
        let mut outcome = action(Self {
            cluster,
            action: number,
            site,
            steps: AtomicU64::new(0),
            stopped,
            scratch: Scratch::new(&runtime.store),
            schemas_sent: AtomicUsize::new(0),
            ledgers: ledgers.clone(),
        });

        let lost = |what_happened| Error::new(ErrorKind::Cluster, what_happened).at(site);
        if let Some(loss) = cluster.mailbox.loss(number) {
            outcome = Err(lost(loss));
        }
        let ledgers = lock(&ledgers);
        Ending::of_this_process(runtime, &ledgers, &outcome).send_to_all(cluster, number)?;
        // After a loss the number stays, so every later action finds the same loss.
        let messages = cluster.mailbox.endings(number, &Vec::from_iter(cluster.peers())).map_err(lost)?;
        *next_action += 1;

        let mut failures = Vec::from_iter(outcome.err().map(|error| (cluster.rank, error)));
        for (peer, message) in cluster.peers().zip(messages) {
            if let Err(error) = Ending::from_bytes(&message.bytes)?.take_in(runtime, &ledgers) {
                failures.push((peer, error));
            }
        }
        // One failure cancels the other processes' tasks, so a cancellation is reported only if it is all there is.
        let first = failures.into_iter().min_by_key(|(rank, error)| (error.kind() == ErrorKind::Cancelled, *rank));
        let outcome = first.map_or(Ok(()), |(_, error)| Err(error));
        if let Some(history) = &member.history {
            history.end_action(site, &outcome);
        }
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
                    mailbox.send(
                        to,
                        Message { action, kind: MessageKind::Data { label, is_last }, bytes },
                        &self.stopped,
                    )
                };
                let mut packer = ParcelWriter::new(&mut post);
                packer.add_schemas(&schemas)?;
                pack(to, &mut packer).and_then(|()| packer.finish())
            })
        };
        let mut unpacker = ParcelReader::new(&self.scratch);
        let mut receive = || {
            (1..*size).map(|round| (rank + size - round) % size).try_for_each(|from| {
                loop {
                    let message = self.receive(from, Some(&self.stopped))?;
                    match message.kind {
                        MessageKind::Data { label: theirs, is_last } if theirs == label => {
                            unpacker.unpack(&message.bytes, &mut |tag, rows| visit(from, tag, rows))?;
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
        let mut values: Vec<Option<T>> = (0..self.cluster.size).map(|_| None).collect();
        values[self.cluster.rank] = Some(own);
        self.fill_in(&mut values)?;
        Ok(values.into_iter().flatten().collect())
    }

    /// Gives every process each of `values` that any process has.
    pub fn fill_in<T: Data>(&self, values: &mut [Option<T>]) -> Result<()> {
        let mut own = Vec::new();
        for (index, value) in values.iter_mut().enumerate() {
            if let Some(value) = value.take() {
                encode(&index, &mut own)?;
                let start = own.len();
                encode(&value, &mut own)?;
                drop(value);
                check_value::<T>(&own[start..])?;
            }
        }
        self.gather_indexed(own, values.len(), &mut |index, encoded| {
            values[index] = Some(encoded.read()?);
            Ok(())
        })
    }

    /// `own` has an index below `len` before each value. `read` must take one value each time.
    fn gather_indexed(
        &self,
        own: Vec<u8>,
        len: usize,
        read: &mut dyn FnMut(usize, &mut Decoder<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut all = vec![Vec::new(); self.cluster.size];
        all[self.cluster.rank] = own;
        let _anchors = self.gather_bytes(&mut all)?;
        for (rank, bytes) in all.into_iter().enumerate() {
            let mut encoded = Decoder::new(&bytes);
            while !encoded.is_empty() {
                let index: usize = encoded.read()?;
                if index >= len {
                    return Err(out_of_step(rank));
                }
                read(index, &mut encoded)?;
            }
        }
        Ok(())
    }

    fn gather_bytes(&self, all: &mut [Vec<u8>]) -> Result<[Vec<Arc<Anchor>>; 2]> {
        let (own, anchors) = (std::mem::take(&mut all[self.cluster.rank]), Anchor::take_from_task());
        let pack = |_, packer: &mut ParcelWriter<'_>| packer.add_bytes(&own, !anchors.is_empty());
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
        for peer in self.cluster.peers() {
            self.cluster.mailbox.send_now(peer, Message::empty(self.action, MessageKind::Vote));
        }
        for peer in self.cluster.peers() {
            if self.receive(peer, None)?.kind != MessageKind::Vote {
                return Err(out_of_step(peer));
            }
        }
        Ok(())
    }

    fn receive(&self, from: usize, stopped: Option<&AtomicBool>) -> Result<Message> {
        match self.cluster.mailbox.receive(from, stopped) {
            Received::Message(message) => Ok(message),
            Received::PeerFinished => Err(out_of_step(from)),
            Received::Stopped => Err(Error::cancelled()),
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

fn out_of_step(peer: usize) -> Error {
    let message = format!(
        "process {peer} is running another plan; every process must run the same actions in the same order, \
         so get what may differ between them from `cx.once`"
    );
    Error::new(ErrorKind::Cluster, message)
}
