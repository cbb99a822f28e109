// Loops from many fields that were set aside: the compiler is not tuned to them.
// Include this file after `ordinary_loops.rs`.

pub const HELD_OUT: [&str; 10] =
    ["commuters", "dosing", "tomography", "supernovae", "slam", "duct", "motif", "drone", "tranche", "solvents"];

/// The point and the data of a workload.
pub fn setup_held_out(name: &str) -> (Vec<f64>, Vec<f64>) {
    match name {
        "commuters" => (spread(2 * 5, 1, -0.5, 2.0), draws(5 * 40 + 21 * 400, 2)),
        "dosing" => (spread(4 + 3 * 120, 1, -0.5, 0.6), draws(13 * 120, 2)),
        "tomography" => (spread(64 * 64, 1, 0.5, 1.0), spread(40 * 60, 2, 2.0, 20.0)),
        "supernovae" => (vec![0.3, -0.95, 0.2, 0.14, 3.1, 23.8, 0.1], listed(1200, &[1.5, 4.0, 0.3, 0.2, 1.0])),
        "slam" => (spread(3 * 4000, 1, -0.5, 4.0), listed(8000, &[4000.0, 30.0, 1.0, 1.0, 0.5])),
        "duct" => (spread(32 * 20, 1, 0.0, 0.2), spread(20, 2, 1.0, 0.02)),
        "motif" => (spread(4 * 12 + 2, 1, -0.5, 1.5), listed(101 * 350, &[4.0])),
        "drone" => (spread(4 * 6000, 1, 11.76, 0.2), spread(3 * 12, 2, -0.5, 2.0)),
        "tranche" => (draws(2 * 125, 1), vec![4.0, 9.0, 0.05]),
        "solvents" => (spread(2 * 25, 1, -0.3, 1.0), draws(11 * 1500, 2)),
        _ => unreachable!(),
    }
}

pub fn eval_held_out<S: Scalar>(name: &str, x: &[S], data: &[f64]) -> S {
    match name {
        "commuters" => commuters(x, data),
        "dosing" => dosing(x, data),
        "tomography" => tomography(x, data),
        "supernovae" => supernovae(x, data),
        "slam" => slam(x, data),
        "duct" => duct(x, data),
        "motif" => motif(x, data),
        "drone" => drone(x, data),
        "tranche" => tranche(x, data),
        "solvents" => solvents(x, data),
        _ => unreachable!(),
    }
}

/// A mixed logit model of travel, simulated with 40 draws of taste. A row has five traits of four modes, and the choice.
#[inline(never)]
fn commuters<S: Scalar>(p: &[S], data: &[f64]) -> S {
    let (noise, survey) = data.split_at(5 * 40);
    let tastes: Vec<[S; 5]> =
        noise.chunks_exact(5).map(|u| std::array::from_fn(|k| p[k] + p[5 + k] * (2.0 * u[k] - 1.0))).collect();
    let mut loss = S::from(0.0);
    for person in survey.chunks_exact(21) {
        let chosen = (4.0 * person[20]) as usize;
        let mut chance = S::from(0.0);
        for taste in &tastes {
            let mut appeal = [S::from(0.0); 4];
            for mode in 0..4 {
                let utility: S = (0..5).map(|k| taste[k] * person[5 * mode + k]).sum();
                appeal[mode] = utility.exp();
            }
            chance += appeal[chosen] / (appeal[0] + appeal[1] + appeal[2] + appeal[3]);
        }
        loss -= (chance / 40.0).ln();
    }
    loss
}

/// A swallowed drug with saturable clearance, in patients who each differ a little. A row has the dose and twelve assays.
#[inline(never)]
fn dosing<S: Scalar>(p: &[S], patients: &[f64]) -> S {
    let (h, saturation) = (0.125, p[3].exp());
    let mut loss = S::from(0.0);
    for (own, patient) in p[4..].chunks_exact(3).zip(patients.chunks_exact(13)) {
        let [uptake, clearance, volume] = [0, 1, 2].map(|k| (p[k] + own[k]).exp());
        let rates = |[gut, blood, tissue]: [S; 3]| {
            let (level, exchange) = (blood / volume, 0.4 * blood - 0.2 * tissue);
            [-uptake * gut, uptake * gut - exchange - clearance * level / (saturation + level), exchange]
        };
        let mut y = [4.0 + 4.0 * patient[0], 0.0, 0.0].map(S::from);
        for &assay in &patient[1..] {
            for _ in 0..8 {
                let a = rates(y);
                let b = rates([0, 1, 2].map(|k| y[k] + 0.5 * h * a[k]));
                let c = rates([0, 1, 2].map(|k| y[k] + 0.5 * h * b[k]));
                let d = rates([0, 1, 2].map(|k| y[k] + h * c[k]));
                for k in 0..3 {
                    y[k] += h / 6.0 * (a[k] + 2.0 * (b[k] + c[k]) + d[k]);
                }
            }
            loss += (y[1] / volume / (0.2 + assay)).ln().powi(2);
        }
        loss += 4.0 * (own[0] * own[0] + own[1] * own[1] + own[2] * own[2]);
    }
    loss
}

