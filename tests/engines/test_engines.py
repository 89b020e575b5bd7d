import os
import platform
import re
import subprocess
import sys

import numpy as np
import pytest
import scipy.special

import thetahat as th
from thetahat.calculus import graph
from thetahat.calculus.derive import partials
from thetahat.calculus.special import log_ndtr, shaped_log
from thetahat.calculus.split import Program
from thetahat.engines import BoundProgram, Table, fused, machine_code
from thetahat.engines.blocked import BlockedRunner
from thetahat.engines.choice import runner_for
from thetahat.engines.compiler import compile_module
from thetahat.engines.table import BLOCK

A, B, C, X = graph.variable("a"), graph.variable("b"), graph.constant("c"), graph.column("x")


def _row(x, a, b, c):
    return np.exp(-shaped_log(a * np.log(x * c + 1), b))


def _program(row, weighted=()):
    return Program(list(partials(graph.total(row), [A, B], 2).values()), [A, B], [C], 1, weighted)


WEIGHTED = _program(_row(X, A, B, C), weighted=[0])


def _table(rows, offsets=None):
    rng = np.random.default_rng(0)
    return Table({"x": rng.random(rows), "weight": rng.random(rows)}, rows, offsets)


@pytest.mark.parametrize("engine", ["numpy", "numba"])
@pytest.mark.parametrize("rows", [1, 7, BLOCK + 1, 30 * BLOCK + 5])
def test_a_single_sum_is_the_plain_one(engine, rows):
    table = _table(rows)
    value = BoundProgram(WEIGHTED, [table], [2.0], engine)([0.8, 0.3])[0]
    assert value == pytest.approx(table.columns["weight"] @ _row(table.columns["x"], 0.8, 0.3, 2.0), rel=1e-13)


@pytest.mark.parametrize("engine", ["numpy", "numba"])
@np.errstate(all="ignore")
def test_a_batch_is_its_problems_one_by_one(engine):
    offsets = np.cumsum([0, 3, 0, 2 * BLOCK + 9, 1, 40, 0])
    table = _table(offsets[-1], offsets)
    a, b, c = np.linspace(0.5, 1, 6), np.array([0.3, 0.1, 0.0, 1e-9, -0.01, 2.0]), np.arange(1.0, 7.0)
    bound, chosen = BoundProgram(WEIGHTED, [table], [c], engine), np.array([4, 2, 2])
    together = bound([a, b])
    np.testing.assert_array_equal(bound.subset(chosen)([a[chosen], b[chosen]]), together[:, chosen])
    for i in range(6):
        columns = {name: column[offsets[i] : offsets[i + 1]] for name, column in table.columns.items()}
        alone = BoundProgram(WEIGHTED, [Table(columns, len(columns["x"]))], [float(c[i])], "numpy")
        assert together[:, i] == pytest.approx(alone([float(a[i]), float(b[i])]), rel=1e-11)


def test_the_thread_count_never_changes_a_result(monkeypatch):
    bound, results = BoundProgram(WEIGHTED, [_table(500_000)], [2.0], "numba"), set()
    for threads in "1237":
        monkeypatch.setenv("THETAHAT_THREADS", threads)
        results.add(bound([0.8, 0.3]))
    assert len(results) == 1


def test_a_compiled_loop_calls_scipy():
    table = _table(100)
    value = BoundProgram(_program(log_ndtr(A * X - B)), [table], [0.0], "numba")([3.0, 40.0])[0]
    assert value == pytest.approx(scipy.special.log_ndtr(3 * table.columns["x"] - 40).sum(), rel=1e-13)


@pytest.mark.parametrize("function", [np.exp, np.expm1, np.log, np.log1p, np.sin, np.arcsinh, np.floor])
@np.errstate(all="ignore")
def test_inlined_functions_obey_ieee(function):
    rng = np.random.default_rng(1)
    special = [
        0.0,
        -0.01,
        -1.0,
        1.0,
        np.inf,
        -np.inf,
        np.nan,
        5e-324,
        2e-308,
        1.7e308,
        709.7,
        709.8,
        -745.0,
        -746.0,
    ]
    x = np.concatenate(
        [special, rng.uniform(-1, 2, 9000), rng.uniform(-750, 750, 9000), 10 ** rng.uniform(-320, 308, 9000)]
    )
    program = Program([graph.total(function(A * X))], [A], [], 1)
    found = BoundProgram(program, [Table({"x": x}, len(x), np.arange(len(x) + 1))], [], "numba")([1.0])[0]
    np.testing.assert_allclose(found, function(x), rtol=1e-15, atol=1e-323)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="reads x86 assembly")
def test_the_loop_is_vectorised_and_calls_nothing():
    source, library = fused.loop_source(WEIGHTED.passes[0])
    module = compile_module(source, 2, library)
    assert all(function.name.startswith("llvm.") for function in module.functions if function.is_declaration)
    assert len(re.findall(r"(mul|fmadd\d+)pd", machine_code.target_machine().emit_assembly(module))) > 30


def test_auto_compiles_only_once_that_repays(tmp_path, monkeypatch):
    monkeypatch.setenv("THETAHAT_CACHE", str(tmp_path))
    (kernel,) = _program(np.exp(A * X + B)).passes
    assert isinstance(runner_for(kernel, "auto", 100, 5), BlockedRunner)
    assert isinstance(runner_for(kernel, "auto", 10_000_000, 5), fused.FusedRunner)


def _fit_anew(cache):
    code = (
        "import sys, thetahat as th; fit = th.fit([1.0, 2.0, 4.0], 'weibull', engine='numba');"
        "print(fit.loglik, 'numba' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"THETAHAT_CACHE": str(cache)})
    loglik, compiled = output.split()
    assert float(loglik) == pytest.approx(th.fit([1.0, 2.0, 4.0], "weibull", engine="numpy").loglik, rel=1e-12)
    return compiled == b"True"


def test_the_cache_saves_compiling_and_damage_costs_only_time(tmp_path):
    assert _fit_anew(tmp_path)
    assert not _fit_anew(tmp_path)
    for path in tmp_path.rglob("*.o"):
        stored = path.read_bytes()
        path.write_bytes(stored[:200] + bytes(50) + stored[250:])
    assert _fit_anew(tmp_path)
    assert not _fit_anew(tmp_path)


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    assert _fit_anew(tmp_path / "file")


def _large_fit(seed=0):
    return th.fit(np.random.default_rng(seed).weibull(2.0, 400_000), "weibull", engine="numba")
