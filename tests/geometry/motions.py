"""Writes motions.txt: `python motions.py > motions.txt`, with mpmath installed.

Motions are matrix exponentials and derivatives are differences at 100 digits, so they share no formula with the
library. A line holds a function's name, a twist, and for each output its value, its gradient and the lower triangle
of its Hessian. `exp` moves POINT by the twist's motion. `log` is that of this motion after a step, at a step of zero.
`between` moves POINT by the motion that lies SHARE of the way from the step's to the twist's.
"""

import functools
import math

import mpmath as mp

mp.mp.dps = 100
STEP = mp.mpf(10) ** -25
# They lie on both sides of each change from a series to a closed form.
ANGLES = [0.0, 1e-9, 1e-4, 0.05, 0.34, 0.36, 1.0, 1.99, 2.01, 3.0, math.pi - 1e-4, math.pi - 1e-9]
AXIS, VELOCITY, POINT = [2 / 7, -3 / 7, 6 / 7], [0.5, -1.25, 0.75], [1.5, 0.25, -1.0]
SHARE = 0.375


def generator(twist):
    if len(twist) == 3:
        x, y, angle = twist
        return mp.matrix([[0, -angle, x], [angle, 0, y], [0, 0, 0]])
    x, y, z, a, b, c = twist
    return mp.matrix([[0, -c, b, x], [c, 0, -a, y], [-b, a, 0, z], [0, 0, 0, 0]])


@functools.cache
def motion(twist):
    return mp.expm(generator(twist))


def log(matrix):
    n = matrix.rows - 1
    if n == 2:
        angular = (mp.atan2(matrix[1, 0], matrix[0, 0]),)
    else:
        skew = mp.matrix([matrix[i, j] - matrix[j, i] for i, j in [(2, 1), (0, 2), (1, 0)]]) / 2
        sine, cosine = mp.norm(skew), (sum(matrix[i, i] for i in range(3)) - 1) / 2
        angular = tuple(skew * (mp.atan2(sine, cosine) / sine if sine else 1))
    # The translation is linear in the velocity.
    columns = [motion(tuple(int(i == j) for i in range(n)) + angular)[:n, n] for j in range(n)]
    velocity = mp.lu_solve(mp.matrix([[column[i] for column in columns] for i in range(n)]), matrix[:n, n])
    return mp.matrix([*velocity, *angular])


def between(start, end):
    return start * motion(tuple(SHARE * log(start**-1 * end)))


def derivatives(f, count):
    """Of a function of a step, at a step of zero."""

    def at(*moves):
        return f(tuple(STEP * sum(sign for sign, axis in moves if axis == own) for own in range(count)))

    first = [(at((1, i)) - at((-1, i))) / (2 * STEP) for i in range(count)]
    corners = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    pairs = [(i, j) for i in range(count) for j in range(i + 1)]
    second = [sum(s * t * at((s, i), (t, j)) for s, t in corners) / (4 * STEP**2) for i, j in pairs]
    return zip(at(), *first, *second)


for angle in ANGLES:
    for twist in [(*VELOCITY[:2], angle), (*VELOCITY, *(angle * part for part in AXIS))]:
        n = 2 if len(twist) == 3 else 3
        functions = {
            "exp": lambda step: (motion(tuple(a + b for a, b in zip(twist, step))) * mp.matrix([*POINT[:n], 1]))[:n, 0],
            "log": lambda step: log(motion(twist) * motion(step)),
            "between": lambda step: (between(motion(step), motion(twist)) * mp.matrix([*POINT[:n], 1]))[:n, 0],
        }
        for name, f in functions.items():
            rows = [" ".join(f"{float(mp.chop(entry, 1e-20)):.15g}" for entry in row) for row in derivatives(f, len(twist))]
            print(name, " ".join(map(repr, twist)), *rows, sep=" | ")
