//! The number that watches its own operations.

use std::fmt;
use std::panic::Location;

use dualtape_core::plumbing::{Level, Operands};
use dualtape_core::table::{BinaryOp, Formula, Slope, Unary, UnaryOp};
use dualtape_core::{Error, Number, Primitive, Tensor};
use ndarray::arr0;

use super::NonFinite;
use super::events::Origin;
use super::tensor::WatchedTensor;
use crate::check::place::TENSOR_CALLER;

/// The number that [`find_nan`](crate::find_nan) gives its closure.
#[derive(Clone, Copy)]
pub struct Watched<S = f64> {
    pub(super) value: S,
    /// The derivative in a random direction.
    pub(super) tangent: S,
    /// Whether it depends on the input, even if the derivative is zero.
    pub(super) varies: bool,
    pub(super) origin: Origin,
}

pub(super) fn plain<S: Number>(number: S) -> f64 {
    number.value().into()
}

/// The argument that a function holds in itself, to be shown with its input.
pub(in crate::check) fn parameter(function: Unary) -> Option<f64> {
    match function {
        Unary::Powi(exponent) => Some(exponent.into()),
        Unary::Polygamma(order) | Unary::BesselJ(order) => Some(order.into()),
        _ => None,
    }
}

impl<S: Number> Watched<S> {
    /// Brings a plain value in as a constant.
    fn constant(value: S) -> Self {
        Self { value, tangent: S::zero(), varies: false, origin: Origin::NONE }
    }

    pub(super) fn input(position: usize, value: f64, tangent: f64) -> Self {
        let input =
            Self { tangent: S::from_f64(tangent), varies: true, ..Self::constant(S::from_f64(value)) };
        input.checked(&|| NonFinite::new("input", Vec::new(), vec![position], value))
    }

    pub(super) fn as_output(&self) -> Origin {
        self.checked(&|| NonFinite::new("output", Vec::new(), Vec::new(), plain(self.value))).origin
    }

    pub(super) fn is_sound(&self) -> bool {
        self.value.is_finite() && self.tangent.is_finite()
    }

    /// Drops the origin of a finite number, and gives one to any other.
    fn checked(self, describe: &dyn Fn() -> NonFinite) -> Self {
        Self { origin: if self.is_sound() { Origin::NONE } else { self.origin.or_event(describe) }, ..self }
    }

    #[track_caller]
    fn made_by(self, operation: &str, inputs: [Option<f64>; 2]) -> Self {
        let line = Location::caller();
        let inputs = || inputs.into_iter().flatten().map(|input| arr0(input).into_dyn()).collect();
        self.checked(&|| NonFinite::new(operation, inputs(), Vec::new(), plain(self.value)).on(line))
    }
}

impl<S: Number> Formula for Watched<S> {
    fn literal(value: f64) -> Self {
        Self::constant(S::literal(value))
    }

    #[track_caller]
    fn apply_unary<Op: UnaryOp>(self, op: Op) -> Self {
        let value = op.of(self.value);
        let slope = op.slope(self.value, value);
        let varies = self.varies && !matches!(slope, Slope::Zero);
        let result = Self { value, tangent: slope.times(self.tangent), varies, ..self };
        result.made_by(op.id().name(), [Some(plain(self.value)), parameter(op.id())])
    }

    #[track_caller]
    fn apply_binary<Op: BinaryOp>(self, op: Op, other: Self) -> Self {
        let (a, b) = (self.value, other.value);
        let value = op.of(a, b);
        let left = op.left(a, b, value).times(self.tangent);
        let sum = left + op.right(a, b, value).times(other.tangent);
        // Terms that cancel would hide a later infinite slope, which reverse mode meets before it adds them.
        let tangent = if sum.is_zero() { left } else { sum };
        let [in_left, in_right] = op.varies();
        let varies = in_left && self.varies || in_right && other.varies;
        let result = Self { value, tangent, varies, origin: self.origin.min(other.origin) };
        result.made_by(op.id().name(), [Some(plain(a)), Some(plain(b))])
    }
}

impl<S: Number> Level<S::Float> for Watched<S> {
    const TAPES: usize = S::TAPES;
    type Storage = WatchedTensor<S>;

    fn from_float(value: S::Float) -> Self {
        Self::constant(S::from_float(value))
    }

    fn to_float(self) -> S::Float {
        self.value.to_float()
    }

    fn carries_derivative(&self) -> bool {
        self.varies
    }

    fn fused_product(self, factor: Self, addend: Self) -> Self {
        Self { value: self.value.fused_product(factor.value, addend.value), ..self * factor + addend }
    }

    fn note_caller() {
        TENSOR_CALLER.set(Location::caller());
    }

    fn shape_of(storage: &WatchedTensor<S>) -> &[usize] {
        storage.values.shape()
    }

    fn buffer_of(storage: &WatchedTensor<S>) -> (usize, usize) {
        S::buffer_of(storage.values.storage())
    }

    fn constant_tensor(values: Tensor<S::Float>) -> WatchedTensor<S> {
        WatchedTensor::constant(Tensor::from_storage(S::constant_tensor(values)))
    }

    fn tensor_values(storage: &WatchedTensor<S>) -> Tensor<S::Float> {
        storage.values.values()
    }

    fn pack_tensor(shape: &[usize], scalars: &[Self]) -> Result<WatchedTensor<S>, Error> {
        WatchedTensor::pack(shape, scalars)
    }

    fn unpack_tensor(storage: &WatchedTensor<S>, start: usize, scalars: &mut [Self]) -> Result<(), Error> {
        storage.unpack(start, scalars)
    }

    fn apply_primitive<P: Primitive<S::Float>>(
        op: &P,
        inputs: Operands<Self>,
        shape: &[usize],
    ) -> Result<Tensor<Self>, Error> {
        let inputs: Vec<_> = inputs.into_iter().map(Tensor::into_storage).collect();
        WatchedTensor::apply(op, &inputs, shape).map(Tensor::from_storage)
    }
}

dualtape_core::impl_order_by!([] Watched<S>, value);
dualtape_core::impl_number!([] Watched<S>);

impl<S: Number> fmt::Debug for Watched<S> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Watched").field(&self.value).finish()
    }
}
