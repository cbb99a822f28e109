"""The suite's derivatives in JAX, as a GradBench tool to time beside dualtape.

It runs in 64 bits on one core, compiles before it times, and waits for every result.
"""

import json
import os
import sys
import time

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.nn import logsumexp, sigmoid

jax.config.update("jax_enable_x64", True)

# Each eval takes the input, and returns a function, its arguments, and how to encode its result.


def as_lists(result):
    return jax.tree.map(lambda array: array.tolist(), result)


def arrays(source, *names):
    return [jnp.asarray(np.array(source[name], dtype=float)) for name in names]


def gmm(given):
    d, m, gamma = given["d"], given["m"], given["gamma"]
    columns, rows = np.triu_indices(d, 1)

    def posterior(p, x):
        factors = jax.vmap(jnp.diag)(jnp.exp(p["q"])).at[:, rows, columns].set(p["l"])
        whitened = jnp.einsum("kij,nj->nki", factors, x) - jnp.einsum("kij,kj->ki", factors, p["mu"])
        terms = p["alpha"] + p["q"].sum(1) - 0.5 * (whitened**2).sum(2)
        prior = m * p["q"].sum() - 0.5 * gamma**2 * (factors**2).sum()
        return logsumexp(terms, 1).sum() - len(x) * logsumexp(p["alpha"]) + prior

    names = ["alpha", "mu", "q", "l"]
    return jax.grad(posterior), [dict(zip(names, arrays(given, *names))), *arrays(given, "x")], as_lists


def rotate(r, v):
    angle = jnp.linalg.norm(r)
    axis = r / angle
    along = (v @ axis)[..., None] * axis
    return v * jnp.cos(angle) + jnp.cross(axis, v) * jnp.sin(angle) + along * (1 - jnp.cos(angle))


def ba(given):
    n, m, p = given["n"], given["m"], given["p"]

    def error(camera, point, weight, feature):
        y = rotate(camera[:3], point - camera[3:6])
        u = y[:2] / y[2]
        s = (u * u).sum()
        return weight * (camera[6] * (1 + camera[9] * s + camera[10] * s * s) * u + camera[7:9] - feature)

    def jacobian(cameras, points, weights, features):
        i = jnp.arange(p, dtype=jnp.int32)
        parts = jax.vmap(jax.jacrev(error, (0, 1, 2)))(cameras[i % n], points[i % m], weights, features)
        blocks = jnp.concatenate([parts[0], parts[1], parts[2][..., None]], 2)
        starts = [11 * (i % n), 11 * n + 3 * (i % m), 11 * n + 3 * m + i]
        cols = jnp.hstack([s[:, None] + jnp.arange(w, dtype=jnp.int32) for s, w in zip(starts, [11, 3, 1])])
        return {
            "rows": jnp.concatenate([15 * jnp.arange(2 * p), 30 * p + jnp.arange(p + 1)]),
            "cols": jnp.concatenate([jnp.tile(cols, 2).ravel(), starts[2]]),
            "vals": jnp.concatenate([blocks.ravel(), jax.vmap(jax.grad(lambda w: 1 - w * w))(weights)]),
        }

    items = zip(arrays(given, "cam", "x", "w", "feat"), [n, m, p, p])
    copies = [jnp.repeat(item[None], count, 0) for item, count in items]
    return jacobian, copies, lambda result: as_lists({k: jnp.append(v[:30], v[-1]) for k, v in result.items()})


def ht(given):
    data, model = given["data"], given["data"]["model"]

    def turn(angle, i, j):
        cos, sin = jnp.cos(angle), jnp.sin(angle)
        return jnp.eye(4).at[[i, i, j, j], [i, j, i, j]].set(jnp.array([cos, -sin, sin, cos]))

    def residuals(x, us, points, corners, relatives, inverses, positions, weights):
        shift, theta, absolutes = x[:2], x[2:], []
        for bone, parent in enumerate(model["parents"]):
            finger, joint = divmod(bone - 2, 4)
            matrix, t = relatives[bone], 6 + 4 * finger
            if 0 <= finger < 5 and joint < 3:
                matrix @= turn(theta[t + 1], 0, 1) @ turn(theta[t], 1, 2) if joint == 0 else turn(theta[t + 1 + joint], 1, 2)
            absolutes.append(matrix if parent < 0 else absolutes[parent] @ matrix)
        columns = (jnp.stack(absolutes) @ inverses)[:, :3].transpose(0, 2, 1).reshape(-1, 3)
        columns = rotate(theta[:3], columns * jnp.array([-1 if model["is_mirrored"] else 1, 1, 1]))
        vertices = (weights[:, :, None] * positions[:, None]).reshape(len(weights), -1) @ columns + theta[3:6]
        a, b, c = vertices[corners.T]
        u, v = (us + shift).T[..., None]
        return (points - (u * (a - c) + v * (b - c) + c)).ravel()

    corners = jnp.asarray(np.array(model["triangles"])[data["correspondences"]])
    fixed = arrays(model, "base_relatives", "inverse_base_absolutes", "base_positions", "weights")
    x = jnp.array([0.0, 0.0] + given["theta"])
    return jax.jacfwd(residuals), [x, *arrays(given, "us"), *arrays(data, "points"), corners, *fixed], as_lists


