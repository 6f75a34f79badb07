//! The most frequent words of some text.

use std::io::Write;
use std::path::PathBuf;

use rdd_runtime::prelude::*;

const SAMPLE: &str = include_str!("../data/sample.txt");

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
    // The same chain twice, because the macro fuses a loop with the very source that it starts at.
    let counts = if args.paths.is_empty() {
        pipeline!(
            cx.parallelize(SAMPLE.lines()).flat_map(str::split_whitespace).map(|word| (word, 1u64)).reduce_by_key(add)
        )
    } else {
        let lines = if args.lossy { cx.text_file(args.paths).lossy() } else { cx.text_file(args.paths) };
        pipeline!(lines.flat_map(str::split_whitespace).map(|word| (word, 1u64)).reduce_by_key(add))
    };

    let (words, distinct) =
        pipeline!(counts.map(|(_, count)| (count, 1u64)).fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1)))?;
    let ranked = pipeline!(counts.map(|(word, count)| (Reverse(count), word)));
    let mut print = |(Reverse(count), word)| writeln!(out, "{count}\t{word}");
    match args.top {
        Some(n) => ranked.take_ordered(n)?.into_iter().try_for_each(print)?,
        None => pipeline!(ranked.map(|row| (row, ())).sort_by_key().keys())
            .with_iter(|mut rows| rows.try_for_each(&mut print))??,
    }
    out.flush()?;
    writeln!(std::io::stderr(), "{words} words, {distinct} distinct")?;
    Ok(())
}

fn add(a: u64, b: u64) -> u64 {
    a + b
}
