//! The timely dataflow that carries messages: an input, an exchange by destination, and a sink.
//!
//! Each process has one worker, on a thread of its own that lives as long as the process and never
//! blocks. It keeps each sender's order.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::{Arc, OnceLock};
use std::thread::Thread;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, Sender, unbounded};
use timely::communication::Hooks;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::allocator::{Allocator, ProcessBuilder};
use timely::dataflow::InputHandle;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::{Input, Operator};
use timely::worker::Worker;

use super::tls::Link;
use crate::base::settings::Membership;
use crate::cluster::mailbox::{Mailbox, Message, MessageKind};

/// The receiver, the sender and the message.
type Envelope = (usize, usize, Message);

enum Command {
    Send(usize, Message),
    Lose(usize, String),
}

/// The way to the worker. Credits bound what waits in it.
#[derive(Clone)]
struct Commands(Sender<Command>, Arc<OnceLock<Thread>>);

impl Commands {
    fn give(&self, command: Command) {
        _ = self.0.send(command);
        self.1.get().inspect(|worker| worker.unpark());
    }
}

pub(super) fn start(membership: &Membership, links: Vec<Option<Link>>) -> io::Result<Arc<Mailbox>> {
    let Membership { rank, size, timeout, .. } = *membership;
    let (sender, queue) = unbounded();
    let commands = Commands(sender, Arc::default());
    let watch = |peer: usize, link: Link| {
        link.socket.set_read_timeout(Some(timeout))?;
        let name = format!("process {peer} at {}", link.socket.peer_addr()?.ip().to_canonical());
        io::Result::Ok(Watched { link, peer, name, timeout, commands: commands.clone() })
    };
    let streams = links.into_iter().enumerate().map(|(peer, link)| link.map(|link| watch(peer, link)).transpose());
    let (streams, hooks) = (streams.collect::<io::Result<_>>()?, Hooks::default());
    let local = ProcessBuilder::new_typed_vector(1, hooks.refill.clone(), None);
    let (mut builders, threads) = initialize_networking_from_sockets(local, streams, rank, 1, hooks)?;
    // Dropping this would wait for threads that never end.
    std::mem::forget(threads);

    let post = commands.clone();
    let mailbox = Arc::new(Mailbox::new(size, Box::new(move |to, message| post.give(Command::Send(to, message)))));
    let (builder, served) = (builders.remove(0), mailbox.clone());
    let worker = std::thread::Builder::new().name("rdd-cluster".into()).spawn(move || {
        // Unless it is given a time to wait, timely's worker spins instead of parking.
        let worker = Worker::new(Default::default(), Allocator::Tcp(builder.build()), Some(Instant::now()));
        serve(worker, &queue, served, (timeout / 5).min(Duration::from_secs(2)));
    })?;
    commands.1.get_or_init(|| worker.thread().clone());
    Ok(mailbox)
}

fn serve(mut worker: Worker, queue: &Receiver<Command>, mailbox: Arc<Mailbox>, heartbeat: Duration) {
    let (rank, size) = (worker.index(), worker.peers());
    let (mut input, inbox) = (InputHandle::new(), mailbox.clone());
    worker.dataflow::<u64, _, _>(|scope| {
        let by_receiver = Exchange::new(|envelope: &Envelope| envelope.0 as u64);
        scope.input_from(&mut input).container::<Vec<Envelope>>().sink(by_receiver, "mailbox", move |(arrived, _)| {
            arrived.for_each(|_, envelopes| {
                envelopes.drain(..).for_each(|(_, from, message)| inbox.deliver(from, message))
            });
        });
    });

    let mut next_beat = Instant::now();
    loop {
        let (mut envelopes, mut losses) = (Vec::new(), Vec::new());
        for command in queue.try_iter() {
            match command {
                Command::Send(to, message) => envelopes.push((to, rank, message)),
                Command::Lose(peer, what_happened) => losses.push((peer, what_happened)),
            }
        }
        if Instant::now() >= next_beat {
            envelopes.extend(
                (0..size).filter(|&to| to != rank).map(|to| (to, rank, Message::empty(0, MessageKind::Heartbeat))),
            );
            next_beat = Instant::now() + heartbeat;
        }
        // One message for each, so that timely's buffers stay small. It holds them until time advances.
        for envelope in envelopes {
            input.send(envelope);
            input.advance_to(input.time() + 1);
        }
        // What a lost peer sent last is in timely's queues by now, and must be delivered first.
        worker.step();
        losses.into_iter().for_each(|(peer, what_happened)| mailbox.lose(peer, what_happened));
        // The step may have used up the wake-up of a command that came meanwhile.
        if queue.is_empty() {
            worker.step_or_park(Some(next_beat.saturating_duration_since(Instant::now())));
        }
    }
}

/// A link whose failure is reported to the mailbox. timely would end the process over it.
struct Watched {
    link: Link,
    peer: usize,
    name: String,
    timeout: Duration,
    commands: Commands,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let cause = loop {
            match self.link.read(buffer).map_err(|error| (error.kind(), error)) {
                Ok(0) => break "it has ended, or was killed".to_owned(),
                Ok(len) => return Ok(len),
                Err((io::ErrorKind::Interrupted, _)) => {}
                Err((io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut, _)) => {
                    break format!("nothing has come from it for {} s (RDD_TIMEOUT)", self.timeout.as_secs());
                }
                Err((_, error)) => break error.to_string(),
            }
        };
        self.commands.give(Command::Lose(self.peer, format!("{} is lost: {cause}", self.name)));
        // This frees a writer that waits for the peer to read.
        _ = self.link.socket.shutdown(Shutdown::Both);
        loop {
            std::thread::park();
        }
    }
}

impl Write for Watched {
    /// The reader finds the same failure, after the peer's last messages.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.link.write(bytes).or(Ok(bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Watched {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { link: self.link.try_clone()?, name: self.name.clone(), commands: self.commands.clone(), ..*self })
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.link.socket.set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.link.socket.shutdown(how)
    }
}
