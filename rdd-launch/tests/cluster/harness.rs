//! Starting the test that is running as the processes of a cluster.

use std::ffi::OsString;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rdd_runtime::Result;
use rdd_runtime::prelude::*;
use tempfile::TempDir;

pub const SIZE: usize = 3;

/// In a process of the cluster, runs `job` and exits. In the test itself, returns a new cluster.
pub fn cluster(job: impl FnOnce(&RddContext, &Path) -> Result<()>) -> Cluster {
    if let Some(folder) = std::env::var_os("TEST_FOLDER") {
        let outcome = RddContext::new().and_then(|cx| job(&cx, Path::new(&folder)));
        std::process::exit(outcome.map_err(|error| eprintln!("error: {error}")).is_err().into());
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("secret"), "ab".repeat(32)).unwrap();
    Cluster { folder, leader: TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string() }
}

pub fn rank() -> usize {
    std::env::var("RDD_RANK").unwrap().parse().unwrap()
}

pub struct Cluster {
    folder: TempDir,
    pub leader: String,
}

impl Cluster {
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn this_test() -> [OsString; 4] {
        let name = std::thread::current().name().unwrap().to_owned();
        [std::env::current_exe().unwrap().into(), name.into(), "--exact".into(), "--nocapture".into()]
    }

    fn prepared(&self, mut command: Command) -> Command {
        command.env("TEST_FOLDER", self.folder.path()).env("RDD_THREADS", "2").env("RUST_BACKTRACE", "0");
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// `rdd-launch`, with these flags.
    pub fn launcher(&self, flags: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rdd-launch"));
        command.args(["-n", &SIZE.to_string()]).args(flags).arg("--").args(Self::this_test());
        self.prepared(command)
    }

    /// Runs the job under the launcher, which must succeed.
    #[track_caller]
    pub fn run(&self, memory: &str) -> Output {
        let output = self.launcher(&[]).env("RDD_MEMORY", memory).output().unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));
        output
    }

    /// One process, as a scheduler would start it.
    pub fn process(&self, rank: usize) -> Command {
        self.process_of(&std::env::current_exe().unwrap(), rank)
    }

    pub fn process_of(&self, binary: &Path, rank: usize) -> Command {
        let mut command = Command::new(binary);
        command
            .args(&Self::this_test()[1..])
            .env("RDD_LEADER", &self.leader)
            .env("RDD_SECRET_FILE", self.path("secret"));
        command.env("RDD_RANK", rank.to_string()).env("RDD_SIZE", SIZE.to_string());
        self.prepared(command)
    }

    pub fn start_all(&self, timeout: &str) -> Vec<Child> {
        (0..SIZE).map(|rank| self.process(rank).env("RDD_TIMEOUT", timeout).spawn().unwrap()).collect()
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[track_caller]
pub fn assert_each_fails(processes: impl IntoIterator<Item = Child>, parts: &[&str]) {
    for process in processes {
        let output = process.wait_with_output().unwrap();
        let stderr = text(&output.stderr);
        assert!(
            output.status.code() == Some(1) && parts.iter().all(|part| stderr.contains(part)),
            "{}: {stderr}",
            output.status
        );
    }
}

#[track_caller]
pub fn wait_until(is_so: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_so() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Returns whether the process exists.
pub fn signal(name: &str, process: u32) -> bool {
    Command::new("sh").args(["-c", &format!("kill -{name} {process} 2>/dev/null")]).status().unwrap().success()
}

/// In a container, nothing may be there to reap a process that has ended.
pub fn is_running(process: u32) -> bool {
    let is_zombie = std::fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| stat.contains(") Z "));
    !is_zombie && signal("0", process)
}
