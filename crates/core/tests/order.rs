//! A module of this crate uses only those before it, apart from one seam.

use std::fs;
use std::path::{Path, PathBuf};

/// Each layer's modules, and the names that the crate's root gives them.
const LAYERS: [&str; 8] = [
    "error limits observe pages precompiled rare rarely_called spare tag Error ErrorKind",
    "math",
    "table",
    "number Float Number RealScalar Scalar",
    "builtin kernels primitive singular tensor Cotangents IntoTensor Keep Point Primitive Shape Structure Tangents Tensor",
    "tape",
    "var Var",
    "io Input Output",
];

/// A number type names its tensor storage, and the operations on it.
const SEAM: [&str; 3] = ["number/level.rs", "number/mod.rs", "number/plain.rs"];

fn layer(name: &str) -> Option<usize> {
    LAYERS.iter().position(|names| names.split(' ').any(|own| own == name))
}

fn files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(folder) => folder.flat_map(|entry| files(entry.expect("it is readable").path())).collect(),
        Err(_) => vec![path],
    }
}

/// What follows each `crate::` in code. Links do not count, and a macro's `$crate::` belongs to the module that calls it.
fn names_used(source: &str) -> Vec<String> {
    let lines = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let code = lines.collect::<String>().replace("$crate::", "").replace("](crate::", "");
    let first_word =
        |path: &str| path.trim().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect();
    let names = |rest: &str| match rest.strip_prefix('{').and_then(|list| list.split_once('}')) {
        Some((list, _)) => list.split(',').map(first_word).collect(),
        None => vec![first_word(rest)],
    };
    code.split("crate::").skip(1).flat_map(names).filter(|name: &String| !name.is_empty()).collect()
}

#[test]
fn only_the_seam_points_back() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in files(root.clone()).iter().filter(|file| !file.ends_with("lib.rs")) {
        let path = file.strip_prefix(&root).expect("it lies under the root");
        let module = path.iter().next().and_then(|first| first.to_str()).expect("it has a name");
        let own = layer(module.trim_end_matches(".rs")).unwrap_or_else(|| panic!("{module} needs a layer"));
        let last = own + usize::from(SEAM.iter().any(|seam| path == Path::new(seam)));
        for name in names_used(&fs::read_to_string(file).expect("it is readable")) {
            // The macros that implement a number type are exported from the root.
            let used = layer(if name.starts_with("impl_") { "number" } else { &name });
            assert!(used.is_some_and(|used| used <= last), "{} uses `{name}`", path.display());
        }
    }
}
