//! The axes that a reduction runs over, and the rules that all reductions share.

use dualtape_core::builtin::{Reshape, Sum, resolve_axis};
use dualtape_core::plumbing::arity;
use dualtape_core::table::Binary;
use dualtape_core::{Error, ErrorKind, Number, Primitive, Shape, Structure, Tensor};

use super::kernel::Lines;

/// The adjacent axes `start..end`: one axis, or all of them.
#[derive(Clone, Copy, Debug)]
pub struct Axes {
    start: usize,
    end: usize,
}

impl Axes {
    #[inline]
    pub fn all(shape: &[usize]) -> Self {
        Self { start: 0, end: shape.len() }
    }

    #[inline]
    pub fn one(operation: &str, axis: isize, shape: &[usize]) -> Result<Self, Error> {
        resolve_axis(operation, axis, shape).map(|start| Self { start, end: start + 1 })
    }

    /// The same axes behind a seed axis.
    #[inline]
    pub fn seeded(self) -> Self {
        self.behind(1)
    }

    #[inline]
    pub fn behind(self, lead: usize) -> Self {
        Self { start: self.start + lead, end: self.end + lead }
    }

    #[inline]
    pub fn lines(self, shape: &[usize]) -> Lines {
        let size = |axes: &[usize]| axes.iter().product();
        let (outer, inner) = (size(&shape[..self.start]), size(&shape[self.end..]));
        Lines { outer, len: size(&shape[self.start..self.end]), inner }
    }

    /// The shape rule of an operation that keeps the axes.
    pub fn kept(self, operation: &str, inputs: &[&[usize]]) -> Result<Shape, Error> {
        let [input] = arity(operation, inputs)?;
        if self.end > input.len() {
            let cause = format!("shape {input:?} has no axis {}", self.end - 1);
            return Err(Error::new(ErrorKind::InvalidArgument, operation, cause));
        }
        Ok(Shape::from_slice(input))
    }

    /// The shape rule of an operation that removes the axes.
    pub fn removed(self, operation: &str, inputs: &[&[usize]]) -> Result<Shape, Error> {
        let mut shape = self.kept(operation, inputs)?;
        shape.drain(self.start..self.end);
        Ok(shape)
    }

    pub fn reduces(self) -> Structure {
        Structure::Reduces((self.start..self.end).collect())
    }

    pub fn along(self) -> Structure {
        if self.end == self.start + 1 { Structure::Along(self.start) } else { Structure::Dense }
    }

    pub fn sum<S: Number>(self, tensor: Tensor<S>) -> Result<Tensor<S>, Error> {
        Sum::over(self.start..self.end).apply([tensor])
    }

    /// Puts the axes back with length 1, so that a reduced tensor broadcasts against the input.
    pub fn restore<S: Number>(self, reduced: Tensor<S>) -> Result<Tensor<S>, Error> {
        if reduced.ndim() == 0 {
            return Ok(reduced);
        }
        let mut shape = Shape::from_slice(reduced.shape());
        shape.insert_many(self.start, std::iter::repeat_n(1, self.end - self.start));
        Reshape::to(&shape, reduced)
    }

    /// The JVP of a reduction whose partial derivatives, shaped like its input, are `partials`.
    pub fn push<S: Number>(self, partials: Tensor<S>, tangent: Tensor<S>) -> Result<Tensor<S>, Error> {
        self.seeded().sum(times(partials, tangent)?)
    }

    /// The VJP of the same.
    pub fn pull<S: Number>(self, partials: Tensor<S>, cotangent: Tensor<S>) -> Result<Tensor<S>, Error> {
        times(partials, self.seeded().restore(cotangent)?)
    }
}

/// The product in which an exact zero wins. It takes its operands, so that it may overwrite one.
#[inline]
pub fn times<S: Number>(left: Tensor<S>, right: Tensor<S>) -> Result<Tensor<S>, Error> {
    Tensor::combine(Binary::StrongMul, left, right)
}
