"""Run BenchmarkFactor, time the same in NumPy on one thread and on all, and compare.

Usage: linalg_peers.py [OP/DTYPE/N]
The argument selects cases as go test's -bench does, such as svd//128$.
"""

import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SECONDS = 0.4
Matrix = NDArray[Any]
Case = tuple[str, str, int]


def tfx_times(pattern: str) -> dict[Case, float]:
    command = ["go", "test", "-run", "^$", "-bench", "Factor/" + pattern, "-benchtime", f"{SECONDS}s"]
    text = subprocess.run(command, cwd=Path(__file__).parent, check=True, capture_output=True, text=True).stdout
    rows = re.findall(r"Factor/(\w+)/(\w+)/(\d+).*\s(\S+) least-ms", text)
    return {(op, dtype, int(n)): float(ms) for op, dtype, n, ms in rows}


def prepared(op: str, a: Matrix) -> Matrix:
    """Return the matrix that BenchmarkFactor makes of a random one."""
    if op == "eigh":
        return a + a.conj().T
    if op == "cholesky":
        return a @ a.conj().T
    if op == "lstsq":
        return np.concatenate([a, a.T])
    if op == "truncated":
        return np.asarray(np.linalg.qr(a).Q * np.arange(1.0, len(a) + 1) ** -3 @ np.linalg.qr(a.T).Q)
    return a


def polar(a: Matrix) -> tuple[Matrix, Matrix]:
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return u @ vh, vh.conj().T * s @ vh


def numpy_time(op: str, dtype: str, n: int) -> float:
    """Return the least time of a call in ms, over two calls and SECONDS or more."""
    parts = np.random.default_rng(0).uniform(-1, 1, (2, n, n))
    a = parts[0] + 1j * parts[1] if dtype == "complex128" else parts[0]
    a = np.asfortranarray(prepared(op, a))
    calls: dict[str, Callable[[], object]] = {
        "svd": lambda: np.linalg.svd(a, full_matrices=False),
        "qr": lambda: np.linalg.qr(a),
        "eigh": lambda: np.linalg.eigh(a),
        "eig": lambda: np.linalg.eig(a),
        "cholesky": lambda: np.linalg.cholesky(a),
        "logdet": lambda: np.linalg.slogdet(a),
        "lstsq": lambda: np.linalg.lstsq(a, a[:, 0]),
        "polar": lambda: polar(a),
        "truncated": lambda: np.linalg.svd(a, full_matrices=False),
        "flat": lambda: np.linalg.svd(a, full_matrices=False),
    }
    times: list[float] = []
    while len(times) < 2 or sum(times) < SECONDS:
        start = time.perf_counter()
        calls[op]()
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)


def numpy_times(cases: list[Case], threads: int) -> list[float]:
    """OpenBLAS reads its thread count as it loads, so each needs a process of its own."""
    os.environ["OPENBLAS_NUM_THREADS"] = str(threads)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.starmap(numpy_time, cases)


def main(pattern: str = "") -> None:
    ours = tfx_times(pattern)
    serial, parallel = numpy_times(list(ours), 1), numpy_times(list(ours), os.cpu_count() or 1)
    print(f"{'ms':27}{'tfx':>10}{'NumPy, 1':>10}{'NumPy, all':>12}{'speed-up':>10}")
    ratios = []
    for ((op, dtype, n), ms), one, every in zip(ours.items(), serial, parallel, strict=True):
        ratios.append(min(one, every) / ms)
        print(f"{op:10}{dtype:11}{n:6}{ms:10.4g}{one:10.4g}{every:12.4g}{ratios[-1]:10.2f}")
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
