//! Making rows of the values that a grouping gathers.

use std::marker::PhantomData;
use std::sync::Arc;

use super::encoded::Encoded;
use super::keyed::Shuffled;
use super::stored::Reader;
use crate::base::{Data, Key, Result};
use crate::schedule::Task;
use crate::shuffle::{cogroup, sort_group};
use crate::store::{Group, RawGroup};

/// Makes `Groups` of one key's values in each of `N` inputs.
pub trait Gather<Groups, const N: usize>: Send + Sync {
    const CALLS_CLOSURE: bool = false;

    fn groups(&self, task: &Task, values: [RawGroup; N]) -> Result<Groups>;
}

/// Leaves the values in input order.
pub struct Unsorted;

impl<V> Gather<Group<V>, 1> for Unsorted {
    #[inline(always)]
    fn groups(&self, _: &Task, [values]: [RawGroup; 1]) -> Result<Group<V>> {
        Ok(values.typed())
    }
}

impl<V, W> Gather<(Group<V>, Group<W>), 2> for Unsorted {
    #[inline(always)]
    fn groups(&self, _: &Task, [v, w]: [RawGroup; 2]) -> Result<(Group<V>, Group<W>)> {
        Ok((v.typed(), w.typed()))
    }
}

impl<V, W, X> Gather<(Group<V>, Group<W>, Group<X>), 3> for Unsorted {
    #[inline(always)]
    fn groups(&self, _: &Task, [v, w, x]: [RawGroup; 3]) -> Result<(Group<V>, Group<W>, Group<X>)> {
        Ok((v.typed(), w.typed(), x.typed()))
    }
}

/// Sorts the values by the `O`s that `F` makes of them.
pub struct SortedBy<F, O>(pub(super) F, pub(super) PhantomData<fn() -> O>);

impl<V: Data, O: Key + Ord, F: Fn(&V) -> O + Send + Sync> Gather<Group<V>, 1> for SortedBy<F, O> {
    const CALLS_CLOSURE: bool = true;

    fn groups(&self, task: &Task, [values]: [RawGroup; 1]) -> Result<Group<V>> {
        sort_group(task, values, &self.0)
    }
}

/// The reader of a grouping.
pub struct Grouped<'a, G, const N: usize> {
    pub(super) inputs: Shuffled<'a, N>,
    pub(super) gather: G,
}

impl<'a, K: Key, Groups, G: Gather<Groups, N> + 'a, const N: usize> Reader<'a, (K, Groups)> for Grouped<'a, G, N> {
    #[inline(always)]
    fn each(
        &self,
        task: &Task,
        partition: usize,
        mut emit: impl FnMut((K, Groups), usize) -> Result<()>,
    ) -> Result<()> {
        cogroup(
            task,
            self.inputs.get(),
            partition,
            #[inline(always)]
            |key, values, size| emit((key, self.gather.groups(task, values)?), size),
        )
    }

    fn encoded(self: Arc<Self>) -> Option<Encoded<'a>> {
        None
    }
}
