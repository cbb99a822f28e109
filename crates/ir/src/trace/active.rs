//! The trace in progress on this thread.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use dualtape_core::error::raise;
use dualtape_core::{Error, ErrorKind};

use super::recorder::{Link, RECORDED, Recorder};
use crate::graph::Id;

// Between traces it owns no memory. Without a destructor it can be used in those of other thread-locals.
thread_local!(static ACTIVE: ManuallyDrop<RefCell<Recorder>> = const { ManuallyDrop::new(RefCell::new(Recorder::IDLE)) });

#[inline(always)]
pub(crate) fn active<R>(body: impl FnOnce(&mut Recorder) -> R) -> R {
    // With the body inside it `with` is not inlined, and every operand then passes through memory.
    let recorder = ACTIVE.with(|recorder| std::ptr::from_ref::<RefCell<Recorder>>(recorder));
    // SAFETY: a thread-local without a destructor lives as long as its thread, and the borrow ends here.
    body(&mut unsafe { &*recorder }.borrow_mut())
}

/// The same, unless the recorder is in use, as it may be in a panic.
pub(super) fn try_active<R>(body: impl FnOnce(&Recorder) -> R) -> Option<R> {
    ACTIVE.with(|recorder| recorder.try_borrow().ok().map(|recorder| body(&recorder)))
}

fn activate(recorder: Recorder) -> Recorder {
    active(|active| std::mem::replace(active, recorder))
}

/// The traces in progress on all threads, and whether one of their values was used elsewhere.
static LIVE: Mutex<Vec<(u32, bool)>> = Mutex::new(Vec::new());

fn live() -> MutexGuard<'static, Vec<(u32, bool)>> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn mark_strayed(trace: u32) {
    live().iter_mut().filter(|(id, _)| *id == trace).for_each(|(_, strayed)| *strayed = true);
}

pub(crate) fn foreign_value() -> Error {
    let cause = "a traced value was kept from another call, captured from an enclosing one, or used on another \
                 thread; compute it inside the closure, or pass it in as a parameter";
    Error::new(ErrorKind::ForeignVariable, "compile", cause)
}

/// Makes a new trace the active one, until it is dropped.
pub(super) struct Tracing {
    id: u32,
    pub(super) outer: Recorder,
}

impl Tracing {
    pub(super) fn begin(limit: usize) -> Self {
        Self::begin_with(RECORDED, limit)
    }

    /// A trace that keeps nothing, but still tells its own numbers from foreign ones.
    pub(super) fn begin_unrecorded() -> Self {
        Self::begin_with(0, 0)
    }

    fn begin_with(mark: u32, limit: usize) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let id = mark | (NEXT.fetch_add(1, Ordering::Relaxed) % (RECORDED - 2) + 1);
        live().push((id, false));
        Self { id, outer: activate(Recorder::new(id, limit)) }
    }

    pub(super) fn id(&self) -> u32 {
        self.id
    }

    pub(super) fn end(self) -> Result<Recorder, Error> {
        let recorder = activate(Recorder::IDLE);
        let strayed = live().contains(&(self.id, true));
        if strayed || recorder.foreign.is_some() { Err(foreign_value()) } else { Ok(recorder) }
    }
}

impl Drop for Tracing {
    fn drop(&mut self) {
        live().retain(|&(id, _)| id != self.id);
        drop(activate(std::mem::replace(&mut self.outer, Recorder::IDLE)));
    }
}

/// Runs `body`, whose operations are those of a transform's sweep or else of the function itself.
/// In a sweep the sign of a zero does not matter, so adding a constant zero records nothing.
pub fn sweeping<R>(in_sweep: bool, body: impl FnOnce() -> R) -> R {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            active(|recorder| recorder.in_sweep = self.0);
        }
    }

    let _restore = Restore(active(|recorder| std::mem::replace(&mut recorder.in_sweep, in_sweep)));
    body()
}

/// Lets the zeros of seeds fold away in the rest of this trace, from which no sparsity pattern may then be read.
pub fn drop_zero_products() {
    active(|recorder| recorder.drops_zero_products = true);
}

/// Records something, and links to the node that `body` returns.
#[inline(always)]
pub(crate) fn record(body: impl FnOnce(&mut Recorder) -> Id) -> Link {
    active(|recorder| {
        // The sweeps of a large Jacobian would go on for long, to no purpose.
        if recorder.overflowed && recorder.in_sweep && cfg!(panic = "unwind") {
            raise(Error::new(ErrorKind::Limit, "compile", "the derivative is too large to trace"));
        }
        recorder.product.give_up();
        let node = body(recorder);
        // A foreign value taints its results, so that it is noticed where no trace is active too.
        let trace = if recorder.id == 0 { recorder.foreign.take() } else { Some(recorder.id) };
        Link { node, trace: trace.unwrap_or(0) }
    })
}
