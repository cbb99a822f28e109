//! The inputs that are timed, their larger versions, and the comparison of outputs.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::{Value, json};

/// One function of the suite on one input.
#[derive(Clone, Deserialize)]
pub struct Case {
    /// The eval.
    pub module: String,
    /// Its function.
    pub function: String,
    /// The input.
    pub input: Value,
    /// The reference output, or `null` if there is none.
    pub output: Value,
}

/// The folder of the suite's cases.
pub fn folder() -> Result<PathBuf> {
    let data = std::env::var_os("DUALTAPE_DATA").context("DUALTAPE_DATA must name the reference folder")?;
    Ok(PathBuf::from(data).join("gradbench"))
}

fn uniform(count: usize) -> Value {
    let mut generator = fastrand::Rng::with_seed(1);
    (0..count).map(|_| generator.f64()).collect()
}

impl Case {
    /// Reads a file of the [`folder`], which may be compressed.
    pub fn read(name: &str) -> Result<Self> {
        let path = folder()?.join(name);
        let file = File::open(&path).with_context(|| path.display().to_string())?;
        Ok(match name.ends_with(".gz") {
            true => serde_json::from_reader(BufReader::new(GzDecoder::new(file)))?,
            false => serde_json::from_reader(BufReader::new(file))?,
        })
    }

    /// The four pairs of modes of an eval that nests derivatives.
    pub(super) fn modes(module: &str) -> Result<Vec<Self>> {
        ["ff", "fr", "rf", "rr"]
            .iter()
            .map(|mode| Self::read(&format!("small/{module}-{mode}.json")))
            .collect()
    }

    /// The input on which an eval that has a size is timed.
    pub fn timed(module: &str) -> Result<Self> {
        match module {
            "lse" => Ok(Self {
                input: json!({ "x": uniform(320_000) }),
                output: Value::Null,
                ..Self::read("small/lse-gradient.json")?
            }),
            _ => Self::read(&format!("timing/{module}.json.gz")),
        }
    }

    /// The case with ten times the work for its primal.
    pub(super) fn tenfold(&self) -> Result<Self> {
        let mut input = self.input.clone();
        let fields: &[&str] = match &*self.module {
            "gmm" => &["/n", "/x"],
            "ba" => &["/n", "/m", "/p"],
            "ht" => &[
                "/us",
                "/data/points",
                "/data/correspondences",
                "/data/model/base_positions",
                "/data/model/weights",
            ],
            "lstm" => &["/sequence"],
            "kmeans" => &["/points"],
            "llsq" => &["/n"],
            "lse" | "ode" => &["/x"],
            "det" => {
                ensure!(input["ell"] == 9, "only after the ninth does a row make ten times the work");
                input = json!({ "ell": 10, "A": uniform(100) });
                &[]
            }
            other => bail!("{other} has no size"),
        };
        for field in fields {
            let value = input.pointer_mut(field).with_context(|| format!("the input has no {field}"))?;
            *value = match &*value {
                Value::Array(items) => items.iter().cycle().take(10 * items.len()).cloned().collect(),
                count => (10 * count.as_u64().with_context(|| format!("{field} is no count"))?).into(),
            };
        }
        Ok(Self { module: self.module.clone(), function: self.function.clone(), input, output: Value::Null })
    }
}

/// Requires the same structure, and each field's numbers to agree to `tolerance` times its largest.
pub fn compare(got: &Value, want: &Value, tolerance: f64) -> Result<()> {
    if let (Value::Object(got), Value::Object(want)) = (got, want) {
        ensure!(got.keys().eq(want.keys()), "the keys differ");
        return want.iter().try_for_each(|(key, want)| {
            compare(&got[key], want, tolerance).with_context(|| format!("in `{key}`"))
        });
    }
    let mut pairs = Vec::new();
    pair_up(got, want, &mut pairs)?;
    let allowed = tolerance * pairs.iter().fold(0.0, |largest, (_, want)| want.abs().max(largest));
    for (index, (got, want)) in pairs.into_iter().enumerate() {
        ensure!((got - want).abs() <= allowed, "entry {index} is {got:e}, not {want:e}");
    }
    Ok(())
}

fn pair_up(got: &Value, want: &Value, pairs: &mut Vec<(f64, f64)>) -> Result<()> {
    if let (Value::Array(got), Value::Array(want)) = (got, want) {
        ensure!(got.len() == want.len(), "a list has {} items, not {}", got.len(), want.len());
        return got.iter().zip(want).try_for_each(|(got, want)| pair_up(got, want, pairs));
    }
    pairs.push(got.as_f64().zip(want.as_f64()).context("the structures differ")?);
    Ok(())
}
