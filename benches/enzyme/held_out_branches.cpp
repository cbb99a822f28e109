// The workloads of tests/support/held_out_branching.rs.
#include "common.hpp"

static double compressor(ARGS) {
  double threshold = x[0], knee = x[2], makeup = x[5], ceiling = x[6];
  double slope = 1 - 1 / x[1], attack = std::exp(-1 / x[3]), release = std::exp(-1 / x[4]);
  double decibel = M_LN10 / 20, envelope = 1e-3, error = 0;
  for (long t = 0; t < m; t++) {
    double dry = data[t] / (1 + 0.02 * (t % 1000)), size = std::abs(dry), memory = envelope < size ? attack : release;
    envelope = memory * envelope + (1 - memory) * size;
    double over = std::log(envelope) * (1 / decibel) - threshold, reduction;
    if (2 * over < -knee) reduction = 0;
    else if (2 * over < knee) reduction = slope * square(over + 0.5 * knee) / (2 * knee);
    else reduction = slope * over;
    double wet = dry * std::exp(decibel * (makeup - reduction));
    if (wet > ceiling) wet = ceiling;
    else if (wet < -ceiling) wet = -ceiling;
    error += square(wet - 1.5 * dry / (1 + 2 * size));
  }
  return error;
}
static double hillside(ARGS) {
  const long slices = 40;
  double risk = 0;
  for (long c = 0; c < m / 3; c++) {
    const double *circle = data + 3 * c;
    double centre_x = 3 + 9 * circle[0], centre_y = 15 + 10 * circle[1], radius = centre_y - 2 + 6 * circle[2];
    double width = 1.9 * radius / slices, strength[slices], tilt[slices], cosines[slices], driving = 0;
    for (long i = 0; i < slices; i++) {
      strength[i] = 0, tilt[i] = 0, cosines[i] = 1;
      double sin = (i + 0.5) * width / radius - 0.95, cos = std::sqrt(1 - sin * sin);
      double along = centre_x + radius * sin, base = centre_y - radius * cos, ground = x[0] * (along > 0 ? along : 0);
      if (ground > 10) ground = 10;
      if (ground <= base) continue;
      double column, cohesion, friction;
      if (base > 0) column = x[1] * (ground - base), cohesion = x[2], friction = x[3];
      else column = x[1] * ground - x[4] * base, cohesion = x[5], friction = x[6];
      double head = x[7] * ground - base, effective = head > 0 ? column - 9.81 * head : column;
      strength[i] = width * (cohesion + effective * friction), tilt[i] = sin * friction, cosines[i] = cos;
      driving += width * column * sin;
    }
    if (driving < 150) continue;
    double safety = 1;
    for (long pass = 0; pass < 30; pass++) {
      double resisting = 0, previous = safety;
      for (long i = 0; i < slices; i++) resisting += strength[i] / (cosines[i] + tilt[i] / safety);
      safety = resisting / driving;
      if (std::abs(safety - previous) < 1e-6) break;
    }
    if (safety < 1.5) risk += square(1.5 - safety);
  }
  return risk;
}
static double splats(ARGS) {
  double loss = 0;
  for (long pixel = 0; pixel < m / 3; pixel++) {
    double px = (pixel % 32 + 0.5) / 32, py = (pixel / 32 + 0.5) / 32, colour[3] = {}, clear = 1;
    for (long b = 0; b < n / 9; b++) {
      const double *blob = x + 9 * b;
      double dx = px - blob[0], dy = py - blob[1];
      double u = (4 + 8 * blob[2]) * dx + 8 * (blob[3] - 0.5) * dy, v = (4 + 8 * blob[4]) * dy;
      double distance = u * u + v * v;
      if (distance > 9) continue;
      double alpha = (0.5 + 0.6 * blob[5]) * std::exp(-0.5 * distance);
      if (alpha > 0.99) alpha = 0.99;
      for (long c = 0; c < 3; c++) colour[c] += clear * alpha * blob[6 + c];
      clear *= 1 - alpha;
      if (clear < 0.02) break;
    }
    for (long c = 0; c < 3; c++) loss += std::abs(colour[c] + 0.5 * clear - data[3 * pixel + c]);
  }
  return loss;
}
static double lasso(ARGS) {
  const long features = 80, rows = 210, held = rows / 3, used = rows - held;
  // With these arrays declared inside the loop over folds, Enzyme gives a wrong gradient.
  double norms[features], beta[features], residual[rows];
  double response[rows], error = 0;
  for (long i = 0; i < rows; i++) response[i] = 0.8 * data[features * rows + i];
  for (long j = 0; j < features; j += 3)
    for (long i = 0; i < rows; i++) response[i] += data[j * rows + i] * 4 / (4 + j);
  for (long fold = 0; fold < 3; fold++) {
    long first = fold * held, last = first + held;
    for (long j = 0; j < features; j++) {
      double norm = 0;
      for (long i = 0; i < first; i++) norm += square(data[j * rows + i]);
      for (long i = last; i < rows; i++) norm += square(data[j * rows + i]);
      norms[j] = norm, beta[j] = 0;
    }
    for (long i = 0; i < rows; i++) residual[i] = response[i];
    for (long sweep = 0; sweep < 50; sweep++) {
      bool moved = false;
      for (long j = 0; j < features; j++) {
        const double *column = data + j * rows;
        double pull = norms[j] * beta[j], limit = 0.5 * used * x[j];
        for (long i = 0; i < first; i++) pull += column[i] * residual[i];
        for (long i = last; i < rows; i++) pull += column[i] * residual[i];
        double fitted = pull > limit ? (pull - limit) / norms[j] : pull < -limit ? (pull + limit) / norms[j] : 0;
        double step = fitted - beta[j];
        if (std::abs(step) > 1e-5) {
          for (long i = 0; i < rows; i++) residual[i] -= column[i] * step;
          beta[j] = fitted, moved = true;
        }
      }
      if (!moved) break;
    }
    for (long i = first; i < last; i++) error += square(residual[i]);
  }
  return error / rows;
}
static inline double retirement(const double *plan, const double *path) {
  static const double floors[] = {12, 50, 100}, extras[] = {0.2, 0.2, 0.05};
  double wealth = 1000, spending = plan[0], utility = 0, patience = 1;
  for (long year = 0; year < 35; year++) {
    if (spending > 0.075 * wealth && spending > 42) spending *= 1 - plan[3];
    else if (spending < 0.04 * wealth) spending *= 1 + plan[4];
    if (wealth < spending) return utility - 0.5 * patience * (35 - year);
    double tax = 0;
    for (long k = 0; k < 3; k++)
      if (spending > floors[k]) tax += extras[k] * (spending - floors[k]);
    utility += patience * std::log((spending - tax) / 25);
    double stocks = plan[1] + (plan[2] - plan[1]) * (year / 34.0);
    double growth = stocks * (1.055 + 0.17 * path[2 * year]) + (1 - stocks) * (1.015 + 0.05 * path[2 * year + 1]);
    wealth = (wealth - spending) * growth, patience *= 0.97;
  }
  return utility + patience * std::log(1 + wealth / 200);
}
static double pension(ARGS) {
  double total = 0;
  for (long path = 0; path < m / 70; path++) total += retirement(x, data + 70 * path);
  return total / (m / 70);
}
static double fatigue(ARGS) {
  static const double shape[] = {1.12, 1.14, 1.19, 1.26, 1.37, 1.5, 1.66, 1.86, 2.11, 2.42, 2.82};
  long blocks = m / 12;
  double misfit = 0;
  for (long panel = 0; panel < 6; panel++) {
    double crack = x[6] * (1 + 0.6 * panel), front = 0;
    for (long b = 0; b < blocks; b++) {
      const double *block = data + 2 * (panel * blocks + b);
      double peak = block[0] > 0.99 ? 170 : 40 + 80 * block[0], ratio = 0.7 * block[1];
      long knot = 0.5 * crack;
      double below = shape[knot], above = shape[knot + 1];
      double intensity = peak * (below + (0.5 * crack - knot) * (above - below)) * std::sqrt(1e-3 * M_PI * crack);
      if (intensity > 0.9 * x[3]) break;
      double range = (1 - ratio) * intensity;
      if (range < x[2]) continue;
      double zone = 1e3 / M_PI * square(intensity / x[4]);
      double growth = 0.01 * x[0] * std::pow(range, x[1]) / ((1 - ratio) * x[3] - range);
      if (crack + zone < front) growth *= std::pow(zone / (front - crack), x[5]);
      else front = crack + zone;
      crack += growth;
      if (crack > 19) break;
    }
    misfit += square(std::log(crack / (2 + panel)));
  }
  return misfit;
}
static double lidar(ARGS) {
  static const double walls[10][4] = {{0, 0, 8, 0},     {8, 0, 8, 6},       {8, 6, 0, 6},       {0, 6, 0, 0},
                                      {0, 1.2, 1.2, 0}, {6.5, 0, 6.5, 0.6}, {6.5, 0.6, 8, 0.6}, {7, 6, 8, 4.8},
                                      {2, 6, 2, 5.4},   {2, 5.4, 4, 5.4}};
  double scale = 1 + 0.2 * x[n - 2], zero = x[n - 1], cost = 0;
  for (long s = 0; s < m / 122; s++) {
    const double *pose = x + 3 * s, *scan = data + 122 * s;
    double home_x = 2 + 4 * scan[0], home_y = 2 + 2 * scan[1];
    double turn_sin = std::sin(pose[2]), turn_cos = std::cos(pose[2]);
    for (long beam = 0; beam < 120; beam++) {
      double angle = 2 * M_PI * (beam + 0.5) / 120, sin = std::sin(angle), cos = std::cos(angle);
      double across = (cos > 0 ? 8 - home_x : -home_x) / cos, up = (sin > 0 ? 6 - home_y : -home_y) / sin;
      double range = ((across < up ? across : up) - 0.8 * square(square(scan[2 + beam]))) * scale + zero;
      if (range > 6) continue;
      double px = home_x + pose[0] + range * (cos * turn_cos - sin * turn_sin);
      double py = home_y + pose[1] + range * (sin * turn_cos + cos * turn_sin), nearest = 0.25;
      for (long w = 0; w < 10; w++) {
        double ax = walls[w][0], ay = walls[w][1], ex = walls[w][2] - ax, ey = walls[w][3] - ay;
        double t = ((px - ax) * ex + (py - ay) * ey) / (ex * ex + ey * ey);
        if (t < 0) t = 0;
        else if (t > 1) t = 1;
        double gap = square(px - ax - t * ex) + square(py - ay - t * ey);
        if (gap < nearest) nearest = gap;
      }
      cost += std::log(1 + nearest / 0.01);
    }
  }
  return cost;
}
struct Immersed { double volume, moment, plane; };
static inline Immersed immersed(const double *stations, long count, double level, double sin, double cos) {
  static const double sides[] = {0, 1.1, 1.7, 1.95, 2, -2, -1.95, -1.7, -1.1, 0};
  static const double rises[] = {0, 0.15, 0.5, 1.1, 2.2, 2.2, 1.1, 0.5, 0.15, 0};
  double volume = 0, moment = 0, plane = 0;
  for (long k = 0; k < count; k++) {
    double breadth = stations[2 * k] * (1 - 0.025 * square(k - 5.0)), last_y = 0, last_depth = level;
    for (long corner = 1; corner < 10; corner++) {
      double side = breadth * sides[corner], rise = stations[2 * k + 1] * rises[corner];
      double y0 = last_y, d0 = last_depth, y1 = side * cos + rise * sin, d1 = level + side * sin - rise * cos;
      last_y = y1, last_depth = d1;
      if (d0 <= 0 && d1 <= 0) continue;
      if (d0 < 0) y0 += (y1 - y0) * d0 / (d0 - d1), d0 = 0;
      else if (d1 < 0) y1 += (y0 - y1) * d1 / (d1 - d0), d1 = 0;
      double run = y1 - y0;
      volume += 0.5 * run * (d0 + d1), moment += run * (d0 * (2 * y0 + y1) + d1 * (y0 + 2 * y1)) / 6, plane += run;
    }
  }
  return {volume, moment, plane};
}
static double heeling(ARGS) {
  double work = 0;
  for (long cargo = 0; cargo < m / 2; cargo++) {
    double displacement = 22 + 14 * data[2 * cargo], centre = 1.35 + 0.3 * data[2 * cargo + 1], level = 1;
    for (long step = 1; step <= 18; step++) {
      double sin = std::sin(0.09 * step), cos = std::cos(0.09 * step);
      Immersed hull = immersed(x, n / 2, level, sin, cos);
      while (std::abs(hull.volume - displacement) > 1e-7) {
        level -= (hull.volume - displacement) / hull.plane;
        hull = immersed(x, n / 2, level, sin, cos);
      }
      double lever = hull.moment / hull.volume - centre * sin;
      if (lever < 0) break;
      work += 0.09 * displacement * lever;
    }
  }
  return work;
}

int main(int, char **) {
  keep_freed_memory();
  moving_row<compressor>("compressor", {-18, 4, 8, 12, 150, 5, 0.7}, draws(8000, 2, -0.5, 2));
  moving_row<hillside>("hillside", {0.5, 19, 8, 0.55, 18, 14, 0.36, 0.6}, draws(3 * 160, 2));
  moving_row<splats>("splats", draws(9 * 60, 1), draws(3 * 32 * 32, 2));
  moving_row<lasso>("lasso", draws(80, 1, 0.5, 0.05), draws(81 * 210, 2, -0.5, 2));
  moving_row<pension>("pension", {52, 0.7, 0.35, 0.08, 0.05}, draws(2 * 35 * 500, 2, -0.5, 3.46));
  moving_row<fatigue>("fatigue", {0.02, 3.1, 3, 60, 350, 1.4, 1}, draws(2 * 9000, 2));
  moving_row<lidar>("lidar", draws(3 * 36 + 2, 1, -0.5, 0.2), draws(36 * (2 + 120), 2));
  moving_row<heeling>("heeling", draws(2 * 11, 1, 9.5, 0.1), draws(2 * 18, 2));
  return 0;
}
