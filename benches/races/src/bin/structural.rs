//! `OneHot`, `diag` and `padded` on 32 MB outputs, beside a plain fill or copy of that size, on one thread.

use std::hint::black_box;

use dualtape::{OneHot, PadMode, StructuralOps, Tensor, diag, matrix_diag, padded, padded_mode};
use ndarray::{Array1, Array2, Array3};
use races::Race;

const SIDE: usize = 2000;
const ENTRIES: usize = SIDE * SIDE;

type Work<'a> = Box<dyn Fn() + 'a>;

fn work<'a, T>(make: impl Fn() -> T + 'a) -> Work<'a> {
    Box::new(move || drop(black_box(make())))
}

fn main() {
    races::use_one_thread();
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

    println!("{}", races::table_head("Operation | Time, ms | / baseline"));
    for (name, (baseline, plain), ours) in &cases {
        let mut race = Race { rounds: 40, ..Race::default() };
        race.enter_baseline("dualtape", ours);
        race.enter_baseline(baseline, plain);
        race.run();
        let [ours, plain] = [0, 1].map(|entrant| race.entrants[entrant].seconds * 1e3);
        println!("| {name} | {ours:.2} | {:.2} |", ours / plain);
    }
}
