"""Run a program's row work over tables, for one problem or a batch, and sum by group."""

from thetahat.engines.bound import BoundProgram
from thetahat.engines.choice import ENGINES
from thetahat.engines.table import Table

__all__ = ["ENGINES", "BoundProgram", "Table"]
