//! A save is whole on disk before it returns, and a dead one neither shows nor stays.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Barrier, Mutex};

use rdd_runtime::prelude::*;
use rdd_runtime::{ErrorKind, Result};

use crate::common::{Folder, LARGE, TINY, assert_fails, context, names_in};

/// In the test itself, runs it again as a child under `wrapper`, and returns whether that succeeded. In the
/// child, runs `job` and exits.
fn in_child(wrapper: &[&str], folder: &Path, job: impl FnOnce(&Path)) -> bool {
    if let Some(folder) = std::env::var_os("TEST_FOLDER") {
        job(Path::new(&folder));
        std::process::exit(0);
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new("env");
    command.args(wrapper).arg(std::env::current_exe().unwrap()).args([
        &name,
        "--exact",
        "--include-ignored",
        "--nocapture",
    ]);
    command.env("TEST_FOLDER", folder).stdout(std::process::Stdio::null()).status().unwrap().success()
}

fn all_files(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { all_files(&path) } else { vec![path] }).collect()
}

#[test]
fn a_write_that_fails_only_when_it_is_synced_fails_the_save() -> Result<()> {
    let folder = Folder::new();
    let target = folder.join("out");
    for output in [Output::file(&target), Output::dir(&target)] {
        // The rows of the last partition are in part 2 of a folder, and in part 3 of a file.
        let over_quota = |path: &Path| match path.ends_with("00002.unfinished") {
            true => Err(std::io::ErrorKind::QuotaExceeded.into()),
            false => Ok(()),
        };
        let cx = RddContext::builder().sync_hook(over_quota).build()?;
        assert_fails(cx.range_with(3, 0..9).save_as_text_file(output), ErrorKind::Output, &["quota"]);
        assert!(names_in(&folder).is_empty());
    }
    Ok(())
}

#[test]
fn folders_are_synced_before_and_after_the_rename() -> Result<()> {
    let (folder, synced) = (Folder::new(), Arc::new(Mutex::new(Vec::new())));
    let (target, log) = (folder.join("made/out"), synced.clone());
    let note = move |path: &Path| {
        log.lock().unwrap().extend(path.is_dir().then(|| (path.to_owned(), target.exists())));
        Ok(())
    };
    RddContext::builder().sync_hook(note).build()?.range(0..9).save_as_text_file(folder.join("made/out"))?;
    let synced = synced.lock().unwrap();
    assert!(synced[0].0.ends_with("new") && !synced[0].1, "{synced:?}");
    assert_eq!(synced[1..], [(folder.join("made"), true), (folder.to_owned(), true)]);
    Ok(())
}

#[cfg(unix)]
#[test]
fn a_killed_save_leaves_nothing_for_a_glob_and_the_next_one_clears_it() -> Result<()> {
    let folder = Folder::new();
    let ended_well = in_child(&[], &folder, |folder| {
        let numbers = RddContext::builder().threads(1).build().unwrap().range_with(4, 0..4);
        let kill = || Command::new("kill").args(["-9", &std::process::id().to_string()]).status();
        _ = numbers.inspect(|n| _ = (*n == 3).then(kill)).save_as_json_lines(folder.join("day=2"));
    });
    let left = all_files(&folder);
    assert!(!ended_well && left.len() > 3);
    assert!(
        left.iter()
            .all(|path| !path.to_string_lossy().contains("part-") && !path.to_string_lossy().ends_with(".jsonl"))
    );

    let numbers = context(LARGE).range(0..4);
    numbers.save_as_json_lines(folder.join("day=3"))?;
    assert_eq!(names_in(&folder).len(), 2, "only a save to the same target clears it");
    numbers.save_as_json_lines(folder.join("day=2"))?;
    assert_eq!(names_in(&folder), ["day=2", "day=3"]);
    Ok(())
}

