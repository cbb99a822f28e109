//! The accumulator machine, which runs one program on a block of rows in vector instructions.

use bytemuck::{Zeroable, cast_slice_mut};
use dualtape_core::{Float, kernels};
use ndarray::{ArrayView2, ArrayViewMut3};
use pulp::{Simd, WithSimd};

use super::assemble::{Assembly, Instruction, Slot, Step};
use super::table::{self, Block, CACHE_LINE, Lookahead, TILE};
use super::vector::Lane;
use crate::graph::Buffer;

/// The bytes of slots that stay in the first-level cache beside the caller's rows.
const CACHE: usize = 40 << 10;

/// One program on some rows of a table.
pub(super) struct Job<'a, 'b, F> {
    pub(super) assembly: &'a Assembly,
    pub(super) uniforms: &'a [F],
    /// The tables for [`Buffer::Input`], [`Buffer::Data`] and [`Buffer::Seed`].
    pub(super) inputs: &'a [ArrayView2<'a, F>; 3],
    /// The tables for [`Buffer::Value`] and [`Buffer::First`].
    pub(super) outputs: &'a mut [ArrayViewMut3<'b, F>; 2],
    pub(super) rows: &'a [u32],
    /// For each row of the table, set if a guard fails there.
    pub(super) stale: &'a mut [bool],
    pub(super) totals: &'a mut [F],
    pub(super) memory: &'a mut Vec<F>,
}

impl<F: Float + Lane> WithSimd for Job<'_, '_, F> {
    /// Whether every watched result was finite.
    type Output = bool;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> bool {
        // Longer blocks spread the cost of each instruction, until they overflow the cache or the rows.
        let bytes = size_of::<F::Vector<S>>();
        let vectors_of_rows = self.rows.len().div_ceil(bytes / size_of::<F>());
        match vectors_of_rows {
            ..=2 => self.run::<S, 2>(simd),
            5.. if self.assembly.slots * 8 * bytes <= CACHE || bytes < 64 => self.run::<S, 8>(simd),
            _ => self.run::<S, 4>(simd),
        }
    }
}

