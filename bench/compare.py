"""Time tfx beside NumPy, PyTorch and JAX, on generated cases or on case files. See make bench.

Every library gets the same path and the same layout in memory, and returns a new array.
A suite of networks is timed once more, with tfx planning for itself.
"""

import argparse
import importlib
import json
import math
import os
import subprocess
import tempfile
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from stepwise import steps_of
from suites import Case, case, generate

PEERS = {"numpy": "numpy", "torch": "torch", "jax": "torch"}  # and the environment of each


@dataclass
class Runner:
    tfx: str
    peers: Path
    threads: int

    def output(self, command: list[str], text: str = "") -> str:
        # Such variables could hold OpenBLAS to an older instruction set.
        env = {name: text for name, text in os.environ.items() if not name.startswith("OPENBLAS_")}
        env |= {"OMP_NUM_THREADS": str(self.threads), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.run(command, input=text, stdout=subprocess.PIPE, encoding="utf-8", env=env, check=True).stdout

    def tfx_on(self, cases: list[Case], command: list[str], *flags: str) -> list[Any]:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "cases.json")
            file.write_text("".join(json.dumps(c) + "\n" for c in cases), encoding="utf-8")
            return [json.loads(line) for line in self.output([self.tfx, *command, str(file), "--json", *flags]).splitlines()]

    def complete(self, c: Case) -> Case:
        """Return the case with a dtype and a path."""
        c = {"dtype": "float64", "path": [list(range(len(c["shapes"])))] if len(c["shapes"]) < 3 else None} | c
        return c if c["path"] else c | {"path": self.tfx_on([{key: c[key] for key in ("format_string", "shapes")}], ["path"], "--time", "1s")[0]["path"]}

    def own_times(self, cases: list[Case]) -> list[float]:
        rows = self.tfx_on([column_major(c) for c in cases], ["bench", "run"], "--threads", str(self.threads))
        return [row["seconds"] for row in rows]

    def peer_times(self, peer: str, cases: list[Case]) -> list[float]:
        command = [str(self.peers / PEERS[peer] / "bin" / "python"), str(Path(__file__).with_name("einsum_peer.py")), peer]
        return [math.inf if t is None else t for t in json.loads(self.output(command, json.dumps(cases)))]


def column_major(c: Case) -> Case:
    """Return the case that has the same memory in tfx's order."""
    left, output = c["format_string"].split("->")
    return c | {"format_string": ",".join(t[::-1] for t in left.split(",")) + "->" + output[::-1], "shapes": [s[::-1] for s in c["shapes"]]}


def floor(c: Case, flops: float, bandwidth: float) -> float:
    """Return the roofline's seconds: for each step, the greater of its arithmetic and its traffic."""
    shapes, dtype, total = list(c["shapes"]), np.dtype(c["dtype"]), 0.0
    cost = 2 * dtype.itemsize / 8 * (2 if dtype.kind == "c" else 1)  # of a multiply-add, in float64 operations
    for positions, expr in steps_of(c["format_string"], c["path"]):
        left, output = expr.split("->")
        taken = [shapes.pop(i) for i in positions]
        sizes = {label: n for term, shape in zip(left.split(","), taken) for label, n in zip(term, shape) if n != 1}
        shapes.append([sizes.get(label, 1) for label in output])
        moved = dtype.itemsize * sum(map(math.prod, [*taken, shapes[-1]]))
        total += max(cost * math.prod(sizes.values()) / flops, moved / bandwidth)
    return total


def tabulate(suite: str, cases: list[Case], times: list[list[float]], shares: list[float]) -> list[float]:
    """Print each library's times, of which tfx's are last. Return the speed-ups on the cases that some peer ran."""
    rows = list(zip(*times))
    ratios = [min(row[:-1]) / row[-1] for row in rows]
    print(f"\n{suite + ', ms':36}" + "".join(f"{title:>11}" for title in [*PEERS, "tfx", "speed-up", "roofline" if shares else ""]))
    for c, row, ratio, share in zip_longest(cases, rows, ratios, [f"{share:11.0%}" for share in shares]):
        print(f"{c['name'][:36]:36}" + "".join(f"{1e3 * t:11.4g}" for t in row) + f"{ratio:11.2f}{share or ''}", flush=True)
    return [r for r in ratios if r < math.inf]


