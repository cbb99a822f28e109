//! Prints the time of each compiled derivative as a multiple of the plain function's, on one thread.
//!
//! With `PYTHON` naming an interpreter that has CasADi and JAX, those run too, and so does the exported C. An
//! argument picks the workloads whose names contain it.

mod camera;
mod models;
mod python;
mod symbol;
#[path = "../../../../../tests/support/workloads.rs"]
mod workloads;

use dualtape::{Export, Rows, compile, compile_batch};
use ndarray::{Array2, ArrayViewMut3};
use races::{Derivatives, Scalar};

use crate::symbol::Listing;
use crate::workloads::{CAMERA, PEAKS, lattice, spread};

const PEERS: [&str; 4] = ["echidna replay", "CasADi", "CasADi's C", "JAX"];

type Build<'a> = dyn Fn(&mut [f64]) + 'a;

/// A workload and its entrants.
struct Case<'a> {
    name: &'static str,
    listing: Listing,
    derivatives: Derivatives<'a>,
    /// Compiles it afresh, and makes one call.
    build: Box<Build<'a>>,
    /// The same derivative as C, under the name `f`.
    export: Export<'a>,
}

/// A case for a function `$y` of `$x`, which returns an array or a `Vec`.
macro_rules! case {
    ($name:literal, $at:expr, |$x:ident| $y:expr) => {{
        let at: &[f64] = Vec::leak($at.to_vec());
        let listing = Listing::of(at.len(), |$x| $y.to_vec());
        let outputs = (|$x: &[f64]| $y.len())(at);
        let mut race = Derivatives::new(at, outputs, move |$x| $y);
        let compiled = move || compile(move |$x| $y, at).expect("it is valid");
        let (mut f, mut value) = (compiled(), vec![0.0; outputs]);
        let export = if outputs == 1 { f.export("f").gradient() } else { f.export("f").jacobian() };
        if outputs == 1 {
            race.enter("compiled", "", move |x, out| _ = f.grad_into(x, out).expect("it is valid"));
            race.enter("tape", "", move |x, out| {
                _ = dualtape::grad_into(|$x| $y[0], x, out).expect("it is valid")
            });
        } else {
            let mut taped = value.clone();
            race.enter("compiled", "", move |x, out| {
                f.jacobian_into(x, &mut value, out).expect("it is valid")
            });
            race.enter("tape", "", move |x, out| {
                dualtape::jacobian_into(|$x| $y, x, &mut taped, out).expect("it is valid")
            });
        }
        let build = Box::new(move |out: &mut [f64]| {
            let mut f = compiled();
            match outputs {
                1 => f.grad_into(at, out).map(drop),
                _ => f.jacobian_into(at, &mut vec![0.0; outputs], out),
            }
            .expect("it is valid");
        });
        Case { name: $name, listing, derivatives: race, build, export }
    }};
}

#[inline(always)]
fn squared<S: Scalar>(y: &[S]) -> [S; 1] {
    [y.iter().map(|&entry| entry * entry).sum()]
}

