// Further loops that branch. Time them over the points of `wander`.
// Include this file after `ordinary_loops.rs`.

pub const FURTHER_BRANCHING: [&str; 18] = [
    "traffic", "flash", "rotor", "american", "battery", "warehouse", "seismic", "laptime", "rectifier", "grading",
    "thermostat", "swaps", "gripper", "convection", "decoder", "collider", "fermenter", "placement",
];

/// The point and the data of a workload.
pub fn setup_further_branching(name: &str) -> (Vec<f64>, Vec<f64>) {
    match name {
        "traffic" => (vec![25.0, 1.4, 2.0, 1.2, 2.0], draws(60, 2)),
        "flash" => (vec![4.0, 1.9, 0.7, 0.25, 5.0, 6.0, 7.0, 8.0], draws(5 * 5000, 2)),
        "rotor" => (spread(2 * 30, 1, 0.5, 0.06), spread(200, 2, 0.5, 8.0)),
        "american" => (vec![100.0, 0.25, 0.05], spread(8, 2, 2.0, 40.0)),
        "battery" => (vec![5.0, 8.0, 2.0, 0.93, 0.3], draws(3 * 35_040, 2)),
        "warehouse" => (spread(2 * 150, 1, 1.0, 15.0), spread(364 * 150, 2, 0.0, 10.0)),
        "seismic" => (spread(40 * 40, 1, 1.5, 0.2), spread(4 * 40, 2, 1.0, 10.0)),
        "laptime" => (vec![750.0, 400e3, 1.5, 2.2, 0.9], spread(2 * 40, 2, -0.5, 0.008)),
        "rectifier" => (vec![20.0, 1.7, 0.8, 2.2e-3, 12.0], draws(4000, 2)),
        "grading" => (spread(9 + 3 * 17, 1, -0.5, 0.2), draws(6 * 8000, 2)),
        "thermostat" => (spread(3 * 12, 1, 2.0, 0.4), draws(21 * 288, 2)),
        "swaps" => (spread(9, 1, 5.0, 0.004), spread(3 * 80, 2, -0.5, 0.02)),
        "gripper" => (vec![0.4, 0.35, 0.3, 0.2, 0.15, 1.5, 1.2, 1.2, 1.0, 0.9], draws(2 * 150, 2)),
        "convection" => (vec![1.2e-4, 1e-3, 0.3, 0.8], draws(4 * 120, 2)),
        "decoder" => (spread(8 * 48 + 8, 1, 3.5, 0.2), spread(2 * 96 * 60, 2, -0.5, 1.8)),
        "collider" => (spread(2 * 12, 1, -0.5, 0.04), draws(5 * 8000, 2)),
        "fermenter" => (vec![1.2, 2.0, 0.5, 0.5, 0.08, 25.0], draws(3 * 50, 2)),
        "placement" => (spread(2 * 600, 1, 0.0, 40.0), draws(2 * 600 + 7 * 2000, 2)),
        _ => unreachable!(),
    }
}

pub fn eval_further_branching<S: Scalar>(name: &str, x: &[S], data: &[f64]) -> S {
    match name {
        "traffic" => traffic(x, data),
        "flash" => flash(x, data),
        "rotor" => rotor(x, data),
        "american" => american(x, data),
        "battery" => battery(x, data),
        "warehouse" => warehouse(x, data),
        "seismic" => seismic(x, data),
        "laptime" => laptime(x, data),
        "rectifier" => rectifier(x, data),
        "grading" => grading(x, data),
        "thermostat" => thermostat(x, data),
        "swaps" => swaps(x, data),
        "gripper" => gripper(x, data),
        "convection" => convection(x, data),
        "decoder" => decoder(x, data),
        "collider" => collider(x, data),
        "fermenter" => fermenter(x, data),
        "placement" => placement(x, data),
        _ => unreachable!(),
    }
}

