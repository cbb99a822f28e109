//! The program of the tutorial: finds a pendulum's stiffness and friction from ten readings of its angle.

use dualtape::Error;
use dualtape::prelude::*;

/// The angle in radians, read every 0.2 seconds after a release from rest at 1 radian.
const READINGS: [f64; 10] = [0.775, 0.206, -0.431, -0.807, -0.782, -0.394, 0.170, 0.599, 0.719, 0.481];

/// How far the simulation is from each reading. `p` holds the stiffness and the friction.
fn residuals<S: Scalar>(p: &[S]) -> Vec<S> {
    let (mut angle, mut speed) = (S::from(1.0), S::from(0.0));
    let mut residuals = Vec::new();
    for reading in READINGS {
        for _ in 0..200 {
            speed += 0.001 * (-p[0] * angle.sin() - p[1] * speed);
            angle += 0.001 * speed;
        }
        residuals.push(angle - reading);
    }
    residuals
}

fn loss<S: Scalar>(p: &[S]) -> S {
    residuals(p).iter().map(|&r| r * r).sum()
}

fn gradient() -> Result<(), Error> {
    let guess = [12.0, 0.2];
    println!("plain loss {:.4}", loss(&guess));
    let (value, gradient) = value_and_grad(loss, &guess)?;
    println!("loss {value:.4}, gradient {gradient:.4?}");
    Ok(())
}

#[test]
fn the_loss_has_the_right_derivatives() {
    assert_gradcheck!(loss, &[12.0, 0.2]);
}

/// A mistake: the friction is read as a plain float.
fn careless_loss<S: Scalar>(p: &[S]) -> S {
    loss(&[p[0], S::from(p[1].value())])
}

fn check() -> Result<(), Error> {
    println!("loss: {:?}", gradcheck(loss, &[12.0, 0.2])?.verdict());
    println!("careless loss: {:?}", gradcheck(careless_loss, &[12.0, 0.2])?.verdict());
    Ok(())
}

fn sensitivities() -> Result<(), Error> {
    let j = jacobian(residuals, &[12.0, 0.2])?;
    println!("shape {:?}, last row {:.4}", j.shape(), j.row(9));
    Ok(())
}

fn fit() -> Result<[f64; 2], Error> {
    let mut p = [12.0, 0.2];
    for iteration in 1..=4 {
        let (r, j) = value_and_jacobian(residuals, &p)?;
        let (r, j) = (Tensor::<f64>::from_scalars(&[10], &r), Tensor::<f64>::constant(j));
        let step = j.t().matmul(&j).solve(j.t().matmul(&r))?.to_scalars();
        p = [p[0] - step[0], p[1] - step[1]];
        println!("{iteration}: stiffness {:.4}, friction {:.4}, loss {:.6}", p[0], p[1], loss(&p));
    }
    Ok(p)
}

fn profile(best: [f64; 2]) -> Result<(), Error> {
    let mut f = compile(loss, &best)?;
    let (mut gradient, mut steepest) = ([0.0; 2], 0.0_f64);
    for k in 0..1000 {
        f.grad_into(&[13.0 + 0.002 * f64::from(k), best[1]], &mut gradient)?;
        steepest = steepest.max(gradient[0].abs());
    }
    println!("steepest slope {steepest:.4}");
    println!(
        "{} calls, {} trace, {} on the tape",
        f.stats().calls(),
        f.stats().traces(),
        f.stats().taped_calls()
    );
    eprintln!("{}", f.report());
    Ok(())
}

fn main() -> Result<(), Error> {
    gradient()?;
    check()?;
    sensitivities()?;
    let best = fit()?;
    profile(best)
}
