//! One process of a job, here or on another host.
//!
//! Either way it runs under a line of `sh`, which reads the secret from its standard input and kills
//! its own process group when that closes, and the program's if that has made one. So no process outlives
//! the launcher, even after `kill -9` or under a wrapper script, and the secret is in no file, no
//! environment and no command line.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::mpsc::Sender;

/// Takes the folder, and then the settings and the command for `env`.
const SUPERVISOR: &str = "\
    cd \"$1\" && shift && read -r secret && exec 4<&0 || exit; \
    printf %s \"$secret\" | env RDD_SECRET_FILE=/dev/fd/3 \"$@\" 3<&0 4<&- </dev/null & program=$!; \
    { read -r never <&4; kill -9 -$program; kill -9 0; } >/dev/null 2>&1 & watcher=$!; \
    wait $program; code=$?; kill $watcher 2>/dev/null; exit $code";

/// The process runs until it ends or this is dropped.
pub struct Process {
    _lifeline: ChildStdin,
}

impl Process {
    /// `remote` is the command that logs in, and the host. `ended` gets the rank and the exit code.
    pub fn start(
        rank: usize,
        remote: Option<(&[String], &str)>,
        settings: &[(&str, String)],
        secret: &str,
        program: &[String],
        ended: Sender<(usize, u8)>,
    ) -> io::Result<Self> {
        let mut words = supervised(settings, program)?;
        if let Some((ssh, host)) = remote {
            words = [ssh, &[host.to_owned(), shell_words::join(words)]].concat();
        }
        let stdout = if rank == 0 { Stdio::inherit() } else { Stdio::null() };
        let mut command = Command::new(&words[0]);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = command.args(&words[1..]).stdin(Stdio::piped()).stdout(stdout).stderr(Stdio::piped()).spawn();
        let mut child = child.map_err(|error| io::Error::other(format!("cannot start `{}`: {error}", words[0])))?;
        let (mut lifeline, log) = child.stdin.take().zip(child.stderr.take()).expect("both are piped");
        // If it has ended already, its exit code tells why.
        _ = writeln!(lifeline, "{secret}");

        let (logged, log_ended) = std::sync::mpsc::channel::<()>();
        std::thread::spawn(move || {
            for line in BufReader::new(log).split(b'\n').map_while(Result::ok) {
                _ = io::stderr().write_all(&[format!("[{rank}] ").as_bytes(), &line, b"\n"].concat());
            }
            drop(logged);
        });
        std::thread::spawn(move || {
            let code = child.wait().ok().and_then(|status| status.code()).unwrap_or(1);
            // A program that it has left behind may hold the log open.
            _ = log_ended.recv_timeout(std::time::Duration::from_secs(1));
            _ = ended.send((rank, u8::try_from(code).unwrap_or(1)));
        });
        Ok(Self { _lifeline: lifeline })
    }
}

/// The words that run `program` in this folder, with this environment's `RDD_` settings and `settings`.
fn supervised(settings: &[(&str, String)], program: &[String]) -> io::Result<Vec<String>> {
    let folder = std::env::current_dir()?.into_os_string().into_string();
    let folder = folder.map_err(|_| io::Error::other("the path of the current folder is not UTF-8"))?;
    let own = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let own = own.filter(|(name, _)| name.starts_with("RDD_") && name != "RDD_SECRET_FILE");
    let variables = own.chain(settings.iter().map(|(name, value)| ((*name).to_owned(), value.clone())));
    let start = ["sh", "-c", SUPERVISOR, "rdd-launch", &folder].map(String::from);
    // `env` would take a program with `=` in its path for one more setting.
    let exec = ["sh", "-c", "exec \"$@\"", "rdd-launch"].map(String::from);
    Ok(start
        .into_iter()
        .chain(variables.map(|(name, value)| format!("{name}={value}")))
        .chain(exec)
        .chain(program.to_vec())
        .collect())
}
