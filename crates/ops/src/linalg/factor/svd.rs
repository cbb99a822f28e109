//! A = U Σ Vᵀ, and the singular values alone. A wide matrix is factored as its transpose.

use super::checked::{Checked, Demand};
use super::singular_kernel::decompose;
use super::{rows, size};
use crate::linalg::algebra::{banded, product, transposed};
use crate::linalg::stack::{Stack, from_blocks, split, stacked, unfit};
use crate::linalg::ties::Ties;
use crate::primitives::Concatenate;
use crate::reduce::times;
use crate::rules::*;

type Three<S> = (Tensor<S>, Tensor<S>, Tensor<S>);

pub fn svd<S: Number>(matrices: &Tensor<S>) -> Result<Three<S>, Error> {
    let (subject, operands) = decomposed("svd", matrices, false)?;
    let (u, values, v) = unpacked(&Factors(subject).apply(operands)?);
    let (u, v) = if subject.size[0] >= subject.size[1] { (u, v) } else { (v, u) };
    Ok((u, without_row_axis(values)?, transposed(v)?))
}

pub fn singular_values<S: Number>(matrices: &Tensor<S>) -> Result<Tensor<S>, Error> {
    let (subject, operands) = decomposed("singular_values", matrices, true)?;
    without_row_axis(SingularValues(subject).apply(operands)?)
}

/// What errors say of a call.
#[derive(Clone, Copy, Debug)]
struct Subject {
    operation: &'static str,
    size: [usize; 2],
}

/// The matrices, transposed if they are wide, and their decomposition.
fn decomposed<S: Number>(
    operation: &'static str,
    matrices: &Tensor<S>,
    refines: bool,
) -> Result<(Subject, [Tensor<S>; 2]), Error> {
    let (_, size) = split(operation, matrices.shape())?;
    let tall = if size[0] >= size[1] { matrices.clone() } else { transposed(matrices.clone())? };
    let subject = Subject { operation, size };
    Ok((subject, [tall.clone(), Decomposition { subject, refines }.apply([tall])?]))
}

/// U, the row of singular values and V, or their seeds.
fn unpacked<S: Number>(packed: &Tensor<S>) -> Three<S> {
    let [total, n] = size(packed.shape());
    (rows(packed, n + 2..total), rows(packed, n..n + 1), rows(packed, 0..n))
}

fn without_row_axis<S: Number>(row: Tensor<S>) -> Result<Tensor<S>, Error> {
    let mut shape = Shape::from_slice(row.shape());
    shape.remove(shape.len() - 2);
    Reshape::to(&shape, row)
}

/// The sum of each column, as a row.
fn column_sums<S: Number>(stack: Tensor<S>) -> Result<Tensor<S>, Error> {
    let (batch, [_, n]) = split("svd", stack.shape())?;
    Reshape::to(&stacked(batch, [1, n]), Sum::over([batch.len()]).apply([stack.clone()])?)
}

/// The packed factors. They carry no derivative until they are unpacked.
#[derive(Clone, Copy, Debug)]
struct Decomposition {
    subject: Subject,
    refines: bool,
}

impl Decomposition {
    fn kernel<F: Float + Real>(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        let (matrices, [total, n], operation) = (Stack::of(&inputs[0]), size(shape), self.subject.operation);
        from_blocks(operation, shape, total * n, 20 * n, |index, out| {
            decompose(matrices.get(index), self.refines, out).map_err(|cause| {
                unfit(operation, &stacked(&shape[..shape.len() - 2], self.subject.size), index, cause)
            })
        })
    }
}

impl<F: Float> Primitive<F> for Decomposition {
    fn name(&self) -> &str {
        self.subject.operation
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        split(self.subject.operation, inputs[0]).map(|(batch, [m, n])| stacked(batch, [n + 2 + m, n]))
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        on_demand!(Decomposition)(self, inputs, shape)
    }

    fn differentiates(&self, _: usize) -> bool {
        false
    }
}

/// Maps (A, its decomposition) to that decomposition, with derivatives.
///
/// With P = Uᵀ dA V, dσ is the diagonal of P. U turns by X + Y and V by X − Y, where Xᵢⱼ is the symmetric part of P
/// over σⱼ − σᵢ and Yᵢⱼ the skew part over σⱼ + σᵢ. U also moves out of its own span, by (dA V − U P) Σ⁻¹.
#[derive(Clone, Copy, Debug)]
struct Factors(Subject);

