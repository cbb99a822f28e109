//! The peers that live in Python, through `compiled.py`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use libloading::Library;
use serde::{Deserialize, Serialize};

use crate::symbol::Listing;

/// A workload as the script reads it.
#[derive(Serialize)]
pub struct Job<'a> {
    pub name: &'a str,
    pub listing: &'a Listing,
    pub x: &'a [f64],
    pub samples: &'a [(f64, f64)],
    pub jacobian: &'a [f64],
    /// dualtape's C, which the script builds just as it builds CasADi's.
    pub exported: String,
}

/// What the script found for a workload. It has checked the results that it timed.
#[derive(Deserialize)]
pub struct Found {
    pub interpreted: f64,
    pub jax: f64,
    /// CasADi's C as a shared library, unless it is too long to compile.
    library: Option<PathBuf>,
    /// dualtape's C as a shared library, and the length of its work space.
    exported: PathBuf,
    work: usize,
}

pub fn run(python: &str, jobs: &[Job<'_>]) -> HashMap<String, Found> {
    let folder = std::env::current_exe().expect("it is running").with_file_name("peers");
    std::fs::create_dir_all(&folder).expect("the build folder is writable");
    std::fs::write(folder.join("jobs.json"), serde_json::to_vec(jobs).expect("they are plain data"))
        .expect("as above");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/python/compiled.py");
    let output = Command::new(python)
        .arg(script)
        .arg(&folder)
        .stderr(Stdio::inherit())
        .output()
        .expect("Python starts");
    assert!(output.status.success(), "compiled.py failed");
    serde_json::from_slice(&output.stdout).expect("compiled.py prints JSON")
}

/// # Safety
/// The library must run nothing when it is loaded, and the function must have the type `T`.
unsafe fn load<T: Copy>(library: &Path, function: &str) -> T {
    // SAFETY: the caller promises both, and the library is never unloaded.
    unsafe {
        let library = Box::leak(Box::new(Library::new(library).expect("it was just built")));
        *library.get(function.as_bytes()).expect("it is exported")
    }
}

impl Found {
    /// Calls dualtape's C, for a function of `outputs` numbers.
    pub fn exported(&self, outputs: usize) -> impl FnMut(&[f64], &mut [f64]) + use<> {
        type Exported = unsafe extern "C" fn(*const f64, *const f64, *mut f64, *mut f64, *mut f64) -> i32;
        let name = if outputs == 1 { "f_gradient_with_work" } else { "f_jacobian_with_work" };
        // SAFETY: the script built this library from the exported C, where both functions have this signature.
        let function: Exported = unsafe { load(&self.exported, name) };
        let (mut value, mut work) = (vec![0.0; outputs], vec![0.0; self.work]);
        move |x: &[f64], jacobian: &mut [f64]| {
            let [value, jacobian, work] = [&mut value[..], jacobian, &mut work].map(<[f64]>::as_mut_ptr);
            // SAFETY: the buffers have the workload's sizes, and it has no parameters.
            unsafe { function(x.as_ptr(), std::ptr::null(), value, jacobian, work) };
        }
    }

    /// Calls the generated C directly, for a function of `outputs` numbers.
    pub fn generated(&self, outputs: usize) -> Option<impl FnMut(&[f64], &mut [f64]) + use<>> {
        type Generated =
            unsafe extern "C" fn(*const *const f64, *const *mut f64, *mut i64, *mut f64, i32) -> i32;
        // SAFETY: the script built this library from CasADi's C, whose function `f` has this signature.
        let function: Generated = unsafe { load(self.library.as_ref()?, "f") };
        let mut value = vec![0.0; outputs];
        Some(move |x: &[f64], jacobian: &mut [f64]| {
            let results = [value.as_mut_ptr(), jacobian.as_mut_ptr()];
            // SAFETY: the buffers have the workload's sizes, and a scalar function keeps its work on the stack.
            unsafe { function(&x.as_ptr(), results.as_ptr(), std::ptr::null_mut(), std::ptr::null_mut(), 0) };
        })
    }
}
