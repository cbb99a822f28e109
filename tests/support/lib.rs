//! What the workspace's tests share: reference data and comparisons.

pub mod brusselator;
pub mod elementary;
pub mod nist;
#[cfg(doctest)]
mod pages;
pub mod programs;
pub mod workloads;

use std::path::PathBuf;

use dualtape::Scalar;
use ndarray::ArrayD;
use serde_json::Value;

/// Reads a JSON file from the folder that `DUALTAPE_DATA` names, such as `data/nist.json`.
pub fn reference(file: &str) -> Value {
    let folder = std::env::var_os("DUALTAPE_DATA").expect("DUALTAPE_DATA must name the reference folder");
    let path = PathBuf::from(folder).join(file);
    let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    serde_json::from_str(&text).expect("reference files are JSON")
}

/// A number of the reference data, where the non-finite ones are strings.
pub fn number(value: &Value) -> f64 {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).expect("a number")
}

/// A list of numbers of the reference data.
pub fn numbers(value: &Value) -> Vec<f64> {
    value.as_array().expect("a list").iter().map(number).collect()
}

/// A `{"shape", "data"}` object of the reference data.
pub fn array(value: &Value) -> ArrayD<f64> {
    let shape: Vec<usize> = serde_json::from_value(value["shape"].clone()).expect("a shape");
    ArrayD::from_shape_vec(shape, numbers(&value["data"])).expect("as many entries as the shape holds")
}

/// Asserts that entries agree to `tolerance * (1 + |want|)`. NaN matches NaN, and infinities match by sign.
#[track_caller]
pub fn assert_close<'a, 'b>(
    got: impl IntoIterator<Item = &'a f64>,
    want: impl IntoIterator<Item = &'b f64>,
    tolerance: f64,
) {
    let got: Vec<f64> = got.into_iter().copied().collect();
    let want: Vec<f64> = want.into_iter().copied().collect();
    assert_eq!(got.len(), want.len(), "lengths differ");
    for (index, (g, w)) in got.iter().zip(&want).enumerate() {
        let near = w.is_finite() && (g - w).abs() <= tolerance * (1.0 + w.abs());
        assert!(near || g == w || g.is_nan() && w.is_nan(), "entry {index}: got {g:e}, want {w:e}");
    }
}
