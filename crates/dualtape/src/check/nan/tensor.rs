//! Tensors that watch their own operations.

use std::any::Any;

use dualtape_core::limits::SeedAxis;
use dualtape_core::plumbing::{checked_output, stacked_shape};
use dualtape_core::table::Unary;
use dualtape_core::{Cotangents, Error, ErrorKind, Number, Point, Primitive, Structure, Tangents, Tensor};
use ndarray::{ArrayD, Dimension, arr0};

use super::events::Origin;
use super::number::{parameter, plain};
use super::{NonFinite, Watched};
use crate::check::place::TENSOR_CALLER;

/// The storage of a `Tensor<Watched<S>>`.
#[derive(Clone)]
pub struct WatchedTensor<S: Number> {
    pub(super) values: Tensor<S>,
    /// `[1, shape...]`, or `None` for a constant.
    tangents: Option<Tensor<S>>,
    /// The earliest among its entries.
    origin: Origin,
}

fn first_not_finite<S: Number>(tensor: &Tensor<S>) -> Option<usize> {
    tensor.values().view().iter().position(|entry| !entry.is_finite())
}

/// `None` if the primitive lacks the rule.
fn if_given<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.kind() == ErrorKind::MissingRule => Ok(None),
        result => result.map(Some),
    }
}

impl<S: Number> WatchedTensor<S> {
    pub(super) fn constant(values: Tensor<S>) -> Self {
        Self { values, tangents: None, origin: Origin::NONE }
    }

    pub(super) fn pack(shape: &[usize], scalars: &[Watched<S>]) -> Result<Self, Error> {
        let varies = scalars.iter().any(|scalar| scalar.varies);
        let _seed_axis = SeedAxis::allow();
        let tangents =
            varies.then(|| Tensor::from_each(&stacked_shape(1, shape), scalars, |scalar| scalar.tangent));
        Ok(Self {
            values: Tensor::from_each(shape, scalars, |scalar| scalar.value)?,
            tangents: tangents.transpose()?,
            origin: scalars.iter().map(|scalar| scalar.origin).min().unwrap_or(Origin::NONE),
        })
    }

    pub(super) fn unpack(&self, start: usize, scalars: &mut [Watched<S>]) -> Result<(), Error> {
        let (count, varies, origin) = (scalars.len(), self.tangents.is_some(), self.origin);
        let write =
            |place: usize, value: S| scalars[place] = Watched { value, tangent: S::zero(), varies, origin };
        self.values.for_each_entry(start, count, write)?;
        if let Some(tangents) = &self.tangents {
            tangents.for_each_entry(start, count, |place, tangent| scalars[place].tangent = tangent)?;
        }
        scalars.iter_mut().filter(|scalar| scalar.is_sound()).for_each(|scalar| scalar.origin = Origin::NONE);
        Ok(())
    }

    pub(super) fn apply<P: Primitive<S::Float>>(
        op: &P,
        inputs: &[Self],
        shape: &[usize],
    ) -> Result<Self, Error> {
        let tangent_of =
            |(index, input): (usize, &Self)| input.tangents.clone().filter(|_| op.differentiates(index));
        let seeds: Vec<Option<Tensor<S>>> = inputs.iter().enumerate().map(tangent_of).collect();
        let active: Vec<bool> = seeds.iter().map(Option::is_some).collect();
        let operands = inputs.iter().map(|input| input.values.clone()).collect();
        let (values, at) = Point::evaluate(op, operands, &active, shape)?;
        let tangents = active.contains(&true).then(|| output_tangents(op, &at, &seeds)).transpose()?;
        let origin = match first_not_finite(&values).or_else(|| first_not_finite(tangents.as_ref()?)) {
            None => Origin::NONE,
            Some(position) => {
                let inherited = inputs.iter().map(|input| input.origin).min().unwrap_or(Origin::NONE);
                inherited.or_event(&|| describe(op, inputs, &values, position).on(TENSOR_CALLER.get()))
            }
        };
        Ok(Self { values, tangents, origin })
    }
}

/// The tangents from the JVP, or NaN throughout if only the VJP gives something that is not finite.
fn output_tangents<S: Number, P: Primitive<S::Float>>(
    op: &P,
    at: &Point<S>,
    seeds: &[Option<Tensor<S>>],
) -> Result<Tensor<S>, Error> {
    let _seed_axis = SeedAxis::allow();
    let filled = |value: f64| Tensor::try_full(&stacked_shape(1, at.output_shape()), S::from_f64(value));
    let pushed = match if_given(op.jvp(at, &Tangents::new(1, seeds.iter().cloned())))? {
        Some(pushed) => checked_output(op.name(), "jvp", pushed, Some(1), at.output_shape())?,
        None => filled(1.0)?,
    };
    let places: Vec<Option<u32>> =
        (0..).zip(seeds).map(|(place, seed)| seed.as_ref().map(|_| place)).collect();
    let mut sums = vec![None; seeds.len()];
    if_given(op.vjp(at, filled(1.0)?, &mut Cotangents::new(op.name(), at, 1, &places, &mut sums)))?;
    // Where the input's own derivative is zero, that zero wins.
    let spoiled = |(sum, seed): (&Option<Tensor<S>>, &Option<Tensor<S>>)| {
        first_not_finite(&sum.as_ref()?.strong_mul(seed.as_ref()?.not_equal(S::zero())))
    };
    let only_pulled =
        first_not_finite(&pushed).is_none() && sums.iter().zip(seeds).find_map(spoiled).is_some();
    if only_pulled { filled(f64::NAN) } else { Ok(pushed) }
}

fn describe<S: Number, P: Primitive<S::Float>>(
    op: &P,
    inputs: &[WatchedTensor<S>],
    output: &Tensor<S>,
    position: usize,
) -> NonFinite {
    let output = output.value();
    let (index, &value) = output.indexed_iter().nth(position).expect("the position is in the output");
    let shapes: Vec<&[usize]> = inputs.iter().map(|input| input.values.shape()).collect();
    let elementwise = op.structure(&shapes) == Structure::Elementwise;
    let shown = |input: &WatchedTensor<S>| -> ArrayD<f64> {
        let whole = input.values.value().mapv(plain);
        let entry = whole.broadcast(output.shape()).filter(|_| elementwise).map(|all| all[&index]);
        entry.map_or(whole, |entry| arr0(entry).into_dyn())
    };
    let held = (op as &dyn Any).downcast_ref::<Unary>().and_then(|&function| parameter(function));
    let inputs = inputs.iter().map(shown).chain(held.map(|held| arr0(held).into_dyn())).collect();
    NonFinite::new(op.name(), inputs, index.slice().to_vec(), plain(value))
}
