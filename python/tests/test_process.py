"""Threads, signals, fork, exit and memory. Most tests need a process of their own."""

import os
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import pytfx

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np, pytfx
# A process that a shell starts in the background inherits an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
a = np.ones((4, 4))
def works(): assert pytfx.einsum("ij,jk->", a, a) == 64
def resident(): return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
# Each of these would take many minutes.
ring = [np.lib.stride_tricks.sliding_window_view(np.ones(79999), 40000)] * 3
def long_plan(**options): return pytfx.plan(ring, "ij,jk,ki", max_memory=1e8, **options)
grid = [[(i, j, 0), (i, j, 1), ((i + 1) % 12, j, 0), (i, (j + 1) % 12, 1)] for i in range(12) for j in range(12)]
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def run(code, status=0, **env):
    done = subprocess.run([sys.executable, "-c", PRELUDE + textwrap.dedent(code)], capture_output=True, text=True, timeout=300, env=os.environ | env, check=False)
    assert done.returncode == status, done.stderr
    return done


def test_threads_share_plans():
    shared = pytfx.plan([(150, 150)] * 3, "ij,jk,kl")

    def work(seed):
        rng = np.random.default_rng(seed)
        for n in [*rng.integers(1, 40, 50), 400]:
            a = rng.normal(size=(n, n))
            np.testing.assert_allclose(pytfx.einsum("ij,kj", a, a), a @ a.T, atol=1e-9)
        a = rng.normal(size=(150, 150))
        np.testing.assert_allclose(shared(a, a.T, a), a @ a.T @ a, atol=1e-9)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(16)))


def test_set_threads():
    a = np.arange(250_000.0).reshape(500, 500) % 7
    for threads in (1, 3, None):
        pytfx.set_threads(threads)
        np.testing.assert_array_equal(pytfx.einsum("ij,jk", a, a), a @ a)
    with pytest.raises(ValueError, match="hreads"):
        pytfx.set_threads(10**6)


def test_many_short_lived_threads():
    results = []
    for _ in range(300):
        thread = threading.Thread(target=lambda: results.append(pytfx.einsum("i,i", np.ones(3), np.ones(3))))
        thread.start()
        thread.join()
    assert results == [3] * 300


@pytest.mark.parametrize(
    "call",
    [
        "pytfx.einsum('ij,jk,ki', *[ring[0][:20000, :20000]] * 3, optimize=('greedy', 1e7))",
        "pytfx.einsum('ij,jk->ik', wide, wide.T)",
        "long_plan()(*ring)",
        "long_plan(semiring='max-plus').assignment(*ring)",
        "pytfx.plan([*ring, ring[0][0]], 'ij,jk,ki,i->', max_memory=1e8).gradients(*ring, ring[0][0], wanted=[3])",
        "pytfx.plan([wide] * 2, 'ij,kj').scaled(*[wide] * 2)",
        "pytfx.plan([(2,) * 4] * 144, grid, optimize=pytfx.Optimizer(time=1000))",
        "pytfx.Optimizer(time=1000)(grid, [], {label: 2 for term in grid for label in term})",
    ],
)
def test_ctrl_c(call):
    # The signal comes from a Python thread, which can run only if the GIL is released.
    run(f"""
        wide = np.broadcast_to(1.0, (1000, 10**7))
        works()
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {call}
        except KeyboardInterrupt:
            works()
        else:
            sys.exit("it was not interrupted")
    """)


def test_handlers_run_during_a_call_and_cannot_resize_its_arrays():
    run("""
        owned, seen = [np.ones(40000)], []
        def handler(*_):
            works()
            try:
                owned[0].resize(1)
            except ValueError:
                seen.append(1)
            if len(seen) == 2:
                raise TimeoutError
            signal.setitimer(signal.ITIMER_REAL, 0.1)
        plan = pytfx.plan([*ring, owned[0]], "ij,jk,ki,i->", max_memory=1e8)
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            plan(*ring, owned[0])
        except TimeoutError:
            assert len(owned[0]) == 40000
        else:
            sys.exit("it was not interrupted")
    """)


def test_other_signals_keep_their_meaning():
    broken = "works(); r, w = os.pipe(); os.close(r); os.write(w, b'x')"
    assert "BrokenPipeError" in run(broken, 1).stderr
    run("signal.signal(signal.SIGPIPE, signal.SIG_DFL); " + broken, -signal.SIGPIPE)
    run("works(); os.kill(os.getpid(), signal.SIGTERM); time.sleep(60)", -signal.SIGTERM)