def lstm(given):
    def loss(main, extra, state, sequence):
        layers = main.reshape(-1, 2, 4, sequence.shape[1])

        def step(state, x):
            after = []
            for (w, b), (h, z) in zip(layers, state):
                z = z * sigmoid(x * w[0] + b[0]) + sigmoid(h * w[1] + b[1]) * jnp.tanh(h * w[3] + b[3])
                x = sigmoid(x * w[2] + b[2]) * jnp.tanh(z)
                after.append((x, z))
            return after, x

        y = lax.scan(step, list(zip(state[::2], state[1::2])), sequence[:-1] * extra[0])[1] * extra[1] + extra[2]
        return -(sequence[1:] * (y - jnp.log(2 + jnp.exp(y).sum(1, keepdims=True)))).mean()

    inputs = arrays(given, "main_params", "extra_params", "state", "sequence")
    return jax.grad(loss, (0, 1)), inputs, lambda parts: sum((part.ravel().tolist() for part in parts), [])


def kmeans(given):
    def direction(points, centroids):
        nearest = jnp.argmin((centroids**2).sum(1) - 2 * points @ centroids.T, 1)
        cost = lambda centroids: ((points - centroids[nearest]) ** 2).sum()
        gradient, diagonal = jax.jvp(jax.grad(cost), [centroids], [jnp.ones_like(centroids)])
        return gradient / diagonal

    return direction, arrays(given, "points", "centroids"), as_lists


def llsq(given):
    def error(x, n):
        t = -1 + 2 * jnp.arange(given["n"]) / (n - 1)
        return 0.5 * ((jnp.sign(t) - jnp.polyval(x[::-1], t)) ** 2).sum()

    return jax.grad(error), arrays(given, "x", "n"), as_lists


def lse(given):
    return jax.grad(logsumexp), arrays(given, "x"), as_lists


def ode(given):
    h = 2 / given["s"]

    def last(x):
        slope = lambda y: x * jnp.pad(y[:-1], (1, 0), constant_values=1)

        def step(y, _):
            k1 = slope(y)
            k2 = slope(y + h / 2 * k1)
            k3 = slope(y + h / 2 * k2)
            return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(y + h * k3)), None

        return lax.scan(step, jnp.zeros_like(x), length=given["s"])[0][-1]

    return jax.grad(last), arrays(given, "x"), as_lists


def argmin(f, x):
    gradient = jax.jacfwd(f)

    def step(state):
        x, value, slope, rate, successes, _ = state
        rate, successes = jnp.where(successes == 10, 2 * rate, rate), successes % 10
        moved = x - rate * slope
        done = (jnp.linalg.norm(slope) <= 1e-5) | (jnp.linalg.norm(x - moved) <= 1e-5)
        lower = f(moved)
        return lax.cond(
            (lower < value) & ~done,
            lambda: (moved, lower, gradient(moved), rate, successes + 1, done),
            lambda: (x, value, slope, rate / 2, 0, done),
        )

    return lax.while_loop(lambda state: ~state[-1], step, (x, f(x), gradient(x), 1e-5, 0, False))[0]


def particle(given):
    def miss(w):
        def potential(x, y):
            return sum(1 / jnp.sqrt((x - 10) ** 2 + (y - height) ** 2) for height in [10 - w[0], 0])

        def step(state):
            x, y, u, v = state
            pulls = [jax.jacfwd(potential, axis)(x, y) for axis in range(2)]
            return x + 0.1 * u, y + 0.1 * v, u - 0.1 * pulls[0], v - 0.1 * pulls[1]

        x, y, u, v = lax.while_loop(lambda state: state[1] + 0.1 * state[3] > 0, step, (0.0, 8.0, 0.75, 0.0))
        return (x - u * y / v) ** 2

    return lambda w: argmin(miss, w[None])[0], arrays(given, "w"), as_lists


def saddle(given):
    def solve(start):
        payoff = lambda x, y: (x**2).sum() - (y**2).sum()
        response = lambda x: argmin(lambda y: -payoff(x, y), start)
        x = argmin(lambda x: payoff(x, response(x)), start)
        return jnp.concatenate([x, response(x)])

    return solve, arrays(given, "start"), as_lists


EVALS = {eval.__name__: eval for eval in [gmm, ba, ht, lstm, kmeans, llsq, lse, ode, particle, saddle]}


def evaluate(module, given):
    function, arguments, encode = EVALS[module](given)
    compiled, times = jax.jit(function).lower(*arguments).compile(), []
    while len(times) < given["min_runs"] or sum(times) < given["min_seconds"] * 1e9:
        start = time.perf_counter_ns()
        result = jax.block_until_ready(compiled(*arguments))
        times.append(time.perf_counter_ns() - start)
    return {"output": encode(result), "timings": [{"name": "evaluate", "nanoseconds": t} for t in times]}


for line in sys.stdin:
    message = json.loads(line)
    reply = {"id": message["id"]}
    if message["kind"] in ("define", "evaluate"):
        reply["success"] = message["module"] in EVALS
    if message.get("function") in ("fr", "rf", "rr"):
        reply |= {"success": False, "error": "only forward over forward is written"}
    if message["kind"] == "evaluate" and reply["success"]:
        reply |= evaluate(message["module"], message["input"])
    print(json.dumps(reply), flush=True)
