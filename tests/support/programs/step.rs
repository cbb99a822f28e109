//! The steps of a random program: how each is drawn, and how it runs.

use dualtape::dot;
use dualtape::prelude::*;
use fastrand::Rng;
use ndarray::{Array2, s};

use super::Values;
use crate::elementary::{on_scalars, on_tensors};

/// How far arguments stay from kinks, poles and the edges of domains.
const MARGIN: f64 = 0.05;

#[rustfmt::skip]
const UNARY: &[&str] = &[
    "neg", "abs", "floor", "fract", "recip", "sqrt", "cbrt", "exp", "exp2", "exp_m1", "ln", "log2", "log10",
    "ln_1p", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
    "sigmoid", "softplus", "erf", "erfc", "normal_cdf", "ln_gamma", "digamma", "powi 0", "powi 2", "powi 3",
    "powi -2", "powf 2", "powf 1.5",
];
#[rustfmt::skip]
const BINARY: &[&str] = &[
    "add", "add", "sub", "sub", "mul", "mul", "mul", "mul", "div", "div", "powf", "hypot", "atan2", "logaddexp",
    "max", "min", "rem", "copysign", "midpoint",
];
#[rustfmt::skip]
const ARRANGE: &[&str] = &[
    "t", "reshape", "flip", "roll", "gather", "slice", "padded", "reflect", "tril", "diag", "sum_axis",
    "cumsum", "cumprod", "softmax", "cholesky",
];
const COMBINE: &[&str] = &["matmul", "concatenate", "solve", "scatter_add"];
const REDUCE: &[&str] = &["sum", "weighted", "corner", "mean", "prod", "norm", "logsumexp", "trace", "det"];

