// The workloads of tests/support/further_loops.rs.
#include "common.hpp"

static inline double discount(const double *p, double t) {
  double a = t / p[4], b = t / p[5], ea = std::exp(-a), eb = std::exp(-b), slope = (1 - ea) / a;
  return std::exp(-(p[0] + p[1] * slope + p[2] * (slope - ea) + p[3] * ((1 - eb) / b - eb)) * t);
}
static double bonds(ARGS) {
  double misfit = 0;
  for (long b = 0; b < m / 3; b++) {
    const double *bond = data + 3 * b;
    double maturity = 0.25 + bond[0], price = (1 + bond[1]) * discount(x, maturity);
    for (long year = 1; year <= long(maturity); year++) price += bond[1] * discount(x, maturity - year);
    misfit += square(price - 0.8 - bond[2]) / maturity;
  }
  return misfit;
}
static double coils(ARGS) {
  Vec segments(n / 24 * 64 * 6);
  for (long coil = 0; coil < n / 24; coil++)
    for (long s = 0; s < 64; s++) {
      double t = 2 * M_PI * s / 64, *at = &segments[6 * (64 * coil + s)], *along = at + 3;
      at[0] = std::cos(t), at[1] = std::sin(t), at[2] = 0.4 * coil - 1;
      along[0] = -std::sin(t), along[1] = std::cos(t);
      for (long mode = 0; mode < 4; mode++) {
        double order = mode + 1, sin = std::sin(order * t), cos = std::cos(order * t);
        for (long k = 0; k < 3; k++) {
          double a = x[24 * coil + 6 * mode + k], b = x[24 * coil + 6 * mode + 3 + k];
          at[k] += a * cos + b * sin;
          along[k] += order * (b * cos - a * sin);
        }
      }
    }
  double flux = 0;
  for (long i = 0; i < m / 6; i++) {
    const double *row = data + 6 * i;
    double field[3] = {};
    for (long s = 0; s < n / 24 * 64; s++) {
      const double *at = &segments[6 * s], *along = at + 3;
      double r[3] = {row[0] - at[0], row[1] - at[1], row[2] - at[2]};
      double squared = r[0] * r[0] + r[1] * r[1] + r[2] * r[2], weight = 0.1 / (squared * std::sqrt(squared));
      field[0] += weight * (along[1] * r[2] - along[2] * r[1]);
      field[1] += weight * (along[2] * r[0] - along[0] * r[2]);
      field[2] += weight * (along[0] * r[1] - along[1] * r[0]);
    }
    flux += square(field[0] * row[3] + field[1] * row[4] + field[2] * row[5]);
  }
  return flux;
}
static double phylogeny(ARGS) {
  double kept[62], total = 0;
  for (long i = 0; i < 62; i++) kept[i] = std::exp(-4.0 / 3 * x[i]);
  for (long site = 0; site < m / 32; site++) {
    double partial[63][4] = {};
    for (long leaf = 0; leaf < 32; leaf++) partial[31 + leaf][long(data[32 * site + leaf])] = 1;
    for (long node = 30; node >= 0; node--) {
      double product[4] = {1, 1, 1, 1};
      for (long side = 0; side < 2; side++) {
        const double *below = partial[2 * node + 1 + side];
        double keep = kept[2 * node + side], changed = 0.25 * (1 - keep) * (below[0] + below[1] + below[2] + below[3]);
        for (long base = 0; base < 4; base++) product[base] *= changed + keep * below[base];
      }
      for (long base = 0; base < 4; base++) partial[node][base] = product[base];
    }
    total -= std::log(0.25 * (partial[0][0] + partial[0][1] + partial[0][2] + partial[0][3]));
  }
  return total;
}
static double qubits(ARGS) {
  long size = 1L << m;
  Vec state(size);
  state[0] = 1;
  for (long layer = 0; layer < n / m; layer++) {
    for (long q = 0; q < m; q++) {
      double sin = std::sin(0.5 * x[m * layer + q]), cos = std::cos(0.5 * x[m * layer + q]);
      long bit = 1L << q;
      for (long block = 0; block < size >> (q + 1); block++)
        for (long k = 0; k < bit; k++) {
          long i = 2 * bit * block + k;
          double a = state[i], b = state[i + bit];
          state[i] = cos * a - sin * b, state[i + bit] = sin * a + cos * b;
        }
    }
    for (long q = 0; q < m - 1; q++) {
      long bit = 1L << q;
      for (long block = 0; block < size >> (q + 2); block++)
        for (long k = 0; k < bit; k++) std::swap(state[4 * bit * block + k + bit], state[4 * bit * block + k + 3 * bit]);
    }
  }
  double energy = 0;
  for (long i = 0; i < size; i++)
    for (long q = 0; q < m; q++) {
      double aligned = 1 - 2 * ((i >> q ^ i >> (q + 1 == m ? 0 : q + 1)) & 1);
      energy -= state[i] * (data[q] * aligned * state[i] + 0.7 * state[i ^ 1L << q]);
    }
  return energy;
}
static double grid(ARGS) {
  long buses = n / 2;
  Vec active(buses), reactive(buses);
  for (long l = 0; l < m / 4; l++) {
    const double *line = data + 4 * l;
    long from = line[0], to = (from + 1 + long(line[1])) % buses;
    double g = line[2], b = -line[3], u = 1 + x[from], v = 1 + x[to], angle = x[buses + from] - x[buses + to];
    double sin = u * v * std::sin(angle), cos = u * v * std::cos(angle);
    active[from] += g * (u * u - cos) - b * sin;
    active[to] += g * (v * v - cos) + b * sin;
    reactive[from] -= b * (u * u - cos) + g * sin;
    reactive[to] -= b * (v * v - cos) - g * sin;
  }
  double mismatch = 0;
  for (long i = 0; i < buses; i++) mismatch += square(active[i] + 0.1) + square(reactive[i] + 0.03);
  return mismatch;
}
static double survival(ARGS) {
  double at_risk = 0, loss = 0;
  for (long i = 0; i < m / (n + 1); i++) {
    const double *patient = data + (n + 1) * i;
    double score = 0;
    for (long k = 0; k < n; k++) score += x[k] * patient[k];
    at_risk += std::exp(score);
    if (patient[n] < 0.7) loss += std::log(at_risk) - score;
  }
  return loss;
}
static double geoid(ARGS) {
  double a[31][31], b[31][31], misfit = 0;
  for (long order = 0; order <= 30; order++)
    for (long degree = order; degree <= 30; degree++) {
      double l = degree + 1;
      a[order][degree] = std::sqrt((4 * l * l - 1) / (l * l - order * order));
      b[order][degree] = std::sqrt(std::abs((square(l - 1) - order * order) / (4 * square(l - 1) - 1)));
    }
  for (long i = 0; i < m / 4; i++) {
    const double *row = data + 4 * i;
    double z = 2 * row[0] - 1, longitude = 2 * M_PI * row[1], ratio = (1 + x[1]) / (1.05 + 0.02 * row[2]);
    double sectoral = ratio, potential = 0;
    for (long order = 0, k = 0; order <= 30; order++) {
      double sin = std::sin(order * longitude), cos = std::cos(order * longitude), before = 0, legendre = sectoral;
      for (long degree = order; degree <= 30; degree++, k += 2) {
        potential += legendre * (x[k] * cos + x[k + 1] * sin);
        double next = a[order][degree] * ratio * (z * legendre - b[order][degree] * ratio * before);
        before = legendre, legendre = next;
      }
      sectoral *= ratio * std::sqrt((1 - z * z) * (2 * order + 3) / (2 * order + 2));
    }
    misfit += square(potential - row[3]);
  }
  return misfit;
}
static double lens(ARGS) {
  double spot = 0;
  for (long i = 0; i < m / 3; i++) {
    const double *ray = data + 3 * i;
    double tilt = 0.05 * ray[2], index = 1;
    double at[3] = {5 * ray[0], 5 * ray[1], -1}, way[3] = {0, tilt, std::sqrt(1 - tilt * tilt)};
    for (long k = 0; k < n / 3; k++) {
      double c = 0.03 * x[3 * k], next = 1.05 + 0.5 * ((k + 1) % 2) + 0.1 * x[3 * k + 2];
      double f = c * (at[0] * at[0] + at[1] * at[1] + at[2] * at[2]) - 2 * at[2];
      double g = way[2] - c * (at[0] * way[0] + at[1] * way[1] + at[2] * way[2]);
      double cos = std::sqrt(g * g - c * f), distance = f / (g + cos), ratio = index / next;
      double bend = std::sqrt(1 - ratio * ratio * (1 - cos * cos)) - ratio * cos;
      for (long j = 0; j < 3; j++) at[j] += distance * way[j], way[j] = ratio * way[j] - bend * c * at[j];
      way[2] += bend;
      at[2] -= 4 + x[3 * k + 1];
      index = next;
    }
    double distance = (50 - at[2]) / way[2];
    spot += square(at[0] + distance * way[0]) + square(at[1] + distance * way[1] - 60 * tilt);
  }
  return spot;
}
static double neuron(ARGS) {
  double v = -65, gm = 0.05, gh = 0.6, gn = 0.32, misfit = 0;
  for (long t = 0; t < m / 2; t++) {
    double am = 0.1 * (v + 40) / (1 - std::exp(-(v + 40) / 10)), an = 0.01 * (v + 55) / (1 - std::exp(-(v + 55) / 10));
    double bm = 4 * std::exp(-(v + 65) / 18), bn = 0.125 * std::exp(-(v + 65) / 80);
    double ah = 0.07 * std::exp(-(v + 65) / 20), bh = 1 / (1 + std::exp(-(v + 35) / 10));
    gm += 0.01 * (am * (1 - gm) - bm * gm);
    gh += 0.01 * (ah * (1 - gh) - bh * gh);
    gn += 0.01 * (an * (1 - gn) - bn * gn);
    double ionic = x[0] * gm * gm * gm * gh * (v - x[3]) + x[1] * square(square(gn)) * (v - x[4]) + x[2] * (v - x[5]);
    v += 0.01 * (20 * data[2 * t] - ionic);
    misfit += square(v + 70 - 20 * data[2 * t + 1]);
  }
  return misfit;
}
static double hologram(ARGS) {
  Vec re(n), im(n), sines(n / 2), cosines(n / 2);
  for (long i = 0; i < n; i++) re[i] = std::cos(x[i]), im[i] = std::sin(x[i]);
  for (long k = 0; k < n / 2; k++) sines[k] = std::sin(-2 * M_PI * k / n), cosines[k] = std::cos(-2 * M_PI * k / n);
  for (long stage = 0, stages = __builtin_ctzl(n); stage < stages; stage++) {
    long half = n >> (stage + 1);
    for (long block = 0; block < 1L << stage; block++)
      for (long k = 0; k < half; k++) {
        long i = 2 * half * block + k;
        double sin = sines[k << stage], cos = cosines[k << stage], a = re[i] - re[i + half], b = im[i] - im[i + half];
        re[i] += re[i + half], im[i] += im[i + half];
        re[i + half] = a * cos - b * sin, im[i + half] = a * sin + b * cos;
      }
  }
  double misfit = 0;
  for (long i = 0; i < n; i++) misfit += square((re[i] * re[i] + im[i] * im[i]) / n - data[i]);
  return misfit;
}