/// Emission tomography: the Poisson likelihood of a sinogram of 40 views, with a penalty on roughness.
#[inline(never)]
fn tomography<S: Scalar>(image: &[S], sinogram: &[f64]) -> S {
    let mut loss = S::from(0.0);
    for (view, bins) in sinogram.chunks_exact(60).enumerate() {
        let (sin, cos) = (std::f64::consts::PI * view as f64 / 40.0).sin_cos();
        for (bin, &count) in bins.iter().enumerate() {
            let offset = bin as f64 - 29.5;
            let reach = (31.0 * 31.0 - offset * offset).sqrt() as i32;
            let mut expected = S::from(0.5);
            for step in -reach..=reach {
                let (u, v) = (31.5 + offset * cos - step as f64 * sin, 31.5 + offset * sin + step as f64 * cos);
                let (column, row) = (u as usize, v as usize);
                let (a, b, at) = (u - column as f64, v - row as f64, 64 * row + column);
                expected += (1.0 - b) * ((1.0 - a) * image[at] + a * image[at + 1])
                    + b * ((1.0 - a) * image[at + 64] + a * image[at + 65]);
            }
            loss += expected - count * expected.ln();
        }
    }
    for row in 0..63 {
        for column in 0..63 {
            let at = 64 * row + column;
            loss += 0.1 * ((image[at + 1] - image[at]).powi(2) + (image[at + 64] - image[at]).powi(2) + 0.01).sqrt();
        }
    }
    loss
}

/// Fits evolving dark energy to supernovae. A row has the redshift, the stretch, the colour, the error and the magnitude.
#[inline(never)]
fn supernovae<S: Scalar>(p: &[S], catalogue: &[f64]) -> S {
    let (matter, w0, wa) = (p[0], p[1], p[2]);
    let inverse_hubble = |z: f64| {
        let dark = (3.0 * ((1.0 + w0 + wa) * (1.0 + z).ln() - wa * (z / (1.0 + z)))).exp();
        1.0 / (matter * (1.0 + z).powi(3) + (1.0 - matter) * dark).sqrt()
    };
    let mut loss = S::from(0.0);
    for star in catalogue.chunks_exact(5) {
        let z = 0.02 + star[0];
        let h = z / 32.0;
        let mut simpson = 1.0 + inverse_hubble(z);
        for k in 1..32 {
            simpson += inverse_hubble(k as f64 * h) * if k % 2 == 1 { 4.0 } else { 2.0 };
        }
        let distance = (1.0 + z) * h / 3.0 * simpson;
        let predicted = 5.0 * distance.log10() + p[5] - p[3] * (star[1] - 2.0) + p[4] * (star[2] - 0.15);
        let variance = star[3] * star[3] + p[6] * p[6];
        loss += (24.0 + 5.0 * z.log10() + star[4] - predicted).powi(2) / variance + variance.ln();
    }
    loss
}

/// A graph of a vehicle's poses in the plane. A row lists a pose, the step to a later one, and the motion between them.
#[inline(never)]
fn slam<S: Scalar>(poses: &[S], edges: &[f64]) -> S {
    let count = poses.len() / 3;
    let mut error = 100.0 * (poses[0] * poses[0] + poses[1] * poses[1] + poses[2] * poses[2]);
    for edge in edges.chunks_exact(5) {
        let first = edge[0] as usize;
        let second = (first + 1 + edge[1] as usize) % count;
        let (from, to) = (&poses[3 * first..][..3], &poses[3 * second..][..3]);
        let (dx, dy, sin, cos) = (to[0] - from[0], to[1] - from[1], from[2].sin(), from[2].cos());
        let (ahead, aside) = (cos * dx + sin * dy - edge[2], cos * dy - sin * dx - edge[3]);
        let turn = to[2] - from[2] - edge[4];
        let wrapped = turn.sin().atan2(turn.cos());
        error += 4.0 * ahead * ahead + 9.0 * aside * aside + 25.0 * wrapped * wrapped;
    }
    error
}

