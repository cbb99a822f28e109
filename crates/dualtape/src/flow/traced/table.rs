//! What a table holds besides its entries under a trace.

use std::panic::Location;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dualtape_core::plumbing::same_type;
use dualtape_ir::flow::{Lookup, is_taken};

use super::state::{from_traced, is_traced, to_traced};
use crate::flow::table::position;
use crate::{Number, Traced};

/// A table after all its additions.
struct Settled<S> {
    lookup: Lookup,
    entries: Vec<S>,
}

#[derive(Default)]
pub(in crate::flow) struct Pending<S> {
    /// Each index and term since the first index that the trace does not know.
    additions: Vec<[S; 2]>,
    settled: Mutex<Option<Arc<Settled<S>>>>,
}

impl<S: Clone> Clone for Pending<S> {
    fn clone(&self) -> Self {
        Self { additions: self.additions.clone(), settled: Mutex::new(self.cache().clone()) }
    }
}

impl<S> Pending<S> {
    fn cache(&self) -> MutexGuard<'_, Option<Arc<Settled<S>>>> {
        self.settled.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The index as a number of the trace, under a guard on its range, if compiled code is to compute it.
#[inline]
#[track_caller]
pub(in crate::flow) fn computed<S: Number>(index: S, len: usize) -> Option<Traced<S::Float>> {
    (is_traced::<S>() && index.is_provisional() && len > 0 && Lookup::is_allowed()).then_some(())?;
    if is_taken() {
        position(index.unguarded_float().into(), len);
    }
    Some(Lookup::check(same_type(index), len, Location::caller()))
}

pub(in crate::flow) fn pick<S: Number>(lookup: &Lookup, index: Traced<S::Float>) -> S {
    same_type(lookup.get(index))
}

impl<S: Number> Pending<S> {
    /// The trace learns of a table where it is made. A body would otherwise copy it in each trip.
    pub(in crate::flow) fn new(entries: &[S]) -> Self {
        let pending = Self::default();
        if is_traced::<S>() && entries.iter().any(S::is_provisional) && Lookup::is_allowed() {
            pending.settled(entries);
        }
        pending
    }

    fn settled(&self, entries: &[S]) -> Arc<Settled<S>> {
        let known = self.cache().clone().filter(|settled| settled.lookup.is_current());
        known.unwrap_or_else(|| {
            let additions = Vec::from_iter(self.additions.iter().map(|pair| pair.map(same_type)));
            let (lookup, entries) = Lookup::of(&to_traced(entries.to_vec()), &additions);
            self.cache().insert(Arc::new(Settled { lookup, entries: from_traced(entries) })).clone()
        })
    }

    pub(in crate::flow) fn lookup(&self, entries: &[S]) -> Lookup {
        self.settled(entries).lookup.clone()
    }

    /// Shows `read` the entries after all additions.
    pub(in crate::flow) fn read<R>(&self, entries: &[S], read: impl FnOnce(&[S]) -> R) -> R {
        if self.additions.is_empty() { read(entries) } else { read(&self.settled(entries).entries) }
    }

    /// Takes an addition, unless it can be made to the entries at once.
    #[inline]
    #[track_caller]
    pub(in crate::flow) fn defers(&mut self, entries: &mut Vec<S>, index: S, term: S) -> bool {
        let settled = self.settled.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        let settled = settled.filter(|it| !self.additions.is_empty() && it.lookup.is_current());
        if let Some(settled) = settled {
            entries.clone_from(&settled.entries);
            self.additions.clear();
        }
        match computed(index, entries.len()) {
            Some(index) => self.additions.push([same_type(index), term]),
            None if !self.additions.is_empty() => {
                position(index.value().into(), entries.len());
                self.additions.push([index, term]);
            }
            None => {}
        }
        !self.additions.is_empty()
    }
}
