//! The rows that operators are timed on.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rdd_runtime::prelude::*;
use serde::{Deserialize, Serialize};

pub trait Kind: Sync {
    const NAME: &str;
    type Key: Key + Ord + Clone + Sync;
    type Value: Key + Ord + Clone + Sync + Default;

    fn key(n: u64) -> Self::Key;

    fn value(n: u64) -> Self::Value;

    /// A cheap number that differs from value to value.
    fn number(value: &Self::Value) -> u64;
}

/// Spreads numbers over 32 bits, one to one.
fn scrambled(n: u64) -> u64 {
    n * 2_654_435_761 % (1 << 32)
}

pub struct Integer;

impl Kind for Integer {
    const NAME: &str = "integer";
    type Key = u64;
    type Value = u64;

    fn key(n: u64) -> u64 {
        scrambled(n)
    }

    fn value(n: u64) -> u64 {
        scrambled(n)
    }

    #[inline]
    fn number(value: &u64) -> u64 {
        *value
    }
}

pub struct Text;

impl Kind for Text {
    const NAME: &str = "string";
    type Key = String;
    type Value = String;

    fn key(n: u64) -> String {
        format!("{}@{}", scrambled(n), ["a.org", "example.com"][n as usize % 2])
    }

    fn value(n: u64) -> String {
        format!("{:08x} and some words", scrambled(n))
    }

    #[inline]
    fn number(value: &String) -> u64 {
        value.as_bytes().first_chunk().map_or(0, |head| u64::from_le_bytes(*head) % 4_294_967_291)
    }
}

pub struct Struct;

#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Order {
    id: u64,
    cents: u32,
    gift: bool,
    note: Option<String>,
}

impl Kind for Struct {
    const NAME: &str = "struct";
    type Key = (u32, u16);
    type Value = Order;

    fn key(n: u64) -> (u32, u16) {
        (scrambled(n) as u32, n as u16 % 7)
    }

    fn value(n: u64) -> Order {
        Order { id: scrambled(n), cents: n as u32, gift: n % 3 == 1, note: (n % 4 == 1).then(|| "fragile".to_owned()) }
    }

    #[inline]
    fn number(value: &Order) -> u64 {
        value.id
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Keys {
    /// Ten rows to a key.
    Uniform,
    Zipf,
    Distinct,
}

impl Keys {
    pub const ALL: [Self; 3] = [Self::Uniform, Self::Zipf, Self::Distinct];

    pub fn name(self) -> &'static str {
        ["uniform", "zipf", "distinct"][self as usize]
    }

    pub fn draw(self, len: u64) -> impl Iterator<Item = u64> {
        let mut random = StdRng::seed_from_u64(1);
        (0..len).map(move |index| match self {
            Self::Uniform => random.random_range(0..len / 10),
            Self::Zipf => ((len / 10) as f64).powf(random.random()) as u64,
            Self::Distinct => index,
        })
    }
}
