//! Builds many exported files into one program in each language, with warnings denied, and calls their functions.

use std::fmt::Write;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use dualtape::{Export, Float};

const C_FLAGS: &str =
    "-std=c99 -pedantic -Wall -Wextra -Wshadow -Wconversion -Wdouble-promotion -Wmissing-prototypes -Werror";

/// What a function wrote, one array after the other. A sparse matrix has been made dense by its pattern.
#[derive(Debug)]
pub struct Answer {
    pub language: &'static str,
    /// 0, or the number of a guard.
    pub status: u32,
    pub numbers: Vec<f64>,
}

type Check<'a> = Box<dyn Fn(&Answer) + 'a>;

#[derive(Default)]
pub struct Suite<'a> {
    /// The Rust and the C of each file, and for each function its case in the two drivers.
    files: Vec<[String; 2]>,
    functions: Vec<(String, [String; 2])>,
    requests: Vec<f64>,
    checks: Vec<Check<'a>>,
}

pub fn choose<'f, F: Float>(export: Export<'f, F>, method: &str) -> Export<'f, F> {
    match method {
        "value" => export.value(),
        "gradient" => export.gradient(),
        "jacobian" => export.jacobian(),
        "jvp" => export.jvp(),
        "vjp" => export.vjp(),
        "hessian" => export.hessian(),
        "hvp" => export.hvp(),
        "sparse_jacobian" => export.sparse_jacobian(),
        "sparse_hessian" => export.sparse_hessian(),
        "sparse_weighted_hessian" => export.sparse_weighted_hessian(),
        _ => unreachable!("{method}"),
    }
}

/// The lengths of the arrays that a method reads and writes, as the manual gives them.
fn arrays(name: &str, method: &str) -> [Vec<String>; 2] {
    let [n, p, m] = ["inputs", "parameters", "outputs"].map(|it| format!("{name}_{it}").to_uppercase());
    let entries = format!("{name}_{method}_entries").to_uppercase();
    let (seed, derivatives) = match method {
        "value" => (None, vec![]),
        "gradient" => (None, vec![n.clone()]),
        "jacobian" => (None, vec![format!("{m} * {n}")]),
        "jvp" => (Some(n.clone()), vec![m.clone()]),
        "vjp" => (Some(m.clone()), vec![n.clone()]),
        "hessian" => (None, vec![n.clone(), format!("{n} * {n}")]),
        "hvp" => (Some(n.clone()), vec![n.clone(), n.clone()]),
        "sparse_jacobian" => (None, vec![entries]),
        "sparse_hessian" => (None, vec![n.clone(), entries]),
        _ => (Some(m.clone()), vec![n.clone(), entries]),
    };
    [[n, p].into_iter().chain(seed).collect(), [vec![m], derivatives].concat()]
}

/// Reads the arguments, calls the function on arrays full of NaN, and writes what it gave.
fn cases<F: Float>(name: &str, method: &str) -> [String; 2] {
    let (real, c_real) = if size_of::<F>() == 4 { ("f32", "float") } else { ("f64", "double") };
    let (function, [read, written]) = (format!("{name}_{method}"), arrays(name, method));
    let (upper, prefix) = (function.to_uppercase(), name.to_uppercase());
    let (mut rust, mut c, mut rust_arguments, mut c_arguments) =
        (String::new(), String::new(), vec![], vec![]);
    for (at, len) in read.iter().chain(&written).chain([&format!("{upper}_WORK")]).enumerate() {
        let (is_read, borrow) = if at < read.len() { (true, "&") } else { (false, "&mut ") };
        let binding = if is_read { "" } else { "mut " };
        write!(rust, "let {binding}a{at} = array::<{real}, {{ {len} }}>(io, {is_read}); ").unwrap();
        write!(c, "ARRAY({c_real}, a{at}, {len}, {}) ", u8::from(is_read)).unwrap();
        rust_arguments.push(format!("{borrow}a{at}"));
        c_arguments.push(format!("a{at}"));
    }
    write!(rust, "put({function}_with_work({}).err().unwrap_or(0)); ", rust_arguments.join(", ")).unwrap();
    write!(c, "put({function}_with_work({})); ", c_arguments.join(", ")).unwrap();
    for (len, at) in written.iter().zip(read.len()..) {
        if len.ends_with("ENTRIES") {
            let rows = format!("{prefix}_{}", if method.ends_with("hessian") { "INPUTS" } else { "OUTPUTS" });
            write!(rust, "put_dense(&*a{at}, &{upper}_ROW_OFFSETS, &{upper}_COL_INDICES, {prefix}_INPUTS); ")
                .unwrap();
            write!(
                c,
                "PUT_DENSE(a{at}, {function}_row_offsets, {function}_col_indices, {rows}, {prefix}_INPUTS) "
            )
            .unwrap();
        } else {
            write!(rust, "a{at}.iter().for_each(|&it| put(it)); ").unwrap();
            write!(c, "PUT(a{at}, {len}) ").unwrap();
        }
    }
    [rust, c]
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let errors: String = String::from_utf8_lossy(&output.stderr).chars().take(6000).collect();
    assert!(output.status.success(), "{command:?}: {}\n{errors}", output.status);
    String::from_utf8(output.stdout).expect("it is text")
}

