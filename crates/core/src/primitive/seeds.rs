//! The stacked tangents that a JVP reads, and the cotangents that a VJP adds to.

use std::any::Any;

use smallvec::SmallVec;

use super::{Point, checked_output};
use crate::kernels::{add_products, is_parallel};
use crate::table::Binary;
use crate::{Error, Number, Shape, Tensor};

/// `[seeds, shape...]`.
#[inline]
pub fn stacked_shape(seeds: usize, shape: &[usize]) -> Shape {
    #[cold]
    #[inline(never)]
    fn on_the_heap(seeds: usize, shape: &[usize]) -> Shape {
        std::iter::once(seeds).chain(shape.iter().copied()).collect()
    }
    if shape.len() > 3 {
        return on_the_heap(seeds, shape);
    }
    let len = |axis: usize| shape.get(axis).copied().unwrap_or(0);
    Shape::from_buf_and_len([seeds, len(0), len(1), len(2)], shape.len() + 1)
}

/// The tangents of a primitive's inputs, each `[seeds, input...]`. At least one input has some.
pub struct Tangents<S: Number> {
    tangents: SmallVec<[Option<Tensor<S>>; 2]>,
    seeds: usize,
}

impl<S: Number> Tangents<S> {
    #[doc(hidden)]
    #[inline]
    pub fn new(seeds: usize, tangents: impl IntoIterator<Item = Option<Tensor<S>>>) -> Self {
        Self { tangents: tangents.into_iter().collect(), seeds }
    }

    /// The length of the seed axis.
    #[inline]
    pub fn seeds(&self) -> usize {
        self.seeds
    }

    /// The tangents of an input, or `None` if it is constant.
    #[inline]
    pub fn get(&self, input: usize) -> Option<&Tensor<S>> {
        self.tangents[input].as_ref()
    }

    /// The tangents of an input, with zeros that take no memory if it is constant.
    pub fn get_or_zeros(&self, input: usize, at: &Point<S>) -> Result<Tensor<S>, Error> {
        match self.get(input) {
            Some(tangent) => Ok(tangent.clone()),
            None => Tensor::try_full(&stacked_shape(self.seeds, at.input_shape(input)), S::zero()),
        }
    }
}

/// Where a VJP adds the cotangents of a primitive's inputs, each `[seeds, input...]`.
pub struct Cotangents<'a, S: Number> {
    operation: &'a str,
    at: &'a Point<S>,
    seeds: usize,
    /// For each input that is not constant, its place in `sums`.
    places: &'a [Option<u32>],
    sums: &'a mut [Option<Tensor<S>>],
}

impl<'a, S: Number> Cotangents<'a, S> {
    #[doc(hidden)]
    #[inline]
    pub fn new(
        operation: &'a str,
        at: &'a Point<S>,
        seeds: usize,
        places: &'a [Option<u32>],
        sums: &'a mut [Option<Tensor<S>>],
    ) -> Self {
        Self { operation, at, seeds, places, sums }
    }

    /// The length of the seed axis.
    #[inline]
    pub fn seeds(&self) -> usize {
        self.seeds
    }

    /// Whether an input is differentiated. A rule does no work for the others.
    #[inline]
    pub fn wants(&self, input: usize) -> bool {
        self.places[input].is_some()
    }

    /// Adds to an input's cotangent. A wrong shape is an `Err`; a constant input ignores it.
    #[inline]
    pub fn add(&mut self, input: usize, cotangent: Tensor<S>) -> Result<(), Error> {
        let Some(place) = self.places[input] else { return Ok(()) };
        let shape = self.at.input_shape(input);
        let cotangent = checked_output(self.operation, "vjp", cotangent, Some(self.seeds), shape)?;
        accumulate(&mut self.sums[place as usize], cotangent)
    }

    /// Adds `seeds` times `factor` to what an input has gathered, in one pass and with no temporary, if all
    /// three are plain runs of one length. Returns whether it did. The sum rounds as [`add`](Self::add)'s does.
    #[inline]
    pub(crate) fn add_product(&mut self, input: usize, seeds: &Tensor<S>, factor: &Tensor<S>) -> bool {
        fn run<S: Number>(tensor: &Tensor<S>) -> Option<&[S::Float]> {
            (tensor as &dyn Any).downcast_ref::<Tensor<S::Float>>()?.as_slice()
        }
        let sums = self.places[input]
            .and_then(|place| self.sums[place as usize].as_mut()?.as_plain_mut()?.as_slice_mut());
        let (Some(sums), Some(seeds), Some(factor)) = (sums, run(seeds), run(factor)) else { return false };
        let fits = seeds.len() == sums.len() && factor.len() == sums.len() && !is_parallel(sums.len());
        if fits {
            add_products(seeds, factor, sums);
        }
        fits
    }

    /// Whether anything has been added to an input so far.
    #[doc(hidden)]
    #[inline]
    pub fn has_gathered(&self, input: usize) -> bool {
        self.places[input].is_some_and(|place| self.sums[place as usize].is_some())
    }

    /// Removes what an input has gathered so far, for a rule that adds to a few of its entries in place
    /// and then gives it back with [`add`](Self::add).
    #[doc(hidden)]
    pub fn take(&mut self, input: usize) -> Option<Tensor<S>> {
        self.sums[self.places[input]? as usize].take()
    }
}

/// Adds `term` to `sum`, in place where either buffer is free.
#[inline]
pub(crate) fn accumulate<S: Number>(sum: &mut Option<Tensor<S>>, term: Tensor<S>) -> Result<(), Error> {
    *sum = Some(match sum.take() {
        Some(earlier) => Tensor::combine(Binary::Add, earlier, term)?,
        None => term,
    });
    Ok(())
}
