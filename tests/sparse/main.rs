//! Sparse Jacobians and Hessians: their values, their patterns, their colours and their reuse.

use dualtape::prelude::*;
use dualtape::{CustomRule, Error, ErrorKind, Float, Primitive, Shape, SparseMatrix};
use dualtape_workspace::{assert_close, brusselator, numbers, reference};
use fastrand::Rng;
use ndarray::{Array1, Array2, array, s};

type Outcome = Result<(), Error>;

fn rows<S>(matrix: &SparseMatrix<S>) -> Vec<&[usize]> {
    (0..matrix.nrows()).map(|row| matrix.pattern().row(row)).collect()
}

#[test]
fn a_tridiagonal_jacobian_takes_three_colors() -> Outcome {
    let x: Vec<f64> = (0..1000).map(f64::from).collect();
    let j = sparse_jacobian(|x| x.windows(3).map(|w| w[0] - w[1] * w[1] + w[2]).collect::<Vec<_>>(), &x)?;
    assert_eq!((j.nrows(), j.ncols(), j.nnz(), j.colors()), (998, 1000, 3 * 998, 3));
    assert!(j.triplets().all(|(row, col, slope)| slope == if col == row + 1 { -2.0 * x[col] } else { 1.0 }));
    assert_eq!([j.get(1, 2), j.get(1, 0), j.get(998, 0)], [Some(-4.0), None, None]);
    Ok(())
}

#[test]
fn matrices_are_equal_by_pattern_and_values_alone() -> Outcome {
    let x = [1.0_f64; 6];
    let hessian = sparse_hessian(|x| x[0] * x.iter().sum::<Var<_>>(), &x)?;
    let gradient = |x: &[Var]| Vec::from_iter([x[0] + x.iter().sum::<Var>()].into_iter().chain([x[0]; 5]));
    assert_eq!(hessian, sparse_jacobian(gradient, &x)?);
    assert_ne!(hessian, sparse_hessian(|x| 2.0 * x[0] * x.iter().sum::<Var<_>>(), &x)?);
    Ok(())
}

#[test]
#[allow(clippy::reversed_empty_ranges)] // In a slice, a negative end counts from the back.
fn a_five_point_stencil_takes_at_most_seven_colors() -> Outcome {
    let laplacian = |u: &Tensor<Var<f32>>| {
        let halo = u.padded(&[(1, 1), (1, 1)], 0.0);
        let rows = halo.slice(s![..-2, 1..-1]) + halo.slice(s![2.., 1..-1]);
        rows + halo.slice(s![1..-1, ..-2]) + halo.slice(s![1..-1, 2..]) - u * 4.0
    };
    let j = sparse_jacobian(laplacian, &Array2::<f32>::zeros((30, 40)))?;
    assert!(j.colors() <= 7, "{}", j.colors());
    assert_eq!(j.nnz(), 5 * 1200 - 2 * (30 + 40));
    assert!(j.triplets().all(|(row, col, slope)| slope == if row == col { -4.0 } else { 1.0 }));
    Ok(())
}

#[test]
fn an_arrowhead_takes_few_colors_and_linear_time() -> Outcome {
    fn arrowhead<S: Scalar>(x: &[S]) -> Vec<S> {
        let mut y: Vec<S> = x.iter().map(|&v| v * x[0]).collect();
        y[0] = x.iter().fold(S::from(0.0), |sum, &v| sum + v * v);
        y
    }
    let x: Vec<f64> = (2..50_002).map(f64::from).collect();
    let j = sparse_jacobian(arrowhead, &x)?;
    assert!(j.nnz() == 3 * x.len() - 2 && j.colors() <= 4);
    assert!(
        j.triplets().all(|(row, col, slope)| slope == if row == 0 { 2.0 * x[col] } else { x[row - col] })
    );

    let h = sparse_hessian(|x| x[1..].iter().map(|&v| v * v * x[0]).sum::<Var<Var>>() + x[0] * x[0], &x)?;
    assert_eq!((h.nnz(), h.colors()), (3 * x.len() - 2, 2));
    assert!(
        h.triplets().all(|(row, col, v)| v == if row + col == 0 { 2.0 } else { 2.0 * x[row.abs_diff(col)] })
    );
    Ok(())
}

#[test]
fn the_brusselator_has_the_entries_worked_out_on_paper() -> Outcome {
    // The larger grid takes several passes with tensors.
    for side in [3, 8, 130] {
        let x = brusselator::point(side);
        let flat = x.as_slice().unwrap();
        let scalars = sparse_jacobian(|x| brusselator::with_scalars(side, x), flat)?;
        let tensors = sparse_jacobian(brusselator::with_tensors, &x)?;
        assert!(scalars.nnz() == 6 * flat.len() && scalars.pattern() == tensors.pattern());
        let want: Vec<f64> =
            scalars.triplets().map(|(row, col, _)| brusselator::entry(flat, row, col)).collect();
        assert_close(scalars.values(), &want, 1e-13);
        assert_close(tensors.values(), &want, 1e-13);
    }
    Ok(())
}

