//! Jobs that are built to break the memory promise, with the kernel's own figure for each.

mod files;
mod keys;
mod lineage;
mod operators;
mod results;
mod sizes;

use std::fmt::Debug;
use std::io::Write;
use std::time::Instant;

use clap::builder::{PossibleValue, PossibleValuesParser};
use rdd_runtime::prelude::*;

use crate::Result;
use crate::settings::Settings;

const MIB: usize = 1 << 20;

/// Runs a hard case at full size, and prints its peak resident memory beside the promise
#[derive(clap::Args)]
pub struct Args {
    /// A case, or `all` to run each in a process of its own
    #[arg(ignore_case = true, value_parser = names())]
    case: String,
}

struct Case {
    name: &'static str,
    about: &'static str,
    budget: usize,
    /// What the budget does not cover, where that matters: huge rows in flight, or a huge plan.
    uncovered: usize,
    run: fn(&RddContext) -> Result,
}

const fn case(name: &'static str, budget_mib: usize, run: fn(&RddContext) -> Result, about: &'static str) -> Case {
    Case { name, about, budget: budget_mib * MIB, uncovered: 0, run }
}

const CASES: &[Case] = &[
    case("huge-group", 8, keys::one_huge_group, "One key with 50 million values, walked twice"),
    case("huge-joins", 8, keys::huge_joins, "That key in joins, and 100 by 100 values of 1 MB"),
    case("many-keys", 16, keys::many_keys, "20 million distinct keys"),
    case("growing-accumulators", 16, keys::growing_accumulators, "Accumulators that grow in place"),
    case("constant-hash", 1, keys::constant_hash, "5,000 keys with one hash"),
    case("large-sorts", 64, sizes::large_sorts, "2 GB of 10 KB rows: shuffled, all equal, and sorted already"),
    case("many-runs", 4, sizes::many_runs, "A sort of 2,000 partitions; run it under `ulimit -n 64`"),
    Case {
        uncovered: 8 * 12 * MIB,
        ..case("growing-rows", 8, sizes::growing_rows, "Tiny rows, then 1 MB rows, then one of 12 MiB")
    },
    case("expanding-row", 8, sizes::one_row_expands, "One row that expands to 500 million, into a slow sink"),
    case("spill-limit", 8, sizes::disk_limit, "A job that passes `spill_limit`, and then one that does not"),
    Case {
        uncovered: 10_000 * 2048,
        ..case("long-lineages", 8, lineage::long_lineages, "1,000 rounds of joins, and 10,000 chained maps")
    },
    case("travelling-group", 8, keys::travelling_group, "The huge group through `cache`, `join` and `collect`"),
    case("aggregate", 16, operators::aggregate, "`aggregate_by_key` on ten times the budget"),
    case("sorted-groups", 16, operators::sorted_groups, "`group_by_key_sorted_by` on ten times the budget"),
    case("sets", 16, operators::sets, "`subtract` and `intersection` on ten times the budget"),
    case("cartesian", 16, operators::cartesian, "`cartesian` with ten times the budget on either side"),
    case("iterators", 16, operators::iterators, "Ten times the budget from `from_iter` to `with_iter`"),
    case("files", 16, files::every_format, "Saving and reading ten times the budget, in every format"),
    case("chain", 16, operators::several_shuffles, "Several shuffles alive in one stage"),
    case("results", 16, results::large_accumulators, "1 MiB results of 1,000 partitions, one of them slow"),
    case("many-files", 16, files::many_files, "300,000 input files in one folder"),
    case("many-folders", 64, files::many_folders, "Two million rows into 10,000 folders; run it under `ulimit -n 64`"),
    case("zstd", 256, files::compressing_threads, "A zstd save on 64 threads, and reading it back"),
    case("sort-keys", 128, sizes::huge_sort_keys, "A sort whose keys have 1 to 10 MiB"),
];

fn names() -> PossibleValuesParser {
    let cases = CASES.iter().map(|case| PossibleValue::new(case.name).help(case.about));
    PossibleValuesParser::new(cases.chain([PossibleValue::new("all")]))
}

pub fn run(settings: &Settings, args: Args, out: &mut impl Write) -> Result {
    let Some(case) = CASES.iter().find(|case| case.name.eq_ignore_ascii_case(&args.case)) else { return run_all() };
    let cx = settings.over(RddContext::builder().memory(case.budget)).build()?;
    let started = Instant::now();
    (case.run)(&cx)?;

    let (peak, promise) = (peak_resident()?, cx.memory() / 4 * 5 + 32 * MIB + case.uncovered);
    writeln!(
        out,
        "{:<20} right in {:5.1} s; peak {:3} MiB, promise {:3} MiB, budget {} MiB; {} MiB spilled",
        case.name,
        started.elapsed().as_secs_f64(),
        peak / MIB,
        promise / MIB,
        cx.memory() / MIB,
        cx.metrics().bytes_spilled / MIB as u64,
    )?;
    out.flush()?;
    if peak < promise { Ok(()) } else { Err("the memory promise is broken".into()) }
}

/// The kernel keeps one peak per process, so each case needs its own.
fn run_all() -> Result {
    let mut failed = Vec::new();
    for case in CASES {
        let args =
            std::env::args().skip(1).map(|arg| if arg.eq_ignore_ascii_case("all") { case.name.into() } else { arg });
        if !std::process::Command::new(std::env::current_exe()?).args(args).status()?.success() {
            failed.push(case.name);
        }
    }
    if failed.is_empty() { Ok(()) } else { Err(format!("these cases failed: {}", failed.join(", ")).into()) }
}

fn peak_resident() -> Result<usize> {
    let status = std::fs::read_to_string("/proc/self/status").map_err(|_| "peak memory is read from Linux's /proc")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("the kernel reports no VmHWM")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<usize>()? << 10)
}

fn expect<T: PartialEq + Debug>(what: &str, found: T, expected: T) -> Result {
    if found == expected { Ok(()) } else { Err(format!("{what}: found {found:?}, expected {expected:?}").into()) }
}

/// The sum of the numbers below `n`.
fn sum_below(n: u64) -> u64 {
    n * (n - 1) / 2
}

/// Visits each number below `n` once, in a scattered order.
fn scattered(index: u64, n: u64) -> u64 {
    const PRIME: u64 = 2_147_483_647;
    index * PRIME % n
}