def summarize(suite: str, ratios: list[float], share: str) -> str:
    return f"| {suite.capitalize()} | {len(ratios)} | {geometric_mean(ratios):.2f} | {min(ratios):.2f} | {share} |"


def plot(speedups: dict[str, list[float]], file: str) -> None:
    matplotlib, pyplot = importlib.import_module("matplotlib"), importlib.import_module("matplotlib.pyplot")
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tfx", "text.parse_math": False})
    figure, axes = pyplot.subplots(figsize=(7, 1 + 0.55 * len(speedups)), layout="constrained")
    for row, values in enumerate(speedups.values()):
        axes.plot(values, row + np.linspace(-0.2, 0.2, len(values)), "o", color="#1f4e79", markersize=4, alpha=0.7)
        axes.plot([geometric_mean(values)] * 2, [row - 0.35, row + 0.35], color="#c55a11")
    axes.axvline(1, color="gray", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(speedups)), list(speedups))
    axes.invert_yaxis()
    axes.set_xlabel("speed-up over the fastest of NumPy, PyTorch and JAX (bars: geometric means)")
    figure.savefig(file, metadata={"Date": None} if file.endswith(".svg") else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="cases as for tfx bench run, with explicit outputs, taken as row-major")
    parser.add_argument("--tfx", default="./tfx")
    parser.add_argument("--peers", type=Path, default=Path(".tools/peers"))
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--suite", help="the name of the only suite to time")
    parser.add_argument("--plot", help="an SVG or PNG file to draw")
    args = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    run = Runner(args.tfx, args.peers, args.threads)

    n, elements = 1024, 1 << 24
    probes = [run.complete(case("product", "ik,kj->ij", dict.fromkeys("ijk", n))), run.complete(case("dot", "i,i->", {"i": elements}))]
    product, dot = map(min, run.own_times(probes), run.peer_times("numpy", probes))
    flops, bandwidth = 2 * n**3 / product, 16 * elements / dot
    print(f"roofline: {flops / 1e9:.0f} GFLOP/s in float64, {bandwidth / 1e9:.0f} GB/s")

    given = {f.stem: [json.loads(line) for line in f.read_text(encoding="utf-8-sig").splitlines() if line.strip()] for f in args.files}
    suites = given or generate()
    if args.suite:
        if args.suite not in suites:
            parser.error(f"no suite {args.suite!r}: there are {', '.join(suites)}")
        suites = {args.suite: suites[args.suite]}
    speedups, summary = {}, ["| Suite | Cases | Geometric mean | Worst case | Share of the roofline |", "|---|---|---|---|---|"]
    for suite, cases in suites.items():
        cases = [run.complete(c) for c in cases]
        theirs, ours = [run.peer_times(peer, cases) for peer in PEERS], run.own_times(cases)
        shares = [floor(c, flops, bandwidth) / t for c, t in zip(cases, ours)]
        speedups[suite] = tabulate(suite, cases, [*theirs, ours], shares)
        summary.append(summarize(suite, speedups[suite], f"{geometric_mean(shares):.0%}"))
        if any(len(c["shapes"]) > 2 for c in cases):
            suite += ", own paths"
            ours = run.own_times([{key: value for key, value in c.items() if key != "path"} for c in cases])
            speedups[suite] = tabulate(suite, cases, [*theirs, ours], [])
            summary.append(summarize(suite, speedups[suite], ""))
    print(f"\nthreads: {args.threads}\n", *summary, sep="\n")
    if args.plot:
        plot(speedups, args.plot)


if __name__ == "__main__":
    main()
