//! Makes the jets of one call, and reads its result.

use std::marker::PhantomData;

use dualtape_core::io::{Lift, Parts, Returned};
use dualtape_core::{Error, Number, Tensor, limits, tag};

use super::tensor::JetTensor;
use super::{Carried, Jet};
use crate::dual::UNSEEDED;

/// How the entries of an input move.
pub enum Motion<'a, S: Number> {
    /// All at these rates, which are term 1.
    Along(&'a mut dyn Parts<S>),
    /// Each of those with these numbers along its own axis, which are the terms from 1 on.
    Axes(std::ops::Range<usize>),
}

/// Lifts an input into jets that carry a new tag.
pub struct JetSeeder<'a, S: Number, K> {
    operation: &'a str,
    motion: Motion<'a, S>,
    /// The number of the next entry.
    next: usize,
    tag: u64,
    carried: PhantomData<K>,
}

impl<'a, S: Number, K: Carried> JetSeeder<'a, S, K> {
    /// For one call of a closure.
    pub fn new(operation: &'a str, motion: Motion<'a, S>) -> Self {
        Self { operation, motion, next: 0, tag: tag::fresh().into(), carried: PhantomData }
    }

    /// One term of each entry of a result. It is an error if that depends on the jets of another call.
    pub fn read(&self, output: &Returned<'_, Jet<S, K>>, term: usize) -> Result<Vec<S>, Error> {
        let tags = match output {
            Returned::Scalars { entries, .. } => entries.iter().fold(0, |tags, entry| tags | entry.tag),
            Returned::Tensor(tensor) => tensor.storage().tag,
        };
        tag::check(self.operation, self.tag as u32, tags as u32)?;
        tag::check_marks(tags)?;
        output.project(|entry| entry.terms[term], |tensor| tensor.storage().term_or_zeros(term))
    }
}

impl<S: Number, K: Carried> Lift<S> for JetSeeder<'_, S, K> {
    type Lifted = Jet<S, K>;

    fn scalar(&mut self, value: S) -> Result<Jet<S, K>, Error> {
        let (mut jet, entry) = (Jet::<S, K> { tag: self.tag, ..Jet::lift(value) }, self.next);
        self.next += 1;
        match &mut self.motion {
            Motion::Along(rates) if K::LEN > 1 => jet.terms[1] = rates.scalars(1)[0],
            Motion::Axes(axes) if axes.contains(&entry) => jet.terms[1 + entry - axes.start] = S::one(),
            _ => jet.tag = UNSEEDED,
        }
        Ok(jet)
    }

    fn scalars(&mut self, values: &[S]) -> Result<Vec<Jet<S, K>>, Error> {
        let mut jets = limits::with_capacity(self.operation, values.len())?;
        values.iter().try_for_each(|&value| self.scalar(value).map(|jet| jets.push(jet)))?;
        Ok(jets)
    }

    fn tensor(&mut self, value: Tensor<S>) -> Result<Tensor<Jet<S, K>>, Error> {
        let (mut terms, entries) = (vec![None; K::LEN], self.next..self.next + value.len());
        self.next = entries.end;
        match &mut self.motion {
            Motion::Along(rates) if K::LEN > 1 => terms[1] = Some(rates.tensor(value.shape())?),
            Motion::Along(_) => {}
            Motion::Axes(axes) => {
                for entry in axes.clone().filter(|entry| entries.contains(entry)) {
                    let onehot = Tensor::<S::Float>::build(self.operation, value.shape(), |out| {
                        out.fill(Number::from_f64(0.0));
                        out[entry - entries.start] = Number::from_f64(1.0);
                    })?;
                    terms[1 + entry - axes.start] = Some(Tensor::constant(onehot));
                }
            }
        }
        if terms.iter().all(Option::is_none) {
            return Ok(Tensor::from_storage(JetTensor { tag: UNSEEDED, ..JetTensor::constant(value) }));
        }
        terms[0] = Some(value);
        Ok(Tensor::from_storage(JetTensor { terms, tag: self.tag }))
    }
}
