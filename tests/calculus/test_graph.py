import mpmath as mp
import numpy as np
import pytest

from thetahat.calculus import graph
from thetahat.calculus.derive import partials
from thetahat.calculus.elementary import FUNCTIONS
from thetahat.calculus.lanes import Formula
from thetahat.calculus.split import Program
from thetahat.engines import BoundProgram, Table

A, B, X = graph.variable("a"), graph.variable("b"), graph.column("x")


@pytest.mark.parametrize("name", [name for name, op in FUNCTIONS.items() if op.evaluate.nin == 1])
def test_each_function_has_three_right_derivatives(name):
    exact = {"abs": abs}.get(name) or getattr(mp, name.replace("arc", "a"))
    formula = Formula([A], list(partials(getattr(np, name)(A), [A], 3).values()))
    wanted = [float(mp.diff(exact, mp.mpf("0.3"), order)) for order in range(4)]
    assert formula(0.3) == pytest.approx(wanted, rel=1e-12, abs=1e-14)
    assert [np.ravel(lane)[0] for lane in formula(np.array([0.3]))] == pytest.approx(wanted, rel=1e-12, abs=1e-14)


def test_mixed_derivatives_of_a_compound_expression():
    def function(lib, a, b):
        return lib.log(a * b**2.5) / (1 + a**b) - lib.sqrt(a) * b**-3 + 2**a

    found = partials(function(np, A, B), [A, B], 3)
    for index, value in zip(found, Formula([A, B], list(found.values()))(0.7, 1.9), strict=True):
        wanted = mp.diff(lambda a, b: function(mp, a, b), (0.7, 1.9), (index.count(0), index.count(1)))
        assert value == pytest.approx(float(wanted), rel=1e-11)


def test_equal_expressions_are_one_node():
    assert np.exp(A * B + 1) is np.exp(1 + B * A)
    assert 1 / (1 / A) is A
    assert np.log(np.exp(A)) is A


@pytest.mark.parametrize(
    "misuse",
    [
        bool,
        len,
        float,
        np.asarray,
        np.sort,
        lambda a: a == 0,
        lambda a: a != 0,
        lambda a: a[0],
        lambda a: max(a, 0),
    ],
)
def test_what_a_graph_cannot_record_ends_the_trace(misuse):
    with pytest.raises(graph.TraceError):
        misuse(A)


def test_an_unused_branch_keeps_its_nan_out_of_the_slope():
    value, slope = partials(np.where(A > 0, np.sqrt(A), A), [A], 1).values()
    with np.errstate(all="ignore"):
        assert Formula([A], [value, slope])(-4.0) == (-4.0, 1.0)


def test_floats_follow_ieee_rules():
    with np.errstate(all="ignore"):
        results = Formula([A], [1 / A, np.log(A), np.exp(1000 + A), np.sqrt(A - 1)])(0.0)
    np.testing.assert_array_equal(results, [np.inf, -np.inf, np.inf, np.nan])


def _program(row):
    return Program(list(partials(graph.total(row), [A, B], 2).values()), [A, B], [], 1)


def test_an_exponential_family_needs_no_pass_after_its_statistics():
    program = _program(A * np.log(X) - B * X + np.log(A * B))
    assert not program.passes
    assert len(program.statistics[0].products) == 2


def test_a_square_is_never_expanded():
    x = 1e9 + np.array([-1.0, 0.0, 2.0])
    bound = BoundProgram(_program(B * (X - A) ** 2), [Table({"x": x}, 3)], [], "numpy")
    assert bound([1e9, 2.0]) == (10.0, -4.0, 5.0, 12.0, -2.0, 0.0)
