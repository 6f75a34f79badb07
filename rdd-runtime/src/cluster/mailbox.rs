//! Messages between processes, under flow control.
//!
//! The queues of the network have no bound, so a sender may have only so many bytes that the
//! receiver has not yet taken out of its mailbox. Taking them sends back a credit.
#![cfg_attr(not(feature = "cluster"), expect(dead_code, reason = "only the network makes and fills a mailbox"))]

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::base::{Error, Result, lock};

/// The most that may wait in one mailbox, from all peers together.
const WINDOWS_BYTES: usize = 4 << 20;
/// What a message counts for in a window beside its bytes, so that empty ones cannot pile up either.
const MESSAGE_OVERHEAD: usize = 64;
/// How long the news of a lost process may take to leave this one. The others may be busy for far longer.
const FAREWELL: Duration = Duration::from_millis(200);
/// A canceller only sets a flag and wakes nobody, so a wait looks at the flag this often.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Message {
    pub action: u64,
    pub kind: MessageKind,
    #[cfg_attr(feature = "cluster", serde(with = "serde_bytes"))]
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum MessageKind {
    /// A part of what the sender has for the step with this label.
    Data {
        label: u64,
        is_last: bool,
    },
    /// The sender is ready to keep what the steps so far have made.
    Vote,
    /// The sender's action is over. A failure stops the receiver's too.
    End {
        failed: bool,
    },
    Credit(usize),
    Heartbeat,
}

/// What came of waiting for a peer.
pub(crate) enum Received {
    Message(Message),
    /// The peer has ended its action well, without taking this step.
    PeerFinished,
    /// The action is over, since it was stopped here, or a process has failed or is lost.
    Stopped,
}

impl Message {
    pub fn empty(action: u64, kind: MessageKind) -> Self {
        Self { action, kind, bytes: Vec::new() }
    }

    fn cost(&self) -> usize {
        self.bytes.len() + MESSAGE_OVERHEAD
    }
}

type Post = Box<dyn Fn(usize, Message) + Send + Sync>;

pub(crate) struct Mailbox {
    post: Post,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    peers: Vec<Peer>,
    /// The number of the running action, and the flag that stops it.
    running: Option<(u64, Arc<AtomicBool>)>,
    /// The last action that a peer has failed.
    failed: u64,
}

#[derive(Default)]
struct Peer {
    messages: VecDeque<Message>,
    /// The cost of what we have sent and it has not taken.
    in_flight: usize,
    /// If the peer is lost: a sentence that names it and says what happened.
    lost: Option<String>,
}

impl Peer {
    fn has_ended(&self, action: u64) -> bool {
        self.messages.iter().any(|message| message.action == action && matches!(message.kind, MessageKind::End { .. }))
    }
}

impl State {
    fn stop_if_doomed(&self) {
        if let Some((action, stopped)) = &self.running
            && (self.failed == *action || self.peers.iter().any(|peer| peer.lost.is_some()))
        {
            stopped.store(true, Relaxed);
        }
    }

    /// A peer that went away without ending `action`. One that did end it may only be leaving.
    fn loss(&self, action: u64) -> Option<String> {
        self.peers.iter().filter(|peer| !peer.has_ended(action)).find_map(|peer| peer.lost.clone())
    }
}

/// The methods that the network calls.
impl Mailbox {
    pub fn new(size: usize, post: Post) -> Self {
        let peers = (0..size).map(|_| Peer::default()).collect();
        Self { post, state: Mutex::new(State { peers, running: None, failed: 0 }), changed: Condvar::new() }
    }

    pub fn deliver(&self, from: usize, message: Message) {
        let mut state = lock(&self.state);
        match message.kind {
            MessageKind::Heartbeat => return,
            MessageKind::Credit(cost) => state.peers[from].in_flight -= cost,
            kind => {
                if kind == (MessageKind::End { failed: true }) {
                    state.failed = state.failed.max(message.action);
                    state.stop_if_doomed();
                }
                state.peers[from].messages.push_back(message);
            }
        }
        self.changed.notify_all();
    }

