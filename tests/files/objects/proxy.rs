//! An HTTP proxy in front of the tests' store, which adds delays and faults.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, RwLock};
use std::thread;

pub enum Answer {
    /// That of the store.
    Real,
    /// This status and code, without asking the store.
    Error(u16, &'static str),
    /// The first bytes of the store's, after which the connection is closed.
    Cut(u64),
    /// The first bytes of the store's, and then nothing.
    Stall(u64),
}

/// Is shown the head of each request, and may take its time.
type Rule = Arc<dyn Fn(&str) -> Answer + Send + Sync>;

pub struct Proxy {
    rule: RwLock<Rule>,
    /// The bytes of all answers.
    pub bytes: AtomicU64,
}

impl Proxy {
    pub fn start(listener: TcpListener, store: String) -> &'static Self {
        let proxy =
            &*Box::leak(Box::new(Self { rule: RwLock::new(Arc::new(|_| Answer::Real)), bytes: AtomicU64::new(0) }));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let store = store.clone();
                thread::spawn(move || proxy.serve(&client, &TcpStream::connect(store)?));
            }
        });
        proxy
    }

    pub fn set(&self, rule: impl Fn(&str) -> Answer + Send + Sync + 'static) {
        *self.rule.write().unwrap() = Arc::new(rule);
    }

    fn serve(&self, mut client: &TcpStream, mut store: &TcpStream) -> io::Result<()> {
        client.set_nodelay(true).and(store.set_nodelay(true))?;
        let (mut requests, mut answers) = (BufReader::new(client), BufReader::new(store));
        loop {
            let head = read_head(&mut requests)?;
            let mut body = Vec::new();
            requests.by_ref().take(content_length(&head)).read_to_end(&mut body)?;
            let rule = self.rule.read().unwrap().clone();
            let answer = rule(&head);
            let most = match answer {
                Answer::Real => u64::MAX,
                Answer::Cut(bytes) | Answer::Stall(bytes) => bytes,
                Answer::Error(status, code) => {
                    // As S3's own errors do, this repeats the request.
                    let body = format!("<Error><Code>{code}</Code><Request>{head}</Request></Error>");
                    let body = if head.starts_with("HEAD") { "" } else { &body };
                    client.write_all(
                        format!("HTTP/1.1 {status} Error\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes(),
                    )?;
                    continue;
                }
            };
            store.write_all(head.as_bytes()).and_then(|()| store.write_all(&body))?;
            self.relay(&mut answers, client, if head.starts_with("HEAD") { 0 } else { most })?;
            match answer {
                Answer::Cut(_) => return client.shutdown(Shutdown::Both),
                Answer::Stall(_) => return io::copy(&mut requests, &mut io::sink()).map(drop),
                _ => {}
            }
        }
    }

    /// Passes on one answer, with up to `most` bytes of its body.
    fn relay(&self, answers: &mut BufReader<&TcpStream>, mut client: &TcpStream, most: u64) -> io::Result<()> {
        let head = read_head(answers)?;
        client.write_all(head.as_bytes())?;
        let mut bytes = io::copy(&mut answers.take(content_length(&head).min(most)), &mut client)?;
        let mut has_chunks = most > 0 && head.to_lowercase().contains("transfer-encoding: chunked");
        while has_chunks {
            let mut line = String::new();
            answers.read_line(&mut line)?;
            let len = u64::from_str_radix(line.trim(), 16).map_err(io::Error::other)?;
            bytes += io::copy(&mut line.as_bytes().chain(answers.take(len + 2)), &mut client)?;
            has_chunks = len > 0;
        }
        self.bytes.fetch_add(bytes, Relaxed);
        Ok(())
    }
}

fn read_head(input: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if input.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

fn content_length(head: &str) -> u64 {
    let value = head.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    value.unwrap_or(0)
}
