"""NumPy's functions that arrange, choose and reduce, as formulas of arrays of elements."""

import operator
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .ufuncs import select
from .values import (
    FUNCTIONS,
    Recorded,
    RecordedArray,
    TaskError,
    array_of,
    cast,
    elementwise,
    from_elements,
    has_recorded,
    is_truth,
    objects,
    reduction,
)

JOINING = "column_stack concatenate dstack hstack stack vstack"
ARRANGING = f"""{JOINING} append array_split atleast_1d atleast_2d broadcast_to delete diag diagonal expand_dims flip
    fliplr flipud insert moveaxis pad ravel repeat reshape roll split squeeze swapaxes tile transpose tril triu"""
"""These only move elements, which NumPy does as well for objects."""

REDUCTIONS: dict[Callable[..., Any], np.ufunc] = {
    np.sum: np.add,
    np.prod: np.multiply,
    np.max: np.maximum,
    np.amax: np.maximum,
    np.min: np.minimum,
    np.amin: np.minimum,
    np.any: np.logical_or,
    np.all: np.logical_and,
}


def records(*functions: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes a formula what these functions of NumPy's record."""

    def register(formula: Callable[..., Any]) -> Callable[..., Any]:
        FUNCTIONS.update(dict.fromkeys(functions, formula))
        return formula

    return register


def as_objects(value: Any) -> Any:
    """An argument in which NumPy finds nothing to hand back to this package."""
    if isinstance(value, list | tuple):
        return type(value)(objects(item) if has_recorded(item) else as_objects(item) for item in value)
    return objects(value) if isinstance(value, Recorded | RecordedArray) else value


def on_objects(function: Callable[..., Any], *args: Any, dtype: Any = None, **kwargs: Any) -> Any:
    """Calls NumPy's own function on arrays of objects. The first argument of one that joins is a list of arrays."""
    joined = [as_objects(args[0])] if function.__name__ in JOINING.split() else []
    others = as_objects(args[len(joined) :])
    result = function(*joined, *others, **dict(zip(kwargs, as_objects([*kwargs.values()]), strict=True)))
    if isinstance(result, list | tuple):
        return type(result)(map(array_of, result))
    return array_of(result) if dtype is None else cast(result, dtype)


@records(np.array, np.copy)
def array(value: Any, dtype: Any = None, *, copy: Any = None, order: Any = None, ndmin: int = 0) -> Any:
    made = objects(value).copy()
    return cast(made.reshape((1,) * (ndmin - made.ndim) + made.shape), dtype or object)


@records(np.asarray, np.asanyarray, np.ascontiguousarray)
def asarray(value: Any, dtype: Any = None) -> Any:
    return cast(value, dtype or object)


@records(np.shape)
def shape(value: Any) -> tuple[int, ...]:
    return tuple(objects(value).shape)


@records(np.ndim)
def ndim(value: Any) -> int:
    return len(shape(value))


@records(np.size)
def size(value: Any, axis: int | None = None) -> int:
    return int(np.size(objects(value), axis))


@records(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return array(np.broadcast_to(objects(fill_value), shape), dtype)


@records(np.full_like)
def full_like(value: Any, fill_value: Any, dtype: Any = None) -> Any:
    return full(shape(value), fill_value, dtype or (bool if is_truth(value) else float))


@records(np.where)
def where(condition: Any, *sides: Any) -> Any:
    if len(sides) != 2:
        raise TaskError("the places where a recorded value holds are not known; write np.where(condition, a, b)")
    return elementwise(select, condition, *(array_of(side) for side in sides))


@records(np.select)
def select_first(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = where(condition, choice, default)
    return default


@records(np.clip)
def clip(value: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    result = array_of(value)
    for limit, bound in [(np.maximum, a_min), (np.maximum, min), (np.minimum, a_max), (np.minimum, max)]:
        result = result if bound is None else limit(result, array_of(bound))
    return result


@records(np.take)
def take(table: Any, indices: Any, axis: int | None = None) -> Any:
    """An index that is out of range gives what is not a number, and so ends the episode as one that blew up."""
    if not has_recorded(indices):
        return array_of(np.take(objects(table), np.asarray(objects(indices), int), axis))
    rows = objects(table).ravel() if axis is None else np.moveaxis(objects(table), axis, 0)

    def row_at(index: Any) -> Any:
        from_start = select(index < 0, index + len(rows), index)
        chosen: Any = False if is_truth(rows) else np.nan
        for position, row in enumerate(rows):
            chosen = where(from_start == position, row, chosen)
        return objects(chosen)

    wanted = objects(indices)
    taken = np.stack([row_at(index) for index in wanted.flat]).reshape(wanted.shape + rows.shape[1:])
    first = 0 if axis is None else axis % ndim(table)
    return array_of(np.moveaxis(taken, range(wanted.ndim), range(first, first + wanted.ndim)))


def reduce_with(ufunc: np.ufunc, value: Any, axis: Any = None, *, dtype: Any = None, **options: Any) -> Any:
    result = reduction(ufunc, value, axis, **options)
    return result if dtype is None else cast(result, dtype)


@records(np.mean)
def mean(value: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    total = reduction(np.add, value, axis, keepdims)
    return total / (size(value) // size(total))


@records(np.var)
def variance(value: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    squares = reduction(np.add, (cast(value, float) - mean(value, axis, keepdims=True)) ** 2, axis, keepdims)
    return squares / (size(value) // size(squares) - ddof)


@records(np.count_nonzero)
def count_nonzero(value: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return reduction(np.add, cast(value, bool), axis, keepdims)


def along(formula: Callable[[list[Any]], list[Any]], value: Any, axis: int | None) -> Any:
    """Replaces each line of elements along an axis, or all of them as one line, by what a formula makes of it."""
    source = objects(array_of(value))
    lines = source.ravel() if axis is None else np.moveaxis(source, axis, -1)
    results = [item for index in np.ndindex(lines.shape[:-1]) for item in formula(list(lines[index]))]
    return array_of(np.moveaxis(from_elements(results, (*lines.shape[:-1], -1)), -1, axis or 0))


def cumulative(combine: Callable[[Any, Any], Any], value: Any, axis: int | None = None) -> Any:
    return along(lambda line: list(accumulate(line, combine)), cast(value, float), axis)


def position_of_best(is_better: Callable[[Any, Any], Any], value: Any, axis: int | None = None) -> Any:
    def first_best(line: list[Any]) -> list[Any]:
        best = line[0]
        found = np.float64(0)
        for position, item in enumerate(line[1:], 1):
            wins = is_better(item, best)
            best = select(wins, item, best)
            found = select(wins, position, found)
        return [found]

    return array_of(objects(along(first_best, value, axis)).squeeze(axis or 0))


@records(np.sort)
def sort(value: Any, axis: int | None = -1) -> Any:
    def by_insertion(line: list[Any]) -> list[Any]:
        for end in range(1, len(line)):
            for later in range(end, 0, -1):
                pair = line[later - 1 : later + 1]
                line[later - 1 : later + 1] = np.minimum(*pair), np.maximum(*pair)
        return line

    return along(by_insertion, value, axis)


@records(np.round, np.around)
def rounded(value: Any, decimals: int = 0) -> Any:
    return np.rint(array_of(value) * 10.0**decimals) / 10.0**decimals


@records(np.isclose)
def isclose(first: Any, second: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return abs(cast(first, float) - cast(second, float)) <= atol + rtol * abs(cast(second, float))


@records(np.interp)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    points = cast(x, float)
    knots = list(zip(cast(xp, float), cast(fp, float), strict=True))
    result = knots[0][1] if left is None else left
    for (start, at_start), (end, at_end) in pairwise(knots):
        result = where(points >= start, at_start + (points - start) / (end - start) * (at_end - at_start), result)
    last, at_last = knots[-1]
    return where(points > last, at_last if right is None else right, where(points == last, at_last, result))


@records(np.block)
def block(arrays: Any) -> Any:
    def nested(value: Any) -> Any:
        return [nested(item) for item in value] if isinstance(value, list) else objects(value)

    return array_of(np.block(nested(arrays)))


FUNCTIONS.update({getattr(np, name): partial(on_objects, getattr(np, name)) for name in ARRANGING.split()})
FUNCTIONS.update({function: partial(reduce_with, ufunc) for function, ufunc in REDUCTIONS.items()})
FUNCTIONS.update(
    {
        np.zeros_like: lambda value, dtype=None: full_like(value, 0, dtype),
        np.empty_like: lambda value, dtype=None: full_like(value, 0, dtype),
        np.ones_like: lambda value, dtype=None: full_like(value, 1, dtype),
        np.std: lambda *args, **options: np.sqrt(variance(*args, **options)),
        np.cumsum: partial(cumulative, operator.add),
        np.cumprod: partial(cumulative, operator.mul),
        np.argmax: partial(position_of_best, operator.gt),
        np.argmin: partial(position_of_best, operator.lt),
        np.allclose: lambda *args, **options: reduction(np.logical_and, isclose(*args, **options), None),
    }
)
