//! Sums of duals whose lanes outgrow the registers, so that a copy costs as much as the arithmetic.

use dualtape_core::Number;
use dualtape_core::kernels::vectorized;

use crate::dual::{Dual, is_seeded};

impl<S: Number, const N: usize> Dual<S, N> {
    pub(crate) const IS_WIDE: bool = S::PLAIN && N >= 12;

    /// A constant's lanes are zero, so it needs no case of its own.
    #[inline(always)]
    pub(crate) fn add_in_place(&mut self, term: &Self) {
        for lane in 0..N {
            self.tangents[lane] += term.tangents[lane];
        }
        self.value += term.value;
        self.tag |= term.tag;
    }

    /// The dot product in the processor's widest vectors, redone with exact zeros only if a NaN comes out.
    #[inline(always)]
    pub(crate) fn wide_dot<A: Copy + Into<Self>>(a: &[Self], b: &[A]) -> Self {
        vectorized(
            #[inline(always)]
            || {
                let sum = Self::hasty_dot(a, b);
                let mut is_sound = !a.is_empty();
                for lane in 0..N {
                    is_sound &= !sum.tangents[lane].is_nan();
                }
                if is_sound { sum } else { Self::careful_dot(a, b) }
            },
        )
    }

    #[inline(always)]
    fn hasty_dot<A: Copy + Into<Self>>(a: &[Self], b: &[A]) -> Self {
        let mut sum = Self::lift(-S::zero());
        for (a, &b) in a.iter().zip(b) {
            let b: Self = b.into();
            sum.value += a.value * b.value;
            sum.tag |= a.tag | b.tag;
            for lane in 0..N {
                sum.tangents[lane] += a.tangents[lane] * b.value;
            }
            if is_seeded(b.tag) {
                for lane in 0..N {
                    sum.tangents[lane] += b.tangents[lane] * a.value;
                }
            }
        }
        sum
    }

    #[cold]
    #[inline(never)]
    fn careful_dot<A: Copy + Into<Self>>(a: &[Self], b: &[A]) -> Self {
        a.iter().zip(b).map(|(&a, &b)| a * b.into()).sum()
    }
}