/// Work in proportion to the whole input for each slice would take minutes.
#[test]
fn thin_slices_of_a_large_tensor_cost_their_own_size() -> Outcome {
    let corners =
        |x: &Tensor<Var>| (0..2000).map(|k| x.slice(s![k * 250..k * 250 + 2]).sum()).collect::<Vec<_>>();
    let j = sparse_jacobian(corners, &Array1::<f64>::ones(500_000))?;
    assert!(j.triplets().eq((0..4000).map(|entry| (entry / 2, entry / 2 * 250 + entry % 2, 1.0))));
    Ok(())
}

#[test]
fn bands_of_any_width_are_recovered() -> Outcome {
    let x: Vec<f64> = (0..90).map(f64::from).collect();
    for width in [8, 9, 16, 17, 32, 33, 70] {
        let band = |x: &[Var]| x.windows(width).map(|w| w.iter().map(|v| v * v).sum()).collect::<Vec<Var>>();
        let j = sparse_jacobian(|x| band(x).repeat(width), &x)?;
        assert_eq!((j.colors(), j.nnz()), (width, (91 - width) * width * width));
        assert!(j.triplets().all(|(_, col, slope)| slope == 2.0 * x[col]));
    }
    Ok(())
}

#[test]
fn the_pattern_is_structural() -> Outcome {
    fn kinks<S: Scalar>(x: &[S]) -> [S; 5] {
        [x[0] * x[1], x[1].max(x[2]), select(x[0].greater(1.0), x[1].sqrt(), x[2]), x[2].floor(), x[0] * 0.0]
    }
    let j = sparse_jacobian(kinks, &[0.0, -1.0, 3.0])?;
    assert_eq!(rows(&j), [&[0, 1][..], &[1, 2], &[1, 2], &[], &[0]]);
    assert_eq!(j.values(), [-1.0, 0.0, 0.0, 1.0, 0.0, 1.0, 0.0]);
    assert_eq!(j.to_string(), "5 x 3, 7 entries\n**.\n.**\n.**\n...\n*..");

    let j = sparse_jacobian(|x| x.max_axis(1), &array![[1.0_f64, 2.0], [4.0, 3.0]])?;
    assert_eq!((rows(&j), j.values()), (vec![&[0, 1][..], &[2, 3]], &[0.0, 1.0, 1.0, 0.0][..]));
    let h = sparse_hessian(|x| x[0].max(x[1]) * x[2] + x[3].powi(3), &[1.0_f64, 2.0, 0.0, 0.0])?;
    assert_eq!(rows(&h), [&[2][..], &[2], &[0, 1], &[3]]);
    Ok(())
}

#[test]
fn an_infinite_entry_does_not_spread_over_its_color() -> Outcome {
    let j = sparse_jacobian(
        |x| x.windows(2).map(|w| w[0].sqrt() + w[1]).collect::<Vec<_>>(),
        &[4.0_f64, 0.0, 1.0, 9.0],
    )?;
    assert_eq!(j.values(), [0.25, 1.0, f64::INFINITY, 1.0, 0.5, 1.0]);
    Ok(())
}

#[test]
fn products_and_scatters_pass_on_no_more_than_they_must() -> Outcome {
    let j = sparse_jacobian(|(a, b)| a.matmul(b), &(Array2::<f64>::eye(2), Array2::<f64>::eye(2)))?;
    assert_eq!(rows(&j), [[0, 1, 4, 6], [0, 1, 5, 7], [2, 3, 4, 6], [2, 3, 5, 7]]);
    let j = sparse_jacobian(|x| x.scatter_add(0, &[0, 0, 1], x), &Array1::<f64>::ones(3))?;
    assert_eq!((rows(&j), j.values()), (vec![&[0, 1][..], &[1, 2], &[2]], &[2.0, 1.0, 1.0, 1.0, 1.0][..]));
    Ok(())
}