/// The fuel that a line of cars burns behind one that stops and goes, by the intelligent driver model.
#[dualtape::branching]
#[inline(never)]
fn traffic<S: Scalar>(p: &[S], offsets: &[f64]) -> S {
    let cars = offsets.len();
    let mut position: Vec<S> = (0..cars).map(|i| S::from(10.0 * offsets[i] - 25.0 * i as f64)).collect();
    let (mut speed, mut fuel) = (vec![S::from(10.0); cars], S::from(0.0));
    let braking = 2.0 * (p[3] * p[4]).sqrt();
    for step in 0..1000 {
        for i in (1..cars).rev() {
            let gap = position[i - 1] - position[i] - 5.0;
            let mut wanted = speed[i] * (p[1] + (speed[i] - speed[i - 1]) / braking);
            if wanted < 0.0 {
                wanted = S::from(0.0);
            }
            let mut push = p[3] * (1.0 - (speed[i] / p[0]).powi(4) - ((p[2] + wanted) / gap).powi(2));
            if push < -6.0 {
                push = S::from(-6.0);
            } else if push > 0.0 {
                fuel += 0.2 * push * speed[i];
            }
            speed[i] += 0.2 * push;
            if speed[i] < 0.0 {
                speed[i] = S::from(0.0);
            }
            position[i] += 0.2 * speed[i];
        }
        speed[0] = S::from((8.0 + 12.0 * (0.02 * step as f64).sin()).max(0.0));
        position[0] += 0.2 * speed[0];
    }
    fuel
}

/// The light part that boils off four-part feeds: all liquid, all vapour, or split by Rachford and Rice's equation.
#[dualtape::branching]
#[inline(never)]
fn flash<S: Scalar>(p: &[S], feeds: &[f64]) -> S {
    let mut recovered = S::from(0.0);
    for feed in feeds.chunks_exact(5) {
        let total = feed[0] + feed[1] + feed[2] + feed[3];
        let (mut ratio, mut bubble, mut dew) = ([S::from(0.0); 4], S::from(0.0), S::from(0.0));
        for k in 0..4 {
            ratio[k] = p[k] * (p[4 + k] * (1.0 - 1.0 / (0.88 + 0.24 * feed[4]))).exp();
            bubble += feed[k] * ratio[k];
            dew += feed[k] / ratio[k];
        }
        if bubble <= total {
            continue;
        }
        let mut vapour = S::from(1.0);
        if dew > total {
            vapour = S::from(0.5);
            for _ in 0..30 {
                let (mut residual, mut slope) = (S::from(0.0), S::from(0.0));
                for k in 0..4 {
                    let term = (ratio[k] - 1.0) / (1.0 + vapour * (ratio[k] - 1.0));
                    residual += feed[k] * term;
                    slope += feed[k] * term * term;
                }
                let next = vapour + residual / slope;
                vapour = if next < 0.0 {
                    0.5 * vapour
                } else if next > 1.0 {
                    0.5 * (vapour + 1.0)
                } else {
                    next
                };
                if residual.abs() < 1e-10 {
                    break;
                }
            }
        }
        recovered += vapour * feed[0] * ratio[0] / (1.0 + vapour * (ratio[0] - 1.0));
    }
    recovered
}

/// A wind turbine's torque by blade elements, with tabulated lift and Glauert's correction. An element has a chord and a twist.
#[dualtape::branching]
#[inline(never)]
fn rotor<S: Scalar>(blade: &[S], winds: &[f64]) -> S {
    let polar: Vec<S> = (0..64).map(|k| S::from(1.3 * (0.1 * (k as f64 - 8.0)).tanh())).collect();
    let polar = dualtape::flow::Table::new(&polar);
    let mut torque = S::from(0.0);
    for &wind in winds {
        for (k, element) in blade.chunks_exact(2).enumerate() {
            let radius = 0.2 + 0.027 * k as f64;
            let (solidity, spin) = (0.48 * element[0] / radius, 60.0 * radius);
            let (mut induction, mut force) = (S::from(0.2), S::from(0.0));
            for _ in 0..6 {
                let axial = wind * (1.0 - induction);
                let squared = axial * axial + spin * spin;
                let attack = (axial / spin).atan() - element[1];
                let mut place = 60.0 * attack + 8.0;
                if place < 0.0 {
                    place = S::from(0.0);
                } else if place > 62.0 {
                    place = S::from(62.0);
                }
                let cell = place.floor();
                let lift = polar.get(cell) + (place - cell) * (polar.get(cell + 1.0) - polar.get(cell));
                let (drag, load) = (0.01 + 0.5 * attack * attack, solidity * squared.sqrt());
                let thrust = load * (lift * spin + drag * axial) / (wind * wind);
                force = load * (lift * axial - drag * spin);
                let next = if thrust < 0.96 {
                    0.5 * (1.0 - (1.0 - thrust).sqrt())
                } else {
                    0.143 + (0.6427 * thrust - 0.55106).sqrt()
                };
                induction = 0.5 * (induction + next);
            }
            torque += force * radius * radius;
        }
    }
    torque
}

