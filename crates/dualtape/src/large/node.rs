//! The primitive that stands for a whole loop, sum or root, and for each of its derivatives.
//!
//! The rules of one order apply the primitive of the next, so they serve every number type without
//! running the user's function on it.

use std::sync::Arc;

use dualtape_core::builtin::{Broadcast, align_seeds, unbroadcast};
use dualtape_core::error::catch;
use dualtape_core::plumbing::stacked_shape;
use dualtape_core::{Cotangents, Error, ErrorKind, Float, Number, Point, Primitive, Shape, Tangents, Tensor};
use ndarray::ArrayView2;

use super::kernels::Kernels;

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Push,
    Pull,
}

#[derive(Clone, Copy)]
enum Order {
    /// Of the point.
    Value,
    /// Of the point and some seeds, which may have several leading axes.
    First(Direction),
    /// Of the point, some seeds, and as many directions for the point to move in.
    Second(Direction),
}

#[derive(Clone)]
struct Derivative<F: Float> {
    name: &'static str,
    kernels: Arc<dyn Kernels<F>>,
    outputs: usize,
    order: Order,
}

/// The `outputs` entries of the kernels' function at `point`, recorded as one node.
#[track_caller]
pub(super) fn evaluate<S: Number>(
    name: &'static str,
    kernels: Arc<dyn Kernels<S::Float>>,
    point: Vec<S>,
    outputs: usize,
) -> Result<Vec<S>, Error> {
    let node = Derivative { name, kernels, outputs, order: Order::Value };
    node.apply([Tensor::from_vec(&[point.len()], point)?])?.into_scalars()
}

impl<F: Float> Derivative<F> {
    fn of(&self, order: Order) -> Self {
        Self { order, ..self.clone() }
    }

    #[cold]
    fn third_order(&self) -> Error {
        Error::new(ErrorKind::MissingRule, self.name, "it has first and second derivatives, and no third")
    }

    fn kernel(&self, inputs: &mut [Tensor<F>]) -> Result<Vec<F>, Error> {
        let (point, stacks) = inputs.split_first_mut().expect("the point is the first input");
        let point = point.make_contiguous(self.name)?;
        let stacks: Vec<_> =
            stacks.iter_mut().map(|stack| rows(self.name, stack)).collect::<Result<_, _>>()?;
        let rows = match self.order {
            Order::Value => return self.kernels.value(point),
            Order::First(Direction::Push) => self.kernels.push(point, stacks[0]),
            Order::First(Direction::Pull) => self.kernels.pull(point, stacks[0]),
            Order::Second(Direction::Push) => self.kernels.bend_push(point, stacks[0], stacks[1]),
            Order::Second(Direction::Pull) => self.kernels.bend_pull(point, stacks[0], stacks[1]),
        };
        Ok(rows?.iter().copied().collect())
    }
}

/// A stack of seeds with its leading axes merged.
fn rows<'a, F: Float>(operation: &str, stack: &'a mut Tensor<F>) -> Result<ArrayView2<'a, F>, Error> {
    let (&len, leading) = stack.shape().split_last().expect("seeds lie along the last axis");
    let shape = (leading.iter().product(), len);
    Ok(ArrayView2::from_shape(shape, stack.make_contiguous(operation)?).expect("the rows fill the stack"))
}

/// A copy of a stack for each of `count` further seeds.
fn repeated<S: Number>(count: usize, stack: &Tensor<S>) -> Result<Tensor<S>, Error> {
    Broadcast::to(&stacked_shape(count, stack.shape()), stack.clone())
}

impl<F: Float> Primitive<F> for Derivative<F> {
    fn name(&self) -> &str {
        self.name
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        let (Order::First(direction) | Order::Second(direction)) = self.order else {
            return Ok(Shape::from_slice(&[self.outputs]));
        };
        let mut shape = Shape::from_slice(inputs[1]);
        shape.pop();
        shape.push(if direction == Direction::Push { self.outputs } else { inputs[0][0] });
        Ok(shape)
    }

    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.kernels)
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        Tensor::from_vec(shape, catch(|| self.kernel(inputs))?)
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        let point = at.input(0);
        let direction = match self.order {
            Order::Value => {
                return self
                    .of(Order::First(Direction::Push))
                    .apply([point.clone(), tangents.get_or_zeros(0, at)?]);
            }
            Order::First(direction) => direction,
            Order::Second(_) => return Err(self.third_order()),
        };
        // The result is linear in the seeds.
        let of_seeds =
            tangents.get(1).map(|tangent| self.apply([point.clone(), tangent.clone()])).transpose()?;
        let Some(along) = tangents.get(0) else { return Ok(of_seeds.expect("some input has a tangent")) };
        let seeds = repeated(tangents.seeds(), at.input(1))?;
        let mut shape = Shape::from_slice(&seeds.shape()[..seeds.ndim() - 1]);
        shape.push(point.len());
        let along = Broadcast::to(&shape, align_seeds(along.clone(), shape.len() - 1)?)?;
        let of_point = self.of(Order::Second(direction)).apply([point.clone(), seeds, along])?;
        Ok(of_seeds.into_iter().fold(of_point, |sum, term| sum + term))
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        let point = at.input(0);
        let direction = match self.order {
            Order::Value => {
                return inputs
                    .add(0, self.of(Order::First(Direction::Pull)).apply([point.clone(), cotangent])?);
            }
            Order::First(direction) => direction,
            Order::Second(_) => return Err(self.third_order()),
        };
        if inputs.wants(1) {
            let opposite = if direction == Direction::Push { Direction::Pull } else { Direction::Push };
            inputs.add(1, self.of(Order::First(opposite)).apply([point.clone(), cotangent.clone()])?)?;
        }
        if inputs.wants(0) {
            // Either way this is the gradient of `w f' v`, which by symmetry is `w f'` bent along `v`.
            let seeds = repeated(inputs.seeds(), at.input(1))?;
            let [w, v] = if direction == Direction::Push { [cotangent, seeds] } else { [seeds, cotangent] };
            let bent = self.of(Order::Second(Direction::Pull)).apply([point.clone(), w, v])?;
            inputs.add(0, unbroadcast(bent, point.shape())?)?;
        }
        Ok(())
    }
}