impl Factors {
    /// 1 / σ, ½ / (σⱼ − σᵢ) and ½ / (σⱼ + σᵢ), where the last two are zero on the diagonal.
    fn weights<S: Number>(self, values: Tensor<S>) -> Result<Three<S>, Error> {
        let Subject { operation, size: original } = self.0;
        let row = Checked { operation, demand: Demand::Distinct, size: original }.apply([values])?;
        let (column, n) = (transposed(row.clone())?, size(row.shape())[1]);
        let (halves, identity) = (banded::<S>(n, [0.5, 0.0, 0.5])?, banded::<S>(n, [0.0, 1.0, 0.0])?);
        // The diagonal of the differences is masked, so that its seeds do not meet as infinity minus infinity.
        let gaps = times(&row - &column, banded(n, [1.0, 0.0, 1.0])?)? + identity;
        Ok((row.recip(), &halves / gaps, halves / (row + column)))
    }
}

impl<F: Float> Primitive<F> for Factors {
    fn name(&self) -> &str {
        self.0.operation
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        Ok(Shape::from_slice(inputs[1]))
    }

    fn primal(&self, inputs: &mut [Tensor<F>], _: &[usize]) -> Result<Tensor<F>, Error> {
        Ok(inputs[1].clone())
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        let ((u, values, v), [m, n]) = (unpacked(at.output()), size(at.input_shape(0)));
        let (inverse, by_gap, by_sum) = self.weights(values)?;
        let moved = product(tangents.get_or_zeros(0, at)?, v.clone())?;
        let p = product(transposed(u.clone())?, moved.clone())?;
        let turned = transposed(p.clone())?;
        let (x, y) = (times(&p + &turned, by_gap)?, times(&p - turned, by_sum)?);
        let of_u = if m > n {
            product(u, &x + &y - times(p.clone(), inverse.clone())?)? + times(moved, inverse)?
        } else {
            product(u, &x + &y)?
        };
        let of_values = column_sums(times(p, banded(n, [0.0, 1.0, 0.0])?)?)?;
        let of_radii = Tensor::try_full(of_values.shape(), S::zero())?;
        Concatenate::new(-2).apply([product(v, x - y)?, of_values, of_radii, of_u])
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        let ((u, values, v), (of_u, of_values, of_v)) = (unpacked(at.output()), unpacked(&cotangent));
        let ((inverse, by_gap, by_sum), [m, n]) = (self.weights(values)?, size(at.input_shape(0)));
        let rows_of_v = transposed(v)?;
        let (left, right) =
            (product(transposed(u.clone())?, of_u.clone())?, product(rows_of_v.clone(), of_v)?);
        let (x, y) = (times(&left + &right, by_gap)?, times(&left - right, by_sum)?);
        let of_p = transposed(&x - &y)? + x + y + times(of_values, banded(n, [0.0, 1.0, 0.0])?)?;
        let of_moved = if m > n {
            product(u, of_p - times(left, inverse.clone())?)? + times(of_u, inverse)?
        } else {
            product(u, of_p)?
        };
        inputs.add(0, product(of_moved, rows_of_v)?)
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING.output()
    }

    fn differentiates(&self, input: usize) -> bool {
        input == 0
    }
}

/// Maps (A, its decomposition) to the row σ, with dσ the diagonal of Uᵀ dA V.
///
/// Equal values share the derivative of their sum, and a zero has slope 0, as in `abs`. A second derivative goes
/// through [`Factors`], which refuses both.
#[derive(Clone, Copy, Debug)]
struct SingularValues(Subject);

impl SingularValues {
    /// U, the matrix that shares out a row of seeds, and V.
    fn parts<S: Number>(self, at: &Point<S>) -> Result<Three<S>, Error> {
        let (packed, n) = (at.input(1), size(at.input_shape(0))[1]);
        let is_positive = rows(packed, n + 1..n + 2).less(rows(packed, n..n + 1));
        let (u, _, v) = unpacked(&Factors(self.0).apply([at.input(0).clone(), packed.clone()])?);
        Ok((u, Ties.apply([packed.clone()])? * is_positive, v))
    }
}

impl<F: Float> Primitive<F> for SingularValues {
    fn name(&self) -> &str {
        self.0.operation
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        split(self.0.operation, inputs[0]).map(|(batch, [_, n])| stacked(batch, [1, n]))
    }

    fn primal(&self, inputs: &mut [Tensor<F>], _: &[usize]) -> Result<Tensor<F>, Error> {
        Ok(unpacked(&inputs[1]).1)
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        let (u, shares, v) = self.parts(at)?;
        product(column_sums(times(product(tangents.get_or_zeros(0, at)?, v)?, u)?)?, shares)
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        let (u, shares, v) = self.parts(at)?;
        inputs.add(0, product(u, transposed(times(product(cotangent, transposed(shares)?)?, v)?)?)?)
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING.input(0).input(1)
    }

    fn differentiates(&self, input: usize) -> bool {
        input == 0
    }
}