/// American puts at several strikes, on a binomial tree. The inputs are the spot, the volatility and the rate.
#[dualtape::branching]
#[inline(never)]
fn american<S: Scalar>(p: &[S], strikes: &[f64]) -> S {
    let (steps, dt) = (250, 1.0_f64 / 250.0);
    let (jump, growth) = (p[1] * dt.sqrt(), (p[2] * dt).exp());
    let chance = (growth - (-jump).exp()) / (jump.exp() - (-jump).exp());
    let (up, down) = (chance / growth, (1.0 - chance) / growth);
    let prices: Vec<S> = (0..=2 * steps).map(|k| p[0] * (jump * (k as f64 - steps as f64)).exp()).collect();
    let mut book = S::from(0.0);
    for &strike in strikes {
        let mut value = vec![S::from(0.0); steps + 1];
        for j in 0..=steps {
            if prices[2 * j] < strike {
                value[j] = strike - prices[2 * j];
            }
        }
        for step in (0..steps).rev() {
            for j in 0..=step {
                let (hold, exercise) = (down * value[j] + up * value[j + 1], strike - prices[steps - step + 2 * j]);
                value[j] = if exercise > hold { exercise } else { hold };
            }
        }
        book += value[0];
    }
    book
}

/// A year's bill for a house with solar panels and a battery that wears. A row has the sun, the load and the price.
#[dualtape::branching]
#[inline(never)]
fn battery<S: Scalar>(p: &[S], quarters: &[f64]) -> S {
    let (mut stored, mut capacity, mut bill) = (S::from(0.0), p[1], S::from(0.0));
    for (t, row) in quarters.chunks_exact(3).enumerate() {
        let daylight = (1.0 - ((t % 96) as f64 / 24.0 - 2.0).powi(2)).max(0.0);
        let mut surplus = 0.25 * (p[0] * daylight * row[0] - 1.5 * row[1]);
        if surplus > 0.0 {
            let charge = surplus.min(0.25 * p[2]).min((capacity - stored) / p[3]);
            stored += p[3] * charge;
            bill -= 0.05 * (surplus - charge);
        } else {
            if row[2] > 0.5 || stored > p[4] * capacity {
                let drawn = (-surplus).min(0.25 * p[2]).min(0.5 * p[3] * stored);
                stored -= drawn / p[3];
                capacity -= 1e-4 * drawn;
                surplus += drawn;
            }
            bill -= (0.15 + 0.3 * row[2]) * surplus;
        }
    }
    bill + 60.0 * p[0] + 40.0 * p[1]
}

/// A year's cost of stocking goods that take three days to arrive. Each has a level for reordering, and a margin above it.
#[dualtape::branching]
#[inline(never)]
fn warehouse<S: Scalar>(policies: &[S], demands: &[f64]) -> S {
    let mut cost = S::from(0.0);
    for (policy, days) in policies.chunks_exact(2).zip(demands.chunks_exact(364)) {
        let (reorder, full) = (policy[0], policy[0] + policy[1]);
        let (mut stock, mut coming) = (full, [S::from(0.0); 3]);
        for (day, &demand) in days.iter().enumerate() {
            stock += coming[day % 3];
            coming[day % 3] = S::from(0.0);
            if stock >= demand {
                stock -= demand;
                cost += 0.02 * stock;
            } else {
                cost += 3.0 * (demand - stock);
                stock = S::from(0.0);
            }
            let position = stock + coming[0] + coming[1] + coming[2];
            if position < reorder {
                coming[day % 3] = full - position;
                cost += 5.0 + 0.4 * (full - position);
            }
        }
    }
    cost
}

