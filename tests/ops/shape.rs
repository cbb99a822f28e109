//! The values, costs and errors of the shape and structural operations on tensors.

use dualtape::prelude::*;
use dualtape::primitives::*;
use dualtape::{Error, ErrorKind, Primitive};
use fastrand::Rng;
use ndarray::{Array, ArrayD, Axis, SliceInfoElem, array, s};

fn counting(shape: &[usize]) -> ArrayD<f64> {
    Array::from_iter((1..=shape.iter().product()).map(|k: usize| k as f64))
        .into_shape_with_order(shape)
        .unwrap()
}

/// Arrays of one shape in two layouts, each with its tensor.
fn layouts() -> [(ArrayD<f64>, Tensor<f64>); 2] {
    let mut turned = counting(&[4, 3, 2]).reversed_axes();
    turned.invert_axis(Axis(1));
    [counting(&[2, 3, 4]), turned].map(|x| (x.clone(), Tensor::constant(x)))
}

#[test]
fn slices_agree_with_ndarray() {
    let mut rng = Rng::with_seed(1);
    for (x, tensor) in layouts() {
        for _ in 0..300 {
            let mut part = |&len: &usize| match (len as isize, rng.u8(..4)) {
                (len, 0) => SliceInfoElem::Index(rng.isize(-len..len)),
                (len, _) => SliceInfoElem::Slice {
                    start: rng.isize(-len..=len),
                    end: rng.bool().then(|| rng.isize(-len..=len)),
                    step: [1, 1, -1, 2, -2, 3, -9][rng.usize(..7)],
                },
            };
            let mut parts: Vec<_> = x.shape().iter().map(&mut part).collect();
            if rng.bool() {
                parts.insert(rng.usize(..=3), SliceInfoElem::NewAxis);
            }
            assert_eq!(tensor.slice(&parts).value(), x.slice(&parts[..]), "{parts:?}");
        }
    }
}

#[test]
fn reordering_and_joining_agree_with_ndarray() {
    for (x, tensor) in layouts() {
        assert_eq!(tensor.t().value(), x.t());
        assert_eq!(tensor.permute(&[2, 0, 1]).value(), x.view().permuted_axes(vec![2, 0, 1]));
        assert_eq!(tensor.swap_axes(-1, 1).value(), x.view().permuted_axes(vec![0, 2, 1]));
        for (axis, &len) in x.shape().iter().enumerate() {
            let signed = axis as isize;
            let picked = |indices: &[usize]| x.select(Axis(axis), indices);
            assert_eq!(tensor.flip(signed - 3).value(), picked(&Vec::from_iter((0..len).rev())));
            for shift in [-5, 0, 1, isize::MIN] {
                let from = |to: usize| (to as i128 - shift as i128).rem_euclid(len as i128) as usize;
                assert_eq!(tensor.roll(signed, shift).value(), picked(&Vec::from_iter((0..len).map(from))));
            }
            let (some, want) = (tensor.gather(signed, &[1, 1, 0]), picked(&[1, 1, 0]));
            assert_eq!(some.value(), want);
            let joined = ndarray::concatenate![Axis(axis), want, x];
            assert_eq!(Tensor::concatenate(signed, &[&some, &tensor]).value(), joined);
        }
        for axis in 0..=3 {
            let stacked = Tensor::stack(axis as isize, &[tensor.clone(), -&tensor]);
            assert_eq!(stacked.value(), ndarray::stack![Axis(axis), x, -&x]);
        }
    }
}

#[test]
fn triangles_keep_one_side_and_drop_what_is_on_the_other() {
    for (x, tensor) in layouts() {
        for offset in [isize::MIN, -3, -1, 0, 2, 4, isize::MAX] {
            let kept = |side: fn(&isize, &isize) -> bool| {
                ArrayD::from_shape_fn(x.shape(), |at| {
                    if side(&(at[2] as isize - at[1] as isize), &offset) { x[at] } else { 0.0 }
                })
            };
            assert_eq!(tensor.tril(offset).value(), kept(isize::le));
            assert_eq!(tensor.triu(offset).value(), kept(isize::ge));
        }
    }
    let x = Tensor::<f64>::constant(array![[1.0, f64::NAN], [2.0, 3.0]]);
    assert_eq!(x.tril(0).to_scalars(), [1.0, 0.0, 2.0, 3.0]);
}

