//! A weighted sum of entrywise products in one pass over memory, which is most of the work on a tensor of jets.

use dualtape_core::kernels::{is_parallel, masked_product, vectorized};
use dualtape_core::plumbing::same_type;
use dualtape_core::{
    Cotangents, Error, Float, Keep, Number, Point, Primitive, Shape, Structure, Tangents, Tensor,
};
use smallvec::SmallVec;

use super::term::Term;

const NAME: &str = "strong_mul";
/// The sums of so many entries stay in the first-level cache while the products pass.
const BLOCK: usize = 512;

/// Maps (a₀, b₀, a₁, b₁, ...), all of one shape, to Σ wₖ aₖ bₖ, where an exact zero wins.
///
/// With one more operand, a constant, it gives that as its value and has only the derivatives of the sum.
#[derive(Clone, Debug)]
pub struct Products {
    pub weights: SmallVec<[f64; 8]>,
}

impl Products {
    /// Whether it should stand in for the separate operations. Another level of tangents and a trace know those better,
    /// and they can use threads.
    pub fn suits<S: Number>(operands: &[Tensor<S>]) -> bool {
        let is_last_level = S::PLAIN || S::FIRST_ORDER && !S::HAS_TANGENTS;
        let fits = |operand: &Tensor<S>| operand.shape() == operands[0].shape();
        is_last_level
            && operands.first().is_some_and(|first| !is_parallel(first.len()))
            && operands.iter().all(fits)
    }
}

/// The sum, which is added to `start` if there is one.
fn summed<F: Float>(
    weights: &[f64],
    operands: &mut [Tensor<F>],
    start: Option<Tensor<F>>,
    shape: &[usize],
) -> Result<Tensor<F>, Error> {
    let entries = operands.iter_mut().map(|operand| operand.make_contiguous(NAME));
    let entries = entries.collect::<Result<SmallVec<[&[F]; 16]>, _>>()?;
    let Some(mut sums) = start else {
        return Tensor::build(NAME, shape, |sums| add_products(weights, &entries, sums, true));
    };
    add_products(weights, &entries, sums.make_mut(NAME)?, false);
    Ok(sums)
}

fn add_products<F: Float>(weights: &[f64], entries: &[&[F]], sums: &mut [F], overwrites: bool) {
    vectorized(
        #[inline(always)]
        || {
            for (start, sums) in (0..).step_by(BLOCK).zip(sums.chunks_mut(BLOCK)) {
                for (index, (pair, &weight)) in entries.chunks_exact(2).zip(weights).enumerate() {
                    let (weight, is_first) = (F::from_f64(weight), overwrites && index == 0);
                    for ((sum, &a), &b) in sums.iter_mut().zip(&pair[0][start..]).zip(&pair[1][start..]) {
                        let product = masked_product(a, b) * weight;
                        *sum = if is_first { product } else { *sum + product };
                    }
                }
            }
        },
    );
}

impl<F: Float> Primitive<F> for Products {
    fn name(&self) -> &str {
        NAME
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        Ok(Shape::from_slice(inputs[0]))
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        match inputs.get(2 * self.weights.len()) {
            Some(value) => Ok(value.clone()),
            None => summed(&self.weights, inputs, None, shape),
        }
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        let part = |input: usize| {
            let tangent = tangents.get(input)?.clone();
            Some(tangent).times(Some(at.input(input ^ 1).clone())).scaled(self.weights[input / 2])
        };
        Ok((0..at.arity()).map(part).fold(None, Term::plus).expect("some input has a tangent"))
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        for input in 0..at.arity() {
            if !inputs.wants(input) {
                continue;
            }
            let (weight, other) = (self.weights[input / 2], at.input(input ^ 1));
            let sum = if S::PLAIN && inputs.seeds() == 1 {
                let (operands, gathered) = (&mut [cotangent.values(), other.values()], inputs.take(input));
                same_type(summed(&[weight], operands, gathered.map(same_type), cotangent.shape())?)
            } else {
                cotangent.strong_mul(other) * S::from_f64(weight)
            };
            inputs.add(input, sum)?;
        }
        Ok(())
    }

    fn keeps(&self, active: &[bool]) -> Keep {
        (0..active.len())
            .filter(|&input| active[input])
            .fold(Keep::NOTHING, |keep, input| keep.input(input ^ 1))
    }

    fn structure(&self, _: &[&[usize]]) -> Structure {
        Structure::Elementwise
    }
}
