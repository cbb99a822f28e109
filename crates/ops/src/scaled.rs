//! Products whose partial results may leave the range of a float.

use std::f64::consts::LN_2;
use std::ops::{Div, Mul};

/// The number `fraction` · 2^`exponent`.
#[derive(Clone, Copy)]
pub struct Scaled {
    fraction: f64,
    exponent: i32,
}

impl Scaled {
    pub const ONE: Self = Self { fraction: 1.0, exponent: 0 };

    pub fn new(value: f64) -> Self {
        Self { fraction: value, exponent: 0 }.normalised()
    }

    pub fn power_of_two(exponent: i32) -> Self {
        Self { fraction: 1.0, exponent }
    }

    /// The exponent of the whole number, if that is finite and not zero.
    pub fn exponent(self) -> i32 {
        self.exponent.saturating_add(libm::frexp(self.fraction).1)
    }

    /// Keeps the fraction where the product of two can neither overflow nor underflow.
    #[inline]
    fn normalised(self) -> Self {
        if (1e-150..1e150).contains(&self.fraction.abs()) {
            return self;
        }
        let (fraction, shift) = libm::frexp(self.fraction);
        Self { fraction, exponent: self.exponent.saturating_add(shift) }
    }

    pub fn value(self) -> f64 {
        if self.exponent == 0 { self.fraction } else { libm::scalbn(self.fraction, self.exponent) }
    }

    pub fn ln_abs(self) -> f64 {
        // Two logarithms that cancel would lose the digits of a number near 1.
        if self.value().is_normal() {
            return self.value().abs().ln();
        }
        self.fraction.abs().ln() + f64::from(self.exponent) * LN_2
    }
}

impl Mul for Scaled {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let exponent = self.exponent.saturating_add(other.exponent);
        Self { fraction: self.fraction * other.fraction, exponent }.normalised()
    }
}

impl Div for Scaled {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let exponent = self.exponent.saturating_sub(other.exponent);
        Self { fraction: self.fraction / other.fraction, exponent }.normalised()
    }
}
