//! The vector forms of the table's costly functions, for tensors and for compiled code.
//!
//! Each is compiled once, here, for each width and instruction set. No other crate builds them again.
#![cfg_attr(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64")), allow(unused))]

use crate::math::vector::{Format, circular, exponential, logarithm, power, special};
use crate::table::{self, Binary, Function, Unary, UnaryOp};
use crate::{Float, precompiled};

/// The most lanes of any vector.
const MOST_LANES: usize = 16;

/// What a vector form does in one lane.
trait Lane {
    const FUNCTION: Function;
    /// Whether a NaN may stand for arguments that it leaves to the scalar function.
    const MAY_DECLINE: bool;

    fn value<F: Float + Format>(a: F, b: F) -> F;
}

/// Each row is `Name = id, whether it may decline, value;` in terms of the arguments `a` and `b`.
macro_rules! forms {
    (|$a:ident, $b:ident| $($Name:ident = $Arity:ident::$Op:ident $(($n:literal))?, $declines:literal, $value:expr;)*) => {
        $(
            struct $Name;

            impl Lane for $Name {
                const FUNCTION: Function = Function::$Arity($Arity::$Op $(($n))?);
                const MAY_DECLINE: bool = $declines;

                #[inline(always)]
                #[allow(unused_variables)]
                fn value<F: Float + Format>($a: F, $b: F) -> F { $value }
            }
        )*

        /// Whether the function has a vector form, which may differ from the scalar one in the last bits.
        pub fn has_vector_form(function: Function) -> bool {
            matches!(function, $($Name::FUNCTION)|*)
        }

        fn find<F: Float + Format>(function: Function, vector_bytes: usize) -> Option<Code<F>> {
            match function {
                $($Name::FUNCTION => code::<F, $Name>(vector_bytes),)*
                _ => None,
            }
        }
    };
}

forms! { |a, b|
    Exp = Unary::Exp, false, exponential::exp(a);
    ExpM1 = Unary::ExpM1, false, exponential::exp_m1(a);
    Tanh = Unary::Tanh, false, exponential::tanh(a);
    TanhSlope = Binary::TanhSlope, false, exponential::tanh_slope(a, b);
    Sigmoid = Unary::Sigmoid, false, exponential::sigmoid(a);
    SigmoidSlope = Binary::SigmoidSlope, false, exponential::sigmoid_slope(a, b);
    Softplus = Unary::Softplus, false, exponential::softplus(a);
    LogAddExp = Binary::LogAddExp, false, exponential::logaddexp(a, b);
    Share = Binary::Share, false, exponential::share(a, b);

    Ln = Unary::Ln, false, logarithm::ln(a);
    Ln1p = Unary::Ln1p, false, logarithm::ln_1p(a);

    Pow = Binary::Pow, true, power::powf(a, b);
    Lowered = Unary::Lowered, true, power::lowered(a);
    LostParity = Unary::LostParity, false, table::LostParity.of(a);

    Sin = Unary::Sin, true, circular::sin(a);
    Cos = Unary::Cos, true, circular::cos(a);
    Tan = Unary::Tan, true, circular::tan(a);
    Asin = Unary::Asin, false, circular::asin(a);
    Acos = Unary::Acos, false, circular::acos(a);
    Atan = Unary::Atan, true, circular::atan(a);
    Atan2 = Binary::Atan2, true, circular::atan2(a, b);
    Hypot = Binary::Hypot, true, circular::hypot(a, b);
    Direction = Binary::Direction, true, circular::direction(a, b);

    Erf = Unary::Erf, false, special::erf(a);
    LnGamma = Unary::LnGamma, true, special::ln_gamma(a);
    Digamma = Unary::Polygamma(0), true, special::digamma(a);
    Trigamma = Unary::Polygamma(1), true, special::trigamma(a);
}

/// [`whole_vectors`] for one function and instruction set, in the calling convention of machine code.
#[cfg(target_arch = "x86_64")]
type Code<F> = unsafe extern "sysv64" fn(usize, *const F, *const F, *mut F);
#[cfg(not(target_arch = "x86_64"))]
type Code<F> = unsafe extern "C" fn(usize, *const F, *const F, *mut F);

/// A function in vector instructions that this processor has.
#[derive(Clone, Copy)]
pub struct VectorForm<F> {
    code: Code<F>,
    lanes: usize,
}

impl<F: Float> VectorForm<F> {
    /// The form for vectors of some bytes, if the function has one and the processor can run it.
    #[inline]
    pub fn new(function: Function, vector_bytes: usize) -> Option<Self> {
        let find = match const { size_of::<F>() == size_of::<f32>() } {
            true => precompiled!(@at f32, F, find, fn(Function, usize) -> Option<Code<F>>),
            false => precompiled!(@at f64, F, find, fn(Function, usize) -> Option<Code<F>>),
        };
        let code = is_supported(vector_bytes).then(|| find(function, vector_bytes))??;
        Some(Self { code, lanes: vector_bytes / size_of::<F>() })
    }

    /// The form for the widest vectors of this processor.
    pub(super) fn widest(function: Function) -> Option<Self> {
        Self::new(function, [64, 32, 16].into_iter().find(|&bytes| is_supported(bytes))?)
    }

    /// The address of its code, which takes a number of entries, the two operands and the place for the results.
    /// The entries must fill one or more whole vectors, and the results must not overlap the operands.
    pub fn address(self) -> usize {
        (self.code as *const ()).expose_provenance()
    }

