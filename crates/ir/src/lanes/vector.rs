//! The vector instructions of the accumulator machine, for both float types.

use bytemuck::Pod;
use pulp::Simd;

/// `f32` or `f64`, with the arithmetic of its vectors.
#[allow(missing_docs)]
pub trait Lane: Pod {
    type Vector<S: Simd>: Pod;
    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    fn root<S: Simd>(simd: S, a: Self::Vector<S>) -> Self::Vector<S>;
    fn negated<S: Simd>(simd: S, a: Self::Vector<S>) -> Self::Vector<S>;
    fn lane_sum<S: Simd>(simd: S, a: Self::Vector<S>) -> Self;
    fn interleaved<S: Simd>(simd: S, columns: [Self::Vector<S>; 4]) -> [Self::Vector<S>; 4];
    fn deinterleaved<S: Simd>(simd: S, rows: [Self::Vector<S>; 4]) -> [Self::Vector<S>; 4];
    fn plus<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn minus<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn times<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn over<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn masked<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
}

macro_rules! lane {
    ($float:ty, $vector:ident, $splat:ident, $sum:ident, [$($one:ident $unary:ident),*], [$($two:ident $binary:ident),*],
     [$($four:ident $shuffle:ident),*]) => {
        impl Lane for $float {
            type Vector<S: Simd> = S::$vector;
            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$vector {
                simd.$splat(value)
            }
            #[inline(always)]
            fn lane_sum<S: Simd>(simd: S, a: S::$vector) -> Self {
                simd.$sum(a)
            }
            $(#[inline(always)]
            fn $one<S: Simd>(simd: S, a: S::$vector) -> S::$vector {
                simd.$unary(a)
            })*
            $(#[inline(always)]
            fn $two<S: Simd>(simd: S, a: S::$vector, b: S::$vector) -> S::$vector {
                simd.$binary(a, b)
            })*
            $(#[inline(always)]
            fn $four<S: Simd>(simd: S, vectors: [S::$vector; 4]) -> [S::$vector; 4] {
                simd.$shuffle(vectors)
            })*
        }
    };
}

lane!(f32, f32s, splat_f32s, reduce_sum_f32s, [root sqrt_f32s, negated neg_f32s],
    [plus add_f32s, minus sub_f32s, times mul_f32s, over div_f32s, masked and_f32s],
    [interleaved interleave_shfl_f32s, deinterleaved deinterleave_shfl_f32s]);
lane!(f64, f64s, splat_f64s, reduce_sum_f64s, [root sqrt_f64s, negated neg_f64s],
    [plus add_f64s, minus sub_f64s, times mul_f64s, over div_f64s, masked and_f64s],
    [interleaved interleave_shfl_f64s, deinterleaved deinterleave_shfl_f64s]);
