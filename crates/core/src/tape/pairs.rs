//! Rows of a Jacobian of plain floats, two at a time, for outputs whose nodes lie together on the tape.
//!
//! That is so for a small function, and for the residuals of a fit. Such a stretch needs no bookkeeping,
//! two lanes cost no more than one, and neighbouring outputs often share nodes.

use super::{CONSTANT, Tape, Term, reach};
use crate::spare::{Reusable, Spare, bytes_of};
use crate::{Error, Float, limits};

/// A sweep gives up once it has passed this many more unreached nodes than reached operands.
const PATIENCE: usize = 64;

/// Two adjoints for each scalar. Between sweeps all are zero, so a sweep costs only what it passes.
#[derive(Default)]
struct Adjoints<F>(Vec<[F; 2]>);

impl<F: Float> Reusable for Adjoints<F> {
    fn recycle(&mut self) -> usize {
        if std::thread::panicking() {
            self.0 = Vec::new();
        }
        bytes_of(&self.0)
    }
}

/// Writes the gradients of `outputs` as consecutive `rows`, and returns the number of operands visited.
pub(super) fn rows<F: Float>(tape: &Tape<F>, outputs: &[Term<F>], rows: &mut [F]) -> Result<usize, Error> {
    let mut spare = Spare::<Adjoints<F>>::take();
    if spare.0.len() < tape.scalar_count() {
        spare.0 = limits::zeroed("tape", tape.scalar_count())?;
    }
    let (adjoints, width, mut visited) = (&mut spare.0[..tape.scalar_count()], tape.inputs, 0);
    for (first, pair) in (0..).step_by(2).zip(outputs.chunks(2)) {
        let rest = &mut rows[first * width..];
        let Some(operands) = sweep(tape, pair, adjoints) else {
            return Ok(visited + reach::rows(tape, &outputs[first..], rest)?);
        };
        visited += operands;
        // Any NaN reaches an input, so one look there shows whether a zero may have met an infinity.
        if take_rows(&mut adjoints[..width], &mut rest[..pair.len() * width]) {
            std::hint::cold_path();
            reach::rows(tape, pair, rest)?;
        }
    }
    Ok(visited)
}

/// Leaves the gradients in the inputs' adjoints, or leaves all zero if the nodes turn out to be scattered.
#[inline(always)]
fn sweep<F: Float>(tape: &Tape<F>, pair: &[Term<F>], adjoints: &mut [[F; 2]]) -> Option<usize> {
    // Counted from the first node, so that inputs wrap around and never lower it.
    let mut lowest = usize::MAX;
    let add = |adjoints: &mut [[F; 2]], lowest: &mut usize, scalar: usize, lanes: [F; 2]| {
        let sum = &mut adjoints[scalar];
        *sum = [sum[0] + lanes[0], sum[1] + lanes[1]];
        *lowest = scalar.wrapping_sub(tape.inputs).min(*lowest);
    };
    let (zero, mut end) = (F::zero(), tape.inputs);
    for (lane, output) in pair.iter().enumerate().filter(|(_, output)| output.node != CONSTANT) {
        let seed = if lane == 0 { [output.weight, zero] } else { [zero, output.weight] };
        add(adjoints, &mut lowest, output.node as usize, seed);
        end = end.max(output.node as usize + 1);
    }
    let (mut visited, mut skipped) = (0, 0);
    for (index, node) in tape.nodes[..end - tape.inputs].iter().enumerate().rev() {
        if index < lowest {
            break;
        }
        let scalar = tape.inputs + index;
        if is_clear(&adjoints[scalar]) {
            skipped += 1;
            if skipped > visited + PATIENCE {
                clear(tape, pair, scalar..end, adjoints);
                return None;
            }
            continue;
        }
        let adjoint = std::mem::replace(&mut adjoints[scalar], [zero; 2]);
        tape.for_each_operand(
            node,
            #[inline(always)]
            |operand, weight| {
                visited += 1;
                add(adjoints, &mut lowest, operand, [weight * adjoint[0], weight * adjoint[1]]);
            },
        );
    }
    Some(visited)
}

/// Undoes a sweep that went through `scalars`.
#[cold]
fn clear<F: Float>(
    tape: &Tape<F>,
    pair: &[Term<F>],
    scalars: std::ops::Range<usize>,
    adjoints: &mut [[F; 2]],
) {
    let mut clear = |scalar: usize| adjoints[scalar] = [F::zero(); 2];
    pair.iter().filter(|output| output.node != CONSTANT).for_each(|output| clear(output.node as usize));
    tape.numbered(scalars).for_each(|(_, node)| tape.for_each_operand(node, |operand, _| clear(operand)));
}

/// Moves the inputs' adjoints into one row or two, and tells whether any was NaN.
#[inline(always)]
fn take_rows<F: Float>(adjoints: &mut [[F; 2]], rows: &mut [F]) -> bool {
    let (first, second) = rows.split_at_mut(adjoints.len());
    second.iter_mut().zip(&*adjoints).for_each(|(entry, adjoint)| *entry = adjoint[1]);
    first.iter_mut().zip(adjoints).fold(false, |found, (entry, adjoint)| {
        let lanes = std::mem::replace(adjoint, [F::zero(); 2]);
        *entry = lanes[0];
        found | lanes[0].is_nan() | lanes[1].is_nan()
    })
}

/// Sums that start at +0 never become -0, so the bits tell.
#[inline(always)]
fn is_clear<F: Float>(lanes: &[F; 2]) -> bool {
    bytemuck::cast_slice::<F, u8>(lanes) == &[0; 16][..size_of_val(lanes)]
}
