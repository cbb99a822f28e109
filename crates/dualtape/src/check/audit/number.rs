//! The number that notes what decides its derivatives.

use std::fmt;
use std::panic::Location;

use dualtape_core::plumbing::{Level, Operands};
use dualtape_core::table::{BinaryOp, Formula, UnaryOp};
use dualtape_core::{Error, Float, Number, Primitive, Tensor};

use super::inspect::{Function, READ, apply, describe_comparison, judge_comparison};
use super::log::{self, Trail};
use super::tensor::AuditedTensor;
use super::{NoteKind, crossings};
use crate::check::place::{Line, TENSOR_CALLER};

/// How many times closer the near point is than the far one. It lies on the other side.
pub(super) const NEARER: f64 = 16.0;

/// The size by whose shares an input moves.
pub(super) fn scale(input: f64) -> f64 {
    if input.is_normal() { input.abs() } else { 1.0 }
}

/// The number that [`audit`](crate::audit) gives its closure.
#[derive(Clone, Copy)]
pub struct Audited<S: Number = f64>(pub(super) Tracked<S::Float>);

#[derive(Clone, Copy)]
pub(super) struct Tracked<F> {
    /// At the point, at the far point and at the near point.
    pub(super) values: [F; 3],
    /// Whether it depends on the input, even if the derivative is zero. Otherwise its trail holds only notes.
    pub(super) varies: bool,
    pub(super) trail: Trail,
}

impl<F: Float> Tracked<F> {
    pub(super) fn constant(value: F) -> Self {
        Self { values: [value; 3], varies: false, trail: Trail::NONE }
    }

    pub(super) fn input(value: f64, weight: f64, trail: Trail) -> Self {
        // A change of second order must still show at the near point.
        let distance = if size_of::<F>() == size_of::<f32>() { 4e-3 } else { 8e-6 };
        let shift = weight * distance * scale(value);
        Self { values: [value, value + shift, value - shift / NEARER].map(F::from_f64), varies: true, trail }
    }

    /// Whether it follows the input, if only behind a `stop_gradient`.
    pub(super) fn moves(&self) -> bool {
        self.varies || self.values[1..].iter().any(|&beside| (beside - self.values[0]).abs() > F::zero())
    }

    /// Whether its first derivative is zero.
    pub(super) fn is_flat(&self) -> bool {
        let [here, far, near] = self.values.map(Into::<f64>::into);
        (far - here).abs() >= 4.0 * NEARER * (near - here).abs()
    }

    /// The part of its trail that passes where no derivative does.
    pub(super) fn notes_alone(&self) -> Trail {
        if self.varies { Trail::NONE } else { self.trail }
    }

    /// Notes that its value leaves as a plain float.
    pub(super) fn read(&self, line: Line) {
        if (self.varies || self.trail != Trail::NONE) && !log::is_own(line) {
            match self.varies {
                true => log::note(line, NoteKind::ValueRead, &|| READ.into()),
                false => self.trail.escape(),
            }
        }
    }
}

impl<S: Number> Audited<S> {
    /// The values, for a comparison.
    #[track_caller]
    fn compared(&self, other: &Self) -> (S::Float, S::Float) {
        let (line, a, b) = (Location::caller(), self.0.values[0], other.0.values[0]);
        crossings::count(line, crossings::side, self.0.values, other.0.values);
        if let Some(kind) = judge_comparison(self.0, other.0, line) {
            log::note(line, kind, &|| describe_comparison(kind, a.into(), b.into()));
        }
        [self.0, other.0].iter().filter(|side| !side.varies).for_each(|side| side.read(line));
        (a, b)
    }
}

impl<S: Number> Formula for Audited<S> {
    fn literal(value: f64) -> Self {
        Self(Tracked::constant(Number::from_f64(value)))
    }

    #[track_caller]
    fn apply_unary<Op: UnaryOp>(self, op: Op) -> Self {
        Self(apply(Function::Unary(op.id()), [self.0, Self::literal(0.0).0], Location::caller()))
    }

    #[track_caller]
    fn apply_binary<Op: BinaryOp>(self, op: Op, other: Self) -> Self {
        Self(apply(Function::Binary(op.id()), [self.0, other.0], Location::caller()))
    }
}

impl<S: Number> Level<S::Float> for Audited<S> {
    const TAPES: usize = 0;
    type Storage = AuditedTensor<S::Float>;

    fn from_float(value: S::Float) -> Self {
        Self(Tracked::constant(value))
    }

    fn to_float(self) -> S::Float {
        self.0.read(Location::caller());
        self.0.values[0]
    }

    fn unguarded_float(self) -> S::Float {
        self.0.values[0]
    }

    fn carries_derivative(&self) -> bool {
        self.0.varies
    }

    fn fused_product(self, factor: Self, addend: Self) -> Self {
        let fused =
            |point: usize| self.0.values[point].mul_add(factor.0.values[point], addend.0.values[point]);
        Self(Tracked { values: [0, 1, 2].map(fused), ..(self * factor + addend).0 })
    }

    fn note_caller() {
        TENSOR_CALLER.set(Location::caller());
    }

    fn note_read(storage: &Self::Storage) {
        storage.read(Location::caller());
    }

    fn shape_of(storage: &Self::Storage) -> &[usize] {
        storage.values.shape()
    }

    fn buffer_of(storage: &Self::Storage) -> (usize, usize) {
        S::Float::buffer_of(storage.values.storage())
    }

    fn constant_tensor(values: Tensor<S::Float>) -> Self::Storage {
        AuditedTensor::constant(values)
    }

    fn tensor_values(storage: &Self::Storage) -> Tensor<S::Float> {
        storage.values.clone()
    }

    fn pack_tensor(shape: &[usize], scalars: &[Self]) -> Result<Self::Storage, Error> {
        AuditedTensor::pack(shape, scalars.iter().map(|scalar| scalar.0))
    }

    fn unpack_tensor(storage: &Self::Storage, start: usize, scalars: &mut [Self]) -> Result<(), Error> {
        storage.unpack(start, scalars.len(), |place, entry| scalars[place] = Self(entry))
    }

    fn apply_primitive<P: Primitive<S::Float>>(
        op: &P,
        inputs: Operands<Self>,
        shape: &[usize],
    ) -> Result<Tensor<Self>, Error> {
        let inputs: Vec<_> = inputs.into_iter().map(Tensor::into_storage).collect();
        AuditedTensor::apply(op, &inputs, shape).map(Tensor::from_storage)
    }
}

dualtape_core::impl_order_by!([] Audited<S>, |a, b| a.compared(b), S::Float);
dualtape_core::impl_number!([] Audited<S>);

impl<S: Number> fmt::Debug for Audited<S> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Audited").field(&self.0.values[0]).finish()
    }
}