#[test]
fn a_save_leaves_a_live_one_to_the_same_target_alone() -> Result<()> {
    let (folder, meeting) = (Folder::new(), Barrier::new(2));
    let output = || Output::dir(folder.join("out")).overwrite();
    std::thread::scope(|scope| {
        let wait_twice = |_: &u64| _ = (meeting.wait(), meeting.wait());
        let slow = scope.spawn(move || context(LARGE).range(7..8).inspect(wait_twice).save_as_text_file(output()));
        meeting.wait();
        let quick = context(LARGE).range(0..3).save_as_text_file(output());
        meeting.wait();
        quick.and(slow.join().unwrap())
    })?;
    assert_eq!(context(LARGE).text_file(folder.join("out")).collect()?, ["7"]);
    Ok(())
}

#[test]
fn the_old_output_that_a_dead_save_had_moved_aside_is_put_back() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let (target, staging) = (folder.join("out"), Mutex::new(PathBuf::new()));
    let find_staging = |_: &u64| *staging.lock().unwrap() = folder.join(&names_in(&folder)[0]);
    cx.range(0..3).inspect(find_staging).save_as_text_file(&target)?;
    // What a kill leaves between the two renames, on a file system that cannot swap folders.
    let staging = staging.into_inner().unwrap();
    fs::create_dir_all(staging.join("new")).unwrap();
    fs::rename(&target, staging.join("old")).unwrap();

    let failing = cx.range(0..3).try_map(|_| Err::<u64, _>("bad row"));
    assert_fails(failing.save_as_text_file(Output::dir(&target).overwrite()), ErrorKind::Closure, &["bad row"]);
    assert_eq!((cx.text_file(&target).count()?, names_in(&folder)), (3, vec!["out".to_owned()]));
    Ok(())
}

/// Runs `script` in the folder, which must be in a mount namespace of the child's own.
fn mount(folder: &Path, script: &str) {
    assert!(Command::new("sh").args(["-ec", script]).current_dir(folder).status().unwrap().success());
}

#[test]
#[ignore = "mounts file systems, so it needs root"]
fn a_target_that_cannot_be_replaced_is_refused_before_any_task_runs() {
    assert!(in_child(&["unshare", "--mount"], &Folder::new(), |folder| {
        mount(
            folder,
            "mkdir volume bound; touch file; mount -t tmpfs none volume; mount -B bound bound; mount -B file file",
        );
        mount(
            &folder.join("volume"),
            "mkdir -p low/out up work all; mount -t overlay -o lowerdir=low,upperdir=up,workdir=work,redirect_dir=off none all",
        );
        let rows = context(LARGE).range(0..3).try_map(|_| Err::<u64, _>("a task has run"));
        let targets = [
            (Output::dir(folder.join("volume/all")), "not replaced"),
            (Output::dir(folder.join("bound")), "mount point"),
            (Output::file(folder.join("file")), "mount point"),
            (Output::dir(folder.join("volume/all/out")), "container's image"),
        ];
        for (output, cause) in targets {
            assert_fails(rows.save_as_text_file(output.overwrite()), ErrorKind::Output, &[cause]);
        }
    }));
}

#[test]
#[ignore = "mounts file systems, so it needs root"]
fn spills_go_to_a_temporary_folder_in_memory_if_no_other_can_be_written() {
    let folder = Folder::new();
    let temporary = format!("TMPDIR={}", folder.display());
    assert!(in_child(&[&temporary, "unshare", "--mount"], &folder, |folder| {
        mount(folder, "mount -B -o ro /var/tmp /var/tmp; mount -t tmpfs none \"$PWD\"");
        let cx = context(TINY);
        assert_eq!(cx.range(0..400_000).repartition(3).count().unwrap(), 400_000);
        assert!(cx.metrics().bytes_spilled > 0);
        assert_fails(RddContext::builder().spill_dir("/var/tmp").build(), ErrorKind::Setting, &["can be written"]);
    }));
}
