//! Reading and checking the evals' inputs, and writing matrices.

use anyhow::{Context, Result, ensure};
use ndarray::{ArcArray2, ArrayRef2};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Decodes an input. An error names the field.
pub fn parse<T: DeserializeOwned>(input: &Value) -> Result<T> {
    serde_path_to_error::deserialize(input).context("the input is malformed")
}

/// Decodes a list of rows, for `deserialize_with`.
pub fn matrix<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ArcArray2<f64>, D::Error> {
    let rows = Vec::<Vec<f64>>::deserialize(deserializer)?;
    let width = rows.first().map_or(0, Vec::len);
    if rows.iter().any(|row| row.len() != width) {
        return Err(Error::custom("the rows differ in length"));
    }
    ArcArray2::from_shape_vec([rows.len(), width], rows.concat()).map_err(Error::custom)
}

/// Encodes a matrix as a list of rows.
pub fn to_rows(matrix: &ArrayRef2<f64>) -> Value {
    matrix.rows().into_iter().map(|row| row.to_vec()).collect()
}

/// The rows of a decoded matrix, which has at least one column.
pub fn rows(matrix: &ArcArray2<f64>) -> std::slice::ChunksExact<'_, f64> {
    entries(matrix).chunks_exact(matrix.ncols())
}

/// The entries of a decoded matrix, row by row.
pub fn entries(matrix: &ArcArray2<f64>) -> &[f64] {
    matrix.as_slice().expect("decoded matrices are row-major")
}

pub fn check_shape(field: &str, shape: &[usize], due: &[usize]) -> Result<()> {
    ensure!(shape == due, "`{field}` has shape {shape:?}, where {due:?} is due");
    Ok(())
}

/// Refuses a size that is too small, or whose items would not fit the library's memory budget.
pub fn check_size(field: &str, size: usize, least: usize, bytes_each: usize) -> Result<()> {
    let most = dualtape::memory_budget() / bytes_each as u64;
    ensure!(size >= least && size as u64 <= most, "`{field}` is {size}, but must be from {least} to {most}");
    Ok(())
}