impl<F: Float + Lane> Job<'_, '_, F> {
    /// Runs blocks of `N` vectors.
    #[inline(always)]
    fn run<S: Simd, const N: usize>(mut self, simd: S) -> bool {
        let (assembly, uniforms) = (self.assembly, self.uniforms);
        let bytes = size_of::<F::Vector<S>>();
        let lanes = N * bytes / size_of::<F>();
        let mut memory = std::mem::take(self.memory);
        let len = ((assembly.slots + 1) * N + assembly.totals) * lanes / N;
        memory.resize(memory.len().max(len + CACHE_LINE), F::zero());
        let start = memory.as_ptr().align_offset(CACHE_LINE);
        let (totals, blocks) =
            cast_slice_mut::<_, F::Vector<S>>(&mut memory[start..][..len]).split_at_mut(assembly.totals);
        let (mask, slots) = blocks.as_chunks_mut::<N>().0.split_first_mut().expect("room for the mask");
        let zero = F::Vector::<S>::zeroed();
        totals.fill(zero);
        let mut watched = zero;
        let widest_input = usize::from(self.inputs[1].len() > self.inputs[0].len());
        let widest_output = usize::from(self.outputs[1].len() > self.outputs[0].len());

        for rows in self.rows.chunks(lanes) {
            let (block, is_partial) = (Block::new(rows), rows.len() < lanes);
            if is_partial {
                let (used, spare) = cast_slice_mut::<_, u8>(mask).split_at_mut(rows.len() * size_of::<F>());
                used.fill(!0);
                spare.fill(0);
            }
            let after = rows[rows.len() - 1] as usize + 1;
            let ahead = |entries| {
                Lookahead::new(entries, self.stale.len(), after..after + lanes, assembly.instructions.len())
            };
            let (mut input_ahead, mut output_ahead) =
                (ahead(self.inputs[widest_input].as_slice()), ahead(self.outputs[widest_output].as_slice()));
            let mut acc = [zero; N];
            // Sets each vector `$i` of the accumulator, which the body calls `$a`.
            macro_rules! each {
                (|$a:ident, $i:ident| $body:expr) => {
                    for $i in 0..N {
                        let $a = acc[$i];
                        acc[$i] = $body;
                    }
                };
            }
            macro_rules! splat {
                ($index:expr) => {
                    F::splat(simd, uniforms[$index as usize])
                };
            }
            for &(instruction, target) in &assembly.instructions {
                input_ahead.advance();
                output_ahead.advance();
                let slot = |index: Slot| &slots[index as usize];
                use Instruction as I;
                match instruction {
                    I::Load(s) => acc = *slot(s),
                    I::Add(s) => each!(|a, i| F::plus(simd, a, slot(s)[i])),
                    I::Sub(s) => each!(|a, i| F::minus(simd, a, slot(s)[i])),
                    I::SubFrom(s) => each!(|a, i| F::minus(simd, slot(s)[i], a)),
                    I::Mul(s) => each!(|a, i| F::times(simd, a, slot(s)[i])),
                    I::Div(s) => each!(|a, i| F::over(simd, a, slot(s)[i])),
                    I::DivInto(s) => each!(|a, i| F::over(simd, slot(s)[i], a)),
                    I::LoadUniform(u) => acc = [splat!(u); N],
                    I::AddUniform(u) => each!(|a, i| F::plus(simd, a, splat!(u))),
                    I::SubUniform(u) => each!(|a, i| F::minus(simd, a, splat!(u))),
                    I::SubFromUniform(u) => each!(|a, i| F::minus(simd, splat!(u), a)),
                    I::MulUniform(u) => each!(|a, i| F::times(simd, a, splat!(u))),
                    I::DivUniform(u) => each!(|a, i| F::over(simd, a, splat!(u))),
                    I::DivIntoUniform(u) => each!(|a, i| F::over(simd, splat!(u), a)),
                    I::Product(s, t) => each!(|_a, i| F::times(simd, slot(s)[i], slot(t)[i])),
                    I::AddProduct(s, t) => {
                        each!(|a, i| F::plus(simd, a, F::times(simd, slot(s)[i], slot(t)[i])))
                    }
                    I::SubProduct(s, t) => {
                        each!(|a, i| F::minus(simd, a, F::times(simd, slot(s)[i], slot(t)[i])))
                    }
                    I::Scaled(s, u) => each!(|_a, i| F::times(simd, slot(s)[i], splat!(u))),
                    I::AddScaled(s, u) => {
                        each!(|a, i| F::plus(simd, a, F::times(simd, slot(s)[i], splat!(u))))
                    }
                    I::SubScaled(s, u) => {
                        each!(|a, i| F::minus(simd, a, F::times(simd, slot(s)[i], splat!(u))))
                    }
                    I::Neg => each!(|a, i| F::negated(simd, a)),
                    I::Square => each!(|a, i| F::times(simd, a, a)),
                    I::Sqrt => each!(|a, i| F::root(simd, a)),
                    I::Total(index) => {
                        let mut terms = acc;
                        if is_partial {
                            for (term, &mask) in terms.iter_mut().zip(&*mask) {
                                *term = F::masked(simd, *term, mask);
                            }
                        }
                        let total = &mut totals[index as usize];
                        *total = F::plus(simd, *total, pairwise::<F, S, N>(simd, terms));
                    }
                    I::Watch => {
                        watched = F::plus(simd, watched, F::times(simd, pairwise::<F, S, N>(simd, acc), zero))
                    }
                    I::Step(index) => {
                        self.step::<S, N>(simd, assembly.steps[index as usize], block, slots);
                        // Setting the accumulator spares saving it around the call.
                        acc = [zero; N];
                    }
                }
                // No slot has the index that stands for none.
                if let Some(slot) = slots.get_mut(target as usize) {
                    *slot = acc;
                }
            }
        }
        for (sum, &total) in self.totals.iter_mut().zip(&*totals) {
            *sum = F::lane_sum(simd, total);
        }
        *self.memory = memory;
        F::lane_sum(simd, watched).is_finite()
    }

