//! The reciprocal gaps between eigenvalues, by which eigenvectors turn.

use super::algebra::expanded;
use super::stack::from_blocks;
use crate::real::Real;
use crate::reduce::times;
use crate::rules::*;

/// Gᵢⱼ = 1 / (λⱼ − λᵢ), and 0 on the diagonal. It is NaN where a gap is within the eigenvalues' rounding,
/// since a repeated eigenvalue seldom comes out repeated exactly.
#[derive(Clone, Copy, Debug)]
pub struct InverseGaps;

impl InverseGaps {
    fn kernel<F: Float + Real>(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        let (order, values) = (shape[shape.len() - 1], inputs[0].make_contiguous("eigh")?);
        from_blocks("eigh", shape, order * order, 1, |index, out| {
            fill(&values[index * order..][..order], out);
            Ok(())
        })
    }
}

impl<F: Float> Primitive<F> for InverseGaps {
    fn name(&self) -> &str {
        "eigh"
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        Ok(inputs[0].iter().chain(inputs[0].last()).copied().collect())
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        compiled!(InverseGaps)(self, inputs, shape)
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        let tangent = tangents.get_or_zeros(0, at)?;
        let last = tangent.ndim() - 1;
        times(expanded(tangent.clone(), &[last + 1])? - expanded(tangent, &[last])?, at.output().powi(2))
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        let terms = times(cotangent, at.output().powi(2))?;
        let last = terms.ndim() - 1;
        inputs.add(0, Sum::over([last]).apply([terms.clone()])? - Sum::over([last - 1]).apply([terms])?)
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING.output()
    }
}

/// The gap up to which two of these eigenvalues count as equal.
pub fn noise<F: Real>(values: &[F]) -> F {
    let largest = values.iter().fold(F::zero(), |largest, value| largest.max(value.abs()));
    largest * F::rounding() * F::of(2.0 * (values.len() as f64).sqrt())
}

fn fill<F: Real>(values: &[F], out: &mut [F]) {
    let noise = noise(values);
    for (i, row) in out.chunks_exact_mut(values.len()).enumerate() {
        for (entry, &value) in row.iter_mut().zip(values) {
            let gap = value - values[i];
            *entry = if gap.abs() > noise { gap.recip() } else { F::nan() };
        }
        row[i] = F::zero();
    }
}
