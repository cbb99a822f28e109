//! Offers work to the threads of rayon's pool, without waiting for any to wake.
//!
//! A rayon scope ends only when all its jobs have run, and its caller sleeps until then. Each of those two wake-ups can
//! take as long as a whole gradient.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

type Help<'a> = dyn Fn() + Sync + 'a;

/// In a count of helpers: no more may begin.
const WITHDRAWN: usize = 1 << (usize::BITS - 1);

/// A pool that is busy for hours takes no job, so a thread leaves at most so many in its queue for each helper.
const MOST_WAITING: usize = 8;

// Each job of this thread holds a clone until it begins.
thread_local!(static WAITING: Arc<()> = Arc::new(()));

/// Invariant: `help` is alive for as long as the offer stands, and until every helper that it counts has left.
struct Offer {
    help: *const Help<'static>,
    helpers: AtomicUsize,
}

// SAFETY: the pointer is to a `Sync` closure, and is only read.
unsafe impl Send for Offer {}
// SAFETY: likewise.
unsafe impl Sync for Offer {}

impl Offer {
    fn take_up(&self) {
        let join = |count: usize| (count & WITHDRAWN == 0).then_some(count + 1);
        if self.helpers.fetch_update(Ordering::Acquire, Ordering::Relaxed, join).is_ok() {
            // SAFETY: this helper is counted.
            let help = unsafe { &*self.help };
            // The caller would take an unfinished task for a result, and a pool's own handler may swallow a panic.
            catch_unwind(AssertUnwindSafe(help)).unwrap_or_else(|_| std::process::abort());
            self.helpers.fetch_sub(1, Ordering::Release);
        }
    }
}

/// Withdraws an offer and waits for its helpers, even in a panic.
struct Withdrawal<'a>(&'a Offer);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        self.0.helpers.fetch_or(WITHDRAWN, Ordering::Relaxed);
        while self.0.helpers.load(Ordering::Acquire) != WITHDRAWN {
            std::thread::yield_now();
        }
    }
}

/// What the threads share stays whole in a panic, which ends the call anyway.
pub(super) fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `own`. Up to `most` other threads call `help`, if they are ready before that ends.
pub(super) fn with_helpers(most: usize, help: &Help<'_>, own: impl FnOnce()) {
    // SAFETY: only the lifetime changes, and the withdrawal below keeps the invariant.
    let help = unsafe { std::mem::transmute::<*const Help<'_>, *const Help<'static>>(help) };
    let offer = Arc::new(Offer { help, helpers: AtomicUsize::new(0) });
    let _withdrawal = Withdrawal(&offer);
    // A thread that is ending works alone.
    _ = WAITING.try_with(|waiting| {
        let room = (MOST_WAITING * most).saturating_sub(Arc::strong_count(waiting) - 1);
        for _ in 0..most.min(room) {
            let (offer, ticket) = (offer.clone(), waiting.clone());
            rayon::spawn(move || {
                drop(ticket);
                offer.take_up();
            });
        }
    });
    own();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offers_do_not_pile_up_in_a_busy_pool() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        let waiting = pool.install(|| {
            (0..1000).for_each(|_| with_helpers(3, &|| unreachable!("no thread is free"), || ()));
            WAITING.with(Arc::strong_count) - 1
        });
        assert_eq!(waiting, 3 * MOST_WAITING);
    }
}
