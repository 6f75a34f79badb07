//! Jobs on several processes, over loopback. Each test starts its own program again as those processes.
#![cfg(unix)]

mod checkpoints;
mod faults;
mod harness;
mod jobs;
mod launcher;