int main(int, char **) {
  keep_freed_memory();
  row<bonds>("bonds", {0.04, -0.02, 0.01, 0.015, 1.8, 9.0}, listed(1500, {30, 0.08, 0.4}));
  row<coils>("coils", draws(6 * 24, 1, -0.5, 0.05), draws(6 * 250, 2, -0.5));
  row<phylogeny>("phylogeny", draws(62, 1, 0.1, 0.3), draws(32 * 1000, 2, 0, 4));
  row<qubits>("qubits", draws(6 * 12, 1, -0.5, 3), draws(12, 2, 0.5));
  row<grid>("grid", draws(2 * 10000, 1, -0.5, 0.1), listed(30000, {10000, 50, 2, 10}));
  row<survival>("survival", draws(12, 1, -0.5, 0.6), draws(13 * 20000, 2));
  row<geoid>("geoid", draws(31 * 32, 1, -0.5, 0.01), draws(4 * 400, 2));
  row<lens>("lens", draws(3 * 8, 1, -0.5), draws(3 * 3000, 2, -0.5, 2));
  row<neuron>("neuron", {120, 36, 0.3, 50, -77, -54.4}, draws(2 * 10000, 2));
  row<hologram>("hologram", draws(16384, 1, -0.5, 6), draws(16384, 2));
  return 0;
}
