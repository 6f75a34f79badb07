//! A restart reads a checkpoint only if it is of the very same computation.

use std::fs::{self, File};
use std::path::Path;

use rdd_runtime::Result;
use rdd_runtime::prelude::*;

use crate::harness::{Cluster, SIZE, cluster, text};

/// Ends the first run of the launch on every process.
fn crash_once(cx: &RddContext, folder: &Path) -> Result<()> {
    if cx.once(|| File::create_new(folder.join("crashed")).is_ok())? {
        std::process::exit(3);
    }
    Ok(())
}

/// Runs the job with restarts, and returns whether it succeeded in the end, and its log.
fn restarted(cluster: &Cluster) -> (bool, String) {
    let output = cluster.launcher(&["--restarts", "2"]).output().unwrap();
    let log = text(&output.stderr);
    assert!(log.contains("restart 1"), "{log}");
    (output.status.success(), log)
}

#[test]
fn a_checkpoint_of_other_results_or_inputs_is_computed_again() {
    let cluster = cluster(|cx, folder| {
        // One action reads all three, so that only their own inputs differ from the first run's.
        let (dir, input) = (folder.join("saved"), folder.join("input"));
        let run = u64::from(folder.join("crashed").exists());
        cx.once(|| fs::write(&input, format!("{run}\n")).unwrap())?;
        let from_file = cx.text_file(&input).distinct().checkpoint(&dir);
        let from_memory = cx.parallelize([run]).checkpoint(&dir);
        let from_iterator = cx.from_iter([run]).checkpoint(&dir);
        let all = from_file.map(|line| line.parse().unwrap()).union(&from_memory).union(&from_iterator);
        assert_eq!(all.collect()?, [run; 3]);
        crash_once(cx, folder)
    });
    let (is_success, log) = restarted(&cluster);
    assert!(is_success && !log.contains("restart 2"), "{log}");
}

#[test]
fn a_checkpoint_after_another_result_of_any_action_is_computed_again() {
    let actions: [fn(&Rdd<u64>) -> Result<u64>; 7] = [
        |rows| rows.context().once(|| u64::from(std::process::id())),
        |rows| rows.sum(),
        |rows| rows.aggregate(Vec::new(), |_, n| vec![n], |a, b| [a, b].concat()).map(|all| all[0]),
        |rows| rows.first(),
        |rows| rows.with_iter(Iterator::sum),
        |rows| rows.key_by(|_| 0).lookup(&0).map(|all| all[0]),
        |rows| rows.materialize()?.sum(),
    ];
    let cluster = cluster(|cx, folder| {
        let action = actions[std::env::var("ACTION").unwrap().parse::<usize>().unwrap()];
        let seed = action(&cx.generate(1, |_| [u64::from(std::process::id())]))?;
        let seeded = cx.range_with(1, 0..1).map(|_| seed).checkpoint(folder.join("saved"));
        let stored = seeded.first()?;
        // Under `with_iter`, each process has computed a seed of its own.
        assert!(stored == seed || !cx.is_leader());
        crash_once(cx, folder)
    });
    for action in 0..actions.len() {
        _ = fs::remove_file(cluster.path("crashed"));
        let output = cluster.launcher(&["--restarts", "1"]).env("ACTION", action.to_string()).output().unwrap();
        assert!(output.status.success(), "action {action}: {}", text(&output.stderr));
    }
}

/// Saves each day that has no output yet, and dies after the first.
fn daily(cx: &RddContext, folder: &Path, dir_of: fn(&str) -> &str, looks_first: bool) -> Result<()> {
    for day in ["monday", "tuesday"] {
        let output = folder.join(day);
        if output.exists() {
            continue;
        }
        let rows = cx.range(0..1).map(|_| day.to_owned()).checkpoint(folder.join("saved").join(dir_of(day)));
        if looks_first {
            rows.count()?;
        }
        rows.save_as_text_file(Output::file(&output))?;
        crash_once(cx, folder)?;
    }
    Ok(())
}

#[track_caller]
fn assert_each_day_has_its_own_rows(cluster: &Cluster) -> String {
    let (is_success, log) = restarted(cluster);
    assert!(is_success, "{log}");
    for day in ["monday", "tuesday"] {
        assert_eq!(fs::read_to_string(cluster.path(day)).unwrap().trim(), day);
    }
    log
}

#[test]
fn a_loop_that_passes_over_finished_days_does_not_get_their_rows() {
    let log = assert_each_day_has_its_own_rows(&cluster(|cx, folder| daily(cx, folder, |_| "all", false)));
    assert!(!log.contains("restart 2"), "{log}");
}

#[test]
fn rows_that_were_restored_for_another_day_are_not_saved() {
    let log = assert_each_day_has_its_own_rows(&cluster(|cx, folder| daily(cx, folder, |_| "all", true)));
    assert!(log.contains("which this run has passed over"), "{log}");
}

#[test]
fn a_folder_for_each_day_keeps_them_apart() {
    let log = assert_each_day_has_its_own_rows(&cluster(|cx, folder| daily(cx, folder, |day| day, true)));
    assert!(!log.contains("restart 2"), "{log}");
}

#[test]
fn two_checkpoints_that_differ_only_in_what_they_capture_need_a_folder_each() {
    cluster(|cx, folder| {
        let day = |day: u64, dir: &str| cx.range(0..1).map(move |_| day).checkpoint(folder.join(dir));
        assert_eq!((day(1, "a").sum()?, day(2, "b").sum()?), (1, 2));
        let error = day(3, "a").sum().unwrap_err().to_string();
        assert!(error.starts_with("checkpoint at") && error.contains("a folder of its own"), "{error}");
        Ok(())
    })
    .run("8M");
}

#[test]
fn only_a_run_that_asks_to_resume_reads_a_checkpoint_and_its_counts() {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Row {
        day: u64,
    }
    let cluster = cluster(|cx, folder| {
        let number = |name| std::env::var(name).unwrap().parse::<u64>().unwrap();
        let (today, made) = (number("TODAY"), cx.counter("made"));
        let rows = cx.range(0..6).inspect(|_| made.add(1)).map(|_| Row { day: today }).checkpoint(folder.join("saved"));
        assert_eq!((rows.map(|row| row.day).max()?, made.get()), (number("EXPECTED"), 6));
        Ok(())
    });
    for (today, resumes, expected) in [("1", "0", "1"), ("2", "1", "1"), ("3", "", "3"), ("4", "1", "3")] {
        let settings = [("RDD_LAUNCH", "nightly"), ("RDD_RESUME", resumes), ("TODAY", today), ("EXPECTED", expected)];
        for process in Vec::from_iter((0..SIZE).map(|rank| cluster.process(rank).envs(settings).spawn().unwrap())) {
            let output = process.wait_with_output().unwrap();
            assert!(output.status.success(), "day {today}: {}", text(&output.stderr));
        }
    }
}
