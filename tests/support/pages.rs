//! Runs the examples in the README and the manual as doctests.

macro_rules! pages {
    ($($(#[$condition:meta])* $module:ident $path:literal;)*) => {$(
        $(#[$condition])*
        #[doc = include_str!(concat!("../../", $path))]
        mod $module {}
    )*};
}

pages! {
    #[cfg(feature = "compile")]
    readme "README.md";
    crate_page "crates/dualtape/README.md";
    arrays "docs/arrays.md";
    audit "docs/audit.md";
    #[cfg(feature = "compile")]
    batches "docs/batches.md";
    #[cfg(feature = "compile")]
    compiling "docs/compiling.md";
    conventions "docs/conventions.md";
    custom_rules "docs/custom-rules.md";
    ecosystem "docs/ecosystem.md";
    #[cfg(feature = "compile")]
    export "docs/export.md";
    from_jax "docs/from-jax.md";
    geometry "docs/geometry.md";
    gradient_checking "docs/gradient-checking.md";
    jacobians "docs/jacobians.md";
    large_problems "docs/large-problems.md";
    limits "docs/limits.md";
    matrix_functions "docs/matrix-functions.md";
    nesting "docs/nesting.md";
    #[cfg(feature = "derive")]
    own_types "docs/own-types.md";
    primitives "docs/primitives.md";
    recipe_adaptive_ode "docs/recipes/adaptive-ode.md";
    #[cfg(feature = "compile")]
    recipe_monte_carlo "docs/recipes/monte-carlo.md";
    #[cfg(feature = "compile")]
    recipe_pose_graph "docs/recipes/pose-graph.md";
    recipe_roots "docs/recipes/roots.md";
    #[cfg(feature = "compile")]
    recipe_slow_gradient "docs/recipes/slow-gradient.md";
    recipe_wrong_gradient "docs/recipes/wrong-gradient.md";
    #[cfg(feature = "fft")]
    signals "docs/signals.md";
    #[cfg(feature = "compile")]
    sparse "docs/sparse.md";
    special_functions "docs/special-functions.md";
    taylor_mode "docs/taylor-mode.md";
    transforms "docs/transforms.md";
}
