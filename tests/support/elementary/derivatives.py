"""Writes derivatives.txt: `python derivatives.py > derivatives.txt`, with mpmath installed.

Derivatives of smooth functions are differences at 900 digits or more, so they share no formula with the
library. At infinity and at the edge of a domain they are limits. Piecewise linear functions follow
docs/reference/conventions.md.
"""

import itertools
import math

import mpmath as mp

INF, NAN, OPEN = math.inf, math.nan, None
SIZES = [2.0**-100, 1e-200, 0.375, 1.0, 2.75, 20.0, 800.0, 2.0**36, 2.0**100, 1e100, 1e200, INF]
POINTS = [0.0, *SIZES, *(-size for size in SIZES), 1e-300, 1.7e308, NAN]
NEAR_ONE = [1 - 2.0**-53, 1 - 2.0**-24, 1 + 2.0**-23, 1 + 2.0**-52]
PAIRS = [0.0, 1e-200, 0.375, 1.0, 2.0, -3.0, 1e200, INF, -INF, NAN]
KINKS = [0.0, 0.375, 2.5, -3.0, 1e-200, -1e200, INF, -INF, NAN]

# Each is the function, and the points that it is only approached at, with the side to come from.
ZERO = {0.0: 1}
ENDS = {-1.0: 1, 1.0: -1}
UNARY = {
    "recip": (lambda x: 1 / x, ZERO),
    "sqrt": (mp.sqrt, ZERO),
    "cbrt": (lambda x: mp.sign(x) * mp.cbrt(abs(x)), ZERO),
    "exp": (mp.exp, {}),
    "exp2": (lambda x: mp.exp(x * mp.ln2), {}),
    "exp_m1": (mp.expm1, {}),
    "ln": (mp.log, ZERO),
    "log2": (lambda x: mp.log(x) / mp.ln2, ZERO),
    "log10": (lambda x: mp.log(x) / mp.ln10, ZERO),
    "ln_1p": (lambda x: mp.log(1 + x), {-1.0: 1}),
    "sin": (mp.sin, {}),
    "cos": (mp.cos, {}),
    "tan": (mp.tan, {}),
    "asin": (mp.asin, ENDS),
    "acos": (mp.acos, ENDS),
    "atan": (mp.atan, {}),
    "sinh": (mp.sinh, {}),
    "cosh": (mp.cosh, {}),
    "tanh": (mp.tanh, {}),
    "asinh": (mp.asinh, {}),
    "acosh": (mp.acosh, {1.0: 1}),
    "atanh": (mp.atanh, ENDS),
    "sigmoid": (lambda x: 1 / (1 + mp.exp(-x)), {}),
    "softplus": (lambda x: mp.log(1 + mp.exp(x)), {}),
    "erf": (lambda x: 1 - erfc(x), {}),
    "erfc": (lambda x: erfc(x), {}),
    "normal_cdf": (lambda x: erfc(-x / mp.sqrt(2)) / 2, {}),
    **{f"powi {n}": (lambda x, n=n: x**n, ZERO) for n in (-2, -1, 0, 1, 2, 3)},
    **{f"powf {p}": (lambda x, p=p: mp.power(x, p), ZERO) for p in (-0.5, 0, 0.5, 1, 1.5, 2, 2.5)},
}
BINARY = {
    "mul": (lambda a, b: a * b, {}, {}),
    "div": (lambda a, b: a / b, {}, ZERO),
    "powf": (mp.power, ZERO, {}),
    "hypot": (mp.hypot, {}, {}),
    "atan2": (mp.atan2, ZERO, {}),
    "logaddexp": (lambda a, b: max(a, b) + mp.log(1 + mp.exp(-abs(a - b))), {}, {}),
}


def erfc(x):
    """Beyond 100 it is constant to far more digits than a float has."""
    return mp.erfc(x) if abs(x) < 100 else 1 - mp.sign(x)


