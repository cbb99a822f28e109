//! An integer that only grows by one or starts again, such as the trips of a search. The trace holds it as a number.

use std::marker::PhantomData;

use dualtape_core::plumbing::num_traits::{PrimInt, cast};
use dualtape_ir::plumbing::{Cause, Depth};

use super::{Counted, Relation};
use crate::{Number, Traced};

pub trait Count: PrimInt {}

impl<T: PrimInt> Count for T {}

/// A node of a trace has no width of its own, so this one serves both.
#[derive(Clone, Copy)]
pub struct Counter<T>(pub(super) Traced<f64>, PhantomData<T>);

fn number(count: impl Count) -> Traced<f64> {
    Traced::from_f64(count.to_f64().unwrap_or(f64::NAN))
}

impl<T: Count> Counter<T> {
    pub fn new(start: T) -> Self {
        Self(number(start), PhantomData)
    }

    /// Its value, under a guard.
    #[track_caller]
    pub fn get(self) -> T {
        cast(self.0.value()).expect("attempt to add with overflow")
    }

    pub fn increase(&mut self, depth: Depth, name: &'static str) {
        let mask = depth.mask(Cause::Assigns(name));
        self.0 += if mask.is_known() {
            number(u8::from(mask.value_here()))
        } else {
            mask.keep(Traced::from_f64(1.0))
        };
    }

    pub fn reset(&mut self, start: T, depth: Depth, name: &'static str) {
        self.0 = depth.mask(Cause::Assigns(name)).select(number(start), self.0);
    }

    pub(super) fn compare(self, relation: Relation, bound: T) -> Counted {
        Counted(relation.of(self.0, number(bound), || relation.holds(self.0, number(bound))))
    }
}

impl Relation {
    fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Self::Lt => a < b,
            Self::Le => a <= b,
            Self::Gt => a > b,
            Self::Ge => a >= b,
            Self::Eq => a == b,
            Self::Ne => a != b,
        }
    }
}
