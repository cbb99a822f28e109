//! Makes the duals of one call, and checks that its result is made of them.

use dualtape_core::io::{Lift, Returned};
use dualtape_core::limits::SeedAxis;
use dualtape_core::{Error, Number, Tensor, limits, tag};

use crate::dual::{Dual, UNSEEDED};
use crate::tensor::DualTensor;

/// The tangents for the parts of an input, in order.
pub trait Directions<S: Number, const N: usize> {
    /// Sets the lanes of the next scalar, which start at zero. One that keeps them all zero gives `false`.
    fn scalar(&mut self, lanes: &mut [S; N]) -> bool;
    /// `[N, shape...]` for the next tensor, or `None` for zeros.
    fn tensor(&mut self, shape: &[usize]) -> Result<Option<Tensor<S>>, Error>;
}

/// Lifts an input into duals that carry a new tag.
pub struct Seeder<'a, D, const N: usize> {
    operation: &'a str,
    directions: D,
    tag: u64,
}

impl<'a, D, const N: usize> Seeder<'a, D, N> {
    /// For one call of a closure.
    #[inline]
    pub fn new(operation: &'a str, directions: D) -> Self {
        Self { operation, directions, tag: tag::fresh().into() }
    }

    #[inline(always)]
    fn seed<S: Number>(&mut self, dual: &mut Dual<S, N>)
    where
        D: Directions<S, N>,
    {
        dual.tag = if self.directions.scalar(&mut dual.tangents) { self.tag } else { UNSEEDED };
    }

    /// Refuses a result that depends on the duals of another call.
    #[inline(always)]
    pub fn check<S: Number>(&self, output: &Returned<'_, Dual<S, N>>) -> Result<(), Error> {
        let tags = match output {
            Returned::Scalars { entries, .. } => entries.iter().fold(0, |tags, entry| tags | entry.tag),
            Returned::Tensor(tensor) => tensor.storage().tag,
        };
        tag::check(self.operation, self.tag as u32, tags as u32)?;
        tag::check_marks(tags)
    }
}

impl<S: Number, D: Directions<S, N>, const N: usize> Lift<S> for Seeder<'_, D, N> {
    type Lifted = Dual<S, N>;

    #[inline(always)]
    fn scalar(&mut self, value: S) -> Result<Dual<S, N>, Error> {
        let mut dual = Dual::lift(value);
        self.seed(&mut dual);
        Ok(dual)
    }

    #[inline]
    fn scalars(&mut self, values: &[S]) -> Result<Vec<Dual<S, N>>, Error> {
        let mut duals = limits::with_capacity(self.operation, values.len())?;
        duals.extend(values.iter().map(|&value| Dual::lift(value)));
        duals.iter_mut().for_each(|dual| self.seed(dual));
        Ok(duals)
    }

    fn tensor(&mut self, primal: Tensor<S>) -> Result<Tensor<Dual<S, N>>, Error> {
        let _seed_axis = SeedAxis::allow();
        let tangents = self.directions.tensor(primal.shape())?;
        let tag = if tangents.is_some() { self.tag } else { UNSEEDED };
        Ok(Tensor::from_storage(DualTensor { primal, tangents, tag }))
    }
}
