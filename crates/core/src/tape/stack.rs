//! Stacked seeds at the two ends of a recording.

use super::{Leaf, Recording};
use crate::builtin::Reshape;
use crate::primitive::stacked_shape;
use crate::{Error, Number, Tensor, limits};

/// The cotangents of a recording's output, seed by seed.
pub enum Seeds<'a, S: Number> {
    /// `[seeds, outputs]` in row-major order.
    Scalars(&'a [S]),
    /// `[seeds, ...]`, with as many entries.
    Tensor(Tensor<S>),
    /// None for the output, but `[seeds, shape...]` or nothing for each tensor on the tape.
    Inside(Vec<Option<Tensor<S>>>),
}

/// Tangents or cotangents for all the inputs of a recording.
#[derive(Default)]
pub struct Stack<S: Number> {
    /// The length of the seed axis.
    pub seeds: usize,
    /// `[seeds, scalar inputs]` in row-major order.
    pub scalars: Vec<S>,
    /// `[seeds, shape...]` for each tensor input, or `None` for zeros.
    pub tensors: Vec<Option<Tensor<S>>>,
}

impl<S: Number> Recording<S> {
    /// `[seeds, inputs]`, with the inputs in the order that the closure got them.
    pub fn flatten(&self, mut stack: Stack<S>) -> Result<Tensor<S>, Error> {
        let (seeds, len) = (stack.seeds, self.input_len());
        match self.leaves() {
            [Leaf::Scalars(_)] => return Tensor::from_vec(&[seeds, len], stack.scalars),
            [Leaf::Tensor(_)] => {
                let zeros = || Tensor::try_full(&[seeds, len], S::zero());
                return stack.tensors[0]
                    .take()
                    .map_or_else(zeros, |tensor| Reshape::to(&[seeds, len], tensor));
            }
            _ => {}
        }
        let mut flat = limits::filled("seeds", limits::entry_count("seeds", &[seeds, len])?, S::zero())?;
        let mut column = 0;
        for leaf in self.leaves() {
            let width = self.leaf_len(leaf);
            for seed in 0..seeds {
                let part = &mut flat[seed * len + column..][..width];
                match leaf {
                    Leaf::Scalars(range) => {
                        part.copy_from_slice(&stack.scalars[seed * self.tape().inputs..][range.clone()])
                    }
                    Leaf::Tensor(number) => {
                        if let Some(tensor) = &stack.tensors[*number] {
                            S::unpack_tensor(tensor.storage(), seed * width, part)?;
                        }
                    }
                }
            }
            column += width;
        }
        Tensor::from_vec(&[seeds, len], flat)
    }

    /// The inverse of [`flatten`](Self::flatten), for a tensor with the seed axis first.
    pub fn unflatten(&self, flat: Tensor<S>) -> Result<Stack<S>, Error> {
        let (seeds, len, shapes) = (flat.shape()[0], self.input_len(), &self.tape().shapes);
        let mut stack = Stack { seeds, ..Stack::default() };
        match self.leaves() {
            [Leaf::Scalars(_)] => stack.scalars = flat.into_scalars()?,
            [Leaf::Tensor(_)] => {
                stack.tensors.push(Some(Reshape::to(&stacked_shape(seeds, &shapes[0]), flat)?))
            }
            leaves => {
                let flat = flat.into_scalars()?;
                stack.scalars = limits::filled("seeds", seeds * self.tape().inputs, S::zero())?;
                let mut column = 0;
                for leaf in leaves {
                    let width = self.leaf_len(leaf);
                    let parts = (0..seeds).map(|seed| &flat[seed * len + column..][..width]);
                    match leaf {
                        Leaf::Scalars(range) => parts.enumerate().for_each(|(seed, part)| {
                            stack.scalars[seed * self.tape().inputs..][range.clone()].copy_from_slice(part);
                        }),
                        Leaf::Tensor(number) => {
                            let mut entries = limits::with_capacity("seeds", seeds * width)?;
                            parts.for_each(|part| entries.extend_from_slice(part));
                            stack.tensors.push(Some(Tensor::from_vec(
                                &stacked_shape(seeds, &shapes[*number]),
                                entries,
                            )?));
                        }
                    }
                    column += width;
                }
            }
        }
        Ok(stack)
    }
}
