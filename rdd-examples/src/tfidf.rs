//! The words that set each document apart from the others.

use std::io::Write;
use std::path::PathBuf;

use rdd_runtime::prelude::*;

use crate::input::Input;

const SAMPLE: &[(&str, &str)] = &[
    ("bakery.txt", include_str!("../data/bakery.txt")),
    ("ferry.txt", include_str!("../data/ferry.txt")),
    ("orchard.txt", include_str!("../data/orchard.txt")),
];

/// Prints each file's words with the highest TF-IDF: their count there, times ln(files / files with the word)
#[derive(clap::Args)]
pub struct Args {
    /// Files, folders or globs; each file is a document [default: three built-in texts]
    paths: Vec<PathBuf>,
    /// How many words to print for each
    #[arg(long, default_value_t = 3, value_name = "N")]
    top: usize,
}

pub fn run(cx: &RddContext, args: Args, out: &mut impl Write) -> crate::Result {
    let input = Input::new(cx, args.paths, SAMPLE)?;
    let counts = pipeline!(
        cx.text_file(&input.paths)
            .with_origin()
            .map_values(|line| line.to_lowercase())
            .flat_map_values(|line| line.split(|c: char| !c.is_alphanumeric()))
            .filter(|(_, word)| !word.is_empty())
            .map(|(file, word)| ((word, file), 1u64))
            .reduce_by_key(|a, b| a + b)
            .map(|((word, file), count)| (word, (file, count)))
    );
    let files = pipeline!(counts.map(|(_, (file, _))| file).distinct().count())? as f64;

    let best = pipeline!(
        counts
            .group_by_key()
            .flat_map(|(word, found)| {
                let rarity = (files / found.len() as f64).ln();
                found
                    .into_iter()
                    .map(move |(file, count)| (file, (OrderedFloat(count as f64 * rarity), Reverse(word.clone()))))
            })
            .top_by_key(args.top)
            .sort_by_key()
    );
    Ok(best.with_iter(|mut files| {
        files.try_for_each(|(file, words)| {
            let words = words.iter().map(|(score, Reverse(word))| format!("{word} {score:.2}"));
            writeln!(out, "{file}\t{}", Vec::from_iter(words).join(", "))
        })
    })??)
}
