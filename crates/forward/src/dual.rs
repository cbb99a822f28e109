//! The number of forward mode.

use std::fmt;
use std::hint::cold_path;

use dualtape_core::kernels::is_regular;
use dualtape_core::plumbing::{Level, Operands};
use dualtape_core::singular::scalar::{drift_of, sided_binary, sided_unary};
use dualtape_core::singular::{Note, Role, direction};
use dualtape_core::table::{
    Binary, BinaryOp, Bulk, Formula, Function, Inner, Mul, Slope, StrongMul, Unary, UnaryOp,
};
use dualtape_core::tag::Mark;
use dualtape_core::{Error, Number, Primitive, Tensor, rarely_called};

use crate::tensor::DualTensor;
use crate::{lanes, singular};

/// In a tag: the number depends on an input that this pass does not seed. It costs no more than a constant, yet
/// answers `is_zero` as it does in every other pass.
pub(crate) const UNSEEDED: u64 = 1 << 32;

/// Whether a number with this tag may have tangents that are not zero.
#[inline(always)]
pub(crate) fn is_seeded(tag: u64) -> bool {
    tag as u32 != 0
}

/// A number with its derivatives in `N` directions. Transforms such as `derivative` and `jacfwd` make them.
///
/// It belongs to the call that made it. A result that mixes calls is an error.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dual<S = f64, const N: usize = 1> {
    // First and adjacent, so that vector loads and stores of the lanes line up.
    pub(crate) tangents: [S; N],
    pub(crate) value: S,
    /// The tags of the calls that it depends on, and [`UNSEEDED`]; zero for a constant, whose tangents are zero.
    /// A whole word leaves no padding, whose copies would straddle fields and stall store forwarding.
    pub(crate) tag: u64,
}

impl<S: Number, const N: usize> Dual<S, N> {
    /// Brings a value of the enclosing level in as a constant of this one.
    #[inline(always)]
    pub fn lift(value: S) -> Self {
        Self { tangents: [S::zero(); N], value, tag: 0 }
    }

    /// The value at the enclosing level.
    #[doc(hidden)]
    #[inline(always)]
    pub fn primal(&self) -> S {
        self.value
    }

    /// The derivatives, which mean something only after the call's tag was checked.
    #[doc(hidden)]
    #[inline(always)]
    pub fn tangents(&self) -> &[S; N] {
        &self.tangents
    }

    /// The sum or the difference, for one lane of plain floats. Adding a constant's zero costs less than a test.
    #[inline(always)]
    fn lane_sum<Op: BinaryOp>(self, op: Op, other: Self) -> Self {
        let tangents = [op.of(self.tangents[0], other.tangents[0]); N];
        Self { tangents, value: op.of(self.value, other.value), tag: self.tag | other.tag }
    }

    /// Either product likewise. The plain rule holds unless a zero meets an infinity, or another zero.
    #[inline(always)]
    fn lane_product(self, op: Binary, other: Self) -> Self {
        let mut value = self.value * other.value;
        let mut tangent = other.value * self.tangents[0] + self.value * other.tangents[0];
        let mut tag = self.tag | other.tag;
        let is_plain = !(value.to_float().is_nan() | tangent.to_float().is_nan())
            && (op != Binary::Mul || !singular::is_zero(self.value) || !singular::is_zero(other.value));
        if !is_plain {
            let [a, b] = [self.tangents[0], other.tangents[0]];
            (value, tangent, tag) =
                Self::careful_product(op, self.value, a, self.tag, other.value, b, other.tag);
        }
        Self { tangents: [tangent; N], value, tag }
    }

    rarely_called! {
        /// Takes and gives duals in pieces, so that the fast path need not lay them out in memory.
        fn careful_product(op: Binary, a: S, a_tangent: S, a_tag: u64, b: S, b_tangent: S, b_tag: u64) -> (S, S, u64) {
            let a = Self { tangents: [a_tangent; N], value: a, tag: a_tag };
            let b = Self { tangents: [b_tangent; N], value: b, tag: b_tag };
            let product = if op == Binary::Mul { a.binary(Mul, b) } else { a.binary(StrongMul, b) };
            (product.value, product.tangents[0], product.tag)
        }
    }

    /// A function of one argument, which shares the derivative at a kink.
    #[inline(always)]
    fn unary<Op: UnaryOp>(mut self, op: Op) -> Self {
        let x = Inner(self.value);
        let y = op.of(x);
        if op.id() != Unary::Neg && self.tag == 0 {
            return Self::lift(y.0);
        }
        let function = Function::Unary(op.id());
        if singular::is_doubtful_root(function, self.tag, x.0)
            && self.tangents.into_iter().all(singular::is_zero)
        {
            self.tangents = [S::literal(f64::NAN); N];
        }
        self.tag |= singular::unit_slope_mark(op.id(), self.tag, x.0);
        self.chain(function, 0, y.0, op.slope(x, y).inner())
    }

