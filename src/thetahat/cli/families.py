"""`thetahat families`."""

import inspect

import thetahat as th


def families() -> None:
    """List the families that can be fitted, with their parameters."""
    rows = [("family", "kind", "parameters", "description")]
    for name, family in sorted(th.FAMILIES.items()):
        kind = "discrete" if family.discrete else "continuous"
        description = (inspect.getdoc(family) or "").partition("\n")[0]
        rows.append((name, kind, ", ".join(family.names), description))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
