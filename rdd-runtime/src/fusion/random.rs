//! The two generators that Spark's sampling and `repartition` rest on.

use std::convert::Infallible;

use rand::TryRng;

/// `java.util.Random`.
pub(crate) struct JavaRandom(u64);

impl JavaRandom {
    const MULTIPLIER: u64 = 0x5_DEEC_E66D;

    pub fn new(seed: u64) -> Self {
        Self(seed ^ Self::MULTIPLIER)
    }

    fn bits(&mut self, count: u32) -> i32 {
        self.0 = self.0.wrapping_mul(Self::MULTIPLIER).wrapping_add(11) & ((1 << 48) - 1);
        (self.0 >> (48 - count)) as i32
    }

    pub fn next_long(&mut self) -> u64 {
        (i64::from(self.bits(32)) << 32).wrapping_add(self.bits(32).into()) as u64
    }

    pub fn next_below(&mut self, bound: i32) -> i32 {
        loop {
            let bits = self.bits(31);
            if bound.count_ones() == 1 {
                return ((i64::from(bits) * i64::from(bound)) >> 31) as i32;
            } else if (bits - bits % bound).checked_add(bound - 1).is_some() {
                return bits % bound;
            }
        }
    }
}

/// Spark's `XORShiftRandom`, seeded as in version 2.4.
pub(crate) struct XorShift(u64);

impl XorShift {
    pub fn new(seed: u64) -> Self {
        let mut bytes = [0; 64];
        bytes[..8].copy_from_slice(&seed.to_be_bytes());
        let hash = |seed| murmur3::murmur3_32(&mut &bytes[..], seed).expect("a slice can be read");
        let low = hash(0x3c07_4a61);
        Self(u64::from(hash(low)) << 32 | u64::from(low))
    }

    /// The generator of one partition, for operators that Spark seeds by addition.
    pub fn of_partition(seed: u64, partition: usize) -> Self {
        Self::new(seed.wrapping_add(partition as u64))
    }

    #[inline(always)]
    pub fn step(&mut self) -> u64 {
        self.0 ^= self.0 << 21;
        self.0 ^= self.0 >> 35;
        self.0 ^= self.0 << 4;
        self.0
    }

    /// A number from 0 up to 1.
    #[inline(always)]
    pub fn unit(&mut self) -> f64 {
        let bits = (self.step() & ((1 << 26) - 1)) << 27 | self.step() & ((1 << 27) - 1);
        bits as i64 as f64 / (1u64 << 53) as f64
    }
}

impl TryRng for XorShift {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(self.step() as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.step())
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        bytes.chunks_mut(8).for_each(|chunk| chunk.copy_from_slice(&self.step().to_le_bytes()[..chunk.len()]));
        Ok(())
    }
}
