// Further loops from many fields, without branches.
// Include this file after `ordinary_loops.rs`.

pub const FURTHER: [&str; 10] =
    ["bonds", "coils", "phylogeny", "qubits", "grid", "survival", "geoid", "lens", "neuron", "hologram"];

/// The point and the data of a workload.
pub fn setup_further(name: &str) -> (Vec<f64>, Vec<f64>) {
    match name {
        "bonds" => (vec![0.04, -0.02, 0.01, 0.015, 1.8, 9.0], listed(1500, &[30.0, 0.08, 0.4])),
        "coils" => (spread(6 * 24, 1, -0.5, 0.05), spread(6 * 250, 2, -0.5, 1.0)),
        "phylogeny" => (spread(62, 1, 0.1, 0.3), listed(32 * 1000, &[4.0])),
        "qubits" => (spread(6 * 12, 1, -0.5, 3.0), spread(12, 2, 0.5, 1.0)),
        "grid" => (spread(2 * 10_000, 1, -0.5, 0.1), listed(30_000, &[10_000.0, 50.0, 2.0, 10.0])),
        "survival" => (spread(12, 1, -0.5, 0.6), draws(13 * 20_000, 2)),
        "geoid" => (spread(31 * 32, 1, -0.5, 0.01), draws(4 * 400, 2)),
        "lens" => (spread(3 * 8, 1, -0.5, 1.0), spread(3 * 3000, 2, -0.5, 2.0)),
        "neuron" => (vec![120.0, 36.0, 0.3, 50.0, -77.0, -54.4], draws(2 * 10_000, 2)),
        "hologram" => (spread(16_384, 1, -0.5, 6.0), draws(16_384, 2)),
        _ => unreachable!(),
    }
}

pub fn eval_further<S: Scalar>(name: &str, x: &[S], data: &[f64]) -> S {
    match name {
        "bonds" => bonds(x, data),
        "coils" => coils(x, data),
        "phylogeny" => phylogeny(x, data),
        "qubits" => qubits(x, data),
        "grid" => grid(x, data),
        "survival" => survival(x, data),
        "geoid" => geoid(x, data),
        "lens" => lens(x, data),
        "neuron" => neuron(x, data),
        "hologram" => hologram(x, data),
        _ => unreachable!(),
    }
}

/// Fits Svensson's yield curve to bonds with yearly coupons. A row has the maturity, the coupon and the price.
#[inline(never)]
fn bonds<S: Scalar>(p: &[S], quotes: &[f64]) -> S {
    let discount = |t: f64| {
        let (a, b) = (t / p[4], t / p[5]);
        let (ea, eb) = ((-a).exp(), (-b).exp());
        let slope = (1.0 - ea) / a;
        let rate = p[0] + p[1] * slope + p[2] * (slope - ea) + p[3] * ((1.0 - eb) / b - eb);
        (-rate * t).exp()
    };
    let mut misfit = S::from(0.0);
    for bond in quotes.chunks_exact(3) {
        let maturity = 0.25 + bond[0];
        let mut price = (1.0 + bond[1]) * discount(maturity);
        for year in 1..=maturity as usize {
            price += bond[1] * discount(maturity - year as f64);
        }
        misfit += (price - 0.8 - bond[2]).powi(2) / maturity;
    }
    misfit
}

