//! Huge pages for working memory that is too large to keep.
//!
//! Such memory is fresh in every call, and with pages of 4 KiB its page faults take longer than the work on it. Most
//! Linux systems give huge pages only on request. A thread's first call does not ask: under a hypervisor that reclaims
//! free huge pages, their first use costs three times as much.

use std::cell::Cell;

/// A smaller buffer may hold no whole huge page.
const LARGE_BYTES: usize = 4 << 20;

thread_local!(static HAS_FREED_WORKSPACE: Cell<bool> = const { Cell::new(false) });

/// Notes that the thread has freed working memory that it is likely to need again.
pub(crate) fn note_freed_workspace() {
    HAS_FREED_WORKSPACE.set(true);
}

/// From then on, asks for huge pages behind the capacity of a large vector that is about to be filled.
#[inline]
pub(crate) fn prefer_huge<T>(vec: &Vec<T>) {
    let bytes = vec.capacity() * size_of::<T>();
    if bytes >= LARGE_BYTES && HAS_FREED_WORKSPACE.get() {
        advise(vec.as_ptr().cast(), bytes);
    }
}

/// The range is rounded outwards. That keeps the allocator's mapping in one piece, which `mremap` needs to grow it.
#[cfg(all(target_os = "linux", not(miri)))]
fn advise(start: *const u8, bytes: usize) {
    // SAFETY: `sysconf` only reads, and this advice changes neither the contents nor the validity of any memory.
    unsafe {
        let offset = start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        libc::madvise(start.wrapping_sub(offset).cast_mut().cast(), offset + bytes, libc::MADV_HUGEPAGE);
    }
}

#[cfg(not(all(target_os = "linux", not(miri))))]
fn advise(_: *const u8, _: usize) {}
