//! Near-duplicates without comparing all pairs: MinHash signatures, cut into bands.

use std::hash::BuildHasher;
use std::io::Write;
use std::path::PathBuf;

use foldhash::quality::FixedState;
use rdd_runtime::prelude::*;
use serde::Deserialize;

use crate::input::Input;

const HASHES: usize = 128;
/// Documents are compared if they agree on all hashes of any band: almost surely from a likeness of 0.6.
const BAND: usize = 4;

/// Prints each document that is much like an earlier one, with that one and their estimated likeness
#[derive(clap::Args)]
pub struct Args {
    /// JSON Lines with a field `text`; documents are numbered from 1 [default: a built-in sample]
    paths: Vec<PathBuf>,
    /// The least share of three-word phrases that two documents must have in common
    #[arg(long, default_value_t = 0.7)]
    likeness: f64,
}

#[derive(Deserialize)]
struct Document {
    text: String,
}

pub fn run(cx: &RddContext, args: Args, out: &mut impl Write) -> crate::Result {
    if !(0.0..=1.0).contains(&args.likeness) {
        return Err("--likeness must be from 0 to 1".into());
    }
    let input = Input::new(cx, args.paths, &[("documents.jsonl", include_str!("../data/documents.jsonl"))])?;
    let signatures = pipeline!(
        cx.json_lines::<Document>(&input.paths)
            .map(|document| signature(&document.text))
            .cache()
            .zip_with_index()
            .map(|(signature, index)| (index + 1, signature))
    );

    // Each is compared with the first of its bucket only, so a million copies cost a million comparisons.
    let candidates = pipeline!(
        signatures
            .flat_map(|(id, signature)| signature
                .chunks(BAND)
                .enumerate()
                .map(move |band| (FixedState::default().hash_one(band), id)))
            .group_by_key()
            .filter_map(|(_, ids)| Some((ids.iter().next()?, ids)))
            .flat_map_values(|ids| ids.into_iter().skip(1))
            .distinct()
    );
    let duplicates = pipeline!(
        candidates
            .join(&signatures)
            .map(|(earlier, (later, signature))| (later, (earlier, signature)))
            .join(&signatures)
            .map_values(|((earlier, a), b)| (
                earlier,
                a.iter().zip(b).filter(|(a, b)| *a == b).count() as f64 / HASHES as f64
            ))
            .filter(|(_, (_, likeness))| *likeness >= args.likeness)
            .reduce_by_key(|a, b| if a.0 < b.0 { a } else { b })
            .sort_by_key()
    );
    Ok(duplicates.with_iter(|mut all| {
        all.try_for_each(|(id, (earlier, likeness))| writeln!(out, "{id}\tlike {earlier}\t{likeness:.2}"))
    })??)
}

/// For each of many hash functions, the least hash of the text's three-word phrases. Two texts
/// agree on one with a chance that is the share of phrases that they have in common.
fn signature(text: &str) -> Vec<u32> {
    let text = text.to_lowercase();
    let words = Vec::from_iter(text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()));
    let phrases =
        Vec::from_iter(words.windows(words.len().clamp(1, 3)).map(|phrase| FixedState::default().hash_one(phrase)));
    let least = |seed: u64| {
        phrases.iter().map(|phrase| FixedState::default().hash_one((seed, phrase)) as u32).min().unwrap_or(0)
    };
    (0..HASHES as u64).map(least).collect()
}
