"""The stand-ins for NumPy's scalars and arrays while a formula is recorded.

An *element* is a `Recorded`, or a constant, which is a `np.float64` or a `np.bool_`. Whatever has only constants is
computed by NumPy itself. The other modules fill the two tables here with what each of NumPy's functions records.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .. import _native
from .._native import TaskError as TaskError

UFUNCS: dict[np.ufunc, Callable[..., Any]] = {}
"""Each ufunc as a formula of elements."""
FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {}
"""Each other function, and each ufunc of whole vectors, as a formula of its arguments."""

MAX_LIFTED_SIZE = 4096
"""A larger array of constants is taken to be a table, into which nothing recorded will be written."""

NO_BRANCH = (
    "`if`, `while`, `and`, `or`, `not`, `min` and `max` cannot decide on a recorded value, which stands for every step "
    "of every episode; write np.where(condition, a, b), &, |, ~, np.minimum or np.maximum"
)
NO_NUMBER = (
    "a recorded value is not one number, so it cannot go into float(), int(), a function of `math` or an array of "
    "constants; leave the conversion out, use NumPy's function, or build the array with np.array([...])"
)
NO_INDEX = "a list or an array of constants cannot be indexed by a recorded value; write np.take(table, index, axis=0)"


class Recorded(NDArrayOperatorsMixin):
    """A number or a truth value that is not known until the formula runs."""

    __slots__ = ("is_truth", "native")
    shape: tuple[int, ...] = ()
    ndim = 0
    size = 1

    def __init__(self, native: _native.Value, is_truth: bool) -> None:
        self.native = native
        self.is_truth = is_truth

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return apply_ufunc(ufunc, method, *inputs, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return apply_function(function, *args, **kwargs)

    def __bool__(self) -> NoReturn:
        raise TaskError(NO_BRANCH)

    def __float__(self) -> NoReturn:
        raise TaskError(NO_NUMBER)

    __int__ = __complex__ = __floor__ = __ceil__ = __trunc__ = item = __float__

    def __index__(self) -> NoReturn:
        raise TaskError(f"{NO_INDEX}. Nor can it be a count, as in range()")

    def __round__(self, digits: int = 0) -> Any:
        return apply_function(np.round, self, digits)

    def __deepcopy__(self, _: object) -> "Recorded":
        return self

    def __repr__(self) -> str:
        return "<recorded>"

    def __format__(self, _: str) -> str:
        return repr(self)

    def __getattr__(self, name: str) -> Any:
        """An array's methods, and the ufuncs, which NumPy calls as methods of the elements of a plain object array."""
        if isinstance(getattr(np, name, None), np.ufunc):
            return partial(getattr(np, name), self)
        if name.startswith("_") or name == "dtype":
            raise AttributeError(name)
        return getattr(objects(self).view(RecordedArray), name)


