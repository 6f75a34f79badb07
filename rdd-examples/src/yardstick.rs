//! The nine jobs that `benches/peers` times against other tools. Its README defines them.

use std::io::Write;
use std::path::{Path, PathBuf};

use rdd_runtime::prelude::*;
use rdd_runtime::{CsvFile, Result};

const LOW31: u64 = (1 << 31) - 1;

/// Runs a benchmark job on the inputs that `benches/peers/run.py` makes, and prints its digest
#[derive(clap::Args)]
pub struct Args {
    job: Job,
    data_dir: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Job {
    Narrow,
    Wordcount,
    Reduce,
    #[value(alias = "group-ooc")]
    Group,
    Join,
    #[value(alias = "sort-ooc")]
    Sort,
    Pagerank,
}

pub fn run(cx: &RddContext, Args { job, data_dir: dir }: Args, out: &mut impl Write) -> crate::Result {
    let job = match job {
        Job::Narrow => narrow,
        Job::Wordcount => wordcount,
        Job::Reduce => reduce,
        Job::Group => group,
        Job::Join => join,
        Job::Sort => sort,
        Job::Pagerank => pagerank,
    };
    Ok(writeln!(out, "{}", job(cx, &dir)?)?)
}

fn narrow(cx: &RddContext, dir: &Path) -> Result<u64> {
    let n = cx.text_file(dir.join("narrow.txt")).try_map(|line| line.parse()).first()?;
    pipeline!(
        cx.range(0..n)
            .map(|i| (i * 48271 + 11) & LOW31)
            .filter(|x| x % 3 != 0)
            .flat_map(|x| [x, x ^ 0x5555_5555])
            .map(square)
            .sum()
    )
}

fn wordcount(cx: &RddContext, dir: &Path) -> Result<u64> {
    pipeline!(
        cx.text_file(dir.join("words.txt"))
            .flat_map(|line| line.split_ascii_whitespace())
            .map(|word| (word, 1u64))
            .reduce_by_key(|a, b| a + b)
            .map(|(word, count)| mix(word.len() as u64, count))
            .sum()
    )
}

fn reduce(cx: &RddContext, dir: &Path) -> Result<u64> {
    pipeline!(
        pairs(cx, dir, "reduce.csv")
            .map_values(u64::from)
            .reduce_by_key(|a, b| a + b)
            .map(|(key, sum)| mix(key.into(), sum))
            .sum()
    )
}

fn group(cx: &RddContext, dir: &Path) -> Result<u64> {
    pipeline!(
        pairs(cx, dir, "group.csv")
            .group_by_key()
            .map(|(key, values)| mix(key.into(), median(values.into_vec())))
            .sum()
    )
}

fn join(cx: &RddContext, dir: &Path) -> Result<u64> {
    let right = pairs(cx, dir, "right.csv");
    pipeline!(
        pairs(cx, dir, "left.csv").join(&right).map(|(key, (v, w))| mix(u64::from(key) + u64::from(v), w.into())).sum()
    )
}

fn sort(cx: &RddContext, dir: &Path) -> Result<u64> {
    pipeline!(
        cx.text_file(dir.join("sort.txt"))
            .sort_by(|line| &line[..10])
            .zip_with_index()
            .map(|(line, i)| mix(i, line.as_bytes()[(i % 99) as usize].into()))
            .sum()
    )
}

fn pagerank(cx: &RddContext, dir: &Path) -> Result<u64> {
    let links = pipeline!(pairs(cx, dir, "edges.csv").group_by_key());
    let mut ranks = links.map_values(|_| 1_000_000u64);
    for _ in 0..10 {
        ranks = pipeline!(
            links
                .join(&ranks)
                .flat_map(|(_, (targets, rank))| {
                    let share = rank / targets.len() as u64;
                    targets.into_iter().map(move |target| (target, share))
                })
                .reduce_by_key(|a, b| a + b)
                .map_values(|received| 150_000 + received * 85 / 100)
        );
    }
    pipeline!(ranks.map(|(node, rank)| mix(node.into(), rank)).sum())
}

fn pairs(cx: &RddContext, dir: &Path, name: &str) -> CsvFile<(u32, u32)> {
    cx.csv_file(dir.join(name)).no_header()
}

fn median(mut values: Vec<u32>) -> u64 {
    let middle = (values.len() - 1) / 2;
    (*values.select_nth_unstable(middle).1).into()
}

#[inline]
fn square(x: u64) -> u64 {
    x * x % 1_000_000_007
}

#[inline]
fn mix(a: u64, b: u64) -> u64 {
    square((a * 48271 + b) & LOW31)
}
