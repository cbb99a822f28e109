//! Whole programs that branch, as people write them.

use dualtape::prelude::*;
use dualtape_workspace::assert_close;

use crate::Outcome;

#[expect(dead_code, reason = "only the sets that branch are run")]
#[allow(clippy::needless_range_loop, clippy::assign_op_pattern, reason = "it is code as people write it")]
mod sets {
    use dualtape::Scalar;

    include!("../support/ordinary_loops.rs");
    include!("../support/branching_loops.rs");
    include!("../support/assorted_branching.rs");
    include!("../support/further_branching.rs");
}

fn eval<S: Scalar>(name: &str, x: &[S], data: &[f64]) -> S {
    if sets::BRANCHING.contains(&name) {
        sets::eval_branching(name, x, data)
    } else if sets::ASSORTED_BRANCHING.contains(&name) {
        sets::eval_assorted_branching(name, x, data)
    } else {
        sets::eval_further_branching(name, x, data)
    }
}

/// A debug build takes over a minute at the sizes of the race.
fn shortened(name: &str, mut numbers: Vec<f64>) -> Vec<f64> {
    let divisor = match name {
        "warp" | "seismic" => 1,
        "decoder" if numbers.len() < 1000 => 1,
        "render" | "cholesky" => 2,
        _ => 10,
    };
    if numbers.len() > 100 {
        numbers.truncate(numbers.len() / divisor);
    }
    numbers
}

#[test]
fn branching_programs_agree_with_the_tape_and_never_run_on_it() -> Outcome {
    let tuned = sets::BRANCHING.map(|name| (name, sets::setup_branching(name)));
    let assorted = sets::ASSORTED_BRANCHING.map(|name| (name, sets::setup_assorted_branching(name)));
    let further = sets::FURTHER_BRANCHING.map(|name| (name, sets::setup_further_branching(name)));
    for (name, (start, data)) in tuned.into_iter().chain(assorted).chain(further) {
        let [start, data] = [start, data].map(|numbers| shortened(name, numbers));
        let mut f = compile(|x| eval(name, x, &data), &start)?;
        let x = &sets::wander(&start)[0];
        let mut gradient = vec![f64::NAN; x.len()];
        let value = f.grad_into(x, &mut gradient)?;
        let (taped_value, taped_gradient) = value_and_grad(|x| eval(name, x, &data), x)?;
        assert_close(gradient.iter().chain([&value]), taped_gradient.iter().chain([&taped_value]), 1e-9);
        assert_eq!((f.stats().guard_failures(), f.stats().taped_calls()), (0, 0), "{name}: {}", f.report());
    }
    Ok(())
}
