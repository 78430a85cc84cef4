"""NumPy's products and linear algebra, as formulas of arrays of elements."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .functions import on_objects, records, where
from .values import FUNCTIONS, TaskError, array_of, cast, has_recorded, is_truth, objects, reduction

PRODUCTS = "convolve diff dot einsum inner kron matmul outer polyval tensordot trace vdot"
"""These only add and multiply elements, which NumPy does as well for objects."""

MAX_EQUATIONS = 32


def of_numbers(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    arrays = [arg for arg in args if isinstance(arg, np.ndarray) or has_recorded(arg)]
    if all(map(is_truth, arrays)):
        raise TaskError(f"`{function.__name__}` of truth values alone is not recorded; write 1.0 * a to count them")
    numbers = [objects(cast(arg, float)) if any(arg is array for array in arrays) else arg for arg in args]
    return on_objects(function, *numbers, **kwargs)


@records(np.cross, getattr(np.linalg, "cross", np.cross))
def cross(first: Any, second: Any) -> Any:
    left = cast(first, float)
    right = cast(second, float)
    if np.shape(left)[-1:] != (3,) or np.shape(right)[-1:] != (3,):
        raise TaskError("`cross` takes vectors of 3 values; in the plane, write a[0] * b[1] - a[1] * b[0]")
    return left[..., [1, 2, 0]] * right[..., [2, 0, 1]] - left[..., [2, 0, 1]] * right[..., [1, 2, 0]]


@records(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    sizes = abs(cast(x, float))
    is_of_matrix = np.size(axis) > 1 or (axis is None and np.ndim(sizes) > 1)
    if ord is None or ord == ("fro" if is_of_matrix else 2):
        return np.sqrt(reduction(np.add, sizes * sizes, axis, keepdims))
    if is_of_matrix or isinstance(ord, str) or ord <= 0:
        raise TaskError("this norm cannot be recorded; a vector's takes a positive `ord`, and a matrix's only 'fro'")
    if ord == np.inf:
        return reduction(np.maximum, sizes, axis, keepdims)
    return reduction(np.add, sizes**ord, axis, keepdims) ** (1 / ord)


def square(matrix: Any) -> Any:
    numbers = cast(matrix, float)
    shape = np.shape(numbers)
    if len(shape) != 2 or shape[0] != shape[1] or shape[0] > MAX_EQUATIONS:
        raise TaskError(f"this takes one square matrix of at most {MAX_EQUATIONS} rows, but its shape is {shape}")
    return numbers


def eliminate(matrix: Any) -> tuple[list[Any], Any]:
    """Gaussian elimination with partial pivoting. It gives the upper triangle's rows, and the sign of their order."""
    rows = list(matrix)
    sign: Any = 1.0
    for pivot in range(len(rows)):
        for other in range(pivot + 1, len(rows)):
            swaps = abs(rows[other][pivot]) > abs(rows[pivot][pivot])
            rows[pivot], rows[other] = where(swaps, rows[other], rows[pivot]), where(swaps, rows[pivot], rows[other])
            sign = where(swaps, -sign, sign)
        divisor = where(rows[pivot][pivot] == 0, 1.0, rows[pivot][pivot])
        for other in range(pivot + 1, len(rows)):
            rows[other] = rows[other] - rows[pivot] * (rows[other][pivot] / divisor)
    return rows, sign


@records(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    matrix = square(a)
    count = len(matrix)
    shape = np.shape(array_of(b))
    if shape[:1] != (count,) or len(shape) > 2:
        raise TaskError(f"the right side of {count} equations must have {count} rows, but its shape is {shape}")
    rows, _ = eliminate(array_of(np.column_stack([objects(matrix), objects(cast(b, float))])))
    unknowns: dict[int, Any] = {}
    for index in reversed(range(count)):
        known = sum(rows[index][later] * unknowns[later] for later in unknowns)
        unknowns[index] = (rows[index][count:] - known) / rows[index][index]
    return array_of(objects([unknowns[index] for index in range(count)]).reshape(shape))


@records(np.linalg.inv)
def inverse(a: Any) -> Any:
    return solve(a, np.eye(len(square(a))))


@records(np.linalg.det)
def determinant(a: Any) -> Any:
    rows, sign = eliminate(square(a))
    return sign * reduction(np.multiply, [row[index] for index, row in enumerate(rows)])


FUNCTIONS.update({getattr(np, name): partial(of_numbers, getattr(np, name)) for name in PRODUCTS.split()})
