//! Runs the examples in the README and the manual as doctests.

macro_rules! pages {
    ($($(#[$condition:meta])* $module:ident $path:literal;)*) => {$(
        $(#[$condition])*
        #[doc = include_str!(concat!("../../", $path))]
        mod $module {}
    )*};
}

pages! {
    readme "README.md";
    #[cfg(feature = "jit")]
    compiling "docs/compiling.md";
    custom_rules "docs/custom-rules.md";
    ecosystem "docs/ecosystem.md";
    from_jax "docs/from-jax.md";
    jacobians "docs/jacobians.md";
    nesting "docs/nesting.md";
    primitives "docs/primitives.md";
    transforms "docs/transforms.md";
}
