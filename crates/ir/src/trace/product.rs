//! A Hessian times a vector, from one run of a closure on traced numbers and without a trace.
//!
//! `hvp` runs its closure on a tape of duals. A compiled closure takes only [`Traced`], which is too small for that,
//! so each of its links names a [`Variable`] here instead. As on the tape, a function of one variable only changes a
//! scale, so that `v - v` cancels exactly.
//!
//! It settles ordinary points only. It gives up at a tie, at a scale that underflows, and at anything that the recorder
//! would have to see, such as a tensor. Every other singular point leaves an infinity or a NaN in the result.

use std::hint::cold_path;
use std::ops;

use dualtape_core::error::catch;
use dualtape_core::plumbing::Level;
use dualtape_core::spare::{Reusable, Spare, bytes_of};
use dualtape_core::table::{BinaryOp, Function, Kink, Slope, UnaryOp};
use dualtape_core::{Error, Float, limits};

use super::Traced;
use super::active::{Tracing, active, foreign_value};
use super::moving::Moving;
use super::operations;
use super::recorder::{Link, Operand};
use crate::room::{collected, grow, push_within_capacity};

/// A first derivative, and its own derivative along the vector. It has 64 bits at either width.
#[derive(Clone, Copy, Default)]
struct Weight {
    value: f64,
    tangent: f64,
}

impl Weight {
    const ONE: Self = Self { value: 1.0, tangent: 0.0 };
}

impl ops::Add for Weight {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { value: self.value + other.value, tangent: self.tangent + other.tangent }
    }
}

impl ops::Mul for Weight {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self {
            value: self.value * other.value,
            tangent: self.tangent * other.value + self.value * other.tangent,
        }
    }
}

/// A number's derivative in one node. The inputs are the first nodes.
#[derive(Clone, Copy)]
struct Term {
    scale: Weight,
    node: u32,
}

/// In this order no vector load straddles two stores, which would stall store-to-load forwarding.
#[derive(Clone, Copy)]
#[repr(C)]
struct Variable {
    term: Term,
    /// Its derivative along the vector.
    tangent: f64,
}

/// Where two different nodes meet.
#[derive(Clone, Copy)]
struct Join {
    weights: [Weight; 2],
    operands: [u32; 2],
}

pub(super) struct ProductTape {
    /// The trace whose links name its variables, or [`Self::NO_TRACE`].
    trace: u32,
    inputs: u32,
    variables: Vec<Variable>,
    joins: Vec<Join>,
    adjoints: Vec<Weight>,
}

impl Default for ProductTape {
    fn default() -> Self {
        Self::IDLE
    }
}

impl Reusable for ProductTape {
    fn recycle(&mut self) -> usize {
        self.variables.clear();
        self.joins.clear();
        self.adjoints.clear();
        bytes_of(&self.variables) + bytes_of(&self.joins) + bytes_of(&self.adjoints)
    }
}

#[inline(always)]
fn is_at_kink<F: Float>(function: Function, a: F, b: F) -> bool {
    match function.kink() {
        None => false,
        Some(Kink::AtZero) => a == F::zero(),
        Some(Kink::AtTie) => a == b,
        Some(Kink::AtOrigin) => a == F::zero() && b == F::zero(),
    }
}

impl ProductTape {
    const NO_TRACE: u32 = 0;

    pub(super) const IDLE: Self = Self {
        trace: Self::NO_TRACE,
        inputs: 0,
        variables: Vec::new(),
        joins: Vec::new(),
        adjoints: Vec::new(),
    };

    /// Whether a link, which must be to some trace, names one of its variables.
    #[inline(always)]
    fn owns(&self, link: Link) -> bool {
        link.trace == self.trace
    }

    #[inline(always)]
    pub(super) fn give_up(&mut self) {
        self.trace = Self::NO_TRACE;
    }

    /// Makes room in the lists that are full, and says whether there were any.
    fn grow(&mut self) -> bool {
        let Self { trace, variables, joins, .. } = self;
        *trace != Self::NO_TRACE
            && (variables.len() == variables.capacity() && grow(variables)
                || joins.len() == joins.capacity() && grow(joins))
    }

