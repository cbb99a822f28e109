// Loops that branch and were set aside: the compiler is not tuned to them. Time them over the points of `wander`.
// Include this file after `ordinary_loops.rs`.

pub const HELD_OUT_BRANCHING: [&str; 8] =
    ["compressor", "hillside", "splats", "lasso", "pension", "fatigue", "lidar", "heeling"];

/// The point and the data of a workload.
pub fn setup_held_out_branching(name: &str) -> (Vec<f64>, Vec<f64>) {
    match name {
        "compressor" => (vec![-18.0, 4.0, 8.0, 12.0, 150.0, 5.0, 0.7], spread(8000, 2, -0.5, 2.0)),
        "hillside" => (vec![0.5, 19.0, 8.0, 0.55, 18.0, 14.0, 0.36, 0.6], draws(3 * 160, 2)),
        "splats" => (draws(9 * 60, 1), draws(3 * 32 * 32, 2)),
        "lasso" => (spread(80, 1, 0.5, 0.05), spread(81 * 210, 2, -0.5, 2.0)),
        "pension" => (vec![52.0, 0.7, 0.35, 0.08, 0.05], spread(2 * 35 * 500, 2, -0.5, 3.46)),
        "fatigue" => (vec![0.02, 3.1, 3.0, 60.0, 350.0, 1.4, 1.0], draws(2 * 9000, 2)),
        "lidar" => (spread(3 * 36 + 2, 1, -0.5, 0.2), draws(36 * (2 + 120), 2)),
        "heeling" => (spread(2 * 11, 1, 9.5, 0.1), draws(2 * 18, 2)),
        _ => unreachable!(),
    }
}

pub fn eval_held_out_branching<S: Scalar>(name: &str, x: &[S], data: &[f64]) -> S {
    match name {
        "compressor" => compressor(x, data),
        "hillside" => hillside(x, data),
        "splats" => splats(x, data),
        "lasso" => lasso(x, data),
        "pension" => pension(x, data),
        "fatigue" => fatigue(x, data),
        "lidar" => lidar(x, data),
        "heeling" => heeling(x, data),
        _ => unreachable!(),
    }
}

/// Matches a studio compressor to a wanted sound on a second of drum beats. The inputs are the threshold, the ratio,
/// the knee, the attack and release times, the make-up gain and the ceiling.
#[dualtape::branching]
#[inline(never)]
fn compressor<S: Scalar>(knobs: &[S], hiss: &[f64]) -> S {
    let (threshold, knee, makeup, ceiling) = (knobs[0], knobs[2], knobs[5], knobs[6]);
    let (slope, attack, release) = (1.0 - 1.0 / knobs[1], (-1.0 / knobs[3]).exp(), (-1.0 / knobs[4]).exp());
    let decibel = std::f64::consts::LN_10 / 20.0;
    let (mut envelope, mut error) = (S::from(1e-3), S::from(0.0));
    for (t, &sample) in hiss.iter().enumerate() {
        let dry = sample / (1.0 + 0.02 * (t % 1000) as f64);
        let memory = if envelope < dry.abs() { attack } else { release };
        envelope = memory * envelope + (1.0 - memory) * dry.abs();
        let over = envelope.ln() / decibel - threshold;
        let reduction = if 2.0 * over < -knee {
            S::from(0.0)
        } else if 2.0 * over < knee {
            slope * (over + 0.5 * knee).powi(2) / (2.0 * knee)
        } else {
            slope * over
        };
        let mut wet = dry * (decibel * (makeup - reduction)).exp();
        if wet > ceiling {
            wet = ceiling;
        } else if wet < -ceiling {
            wet = -ceiling;
        }
        error += (wet - 1.5 * dry / (1.0 + 2.0 * dry.abs())).powi(2);
    }
    error
}

