//! Fits a damped oscillation to noisy samples by the Gauss-Newton method.

use dualtape::prelude::*;
use ndarray::Array1;

/// The amplitude, decay rate, frequency and phase that made the samples.
const TRUTH: [f64; 4] = [2.0, 0.4, 3.0, 0.5];

fn oscillation<S: Scalar>(p: &[S], t: f64) -> S {
    p[0] * (-p[1] * t).exp() * (p[2] * t + p[3]).cos()
}

fn main() -> Result<(), dualtape::Error> {
    let mut noise = fastrand::Rng::with_seed(1);
    let sample = |t: f64| (t, oscillation(&TRUTH, t) + 0.05 * (noise.f64() - 0.5));
    let samples: Vec<(f64, f64)> = Array1::linspace(0.0, 6.0, 200).into_iter().map(sample).collect();

    let mut p = [1.5, 0.3, 2.8, 0.8];
    for step in 0..20 {
        let (residuals, j) = value_and_jacobian(
            |p| Array1::from_iter(samples.iter().map(|&(t, y)| oscillation(p, t) - y)),
            &p,
        )?;
        println!("step {step}: sum of squares {:9.6} at {p:.4?}", residuals.dot(&residuals));
        let normal_matrix = Tensor::<f64>::constant(j.t().dot(&j));
        let update = normal_matrix.solve(j.t().dot(&residuals))?;
        p.iter_mut().zip(update.to_scalars()).for_each(|(p, update)| *p -= update);
        if update.norm() < 1e-9 {
            break;
        }
    }
    println!("fitted {p:.4?}\ntruth  {TRUTH:.4?}");
    Ok(())
}
