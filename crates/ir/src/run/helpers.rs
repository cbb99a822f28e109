//! Offers work to the threads of rayon's pool, without waiting for any to wake.
//!
//! A rayon scope ends only when all its jobs have run, and its caller sleeps until then. Each of those two wake-ups can
//! take as long as a whole gradient.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

type Help<'a> = dyn Fn() + Sync + 'a;

/// In a count of helpers: no more may begin.
const WITHDRAWN: usize = 1 << (usize::BITS - 1);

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
    /// A panic here aborts the process, as in any job that rayon spawns.
    fn take_up(&self) {
        let join = |count: usize| (count & WITHDRAWN == 0).then_some(count + 1);
        if self.helpers.fetch_update(Ordering::Acquire, Ordering::Relaxed, join).is_ok() {
            // SAFETY: this helper is counted.
            unsafe { (*self.help)() };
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

/// Runs `own`. Up to `most` other threads call `help`, if they are ready before that ends.
pub(super) fn with_helpers(most: usize, help: &Help<'_>, own: impl FnOnce()) {
    // SAFETY: only the lifetime changes, and the withdrawal below keeps the invariant.
    let help = unsafe { std::mem::transmute::<*const Help<'_>, *const Help<'static>>(help) };
    let offer = Arc::new(Offer { help, helpers: AtomicUsize::new(0) });
    let _withdrawal = Withdrawal(&offer);
    for _ in 0..most {
        let offer = offer.clone();
        rayon::spawn(move || offer.take_up());
    }
    own();
}