/// The risk that a ten-metre bank of fill on clay slides along trial circles, by Bishop's method of slices. The inputs
/// are the bank's gradient, each soil's weight, cohesion and friction, and the relative height of the water table.
#[dualtape::branching]
#[inline(never)]
fn hillside<S: Scalar>(p: &[S], circles: &[f64]) -> S {
    const SLICES: usize = 40;
    let mut risk = S::from(0.0);
    for circle in circles.chunks_exact(3) {
        let (centre_x, centre_y) = (3.0 + 9.0 * circle[0], 15.0 + 10.0 * circle[1]);
        let radius = centre_y - 2.0 + 6.0 * circle[2];
        let width = 1.9 * radius / SLICES as f64;
        let (mut strength, mut tilt) = ([S::from(0.0); SLICES], [S::from(0.0); SLICES]);
        let (mut cosines, mut driving) = ([1.0; SLICES], S::from(0.0));
        for i in 0..SLICES {
            let sin = (i as f64 + 0.5) * width / radius - 0.95;
            let cos = (1.0 - sin * sin).sqrt();
            let (along, base) = (centre_x + radius * sin, centre_y - radius * cos);
            let mut ground = p[0] * along.max(0.0);
            if ground > 10.0 {
                ground = S::from(10.0);
            }
            if ground <= base {
                continue;
            }
            let (column, cohesion, friction) = if base > 0.0 {
                (p[1] * (ground - base), p[2], p[3])
            } else {
                (p[1] * ground - p[4] * base, p[5], p[6])
            };
            let head = p[7] * ground - base;
            let effective = if head > 0.0 { column - 9.81 * head } else { column };
            strength[i] = width * (cohesion + effective * friction);
            tilt[i] = sin * friction;
            cosines[i] = cos;
            driving += width * column * sin;
        }
        if driving < 150.0 {
            continue;
        }
        let mut safety = S::from(1.0);
        for _ in 0..30 {
            let mut resisting = S::from(0.0);
            for i in 0..SLICES {
                resisting += strength[i] / (cosines[i] + tilt[i] / safety);
            }
            let previous = safety;
            safety = resisting / driving;
            if (safety - previous).abs() < 1e-6 {
                break;
            }
        }
        if safety < 1.5 {
            risk += (1.5 - safety).powi(2);
        }
    }
    risk
}

/// The difference between a photograph and a picture of translucent Gaussian blobs, blended from front to back.
/// A blob has a centre, three numbers for its shape, an opacity and a colour.
#[dualtape::branching]
#[inline(never)]
fn splats<S: Scalar>(blobs: &[S], photo: &[f64]) -> S {
    let mut loss = S::from(0.0);
    for (pixel, wanted) in photo.chunks_exact(3).enumerate() {
        let (px, py) = (((pixel % 32) as f64 + 0.5) / 32.0, ((pixel / 32) as f64 + 0.5) / 32.0);
        let (mut colour, mut clear) = ([S::from(0.0); 3], S::from(1.0));
        for blob in blobs.chunks_exact(9) {
            let (dx, dy) = (px - blob[0], py - blob[1]);
            let u = (4.0 + 8.0 * blob[2]) * dx + 8.0 * (blob[3] - 0.5) * dy;
            let v = (4.0 + 8.0 * blob[4]) * dy;
            let distance = u * u + v * v;
            if distance > 9.0 {
                continue;
            }
            let mut alpha = (0.5 + 0.6 * blob[5]) * (-0.5 * distance).exp();
            if alpha > 0.99 {
                alpha = S::from(0.99);
            }
            for c in 0..3 {
                colour[c] += clear * alpha * blob[6 + c];
            }
            clear *= 1.0 - alpha;
            if clear < 0.02 {
                break;
            }
        }
        for c in 0..3 {
            loss += (colour[c] + 0.5 * clear - wanted[c]).abs();
        }
    }
    loss
}

