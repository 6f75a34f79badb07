//! Finding the other processes from the leader's address alone.
//!
//! Each process calls the leader and says where it listens. When all have, the leader tells them
//! everyone's address, and each calls those of a lower rank. Then nothing listens any more.

use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::ops::Range;
use std::time::{Duration, Instant};

use crossbeam::channel::unbounded;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::tls::{Identity, Link};
use crate::base::settings::Membership;

/// How long a caller may stay silent. Each is answered on a thread of its own, so it delays nobody.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Serialize, Deserialize)]
struct Hello {
    rank: usize,
    size: usize,
    binary: u64,
    port: u16,
}

/// Everyone's address, or why there will be no cluster.
type Welcome = Result<Vec<SocketAddr>, String>;

/// A link to each process but this one, by rank.
pub(super) fn meet(membership: &Membership, identity: &Identity, binary: u64) -> Result<Vec<Option<Link>>, String> {
    let Membership { rank, size, .. } = *membership;
    let hello = Hello { rank, size, port: 0, binary };
    let mut meeting = Meeting { membership, identity, hello, links: (0..size).map(|_| None).collect() };
    if rank == 0 { meeting.lead() } else { meeting.follow() }?;
    Ok(meeting.links)
}

struct Meeting<'m> {
    membership: &'m Membership,
    identity: &'m Identity,
    hello: Hello,
    links: Vec<Option<Link>>,
}

impl Meeting<'_> {
    fn lead(&mut self) -> Result<(), String> {
        let leader = &self.membership.leader;
        let listener = listen_as(leader).map_err(|error| format!("cannot listen at RDD_LEADER, {leader}: {error}"))?;
        let mut addresses = vec![SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)); self.hello.size];
        let welcome: Welcome = self.admit(&listener, 1..self.hello.size, &mut addresses).map(|()| addresses);
        // A link that has broken shows at the first action.
        self.links.iter_mut().flatten().for_each(|link| _ = send(link, &welcome));
        welcome.map(drop)
    }

    fn follow(&mut self) -> Result<(), String> {
        let Membership { leader, rank, size, timeout, .. } = self.membership;
        let unreachable = |peer: usize, at: &dyn std::fmt::Display, error: io::Error| match error.get_ref() {
            Some(cause) if cause.is::<rustls::Error>() => {
                format!("process {peer} at {at} does not share this process's secret: {cause}")
            }
            _ => format!("cannot join process {peer} at {at} within {} s (RDD_TIMEOUT): {error}", timeout.as_secs()),
        };
        let mut ask = || {
            let mut link = self.call(leader)?;
            let listener = TcpListener::bind((link.socket.local_addr()?.ip(), 0))?;
            send(&mut link, &Hello { port: listener.local_addr()?.port(), ..self.hello })?;
            // The leader knows who is missing, so it must be the first to lose patience.
            link.socket.set_read_timeout(Some(*timeout + PATIENCE))?;
            let welcome: Welcome = receive(&mut link)?;
            self.links[0] = Some(link);
            Ok((listener, welcome))
        };
        let (listener, welcome) = ask().map_err(|error| unreachable(0, leader, error))?;
        let mut addresses = welcome?;
        for (peer, address) in addresses.iter_mut().enumerate().take(*rank).skip(1) {
            // A process that has reached the leader over loopback is on the leader's host.
            if let Some(Ok(leader)) =
                self.links[0].as_ref().filter(|_| address.ip().is_loopback()).map(|l| l.socket.peer_addr())
            {
                address.set_ip(leader.ip());
            }
            let link = self.call(*address).and_then(|mut link| send(&mut link, &self.hello).map(|()| link));
            self.links[peer] = Some(link.map_err(|error| unreachable(peer, address, error))?);
        }
        self.admit(&listener, rank + 1..*size, &mut addresses)
    }

    /// Keeps trying, since the other process may not have started, nor its name resolve yet.
    fn call(&self, address: impl ToSocketAddrs) -> io::Result<Link> {
        let started = Instant::now();
        let socket = loop {
            let connect = |found: SocketAddr| TcpStream::connect_timeout(&found, self.membership.timeout.min(PATIENCE));
            let sockets = address.to_socket_addrs().and_then(|mut all| {
                let first = connect(all.next().ok_or(io::ErrorKind::NotFound)?);
                first.or_else(|error| all.find_map(|found| connect(found).ok()).ok_or(error))
            });
            match sockets {
                Err(_) if started.elapsed() < self.membership.timeout => {
                    std::thread::sleep(
                        (started.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(500)),
                    );
                }
                socket => break socket?,
            }
        };
        socket.set_read_timeout(Some(self.membership.timeout))?;
        self.identity.call(socket)
    }

    /// Waits for a call from each of `ranks`, and notes where it listens.
    fn admit(
        &mut self,
        listener: &TcpListener,
        ranks: Range<usize>,
        addresses: &mut [SocketAddr],
    ) -> Result<(), String> {
        let (deadline, (greeted, greetings)) = (Instant::now() + self.membership.timeout, unbounded());
        listener.set_nonblocking(true).map_err(|error| error.to_string())?;
        let (mut refusal, mut refused) = (None, Vec::new());
        loop {
            let missing: Vec<String> =
                ranks.clone().filter(|&rank| self.links[rank].is_none()).map(|r| r.to_string()).collect();
            // All are heard even after a refusal, so that all learn its reason.
            if missing.len() <= refused.len() || Instant::now() > deadline {
                let seconds = self.membership.timeout.as_secs();
                let late = || format!("process {} did not join within {seconds} s (RDD_TIMEOUT)", missing.join(", "));
                let refusal = refusal.or_else(|| (!missing.is_empty()).then(late));
                refused.iter_mut().for_each(|link| _ = send(link, &Welcome::Err(refusal.clone().unwrap_or_default())));
                return refusal.map_or(Ok(()), Err);
            }
            for (socket, _) in std::iter::from_fn(|| listener.accept().ok()).take(64) {
                let (identity, greeted) = (self.identity.clone(), greeted.clone());
                // A stranger fails the handshake, and is forgotten.
                _ = std::thread::Builder::new()
                    .spawn(move || greet(&identity, socket).map(|greeting| _ = greeted.send(greeting)));
            }
            let Ok((link, Hello { rank, size, binary, port }, ip)) = greetings.recv_timeout(Duration::from_millis(1))
            else {
                continue;
            };
            let problem = if binary != self.hello.binary {
                "runs another binary".to_owned()
            } else if size != self.hello.size {
                format!("expects {size} processes, not {}", self.hello.size)
            } else if !ranks.contains(&rank) || self.links[rank].is_some() {
                "has the rank of another".to_owned()
            } else {
                (self.links[rank], addresses[rank]) = (Some(link), (ip, port).into());
                continue;
            };
            refusal.get_or_insert(format!("process {rank} at {ip} {problem}"));
            refused.push(link);
        }
    }
}