class RecordedArray(np.ndarray[Any, Any]):
    """An array of elements, which are all numbers or all truth values."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return apply_ufunc(ufunc, method, *inputs, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return apply_function(function, *args, **kwargs)

    def __getitem__(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else (index,)
        axes = [axis for axis, part in enumerate(parts) if has_recorded(part)]
        if not axes:
            return super().__getitem__(constant_index(index))
        axis, *further = axes
        if is_truth(parts[axis]):
            raise TaskError("a mask would give an array whose size is not known; write np.where(mask, values, 0)")
        if further or np.ndim(parts[axis]) > 0 < len(parts) - 1 or not all(map(is_slice_or_number, parts)):
            raise TaskError("this mix of recorded indices is not supported; take one axis at a time, as in a[i][j]")
        chosen = apply_function(np.take, self, parts[axis], axis=axis)
        return chosen[parts[:axis] + parts[axis + 1 :]] if len(parts) > 1 else chosen

    def __setitem__(self, index: Any, value: Any) -> None:
        if has_recorded(index):
            value = self.with_entry(index, value)
            index = ...
        converted = objects(cast(value, bool if is_truth(self) else float))
        self.view(np.ndarray)[constant_index(index)] = converted if converted.ndim else converted.item()

    def with_entry(self, index: Any, value: Any) -> Any:
        """This array with a value put at a recorded index, or wherever a recorded mask holds."""
        is_mask = not isinstance(index, tuple) and is_truth(index) and np.shape(index) == self.shape
        if is_mask and np.ndim(value) == 0:
            return apply_function(np.where, index, value, self)
        if not isinstance(index, Recorded) or index.is_truth:
            raise TaskError("this assignment depends on recorded values; write array = np.where(mask, new, array)")
        rows = np.arange(len(self)).reshape(-1, *[1] * (self.ndim - 1))
        return apply_function(np.where, (index == rows) | (index == rows - len(self)), value, self)

    def astype(self, dtype: Any, *_: Any, **__: Any) -> Any:
        return cast(self.copy(), dtype)

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, axis: Any = -1, **_: Any) -> None:  # type: ignore[override]
        self[...] = apply_function(np.sort, self, axis)


def is_slice_or_number(part: Any) -> bool:
    return isinstance(part, slice | int | np.integer | Recorded | RecordedArray)


def constant_index(index: Any) -> Any:
    """An index without arrays of elements, which NumPy would refuse."""
    if isinstance(index, tuple):
        return tuple(map(constant_index, index))
    if isinstance(index, RecordedArray):
        return constants(index) if is_truth(index) else constants(index).astype(int)
    return index


def has_recorded(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype == object and any(isinstance(element, Recorded) for element in value.flat)
    if isinstance(value, list | tuple):
        return any(map(has_recorded, value))
    return isinstance(value, Recorded)


def is_truth(value: Any) -> bool:
    """Whether it is a truth value, or an array of them."""
    if isinstance(value, Recorded):
        return value.is_truth
    if isinstance(value, np.ndarray) and value.dtype != object:
        return bool(value.dtype == bool)
    if isinstance(value, np.ndarray | list | tuple):
        items = value.flat if isinstance(value, np.ndarray) else value
        return len(items) > 0 and all(map(is_truth, items))
    return isinstance(value, bool | np.bool_)


def number(element: Any) -> Any:
    """An element as a number, which for a truth value is 1 or 0."""
    if isinstance(element, Recorded):
        return Recorded(element.native, False) if element.is_truth else element
    if not isinstance(element, int | float | np.integer | np.floating | np.bool_):
        raise TaskError(f"a formula takes real numbers and truth values, but this is {element!r}")
    return np.float64(element)


def objects(value: Any) -> Any:
    """Anything like an array as a plain array of objects. One that is already of objects shares its memory."""
    if isinstance(value, np.ndarray):
        return value.view(np.ndarray).astype(object, copy=False)
    if isinstance(value, list | tuple) and value:
        return np.stack([objects(item) for item in value])
    return np.array(value, dtype=object)


def array_of(value: Any) -> Any:
    """Anything like an array as a `RecordedArray`, or as an element if it has no axes."""
    array = objects(value)
    truth = is_truth(array)
    constant = np.bool_ if truth else np.float64

    def fits(item: Any) -> bool:
        return type(item) is constant or (type(item) is Recorded and item.is_truth == truth)

    if not all(map(fits, array.flat)):
        convert = np.bool_ if truth else number
        array = from_elements([item if fits(item) else convert(item) for item in array.flat], array.shape)
    return array.view(RecordedArray) if array.ndim else array.item()


def from_elements(items: Sequence[Any], shape: tuple[int, ...]) -> Any:
    return np.fromiter(items, object, len(items)).reshape(shape)


def elements(value: Any) -> list[Any]:
    """The elements of anything like an array, in NumPy's usual order."""
    return list(objects(array_of(value)).flat)


def constants(value: Any) -> Any:
    """A value that has nothing recorded, with plain arrays in place of arrays of elements."""
    if isinstance(value, RecordedArray):
        return objects(value).astype(bool if is_truth(value) else float)
    return type(value)(map(constants, value)) if type(value) in (list, tuple) else value


def lifted(result: Any) -> Any:
    """A result of NumPy's, with its arrays of floats made able to take recorded values."""
    if isinstance(result, np.ndarray) and result.dtype.kind == "f" and result.ndim and result.size <= MAX_LIFTED_SIZE:
        return array_of(result)
    return result


def cast(value: Any, dtype: Any) -> Any:
    """What `astype` gives. Whole numbers are held as floats."""
    array = array_of(value)
    kind = np.dtype(dtype).kind
    if kind not in "bifO":
        raise TaskError(f"a recorded value cannot become a {np.dtype(dtype)}; use float, int or bool")
    if kind == "O" or (kind == "b" and is_truth(array)):
        return array
    if kind == "b":
        return array != 0
    numbers = elementwise(number, array) if is_truth(array) else array
    if kind == "f":
        return numbers
    return np.trunc(numbers) if has_recorded(numbers) else constants(numbers).astype(dtype)


def elementwise(formula: Callable[..., Any], *operands: Any) -> Any:
    """A formula of elements over operands that broadcast together."""
    if all(isinstance(operand, Recorded | float | int | np.generic) for operand in operands):
        return formula(*operands)
    together = np.broadcast_arrays(*map(objects, operands))
    results = [formula(*items) for items in zip(*(array.flat for array in together), strict=True)]
    return array_of(from_elements(results, together[0].shape))


def to_native(items: Iterable[Any]) -> list[Any]:
    return [item.native if isinstance(item, Recorded) else float(number(item)) for item in items]


def from_native(value: Any, truth: bool = False) -> Any:
    """The element for a `_native.Value` or a float."""
    if isinstance(value, float):
        return np.bool_(value) if truth else np.float64(value)
    return Recorded(value, truth)


def from_natives(values: Sequence[Any], shape: Sequence[int], truth: bool = False) -> Any:
    """An array of these `_native.Value`s and floats. While nothing is being recorded, it is a plain one."""
    if not _native.is_recording():
        return np.array(values, bool if truth else float).reshape(shape)
    return from_elements([from_native(value, truth) for value in values], tuple(shape)).view(RecordedArray)


