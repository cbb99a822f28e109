//! The ten workloads beside Enzyme and the Rust libraries.

use std::process::Command;
use std::time::Duration;

use dualtape::grad_into;
use races::{Derivatives, Entrant, LoopScalar, Workload, alone, geometric_mean};

use crate::workloads::{NAMES, draws, eval, setup};
use crate::{Outcome, chart, first_gradient};

struct Named<'a>(&'a str, &'a [f64]);

impl Workload for Named<'_> {
    type Out<S: LoopScalar> = [S; 1];

    fn eval<S: LoopScalar>(&self, x: &[S]) -> [S; 1] {
        [eval(self.0, x, self.1)]
    }
}

/// The seconds of each way, and what compiling cost.
struct Row {
    value: f64,
    plain: f64,
    compiled: f64,
    tape: f64,
    hvp: f64,
    rust: Option<(&'static str, f64)>,
    first: f64,
    operations: f64,
}

/// The seconds of each gradient that a peer got right, and its value.
fn peer_times(peers: &[&str]) -> Vec<(String, f64, f64)> {
    let mut rows = Vec::new();
    for peer in peers {
        let output = Command::new(peer).output().expect("the peer runs").stdout;
        for line in String::from_utf8_lossy(&output).lines() {
            if let [name, _, gradient, value] = line.split_whitespace().collect::<Vec<_>>()[..] {
                let [milliseconds, value] = [gradient, value].map(|it| it.parse::<f64>().expect("a number"));
                rows.push((name.to_owned(), milliseconds / 1e3, value));
            }
        }
    }
    rows
}

fn measure(name: &str) -> Row {
    let (x, data) = setup(name);
    let (workload, (first, mut f)) = (&Named(name, &data), alone(2, || first_gradient(name, &x, &data)));
    let operations =
        f.report().to_string().split(' ').next().and_then(|it| it.parse().ok()).expect("a count");
    let (mut second, tangent, [mut gradient, mut product]) =
        (f.clone(), draws(x.len(), 9), [x.clone(), x.clone()]);
    let mut all = Derivatives::new(&x, 1, |x| workload.eval(x));
    all.enter("tape", "", |x, out| _ = grad_into(|x| workload.eval(x)[0], x, out).expect("it is valid"));
    all.enter("compiled", "", |x, out| _ = f.grad_into(x, out).expect("it is valid"));
    all.race.enter_baseline("hvp", || {
        second.hvp_into(&x, &tangent, &mut gradient, &mut product).expect("it is valid")
    });
    let own = all.race.entrants.len();
    #[cfg(feature = "scalar-peers")]
    {
        races::rust_peers::enter_tapes(&mut all, workload);
        // With the 900 inputs and more of the other workloads, dual numbers take seconds.
        if x.len() <= 32 {
            races::rust_peers::enter_duals(&mut all, workload);
        }
    }
    let mut race = all.race;
    (race.rounds, race.turn) = (4, Duration::from_millis(60));
    race.run();
    let [plain, tape, compiled, hvp] =
        ["plain", "tape", "compiled", "hvp"].map(|it| race.seconds(it).expect("it ran"));
    let fastest = race.entrants[own..].iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let rust = fastest.map(|&Entrant { library, seconds, .. }| (library, seconds));
    Row { value: eval(name, &x, &data), plain, compiled, tape, hvp, rust, first, operations }
}

pub fn run(peers: &[&str]) -> Outcome {
    let before = peer_times(peers);
    let (rows, theirs) = (NAMES.map(measure), [before, peer_times(peers)].concat());
    println!(
        "| Work | Gradient, ms | / plain | / Enzyme | Best Rust peer / compiled | Tape / compiled | HVP / gradient \
         | First, ns an operation | Pays after |\n|---|{}",
        "---:|".repeat(8)
    );
    let (mut means, mut lines) = ([(); 3].map(|()| Vec::new()), Vec::new());
    for (name, Row { value, plain, compiled, tape, hvp, rust, first, operations }) in
        NAMES.into_iter().zip(rows)
    {
        let runs = theirs.iter().filter(|row| row.0 == name);
        assert!(
            runs.clone().all(|row| (row.2 / value - 1.0).abs() < 1e-9),
            "the peer's {name} has another value"
        );
        let (enzyme, (library, rust)) =
            (runs.map(|row| row.1).fold(f64::NAN, f64::min), rust.unwrap_or(("", f64::NAN)));
        let figures @ [ratio, lead, cost] = [compiled / enzyme, rust / compiled, first / operations * 1e9];
        println!(
            "| {name} | {:.2} | {:.1} | {ratio:.2} | {lead:.1} ({library}) | {:.0} | {:.1} | {cost:.0} | {:.0} |",
            compiled * 1e3,
            compiled / plain,
            tape / compiled,
            hvp / compiled,
            first / (tape - compiled)
        );
        means.iter_mut().zip(figures).for_each(|(all, figure)| all.push(figure));
        let times = [compiled, enzyme, tape, rust].map(|time| Some(time * 1e3).filter(|time| !time.is_nan()));
        lines.push((name.to_owned(), times.to_vec()));
    }
    let [ratio, lead, cost] = means.map(|all| geometric_mean(&all));
    println!(
        "\nGeometric means: {ratio:.2} of Enzyme's time, a lead of {lead:.1} in Rust, {cost:.0} ns an operation"
    );
    let tools = ["dualtape, compiled", "Enzyme", "dualtape, tape", "best Rust peer"];
    let draw = |path| std::fs::write(path, chart::draw(&tools, &lines)).map_err(dualtape::Error::user);
    std::env::var_os("CHART").map_or(Ok(()), draw)
}
