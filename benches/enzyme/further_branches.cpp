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

int main(int, char **) {
  keep_freed_memory();
  moving_row<traffic>("traffic", {25.0, 1.4, 2.0, 1.2, 2.0}, draws(60, 2));
  moving_row<flash>("flash", {4.0, 1.9, 0.7, 0.25, 5.0, 6.0, 7.0, 8.0}, draws(5 * 5000, 2));
  moving_row<rotor>("rotor", draws(2 * 30, 1, 0.5, 0.06), draws(200, 2, 0.5, 8));
  moving_row<american>("american", {100.0, 0.25, 0.05}, draws(8, 2, 2, 40));
  moving_row<battery>("battery", {5.0, 8.0, 2.0, 0.93, 0.3}, draws(3 * 35040, 2));
  return 0;
}