    /// `out[i] = function(a[i], b[i])`. A function of one argument ignores `b`.
    pub(super) fn on_slices(self, a: &[F], b: &[F], out: &mut [F]) {
        let len = out.len();
        if let Some(last) = len.checked_sub(self.lanes) {
            let rest = len & (self.lanes - 1);
            self.on_vectors(a, b, &mut out[..len - rest]);
            if rest > 0 {
                self.on_vectors(&a[last..], &b[last..], &mut out[last..]);
            }
            return;
        }
        // No form declines a 1.
        let [mut left, mut right, mut results] = [[F::one(); MOST_LANES]; 3];
        left[..len].copy_from_slice(&a[..len]);
        right[..len].copy_from_slice(&b[..len]);
        self.on_vectors(&left, &right, &mut results[..self.lanes]);
        out.copy_from_slice(&results[..len]);
    }

    #[inline(always)]
    fn on_vectors(self, a: &[F], b: &[F], out: &mut [F]) {
        let len = out.len();
        assert!(len > 0 && len & (self.lanes - 1) == 0 && len <= a.len() && len <= b.len());
        // SAFETY: `new` found that the processor has the instructions, and each slice has those whole vectors.
        unsafe { (self.code)(len, a.as_ptr(), b.as_ptr(), out.as_mut_ptr()) }
    }
}

/// Machine code calls this for each single vector, so it checks nothing.
///
/// # Safety
/// Each pointer has `len` entries, which fill one or more whole vectors. Those of `out` are no operand's.
#[inline(always)]
unsafe fn whole_vectors<F: Float + Format, L: Lane, const BYTES: usize>(
    len: usize,
    a: *const F,
    b: *const F,
    out: *mut F,
) {
    let lanes = BYTES / size_of::<F>();
    let mut is_finite = true;
    let mut start = 0;
    loop {
        // Results that go to a local first cannot alias the operands.
        let mut vector = [F::of(0.0); MOST_LANES];
        let results = &mut vector[..lanes];
        for (lane, result) in results.iter_mut().enumerate() {
            // SAFETY: a whole vector begins at `start`.
            *result = unsafe { L::value(*a.add(start + lane), *b.add(start + lane)) };
        }
        // SAFETY: likewise.
        unsafe { out.add(start).copy_from_nonoverlapping(results.as_ptr(), lanes) };
        // This is one comparison of vectors, where a test for NaN alone becomes shuffles.
        is_finite &= !L::MAY_DECLINE
            || results.iter().fold(true, |all, &entry| all & num_traits::Float::is_finite(entry));
        // This keeps the optimiser from unrolling the outer loop, or vectorising it in place of the inner one.
        std::hint::black_box(());
        start += lanes;
        if start == len {
            break;
        }
    }
    if !is_finite {
        // SAFETY: as the caller promises.
        unsafe { mend(len, a, b, out, &L::FUNCTION) };
    }
}

/// Replaces each NaN by the value of the scalar function.
///
/// # Safety
/// As for [`whole_vectors`].
#[cold]
#[inline(never)]
unsafe fn mend<F: Float>(len: usize, a: *const F, b: *const F, out: *mut F, function: &Function) {
    for index in 0..len {
        // SAFETY: as the caller promises.
        let (a, b, out) = unsafe { (*a.add(index), *b.add(index), &mut *out.add(index)) };
        if out.is_nan() {
            *out = scalar_value(*function, a, b);
        }
    }
}

/// Inlined, this would give each row of the table a loop of its own, which takes long to build.
#[inline(never)]
pub(super) fn scalar_value<F: Float>(function: Function, a: F, b: F) -> F {
    function.value(a, b)
}

/// After the calling convention, each row is `name: bytes of a vector, the features that it needs;`.
macro_rules! instruction_sets {
    ($convention:literal; $($name:ident: $bytes:literal, $detected:ident!($($feature:tt),*);)*) => {
        #[inline]
        fn is_supported(vector_bytes: usize) -> bool {
            match vector_bytes {
                $($bytes => $(std::arch::$detected!($feature))&&*,)*
                _ => false,
            }
        }

        #[inline(always)]
        fn code<F: Float + Format, L: Lane>(vector_bytes: usize) -> Option<Code<F>> {
            $(
                $(#[target_feature(enable = $feature)])*
                unsafe extern $convention fn $name<F: Float + Format, L: Lane>(len: usize, a: *const F, b: *const F, out: *mut F) {
                    // SAFETY: its callers promise the same.
                    unsafe { whole_vectors::<F, L, $bytes>(len, a, b, out) }
                }
            )*
            match vector_bytes {
                $($bytes => Some($name::<F, L>),)*
                _ => None,
            }
        }
    };
}

cfg_select! {
    target_arch = "x86_64" => {
        instruction_sets! { "sysv64";
            avx512: 64, is_x86_feature_detected!("avx512f", "avx512dq", "avx512vl");
            avx2: 32, is_x86_feature_detected!("avx2", "fma");
        }
    }
    target_arch = "x86" => {
        instruction_sets! { "C"; avx2: 32, is_x86_feature_detected!("avx2", "fma"); }
    }
    target_arch = "aarch64" => {
        instruction_sets! { "C"; neon: 16, is_aarch64_feature_detected!("neon"); }
    }
    _ => {
        instruction_sets! { "C"; }
    }
}

#[cfg(test)]
mod tests;