/// Fits the slowness of the rock between two boreholes to the first arrivals of four shots, by fast sweeping.
#[dualtape::branching]
#[inline(never)]
fn seismic<S: Scalar>(slowness: &[S], picks: &[f64]) -> S {
    let (n, stride) = (40, 42);
    let mut misfit = S::from(0.0);
    for (shot, arrivals) in picks.chunks_exact(n).enumerate() {
        // A border of cells that no wave reaches surrounds the grid.
        let mut time = vec![S::from(1e3); stride * stride];
        time[stride * (5 + 10 * shot) + 1] = S::from(0.0);
        for sweep in 0..8 {
            for down in 0..n {
                for across in 0..n {
                    let row = if sweep & 1 == 0 { down } else { n - 1 - down };
                    let column = if sweep & 2 == 0 { across } else { n - 1 - across };
                    let (at, s) = (stride * (row + 1) + column + 1, slowness[n * row + column]);
                    let (a, b) = (time[at - 1].min(time[at + 1]), time[at - stride].min(time[at + stride]));
                    let arrival = if (a - b).abs() >= s {
                        a.min(b) + s
                    } else {
                        0.5 * (a + b + (2.0 * s * s - (a - b) * (a - b)).sqrt())
                    };
                    if arrival < time[at] {
                        time[at] = arrival;
                    }
                }
            }
        }
        for (row, &pick) in arrivals.iter().enumerate() {
            misfit += (time[stride * (row + 1) + n] - pick).powi(2);
        }
    }
    misfit
}

/// A racing car's lap, held back by its tyres, its engine and its brakes. The inputs are the mass, the power, the grip,
/// the downforce and the drag. The track is a list of bends, each with its curvature at the entry and at the exit.
#[dualtape::branching]
#[inline(never)]
fn laptime<S: Scalar>(car: &[S], bends: &[f64]) -> S {
    let (power, grip, downforce, drag) = (car[1] / car[0], car[2], car[3] / car[0], car[4] / car[0]);
    let (ds, mut curvature) = (0.5, Vec::new());
    for bend in bends.chunks_exact(2) {
        for k in 0..300 {
            let t = k as f64 / 300.0;
            curvature.push((32.0 * t * (1.0 - t) * (bend[0] + t * (bend[1] - bend[0]))).abs());
        }
    }
    let n = curvature.len();
    let (mut speed, top) = (vec![S::from(0.0); n], S::from(9000.0));
    for i in 0..n {
        let excess = curvature[i] - grip * downforce;
        let squared = if excess > 0.0 { (9.81 * grip / excess).min(top) } else { top };
        speed[i] = squared.sqrt();
    }
    speed[0] = S::from(20.0);
    for i in 1..n {
        let v = speed[i - 1];
        let (traction, engine) = (0.6 * grip * (9.81 + downforce * v * v), power / v);
        let push = if engine < traction { engine } else { traction };
        let reached = (v * v + 2.0 * ds * (push - drag * v * v)).sqrt();
        if reached < speed[i] {
            speed[i] = reached;
        }
    }
    let mut time = S::from(0.0);
    for i in (1..n).rev() {
        let v = speed[i];
        if speed[i - 1] > v {
            let braking = grip * (9.81 + downforce * v * v) + drag * v * v;
            speed[i - 1] = speed[i - 1].min((v * v + 2.0 * ds * braking).sqrt());
        }
        time += 2.0 * ds / (v + speed[i - 1]);
    }
    time
}

/// The ripple and the heat of a bridge rectifier under a changing load, by implicit steps as in a circuit simulator.
/// The inputs are the diodes' leakage in nA and their ideality, the series resistance, the capacitance and the peak voltage.
#[dualtape::branching]
#[inline(never)]
fn rectifier<S: Scalar>(p: &[S], loads: &[f64]) -> S {
    let (dt, leakage, thermal) = (5e-5, 1e-9 * p[0], 2.0 * 0.02585 * p[1]);
    let (mut output, mut junction, mut cost) = (S::from(9.0), S::from(0.0), S::from(0.0));
    for (step, &load) in loads.iter().enumerate() {
        let source = p[4] * (std::f64::consts::TAU * 50.0 * dt * step as f64).sin().abs();
        let admittance = p[3] / dt + 0.02 + 0.03 * load;
        let (idle, resistance) = (p[3] / dt * output / admittance, p[2] + 1.0 / admittance);
        for _ in 0..50 {
            let forward = leakage * (junction / thermal).exp();
            let residual = source - idle - junction - resistance * (forward - leakage);
            let mut change = residual / (1.0 + resistance * forward / thermal);
            // A full step up the exponential would overshoot.
            if junction + change > 1.0 && change > 2.0 * thermal {
                change = thermal * (1.0 + change / thermal).ln();
            }
            junction += change;
            if change.abs() < 1e-9 {
                break;
            }
        }
        let current = (source - idle - junction) / resistance;
        output = idle + current / admittance;
        cost += (output - 9.0).powi(2) + current * (junction + p[2] * current);
    }
    cost
}

