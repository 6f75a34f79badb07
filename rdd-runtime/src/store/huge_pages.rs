//! An allocator for hash tables, which asks for huge pages under the large ones.
//!
//! Look-ups in a table of tens of megabytes miss the TLB. This takes a tenth off a word count.
#![expect(unsafe_code, reason = "a system call, and the trait of allocators")]

use std::alloc::Layout;
use std::ptr::NonNull;

use allocator_api2::alloc::{AllocError, Allocator, Global};

pub(super) const HUGE_PAGE: usize = 2 << 20;

#[derive(Clone, Copy, Default)]
pub(crate) struct HugePages;

// SAFETY: every block is `Global`'s, with the caller's layout.
unsafe impl Allocator for HugePages {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let block = Global.allocate(layout)?;
        #[cfg(target_os = "linux")]
        if layout.size() >= 2 * HUGE_PAGE {
            let start = block.cast::<u8>().as_ptr();
            let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
            let (start, len) = (start.wrapping_add(skipped), (layout.size() - skipped) / HUGE_PAGE * HUGE_PAGE);
            // SAFETY: these pages are inside the block, and this advice changes none of their bytes.
            let _only_a_hint = unsafe { rustix::mm::madvise(start.cast(), len, rustix::mm::Advice::LinuxHugepage) };
        }
        Ok(block)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller has it from `allocate`, with this layout.
        unsafe { Global.deallocate(block, layout) }
    }
}
