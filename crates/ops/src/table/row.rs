//! The format of a row.

use dualtape_core::{Error, Number, Tensor};
use ndarray::ArrayD;

use super::samples::Sample;

/// An expression in tensors, for every number type.
pub trait Function {
    /// Evaluates it.
    fn call<S: Number>(inputs: &[Tensor<S>]) -> Result<Tensor<S>, Error>;
}

/// What a reader of the table keeps of a [`Function`], such as its instances at the types that it needs.
pub trait Erased {
    /// From the function.
    fn of<F: Function>() -> Self;
}

/// One entry of the reference page, and the cases that test it.
pub struct Row<E> {
    /// How it is called, in Markdown.
    pub call: &'static str,
    /// What it computes, and anything to know of its derivative, in Markdown.
    pub meaning: &'static str,
    /// Uses of it.
    pub cases: Vec<Case<E>>,
}

/// An expression, and points around which it is smooth.
pub struct Case<E> {
    /// The expression as it is written.
    pub source: &'static str,
    /// The expression.
    pub function: E,
    /// The inputs at each point.
    pub points: Vec<Vec<ArrayD<f64>>>,
}

pub(super) fn row<E>(call: &'static str, meaning: &'static str, cases: impl Into<Vec<Case<E>>>) -> Row<E> {
    Row { call, meaning, cases: cases.into() }
}

pub(super) fn point(samples: impl IntoIterator<Item = Sample>) -> Vec<ArrayD<f64>> {
    samples.into_iter().enumerate().map(|(input, sample)| sample.values(input)).collect()
}

/// `case!(|x, y| x * y; [any(&[2]), any(&[])], ...)`: an expression, then one list of samples for each point.
///
/// The arguments are `&Tensor<S>`. The expression gives a tensor or a number, and may use `?` and `S`.
macro_rules! case {
    (|$($input:ident),+| $body:expr; $($point:expr),+ $(,)?) => {{
        use dualtape_core::{Error, IntoTensor, Number, Tensor};
        struct Expression;
        impl $crate::table::Function for Expression {
            fn call<S: Number>(inputs: &[Tensor<S>]) -> Result<Tensor<S>, Error> {
                let [$($input),+] = inputs else { panic!("a point has one sample for each argument") };
                IntoTensor::<S>::into_tensor($body)
            }
        }
        $crate::table::Case {
            source: stringify!($body),
            function: $crate::table::Erased::of::<Expression>(),
            points: vec![$($crate::table::row::point($point)),+],
        }
    }};
}

pub(super) use case;
