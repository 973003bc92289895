"""Time tfx beside PyTorch on a GPU. See docs/guides/gpu.md.

Both get the same path and the same layout in memory, with the operands already on the
GPU, and wait for it once after each batch of calls. The status is 1 if a target is missed.
"""

import argparse
import importlib
import json
import math
import os
import sys
import time
from pathlib import Path
from statistics import geometric_mean

from compare import Runner, column_major
from stepwise import contract, steps_of
from suites import Case, case, generate

PRODUCTS = "large products"
PRODUCT_TARGET, MEAN_TARGET = 0.95, 1.0  # of PyTorch's speed: on each large product, and over each other suite


def torch_seconds(c: Case, device: str) -> float:
    """Time a case by the rule of tfx bench run."""
    torch = importlib.import_module("torch")
    steps = steps_of(c["format_string"], c["path"])
    operands = [2 * torch.rand(shape, dtype=getattr(torch, c["dtype"]), device=device) - 1 for shape in c["shapes"]]

    def sample(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            contract(torch.einsum, steps, operands).contiguous()
        getattr(torch, device).synchronize()
        return time.perf_counter() - start

    calls = 1
    sample(calls)
    while (first := sample(calls)) < 1e-3:
        calls *= 2
    return min(first, *(sample(calls) for _ in range(max(2, int(0.2 / first))))) / calls


def race(run: Runner, suite: str, cases: list[Case], torch_device: str) -> bool:
    """Print a suite's times, and return whether it met its target."""
    cases = [run.complete(c) for c in cases]
    rows = run.tfx_on([column_major(c) for c in cases], ["bench", "run"], "--device", "cuda")
    print(f"\n{suite + ', ms':36}{'PyTorch':>11}{'tfx':>11}{'speed-up':>11}")
    ratios = []
    for c, row in zip(cases, rows, strict=True):
        try:
            theirs = torch_seconds(c, torch_device)
        except RuntimeError as error:
            print(f"{c['name'][:36]:36}{'':11}{1e3 * row['seconds']:11.4g}  PyTorch refuses it: {str(error)[:60]}")
            continue
        ratios.append(theirs / row["seconds"])
        print(f"{c['name'][:36]:36}{1e3 * theirs:11.4g}{1e3 * row['seconds']:11.4g}{ratios[-1]:11.2f}")
    # PyTorch keeps freed memory, which tfx would lack in the next suite.
    importlib.import_module("torch").cuda.empty_cache()
    mean, worst = (geometric_mean(ratios), min(ratios)) if ratios else (math.nan, math.nan)
    met = worst >= PRODUCT_TARGET if suite == PRODUCTS else mean >= MEAN_TARGET
    print(f"{suite}: mean {mean:.2f}, worst {worst:.2f}: target {'met' if met else 'MISSED'}")
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="cases as for compare.py, in place of the generated pairs and networks")
    parser.add_argument("--tfx", default="./tfx")
    parser.add_argument("--size", type=int, default=4096, help="of the large products")
    parser.add_argument("--torch-device", choices=["cuda", "cpu"], default="cuda", help="cpu is for trying this script with no GPU")
    args = parser.parse_args()

    dtypes = ("float32", "float64", "complex64", "complex128")
    suites = {PRODUCTS: [case(f"{dtype} {args.size}", "ik,kj->ij", dict.fromkeys("ijk", args.size), dtype) for dtype in dtypes]}
    given = {f.stem: [json.loads(line) for line in f.read_text(encoding="utf-8-sig").splitlines() if line.strip()] for f in args.files}
    suites |= given or {name: cases for name, cases in generate().items() if name in ("large pairs", "networks")}
    run = Runner(args.tfx, Path(), len(os.sched_getaffinity(0)))
    met = [race(run, suite, cases, args.torch_device) for suite, cases in suites.items()]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
