//! Jacobians with structure, on one thread. A Python with jax and casadi adds those peers.
//!
//! ```text
//! dense [PYTHON]    stencils and per-sample gradients, beside the least possible work
//! sparse [PYTHON]   compiled sparse Jacobians and Hessians, beside the plain function
//! growth            the same with 10⁵ and with 10⁶ unknowns
//! ipopt             the share of a swing-up's time that derivatives take, with the feature `ipopt`
//! small             a Kalman filter on small tensors
//! ```

#[path = "../../../../../tests/support/brusselator.rs"]
#[expect(dead_code, reason = "the races of large problems use the rest")]
mod brusselator;
mod dense;
#[cfg(feature = "ipopt")]
mod optimiser;
#[path = "../../../../../tests/support/problems.rs"]
mod problems;
mod small;
mod sparse;

type Outcome = Result<(), dualtape::Error>;

fn main() -> Outcome {
    races::use_one_thread();
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [_, order, unknowns] = &arguments[..] {
        return sparse::at_size(order, unknowns.parse().expect("a number"));
    }
    let peer = arguments.get(1).map(|python| races::Peer::start(python, "structure.py"));
    match arguments.first().map(String::as_str) {
        Some("dense") => dense::run(peer.as_ref()),
        Some("sparse") => sparse::run(peer.as_ref()),
        Some("growth") => sparse::growth(),
        #[cfg(feature = "ipopt")]
        Some("ipopt") => optimiser::run(),
        Some("small") => small::run(),
        _ => Err(dualtape::Error::user("give one of: dense, sparse, growth, ipopt, small")),
    }
}

/// What must agree, whatever the order of the entries.
fn checksum<'a>(entries: impl IntoIterator<Item = &'a f64>) -> Vec<f64> {
    vec![entries.into_iter().map(|entry| entry * entry).sum()]
}
