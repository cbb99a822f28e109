"""Times CasADi and JAX on one thread, and builds CasADi's C and dualtape's. The Rust benchmark runs this."""

import hashlib
import json
import operator
import os
import re
import subprocess
import sys
from pathlib import Path

os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import casadi
import jax
import jax.numpy as jnp
import numpy as np
from timing import least_seconds

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)

C_FLAGS = ["-march=native", "-fno-math-errno", "-fno-semantic-interposition", "-shared", "-fPIC"]
# The C compiler takes minutes on longer functions, even at -O1.
MOST_INSTRUCTIONS = 20_000
ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}


def replay(listing, inputs, library):
    """The listed operations on a library's scalars. An integer names a value, and a float is a constant."""
    values = list(inputs)

    def value(symbol):
        return values[symbol] if isinstance(symbol, int) else symbol

    for name, a, b in listing["operations"]:
        if name in ARITHMETIC:
            values.append(ARITHMETIC[name](value(a), value(b)))
        elif name in ("neg", "recip"):
            values.append(-value(a) if name == "neg" else 1.0 / value(a))
        else:
            values.append(getattr(library, name)(value(a)))
    return [value(output) for output in listing["outputs"]]


def rosenbrock(x, _):
    return jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (x[:-1] - 1) ** 2)


def separations(points):
    gaps = points[None] - points[:, None]
    return gaps, jnp.sum(gaps**2, axis=-1)


def lennard_jones(x, _):
    diagonal = np.eye(len(x) // 3)
    inverse_sixth = (1 - diagonal) / (separations(x.reshape(-1, 3))[1] + diagonal) ** 3
    return 2 * jnp.sum(inverse_sixth * (inverse_sixth - 1))


def chandrasekhar(h, _):
    nodes = (np.arange(len(h)) + 0.5) / len(h)
    return h - 1 / (1 - 0.9 / (2 * len(h)) * (nodes[:, None] / (nodes[:, None] + nodes) @ h))


def forces(x, _):
    gaps, squares = separations(x.reshape(-1, 2))
    squares = squares[..., None] + 0.01
    return jnp.sum(gaps / (squares * jnp.sqrt(squares)), axis=1).ravel()


def curve_fit(b, samples):
    t, y = samples.T
    peaks = sum(b[k] * jnp.exp(-(((b[k + 1] - t) / b[k + 2]) ** 2)) for k in (2, 5))
    return b[0] * jnp.exp(-b[1] * t) + peaks - y


# JAX is fastest on array code. The other workloads are scalar by nature.
ARRAY_FORMS = {"Rosenbrock": rosenbrock, "Lennard": lennard_jones, "Chandrasekhar": chandrasekhar,
               "All-pairs": forces, "Curve": curve_fit}


def check(job, jacobian):
    due = np.array(job["jacobian"])
    np.testing.assert_allclose(np.ravel(jacobian), due, rtol=1e-8, atol=1e-11 * abs(due).max(), err_msg=job["name"])


def time_jax(job):
    form = next((form for start, form in ARRAY_FORMS.items() if job["name"].startswith(start)), None)
    rows = len(job["listing"]["outputs"])

    def function(x):
        y = form(x, np.array(job["samples"])) if form else jnp.stack(replay(job["listing"], x, jnp))
        y = jnp.sum(y * y) if rows == 1 and y.size > 1 else y
        return y, y

    x, times = jnp.array(job["x"]), []
    for transform, seeds in ((jax.jacrev, rows), (jax.jacfwd, len(x))):
        if seeds <= 4 * min(rows, len(x)):
            compiled = jax.jit(transform(function, has_aux=True)).lower(x).compile()
            check(job, compiled(x)[0])
            times.append(least_seconds(lambda: compiled(x)[0].block_until_ready()))
    return min(times)


def casadi_function(job, stem):
    """The value and the row-major Jacobian, by the direction that takes fewer instructions."""
    saved = stem.with_suffix(".casadi")
    if not saved.exists():
        x = casadi.SX.sym("x", len(job["x"]))
        y = casadi.vertcat(*replay(job["listing"], casadi.vertsplit(x), casadi))
        directions = [d for d, seeds in (("forward", y.numel()), ("reverse", x.numel())) if 100 * seeds > max(x.numel(), y.numel())]
        jacobians = [casadi.jacobian(y, x, {"allow_forward": d == "forward", "allow_reverse": d == "reverse"}) for d in directions]
        functions = [casadi.Function("f", [x], [y, casadi.densify(j.T)], {"cse": True}) for j in jacobians or [casadi.jacobian(y, x)]]
        min(functions, key=casadi.Function.n_instructions).save(str(saved))
    return casadi.Function.load(str(saved))


def time_interpreted(job, function):
    """A map over many copies keeps Python's own time out."""
    copies = max(1, 100_000 // function.n_instructions())
    buffer, call = function.map(copies).buffer()
    x = np.tile(job["x"], copies)
    results = [np.zeros((copies, function.nnz_out(index))) for index in (0, 1)]
    buffer.set_arg(0, memoryview(x))
    for index, result in enumerate(results):
        buffer.set_res(index, memoryview(result.ravel()))
    seconds = least_seconds(call) / copies
    check(job, results[1][0])
    return seconds


def stem_for(folder, content):
    return folder / ("f" + hashlib.sha256(json.dumps([content, C_FLAGS]).encode()).hexdigest()[:16])


def build_c(stem, text):
    """A shared library of the source that `text` returns, unless an earlier run has left one."""
    source, library = stem.with_suffix(".c"), stem.with_suffix(".so")
    if not library.exists():
        source.write_text(text())
        subprocess.run(["gcc", "-O3", *C_FLAGS, source, "-o", library, "-lm"], check=True)
    return str(library)


def casadi_c(function, stem):
    generator = casadi.CodeGenerator(stem.name)
    generator.add(function)
    return generator.dump()


def main():
    folder, found = Path(sys.argv[1]), {}
    jax.config.update("jax_compilation_cache_dir", str(folder / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    for job in json.loads((folder / "jobs.json").read_text()):
        stem, ours = stem_for(folder, job["listing"]), job["exported"]
        function = casadi_function(job, stem)
        is_built = function.n_instructions() <= MOST_INSTRUCTIONS
        found[job["name"]] = {
            "library": build_c(stem, lambda: casadi_c(function, stem)) if is_built else None,
            "exported": build_c(stem_for(folder, ours), lambda: ours),
            "work": int(re.search(r"#define F_\w+_WORK (\d+)", ours)[1]),
            "interpreted": time_interpreted(job, function),
            "jax": time_jax(job),
        }
    json.dump(found, sys.stdout)


main()