    /// The link of `op(x)`, which has this `value`. `None` if it cannot go on, or must grow first.
    #[inline(always)]
    fn unary<F: Float>(&mut self, op: impl UnaryOp, x: F, link: Link, value: F) -> Option<Link> {
        if is_at_kink(Function::Unary(op.id()), x, x) {
            return None;
        }
        let (x, term) = self.read(x, link)?;
        let y = x.through_unary(op, value);
        self.function_of(link, term, op.slope(x, y), y)
    }

    /// The same for `op(a, b)`.
    #[inline(always)]
    fn binary<F: Float>(
        &mut self,
        op: impl BinaryOp,
        [a, b]: [F; 2],
        links: [Link; 2],
        value: F,
    ) -> Option<Link> {
        if is_at_kink(Function::Binary(op.id()), a, b) {
            return None;
        }
        let fixed = |value: F| Moving { value, tangent: None };
        if !links[1].is_traced() {
            let (a, term) = self.read(a, links[0])?;
            let y = a.through_binary(op, fixed(b), value);
            return self.function_of(links[0], term, op.left(a, fixed(b), y), y);
        }
        let (b, right) = self.read(b, links[1])?;
        if !links[0].is_traced() {
            let y = fixed(a).through_binary(op, b, value);
            return self.function_of(links[1], right, op.right(fixed(a), b, y), y);
        }
        let (a, left) = self.read(a, links[0])?;
        let y = a.through_binary(op, b, value);
        let Some(tangent) = y.tangent else { return Some(Link::default()) };
        let term = self.joined(chained(op.left(a, b, y), left)?, chained(op.right(a, b, y), right)?)?;
        self.variable(tangent, term)
    }

    #[inline(always)]
    fn read<F: Float>(&self, value: F, link: Link) -> Option<(Moving<F>, Term)> {
        let variable = self.variables.get(link.node as usize).filter(|_| self.owns(link))?;
        Some((Moving { value, tangent: Some(F::literal(variable.tangent)) }, variable.term))
    }

    /// The link of `y`, which has this `slope` in one variable.
    #[inline(always)]
    fn function_of<F: Float>(
        &mut self,
        link: Link,
        term: Term,
        slope: Slope<Moving<F>>,
        y: Moving<F>,
    ) -> Option<Link> {
        match slope {
            Slope::Zero => Some(Link::default()),
            Slope::One => Some(link),
            slope => self.variable(y.tangent?, chained(slope, term)?),
        }
    }

    #[inline(always)]
    fn variable<F: Float>(&mut self, tangent: F, term: Term) -> Option<Link> {
        let node = push_within_capacity(&mut self.variables, Variable { tangent: tangent.into(), term })?;
        Some(Link { node, trace: self.trace })
    }

    #[inline(always)]
    fn joined(&mut self, left: Term, right: Term) -> Option<Term> {
        if left.node == right.node {
            return Some(Term { scale: left.scale + right.scale, node: left.node });
        }
        let join = Join { weights: [left.scale, right.scale], operands: [left.node, right.node] };
        Some(Term { scale: Weight::ONE, node: self.inputs + push_within_capacity(&mut self.joins, join)? })
    }

    /// The adjoints of the inputs under one variable, or under a constant.
    fn pull_back(&mut self, output: Link) -> Option<&[Weight]> {
        let inputs = self.inputs as usize;
        let adjoints = &mut self.adjoints;
        limits::reserve("compile", adjoints, inputs + self.joins.len()).ok()?;
        adjoints.resize(inputs + self.joins.len(), Weight::default());
        if output.is_traced() {
            let Term { scale, node } = self.variables[output.node as usize].term;
            adjoints[node as usize] = scale;
        }
        let adjoints = &mut adjoints[..];
        for (join, node) in self.joins.iter().zip(inputs..adjoints.len()).rev() {
            let adjoint = adjoints[node];
            for side in 0..2 {
                let sum = &mut adjoints[join.operands[side] as usize];
                *sum = *sum + join.weights[side] * adjoint;
            }
        }
        Some(&adjoints[..inputs])
    }
}

/// The link of `op(x)`, from the active product tape or else from the recorder.
///
/// These functions take their arguments one by one and make only tail calls, so that nothing passes through memory.
#[inline(never)]
pub(super) fn unary<F: Float>(op: impl UnaryOp, x: F, link: Link, value: F) -> Link {
    if link.is_recorded() {
        return operations::unary(op.id(), x.into(), link);
    }
    match active(
        #[inline(always)]
        |recorder| recorder.product.unary(op, x, link, value),
    ) {
        Some(link) => link,
        None => unary_after_growing(op, x, link, value),
    }
}

