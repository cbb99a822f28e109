//! The arithmetic operators, which cost so little that an operand must not be copied or laid out first.

use super::{masked_product, vectorized};
use crate::Float;
use crate::table::Binary;

/// Up to this length, choosing the vector width takes longer than the loop.
const SHORT: usize = 8;

/// One side of an operator.
#[derive(Clone, Copy)]
pub(super) enum Side<'a, F> {
    Slice(&'a [F]),
    Number(F),
    /// The output buffer, which the kernel overwrites.
    Output,
}

impl<F: Float> Side<'_, F> {
    #[inline(always)]
    fn at(self, place: usize, output: F) -> F {
        match self {
            Self::Slice(entries) => entries[place],
            Self::Number(number) => number,
            Self::Output => output,
        }
    }
}

pub(super) type Kernel<F> = fn(Side<'_, F>, Side<'_, F>, &mut [F]);

/// The loop for `op`, if it is arithmetic.
#[inline]
pub(super) fn kernel<F: Float>(op: Binary) -> Option<Kernel<F>> {
    Some(match op {
        Binary::Add => |a, b, out| combine(a, b, out, |a, b| a + b),
        Binary::Sub => |a, b, out| combine(a, b, out, |a, b| a - b),
        Binary::Mul => |a, b, out| combine(a, b, out, |a, b| a * b),
        Binary::Div => |a, b, out| combine(a, b, out, |a, b| a / b),
        Binary::StrongMul => |a, b, out| combine(a, b, out, masked_product),
        _ => return None,
    })
}

#[inline(always)]
fn combine<F: Float>(a: Side<'_, F>, b: Side<'_, F>, out: &mut [F], op: impl Fn(F, F) -> F) {
    if out.len() <= SHORT {
        for (place, out) in out.iter_mut().enumerate() {
            *out = op(a.at(place, *out), b.at(place, *out));
        }
        return;
    }
    vectorized(
        #[inline(always)]
        || loops(a, b, out, op),
    );
}

#[inline(always)]
fn loops<F: Float>(a: Side<'_, F>, b: Side<'_, F>, out: &mut [F], op: impl Fn(F, F) -> F) {
    use Side::{Number, Output, Slice};
    macro_rules! each {
        ($entries:pat in $all:expr => $step:expr) => {
            for $entries in $all {
                $step;
            }
        };
    }
    match (a, b) {
        (Slice(a), Slice(b)) => each!(((out, &a), &b) in out.iter_mut().zip(a).zip(b) => *out = op(a, b)),
        (Slice(a), Number(b)) => each!((out, &a) in out.iter_mut().zip(a) => *out = op(a, b)),
        (Number(a), Slice(b)) => each!((out, &b) in out.iter_mut().zip(b) => *out = op(a, b)),
        (Slice(a), Output) => each!((out, &a) in out.iter_mut().zip(a) => *out = op(a, *out)),
        (Output, Slice(b)) => each!((out, &b) in out.iter_mut().zip(b) => *out = op(*out, b)),
        (Number(a), Output) => each!(out in out => *out = op(a, *out)),
        (Output, Number(b)) => each!(out in out => *out = op(*out, b)),
        (Number(a), Number(b)) => out.fill(op(a, b)),
        (Output, Output) => unreachable!("an operand that is overwritten is not shared"),
    }
}

/// `sums[i] += a[i] * b[i]`, where an exact zero wins.
pub(super) fn add_products<F: Float>(a: &[F], b: &[F], sums: &mut [F]) {
    vectorized(
        #[inline(always)]
        || {
            for ((sum, &a), &b) in sums.iter_mut().zip(a).zip(b) {
                *sum += masked_product(a, b);
            }
        },
    );
}
