"""CasADi's sparse Jacobian of the Brusselator in tests/support/brusselator.rs, with 10,082 unknowns."""

import casadi
import numpy as np
from timing import least_seconds

SIDE, FEED, RATE, DIFFUSION = 71, 1.0, 3.4, 10.0
CELLS = SIDE * SIDE


def rates(x):
    u, v = (casadi.reshape(part, SIDE, SIDE) for part in (x[:CELLS], x[CELLS:]))
    before, after = (np.roll(np.arange(SIDE), shift).tolist() for shift in (1, -1))

    def diffusion(w):
        return (w[before, :] + w[after, :] + w[:, before] + w[:, after] - 4 * w) * DIFFUSION

    reaction = u * u * v - RATE * u
    return casadi.vertcat(casadi.vec(diffusion(u) + reaction - u + FEED), casadi.vec(diffusion(v) - reaction))


def main():
    k, i, j = np.indices((2, SIDE, SIDE))
    point = (1.5 + np.sin(k + 3 * i + 7 * j)).ravel()
    u, v = point[:CELLS], point[CELLS:]
    values = np.zeros(6 * point.size)
    for kind in (casadi.SX, casadi.MX):

        def first():
            x = kind.sym("x", point.size)
            function = casadi.Function("jacobian", [x], [casadi.jacobian(rates(x), x)])
            # Buffers spare each call the conversion of Python's arrays.
            buffer, call = function.buffer()
            buffer.set_arg(0, memoryview(point))
            buffer.set_res(0, memoryview(values))
            call()
            return function, buffer, call

        function, _buffer, call = first()
        first_ms, prepared_ms = least_seconds(first, 2.0) * 1e3, least_seconds(call) * 1e3
        diagonal = np.array(casadi.diag(casadi.DM(function.sparsity_out(0), values))).ravel()
        assert np.allclose(diagonal, np.concatenate([2 * u * v - RATE - 1, -u * u]) - 4 * DIFFUSION)
        print(f"CasADi {casadi.__version__} {kind.__name__}: first {first_ms:.1f} ms, prepared {prepared_ms:.3f} ms")


if __name__ == "__main__":
    main()
