//! Checks that the sparsity pattern from a primitive's declared structure holds its whole Jacobian.

use dualtape_core::error::catch;
use dualtape_core::{Error, Float, Tensor, Var};
use dualtape_sparse::Outline;

use crate::check::erase::{Function, constants, widened};
use crate::check::{CheckMode, Finding, FindingKind};
use crate::transform::record;

/// The search ends after this many findings.
const ENOUGH: usize = 64;

/// The derivatives outside the pattern, from onehot seeds in `mode`, which is `Reverse` or `Forward`.
pub(super) fn check<F: Float>(
    f: &Function<'_, Var<F>>,
    point: &[f64],
    mode: CheckMode,
) -> Result<Vec<Finding>, Error> {
    let (recording, ()) = record("check_primitive", |x| Ok(f(x)?.1), &constants::<F>(point), |_| Ok(()))?;
    let mut outline = Outline::default();
    let pattern = catch(|| outline.trace(&recording).and_then(|_| outline.pattern()))?;
    let pulls = mode == CheckMode::Reverse;
    let lines = if pulls { recording.output_len() } else { recording.input_len() };
    let mut findings = Vec::new();
    for line in 0..lines {
        let mut seed = vec![F::zero(); lines];
        seed[line] = F::one();
        let seed = Tensor::from_vec(&[1, lines], seed)?;
        let slopes = if pulls { recording.vjp(seed) } else { recording.jvp(seed) }?;
        for (place, slope) in widened(&slopes.into_scalars()?).into_iter().enumerate() {
            let (output, input) = if pulls { (line, place) } else { (place, line) };
            if slope != 0.0 && pattern.row(output).binary_search(&input).is_err() {
                let finding = Finding::new(mode, FindingKind::Structure, slope, 0.0, 0.0);
                findings.push(Finding { output: Some(output), input: Some(input), ..finding });
            }
        }
        if findings.len() >= ENOUGH {
            break;
        }
    }
    Ok(findings)
}
