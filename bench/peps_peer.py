"""Run BenchmarkPEPS, do the same job in PyTorch with CTMRG unrolled, and compare. It needs Linux.

Usage: peps_peer.py [FOLDER [BOND...]]
The folder keeps the states from one run to the next.

Both start from the same boundary of the same state, with the symmetry C4v and the ket and the bra
apart. They truncate by the same rule, and stop at the same change of the same gauge-fixed elements.
"""

import importlib
import multiprocessing
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

torch = importlib.import_module("torch")
Tensor = Any
CHI = {3: 32, 4: 64}
TOLERANCE, DEGENERACY, FLOOR = 1e-9, 1e-2, 1e-6


def symmetric(a: Tensor) -> Tensor:
    """The axes are the spin, north, east, south and west."""
    a = a + a.permute(0, 3, 2, 1, 4)
    a = a + a.permute(0, 1, 4, 3, 2)
    a = a + a.permute(0, 2, 1, 4, 3)
    return a / a.norm()


def rank(sizes: Tensor, chi: int) -> int:
    values: list[float] = sizes[: chi + 1].tolist() + [0.0]
    kept = min(chi, sum(x >= FLOOR * values[0] for x in values))
    while kept > 1 and values[kept - 1] - values[kept] <= DEGENERACY * values[kept - 1]:
        kept -= 1
    return kept


def absorb(x: Tensor, a: Tensor) -> Tensor:
    """Add a site to what has its north and west bonds, and return what has its east and south."""
    x = torch.einsum("inNjwW,pnesw->iNjWpes", x, a)
    return torch.einsum("iNjWpes,pNESW->ieEjsS", x, a)


def step(a: Tensor, corner: Tensor, edge: Tensor, chi: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the next corner, which is diagonal, the next edge and the isometry."""
    quadrant = absorb(torch.einsum("inNk,kwWj->inNjwW", edge * corner, edge), a)
    size = edge.shape[0] * a.shape[1] ** 2
    matrix = quadrant.reshape(size, size)
    values, vectors = torch.linalg.eigh((matrix + matrix.T) / 2)
    order = values.detach().abs().argsort(descending=True)
    order = order[: rank(values.detach().abs()[order], chi)]
    corner, u = values[order], vectors[:, order].reshape(*edge.shape[:3], -1)
    edge = torch.einsum("ieEjsS,ieEk->jsSk", absorb(torch.einsum("inNk,kwWj->inNjwW", edge, u), a), u)
    edge = edge + edge.permute(3, 1, 2, 0)
    return corner / corner.norm(), edge / edge.norm(), u


def distance(x: Tensor, y: Tensor) -> float:
    x, y = x / x.norm(), y / y.norm()
    return float(min((x - y).norm(), (x + y).norm()))


def change(corner: Tensor, edge: Tensor, next_corner: Tensor, next_edge: Tensor, u: Tensor) -> float:
    if corner.shape != next_corner.shape:
        return np.inf
    left, _, right = torch.linalg.svd(torch.einsum("k,kwWi,kwWj->ij", corner, edge, u) * corner.sign()[:, None])
    gauge = left @ right
    turned = torch.tensordot(gauge, next_edge @ gauge.T, 1)
    weights = corner[:, None, None, None] * corner
    return max(distance(gauge * next_corner @ gauge.T, corner.diag()), distance(turned * weights, edge * weights))


def energy(a: Tensor, corner: Tensor, edge: Tensor) -> Tensor:
    end = corner[:, None, None, None] * edge * corner
    half = torch.einsum("inNjwW,pnesw->iNjWpes", torch.einsum("inNk,kwWj->inNjwW", edge, end), a)
    half = torch.einsum("ipqeEjsS,jsSk->pqieEk", torch.einsum("iNjWpes,qNESW->ipqeEjsS", half, a), edge).reshape(4, -1)
    density = (half @ half.T).reshape(2, 2, 2, 2)
    x, iy, z = torch.tensor([[[0, 1], [1, 0]], [[0, 1], [-1, 0]], [[1, 0], [0, -1]]], dtype=a.dtype) / 2
    return -2 * sum(torch.einsum("pqrs,pq,rs", density, op, op) for op in (x, iy, z)) / torch.einsum("pprr", density)


def job(state: Any, chi: int) -> tuple[float, Any, int]:
    """Return the energy, its gradient and the number of steps."""
    leaf = torch.from_numpy(state).requires_grad_()
    a, bond = symmetric(leaf), state.shape[1]
    favored = 1 / torch.arange(1, bond + 1, dtype=a.dtype)
    corner, edge = torch.ones(1, dtype=a.dtype), (torch.eye(bond) + favored.outer(favored)).reshape(1, bond, bond, 1)
    for steps in range(1, 1000):
        next_corner, next_edge, u = step(a, corner, edge, chi)
        with torch.no_grad():
            if change(corner, edge, next_corner, next_edge, u) <= TOLERANCE:
                break
        corner, edge = next_corner, next_edge
    else:
        raise RuntimeError("CTMRG has not converged")
    value = energy(a, corner, edge)
    return value.item(), torch.autograd.grad(value, leaf)[0].numpy(), steps


def resident(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(field + ":")[1].split()[0]) / 1024


def torch_figures(folder: Path, bond: int) -> dict[str, float]:
    state = np.ascontiguousarray(np.load(folder / f"state{bond}.npy"))
    job(state[:, :2, :2, :2, :2].copy(), 4)  # This loads what PyTorch loads on demand, which is not the job's memory.
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    times: list[float] = []
    figures: dict[str, float] = {}
    while len(times) < 2 or sum(times) < 3:
        start = time.perf_counter()
        value, gradient, steps = job(state, CHI[bond])
        times.append(time.perf_counter() - start)
        figures = figures or {"added-MiB": resident("VmHWM") - before, "process-MiB": resident("VmHWM")}
    error = np.linalg.norm(gradient - np.load(folder / f"gradient{bond}.npy")) / np.linalg.norm(gradient)
    return figures | {"least-ms": 1e3 * min(times), "steps": steps, "energy": value, "error": float(error)}


def tfx_figures(folder: Path, bond: int) -> dict[str, float]:
    command = [str(folder / "bench.test"), "-test.run=^$", f"-test.bench=PEPS/bond={bond}", "-test.benchtime=1x", f"-peps={folder}"]
    if not (folder / f"state{bond}.npy").exists():
        subprocess.run(command, check=True, capture_output=True)
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    figures = {name: float(x) for x, name in re.findall(r"(\S+) (\w+-MiB|least-ms|steps)", text)}
    return figures | {"energy": float(re.findall(r"energy (\S+)", text)[0])}


def race(folder: Path, bonds: list[int]) -> None:
    subprocess.run(["go", "test", "-c", "-o", folder / "bench.test"], cwd=Path(__file__).parent, check=True)
    for bond in bonds:
        ours = tfx_figures(folder, bond)
        # Each has a process of its own, for the peak of its memory.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            theirs = pool.apply(torch_figures, (folder, bond))
        print(f"{f'bond {bond}, chi {CHI[bond]}':18}{'tfx':>10}{'PyTorch':>10}{'ratio':>8}")
        for name in ("least-ms", "added-MiB", "process-MiB", "steps"):
            print(f"{name:18}{ours[name]:10.0f}{theirs[name]:10.0f}{theirs[name] / ours[name]:8.1f}")
        print(f"energy {ours['energy']:.10f}; the energies differ by {abs(ours['energy'] - theirs['energy']):.1e}, the gradients by {theirs['error']:.1e} of their norm")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        race(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve(), [int(bond) for bond in sys.argv[2:]] or list(CHI))