    /// Called after the peer's last message has been delivered.
    pub fn lose(&self, peer: usize, what_happened: String) {
        let mut state = lock(&self.state);
        state.peers[peer].lost.get_or_insert(what_happened);
        state.stop_if_doomed();
        self.changed.notify_all();
    }
}

/// The methods that an action calls.
impl Mailbox {
    pub fn begin(&self, action: u64, stopped: Arc<AtomicBool>) {
        let mut state = lock(&self.state);
        state.running = Some((action, stopped));
        state.stop_if_doomed();
    }

    pub fn loss(&self, action: u64) -> Option<String> {
        lock(&self.state).loss(action)
    }

    /// Waits for credit, unless the action stops.
    pub fn send(&self, to: usize, message: Message, stopped: &AtomicBool) -> Result<()> {
        let has_room = |state: &State| state.peers[to].in_flight < WINDOWS_BYTES / (state.peers.len() - 1);
        drop(self.wait(|state| stopped.load(Relaxed) || has_room(state)));
        if stopped.load(Relaxed) {
            return Err(Error::cancelled());
        }
        self.send_now(to, message);
        Ok(())
    }

    pub fn send_now(&self, to: usize, message: Message) {
        lock(&self.state).peers[to].in_flight += message.cost();
        (self.post)(to, message);
    }

    /// Waits for the next message from a peer, unless `stopped` is set.
    pub fn receive(&self, from: usize, stopped: Option<&AtomicBool>) -> Received {
        let is_stopped = || stopped.is_some_and(|stopped| stopped.load(Relaxed));
        let is_over = |state: &State| state.running.as_ref().is_some_and(|(action, _)| state.loss(*action).is_some());
        let mut state = self.wait(|state| !state.peers[from].messages.is_empty() || is_stopped() || is_over(state));
        if is_stopped() {
            return Received::Stopped;
        }
        match state.peers[from].messages.front().map(|message| message.kind) {
            Some(MessageKind::End { failed: false }) => Received::PeerFinished,
            Some(MessageKind::End { failed: true }) | None => Received::Stopped,
            Some(_) => Received::Message(self.take(&mut state, from).expect("the queue has a front")),
        }
    }

    /// Waits for the last message of each of `peers`, and for them to have ours, since the process
    /// may be about to exit. The error tells of a lost peer.
    pub fn endings(&self, action: u64, peers: &[usize]) -> Result<Vec<Message>, String> {
        let mut state = self.wait(|state| {
            for &peer in peers {
                // A peer that is out of step must not wait for credit for ever.
                while state.peers[peer]
                    .messages
                    .front()
                    .is_some_and(|message| !matches!(message.kind, MessageKind::End { .. }))
                {
                    self.take(state, peer);
                }
            }
            state.loss(action).is_some() || peers.iter().all(|&peer| state.peers[peer].has_ended(action))
        });
        state.running = None;
        let outcome = match state.loss(action) {
            Some(loss) => Err(loss),
            None => Ok(peers.iter().filter_map(|&peer| self.take(&mut state, peer)).collect()),
        };
        drop(state);
        let deadline = outcome.is_err().then(|| Instant::now() + FAREWELL);
        let is_settled = |peer: &Peer| peer.in_flight == 0 || peer.lost.is_some();
        drop(self.wait(|state| state.peers.iter().all(is_settled) || deadline.is_some_and(|at| Instant::now() > at)));
        outcome
    }

    fn take(&self, state: &mut State, from: usize) -> Option<Message> {
        let message = state.peers[from].messages.pop_front()?;
        (self.post)(from, Message::empty(0, MessageKind::Credit(message.cost())));
        Some(message)
    }

    fn wait(&self, mut is_ready: impl FnMut(&mut State) -> bool) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        while !is_ready(&mut state) {
            (state, _) = self.changed.wait_timeout(state, POLL_INTERVAL).unwrap_or_else(PoisonError::into_inner);
        }
        state
    }
}
