"""Recorded NumPy agrees with NumPy, on the CPU and on the GPU path."""

import functools
import subprocess

import numpy as np
import pytest
from numpy import array as imported_array

from numpy_tasks import recorded_results

TABLE = np.arange(12.0).reshape(4, 3) ** 2


@functools.cache
def has_gpu():
    return "gpu:0" in subprocess.check_output(["train", "devices"], text=True)


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    if request.param == "gpu" and not has_gpu():
        pytest.skip("there is no GPU adapter")
    return request.param


def plain_results(function, rows):
    def flat(value):
        return np.concatenate([*map(flat, value)]) if isinstance(value, list | tuple) else np.ravel(value) * 1.0

    return np.array([flat(function(row.astype(float))) for row in rows])


def rows_of(count, width, seed=0):
    return np.random.default_rng(seed).uniform(-2, 2, (count, width)).astype(np.float32)


def assigned(x):
    force = np.zeros((2, 3))
    force[0, 1] = x[0]
    force[1] += x[1:4]
    view = np.reshape(force, -1)
    view[2] = x[4] > 0
    force[force < -0.5] = 7
    gravity = imported_array([0, 0, -9.81])
    gravity *= x[5]
    force[np.argmax(x[:2])] = gravity
    return force, gravity


def written_through_a_view(x):
    whole = np.ones(6)
    _, second = np.split(whole, 2)
    second[0] = x[0]
    square = np.eye(2)
    np.fill_diagonal(square, 3)
    return whole, square * x[1]


def square_of(x):
    return x[:9].reshape(3, 3) + np.array([[0, 5, 0], [0, 0, 5], [5, 0, 0]])


