//! The most frequent words of some text.

use std::io::Write;
use std::path::PathBuf;

use rdd_runtime::prelude::*;

use crate::input::Input;

/// Counts words, split on whitespace, and prints `COUNT<TAB>WORD` with the most frequent first
#[derive(clap::Args)]
pub struct Args {
    /// Files, folders or globs, which may be compressed [default: a short built-in text]
    paths: Vec<PathBuf>,
    /// Print only this many words
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Replace invalid UTF-8 instead of failing
    #[arg(long)]
    lossy: bool,
}

pub fn run(cx: &RddContext, args: Args, out: &mut impl Write) -> crate::Result {
    let input = Input::new(cx, args.paths, &[("ferry.txt", include_str!("../data/ferry.txt"))])?;
    let lines = cx.text_file(&input.paths);
    let lines = if args.lossy { lines.lossy() } else { lines };
    let counts =
        pipeline!(lines.flat_map(|line| line.split_whitespace()).map(|word| (word, 1u64)).reduce_by_key(|a, b| a + b));

    let (words, distinct) =
        pipeline!(counts.map(|(_, count)| (count, 1u64)).fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1)))?;
    let ranked = pipeline!(counts.map(|(word, count)| (Reverse(count), word)));
    let print = |(Reverse(count), word)| writeln!(out, "{count}\t{word}");
    match args.top {
        Some(n) => ranked.take_ordered(n)?.into_iter().try_for_each(print)?,
        None => pipeline!(ranked.map(|row| (row, ())).sort_by_key().keys())
            .with_iter(|mut rows| rows.try_for_each(print))??,
    }
    out.flush()?;
    if cx.is_leader() {
        writeln!(std::io::stderr(), "{words} words, {distinct} distinct")?;
    }
    Ok(())
}