/// Operands are places among the earlier scalars, or the earlier tensors, which are all matrices.
#[derive(Clone, Debug)]
pub(super) enum Step {
    Constant(f64),
    Scalar(&'static str, Vec<usize>),
    /// `if a > b { c } else { d }`.
    Branch([usize; 4]),
    /// `select(a > b, sqrt(a - b), c)`, whose first arm is NaN when it is not chosen.
    Select([usize; 3]),
    MulAdd([usize; 3]),
    Sum(Vec<usize>),
    Dot(Vec<usize>, Vec<usize>),
    Pack([usize; 2], Vec<usize>),
    ConstantTensor(Array2<f64>),
    Tensor(&'static str, Vec<usize>),
    /// A function of each entry and one scalar, by broadcasting or else by `map`.
    WithScalar {
        name: &'static str,
        tensor: usize,
        scalar: usize,
        mapped: bool,
    },
    Map(&'static str, usize),
    /// A tensor, and a scalar to fill with.
    Arrange(&'static str, usize, usize),
    Combine(&'static str, usize, usize),
    Reduce(&'static str, usize),
}

/// A place below `len`, more often a late one, so that programs are deep.
pub(super) fn recent(rng: &mut Rng, len: usize) -> usize {
    if rng.bool() { rng.usize(..len) } else { rng.usize(len.saturating_sub(3)..len) }
}

/// Whether a function is smooth within the margin of its arguments.
fn is_smooth(name: &str, arguments: &[f64]) -> bool {
    let (a, b) = (arguments[0], arguments[arguments.len() - 1]);
    let clear = |gap: f64| gap.abs() > MARGIN;
    match name {
        "abs" | "recip" | "cbrt" | "powi -2" | "div" => clear(b),
        "sqrt" | "ln" | "log2" | "log10" | "ln_gamma" | "digamma" | "powf" | "powf 1.5" => a > MARGIN,
        "ln_1p" => a + 1.0 > MARGIN,
        "acosh" => a - 1.0 > MARGIN,
        "asin" | "acos" | "atanh" => 1.0 - a.abs() > MARGIN,
        "tan" => clear(a.cos()),
        "floor" | "fract" => clear(a - a.round()),
        "rem" => clear(b) && clear(a / b - (a / b).round()),
        "hypot" => clear(a.hypot(b)),
        "atan2" => clear(a) || b > MARGIN,
        "max" | "min" => clear(a - b),
        "copysign" => clear(a) && clear(b),
        _ => true,
    }
}

pub(super) fn pick(rng: &mut Rng, names: &[&'static str]) -> &'static str {
    names[rng.usize(..names.len())]
}

impl Step {
    /// A random step, or `None` if it does not suit the values.
    pub(super) fn propose(rng: &mut Rng, values: &Values<f64>, with_tensors: bool) -> Option<Self> {
        if with_tensors && rng.bool() {
            Self::propose_tensor(rng, values)
        } else {
            Self::propose_scalar(rng, &values.scalars)
        }
    }

    fn propose_scalar(rng: &mut Rng, x: &[f64]) -> Option<Self> {
        let [a, b, c, d] = [(); 4].map(|()| recent(rng, x.len()));
        let apart = (x[a] - x[b]).abs() > MARGIN;
        let (len, kind) = (rng.usize(..9), rng.u8(..20));
        let mut list = || (0..len).map(|_| rng.usize(..x.len())).collect();
        match kind {
            0 => Some(Self::Sum(list())),
            1 => Some(Self::Dot(list(), list())),
            2 => Some(Self::Constant(f64::from(rng.i8(-4..5)) / 2.0)),
            3 | 4 => apart.then_some(Self::Branch([a, b, c, d])),
            5 => apart.then_some(Self::Select([a, b, c])),
            6 => Some(Self::MulAdd([a, b, c])),
            7..12 => Some(pick(rng, UNARY))
                .filter(|name| is_smooth(name, &[x[a]]))
                .map(|name| Self::Scalar(name, vec![a])),
            _ => Some(pick(rng, BINARY))
                .filter(|name| is_smooth(name, &[x[a], x[b]]))
                .map(|name| Self::Scalar(name, vec![a, b])),
        }
    }

    fn propose_tensor(rng: &mut Rng, values: &Values<f64>) -> Option<Self> {
        let Values { scalars, tensors } = values;
        let shape = [rng.usize(1..4), rng.usize(1..4)];
        if tensors.is_empty() || rng.u8(..8) == 0 {
            return Some(match rng.u8(..4) {
                0 => Self::ConstantTensor(Array2::from_shape_simple_fn(shape, || {
                    f64::from(rng.i8(-4..5)) / 2.0
                })),
                _ => {
                    Self::Pack(shape, (0..shape[0] * shape[1]).map(|_| rng.usize(..scalars.len())).collect())
                }
            });
        }
        let (a, b, scalar) =
            (recent(rng, tensors.len()), recent(rng, tensors.len()), recent(rng, scalars.len()));
        let (left, right) = (tensors[a].value(), tensors[b].value());
        let [(rows, columns), (other_rows, other_columns)] =
            [&left, &right].map(|m| (m.shape()[0], m.shape()[1]));
        let (unary, binary) = (pick(rng, UNARY), pick(rng, BINARY));
        match rng.u8(..12) {
            0..2 => {
                let step = if rng.bool() { Self::Map(unary, a) } else { Self::Tensor(unary, vec![a]) };
                left.iter().all(|&entry| is_smooth(unary, &[entry])).then_some(step)
            }
            2..4 => {
                let both = [rows.max(other_rows), columns.max(other_columns)];
                let mut pairs = left.broadcast(both)?.into_iter().zip(right.broadcast(both)?);
                pairs.all(|(&a, &b)| is_smooth(binary, &[a, b])).then(|| Self::Tensor(binary, vec![a, b]))
            }
            4 => {
                let step = Self::WithScalar { name: binary, tensor: a, scalar, mapped: rng.bool() };
                left.iter().all(|&entry| is_smooth(binary, &[entry, scalars[scalar]])).then_some(step)
            }
            5..8 => Some(Self::Arrange(pick(rng, ARRANGE), a, scalar)),
            8..10 => {
                let name = pick(rng, COMBINE);
                let fits = if name == "matmul" { columns == other_rows } else { rows == other_rows };
                fits.then_some(Self::Combine(name, a, b))
            }
            _ => {
                let name = pick(rng, REDUCE);
                let fits =
                    (name != "norm" || tensors[a].norm() > MARGIN) && (name != "det" || rows == columns);
                fits.then_some(Self::Reduce(name, a))
            }
        }
    }

    pub(super) fn run<S: Number>(&self, values: &mut Values<S>) {
        let Values { scalars: x, tensors: t } = values;
        let gather = |places: &[usize]| places.iter().map(|&place| x[place]).collect::<Vec<S>>();
        match *self {
            Self::Constant(value) => x.push(S::from_f64(value)),
            Self::Scalar(name, ref places) => x.push(on_scalars(name, &gather(places))),
            Self::Branch([a, b, c, d]) => x.push(if x[a] > x[b] { x[c] } else { x[d] }),
            Self::Select([a, b, c]) => x.push(select(x[a].greater(x[b]), (x[a] - x[b]).sqrt(), x[c])),
            Self::MulAdd([a, b, c]) => x.push(x[a].mul_add(x[b], x[c])),
            Self::Sum(ref places) => x.push(gather(places).into_iter().sum()),
            Self::Dot(ref left, ref right) => x.push(dot(&gather(left), &gather(right))),
            Self::Pack(shape, ref places) => t.push(Tensor::from_scalars(&shape, &gather(places))),
            Self::ConstantTensor(ref entries) => t.push(constant(entries)),
            Self::Tensor(name, ref places) => {
                t.push(on_tensors(name, &places.iter().map(|&place| t[place].clone()).collect::<Vec<_>>()));
            }
            Self::WithScalar { name, tensor, scalar, mapped } => t.push(match mapped {
                true => t[tensor].map(|entry| on_scalars(name, &[entry, x[scalar]])),
                false => on_tensors(name, &[t[tensor].clone(), Tensor::full(&[], x[scalar])]),
            }),
            Self::Map(name, a) => t.push(t[a].map(|entry| on_scalars(name, &[entry]))),
            Self::Arrange(name, a, fill) => t.push(arrange(name, &t[a], x[fill])),
            Self::Combine(name, a, b) => t.push(combine(name, &t[a], &t[b])),
            Self::Reduce(name, a) => x.push(reduce(name, &t[a])),
        }
    }
}

fn constant<S: Number>(entries: &Array2<f64>) -> Tensor<S> {
    Tensor::<S>::constant(Tensor::<S::Float>::constant(entries.mapv(S::Float::from_f64)))
}

/// `a aᵀ + I`.
fn positive_definite<S: Number>(a: &Tensor<S>) -> Tensor<S> {
    a.matmul(a.t()) + constant::<S>(&Array2::eye(a.shape()[0]))
}

/// A factorisation fails only on entries that are not finite.
fn or_nan<S: Number>(result: Result<Tensor<S>, dualtape::Error>, shape: &[usize]) -> Tensor<S> {
    result.unwrap_or_else(|_| Tensor::full(shape, S::from_f64(f64::NAN)))
}

fn arrange<S: Number>(name: &str, a: &Tensor<S>, fill: S) -> Tensor<S> {
    let (rows, columns) = (a.shape()[0], a.shape()[1]);
    match name {
        "t" => a.t(),
        "reshape" => a.reshape(&[columns, rows]),
        "flip" => a.flip(1),
        "roll" => a.roll(0, 1),
        "gather" => a.gather(1, &[columns - 1, 0, columns - 1]),
        "slice" => a.slice(s![..;2, ..;-1]),
        "padded" => a.padded(&[(0, 1), (1, -1)], fill),
        "reflect" => a.padded_mode(&[(0, 0), (1, 0)], PadMode::Reflect),
        "tril" => a.tril(0),
        "diag" => a.sum_axis(0).diag(),
        "sum_axis" => a.sum_axis(1).reshape(&[rows, 1]),
        "cumsum" => a.cumsum(0),
        "cumprod" => a.cumprod(1),
        "softmax" => a.softmax(1),
        "cholesky" => or_nan(positive_definite(a).cholesky(), &[rows, rows]),
        _ => unreachable!("{name}"),
    }
}

fn combine<S: Number>(name: &str, a: &Tensor<S>, b: &Tensor<S>) -> Tensor<S> {
    match name {
        "matmul" => a.matmul(b),
        "concatenate" => Tensor::concatenate(1, &[a, b]),
        "solve" => or_nan(positive_definite(a).solve(b), b.shape()),
        "scatter_add" => a.scatter_add(1, &vec![0; b.shape()[1]], b),
        _ => unreachable!("{name}"),
    }
}

fn reduce<S: Number>(name: &str, a: &Tensor<S>) -> S {
    match name {
        "sum" => a.sum(),
        "weighted" => a
            .to_scalars()
            .into_iter()
            .zip(2_u32..)
            .map(|(entry, place)| entry / S::from_f64(place.into()))
            .sum(),
        "corner" => a.at(&[a.shape()[0] - 1, 0]),
        "mean" => a.mean(),
        "prod" => a.prod(),
        "norm" => a.norm(),
        "logsumexp" => a.logsumexp(),
        "trace" => a.trace(),
        "det" => a.det(),
        _ => unreachable!("{name}"),
    }
}
