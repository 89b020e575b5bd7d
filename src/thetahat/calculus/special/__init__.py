"""Stable primitives: special functions whose values and derivatives hold far into the tails."""

from thetahat.calculus.special.shaped import shaped_log

__all__ = ["shaped_log"]