fn greet(identity: &Identity, socket: TcpStream) -> io::Result<(Link, Hello, IpAddr)> {
    socket.set_nonblocking(false)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    let ip = socket.peer_addr()?.ip().to_canonical();
    let mut link = identity.answer(socket)?;
    receive(&mut link).map(|hello| (link, hello, ip))
}

/// Listens on the leader's port: at its address if that is written out, or is `localhost`, and
/// otherwise at all, since a host's own name often resolves to loopback there.
fn listen_as(leader: &str) -> io::Result<TcpListener> {
    if leader.parse::<SocketAddr>().is_ok() || leader.starts_with("localhost:") {
        return TcpListener::bind(leader);
    }
    let port = leader.rsplit_once(':').and_then(|(_, port)| port.parse().ok()).ok_or(io::ErrorKind::InvalidInput)?;
    let is_v6 = leader.to_socket_addrs().is_ok_and(|mut found| found.all(|address| address.is_ipv6()));
    TcpListener::bind((if is_v6 { IpAddr::from(Ipv6Addr::UNSPECIFIED) } else { Ipv4Addr::UNSPECIFIED.into() }, port))
}

fn send(link: &mut Link, message: &impl Serialize) -> io::Result<()> {
    link.write_all(&serde_json::to_vec(message)?)
}

/// Reads one JSON object, and not a byte more.
fn receive<T: DeserializeOwned>(link: &mut Link) -> io::Result<T> {
    Ok(T::deserialize(&mut serde_json::Deserializer::from_reader(link))?)
}
