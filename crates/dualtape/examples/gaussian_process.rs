//! Fits the length scale, amplitude and noise of a Gaussian process by the gradient of its likelihood.

use dualtape::Error;
use dualtape::ndarray::{Array1, Array2};
use dualtape::prelude::*;

const POINTS: usize = 60;

/// The covariance between two sets of times. `logs` holds the logarithms of the three parameters.
fn covariance<S: Scalar>(logs: &[S], rows: &Array1<f64>, columns: &Array1<f64>) -> Tensor<S> {
    let gaps = Tensor::<S>::constant(rows).reshape(&[rows.len(), 1]) - columns;
    ((gaps / logs[0].exp()).powi(2) * -0.5 + 2.0 * logs[1]).exp()
}

/// The Cholesky factor of the covariance of the noisy observations.
fn factor<S: Scalar>(logs: &[S], times: &Array1<f64>) -> Result<Tensor<S>, Error> {
    let noise = Tensor::<S>::constant(Array2::<f64>::eye(times.len())) * (2.0 * logs[2]).exp();
    (covariance(logs, times, times) + noise).cholesky()
}

/// The negative log-likelihood per point, up to a constant.
fn loss<S: Scalar>(logs: &[S], times: &Array1<f64>, observed: &Array1<f64>) -> Result<S, Error> {
    let lower = factor(logs, times)?;
    let whitened = lower.solve_lower(observed)?;
    Ok(0.5 * whitened.powi(2).mean() + lower.diag_part().ln().mean())
}

fn main() -> Result<(), Error> {
    // A sine wave, and a fast chirp that serves as noise of deviation 0.1.
    let times = Array1::<f64>::linspace(0.0, 10.0, POINTS);
    let observed = times.mapv(|time| time.sin() + 0.1 * 2.0_f64.sqrt() * (1000.0 * time * time).sin());

    let mut logs = [0.0; 3];
    for step in 0..=100 {
        let (value, gradient) = value_and_grad(|logs| loss(logs, &times, &observed), &logs)?;
        logs = std::array::from_fn(|k| logs[k] - 0.5 * gradient[k]);
        if step % 20 == 0 {
            println!("step {step:3}: loss {value:.4}");
        }
    }
    let [length, amplitude, noise] = logs.map(f64::exp);
    println!("length scale {length:.3}, amplitude {amplitude:.3}, noise {noise:.3}");

    let (lower, new_times) = (factor(&logs, &times)?, Array1::linspace(1.0, 9.0, 5));
    let weights = lower.t().solve_upper(lower.solve_lower(&observed)?)?;
    for (time, mean) in
        new_times.iter().zip(covariance(&logs, &new_times, &times).matmul(weights).to_scalars())
    {
        println!("at {time}: predicted {mean:+.3}, true {:+.3}", time.sin());
        assert!((mean - time.sin()).abs() < 0.15);
    }
    Ok(())
}