impl<'a> Suite<'a> {
    /// Adds the file with some methods of an export of this name.
    pub fn add<F: Float>(&mut self, name: &str, export: Export<'_, F>, methods: &[&str]) -> crate::Outcome {
        let export = methods.iter().copied().fold(export, choose);
        self.files.push([export.to_rust()?, export.to_c()?]);
        self.functions
            .extend(methods.iter().map(|method| (format!("{name}_{method}"), cases::<F>(name, method))));
        Ok(())
    }

    /// Its number in the file that was added last, if that factorises a matrix.
    pub fn guard_of_pivots(&self) -> Option<u32> {
        let (before, _) = self.files.last()?[0].split_once("  a small matrix")?;
        before.rsplit(' ').next()?.parse().ok()
    }

    /// Notes a call with `x`, the parameters and the seed. `check` will see the answer of each language.
    pub fn call<F: Float>(&mut self, function: &str, arguments: &[&[F]], check: impl Fn(&Answer) + 'a) {
        let index = self.functions.iter().rposition(|(name, _)| name == function).expect("it was added");
        self.requests.push(index as f64);
        self.requests.extend(arguments.concat().into_iter().map(Into::<f64>::into));
        self.checks.push(Box::new(check));
    }

    /// Builds and runs it all in a folder of this name.
    pub fn check(self, label: &str) {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("export").join(label);
        fs::create_dir_all(folder.join("src")).unwrap();
        let requests: Vec<u8> = self.requests.iter().flat_map(|number| number.to_ne_bytes()).collect();
        fs::write(folder.join("requests"), requests).unwrap();
        for (language, program) in [("C", self.build_c(&folder)), ("Rust", self.build_rust(&folder, label))] {
            let printed = run(Command::new(program).stdin(File::open(folder.join("requests")).unwrap()));
            assert_eq!(printed.lines().count(), self.checks.len());
            for (line, check) in printed.lines().zip(&self.checks) {
                let mut numbers = line.split_whitespace().map(|word| word.parse::<f64>().expect("a number"));
                check(&Answer {
                    language,
                    status: numbers.next().unwrap() as u32,
                    numbers: numbers.collect(),
                });
            }
        }
    }

    fn texts(&self, language: usize, case: impl Fn(usize, &str) -> String) -> [String; 2] {
        let cases =
            self.functions.iter().enumerate().map(|(index, (_, cases))| case(index, &cases[language]));
        [self.files.iter().map(|file| file[language].as_str()).collect(), cases.collect()]
    }

    fn build_rust(&self, folder: &Path, label: &str) -> PathBuf {
        let [code, cases] = self.texts(0, |_, case| format!("|io| {{ {case}}},\n"));
        let manifest = format!(
            "[workspace]\n[package]\nname = \"{label}\"\nedition = \"2024\"\n[lib]\nname = \"exported\"\n\
             [dependencies]\nlibm = \"0.2\"\n[profile.dev]\ndebug = false\nincremental = false\n"
        );
        let root =
            "//! Exported code.\n#![no_std]\n#![forbid(unsafe_code)]\n#![deny(warnings, missing_docs)]\n";
        fs::write(folder.join("Cargo.toml"), manifest).unwrap();
        fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.lock"), folder.join("Cargo.lock")).unwrap();
        fs::write(folder.join("src/lib.rs"), root.to_owned() + &code).unwrap();
        fs::write(folder.join("src/main.rs"), include_str!("driver.rs.in").replace("CASES", &cases)).unwrap();
        let target = folder.with_file_name("target");
        run(Command::new(env!("CARGO"))
            .args(["build", "--offline", "--target-dir"])
            .arg(&target)
            .current_dir(folder));
        target.join("debug").join(label)
    }

    fn build_c(&self, folder: &Path) -> PathBuf {
        let [code, cases] = self.texts(1, |index, case| format!("case {index}: {{ {case}break; }}\n"));
        fs::write(folder.join("main.c"), code + &include_str!("driver.c.in").replace("CASES", &cases))
            .unwrap();
        run(Command::new("cc")
            .args(C_FLAGS.split(' '))
            .args(["main.c", "-o", "main", "-lm"])
            .current_dir(folder));
        folder.join("main")
    }
}