def test_fork():
    run("""
        import multiprocessing
        def in_child(f):
            child = multiprocessing.get_context("fork").Process(target=f)
            child.start()
            child.join()
            assert child.exitcode == 0
        def refused():
            global plan
            for call in (works, lambda: plan(a), lambda: pytfx.plan([a], "ii"), lambda: pytfx.einsum("i", [1])):
                try:
                    call()
                except RuntimeError as error:
                    assert "fork" in str(error) and "spawn" in str(error)
                else:
                    sys.exit("it ran")
            del plan
        pytfx.Optimizer(time=1)
        in_child(works)
        plan = pytfx.plan([a], "ii")
        in_child(refused)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.apply(pytfx.einsum, ("ii", a)) == 4
        works()
    """)


def test_exit_while_daemon_threads_compute():
    done = run("""
        def loop():
            while True:
                works()
        for target, args in [(long_plan(), ring), (loop, ())]:
            threading.Thread(target=target, args=args, daemon=True).start()
        time.sleep(0.2)
    """)
    assert done.stderr == ""


@linux
def test_a_long_loop_does_not_leak():
    run("""
        def turn():
            for _ in range(50):
                works()
                pytfx.einsum("ij,jk", a, a, out=out)
            plan = pytfx.plan([a, a], [[0, 1], [1, 0]], runs=1)
            plan(a, a), plan.scaled(a, a), plan.gradients(a, a), pytfx.einsum("ij", small)
            pytfx.Optimizer()(["ij", "jk", "k"], "i", dict(i=2, j=2, k=2))
            pytfx.contract([a] * 12, ["ij"] * 12)
            try:
                pytfx.einsum("ij,j", a, a)
            except ValueError:
                pass
        def measure():
            for _ in range(1000):
                turn()
            gc.collect()
            return resident(), sys.getallocatedblocks(), sys.getrefcount(a), sys.getrefcount(out)
        import gc
        out, small = np.empty((4, 4)), a.astype("i1")
        before, after = measure(), measure()
        assert after[0] < before[0] + 4e6 and after[1] < before[1] + 500 and after[2:] == before[2:], (before, after)
    """)


@linux
def test_memory_goes_back_with_no_forced_collection():
    done = run(
        """
        works()
        before, tall = resident(), np.broadcast_to(1.0, (4000, 2))
        pytfx.contract([tall, tall, ring[0][:4000, :4000]], "ia,ja,ij->", optimize=[(0, 1), (0, 1)])
        pytfx.plan([tall, tall], "ia,ja->ij").scaled(tall, tall)
        # Go's copy of the scaled result waits for a collection. NumPy's, and the intermediate, are given back.
        deadline = time.monotonic() + 60
        while resident() > before + 1.5 * 128e6:
            assert time.monotonic() < deadline
            time.sleep(0.1)
        """,
        GODEBUG="gctrace=1",
    )
    assert "gc 1 " in done.stderr and "forced" not in done.stderr


@linux
def test_a_limit_on_memory_is_met_by_slices_or_an_error():
    run("""
        import resource
        works()
        size = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
        resource.setrlimit(resource.RLIMIT_AS, (size + 700_000_000, resource.RLIM_INFINITY))
        tall = np.ones((12000, 2))
        assert pytfx.contract([tall, tall, ring[0][:12000, :12000]], "ia,ja,ij->", optimize=[(0, 1), (0, 1)]) == 2 * 12000**2
        try:
            pytfx.einsum("ia,ja->ij", tall, tall)
        except MemoryError:
            works()
        else:
            sys.exit("it fitted")
    """, GOMAXPROCS="2", MALLOC_ARENA_MAX="1")


@linux
def test_too_little_address_space_to_load_is_an_error():
    run("""
        import resource
        size = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
        resource.setrlimit(resource.RLIMIT_AS, (size + 500_000_000, resource.RLIM_INFINITY))
        try:
            works()
        except MemoryError as error:
            assert "ulimit -v" in str(error)
        else:
            sys.exit("it fitted")
        resource.setrlimit(resource.RLIMIT_AS, (size + 2_000_000_000, resource.RLIM_INFINITY))
        works()
    """, GOMAXPROCS="2")
