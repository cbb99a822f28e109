//! The chain rule on lanes of plain floats.
//!
//! A finite non-zero slope cannot meet an exact zero badly, so one test serves all the lanes. The rare
//! case is out of line, which keeps users' closures small enough to inline.

use super::plain::is_regular;
use crate::Float;
use crate::kernels::masked_product;
use crate::table::Slope;

/// Up to this many lanes are tested one by one, which needs no call and folds away for onehot seeds.
const FEW: usize = 2;

#[inline(always)]
fn factor<F: Float>(slope: Slope<F>) -> F {
    match slope {
        Slope::Zero => F::zero(),
        Slope::One => F::one(),
        Slope::MinusOne => -F::one(),
        Slope::Of(factor) => factor,
    }
}

#[inline(always)]
pub(super) fn scale<F: Float, const N: usize>(slope: Slope<F>, lanes: &[F; N]) -> [F; N] {
    let (factor, mut lanes) = (factor(slope), *lanes);
    if N <= FEW {
        for lane in &mut lanes {
            *lane = slope.times(*lane);
        }
        return lanes;
    }
    if !is_regular(factor) {
        let copy = lanes;
        let scaled = scale_carefully(factor, &copy);
        lanes.copy_from_slice(&scaled);
        return lanes;
    }
    for lane in &mut lanes {
        *lane *= factor;
    }
    lanes
}

#[inline(always)]
pub(super) fn mix<F: Float, const N: usize>(slopes: [Slope<F>; 2], lanes: [&[F; N]; 2]) -> [F; N] {
    let (left, right, mut sums, terms) = (factor(slopes[0]), factor(slopes[1]), *lanes[0], *lanes[1]);
    if N <= FEW {
        for lane in 0..N {
            sums[lane] = slopes[0].times(sums[lane]) + slopes[1].times(terms[lane]);
        }
        return sums;
    }
    if !is_regular(left * right) {
        let copies = [sums, terms];
        let mixed = mix_carefully(left, right, &copies);
        sums.copy_from_slice(&mixed);
        return sums;
    }
    for lane in 0..N {
        sums[lane] = left * sums[lane] + right * terms[lane];
    }
    sums
}

#[cold]
#[inline(never)]
fn scale_carefully<F: Float, const N: usize>(factor: F, lanes: &[F; N]) -> [F; N] {
    lanes.map(|lane| masked_product(factor, lane))
}

#[cold]
#[inline(never)]
fn mix_carefully<F: Float, const N: usize>(left: F, right: F, lanes: &[[F; N]; 2]) -> [F; N] {
    std::array::from_fn(|lane| masked_product(left, lanes[0][lane]) + masked_product(right, lanes[1][lane]))
}
