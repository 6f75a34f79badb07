//! Starts a program on many processes or hosts, as one job with one log and one exit code.

mod process;

use std::io;
use std::net::TcpListener;
use std::num::NonZero;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use clap::Parser;

use crate::process::Process;

/// How long the others have to report by themselves after one process has failed.
const GRACE: Duration = Duration::from_secs(3);

/// Starts a program that is built with rdd-runtime's feature `cluster` on many processes or hosts.
///
/// The first process has the standard output. The standard error of all is merged, each line after its
/// rank. The exit code is that of the first to fail. When the launcher ends, however it does, so do they.
#[derive(Parser)]
#[command(version, group = clap::ArgGroup::new("where").required(true).multiple(true))]
struct Cli {
    /// How many processes to start on this machine, or on each host
    #[arg(short = 'n', long, group = "where", value_name = "N")]
    processes: Option<NonZero<usize>>,
    /// Start them on these hosts over ssh. Each must have the program and this folder, at the same paths
    #[arg(long, group = "where", value_delimiter = ',', value_name = "A,B,C", value_parser = host)]
    hosts: Vec<String>,
    /// Start the whole job again, up to this many times, if it fails
    #[arg(long, default_value_t = 0, value_name = "N")]
    restarts: u32,
    /// Where the others reach the first process [default: the first host, and a random port]
    #[arg(long, value_name = "HOST:PORT")]
    leader: Option<String>,
    /// The command that logs in to a host, without asking anything
    #[arg(long, default_value = "ssh -o BatchMode=yes -o ServerAliveInterval=10", value_name = "COMMAND")]
    ssh: String,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "PROGRAM")]
    command: Vec<String>,
}

fn host(name: &str) -> Result<String, &'static str> {
    // ssh would take that for an option.
    if name.is_empty() || name.starts_with('-') { Err("not a host's name") } else { Ok(name.to_owned()) }
}

fn main() -> ExitCode {
    launch(&Cli::parse()).map(ExitCode::from).unwrap_or_else(|error| {
        eprintln!("rdd-launch: {error}");
        ExitCode::FAILURE
    })
}

fn launch(cli: &Cli) -> io::Result<u8> {
    let name = hex::encode(random::<8>()?);
    let mut code = attempt(cli, &name, 0)?;
    for restart in 1..=cli.restarts {
        if code == 0 {
            break;
        }
        eprintln!("rdd-launch: restart {restart} of {}", cli.restarts);
        code = attempt(cli, &name, restart)?;
    }
    Ok(code)
}

/// Runs the job once, after `restarts` earlier runs, and returns its exit code.
fn attempt(cli: &Cli, name: &str, restarts: u32) -> io::Result<u8> {
    let hosts: Vec<Option<&str>> =
        if cli.hosts.is_empty() { vec![None] } else { cli.hosts.iter().map(|host| Some(&**host)).collect() };
    let hosts = Vec::from_iter(hosts.into_iter().flat_map(|host| vec![host; cli.processes.map_or(1, usize::from)]));
    let (leader, secret) = (leader(cli)?, hex::encode(random::<32>()?));
    let ssh = shell_words::split(&cli.ssh).map_err(io::Error::other)?;

    let (ended, endings) = mpsc::channel();
    let start = |(rank, host): (usize, &Option<&str>)| {
        let neighbours = hosts.iter().filter(|other| *other == host).count();
        let settings = [
            ("RDD_LEADER", leader.clone()),
            ("RDD_RANK", rank.to_string()),
            ("RDD_SIZE", hosts.len().to_string()),
            ("RDD_LOCAL_SIZE", neighbours.to_string()),
            ("RDD_LAUNCH", name.to_owned()),
            ("RDD_RESUME", u8::from(restarts > 0).to_string()),
        ];
        Process::start(rank, host.map(|host| (&ssh[..], host)), &settings, &secret, &cli.command, ended.clone())
    };
    // Dropping these ends the processes.
    let mut processes = hosts.iter().enumerate().map(start).collect::<io::Result<Vec<_>>>()?;
    drop(ended);

    let Some((rank, code)) = endings.iter().find(|&(_, code)| code != 0) else { return Ok(0) };
    let wait = || {
        let deadline = Instant::now() + GRACE;
        while endings.recv_timeout(deadline.saturating_duration_since(Instant::now())).is_ok() {}
    };
    wait();
    processes.clear();
    wait();
    let on = hosts[rank].map_or(String::new(), |host| format!(" on {host}"));
    eprintln!("rdd-launch: process {rank}{on} failed with exit code {code}");
    Ok(code)
}

fn leader(cli: &Cli) -> io::Result<String> {
    Ok(match (&cli.leader, cli.hosts.first()) {
        (Some(leader), _) => leader.clone(),
        (None, None) => TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string(),
        // Below the ports that systems give to outgoing connections.
        (None, Some(login)) => {
            let (host, port) =
                (login.rsplit('@').next().unwrap_or(login), 20_000 + u16::from_le_bytes(random()?) % 10_000);
            if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
        }
    })
}

fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)?;
    Ok(bytes)
}
