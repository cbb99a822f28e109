//! Random programs, compiled at one point and called at others.
//!
//! `DUALTAPE_PROGRAMS` says how many, and `DUALTAPE_FIRST_SEED` where to start.

use dualtape_workspace::programs::Program;
use ndarray::Array2;

use super::batches::assert_like_each_row;
use super::*;

const TOLERANCE: f64 = 1e-9;

fn check(program: &Program) -> Outcome {
    let point = program.point();
    let moved =
        |by: f64| point.iter().zip(1..).map(|(x, turn)| x + by * f64::from(turn).sin()).collect::<Vec<_>>();
    // The far point may lie on another branch. The code is made at the near one, and then serves the point.
    let (mut outputs, mut total) =
        (compile(|x| program.run(x), &moved(0.5))?, compile(|x| program.total(x), &moved(0.5))?);
    for x in [moved(1e-4), point.to_vec()] {
        let jacobian: Vec<f64> = jacfwd(|x| program.run(x), &x)?.iter().copied().collect();
        assert_first_order(&mut outputs, &x, &program.run(&x), &jacobian, TOLERANCE);
        let (value, gradient, hessian) = value_grad_hessian(|x| program.total(x), &x)?;
        assert_second_order(&mut total, &x, (value, &gradient, hessian.as_slice().unwrap()), TOLERANCE);
    }
    assert_eq!(outputs.stats().taped_calls() + total.stats().taped_calls(), 0);

    // The same as a batch, with the inputs dealt out among the three arguments.
    fn joined<S: Scalar>(program: &Program, parts: [&[S]; 3]) -> Vec<S> {
        program.run(&parts.concat())
    }
    let (own, shared) = (point.len() / 2, point.len() / 2..point.len() - point.len() / 4);
    let table = |columns: std::ops::Range<usize>| {
        Array2::from_shape_fn((3, columns.len()), |(row, column)| {
            moved(1e-4 * row as f64)[columns.start + column]
        })
    };
    let (points, data, shared) = (table(0..own), table(shared.end..point.len()), &point[shared]);
    let rows = Rows::new().points(&points).shared(shared).data(&data);
    let mut batch = compile_batch(|x, shared, data| joined(program, [x, shared, data]), &rows)?;
    assert_like_each_row(
        &mut batch,
        &|x, shared, data| joined(program, [x, shared, data]),
        (&points, shared, &data),
    )
}

#[test]
fn compiled_programs_agree_with_the_other_modes() {
    let setting =
        |name, default: u64| std::env::var(name).map_or(default, |text| text.parse().expect("a count"));
    let first = setting("DUALTAPE_FIRST_SEED", 0);
    let fails = |&seed: &u64| {
        let program = if seed % 2 == 0 { Program::scalar(seed) } else { Program::new(seed) };
        std::panic::catch_unwind(|| check(&program).unwrap()).is_err()
    };
    assert_eq!((first..first + setting("DUALTAPE_PROGRAMS", 60)).filter(fails).collect::<Vec<_>>(), [0; 0]);
}
