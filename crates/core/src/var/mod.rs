//! The number of reverse mode.

mod scale;
mod singular;
mod sum;
mod tensor;

use std::fmt;

pub use self::tensor::VarTensor;
use crate::number::level::Level;
use crate::observe::{self, Look};
use crate::primitive::Operands;
use crate::singular::scalar::{sided_binary, sided_unary};
use crate::singular::{Note, Role};
use crate::table::{BinaryOp, Bulk, Formula, Function, Inner, Slope, Unary, UnaryOp};
use crate::tag::Mark;
use crate::tape::{CONSTANT, Handle, Term};
use crate::{Error, Number, Primitive, Tensor, precompiled};

/// A number whose operations are recorded for reverse mode. Transforms such as `grad` make them.
///
/// It belongs to the call and the thread that made it. A result that mixes calls or threads is an error.
#[derive(Clone, Copy)]
pub struct Var<S = f64> {
    value: S,
    /// The derivative with respect to the scalar that `handle` names. Carrying it here means that only
    /// an operation on two different scalars takes space on the tape. That of a constant means nothing.
    scale: S,
    handle: Handle,
}

impl<S: Number> Var<S> {
    /// Brings a value of the enclosing level in as a constant of this one.
    #[inline(always)]
    pub fn lift(value: S) -> Self {
        Self { value, scale: S::one(), handle: Handle::CONSTANT }
    }

    /// The value at the enclosing level.
    #[doc(hidden)]
    #[inline(always)]
    pub fn primal(self) -> S {
        self.value
    }

    #[inline(always)]
    pub(crate) fn recorded(value: S, handle: Handle) -> Self {
        Self { value, scale: S::one(), handle }
    }

    #[inline(always)]
    pub(crate) fn handle(&self) -> Handle {
        self.handle
    }

    #[inline(always)]
    pub(crate) fn term(&self) -> Term<S> {
        Term { weight: self.scale, node: self.handle.index().unwrap_or(CONSTANT) }
    }

    #[inline(always)]
    fn is_constant(&self) -> bool {
        self.handle == Handle::CONSTANT
    }

    /// The values, for a comparison. Only a debug build shows it to the checker, since that takes a test.
    #[inline(always)]
    #[track_caller]
    fn compared(&self, other: &Self) -> (S, S) {
        if cfg!(debug_assertions) && S::PLAIN && !(self.is_constant() && other.is_constant()) {
            observe::report(Look::Comparison([
                self.unguarded_float().into(),
                other.unguarded_float().into(),
            ]));
        }
        (self.value, other.value)
    }

    /// `function` of this variable alone, which is the operand on that `side`.
    #[inline(always)]
    fn chain(self, function: Function, side: usize, value: S, slope: Slope<S>) -> Self {
        if let Slope::Zero = slope {
            return Self::lift(value);
        }
        let (scale, handle) = scale::chained(function, side, slope, self.scale, self.handle);
        Self { value, scale, handle }
    }

    /// A function of one argument, which shares the derivative at a kink.
    #[inline(always)]
    fn unary<Op: UnaryOp>(mut self, op: Op) -> Self {
        let x = Inner(self.value);
        let y = op.of(x);
        // A constant's scale is never read. For a plain float the test pays only where it saves a division.
        if (!S::PLAIN || Function::Unary(op.id()).edges().is_some()) && self.is_constant() {
            return Self::lift(y.0);
        }
        if op.id() == Unary::Cbrt && scale::is_zero(self.value) {
            self = self.under_cube_root();
        }
        // A difference such as `x - sin(x)` then levels off, although it looks just like `x - x`.
        if op.id().has_unit_slope_at_zero() && scale::is_zero(self.value) && !self.value.is_provisional() {
            singular::note_levelled(self.scale, self.handle);
        }
        self.chain(Function::Unary(op.id()), 0, y.0, op.slope(x, y).inner())
    }

    /// The same for two.
    #[inline(always)]
    fn binary<Op: BinaryOp>(self, op: Op, other: Self) -> Self {
        let (a, b) = (Inner(self.value), Inner(other.value));
        let y = op.of(a, b);
        let function = Function::Binary(op.id());
        if other.is_constant() {
            if !S::PLAIN && self.is_constant() {
                return Self::lift(y.0);
            }
            return self.chain(function, 0, y.0, op.left(a, b, y).inner());
        }
        if self.is_constant() {
            return other.chain(function, 1, y.0, op.right(a, b, y).inner());
        }
        match [op.left(a, b, y).inner(), op.right(a, b, y).inner()] {
            [left, Slope::Zero] => self.chain(function, 0, y.0, left),
            [Slope::Zero, right] => other.chain(function, 1, y.0, right),
            slopes => {
                let (scale, handle) =
                    scale::joined(function, slopes, [self.scale, other.scale], [self.handle, other.handle]);
                Self { value: y.0, scale, handle }
            }
        }
    }
}

impl<S: Number> Formula for Var<S> {
    const BULK: Bulk = if S::PLAIN { Bulk::Small } else { Bulk::Large };

