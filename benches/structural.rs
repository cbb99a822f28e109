//! `OneHot`, `diag` and `padded` on 32 MB outputs, beside a plain fill or copy of that size, on one thread.
//!
//! `cargo bench --bench structural -- --table` prints the ratios; without `--table`, Criterion runs.

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::Criterion;
use dualtape::{OneHot, PadMode, StructuralOps, Tensor, diag, matrix_diag, padded, padded_mode};
use ndarray::{Array1, Array2, Array3};

const SIDE: usize = 2000;
const ENTRIES: usize = SIDE * SIDE;

type Work<'a> = Box<dyn Fn() + 'a>;

fn work<'a, T>(make: impl Fn() -> T + 'a) -> Work<'a> {
    Box::new(move || drop(black_box(make())))
}

fn time(work: &Work<'_>) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn main() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    let labels = |depth: usize| Array1::from_shape_fn(ENTRIES / depth, |k| (k * 7919 % depth) as i64);
    let (of_1000, of_10) = (labels(1000), labels(10));
    let vector = Array1::linspace(1.0, 2.0, SIDE);
    let vectors = Array2::from_elem((ENTRIES / 100, 10), 1.5);
    let grid = Array2::from_elem((SIDE - 4, SIDE - 4), 1.5);
    let images = Array3::from_elem((ENTRIES / 1024, 28, 28), 1.5);
    let points = Array2::from_elem((ENTRIES / 4, 3), 1.5);
    let (line, sheet) = (Tensor::<f64>::constant(&vector), Tensor::<f64>::constant(&grid));
    let whole = vec![1.5; ENTRIES];

    // Each baseline allocates its result, as the operations do. Zeros would come from the allocator unwritten.
    let fill = ("fill", work(|| vec![black_box(0.5); ENTRIES]));
    let copy = ("copy", work(|| whole.clone()));
    let onehot = |encoding: OneHot, labels| work(move || encoding.encode(labels, 1.0, 0.0).unwrap());
    let grid = &grid;
    let continued = |mode| work(move || padded_mode(grid, &[(2, 2); 2], mode).unwrap());
    let cases = [
        ("OneHot, depth 1000", &fill, onehot(OneHot::new(1000), &of_1000)),
        ("OneHot, depth 10", &fill, onehot(OneHot::new(10), &of_10)),
        ("OneHot, depth 1000, axis 0", &fill, onehot(OneHot::new(1000).axis(0), &of_1000)),
        ("OneHot, depth 10, axis 0", &fill, onehot(OneHot::new(10).axis(0), &of_10)),
        ("diag", &fill, work(|| diag(&vector).unwrap())),
        ("matrix_diag, 10 x 10", &fill, work(|| matrix_diag(&vectors, 0).unwrap())),
        ("padded", &copy, work(|| padded(grid, &[(2, 2); 2], 0.5).unwrap())),
        ("padded, 28 x 28 images", &copy, work(|| padded(&images, &[(0, 0), (2, 2), (2, 2)], 0.5).unwrap())),
        ("padded, rows of 3", &copy, work(|| padded(&points, &[(0, 0), (0, 1)], 0.5).unwrap())),
        ("padded_mode, Reflect", &copy, continued(PadMode::Reflect)),
        ("padded_mode, Wrap", &copy, continued(PadMode::Wrap)),
        (
            "OneHot of a tensor, depth 1000",
            &fill,
            work(|| OneHot::new(1000).tensor(&of_1000, 1.0, 0.0).unwrap()),
        ),
        ("diag of a tensor", &fill, work(|| line.diag())),
        ("padded of a tensor", &copy, work(|| sheet.padded(&[(2, 2); 2], 0.5))),
    ];

    if std::env::args().any(|argument| argument == "--table") {
        println!("| Operation | Time, ms | Baseline | Time, ms | Ratio |\n|---|---|---|---|---|");
        for (name, (baseline, plain), ours) in &cases {
            let samples = (0..40).map(|_| (time(ours), time(plain)));
            let (ours, plain) = samples.reduce(|a, b| (a.0.min(b.0), a.1.min(b.1))).unwrap();
            let [ours, plain] = [ours, plain].map(|time| time.as_secs_f64() * 1e3);
            println!("| {name} | {ours:.2} | {baseline} | {plain:.2} | {:.2} |", ours / plain);
        }
        return;
    }
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let baselines = [&fill, &copy].map(|(name, work)| (name, work));
    for (name, work) in baselines.into_iter().chain(cases.iter().map(|(name, _, work)| (name, work))) {
        criterion.bench_function(name, |bencher| bencher.iter(work));
    }
    criterion.final_summary();
}
