//! Which rows a sample takes. The draws are Spark's, so a seed gives Spark's rows.

use std::mem::replace;

use rand_distr::{Distribution, Poisson};

use super::{JavaRandom, XorShift};
use crate::base::{Error, Result, Site};

/// Up to this fraction it is cheaper to draw the gaps between rows than a number for each row.
const MOST_FOR_GAPS: f64 = 0.4;

/// The arguments of a sample.
#[derive(Clone, Copy)]
pub struct Sampling {
    fraction: f64,
    seed: u64,
    replaces: bool,
}

impl Sampling {
    /// Takes a row once or not at all.
    pub fn once(fraction: f64, seed: u64) -> Self {
        Self { fraction, seed, replaces: false }
    }

    /// Takes a row any number of times.
    pub fn with_replacement(fraction: f64, seed: u64) -> Self {
        Self { fraction, seed, replaces: true }
    }

    /// Refuses a bad fraction.
    pub fn check(&self, site: Site) -> Result<()> {
        check_fraction(self.fraction, if self.replaces { 1e9 } else { 1.0 }).map_err(|error| error.at(site))
    }

    /// The arguments must have been checked.
    pub fn start(&self, partition: usize) -> Sampler {
        let Self { fraction, seed, replaces } = *self;
        let mut seeds = JavaRandom::new(seed);
        let seed = (0..=partition).fold(0, |_, _| seeds.next_long());
        let mut random = XorShift::new(seed);
        let way = match (fraction > MOST_FOR_GAPS, replaces) {
            (true, false) => Way::EachRow { fraction, next: random.unit() },
            (true, true) => Way::Poisson(Poisson::new(fraction).expect("the fraction has been checked")),
            (false, false) => Way::Gaps { log_of_miss: (-fraction).ln_1p(), miss: None },
            (false, true) => Way::Gaps { log_of_miss: -fraction, miss: Some((-fraction).exp()) },
        };
        let skip = match way {
            Way::Gaps { .. } if fraction == 0.0 => u64::MAX,
            Way::Gaps { log_of_miss, .. } => gap(&mut random, log_of_miss),
            _ => 0,
        };
        Sampler { random, skip, way }
    }
}

#[inline]
fn check_fraction(fraction: f64, most: f64) -> Result<()> {
    if (0.0..=most).contains(&fraction) {
        return Ok(());
    }
    Err(Error::usage(format!("the fraction must be from 0 to {most}, but is {fraction}")))
}

/// The sample of one partition.
pub struct Sampler {
    random: XorShift,
    skip: u64,
    way: Way,
}

enum Way {
    /// Drawing a row ahead lets the processor learn sooner that it has guessed wrong.
    EachRow {
        fraction: f64,
        next: f64,
    },
    Poisson(Poisson<f64>),
    /// `miss` is the chance that a row has no copy, if it may have several.
    Gaps {
        log_of_miss: f64,
        miss: Option<f64>,
    },
}

impl Sampler {
    /// How many times the next row is taken.
    #[inline(always)]
    pub fn copies(&mut self) -> usize {
        if self.skip > 0 {
            self.skip -= 1;
            return 0;
        }
        let random = &mut self.random;
        match self.way {
            Way::EachRow { fraction, ref mut next } => usize::from(replace(next, random.unit()) <= fraction),
            Way::Poisson(poisson) => poisson.sample(random) as usize,
            Way::Gaps { log_of_miss, miss } => {
                let copies = miss.map_or(1, |miss| one_or_more(random, miss));
                self.skip = gap(random, log_of_miss);
                copies
            }
        }
    }
}

#[inline]
fn gap(random: &mut XorShift, log_of_miss: f64) -> u64 {
    (random.unit().max(5e-11).ln() / log_of_miss) as u64
}

#[inline]
fn one_or_more(random: &mut XorShift, miss: f64) -> usize {
    let mut product = (miss + (1.0 - miss) * random.unit()) * random.unit();
    let mut copies = 1;
    while product > miss {
        copies += 1;
        product *= random.unit();
    }
    copies
}

/// The sample of one partition, with a fraction for each key.
pub struct KeySampler {
    random: XorShift,
    next: f64,
}

impl KeySampler {
    /// Starts on one partition.
    pub fn new(seed: u64, partition: usize) -> Self {
        let mut random = XorShift::of_partition(seed, partition);
        Self { next: random.unit(), random }
    }

    /// Whether the next row, whose key has `fraction`, is taken.
    #[inline(always)]
    pub fn takes(&mut self, fraction: f64) -> Result<bool> {
        check_fraction(fraction, 1.0).map(|()| replace(&mut self.next, self.random.unit()) < fraction)
    }
}
