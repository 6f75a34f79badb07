//! What the library asks of rows and keys.

use std::any::TypeId;
use std::hash::Hash;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A row that can be shuffled, cached or returned by an action: any owned type with serde's traits.
///
/// A row is what its serde impls write, in every shuffle, however small. So a `#[serde(skip)]` field comes
/// back as its default, and untagged variants that write the same are one. A type that reads back
/// something other than it wrote is an error, and so is a row that is nested more than 1,024 levels deep.
#[diagnostic::on_unimplemented(
    message = "rows of type `{Self}` cannot be shuffled, cached or returned by an action",
    label = "needs rows that are `Serialize + DeserializeOwned + Send`",
    note = "for a type of your own, add `#[derive(serde::Serialize, serde::Deserialize)]`"
)]
pub trait Data: Serialize + DeserializeOwned + Send + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + Send + 'static> Data for T {}

/// A row's key. Keys are compared by their own `Hash` and `Eq`, never by their encoded bytes.
///
/// For floats, use [`OrderedFloat`](crate::prelude::OrderedFloat).
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key",
    label = "needs keys that are `Hash + Eq + Serialize + DeserializeOwned + Send`",
    note = "wrap a float in `OrderedFloat`; for a type of your own, derive those traits"
)]
pub trait Key: Data + Hash + Eq {}

#[diagnostic::do_not_recommend]
impl<T: Data + Hash + Eq> Key for T {}

/// Stands for a key of type `K`, as `&str` does for `String`. It must hash and serialize exactly as that
/// key does.
pub trait Equivalent<K>: Hash {
    fn is(&self, key: &K) -> bool;
}

/// An [`Equivalent`] that can become the key that it stands for.
pub trait IntoKey<K>: Equivalent<K> {
    fn into_key(self) -> K;
}

/// A key that stands for itself.
#[derive(Hash, Serialize)]
pub(crate) struct Owned<'k, K>(pub &'k K);

impl<K: Hash + Eq> Equivalent<K> for Owned<'_, K> {
    #[inline(always)]
    fn is(&self, key: &K) -> bool {
        self.0 == key
    }
}

/// Whether two types are one. The optimiser removes the branch that is not taken.
#[inline(always)]
pub(crate) fn same_type<A: 'static, B: 'static>() -> bool {
    TypeId::of::<A>() == TypeId::of::<B>()
}
