//! Mistakes that must not compile. The compiler's message for each line contains the text of its comment.

use dualtape::ndarray::array;
use dualtape::prelude::*;

fn plain(x: &[f64]) -> f64 {
    x[0]
}

#[rustfmt::skip]
fn main() {
    || grad(|x| x[0], &[1, 2]); // write floats with a decimal point
    || derivative(|x| x, 3); // write floats with a decimal point
    || grad(|x| x[0][0], &vec![vec![1.0]]); // a matrix is an ndarray
    || grad(|(a, _)| *a, &(1.0_f64, 2.0_f32)); // one float width
    || grad(plain, &[1.0]); // fn f<S: Scalar>(x: &[S]) -> S
    || grad(|x: &[f64]| x[0], &[1.0]); // expected closure signature `for<'a> fn(&'a [Var<
    || grad(|x| x[0].value(), &[1.0]); // without `.value()`
    || grad(|_| 1.0, &[1.0]); // a constant becomes a number with `.into()`
    || jacobian(|x| (x[0], x[0]), &[1.0]); // as an array `[a, b]`
    || jacobian(|x| x.iter().copied(), &[1.0]); // `.collect::<Vec<_>>()`
    || grad(|x| Ok::<_, String>(x[0]), &[1.0]); // `Error::user`
    || grad(|x| x[0] * 2, &[1.0_f64]); // write floats with a decimal point
    || grad(|x| if x[0] > 0 { x[0] } else { -x[0] }, &[1.0_f64]); // write floats with a decimal point
    || grad(|x| x[0].powf(2), &[1.0_f64]); // write floats with a decimal point
    || grad(|x| (x * 2).sum(), &array![1.0_f64]); // `2.0`
    || grad(|x| derivative(|y| x[0] * y, x[0]), &[1.0_f64]); // `Dual::lift`
}
