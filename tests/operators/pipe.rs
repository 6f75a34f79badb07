//! `pipe`, with the programs that every Unix has.
#![cfg(unix)]

use rdd_runtime::{ErrorKind, Result};

use crate::common::{Folder, LARGE, assert_fails, context};

#[test]
fn far_more_than_a_pipe_holds_streams_both_ways() -> Result<()> {
    let lines = context(LARGE).range(0..200_000).pipe("sh", &["-c", "head -c 300000 /dev/zero >&2; cat"]);
    assert!(lines.try_map(|line| line.parse::<u64>()).collect()?.into_iter().eq(0..200_000));
    Ok(())
}

#[test]
fn arguments_are_not_read_by_a_shell() -> Result<()> {
    assert_eq!(context(LARGE).empty::<u8>().pipe("echo", &["$HOME; `id` *"]).collect()?, ["$HOME; `id` *"]);
    Ok(())
}

#[test]
fn either_side_may_stop_early() -> Result<()> {
    let endless = context(LARGE).generate(1, |_| 0u64..);
    assert_eq!(endless.pipe("head", &["-n", "2"]).collect()?, ["0", "1"]);
    assert_eq!(endless.pipe("cat", &[]).take(2)?, ["0", "1"]);
    assert_eq!(endless.pipe("yes", &[]).first()?, "y");
    Ok(())
}

#[test]
fn a_failing_program_is_an_error_with_the_end_of_its_stderr() {
    let numbers = context(LARGE).range(0..100_000);
    let failing = numbers.pipe("sh", &["-c", "seq 9999 >&2; echo the end >&2; exit 3"]);
    let error = assert_fails(failing.count(), ErrorKind::Program, &["pipe at", "`sh` failed", "3", "9999\nthe end"]);
    assert!(error.to_string().len() < 3000);
    assert_fails(
        numbers.pipe("no-such-program", &[]).count(),
        ErrorKind::Program,
        &["`no-such-program` could not be started"],
    );
    assert_fails(numbers.pipe("cat", &["/dev/zero"]).count(), ErrorKind::Program, &["a line of over 64 MiB"]);
    assert_fails(numbers.map(|_| "a\nb").pipe("cat", &[]).count(), ErrorKind::Output, &["line break"]);
}

#[test]
fn a_program_never_sees_the_end_of_half_a_partition() {
    let folder = Folder::new();
    let marker = folder.join("committed");
    let failing = context(LARGE).range_with(1, 0..100_000).try_map(|n| if n < 90_000 { Ok(n) } else { Err("bad row") });
    let piped = failing.pipe("sh", &["-c", "cat >/dev/null; touch \"$0\"", marker.to_str().unwrap()]);
    assert_fails(piped.count(), ErrorKind::Closure, &["try_map at", "bad row"]);
    assert!(!marker.exists());
}

#[test]
fn nor_do_the_programs_that_it_has_started() {
    let folder = Folder::new();
    let marker = folder.join("committed");
    let failing = context(LARGE).range_with(1, 0..100_000).try_map(|n| if n < 90_000 { Ok(n) } else { Err("bad row") });
    let piped = failing.pipe("sh", &["-c", "cat | (cat >/dev/null; touch \"$0\"); true", marker.to_str().unwrap()]);
    assert_fails(piped.count(), ErrorKind::Closure, &["try_map at", "bad row"]);
    // A survivor would make the marker within a few milliseconds.
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert!(!marker.exists());
}
