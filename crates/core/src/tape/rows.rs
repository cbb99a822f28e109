//! Sweeps of one seed at a time, for plain floats and for duals of them: the ordinary gradient.

use std::ops::Range;

use super::lanes::Lanes;
use super::{Node, SUM, Tape};
use crate::{Error, Number, limits, pages};

/// For each seed, a row with an entry for each scalar. One that no seed has reached is a constant zero.
pub(super) struct Rows<'a, S> {
    entries: &'a mut [S],
    scalars: usize,
    seeds: usize,
}

impl<'a, S: Number> Rows<'a, S> {
    #[inline]
    pub(super) fn new(tape: &Tape<S>, seeds: usize, buffer: &'a mut Vec<S>) -> Result<Self, Error> {
        let scalars = tape.scalar_count();
        let len = scalars.saturating_mul(seeds);
        buffer.clear();
        limits::reserve("tape", buffer, len)?;
        pages::prefer_huge(buffer);
        buffer.resize(len, S::zero());
        Ok(Self { entries: buffer, scalars, seeds })
    }

    #[inline(always)]
    fn row(&mut self, seed: usize) -> &mut [S] {
        &mut self.entries[seed * self.scalars..][..self.scalars]
    }
}

#[inline(always)]
fn is_reached<S: Number>(entry: &S) -> bool {
    entry.carries_derivative() || entry.unguarded_float() != S::Float::from_f64(0.0)
}

/// Each weight times its factor, where an exact zero wins.
#[inline(always)]
fn strong_products<S: Number>(weights: &[S; 2], factors: [S; 2]) -> [S; 2] {
    if S::PLAIN {
        // One comparison tests both for the NaN of a zero that met an infinity.
        let products = [weights[0] * factors[0], weights[1] * factors[1]];
        if !(products[0].to_float().is_nan() | products[1].to_float().is_nan()) {
            return products;
        }
        std::hint::cold_path();
    }
    [weights[0].strong_mul(factors[0]), weights[1].strong_mul(factors[1])]
}

impl<S: Number> Lanes<S> for Rows<'_, S> {
    fn reached(&self, scalar: usize) -> bool {
        (0..self.seeds).any(|seed| is_reached(&self.entries[seed * self.scalars + scalar]))
    }

    fn read(&self, scalar: usize, mut visit: impl FnMut(usize, S)) {
        let lanes = (0..self.seeds).map(|seed| (seed, self.entries[seed * self.scalars + scalar]));
        lanes.filter(|(_, entry)| is_reached(entry)).for_each(|(seed, entry)| visit(seed, entry));
    }

    fn set(&mut self, scalar: usize, lane: impl Fn(usize) -> S) {
        (0..self.seeds).for_each(|seed| self.row(seed)[scalar] = lane(seed));
    }

    #[inline]
    fn add(&mut self, scalar: usize, weight: S, lane: impl Fn(usize) -> S) {
        (0..self.seeds).for_each(|seed| self.row(seed)[scalar] += weight.strong_mul(lane(seed)));
    }

    fn forward(&mut self, tape: &Tape<S>, scalars: Range<usize>) {
        (0..self.seeds).for_each(|seed| push_forward(tape, scalars.clone(), self.row(seed)));
    }

    fn backward(&mut self, tape: &Tape<S>, scalars: Range<usize>) {
        if !scalars.is_empty() {
            (0..self.seeds).for_each(|seed| pull_back(tape, scalars.clone(), self.row(seed)));
        }
    }
}

fn push_forward<S: Number>(tape: &Tape<S>, scalars: Range<usize>, tangents: &mut [S]) {
    for (scalar, node) in tape.numbered(scalars) {
        tangents[scalar] = match node.operands {
            [SUM, number] => {
                tape.sum(number).iter().map(|term| term.weight.strong_mul(tangents[term.node as usize])).sum()
            }
            operands => {
                let factors = operands.map(|operand| tangents[operand as usize]);
                let [left, right] = strong_products(&node.weights, factors);
                left + right
            }
        };
    }
}

/// Most operands are one of the last two scalars. Their adjoints stay in registers, since store-to-load forwarding
/// would take longer than the arithmetic.
fn pull_back<S: Number>(tape: &Tape<S>, scalars: Range<usize>, adjoints: &mut [S]) {
    let mut nodes = &tape.nodes[scalars.start - tape.inputs..scalars.end - tape.inputs];
    let mut end = scalars.end;
    while let Some((node, earlier)) = nodes.split_last() {
        if node.operands[0] != SUM && end > 2 {
            let passed = pull_back_pairs(nodes, &mut adjoints[..end]);
            (nodes, end) = (&nodes[..nodes.len() - passed], end - passed);
            continue;
        }
        (nodes, end) = (earlier, end - 1);
        let adjoint = adjoints[end];
        if is_reached(&adjoint) {
            tape.for_each_operand(
                node,
                #[inline(always)]
                |operand, weight| adjoints[operand] += weight.strong_mul(adjoint),
            );
        }
    }
}

/// Passes on the adjoints of the last `nodes`, as far back as they have two operands, and returns how many those are.
#[inline(always)]
fn pull_back_pairs<S: Number>(nodes: &[Node<S>], adjoints: &mut [S]) -> usize {
    let end = adjoints.len();
    let [earlier @ .., next, last] = &mut *adjoints else { return 0 };
    let mut window = Window { earlier, next: *next, last: *last };
    let mut nodes = nodes.iter();
    while let Some(node) = nodes.next_back()
        && node.operands[0] != SUM
        && !window.earlier.is_empty()
    {
        let (entering, earlier) = window.earlier.split_last_mut().expect("it is not empty");
        let adjoint = window.last;
        window = Window { earlier, next: *entering, last: window.next };
        if S::PLAIN || is_reached(&adjoint) {
            let [left, right] = strong_products(&node.weights, [adjoint; 2]);
            window.add(node.operands[0] as usize, left);
            window.add(node.operands[1] as usize, right);
        }
    }
    let (start, held) = (window.earlier.len(), [window.next, window.last]);
    adjoints[start..][..2].copy_from_slice(&held);
    end - start - 2
}

/// The adjoints that are not passed on yet. The last two are out of date in memory.
struct Window<'a, S> {
    earlier: &'a mut [S],
    next: S,
    last: S,
}

impl<S: Number> Window<'_, S> {
    #[inline(always)]
    fn add(&mut self, scalar: usize, term: S) {
        if scalar < self.earlier.len() {
            self.earlier[scalar] += term;
        } else if scalar == self.earlier.len() {
            self.next += term;
        } else {
            self.last += term;
        }
    }
}