/// The flux of six Fourier-shaped coils through a surface, by Biot and Savart. A row has a point and a normal.
#[inline(never)]
fn coils<S: Scalar>(shapes: &[S], surface: &[f64]) -> S {
    let mut segments = Vec::new();
    for (coil, modes) in shapes.chunks_exact(24).enumerate() {
        for s in 0..64 {
            let t = std::f64::consts::TAU * s as f64 / 64.0;
            let mut at = [t.cos(), t.sin(), 0.4 * coil as f64 - 1.0].map(S::from);
            let mut along = [-t.sin(), t.cos(), 0.0].map(S::from);
            for mode in 0..4 {
                let order = (mode + 1) as f64;
                let (sin, cos) = (order * t).sin_cos();
                for k in 0..3 {
                    let (a, b) = (modes[6 * mode + k], modes[6 * mode + 3 + k]);
                    at[k] += a * cos + b * sin;
                    along[k] += order * (b * cos - a * sin);
                }
            }
            segments.push((at, along));
        }
    }
    let mut flux = S::from(0.0);
    for row in surface.chunks_exact(6) {
        let mut field = [S::from(0.0); 3];
        for &(at, along) in &segments {
            let r = [row[0] - at[0], row[1] - at[1], row[2] - at[2]];
            let squared = r[0] * r[0] + r[1] * r[1] + r[2] * r[2];
            let weight = 0.1 / (squared * squared.sqrt());
            field[0] += weight * (along[1] * r[2] - along[2] * r[1]);
            field[1] += weight * (along[2] * r[0] - along[0] * r[2]);
            field[2] += weight * (along[0] * r[1] - along[1] * r[0]);
        }
        flux += (field[0] * row[3] + field[1] * row[4] + field[2] * row[5]).powi(2);
    }
    flux
}

/// The likelihood of the branch lengths of a tree of 32 species, by Felsenstein's pruning. A row has one site's bases.
#[inline(never)]
fn phylogeny<S: Scalar>(lengths: &[S], sites: &[f64]) -> S {
    let kept: Vec<S> = lengths.iter().map(|&t| (-4.0 / 3.0 * t).exp()).collect();
    let mut total = S::from(0.0);
    for site in sites.chunks_exact(32) {
        let mut partial = [[S::from(0.0); 4]; 63];
        for leaf in 0..32 {
            partial[31 + leaf][site[leaf] as usize] = S::from(1.0);
        }
        for node in (0..31).rev() {
            partial[node] = [S::from(1.0); 4];
            for child in [2 * node + 1, 2 * node + 2] {
                let (below, keep) = (partial[child], kept[child - 1]);
                let changed = 0.25 * (1.0 - keep) * (below[0] + below[1] + below[2] + below[3]);
                for base in 0..4 {
                    partial[node][base] *= changed + keep * below[base];
                }
            }
        }
        total -= (0.25 * partial[0].iter().copied().sum::<S>()).ln();
    }
    total
}

/// The Ising energy of twelve qubits after layers of rotations and controlled NOT gates.
#[inline(never)]
fn qubits<S: Scalar>(angles: &[S], couplings: &[f64]) -> S {
    let n = couplings.len();
    let mut state = vec![S::from(0.0); 1 << n];
    state[0] = S::from(1.0);
    for layer in angles.chunks_exact(n) {
        for q in 0..n {
            let (sin, cos) = ((0.5 * layer[q]).sin(), (0.5 * layer[q]).cos());
            for block in (0..1 << n).step_by(2 << q) {
                for i in block..block + (1 << q) {
                    let (a, b) = (state[i], state[i + (1 << q)]);
                    state[i] = cos * a - sin * b;
                    state[i + (1 << q)] = sin * a + cos * b;
                }
            }
        }
        for q in 0..n - 1 {
            for block in (0..1 << n).step_by(4 << q) {
                for i in block..block + (1 << q) {
                    state.swap(i + (1 << q), i + (3 << q));
                }
            }
        }
    }
    let mut energy = S::from(0.0);
    for i in 0..state.len() {
        for q in 0..n {
            let aligned = 1.0 - 2.0 * (((i >> q) ^ (i >> ((q + 1) % n))) & 1) as f64;
            energy -= state[i] * (couplings[q] * aligned * state[i] + 0.7 * state[i ^ (1 << q)]);
        }
    }
    energy
}

