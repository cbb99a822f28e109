//! Where the time of a solve with Ipopt goes.

#[path = "../../../../../tests/integrations/solvers/src/ipopt/mod.rs"]
#[expect(dead_code, reason = "its tests use the rest")]
mod ipopt;
#[path = "../../../../../tests/integrations/solvers/tests/swing_up/mod.rs"]
mod swing_up;

use self::ipopt::{Program, Setting, solve};
use crate::{Outcome, problems};

pub fn run() -> Outcome {
    let program = swing_up::SwingUp { knots: 1000 };
    let (seconds, solution) = races::alone(1, || {
        solve(
            &program,
            &program.start(),
            &[(c"print_level", Setting::Integer(0)), (c"sb", Setting::Text(c"yes"))],
        )
    });
    let solution = solution?;
    let [before, during] =
        [solution.preparation, solution.evaluation].map(|time| 100.0 * time.as_secs_f64() / seconds);
    println!(
        "Ipopt solves the swing-up of 5,000 variables in {seconds:.2} s. Values and derivatives take {during:.1}% of \
         that, and compiling {before:.1}%."
    );
    Ok(())
}
