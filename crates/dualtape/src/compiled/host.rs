//! Chooses the code generator.

use std::sync::LazyLock;

use dualtape_ir::native::Generator;

use crate::{Error, ErrorKind};

/// The best that the processor runs, or the one that `DUALTAPE_ISA` names.
pub(super) fn generator() -> Result<Generator, Error> {
    static CHOICE: LazyLock<Result<Generator, String>> = LazyLock::new(|| {
        #[cfg(feature = "jit")]
        let backends = dualtape_jit::backends();
        #[cfg(not(feature = "jit"))]
        let backends = Vec::new();
        let choices: Vec<Generator> = backends.into_iter().map(Some).chain([None]).collect();
        let Some(wanted) = std::env::var_os("DUALTAPE_ISA").filter(|it| !it.is_empty()) else {
            return Ok(choices[0]);
        };
        let names: Vec<&str> = choices.iter().map(|&choice| name(choice)).collect();
        let position = names.iter().position(|&name| wanted == name);
        position
            .map(|at| choices[at])
            .ok_or(format!("DUALTAPE_ISA is {wanted:?}, but only {names:?} can run here"))
    });
    CHOICE.clone().map_err(|cause| Error::new(ErrorKind::InvalidArgument, "compile", cause))
}

fn name(generator: Generator) -> &'static str {
    generator.map_or("portable", |backend| backend.name())
}
