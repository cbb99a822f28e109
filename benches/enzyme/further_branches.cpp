// The workloads of tests/support/further_branching.rs.
#include "common.hpp"

static double traffic(ARGS) {
  Vec position(m), speed(m);
  for (long i = 0; i < m; i++) position[i] = 10 * data[i] - 25 * i, speed[i] = 10;
  double fuel = 0, braking = 2 * std::sqrt(x[3] * x[4]);
  for (long step = 0; step < 1000; step++) {
    for (long i = m - 1; i > 0; i--) {
      double v = speed[i], gap = position[i - 1] - position[i] - 5, wanted = v * (x[1] + (v - speed[i - 1]) / braking);
      if (wanted < 0) wanted = 0;
      double push = x[3] * (1 - square(square(v / x[0])) - square((x[2] + wanted) / gap));
      if (push < -6) push = -6;
      else if (push > 0) fuel += 0.2 * push * v;
      v += 0.2 * push;
      if (v < 0) v = 0;
      speed[i] = v, position[i] += 0.2 * v;
    }
    speed[0] = std::max(8 + 12 * std::sin(0.02 * step), 0.0);
    position[0] += 0.2 * speed[0];
  }
  return fuel;
}
static double flash(ARGS) {
  double recovered = 0;
  for (long i = 0; i < m / 5; i++) {
    const double *feed = data + 5 * i;
    double total = feed[0] + feed[1] + feed[2] + feed[3], ratio[4], bubble = 0, dew = 0;
    for (long k = 0; k < 4; k++) {
      ratio[k] = x[k] * std::exp(x[4 + k] * (1 - 1 / (0.88 + 0.24 * feed[4])));
      bubble += feed[k] * ratio[k], dew += feed[k] / ratio[k];
    }
    if (bubble <= total) continue;
    double vapour = 1;
    if (dew > total) {
      vapour = 0.5;
      for (long s = 0; s < 30; s++) {
        double residual = 0, slope = 0;
        for (long k = 0; k < 4; k++) {
          double term = (ratio[k] - 1) / (1 + vapour * (ratio[k] - 1));
          residual += feed[k] * term, slope += feed[k] * term * term;
        }
        double next = vapour + residual / slope;
        vapour = next < 0 ? 0.5 * vapour : next > 1 ? 0.5 * (vapour + 1) : next;
        if (std::abs(residual) < 1e-10) break;
      }
    }
    recovered += vapour * feed[0] * ratio[0] / (1 + vapour * (ratio[0] - 1));
  }
  return recovered;
}
static double rotor(ARGS) {
  double polar[64], torque = 0;
  for (long k = 0; k < 64; k++) polar[k] = 1.3 * std::tanh(0.1 * (k - 8));
  for (long w = 0; w < m; w++)
    for (long k = 0; k < n / 2; k++) {
      double wind = data[w], radius = 0.2 + 0.027 * k, solidity = 0.48 * x[2 * k] / radius, spin = 60 * radius;
      double induction = 0.2, force = 0;
      for (long s = 0; s < 6; s++) {
        double axial = wind * (1 - induction), squared = axial * axial + spin * spin;
        double attack = std::atan(axial / spin) - x[2 * k + 1], place = 60 * attack + 8;
        if (place < 0) place = 0;
        else if (place > 62) place = 62;
        long cell = std::floor(place);
        double lift = polar[cell] + (place - cell) * (polar[cell + 1] - polar[cell]);
        double drag = 0.01 + 0.5 * attack * attack, load = solidity * std::sqrt(squared);
        double thrust = load * (lift * spin + drag * axial) / (wind * wind);
        force = load * (lift * axial - drag * spin);
        double next = thrust < 0.96 ? 0.5 * (1 - std::sqrt(1 - thrust)) : 0.143 + std::sqrt(0.6427 * thrust - 0.55106);
        induction = 0.5 * (induction + next);
      }
      torque += force * radius * radius;
    }
  return torque;
}
static double american(ARGS) {
  const long steps = 250;
  double dt = 1.0 / steps, jump = x[1] * std::sqrt(dt), growth = std::exp(x[2] * dt);
  double chance = (growth - std::exp(-jump)) / (std::exp(jump) - std::exp(-jump));
  double up = chance / growth, down = (1 - chance) / growth, prices[2 * steps + 1], value[steps + 1], book = 0;
  for (long k = 0; k <= 2 * steps; k++) prices[k] = x[0] * std::exp(jump * (k - steps));
  for (long i = 0; i < m; i++) {
    double strike = data[i];
    for (long j = 0; j <= steps; j++) value[j] = prices[2 * j] < strike ? strike - prices[2 * j] : 0;
    for (long step = steps - 1; step >= 0; step--)
      for (long j = 0; j <= step; j++) {
        double hold = down * value[j] + up * value[j + 1], exercise = strike - prices[steps - step + 2 * j];
        value[j] = exercise > hold ? exercise : hold;
      }
    book += value[0];
  }
  return book;
}
static double battery(ARGS) {
  double stored = 0, capacity = x[1], bill = 0;
  for (long t = 0; t < m / 3; t++) {
    const double *row = data + 3 * t;
    double daylight = std::max(1 - square(t % 96 / 24.0 - 2), 0.0);
    double surplus = 0.25 * (x[0] * daylight * row[0] - 1.5 * row[1]);
    if (surplus > 0) {
      double charge = std::min(std::min(surplus, 0.25 * x[2]), (capacity - stored) / x[3]);
      stored += x[3] * charge;
      bill -= 0.05 * (surplus - charge);
    } else {
      if (row[2] > 0.5 || stored > x[4] * capacity) {
        double drawn = std::min(std::min(-surplus, 0.25 * x[2]), 0.5 * x[3] * stored);
        stored -= drawn / x[3];
        capacity -= 1e-4 * drawn;
        surplus += drawn;
      }
      bill -= (0.15 + 0.3 * row[2]) * surplus;
    }
  }
  return bill + 60 * x[0] + 40 * x[1];
}
static double warehouse(ARGS) {
  double cost = 0;
  for (long item = 0; item < n / 2; item++) {
    double reorder = x[2 * item], full = reorder + x[2 * item + 1], stock = full, coming[3] = {};
    for (long day = 0; day < 364; day++) {
      double demand = data[364 * item + day];
      stock += coming[day % 3], coming[day % 3] = 0;
      if (stock >= demand) stock -= demand, cost += 0.02 * stock;
      else cost += 3 * (demand - stock), stock = 0;
      double position = stock + coming[0] + coming[1] + coming[2];
      if (position < reorder) coming[day % 3] = full - position, cost += 5 + 0.4 * (full - position);
    }
  }
  return cost;
}
static double seismic(ARGS) {
  const long side = 40, stride = 42;
  double time[stride * stride], misfit = 0;
  for (long shot = 0; shot < m / side; shot++) {
    for (long at = 0; at < stride * stride; at++) time[at] = 1e3;
    time[stride * (5 + 10 * shot) + 1] = 0;
    for (long sweep = 0; sweep < 8; sweep++)
      for (long down = 0; down < side; down++)
        for (long across = 0; across < side; across++) {
          long row = sweep & 1 ? side - 1 - down : down, column = sweep & 2 ? side - 1 - across : across;
          long at = stride * (row + 1) + column + 1;
          double s = x[side * row + column];
          double a = std::min(time[at - 1], time[at + 1]), b = std::min(time[at - stride], time[at + stride]);
          double arrival = std::abs(a - b) >= s ? std::min(a, b) + s : 0.5 * (a + b + std::sqrt(2 * s * s - square(a - b)));
          if (arrival < time[at]) time[at] = arrival;
        }
    for (long row = 0; row < side; row++) misfit += square(time[stride * (row + 1) + side] - data[side * shot + row]);
  }
  return misfit;
}
static double laptime(ARGS) {
  double power = x[1] / x[0], grip = x[2], downforce = x[3] / x[0], drag = x[4] / x[0], ds = 0.5, time = 0;
  long count = m / 2 * 300;
  Vec curvature(count), speed(count);
  for (long b = 0; b < m / 2; b++)
    for (long k = 0; k < 300; k++) {
      double t = k / 300.0;
      curvature[300 * b + k] = std::abs(32 * t * (1 - t) * (data[2 * b] + t * (data[2 * b + 1] - data[2 * b])));
    }
  for (long i = 0; i < count; i++) {
    double excess = curvature[i] - grip * downforce;
    speed[i] = std::sqrt(excess > 0 ? std::fmin(9.81 * grip / excess, 9000.0) : 9000);
  }
  speed[0] = 20;
  for (long i = 1; i < count; i++) {
    double v = speed[i - 1], traction = 0.6 * grip * (9.81 + downforce * v * v), engine = power / v;
    double push = engine < traction ? engine : traction, reached = std::sqrt(v * v + 2 * ds * (push - drag * v * v));
    if (reached < speed[i]) speed[i] = reached;
  }
  double v = speed[count - 1];
  for (long i = count - 1; i > 0; i--) {
    double before = speed[i - 1];
    if (before > v) {
      double braking = grip * (9.81 + downforce * v * v) + drag * v * v;
      before = std::fmin(before, std::sqrt(v * v + 2 * ds * braking));
    }
    time += 2 * ds / (v + before), v = before;
  }
  return time;
}
static double rectifier(ARGS) {
  double dt = 5e-5, leakage = 1e-9 * x[0], thermal = 2 * 0.02585 * x[1], output = 9, junction = 0, cost = 0;
  for (long step = 0; step < m; step++) {
    double source = x[4] * std::abs(std::sin(2 * M_PI * 50 * dt * step)), admittance = x[3] / dt + 0.02 + 0.03 * data[step];
    double idle = x[3] / dt * output / admittance, resistance = x[2] + 1 / admittance;
    for (long trial = 0; trial < 50; trial++) {
      double forward = leakage * std::exp(junction / thermal);
      double residual = source - idle - junction - resistance * (forward - leakage);
      double change = residual / (1 + resistance * forward / thermal);
      if (junction + change > 1 && change > 2 * thermal) change = thermal * std::log(1 + change / thermal);
      junction += change;
      if (std::abs(change) < 1e-9) break;
    }
    double current = (source - idle - junction) / resistance;
    output = idle + current / admittance;
    cost += square(output - 9) + current * (junction + x[2] * current);
  }
  return cost;
}
static double grading(ARGS) {
  double curves[3 * 17], misfit = 0;
  for (long k = 0; k < 3 * 17; k++) curves[k] = k % 17 / 16.0 + 0.2 * x[9 + k];
  for (long i = 0; i < m / 6; i++) {
    const double *pixel = data + 6 * i;
    for (long c = 0; c < 3; c++) {
      double linear = pixel[c] + x[3 * c] * pixel[0] + x[3 * c + 1] * pixel[1] + x[3 * c + 2] * pixel[2];
      if (linear < 0) linear = 0;
      else if (linear > 0.999) linear = 0.999;
      double encoded = linear <= 0.0031308 ? 12.92 * linear : 1.055 * std::pow(linear, 1 / 2.4) - 0.055;
      double place = 16 * encoded + 17 * c;
      long knot = std::floor(place);
      misfit += square(curves[knot] + (place - knot) * (curves[knot + 1] - curves[knot]) - pixel[3 + c]);
    }
  }
  return misfit;
}

