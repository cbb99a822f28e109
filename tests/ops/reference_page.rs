//! The table of built-in operations against the reference page, and against the methods that exist.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use dualtape::Tensor;
use dualtape_ops::table::{Erased, Function, Row, sections};

type Outcome = Result<Tensor<f64>, dualtape::Error>;

/// An expression on plain floats.
struct Plain(fn(&[Tensor<f64>]) -> Outcome);

impl Erased for Plain {
    fn of<E: Function>() -> Self {
        Self(E::call)
    }
}

fn rows() -> impl Iterator<Item = Row<Plain>> {
    sections().into_iter().flat_map(|(_, rows)| rows)
}

fn path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(file)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

#[test]
fn the_page_lists_the_table() {
    const START: &str =
        "<!-- From crates/ops/src/table: DUALTAPE_WRITE_PAGE=1 cargo test --test ops reference_page -->\n";
    const END: &str = "<!-- End of the table -->\n";
    let mut table = String::new();
    for (heading, rows) in sections::<Plain>() {
        writeln!(table, "\n### {heading}\n\n| Call | Meaning |\n|---|---|").unwrap();
        rows.iter().for_each(|row| writeln!(table, "| {} | {} |", row.call, row.meaning).unwrap());
    }
    let page = fs::read_to_string(path("docs/reference/primitives.md")).unwrap().replace("\r\n", "\n");
    let (before, after) = (page.split_once(START).unwrap().0, page.split_once(END).unwrap().1);
    let want = format!("{before}{START}{table}\n{END}{after}");
    if std::env::var_os("DUALTAPE_WRITE_PAGE").is_some() {
        return fs::write(path("docs/reference/primitives.md"), want).unwrap();
    }
    let differing = page.lines().zip(want.lines()).find(|(page, table)| page != table);
    assert_eq!(differing, None, "the page and the table differ; DUALTAPE_WRITE_PAGE=1 rewrites the page");
}

/// The names that the extension traits and the core's lists of tensor functions define.
fn methods() -> Vec<String> {
    let source = |file: &str| fs::read_to_string(path(file)).unwrap();
    let mut names = Vec::new();
    let traits =
        ["linalg", "reduce", "shape", "structural"].map(|module| format!("crates/ops/src/{module}/mod.rs"));
    for file in traits.iter().map(String::as_str).chain(["crates/core/src/tensor/methods.rs"]) {
        let text = source(file);
        let signatures =
            text.lines().filter_map(|line| line.strip_prefix("    fn ").or(line.strip_prefix("    pub fn ")));
        names.extend(signatures.filter_map(|rest| words(rest).next()).map(String::from));
    }
    // These lines end in `method Operation;`.
    let listed = source("crates/core/src/number/functions.rs");
    let entries = listed
        .lines()
        .filter(|line| line.starts_with("            "))
        .filter_map(|line| line.strip_suffix(';'));
    names.extend(entries.filter_map(|line| line.rsplit(' ').nth(1)).map(String::from));
    names
}

#[test]
fn every_method_has_a_row_with_a_case_that_calls_it() {
    let (rows, mut methods) = (Vec::from_iter(rows()), methods());
    assert!(
        ["sin", "hypot", "sum", "diag", "flip", "prod", "solve"]
            .iter()
            .all(|name| methods.contains(&name.to_string()))
    );
    methods.retain(|method| {
        let names = |text: &str| words(text).any(|word| word == method);
        !rows.iter().any(|row| names(row.call) && row.cases.iter().any(|case| names(case.source)))
    });
    assert!(methods.is_empty(), "add {methods:?} to crates/ops/src/table");
}

#[test]
fn every_row_has_a_point_with_an_empty_axis() {
    for row in rows() {
        let mut points =
            row.cases.iter().flat_map(|case| case.points.iter().map(|point| (&case.function, point)));
        let found = points.any(|(Plain(function), point)| {
            let inputs = Vec::from_iter(point.iter().map(Tensor::constant));
            inputs.iter().any(Tensor::is_empty) || function(&inputs).unwrap().is_empty()
        });
        assert!(found, "{}", row.call);
    }
}
