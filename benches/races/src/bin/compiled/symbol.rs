//! Writes a workload down as a list of operations, from which each peer builds the very same function.

use std::cell::RefCell;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub, SubAssign};

use echidna::BReverse;
use num_traits::{Float, NumOps};
use races::Scalar;
use serde::Serialize;

macro_rules! functions {
    ($($function:ident)*) => {
        impl Scalar for Symbol {
            $(fn $function(self) -> Self {
                push(stringify!($function), self, self)
            })*
        }
    };
}

functions!(recip sqrt exp sin cos);

/// An input or a result by its position, inputs first, or a constant.
#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
pub enum Symbol {
    Node(usize),
    Constant(f64),
}

/// A function as its operations. One with a single operand has it twice.
#[derive(Default, Serialize)]
pub struct Listing {
    inputs: usize,
    pub operations: Vec<(&'static str, Symbol, Symbol)>,
    outputs: Vec<Symbol>,
}

thread_local!(static LISTING: RefCell<Listing> = RefCell::default());

fn push(name: &'static str, a: Symbol, b: Symbol) -> Symbol {
    LISTING.with_borrow_mut(|listing| {
        listing.operations.push((name, a, b));
        Symbol::Node(listing.inputs + listing.operations.len() - 1)
    })
}

impl Listing {
    pub fn of(inputs: usize, function: impl FnOnce(&[Symbol]) -> Vec<Symbol>) -> Self {
        LISTING.set(Self { inputs, ..Self::default() });
        let outputs = function(&(0..inputs).map(Symbol::Node).collect::<Vec<_>>());
        Self { outputs, ..LISTING.take() }
    }

    /// Runs it on echidna's recording number.
    pub fn on_echidna(&self, x: &[BReverse<f64>]) -> Vec<BReverse<f64>> {
        fn arithmetic<T: NumOps>(name: &str, a: T, b: T) -> T {
            match name {
                "add" => a + b,
                "sub" => a - b,
                "mul" => a * b,
                _ => a / b,
            }
        }
        let mut values = x.to_vec();
        let value = |values: &[BReverse<f64>], symbol| match symbol {
            Symbol::Node(index) => values[index],
            Symbol::Constant(constant) => BReverse::constant(constant),
        };
        for &(name, a, b) in &self.operations {
            let (a, b) = (value(&values, a), value(&values, b));
            values.push(match name {
                "neg" => -a,
                "recip" => Float::recip(a),
                "sqrt" => Float::sqrt(a),
                "exp" => Float::exp(a),
                "sin" => Float::sin(a),
                "cos" => Float::cos(a),
                _ => arithmetic(name, a, b),
            });
        }
        self.outputs.iter().map(|&output| value(&values, output)).collect()
    }
}

impl From<f64> for Symbol {
    fn from(constant: f64) -> Self {
        Self::Constant(constant)
    }
}

macro_rules! operators {
    ($($Op:ident $op:ident $($Assign:ident $assign:ident)?;)*) => {$(
        impl<Other: Into<Symbol>> $Op<Other> for Symbol {
            type Output = Self;
            fn $op(self, other: Other) -> Self {
                match (self, other.into()) {
                    (Self::Constant(a), Self::Constant(b)) => Self::Constant(a.$op(b)),
                    (a, b) => push(stringify!($op), a, b),
                }
            }
        }

        $(impl $Assign for Symbol {
            fn $assign(&mut self, other: Self) {
                *self = self.$op(other);
            }
        })?
    )*};
}

operators! {
    Add add AddAssign add_assign;
    Sub sub SubAssign sub_assign;
    Mul mul;
    Div div;
}

impl Neg for Symbol {
    type Output = Self;
    fn neg(self) -> Self {
        push("neg", self, self)
    }
}

impl Sum for Symbol {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.reduce(Add::add).expect("no workload has an empty sum")
    }
}