#[test]
fn a_primitive_that_states_no_structure_is_dense() -> Outcome {
    #[derive(Clone)]
    struct Same;

    impl<F: Float> Primitive<F> for Same {
        fn name(&self) -> &str {
            "same"
        }

        fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
            Ok(inputs[0].into())
        }

        fn primal(&self, inputs: &mut [Tensor<F>], _: &[usize]) -> Result<Tensor<F>, Error> {
            Ok(inputs[0].clone())
        }

        fn jvp<S: Number<Float = F>>(
            &self,
            at: &dualtape::Point<S>,
            tangents: &dualtape::Tangents<S>,
        ) -> Result<Tensor<S>, Error> {
            tangents.get_or_zeros(0, at)
        }
    }
    let j = sparse_jacobian(|x| Same.apply([x.clone()]), &Array1::<f64>::ones(40))?;
    assert_eq!((j.nnz(), j.to_dense()?), (1600, Array2::eye(40)));
    Ok(())
}

#[test]
fn empty_and_constant_results_have_no_entries() -> Outcome {
    let size = |matrix: SparseMatrix| (matrix.nrows(), matrix.ncols(), matrix.nnz(), matrix.colors());
    assert_eq!(size(sparse_jacobian(|x| x.to_vec(), &[0.0; 0])?), (0, 0, 0, 0));
    assert_eq!(size(sparse_jacobian(|x| x[..0].to_vec(), &[0.0; 2])?), (0, 2, 0, 0));
    assert_eq!(size(sparse_jacobian(|x| x.floor(), &Array1::ones(3))?), (3, 3, 0, 0));
    assert_eq!(size(sparse_jacobian(|x| x.sum_axis(1), &Array2::ones((3, 0)))?), (3, 0, 0, 0));
    assert_eq!(size(sparse_hessian(|x| x.sum(), &Array1::ones(3))?), (3, 3, 0, 0));
    assert_eq!(sparse_hessian(|x| x.to_vec(), &[1.0; 2]).unwrap_err().kind(), ErrorKind::Shape);
    Ok(())
}

#[test]
fn a_sparse_jacobian_can_be_differentiated() -> Outcome {
    // The entries are x1, x0 and 3 x2².
    let entries = |x: &[Var]| Ok(sparse_jacobian(|x| [x[0] * x[1], x[2].powi(3)], x)?.into_values());
    assert_eq!(
        jacobian(entries, &[2.0, 3.0, 4.0])?,
        array![[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 24.0]]
    );
    Ok(())
}

#[test]
fn a_prepared_pattern_is_kept_until_the_structure_changes() -> Outcome {
    let mut prepared = PreparedSparsity::new();
    for (x, slopes, detections) in
        [(3.0, &[][..], 1), (4.0, &[], 1), (11.0, &[1.0], 2), (12.0, &[1.0], 2), (0.0, &[], 3)]
    {
        let (y, j) = prepared.value_and_jacobian(|&x| if x > 10.0 { x } else { Var::lift(0.0) }, &x)?;
        assert_eq!((y, j.values(), prepared.detections()), (x * slopes.len() as f64, slopes, detections));
    }
    // The shapes stay the same, and only the indices change.
    for (indices, detections) in [([0, 1], 4), ([0, 1], 4), ([2, 1], 5)] {
        let j = prepared.jacobian(|x| x.gather(0, &indices), &Array1::<f64>::ones(3))?;
        assert_eq!((j.pattern().col_indices(), prepared.detections()), (&indices[..], detections));
    }
    for x in [[1.0_f64, 2.0], [3.0, 0.0]] {
        let (y, g, h) = prepared.value_grad_hessian(|x| x[0] * x[0] * x[1], &x)?;
        assert_eq!((y, g), (x[0] * x[0] * x[1], [2.0 * x[0] * x[1], x[0] * x[0]]));
        assert_eq!((h.values(), prepared.detections()), (&[2.0 * x[1], 2.0 * x[0], 2.0 * x[0]][..], 6));
    }
    Ok(())
}

#[test]
#[ignore = "reads DUALTAPE_DATA"]
fn the_stale_pattern_cases_of_the_reference_data() -> Outcome {
    let wave =
        CustomRule::new("wave", |x: &[f64]| x[0].sin() + x[0].cos(), |x, g| g[0] = x[0].cos() - x[0].sin());
    type Function<'a> = &'a dyn Fn(&Var) -> Var;
    let functions: [(&str, f64, Function); 3] = [
        ("0 if x < 0 else x", -1.3, &|&x| if x < 0.0 { 0.0.into() } else { x }),
        ("custom rule", std::f64::consts::FRAC_PI_6, &|&x| wave.eval(&[x])),
        ("x if x > 10 else 0", 1.0, &|&x| if x > 10.0 { x } else { 0.0.into() }),
    ];
    let cases = reference("data/hard-derivatives.json");
    for (words, earlier, f) in functions {
        let mut cases =
            cases.as_array().unwrap().iter().filter(|case| case["kind"] == "stale tape or pattern");
        let case = cases.find(|case| case["function"].as_str().unwrap().contains(words)).unwrap();
        let mut prepared = PreparedSparsity::new();
        prepared.jacobian(f, &earlier)?;
        let j = prepared.jacobian(f, &numbers(&case["input"]["data"])[0])?;
        assert_close(j.values(), &numbers(&case["expected"]["data"]), 1e-15);
    }
    Ok(())
}

