//! Making rows of the accumulators that a fold by key merges.

use std::sync::Arc;

use super::aggregate::{Largest, Ranked};
use super::encoded::{Encoded, Form};
use super::stored::{Keys, Pairs, Reader, Values};
use crate::base::{Data, Result};
use crate::codec::heap_bytes;
use crate::schedule::Task;
use crate::shuffle::Accumulators;

/// Makes a `T` of a key and its accumulator.
pub trait Finish<K, A, T>: Send + Sync + 'static {
    /// Set if the row has those as they are.
    const FORM: Option<Form>;

    fn row(&self, key: K, accumulator: A) -> T;
}

macro_rules! finishes {
    ($($type:ident: $form:ident, |$key:pat_param, $accumulator:pat_param| -> $row:ty $body:block)*) => {$(
        impl<K, A> Finish<K, A, $row> for $type {
            const FORM: Option<Form> = Some(Form::$form);

            #[inline(always)]
            fn row(&self, $key: K, $accumulator: A) -> $row $body
        }
    )*};
}

finishes! {
    Pairs: Pair, |key, accumulator| -> (K, A) { (key, accumulator) }
    Keys: Key, |key, _| -> K { key }
    Values: Value, |_, accumulator| -> A { accumulator }
}

impl<K, V: Ord> Finish<K, Ranked<V>, (K, Vec<V>)> for Largest {
    const FORM: Option<Form> = None;

    fn row(&self, key: K, ranked: Ranked<V>) -> (K, Vec<V>) {
        (key, self.in_order(ranked))
    }
}

type Take<'t, K, A> = &'t mut dyn FnMut(&mut Accumulators<K, A>) -> Result<()>;
type Merge<'a, K, A> = dyn Fn(&Task, usize, Take<'_, K, A>) -> Result<()> + Send + Sync + 'a;

/// The reader of a fold by key, with accumulators of type `A`.
pub struct Merged<'a, K, A, F> {
    /// Gives each table of a partition's merged accumulators to be drained.
    pub(super) merge: Box<Merge<'a, K, A>>,
    pub(super) finish: F,
}

impl<'a, K: Data, A: Data, T, F: Finish<K, A, T>> Reader<'a, T> for Merged<'a, K, A, F> {
    #[inline(always)]
    fn each(&self, task: &Task, partition: usize, mut emit: impl FnMut(T, usize) -> Result<()>) -> Result<()> {
        (self.merge)(task, partition, &mut |accumulators| {
            for (key, accumulator) in accumulators.drain() {
                let size = heap_bytes(&key) + heap_bytes(&accumulator);
                emit(self.finish.row(key, accumulator), size)?;
            }
            Ok(())
        })
    }

    fn encoded(self: Arc<Self>) -> Option<Encoded<'a>> {
        Some(Encoded::new(F::FORM?, move |task, partition, visit| {
            (self.merge)(task, partition, &mut |accumulators| accumulators.drain_encoded(visit))
        }))
    }
}