def primitive(name: str, *operands: Any, truth: bool = False) -> Any:
    """Records one of the operations that programs consist of."""
    return from_native(_native.apply(name, to_native(operands)), truth)


def unsupported(function: Any) -> TaskError:
    return TaskError(f"`{function.__name__}` cannot be recorded; write it with the functions that docs/numpy.md lists")


def on_elements(ufunc: np.ufunc) -> Callable[..., Any]:
    if ufunc not in UFUNCS:
        raise unsupported(ufunc)

    def formula(*items: Any) -> Any:
        if any(isinstance(item, Recorded) for item in items):
            return UFUNCS[ufunc](*items)
        # The side of a `where` that is not taken may divide by zero.
        with np.errstate(all="ignore"):
            return ufunc(*(item if is_truth(item) else number(item) for item in items))

    return formula


def reduction(ufunc: np.ufunc, array: Any, axis: Any = 0, keepdims: bool = False, initial: Any = None) -> Any:
    """`ufunc.reduce`, which counts truth values as numbers in a sum or a product."""
    source = objects(cast(array, float) if ufunc in (np.add, np.multiply) else array_of(array))
    if ufunc in (np.logical_and, np.logical_or, np.logical_xor):
        source = objects(cast(source, bool))
    axes = tuple(range(source.ndim)) if axis is None else tuple(np.atleast_1d(axis))
    moved = np.moveaxis(source, axes, range(len(axes)))
    kept = moved.shape[len(axes) :]
    start = [] if initial is None else [initial]

    def total(index: tuple[int, ...]) -> Any:
        return reduce(on_elements(ufunc), [*start, *moved[(..., *index)].flat])

    totals = from_elements([total(index) for index in np.ndindex(kept)], kept)
    return array_of(np.expand_dims(totals, axes) if keepdims else totals)


def apply_ufunc(ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
    if not has_recorded([inputs, list(options.values())]):
        result = lifted(getattr(ufunc, method)(*constants(inputs), **options))
    else:
        dtype = options.pop("dtype", None)
        if options.get("where", True) is True:
            options.pop("where", None)
        if method == "reduce" and options.keys() <= {"axis", "keepdims", "initial"}:
            result = reduction(ufunc, *inputs, **options)
        elif method != "__call__" or options:
            raise TaskError(f"this use of `{ufunc.__name__}` cannot be recorded; call it with its operands alone")
        else:
            result = FUNCTIONS[ufunc](*inputs) if ufunc in FUNCTIONS else elementwise(on_elements(ufunc), *inputs)
        result = result if dtype is None else cast(result, dtype)
    return stored(result, out[0] if isinstance(out, tuple) else out)


def stored(result: Any, out: Any) -> Any:
    """Puts a result where `out` says, as `+=` and its like ask. A scalar is replaced instead."""
    if not isinstance(out, np.ndarray):
        return result
    if out.dtype != object and has_recorded(result):
        raise TaskError("an array of constants cannot take recorded values in place; write a = a + b for a += b")
    out[...] = result if out.dtype == object else constants(result)
    return out


def apply_function(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    out = kwargs.pop("out", None)
    if has_recorded([args, list(kwargs.values())]):
        if function not in FUNCTIONS:
            raise unsupported(function)
        return stored(FUNCTIONS[function](*args, **kwargs), out)
    if not any(isinstance(arg, RecordedArray) for arg in args):
        return stored(
            lifted(function(*constants(args), **dict(zip(kwargs, constants([*kwargs.values()]), strict=True)))), out
        )
    return stored(on_constant_arrays(function, *args, **kwargs), out)


def on_constant_arrays(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls a function on copies of arrays of constants, as if it had got those arrays themselves."""
    copies = constants(args)
    result = function(*copies, **dict(zip(kwargs, constants([*kwargs.values()]), strict=True)))
    for original, copy in zip(args, copies, strict=True):
        if not isinstance(original, RecordedArray):
            continue
        if any(isinstance(part, np.ndarray) and np.shares_memory(part, copy) for part in parts_of(result)):
            # A view must stay one, since a recorded value may yet be written through it.
            if function not in FUNCTIONS:
                raise unsupported(function)
            return FUNCTIONS[function](*args, **kwargs)
        if not np.array_equal(copy, constants(original), equal_nan=not is_truth(original)):
            original[...] = copy
    return lifted(result)


def parts_of(result: Any) -> Sequence[Any]:
    return result if isinstance(result, list | tuple) else [result]


def add_methods(names: str) -> None:
    """Makes each of an array's methods call NumPy's function of the same name."""
    for name in names.split():
        function = operator.attrgetter(name)(np)
        setattr(RecordedArray, name, lambda *args, _own=function, **kwargs: apply_function(_own, *args, **kwargs))


add_methods("all any argmax argmin clip cumprod cumsum dot max mean min prod round std sum take trace var")
