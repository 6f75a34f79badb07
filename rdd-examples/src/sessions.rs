//! Each visitor's requests in order of time, however many one of them makes.

use std::io::Write;
use std::path::PathBuf;

use rdd_runtime::prelude::*;

use crate::input::Input;

/// Cuts web servers' access logs into visitors' sessions, and prints the longest
#[derive(clap::Args)]
pub struct Args {
    /// Logs in the Common or the Combined Log Format [default: a made-up sample]
    paths: Vec<PathBuf>,
    /// A pause of more minutes than this ends a session
    #[arg(long, default_value_t = 30, value_name = "MINUTES")]
    gap: u32,
    /// How many sessions to print
    #[arg(long, default_value_t = 10, value_name = "N")]
    top: usize,
}

pub fn run(cx: &RddContext, args: Args, out: &mut impl Write) -> crate::Result {
    let input = Input::new(cx, args.paths, &[("access.log", include_str!("../data/access.log"))])?;
    let sessions = pipeline!(
        cx.text_file(&input.paths)
            .lossy()
            .filter(|line| !line.trim().is_empty())
            .try_map(|line| request(line).ok_or("not a line of an access log"))
            .group_by_key_sorted_by(|time| *time)
            .flat_map_values(|times| sessions(times, 60 * i64::from(args.gap)))
            .map(|(visitor, (seconds, requests))| (Reverse(seconds), Reverse(requests), visitor))
            .cache()
    );

    writeln!(out, "{} sessions\nseconds\trequests\tvisitor", sessions.count()?)?;
    for (Reverse(seconds), Reverse(requests), visitor) in sessions.take_ordered(args.top)? {
        writeln!(out, "{seconds}\t{requests}\t{visitor}")?;
    }
    Ok(())
}

/// The visitor and the Unix time of a line like `192.0.2.1 - - [05/Jan/2026:10:00:00 +0100] "GET / …`.
fn request(line: &str) -> Option<(&str, i64)> {
    let (visitor, rest) = line.split_once(' ')?;
    let time = jiff::Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", rest.split_once('[')?.1.split_once(']')?.0).ok()?;
    Some((visitor, time.as_second()))
}

/// The length and the number of requests of each session, from `times` in order.
fn sessions(times: Group<i64>, gap: i64) -> impl Iterator<Item = (i64, u64)> {
    let mut times = times.into_iter().peekable();
    std::iter::from_fn(move || {
        let first = times.next()?;
        let (mut last, mut requests) = (first, 1);
        while let Some(time) = times.next_if(|time| time - last <= gap) {
            (last, requests) = (time, requests + 1);
        }
        Some((last - first, requests))
    })
}