/// Fits a camera's colour matrix and its three tone curves. A row has a raw pixel and the sRGB pixel that is wanted.
#[dualtape::branching]
#[inline(never)]
fn grading<S: Scalar>(p: &[S], pixels: &[f64]) -> S {
    let knots: Vec<S> = (0..3 * 17).map(|k| (k % 17) as f64 / 16.0 + 0.2 * p[9 + k]).collect();
    let curves = dualtape::flow::Table::new(&knots);
    let mut misfit = S::from(0.0);
    for pixel in pixels.chunks_exact(6) {
        for c in 0..3 {
            let mut linear = pixel[c] + p[3 * c] * pixel[0] + p[3 * c + 1] * pixel[1] + p[3 * c + 2] * pixel[2];
            if linear < 0.0 {
                linear = S::from(0.0);
            } else if linear > 0.999 {
                linear = S::from(0.999);
            }
            let encoded =
                if linear <= 0.0031308 { 12.92 * linear } else { 1.055 * linear.powf(S::from(1.0 / 2.4)) - 0.055 };
            let place = 16.0 * encoded + 17.0 * c as f64;
            let knot = place.floor();
            let (low, high) = (curves.get(knot), curves.get(knot + 1.0));
            misfit += (low + (place - knot) * (high - low) - pixel[3 + c]).powi(2);
        }
    }
    misfit
}

/// Three weeks' cost of heat and discomfort in a row of offices, whose radiators switch on and off around a set point.
/// Each office has a radiator's size, a thickness of insulation and a thermal mass.
#[dualtape::branching]
#[inline(never)]
fn thermostat<S: Scalar>(design: &[S], weather: &[f64]) -> S {
    let (rooms, dt) = (design.len() / 3, 1.0 / 12.0);
    let (mut air, mut heating) = (vec![S::from(18.0); rooms], vec![false; rooms]);
    let (mut next, mut cost) = (air.clone(), S::from(0.0));
    for (step, &gust) in weather.iter().enumerate() {
        let hour = (step % 288) as f64 * dt;
        let outside = 3.0 - 5.0 * (std::f64::consts::TAU * (hour - 3.0) / 24.0).cos() + 2.0 * gust;
        let occupied = (7.0..19.0).contains(&hour);
        let wanted = if occupied { 21.0 } else { 16.0 };
        for i in 0..rooms {
            if air[i] < wanted - 0.5 {
                heating[i] = true;
            } else if air[i] > wanted + 0.5 {
                heating[i] = false;
            }
            let mut flow = 0.08 * (outside - air[i]) / design[3 * i + 1];
            if i > 0 {
                flow += 0.05 * (air[i - 1] - air[i]);
            }
            if i + 1 < rooms {
                flow += 0.05 * (air[i + 1] - air[i]);
            }
            if heating[i] {
                let power = 0.08 * design[3 * i] * (60.0 - air[i]);
                flow += power;
                cost += 0.1 * dt * power;
            }
            if occupied && air[i] < 20.0 {
                cost += 0.2 * dt * (20.0 - air[i]).powi(2);
            }
            next[i] = air[i] + dt * flow / design[3 * i + 2];
        }
        air.copy_from_slice(&next);
    }
    cost
}

/// The mean loss beyond a limit on a book of capped loans. In each scenario the swap rates are shifted, tilted and
/// bent, and the forward curve is built from them again, one maturity after another.
#[dualtape::branching]
#[inline(never)]
fn swaps<S: Scalar>(quotes: &[S], scenarios: &[f64]) -> S {
    let quarters = [0, 4, 8, 12, 20, 28, 40, 60, 80, 120];
    let mut shortfall = S::from(0.0);
    for shock in scenarios.chunks_exact(3) {
        let (mut discount, mut annuity, mut loss) = (S::from(1.0), S::from(0.0), S::from(0.0));
        for (k, &quote) in quotes.iter().enumerate() {
            let (span, place) = (quarters[k + 1] - quarters[k], k as f64 / 4.0 - 1.0);
            let rate = quote + (shock[0] + 0.5 * shock[1] * place + 0.3 * shock[2] * place * place);
            let (mut forward, mut change) = (rate, S::from(1.0));
            let (mut last, mut added) = (discount, S::from(0.0));
            while change.abs() > 1e-12 {
                let mut slope = S::from(0.0);
                added = S::from(0.0);
                for q in 1..=span {
                    let t = 0.25 * q as f64;
                    last = discount * (-forward * t).exp();
                    added += 0.25 * last;
                    slope += 0.25 * t * last;
                }
                change = (rate * (annuity + added) + last - 1.0) / (rate * slope + 0.25 * span as f64 * last);
                forward += change;
            }
            let coupon = if forward > 0.025 { S::from(0.025) } else { forward };
            loss += 100.0 * (forward - coupon - 0.002) * added;
            discount = last;
            annuity += added;
        }
        if loss > 1.0 {
            shortfall += loss - 1.0;
        }
    }
    shortfall / (scenarios.len() / 3) as f64
}