static double thermostat(ARGS) {
  const long rooms = 12;
  double dt = 1.0 / 12, air[rooms], next[rooms], cost = 0;
  bool heating[rooms] = {};
  for (long i = 0; i < rooms; i++) air[i] = 18;
  for (long step = 0; step < m; step++) {
    double hour = step % 288 * dt, outside = 3 - 5 * std::cos(2 * M_PI * (hour - 3) / 24) + 2 * data[step];
    bool occupied = hour >= 7 && hour < 19;
    double wanted = occupied ? 21 : 16;
    for (long i = 0; i < rooms; i++) {
      if (air[i] < wanted - 0.5) heating[i] = true;
      else if (air[i] > wanted + 0.5) heating[i] = false;
      double flow = 0.08 * (outside - air[i]) / x[3 * i + 1];
      if (i > 0) flow += 0.05 * (air[i - 1] - air[i]);
      if (i + 1 < rooms) flow += 0.05 * (air[i + 1] - air[i]);
      if (heating[i]) {
        double power = 0.08 * x[3 * i] * (60 - air[i]);
        flow += power, cost += 0.1 * dt * power;
      }
      if (occupied && air[i] < 20) cost += 0.2 * dt * square(20 - air[i]);
      next[i] = air[i] + dt * flow / x[3 * i + 2];
    }
    for (long i = 0; i < rooms; i++) air[i] = next[i];
  }
  return cost;
}
static double swaps(ARGS) {
  static const long quarters[] = {0, 4, 8, 12, 20, 28, 40, 60, 80, 120};
  double shortfall = 0;
  for (long s = 0; s < m / 3; s++) {
    const double *shock = data + 3 * s;
    double discount = 1, annuity = 0, loss = 0;
    for (long k = 0; k < n; k++) {
      long span = quarters[k + 1] - quarters[k];
      double place = k / 4.0 - 1, rate = x[k] + (shock[0] + 0.5 * shock[1] * place + 0.3 * shock[2] * place * place);
      double forward = rate, change = 1, last = discount, added = 0;
      while (std::abs(change) > 1e-12) {
        double slope = 0;
        added = 0;
        for (long q = 1; q <= span; q++) {
          double t = 0.25 * q;
          last = discount * std::exp(-forward * t), added += 0.25 * last, slope += 0.25 * t * last;
        }
        change = (rate * (annuity + added) + last - 1) / (rate * slope + 0.25 * span * last);
        forward += change;
      }
      double coupon = forward > 0.025 ? 0.025 : forward;
      loss += 100 * (forward - coupon - 0.002) * added, discount = last, annuity += added;
    }
    if (loss > 1) shortfall += loss - 1;
  }
  return shortfall / (m / 3);
}
static double gripper(ARGS) {
  const double *lengths = x, *limits = x + 5;
  double cost = 0;
  for (long part = 0; part < m / 2; part++) {
    double goal_x = 0.5 + 0.7 * data[2 * part], goal_y = 0.2 + 0.8 * data[2 * part + 1], angles[5], miss = 0;
    for (long j = 0; j < 5; j++) angles[j] = 0.3;
    for (long pass = 0; pass < 12; pass++) {
      double joints[5][2], tip_x = 0, tip_y = 0, heading = 0;
      for (long j = 0; j < 5; j++) {
        joints[j][0] = tip_x, joints[j][1] = tip_y, heading += angles[j];
        tip_x += lengths[j] * std::cos(heading), tip_y += lengths[j] * std::sin(heading);
      }
      miss = square(tip_x - goal_x) + square(tip_y - goal_y);
      if (miss < 1e-5) break;
      for (long j = 4; j >= 0; j--) {
        double ax = tip_x - joints[j][0], ay = tip_y - joints[j][1], bx = goal_x - joints[j][0], by = goal_y - joints[j][1];
        double angle = angles[j] + std::atan2(ax * by - ay * bx, ax * bx + ay * by);
        if (angle > limits[j]) angle = limits[j];
        else if (angle < -limits[j]) angle = -limits[j];
        double turn = angle - angles[j], sin = std::sin(turn), cos = std::cos(turn);
        tip_x = joints[j][0] + cos * ax - sin * ay, tip_y = joints[j][1] + sin * ax + cos * ay, angles[j] = angle;
      }
    }
    cost += 100 * miss;
    for (long j = 0; j < 5; j++) cost += square(angles[j] - 0.3);
  }
  return cost;
}
static double convection(ARGS) {
  double dz = 100, misfit = 0;
  for (long c = 0; c < m / 4; c++) {
    const double *column = data + 4 * c;
    double ground = 292 + 10 * column[0], lapse = 0.006 + 0.002 * column[1], humidity = 0.7 + 0.25 * column[2];
    double moist = humidity * 0.0038 * std::exp(17.67 * (ground - 273.15) / (ground - 29.65));
    double warmth = ground + x[3], vapour = moist, energy = 4.5, cloud = 0, rain = 0;
    for (long level = 1; level <= 150; level++) {
      double z = dz * level, around = std::fmax(ground - lapse * z, 215.0), pressure = std::exp(-z / 8000);
      warmth -= dz * (0.0098 + x[0] * (warmth - around));
      vapour -= dz * x[0] * (vapour - moist * std::exp(-z / 2500));
      double saturated = 0.0038 / pressure * std::exp(17.67 * (warmth - 273.15) / (warmth - 29.65));
      if (vapour > saturated) {
        double condensed = (vapour - saturated) / (1 + 2490 * 4302.6 * saturated / square(warmth - 29.65));
        vapour -= condensed, cloud += condensed, warmth += 2490 * condensed;
      }
      if (cloud > x[1]) {
        double fallen = x[2] * (cloud - x[1]);
        cloud -= fallen, rain += fallen;
      }
      energy += dz * (9.81 * ((warmth - around) / around - cloud) - 2 * x[0] * energy);
      if (energy <= 0) break;
    }
    misfit += square(1000 * rain - 10 * column[3]);
  }
  return misfit;
}
static double decoder(ARGS) {
  long checks[48][6];
  for (long c = 0; c < 48; c++)
    for (long k = 0; k < 6; k++) checks[c][k] = 16 * k + (c + c / 16 * k * (k + 1) / 2) % 16;
  double loss = 0;
  for (long f = 0; f < m / (2 * 96); f++) {
    const double *frame = data + 2 * 96 * f;
    double belief[96], messages[48][6] = {};
    for (long bit = 0; bit < 96; bit++) belief[bit] = 3 * (1 + frame[2 * bit] + frame[2 * bit + 1]);
    for (long round = 0; round < 8; round++) {
      for (long c = 0; c < 48; c++) {
        double least = 30, second = 30, sign = 1;
        for (long k = 0; k < 6; k++) {
          long bit = checks[c][k];
          belief[bit] -= messages[c][k];
          double size = std::abs(belief[bit]);
          if (belief[bit] < 0) sign = -sign;
          if (size < least) second = least, least = size;
          else if (size < second) second = size;
        }
        for (long k = 0; k < 6; k++) {
          long bit = checks[c][k];
          double others = std::abs(belief[bit]) > least ? least : second;
          double size = std::fmax(x[48 * round + c] * others - 0.1 * x[8 * 48 + round], 0.0);
          messages[c][k] = belief[bit] < 0 ? -sign * size : sign * size;
          belief[bit] += messages[c][k];
        }
      }
      bool valid = true;
      for (long c = 0; c < 48; c++) {
        bool odd = false;
        for (long k = 0; k < 6; k++)
          if (belief[checks[c][k]] < 0) odd = !odd;
        if (odd) {
          valid = false;
          break;
        }
      }
      if (valid) break;
    }
    for (long bit = 0; bit < 96; bit++) loss += std::log(1 + std::exp(-belief[bit]));
  }
  return loss;
}
static double collider(ARGS) {
  auto calibrated = [&](double raw, long ring) { return raw * (1 + x[2 * ring] + x[2 * ring + 1] * (raw / 45 - 1)); };
  double histogram[41] = {}, kept = 0, misfit = 0;
  for (long e = 0; e < m / 5; e++) {
    const double *event = data + 5 * e;
    double first = calibrated(20 + 35 * event[0], 12 * event[1]), second = calibrated(20 + 35 * event[2], 12 * event[3]);
    double leading = first > second ? first : second, trailing = first > second ? second : first;
    if (leading < 30 || trailing < 22) continue;
    double opening = std::cosh(3 * (event[1] - event[3])) + std::cos(event[4]), mass = std::sqrt(2 * leading * trailing * opening);
    if (mass > 70 && mass < 110) {
      double weight = trailing < 28 ? (trailing - 22) / 6 : 1;
      long bin = std::floor(mass - 70);
      double share = mass - 70 - bin;
      histogram[bin] += weight * (1 - share), histogram[bin + 1] += weight * share, kept += weight;
    }
  }
  for (long bin = 1; bin < 40; bin++) {
    double expected = kept * (0.018 + 0.3 / (square(bin - 21.2) + 16));
    misfit += square(histogram[bin] - expected) / expected;
  }
  return misfit;
}
static inline void metabolism(const double *p, const double *y, double feed, double *rates) {
  double uptake = p[0] * y[1] / (p[1] + y[1]), capacity = p[2] / (1 + y[2] / p[5]), burnt = uptake, spilled = 0;
  if (uptake > capacity) burnt = capacity, spilled = uptake - capacity;
  rates[0] = (p[3] * burnt + p[4] * spilled) * y[0], rates[1] = feed - uptake * y[0], rates[2] = 0.48 * spilled * y[0];
}
static double fermenter(ARGS) {
  double misfit = 0;
  for (long b = 0; b < m / 3; b++) {
    const double *batch = data + 3 * b;
    double feed = 0.5 + batch[1], y[3] = {0.3, 8 + 12 * batch[0], 0}, left = 14, h = 0.1, k1[3];
    metabolism(x, y, feed, k1);
    while (left > 0) {
      if (h > left) h = left;
      double trial[3], k2[3], k3[3], k4[3], error = 1e-10;
      for (long i = 0; i < 3; i++) trial[i] = y[i] + 0.5 * h * k1[i];
      metabolism(x, trial, feed, k2);
      for (long i = 0; i < 3; i++) trial[i] = y[i] + 0.75 * h * k2[i];
      metabolism(x, trial, feed, k3);
      for (long i = 0; i < 3; i++) trial[i] = y[i] + h * (2 * k1[i] + 3 * k2[i] + 4 * k3[i]) / 9;
      metabolism(x, trial, feed, k4);
      for (long i = 0; i < 3; i++) {
        double gap = h * (-5 * k1[i] + 6 * k2[i] + 8 * k3[i] - 9 * k4[i]) / 72;
        error += square(gap / (1e-5 * (1 + std::abs(y[i]))));
      }
      if (error <= 1) {
        left -= h;
        for (long i = 0; i < 3; i++) y[i] = trial[i], k1[i] = k4[i];
      }
      h *= std::fmin(std::fmax(0.9 * std::pow(error, -1.0 / 6), 0.2), 3.0);
    }
    misfit += square(y[0] - (8 + 4 * batch[2])) + 0.1 * square(y[2] - 3);
  }
  return misfit;
}
static double placement(ARGS) {
  long cells = n / 2;
  const double *sizes = data, *nets = data + 2 * cells;
  double wire = 0, penalty = 0;
  for (long net = 0; net < (m - 2 * cells) / 7; net++) {
    const double *pins = nets + 7 * net + 1;
    long count = 2 + long(5 * nets[7 * net]);
    for (long axis = 0; axis < 2; axis++) {
      double low = x[2 * long(pins[0] * cells) + axis], high = low;
      for (long pin = 1; pin < count; pin++) {
        double at = x[2 * long(pins[pin] * cells) + axis];
        if (at < low) low = at;
        else if (at > high) high = at;
      }
      wire += high - low;
    }
  }
  for (long i = 0; i < cells; i++) {
    for (long k = 2 * i; k < 2 * i + 2; k++) {
      double beyond = std::abs(x[k] - 20) + 0.5 + 0.5 * sizes[k] - 20;
      if (beyond > 0) penalty += beyond * beyond;
    }
    for (long j = 0; j < i; j++) {
      double wide = 1 + 0.5 * (sizes[2 * i] + sizes[2 * j]) - std::abs(x[2 * i] - x[2 * j]);
      if (wide <= 0) continue;
      double tall = 1 + 0.5 * (sizes[2 * i + 1] + sizes[2 * j + 1]) - std::abs(x[2 * i + 1] - x[2 * j + 1]);
      if (tall > 0) penalty += wide * tall;
    }
  }
  return wire + 50 * penalty;
}

