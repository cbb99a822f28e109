//! The eigenvalues and eigenvectors of the symmetric matrix that a lower triangle stands for.

use super::algebra::{expanded, folded, mirrored, product, transposed};
use super::inverse_gaps::InverseGaps;
use super::kernel::eigen::decompose;
use super::stack::{Stack, from_blocks, split_square, stacked, unfit, with_scratch};
use super::ties::Ties;
use crate::real::Real;
use crate::reduce::times;
use crate::rules::*;

/// The eigenvalues, ascending, and the eigenvectors as columns.
pub fn eigh<S: Number>(matrices: &Tensor<S>) -> Result<(Tensor<S>, Tensor<S>), Error> {
    let operands = [matrices.clone(), Decomposition.apply([matrices.clone()])?];
    Ok((Eigenvalues.apply(operands.clone())?, Eigenvectors.apply(operands)?))
}

/// The eigenvectors as rows, then the eigenvalues. They carry no derivative until they are unpacked.
#[derive(Clone, Copy, Debug)]
struct Decomposition;

impl Decomposition {
    fn kernel<F: Float + Real>(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        let matrices = Stack::of(&inputs[0]);
        let order = matrices.size[0];
        from_blocks("eigh", shape, (order + 1) * order, 10 * order, |index, out| {
            let failure = with_scratch("eigh", &[order, order], |work| {
                decompose(matrices.get(index), work, out).err()
            })?;
            failure.map_or(Ok(()), |cause| Err(unfit("eigh", inputs[0].shape(), index, cause)))
        })
    }
}

impl<F: Float> Primitive<F> for Decomposition {
    fn name(&self) -> &str {
        "eigh"
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        let [matrix] = arity("eigh", inputs)?;
        split_square("eigh", matrix).map(|(batch, order)| stacked(batch, [order + 1, order]))
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        compiled!(Decomposition)(self, inputs, shape)
    }

    fn differentiates(&self, _: usize) -> bool {
        false
    }
}

fn operands<S: Number>(at: &Point<S>) -> [Tensor<S>; 2] {
    [at.input(0).clone(), at.input(1).clone()]
}

/// Maps (A, its decomposition) to λ, with dλ the diagonal of Vᵀ dA V.
#[derive(Clone, Copy, Debug)]
struct Eigenvalues;

/// `seeds` of the eigenvalues as rows, averaged over the eigenvalues that are equal.
fn shared_at_ties<S: Number>(at: &Point<S>, seeds: Tensor<S>) -> Result<Tensor<S>, Error> {
    let rows = seeds.ndim() - 1;
    product(expanded(seeds, &[rows])?, Ties.apply([at.output().clone()])?)
}

impl<F: Float> Primitive<F> for Eigenvalues {
    fn name(&self) -> &str {
        "eigh"
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        Ok(Shape::from_slice(&inputs[0][..inputs[0].len() - 1]))
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        let (mut strides, last) = (inputs[1].strides(), shape.len() - 1);
        let row_stride = strides.remove(last);
        Ok(inputs[1].restrided(shape[last] as isize * row_stride, shape, &strides))
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        let vectors = Eigenvectors.apply(operands(at))?;
        let terms = times(product(mirrored(tangents.get_or_zeros(0, at)?)?, vectors.clone())?, vectors)?;
        let slopes = Sum::over([terms.ndim() - 2]).apply([terms])?;
        Reshape::to(&stacked_shape(tangents.seeds(), at.output_shape()), shared_at_ties(at, slopes)?)
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        let vectors = Eigenvectors.apply(operands(at))?;
        let stretched = times(shared_at_ties(at, cotangent)?, vectors.clone())?;
        inputs.add(0, folded(product(stretched, transposed(vectors)?)?)?)
    }

    fn differentiates(&self, input: usize) -> bool {
        input == 0
    }
}

/// Maps (A, its decomposition) to V, with dV = V (G ∘ Vᵀ dA V) and Gᵢⱼ = 1 / (λⱼ − λᵢ).
#[derive(Clone, Copy, Debug)]
struct Eigenvectors;

/// V (G ∘ `inner`).
fn mixed<S: Number>(at: &Point<S>, inner: Tensor<S>) -> Result<Tensor<S>, Error> {
    let gaps = InverseGaps.apply([Eigenvalues.apply(operands(at))?])?;
    product(at.output().clone(), times(inner, gaps)?)
}

impl<F: Float> Primitive<F> for Eigenvectors {
    fn name(&self) -> &str {
        "eigh"
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        Ok(Shape::from_slice(inputs[0]))
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        transposed(inputs[1].restrided(0, shape, &inputs[1].strides()))
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        let moved = product(mirrored(tangents.get_or_zeros(0, at)?)?, at.output().clone())?;
        mixed(at, product(transposed(at.output().clone())?, moved)?)
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        let turned = transposed(at.output().clone())?;
        inputs.add(0, folded(product(mixed(at, product(turned.clone(), cotangent)?)?, turned)?)?)
    }

    fn differentiates(&self, input: usize) -> bool {
        input == 0
    }
}
