//! The values at which a rule is evaluated.

use smallvec::SmallVec;

use super::Operands;
use crate::{Error, Number, Primitive, Shape, Tensor};

/// The values that a primitive's rules read. The rest are freed as soon as the closure drops them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Keep {
    /// One bit for each input; the last bit stands for all the later inputs too.
    inputs: u64,
    output: bool,
}

impl Keep {
    /// Every input and the output.
    pub const ALL: Self = Self { inputs: u64::MAX, output: true };
    /// Shapes only, which is all that a linear operation needs.
    pub const NOTHING: Self = Self { inputs: 0, output: false };

    /// Also the input at `index`.
    #[must_use]
    pub const fn input(self, index: usize) -> Self {
        Self { inputs: self.inputs | Self::bit(index), ..self }
    }

    /// Also the output.
    #[must_use]
    pub const fn output(self) -> Self {
        Self { output: true, ..self }
    }

    const fn bit(index: usize) -> u64 {
        1 << if index < 63 { index } else { 63 }
    }

    pub(crate) const fn union(self, other: Self) -> Self {
        Self { inputs: self.inputs | other.inputs, output: self.output | other.output }
    }
}

enum Kept<S: Number> {
    Value(Tensor<S>),
    Shape(Shape),
}

impl<S: Number> Kept<S> {
    #[inline]
    fn new(tensor: &Tensor<S>, keep: bool) -> Self {
        if keep { Self::Value(tensor.clone()) } else { Self::Shape(Shape::from_slice(tensor.shape())) }
    }

    #[inline]
    fn shape(&self) -> &[usize] {
        match self {
            Self::Value(tensor) => tensor.shape(),
            Self::Shape(shape) => shape,
        }
    }

    #[inline]
    #[track_caller]
    fn value(&self) -> &Tensor<S> {
        match self {
            Self::Value(tensor) => tensor,
            Self::Shape(_) => panic!("a rule read a value that the primitive's `keeps` did not ask for"),
        }
    }
}

/// The inputs and the output of one application of a primitive, as its rules see them.
pub struct Point<S: Number> {
    inputs: SmallVec<[Kept<S>; 2]>,
    output: Kept<S>,
}

impl<S: Number> Point<S> {
    /// The number of inputs.
    #[inline]
    pub fn arity(&self) -> usize {
        self.inputs.len()
    }

    /// An input.
    ///
    /// # Panics
    /// If [`Primitive::keeps`] did not ask for it.
    #[inline]
    #[track_caller]
    pub fn input(&self, index: usize) -> &Tensor<S> {
        self.inputs[index].value()
    }

    /// The output.
    ///
    /// # Panics
    /// If [`Primitive::keeps`] did not ask for it.
    #[inline]
    #[track_caller]
    pub fn output(&self) -> &Tensor<S> {
        self.output.value()
    }

    /// The shape of an input.
    #[inline]
    pub fn input_shape(&self, index: usize) -> &[usize] {
        self.inputs[index].shape()
    }

    /// The shape of the output.
    #[inline]
    pub fn output_shape(&self) -> &[usize] {
        self.output.shape()
    }

    /// Applies `op` one level down, and keeps what its rules need for the `active` inputs.
    #[doc(hidden)]
    #[inline]
    pub fn evaluate<P: Primitive<S::Float>>(
        op: &P,
        inputs: Operands<S>,
        active: &[bool],
        shape: &[usize],
    ) -> Result<(Tensor<S>, Self), Error> {
        let keep = op.keeps(active);
        let kept = |(index, input)| Kept::new(input, keep.inputs & Keep::bit(index) != 0);
        let kept = inputs.iter().enumerate().map(kept).collect();
        let output = S::apply(op, inputs, shape)?;
        let point = Self { inputs: kept, output: Kept::new(&output, keep.output) };
        Ok((output, point))
    }

    /// The point of a product whose first factor alone is differentiated, and whose second is `factor`.
    pub(crate) fn scaling(factor: Tensor<S>) -> Self {
        let (first, output) = (Kept::new(&factor, false), Kept::new(&factor, false));
        Self { inputs: [first, Kept::Value(factor)].into(), output }
    }

    /// The tensors that it holds on to.
    pub(crate) fn kept(&self) -> impl Iterator<Item = &Tensor<S>> {
        self.inputs.iter().chain([&self.output]).filter_map(|kept| match kept {
            Kept::Value(tensor) => Some(tensor),
            Kept::Shape(_) => None,
        })
    }
}