    /// The same for two.
    #[inline(always)]
    fn binary<Op: BinaryOp>(self, op: Op, other: Self) -> Self {
        let (a, b) = (Inner(self.value), Inner(other.value));
        let y = op.of(a, b);
        let function = Function::Binary(op.id());
        let [in_left, in_right] = op.varies();
        let tags = [if in_left { self.tag } else { 0 }, if in_right { other.tag } else { 0 }];
        let result = if !is_seeded(tags[1]) {
            if !S::PLAIN && !is_seeded(tags[0]) {
                Self::lift(y.0)
            } else {
                self.chain(function, 0, y.0, op.left(a, b, y).inner())
            }
        } else if !is_seeded(tags[0]) {
            other.chain(function, 1, y.0, op.right(a, b, y).inner())
        } else {
            self.join(other, function, y.0, [op.left(a, b, y).inner(), op.right(a, b, y).inner()])
        };
        let is_marked = function.edges().is_some() || function.may_lose([true; 2]);
        Self {
            tangents: result.tangents,
            value: y.0,
            tag: tags[0] | tags[1] | if is_marked { result.tag } else { 0 },
        }
    }

    /// `function` of this number alone, which is the operand on that `side`.
    #[inline(always)]
    fn chain(&self, function: Function, side: usize, value: S, slope: Slope<S>) -> Self {
        let tangents = match slope {
            Slope::Zero => return Self::lift(value),
            Slope::Of(factor) if function.is_watched(side) && !factor.is_provisional() => {
                if !is_regular(factor.unguarded_float()) {
                    cold_path();
                    if S::PLAIN && singular::is_zero(factor) && !singular::may_be_steep(self.tag) {
                        let marks = if is_seeded(self.tag) {
                            singular::marks(function, on_side(side, 0.0))
                        } else {
                            0
                        };
                        return Self { tag: self.tag | marks, ..Self::lift(value) };
                    }
                    let slopes = on_side(side, factor);
                    return Self { value, ..Self::at_singular_point(function, &slopes, &[*self; 2]) };
                }
                lanes::scale_regular(factor, &self.tangents)
            }
            slope => lanes::scale(slope, &self.tangents),
        };
        Self { tangents, value, tag: self.tag }
    }

    /// `function` of this number and another.
    #[inline(always)]
    fn join(self, other: Self, function: Function, value: S, slopes: [Slope<S>; 2]) -> Self {
        let lanes = [&self.tangents, &other.tangents];
        let tangents = match slopes {
            [Slope::Of(left), Slope::Of(right)]
                if function.may_lose([true; 2]) && !value.is_provisional() =>
            {
                if !is_regular(left.unguarded_float() * right.unguarded_float()) {
                    let slopes = [Some(left), Some(right)];
                    return Self { value, ..Self::at_singular_point(function, &slopes, &[self, other]) };
                }
                lanes::mix_regular([left, right], lanes)
            }
            _ => lanes::mix(slopes, lanes),
        };
        Self { tangents, value, tag: self.tag | other.tag }
    }

    rarely_called! {
        /// The tangents and the tag of a function with a slope that may be zero or infinite.
        fn at_singular_point(function: Function, slopes: &[Option<S>; 2], operands: &[Self; 2]) -> Self {
            let is_level = slopes.map(|slope| slope.is_some_and(singular::is_zero));
            let mut result = Self { tag: operands[0].tag | operands[1].tag, ..Self::lift(S::zero()) };
            if !is_seeded(result.tag) {
                return result;
            }
            result.tag |= singular::marks(function, slopes.map(|slope| slope.map(S::unguarded_float)));
            for (lane, sum) in result.tangents.iter_mut().enumerate() {
                let tangents = [operands[0].tangents[lane], operands[1].tangents[lane]];
                let losses = function
                    .losses(is_level, [0, 1].map(|side| singular::is_steep(operands[side].tag, tangents[side])));
                for (side, slope) in slopes.iter().enumerate().filter_map(|(side, slope)| Some((side, (*slope)?)))
                {
                    let slope = if losses[side] { S::literal(f64::NAN) } else { slope };
                    *sum = (Inner(*sum) + StrongMul.of(Inner(slope), Inner(tangents[side]))).0;
                }
            }
            result
        }
    }
}

/// The slopes of a function of which only the operand on one `side` moves.
#[inline(always)]
fn on_side<S>(side: usize, slope: S) -> [Option<S>; 2] {
    if side == 0 { [Some(slope), None] } else { [None, Some(slope)] }
}

impl<S: Number, const N: usize> Formula for Dual<S, N> {
    const BULK: Bulk = if S::PLAIN || S::FIRST_ORDER && S::TAPES == 0 { Bulk::Small } else { Bulk::Large };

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
        if const { S::PLAIN && N == 1 } {
            match op.id() {
                Binary::Add | Binary::Sub => return self.lane_sum(op, other),
                Binary::Mul | Binary::StrongMul => return self.lane_product(op.id(), other),
                _ => {}
            }
        }
        sided_binary(op, [self, other], self.binary(op, other))
    }
}