#[cold]
#[inline(never)]
fn unary_after_growing<F: Float>(op: impl UnaryOp, x: F, link: Link, value: F) -> Link {
    if has_grown() { unary(op, x, link, value) } else { operations::unary(op.id(), x.into(), link) }
}

/// The same for `op(a, b)`, of which at least one has a link.
#[inline(never)]
pub(super) fn binary<F: Float>(op: impl BinaryOp, a: F, left: Link, b: F, right: Link, value: F) -> Link {
    if left.is_recorded() | right.is_recorded() {
        return operations::binary(op.id(), a.into(), left, b.into(), right);
    }
    match active(
        #[inline(always)]
        |recorder| recorder.product.binary(op, [a, b], [left, right], value),
    ) {
        Some(link) => link,
        None => binary_after_growing(op, a, left, b, right, value),
    }
}

#[cold]
#[inline(never)]
fn binary_after_growing<F: Float>(op: impl BinaryOp, a: F, left: Link, b: F, right: Link, value: F) -> Link {
    match has_grown() {
        true => binary(op, a, left, b, right, value),
        false => operations::binary(op.id(), a.into(), left, b.into(), right),
    }
}

fn has_grown() -> bool {
    active(|recorder| recorder.product.grow())
}

/// The chain rule. `None` if the scale underflows, which the derivative of the result need not.
#[inline(always)]
fn chained<F: Float>(slope: Slope<Moving<F>>, Term { scale, node }: Term) -> Option<Term> {
    let scale = match slope {
        Slope::Zero => Weight::default(),
        Slope::One => scale,
        Slope::MinusOne => Weight { value: -scale.value, tangent: -scale.tangent },
        Slope::Of(Moving { value, tangent }) => {
            let slope = Weight { value: value.into(), tangent: tangent.map_or(0.0, Into::into) };
            let product = slope * scale;
            if product.value.abs() < f64::MIN_POSITIVE {
                cold_path();
                (slope.value == 0.0 || scale.value == 0.0).then_some(())?;
            }
            product
        }
    };
    Some(Term { scale, node })
}

/// The buffers of [`hessian_product`], which are all of one length.
pub struct HessianProduct<'a, F> {
    pub x: &'a [F],
    pub vector: &'a [F],
    pub gradient: &'a mut [F],
    pub product: &'a mut [F],
}

/// Fills the gradient and the product, and returns the value of `function`. `None` if the point is not an ordinary one.
pub fn hessian_product<F: Float>(
    HessianProduct { x, vector, gradient, product }: HessianProduct<'_, F>,
    function: &dyn Fn(Vec<Traced<F>>) -> Result<Traced<F>, Error>,
) -> Result<Option<F>, Error> {
    let mut tape = Spare::<ProductTape>::take();
    let Ok(inputs) = u32::try_from(x.len()) else { return Ok(None) };
    if limits::reserve("compile", &mut tape.variables, x.len()).is_err() {
        return Ok(None);
    }
    let input = |(&tangent, node): (&F, u32)| Variable {
        tangent: tangent.into(),
        term: Term { scale: Weight::ONE, node },
    };
    tape.variables.extend(vector.iter().zip(0..inputs).map(input));

    let tracing = Tracing::begin_unrecorded();
    let trace = tracing.id();
    let linked = |(&value, node): (&F, u32)| Traced::linked(value, Link { node, trace });
    let argument = collected(x.iter().zip(0..inputs).map(linked))?;
    active(|recorder| recorder.product = ProductTape { trace, inputs, ..std::mem::take(&mut *tape) });
    let output = catch(|| function(argument));
    *tape = tracing.end()?.product;
    if tape.trace != trace {
        return Ok(None);
    }
    let output = output?;
    let link = match output.operand() {
        Operand::Linked(link, _) if tape.owns(link) => link,
        Operand::Linked(..) => return Err(foreign_value()),
        Operand::Constant(_) => Link::default(),
    };

    let Some(adjoints) = tape.pull_back(link) else { return Ok(None) };
    let mut is_finite = true;
    for ((slope, entry), adjoint) in gradient.iter_mut().zip(product).zip(adjoints) {
        *slope = F::literal(adjoint.value);
        *entry = F::literal(adjoint.tangent);
        is_finite &= slope.is_finite() & entry.is_finite();
    }
    Ok(is_finite.then(|| output.unguarded_float()))
}
