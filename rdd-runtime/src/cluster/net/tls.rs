//! Connections that only a holder of the job's secret can make, accept or read.
//!
//! The secret is the seed of an Ed25519 key. Every process signs the same certificate with it, and
//! trusts nothing else, as a client and as a server.

use std::error::Error;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rustls::pki_types::{PrivateKeyDer, PrivatePkcs8KeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, ClientConnection, Connection, RootCertStore, ServerConfig, ServerConnection};

use crate::base::lock;

const NAME: &str = "rdd.invalid";
/// What comes before the seed in the PKCS #8 form of an Ed25519 key.
const KEY_HEADER: [u8; 16] = [0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20];
const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub(super) struct Identity {
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
}

impl Identity {
    pub fn from_secret_file(path: &Path) -> Result<Self, String> {
        let refused =
            |problem: &dyn std::fmt::Display| format!("RDD_SECRET_FILE is {}, which {problem}", path.display());
        let mut content = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(256).read_to_end(&mut content));
        read.map_err(|error| refused(&format_args!("cannot be read: {error}")))?;
        // Whoever sees a handshake can try guesses at leisure, so a password will not do.
        let random = "must hold 32 random bytes as 64 hex digits, such as `openssl rand -hex 32` prints";
        let secret = <[u8; 32] as hex::FromHex>::from_hex(content.trim_ascii()).map_err(|_| refused(&random))?;
        Self::new(&secret).map_err(|error| refused(&format_args!("gives no key: {error}")))
    }

    fn new(secret: &[u8; 32]) -> Result<Self, Box<dyn Error>> {
        let key = PrivatePkcs8KeyDer::from([&KEY_HEADER[..], secret].concat());
        let signer = rcgen::KeyPair::from_pkcs8_der_and_sign_algo(&key, &rcgen::PKCS_ED25519)?;
        let certificate = rcgen::CertificateParams::new([NAME.to_owned()])?.self_signed(&signer)?.der().clone();
        let mut roots = RootCertStore::empty();
        roots.add(certificate.clone())?;

        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds, unlike aws-lc")]
        let (roots, provider) = (Arc::new(roots), Arc::new(rustls::crypto::ring::default_provider()));
        let (key, versions) = (PrivateKeyDer::from(key), [&rustls::version::TLS13]);
        let client = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&versions)?
            .with_root_certificates(roots.clone())
            .with_client_auth_cert(vec![certificate.clone()], key.clone_key())?;
        let server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&versions)?
            .with_client_cert_verifier(WebPkiClientVerifier::builder_with_provider(roots, provider).build()?)
            .with_single_cert(vec![certificate], key)?;
        Ok(Self { client: Arc::new(client), server: Arc::new(server) })
    }

    pub fn call(&self, socket: TcpStream) -> io::Result<Link> {
        let connection = ClientConnection::new(self.client.clone(), NAME.try_into().map_err(io::Error::other)?);
        Link::new(socket, connection.map_err(io::Error::other)?.into())
    }

    pub fn answer(&self, socket: TcpStream) -> io::Result<Link> {
        Link::new(socket, ServerConnection::new(self.server.clone()).map_err(io::Error::other)?.into())
    }
}

/// One handle on a connection. One handle may read while another writes, since they never hold the
/// shared state while they wait for the socket.
pub(super) struct Link {
    pub socket: TcpStream,
    connection: Arc<Mutex<Connection>>,
    /// Encrypted bytes: `received[unread]` are still to be decrypted.
    received: Vec<u8>,
    unread: std::ops::Range<usize>,
    outgoing: Vec<u8>,
}

impl Link {
    fn new(mut socket: TcpStream, mut connection: Connection) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        while connection.is_handshaking() || connection.wants_write() {
            connection.complete_io(&mut socket)?;
        }
        Ok(Self::with(socket, Arc::new(Mutex::new(connection))))
    }

    fn with(socket: TcpStream, connection: Arc<Mutex<Connection>>) -> Self {
        Self { socket, connection, received: Vec::new(), unread: 0..0, outgoing: Vec::new() }
    }

    /// Another handle. Any one of them may go on reading, so each gets a copy of what has been received.
    pub fn try_clone(&self) -> io::Result<Self> {
        let (received, unread) = (self.received.clone(), self.unread.clone());
        Ok(Self { received, unread, ..Self::with(self.socket.try_clone()?, self.connection.clone()) })
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let mut connection = lock(&self.connection);
            match connection.reader().read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return outcome,
            }
            if self.unread.is_empty() {
                drop(connection);
                self.received.resize(BUFFER_BYTES, 0);
                self.unread = 0..self.socket.read(&mut self.received)?;
                if self.unread.is_empty() {
                    return Ok(0);
                }
            } else {
                self.unread.start += connection.read_tls(&mut &self.received[self.unread.clone()])?;
                connection.process_new_packets().map_err(io::Error::other)?;
            }
        }
    }
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.outgoing.clear();
        let mut connection = lock(&self.connection);
        let taken = connection.writer().write(bytes)?;
        while connection.wants_write() {
            connection.write_tls(&mut self.outgoing)?;
        }
        drop(connection);
        self.socket.write_all(&self.outgoing).map(|()| taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
