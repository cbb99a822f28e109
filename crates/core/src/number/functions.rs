//! The lists of methods that numbers and tensors share.

/// Calls `$emit! { "doc" method Op; ... }` with every function of one argument.
macro_rules! unary_functions {
    ($emit:ident) => {
        $emit! {
            "The absolute value. Its slope at 0 is 0." abs Abs;
            "1 or -1 by the sign, as `f64::signum`." signum Signum;
            "The largest integer not above." floor Floor;
            "The smallest integer not below." ceil Ceil;
            "The nearest integer, with ties away from zero." round Round;
            "The nearest integer, with ties to even." round_ties_even RoundTiesEven;
            "The integer part." trunc Trunc;
            "The fractional part." fract Fract;
            "The same value, as a constant for every enclosing transform." stop_gradient StopGradient;
            "`1 / x`." recip Recip;
            "The square root. Its slope at 0 is infinite." sqrt Sqrt;
            "The cube root." cbrt Cbrt;
            "`e^x`." exp Exp;
            "`2^x`." exp2 Exp2;
            "`e^x - 1`, accurate near 0." exp_m1 ExpM1;
            "The natural logarithm." ln Ln;
            "The logarithm to base 2." log2 Log2;
            "The logarithm to base 10." log10 Log10;
            "`ln(1 + x)`, accurate near 0." ln_1p Ln1p;
            "The sine." sin Sin;
            "The cosine." cos Cos;
            "The tangent." tan Tan;
            "The inverse sine." asin Asin;
            "The inverse cosine." acos Acos;
            "The inverse tangent." atan Atan;
            "The hyperbolic sine." sinh Sinh;
            "The hyperbolic cosine." cosh Cosh;
            "The hyperbolic tangent." tanh Tanh;
            "The inverse hyperbolic sine." asinh Asinh;
            "The inverse hyperbolic cosine." acosh Acosh;
            "The inverse hyperbolic tangent." atanh Atanh;
            "The logistic function, `1 / (1 + e^-x)`." sigmoid Sigmoid;
            "`ln(1 + e^x)`, without overflow." softplus Softplus;
            "The error function." erf Erf;
            "`1 - erf(x)`, accurate for large `x`." erfc Erfc;
            "The distribution function of the standard normal." normal_cdf NormalCdf;
            "The logarithm of `normal_cdf`, accurate far into both tails." ln_normal_cdf LnNormalCdf;
            "`ln |Γ(x)|`." ln_gamma LnGamma;
        }
    };
}

/// Calls `$emit! { "doc" method Op; ... }` with the functions of two arguments that are not operators.
macro_rules! binary_functions {
    ($emit:ident) => {
        $emit! {
            "`self` to the power `other`." powf Pow;
            "`sqrt(self² + other²)`, without overflow. Its slopes at the origin are 0." hypot Hypot;
            "The angle of the point (`other`, `self`)." atan2 Atan2;
            "`ln(e^self + e^other)`, without overflow." logaddexp LogAddExp;
            "The magnitude of `self` with the sign of `other`." copysign Copysign;
            "The mean of the two, without overflow." midpoint Midpoint;
            "The quotient of Euclidean division." div_euclid DivEuclid;
            "The least non-negative remainder." rem_euclid RemEuclid;
            "The product in which an exact zero wins over infinity and NaN. Rules multiply seeds with it."
                strong_mul StrongMul;
            "A mask for [`select`](crate::select): 1 where `self < other`, and 0 elsewhere." less Less;
            "A mask: 1 where `self <= other`, and 0 elsewhere." less_equal LessEqual;
            "A mask: 1 where `self == other`, and 0 elsewhere." equal Equal;
            "A mask: 1 where `self != other`, and 0 elsewhere." not_equal NotEqual;
        }
    };
}

pub(crate) use {binary_functions, unary_functions};
