//! Sending each partition through another program.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, BufWriter, Read, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::time::Duration;

use crossbeam::channel::{RecvTimeoutError, Sender, bounded};
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, Signal, System};

use super::Rdd;
use crate::base::{Error, ErrorKind, Result, catch};
use crate::fusion::Batcher;
use crate::io::{Chunks, DEFAULT_RECORD_LIMIT, each_line, write_line};
use crate::schedule::{Rows, Task, pull};

const STDERR_KEPT: usize = 2048;

impl<'a, T: Display + 'a> Rdd<'a, T> {
    /// Runs `program` once per partition, writes the rows to it as lines, and takes its lines as rows.
    ///
    /// No shell is involved, so `args` reach the program as they are. If it exits with a failure,
    /// the action's error has the end of its stderr. A row with a line break in it is an error. If
    /// the job fails, the program and those that it has started are killed before they can see the end of
    /// their input.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # #[cfg(unix)]
    /// assert_eq!(cx.parallelize(["ab", "c"]).pipe("tr", &["a-z", "A-Z"]).collect()?, ["AB", "C"]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn pipe(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Rdd<'a, String> {
        let program = program.as_ref().to_owned();
        let args: Vec<String> = args.iter().map(|&arg| arg.to_owned()).collect();
        self.narrow("pipe", move |parent, task, partition, out| {
            let text = |task: &Task, downstream: crate::schedule::Downstream<'_, Vec<u8>>| {
                parent.compute(task, partition, &mut |batch| {
                    let mut lines = Vec::new();
                    batch.drain(..).try_for_each(|row| write_line(&row, &mut lines))?;
                    task.poll().and_then(|()| downstream(&mut vec![lines]))
                })
            };
            pull(task, &text, |input| converse(Command::new(&program).args(&args), input, task, out))
        })
    }
}

/// What the threads at the program's three pipes report.
enum Event {
    Output(Vec<u8>),
    OutputEnded(Result<()>),
    /// After a failure the pipe comes along, to stay open until the program has been killed.
    InputEnded(Result<()>, Option<ChildStdin>),
    Stderr(Vec<u8>),
}

/// Kills the program and its descendants, unless it has ended.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        if !matches!(self.0.try_wait(), Ok(Some(_))) {
            kill_family(Pid::from_u32(self.0.id()));
        }
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// All are stopped before any is killed, or the death of one would end the input of the next. A process
/// group would be simpler, but would keep Ctrl-C from the program.
fn kill_family(program: Pid) {
    let Ok(mut system) = System::new() else { return };
    let mut family = Vec::new();
    loop {
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing().without_tasks());
        let is_new_member = |process: &&Process| {
            let belongs = process.pid() == program || process.parent().is_some_and(|parent| family.contains(&parent));
            belongs && !family.contains(&process.pid())
        };
        let found = Vec::from_iter(system.processes().values().filter(is_new_member));
        if found.is_empty() {
            break;
        }
        for process in found {
            process.kill_with(Signal::Stop);
            family.push(process.pid());
        }
    }
    for process in family.iter().rev().filter_map(|&member| system.process(member)) {
        process.kill();
    }
}

fn converse(command: &mut Command, input: Rows<Vec<u8>>, task: &Task, out: &mut Batcher<'_, String>) -> Result<()> {
    let name = command.get_program().display().to_string();
    let failed = |problem: &dyn Display| Error::new(ErrorKind::Program, format!("`{name}` {problem}"));
    let not_started = |error: io::Error| {
        Error::because(ErrorKind::Program, &format_args!("`{name}` could not be started"), error.into())
    };
    // Declared first, so that they are dropped after the program is killed.
    let ((sender, events), _open_input);
    (sender, events) = bounded(4);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = Running(child.map_err(not_started)?);
    attend(&mut child.0, input, &sender).map_err(|error| failed(&format_args!("could not be attended: {error}")))?;

    let (mut open_pipes, mut stderr) = (3, Vec::new());
    let status = loop {
        task.poll_while_waiting()?;
        if open_pipes == 0
            && let Some(status) = child.0.try_wait().map_err(|error| failed(&error))?
        {
            break status;
        }
        match events.recv_timeout(Duration::from_micros(if open_pipes == 0 { 200 } else { 10_000 })) {
            Ok(Event::Output(lines)) => {
                let text = str::from_utf8(&lines).map_err(|_| failed(&"wrote text that is not UTF-8"))?;
                each_line(&lines, |line| out.add(text[line].to_owned()))?;
                out.flush()?;
                continue;
            }
            Ok(Event::OutputEnded(outcome)) => outcome?,
            Ok(Event::InputEnded(Ok(()), _)) => {}
            Ok(Event::InputEnded(Err(error), pipe)) => {
                _open_input = pipe;
                return Err(error);
            }
            Ok(Event::Stderr(end)) => stderr = end,
            Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => continue,
        }
        open_pipes -= 1;
    };
    if status.success() {
        return Ok(());
    }
    Err(failed(&format_args!("failed ({status}): {}", String::from_utf8_lossy(&stderr).trim())))
}

/// Starts a thread for each pipe. They are not joined: a grandchild may hold a pipe open for ever.
fn attend(child: &mut Child, mut input: Rows<Vec<u8>>, events: &Sender<Event>) -> io::Result<()> {
    let spawn = |work: Box<dyn FnOnce(&Sender<Event>) -> Event + Send>| {
        let events = events.clone();
        std::thread::Builder::new().name("rdd-pipe".into()).spawn(move || _ = events.send(work(&events))).map(drop)
    };
    let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        unreachable!("all three are piped")
    };
    spawn(Box::new(move |_| {
        // A program may stop reading, as `head` does. Its exit status says whether that was well.
        let outcome = catch(|| {
            let mut pipe = BufWriter::with_capacity(64 << 10, &mut stdin);
            while let Some(lines) = input.try_next()?
                && pipe.write_all(&lines).is_ok()
            {}
            Ok(())
        });
        let pipe = outcome.is_err().then_some(stdin);
        Event::InputEnded(outcome, pipe)
    }))?;
    spawn(Box::new(move |events| {
        let mut chunks = Chunks::new(Box::new(stdout), 0, DEFAULT_RECORD_LIMIT);
        Event::OutputEnded(catch(|| {
            while let Some(lines) = chunks.next(0).map_err(unreadable)? {
                events.send(Event::Output(lines.bytes.to_vec())).map_err(|_| Error::enough())?;
            }
            Ok(())
        }))
    }))?;
    spawn(Box::new(move |_| {
        let (mut end, mut buffer) = (VecDeque::<u8>::new(), [0; 4096]);
        while let Ok(len @ 1..) = stderr.read(&mut buffer) {
            end.extend(&buffer[..len]);
            end.drain(..end.len().saturating_sub(STDERR_KEPT));
        }
        Event::Stderr(end.into())
    }))
}

fn unreadable(cause: io::Error) -> Error {
    let message = match cause.kind() {
        io::ErrorKind::QuotaExceeded => format!("the program wrote a line of over {} MiB", DEFAULT_RECORD_LIMIT >> 20),
        _ => format!("the program's output could not be read: {cause}"),
    };
    Error::new(ErrorKind::Program, message)
}