/// The mismatch of alternating power at each bus. A row lists a bus, the step to another, and the line's admittance.
#[inline(never)]
fn grid<S: Scalar>(x: &[S], lines: &[f64]) -> S {
    let buses = x.len() / 2;
    let (mut active, mut reactive) = (vec![S::from(0.0); buses], vec![S::from(0.0); buses]);
    for line in lines.chunks_exact(4) {
        let from = line[0] as usize;
        let to = (from + 1 + line[1] as usize) % buses;
        let (g, b) = (line[2], -line[3]);
        let (u, v, angle) = (1.0 + x[from], 1.0 + x[to], x[buses + from] - x[buses + to]);
        let (sin, cos) = (u * v * angle.sin(), u * v * angle.cos());
        active[from] += g * (u * u - cos) - b * sin;
        active[to] += g * (v * v - cos) + b * sin;
        reactive[from] -= b * (u * u - cos) + g * sin;
        reactive[to] -= b * (v * v - cos) - g * sin;
    }
    active.iter().zip(&reactive).map(|(&p, &q)| (p + 0.1).powi(2) + (q + 0.03).powi(2)).sum()
}

/// Cox's partial likelihood, for patients from the latest time to the earliest. A row ends with whether it is censored.
#[inline(never)]
fn survival<S: Scalar>(effects: &[S], patients: &[f64]) -> S {
    let n = effects.len();
    let (mut at_risk, mut loss) = (S::from(0.0), S::from(0.0));
    for patient in patients.chunks_exact(n + 1) {
        let score: S = effects.iter().zip(patient).map(|(&effect, &level)| effect * level).sum();
        at_risk += score.exp();
        if patient[n] < 0.7 {
            loss += at_risk.ln() - score;
        }
    }
    loss
}

/// Fits spherical harmonics to degree 30, and the reference radius, to a satellite's readings of the potential.
#[inline(never)]
fn geoid<S: Scalar>(p: &[S], readings: &[f64]) -> S {
    let mut factors = [[(0.0, 0.0); 31]; 31];
    for order in 0..=30 {
        for degree in order..=30 {
            let (l, m) = ((degree + 1) as f64, order as f64);
            let a = ((4.0 * l * l - 1.0) / (l * l - m * m)).sqrt();
            factors[order][degree] = (a, (((l - 1.0).powi(2) - m * m) / (4.0 * (l - 1.0).powi(2) - 1.0)).abs().sqrt());
        }
    }
    let mut misfit = S::from(0.0);
    for row in readings.chunks_exact(4) {
        let (z, longitude) = (2.0 * row[0] - 1.0, std::f64::consts::TAU * row[1]);
        let ratio = (1.0 + p[1]) / (1.05 + 0.02 * row[2]);
        let (mut sectoral, mut potential, mut k) = (ratio, S::from(0.0), 0);
        for order in 0..=30 {
            let m = order as f64;
            let (sin, cos) = (m * longitude).sin_cos();
            let (mut before, mut legendre) = (S::from(0.0), sectoral);
            for degree in order..=30 {
                potential += legendre * (p[k] * cos + p[k + 1] * sin);
                k += 2;
                let (a, b) = factors[order][degree];
                (before, legendre) = (legendre, a * ratio * (z * legendre - b * ratio * before));
            }
            sectoral *= ratio * ((1.0 - z * z) * (2.0 * m + 3.0) / (2.0 * m + 2.0)).sqrt();
        }
        misfit += (potential - row[3]).powi(2);
    }
    misfit
}

