//! Reads the table of derivatives on whole tensors.

use std::cell::RefCell;
use std::ops;

use smallvec::SmallVec;

use crate::table::{self, Binary, BinaryOp, Formula, Slope, Unary, UnaryOp};
use crate::{Error, IntoTensor, Keep, Number, Point, Tensor};

/// One partial derivative of the table.
#[derive(Clone, Copy)]
pub(super) enum Partial {
    Only(Unary),
    Left(Binary),
    Right(Binary),
}

impl Partial {
    fn formula<T: Formula>(self, [first, second, output]: [T; 3]) -> Slope<T> {
        match self {
            Self::Only(op) => op.slope(first, output),
            Self::Left(op) => op.left(first, second, output),
            Self::Right(op) => op.right(first, second, output),
        }
    }

    /// The values that the formula reads, or `None` if it is zero everywhere.
    pub(super) fn reads(self) -> Option<Keep> {
        match self
            .formula([Keep::NOTHING.input(0), Keep::NOTHING.input(1), Keep::NOTHING.output()].map(Reads))
        {
            Slope::Zero => None,
            Slope::One | Slope::MinusOne => Some(Keep::NOTHING),
            Slope::Of(Reads(keep)) => Some(keep),
        }
    }

    /// This derivative at `at`, times `seeds`.
    pub(super) fn times<S: Number>(self, at: &Point<S>, seeds: Tensor<S>) -> Result<Tensor<S>, Error> {
        let steps = Steps::default();
        let root = match self.spell_out(&steps) {
            Slope::Zero => return Tensor::try_full(seeds.shape(), S::zero()),
            Slope::One => return Ok(seeds),
            Slope::MinusOne => return seeds.unary(Unary::Neg),
            Slope::Of(root) => root,
        };
        Tensor::binary(Binary::StrongMul, seeds, evaluate(root, &steps.borrow(), at)?)
    }

    fn spell_out(self, steps: &Steps) -> Slope<Operand> {
        match self.formula(
            [Operand::Input(0), Operand::Input(1), Operand::Output]
                .map(|operand| Term { operand, steps: Some(steps) }),
        ) {
            Slope::Zero => Slope::Zero,
            Slope::One => Slope::One,
            Slope::MinusOne => Slope::MinusOne,
            Slope::Of(term) => Slope::Of(term.operand),
        }
    }
}

fn evaluate<S: Number>(operand: Operand, steps: &[Step], at: &Point<S>) -> Result<Tensor<S>, Error> {
    match operand {
        Operand::Literal(value) => S::literal(value).into_tensor(),
        Operand::Input(index) => Ok(at.input(index).clone()),
        Operand::Output => Ok(at.output().clone()),
        Operand::Step(index) => match steps[index] {
            Step::Unary(op, x) => evaluate(x, steps, at)?.unary(op),
            Step::Binary(op, a, b) => Tensor::binary(op, evaluate(a, steps, at)?, evaluate(b, steps, at)?),
        },
    }
}

#[derive(Clone, Copy)]
enum Operand {
    Literal(f64),
    Input(usize),
    Output,
    Step(usize),
}

#[derive(Clone, Copy)]
enum Step {
    Unary(Unary, Operand),
    Binary(Binary, Operand, Operand),
}

type Steps = RefCell<SmallVec<[Step; 8]>>;

/// A formula that writes itself down, so that the table is compiled once for all tensor types.
#[derive(Clone, Copy)]
struct Term<'a> {
    operand: Operand,
    /// `None` for a literal.
    steps: Option<&'a Steps>,
}

impl<'a> Term<'a> {
    fn push(steps: Option<&'a Steps>, step: Step) -> Self {
        let mut written = steps.expect("the table applies no function to literals alone").borrow_mut();
        written.push(step);
        Self { operand: Operand::Step(written.len() - 1), steps }
    }
}

impl Formula for Term<'_> {
    fn literal(value: f64) -> Self {
        Self { operand: Operand::Literal(value), steps: None }
    }

    fn apply_unary<Op: UnaryOp>(self, op: Op) -> Self {
        Self::push(self.steps, Step::Unary(op.id(), self.operand))
    }

    fn apply_binary<Op: BinaryOp>(self, op: Op, other: Self) -> Self {
        Self::push(self.steps.or(other.steps), Step::Binary(op.id(), self.operand, other.operand))
    }
}

/// A formula that only notes which values it reads.
#[derive(Clone, Copy)]
struct Reads(Keep);

impl Formula for Reads {
    fn literal(_: f64) -> Self {
        Self(Keep::NOTHING)
    }

    fn apply_unary<Op: UnaryOp>(self, _: Op) -> Self {
        self
    }

    fn apply_binary<Op: BinaryOp>(self, _: Op, other: Self) -> Self {
        Self(self.0.union(other.0))
    }
}

macro_rules! operators {
    ($T:ty: $($Op:ident $op:ident),*) => {
        $(impl ops::$Op for $T {
            type Output = Self;
            fn $op(self, other: Self) -> Self {
                table::$Op.of(self, other)
            }
        })*

        impl ops::Neg for $T {
            type Output = Self;
            fn neg(self) -> Self {
                table::Neg.of(self)
            }
        }
    };
}

operators!(Term<'_>: Add add, Sub sub, Mul mul, Div div);
operators!(Reads: Add add, Sub sub, Mul mul, Div div);
