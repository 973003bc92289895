"""Networks with any labels, written as expressions."""

import string
import sys
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

Term = Iterable[Hashable]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
# Later symbols are the code points from here on, less the surrogates, which UTF-8 lacks.
_FIRST, _SURROGATES = 0x100, range(0xD800, 0xE000)
_SYMBOLS = len(_LETTERS) + sys.maxunicode + 1 - _FIRST - len(_SURROGATES)


def symbol(n: int) -> str:
    """Return the nth label of an expression, in the order of code points."""
    if n < len(_LETTERS):
        return _LETTERS[n]
    if n >= _SYMBOLS:
        raise ValueError(f"a network can have {_SYMBOLS} labels")
    code = _FIRST + n - len(_LETTERS)
    return chr(code if code < _SURROGATES.start else code + len(_SURROGATES))


class Notation:
    """An expression, and the user's label for each of its code points."""

    def __init__(self, inputs: str | Iterable[Term], output: Term | None, shapes: Sequence[Sequence[int]] | None) -> None:
        self._symbols: dict[Hashable, str] | None = None
        self._labels: dict[int, Hashable] = {}
        if isinstance(inputs, str):
            if output is not None:
                raise TypeError(f'an expression has its output after "->", but {inputs!r} was given another')
            self.expr = inputs
            return
        terms = [_ordered(term) for term in inputs]
        if not terms:
            raise ValueError("a network needs at least one tensor")
        if shapes is not None:
            _check(terms, shapes)
        uses = Counter(label for term in terms for label in term)
        # Labels that are letters stay themselves, for messages and printed plans.
        letters = all(isinstance(label, str) and len(label) == 1 and label in _LETTERS for label in uses)
        self._symbols = {label: str(label) if letters else symbol(n) for n, label in enumerate(uses)}
        self._labels = {ord(written): label for label, written in self._symbols.items()}
        kept = [label for label, n in uses.items() if n == 1] if output is None else _ordered(output)
        self.expr = ",".join(map(self._spell, terms)) + "->" + self._spell(kept)

    def _spell(self, term: Term) -> str:
        return "".join(chr(self.code(label)) for label in term)

    def code(self, label: Hashable) -> int:
        """Return tfx's number for a label. In an expression, the axes under an ellipsis are -1 for the last, -2, and so on."""
        if self._symbols is not None:
            if label in self._symbols:
                return ord(self._symbols[label])
        elif isinstance(label, str) and len(label) == 1:
            return ord(label)
        elif isinstance(label, int) and label < 0:
            return label - 1
        raise ValueError(f"label {label!r} is on no tensor")

    def label(self, code: int) -> Hashable:
        """Invert code."""
        if self._symbols is not None:
            return self._labels[code]
        return chr(code) if code >= 0 else code + 1


def _ordered(term: Term) -> tuple[Hashable, ...]:
    if isinstance(term, set | frozenset) and len(term) > 1:
        raise TypeError(f"the labels {term} are a set, which does not say which axis has which")
    return tuple(term)


def _check(terms: Sequence[Sequence[Hashable]], shapes: Sequence[Sequence[int]]) -> None:
    """Report the faults that tfx would, but in the user's labels."""
    if len(terms) != len(shapes):
        raise ValueError(f"there are {len(shapes)} tensors, but labels for {len(terms)}")
    first: dict[Hashable, tuple[int, int]] = {}
    for i, (term, shape) in enumerate(zip(terms, shapes, strict=True)):
        if len(term) != len(shape):
            raise ValueError(f"tensor {i} has shape {tuple(shape)}, but the labels {term}")
        for label, size in zip(term, shape, strict=True):
            if size != 1 and (seen := first.setdefault(label, (size, i)))[0] != size:
                raise ValueError(f"label {label!r} has size {seen[0]} in tensor {seen[1]}, but size {size} in tensor {i}")