/// How far a flat arm of five links misses the parts on a tray, and how much it moves, when it is aimed one joint at a
/// time. The inputs are the links' lengths and the joints' limits.
#[dualtape::branching]
#[inline(never)]
fn gripper<S: Scalar>(arm: &[S], parts: &[f64]) -> S {
    let (lengths, limits) = arm.split_at(5);
    let mut cost = S::from(0.0);
    for part in parts.chunks_exact(2) {
        let (goal_x, goal_y) = (0.5 + 0.7 * part[0], 0.2 + 0.8 * part[1]);
        let (mut angles, mut miss) = ([S::from(0.3); 5], S::from(0.0));
        for _ in 0..12 {
            let mut joints = [[S::from(0.0); 2]; 5];
            let (mut x, mut y, mut heading) = (S::from(0.0), S::from(0.0), S::from(0.0));
            for j in 0..5 {
                joints[j] = [x, y];
                heading += angles[j];
                x += lengths[j] * heading.cos();
                y += lengths[j] * heading.sin();
            }
            miss = (x - goal_x).powi(2) + (y - goal_y).powi(2);
            if miss < 1e-5 {
                break;
            }
            for j in (0..5).rev() {
                let (ax, ay) = (x - joints[j][0], y - joints[j][1]);
                let (bx, by) = (goal_x - joints[j][0], goal_y - joints[j][1]);
                let mut angle = angles[j] + (ax * by - ay * bx).atan2(ax * bx + ay * by);
                if angle > limits[j] {
                    angle = limits[j];
                } else if angle < -limits[j] {
                    angle = -limits[j];
                }
                let turn = angle - angles[j];
                let (sin, cos) = (turn.sin(), turn.cos());
                x = joints[j][0] + cos * ax - sin * ay;
                y = joints[j][1] + sin * ax + cos * ay;
                angles[j] = angle;
            }
        }
        cost += 100.0 * miss;
        for angle in angles {
            cost += (angle - 0.3).powi(2);
        }
    }
    cost
}

/// Tunes a weather model's showers to rain gauges: in each column a bubble of warm air rises until it stalls. The
/// inputs are its mixing rate, the water it can hold, the share that rains out and its extra warmth.
#[dualtape::branching]
#[inline(never)]
fn convection<S: Scalar>(p: &[S], columns: &[f64]) -> S {
    let (dz, mut misfit) = (100.0, S::from(0.0));
    for column in columns.chunks_exact(4) {
        let (ground, lapse, humidity) = (292.0 + 10.0 * column[0], 0.006 + 0.002 * column[1], 0.7 + 0.25 * column[2]);
        let moist = humidity * 0.0038 * (17.67 * (ground - 273.15) / (ground - 29.65)).exp();
        let (mut warmth, mut vapour, mut energy) = (ground + p[3], S::from(moist), S::from(4.5));
        let (mut cloud, mut rain) = (S::from(0.0), S::from(0.0));
        for level in 1..=150 {
            let z = dz * level as f64;
            let (around, pressure) = ((ground - lapse * z).max(215.0), (-z / 8000.0).exp());
            warmth -= dz * (0.0098 + p[0] * (warmth - around));
            vapour -= dz * p[0] * (vapour - moist * (-z / 2500.0).exp());
            let saturated = 0.0038 / pressure * (17.67 * (warmth - 273.15) / (warmth - 29.65)).exp();
            if vapour > saturated {
                let condensed = (vapour - saturated) / (1.0 + 2490.0 * 4302.6 * saturated / (warmth - 29.65).powi(2));
                vapour -= condensed;
                cloud += condensed;
                warmth += 2490.0 * condensed;
            }
            if cloud > p[1] {
                let fallen = p[2] * (cloud - p[1]);
                cloud -= fallen;
                rain += fallen;
            }
            energy += dz * (9.81 * ((warmth - around) / around - cloud) - 2.0 * p[0] * energy);
            if energy <= 0.0 {
                break;
            }
        }
        misfit += (1000.0 * rain - 10.0 * column[3]).powi(2);
    }
    misfit
}

