//! A branch without the attribute that flips on every call, and a gradient at rest.

use std::cell::RefCell;

use dualtape::prelude::*;
use dualtape::{Compiled, SparseMatrix, Traced};
use races::alone;

use crate::Outcome;
use crate::workloads::draws;

fn losses<S: Scalar>(x: &[S]) -> impl Iterator<Item = S> {
    let loss = |r: S| if r.abs() < 0.3 { r * r * 0.5 } else { (r.abs() - 0.15) * 0.3 };
    x.windows(2).map(move |w| loss(w[1] - w[0] * w[0]))
}

fn huber<S: Scalar>(x: &[S]) -> S {
    losses(x).sum()
}

fn each_loss<S: Scalar>(x: &[S]) -> Vec<S> {
    losses(x).collect()
}

/// A compiled method beside the plain transform, at points of one length.
struct Method<'a> {
    name: &'a str,
    len: usize,
    closure: fn(&[Traced]) -> Vec<Traced>,
    compiled: &'a dyn Fn(&mut Compiled<'_>, &[f64]) -> Outcome,
    plain: &'a dyn Fn(&[f64]) -> Outcome,
}

impl Method<'_> {
    /// Its time over that of the plain transform.
    fn ratio(&self) -> Outcome<String> {
        let points = Vec::from_iter((1..=40).map(|seed| draws(self.len, seed)));
        let mut f = compile(self.closure, &points[0])?;
        let [mut plain, mut compiled] = [f64::INFINITY; 2];
        for _ in 0..8 {
            plain = plain.min(alone(1, || points.iter().try_for_each(|x| (self.plain)(x))).0);
            let (seconds, outcome) = alone(1, || points.iter().try_for_each(|x| (self.compiled)(&mut f, x)));
            outcome?;
            compiled = compiled.min(seconds);
        }
        Ok(format!("{:.2}", compiled / plain))
    }
}

pub fn flipping() -> Outcome {
    const LONG: usize = 50_000;
    const SHORT: usize = 300;
    let total: fn(&[Traced]) -> Vec<Traced> = |x| vec![huber(x)];
    let [first, second] = &[(); 2].map(|()| RefCell::new(vec![0.0; SHORT * SHORT]));
    let matrix = &RefCell::new(SparseMatrix::default());
    let [first, second] = [first, second]
        .map(|buffer| |len: usize| std::cell::RefMut::map(buffer.borrow_mut(), |it| &mut it[..len]));
    let methods = [
        Method {
            name: "grad_into",
            len: LONG,
            closure: total,
            compiled: &|f, x| f.grad_into(x, &mut first(LONG)).map(drop),
            plain: &|x| grad_into(huber, x, &mut first(LONG)).map(drop),
        },
        Method {
            name: "jvp_into",
            len: LONG,
            closure: total,
            compiled: &|f, x| f.jvp_into(x, x, &mut [0.0], &mut [0.0]),
            plain: &|x| jvp(huber, x, x).map(drop),
        },
        Method {
            name: "hvp_into",
            len: LONG,
            closure: total,
            compiled: &|f, x| f.hvp_into(x, x, &mut first(LONG), &mut second(LONG)).map(drop),
            plain: &|x| hvp(huber, x, x).map(drop),
        },
        Method {
            name: "jacobian_into",
            len: SHORT,
            closure: each_loss,
            compiled: &|f, x| f.jacobian_into(x, &mut first(SHORT - 1), &mut second((SHORT - 1) * SHORT)),
            plain: &|x| jacobian_into(each_loss, x, &mut first(SHORT - 1), &mut second((SHORT - 1) * SHORT)),
        },
        Method {
            name: "hessian_into",
            len: SHORT,
            closure: total,
            compiled: &|f, x| f.hessian_into(x, &mut first(SHORT), &mut second(SHORT * SHORT)).map(drop),
            plain: &|x| hessian(huber, x).map(drop),
        },
        Method {
            name: "sparse_jacobian_into",
            len: LONG / 10,
            closure: each_loss,
            compiled: &|f, x| f.sparse_jacobian_into(x, &mut first(x.len() - 1), &mut matrix.borrow_mut()),
            plain: &|x| sparse_jacobian(each_loss, x).map(drop),
        },
        Method {
            name: "sparse_hessian_into",
            len: LONG / 10,
            closure: total,
            compiled: &|f, x| {
                f.sparse_hessian_into(x, &mut first(x.len()), &mut matrix.borrow_mut()).map(drop)
            },
            plain: &|x| sparse_hessian(huber, x).map(drop),
        },
    ];
    let names = methods.each_ref().map(|method| format!("`{}`", method.name));
    let ratios = methods.iter().map(Method::ratio).collect::<Outcome<Vec<_>>>()?;
    println!("{}", races::table_head(&format!("Method | {}", names.join(" | "))));
    println!("| / plain transform | {} |", ratios.join(" | "));
    Ok(())
}

pub fn at_rest() -> Outcome {
    fn drag<S: Scalar>(v: &[S]) -> S {
        v.windows(2).map(|v| v[0] * (v[0] * v[0] + v[1] * v[1]).sqrt()).sum()
    }
    let [moving, resting] = [draws(50_000, 1), vec![0.0; 50_000]];
    let (mut f, mut gradient) = (compile(drag, &moving)?, resting.clone());
    let [moving, resting] = [moving, resting].map(|v| alone(200, || f.grad_into(&v, &mut gradient)).0);
    println!(
        "At rest, where a slope is infinite, a gradient takes {:.2} times as long as in motion.",
        resting / moving
    );
    Ok(())
}
