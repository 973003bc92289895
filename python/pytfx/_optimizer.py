"""tfx's search, for other libraries' optimize=."""

import importlib
import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from . import _library
from ._arrays import placeholder
from ._labels import Notation

Path = list[tuple[int, ...]]
Terms = Sequence[Collection[Hashable]]

# opt_einsum takes anything but its own class for a path.
if TYPE_CHECKING:
    _Base = object
else:
    try:
        from opt_einsum.paths import PathOptimizer as _Base
    except ImportError:
        _Base = object


def steps(flat: Iterable[int]) -> Path:
    """Return the steps of a path as tfx.h lists them."""
    path: Path = []
    step: list[int] = []
    for position in flat:
        if position >= 0:
            step.append(position)
        else:
            path.append(tuple(step))
            step.clear()
    return path


def positive(name: str, value: float | None) -> float:
    """Return a setting as tfx takes it, with 0 for none."""
    if value is not None and not value > 0:
        raise ValueError(f"{name} must be positive or None, not {value!r}")
    return 0.0 if value is None else float(value)


@dataclass(frozen=True, kw_only=True)
class Optimizer(_Base):
    """tfx's search for a contraction order, for optimize= in opt_einsum, cotengra, quimb and pytfx.

    time is the budget in seconds, spent on all threads. With none, the effort follows the predicted
    cost of the contraction, up to a few seconds, and a seed always gives the same path.

    max_size is the most elements in an intermediate. It is met by slicing.

    minimize is "flops", "size" or "time". A search with a budget minimizes flops by default, or for a
    plan of pytfx's the predicted time.
    """

    time: float | None = None
    max_size: float | None = None
    seed: int = 0
    minimize: Literal["flops", "size", "time"] | None = None

    def __post_init__(self) -> None:
        self._options()

    def _options(self) -> dict[str, Any]:
        seconds, max_size = positive("time", self.time), positive("max_size", self.max_size)
        return {"seconds": seconds, "max_size": max_size, "seed": int(self.seed), "minimize": self.minimize}

    def _find(self, inputs: Terms, output: Collection[Hashable], sizes: Mapping[Any, int]) -> tuple[Path, list[Hashable]]:
        # The order of a set of strings changes from one process to the next, and the path must not.
        rank = {label: n for n, label in enumerate(sizes)}
        *terms, kept = [sorted(set(term), key=rank.__getitem__) for term in (*inputs, output)]
        notation = Notation(terms, kept, None)
        operands = tuple(placeholder([sizes[label] for label in term], np.dtype(float)) for term in terms)
        path, sliced, *_ = _library.core.search(notation.expr, operands, **self._options())
        return steps(path), [notation.label(code) for code in sliced]

    def __call__(self, inputs: Terms, output: Collection[Hashable], size_dict: Mapping[Any, int], memory_limit: int | None = None) -> Path:
        """Return a path, as an opt_einsum.paths.PathOptimizer does.

        A path has no slices. If none is found within memory_limit, the tensors that are left are joined
        in one step, as opt_einsum's own optimizers have it. If none is within max_size, that is an error.
        """
        limit = min(self.max_size or math.inf, math.inf if memory_limit is None or memory_limit < 0 else memory_limit)
        free = replace(self, max_size=None)
        for optimizer in (free, replace(free, minimize="size")):
            path, _ = optimizer._find(inputs, output, size_dict)
            sizes = _intermediates(path, inputs, output, size_dict)
            if max(sizes, default=0) <= limit:
                return path
        if limit == self.max_size:
            raise ValueError(
                f"the smallest path found has an intermediate of {max(sizes)} elements, so max_size={self.max_size} needs slices, "
                "which a path cannot hold; use pytfx.contract, or a tree from search"
            )
        return _truncate(path, [size <= limit for size in sizes], len(inputs))

    def search(self, inputs: Terms, output: Collection[Hashable], size_dict: Mapping[Any, int]) -> Any:
        """Return a cotengra.ContractionTree, with its sliced labels."""
        cotengra = importlib.import_module("cotengra")
        path, sliced = self._find(inputs, output, size_dict)
        tree = cotengra.ContractionTree.from_path(inputs, output, size_dict, path=path)
        for label in sliced:
            tree.remove_ind(label, inplace=True)
        return tree


def _intermediates(path: Path, inputs: Terms, output: Collection[Hashable], sizes: Mapping[Any, int]) -> list[int]:
    """Return the elements in the result of each step but the last."""
    tensors = [set(term) for term in inputs]
    uses = Counter(label for term in (*tensors, set(output)) for label in term)
    elements = []
    for step in path[:-1]:
        joined = Counter(label for position in sorted(step, reverse=True) for label in tensors.pop(position))
        tensors.append({label for label, n in joined.items() if uses[label] > n})
        uses.subtract(joined)
        uses.update(tensors[-1])
        elements.append(math.prod(int(sizes[label]) for label in tensors[-1]))
    return elements


def _truncate(path: Path, fits: list[bool], operands: int) -> Path:
    """Keep the steps that fit and need no other kind, and join all that is left in one more."""
    planned, present, kept = list(range(operands)), list(range(operands)), Path()
    for number, (step, fit) in enumerate(zip(path[:-1], fits, strict=True), operands):
        taken = [planned.pop(position) for position in sorted(step, reverse=True)]
        planned.append(number)
        if fit and all(tensor in present for tensor in taken):
            kept.append(tuple(sorted(map(present.index, taken))))
            present = [tensor for tensor in present if tensor not in taken] + [number]
    return [*kept, tuple(range(len(present)))]