/// Trains the weights and offsets of a min-sum decoder for a parity-check code of 96 bits, on noisy frames of zeros.
/// A frame is done as soon as all its checks hold.
#[dualtape::branching]
#[inline(never)]
fn decoder<S: Scalar>(p: &[S], noise: &[f64]) -> S {
    let checks: Vec<[usize; 6]> =
        (0..48).map(|c| std::array::from_fn(|k| 16 * k + (c + c / 16 * k * (k + 1) / 2) % 16)).collect();
    let mut loss = S::from(0.0);
    for frame in noise.chunks_exact(2 * 96) {
        let mut belief: Vec<S> = frame.chunks_exact(2).map(|u| S::from(3.0 * (1.0 + u[0] + u[1]))).collect();
        let mut messages = [[S::from(0.0); 6]; 48];
        for round in 0..8 {
            for (c, bits) in checks.iter().enumerate() {
                let (mut least, mut second, mut sign) = (S::from(30.0), S::from(30.0), S::from(1.0));
                for (k, &bit) in bits.iter().enumerate() {
                    belief[bit] -= messages[c][k];
                    let size = belief[bit].abs();
                    if belief[bit] < 0.0 {
                        sign = -sign;
                    }
                    if size < least {
                        second = least;
                        least = size;
                    } else if size < second {
                        second = size;
                    }
                }
                for (k, &bit) in bits.iter().enumerate() {
                    let others = if belief[bit].abs() > least { least } else { second };
                    let size = (p[48 * round + c] * others - 0.1 * p[8 * 48 + round]).max(S::from(0.0));
                    messages[c][k] = if belief[bit] < 0.0 { -sign * size } else { sign * size };
                    belief[bit] += messages[c][k];
                }
            }
            let mut valid = true;
            for bits in &checks {
                let mut odd = false;
                for &bit in bits {
                    if belief[bit] < 0.0 {
                        odd = !odd;
                    }
                }
                if odd {
                    valid = false;
                    break;
                }
            }
            if valid {
                break;
            }
        }
        for &bit in &belief {
            loss += (1.0 + (-bit).exp()).ln();
        }
    }
    loss
}

/// Calibrates the twelve rings of a particle detector, each with a scale and a slope, so that the histogram of the
/// masses of the electron pairs that pass the cuts matches the peak of the Z boson.
#[dualtape::branching]
#[inline(never)]
fn collider<S: Scalar>(p: &[S], events: &[f64]) -> S {
    let calibrated = |raw: f64, ring: usize| raw * (1.0 + p[2 * ring] + p[2 * ring + 1] * (raw / 45.0 - 1.0));
    let (mut histogram, mut kept) = (dualtape::flow::Table::new(&[S::from(0.0); 41]), S::from(0.0));
    for event in events.chunks_exact(5) {
        let first = calibrated(20.0 + 35.0 * event[0], (12.0 * event[1]) as usize);
        let second = calibrated(20.0 + 35.0 * event[2], (12.0 * event[3]) as usize);
        let (leading, trailing) = if first > second { (first, second) } else { (second, first) };
        if leading < 30.0 || trailing < 22.0 {
            continue;
        }
        let opening = (3.0 * (event[1] - event[3])).cosh() + event[4].cos();
        let mass = (2.0 * leading * trailing * opening).sqrt();
        if mass > 70.0 && mass < 110.0 {
            let weight = if trailing < 28.0 { (trailing - 22.0) / 6.0 } else { S::from(1.0) };
            let bin = (mass - 70.0).floor();
            let share = mass - 70.0 - bin;
            histogram.add(bin, weight * (1.0 - share));
            histogram.add(bin + 1.0, weight * share);
            kept += weight;
        }
    }
    let mut misfit = S::from(0.0);
    for bin in 1..40 {
        let expected = kept * (0.018 + 0.3 / ((bin as f64 - 21.2).powi(2) + 16.0));
        misfit += (histogram.get(S::from(bin as f64)) - expected).powi(2) / expected;
    }
    misfit
}

