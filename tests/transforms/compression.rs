//! Dense Jacobians whose seeds are summed, beside stacked onehot seeds.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use dualtape::prelude::*;
use dualtape::{Cotangents, Error, Point, Primitive, Shape, Structure, Tangents, Var};
use dualtape_workspace::problems::{ripple, sample_losses, weight_count};
use dualtape_workspace::{assert_close, assert_close_or_nan, brusselator, seeds};
use fastrand::Rng;
use ndarray::{Array1, Array2, ArrayD, s};

type Outcome = Result<(), Error>;

fn table(shape: &[usize], phase: f64) -> ArrayD<f64> {
    ArrayD::from_shape_vec(shape, ripple(shape.iter().product(), phase)).unwrap()
}

/// The identity, which counts the seeds that pass through it.
#[derive(Clone)]
struct Turnstile(Arc<AtomicUsize>);

impl Turnstile {
    fn new() -> Self {
        Self(Arc::default())
    }

    fn pass<S: Scalar>(&self, x: Tensor<S>) -> Tensor<S> {
        self.apply([x]).unwrap()
    }

    fn seeds(&self) -> usize {
        self.0.swap(0, Ordering::Relaxed)
    }
}

impl Primitive for Turnstile {
    fn name(&self) -> &str {
        "turnstile"
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        Ok(inputs[0].into())
    }

    fn primal(&self, inputs: &mut [Tensor<f64>], _: &[usize]) -> Result<Tensor<f64>, Error> {
        Ok(inputs[0].clone())
    }

    fn jvp<S: Number<Float = f64>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        self.0.fetch_add(tangents.seeds(), Ordering::Relaxed);
        tangents.get_or_zeros(0, at)
    }

    fn vjp<S: Number<Float = f64>>(
        &self,
        _: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Outcome {
        self.0.fetch_add(inputs.seeds(), Ordering::Relaxed);
        inputs.add(0, cotangent)
    }

    fn structure(&self, _: &[&[usize]]) -> Structure {
        Structure::Elementwise
    }
}

/// Compares `jacobian` with all the onehot seeds, in the direction that it would take them. Returns its seeds.
#[track_caller]
fn check(f: impl Fn(&Tensor<Var>) -> Tensor<Var>, x: &ArrayD<f64>) -> Result<usize, Error> {
    let (turnstile, linear) = (Turnstile::new(), linearize(&f, x)?);
    let (value, got) = value_and_jacobian(|x| turnstile.pass(f(x)), x)?;
    let (rows, columns, seeds) = (value.len(), x.len(), turnstile.seeds());
    let due = match columns < rows {
        true => linear
            .jvp_stacked(&basis(x.shape()).stacked()?)?
            .to_shape((columns, rows))
            .unwrap()
            .t()
            .to_owned(),
        false => linear
            .vjp_stacked(&basis(value.shape()).stacked()?)?
            .to_shape((rows, columns))
            .unwrap()
            .to_owned(),
    };
    assert_close_or_nan(&got, &due, 1e-10);
    let mut dirty = vec![f64::NAN; got.len()];
    jacobian_into(&f, x, &mut vec![0.0; rows], &mut dirty)?;
    assert_close_or_nan(&dirty, &due, 1e-10);
    Ok(seeds)
}

#[test]
fn a_stencil_takes_a_few_seeds() -> Outcome {
    let (grid, turnstile) = (brusselator::point(16), Turnstile::new());
    let j = jacobian(|x| turnstile.pass(brusselator::with_tensors(x)), &grid)?;
    let (x, j) = (grid.as_slice().unwrap(), j.to_shape((512, 512)).unwrap());
    let nonzeros: Vec<_> = j.indexed_iter().filter(|(_, entry)| **entry != 0.0).collect();
    nonzeros
        .iter()
        .for_each(|&((row, col), got)| assert_close([got], &[brusselator::entry(x, row, col)], 1e-12));
    assert_eq!(nonzeros.len(), 6 * 512);
    assert!(turnstile.seeds() <= 24);
    Ok(())
}

#[test]
fn a_hessian_of_neighbours_is_its_formula() -> Outcome {
    let x = Array1::from(ripple(600, 0.0));
    let h = hessian(|x| (x.slice(s![1..]) * x.slice(s![..599]).powi(2)).sum(), &x)?;
    let due = |(i, j): (usize, usize)| match i.abs_diff(j) {
        0 => x.get(i + 1).map_or(0.0, |next| 2.0 * next),
        1 => 2.0 * x[i.min(j)],
        _ => 0.0,
    };
    assert_close(&h, &Array2::from_shape_fn((600, 600), due), 1e-13);
    Ok(())
}

