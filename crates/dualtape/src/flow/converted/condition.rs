//! Comparisons, `&&`, `||` and `!`. One on plain values stays a `bool`, and one on numbers becomes a flag.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::ops::Not;
use std::panic::Location;

use dualtape_ir::plumbing::{Cause, Depth, Flag, Scope};

use super::counter::{Count, Counter};
use crate::{Float, Number};

pub trait Condition: Copy + Not<Output = Self> {
    /// What shows that both arms can run. For a `bool` there is none, so the compiler checks borrows as it did.
    type Both;
    /// The type of `self && R`, and that of a count and this.
    type And<R: Condition>: Condition;
    type OrCounted: Condition;
    /// Whether it compares numbers, and so makes a loop a search.
    const IS_OF_NUMBERS: bool;

    fn flag(self) -> Flag;
    fn of(flag: Flag) -> Self;
    fn both() -> Option<Self::Both>;
}

impl Condition for bool {
    type Both = Infallible;
    type And<R: Condition> = R;
    type OrCounted = Counted;
    const IS_OF_NUMBERS: bool = false;

    fn flag(self) -> Flag {
        self.into()
    }

    fn of(flag: Flag) -> Self {
        flag.value_here()
    }

    fn both() -> Option<Infallible> {
        None
    }
}

impl Condition for Flag {
    type Both = ();
    type And<R: Condition> = Self;
    type OrCounted = Self;
    const IS_OF_NUMBERS: bool = true;

    fn flag(self) -> Self {
        self
    }

    fn of(flag: Self) -> Self {
        flag
    }

    fn both() -> Option<()> {
        Some(())
    }
}

/// A comparison of a [`Counter`].
#[derive(Clone, Copy)]
pub struct Counted(pub(super) Flag);

impl Not for Counted {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl Condition for Counted {
    type Both = ();
    type And<R: Condition> = R::OrCounted;
    type OrCounted = Self;
    const IS_OF_NUMBERS: bool = false;

    fn flag(self) -> Flag {
        self.0
    }

    fn of(flag: Flag) -> Self {
        Self(flag)
    }

    fn both() -> Option<()> {
        Some(())
    }
}

/// A condition where a `bool` is needed, under a guard.
#[track_caller]
pub fn settle(condition: impl Condition) -> bool {
    condition.flag().settle(Location::caller())
}

pub fn flags(truths: &[bool]) -> Vec<Flag> {
    truths.iter().map(|&truth| truth.into()).collect()
}

pub fn assign_flag(flag: &mut Flag, new: Flag, depth: Depth, name: &'static str) {
    let mask = depth.mask(Cause::Assigns(name));
    *flag = match (new.is_known(), new.value_here()) {
        (true, true) => flag.or(mask),
        (true, false) => flag.and(!mask),
        (false, _) => mask.and(new).or(flag.and(!mask)),
    };
}

/// `left && right`, whose right side is an arm.
pub struct And<L> {
    left: Flag,
    scope: Option<Scope>,
    kind: PhantomData<L>,
}

impl<L: Condition> And<L> {
    #[track_caller]
    pub fn open(left: L) -> Self {
        let site = Location::caller();
        let left = Scope::condition(left.flag(), site);
        let scope = (left.value_here() || !left.is_known()).then(|| Scope::arm(left, site));
        Self { left, scope, kind: PhantomData }
    }

    pub fn goes_on(&self) -> bool {
        self.scope.is_some()
    }

    pub fn close<R: Condition>(self, right: Option<R>) -> L::And<R> {
        self.scope.into_iter().for_each(Scope::close);
        Condition::of(right.map_or(self.left, |right| self.left.and(right.flag())))
    }
}

#[derive(Clone, Copy)]
pub enum Relation {
    Lt,
    Le,
    Gt,
    Ge,
    Eq,
    Ne,
}

impl Relation {
    /// `plainly` is the user's own comparison.
    pub(super) fn of<S: Number>(self, a: S, b: S, plainly: impl FnOnce() -> bool) -> Flag {
        if !a.is_provisional() && !b.is_provisional() {
            return plainly().into();
        }
        Flag::of_mask(match self {
            Self::Lt => a.less(b),
            Self::Le => a.less_equal(b),
            Self::Gt => b.less(a),
            Self::Ge => b.less_equal(a),
            Self::Eq => a.equal(b),
            Self::Ne => a.not_equal(b),
        })
    }
}

pub struct Operands<'a, A: ?Sized, B: ?Sized>(pub &'a A, pub &'a B);

/// Declares traits with the method `compare`, and the types that have each.
macro_rules! comparisons {
    ($($Trait:ident: $([$($generics:tt)*] $Operands:ty => $Answer:ty = $compare:expr),+;)*) => {$(
        pub trait $Trait {
            type Answer;
            fn compare(&self, relation: Relation, plainly: &dyn Fn() -> bool) -> Self::Answer;
        }

        $(impl<$($generics)*> $Trait for $Operands {
            type Answer = $Answer;

            fn compare(&self, relation: Relation, plainly: &dyn Fn() -> bool) -> $Answer {
                let compare: fn(&Self, Relation, &dyn Fn() -> bool) -> $Answer = $compare;
                compare(self, relation, plainly)
            }
        })+
    )*};
}

comparisons! {
    CompareFloats: [F: Float] &&&&Operands<'_, F, F> => bool = |_, _, plainly| plainly();
    CompareNumbers:
        [S: Number] &&&Operands<'_, S, S> => Flag = |it, relation, plainly| relation.of(*it.0, *it.1, plainly);
    CompareWithFloat:
        [S: Number<Float = F>, F: Float] &&Operands<'_, S, F> => Flag =
            |it, relation, plainly| relation.of(*it.0, S::from(*it.1), plainly);
    CompareFloatWith:
        [S: Number<Float = F>, F: Float] &Operands<'_, F, S> => Flag =
            |it, relation, plainly| relation.of(S::from(*it.0), *it.1, plainly);
    CompareIndirectly:
        [S: Number] &&&&&Operands<'_, &S, &S> => Flag = |it, relation, plainly| relation.of(**it.0, **it.1, plainly),
        [T: Count] &&&&&Operands<'_, Counter<T>, T> => Counted = |it, relation, _| it.0.compare(relation, *it.1);
    CompareOthers: [A: ?Sized, B: ?Sized] Operands<'_, A, B> => bool = |_, _, plainly| plainly();
}
