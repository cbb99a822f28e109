//! The matrix exponential, by scaling and squaring a Padé approximant. Products and a solve give its derivatives.

use dualtape_core::builtin::Broadcast;
use dualtape_core::select;
use faer::MatRef;

use crate::linalg::algebra::{banded, expanded, transposed};
use crate::linalg::stack::{Stack, from_blocks, split_square, stacked, unfit};
use crate::primitives::Slice;
use crate::rules::*;
use crate::{LinalgOps, ShapeOps};

const NAME: &str = "expm";
const DEGREE: usize = 13;
/// Up to this norm, the approximant and its derivative are exact to the rounding of 64 bits.
const REACH: f64 = 4.25;
/// Each squaring doubles the error of an entry near 1. Beyond this many, such entries are carried without the 1.
const PLAIN_SQUARINGS: f64 = 8.0;

pub fn expm<S: Number>(matrices: &Tensor<S>) -> Result<Tensor<S>, Error> {
    // Compiled code guards these counts, and no entry of the matrices.
    let counts = Squarings.apply([matrices.clone()])?.values();
    let identity = banded::<S>(matrices.shape()[matrices.ndim() - 1], [0.0, 1.0, 0.0])?;
    let (even, odd) = approximant(matrices * Tensor::<S>::constant((-&counts).exp2()), identity.clone())?;
    let (least, most) = counts.view().iter().fold((f64::MAX, 0.0), |(least, most), &count| {
        (f64::min(least, count.into()), f64::max(most, count.into()))
    });
    let advanced = |done: u32, square: Tensor<S>, power: Tensor<S>| {
        let is_due = || Tensor::<S>::constant(counts.greater(S::Float::from_f64(done.into())));
        if f64::from(done) < least { square } else { select(is_due(), square, power) }
    };
    if most <= PLAIN_SQUARINGS {
        let power = (&even - &odd).solve(even + odd)?;
        return Ok((0..most as u32).fold(power, |power, done| advanced(done, power.matmul(&power), power)));
    }

    // The power is D + F, where D is diagonal and holds 0 or 1. Its square is D + (D F + F D + F²).
    let (mut ones, mut excess) = (identity.clone(), (even - &odd).solve(&odd + &odd)?);
    for done in 0..most as u32 {
        let kept = (&ones + &excess).greater(S::Float::from_f64(0.5)) * &identity;
        (excess, ones) = (excess + (ones - &kept), kept);
        let diagonal = expanded(ones.sum_axis(-1), &[matrices.ndim() - 1])?;
        let square = (transposed(diagonal.clone())? + diagonal) * &excess + excess.matmul(&excess);
        excess = advanced(done, square, excess);
    }
    Ok(ones + excess)
}

/// The even terms V and the odd terms U of the approximant (V − U)⁻¹ (V + U).
fn approximant<S: Number>(a: Tensor<S>, identity: Tensor<S>) -> Result<(Tensor<S>, Tensor<S>), Error> {
    let mut b = [1.0; DEGREE + 1];
    (0..DEGREE).for_each(|k| b[k + 1] = b[k] * (DEGREE - k) as f64 / ((2 * DEGREE - k) * (k + 1)) as f64);
    let identity = Broadcast::to(a.shape(), identity)?;
    let second = a.matmul(&a);
    let fourth = second.matmul(&second);
    let sixth = fourth.matmul(&second);
    // One product forms the four sums of those powers.
    let weights = [
        [b[0], b[2], b[4], b[6]],
        [0.0, b[8], b[10], b[12]],
        [b[1], b[3], b[5], b[7]],
        [0.0, b[9], b[11], b[13]],
    ];
    let weights = Tensor::<S>::constant(ndarray::arr2(&weights).mapv(S::Float::from_f64));
    let powers = Tensor::stack(0, &[&identity, &second, &fourth, &sixth]);
    let sums = weights.matmul(Reshape::to(&[4, a.len()], powers)?);
    let sum = |row: usize| Reshape::to(a.shape(), Slice::along(2, 0, row).apply([sums.clone()])?);
    Ok((sixth.matmul(sum(1)?) + sum(0)?, a.matmul(sixth.matmul(sum(3)?) + sum(2)?)))
}

/// Maps each matrix to the number of halvings that bring it within [`REACH`], as a matrix of one entry.
#[derive(Clone, Copy, Debug)]
struct Squarings;

impl Squarings {
    fn kernel<F: Float + Real>(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        let matrices = Stack::of(&inputs[0]);
        from_blocks(NAME, shape, 1, DEGREE * matrices.size[0].pow(2), |index, out| {
            let count = log2_growth(matrices.get(index))
                .ok_or_else(|| unfit(NAME, inputs[0].shape(), index, "has an entry that is not finite"))?;
            out[0] = F::of(f64::max(f64::ceil(count - f64::log2(REACH)), 0.0));
            Ok(())
        })
    }
}

/// log₂ of the rate at which high powers of |A| grow, or `None` if an entry is not finite.
///
/// The norm itself is far larger for a graded matrix, and each needless squaring would double the error.
fn log2_growth<F: Float>(matrix: MatRef<F>) -> Option<f64> {
    let order = matrix.nrows();
    // This start keeps a sum of the largest entries finite.
    let start = 1.0 / (order + 1).next_power_of_two() as f64;
    let (mut vector, mut image) = (vec![start; order], vec![0.0; order]);
    let (mut total, mut rate) = (0.0, f64::NEG_INFINITY);
    for power in 1..=DEGREE + 1 {
        image.fill(0.0);
        for (row, weight) in matrix.row_iter().zip(&vector) {
            let add = |(sum, &entry): (&mut f64, &F)| *sum += weight * f64::abs(entry.into());
            match row.try_as_row_major() {
                Some(row) => image.iter_mut().zip(row.as_slice()).for_each(add),
                None => image.iter_mut().zip(row.iter()).for_each(add),
            }
        }
        let top = image.iter().try_fold(0.0, |top, &sum| f64::is_finite(sum).then(|| f64::max(top, sum)))?;
        if top == 0.0 {
            break;
        }
        total += f64::log2(top) - f64::log2(start);
        vector.iter_mut().zip(&image).for_each(|(weight, sum)| *weight = sum / top * start);
        rate = if power >= DEGREE { f64::max(rate, total / power as f64) } else { rate };
    }
    Some(rate)
}

impl<F: Float> Primitive<F> for Squarings {
    fn name(&self) -> &str {
        NAME
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        split_square(NAME, inputs[0]).map(|(batch, _)| stacked(batch, [1, 1]))
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        on_demand!(Squarings)(self, inputs, shape)
    }

    fn differentiates(&self, _: usize) -> bool {
        false
    }
}