fn cases(samples: &[(f64, f64)]) -> Vec<Case<'_>> {
    use models::{arm, smog};
    use workloads::{chandrasekhar, curve_fit, forces, lennard_jones, projection, rosenbrock};
    let (joints, species, h) = (spread(18, -1.5, 1.5), spread(20, 0.01, 0.3), spread(128, 1.0, 1.8));
    let mut cases = vec![
        case!("Rosenbrock, n = 10", spread(10, -1.0, 2.0), |x| [rosenbrock(x)]),
        case!("Rosenbrock, n = 3,000", spread(3_000, -1.0, 2.0), |x| [rosenbrock(x)]),
        case!("Rosenbrock, n = 10,000", spread(10_000, -1.0, 2.0), |x| [rosenbrock(x)]),
        case!("Lennard-Jones, 13 atoms", lattice::<3>(13), |x| [lennard_jones(x)]),
        case!("Lennard-Jones, 50 atoms", lattice::<3>(50), |x| [lennard_jones(x)]),
        case!("Lennard-Jones, 64 atoms", lattice::<3>(64), |x| [lennard_jones(x)]),
        case!("Camera projection, squared", CAMERA, |x| squared(&projection(x))),
        case!("Chandrasekhar H, squared", h, |x| squared(&chandrasekhar(x))),
        case!("All-pairs force, 45 bodies, squared", lattice::<2>(45), |x| squared(&forces(x))),
        case!("Robot arm, squared", joints, |x| squared(&arm(x))),
        case!("Smog, squared", species, |x| squared(&smog(x))),
        case!("Camera projection, 2 x 15", CAMERA, |x| projection(x)),
        case!("Chandrasekhar H, 128 x 128", h, |x| chandrasekhar(x)),
        case!("All-pairs force, 160 x 160", lattice::<2>(80), |x| forces(x)),
        case!("Robot arm, 6 x 18", joints, |x| arm(x)),
        case!("Smog, 20 x 20", species, |x| smog(x)),
    ];
    let mut fit = case!("Curve fit, 10,000 x 8, as a batch", PEAKS, |x| curve_fit(x, samples));
    enter_as_batch(&mut fit, samples);
    cases.push(fit);
    cases
}

/// Replaces the compiled entrant of the curve fit by a batch with one row for each sample.
fn enter_as_batch(fit: &mut Case<'_>, samples: &[(f64, f64)]) {
    let count = samples.len();
    let table: &Array2<f64> =
        Box::leak(Box::new(samples.iter().map(|&(t, y)| [t, y]).collect::<Vec<_>>().into()));
    let start = move || {
        let residual = |_: &[_], b: &[dualtape::Traced], row: &[dualtape::Traced]| {
            let (first, second) = ((b[3] - row[0]) / b[4], (b[6] - row[0]) / b[7]);
            b[0] * (b[1] * -row[0]).exp()
                + b[2] * (-(first * first)).exp()
                + b[5] * (-(second * second)).exp()
                - row[1]
        };
        let mut batch =
            compile_batch(residual, &Rows::new().shared(&PEAKS).data(table)).expect("it is valid");
        let mut values = Array2::zeros((count, 1));
        move |b: &[f64], out: &mut [f64]| {
            let mut jacobians = ArrayViewMut3::from_shape((count, 1, b.len()), out).expect("it fits");
            batch
                .jacobians_into(&Rows::new().shared(b).data(table), &mut values, &mut jacobians)
                .expect("it is valid");
        }
    };
    fit.derivatives.race.entrants.retain(|entrant| entrant.library != "compiled");
    fit.derivatives.enter("compiled", "", start());
    fit.build = Box::new(move |out| start()(&PEAKS, out));
}

fn enter_echidna(Case { listing, derivatives: race, .. }: &mut Case<'_>) {
    let record = || {
        let (mut tape, _) = echidna::record_multi(|x| listing.on_echidna(x), race.x);
        tape.optimize();
        tape
    };
    let copy = |rows: Vec<Vec<f64>>, out: &mut [f64]| {
        out.chunks_mut(rows[0].len()).zip(&rows).for_each(|(out, row)| out.copy_from_slice(row));
    };
    let (mut tape, mut reversed, mut adjoints) = (record(), record(), Vec::new());
    if race.outputs == 1 {
        return race.enter(PEERS[0], "", move |x, out| {
            out.copy_from_slice(&tape.gradient_with_buf(x, &mut adjoints))
        });
    }
    race.enter(PEERS[0], "forward", move |x, out| copy(tape.jacobian_forward(x), out));
    if race.outputs <= race.x.len() {
        race.enter(PEERS[0], "reverse", move |x, out| copy(reversed.jacobian(x), out));
    }
}

