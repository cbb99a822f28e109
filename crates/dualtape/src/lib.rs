//! Automatic differentiation for stable Rust: gradients, Jacobians and Hessians of closures.
