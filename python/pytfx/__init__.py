"""Einsum, tensor networks and their contraction paths, by tfx, on NumPy's arrays."""

# cotengra asks its back end for these too, to scale results and to join slices.
from numpy import abs, array, log10, max, stack  # noqa: F401

from . import _library
from ._einsum import einsum, tensordot, transpose
from ._network import Gradients, Plan, contract, plan
from ._optimizer import Optimizer

__all__ = ["Gradients", "Optimizer", "Plan", "contract", "einsum", "plan", "set_threads", "tensordot", "transpose"]


def set_threads(threads: int | None) -> None:
    """Set how many threads each later call uses, or with None all cores. A plan keeps the number that it was made with."""
    if threads is not None and threads < 1:
        raise ValueError(f"threads must be at least 1 or None, not {threads}")
    _library.core.set_threads(threads or 0)