/// Fits the growth of yeast, which makes alcohol when it takes up more sugar than it can burn, to the harvests of fed
/// batches. The steps are those of Bogacki and Shampine, and adapt to their error.
#[dualtape::branching]
#[inline(never)]
fn fermenter<S: Scalar>(p: &[S], batches: &[f64]) -> S {
    let mut misfit = S::from(0.0);
    for batch in batches.chunks_exact(3) {
        let feed = 0.5 + batch[1];
        let mut y = [S::from(0.3), S::from(8.0 + 12.0 * batch[0]), S::from(0.0)];
        let (mut left, mut h, mut k1) = (S::from(14.0), S::from(0.1), metabolism(p, y, feed));
        while left > 0.0 {
            if h > left {
                h = left;
            }
            let k2 = metabolism(p, std::array::from_fn(|i| y[i] + 0.5 * h * k1[i]), feed);
            let k3 = metabolism(p, std::array::from_fn(|i| y[i] + 0.75 * h * k2[i]), feed);
            let trial = std::array::from_fn(|i| y[i] + h * (2.0 * k1[i] + 3.0 * k2[i] + 4.0 * k3[i]) / 9.0);
            let k4 = metabolism(p, trial, feed);
            let mut error = S::from(1e-10);
            for i in 0..3 {
                let gap = h * (-5.0 * k1[i] + 6.0 * k2[i] + 8.0 * k3[i] - 9.0 * k4[i]) / 72.0;
                error += (gap / (1e-5 * (1.0 + y[i].abs()))).powi(2);
            }
            if error <= 1.0 {
                left -= h;
                y = trial;
                k1 = k4;
            }
            h *= (0.9 * error.powf(S::from(-1.0 / 6.0))).max(S::from(0.2)).min(S::from(3.0));
        }
        misfit += (y[0] - (8.0 + 4.0 * batch[2])).powi(2) + 0.1 * (y[2] - 3.0).powi(2);
    }
    misfit
}

/// The rates of change of the yeast, the sugar and the alcohol.
#[dualtape::branching]
fn metabolism<S: Scalar>(p: &[S], y: [S; 3], feed: f64) -> [S; 3] {
    let (uptake, capacity) = (p[0] * y[1] / (p[1] + y[1]), p[2] / (1.0 + y[2] / p[5]));
    let (burnt, spilled) = if uptake > capacity { (capacity, uptake - capacity) } else { (uptake, S::from(0.0)) };
    [(p[3] * burnt + p[4] * spilled) * y[0], feed - uptake * y[0], 0.48 * spilled * y[0]]
}

/// The cost of a layout of cells on a chip: the box around each net of two to six pins, the area where cells overlap,
/// and how far they stick out over the edge.
#[dualtape::branching]
#[inline(never)]
fn placement<S: Scalar>(centres: &[S], design: &[f64]) -> S {
    let cells = centres.len() / 2;
    let (sizes, nets) = design.split_at(2 * cells);
    let (mut wire, mut penalty) = (S::from(0.0), S::from(0.0));
    for net in nets.chunks_exact(7) {
        let pins = &net[1..3 + (5.0 * net[0]) as usize];
        for axis in 0..2 {
            let mut low = centres[2 * (pins[0] * cells as f64) as usize + axis];
            let mut high = low;
            for &pin in &pins[1..] {
                let at = centres[2 * (pin * cells as f64) as usize + axis];
                if at < low {
                    low = at;
                } else if at > high {
                    high = at;
                }
            }
            wire += high - low;
        }
    }
    for i in 0..cells {
        for k in 2 * i..2 * i + 2 {
            let beyond = (centres[k] - 20.0).abs() + 0.5 + 0.5 * sizes[k] - 20.0;
            if beyond > 0.0 {
                penalty += beyond * beyond;
            }
        }
        for j in 0..i {
            let wide = 1.0 + 0.5 * (sizes[2 * i] + sizes[2 * j]) - (centres[2 * i] - centres[2 * j]).abs();
            if wide <= 0.0 {
                continue;
            }
            let tall =
                1.0 + 0.5 * (sizes[2 * i + 1] + sizes[2 * j + 1]) - (centres[2 * i + 1] - centres[2 * j + 1]).abs();
            if tall > 0.0 {
                penalty += wide * tall;
            }
        }
    }
    wire + 50.0 * penalty
}
