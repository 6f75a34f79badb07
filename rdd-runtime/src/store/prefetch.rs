//! Asking for memory before it is needed.

/// Starts loading the cache line at `address`, which need not be valid.
///
/// Writers fill hundreds of buffers at once, which the processor cannot foresee. Without this,
/// waiting for those lines took a fifth of the map side of a shuffle.
#[inline(always)]
#[allow(unsafe_code, reason = "measured, as above")]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and cannot fault, and every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