    #[inline(always)]
    fn literal(value: f64) -> Self {
        Self::lift(S::literal(value))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn apply_unary<Op: UnaryOp>(self, op: Op) -> Self {
        sided_unary(op, self, self.unary(op))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn apply_binary<Op: BinaryOp>(self, op: Op, other: Self) -> Self {
        sided_binary(op, [self, other], self.binary(op, other))
    }
}

impl<S: Number> Level<S::Float> for Var<S> {
    const TAPES: usize = S::TAPES + 1;
    const FIRST_ORDER: bool = S::PLAIN;
    const HAS_TANGENTS: bool = S::HAS_TANGENTS;
    const ORDER: usize = S::ORDER + 1;
    const IS_TRACED: bool = S::IS_TRACED;
    type Storage = VarTensor<S>;

    #[inline(always)]
    fn from_float(value: S::Float) -> Self {
        Self::lift(S::from_float(value))
    }

    #[inline(always)]
    fn to_float(self) -> S::Float {
        if !self.is_constant() {
            observe::report(Look::Read);
        }
        self.value.to_float()
    }

    #[inline]
    fn unguarded_float(self) -> S::Float {
        self.value.unguarded_float()
    }

    #[inline(always)]
    fn is_provisional(&self) -> bool {
        self.value.is_provisional()
    }

    fn trace_link(&self) -> u64 {
        self.value.trace_link()
    }

    fn from_trace(value: S::Float, link: u64) -> Self {
        Self::lift(S::from_trace(value, link))
    }

    #[inline(always)]
    fn carries_derivative(&self) -> bool {
        !self.is_constant() || self.value.carries_derivative()
    }

    #[inline(always)]
    fn fused_product(self, factor: Self, addend: Self) -> Self {
        Self { value: self.value.fused_product(factor.value, addend.value), ..self * factor + addend }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn sum_of(terms: impl Iterator<Item = Self>) -> Self {
        sum::of_terms(terms)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn dot_of<A: Copy + Into<Self>>(a: &[Self], b: &[A]) -> Self {
        sum::of_products(a.iter().zip(b).map(|(&a, &b)| (a, b.into())))
    }

    #[inline]
    fn with_value(self, value: S::Float) -> Self {
        Self { value: S::from_float(value), ..self }
    }

    fn drift(&self) -> f64 {
        self.drift_on_tape()
    }

    fn apart(self, is_leaning: bool) -> Self {
        self.on_own_node(is_leaning)
    }

    #[inline]
    fn tensor_role(storage: &VarTensor<S>) -> Role {
        storage.role()
    }

    #[inline]
    fn value_run(storage: &VarTensor<S>) -> Option<&[S::Float]> {
        storage.primal.value_run()
    }

    fn add_tensor_drift(storage: &VarTensor<S>, drifts: &mut [f64]) -> Result<(), Error> {
        storage.add_drift(drifts)
    }

    fn noted_tensor(storage: VarTensor<S>, note: Note) -> VarTensor<S> {
        storage.note(note);
        storage
    }

    #[inline]
    fn note_read(storage: &VarTensor<S>) {
        if storage.handle != Handle::CONSTANT {
            observe::report(Look::Read);
        }
        S::note_read(storage.primal.storage());
    }

    #[inline]
    fn shape_of(storage: &VarTensor<S>) -> &[usize] {
        storage.primal.shape()
    }

    #[inline]
    fn buffer_of(storage: &VarTensor<S>) -> (usize, usize) {
        S::buffer_of(storage.primal.storage())
    }

    #[inline]
    fn constant_tensor(values: Tensor<S::Float>) -> VarTensor<S> {
        VarTensor::constant(Tensor::from_storage(S::constant_tensor(values)))
    }

    fn tensor_values(storage: &VarTensor<S>) -> Tensor<S::Float> {
        storage.primal.values()
    }

    fn pack_tensor(shape: &[usize], scalars: &[Self]) -> Result<VarTensor<S>, Error> {
        type Pack<S> = fn(&[usize], &[Var<S>]) -> Result<VarTensor<S>, Error>;
        precompiled!(S in [f64], VarTensor::pack as Pack<S>)(shape, scalars)
    }

    fn unpack_tensor(storage: &VarTensor<S>, start: usize, scalars: &mut [Self]) -> Result<(), Error> {
        type Unpack<S> = fn(&VarTensor<S>, usize, &mut [Var<S>]) -> Result<(), Error>;
        precompiled!(S in [f64], VarTensor::unpack as Unpack<S>)(storage, start, scalars)
    }

    fn marked_tensor(storage: VarTensor<S>, mark: Mark) -> VarTensor<S> {
        VarTensor { primal: storage.primal.with_dual_mark(mark), ..storage }
    }

    #[inline]
    fn apply_primitive<P: Primitive<S::Float>>(
        op: &P,
        inputs: Operands<Self>,
        shape: &[usize],
    ) -> Result<Tensor<Self>, Error> {
        VarTensor::apply(op, inputs, shape).map(Tensor::from_storage)
    }

    fn map_tensor(tensor: &Tensor<Self>, function: impl Fn(Self) -> Self) -> Result<Tensor<Self>, Error> {
        match tensor.storage().map(&function)? {
            Some(mapped) => Ok(Tensor::from_storage(mapped)),
            None => tensor.map_entries(function),
        }
    }
}

crate::impl_order_by!([] Var<S>, |a, b| a.compared(b), S);
crate::impl_number!([] Var<S>);

impl<S: Number> fmt::Debug for Var<S> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Var").field(&self.value).finish()
    }
}