#[test]
fn per_sample_gradients_take_one_seed() -> Outcome {
    let (widths, turnstile) = ([5, 7, 3], Turnstile::new());
    let weights = Array1::from(ripple(weight_count(&widths), 0.0));
    let (inputs, labels) = (table(&[64, 5], 1.0), table(&[64, 3], 2.0));
    let all = [&inputs, &labels].map(Tensor::constant);
    let j = jacobian(|w| turnstile.pass(sample_losses(w, &widths, &all[0], &all[1])), &weights)?;
    assert_eq!(turnstile.seeds(), 1);
    for sample in 0..64 {
        let one = all.each_ref().map(|table| table.slice(s![sample..=sample, ..]));
        let due = grad(|w| sample_losses(w, &widths, &one[0], &one[1]).sum(), &weights)?;
        assert_close(j.index_axis(ndarray::Axis(0), sample), &due, 1e-12);
    }
    Ok(())
}

#[test]
fn samples_may_lie_along_any_axis_and_share_computed_tensors() -> Outcome {
    let (w, data, steps) = (table(&[8, 12], 0.0), table(&[40, 8], 1.0), table(&[40, 3, 8], 2.0));
    let of = |data: &ArrayD<f64>| Tensor::<Var>::constant(data);
    let words: Vec<usize> = (0..40).map(|sample| sample * sample % 8).collect();
    let deep = |signal: Tensor<Var>| (0..12).fold(signal, |signal, _| signal.sin() * 1.1);
    type Model<'a> = &'a dyn Fn(&Tensor<Var>) -> Tensor<Var>;
    let models: [(Model, usize); 7] = [
        (&|w| deep(w.t().matmul(of(&data).t())).sum_axis(0), 1),
        (&|w| deep(of(&steps).matmul(w)).reshape(&[120, 12]).tanh().reshape(&[40, 36]).sum_axis(1), 1),
        (&|w| deep(w.gather(0, &words) * w.slice(s![2, ..])).logsumexp_axis(1), 1),
        (&|w| deep(of(&data).matmul(w / w.norm()) * w.at(&[1, 1])).sum_axis(1), 1),
        (&|w| deep(of(&data).matmul(w).tanh().matmul(w.t())).slice(s![.., 1..3]), 2),
        // The samples meet, so each needs its own seed.
        (&|w| deep(of(&data).matmul(w)).sum_axis(1).softmax(0), 40),
        (&|w| deep(of(&data).matmul(w)).cumsum(0).sum_axis(1), 40),
    ];
    for (index, (model, seeds)) in models.into_iter().enumerate() {
        assert_eq!(check(model, &w)?, seeds, "model {index}");
    }
    Ok(())
}

/// Steps on a table of `[rows, 6]` that keep its rows apart, couple neighbours, or couple them all.
fn program(seed: u64, x: &Tensor<Var>) -> Tensor<Var> {
    let (mut random, rows) = (Rng::with_seed(seed), x.shape()[0] - 6);
    let shared = x.slice(s![rows.., ..]);
    let mut tables = vec![x.slice(s![..rows, ..])];
    for _ in 0..random.usize(4..12) {
        let (a, b) = (&tables[tables.len() - 1], &tables[random.usize(..tables.len())]);
        let next = match random.u32(..15) {
            0 => a * b,
            1 => a.sin() + b,
            2 => a.abs().sqrt() * b,
            3 => a.roll(0, 1) * 0.5 + b,
            4 => a.flip(1) / (b * b + 1.0),
            5 => a.softmax(1) * b,
            6 => a.matmul(&shared) * 0.3,
            7 => shared.tanh().matmul(a.t()).t(),
            8 => a * shared.slice(s![random.usize(..6), ..]),
            9 => a.cumsum(1) * 0.4,
            10 => a.maximum(0.0) + b.sum_axis(1).reshape(&[rows, 1]) * 0.2,
            11 => a.padded(&[(1, 0), (0, 0)], 0.5).slice(s![..rows, ..]) * b,
            12 if seed.is_multiple_of(4) => a + b.sum_axis(0) * 0.01,
            13 => a * shared.at(&[0, 0]),
            _ => a.tanh(),
        };
        tables.push(next);
    }
    let last = tables.pop().unwrap();
    if random.bool() { last.sum_axis(1) } else { last }
}

#[test]
fn random_programs_agree_with_onehot_seeds() -> Outcome {
    let (mut compressed, count) = (0, seeds(24).count());
    for seed in seeds(24) {
        let mut x = table(&[70, 6], seed as f64);
        if seed.is_multiple_of(3) {
            x[[seed as usize % 70, 2]] = [0.0, f64::INFINITY, f64::NAN][seed as usize / 3 % 3];
        }
        compressed += usize::from(check(|x| program(seed, x), &x)? < 64);
    }
    assert!(count < 24 || 4 * compressed > count, "{compressed} of {count} were compressed");
    Ok(())
}
