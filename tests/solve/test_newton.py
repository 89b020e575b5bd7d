import numpy as np
import pytest

from thetahat.calculus import graph
from thetahat.calculus.derive import partials
from thetahat.calculus.split import Program
from thetahat.engines import BoundProgram
from thetahat.likelihood.jets import jet_outputs
from thetahat.solve.newton import Stop, climb
from thetahat.solve.step import inverse_curvature


@np.errstate(all="ignore")
def _climb(function, start, low=None, high=None):
    variables = [graph.variable(f"t{i}") for i in range(len(start))]
    objective = BoundProgram(
        Program(jet_outputs(partials(function(*variables), variables, 2)), variables, [], 0), [], []
    )
    if np.ndim(start[0]):
        objective = objective.subset(np.zeros(len(start[0]), int))
    return climb(objective, start, low or [-np.inf] * len(start), high or [np.inf] * len(start))


def _rosenbrock(*t):
    return -sum(100 * (t[i + 1] - t[i] ** 2) ** 2 + (1 - t[i]) ** 2 for i in range(len(t) - 1))


@pytest.mark.parametrize("size", [2, 12])
def test_a_curved_ridge_is_followed_to_its_peak(size):
    ascent = _climb(_rosenbrock, [0.3] * size)
    assert ascent.stop == Stop.CONVERGED
    assert ascent.point == pytest.approx([1.0] * size, abs=1e-8)
    inverse = np.reshape(inverse_curvature(ascent.jet, [False] * size), (size, size))
    assert -inverse @ np.reshape(ascent.jet[1 + size :], (size, size)) == pytest.approx(np.eye(size), abs=1e-7)


@pytest.mark.parametrize(
    "function",
    [lambda a, b: -((a * a - 1) ** 2) - b * b, lambda a, b: -((a * a - 1) ** 2) - (b * b - 1) ** 2],
)
def test_a_start_at_a_saddle_or_a_minimum_is_left(function):
    ascent = _climb(function, [0.0, 0.0])
    assert ascent.stop == Stop.CONVERGED
    assert ascent.value == pytest.approx(0, abs=1e-15)


def test_an_edge_is_reached_exactly():
    ascent = _climb(lambda a, b: -((a + 1) ** 2) - (a - b) ** 2, [0.7, 3.0], low=[0.1, -np.inf])
    assert ascent.stop == Stop.CONVERGED
    assert ascent.point[0] == 0.1
    assert ascent.point[1] == pytest.approx(0.1)


def test_an_impossible_point_shrinks_the_step():
    assert _climb(lambda a: np.log(a) - 100 * a, [1.0]).point == pytest.approx([0.01])


@pytest.mark.parametrize(
    ("function", "start", "stop"),
    [
        (lambda a: -np.exp(-a), 0.0, Stop.FLAT),
        (np.log, -1.0, Stop.IMPOSSIBLE),
        (lambda a: -abs(a - 0.123), 1.0, Stop.STALLED),
    ],
)
def test_what_is_not_a_smooth_peak_does_not_converge(function, start, stop):
    assert _climb(function, [start]).stop == stop


def test_a_batch_takes_the_same_steps_as_each_problem_alone():
    starts = np.random.default_rng(0).normal(size=(2, 30)) * 3
    together = _climb(_rosenbrock, list(starts), high=[0.9, np.inf])
    for i, start in enumerate(starts.T.tolist()):
        alone = _climb(_rosenbrock, start, high=[0.9, np.inf])
        assert together.stop[i] == alone.stop == Stop.CONVERGED
        assert together.point[:, i] == pytest.approx(alone.point, abs=1e-12)
