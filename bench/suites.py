"""Generate the cases of compare.py. Their operands are row-major."""

import itertools
import math
import random
import string
from typing import Any

Case = dict[str, Any]

LETTERS = [chr(0x100 + k) for k in range(1000)]


def case(name: str, expr: str, sizes: dict[str, int], dtype: str = "float64") -> Case:
    shapes = [[sizes[label] for label in term] for term in expr.split("->")[0].split(",")]
    return {"name": name, "format_string": expr, "shapes": shapes, "dtype": dtype}


def matrices() -> list[Case]:
    square = [
        case(f"{dtype} {n}", "ik,kj->ij", dict.fromkeys("ijk", n), dtype)
        for dtype in ("float32", "float64", "complex64", "complex128")
        for n in (96, 384, 1536)
    ]
    shapes = [(1, 24, 24, 50000), (1, 50000, 24, 24), (1, 1500, 1500, 24), (1, 2500, 1, 2500), (64, 96, 96, 96), (30000, 3, 3, 3)]
    return square + [
        case(f"{dtype} {'x'.join(map(str, s))}", "bik,bkj->bij", dict(zip("bijk", s)), dtype) for dtype in ("float64", "complex128") for s in shapes
    ]


def shuffled(rng: random.Random, name: str, terms: list[list[str]], weights: dict[str, float], largest: float) -> Case:
    """Return a contraction of shuffled axes, whose largest tensor has about that many elements.

    The logarithms of the sizes are in proportion to the weights.
    """
    unit = math.log(largest) / max(sum(weights[label] for label in term) for term in terms)
    a, b, c = ("".join(rng.sample(term, len(term))) for term in terms)
    return case(f"{name} {a},{b}->{c}", f"{a},{b}->{c}", {label: max(2, round(math.exp(unit * w))) for label, w in weights.items()})


def pair(rng: random.Random, name: str, largest: float) -> Case:
    """Return a contraction of any kind: it may have a batch, or sum nothing."""
    labels = iter(string.ascii_lowercase)
    left, right, summed, batch = ([next(labels) for _ in range(rng.randint(least, most))] for least, most in ((1, 3), (0, 3), (0, 3), (0, 1)))
    weights = {label: rng.uniform(0.3, 1) for label in left + right + summed + batch}
    return shuffled(rng, name, [left + summed + batch, right + summed + batch, left + right + batch], weights, largest)


def tensors(rng: random.Random) -> list[Case]:
    """Return contractions like those of coupled-cluster theory, with axes of about one size."""
    cases: list[Case] = []
    for counts in [(2, 1, 1), (3, 1, 1), (4, 1, 1), (3, 3, 1), (1, 1, 2), (2, 1, 2), (2, 2, 2), (3, 2, 1)] * 3:
        labels = iter(string.ascii_lowercase)
        left, right, summed = ([next(labels) for _ in range(n)] for n in counts)
        weights = {label: rng.uniform(0.9, 1) for label in left + right + summed}
        cases.append(shuffled(rng, str(len(cases)), [left + summed, right + summed, left + right], weights, 3e6))
    return cases


def closed(name: str, bonds: list[tuple[Any, Any, int]], dtype: str = "float64") -> Case:
    """Return the network with no open axis that has the given bonds: two tensors and a size."""
    terms: dict[Any, str] = {}
    for label, (a, b, _) in zip(LETTERS, bonds):
        terms[a], terms[b] = terms.get(a, "") + label, terms.get(b, "") + label
    return case(name, ",".join(terms.values()) + "->", {label: bond[2] for label, bond in zip(LETTERS, bonds)}, dtype)


def lattice(shape: tuple[int, ...], sizes: tuple[int, ...], name: str, dtype: str = "float64") -> Case:
    """Return a grid with open boundaries, whose bonds have a size for each direction."""
    bonds = [
        (site, (*site[:axis], site[axis] + 1, *site[axis + 1 :]), size)
        for site in itertools.product(*map(range, shape))
        for axis, size in enumerate(sizes)
        if site[axis] + 1 < shape[axis]
    ]
    return closed(name, bonds, dtype)


