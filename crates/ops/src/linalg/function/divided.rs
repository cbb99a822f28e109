//! Divided differences, which stay accurate as their points come together. Points ascend.

/// A function of an eigenvalue.
#[derive(Clone, Copy, Debug)]
pub enum Function {
    Exp,
    Ln,
    Power(f64),
}

impl Function {
    /// The eigenvalue as the function takes it, given the radius of its rounding, or why it does not.
    pub fn admit(self, value: f64, radius: f64) -> Result<f64, &'static str> {
        match self {
            Self::Exp => Ok(value),
            _ if value > radius => Ok(value),
            Self::Power(p) if p > 0.0 && value >= -radius => Ok(0.0),
            Self::Power(p) if p > 0.0 => Err("is not positive semidefinite"),
            _ => Err("is not positive definite"),
        }
    }

    pub fn value(self, x: f64) -> f64 {
        match self {
            Self::Exp => x.exp(),
            Self::Ln => x.ln(),
            Self::Power(p) => x.powf(p),
        }
    }

    /// f[a, b].
    pub fn first(self, a: f64, b: f64) -> f64 {
        let gap = b - a;
        let ln_ratio = || if gap > a { b.ln() - a.ln() } else { (gap / a).ln_1p() };
        match self {
            Self::Exp if gap == 0.0 => b.exp(),
            Self::Ln if gap == 0.0 => b.recip(),
            Self::Power(p) if gap == 0.0 => p * b.powf(p - 1.0),
            Self::Exp => b.exp() * (-(-gap).exp_m1() / gap),
            Self::Ln => ln_ratio() / gap,
            Self::Power(p) if p > 0.0 => b.powf(p - 1.0) * (-(-p * ln_ratio()).exp_m1() * (b / gap)),
            Self::Power(p) => a.powf(p) * ((p * ln_ratio()).exp_m1() / gap),
        }
    }

    /// f[a, b, c], given f[a, b] and f[b, c].
    pub fn second(self, [a, b, c]: [f64; 3], [lower, upper]: [f64; 2]) -> f64 {
        /// Points within this share of the function's own scale take its Taylor series, of so many terms.
        const NEAR: f64 = 0.05;
        const TERMS: u32 = 14;
        let (unit, p) = match self {
            Self::Exp => (1.0, 0.0),
            Self::Ln => (b, 0.0),
            Self::Power(p) => (b, p),
        };
        if (c - a) * p.abs().max(1.0) > NEAR * unit {
            return (upper - lower) / (c - a);
        }
        let half_curvature = match self {
            Self::Exp => 0.5 * b.exp(),
            Self::Ln => -0.5 / b / b,
            Self::Power(1.0) => 0.0,
            Self::Power(_) => 0.5 * p * (p - 1.0) * b.powf(p - 2.0),
        };
        if a == c {
            return half_curvature;
        }
        // Term m has the sum of all products of m factors, each one of the two offsets.
        let (below, above) = ((a - b) / unit, (c - b) / unit);
        let (mut sum, mut coefficient, mut products, mut power) = (1.0, 1.0, 1.0, 1.0);
        for order in (2..2 + TERMS).map(f64::from) {
            coefficient *= if let Self::Exp = self { 1.0 } else { p - order } / (order + 1.0);
            power *= above;
            products = products * below + power;
            sum += coefficient * products;
        }
        half_curvature * sum
    }
}