def differences(f, point, gaps):
    """The value, gradient and Hessian in one list, from steps far below the gaps to the nearest edges."""
    step = mp.mpf(10) ** -40 * min(1, *gaps)
    size = max(1, *(abs(x[0]) for x in point))
    with mp.workdps(800 + 2 * int(mp.log10(size / step))):
        cache = {}

        def at(*moves):
            offsets = tuple(sum(sign for axis, sign in moves if axis == index) for index in range(len(point)))
            if offsets not in cache:
                value = f(*(mp.fsum(x) + offset * step for x, offset in zip(point, offsets)))
                cache[offsets] = value if mp.im(value) == 0 else mp.nan
            return mp.re(cache[offsets])

        def significant(difference, order):
            noise = abs(at()) * mp.mpf(10) ** (10 - mp.mp.dps)
            return mp.mpf(0) if abs(difference) <= noise else difference / (2 * step) ** order

        def second(i, j):
            corners = itertools.product((1, -1), repeat=2)
            return significant(sum(s * t * at((i, s), (j, t)) for s, t in corners), 2)

        axes = range(len(point))
        first = [significant(at((i, 1)) - at((i, -1)), 1) for i in axes]
        return [at(), *first, *(second(i, j) for i in axes for j in axes)]


def smooth(f, point, edges):
    """As `differences`, and as a limit where an argument is infinite or at an edge."""
    others = [abs(x) for x in point if math.isfinite(x) and x != 0]

    def approach(digits):
        small, large = mp.mpf(10) ** -digits * min([1, *others]), mp.mpf(10) ** digits * max([1, *others])
        terms = [
            (math.copysign(1, x) * large,) if math.isinf(x) else (x, edge.get(x, 0) * small)
            for x, edge in zip(point, edges)
        ]
        return differences(f, terms, [1, *others, *(small for x, edge in zip(point, edges) if x in edge)])

    def limit(near, nearer):
        if abs(nearer) > 1.1 * abs(near):
            return mp.sign(nearer) * mp.inf
        return 0 if abs(nearer) < abs(near) / 1.1 else nearer

    if any(math.isinf(x) or x in edge for x, edge in zip(point, edges)):
        return [float(limit(*pair)) for pair in zip(approach(50), approach(400))]
    return [float(result) for result in approach(0)]


def unary(name, x):
    f, edges = UNARY[name]
    polynomial = name[:3] == "pow" and float(name[5:]) in (0, 1, 2, 3)
    if math.isnan(x):
        return [OPEN] * 3 if polynomial else [NAN] * 3
    if math.isinf(x) and name in ("sin", "cos", "tan"):
        return [NAN] * 3
    if x == -INF and name[:4] == "powf" and not polynomial:
        return [OPEN] * 3  # IEEE 754 gives these a value, though they have none at any negative number.
    return smooth(f, [x], [edges])


def binary(name, a, b):
    f, *edges = BINARY[name]
    approached = [math.isinf(x) or x in edge for x, edge in zip((a, b), edges)]
    if math.isnan(a) or math.isnan(b):
        # IEEE 754 gives some of these a value, and the slopes of a product or quotient need not read the NaN.
        decided = name in ("atan2", "logaddexp") or name == "hypot" and not any(approached)
        return [NAN] * 3 + [OPEN] * 4 if decided else None
    if all(approached) or a == b == 0 and name != "mul" or name == "mul" and any(approached) and 0 in (a, b):
        return None  # The limit depends on the path.
    if name == "powf" and (a == 1 and abs(b) > 100 or b == 1e-200 and a in (0, 1e-200, 1e200, INF)):
        return None  # These change faster, or approach their limits more slowly, than the steps can follow.
    if name == "powf" and a < 0:
        if abs(b) > 100 or a == -INF:
            return None
        value, first, second = smooth(lambda x: mp.power(x, b), [a], [{}])
        return [value, first, NAN, second, OPEN, OPEN, NAN]
    results = smooth(f, [a, b], edges)
    if name == "powf" and results[0] in (0, INF) and not any(approached):
        results[4] = results[5] = OPEN  # The slope in the exponent is read from the value, which is beyond the floats.
    return results


def gamma_family(order, x):
    """The derivative of ln|Γ| of this order, and the next two, which are the polygamma functions."""
    if math.isnan(x):
        return [NAN] * 3
    if x == 0:
        return [(-1) ** n * INF for n in range(order, order + 3)]
    if x == INF:
        return [INF if n < 2 else 0.0 for n in range(order, order + 3)]
    with mp.workdps(60):
        return [float(mp.psi(n - 1, x) if n else mp.re(mp.loggamma(x))) for n in range(order, order + 3)]


def share(a, b):
    """The slope of max(a, b) in a."""
    return 0.5 if a == b else float(a > b or math.isnan(b))