/// The drag of a porous filling in a periodic duct, by the lattice Boltzmann method. Each row starts at its own speed.
#[inline(never)]
fn duct<S: Scalar>(solid: &[S], speeds: &[f64]) -> S {
    const EAST: [isize; 9] = [0, 1, 0, -1, 0, 1, -1, -1, 1];
    const NORTH: [isize; 9] = [0, 0, 1, 0, -1, 1, 1, -1, -1];
    let weights = [16.0, 4.0, 4.0, 4.0, 4.0, 1.0, 1.0, 1.0, 1.0].map(|w| w / 36.0);
    let (width, height) = (solid.len() / speeds.len(), speeds.len());
    let mut f: Vec<[S; 9]> = (0..solid.len())
        .map(|cell| std::array::from_fn(|q| S::from(weights[q] * (1.0 + 3.0 * EAST[q] as f64 * speeds[cell / width]))))
        .collect();
    let (mut next, mut drag) = (f.clone(), S::from(0.0));
    for _ in 0..20 {
        for j in 0..height {
            for i in 0..width {
                let (here, open) = (f[width * j + i], 1.0 - solid[width * j + i]);
                let density: S = here.iter().copied().sum();
                let east = here[1] - here[3] + here[5] - here[6] - here[7] + here[8];
                let north = here[2] - here[4] + here[5] + here[6] - here[7] - here[8];
                let (u, v) = (open * east / density, open * north / density);
                let rest = 1.0 - 1.5 * (u * u + v * v);
                drag += east - density * u;
                for q in 0..9 {
                    let along = EAST[q] as f64 * u + NORTH[q] as f64 * v;
                    let settled = weights[q] * density * (rest + along * (3.0 + 4.5 * along));
                    let column = (i + width).wrapping_add_signed(EAST[q]) % width;
                    let row = (j + height).wrapping_add_signed(NORTH[q]) % height;
                    next[width * row + column][q] = here[q] + 1.2 * (settled - here[q]);
                }
            }
        }
        std::mem::swap(&mut f, &mut next);
    }
    drag
}

/// Fits the energies with which a protein binds twelve bases, on either strand. A row has 100 bases and a probe's signal.
#[inline(never)]
fn motif<S: Scalar>(p: &[S], probes: &[f64]) -> S {
    let (energies, potential, gain) = (&p[..48], p[48], p[49].exp());
    let mut misfit = S::from(0.0);
    for probe in probes.chunks_exact(101) {
        let mut bound = S::from(0.0);
        for site in probe[..100].windows(12) {
            let (mut forward, mut reverse) = (3.0 - potential, 3.0 - potential);
            for (k, &base) in site.iter().enumerate() {
                forward += energies[4 * k + base as usize];
                reverse += energies[4 * (11 - k) + 3 - base as usize];
            }
            bound += 1.0 / (1.0 + forward.exp()) + 1.0 / (1.0 + reverse.exp());
        }
        misfit += ((gain * bound).ln() - probe[100]).powi(2);
    }
    misfit
}