impl<S: Number, const N: usize> Level<S::Float> for Dual<S, N> {
    const TAPES: usize = S::TAPES;
    const FIRST_ORDER: bool = S::PLAIN;
    const HAS_TANGENTS: bool = true;
    const ORDER: usize = S::ORDER + 1;
    const IS_TRACED: bool = S::IS_TRACED;
    type Storage = DualTensor<S, N>;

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
        self.tag != 0 || self.value.carries_derivative()
    }

    #[inline(always)]
    fn fused_product(self, factor: Self, addend: Self) -> Self {
        Self { value: self.value.fused_product(factor.value, addend.value), ..self * factor + addend }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn sum_of(terms: impl Iterator<Item = Self>) -> Self {
        // An iterator that is called from one place is inlined.
        let mut sum = Self::literal(-0.0);
        for term in terms {
            sum += term;
        }
        sum
    }

    #[inline]
    fn with_value(self, value: S::Float) -> Self {
        Self { value: S::from_float(value), ..self }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn assign_binary<Op: BinaryOp>(&mut self, op: Op, other: &Self) {
        if Self::IS_WIDE && op.id() == Binary::Add {
            self.add_in_place(other);
        } else {
            *self = self.apply_binary(op, *other);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn dot_of<A: Copy + Into<Self>>(a: &[Self], b: &[A]) -> Self {
        if Self::IS_WIDE {
            return Self::wide_dot(a, b);
        }
        Self::sum_of(a.iter().zip(b).map(|(&a, &b)| a * b.into()))
    }

    fn drift(&self) -> f64 {
        self.tangents.iter().zip(0..).map(|(&tangent, lane)| direction(lane) * drift_of(tangent)).sum()
    }

    #[inline]
    fn tensor_role(storage: &DualTensor<S, N>) -> Role {
        singular::role(S::tensor_role(storage.primal.storage()), storage.tag)
    }

    #[inline]
    fn value_run(storage: &DualTensor<S, N>) -> Option<&[S::Float]> {
        storage.primal.value_run()
    }

    fn add_tensor_drift(storage: &DualTensor<S, N>, drifts: &mut [f64]) -> Result<(), Error> {
        let Some(tangents) = &storage.tangents else { return Ok(()) };
        let weights: [f64; N] = std::array::from_fn(|lane| direction(lane as u64));
        dualtape_core::singular::tensor::drift_of(tangents, &weights, drifts)
    }

    fn noted_tensor(storage: DualTensor<S, N>, note: Note) -> DualTensor<S, N> {
        DualTensor { tag: singular::noted(storage.tag, note), ..storage }
    }

    #[inline]
    fn shape_of(storage: &DualTensor<S, N>) -> &[usize] {
        storage.primal.shape()
    }

    #[inline]
    fn buffer_of(storage: &DualTensor<S, N>) -> (usize, usize) {
        let (address, bytes) = S::buffer_of(storage.primal.storage());
        let tangents = storage.tangents.as_ref().map_or(0, |tangents| S::buffer_of(tangents.storage()).1);
        (address, bytes.saturating_add(tangents))
    }

    #[inline]
    fn constant_tensor(values: Tensor<S::Float>) -> DualTensor<S, N> {
        DualTensor::constant(Tensor::from_storage(S::constant_tensor(values)))
    }

    fn tensor_values(storage: &DualTensor<S, N>) -> Tensor<S::Float> {
        storage.primal.values()
    }

    fn pack_tensor(shape: &[usize], scalars: &[Self]) -> Result<DualTensor<S, N>, Error> {
        DualTensor::pack(shape, scalars)
    }

    fn unpack_tensor(storage: &DualTensor<S, N>, start: usize, scalars: &mut [Self]) -> Result<(), Error> {
        storage.unpack(start, scalars)
    }

    fn marked_tensor(storage: DualTensor<S, N>, mark: Mark) -> DualTensor<S, N> {
        let tag = storage.tag | if is_seeded(storage.tag) { mark as u64 } else { 0 };
        DualTensor { primal: storage.primal.with_dual_mark(mark), tag, ..storage }
    }

    fn apply_primitive<P: Primitive<S::Float>>(
        op: &P,
        inputs: Operands<Self>,
        shape: &[usize],
    ) -> Result<Tensor<Self>, Error> {
        DualTensor::apply(op, inputs, shape).map(Tensor::from_storage)
    }
}

dualtape_core::impl_order_by!([const N: usize,] Dual<S, N>, value);
dualtape_core::impl_number!([const N: usize,] Dual<S, N>);

impl<S: Number, const N: usize> fmt::Debug for Dual<S, N> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Dual").field(&self.value).field(&self.tangents).finish()
    }
}
