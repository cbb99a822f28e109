//! Large problems. Each run measures one thing, so that the peak memory of the process is that of the work.
//!
//! ```text
//! sparse                          a Brusselator Jacobian with 10⁴ unknowns, beside echidna if that feature is on
//! scale                           the first call with 10⁵ and with 10⁶ unknowns
//! checkpoint                      the gradient of 10⁶ steps of a 100-state ODE
//! sum                             the gradient of a sum of 10⁶ terms, on one thread and on two
//! ```

#[path = "../../../../../tests/support/brusselator.rs"]
mod brusselator;
mod checkpoint;
mod sparse;
mod sum;

type Outcome<T = ()> = Result<T, dualtape::Error>;

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["sparse"] => sparse::first_and_prepared(),
        ["scale"] => sparse::each_at_scale(),
        ["scale", form @ ("scalars" | "tensors" | "hessian")] => sparse::scale(form),
        ["checkpoint"] => checkpoint::run(),
        ["sum"] => sum::run(),
        _ => Err(dualtape::Error::user("give one of: sparse, scale, checkpoint, sum")),
    }
}

/// The least seconds of some calls, and the last result.
fn least<T>(calls: usize, work: impl FnMut() -> Outcome<T>) -> Outcome<(f64, T)> {
    let (seconds, result) = races::alone(calls, work);
    Ok((seconds, result?))
}

fn assert_near(got: f64, want: f64) {
    assert!((got - want).abs() <= 1e-10 * (1.0 + want.abs()), "{got} is not {want}");
}
