//! The cluster that the environment describes.

use std::path::PathBuf;
use std::time::Duration;

use super::Setting;
use crate::base::Result;

const MOST_PROCESSES: usize = 4096;
const DEFAULT_TIMEOUT_SECONDS: usize = 30;

#[derive(Clone)]
#[cfg_attr(not(feature = "cluster"), expect(dead_code, reason = "only the network reads most of it"))]
pub(crate) struct Membership {
    /// The host and port of rank 0.
    pub leader: String,
    pub rank: usize,
    pub size: usize,
    pub secret_file: PathBuf,
    /// How long a process may take to join, or stay silent.
    pub timeout: Duration,
    pub launch: Option<String>,
    /// Whether checkpoints of an earlier run of this launch may be read.
    pub resumes: bool,
    /// How many of the processes share this host's cores and memory.
    pub neighbours: usize,
}

impl Membership {
    /// Only `RDD_LEADER` turns clustering on, since a scheduler sets its own variables for any job.
    pub(super) fn from_environment() -> Result<Option<Self>> {
        let setting = |variable| Setting("", variable);
        let has_port = |text: &str| text.rsplit_once(':')?.1.parse::<u16>().ok().map(|_| text.to_owned());
        let Some(leader) = setting("RDD_LEADER").read(None, "a host and port such as node0:7077", has_port)? else {
            return Ok(None);
        };
        let first_set = |variables: &[&'static str]| {
            let found = variables.iter().map(|variable| setting(variable)).find(|setting| setting.variable().is_some());
            found.ok_or_else(|| setting(variables[0]).bad("must be set, since RDD_LEADER is"))
        };
        let size = first_set(&["RDD_SIZE", "SLURM_NTASKS"])?.count(None, MOST_PROCESSES)?.unwrap_or(1);
        let below_size = |text: &str| text.parse().ok().filter(|rank| *rank < size);
        let rank = first_set(&["RDD_RANK", "SLURM_PROCID", "JOB_COMPLETION_INDEX"])?;
        let is_name = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-').then(|| text.to_owned());
        Ok(Some(Self {
            leader,
            size,
            rank: rank.read(None, &format!("from 0 to {}", size - 1), below_size)?.unwrap_or(0),
            secret_file: first_set(&["RDD_SECRET_FILE"])?.variable().unwrap_or_default().into(),
            timeout: Duration::from_secs(
                setting("RDD_TIMEOUT").count(None, 1 << 20)?.unwrap_or(DEFAULT_TIMEOUT_SECONDS) as u64,
            ),
            launch: setting("RDD_LAUNCH").read(None, "letters, digits and hyphens", is_name)?,
            resumes: setting("RDD_RESUME").switch(None)?.unwrap_or(false),
            neighbours: setting("RDD_LOCAL_SIZE").count(None, size)?.unwrap_or(1),
        }))
    }
}
