// The workloads of tests/support/held_out_branching.rs.
#include "common.hpp"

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
