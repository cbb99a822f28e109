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
  return 0;
}