/// A seeded program on matrices of shape `[3, 4]`, with detours through scalars and a branch.
fn tensor_program<S: Scalar>(seed: u64, x: &Tensor<S>, extra: &[S]) -> Tensor<S> {
    let mut rng = Rng::with_seed(seed);
    let mut values = vec![x.clone()];
    for _ in 0..rng.usize(1..7) {
        let (a, b) = (&values[values.len() - 1], &values[rng.usize(..values.len())]);
        let (axis, indices) = (rng.isize(0..2), [(); 4].map(|()| rng.usize(..4)));
        values.push(match rng.usize(..15) {
            0 => a.sin() * b,
            1 => a.maximum(b.flip(axis) * 0.7),
            2 => a.roll(axis, 1) - b,
            3 => a.gather(1, &indices),
            4 => a.scatter_add(1, &indices, b),
            5 => a.padded(&[(1, -1), (-1, 1)], extra[0]),
            6 => a.padded_mode(&[(-1, 1), (2, -2)], PadMode::Reflect),
            7 => a.sum_axis(0).tanh() * b,
            8 => a.t().reshape(&[3, 4]).triu(0),
            9 => a.cumsum(axis).cos(),
            10 => a.slice(s![.., ..1]).matmul(b.slice(s![2.., ..])),
            11 => a.softmax(axis),
            12 => Tensor::concatenate(1, &[a.slice(s![.., 1..]), a.slice(s![.., ..1]) * b.at(&[1, 1])]),
            13 => a.map(|v| if v > 0.0 { v * v } else { v.exp() }),
            _ => {
                let mut entries = a.to_scalars();
                let other = if extra[1] > 0.0 { extra[1] } else { entries[indices[1]] };
                entries[indices[0]] = entries[11] * other;
                Tensor::from_scalars(&[3, 4], &entries)
            }
        });
    }
    values.pop().unwrap()
}

#[test]
fn sparse_equals_dense_on_random_tensor_programs() -> Outcome {
    let (mut rng, mut jacobians, mut hessians) =
        (Rng::with_seed(0), PreparedSparsity::new(), PreparedSparsity::new());
    let mut stored = 0;
    for seed in (0..150).flat_map(|seed| [seed; 2]) {
        let mut random = || 2.0 * rng.f64() - 1.0;
        let x = ([random(), random()], Array2::from_shape_simple_fn((3, 4), random));
        let j = jacobians.jacobian(|(extra, x)| tensor_program(seed, x, extra), &x)?;
        assert_close(&j.to_dense()?, &jacrev(|(extra, x)| tensor_program(seed, x, extra), &x)?, 1e-12);
        let h = hessians.hessian(|(extra, x)| tensor_program(seed, x, extra).sin().sum(), &x)?;
        assert_close(
            &h.to_dense()?,
            &hessian(|(extra, x)| tensor_program(seed, x, extra).sin().sum(), &x)?,
            1e-12,
        );
        stored += j.nnz();
    }
    assert!(
        stored < 300 * 12 * 14 / 3 && jacobians.detections() < 200,
        "the patterns are sparse, and are reused"
    );
    Ok(())
}

#[test]
fn the_pattern_that_a_thread_keeps_never_serves_another_function() -> Outcome {
    let x = Array1::linspace(1.0, 2.0, 400);
    for shift in [1, 1, 7, 1, 7, 7, 0] {
        let far = |row: usize| (row + shift) % x.len();
        let mut due = Array2::zeros((x.len(), x.len()));
        for row in 0..x.len() {
            due[[row, row]] += x[far(row)];
            due[[row, far(row)]] += x[row];
        }
        let of_tensors =
            |x: &Tensor<Var>| x * Tensor::concatenate(0, &[x.slice(s![shift..]), x.slice(s![..shift])]);
        let of_numbers = |x: &[Var]| Vec::from_iter((0..x.len()).map(|row| x[row] * x[far(row)]));
        assert_close(&jacobian(of_tensors, &x)?, &due, 1e-15);
        assert_close(&sparse_jacobian(of_tensors, &x)?.to_dense()?, &due, 1e-15);
        assert_close(&sparse_jacobian(of_numbers, &x.to_vec())?.to_dense()?, &due, 1e-15);
    }
    Ok(())
}
