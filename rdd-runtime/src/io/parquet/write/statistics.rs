//! The least and the greatest value of a chunk, by which readers pass over row groups.

use parquet::basic::Type as Physical;
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::file::statistics::{Statistics, ValueStatistics};

use super::dictionary::Plain;
use super::node::Shape;

/// Longer texts would make the footer large.
const MOST_TEXT_BYTES: usize = 256;

pub(super) struct Extremes {
    shape: Shape,
    physical: Physical,
    /// The least and the greatest, in the plain encoding.
    both: Vec<Vec<u8>>,
    is_too_long: bool,
}

impl Extremes {
    pub fn new(shape: Shape, physical: Physical) -> Self {
        Self { shape, physical, both: Vec::new(), is_too_long: false }
    }

    pub fn add(&mut self, values: Plain<'_>) {
        // A float's bits are in the order of its size, so those of a negative one are turned around.
        let in_order = |bits: i64| bits ^ ((bits >> 63).cast_unsigned() >> 1).cast_signed();
        match (self.physical, self.shape) {
            _ if self.is_too_long => {}
            (Physical::BOOLEAN, _) => self.add_fixed(values, u8::from_le_bytes),
            (Physical::INT32, Shape::U32) => self.add_fixed(values, u32::from_le_bytes),
            (Physical::INT32, _) => self.add_fixed(values, i32::from_le_bytes),
            (Physical::INT64, Shape::U64) => self.add_fixed(values, u64::from_le_bytes),
            (Physical::INT64, _) => self.add_fixed(values, i64::from_le_bytes),
            (Physical::FLOAT, _) => self.add_fixed(values, |bytes| in_order(i32::from_le_bytes(bytes).into())),
            (Physical::DOUBLE, _) => self.add_fixed(values, |bytes| in_order(i64::from_le_bytes(bytes))),
            (_, Shape::Decimal) => self.add_fixed(values, i128::from_be_bytes),
            (_, Shape::Uuid) => self.add_fixed(values, u128::from_be_bytes),
            _ => self.add_texts(values),
        }
    }

    fn add_fixed<const N: usize, K: Ord + Copy>(&mut self, values: Plain<'_>, key: impl Fn([u8; N]) -> K) {
        let known = self.both.iter().filter_map(|value| value.first_chunk());
        let both = least_and_greatest(values.bytes.as_chunks::<N>().0.iter().chain(known), |value| key(*value));
        self.both = both.into_iter().flatten().map(|value| value.to_vec()).collect();
    }

    fn add_texts(&mut self, values: Plain<'_>) {
        // The first byte settles most comparisons without a call.
        let both = least_and_greatest(values.chain(self.both.iter().map(Vec::as_slice)), |value| {
            let text = &value[size_of::<u32>()..];
            (text.first().copied(), text)
        });
        self.is_too_long = both.iter().flatten().any(|value| value.len() > MOST_TEXT_BYTES);
        self.both = both.into_iter().flatten().filter(|_| !self.is_too_long).map(<[u8]>::to_vec).collect();
    }

    pub fn finish(&self, nulls: u64) -> Statistics {
        fn of<T>(extremes: &Extremes, nulls: u64, read: impl Fn(&[u8]) -> Option<T>) -> ValueStatistics<T> {
            let [least, greatest] = [0, 1].map(|side| read(extremes.both.get(side)?));
            let (least, greatest) = least.zip(greatest).unzip();
            ValueStatistics::new(least, greatest, None, Some(nulls), false)
        }
        /// A NaN comes first or last in the order of bits. Readers differ on it, so its chunk gets no extremes.
        fn without_nan<T>(statistics: ValueStatistics<T>) -> ValueStatistics<T> {
            let count = statistics.min_opt().map(|_| 0);
            statistics.with_nan_count(count)
        }
        match self.physical {
            Physical::BOOLEAN => of(self, nulls, |value| Some(value != [0])).into(),
            Physical::INT32 => of(self, nulls, |value| value.try_into().ok().map(i32::from_le_bytes)).into(),
            Physical::INT64 => of(self, nulls, |value| value.try_into().ok().map(i64::from_le_bytes)).into(),
            Physical::FLOAT => {
                let read = |value: &[u8]| value.try_into().ok().map(f32::from_le_bytes).filter(|float| !float.is_nan());
                without_nan(of(self, nulls, read)).into()
            }
            Physical::DOUBLE => {
                let read = |value: &[u8]| value.try_into().ok().map(f64::from_le_bytes).filter(|float| !float.is_nan());
                without_nan(of(self, nulls, read)).into()
            }
            Physical::BYTE_ARRAY => of(self, nulls, |value| Some(ByteArray::from(&value[size_of::<u32>()..]))).into(),
            _ => of(self, nulls, |value| Some(FixedLenByteArray::from(value.to_vec()))).into(),
        }
    }
}

#[inline(always)]
fn least_and_greatest<V: Copy, K: Ord + Copy>(
    mut values: impl Iterator<Item = V>,
    key: impl Fn(V) -> K,
) -> Option<[V; 2]> {
    let first = values.next()?;
    let (mut least, mut greatest) = ((key(first), first), (key(first), first));
    values.for_each(|value| {
        let keyed = (key(value), value);
        if keyed.0 < least.0 {
            least = keyed;
        } else if keyed.0 > greatest.0 {
            greatest = keyed;
        }
    });
    Some([least.1, greatest.1])
}
