"""The 1/n bias at each of many estimates.

One bias costs a quadrature. Location and scale are taken out exactly, and over what is left the bias
and the covariance are interpolated from a fixed lattice, whose points are worked out when first needed.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from thetahat.engines.table import Floats
from thetahat.errors import Error
from thetahat.families.domains import Parameter, Units
from thetahat.families.family import Family, Params
from thetahat.inference.links import linked, unlinked
from thetahat.likelihood.units import Standard
from thetahat.theory.arguments import Target
from thetahat.theory.experiment import Experiment
from thetahat.theory.observation import Observation

# Cubic interpolation with these steps, on a log or logit and an asinh scale, keeps about four digits.
_LINKED_STEP, _REAL_STEP = 0.2, 0.025
_STENCIL = (-1, 0, 1, 2)
# About how many points of the lattice the estimates use along one axis.
_POINTS_IN_USE = 20

_TO_SCALE: dict[Units, Any] = {
    Units.SCALE: np.positive,
    Units.RATE: np.reciprocal,
    Units.SQUARE: np.sqrt,
    Units.LOG_SCALE: np.exp,
}


def _is_real(parameter: Parameter) -> bool:
    return math.isinf(parameter.domain.low) and math.isinf(parameter.domain.high)


def _position(parameter: Parameter, value: Floats) -> Any:
    if _is_real(parameter):
        return np.arcsinh(value) / _REAL_STEP
    return linked(value, parameter.domain.low, parameter.domain.high) / _LINKED_STEP


def _value(parameter: Parameter, position: float) -> float:
    if _is_real(parameter):
        return float(np.sinh(position * _REAL_STEP))
    return float(unlinked(position * _LINKED_STEP, parameter.domain.low, parameter.domain.high))


def _moved(params: Params, steps: Mapping[str, Any]) -> Params:
    return params | {name: params[name] + step for name, step in steps.items()}


def slope_along(target: Target, params: Params, name: str, step: Any) -> Any:
    after, before = (target.on_lanes(_moved(params, {name: side * step})) for side in (1, -1))
    return (after - before) / (2 * step)


class Correction:
    def __init__(
        self, family: Family, free: tuple[str, ...], observation: Observation, targets: Mapping[str, Target]
    ) -> None:
        self._targets = targets
        self._family, self._free, self._observation = family, free, observation
        # A known parameter goes first, so that it stays constant in standard units. Limits would not.
        ordered = sorted(family.parameters, key=lambda p: p.name in free) if observation.is_complete else []
        self._location = next((p for p in ordered if p.units is Units.LOCATION), None)
        self._angle = family.leading if family.period and observation.is_complete else None
        self._scale = next((p for p in ordered if p.units in _TO_SCALE), None)
        self._nodes: dict[tuple[float, ...], Floats] = {}

    def _exact(self, params: dict[str, float]) -> Floats:
        """One row's bias, and under it the inverse information if targets need that. NaN where they do not exist."""
        params = {name: params[name] for name in self._family.names}
        if np.isfinite(list(params.values())).all():
            with suppress(Error, np.linalg.LinAlgError):
                experiment = Experiment(self._family, params, self._free, self._observation)
                root = experiment.fisher().root_of_bound() if self._targets else np.eye(len(self._free))
                return np.vstack((experiment.bias(), root @ root.T))
        return np.full((len(self._free) + 1, len(self._free)), np.nan)

    def _node(self, constants: dict[str, float], axes: list[Parameter], place: Floats) -> Floats:
        if (key := tuple(place.tolist())) not in self._nodes:
            self._nodes[key] = self._exact(constants | {p.name: _value(p, k) for p, k in zip(axes, key, strict=True)})
        return self._nodes[key]

    def _interpolated(self, standard: Params, count: int) -> Floats:
        axes = [p for p in self._family.parameters if np.ndim(standard[p.name])]
        constants = {name: float(value) for name, value in standard.items() if not np.ndim(value)}
        if axes and count < _POINTS_IN_USE ** len(axes):
            return np.array(
                [self._exact(constants | {p.name: standard[p.name][i] for p in axes}) for i in range(count)]
            )
        positions = np.reshape([_position(p, standard[p.name]) for p in axes], (len(axes), count)).T
        usable = np.isfinite(positions).all(1)
        found = np.full((count, len(self._free) + 1, len(self._free)), np.nan)
        cells, which = np.unique(np.floor(positions[usable]), axis=0, return_inverse=True)
        shares, found[usable] = positions[usable] % 1, 0.0
        for offsets in product(_STENCIL, repeat=len(axes)):
            weights = np.ones(len(shares))
            for share, offset in zip(shares.T, offsets, strict=True):
                weights *= math.prod((share - k) / (offset - k) for k in _STENCIL if k != offset)
            nodes = np.reshape([self._node(constants, axes, cell + offsets) for cell in cells], (-1, *found.shape[1:]))
            found[usable] += weights[:, None, None] * nodes[which.ravel()]
        return found

    def _moments(self, params: Params) -> tuple[Floats, Floats]:
        """One row's bias and inverse information at each estimate, which run along the first axis."""
        count, parameters = len(params[self._free[0]]), self._family.parameters
        centre = params[self._location.name] if self._location else 0.0
        scale = _TO_SCALE[self._scale.units](params[self._scale.name]) if self._scale else 1.0
        standard = {p.name: Standard(centre, scale).from_user(p.units, params[p.name]) for p in parameters}
        if self._location:
            standard[self._location.name] = 0.0
        if self._angle:
            standard[self._angle] = 0.0
        if self._scale:
            standard[self._scale.name] = float(self._scale.units is not Units.LOG_SCALE)
        found, stretch = self._interpolated(standard, count), Standard(0.0, scale * np.ones(count))
        ones, units = np.ones(count), [p.units for p in parameters if p.name in self._free]
        factors = np.transpose([stretch.to_user(u, ones) - stretch.to_user(u, 0 * ones) for u in units])
        return found[:, 0] * factors, found[:, 1:] * factors[:, None] * factors[:, :, None]

    def __call__(self, params: Params, n: int) -> dict[str, Floats]:
        """Each estimate less its own bias. NaN where `Fit.bias_corrected` would refuse."""
        bias, cov = (moment / n for moment in self._moments(params))
        found = {name: params[name] - bias[:, i] for i, name in enumerate(self._free)}
        steps = {name: 0.03 * np.sqrt(cov[:, i, i]) for i, name in enumerate(self._free)}
        for label, target in self._targets.items():
            found[label] = target.on_lanes(params).copy()
            for i, (name, step) in enumerate(steps.items()):
                found[label] -= slope_along(target, params, name, step) * bias[:, i]
                for j, (other, side) in enumerate(steps.items()):
                    ends = (slope_along(target, _moved(params, {other: s * side}), name, step) for s in (1, -1))
                    found[label] -= np.subtract(*ends) / (2 * side) * cov[:, i, j] / 2
        inside = [p.domain.holds(found[p.name]) for p in self._family.parameters if p.name in self._free]
        return {name: np.where(np.all(inside, axis=0), values, np.nan) for name, values in found.items()}
