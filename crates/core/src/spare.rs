//! Working memory that a thread keeps from one call to the next.

use std::any::Any;
use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use smallvec::{Array, SmallVec};

use crate::pages;

/// What one thread may keep, over all types.
const KEPT_BYTES: usize = 256 << 20;
const KEPT_ITEMS: usize = 16;

/// A workspace that is worth keeping for its buffers.
pub trait Reusable: Default + 'static {
    /// Drops what must not outlive this use, and returns the bytes that stay allocated.
    fn recycle(&mut self) -> usize;
}

impl<T: Copy + 'static> Reusable for Vec<T> {
    fn recycle(&mut self) -> usize {
        bytes_of(self)
    }
}

/// The memory that a vector holds.
#[inline]
pub fn bytes_of<T>(vec: &Vec<T>) -> usize {
    vec.capacity() * size_of::<T>()
}

/// The memory that a small vector holds on the heap.
#[inline]
pub(crate) fn spilled_bytes<A: Array>(vec: &SmallVec<A>) -> usize {
    if vec.spilled() { vec.capacity() * size_of::<A::Item>() } else { 0 }
}

thread_local! {
    /// Workspaces with their sizes, the most recently used last.
    static KEPT: RefCell<Vec<(Box<dyn Any>, usize)>> = const { RefCell::new(Vec::new()) };
}

/// A `T` from the thread's store, or a new one. It goes back when dropped.
pub struct Spare<T: Reusable>(Option<Box<T>>);

impl<T: Reusable> Spare<T> {
    /// Takes one.
    #[inline]
    pub fn take() -> Self {
        let kept = KEPT.try_with(|kept| {
            let mut kept = kept.borrow_mut();
            let found = kept.iter().rposition(|(item, _)| item.is::<T>())?;
            let item = if found + 1 == kept.len() { kept.pop()? } else { kept.remove(found) };
            item.0.downcast().ok()
        });
        Self(Some(kept.ok().flatten().unwrap_or_default()))
    }
}

impl<T: Reusable> Drop for Spare<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(mut item) = self.0.take() {
            let bytes = item.recycle();
            keep(item, bytes);
        }
    }
}

fn keep(item: Box<dyn Any>, bytes: usize) {
    if bytes > KEPT_BYTES {
        pages::note_freed_workspace();
        return;
    }
    // A thread that is shutting down has no store, and the item is simply freed.
    let _ = KEPT.try_with(|kept| {
        let mut kept = kept.borrow_mut();
        kept.push((item, bytes));
        while kept.len() > KEPT_ITEMS || kept.iter().map(|item| item.1).sum::<usize>() > KEPT_BYTES {
            kept.remove(0);
        }
    });
}

impl<T: Reusable> Deref for Spare<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_deref().expect("only `drop` empties it")
    }
}

impl<T: Reusable> DerefMut for Spare<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_deref_mut().expect("only `drop` empties it")
    }
}
