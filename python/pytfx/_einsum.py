"""NumPy's functions, by tfx."""

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _library
from ._arrays import Array, Casting, plain, plain_operands
from ._labels import Notation, symbol
from ._network import Options, evaluate
from ._optimizer import Optimizer


def einsum(
    subscripts: str | ArrayLike,
    /,
    *operands: Any,
    out: Array | None = None,
    dtype: DTypeLike | None = None,
    order: Literal["K", "A", "C", "F"] = "K",
    casting: Casting = "safe",
    optimize: bool | str | Sequence[Any] | Optimizer | None = True,
) -> Any:
    """Evaluate an Einstein sum, as numpy.einsum does, in either of its forms.

    The result is a new array or out, and never a view of an operand. The order of contraction is always
    optimized, and recent plans are reused; optimize may give a path or an Optimizer instead.
    """
    if type(subscripts) is str and dtype is None and order == "K" and casting == "safe" and type(optimize) is bool:
        result = _library.core.attempt(subscripts, operands, out)
        if result is not None:
            return result
    if isinstance(subscripts, bytes):
        subscripts = subscripts.decode("ascii")
    expr, values = (subscripts, operands) if isinstance(subscripts, str) else _from_sublists((subscripts, *operands))
    arrays, options, layout = plain_operands(values), _options(optimize), _layout(order)
    if layout == "A":
        layout = "F" if all(array.flags.f_contiguous for array in arrays) else "C"
    if dtype is None and layout is None and casting == "safe" and not options:
        result = _library.core.attempt(expr, tuple(arrays), out)
        if result is not None:
            return result
    return evaluate(Notation(expr, None, None), arrays, out, dtype, casting, layout, options)


def _layout(order: str | None) -> str | None:
    if order is None or order in ("K", "k"):
        return None
    if order not in ("A", "C", "F", "a", "c", "f"):
        raise ValueError(f"order must be one of 'K', 'A', 'C' and 'F', not {order!r}")
    return order.upper()


def _options(optimize: Any) -> Options:
    """Take NumPy's own strategies, which change nothing but its speed, to mean the default."""
    if optimize is None or isinstance(optimize, bool):
        return {}
    if isinstance(optimize, list | tuple) and optimize and isinstance(optimize[0], str):
        if optimize[0] == "einsum_path":
            return {"optimize": optimize[1:]}
        strategy, max_size = optimize
        return {**_options(strategy), "max_size": max_size}
    return {} if isinstance(optimize, str) and optimize in ("greedy", "optimal") else {"optimize": optimize}


def _from_sublists(args: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    """Return the expression and the operands of the form einsum(a, [0, 1], b, [1, 2], [0, 2])."""
    if len(args) < 2:
        raise ValueError("einsum needs an expression and operands, or operands and their lists of labels")
    count = len(args) // 2
    try:
        return _spell(tuple(map(tuple, args[1::2] + args[2 * count :])), count), args[: 2 * count : 2]
    except TypeError:
        raise TypeError("each operand must be followed by a list of integers and Ellipsis; pytfx.contract takes any labels") from None


@functools.lru_cache(256)
def _spell(lists: tuple[tuple[Any, ...], ...], inputs: int) -> str:
    numbers = sorted({operator.index(label) for term in lists for label in term if label is not ...})
    if numbers and numbers[0] < 0:
        raise ValueError(f"label {numbers[0]} is negative")
    # The symbols are in the same order, as that sets an implicit output. Digits stay themselves, for messages.
    symbols = {number: str(number) if number < 10 else symbol(n) for n, number in enumerate(numbers)}
    words = ["".join("..." if label is ... else symbols[operator.index(label)] for label in term) for term in lists]
    return "->".join([",".join(words[:inputs]), *words[inputs:]])


def tensordot(a: ArrayLike, b: ArrayLike, axes: int | Iterable[int | Iterable[int]] = 2) -> Array:
    """Sum products over pairs of axes, as numpy.tensordot does."""
    left, right = plain(a, "a"), plain(b, "b")
    if isinstance(axes, Iterable):
        of_left, of_right = (tuple(map(operator.index, side if isinstance(side, Iterable) else [side])) for side in axes)
    elif axes >= 0:
        of_left, of_right = tuple(range(-axes, 0)), tuple(range(axes))
    else:
        raise ValueError(f"cannot sum over {axes} axes")
    return np.asarray(einsum(_pair(left.shape, right.shape, of_left, of_right), left, right))


@functools.lru_cache(4096)
def _pair(left: tuple[int, ...], right: tuple[int, ...], of_left: tuple[int, ...], of_right: tuple[int, ...]) -> str:
    of_left = np.lib.array_utils.normalize_axis_tuple(of_left, len(left), "axes")
    of_right = np.lib.array_utils.normalize_axis_tuple(of_right, len(right), "axes")
    # Unlike einsum, it does not broadcast.
    if [left[axis] for axis in of_left] != [right[axis] for axis in of_right]:
        raise ValueError(f"axes {of_left} of shape {left} do not match axes {of_right} of shape {right}")
    partner = dict(zip(of_right, of_left, strict=True))
    # The implicit output is in the order of the symbols.
    return "".join(map(symbol, range(len(left)))) + "," + "".join(symbol(partner.get(axis, len(left) + axis)) for axis in range(len(right)))


def transpose(a: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """Return a view with its axes permuted, as numpy.transpose does. tfx reads any strides, so nothing need be copied."""
    return np.transpose(a, axes)
