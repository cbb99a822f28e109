//! Each set of programs beside Enzyme, and the first also beside the Rust libraries.

use std::hint::black_box;
use std::time::Duration;

use dualtape::{grad_into, value_and_grad};
use races::{Derivatives, alone, cell, geometric_mean, table_head};

use crate::workloads::{SETS, Set, draws, eval, wander};
use crate::{Outcome, chart, first_gradient, twins};

/// The seconds of each way to one program's derivatives. A way that did not run has NaN.
struct Times {
    plain: f64,
    gradient_only: f64,
    gradient: f64,
    tape: f64,
    hvp: f64,
    first: f64,
    rust_peer: f64,
    enzyme: f64,
}

struct Column {
    title: &'static str,
    decimals: usize,
    figure: fn(&Times) -> f64,
}

impl Column {
    fn mean(&self, rows: &[Times]) -> f64 {
        geometric_mean(&Vec::from_iter(rows.iter().map(self.figure).filter(|it| !it.is_nan())))
    }
}

const HEADLINE: Column =
    Column { title: "`grad_only_into` / Enzyme", decimals: 2, figure: |it| it.gradient_only / it.enzyme };

const COLUMNS: [Column; 9] = [
    Column { title: "Enzyme, ms", decimals: 3, figure: |it| it.enzyme * 1e3 },
    HEADLINE,
    Column { title: "`grad_into` / Enzyme", decimals: 2, figure: |it| it.gradient / it.enzyme },
    Column { title: "Tape / Enzyme", decimals: 1, figure: |it| it.tape / it.enzyme },
    Column { title: "`grad_into` / plain", decimals: 1, figure: |it| it.gradient / it.plain },
    Column { title: "`hvp_into` / `grad_into`", decimals: 1, figure: |it| it.hvp / it.gradient },
    Column { title: "Best Rust peer / `grad_into`", decimals: 1, figure: |it| it.rust_peer / it.gradient },
    Column { title: "First, ms", decimals: 0, figure: |it| it.first * 1e3 },
    Column { title: "Pays after", decimals: 0, figure: |it| it.first / (it.tape - it.gradient).max(0.0) },
];

/// A program of a set, with its inputs.
struct Program {
    name: &'static str,
    data: Vec<f64>,
    /// In the order of the twins, whose results are those at the last.
    points: Vec<Vec<f64>>,
}

#[cfg(feature = "scalar-peers")]
impl races::Workload for Program {
    type Out<S: races::LoopScalar> = [S; 1];

    fn eval<S: races::LoopScalar>(&self, x: &[S]) -> [S; 1] {
        [crate::workloads::portable::eval(self.name, x, &self.data)]
    }
}

impl Program {
    fn new(set: &Set, name: &'static str) -> Self {
        let (x, data) = (set.setup)(name);
        let points = if set.wanders { wander(&x).into_iter().rev().collect() } else { vec![x] };
        Self { name, data, points }
    }

    fn last_point(&self) -> &[f64] {
        &self.points[self.points.len() - 1]
    }

    fn at_each_point<R>(&self, mut call: impl FnMut(&[f64]) -> Outcome<R>) {
        for x in &self.points {
            black_box(call(black_box(x)).expect("it is valid"));
        }
    }

    /// Times every way but Enzyme's.
    fn measure(&self) -> Times {
        let Self { name, data, .. } = self;
        let x = self.last_point();
        let (first, mut with_value) = alone(2, || first_gradient(name, x, data));
        let [mut without_value, mut second_order] = [with_value.clone(), with_value.clone()];
        let [mut gradient, mut product] = [x.to_vec(), x.to_vec()];
        let tangent = draws(x.len(), 9);

        let mut all = Derivatives::new(x, 1, |_| self.at_each_point(|x| Ok(eval(name, x, data))));
        all.enter("tape", "", |_, out| self.at_each_point(|x| grad_into(|x| eval(name, x, data), x, out)));
        all.enter("gradient", "", |_, out| self.at_each_point(|x| with_value.grad_into(x, out)));
        all.enter("only", "", |_, out| self.at_each_point(|x| without_value.grad_only_into(x, out)));
        all.race.enter_baseline("hvp", || {
            self.at_each_point(|x| second_order.hvp_into(x, &tangent, &mut gradient, &mut product))
        });
        let own = all.race.entrants.len();
        #[cfg(feature = "scalar-peers")]
        if crate::workloads::NAMES.contains(name) {
            races::rust_peers::enter_tapes(&mut all, self);
            // With the 900 inputs and more of the other workloads, dual numbers take seconds.
            if x.len() <= 32 {
                races::rust_peers::enter_duals(&mut all, self);
            }
        }
        let race = &mut all.race;
        race.rounds = 3;
        race.turn = Duration::from_millis(30);
        race.run();

        let seconds = |way| race.seconds(way).expect("it ran") / self.points.len() as f64;
        let times = Times {
            plain: seconds("plain"),
            gradient_only: seconds("only"),
            gradient: seconds("gradient"),
            tape: seconds("tape"),
            hvp: seconds("hvp"),
            first,
            rust_peer: race.entrants[own..].iter().map(|peer| peer.seconds).fold(f64::NAN, f64::min),
            enzyme: f64::NAN,
        };
        drop(all);
        if with_value.stats().taped_calls() > 0 {
            eprintln!("Compiled calls of {name} ran on the tape.\n");
        }
        times
    }