/// The cost of a quadcopter's flight past waypoints. The inputs are its four thrusts in each millisecond.
#[inline(never)]
fn drone<S: Scalar>(thrusts: &[S], waypoints: &[f64]) -> S {
    let (dt, arm, inertia) = (1e-3, 0.17, [0.007, 0.008, 0.012]);
    let [mut position, mut velocity, mut spin] = [[S::from(0.0); 3]; 3];
    let mut attitude = [1.0, 0.0, 0.0, 0.0].map(S::from);
    let mut cost = S::from(0.0);
    for (leg, goal) in thrusts.chunks_exact(4 * 500).zip(waypoints.chunks_exact(3)) {
        for t in leg.chunks_exact(4) {
            let ([w, x, y, z], [p, q, r]) = (attitude, spin);
            let lift = t[0] + t[1] + t[2] + t[3];
            let up = [2.0 * (x * z + w * y), 2.0 * (y * z - w * x), 1.0 - 2.0 * (x * x + y * y)];
            let torque = [
                arm * (t[1] - t[3]) - (inertia[2] - inertia[1]) * q * r,
                arm * (t[2] - t[0]) - (inertia[0] - inertia[2]) * r * p,
                0.016 * (t[0] - t[1] + t[2] - t[3]) - (inertia[1] - inertia[0]) * p * q,
            ];
            for k in 0..3 {
                position[k] += dt * velocity[k];
                velocity[k] = velocity[k] + dt * (lift * up[k] - 0.3 * velocity[k]);
                spin[k] = spin[k] + dt / inertia[k] * (torque[k] - 0.002 * spin[k]);
            }
            velocity[2] -= dt * 9.81;
            let turned = [
                w - 0.5 * dt * (x * p + y * q + z * r),
                x + 0.5 * dt * (w * p + y * r - z * q),
                y + 0.5 * dt * (w * q + z * p - x * r),
                z + 0.5 * dt * (w * r + x * q - y * p),
            ];
            let norm = turned.iter().map(|&c| c * c).sum::<S>().sqrt();
            attitude = turned.map(|c| c / norm);
            cost += dt * (p * p + q * q + r * r + 0.1 * t.iter().map(|&f| f * f).sum::<S>());
        }
        for k in 0..3 {
            cost += (position[k] - goal[k]).powi(2);
        }
    }
    cost
}

/// The expected loss of a slice of a pool of loans, in a Gaussian copula. A loan has a risk and a loading on the market.
/// The terms are the numbers of defaults at which the slice starts and ends, and the discount rate.
#[inline(never)]
fn tranche<S: Scalar>(loans: &[S], terms: &[f64]) -> S {
    let count = loans.len() / 2;
    let mut expected = S::from(0.0);
    for node in 0..61 {
        let market = 0.15 * (node as f64 - 30.0);
        let weight = 0.15 * (-0.5 * market * market).exp() / std::f64::consts::TAU.sqrt();
        let mut defaults = vec![S::from(0.0); count + 1];
        defaults[0] = S::from(1.0);
        for (i, loan) in loans.chunks_exact(2).enumerate() {
            let (threshold, loading) = (loan[0] - 2.0, 0.2 + 0.3 * loan[1]);
            let fails = ((threshold - loading * market) / (1.0 - loading * loading).sqrt()).normal_cdf();
            let survives = 1.0 - fails;
            for k in (1..=i + 1).rev() {
                defaults[k] = survives * defaults[k] + fails * defaults[k - 1];
            }
            defaults[0] *= survives;
        }
        for (k, &chance) in defaults.iter().enumerate() {
            expected += weight * (k as f64 - terms[0]).clamp(0.0, terms[1] - terms[0]) * chance;
        }
    }
    expected * (-5.0 * terms[2]).exp()
}

/// Fits the NRTL model of a liquid of five solvents. A row has their amounts, the temperature and the log activities.
#[inline(never)]
fn solvents<S: Scalar>(p: &[S], samples: &[f64]) -> S {
    let mut misfit = S::from(0.0);
    for sample in samples.chunks_exact(11) {
        let total: f64 = sample[..5].iter().sum();
        let share: [f64; 5] = std::array::from_fn(|i| sample[i] / total);
        let coldness = 300.0 / (290.0 + 80.0 * sample[5]);
        let (mut tau, mut g) = ([[S::from(0.0); 5]; 5], [[S::from(1.0); 5]; 5]);
        for i in 0..5 {
            for j in 0..5 {
                if i != j {
                    tau[i][j] = p[5 * i + j] + p[25 + 5 * i + j] * coldness;
                    g[i][j] = (-0.3 * tau[i][j]).exp();
                }
            }
        }
        let (mut around, mut mean) = ([S::from(0.0); 5], [S::from(0.0); 5]);
        for j in 0..5 {
            for k in 0..5 {
                around[j] += share[k] * g[k][j];
                mean[j] += share[k] * g[k][j] * tau[k][j];
            }
            mean[j] /= around[j];
        }
        for i in 0..5 {
            let mut activity = mean[i];
            for j in 0..5 {
                activity += share[j] * g[i][j] / around[j] * (tau[i][j] - mean[j]);
            }
            misfit += (activity - sample[6 + i]).powi(2);
        }
    }
    misfit
}
