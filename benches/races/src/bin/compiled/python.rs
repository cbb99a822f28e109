//! The peers that live in Python, through `compiled.py`.

use std::collections::HashMap;
use std::path::PathBuf;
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
}

/// What the script found for a workload. It has checked the results that it timed.
#[derive(Deserialize)]
pub struct Found {
    pub interpreted: f64,
    pub jax: f64,
    /// CasADi's C as a shared library, unless it is too long to compile.
    library: Option<PathBuf>,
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

impl Found {
    /// Calls the generated C directly, for a function of `outputs` numbers.
    pub fn generated(&self, outputs: usize) -> Option<impl FnMut(&[f64], &mut [f64]) + use<>> {
        type Generated =
            unsafe extern "C" fn(*const *const f64, *const *mut f64, *mut i64, *mut f64, i32) -> i32;
        // SAFETY: the script built this library from CasADi's C, whose function `f` has this signature.
        let function = unsafe {
            let library =
                Box::leak(Box::new(Library::new(self.library.as_ref()?).expect("it was just built")));
            *library.get::<Generated>(b"f").expect("it is exported")
        };
        let mut value = vec![0.0; outputs];
        Some(move |x: &[f64], jacobian: &mut [f64]| {
            let results = [value.as_mut_ptr(), jacobian.as_mut_ptr()];
            // SAFETY: the buffers have the workload's sizes, and a scalar function keeps its work on the stack.
            unsafe { function(&x.as_ptr(), results.as_ptr(), std::ptr::null_mut(), std::ptr::null_mut(), 0) };
        })
    }
}
