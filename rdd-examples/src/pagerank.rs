//! A loop of joins that shuffles once per round, because the links stay where they are.

use std::io::Write;
use std::path::PathBuf;

use rdd_runtime::prelude::*;

use crate::input::Input;

const DAMPING: f64 = 0.85;

/// Ranks the nodes of a directed graph, so that the ranks add up to one
#[derive(clap::Args)]
pub struct Args {
    /// Files with a link `FROM TO` on each line, and comments after `#` [default: a small built-in graph]
    paths: Vec<PathBuf>,
    /// How many times ranks are passed on
    #[arg(long, default_value_t = 20, value_name = "N")]
    rounds: u32,
    /// How many nodes to print
    #[arg(long, default_value_t = 10, value_name = "N")]
    top: usize,
}

pub fn run(cx: &RddContext, args: Args, out: &mut impl Write) -> crate::Result {
    let input = Input::new(cx, args.paths, &[("links.txt", include_str!("../data/links.txt"))])?;
    let edges = pipeline!(
        cx.text_file(&input.paths).filter(|line| !line.trim().is_empty() && !line.starts_with('#')).try_map(link)
    );
    // A node that is only linked to has an empty group here.
    let linked_to = pipeline!(edges.values().distinct().map(|node| (node, ())));
    let links = pipeline!(edges.cogroup(&linked_to).map_values(|(targets, _)| targets).cache());
    let nodes = links.count()? as f64;

    let mut ranks = links.map_values(|_| 1.0 / nodes);
    for _ in 0..args.rounds {
        let received = pipeline!(
            links
                .join(&ranks)
                .flat_map(|(_, (targets, rank))| {
                    let share = DAMPING * rank / targets.len() as f64;
                    targets.into_iter().map(move |target| (target, share))
                })
                .reduce_by_key(|a, b| a + b)
        );
        // What is not passed along a link is shared evenly.
        let even = (1.0 - pipeline!(received.values().sum())?) / nodes;
        ranks =
            pipeline!(links.left_outer_join(&received).map_values(move |(_, received)| even + received.unwrap_or(0.0)));
    }
    for (node, rank) in ranks.top_by(args.top, |(node, rank)| (OrderedFloat(*rank), Reverse(node.clone())))? {
        writeln!(out, "{rank:.6}\t{node}")?;
    }
    Ok(())
}

fn link(line: &str) -> Result<(&str, &str), &'static str> {
    let mut names = line.split_whitespace();
    names
        .next()
        .zip(names.next())
        .filter(|_| names.next().is_none())
        .ok_or("a link is two names with space between them")
}
