"""The rows of `thetahat regress`, with lazy columns in place of arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from thetahat.cli.options import ColumnOptions, FileOptions
from thetahat.cli.regress_rows import Rows, rows_of, wanted_in
from thetahat.cli.streamed_sample import StreamedSource, with_open_ends
from thetahat.cli.streaming import stream_table
from thetahat.data.partitions.scanned import top_of


def stream_rows(
    file: str, formulas: Sequence[str], options: ColumnOptions, named: Mapping[str, str], reading: FileOptions
) -> Rows:
    """As `read_rows`. The first rows settle which columns are used, and what kind each is."""
    table = stream_table(file, reading)
    top = top_of(table, wanted_in(formulas, options, named))
    rows = rows_of(top, formulas, options, named)
    used = rows.source.columns

    def lazy(name: str) -> Any:
        is_flag = name == used.get("event") or (f"formula {name}" in used and not top.column(name).looks_numeric())
        return table[name].read_as("labels" if name in rows.labels else "flags" if is_flag else "numbers")

    cells = {role: lazy(name) for role, name in used.items() if name not in rows.labels}
    labels = {name: lazy(name) for name in rows.labels}
    by_name = labels | {used[role]: column for role, column in with_open_ends(cells).items()}
    source = StreamedSource(file, used, top.first_row, np.ones(0, bool), cells, labels)
    columns = {name: by_name[name] for name in rows.table}
    return replace(rows, table=columns, keywords=rows.keywords | {"missing": "drop"}, source=source)
