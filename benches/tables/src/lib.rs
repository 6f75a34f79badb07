//! What our two programs share. Each is run as `PROGRAM JOB FORMAT DATA OUTPUT`, and prints the job's answer, a row
//! to a line with `|` between the values, and then the seconds that the job took. `peers.py` has the peers' side.

use std::error::Error;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Instant;

use chrono::NaiveDate;
use rdd_runtime::RddContext;

/// The rows of an answer, as they are printed.
pub type Answer = rdd_runtime::Result<Vec<String>>;

#[derive(Clone, Copy)]
pub enum Format {
    Csv,
    JsonLines,
    Parquet,
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "csv" => Ok(Self::Csv),
            "jsonl" => Ok(Self::JsonLines),
            "parquet" => Ok(Self::Parquet),
            _ => Err(format!("{name:?} is not csv, jsonl or parquet")),
        }
    }
}

pub struct Input {
    pub cx: RddContext,
    pub format: Format,
    pub folder: PathBuf,
}

/// A `pipeline!` that starts with the rows of a table, in whichever format the input has.
#[macro_export]
macro_rules! scan {
    ($input:expr, $table:literal as $row:ty => $($chain:tt)*) => {{
        let (cx, path) = (&$input.cx, $input.folder.join($table));
        match $input.format {
            $crate::Format::Csv => pipeline!(cx.csv_file::<$row>(path.with_extension("csv")) $($chain)*),
            $crate::Format::JsonLines => pipeline!(cx.json_lines::<$row>(path.with_extension("jsonl")) $($chain)*),
            $crate::Format::Parquet => pipeline!(cx.parquet_file::<$row>(path.with_extension("parquet")) $($chain)*),
        }
    }};
}

pub const fn date(year: i32, month: u32, day: u32) -> NaiveDate {
    NaiveDate::from_ymd_opt(year, month, day).unwrap()
}

/// Times the job that the command line names. `job` gets its name and the output's path, and is `None` for no job.
pub fn run(job: impl FnOnce(&str, &Input, &str) -> Option<Answer>) -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [name, format, data, output] = &arguments[..] else {
        return Err("the arguments are JOB FORMAT DATA OUTPUT".into());
    };
    let input = &Input { cx: RddContext::new()?, format: format.parse()?, folder: data.into() };
    let start = Instant::now();
    let answer = job(name, input, output).ok_or_else(|| format!("there is no job {name:?}"))??;
    let seconds = start.elapsed().as_secs_f64();
    if input.cx.is_leader() {
        answer.iter().for_each(|row| println!("{row}"));
        println!("{seconds}");
    }
    Ok(())
}
