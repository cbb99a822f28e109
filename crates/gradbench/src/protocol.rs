//! GradBench's protocol: one JSON message a line in, one reply a line out.

use std::io::{self, BufRead, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use crate::evals::{self, Track};
use crate::timer::Timer;

/// Answers every line of `messages`. Only a broken stream ends it early.
pub fn serve(track: Track, messages: impl BufRead, mut replies: impl Write) -> io::Result<()> {
    for line in messages.split(b'\n') {
        let line = line?;
        if !line.trim_ascii().is_empty() {
            writeln!(replies, "{}", reply(track, &line))?;
            replies.flush()?;
        }
    }
    Ok(())
}

fn reply(track: Track, line: &[u8]) -> Value {
    let message = serde_json::from_slice::<Value>(line).context("the message is not JSON");
    let id = message.as_ref().map_or(Value::Null, |message| message["id"].clone());
    let mut reply = message
        .and_then(|message| without_panic(|| answer(track, &message)))
        .unwrap_or_else(|error| json!({ "success": false, "error": format!("{error:#}") }));
    reply["id"] = id;
    reply
}

fn answer(track: Track, message: &Value) -> Result<Value> {
    let text =
        |field: &str| message[field].as_str().with_context(|| format!("the message has no text `{field}`"));
    let kind = text("kind")?;
    ensure!(!message["id"].is_null(), "the message has no `id`");
    match kind {
        "define" => evals::find(text("module")?).map(|_| json!({ "success": true })),
        "evaluate" => {
            let evaluate = evals::find(text("module")?)?;
            let input = message.get("input").context("the message has no `input`")?;
            let mut timer = Timer::new(input, message["measure_memory"] == true)?;
            let output = evaluate(text("function")?, input, track, &mut timer)?;
            ensure!(is_finite(&output), "the output holds NaN or infinity, which JSON cannot carry");
            let mut reply = serde_json::to_value(timer.finish())?;
            reply["success"] = true.into();
            reply["output"] = output;
            Ok(reply)
        }
        _ => Ok(json!({})),
    }
}

/// NaN and infinity are encoded as `null`.
fn is_finite(output: &Value) -> bool {
    match output {
        Value::Array(items) => items.iter().all(is_finite),
        Value::Object(fields) => fields.values().all(is_finite),
        other => !other.is_null(),
    }
}

fn without_panic(answer: impl FnOnce() -> Result<Value>) -> Result<Value> {
    catch_unwind(AssertUnwindSafe(answer)).unwrap_or_else(|panic| {
        let cause =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(anyhow!("the eval panicked: {}", cause.unwrap_or("with no message")))
    })
}
