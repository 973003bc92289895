"""Time pytfx beside tfx bench run, on the same cases and by the same rule.

Usage: python_speed.py TFX [CASES.jsonl], where TFX is the command. pytfx must be installed.
Both get column-major operands and make a new result. They take turns, and each keeps its best time.
"""

import functools
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytfx
from einsum_peer import seconds

TURNS = 3


def from_go(tfx: str, case: dict[str, Any]) -> float:
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        print(json.dumps(case), file=file, flush=True)
        return float(json.loads(subprocess.check_output([tfx, "bench", "run", file.name, "--json"]))["seconds"])


def python_call(case: dict[str, Any]) -> Callable[[], object]:
    rng, dtype = np.random.default_rng(0), case.get("dtype", "float64")
    unit = 1j if dtype.startswith("complex") else 0
    arrays = [np.array(rng.uniform(-1, 1, s) + unit * rng.uniform(-1, 1, s), dtype, order="F") for s in case["shapes"]]
    if case.get("path"):
        return functools.partial(pytfx.plan(arrays, case["format_string"], optimize=case["path"]), *arrays)
    return functools.partial(pytfx.einsum, case["format_string"], *arrays)


def main(tfx: str, cases: str = str(Path(__file__).with_name("cases.jsonl"))) -> None:
    print(f"{'case':40} {'Go, us':>12} {'Python, us':>12} {'speed kept':>10}")
    kept = []
    for case in map(json.loads, Path(cases).read_text(encoding="utf-8").splitlines()):
        call = python_call(case)
        turns = [(from_go(tfx, case), seconds(call)) for _ in range(TURNS)]
        go, python = map(min, zip(*turns, strict=True))
        print(f"{case['name'][:40]:40} {1e6 * go:12.2f} {1e6 * python:12.2f} {go / python:10.2f}", flush=True)
        if go > 1e-3:
            kept.append(go / python)
    if kept:
        print(f"Over 1 ms, Python keeps {statistics.geometric_mean(kept):.2f} as a geometric mean, and at least {min(kept):.2f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
