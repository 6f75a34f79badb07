//! Our side of the jobs on tables: `tables JOB FORMAT DATA OUTPUT`. `run.py` has the peers' side.
//!
//! It prints the job's answer, a row to a line with `|` between the values, and then the seconds that the job took.

#[macro_use]
mod input;

mod columns;
mod copies;
mod scans;
mod shuffles;
mod untuned;

use std::time::Instant;

use rdd_runtime::prelude::*;

use crate::input::Input;

/// The rows of an answer, as they are printed.
type Answer = rdd_runtime::Result<Vec<String>>;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [job, format, data, output] = &arguments[..] else { return Err("usage: tables JOB FORMAT DATA OUTPUT".into()) };
    let input = &Input { cx: RddContext::new()?, format: format.parse()?, folder: data.into() };
    let start = Instant::now();
    let answer = match job.as_str() {
        "aggregate" => scans::aggregate(input),
        "filter" => scans::filter(input),
        "search" => scans::search(input),
        "aggregate-plain" => scans::aggregate_with_plain_methods(input),
        "wide" => untuned::wide(input),
        "nested" => untuned::nested(input),
        "integer-column" => columns::integer(input),
        "date-column" => columns::date(input),
        "decimal-column" => columns::decimal(input),
        "copy-to-csv" => copies::to_csv(input, output),
        "copy-to-jsonl" => copies::to_json_lines(input, output),
        "copy-to-parquet" => copies::to_parquet(input, output),
        "shuffle-structs" => shuffles::structs(input),
        "shuffle-tuples" => shuffles::tuples(input),
        _ => return Err(format!("there is no job {job:?}").into()),
    }?;
    let seconds = start.elapsed().as_secs_f64();
    if input.cx.is_leader() {
        answer.iter().for_each(|row| println!("{row}"));
        println!("{seconds}");
    }
    Ok(())
}
