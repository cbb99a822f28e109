//! What a transform accepts as its input, and from its closure.

pub mod composite;
mod fields;
mod input;
mod layout;
#[cfg(feature = "nalgebra-0_35")]
mod nalgebra;
mod output;
mod recorder;
mod tuple;

pub use self::fields::{Fields, Member, Path, Visit};
pub use self::input::{Input, Lanes, SLICE_LANES};
pub use self::layout::Layout;
pub use self::output::{Output, Returned, take_entries};
pub use self::recorder::Recorder;
use crate::{Error, Number, Tensor};

/// Keeps [`Input`] closed.
pub trait SealedInput {}

/// Keeps [`Output`] closed.
pub trait SealedOutput {}

/// What becomes of the numbers in a struct's constant fields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Constants {
    /// They keep their values, as in a point.
    Kept,
    /// They are zero, as in a derivative.
    Zeroed,
}

/// Turns the parts of an input, in order, into those of the closure's argument.
pub trait Lift<S: Number> {
    /// The closure's number type.
    type Lifted: Number<Float = S::Float>;

    /// A lone number.
    fn scalar(&mut self, value: S) -> Result<Self::Lifted, Error>;
    /// A run of numbers. A lift that only reads the input may return none.
    fn scalars(&mut self, values: &[S]) -> Result<Vec<Self::Lifted>, Error>;
    /// A tensor.
    fn tensor(&mut self, values: Tensor<S>) -> Result<Tensor<Self::Lifted>, Error>;

    /// Takes back a run that it made, for its memory.
    #[inline]
    fn recycle(&mut self, _scalars: Vec<Self::Lifted>) {}

    /// What it makes of constant fields.
    fn constants(&self) -> Constants {
        Constants::Kept
    }
}

/// One lift after another, for two levels of differentiation.
pub struct Then<'a, A, B>(pub &'a mut A, pub &'a mut B);

impl<S: Number, A: Lift<S>, B: Lift<A::Lifted>> Lift<S> for Then<'_, A, B> {
    type Lifted = B::Lifted;

    fn scalar(&mut self, value: S) -> Result<B::Lifted, Error> {
        self.1.scalar(self.0.scalar(value)?)
    }

    fn scalars(&mut self, values: &[S]) -> Result<Vec<B::Lifted>, Error> {
        let between = self.0.scalars(values)?;
        let lifted = self.1.scalars(&between);
        self.0.recycle(between);
        lifted
    }

    fn tensor(&mut self, values: Tensor<S>) -> Result<Tensor<B::Lifted>, Error> {
        self.1.tensor(self.0.tensor(values)?)
    }

    fn recycle(&mut self, scalars: Vec<B::Lifted>) {
        self.1.recycle(scalars);
    }
}

/// Hands out values for the parts of an input, in order.
pub trait Parts<S: Number> {
    /// The next `count` numbers.
    fn scalars(&mut self, count: usize) -> &[S];
    /// The same as a vector.
    #[inline]
    fn vector(&mut self, count: usize) -> Result<Vec<S>, Error> {
        composite::to_vec(self.scalars(count))
    }
    /// The next tensor.
    fn tensor(&mut self, shape: &[usize]) -> Result<Tensor<S>, Error>;
}

/// Hands out row-major entries from the front.
impl<S: Number> Parts<S> for &[S] {
    #[inline(always)]
    fn scalars(&mut self, count: usize) -> &[S] {
        let taken;
        (taken, *self) = self.split_at(count);
        taken
    }

    fn tensor(&mut self, shape: &[usize]) -> Result<Tensor<S>, Error> {
        Tensor::try_from_scalars(shape, self.scalars(shape.iter().product()))
    }
}