/// The three-fold cross-validation error of a lasso with a penalty for each feature, fitted by coordinate descent.
#[dualtape::branching]
#[inline(never)]
fn lasso<S: Scalar>(penalties: &[S], table: &[f64]) -> S {
    let features = penalties.len();
    let rows = table.len() / (features + 1);
    let (columns, scatter) = table.split_at(features * rows);
    let mut response: Vec<f64> = scatter.iter().map(|e| 0.8 * e).collect();
    for j in (0..features).step_by(3) {
        for (y, a) in response.iter_mut().zip(&columns[j * rows..]) {
            *y += a * 4.0 / (4.0 + j as f64);
        }
    }
    let (held, mut error) = (rows / 3, S::from(0.0));
    for fold in 0..3 {
        let training: Vec<usize> = (0..rows).filter(|i| i / held != fold).collect();
        let norms: Vec<f64> =
            columns.chunks_exact(rows).map(|a| training.iter().map(|&i| a[i] * a[i]).sum()).collect();
        let mut residual: Vec<S> = response.iter().map(|&y| S::from(y)).collect();
        let mut beta = vec![S::from(0.0); features];
        for _ in 0..50 {
            let mut moved = false;
            for (j, column) in columns.chunks_exact(rows).enumerate() {
                let mut pull = norms[j] * beta[j];
                for &i in &training {
                    pull += column[i] * residual[i];
                }
                let limit = 0.5 * training.len() as f64 * penalties[j];
                let fitted = if pull > limit {
                    (pull - limit) / norms[j]
                } else if pull < -limit {
                    (pull + limit) / norms[j]
                } else {
                    S::from(0.0)
                };
                let step = fitted - beta[j];
                if step.abs() > 1e-5 {
                    for i in 0..rows {
                        residual[i] -= column[i] * step;
                    }
                    beta[j] = fitted;
                    moved = true;
                }
            }
            if !moved {
                break;
            }
        }
        for &miss in &residual[fold * held..(fold + 1) * held] {
            error += miss * miss;
        }
    }
    error / rows as f64
}

/// The mean utility of a plan for drawing a pension over 35 years of uncertain markets. The inputs are the first year's
/// spending, the first and last shares of stocks, and the cut in bad times and the rise in good ones.
#[dualtape::branching]
#[inline(never)]
fn pension<S: Scalar>(plan: &[S], markets: &[f64]) -> S {
    let mut total = S::from(0.0);
    for path in markets.chunks_exact(2 * 35) {
        total += retirement(plan, path);
    }
    total / (markets.len() / (2 * 35)) as f64
}

/// The utility of one retirement, after tax, with a bequest or with the years that are left when the money runs out.
#[dualtape::branching]
fn retirement<S: Scalar>(plan: &[S], path: &[f64]) -> S {
    let (mut wealth, mut spending) = (S::from(1000.0), plan[0]);
    let (mut utility, mut patience) = (S::from(0.0), 1.0);
    for (year, shock) in path.chunks_exact(2).enumerate() {
        if spending > 0.075 * wealth && spending > 42.0 {
            spending *= 1.0 - plan[3];
        } else if spending < 0.04 * wealth {
            spending *= 1.0 + plan[4];
        }
        if wealth < spending {
            return utility - 0.5 * patience * (35 - year) as f64;
        }
        let mut tax = S::from(0.0);
        for (floor, extra) in [(12.0, 0.2), (50.0, 0.2), (100.0, 0.05)] {
            if spending > floor {
                tax += extra * (spending - floor);
            }
        }
        utility += patience * ((spending - tax) / 25.0).ln();
        let stocks = plan[1] + (plan[2] - plan[1]) * (year as f64 / 34.0);
        let growth = stocks * (1.055 + 0.17 * shock[0]) + (1.0 - stocks) * (1.015 + 0.05 * shock[1]);
        wealth = (wealth - spending) * growth;
        patience *= 0.97;
    }
    utility + patience * (1.0 + wealth / 200.0).ln()
}

