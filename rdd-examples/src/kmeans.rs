//! An action in a loop, over cached rows, with a closure that borrows the last round's result.

use std::io::Write;
use std::num::NonZero;
use std::path::PathBuf;

use rdd_runtime::prelude::*;

/// Finds the centres of clusters of points, by Lloyd's algorithm
#[derive(clap::Args)]
pub struct Args {
    /// CSV files with a header, and a point in each record [default: 3,000 points around three centres]
    paths: Vec<PathBuf>,
    /// How many clusters
    #[arg(short, default_value = "3")]
    k: NonZero<usize>,
    /// Stop after this many rounds, even if the centres still move
    #[arg(long, default_value_t = 100, value_name = "N")]
    rounds: u32,
}

type Point = Vec<f64>;

pub fn run(cx: &RddContext, args: Args, out: &mut impl Write) -> crate::Result {
    let points: Rdd<Point> =
        if args.paths.is_empty() { cx.range(0..3000).map(made_up) } else { cx.csv_file(args.paths).into() };
    let points = points.cache();
    let mut centres = vec![points.first()?];
    let is_good = |point: &Point| point.len() == centres[0].len() && point.iter().all(|x| x.is_finite());
    if let [bad] = &pipeline!(points.filter(|point| !is_good(point)).take(1))?[..] {
        return Err(format!("the point {bad:?} is not {} finite numbers", centres[0].len()).into());
    }
    // Each further centre starts at the point that is farthest from those so far.
    while centres.len() < args.k.get() {
        let farthest = points.max_by(|point| nearest(&centres, point).0)?;
        if centres.contains(&farthest) {
            return Err(format!("there are only {} different points", centres.len()).into());
        }
        centres.push(farthest);
    }

    let mut sizes = vec![0; centres.len()];
    for _ in 0..args.rounds {
        let sums =
            pipeline!(points.map(|point| (nearest(&centres, &point).1, (point, 1u64))).reduce_by_key(add).collect())?;
        let before = centres.clone();
        sizes.fill(0);
        for (index, (sum, size)) in sums {
            (centres[index], sizes[index]) = (sum.iter().map(|x| x / size as f64).collect(), size);
        }
        if centres == before {
            break;
        }
    }
    Ok(centres.iter().zip(sizes).try_for_each(|(centre, size)| writeln!(out, "{size}\t{centre:.2?}"))?)
}

/// The squared distance to the nearest centre, and its index.
fn nearest(centres: &[Point], point: &Point) -> (OrderedFloat<f64>, usize) {
    let distance = |centre: &Point| OrderedFloat(centre.iter().zip(point).map(|(a, b)| (a - b) * (a - b)).sum());
    centres.iter().map(distance).zip(0..).min().expect("there is a centre")
}

fn add((mut sum, count): (Point, u64), (point, more): (Point, u64)) -> (Point, u64) {
    sum.iter_mut().zip(point).for_each(|(sum, x)| *sum += x);
    (sum, count + more)
}

/// A point on one of three sunflower spirals.
fn made_up(index: u64) -> Point {
    let [x, y] = [[0.0, 0.0], [10.0, 2.0], [4.0, 9.0]][index as usize % 3];
    let (radius, angle) = (((index / 3) as f64 / 250.0).sqrt(), (index / 3) as f64 * 2.399_963);
    vec![x + radius * angle.cos(), y + radius * angle.sin()]
}
