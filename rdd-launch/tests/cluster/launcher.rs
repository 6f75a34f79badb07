//! What `rdd-launch` adds: one log, one exit code, restarts, and no process left behind.

use std::fs::{File, read_to_string};
use std::io::Write;
use std::process::Command;

use crate::harness::{SIZE, cluster, is_running, rank, signal, text, wait_until};

#[test]
fn output_comes_once_and_logs_are_merged() {
    let output = cluster(|cx, _| {
        println!("the sum is {}", cx.range(0..100).sum()?);
        eprintln!("hello from {}", rank());
        Ok(())
    })
    .run("8M");
    assert_eq!(text(&output.stdout).matches("the sum is 4950").count(), 1);
    assert!((0..SIZE).all(|rank| text(&output.stderr).contains(&format!("[{rank}] hello from {rank}\n"))));
}

#[test]
fn arguments_stay_text_and_the_first_failure_is_the_exit_code() {
    let awkward = "it's $HOME; `id` \"a  b\" *";
    // A stand-in for ssh that does what its server does: it gives the command to a shell.
    for place in [&["-n", "2"][..], &["--hosts", "a,b", "--ssh", "sh -c 'exec sh -c \"$2\"' ssh"]] {
        let launch = |program: &[&str]| {
            Command::new(env!("CARGO_BIN_EXE_rdd-launch")).args(place).arg("--").args(program).output().unwrap()
        };
        assert_eq!(text(&launch(&["printf", "%s", awkward]).stdout), awkward);
        let failed = launch(&["sh", "-c", "[ $RDD_RANK = 1 ] && exit 7; exec sleep 600"]);
        assert!(
            failed.status.code() == Some(7) && text(&failed.stderr).contains("rdd-launch: process 1"),
            "{failed:?}"
        );
        assert_eq!(launch(&["./no-such-program"]).status.code(), Some(127));
    }
}

#[test]
fn no_process_outlives_the_launcher() {
    for how in ["TERM", "KILL"] {
        let cluster = cluster(|cx, folder| {
            std::fs::write(folder.join(rank().to_string()), format!("{}\n", std::process::id())).unwrap();
            cx.range(0..u64::MAX).for_each(|_| std::thread::sleep(std::time::Duration::from_millis(10)))
        });
        let mut launcher = cluster.launcher(&[]).spawn().unwrap();
        let id =
            |rank: usize| read_to_string(cluster.path(&rank.to_string())).ok()?.strip_suffix('\n')?.parse::<u32>().ok();
        wait_until(|| (0..SIZE).all(|rank| id(rank).is_some()));
        signal(how, launcher.id());
        launcher.wait().unwrap();
        wait_until(|| (0..SIZE).all(|rank| !is_running(id(rank).unwrap())));
    }
}

#[test]
fn a_program_under_a_wrapper_script_ends_with_the_launcher() {
    // `timeout` makes a process group of its own.
    for wrapper in [&[][..], if cfg!(target_os = "linux") { &["timeout", "600"] } else { &[] }] {
        let folder = tempfile::tempdir().unwrap();
        let (path, script) = (folder.path().join("id"), "sleep 600 & echo $! >\"$0\"; wait");
        let mut launcher = Command::new(env!("CARGO_BIN_EXE_rdd-launch"));
        launcher.args(["-n", "1", "--"]).args(wrapper).args(["sh", "-c", script]).arg(&path);
        let mut launcher = launcher.spawn().unwrap();
        let id = || read_to_string(&path).ok()?.strip_suffix('\n')?.parse::<u32>().ok();
        wait_until(|| id().is_some());
        launcher.kill().and_then(|()| launcher.wait()).unwrap();
        wait_until(|| !is_running(id().unwrap()));
    }
}

#[test]
fn two_commands_of_one_launch_do_not_share_checkpoints() {
    let cluster = cluster(|cx, folder| {
        let end = std::env::args().next_back().unwrap().parse().unwrap();
        assert_eq!(cx.range(0..end).checkpoint(folder.join("saved")).count()?, end);
        Ok(())
    });
    // To the test harness, the number is one more filter.
    for end in ["10", "20"] {
        let start = |rank| cluster.process(rank).env("RDD_LAUNCH", "one").arg(end).spawn().unwrap();
        for process in Vec::from_iter((0..SIZE).map(start)) {
            let output = process.wait_with_output().unwrap();
            assert!(output.status.success(), "{}", text(&output.stderr));
        }
    }
    assert_eq!(cluster.path("saved/one").read_dir().unwrap().count(), 2);
}

#[test]
fn a_pipe_is_refused_as_input() {
    let cluster = cluster(|cx, _| cx.text_file("/dev/stdin").count().map(drop));
    let output = cluster.launcher(&[]).output().unwrap();
    assert!(!output.status.success() && text(&output.stderr).contains("files that all processes share"));
}

#[test]
fn a_restart_skips_what_is_checkpointed_and_a_new_launch_does_not() {
    let cluster = cluster(|cx, folder| {
        let log = |name: &str| {
            File::options().append(true).create(true).open(folder.join(name)).unwrap().write_all(b".").unwrap()
        };
        let groups = cx
            .range(0..400_000)
            .inspect(|n| {
                if *n == 0 {
                    log("computed")
                }
            })
            .group_by(|n| n % 2)
            .checkpoint(folder.join("saved"));
        let sums = groups.repartition(3).inspect(|_| {
            if File::create_new(folder.join("crashed")).is_ok() {
                signal("KILL", std::process::id());
            }
        });
        assert_eq!(
            sums.map_values(|group| group.iter().sum::<u64>()).take_ordered(2)?,
            [(0, 39_999_800_000), (1, 40_000_000_000)]
        );
        Ok(())
    });
    let output = cluster.launcher(&["--restarts", "2"]).env("RDD_MEMORY", "2M").output().unwrap();
    let log = text(&output.stderr);
    assert!(
        output.status.success()
            && log.contains("is lost")
            && log.contains("restart 1 of 2")
            && !log.contains("restart 2"),
        "{log}"
    );
    assert_eq!(read_to_string(cluster.path("computed")).unwrap(), ".");
    cluster.run("2M");
    assert_eq!(read_to_string(cluster.path("computed")).unwrap(), "..");
}