def cubic_graph(rng: random.Random, n: int, size: int) -> Case:
    """Return a ring of tensors, each also joined to a random other."""
    order = rng.sample(range(n), n)
    edges = [(i, (i + 1) % n) for i in range(n)] + list(zip(order[::2], order[1::2]))
    return closed(f"cubic graph of {n}, bond {size}", [(a, b, size) for a, b in edges])


def circuit(rng: random.Random, qubits: int, layers: int) -> Case:
    """Return an amplitude of a circuit of gates on random pairs of qubits."""
    last: list[Any] = [("in", q) for q in range(qubits)]
    bonds = []
    for layer in range(layers):
        for k, q in enumerate(rng.sample(range(qubits), qubits)):
            bonds.append((last[q], (layer, k // 2), 2))
            last[q] = (layer, k // 2)
    return closed(f"circuit of {qubits} qubits, depth {layers}", bonds + [(last[q], ("out", q), 2) for q in range(qubits)], "complex64")


def matrix_chain(rng: random.Random, n: int, largest: int) -> Case:
    expr = ",".join(LETTERS[i] + LETTERS[i + 1] for i in range(n)) + "->" + LETTERS[0] + LETTERS[n]
    return case(f"chain of {n} matrices", expr, {label: rng.randint(largest // 8, largest) for label in LETTERS[: n + 1]})


def networks(rng: random.Random) -> list[Case]:
    operator = dict.fromkeys("wxy", 5) | dict.fromkeys("sStT", 2)
    return [
        lattice((60, 2), (48, 2), "overlap of two MPS, bond 48"),
        lattice((30, 2), (160, 3), "overlap of two MPS, bond 160", "complex128"),
        lattice((8, 8), (5, 5), "8x8 lattice"),
        lattice((14, 14), (2, 2), "14x14 lattice"),
        lattice((4, 4, 4), (2, 2, 2), "4x4x4 lattice"),
        lattice((4, 4, 2), (4, 4, 2), "norm of a 4x4 PEPS", "complex128"),
        cubic_graph(rng, 100, 2),
        cubic_graph(rng, 40, 5),
        circuit(rng, 16, 12),
        circuit(rng, 20, 10),
        matrix_chain(rng, 12, 600),
        matrix_chain(rng, 80, 120),
        case("one-site Hamiltonian", "awA,wsSx,bxB,asb->ASB", dict.fromkeys("aAbB", 400) | operator),
        case("two-site Hamiltonian", "awA,wsSx,xtTy,byB,astb->ASTB", dict.fromkeys("aAbB", 200) | operator, "complex128"),
        case("plaquette", "abi,bcj,cdk,dal->ijkl", dict.fromkeys("abcdijkl", 32)),
        case("enlarged corner", "ab,aic,bjd,ijkl->ckdl", dict.fromkeys("abcd", 96) | dict.fromkeys("ijkl", 9)),
        case("four-index transform", "pqrs,pa,qb,rc,sd->abcd", dict.fromkeys("pqrsabcd", 44)),
        case("coupled-cluster ladder", "klcd,ijcd,klab->ijab", dict.fromkeys("ijkl", 12) | dict.fromkeys("abcd", 64)),
        case("Khatri-Rao product", "ijkl,jr,kr,lr->ir", dict.fromkeys("ijkl", 40) | {"r": 24}),
        case("batched matrix chain", "bij,bjk,bkl,blm->bim", dict.fromkeys("ijklm", 24) | {"b": 500}, "float32"),
    ]


def generate() -> dict[str, list[Case]]:
    rng = random.Random(1)
    return {
        "matrices": matrices(),
        "small pairs": [pair(rng, str(k), 10 ** rng.uniform(1.5, 4)) for k in range(24)],
        "large pairs": [pair(rng, str(k), 10 ** rng.uniform(5, 6.5)) for k in range(24)],
        "tensors": tensors(rng),
        "networks": networks(rng),
    }
