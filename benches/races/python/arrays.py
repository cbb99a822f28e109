"""The workloads in JAX. For each turn's length and name on stdin, prints the least seconds and a checksum."""

import os
import sys

# XLA sizes its thread pool by the cores that the process may use.
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import jax
import jax.numpy as jnp
import numpy as np
from timing import least_seconds

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")


def noise(stream, *shape):
    """The same values in -0.5..0.5 as `noise` in data.rs."""
    bits = (np.arange(1, np.prod(shape) + 1, dtype=np.uint64) + np.uint64(stream << 32)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return jnp.asarray(((bits >> np.uint64(11)) / 2.0**53 - 0.5).reshape(shape))


def softmax_regression(weights, features, labels):
    return -(jax.nn.log_softmax(features @ weights) * labels).sum() / len(labels)


def network(layers, inputs, targets):
    (w1, b1), (w2, b2), (w3, b3) = layers
    hidden = jnp.tanh(jnp.tanh(inputs @ w1 + b1) @ w2 + b2)
    return ((hidden @ w3 + b3 - targets) ** 2).mean()


def gaussian_process(logs, distances, identity, observed):
    rate, signal, jitter = jnp.exp(logs)
    lower = jnp.linalg.cholesky(jnp.exp(distances * -rate) * signal + identity * jitter, symmetrize_input=False)
    whitened = jax.scipy.linalg.solve_triangular(lower, observed, lower=True)
    return 0.5 * whitened @ whitened + jnp.log(jnp.diag(lower)).sum()


def layer(x, weights, bias):
    return jnp.tanh(weights @ x + bias)


times = noise(1, 500) * 10
WORKLOADS = {
    "softmax regression": (
        [jax.grad(softmax_regression)],
        (noise(1, 200, 30), noise(2, 2000, 200), jax.nn.one_hot(jnp.arange(2000) % 30, 30, dtype=jnp.float64)),
    ),
    "three-layer network": (
        [jax.grad(network)],
        ([(noise(k, 256, 256) / 4, noise(k + 3, 256)) for k in (1, 2, 3)], noise(7, 256, 256), noise(8, 256, 256)),
    ),
    "Gaussian process": (
        [jax.grad(gaussian_process)],
        (jnp.array([0.0, 0.0, -2.0]), (times[:, None] - times) ** 2, jnp.eye(500), noise(2, 500)),
    ),
    "logsumexp": ([jax.grad(jax.nn.logsumexp)], (noise(1, 1_000_000),)),
    "Jacobian of a layer": ([jax.jacfwd(layer), jax.jacrev(layer)], (noise(1, 512), noise(2, 512, 512) / 4, noise(3, 512))),
}
WORKLOADS["logsumexp of a `Tensor`"] = WORKLOADS["logsumexp"]
JITTED = {name: [jax.jit(mode) for mode in modes] for name, (modes, _) in WORKLOADS.items()}

for line in sys.stdin:
    length, name = line.strip().split(" ", 1)
    arguments = WORKLOADS[name][1]
    least = min(least_seconds(lambda: jax.block_until_ready(mode(*arguments)), float(length)) for mode in JITTED[name])
    result = JITTED[name][-1](*arguments)
    print(least, sum(float(np.square(leaf).sum()) for leaf in jax.tree.leaves(result)), flush=True)