/// The growth of cracks in six panels under gusty loads, by Forman's law with Wheeler's delay after an overload. The
/// inputs are the law's factor, power and threshold, the toughness, the yield stress, the delay's power and the flaw.
#[dualtape::branching]
#[inline(never)]
fn fatigue<S: Scalar>(p: &[S], loads: &[f64]) -> S {
    use std::f64::consts::PI;
    // The factor for the panel's shape, at every second millimetre of the crack.
    let shape = [1.12, 1.14, 1.19, 1.26, 1.37, 1.5, 1.66, 1.86, 2.11, 2.42, 2.82].map(S::from);
    let shape = dualtape::flow::Table::new(&shape);
    let mut misfit = S::from(0.0);
    for (panel, history) in loads.chunks_exact(loads.len() / 6).enumerate() {
        let (mut crack, mut front) = (p[6] * (1.0 + 0.6 * panel as f64), S::from(0.0));
        for block in history.chunks_exact(2) {
            let peak = if block[0] > 0.99 { 170.0 } else { 40.0 + 80.0 * block[0] };
            let ratio = 0.7 * block[1];
            let knot = (0.5 * crack).floor();
            let (below, above) = (shape.get(knot), shape.get(knot + 1.0));
            let intensity = peak * (below + (0.5 * crack - knot) * (above - below)) * (1e-3 * PI * crack).sqrt();
            if intensity > 0.9 * p[3] {
                break;
            }
            let range = (1.0 - ratio) * intensity;
            if range < p[2] {
                continue;
            }
            let zone = 1e3 / PI * (intensity / p[4]).powi(2);
            let mut growth = 0.01 * p[0] * range.powf(p[1]) / ((1.0 - ratio) * p[3] - range);
            if crack + zone < front {
                growth *= (zone / (front - crack)).powf(p[5]);
            } else {
                front = crack + zone;
            }
            crack += growth;
            if crack > 19.0 {
                break;
            }
        }
        misfit += (crack / (2.0 + panel as f64)).ln().powi(2);
    }
    misfit
}

/// How badly a robot's laser scans fit the nearest walls of a floor plan, where strays count for a fixed amount.
/// The inputs are a correction to each pose, and the errors of the scanner's scale and zero.
#[dualtape::branching]
#[inline(never)]
fn lidar<S: Scalar>(p: &[S], scans: &[f64]) -> S {
    const WALLS: [[f64; 4]; 10] = [
        [0.0, 0.0, 8.0, 0.0],
        [8.0, 0.0, 8.0, 6.0],
        [8.0, 6.0, 0.0, 6.0],
        [0.0, 6.0, 0.0, 0.0],
        [0.0, 1.2, 1.2, 0.0],
        [6.5, 0.0, 6.5, 0.6],
        [6.5, 0.6, 8.0, 0.6],
        [7.0, 6.0, 8.0, 4.8],
        [2.0, 6.0, 2.0, 5.4],
        [2.0, 5.4, 4.0, 5.4],
    ];
    let (poses, scanner) = p.split_at(p.len() - 2);
    let mut cost = S::from(0.0);
    for (pose, scan) in poses.chunks_exact(3).zip(scans.chunks_exact(2 + 120)) {
        let (home_x, home_y) = (2.0 + 4.0 * scan[0], 2.0 + 2.0 * scan[1]);
        let (turn_sin, turn_cos) = (pose[2].sin(), pose[2].cos());
        for (beam, &jitter) in scan[2..].iter().enumerate() {
            let (sin, cos) = (std::f64::consts::TAU * (beam as f64 + 0.5) / 120.0).sin_cos();
            let across = if cos > 0.0 { 8.0 - home_x } else { -home_x } / cos;
            let up = if sin > 0.0 { 6.0 - home_y } else { -home_y } / sin;
            let range = (across.min(up) - 0.8 * jitter.powi(4)) * (1.0 + 0.2 * scanner[0]) + scanner[1];
            if range > 6.0 {
                continue;
            }
            let x = home_x + pose[0] + range * (cos * turn_cos - sin * turn_sin);
            let y = home_y + pose[1] + range * (sin * turn_cos + cos * turn_sin);
            let mut nearest = S::from(0.25);
            for [ax, ay, bx, by] in WALLS {
                let (ex, ey) = (bx - ax, by - ay);
                let mut t = ((x - ax) * ex + (y - ay) * ey) / (ex * ex + ey * ey);
                if t < 0.0 {
                    t = S::from(0.0);
                } else if t > 1.0 {
                    t = S::from(1.0);
                }
                let gap = (x - ax - t * ex).powi(2) + (y - ay - t * ey).powi(2);
                if gap < nearest {
                    nearest = gap;
                }
            }
            cost += (1.0 + nearest / 0.01).ln();
        }
    }
    cost
}

