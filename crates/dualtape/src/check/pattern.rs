//! Recognises the usual slips in the findings of a check.

use super::Finding;

/// Whether `value` would pass in place of a finding's derivative, with room for its own rounding.
pub(super) fn fits(finding: &Finding, value: f64) -> bool {
    (value - finding.expected).abs() <= finding.tolerance.max(1e-6 * value.abs())
}

/// Says so if one sign or one factor explains every failure.
pub(super) fn common_factor(findings: &[Finding]) -> Option<String> {
    let failures: Vec<&Finding> = findings.iter().filter(|finding| finding.kind.is_failure()).collect();
    let sharpest = |finding: &&&Finding| finding.expected.abs() / finding.tolerance;
    let first = failures.iter().max_by(|a, b| sharpest(a).total_cmp(&sharpest(b)))?;
    let factor = first.derivative / first.expected;
    let explains = |factor: f64| failures.iter().all(|finding| fits(finding, finding.derivative / factor));
    let entry = |finding: &Finding| (finding.output, finding.input, finding.second_input);
    let several = failures.iter().any(|finding| entry(finding) != entry(first));
    // Any one entry is some factor off, so that factor must be a simple one.
    let simple = if factor.abs() < 1.0 { factor.recip().round().recip() } else { factor.round() };
    if !factor.is_normal() || fits(first, 0.0) {
        None
    } else if explains(-1.0) {
        Some("it looks like a wrong sign".into())
    } else if simple.abs() <= 12.0 && simple.abs() >= 1.0 / 12.0 && simple != 1.0 && explains(simple) {
        Some(format!("it looks like a constant factor of {simple:.4}"))
    } else {
        (several && explains(factor)).then(|| format!("it looks like a constant factor of {factor:.6}"))
    }
}
