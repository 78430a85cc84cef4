"""NumPy's ufuncs as formulas of elements. The series keep float32's accuracy near zero, where exp and log lose it."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from .values import UFUNCS, Recorded, TaskError, is_truth, number, primitive

MAX_UNROLLED_POWER = 1024


def truth(element: Any) -> Any:
    return element if is_truth(element) else element != 0


def select(condition: Any, yes: Any, no: Any) -> Any:
    return primitive("select", truth(condition), yes, no, truth=is_truth(yes) and is_truth(no))


def less(first: Any, second: Any) -> Any:
    return primitive("less", first, second, truth=True)


def logical_not(element: Any) -> Any:
    return primitive("subtract", 1, truth(element), truth=True)


def keeping_truth(name: str) -> Callable[..., Any]:
    """A primitive whose result is a truth value if all its operands are."""
    return lambda *items: primitive(name, *items, truth=all(map(is_truth, items)))


def of_numbers(name: str) -> Callable[..., Any]:
    """A primitive that NumPy and Python do not agree on for truth values."""

    def formula(*items: Any) -> Any:
        if all(map(is_truth, items)):
            raise TaskError("truth values cannot be added, subtracted or negated; write | or ~, or 1.0 * a to count")
        return primitive(name, *items)

    return formula


def of_truths(logical: Callable[..., Any]) -> Callable[..., Any]:
    """A bitwise operator, which is recorded for truth values only."""

    def formula(*items: Any) -> Any:
        if not all(map(is_truth, items)):
            raise TaskError(
                "&, |, ^ and ~ take truth values; put comparisons in brackets, as in (a < b) & (c < d), and start a "
                "flag of the state as False"
            )
        return logical(*items)

    return formula


def polynomial(variable: Any, coefficients: Iterable[float]) -> Any:
    """The coefficients are of rising powers."""
    total: Any = 0.0
    for coefficient in reversed(list(coefficients)):
        total = total * variable + coefficient
    return total


def with_sign_of(size: Any, sign: Any) -> Any:
    return select(sign < 0, -size, size)


def expm1(x: Any) -> Any:
    series = x * polynomial(x, (1 / math.factorial(power + 1) for power in range(8)))
    return select(abs(x) < 0.5, series, np.exp(x) - 1)


def log1p(x: Any) -> Any:
    ratio = x / (x + 2)
    series = ratio * polynomial(ratio * ratio, (2 / (2 * power + 1) for power in range(7)))
    return select(abs(x) < 0.5, series, np.log(x + 1))


def tanh(x: Any) -> Any:
    shortfall = expm1(abs(x) * -2)
    return with_sign_of(-shortfall / (shortfall + 2), x)


def sinh(x: Any) -> Any:
    return with_sign_of((expm1(abs(x)) - expm1(-abs(x))) / 2, x)


def arcsinh(x: Any) -> Any:
    return with_sign_of(log1p(abs(x) + x * x / (1 + np.sqrt(1 + x * x))), x)


def arctan2(y: Any, x: Any) -> Any:
    shorter = np.minimum(abs(x), abs(y))
    longer = np.maximum(abs(x), abs(y))
    # Past 22.5 degrees, the angle is measured from the diagonal.
    is_steep = shorter > longer * math.tan(math.pi / 8)
    slope = select(is_steep, shorter - longer, shorter) / np.maximum(select(is_steep, shorter + longer, longer), 1e-37)
    series = slope * polynomial(-slope * slope, (1 / (2 * power + 1) for power in range(8)))
    in_octant = series + select(is_steep, math.pi / 4, 0.0)
    in_quadrant = select(abs(y) > abs(x), math.pi / 2 - in_octant, in_octant)
    return with_sign_of(select(x < 0, math.pi - in_quadrant, in_quadrant), y)


def other_leg(x: Any) -> Any:
    """The other leg of a right triangle whose hypotenuse is 1. Past 1 it is not a number."""
    return np.sqrt((1 - x) * (1 + x))


def in_unit_range(x: Any, result: Any) -> Any:
    return select(abs(x) > 1, np.nan, result)


def whole_power(base: Any, exponent: int) -> Any:
    if exponent <= 1:
        return base if exponent else np.float64(1)
    half = whole_power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def power(base: Any, exponent: Any) -> Any:
    if not isinstance(exponent, Recorded):
        if exponent % 1 == 0 and abs(exponent) <= MAX_UNROLLED_POWER:
            product = whole_power(base, abs(int(exponent)))
            return product if exponent >= 0 else 1 / product
        if exponent == 0.5:
            return np.sqrt(base)
    of_zero = select(exponent > 0, 0.0, select(exponent < 0, np.inf, 1.0))
    size = select(base == 0, of_zero, np.exp(exponent * primitive("log", abs(base))))
    parity = exponent % 2
    return select(base < 0, select(parity == 0, size, select(parity == 1, -size, np.nan)), size)


def divide_whole(dividend: Any, divisor: Any) -> tuple[Any, Any]:
    """`divmod`. The remainder mends a quotient that rounding has left on the wrong side of a whole number."""
    quotient = np.floor(dividend / divisor)
    remainder = dividend - quotient * divisor
    towards_divisor = with_sign_of(remainder, divisor)
    correction = number(towards_divisor >= abs(divisor)) - number(towards_divisor < 0)
    return quotient + correction, remainder - correction * divisor


def rint(x: Any) -> Any:
    below = np.floor(x)
    is_odd = below > np.floor(below / 2) * 2
    return below + ((x - below > 0.5) | ((x - below == 0.5) & is_odd))


def logaddexp(first: Any, second: Any) -> Any:
    return np.maximum(first, second) + log1p(np.exp(-abs(first - second)))


OF_NUMBERS: dict[np.ufunc, Callable[..., Any]] = {
    np.positive: lambda x: x,
    np.conjugate: lambda x: x,
    np.fabs: abs,
    np.sign: lambda x: number(x > 0) - number(x < 0),
    np.copysign: lambda size, sign: with_sign_of(abs(size), sign),
    np.heaviside: lambda x, at_zero: select(x == 0, at_zero, number(x > 0)),
    np.square: lambda x: x * x,
    np.reciprocal: lambda x: 1 / x,
    np.cbrt: lambda x: with_sign_of(abs(x) ** (1 / 3), x),
    np.hypot: lambda x, y: np.sqrt(x * x + y * y),
    np.power: power,
    np.float_power: power,
    np.exp2: lambda x: np.exp(x * math.log(2)),
    np.expm1: expm1,
    np.log2: lambda x: np.log(x) / math.log(2),
    np.log10: lambda x: np.log(x) / math.log(10),
    np.log1p: log1p,
    np.logaddexp: logaddexp,
    np.tan: lambda x: np.sin(x) / np.cos(x),
    np.arcsin: lambda x: in_unit_range(x, arctan2(x, other_leg(x))),
    np.arccos: lambda x: in_unit_range(x, arctan2(other_leg(x), x)),
    np.arctan: lambda x: arctan2(x, 1.0),
    np.arctan2: arctan2,
    np.sinh: sinh,
    np.cosh: lambda x: (np.exp(x) + np.exp(-x)) / 2,
    np.tanh: tanh,
    np.arcsinh: arcsinh,
    np.arccosh: lambda x: log1p(x - 1 + np.sqrt(x - 1) * np.sqrt(x + 1)),
    np.arctanh: lambda x: (log1p(x) - log1p(-x)) / 2,
    np.deg2rad: lambda x: x * (math.pi / 180),
    np.radians: lambda x: x * (math.pi / 180),
    np.rad2deg: lambda x: x * (180 / math.pi),
    np.degrees: lambda x: x * (180 / math.pi),
    np.ceil: lambda x: -np.floor(-x),
    np.trunc: lambda x: with_sign_of(np.floor(abs(x)), x),
    np.rint: rint,
    np.floor_divide: lambda dividend, divisor: divide_whole(dividend, divisor)[0],
    np.remainder: lambda dividend, divisor: divide_whole(dividend, divisor)[1],
    np.fmod: lambda dividend, divisor: with_sign_of(abs(dividend) % abs(divisor), dividend),
}
"""The ufuncs that take a truth value as the number 1 or 0."""


def on_numbers(formula: Callable[..., Any], *items: Any) -> Any:
    return formula(*map(number, items))


def is_infinite(x: Any) -> Any:
    return ~np.isfinite(x) & (abs(x) > 1)


UFUNCS.update({ufunc: partial(on_numbers, formula) for ufunc, formula in OF_NUMBERS.items()})
UFUNCS.update({own: partial(primitive, own.__name__) for own in (np.sqrt, np.exp, np.log, np.floor, np.sin, np.cos)})
UFUNCS.update({own: keeping_truth(own.__name__) for own in (np.multiply, np.minimum, np.maximum, np.absolute)})
UFUNCS.update({own: of_numbers(own.__name__) for own in (np.add, np.subtract, np.negative)})
UFUNCS.update(
    {
        np.divide: partial(primitive, "divide"),
        np.isfinite: partial(primitive, "isfinite", truth=True),
        np.isinf: is_infinite,
        np.isnan: lambda x: ~np.isfinite(x) & ~is_infinite(x),
        np.less: less,
        np.greater: lambda first, second: less(second, first),
        np.less_equal: lambda first, second: logical_not(less(second, first)),
        np.greater_equal: lambda first, second: logical_not(less(first, second)),
        np.not_equal: lambda first, second: less(first, second) | less(second, first),
        np.equal: lambda first, second: logical_not(first != second),
        np.logical_not: logical_not,
        np.logical_and: lambda first, second: truth(first) * truth(second),
        np.logical_or: lambda first, second: np.maximum(truth(first), truth(second)),
        np.logical_xor: lambda first, second: truth(first) != truth(second),
        np.invert: of_truths(logical_not),
        np.bitwise_and: of_truths(np.logical_and),
        np.bitwise_or: of_truths(np.logical_or),
        np.bitwise_xor: of_truths(np.logical_xor),
    }
)