int main(int, char **) {
  keep_freed_memory();
  moving_row<traffic>("traffic", {25.0, 1.4, 2.0, 1.2, 2.0}, draws(60, 2));
  moving_row<flash>("flash", {4.0, 1.9, 0.7, 0.25, 5.0, 6.0, 7.0, 8.0}, draws(5 * 5000, 2));
  moving_row<rotor>("rotor", draws(2 * 30, 1, 0.5, 0.06), draws(200, 2, 0.5, 8));
  moving_row<american>("american", {100.0, 0.25, 0.05}, draws(8, 2, 2, 40));
  moving_row<battery>("battery", {5.0, 8.0, 2.0, 0.93, 0.3}, draws(3 * 35040, 2));
  moving_row<warehouse>("warehouse", draws(2 * 150, 1, 1, 15), draws(364 * 150, 2, 0, 10));
  moving_row<seismic>("seismic", draws(40 * 40, 1, 1.5, 0.2), draws(4 * 40, 2, 1, 10));
  moving_row<laptime>("laptime", {750, 400e3, 1.5, 2.2, 0.9}, draws(2 * 40, 2, -0.5, 0.008));
  moving_row<rectifier>("rectifier", {20, 1.7, 0.8, 2.2e-3, 12}, draws(4000, 2));
  moving_row<grading>("grading", draws(9 + 3 * 17, 1, -0.5, 0.2), draws(6 * 8000, 2));
  moving_row<thermostat>("thermostat", draws(3 * 12, 1, 2, 0.4), draws(21 * 288, 2));
  moving_row<swaps>("swaps", draws(9, 1, 5, 0.004), draws(3 * 80, 2, -0.5, 0.02));
  moving_row<gripper>("gripper", {0.4, 0.35, 0.3, 0.2, 0.15, 1.5, 1.2, 1.2, 1.0, 0.9}, draws(2 * 150, 2));
  moving_row<convection>("convection", {1.2e-4, 1e-3, 0.3, 0.8}, draws(4 * 120, 2));
  moving_row<decoder>("decoder", draws(8 * 48 + 8, 1, 3.5, 0.2), draws(2 * 96 * 60, 2, -0.5, 1.8));
  moving_row<collider>("collider", draws(2 * 12, 1, -0.5, 0.04), draws(5 * 8000, 2));
  moving_row<fermenter>("fermenter", {1.2, 2.0, 0.5, 0.5, 0.08, 25}, draws(3 * 50, 2));
  moving_row<placement>("placement", draws(2 * 600, 1, 0, 40), draws(2 * 600 + 7 * 2000, 2));
  return 0;
}
