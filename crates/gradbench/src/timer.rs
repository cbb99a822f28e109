//! Repeats a function as often as the input asks, and times each run.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;
use dualtape::CompileReport;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{heap, input};

/// One timed step.
#[derive(Deserialize, Serialize)]
pub struct Timing {
    pub name: String,
    pub nanoseconds: u64,
}

/// What a reply says about cost.
#[derive(Default, Deserialize, Serialize)]
pub struct Cost {
    pub timings: Vec<Timing>,
    /// The most heap memory that compiling or the first run held beyond the inputs, if the message asked for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_bytes: Option<usize>,
    /// How a function that was compiled whole ran, in the library's words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compiled: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Repeats {
    min_runs: u64,
    min_seconds: f64,
}

pub struct Timer {
    repeats: Repeats,
    measures_memory: bool,
    cost: Cost,
}

impl Timer {
    pub fn new(input: &Value, measures_memory: bool) -> Result<Self> {
        let repeats = if input.is_object() { input::parse(input)? } else { Repeats::default() };
        Ok(Self { repeats, measures_memory, cost: Cost::default() })
    }

    /// Times a compilation, which must not see the point that is differentiated at.
    pub fn compile<T>(&mut self, build: impl FnOnce() -> Result<T>) -> Result<T> {
        self.prepare("compile", build)
    }

    /// Times `run` at least once, and returns its last result.
    pub fn repeat<T>(&mut self, mut run: impl FnMut() -> Result<T>) -> Result<T> {
        if self.measures_memory {
            // Counting slows allocation, so this run goes by another name.
            self.prepare("counted", &mut run)?;
        }
        let (mut runs, mut total) = (0, Duration::ZERO);
        loop {
            let (result, elapsed) = self.time("evaluate", &mut run)?;
            (runs, total) = (runs + 1, total + elapsed);
            if runs >= self.repeats.min_runs && total.as_secs_f64() >= self.repeats.min_seconds {
                return Ok(result);
            }
        }
    }

    /// As [`repeat`](Self::repeat), for a result that is the output as it stands.
    pub fn output<T: Serialize>(&mut self, run: impl FnMut() -> Result<T>) -> Result<Value> {
        Ok(serde_json::to_value(self.repeat(run)?)?)
    }

    pub fn explain(&mut self, report: CompileReport) {
        self.cost.compiled = Some(report.to_string());
    }

    pub fn finish(self) -> Cost {
        self.cost
    }

    /// Times a step that happens once, and counts its memory if that is asked for.
    fn prepare<T>(&mut self, name: &str, step: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.measures_memory {
            return Ok(self.time(name, step)?.0);
        }
        let (result, peak_bytes) = heap::peak_during(|| self.time(name, step));
        self.cost.peak_bytes = self.cost.peak_bytes.max(Some(peak_bytes));
        Ok(result?.0)
    }

    fn time<T>(&mut self, name: &str, step: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
        let start = Instant::now();
        let result = black_box(black_box(step)()?);
        let elapsed = start.elapsed();
        self.cost.timings.push(Timing { name: name.into(), nanoseconds: elapsed.as_nanos() as u64 });
        Ok((result, elapsed))
    }
}
