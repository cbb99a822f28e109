//! Talks to a GradBench tool in a child process.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Case;
use crate::timer::Cost;

/// A running tool.
pub struct Tool {
    child: Child,
    replies: BufReader<ChildStdout>,
}

/// What one function gave and cost.
pub struct Measurement {
    /// Its result.
    pub output: Value,
    /// The least time of its runs.
    pub milliseconds: f64,
    /// The time of its first run and all that came before, such as compiling.
    pub first_milliseconds: f64,
    /// The most heap memory that it held, if the tool says.
    pub peak_bytes: Option<usize>,
}

impl Tool {
    /// Starts the command.
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let replies = BufReader::new(child.stdout.take().expect("it was piped"));
        Ok(Self { child, replies })
    }

    /// Sends one line, and reads the reply.
    pub fn exchange(&mut self, message: &[u8]) -> Result<Value> {
        self.child.stdin.as_mut().expect("it was piped").write_all(&[message, b"\n"].concat())?;
        let mut reply = String::new();
        ensure!(self.replies.read_line(&mut reply)? > 0, "the tool ended without a reply");
        serde_json::from_str(&reply).context("the tool's reply is not JSON")
    }

    /// Defines the case's module, and repeats `function` on its input `runs` times and for `seconds`.
    pub fn measure(&mut self, case: &Case, function: &str, runs: u32, seconds: f64) -> Result<Measurement> {
        self.succeed(&json!({ "id": 0, "kind": "define", "module": case.module }))?;
        let mut message = json!({
            "id": 1, "kind": "evaluate", "module": case.module, "function": function, "input": case.input,
            "measure_memory": runs > 1,
        });
        message["input"]["min_runs"] = runs.into();
        message["input"]["min_seconds"] = seconds.into();
        let mut reply = self.succeed(&message)?;
        let output = reply["output"].take();
        let Cost { timings, peak_bytes, .. } = serde_json::from_value(reply)?;
        let runs = timings.iter().filter(|timing| timing.name == "evaluate");
        let least = runs.map(|timing| timing.nanoseconds).min().context("the reply has no timing")?;
        let compilations = timings.iter().take_while(|timing| timing.name == "compile").count();
        let first: u64 = timings[..=compilations].iter().map(|timing| timing.nanoseconds).sum();
        let [milliseconds, first_milliseconds] = [least, first].map(|nanoseconds| nanoseconds as f64 / 1e6);
        Ok(Measurement { output, milliseconds, first_milliseconds, peak_bytes })
    }

    fn succeed(&mut self, message: &Value) -> Result<Value> {
        let reply = self.exchange(&serde_json::to_vec(message)?)?;
        ensure!(reply["success"] == true, "{} failed: {}", message["module"], reply["error"]);
        Ok(reply)
    }
}

impl Drop for Tool {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.child.wait();
    }
}