def piecewise_linear():
    """Yields the name, the point, the value and the gradient."""
    for x in KINKS:
        whole = lambda rounding: float(rounding(x)) if math.isfinite(x) else x
        yield "neg", [x], -x, [-1]
        yield "abs", [x], abs(x), [x if math.isnan(x) else (x > 0) - (x < 0)]
        yield "signum", [x], x if math.isnan(x) else math.copysign(1, x), [0]
        yield "floor", [x], whole(math.floor), [0]
        yield "ceil", [x], whole(math.ceil), [0]
        yield "trunc", [x], whole(math.trunc), [0]
        yield "round", [x], whole(lambda x: math.copysign(math.floor(abs(x) + 0.5), x)), [0]
        yield "round_ties_even", [x], whole(round), [0]
        yield "fract", [x], x - whole(math.trunc), [1 if math.isfinite(x) else NAN]
        yield "stop_gradient", [x], x, [0]
        yield "to_degrees", [x], float(x * 180 / mp.pi), [float(180 / mp.pi)]
        yield "to_radians", [x], float(x * mp.pi / 180), [float(mp.pi / 180)]
        if not math.isnan(x):
            low, high = share(-3.0, x), share(x, 2.5)
            yield "clamp", [x, -3.0, 2.5], min(max(x, -3.0), 2.5), [1 - low - high, low, high]
    for a, b in itertools.product([0.0, 2.5, -7.0, 1e200, INF, NAN], [0.0, 2.5, -3.0, -INF]):
        yield "add", [a, b], a + b, [1, 1]
        yield "sub", [a, b], a - b, [1, -1]
        yield "midpoint", [a, b], a / 2 + b / 2, [0.5, 0.5]
        yield "max", [a, b], b if math.isnan(a) else max(a, b), [share(a, b), share(b, a)]
        yield "min", [a, b], b if math.isnan(a) else min(a, b), [share(-a, -b), share(-b, -a)]
        sign = a if math.isnan(a) else (a > 0) - (a < 0)
        yield "copysign", [a, b], math.copysign(a, b), [sign * math.copysign(1, b), 0]
        if b == 0 or not math.isfinite(a):
            yield "rem", [a, b], NAN, [NAN, NAN]
            yield "rem_euclid", [a, b], NAN, [NAN, NAN]
        elif math.isfinite(b):
            truncated = math.fmod(a, b)
            positive = truncated + abs(b) * (truncated < 0)
            yield "rem", [a, b], truncated, [1, -round((a - truncated) / b)]
            yield "rem_euclid", [a, b], positive, [1, -round((a - positive) / b)]
            yield "div_euclid", [a, b], round((a - positive) / b), [0, 0]


def write(name, point, results):
    def spell(numbers):
        return " ".join("*" if x is OPEN else repr(float(x)).removesuffix(".0") for x in numbers)

    if results:
        split = 1 + len(point)
        print(name, spell(point), spell(results[:1]), spell(results[1:split]), spell(results[split:]), sep="|")


def main():
    print("# Written by derivatives.py. function|arguments|value|gradient|Hessian, with * where there is none.")
    for name, (_, edges) in UNARY.items():
        extra = [edge * x for edge in edges if edge for x in NEAR_ONE] + [math.pi / 2] * (name == "tan")
        for x in POINTS + extra:
            write(name, [x], unary(name, x))
    for name, order in {"ln_gamma": 0, "digamma": 1, "polygamma 1": 2, "polygamma 4": 5}.items():
        for x in POINTS + [-3 + 2.0**-20]:
            if x >= 0 or math.isnan(x) or math.isfinite(x) and x % 1 != 0:
                write(name, [x], gamma_family(order, x))
    for name in BINARY:
        for a, b in [*itertools.product(PAIRS, repeat=2), (2.0**100, 2.0**101), (2.0**-50, -0.375), (-800.0, 20.0)]:
            write(name, [a, b], binary(name, a, b))
    for x, base in itertools.product([0.0, 1e-200, 0.375, 1.0, 1e200, INF, -3.0], [0.375, 10.0, 1e200]):
        write("log", [x, base], smooth(lambda x, base: mp.log(x) / mp.log(base), [x, base], [ZERO, {}]))
    for name, point, value, gradient in piecewise_linear():
        write(name, point, [value, *gradient, *[OPEN if math.isnan(value) else 0] * len(point) ** 2])


main()
