//! A thread's log of one run, which a run inside it sets aside.

use std::cell::RefCell;
use std::thread::LocalKey;

type Slot<T> = &'static LocalKey<RefCell<Option<T>>>;

/// Puts the enclosing run's log back, after a panic too.
struct Enclosing<T: 'static>(Slot<T>, Option<T>);

impl<T> Drop for Enclosing<T> {
    fn drop(&mut self) {
        self.0.set(self.1.take());
    }
}

/// Calls `run` with `log` in the slot, and returns the log as `run` left it.
pub(super) fn with_log<T, R>(slot: Slot<T>, log: T, run: impl FnOnce() -> R) -> (R, T) {
    let _enclosing = Enclosing(slot, slot.replace(Some(log)));
    (run(), slot.take().expect("an inner run puts this one's log back"))
}