/// The least time to compile and make the first call, and the derivative.
fn build(case: &Case<'_>) -> (f64, Vec<f64>) {
    let mut jacobian = vec![0.0; case.derivatives.outputs * case.derivatives.x.len()];
    let (least, ()) = races::alone(5, || (case.build)(&mut jacobian));
    (least, jacobian)
}

fn main() {
    races::use_one_thread();
    let filter = std::env::args().nth(1).unwrap_or_default();
    let samples = workloads::samples(10_000);
    let mut cases = cases(&samples);
    cases.retain(|case| case.name.contains(&filter));
    let builds: Vec<_> = cases.iter().map(build).collect();
    let jobs = cases.iter().zip(&builds).map(
        |(Case { name, listing, derivatives: race, export, .. }, (.., jacobian))| {
            let samples = if name.starts_with("Curve") { &samples[..] } else { &[] };
            python::Job {
                name,
                listing,
                x: race.x,
                samples,
                jacobian,
                exported: export.to_c().expect("it is valid"),
            }
        },
    );
    let found = std::env::var("PYTHON")
        .map(|python| python::run(&python, &jobs.collect::<Vec<_>>()))
        .unwrap_or_default();

    let columns = ["Plain, µs", "Compiled", "Exported C", "Tape"].iter().chain(&PEERS);
    let columns: Vec<&str> = columns.chain(&["Compiling, ms", "Pays after"]).copied().collect();
    println!("| Work | {} |\n|---|{}", columns.join(" | "), "---:|".repeat(columns.len()));
    let (mut leads, mut leads_in_c) = (PEERS.map(|_| Vec::new()), Vec::new());
    for (case, (seconds, _)) in cases.iter_mut().zip(builds) {
        enter_echidna(case);
        let found = found.get(case.name);
        if let Some(generated) = found.and_then(|found| found.generated(case.derivatives.outputs)) {
            case.derivatives.enter(PEERS[2], "", generated);
        }
        if let Some(found) = found {
            case.derivatives.enter("exported", "", found.exported(case.derivatives.outputs));
        }
        case.derivatives.race.run();
        let of = |library: &str| case.derivatives.race.seconds(library);
        let [plain, compiled, tape] =
            ["plain", "compiled", "tape"].map(|library| of(library).expect("it ran"));
        let peers =
            [of(PEERS[0]), found.map(|found| found.interpreted), of(PEERS[2]), found.map(|found| found.jax)];
        leads.iter_mut().zip(peers).for_each(|(leads, peer)| leads.extend(peer.map(|peer| peer / compiled)));
        leads_in_c.extend(of(PEERS[2]).zip(of("exported")).map(|(theirs, ours)| theirs / ours));
        let ratio = |time: &Option<f64>| {
            time.map_or(String::new(), |time| {
                format!("{:.*}", usize::from(time < 100.0 * plain), time / plain)
            })
        };
        let ratios: Vec<String> =
            [Some(compiled), of("exported"), Some(tape)].iter().chain(&peers).map(ratio).collect();
        let pays = if tape > compiled {
            format!("{:.0}", (seconds / (tape - compiled)).ceil())
        } else {
            "never".to_owned()
        };
        print!("| {} | {:.3} | {} ", case.name, plain * 1e6, ratios.join(" | "));
        println!("| {:.1} | {pays} |", seconds * 1e3);
    }
    let leads = PEERS.iter().zip(leads).filter(|(_, leads)| !leads.is_empty());
    let means =
        Vec::from_iter(leads.map(|(peer, leads)| format!("{peer} {:.1}", races::geometric_mean(&leads))));
    println!("\nThe peers' times over the compiled code's, in geometric mean: {}.", means.join(", "));
    if !leads_in_c.is_empty() {
        println!(
            "{} takes {:.2} times as long as the exported C.",
            PEERS[2],
            races::geometric_mean(&leads_in_c)
        );
    }
    if "Observations".contains(&filter) {
        println!();
        camera::report();
    }
}
