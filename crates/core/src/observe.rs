//! Lets the gradient checker see where a closure looks at the values of the tape's variables.

use std::cell::Cell;
use std::panic::Location;

/// A use of a variable's value, through which no derivative passes.
#[derive(Clone, Copy)]
pub enum Look {
    /// The value was read as a plain float.
    Read,
    /// These values were compared.
    Comparison([f64; 2]),
}

/// What is told of each [`Look`], and of its line.
pub type Observer = fn(Look, &'static Location<'static>);

thread_local! {
    static OBSERVER: Cell<Option<Observer>> = const { Cell::new(None) };
}

/// Sets this thread's observer, and returns the one before.
pub fn replace(observer: Option<Observer>) -> Option<Observer> {
    OBSERVER.replace(observer)
}

#[inline(always)]
#[track_caller]
pub(crate) fn report(look: Look) {
    if let Some(observer) = OBSERVER.get() {
        std::hint::cold_path();
        observer(look, Location::caller());
    }
}
