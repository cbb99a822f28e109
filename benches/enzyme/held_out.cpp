// The workloads of tests/support/held_out_loops.rs.
#include "common.hpp"

static double commuters(ARGS) {
  double tastes[40][5], loss = 0;
  for (long d = 0; d < 40; d++)
    for (long k = 0; k < 5; k++) tastes[d][k] = x[k] + x[5 + k] * (2 * data[5 * d + k] - 1);
  for (long i = 0; i < (m - 200) / 21; i++) {
    const double *person = data + 200 + 21 * i;
    long chosen = 4 * person[20];
    double chance = 0;
    for (long d = 0; d < 40; d++) {
      double appeal[4];
      for (long mode = 0; mode < 4; mode++) {
        double utility = 0;
        for (long k = 0; k < 5; k++) utility += tastes[d][k] * person[5 * mode + k];
        appeal[mode] = std::exp(utility);
      }
      chance += appeal[chosen] / (appeal[0] + appeal[1] + appeal[2] + appeal[3]);
    }
    loss -= std::log(chance / 40);
  }
  return loss;
}
static double dosing(ARGS) {
  double h = 0.125, saturation = std::exp(x[3]), loss = 0;
  for (long i = 0; i < m / 13; i++) {
    const double *own = x + 4 + 3 * i, *patient = data + 13 * i;
    double uptake = std::exp(x[0] + own[0]), clearance = std::exp(x[1] + own[1]), volume = std::exp(x[2] + own[2]);
    auto rates = [=](const double *y, double *rate) {
      double level = y[1] / volume, exchange = 0.4 * y[1] - 0.2 * y[2];
      rate[0] = -uptake * y[0];
      rate[1] = uptake * y[0] - exchange - clearance * level / (saturation + level);
      rate[2] = exchange;
    };
    double y[3] = {4 + 4 * patient[0], 0, 0};
    for (long assay = 1; assay <= 12; assay++) {
      for (long step = 0; step < 8; step++) {
        double a[3], b[3], c[3], d[3], trial[3];
        rates(y, a);
        for (long k = 0; k < 3; k++) trial[k] = y[k] + 0.5 * h * a[k];
        rates(trial, b);
        for (long k = 0; k < 3; k++) trial[k] = y[k] + 0.5 * h * b[k];
        rates(trial, c);
        for (long k = 0; k < 3; k++) trial[k] = y[k] + h * c[k];
        rates(trial, d);
        for (long k = 0; k < 3; k++) y[k] += h / 6 * (a[k] + 2 * (b[k] + c[k]) + d[k]);
      }
      loss += square(std::log(y[1] / volume / (0.2 + patient[assay])));
    }
    loss += 4 * (own[0] * own[0] + own[1] * own[1] + own[2] * own[2]);
  }
  return loss;
}
static double tomography(ARGS) {
  double loss = 0;
  for (long view = 0; view < m / 60; view++) {
    double sin = std::sin(M_PI * view / 40), cos = std::cos(M_PI * view / 40);
    for (long bin = 0; bin < 60; bin++) {
      double offset = bin - 29.5, expected = 0.5;
      long reach = std::sqrt(31 * 31 - offset * offset);
      for (long step = -reach; step <= reach; step++) {
        double u = 31.5 + offset * cos - step * sin, v = 31.5 + offset * sin + step * cos;
        long column = u, row = v, at = 64 * row + column;
        double a = u - column, b = v - row;
        expected += (1 - b) * ((1 - a) * x[at] + a * x[at + 1]) + b * ((1 - a) * x[at + 64] + a * x[at + 65]);
      }
      loss += expected - data[60 * view + bin] * std::log(expected);
    }
  }
  for (long row = 0; row < 63; row++)
    for (long column = 0; column < 63; column++) {
      long at = 64 * row + column;
      loss += 0.1 * std::sqrt(square(x[at + 1] - x[at]) + square(x[at + 64] - x[at]) + 0.01);
    }
  return loss;
}
static inline double inverse_hubble(double matter, double w0, double wa, double z) {
  double dark = std::exp(3 * ((1 + w0 + wa) * std::log(1 + z) - wa * (z / (1 + z))));
  return 1 / std::sqrt(matter * (square(1 + z) * (1 + z)) + (1 - matter) * dark);
}
static double supernovae(ARGS) {
  double loss = 0;
  for (long i = 0; i < m / 5; i++) {
    const double *star = data + 5 * i;
    double z = 0.02 + star[0], h = z / 32, simpson = 1 + inverse_hubble(x[0], x[1], x[2], z);
    for (long k = 1; k < 32; k++) simpson += inverse_hubble(x[0], x[1], x[2], k * h) * (k % 2 ? 4 : 2);
    double distance = (1 + z) * h / 3 * simpson;
    double predicted = 5 * std::log10(distance) + x[5] - x[3] * (star[1] - 2) + x[4] * (star[2] - 0.15);
    double variance = star[3] * star[3] + x[6] * x[6];
    loss += square(24 + 5 * std::log10(z) + star[4] - predicted) / variance + std::log(variance);
  }
  return loss;
}
static double slam(ARGS) {
  long count = n / 3;
  double error = 100 * (x[0] * x[0] + x[1] * x[1] + x[2] * x[2]);
  for (long e = 0; e < m / 5; e++) {
    const double *edge = data + 5 * e;
    long first = edge[0], second = (first + 1 + long(edge[1])) % count;
    const double *from = x + 3 * first, *to = x + 3 * second;
    double dx = to[0] - from[0], dy = to[1] - from[1], sin = std::sin(from[2]), cos = std::cos(from[2]);
    double ahead = cos * dx + sin * dy - edge[2], aside = cos * dy - sin * dx - edge[3];
    double turn = to[2] - from[2] - edge[4], wrapped = std::atan2(std::sin(turn), std::cos(turn));
    error += 4 * ahead * ahead + 9 * aside * aside + 25 * wrapped * wrapped;
  }
  return error;
}
static double duct(ARGS) {
  static const long EAST[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, NORTH[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
  static const double weights[9] = {4. / 9, 1. / 9, 1. / 9, 1. / 9, 1. / 9, 1. / 36, 1. / 36, 1. / 36, 1. / 36};
  long width = n / m, height = m;
  Vec buffers(2 * 9 * n);
  for (long cell = 0; cell < n; cell++)
    for (long q = 0; q < 9; q++) buffers[9 * cell + q] = weights[q] * (1 + 3 * EAST[q] * data[cell / width]);
  double drag = 0;
  for (long step = 0; step < 20; step++) {
    double *f = &buffers[9 * n * (step % 2)], *next = &buffers[9 * n * (1 - step % 2)];
    for (long j = 0; j < height; j++)
      for (long i = 0; i < width; i++) {
        const double *here = &f[9 * (width * j + i)];
        double open = 1 - x[width * j + i], density = 0;
        for (long q = 0; q < 9; q++) density += here[q];
        double east = here[1] - here[3] + here[5] - here[6] - here[7] + here[8];
        double north = here[2] - here[4] + here[5] + here[6] - here[7] - here[8];
        double u = open * east / density, v = open * north / density, rest = 1 - 1.5 * (u * u + v * v);
        drag += east - density * u;
        for (long q = 0; q < 9; q++) {
          double along = EAST[q] * u + NORTH[q] * v, settled = weights[q] * density * (rest + along * (3 + 4.5 * along));
          long column = (i + width + EAST[q]) % width, row = (j + height + NORTH[q]) % height;
          next[9 * (width * row + column) + q] = here[q] + 1.2 * (settled - here[q]);
        }
      }
  }
  return drag;
}
static double motif(ARGS) {
  double potential = x[48], gain = std::exp(x[49]), misfit = 0;
  for (long i = 0; i < m / 101; i++) {
    const double *probe = data + 101 * i;
    double bound = 0;
    for (long site = 0; site + 12 <= 100; site++) {
      double forward = 3 - potential, reverse = 3 - potential;
      for (long k = 0; k < 12; k++) {
        long base = probe[site + k];
        forward += x[4 * k + base], reverse += x[4 * (11 - k) + 3 - base];
      }
      bound += 1 / (1 + std::exp(forward)) + 1 / (1 + std::exp(reverse));
    }
    misfit += square(std::log(gain * bound) - probe[100]);
  }
  return misfit;
}
static double drone(ARGS) {
  const double dt = 1e-3, arm = 0.17, inertia[3] = {0.007, 0.008, 0.012};
  double position[3] = {}, velocity[3] = {}, spin[3] = {}, attitude[4] = {1, 0, 0, 0}, cost = 0;
  for (long leg = 0; leg < m / 3; leg++) {
    for (long step = 0; step < 500; step++) {
      const double *t = x + 4 * (500 * leg + step);
      double w = attitude[0], a = attitude[1], b = attitude[2], c = attitude[3], p = spin[0], q = spin[1], r = spin[2];
      double lift = t[0] + t[1] + t[2] + t[3];
      double up[3] = {2 * (a * c + w * b), 2 * (b * c - w * a), 1 - 2 * (a * a + b * b)};
      double torque[3] = {arm * (t[1] - t[3]) - (inertia[2] - inertia[1]) * q * r,
                          arm * (t[2] - t[0]) - (inertia[0] - inertia[2]) * r * p,
                          0.016 * (t[0] - t[1] + t[2] - t[3]) - (inertia[1] - inertia[0]) * p * q};
      for (long k = 0; k < 3; k++) {
        position[k] += dt * velocity[k];
        velocity[k] += dt * (lift * up[k] - 0.3 * velocity[k]);
        spin[k] += dt / inertia[k] * (torque[k] - 0.002 * spin[k]);
      }
      velocity[2] -= dt * 9.81;
      double turned[4] = {w - 0.5 * dt * (a * p + b * q + c * r), a + 0.5 * dt * (w * p + b * r - c * q),
                          b + 0.5 * dt * (w * q + c * p - a * r), c + 0.5 * dt * (w * r + a * q - b * p)};
      double norm = std::sqrt(square(turned[0]) + square(turned[1]) + square(turned[2]) + square(turned[3]));
      for (long k = 0; k < 4; k++) attitude[k] = turned[k] / norm;
      cost += dt * (p * p + q * q + r * r + 0.1 * (square(t[0]) + square(t[1]) + square(t[2]) + square(t[3])));
    }
    for (long k = 0; k < 3; k++) cost += square(position[k] - data[3 * leg + k]);
  }
  return cost;
}
static double tranche(ARGS) {
  long count = n / 2;
  double expected = 0;
  Vec defaults(count + 1);
  for (long node = 0; node < 61; node++) {
    double market = 0.15 * (node - 30), weight = 0.15 * std::exp(-0.5 * market * market) / std::sqrt(2 * M_PI);
    for (long k = 0; k <= count; k++) defaults[k] = k == 0;
    for (long i = 0; i < count; i++) {
      double threshold = x[2 * i] - 2, loading = 0.2 + 0.3 * x[2 * i + 1];
      double fails = 0.5 * std::erfc(-M_SQRT1_2 * (threshold - loading * market) / std::sqrt(1 - loading * loading));
      double survives = 1 - fails;
      for (long k = i + 1; k > 0; k--) defaults[k] = survives * defaults[k] + fails * defaults[k - 1];
      defaults[0] *= survives;
    }
    for (long k = 0; k <= count; k++) expected += weight * std::clamp(k - data[0], 0.0, data[1] - data[0]) * defaults[k];
  }
  return expected * std::exp(-5 * data[2]);
}
static double solvents(ARGS) {
  double misfit = 0;
  for (long s = 0; s < m / 11; s++) {
    const double *sample = data + 11 * s;
    double total = sample[0] + sample[1] + sample[2] + sample[3] + sample[4], coldness = 300 / (290 + 80 * sample[5]);
    double share[5], tau[5][5], g[5][5], around[5] = {}, mean[5] = {};
    for (long i = 0; i < 5; i++) share[i] = sample[i] / total;
    for (long i = 0; i < 5; i++)
      for (long j = 0; j < 5; j++) {
        if (i == j) tau[i][j] = 0, g[i][j] = 1;
        else tau[i][j] = x[5 * i + j] + x[25 + 5 * i + j] * coldness, g[i][j] = std::exp(-0.3 * tau[i][j]);
      }
    for (long j = 0; j < 5; j++) {
      for (long k = 0; k < 5; k++) around[j] += share[k] * g[k][j], mean[j] += share[k] * g[k][j] * tau[k][j];
      mean[j] /= around[j];
    }
    for (long i = 0; i < 5; i++) {
      double activity = mean[i];
      for (long j = 0; j < 5; j++) activity += share[j] * g[i][j] / around[j] * (tau[i][j] - mean[j]);
      misfit += square(activity - sample[6 + i]);
    }
  }
  return misfit;
}

int main(int, char **) {
  keep_freed_memory();
  row<commuters>("commuters", draws(2 * 5, 1, -0.5, 2), draws(5 * 40 + 21 * 400, 2));
  row<dosing>("dosing", draws(4 + 3 * 120, 1, -0.5, 0.6), draws(13 * 120, 2));
  row<tomography>("tomography", draws(64 * 64, 1, 0.5), draws(40 * 60, 2, 2, 20));
  row<supernovae>("supernovae", {0.3, -0.95, 0.2, 0.14, 3.1, 23.8, 0.1}, listed(1200, {1.5, 4, 0.3, 0.2, 1}));
  row<slam>("slam", draws(3 * 4000, 1, -0.5, 4), listed(8000, {4000, 30, 1, 1, 0.5}));
  row<duct>("duct", draws(32 * 20, 1, 0, 0.2), draws(20, 2, 1, 0.02));
  row<motif>("motif", draws(4 * 12 + 2, 1, -0.5, 1.5), draws(101 * 350, 2, 0, 4));
  row<drone>("drone", draws(4 * 6000, 1, 11.76, 0.2), draws(3 * 12, 2, -0.5, 2));
  row<tranche>("tranche", draws(2 * 125, 1), {4, 9, 0.05});
  row<solvents>("solvents", draws(2 * 25, 1, -0.3), draws(11 * 1500, 2));
  return 0;
}
