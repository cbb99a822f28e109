//! Sums and dot products as single tape entries.

use arrayvec::ArrayVec;

use super::{Handle, Var};
use crate::Number;
use crate::error::OrRaise;
use crate::tape::{Node, Term, active};

/// Terms gathered on the stack before they go to the tape. Computing them may record other sums meanwhile.
const BATCH: usize = 128;
/// Up to here, binary nodes are cheaper.
const SHORT: usize = 4;

type Terms<S> = ArrayVec<Term<S>, BATCH>;

#[inline(always)]
fn is_short(iterator: &impl Iterator) -> bool {
    iterator.size_hint().1.is_some_and(|most| most <= SHORT)
}

#[inline(always)]
pub(super) fn of_terms<S: Number>(items: impl Iterator<Item = Var<S>>) -> Var<S> {
    let short = is_short(&items);
    let (mut terms, mut tags, mut sum) = (Terms::new(), 0, Var::lift(-S::zero()));
    // One loop serves both lengths: an iterator that is called from one place is inlined.
    for item in items {
        if short {
            sum += item;
        } else {
            sum.value += item.value;
            gather(&mut terms, &mut tags, item.handle, item.scale);
        }
    }
    if short { sum } else { finish(sum.value, tags, &terms) }
}

#[inline(always)]
pub(super) fn of_products<S: Number>(pairs: impl Iterator<Item = (Var<S>, Var<S>)>) -> Var<S> {
    let short = is_short(&pairs);
    let (mut terms, mut tags, mut sum) = (Terms::new(), 0, Var::lift(-S::zero()));
    for (a, b) in pairs {
        if short {
            sum += a * b;
            continue;
        }
        sum.value += a.value * b.value;
        for (factor, other) in [(a, b), (b, a)] {
            if !factor.is_constant() {
                gather(&mut terms, &mut tags, factor.handle, factor.scale.strong_mul(other.value));
            }
        }
    }
    if short { sum } else { finish(sum.value, tags, &terms) }
}

#[inline(always)]
fn gather<S: Number>(terms: &mut Terms<S>, tags: &mut u32, handle: Handle, weight: S) {
    let Some(node) = handle.index() else { return };
    if terms.is_full() {
        *tags = collapse(terms, *tags);
    }
    *tags |= handle.tag();
    terms.push(Term { weight, node });
}

/// Replaces a full batch by one term, and returns its tag.
#[cold]
#[inline(never)]
fn collapse<S: Number>(terms: &mut Terms<S>, tags: u32) -> u32 {
    let sum = finish(S::zero(), tags, terms);
    terms.clear();
    terms.push(sum.term());
    sum.handle.tag()
}

#[inline(never)]
fn finish<S: Number>(value: S, tags: u32, terms: &[Term<S>]) -> Var<S> {
    let index = match *terms {
        [] => return Var::lift(value),
        [only] => return Var { value, scale: only.weight, handle: Handle::new(tags, only.node) },
        [a, b] => active::push(tags, Node { weights: [a.weight, b.weight], operands: [a.node, b.node] }),
        _ => active::with_tape(tags, |tape| tape.push_sum(terms)).or_raise(),
    };
    Var::recorded(value, Handle::recorded(tags, index))
}
