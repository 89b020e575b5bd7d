"""Tables as people save them, read without a silent drop or guess."""

from thetahat.cli.tables.formats import read_table
from thetahat.cli.tables.table import Column, Table

__all__ = ["Column", "Table", "read_table"]
