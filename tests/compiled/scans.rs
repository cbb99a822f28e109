//! Compiled recurrences, against the same loop on scalar dual numbers.

use dualtape::prelude::*;
use dualtape::{Error, ErrorKind};
use dualtape_workspace::assert_close;
use ndarray::{Array2, Array3, array};

fn step<S: Scalar>(state: &mut [S], params: &[S], input: &[S]) {
    let pushed = if input[0] > 0.0 { input[0] * params[0] } else { input[0].sin() };
    state[0] = (state[0] * params[1] + state[1]).tanh() + pushed;
    state[1] *= (state[0] * params[2]).sigmoid();
}

type Arguments<S> = (Tensor<S>, Tensor<S>, Tensor<S>);

fn looped<S: Scalar>((state, params, inputs): &Arguments<S>) -> Array3<S> {
    let (steps, channels) = (inputs.shape()[0], inputs.shape()[2]);
    let mut states = Array3::zeros([steps, 2, channels]);
    for channel in 0..channels {
        let mut state = [0, 1].map(|row| state.at(&[row, channel]));
        for time in 0..steps {
            step(
                &mut state,
                &[0, 1, 2].map(|row| params.at(&[row, channel])),
                &[inputs.at(&[time, 0, channel])],
            );
            (0..2).for_each(|row| states[[time, row, channel]] = state[row]);
        }
    }
    states
}

#[test]
fn both_directions_match_the_loop_where_channels_take_different_branches() -> Result<(), Error> {
    let scan = compile_scan(step, [2, 3, 1])?;
    let mut generator = fastrand::Rng::with_seed(3);
    let mut draw = || 2.0 * generator.f64() - 1.0;
    for (steps, channels) in [(4, 3), (1, 1), (3, 19), (0, 2), (2, 0)] {
        let at = (
            Array2::from_shape_simple_fn([2, channels], &mut draw),
            Array2::from_shape_simple_fn([3, channels], &mut draw),
            Array3::from_shape_simple_fn([steps, 1, channels], &mut draw),
        );
        let constants = (Tensor::<f64>::constant(&at.0), Tensor::constant(&at.1), Tensor::constant(&at.2));
        assert_close(&scan.eval::<f64>(&at.0, &at.1, &at.2)?.value(), &looped(&constants), 1e-13);
        let want = jacfwd(looped, &at)?;
        assert_close(&jacfwd(|(state, params, inputs)| scan.eval(state, params, inputs), &at)?, &want, 1e-13);
        assert_close(&jacrev(|(state, params, inputs)| scan.eval(state, params, inputs), &at)?, &want, 1e-13);
    }
    Ok(())
}

#[test]
fn an_infinite_slope_stays_in_its_channel_and_its_steps() -> Result<(), Error> {
    let scan = compile_scan(|state, _, input| state[0] += input[0].sqrt(), [1, 0, 1])?;
    let (start, none) = (Array2::<f32>::zeros([1, 2]), Array2::<f32>::zeros([0, 2]));
    let inputs = array![[[4.0_f32, 0.0]], [[0.0, 0.0]]];
    let g = grad(|inputs| Ok(scan.eval(&start, &none, inputs)?.at(&[0, 0, 0])), &inputs)?;
    assert_eq!(g, array![[[0.25, 0.0]], [[0.0, 0.0]]]);
    Ok(())
}

#[test]
fn wrong_shapes_and_second_derivatives_are_refused() -> Result<(), Error> {
    let scan = compile_scan(step, [2, 3, 1])?;
    let (state, params, inputs) =
        (Array2::<f64>::ones([2, 4]), Array2::<f64>::ones([3, 4]), Array3::<f64>::ones([5, 1, 4]));
    let error = scan.eval::<f64>(&params, &params, &inputs).unwrap_err();
    assert!(error.kind() == ErrorKind::Shape && error.to_string().contains("[2, channels]"), "{error}");
    let error = hessian(|params| Ok(scan.eval(&state, params, &inputs)?.sum()), &params).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::MissingRule);
    Ok(())
}