#[test]
fn scatter_add_sums_repeats_and_leaves_its_input_alone() {
    let x = Tensor::<f64>::constant(array![[1.0, 2.0], [3.0, 4.0]]);
    let updates = array![[10.0, 20.0, 30.0], [40.0, 50.0, 60.0]];
    assert_eq!(x.scatter_add(1, &[1, 0, 1], &updates).to_scalars(), [21.0, 42.0, 53.0, 104.0]);
    assert_eq!(x.scatter_add(0, &[0, 0], 1.0).to_scalars(), [3.0, 4.0, 3.0, 4.0]);
    assert_eq!(x.to_scalars(), [1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn diagonals_and_padding_of_views_agree_with_the_plain_functions() -> Result<(), Error> {
    let widths = [(1, 0), (-1, 4), (2, -1)];
    for (x, tensor) in layouts() {
        assert_eq!(tensor.diag().value(), dualtape::diag(&x)?);
        assert_eq!(tensor.diag().t().diag_part().value(), x.t());
        assert_eq!(tensor.padded(&widths, 0.5).value(), dualtape::padded(&x, &widths, 0.5)?);
        assert_eq!(
            tensor.padded_mode(&widths, PadMode::Wrap).value(),
            dualtape::padded_mode(&x, &widths, PadMode::Wrap)?
        );
        for offset in -4..=5 {
            assert_eq!(tensor.matrix_diag(offset).value(), dualtape::matrix_diag(&x, offset)?);
            assert_eq!(tensor.matrix_diag_part(offset).value(), dualtape::matrix_diag_part(&x, offset)?);
        }
    }
    Ok(())
}

#[test]
fn views_share_the_memory_of_their_input() {
    let x = Tensor::<f64>::constant(counting(&[5, 5]));
    let memory = x.view().to_slice().unwrap().as_ptr_range();
    for view in [
        x.t(),
        x.flip(1),
        x.slice(s![2, ..;-2]),
        x.t().slice(s![1.., 3]),
        x.diag_part(),
        x.matrix_diag_part(1),
    ] {
        assert!(memory.contains(&view.view().as_ptr()), "{view:?}");
    }
}

#[test]
fn the_gradient_of_a_fill_does_not_cancel_against_the_interior() -> Result<(), Error> {
    for interior in [1e30, f64::INFINITY, f64::NAN] {
        let weights = array![1.0, interior, 2.0];
        let pad = grad(
            |x| (Tensor::from_scalars(&[1], &x[..1]).padded(&[(1, 1)], x[1]) * &weights).sum(),
            &[1.0_f64, 1.0],
        )?;
        let hot = grad(|x| Ok((OneHot::new(3).tensor(&[1], x[0], x[1])? * &weights).sum()), &[1.0_f64, 1.0])?;
        assert_eq!((pad[1], hot[1]), (3.0, 3.0));
    }
    Ok(())
}

#[test]
fn large_gradients_are_the_same_on_any_number_of_threads() -> Result<(), Error> {
    let x = counting(&[600, 500]).mapv(f64::recip);
    let gradient = || {
        grad(
            |x| {
                Tensor::concatenate(1, &[x, x])
                    .padded_mode(&[(0, 0), (1100, 3)], PadMode::Reflect)
                    .powi(2)
                    .sum()
            },
            &x,
        )
    };
    let on =
        |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(gradient);
    assert!(on(1)? == on(3)?);
    Ok(())
}

#[test]
fn applying_a_primitive_returns_the_mistake() {
    #[track_caller]
    fn refused(op: impl Primitive, shapes: &[&[usize]], kind: ErrorKind, words: &[&str]) {
        let error = op.apply(shapes.iter().map(|shape| Tensor::<f64>::zeros(shape))).unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
    }
    use ErrorKind::{InvalidArgument, Limit, Shape};
    let x: &[usize] = &[2, 3];
    refused(Permute::new(&[0, 0]), &[x], InvalidArgument, &["permute", "[0, 0]", "[2, 3]"]);
    refused(Slice::new(s![1]), &[x], Shape, &["slice", "[1]", "[2, 3]"]);
    refused(Slice::new(s![.., 3]), &[x], InvalidArgument, &["slice", "[.., 3]", "[2, 3]"]);
    refused(Slice::new(s![-3.., ..]), &[x], InvalidArgument, &["slice", "-3.."]);
    refused(Slice::new(s![..3, ..]), &[x], InvalidArgument, &["slice", "..3"]);
    refused(
        Slice::new([SliceInfoElem::Slice { start: 0, end: None, step: 0 }]),
        &[&[2]],
        InvalidArgument,
        &["steps of 0"],
    );
    refused(Flip::new(-3), &[x], InvalidArgument, &["flip", "-3", "[2, 3]"]);
    refused(Roll::new(2, 1), &[x], InvalidArgument, &["roll", "axis 2"]);
    refused(Gather::new(1, &[0, 3]), &[x], InvalidArgument, &["gather", "index 3", "[2, 3]"]);
    refused(ScatterAdd::new(0, &[2]), &[x, &[1, 3]], InvalidArgument, &["scatter_add", "index 2"]);
    refused(ScatterAdd::new(0, &[1]), &[x, x], Shape, &["scatter_add", "[1, 3]", "[2, 3]"]);
    refused(Concatenate::new(0), &[], Shape, &["concatenate", "at least one"]);
    refused(Concatenate::new(0), &[x, &[2, 4]], Shape, &["concatenate", "[2, 3]", "[2, 4]"]);
    refused(Concatenate::new(0), &[&[usize::MAX / 2][..]; 3], Limit, &["concatenate", "overflows"]);
    refused(Stack::new(0), &[x, &[3, 2]], Shape, &["stack", "[2, 3]", "[3, 2]"]);
    refused(Stack::new(3), &[x, x], InvalidArgument, &["stack", "axis 3"]);
    refused(Triangle::upper(0), &[&[4]], Shape, &["triu", "[4]"]);
    refused(Diag::new(), &[&[1 << 20]], Limit, &["diag"]);
    refused(DiagPart::new(), &[x], Shape, &["diag_part", "[2, 3]"]);
    refused(MatrixDiag::new(0), &[x, x], Shape, &["matrix_diag", "got 2"]);
    refused(MatrixDiagPart::new(0), &[&[4]], Shape, &["matrix_diag_part", "[4]"]);
    refused(Padded::new(&[(1, 1)]), &[x, &[]], Shape, &["padded", "[(1, 1)]", "[2, 3]"]);
    refused(Padded::new(&[(1, 1)]), &[x, &[2]], Shape, &["padded", "fill", "[2]"]);
    refused(PaddedMode::new(&[(1, 1)], PadMode::Edge), &[&[0]], InvalidArgument, &["padded_mode", "empty"]);
}

#[test]
#[should_panic(expected = "gather: index 2 is out of range for axis 0 of shape [2]")]
fn a_method_panics_at_the_mistake() {
    Tensor::<f64>::zeros(&[2]).gather(0, &[2]);
}

#[test]
fn a_result_that_is_too_large_is_an_error_of_the_transform() {
    let x = array![1.0_f64, 2.0];
    let error = grad(|x| x.padded(&[(isize::MAX / 2, 0)], 0.0).sum(), &x).unwrap_err();
    assert!(error.kind() == ErrorKind::Limit && error.to_string().contains("padded"), "{error}");
    let error = jvp(|x| x.broadcast_to(&[1 << 20, 2]).diag(), &x, &x).unwrap_err();
    assert!(error.kind() == ErrorKind::Limit && error.to_string().contains("diag"), "{error}");
}

#[test]
fn seeds_do_not_count_towards_the_highest_rank() -> Result<(), Error> {
    fn cube<S: Scalar>(x: &Tensor<S>) -> S {
        let mut widths = [(0, 0); 32];
        widths[31] = (1, 0);
        x.reshape(&[1; 16]).diag().t().padded_mode(&widths, PadMode::Edge).gather(-1, &[0]).powi(3).sum()
    }
    let x = array![2.0];
    assert_eq!((grad(cube, &x)?[0], jacfwd(cube, &x)?[0], hvp(cube, &x, &x)?[0]), (12.0, 12.0, 24.0));
    Ok(())
}
