//! The tag that ties a variable to the call that made it.
//!
//! Every tag has exactly 16 of its 32 bits set, and constants have none. The OR of two different tags is
//! therefore no tag at all, so one comparison checks any number of operands. The 601 million tags are
//! handed out in a cycle.

use std::cell::Cell;
use std::sync::{Mutex, PoisonError};

use crate::{Error, ErrorKind};

/// The tag of a value that mixed variables of different calls.
pub const MIXED: u32 = u32::MAX;

const FIRST: u32 = 0x0000_FFFF;
const LAST: u32 = 0xFFFF_0000;
/// A thread reserves the tags that differ only in these bits: a few hundred as a rule, and at most 924.
const BATCH: u32 = 0xFFF;

/// The next larger word with as many bits set.
#[inline]
fn successor(tag: u32) -> u32 {
    if tag == LAST {
        return FIRST;
    }
    let carried = tag + (tag & tag.wrapping_neg());
    carried | (tag ^ carried) >> 2 >> tag.trailing_zeros()
}

/// The largest tag that agrees with `tag` outside [`BATCH`].
fn last_of_batch(tag: u32) -> u32 {
    tag & !BATCH | BATCH & !(BATCH >> (tag & BATCH).count_ones())
}

#[cold]
fn reserve() -> (u32, u32) {
    static UNRESERVED: Mutex<u32> = Mutex::new(FIRST);
    let mut unreserved = UNRESERVED.lock().unwrap_or_else(PoisonError::into_inner);
    let first = *unreserved;
    *unreserved = successor(last_of_batch(first));
    (first, *unreserved)
}

/// A tag that no other recent call has, on any thread.
#[inline]
pub fn fresh() -> u32 {
    thread_local!(static RESERVED: Cell<(u32, u32)> = const { Cell::new((0, 0)) });
    let (tag, end) = match RESERVED.get() {
        (next, end) if next == end => reserve(),
        reserved => reserved,
    };
    RESERVED.set((successor(tag), end));
    tag
}

/// Accepts a result whose tags OR to `seen` if it came from the call tagged `own`, or is constant.
#[inline]
pub fn check(operation: &str, own: u32, seen: u32) -> Result<(), Error> {
    if seen | own == own { Ok(()) } else { Err(foreign(operation)) }
}

#[cold]
fn foreign(operation: &str) -> Error {
    let cause = "the result depends on a variable of another call or thread. If it was captured from an \
        enclosing transform, give the inner transform an input of the enclosing type and bring it in with \
        `Var::lift` or `Dual::lift`. If it was kept from an earlier call, keep its `.value()` instead. To use \
        threads, run a whole transform on each";
    Error::new(ErrorKind::ForeignVariable, operation, cause)
}

/// A bit beside a dual's tag. Each is harmless alone, but a result that has both may be wrong.
#[derive(Clone, Copy, Debug)]
#[repr(u64)]
pub enum Mark {
    /// It depends on the eigenvalues of a matrix that has a repeated one.
    TiedValues = 1 << 33,
    /// It depends on the eigenvectors of such a matrix.
    TiedVectors = 1 << 34,
}

/// Refuses a result whose tags OR to `seen` if it has both marks.
#[inline]
pub fn check_marks(seen: u64) -> Result<(), Error> {
    const BOTH: u64 = Mark::TiedValues as u64 | Mark::TiedVectors as u64;
    if seen & BOTH == BOTH { Err(tied()) } else { Ok(()) }
}

/// The error for such a result.
#[cold]
pub fn tied() -> Error {
    let cause = "the result reads both the eigenvalues and the eigenvectors of a matrix with a repeated eigenvalue, \
        where they have no derivative. `symmetric_ln` and its kin are smooth there";
    Error::new(ErrorKind::Numerical, "eigh", cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_rise_with_sixteen_bits_set_and_wrap() {
        let mut tag = FIRST;
        for _ in 0..100_000 {
            let next = successor(tag);
            assert!(next > tag && next.count_ones() == 16);
            assert_eq!(last_of_batch(tag) == tag, next & !BATCH != tag & !BATCH);
            assert!(last_of_batch(tag) >= tag && last_of_batch(tag).count_ones() == 16);
            tag = next;
        }
        assert_eq!(successor(0xFFFE_8000), LAST);
        assert_eq!(successor(LAST), FIRST);
    }
}
