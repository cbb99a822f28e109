//! Executable memory, freed on drop.

use std::sync::{LazyLock, Mutex, PoisonError};

use cranelift_codegen::Context;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, default_libcall_names};
use dualtape_core::{Error, ErrorKind};

use dualtape_ir::native::Piece;

pub(crate) struct Host {
    isa: OwnedTargetIsa,
    /// The float registers to fill; one is left for Cranelift's temporaries.
    pub(crate) registers: usize,
    pub(crate) has_fma: bool,
}

/// This processor, if Cranelift generates code for it.
pub(crate) static HOST: LazyLock<Option<Host>> = LazyLock::new(|| {
    let mut flags = settings::builder();
    // The graph arrives optimised and ordered, and Cranelift's own passes would reorder it.
    let verify = if cfg!(test) { "true" } else { "false" };
    for (name, value) in [("opt_level", "none"), ("enable_verifier", verify), ("unwind_info", "false")] {
        flags.set(name, value).expect("a setting of this version of Cranelift");
    }
    let isa = cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()?;
    let registers = if cfg!(target_arch = "x86_64") { 15 } else { 30 };
    Some(Host { has_fma: isa.has_native_fma(), isa, registers })
});

/// The lock is never contended: it only makes the module `Sync`.
pub(crate) struct Code(Mutex<Option<JITModule>>);

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Limit, "compile", format_args!("machine code could not be made: {cause}"))
}

impl Code {
    pub(crate) fn new(host: &Host) -> Self {
        Self(Mutex::new(Some(JITModule::new(JITBuilder::with_isa(
            host.isa.clone(),
            default_libcall_names(),
        )))))
    }

    pub(crate) fn module(&mut self) -> &mut JITModule {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner).as_mut().expect("present until dropped")
    }

    /// Compiles the function in `context`, and clears the context for the next.
    pub(crate) fn define(&mut self, context: &mut Context) -> Result<FuncId, Error> {
        let module = self.module();
        let id = module.declare_anonymous_function(&context.func.signature).map_err(failed)?;
        module.define_function(id, context).map_err(failed)?;
        module.clear_context(context);
        Ok(id)
    }

    pub(crate) fn make_executable(&mut self) -> Result<(), Error> {
        self.module().finalize_definitions().map_err(failed)
    }

    /// A function that was defined with the signature of a [`Piece`]. It lives as long as `self`.
    pub(crate) fn piece(&mut self, id: FuncId) -> Piece {
        let address = self.module().get_finalized_function(id);
        // SAFETY: every function in the module has this signature, in the host's C convention.
        unsafe { std::mem::transmute::<*const u8, Piece>(address) }
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        if let Some(module) = self.0.get_mut().unwrap_or_else(PoisonError::into_inner).take() {
            // SAFETY: the pieces are kept beside their `Code`, and called only through a borrow of both.
            unsafe { module.free_memory() }
        }
    }
}
