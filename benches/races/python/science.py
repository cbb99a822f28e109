"""The workloads of src/bin/science in JAX.

For each turn's length and name on stdin, prints the least seconds and the sum of the squares of the gradient.
"""

import functools
import os
import sys

# XLA sizes its thread pool by the cores that the process may use.
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.jet import jet
from timing import least_seconds

jax.config.update("jax_enable_x64", True)


def chirp(shape, phase):
    """Entries in -1..1 that give a matrix full rank."""
    index = np.arange(np.prod(shape), dtype=np.int64)
    return np.sin(index * index % 10007 * 0.37 + phase).reshape(shape)


def weighed(x):
    return (x * chirp(x.shape, 2.0)).sum()


def fft(x):
    z = jnp.fft.fft(x)
    return weighed(z.real**2 + z.imag**2)


def svd(a):
    u, s, vt = jnp.linalg.svd(a, full_matrices=False)
    return weighed(u**2) + weighed(s) + weighed(vt**2)


def qr(a):
    q, r = jnp.linalg.qr(a)
    return weighed(q**2) + weighed(r**2)


def lstsq_by_qr(a, b):
    q, r = jnp.linalg.qr(a)
    return jax.scipy.linalg.solve_triangular(r, q.T @ b)


def convolution(images, kernel):
    return (jax.lax.conv(images, kernel, (1, 1), "SAME") ** 2).sum()


def convolution_by_product(images, kernel):
    padded = jnp.pad(images, ((0, 0), (0, 0), (1, 1), (1, 1)))
    windows = jnp.stack([padded[:, :, i : i + 32, j : j + 32] for i in range(3) for j in range(3)], 2)
    return ((kernel.reshape(16, -1) @ windows.reshape(16, -1, 32 * 32)) ** 2).sum()


OPERATIONS = {
    "fft": ([fft], [(64, 1024)]),
    "expm": ([lambda a: weighed(jax.scipy.linalg.expm(a * 0.25))], [(64, 64)]),
    "svd": ([svd], [(128, 64)]),
    "qr": ([qr], [(256, 64)]),
    "lstsq": (
        [lambda a, b: weighed(jnp.linalg.lstsq(a, b)[0]), lambda a, b: weighed(lstsq_by_qr(a, b))],
        [(256, 64), (256,)],
    ),
    "conv2d": ([convolution, convolution_by_product], [(16, 8, 32, 32), (16, 8, 3, 3)]),
}


def network(layers, signal):
    for index in range(0, len(layers), 2):
        signal = (jnp.tanh(signal) if index else signal) @ layers[index] + layers[index + 1]
    return signal[..., 0]


def along(f, v):
    return lambda x: jax.jvp(f, (x,), (v,))[1]


def by_series(f, x, v, order):
    return jet(f, (x,), ([v] + [jnp.zeros_like(v)] * (order - 1),))[1][-1]


def over(directions, term):
    """The sum of a term over directions, as a loop and as a batch."""
    return [
        lambda f: lambda x: sum(term(f, x, v) for v in directions),
        lambda f: lambda x: jax.vmap(lambda v: term(f, x, v))(directions).sum(),
    ]


def laplacians(size):
    axes = jnp.eye(size)
    return [
        lambda f: lambda x: jnp.trace(jax.hessian(f)(x)),
        *over(axes, lambda f, x, v: along(along(f, v), v)(x)),
        *over(axes, lambda f, x, v: by_series(f, x, v, 2)),
    ]


def biharmonics():
    angles = np.arange(3) * np.pi / 3
    directions = jnp.array(np.stack([np.cos(angles), np.sin(angles)], 1) * (8 / 9) ** 0.25)
    twice = [lambda f, once=once: once(once(f)) for once in laplacians(2)[:3]]
    fourth = lambda f, x, v: along(along(along(along(f, v), v), v), v)(x)
    return twice + over(directions, fourth) + over(directions, lambda f, x, v: by_series(f, x, v, 4))


def residual_losses(operators, size):
    widths, points = [size, 64, 64, 64, 1], chirp((512, size), 3.0)
    shapes = [shape for pair in zip(widths, widths[1:]) for shape in (pair, pair[1:])]

    def loss(operator, *layers):
        scaled = [layer * 0.2 for layer in layers]
        return ((jax.vmap(operator(functools.partial(network, scaled)))(points) - 1) ** 2).mean()

    return [functools.partial(loss, operator) for operator in operators], shapes


@functools.cache
def quickest(name):
    """The quickest of the ways to a workload's gradient, which all agree, and its checksum."""
    if name in OPERATIONS:
        losses, shapes = OPERATIONS[name]
    else:
        losses, shapes = residual_losses(laplacians(3), 3) if name == "Laplacian" else residual_losses(biharmonics(), 2)
    inputs = [jnp.array(chirp(shape, float(index))) for index, shape in enumerate(shapes)]
    gradients = [jax.jit(jax.grad(loss, range(len(inputs)))) for loss in losses]
    calls = [lambda gradient=gradient: jax.block_until_ready(gradient(*inputs)) for gradient in gradients]
    checksums = [sum(float(np.square(leaf).sum()) for leaf in call()) for call in calls]
    assert np.allclose(checksums, checksums[0], rtol=1e-9), checksums
    times = [least_seconds(call) for call in calls]
    print(f"  JAX's ways to {name}, in ms:", *(f"{time * 1e3:.2f}" for time in times), file=sys.stderr)
    return calls[np.argmin(times)], checksums[0]


for line in sys.stdin:
    length, name = line.split()
    call, checksum = quickest(name)
    print(least_seconds(call, float(length)), checksum, flush=True)
