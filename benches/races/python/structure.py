"""The problems of tests/support/problems.rs in CasADi and JAX.

For each turn's length and name on stdin, prints the least seconds and a checksum.
"""

import functools
import os
import sys

# XLA sizes its thread pool by the cores that the process may use.
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import brusselator
import casadi
import numpy as np
from timing import least_seconds


def ripple(count, phase):
    return np.sin(np.arange(count) * 0.37 + phase)


def collocation(x):
    cart, pole, length, gravity = 1.0, 0.3, 0.5, 9.81
    knots = casadi.reshape(x, 5, -1)
    _, angle, speed, spin, force = casadi.vertsplit(knots)
    sin, cos = casadi.sin(angle), casadi.cos(angle)
    push = force - 0.05 * speed * casadi.fabs(speed) + pole * length * spin * spin * sin
    mass = cart + pole * sin * sin
    forward, around = push + pole * gravity * cos * sin, push * cos + (cart + pole) * gravity * sin
    rates = casadi.vertcat(speed, spin, forward / mass, -around / (length * mass))
    step = 2.0 / (knots.size2() - 1)
    return casadi.vec(knots[:4, 1:] - knots[:4, :-1] - 0.5 * step * (rates[:, :-1] + rates[:, 1:]))


def poses(x):
    table = casadi.reshape(x, 3, -1)
    count = table.size2()
    pairs = [(i - 1, i) for i in range(1, count)] + [(i, (i + 2 + i * i % 97) % count) for i in range(0, count, 2)]
    a, b = (table[:, list(ends)] for ends in zip(*pairs))
    dx, dy, turn = casadi.vertsplit(b - a)
    sin, cos = casadi.sin(a[2, :]), casadi.cos(a[2, :])
    measured = np.array([ripple(len(pairs), phase) for phase in range(3)])
    return casadi.vec(casadi.vertcat(cos * dx + sin * dy, cos * dy - sin * dx, turn) - measured)


PROBLEMS = {"collocation": (collocation, 5000), "poses": (poses, 7500), "Brusselator": (brusselator.rates, 10082)}


def first_matrix(problem, order, shares=False):
    """From the model to its first matrix. Returns a call that makes it again, and its entries."""
    model, size = PROBLEMS[problem]
    x = casadi.SX.sym("x", size)
    y = model(x)
    weights = casadi.SX.sym("weights", y.numel())
    results = [casadi.jacobian(y, x), y] if order == "Jacobian" else [casadi.hessian(casadi.dot(weights, y), x)[0]]
    function = casadi.Function("f", [x, weights], results, {"cse": shares})
    # Buffers spare each call the conversion of Python's arrays.
    buffer, call = function.buffer()
    arguments, outputs = [ripple(size, 1.0), ripple(y.numel(), 3.0)], [np.zeros(result.nnz()) for result in results]
    for index, argument in enumerate(arguments):
        buffer.set_arg(index, memoryview(argument))
    for index, output in enumerate(outputs):
        buffer.set_res(index, memoryview(output))
    call()
    return lambda alive=(function, buffer, arguments, outputs): (call(), outputs[0])[1]


def per_sample(widths):
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def loss(layers, signal, label):
        for index, (weights, bias) in enumerate(layers):
            signal = (jnp.tanh(signal) if index else signal) @ weights + bias
        return -(jax.nn.log_softmax(signal) * label).sum()

    shapes = [shape for pair in zip(widths, widths[1:]) for shape in (pair, pair[1:])]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    parts = [jnp.array(part.reshape(shape)) for part, shape in zip(np.split(ripple(ends[-1], 0.0) * 0.2, ends), shapes)]
    data = [jnp.array(ripple(256 * width, phase).reshape(256, width)) for width, phase in ((widths[0], 1), (widths[-1], 2))]
    gradients, layers = jax.jit(jax.vmap(jax.grad(loss), (None, 0, 0))), list(zip(parts[::2], parts[1::2]))
    return lambda: jax.tree.leaves(jax.block_until_ready(gradients(layers, *data)))


@functools.cache
def ways(name):
    """The calls that compute a workload, of which the quickest counts, and the checksum of its result."""
    kind, *words = name.split()
    if kind == "first":
        return [lambda: first_matrix(*words)], 0.0
    if kind == "samples":
        call = per_sample([int(word) for word in words])
        return [call], sum(float(np.square(leaf).sum()) for leaf in call())
    calls = [first_matrix(kind, *words, shares) for shares in (False, True)]
    return calls, float(np.square(calls[0]()).sum())


for line in sys.stdin:
    length, name = line.strip().split(" ", 1)
    calls, checksum = ways(name)
    print(min(least_seconds(call, float(length)) for call in calls), checksum, flush=True)