FORMULAS = {
    "arithmetic": lambda x: [x[0] + x, 2 - x, x[:3, None] * x[3:5], 1 / (3 + x), -x, abs(x), x**2, (x + 3) ** -3],
    "powers": lambda x: [abs(x) ** 0.7, 2.0**x, (3 + x) ** x[0], x ** np.floor(x[1] + 2), np.sqrt(x + 2), np.cbrt(x)],
    "exponentials": lambda x: [
        np.exp(x),
        np.exp2(x),
        np.log(x + 3),
        np.log2(x + 3),
        np.log10(x + 3),
        np.logaddexp(x, 1),
    ],
    "circles": lambda x: [np.sin(9 * x), np.cos(9 * x), np.tan(x / 2), np.arctan(5 * x), np.arctan2(x, x[::-1] + 0.1)],
    "inverses": lambda x: [np.arcsin(x / 2.1), np.arccos(x / 2.1), np.hypot(x, x[0]), np.deg2rad(x), np.degrees(x)],
    "hyperbolas": lambda x: [
        np.tanh(9 * x),
        np.sinh(x),
        np.cosh(x),
        np.arcsinh(x),
        np.arccosh(x + 3.1),
        np.arctanh(x / 3),
    ],
    "rounding": lambda x: [
        np.floor(x),
        np.ceil(x),
        np.trunc(x),
        np.round(x, 1),
        np.rint(np.floor(4 * x) / 2),
        round(x[0]),
    ],
    "remainders": lambda x: [x % 0.75, x // 0.75, x % -1.5, np.fmod(x, 0.75), np.sign(np.floor(x)), np.copysign(2, x)],
    "comparisons": lambda x: [x < 0, x >= x[0], np.floor(x) == 1, np.floor(x) != 0, ~(x > 1) & (x > 0) | (x < -1)],
    "logic": lambda x: [
        (x > 0) ^ (x > 1),
        np.logical_and(x, x > 0),
        np.any(x > 1.9),
        np.all(x > -1.9),
        (x > 0) * (x < 1),
    ],
    "counting": lambda x: [
        np.sum(x > 0),
        (x > 0).mean(),
        np.count_nonzero(x > 1),
        sum(x > 0),
        np.sum([x[0] > 0, x[1] > 0]),
    ],
    "choices": lambda x: [np.where(x > 0, x, 0), np.clip(x, -1, x[0] + 2), x.clip(0), np.maximum([x[0], 1], x[1])],
    "infinite_bounds": lambda x: [np.clip(x, 0, np.inf), np.minimum(np.where(x > 0, x, np.inf), 3), np.isfinite(x)],
    "selections": lambda x: [
        np.select([x > 1, x > 0], [1, x], -1),
        np.heaviside(np.floor(x), 0.5),
        np.isclose(x, x[0]),
    ],
    "reductions": lambda x: [x.sum(), x.prod(), x.max(), np.min(x), x.mean(), x.var(), np.std(x, ddof=1), x.argmin()],
    "axes": lambda x: [(m := x.reshape(2, 3, 2)).sum(1), m.max((0, 2), keepdims=True), m.mean(-1), np.argmax(m, 1)],
    "scans": lambda x: [np.cumsum(x), x.reshape(3, 4).cumprod(0), np.diff(x), np.sort(x), np.sort(x.reshape(3, 4), 0)],
    "joining": lambda x: [
        np.stack([x, 2 * x], 1),
        np.concatenate([x, [1, x[0]], x > 0]),
        np.append(x[0], x),
        np.hstack([1, x]),
    ],
    "building": lambda x: [
        np.array([[x[0], 1], [True, x[1]]]),
        np.full(2, x[0]),
        np.zeros_like(x),
        np.stack([x[0], x[1]]),
    ],
    "blocks": lambda x: [
        np.block([[x[0], 1], [2, x[1]]]),
        np.block([[np.eye(2), x[:2, None]]]),
        np.vstack([[1, x[0]], x[:2]]),
    ],
    "moving": lambda x: [
        np.roll(x, 2),
        x.reshape(3, 4).T,
        np.flip(x),
        np.tile(x[:2], 2),
        np.diag(x[:3]),
        np.pad(x, 1),
        x[[3, 1]],
    ],
    "casts": lambda x: [
        (x > 0).astype(float),
        x.astype(int),
        np.array([x[0]], np.float32),
        np.asarray(np.floor(x), bool),
    ],
    "products": lambda x: [x @ x, x[:4] @ TABLE, TABLE @ x.reshape(3, 4), np.outer(x[:2], x), np.dot([x[0], 2], x[:2])],
    "contractions": lambda x: [
        np.einsum("ij,kj->ik", x.reshape(4, 3), TABLE),
        np.trace(square_of(x)),
        np.polyval([1, 2, 3], x),
    ],
    "vectors": lambda x: [np.cross(x[:3], x[3:6]), np.cross([0, 0, 1], x.reshape(4, 3)), np.linalg.norm([x[0], x[1]])],
    "norms": lambda x: [np.linalg.norm(x.reshape(4, 3), axis=1), np.linalg.norm(x, 1), np.linalg.norm(x, np.inf)],
    "equations": lambda x: [
        np.linalg.solve(square_of(x), x[9:]),
        np.linalg.inv(square_of(x)),
        np.linalg.det(square_of(x)),
    ],
    "tables": lambda x: [
        np.take(TABLE, np.argmax(x[:4]), axis=0),
        x[np.argmin(x) - 12],
        x.reshape(3, 4)[1:, np.argmax(x[:4])],
    ],
    "curves": lambda x: np.interp(x, [-1, 0, 0.5], [3, x[0], 2]),
    "assignments": assigned,
    "views": written_through_a_view,
}


@pytest.mark.parametrize("name", FORMULAS)
def test_each_function_gives_numpys_result(name):
    rows = rows_of(200, 12)
    expected = plain_results(FORMULAS[name], rows)
    np.testing.assert_allclose(recorded_results(FORMULAS[name], rows), expected, rtol=2e-5, atol=2e-5)


def test_functions_keep_their_digits_near_zero(device):
    def tiny(x):
        return [function(x) for function in (np.tanh, np.sinh, np.expm1, np.log1p, np.arctan, np.arcsin, np.arcsinh)]

    rows = (rows_of(64, 1) * np.logspace(-8, -1, 64)[:, None]).astype(np.float32)
    np.testing.assert_allclose(recorded_results(tiny, rows, device), plain_results(tiny, rows), rtol=2e-6)


def test_whole_numbers_divide_exactly(device):
    def periods(x):
        return [[x % period, x // period, x % period == 0] for period in (3, 7, 41, -47, 1000)]

    rows = np.arange(-3000, 3000, dtype=np.float32)[:, None]
    np.testing.assert_array_equal(recorded_results(periods, rows, device), plain_results(periods, rows))


def test_infinite_constants_reach_the_gpu(device):
    rows = rows_of(8, 12)
    formula = FORMULAS["infinite_bounds"]
    np.testing.assert_array_equal(recorded_results(formula, rows, device), plain_results(formula, rows))


# Each keeps its result within a few units, and has no step that rounding could fall on either side of.
STEPS = [
    lambda a, b: (a + b) / 2,
    lambda a, b: np.tanh(a * b),
    lambda a, b: a / (1 + b**2),
    lambda a, b: np.sin(a) - np.cos(b),
    lambda a, b: np.log1p(abs(a)) - np.exp(-(b**2)),
    lambda a, b: np.where(a > b, a, b * 0.5 + a * 0.5),
    lambda a, b: np.arctan2(a, abs(b) + 0.5),
    lambda a, b: np.clip(a, -1, abs(b)) + np.minimum(a, b) / 2,
    lambda a, b: np.tanh(a @ b.T / 3),
    lambda a, b: np.cross(a, b) / (1 + np.linalg.norm(b, axis=1, keepdims=True)),
    lambda a, b: np.linalg.solve(np.tanh(a) + 4 * np.eye(3)[::-1], b),
    lambda a, b: a - b.mean(axis=0) * np.max(np.tanh(a), axis=1)[:, None],
    lambda a, b: np.stack([a[0], b[:, 1], a[::-1, 2]]),
    lambda a, b: np.concatenate([a[1:], np.roll(b, 1)[:1]]).T,
    lambda a, b: np.array([[a[0, 0], 1, b[2, 1]], [0.5, a[1].sum() / 3, -1], b[1]]),
    lambda a, b: np.sqrt(a**2 + 0.1) * ((a > 0) & ~(b > 9) | (a < -9)) * np.tanh(a),
]


def random_expression(seed, length=8):
    generator = np.random.default_rng(seed)
    recipe = [(STEPS[generator.integers(len(STEPS))], generator.integers(made)) for made in range(2, 2 + length)]

    def expression(x):
        made = list(x.reshape(2, 3, 3))
        for step, other in recipe:
            made.append(step(made[-1], made[other]))
        return made[-1]

    return expression


def test_random_expressions_agree_with_numpy(device):
    for first_seed in range(0, 100 if device == "cpu" else 10, 5):
        expressions = [random_expression(seed) for seed in range(first_seed, first_seed + 5)]

        def together(x, expressions=expressions):
            return [expression(x) for expression in expressions]

        rows = rows_of(32, 18, first_seed)
        np.testing.assert_allclose(recorded_results(together, rows, device), plain_results(together, rows), atol=5e-5)
