//! How equal eigenvalues share their derivative.

use super::inverse_gaps::noise;
use super::stack::from_blocks;
use crate::real::Real;
use crate::rules::*;

/// Maps ascending eigenvalues to the symmetric matrix that averages over each run of equal ones.
///
/// Only the sum of a run has a derivative. Equal shares of it do not depend on the basis that the solver chose.
#[derive(Clone, Copy, Debug)]
pub struct Ties;

impl Ties {
    fn kernel<F: Float + Real>(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        let (order, values) = (shape[shape.len() - 1], inputs[0].make_contiguous("eigh")?);
        from_blocks("eigh", shape, order * order, 1, |index, out| {
            average_runs(&values[index * order..][..order], out);
            Ok(())
        })
    }
}

impl<F: Float> Primitive<F> for Ties {
    fn name(&self) -> &str {
        "eigh"
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        Ok(inputs[0].iter().chain(inputs[0].last()).copied().collect())
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        compiled!(Ties)(self, inputs, shape)
    }

    fn differentiates(&self, _: usize) -> bool {
        false
    }
}

fn average_runs<F: Real>(values: &[F], out: &mut [F]) {
    let (noise, mut first) = (noise(values), 0);
    out.fill(F::zero());
    for run in values.chunk_by(|&low, &high| high - low <= noise) {
        for row in out.chunks_exact_mut(values.len()).skip(first).take(run.len()) {
            row[first..first + run.len()].fill(F::of(1.0 / run.len() as f64));
        }
        first += run.len();
    }
}
