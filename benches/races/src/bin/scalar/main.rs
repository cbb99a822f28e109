//! Prints the time of each library's derivative as a multiple of the plain function's, on one thread.
//!
//! An argument picks the workloads whose names contain it, and lists every method of every library.

#[path = "../../../../../tests/support/workloads.rs"]
mod workloads;

use dualtape::{Dual, Output, Var};
use races::{Derivatives, LoopScalar, Race, Scalar, Workload, rust_peers};

const PEERS: [&str; 5] = ["echidna", "echidna replay", "aad", "ad_trait", "num-dual"];

macro_rules! workloads {
    ($($Name:ident $(($data:ident: $Data:ty))? -> $Out:ty = |$x:ident| $body:expr;)*) => {$(
        struct $Name $(($Data))?;

        impl Workload for $Name {
            type Out<S: LoopScalar> = $Out;

            #[inline(always)]
            fn eval<S: LoopScalar>(&self, $x: &[S]) -> $Out {
                $(let $data = &self.0;)?
                $body
            }
        }
    )*};
}

workloads! {
    Rosenbrock -> [S; 1] = |x| [workloads::rosenbrock(x)];
    LennardJones -> [S; 1] = |x| [workloads::lennard_jones(x)];
    Projection -> [S; 2] = |x| workloads::projection(x);
    Chandrasekhar -> Vec<S> = |x| workloads::chandrasekhar(x);
    Forces -> Vec<S> = |x| workloads::forces(x);
    CurveFit(samples: Vec<(f64, f64)>) -> Vec<S> = |x| workloads::curve_fit(x, samples);
}

fn race<'a, W: Workload>(workload: &'a W, x: &'a [f64]) -> Derivatives<'a>
where
    W::Out<Var>: Output<Var>,
    W::Out<Dual<f64, 8>>: Output<Dual<f64, 8>, Dim = dualtape::ndarray::Ix1>,
{
    let mut race = Derivatives::new(x, workload.eval(x).as_ref().len(), |x| workload.eval(x));
    if race.outputs == 1 {
        race.enter("dualtape", "tape", |x, out| {
            dualtape::grad_into(|x| workload.eval(x).as_ref()[0], x, out).expect("it is valid");
        });
    } else {
        let mut value = vec![0.0; race.outputs];
        race.enter("dualtape", "tape", move |x, out| {
            dualtape::jacobian_into(|x| workload.eval(x), x, &mut value, out).expect("it is valid");
        });
    }
    if x.len() < 1000 {
        race.enter("dualtape", "jacfwd", |x, out| {
            let jacobian = dualtape::jacfwd(|x| workload.eval(x), x).expect("it is valid");
            out.copy_from_slice(jacobian.as_slice().expect("it is row-major"));
        });
    }
    rust_peers::enter_tapes(&mut race, workload);
    rust_peers::enter_duals(&mut race, workload);
    race
}

/// Prints a row, and returns how many times faster dualtape is than the fastest peer.
fn report(name: &str, race: &Race<'_>) -> f64 {
    let of = |library: &str| race.seconds(library);
    let ours = |method: &str| race.best(|entrant| entrant.library == "dualtape" && entrant.method == method);
    let plain = race.entrants[0].seconds;
    let cell = |time: Option<f64>| time.map_or(String::new(), |time| format!("{:.1}", time / plain));
    let cells: Vec<_> = [ours("tape"), ours("jacfwd")].into_iter().chain(PEERS.map(of)).map(cell).collect();
    let fastest_peer = PEERS.into_iter().filter_map(of).fold(f64::INFINITY, f64::min);
    let lead = fastest_peer / of("dualtape").expect("it always runs");
    println!("| {name} | {:.3} | {} | {lead:.1} | {} |", plain * 1e6, cells.join(" | "), cell(of("by hand")));
    lead
}

fn main() {
    races::use_one_thread();
    let filter = std::env::args().nth(1);
    let (short, long) = (workloads::spread(10, -1.0, 2.0), workloads::spread(10_000, -1.0, 2.0));
    let (few, many) = (workloads::lattice::<3>(13), workloads::lattice::<3>(64));
    let (h, bodies) = (workloads::spread(128, 1.0, 1.5), workloads::lattice::<2>(80));
    let fit = CurveFit(workloads::samples(10_000));
    let mut races = [
        ("Rosenbrock gradient, n = 10", race(&Rosenbrock, &short)),
        ("Rosenbrock gradient, n = 10,000", race(&Rosenbrock, &long)),
        ("Lennard-Jones gradient, 13 atoms", race(&LennardJones, &few)),
        ("Lennard-Jones gradient, 64 atoms", race(&LennardJones, &many)),
        ("Camera projection, 2 x 15", race(&Projection, &workloads::CAMERA)),
        ("Chandrasekhar H, 128 x 128", race(&Chandrasekhar, &h)),
        ("All-pairs force, 160 x 160", race(&Forces, &bodies)),
        ("Curve fit, 10,000 x 8", race(&fit, &workloads::PEAKS)),
    ];
    rust_peers::fixed_size::<10, 1>(&mut races[0].1, &Rosenbrock);
    rust_peers::fixed_size::<15, 2>(&mut races[4].1, &Projection);

    println!("| Work | Plain, µs | Tape | `jacfwd` | {} | Lead | Lanes by hand |", PEERS.join(" | "));
    println!("|---|{}", "---:|".repeat(5 + PEERS.len()));
    let mut leads = Vec::new();
    for (name, Derivatives { race, .. }) in &mut races {
        if filter.as_ref().is_none_or(|filter| name.contains(filter)) {
            race.run();
            leads.push(report(name, race));
            for entrant in race.entrants.iter().filter(|_| filter.is_some()) {
                println!("    {:>12.3} µs  {} {}", entrant.seconds * 1e6, entrant.library, entrant.method);
            }
        }
    }
    let mean = races::geometric_mean(&leads);
    println!("\nThe leads have a geometric mean of {mean:.1}.");
    for (name, Derivatives { race, .. }) in &races {
        let fixed =
            |method: &str| race.best(|entrant| entrant.library == "fixed" && entrant.method == method);
        if let (Some(ours), Some(theirs)) = (fixed("jacfwd"), fixed("num-dual")) {
            println!("{name}, sizes in the types: `jacfwd` takes {:.2} of num-dual's time.", ours / theirs);
        }
    }
}
