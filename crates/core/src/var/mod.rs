//! The number of reverse mode.

mod sum;
mod tensor;

use std::fmt;

pub use self::tensor::VarTensor;
use crate::number::level::Level;
use crate::primitive::Operands;
use crate::table::{BinaryOp, Formula, Slope, UnaryOp};
use crate::tape::{CONSTANT, Node, Term, active};
use crate::{Error, Number, Primitive, Tensor, tag};

/// A call's tag and a number on its tape, or zero for a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Handle(u64);

impl Handle {
    pub(crate) const CONSTANT: Self = Self(0);
    const MIXED: Self = Self::new(tag::MIXED, 0);

    #[inline(always)]
    pub(crate) const fn new(tag: u32, index: u32) -> Self {
        Self((tag as u64) << 32 | index as u64)
    }

    /// The handle of what the tape recorded, or of a result whose operands it did not accept.
    #[inline(always)]
    fn recorded(tag: u32, index: Option<u32>) -> Self {
        index.map_or(Self::MIXED, |index| Self::new(tag, index))
    }

    #[inline(always)]
    pub(crate) fn tag(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub(crate) fn index(self) -> Option<u32> {
        (self != Self::CONSTANT).then_some(self.0 as u32)
    }
}

/// A number whose operations are recorded for reverse mode. Transforms such as `grad` make them.
///
/// It belongs to the call and the thread that made it. A result that mixes calls or threads is an error.
#[derive(Clone, Copy)]
pub struct Var<S = f64> {
    value: S,
    /// The derivative with respect to the scalar that `handle` names. Carrying it here means that only
    /// an operation on two different scalars takes space on the tape.
    scale: S,
    handle: Handle,
}

impl<S: Number> Var<S> {
    /// Brings a value of the enclosing level in as a constant of this one.
    #[inline(always)]
    pub fn lift(value: S) -> Self {
        Self { value, scale: S::zero(), handle: Handle::CONSTANT }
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

    /// A function of this variable alone.
    #[inline(always)]
    fn chain(self, value: S, slope: Slope<S>) -> Self {
        match slope {
            Slope::Zero => Self::lift(value),
            slope => Self { value, scale: slope.times(self.scale), handle: self.handle },
        }
    }

    /// A function of two variables.
    #[inline(always)]
    fn join(value: S, [a, b]: [Handle; 2], weights: [S; 2]) -> Self {
        let tags = Handle(a.0 | b.0).tag();
        if a == b {
            let handle = if active::owns::<S>(tags) { a } else { Handle::MIXED };
            return Self { value, scale: weights[0] + weights[1], handle };
        }
        let index = active::push(tags, Node { weights, operands: [a.0 as u32, b.0 as u32] });
        Self::recorded(value, Handle::recorded(tags, index))
    }
}

impl<S: Number> Formula for Var<S> {
    #[inline(always)]
    fn literal(value: f64) -> Self {
        Self::lift(S::literal(value))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn apply_unary<Op: UnaryOp>(self, op: Op) -> Self {
        let value = op.of(self.value);
        // For a plain float the test costs more than it saves, and a constant's scale is never read.
        if !S::PLAIN && self.is_constant() {
            return Self::lift(value);
        }
        self.chain(value, op.slope(self.value, value))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn apply_binary<Op: BinaryOp>(self, op: Op, other: Self) -> Self {
        let (a, b) = (self.value, other.value);
        let value = op.of(a, b);
        if other.is_constant() {
            if !S::PLAIN && self.is_constant() {
                return Self::lift(value);
            }
            return self.chain(value, op.left(a, b, value));
        }
        if self.is_constant() {
            return other.chain(value, op.right(a, b, value));
        }
        match (op.left(a, b, value), op.right(a, b, value)) {
            (left, Slope::Zero) => self.chain(value, left),
            (Slope::Zero, right) => other.chain(value, right),
            (left, right) => Self::join(
                value,
                [self.handle, other.handle],
                [left.times(self.scale), right.times(other.scale)],
            ),
        }
    }
}

impl<S: Number> Level<S::Float> for Var<S> {
    const TAPES: usize = S::TAPES + 1;
    const FIRST_ORDER: bool = S::PLAIN;
    type Storage = VarTensor<S>;

    #[inline(always)]
    fn from_float(value: S::Float) -> Self {
        Self::lift(S::from_float(value))
    }

    #[inline(always)]
    fn to_float(self) -> S::Float {
        self.value.to_float()
    }

    #[inline]
    fn unguarded_float(self) -> S::Float {
        self.value.unguarded_float()
    }

    #[inline(always)]
    fn is_constant_zero(&self) -> bool {
        self.is_constant() && self.value.is_constant_zero()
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
    fn sum_of_products(pairs: impl Iterator<Item = (Self, Self)>) -> Self {
        sum::of_products(pairs)
    }

    #[inline]
    fn with_value(self, value: S::Float) -> Self {
        Self { value: S::from_float(value), ..self }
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
        VarTensor::pack(shape, scalars)
    }

    fn unpack_tensor(storage: &VarTensor<S>, start: usize, scalars: &mut [Self]) -> Result<(), Error> {
        storage.unpack(start, scalars)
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

crate::impl_order_by!([] Var<S>, value);
crate::impl_number!([] Var<S>);

impl<S: Number> fmt::Debug for Var<S> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Var").field(&self.value).finish()
    }
}
