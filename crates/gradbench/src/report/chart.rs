//! Draws the times as dots on a logarithmic axis, one line for each eval.

/// Colours that stay apart under colour blindness.
const COLOURS: [&str; 6] = ["#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const WIDTH: f64 = 720.0;
const LEFT: f64 = 96.0;
const RIGHT: f64 = 30.0;
const TOP: f64 = 44.0;
const LINE: f64 = 24.0;

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!(r#"<text x="{x:.1}" y="{:.1}" text-anchor="{anchor}">{words}</text>"#, y + 4.0)
}

fn rule([x1, y1]: [f64; 2], [x2, y2]: [f64; 2]) -> String {
    format!(r##"<path d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}" stroke="#ddd"/>"##)
}

/// The first tool's dot is filled, and the others are rings.
fn dot(x: f64, y: f64, tool: usize) -> String {
    let colour = COLOURS[tool % COLOURS.len()];
    let fill = if tool == 0 { colour } else { "none" };
    format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="5" fill="{fill}" stroke="{colour}" stroke-width="2"/>"#)
}

/// Each eval has a time in milliseconds, or none, for each of the `tools`.
pub fn draw(tools: &[&str], evals: &[(String, Vec<Option<f64>>)]) -> String {
    let decades = || evals.iter().flat_map(|(_, times)| times).flatten().map(|time| time.max(1e-6).log10());
    let low = decades().fold(f64::MAX, f64::min).floor();
    let high = decades().fold(low + 1.0, f64::max).ceil();
    let place = |decade: f64| LEFT + (decade - low) / (high - low) * (WIDTH - LEFT - RIGHT);
    let bottom = TOP + LINE * evals.len() as f64;
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {}" font-family="sans-serif" font-size="13">"#,
            bottom + 2.0 * LINE
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
        text(
            place(low.midpoint(high)),
            bottom + 1.4 * LINE,
            "middle",
            "milliseconds for the derivative (less is better)",
        ),
    ];
    for (tool, name) in tools.iter().enumerate() {
        let x = LEFT + tool as f64 * (WIDTH - LEFT - RIGHT) / tools.len() as f64;
        parts.extend([dot(x, TOP / 2.0, tool), text(x + 12.0, TOP / 2.0, "start", name)]);
    }
    for decade in low as i32..=high as i32 {
        let x = place(decade.into());
        parts.extend([
            rule([x, TOP], [x, bottom]),
            text(x, bottom + LINE / 2.0, "middle", &10_f64.powi(decade).to_string()),
        ]);
    }
    for (line, (module, times)) in evals.iter().enumerate() {
        let y = TOP + LINE * (line as f64 + 0.5);
        parts.extend([rule([LEFT, y], [WIDTH - RIGHT, y]), text(LEFT - 12.0, y, "end", module)]);
        parts.extend(
            times.iter().enumerate().filter_map(|(tool, &time)| Some(dot(place(time?.log10()), y, tool))),
        );
    }
    parts.join("\n") + "\n</svg>\n"
}
