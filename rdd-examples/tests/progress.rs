//! Progress bars, as a terminal shows them.
#![cfg(unix)]

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};

const EXAMPLES: &str = env!("CARGO_BIN_EXE_rdd-examples");

/// Counts words from a pipe that stays open until the screen shows a bar with all their rows.
/// Returns that screen, and the last one.
fn screens(columns: u16) -> [String; 2] {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let pty = native_pty_system().openpty(PtySize { rows: 10, cols: columns, ..PtySize::default() }).unwrap();
    let mut command = CommandBuilder::new(EXAMPLES);
    command.args(["wordcount", "--threads", "1", pipe.to_str().unwrap()]);
    command.env("TERM", "xterm");
    let mut child = pty.slave.spawn_command(command).unwrap();
    drop(pty.slave);

    let mut input = Some(std::fs::File::options().write(true).open(pipe).unwrap());
    input.as_mut().unwrap().write_all("a b b\n".repeat(500).as_bytes()).unwrap();
    let (mut terminal, mut output) = (vt100::Parser::new(10, columns, 0), pty.master.try_clone_reader().unwrap());
    let (mut during, mut bytes) = (String::new(), [0; 4096]);
    while let Ok(len @ 1..) = output.read(&mut bytes) {
        terminal.process(&bytes[..len]);
        if input.is_some() && terminal.screen().contents().contains("1,500 rows") {
            (during, input) = (terminal.screen().rows(0, columns).collect::<Vec<_>>().join("\n"), None);
        }
    }
    assert!(child.wait().unwrap().success());
    [during.trim_end().to_owned(), terminal.screen().contents().trim_end().to_owned()]
}

#[test]
fn a_bar_fits_one_line_and_leaves_no_trace() {
    for columns in [40, 160] {
        let [during, after] = screens(columns);
        assert!(during.starts_with("[     ] reduce_by_key 1,500 rows, ") && during.lines().count() == 1, "{during:?}");
        assert_eq!(
            during.contains("/s, 0 B spilled, 0/1 tasks, rdd-examples/src/wordcount.rs:"),
            columns == 160,
            "{during:?}"
        );
        assert_eq!(after.replace(['\t', ' '], ""), "1000b\n500a\n1500words,2distinct");
    }
}

#[test]
fn nothing_is_drawn_into_a_pipe() {
    let mut command = Command::new(EXAMPLES);
    command.args(["wordcount", "/dev/stdin"]).env("RDD_PROGRESS", "1").env("TERM", "xterm");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    input.write_all(b"a a a a\n").unwrap();
    std::thread::sleep(std::time::Duration::from_millis(400));
    drop(input);
    let output = child.wait_with_output().unwrap();
    assert_eq!((&output.stdout[..], &output.stderr[..]), (&b"4\ta\n"[..], &b"4 words, 1 distinct\n"[..]));
}
