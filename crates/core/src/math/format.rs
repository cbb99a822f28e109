//! The constants of the vectorised functions, for each float format.
//!
//! The polynomials are Chebyshev fits on the reduced range, highest power first.

use num_traits::{Float, FloatConst, PrimInt, WrappingAdd, WrappingSub};

/// An IEEE binary format.
pub trait Format: Float + FloatConst + 'static {
    /// The unsigned integer of the same width.
    type Bits: PrimInt + WrappingAdd + WrappingSub;
    /// The width of the fraction field.
    const FRACTION_BITS: usize;
    /// The bias of the exponent field.
    const BIAS: Self;
    /// Adding this rounds to an integer, and leaves that integer in the low bits.
    const ROUNDER: Self;
    /// Outside this range `exp` is zero or infinite.
    const EXP_RANGE: [Self; 2];
    /// From here on `tanh` rounds to one.
    const TANH_SATURATION: Self;
    /// What the rounded ln 2 lacks.
    const LN_2_TAIL: Self;
    /// What the rounded π/2 lacks, in two parts.
    const HALF_PI_TAIL: [Self; 2];
    /// (eʳ − 1 − r) / r² in r, for |r| ≤ ln 2 / 2.
    const EXP: &[Self];
    /// (2 atanh s − 2s) / s³ in s², for |s| ≤ 3 − 2√2.
    const LN: &[Self];
    /// (sin r − r) / r³ in r², for |r| ≤ π/4.
    const SIN: &[Self];
    /// (cos r − 1) / r² in r², for |r| ≤ π/4.
    const COS: &[Self];

    /// The bit pattern.
    fn bits(self) -> Self::Bits;

    /// The float with this bit pattern.
    fn with_bits(bits: Self::Bits) -> Self;
}

impl Format for f64 {
    type Bits = u64;
    const FRACTION_BITS: usize = 52;
    const BIAS: Self = 1023.0;
    const ROUNDER: Self = 6_755_399_441_055_744.0;
    const EXP_RANGE: [Self; 2] = [-746.0, 710.0];
    const TANH_SATURATION: Self = 20.0;
    const LN_2_TAIL: Self = 2.3190468138462996e-17;
    const HALF_PI_TAIL: [Self; 2] = [6.123233995736766e-17, -1.4973849048591698e-33];
    const EXP: &[Self] = &[
        2.09147553258932e-9,
        2.5105312729622103e-8,
        2.755727347871858e-7,
        2.755725517000089e-6,
        2.480158732567746e-5,
        0.0001984126987500228,
        0.0013888888888883711,
        0.008333333333326084,
        0.04166666666666667,
        0.1666666666666667,
        0.5,
    ];
    const LN: &[Self] = &[
        0.1461703754879165,
        0.1533167403016786,
        0.18182890556695602,
        0.2222221111514416,
        0.2857142862609589,
        0.3999999999989924,
        0.666666666666667,
    ];
    const SIN: &[Self] = &[
        1.5909586259665044e-10,
        -2.5051009657015125e-8,
        2.755731549825422e-6,
        -0.00019841269835557402,
        0.00833333333333013,
        -0.16666666666666663,
    ];
    const COS: &[Self] = &[
        -1.1361769764080605e-11,
        2.087577785269801e-9,
        -2.7557314858256084e-7,
        2.4801587291591706e-5,
        -0.0013888888888877989,
        0.04166666666666662,
        -0.5,
    ];

    #[inline(always)]
    fn bits(self) -> u64 {
        self.to_bits()
    }

    #[inline(always)]
    fn with_bits(bits: u64) -> Self {
        Self::from_bits(bits)
    }
}

impl Format for f32 {
    type Bits = u32;
    const FRACTION_BITS: usize = 23;
    const BIAS: Self = 127.0;
    const ROUNDER: Self = 12_582_912.0;
    const EXP_RANGE: [Self; 2] = [-104.0, 89.0];
    const TANH_SATURATION: Self = 10.0;
    const LN_2_TAIL: Self = -1.9046542e-9;
    const HALF_PI_TAIL: [Self; 2] = [-4.371139e-8, -1.7151245e-15];
    const EXP: &[Self] = &[0.001392625, 0.008363233, 0.041666552, 0.16666576, 0.5];
    const LN: &[Self] = &[0.295804, 0.3998877, 0.66666687];
    const SIN: &[Self] = &[-0.00019572563, 0.008332675, -0.16666664];
    const COS: &[Self] = &[2.4443356e-5, -0.0013887427, 0.04166665, -0.5];

    #[inline(always)]
    fn bits(self) -> u32 {
        self.to_bits()
    }

    #[inline(always)]
    fn with_bits(bits: u32) -> Self {
        Self::from_bits(bits)
    }
}
