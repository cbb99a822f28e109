//! Gradients and Jacobians of scalar code beside the plain function, and how they scale.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use dualtape::prelude::*;
use dualtape_workspace::workloads::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

fn pool(threads: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(threads).build().expect("threads start")
}

/// Times a function and its Jacobian. It is a macro since each needs the function at another type.
macro_rules! compare {
    ($criterion:ident, $name:literal, $x:expr, $function:expr) => {{
        let (x, mut group) = ($x, $criterion.benchmark_group($name));
        let x: &[f64] = &x;
        group.bench_function("plain", |bencher| bencher.iter(|| call($function, black_box(x))));
        group.bench_function("derivative", |bencher| bencher.iter(|| jacobian($function, black_box(x))));
        group.finish();
    }};
}

fn call<R>(function: impl Fn(&[f64]) -> R, x: &[f64]) -> R {
    function(x)
}

fn workloads(criterion: &mut Criterion) {
    let samples = samples(10_000);
    // The global pool has this one thread.
    ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().expect("it is the first");
    compare!(criterion, "rosenbrock 10", spread(10, -1.0, 2.0), rosenbrock);
    compare!(criterion, "rosenbrock 10000", spread(10_000, -1.0, 2.0), rosenbrock);
    compare!(criterion, "lennard-jones 13", lattice::<3>(13), lennard_jones);
    compare!(criterion, "lennard-jones 64", lattice::<3>(64), lennard_jones);
    compare!(criterion, "projection", CAMERA, projection);
    compare!(criterion, "chandrasekhar 128", spread(128, 1.0, 1.5), chandrasekhar);
    compare!(criterion, "forces 160", lattice::<2>(80), forces);
    compare!(criterion, "curve fit", PEAKS, |b| curve_fit(b, &samples));
}

/// Steps of a nonlinear diffusion on a ring, enough of them that every output depends on every input.
fn diffusion<S: Scalar>(x: &[S]) -> Vec<S> {
    let n = x.len();
    let step =
        |u: Vec<S>, _| (0..n).map(|i| u[i] + 0.2 * (u[(i + 1) % n] * u[(i + n - 1) % n] - u[i])).collect();
    (0..n / 2).fold(x.to_vec(), step)
}

fn threads(criterion: &mut Criterion) {
    let x = spread(1000, 0.99, 1.0);
    for (threads, pool) in [1, 2].map(|threads| (threads, pool(threads))) {
        criterion.bench_function(&format!("threads/diffusion 1000/{threads}"), |bencher| {
            bencher.iter(|| pool.install(|| jacobian(diffusion, &x)));
        });
    }
}

fn chains(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("chain");
    for length in [12_500_000, 25_000_000, 50_000_000] {
        group.throughput(Throughput::Elements(length)).bench_function(
            BenchmarkId::from_parameter(length),
            |bencher| {
                bencher
                    .iter(|| grad(|x| (0..length).fold(x[0], |product, _| product * x[1]), &[1.0_f64, 1.0]));
            },
        );
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10);
    targets = workloads, threads, chains
}
criterion_main!(benches);
