//! Reading the commonest types of field without their `Deserialize`.
//!
//! Under cargo's default profile that is a call into another code unit, with its argument and its result in memory,
//! which takes longer than most fields do.

use serde::Deserialize;

use super::{Kind, Value, types};

/// One value of some format. Each method may give `None` for any reason, and then the field is deserialized as usual.
pub(crate) trait Direct<'r> {
    /// For a field that is an `Option`.
    fn is_none(&mut self) -> Option<bool>;

    #[allow(dead_code, reason = "only the features for known types call it")]
    fn known(&mut self, kind: Kind) -> Option<Value>;

    #[inline(always)]
    fn integer(&mut self) -> Option<i64> {
        None
    }

    #[inline(always)]
    fn float(&mut self) -> Option<f64> {
        None
    }

    #[inline(always)]
    fn text(&mut self) -> Option<&'r str> {
        None
    }
}

/// Returns from the function if `T` is one of the types, or an `Option` of one.
macro_rules! return_if_one_of {
    ($source:ident: $($type:ty => $read:expr,)*) => {$(
        if const { $crate::base::known::direct::has_layout::<T, $type>() } && typeid::of::<T>() == typeid::of::<$type>() {
            let value: $type = $read;
            // SAFETY: the types have one id. A `T` that borrows can do so from `'r`, since it is `Deserialize<'r>`.
            return Some(unsafe { $crate::base::known::direct::cast(value) });
        }
        if const { $crate::base::known::direct::has_layout::<T, Option<$type>>() }
            && typeid::of::<T>() == typeid::of::<Option<$type>>()
        {
            let value: Option<$type> = if $source.is_none()? { None } else { Some($read) };
            // SAFETY: as above.
            return Some(unsafe { $crate::base::known::direct::cast(value) });
        }
    )*};
}
pub(super) use return_if_one_of;

/// The `T` that `source` has, read directly if it can be, and otherwise by `deserialize`.
///
/// `wrap` is `Some` for a sequence. Mapping the result instead would move a decimal between two layouts that overlap
/// with the error's in different ways. The compiler does that through memory, and the processor then stalls.
#[inline(always)]
pub(crate) fn read_field<'r, T: Deserialize<'r>, S: Direct<'r>, U, E>(
    mut source: S,
    wrap: impl FnOnce(T) -> U,
    deserialize: impl FnOnce(S) -> Result<T, E>,
) -> Result<U, E> {
    #[inline(never)]
    fn fill<T, E>(place: &mut Option<T>, deserialize: impl FnOnce() -> Result<T, E>) -> Result<(), E> {
        deserialize().map(|value| *place = Some(value))
    }
    if let Some(value) = read_directly(&mut source) {
        return Ok(wrap(value));
    }
    if const { size_of::<T>() <= size_of::<u64>() || align_of::<T>() >= align_of::<u64>() } {
        return deserialize(source).map(wrap);
    }
    // For the same reason, a value of several small parts is not returned beside an error.
    let mut value = None;
    fill(&mut value, move || deserialize(source))?;
    Ok(wrap(value.expect("it has been filled")))
}

/// The `T` that `source` has, if that is a common type and the value is a usual one.
#[inline(always)]
#[allow(unsafe_code, reason = "it takes a third off a scan of Parquet")]
fn read_directly<'r, T: Deserialize<'r>>(source: &mut impl Direct<'r>) -> Option<T> {
    return_if_one_of! { source:
        i32 => source.integer()?.try_into().ok()?,
        i64 => source.integer()?,
        u32 => source.integer()?.try_into().ok()?,
        u64 => source.integer()?.try_into().ok()?,
        f64 => source.float()?,
        &'r str => source.text()?,
        String => source.text()?.to_owned(),
    }
    types::read_directly(source)
}

/// Unlike a comparison of ids, this is known before any code is generated for the branch.
pub(super) const fn has_layout<T, U>() -> bool {
    size_of::<T>() == size_of::<U>() && align_of::<T>() == align_of::<U>()
}

/// # Safety
/// `T` must be `U`, or differ from it only in having shorter lifetimes.
#[inline(always)]
#[allow(unsafe_code, reason = "as for `read_directly`")]
pub(super) unsafe fn cast<U, T>(value: U) -> T {
    // SAFETY: the caller's promise. The value is moved, since its old place is never dropped.
    unsafe { std::mem::transmute_copy(&std::mem::ManuallyDrop::new(value)) }
}