    #[inline(always)]
    fn step<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        step: Step,
        block: Block,
        vectors: &mut [[F::Vector<S>; N]],
    ) {
        let lanes = N * size_of::<F::Vector<S>>() / size_of::<F>();
        let range = |slot: Slot| slot as usize * lanes..(slot as usize + 1) * lanes;
        let slots: &mut [F] = cast_slice_mut(vectors.as_flattened_mut());
        // The entries of a whole block in a row-major table of some length.
        let entries = |len: usize| match block {
            Block::Span { start, len: rows } if rows == lanes => {
                let width = len / self.stale.len();
                Some(start * width..(start + lanes) * width)
            }
            _ => None,
        };
        match step {
            Step::Read(place, chosen, count) => {
                let (table, column) =
                    (&self.inputs[(place.buffer as usize).saturating_sub(1)], place.index as usize);
                if usize::from(count) == TILE
                    && let Some(all) = table.as_slice()
                    && let Some(entries) = entries(all.len())
                {
                    return table::read_tile::<F, S, N>(simd, &all[entries], column, vectors, chosen);
                }
                for (column, &slot) in (column..).zip(&chosen[..count.into()]) {
                    table::read(table, column, block, &mut slots[range(slot)]);
                }
            }
            Step::Write(place, chosen, count) => {
                let (table, column) =
                    (&mut self.outputs[usize::from(place.buffer == Buffer::First)], place.index as usize);
                if usize::from(count) == TILE
                    && let Some(all) = table.as_slice_mut()
                    && let Some(entries) = entries(all.len())
                {
                    return table::write_tile::<F, S, N>(simd, &mut all[entries], column, vectors, chosen);
                }
                for (column, &slot) in (column..).zip(&chosen[..count.into()]) {
                    table::write(table, column, block, &slots[range(slot)]);
                }
            }
            Step::Unary(op, [x, result]) => {
                let ([x], result) = apart(slots, lanes, [x], result);
                kernels::unary(op, x, result);
            }
            Step::Binary(op, [a, b, result]) => {
                let ([a, b], result) = apart(slots, lanes, [a, b], result);
                kernels::binary(op, a, b, result);
            }
            Step::Fused([a, b, c, result]) => {
                let ([a, b, c], result) = apart(slots, lanes, [a, b, c], result);
                for (((result, a), &b), &c) in result.iter_mut().zip(a).zip(b).zip(c) {
                    *result = a.mul_add(b, c);
                }
            }
            Step::Guard(test, answer, [a, b]) => {
                let fails = slots[range(a)].iter().zip(&slots[range(b)]);
                let fails = fails.map(|(&a, &b)| test.holds(a.into(), b.into()) != answer);
                match block {
                    Block::Span { start, len } => {
                        self.stale[start..start + len]
                            .iter_mut()
                            .zip(fails)
                            .for_each(|(stale, fails)| *stale |= fails);
                    }
                    Block::Listed(rows) => {
                        rows.iter().zip(fails).for_each(|(&row, fails)| self.stale[row as usize] |= fails)
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn pairwise<F: Lane, S: Simd, const N: usize>(simd: S, mut terms: [F::Vector<S>; N]) -> F::Vector<S> {
    for level in (0..N.ilog2()).rev() {
        for i in 0..1 << level {
            terms[i] = F::plus(simd, terms[i], terms[i + (1 << level)]);
        }
    }
    terms[0]
}

/// The slots of some operands, and the different slot of their result.
#[inline(always)]
fn apart<F, const N: usize>(
    slots: &mut [F],
    lanes: usize,
    operands: [Slot; N],
    result: Slot,
) -> ([&[F]; N], &mut [F]) {
    let (before, rest) = slots.split_at_mut(result as usize * lanes);
    let (written, after) = rest.split_at_mut(lanes);
    let read = |slot: Slot| match slot.checked_sub(result + 1) {
        Some(later) => &after[later as usize * lanes..][..lanes],
        None => &before[slot as usize * lanes..][..lanes],
    };
    (operands.map(read), written)
}
