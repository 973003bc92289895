"""The optimizer and the back end under other libraries. The tests of cotengra and quimb run where those are installed."""

import pickle

import numpy as np
import opt_einsum
import pytest
import pytfx
from opt_einsum.testing import rand_equation


def network(seed, n=12):
    expr, shapes = rand_equation(n, 3, n_out=2, d_max=4, seed=seed, global_dim=seed % 2 == 1)
    rng = np.random.default_rng(seed)
    return expr, [rng.normal(size=shape) for shape in shapes]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("optimizer", [pytfx.Optimizer(), pytfx.Optimizer(time=0.02, seed=3)])
def test_opt_einsum(seed, optimizer):
    expr, arrays = network(seed)
    want = opt_einsum.contract(expr, *arrays)
    np.testing.assert_allclose(opt_einsum.contract(expr, *arrays, optimize=optimizer), want)
    out = np.empty_like(want)
    opt_einsum.contract(expr, *arrays, optimize=optimizer, backend="pytfx", out=out)
    np.testing.assert_allclose(out, want)


def test_its_paths_are_as_cheap_as_dynamic_programming():
    expr, arrays = network(0)
    ours, theirs = (opt_einsum.contract_path(expr, *arrays, optimize=o)[1].opt_cost for o in (pytfx.Optimizer(minimize="flops"), "dp"))
    assert ours <= theirs


def test_traces_scalars_and_broadcasts():
    operands = ("aab,,...bc,...cd,e->...d", np.arange(12.0).reshape(2, 2, 3), 2.0, np.ones((1, 3, 4)), np.ones((5, 4, 2)), np.ones(3))
    np.testing.assert_allclose(opt_einsum.contract(*operands, optimize=pytfx.Optimizer(), backend="pytfx"), np.einsum(*operands))


@pytest.mark.parametrize("limit", [1, 30, 100, 10_000])
def test_memory_limit(limit):
    expr, arrays = network(2, 7)
    path, info = opt_einsum.contract_path(expr, *arrays, optimize=pytfx.Optimizer(), memory_limit=limit)
    assert max(info.size_list[:-1], default=0) <= limit and (limit < 10_000 or len(path) == 6)
    np.testing.assert_allclose(opt_einsum.contract(expr, *arrays, optimize=path, backend="pytfx"), opt_einsum.contract(expr, *arrays))


def test_a_path_cannot_be_sliced():
    expr, arrays = network(0)
    with pytest.raises(ValueError, match="needs slices"):
        opt_einsum.contract(expr, *arrays, optimize=pytfx.Optimizer(max_size=2))


def test_settings():
    assert pickle.loads(pickle.dumps(pytfx.Optimizer(time=2))) == pytfx.Optimizer(time=2)
    with pytest.raises(ValueError, match="time"):
        pytfx.Optimizer(time=-1)


def test_cotengra():
    cotengra = pytest.importorskip("cotengra")
    inputs, output, shapes, sizes = cotengra.utils.rand_equation(30, 3, n_out=3, n_hyper_in=2, d_max=3, seed=1)
    arrays = [np.random.default_rng(i).normal(size=shape) for i, shape in enumerate(shapes)]
    want = cotengra.array_contract(arrays, inputs, output, optimize="greedy")
    for max_size in (None, 16):
        optimizer = pytfx.Optimizer(time=0.1, max_size=max_size)
        tree = cotengra.array_contract_tree(inputs, output, sizes, optimize=optimizer)
        assert bool(tree.sliced_inds) == bool(max_size) and tree.max_size() <= (max_size or np.inf)
        np.testing.assert_allclose(pytfx.contract(arrays, tree.inputs, tree.output, optimize=tree.get_path(), sliced=tree.sliced_inds), want)
    optimizer = pytfx.Optimizer(max_size=200)
    np.testing.assert_allclose(cotengra.array_contract(arrays, inputs, output, optimize=optimizer, backend="pytfx"), want)
    mantissa, exponent = cotengra.array_contract(arrays, inputs, output, optimize=optimizer, backend="pytfx", strip_exponent=True)
    np.testing.assert_allclose(mantissa * 10**exponent, want)
    tree = optimizer.search(inputs, output, sizes).remove_ind(output[0])
    np.testing.assert_allclose(tree.contract(arrays, backend="pytfx"), want)


def test_quimb():
    qtn = pytest.importorskip("quimb.tensor")
    lattice = qtn.TN2D_rand(5, 5, 3, seed=0)
    want = lattice.contract(all, optimize="greedy")
    for optimizer in (pytfx.Optimizer(), pytfx.Optimizer(time=0.1, max_size=100)):
        assert lattice.contract(all, optimize=optimizer, backend="pytfx") == pytest.approx(want)
    assert lattice.contraction_width(optimize=pytfx.Optimizer(max_size=100)) <= np.log2(100)
    assert pytfx.contract(lattice.arrays, [tensor.inds for tensor in lattice]) == pytest.approx(want)
    circuit = qtn.circ_ansatz_1D_brickwork(10, 4, seed=0)
    assert circuit.amplitude("0" * 10, optimize=pytfx.Optimizer(), backend="pytfx") == pytest.approx(circuit.to_dense(optimize="greedy")[0, 0])
    state = qtn.MPS_rand_state(8, 4, seed=0)
    with qtn.contract_backend("pytfx"), qtn.contract_strategy(pytfx.Optimizer()):
        assert state.H @ state == pytest.approx(1)
