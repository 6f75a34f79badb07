//! Peers that die, freeze, never come or should not be let in.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

use rdd_runtime::Result;
use rdd_runtime::prelude::*;

use crate::harness::{SIZE, assert_each_fails, cluster, rank, signal, text, wait_until};

/// Shuffles and saves for ever, and makes a file once it is under way.
fn endless_job(cx: &RddContext, folder: &Path) -> Result<()> {
    let rows = cx.range(0..100_000).repartition(6).flat_map(|n| (n..).filter(|n| n % 1_000_000 == 0));
    let outcome = rows
        .inspect(|_| std::fs::write(folder.join(format!("busy-{}", rank())), "").unwrap())
        .save_as_text_file(folder.join("out"));
    assert!(cx.range(0..1).count().is_err(), "a lost peer ends the context");
    outcome
}

fn sum_job(cx: &RddContext, _: &Path) -> Result<()> {
    assert_eq!(cx.range(0..100).distinct().sum()?, 4_950);
    Ok(())
}

fn assert_all_succeed(processes: Vec<std::process::Child>) {
    for output in processes.into_iter().map(|process| process.wait_with_output().unwrap()) {
        assert!(output.status.success(), "{}", text(&output.stderr));
    }
}

#[test]
fn a_killed_or_frozen_peer_is_named_by_every_survivor() {
    for (victim, how, cause) in [(1, "KILL", ""), (0, "KILL", ""), (2, "STOP", "nothing has come from it for 3 s")] {
        let cluster = cluster(endless_job);
        let mut processes = cluster.start_all(if how == "STOP" { "3" } else { "600" });
        wait_until(|| (0..SIZE).all(|rank| cluster.path(&format!("busy-{rank}")).exists()));
        let mut lost = processes.remove(victim);
        signal(how, lost.id());
        assert_each_fails(processes, &[&format!("process {victim} at 127.0.0.1 is lost: {cause}")]);
        lost.kill().and_then(|()| lost.wait()).unwrap();
        assert!(!cluster.path("out").exists());
    }
}

#[test]
fn a_peer_that_never_starts_is_named() {
    let cluster = cluster(sum_job);
    let start = |rank| cluster.process(rank).env("RDD_TIMEOUT", "2").spawn().unwrap();
    assert_each_fails([0, 2].map(start), &["process 1 did not join within 2 s"]);
    assert_each_fails([1, 2].map(start), &["cannot join process 0 at", "RDD_TIMEOUT"]);
}

#[test]
fn a_peer_with_another_binary_is_named() {
    let cluster = cluster(sum_job);
    // Made by another process, since a file that this one has open for writing cannot be run.
    let copy = ["-c", "cp \"$0\" \"$1\" && echo >>\"$1\""];
    assert!(
        std::process::Command::new("sh")
            .args(copy)
            .args([std::env::current_exe().unwrap(), cluster.path("other")])
            .status()
            .unwrap()
            .success()
    );
    let processes = [cluster.process(0), cluster.process_of(&cluster.path("other"), 1), cluster.process(2)];
    assert_each_fails(
        processes.map(|mut process| process.spawn().unwrap()),
        &["process 1 at 127.0.0.1 runs another binary"],
    );
}

#[test]
fn strangers_neither_get_in_nor_stop_the_job() {
    let cluster = cluster(sum_job);
    let mut processes = vec![cluster.process(0).spawn().unwrap(), cluster.process(1).spawn().unwrap()];
    wait_until(|| TcpStream::connect(&cluster.leader).is_ok());
    let _silent = [(); 5].map(|()| TcpStream::connect(&cluster.leader).unwrap());
    for junk in
        [&b"GET / HTTP/1.0\r\n\r\n"[..], &[0x16, 3, 1, 0xff, 0xff], br#"{"rank":2,"size":3,"binary":0,"port":1}"#]
    {
        TcpStream::connect(&cluster.leader).unwrap().write_all(junk).unwrap();
    }
    std::fs::write(cluster.path("wrong"), "cd".repeat(32)).unwrap();
    std::fs::write(cluster.path("weak"), "hunter2").unwrap();
    let with = |secret| [cluster.process(2).env("RDD_SECRET_FILE", cluster.path(secret)).spawn().unwrap()];
    assert_each_fails(with("wrong"), &["does not share this process's secret"]);
    assert_each_fails(with("weak"), &["RDD_SECRET_FILE", "32 random bytes"]);

    processes.push(cluster.process(2).spawn().unwrap());
    assert_all_succeed(processes);
}

#[test]
fn rows_cross_the_network_encrypted() {
    let cluster =
        cluster(|cx, _| cx.range(0..2_000).map(|_| "confidential".to_owned()).repartition(6).collect().map(drop));
    // Process 1 reaches the leader through a relay that keeps all that passes.
    let (relay, seen) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
    let mut processes = vec![cluster.process(0).spawn().unwrap(), cluster.process(2).spawn().unwrap()];
    wait_until(|| TcpStream::connect(&cluster.leader).is_ok());
    processes.push(cluster.process(1).env("RDD_LEADER", relay.local_addr().unwrap().to_string()).spawn().unwrap());
    let (near, far) = (relay.accept().unwrap().0, TcpStream::connect(&cluster.leader).unwrap());
    for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
        let (seen, mut bytes) = (seen.clone(), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(len @ 1..) = from.read(&mut bytes) {
                seen.lock().unwrap().extend(&bytes[..len]);
                _ = to.write_all(&bytes[..len]);
            }
            _ = to.shutdown(std::net::Shutdown::Write);
        });
    }
    assert_all_succeed(processes);
    let seen = text(&seen.lock().unwrap());
    assert!(seen.len() > 10_000 && !seen.contains("confidential"));
}

#[test]
fn a_scheduler_gives_the_rank_and_the_size() {
    let cluster = cluster(sum_job);
    for variable in ["SLURM_PROCID", "JOB_COMPLETION_INDEX"] {
        let start = |rank: usize| {
            let mut process = cluster.process(rank);
            process
                .env_remove("RDD_RANK")
                .env_remove("RDD_SIZE")
                .env(variable, rank.to_string())
                .env("SLURM_NTASKS", "3");
            process.spawn().unwrap()
        };
        assert_all_succeed((0..SIZE).map(start).collect());
    }
    assert_each_fails([cluster.process(3).spawn().unwrap()], &["RDD_RANK must be from 0 to 2"]);
}