/// The work that it takes to capsize a boat under several cargoes, each with a volume and a height of its centre.
/// The inputs scale the breadth and the depth of each of the hull's stations.
#[dualtape::branching]
#[inline(never)]
fn heeling<S: Scalar>(stations: &[S], cargoes: &[f64]) -> S {
    let mut work = S::from(0.0);
    for cargo in cargoes.chunks_exact(2) {
        let (displacement, centre) = (22.0 + 14.0 * cargo[0], 1.35 + 0.3 * cargo[1]);
        let mut level = S::from(1.0);
        for step in 1..=18 {
            let (sin, cos) = (0.09 * step as f64).sin_cos();
            let (mut volume, mut moment, mut plane) = immersed(stations, level, sin, cos);
            while (volume - displacement).abs() > 1e-7 {
                level -= (volume - displacement) / plane;
                (volume, moment, plane) = immersed(stations, level, sin, cos);
            }
            let lever = moment / volume - centre * sin;
            if lever < 0.0 {
                break;
            }
            work += 0.09 * displacement * lever;
        }
    }
    work
}

/// The volume of a heeled hull below the water, its moment about the keel, and the area of the waterplane.
#[dualtape::branching]
fn immersed<S: Scalar>(stations: &[S], level: S, sin: f64, cos: f64) -> (S, S, S) {
    const SIDE: [f64; 10] = [0.0, 1.1, 1.7, 1.95, 2.0, -2.0, -1.95, -1.7, -1.1, 0.0];
    const RISE: [f64; 10] = [0.0, 0.15, 0.5, 1.1, 2.2, 2.2, 1.1, 0.5, 0.15, 0.0];
    let (mut volume, mut moment, mut plane) = (S::from(0.0), S::from(0.0), S::from(0.0));
    for (k, station) in stations.chunks_exact(2).enumerate() {
        let breadth = station[0] * (1.0 - 0.025 * (k as f64 - 5.0).powi(2));
        let (mut last_y, mut last_depth) = (S::from(0.0), level);
        for corner in 1..10 {
            let (side, rise) = (breadth * SIDE[corner], station[1] * RISE[corner]);
            let (mut y0, mut d0) = (last_y, last_depth);
            let (mut y1, mut d1) = (side * cos + rise * sin, level + side * sin - rise * cos);
            (last_y, last_depth) = (y1, d1);
            if d0 <= 0.0 && d1 <= 0.0 {
                continue;
            }
            if d0 < 0.0 {
                y0 += (y1 - y0) * d0 / (d0 - d1);
                d0 = S::from(0.0);
            } else if d1 < 0.0 {
                y1 += (y0 - y1) * d1 / (d1 - d0);
                d1 = S::from(0.0);
            }
            let run = y1 - y0;
            volume += 0.5 * run * (d0 + d1);
            moment += run * (d0 * (2.0 * y0 + y1) + d1 * (y0 + 2.0 * y1)) / 6.0;
            plane += run;
        }
    }
    (volume, moment, plane)
}