    /// The value and the projected gradient that its twins must print.
    fn fingerprint(&self) -> Outcome<(f64, f64)> {
        let (value, gradient) = value_and_grad(|x| eval(self.name, x, &self.data), self.last_point())?;
        Ok((value, gradient.iter().zip(draws(gradient.len(), 9)).map(|(slope, weight)| slope * weight).sum()))
    }
}

/// The twins run before and after dualtape, so that a slow spell of the machine does not favour it.
fn measure(set: &Set) -> Outcome<Vec<Times>> {
    let programs = Vec::from_iter(set.programs.iter().map(|name| Program::new(set, name)));
    let mut runs = twins::run(set.name);
    let mut rows = Vec::from_iter(programs.iter().map(Program::measure));
    runs.extend(twins::run(set.name));
    for (program, times) in programs.iter().zip(&mut rows) {
        let (value, projection) = program.fingerprint()?;
        times.enzyme = twins::least_seconds(&runs, program.name, value, projection);
    }
    Ok(rows)
}

/// The sets that are held out give the headline, so they run twice, and the less favourable run counts.
fn measure_named(name: &str) -> Outcome<(&'static Set, Vec<Times>)> {
    let Some(set) = SETS.iter().find(|set| set.name == name) else {
        let known = SETS.each_ref().map(|set| set.name).join(", ");
        return Err(dualtape::Error::user(format!("`{name}` is not one of: {known}")));
    };
    let runs = (0..=usize::from(set.is_held_out)).map(|_| measure(set)).collect::<Outcome<Vec<_>>>()?;
    let worse = runs.into_iter().max_by(|a, b| HEADLINE.mean(a).total_cmp(&HEADLINE.mean(b)));
    Ok((set, worse.expect("there is a run")))
}

fn joined(columns: &[&Column], text: impl Fn(&Column) -> String) -> String {
    Vec::from_iter(columns.iter().map(|column| text(column))).join(" | ")
}

/// Leaves out the columns that have no figure.
fn table(set: &Set, rows: &[Times]) -> String {
    let columns = Vec::from_iter(COLUMNS.iter().filter(|column| !column.mean(rows).is_nan()));
    let mut lines = vec![table_head(&format!("`{}` | {}", set.name, joined(&columns, |it| it.title.into())))];
    for (name, times) in set.programs.iter().zip(rows) {
        lines.push(format!("| {name} | {} |", joined(&columns, |it| cell((it.figure)(times), it.decimals))));
    }
    lines.push(format!("| Geometric mean | {} |", joined(&columns, |it| cell(it.mean(rows), it.decimals))));
    lines.join("\n")
}

pub fn each_program(names: &[&str]) -> Outcome {
    let mut lines = Vec::new();
    for name in names {
        let (set, rows) = measure_named(name)?;
        println!("{}\n", table(set, &rows));
        for (name, times) in set.programs.iter().zip(&rows) {
            let dots = [times.gradient_only, times.enzyme, times.tape];
            lines.push((name.to_string(), dots.map(|time| (!time.is_nan()).then_some(time * 1e3)).to_vec()));
        }
    }
    let Some(path) = std::env::var_os("CHART") else { return Ok(()) };
    let picture = chart::draw(&["dualtape, compiled", "Enzyme", "dualtape, tape"], &lines);
    std::fs::write(path, picture).map_err(dualtape::Error::user)
}

pub fn each_set(names: &[&str]) -> Outcome {
    let [_, only, with_value, tape, _, hvp, rust_peer, ..] = &COLUMNS;
    let (columns, mut rust_lead) = ([only, with_value, tape, hvp], None);
    println!("{}", table_head(&format!("Set | {} | Over 1.5", joined(&columns, |it| it.title.into()))));
    for name in names {
        let (set, rows) = measure_named(name)?;
        eprintln!("{}\n", table(set, &rows));
        let ratios = set.programs.iter().zip(rows.iter().map(HEADLINE.figure));
        let losses =
            ratios.filter(|(_, ratio)| *ratio > 1.5).map(|(name, ratio)| format!("{name} {ratio:.1}"));
        let means = joined(&columns, |it| cell(it.mean(&rows), it.decimals));
        println!("| `{name}` | {means} | {} |", Vec::from_iter(losses).join(", "));
        rust_lead = rust_lead.or(Some((name, rust_peer.mean(&rows))).filter(|(_, lead)| !lead.is_nan()));
    }
    if let Some((name, lead)) = rust_lead {
        println!("\nOn `{name}`, the best Rust peer takes {lead:.0} times as long as `grad_into`.");
    }
    Ok(())
}
