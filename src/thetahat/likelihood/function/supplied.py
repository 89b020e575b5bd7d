"""Derivatives that come with the function: the user's own, or JAX's."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.families.family import Params
from thetahat.likelihood.function.call import double_precision
from thetahat.likelihood.function.layout import Layout
from thetahat.likelihood.function.objective import FunctionObjective
from thetahat.likelihood.surface import Point

Derivatives = Callable[[Params], Floats]
"""From the arguments to a derivative in the free entries."""


class Supplied(FunctionObjective):
    def __init__(
        self,
        function: Callable[[Point], float],
        layout: Layout,
        gradient: Derivatives,
        hessian: Derivatives | None,
        source: str,
    ) -> None:
        self._function, self._layout, self._gradient, self._hessian = function, layout, gradient, hessian
        self.derivatives = source
        self._curvature = np.zeros(len(layout.low))

    def value(self, point: Point) -> float:
        return self._function(point)

    def _slopes(self, point: Point) -> Floats:
        return np.asarray(self._gradient(self._layout.arguments(point)) * self._layout.rates(point)[0])

    def __call__(self, point: Point) -> list[float]:
        size, value = len(point), self._function(point)
        if not np.isfinite(value):
            return [value, *[np.nan] * (size + size * size)]
        arguments, (first, second) = self._layout.arguments(point), self._layout.rates(point)
        gradient = self._gradient(arguments)
        if self._hessian:
            hessian = self._hessian(arguments) * np.outer(first, first) + np.diag(gradient * second)
        else:
            if not self._curvature.any():
                self._differenced(np.array(point))
            hessian = self._differenced(np.array(point))
        return [value, *(gradient * first).tolist(), *((hessian + hessian.T) / 2).ravel().tolist()]

    def wrong_curvature(self, point: Point, jet: Any) -> int | None:
        """A coordinate in which the gradient does not change as the Hessian in `jet` says."""
        if not self._hessian:
            return None
        size = len(point)
        given = np.reshape(jet[1 + size :], (size, size))
        self._curvature = np.abs(given.diagonal())
        # One direction in which every coordinate moves costs two gradients, however many there are.
        step = self._steps(np.array(point)) * np.random.default_rng(0).uniform(0.5, 1.0, size)
        above, below = np.minimum(point + step, self._layout.high), np.maximum(point - step, self._layout.low)
        change = self._slopes(above.tolist()) - self._slopes(below.tolist())
        slack = 1e-3 * np.abs(given) @ (above - below) + 1e-11 * (np.abs(jet[1 : 1 + size]) + np.sqrt(self._curvature))
        wrong = np.flatnonzero(np.abs(change - given @ (above - below)) > slack + 1e-12)
        return int(wrong[0]) if len(wrong) else None

    def _steps(self, point: Floats) -> Floats:
        spans = np.maximum(np.abs(point), 1.0)
        return np.asarray(np.clip(1e-4 / np.sqrt(self._curvature), 1e-12 * spans, 1e-5 * spans))

    def _differenced(self, point: Floats) -> Floats:
        """The Hessian from gradients a small share of a standard error apart."""
        steps = np.diag(self._steps(point))
        above, below = np.minimum(point + steps, self._layout.high), np.maximum(point - steps, self._layout.low)
        changes = [self._slopes(a.tolist()) - self._slopes(b.tolist()) for a, b in zip(above, below, strict=True)]
        hessian: Floats = np.array(changes) / (above - below).diagonal()[:, None]
        self._curvature = np.nan_to_num(np.abs(hessian.diagonal()))
        return hessian


def from_user(function: Callable[..., Any], order: int, layout: Layout, start: Params) -> Derivatives:
    """A user's gradient (order 1) or Hessian (2), over the free entries or over all those in `start`."""
    size, name = len(layout.low), ("gradient", "hessian")[order - 1]
    is_free = np.concatenate([np.full(np.size(value), key in layout.shapes) for key, value in start.items()])

    def derivatives(arguments: Params) -> Floats:
        given = function(**arguments)
        if order == 1 and isinstance(given, Mapping):
            if missing := [key for key in layout.shapes if key not in given]:
                raise DataError(f"gradient= returned no entry for {missing[0]}.")
            given = layout.flat(dict(given))
        if order == 1 and isinstance(given, tuple | list):
            given = np.concatenate([np.ravel(part) for part in given])
        numbers = np.asarray(given, float)
        if numbers.size == size**order:
            return numbers.reshape((size,) * order)
        if numbers.size == len(is_free) ** order:
            return np.asarray(numbers.reshape((len(is_free),) * order)[np.ix_(*[is_free] * order)])
        raise DataError(
            f"{name}= must return an array of shape {(size,) * order}, in the order of start=, "
            f"but returned one of shape {numbers.shape}."
        )

    return derivatives


def from_jax(function: Callable[..., Any], layout: Layout) -> tuple[Derivatives, Derivatives]:
    """The gradient and Hessian of a function written in JAX. Raises `TypeError` if JAX cannot follow it."""
    import jax

    cuts = np.cumsum([int(np.prod(shape)) for shape in layout.shapes.values()])[:-1]

    def total(entries: Any) -> Any:
        parts = zip(layout.shapes.items(), jax.numpy.split(entries, cuts), strict=True)
        params = {name: part.reshape(shape) for (name, shape), part in parts}
        return jax.numpy.sum(function(**layout.with_fixed(params)))

    def compiled(derivative: Any) -> Derivatives:
        with double_precision():
            run = jax.jit(derivative).lower(np.array(layout.start, float)).compile()

        def derivatives(arguments: Params) -> Floats:
            with double_precision():
                return np.asarray(run(np.array(layout.flat(arguments), float)))

        return derivatives

    return compiled(jax.grad(total)), compiled(jax.hessian(total))
