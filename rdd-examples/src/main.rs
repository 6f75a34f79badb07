//! Example jobs, a file for each.

mod dedup;
mod flights;
mod input;
mod kmeans;
#[cfg(feature = "parquet")]
mod lake;
mod pagerank;
mod sessions;
mod settings;
mod stress;
mod tfidf;
mod tour;
mod wordcount;
mod yardstick;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::settings::Settings;

type Result<T = ()> = std::result::Result<T, rdd_runtime::BoxError>;

/// Example jobs for rdd-runtime.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    example: Example,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Subcommand)]
enum Example {
    /// Thirteen lessons on the operators, each with its code and its result
    Tour,
    Wordcount(wordcount::Args),
    Flights(flights::Args),
    Sessions(sessions::Args),
    Tfidf(tfidf::Args),
    Pagerank(pagerank::Args),
    Kmeans(kmeans::Args),
    Dedup(dedup::Args),
    #[cfg(feature = "parquet")]
    Lake(lake::Args),
    Yardstick(yardstick::Args),
    Stress(stress::Args),
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever reads the output has had enough, as `head` does.
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(Cli { example, settings }: Cli) -> Result {
    let out = &mut BufWriter::new(io::stdout());
    let cx = || settings.builder().build();
    match example {
        Example::Tour => tour::run(&settings, out)?,
        Example::Wordcount(args) => wordcount::run(&cx()?, args, out)?,
        Example::Flights(args) => flights::run(&cx()?, args, out)?,
        Example::Sessions(args) => sessions::run(&cx()?, args, out)?,
        Example::Tfidf(args) => tfidf::run(&cx()?, args, out)?,
        Example::Pagerank(args) => pagerank::run(&cx()?, args, out)?,
        Example::Kmeans(args) => kmeans::run(&cx()?, args, out)?,
        Example::Dedup(args) => dedup::run(&cx()?, args, out)?,
        #[cfg(feature = "parquet")]
        Example::Lake(args) => lake::run(&cx()?, args, out)?,
        Example::Yardstick(args) => yardstick::run(&cx()?, args, out)?,
        Example::Stress(args) => stress::run(&settings, args, out)?,
    }
    Ok(out.flush()?)
}
