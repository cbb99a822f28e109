//! The variables that a `while` changes, as the state of its region.

use std::marker::PhantomData;

use dualtape_core::error::OrRaise;
use dualtape_ir::flow::Body;
use dualtape_ir::plumbing::{Depth, Flag, Site};

use super::{Counter, Probe};
use crate::compiled::program_of_tensors;
use crate::flow::traced::finish_while;
use crate::flow::traced::state::{is_traced, layout, members};
use crate::{Differentiable, Float, Number, Traced};

/// A node of a trace has no width of its own, so this type stands for a number of either.
pub(super) type Entry = Traced<f64>;

fn recast<A: Number, B: Number>(number: &A) -> B {
    B::from_trace(B::Float::from_f64(number.unguarded_float().into()), number.trace_link())
}

/// The body of a `while` that is being traced, without its width.
pub trait Search {
    fn inputs(&self) -> Vec<Entry>;
    fn depth(&self) -> Depth;
    /// Records the loop, and returns its last state.
    fn finish(self: Box<Self>, goes_on: Flag, next: &[Entry], members: Vec<usize>) -> Vec<Entry>;
}

struct Open<F: Float> {
    body: Body<F>,
    starts: Flag,
    first: Vec<Traced<F>>,
}

impl<F: Float> Search for Open<F> {
    fn inputs(&self) -> Vec<Entry> {
        self.body.inputs.iter().map(recast).collect()
    }

    fn depth(&self) -> Depth {
        self.body.depth()
    }

    fn finish(self: Box<Self>, goes_on: Flag, next: &[Entry], members: Vec<usize>) -> Vec<Entry> {
        let cut =
            self.body.close_while(goes_on, &Vec::from_iter(next.iter().map(recast)), program_of_tensors);
        finish_while(cut, self.starts, &self.first, members).iter().map(recast).collect()
    }
}

type Begin = fn(Site, Flag, &[Entry]) -> Box<dyn Search>;

fn begin<F: Float>(site: Site, starts: Flag, state: &[Entry]) -> Box<dyn Search> {
    let first: Vec<Traced<F>> = state.iter().map(recast).collect();
    Box::new(Open { body: Body::open_while(site, starts, &first), starts, first })
}

pub trait Carried {
    fn entries(&self) -> Vec<Entry>;
    fn set(&mut self, entries: &[Entry]);

    fn members(&self) -> Vec<usize> {
        vec![1]
    }

    /// It must be the same after a trip.
    fn layout(&self) -> u64 {
        0
    }

    /// Only a variable of numbers knows the trace's width.
    fn begin(&self) -> Option<Begin> {
        None
    }
}

/// A variable by its name. `None` if it cannot be carried.
pub type Slot<'a> = (&'static str, Option<Box<dyn Carried + 'a>>);

struct Fields<'a, S, X>(&'a mut X, PhantomData<S>);

impl<S: Number, X: Differentiable<S>> Carried for Fields<'_, S, X> {
    fn entries(&self) -> Vec<Entry> {
        self.0.to_flat().iter().map(recast).collect()
    }

    fn set(&mut self, entries: &[Entry]) {
        *self.0 = self.0.with_flat::<S>(&Vec::from_iter(entries.iter().map(recast))).or_raise();
    }

    fn members(&self) -> Vec<usize> {
        members(self.0)
    }

    fn layout(&self) -> u64 {
        layout(self.0)
    }

    fn begin(&self) -> Option<Begin> {
        Some(begin::<S::Float>)
    }
}

impl<S: Number> Carried for &mut [S] {
    fn entries(&self) -> Vec<Entry> {
        self.iter().map(recast).collect()
    }

    fn set(&mut self, entries: &[Entry]) {
        self.iter_mut().zip(entries).for_each(|(own, entry)| *own = recast(entry));
    }

    fn members(&self) -> Vec<usize> {
        vec![self.len()]
    }

    fn begin(&self) -> Option<Begin> {
        Some(begin::<S::Float>)
    }
}

impl Carried for &mut Flag {
    fn entries(&self) -> Vec<Entry> {
        vec![self.to_mask()]
    }

    fn set(&mut self, entries: &[Entry]) {
        **self = Flag::of_mask(entries[0]);
    }
}

impl Carried for &mut Vec<Flag> {
    fn entries(&self) -> Vec<Entry> {
        self.iter().map(|flag| flag.to_mask()).collect()
    }

    fn set(&mut self, entries: &[Entry]) {
        **self = entries.iter().copied().map(Flag::of_mask).collect();
    }

    fn members(&self) -> Vec<usize> {
        vec![self.len()]
    }
}

impl<T> Carried for &mut Counter<T> {
    fn entries(&self) -> Vec<Entry> {
        vec![self.0]
    }

    fn set(&mut self, entries: &[Entry]) {
        self.0 = entries[0];
    }
}

/// Borrows a variable, or what it refers to if it is a `&mut`.
pub trait Lend {
    fn lend_to_loop(&mut self) -> &mut Self {
        self
    }
}

impl<T: ?Sized> Lend for T {}

pub trait CarriedAsFields<S, T> {
    fn carried<'a>(&self, variable: &'a mut T) -> Option<Box<dyn Carried + 'a>>;
}

impl<S: Number, X: Differentiable<S>> CarriedAsFields<S, X> for &&Probe<X> {
    fn carried<'a>(&self, variable: &'a mut X) -> Option<Box<dyn Carried + 'a>> {
        (is_traced::<S>() && !X::HAS_CONSTANTS).then(|| Box::new(Fields(variable, PhantomData)) as _)
    }
}

pub trait CarriedAsItself<T: ?Sized> {
    fn carried<'a>(&self, variable: &'a mut T) -> Option<Box<dyn Carried + 'a>>;
}

impl<S: Number> CarriedAsItself<[S]> for &Probe<[S]> {
    fn carried<'a>(&self, variable: &'a mut [S]) -> Option<Box<dyn Carried + 'a>> {
        is_traced::<S>().then(|| Box::new(variable) as _)
    }
}

impl CarriedAsItself<Flag> for &Probe<Flag> {
    fn carried<'a>(&self, variable: &'a mut Flag) -> Option<Box<dyn Carried + 'a>> {
        Some(Box::new(variable))
    }
}

impl CarriedAsItself<Vec<Flag>> for &Probe<Vec<Flag>> {
    fn carried<'a>(&self, variable: &'a mut Vec<Flag>) -> Option<Box<dyn Carried + 'a>> {
        Some(Box::new(variable))
    }
}

impl<T> CarriedAsItself<Counter<T>> for &Probe<Counter<T>> {
    fn carried<'a>(&self, variable: &'a mut Counter<T>) -> Option<Box<dyn Carried + 'a>> {
        Some(Box::new(variable))
    }
}

pub trait NotCarried<T: ?Sized> {
    fn carried<'a>(&self, _: &'a mut T) -> Option<Box<dyn Carried + 'a>> {
        None
    }
}

impl<T: ?Sized> NotCarried<T> for Probe<T> {}
