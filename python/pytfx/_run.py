"""Running an expression or a plan on arrays that may need converting."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _library
from ._arrays import Array, DType, convert, plain, unwrap, working


def destination(out: object) -> Array | None:
    if out is None:
        return None
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    return plain(out, "out")


def converted(arrays: Sequence[Array], dtypes: Sequence[DType], result: DType) -> tuple[Array, ...]:
    # One array often stands for many tensors of a network.
    distinct = {(id(array), dtype): array for array, dtype in zip(arrays, dtypes, strict=True)}
    done = {key: convert(array, key[1], result) for key, array in distinct.items()}
    return tuple(done[id(array), dtype] for array, dtype in zip(arrays, dtypes, strict=True))


def run(target: str | int, operands: tuple[Array, ...], dtype: DType, out: Array | None, order: str | None) -> Any:
    """Contract converted operands into out, and return None, or else into a new array of the dtype."""
    own = working(dtype)
    if out is not None and out.dtype == dtype and dtype.itemsize == own.itemsize:
        try:
            _library.core.run(target, operands, out.view(own), None, False)
        except BufferError:
            pass  # Its layout needs the temporary.
        else:
            return None
    result = _library.core.run(target, operands, None, order, False)[0].astype(dtype, copy=False)
    if out is None:
        return unwrap(result)
    if out.shape != result.shape:
        raise ValueError(f"the result has shape {result.shape}, but out has {out.shape}")
    np.copyto(out, result, "unsafe")
    return None