/// The spot of rays behind eight spherical surfaces. Each has a curvature, a gap and an index.
#[inline(never)]
fn lens<S: Scalar>(design: &[S], rays: &[f64]) -> S {
    let mut spot = S::from(0.0);
    for ray in rays.chunks_exact(3) {
        let tilt = 0.05 * ray[2];
        let mut at = [5.0 * ray[0], 5.0 * ray[1], -1.0].map(S::from);
        let mut way = [0.0, tilt, (1.0 - tilt * tilt).sqrt()].map(S::from);
        let mut index = S::from(1.0);
        for (k, surface) in design.chunks_exact(3).enumerate() {
            let (c, next) = (0.03 * surface[0], 1.05 + 0.5 * ((k + 1) % 2) as f64 + 0.1 * surface[2]);
            let f = c * (at[0] * at[0] + at[1] * at[1] + at[2] * at[2]) - 2.0 * at[2];
            let g = way[2] - c * (at[0] * way[0] + at[1] * way[1] + at[2] * way[2]);
            let cos = (g * g - c * f).sqrt();
            let (distance, ratio) = (f / (g + cos), index / next);
            let bend = (1.0 - ratio * ratio * (1.0 - cos * cos)).sqrt() - ratio * cos;
            for j in 0..3 {
                at[j] += distance * way[j];
                way[j] = ratio * way[j] - bend * c * at[j];
            }
            way[2] += bend;
            at[2] -= 4.0 + surface[1];
            index = next;
        }
        let distance = (50.0 - at[2]) / way[2];
        spot += (at[0] + distance * way[0]).powi(2) + (at[1] + distance * way[1] - 60.0 * tilt).powi(2);
    }
    spot
}

/// Fits the channels of a Hodgkin-Huxley neuron to a recording. A row has the current and the voltage.
#[inline(never)]
fn neuron<S: Scalar>(p: &[S], recording: &[f64]) -> S {
    let [mut v, mut m, mut h, mut n] = [-65.0, 0.05, 0.6, 0.32].map(S::from);
    let mut misfit = S::from(0.0);
    for row in recording.chunks_exact(2) {
        let am = 0.1 * (v + 40.0) / (1.0 - (-(v + 40.0) / 10.0).exp());
        let an = 0.01 * (v + 55.0) / (1.0 - (-(v + 55.0) / 10.0).exp());
        let (bm, bn) = (4.0 * (-(v + 65.0) / 18.0).exp(), 0.125 * (-(v + 65.0) / 80.0).exp());
        let (ah, bh) = (0.07 * (-(v + 65.0) / 20.0).exp(), 1.0 / (1.0 + (-(v + 35.0) / 10.0).exp()));
        m += 0.01 * (am * (1.0 - m) - bm * m);
        h += 0.01 * (ah * (1.0 - h) - bh * h);
        n += 0.01 * (an * (1.0 - n) - bn * n);
        let ionic = p[0] * m.powi(3) * h * (v - p[3]) + p[1] * n.powi(4) * (v - p[4]) + p[2] * (v - p[5]);
        v += 0.01 * (20.0 * row[0] - ionic);
        misfit += (v + 70.0 - 20.0 * row[1]).powi(2);
    }
    misfit
}

/// The far field of a mask of phases, by a fast Fourier transform, against the wanted brightness.
#[inline(never)]
fn hologram<S: Scalar>(phases: &[S], wanted: &[f64]) -> S {
    let n = phases.len();
    let mut re: Vec<S> = phases.iter().map(|phase| phase.cos()).collect();
    let mut im: Vec<S> = phases.iter().map(|phase| phase.sin()).collect();
    let twiddles: Vec<(f64, f64)> = (0..n / 2).map(|k| (-std::f64::consts::TAU * k as f64 / n as f64).sin_cos()).collect();
    for stage in 0..n.ilog2() {
        let half = n >> (stage + 1);
        for block in 0..1 << stage {
            for k in 0..half {
                let (i, (sin, cos)) = (2 * half * block + k, twiddles[k << stage]);
                let (a, b) = (re[i] - re[i + half], im[i] - im[i + half]);
                re[i] = re[i] + re[i + half];
                im[i] = im[i] + im[i + half];
                re[i + half] = a * cos - b * sin;
                im[i + half] = a * sin + b * cos;
            }
        }
    }
    // The spectrum and `wanted` are both in bit-reversed order.
    (0..n).map(|i| ((re[i] * re[i] + im[i] * im[i]) / n as f64 - wanted[i]).powi(2)).sum()
}
