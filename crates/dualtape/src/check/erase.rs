//! Turns a closure over any input into a function of flat slices, so that one copy of the checker serves them all.

use std::borrow::Borrow;
use std::cell::RefCell;

use dualtape_core::io::{Lift, Returned};
use dualtape_core::{Error, Float, Input, Number, Output, Shape, Tensor};

use crate::transform::parts::Flat;

/// From the row-major entries of the input to the shape and the entries of the output.
pub(super) type Function<'a, T> = dyn Fn(&[T]) -> Result<(Shape, Vec<T>), Error> + 'a;

/// The point of a check.
pub(super) struct FlatInput {
    pub(super) entries: Vec<f64>,
    pub(super) members: Members,
}

/// The members of a tuple or a struct, or else the whole.
#[derive(Clone)]
pub(super) struct Members {
    pub(super) shapes: Vec<Shape>,
    /// A member of a tuple has an empty one, or none.
    names: Vec<String>,
}

impl Members {
    pub(super) fn unnamed(shapes: Vec<Shape>) -> Self {
        Self { shapes, names: Vec::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.shapes.iter().map(|shape| shape.iter().product::<usize>()).sum()
    }

    /// Spells a position: `[2, 0]`, `1[2, 0]` in the second member of a tuple, or `layers[1].weights[2, 0]`.
    pub(super) fn label(&self, position: Option<usize>) -> String {
        let Some(mut position) = position else { return "many".into() };
        for (member, shape) in self.shapes.iter().enumerate() {
            let len: usize = shape.iter().product();
            if position >= len {
                position -= len;
                continue;
            }
            let mut index = shape.clone();
            for axis in index.iter_mut().rev() {
                (position, *axis) = (position / *axis, position % *axis);
            }
            return match self.names.get(member).filter(|name| !name.is_empty()) {
                Some(name) if index.is_empty() => name.clone(),
                Some(name) => format!("{name}{index:?}"),
                None if self.shapes.len() > 1 => format!("{member}{index:?}"),
                None => format!("{index:?}"),
            };
        }
        unreachable!("a position lies within the shapes")
    }
}

pub(super) fn flatten<F: Float, X: Input<Number = F> + ?Sized>(x: &X) -> Result<FlatInput, Error> {
    let members = Members { shapes: x.member_shapes(), names: x.member_names() };
    Ok(FlatInput { entries: widened(&Flat::new(x)?.into_entries()?), members })
}

pub(super) fn widened<F: Float>(entries: &[F]) -> Vec<f64> {
    entries.iter().map(|&entry| entry.into()).collect()
}

/// Constants of any number type.
pub(super) fn constants<T: Number>(entries: &[f64]) -> Vec<T> {
    entries.iter().map(|&entry| T::from_f64(entry)).collect()
}

/// `f`, taking entries in place of those of `x`.
pub(super) fn erased<T: Number, X: Input<Number = T::Float> + ?Sized, Y: Output<T>>(
    f: impl FnMut(&X::Argument<T>) -> Y,
    x: &X,
) -> impl Fn(&[T]) -> Result<(Shape, Vec<T>), Error> {
    let f = RefCell::new(f);
    move |entries| {
        let argument = x.lift_with(&mut Replace(entries))?;
        let output = f.borrow_mut()(argument.borrow());
        output.read(read_entries)
    }
}

/// The shape and the entries of what a closure returned.
pub(super) fn read_entries<T: Number>(output: Returned<'_, T>) -> Result<(Shape, Vec<T>), Error> {
    Ok((Shape::from_slice(output.shape()), output.project(|entry| *entry, |tensor| Ok(tensor.clone()))?))
}

/// Hands out the entries that are left, in the form of the input's parts.
pub(super) struct Replace<'a, T>(pub(super) &'a [T]);

impl<T> Replace<'_, T> {
    fn take(&mut self, count: usize) -> &[T] {
        self.0.split_off(..count).expect("there is an entry for each input")
    }
}

impl<T: Number> Lift<T::Float> for Replace<'_, T> {
    type Lifted = T;

    fn scalar(&mut self, _: T::Float) -> Result<T, Error> {
        Ok(self.take(1)[0])
    }

    fn scalars(&mut self, values: &[T::Float]) -> Result<Vec<T>, Error> {
        Ok(self.take(values.len()).to_vec())
    }

    fn tensor(&mut self, values: Tensor<T::Float>) -> Result<Tensor<T>, Error> {
        Tensor::try_from_scalars(values.shape(), self.take(values.len()))
    }
}
