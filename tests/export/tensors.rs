//! Closures of tensors, and of inputs and outputs with structure.

use dualtape::Error;
use dualtape::prelude::*;
use dualtape_workspace::assert_close;
use dualtape_workspace::problems::{kalman, kalman_on_arrays, ripple};
use ndarray::{Array1, arr1, arr2};

use crate::Outcome;
use crate::behaviour::{fails, gives};
use crate::suite::Suite;

/// The first entry of a solution, unless the right side starts below zero.
fn solved<S: Scalar>((matrix, side): &(Tensor<S>, Tensor<S>)) -> Result<S, Error> {
    let sign = if side.to_scalars()[0] < 0.0 { -1.0 } else { 1.0 };
    Ok(matrix.solve(side)?.to_scalars()[0] * sign)
}

#[test]
#[ignore = "needs a C compiler"]
fn small_matrices_and_structures() -> Outcome {
    let mut suite = Suite::default();
    let f = compile(solved, &(arr2(&[[3.0, 1.0], [0.5, 4.0]]), arr1(&[1.0, 1.0])))?;
    let text = f.export("solved").value().to_c_header()?;
    assert!(
        text.contains(&format!("1  {}:", file!().replace('\\', "/"))) && text.contains("2  a small matrix"),
        "{text}"
    );
    suite.add("solved", f.export("solved"), &["gradient"])?;
    // The inverse is [[1, -1], [-1, 2]] and the solution is [1, 2].
    suite.call(
        "solved_gradient",
        &[&[2.0, 1.0, 1.0, 1.0, 4.0, 3.0]],
        gives(&[1.0, -1.0, -2.0, 1.0, 2.0, 1.0, -1.0]),
    );
    suite.call("solved_gradient", &[&[2.0, 1.0, 1.0, 1.0, -4.0, 3.0]], fails(1));
    suite.call("solved_gradient", &[&[0.0, 1.0, 1.0, 1.0, 4.0, 3.0]], fails(2));
    suite.call("solved_gradient", &[&[1.0, 2.0, 2.0, 4.0, 4.0, 3.0]], fails(2));

    let pair = compile(|(a, b)| (*a * b[0], [b[1], *a]), &(1.0_f64, [1.0_f64; 2]))?;
    suite.add("pair", pair.export("pair"), &["jvp"])?;
    suite.call(
        "pair_jvp",
        &[&[2.0, 3.0, 4.0], &[1.0, 10.0, 100.0]],
        gives(&[6.0, 4.0, 2.0, 23.0, 100.0, 1.0]),
    );

    let (readings, logs) = (ripple(80, 0.0), ripple(6, 1.0));
    let filter = compile(|logs| kalman(logs, &readings), &Array1::from(ripple(6, 4.0)))?;
    suite.add("kalman", filter.export("kalman"), &["gradient"])?;
    let due = gradfwd(|logs| kalman_on_arrays(logs, &readings), &logs)?;
    suite.call("kalman_gradient", &[&logs], move |answer| assert_close(&answer.numbers[1..], &due, 1e-11));
    suite.check("tensors");
    Ok(())
}

/// Each statistic along both axes and over all entries, under unequal weights.
fn statistics<S: Scalar>(x: &Tensor<S>) -> S {
    let weighed = |y: Tensor<S>| {
        y.to_scalars().into_iter().zip(1..).map(|(y, place)| y.sin() / f64::from(place)).sum::<S>()
    };
    let along = |axis: isize| {
        [x.softmax(axis), x.log_softmax(axis), x.logsumexp_axis(axis), x.norm_axis(axis), x.prod_axis(axis)]
    };
    [along(0), along(1)].concat().into_iter().map(weighed).sum::<S>() + x.norm() + x.logsumexp() + x.prod()
}

#[test]
#[ignore = "needs a C compiler"]
fn statistics_hold_at_their_edges() -> Outcome {
    let mut suite = Suite::default();
    suite.add("all", compile(statistics, &arr2(&[[1.0; 3]; 2]))?.export("all"), &["hvp"])?;
    let (x, tangent) =
        (arr2(&[[0.3, -1.0, 0.0], [0.7, 0.7, 0.0]]), arr2(&[[1.0, 2.0, 3.0], [-1.0, 0.5, 0.25]]));
    let (value, gradient) = value_and_grad(statistics, &x)?;
    let due = Vec::from_iter([value].into_iter().chain(gradient).chain(hvp(statistics, &x, &tangent)?));
    suite.call("all_hvp", &[x.as_slice().unwrap(), tangent.as_slice().unwrap()], move |answer| {
        assert_close(&answer.numbers, &due, 1e-13)
    });

    suite.add("length", compile(|x| x.norm(), &arr1(&[1.0_f64; 2]))?.export("length"), &["gradient"])?;
    suite.call("length_gradient", &[&[3e200, 4e200]], gives(&[5e200, 0.6, 0.8]));
    suite.call("length_gradient", &[&[0.0, 0.0]], gives(&[0.0; 3]));
    suite.call("length_gradient", &[&[f64::NAN, 0.0]], |answer| assert!(answer.numbers[0].is_nan()));

    let share = compile(|x| x.softmax(0).at(&[0]), &arr1(&[1.0_f64; 3]))?;
    suite.add("share", share.export("share"), &["gradient"])?;
    suite.call("share_gradient", &[&[1e9, 1e9, f64::NEG_INFINITY]], gives(&[0.5, 0.25, -0.25, 0.0]));
    suite.call("share_gradient", &[&[50.0, 0.0, 0.0]], |answer| {
        assert_close([&(answer.numbers[1] * 50_f64.exp())], &[2.0], 1e-13)
    });
    suite.check("statistics");
    Ok(())
}

#[test]
fn a_filter_of_small_tensors_stays_a_loop() -> Outcome {
    let lines = |steps: usize| {
        let readings = ripple(2 * steps, 0.0);
        let filter = compile(|logs| kalman(logs, &readings), &Array1::from(ripple(6, 4.0)))?;
        Ok::<_, Error>(filter.export("kalman").value().to_c()?.lines().count())
    };
    // Only the table of readings grows.
    assert!(lines(120)? < lines(40)? + 100);
    Ok(())
}
