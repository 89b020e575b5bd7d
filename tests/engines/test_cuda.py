"""The CUDA engine on a GPU where there is one, and otherwise on the stand-in of `cupy_on_cpu`."""

import shutil
import subprocess
import sys

import cupy_on_cpu
import numpy as np
import pytest

import thetahat as th
from thetahat.calculus import graph
from thetahat.calculus.elementary import LibraryOp
from thetahat.engines.cuda import require_gpu
from thetahat.engines.cuda_source import ENTRY, LIBRARY, cuda_source
from thetahat.likelihood.chart import chart_for
from thetahat.likelihood.terms import Term

GEV = {"loc": 10.0, "scale": 2.0, "shape": 0.1}


def _has_gpu():
    try:
        return bool(require_gpu())
    except th.DataError:
        return False


HAS_GPU = _has_gpu()


@pytest.fixture
def cupy(monkeypatch):
    if not HAS_GPU:
        if not shutil.which("g++"):
            pytest.skip("needs a GPU or g++")
        monkeypatch.setitem(sys.modules, "cupy", cupy_on_cpu)
    return require_gpu()


def _assert_same(fit, wanted):
    for name, value in wanted.params.items():
        assert fit.params[name] == pytest.approx(value, rel=1e-9)
    assert fit.loglik == pytest.approx(wanted.loglik, rel=1e-12)


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
def test_without_a_gpu_the_error_says_so():
    with pytest.raises(th.DataError, match=r"needs (CuPy|an NVIDIA GPU)"):
        th.fit([1.0, 2.0], "exponential", engine="cuda")


def test_a_single_fit_agrees_with_numpy(cupy):
    x = th.FAMILIES["gev"].sample(17_000, GEV, 0)
    _assert_same(th.fit(x, "gev", engine="cuda"), th.fit(x, "gev", engine="numpy"))


@pytest.mark.parametrize("family", ["lognormal", "gamma"], ids=["on the device", "partly on the host"])
def test_a_censored_weighted_fit_agrees_with_numpy(cupy, family):
    rng = np.random.default_rng(0)
    data, weights = th.Censored.right(rng.gamma(2.0, size=90), event=rng.random(90) < 0.7), rng.random(90)
    _assert_same(*(th.fit(data, family, weights=weights, engine=engine) for engine in ("cuda", "numpy")))


def test_a_batch_agrees_with_numpy(cupy):
    x = th.FAMILIES["gev"].sample((6, 45), GEV, 1)
    _assert_same(*(th.fit_groups(x, "gev", engine=engine) for engine in ("cuda", "numpy")))


def test_a_device_array_stays_on_the_device(cupy, monkeypatch):
    monkeypatch.setattr("thetahat.data.partitions.survey.EXCERPT_ROWS", 300)
    x, fetched = th.FAMILIES["gev"].sample(9000, GEV, 2), cupy_on_cpu.ndarray.fetched
    _assert_same(th.fit(cupy.asarray(x), "gev"), th.fit(x, "gev"))
    assert cupy_on_cpu.ndarray.fetched - fetched < 500


def test_device_arrays_serve_where_the_gpu_cannot(cupy, monkeypatch):
    monkeypatch.setattr("thetahat.data.partitions.survey.EXCERPT_ROWS", 300)
    rng = np.random.default_rng(3)
    x, failed = rng.gamma(2.0, size=2000), rng.random(2000) < 0.7
    on_device = th.Censored.right(cupy.asarray(x), event=cupy.asarray(failed))
    _assert_same(th.fit(on_device, "gamma"), th.fit(th.Censored.right(x, event=failed), "gamma"))
    for fault, message in ((np.nan, "missing .* index 1500"), (-1.0, "above 0.* index 1500")):
        x[1500] = fault
        with pytest.raises(th.DataError, match=message):
            th.fit(cupy.asarray(x), "gamma")


@pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
@pytest.mark.parametrize("family", ["gev", "weibull", "gamma", "lognormal", "student_t"])
def test_on_a_gpu_millions_of_rows_agree_with_the_cpu_and_repeat_exactly(cupy, family):
    x = th.FAMILIES["gev"].sample(3_000_000, GEV, 4)
    first, again = (th.fit(cupy.asarray(x), family) for _ in range(2))
    _assert_same(first, th.fit(x, family))
    _assert_same(th.fit(x, family, engine="cuda"), first)
    assert again.params == first.params


@pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
def test_on_a_gpu_a_large_batch_agrees_with_the_cpu():
    x = th.FAMILIES["gev"].sample((20_000, 300), GEV, 5)
    found, wanted = (th.fit_groups(x, "gev", engine=engine) for engine in ("cuda", "numba"))
    assert found.loglik == pytest.approx(wanted.loglik, rel=1e-12)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_nvcc_compiles_the_kernel_of_every_family(tmp_path):
    sources = []
    for family in (family for family in th.FAMILIES.values() if not family.multivariate):
        program = chart_for(family, (), (), (), (), False).program(
            (Term("exact", False, True), Term("right", False, False))
        )
        for kernel in program.statistics + program.passes:
            nodes = graph.walk((f for pair in kernel.products for f in pair), lambda f: not f.depends & graph.ROW)
            if not kernel.opaque and all(f.op.name in LIBRARY for f in nodes if isinstance(f.op, LibraryOp)):
                source = cuda_source(kernel).replace(ENTRY, f"kernel{len(sources)}")
                sources.append(source[source.index('extern "C"') :] if sources else source)
    assert len(sources) > 40
    (tmp_path / "kernels.cu").write_text("".join(sources))
    subprocess.run(["nvcc", "--ptx", "kernels.cu"], cwd=tmp_path, check=True)
    assert (tmp_path / "kernels.ptx").read_text().count(".entry") == len(sources)
