"""`thetahat families`."""

import inspect

import thetahat as th
from thetahat.cli.options import Json
from thetahat.cli.output import print_json

_MORE = """\
Also shifted(F), with a threshold; zero_inflated(F); mixture(F,G); and scipy.NAME, for any of scipy.stats.
Those of vectors or labels are fitted in Python."""


def families(*, as_json: Json = False) -> None:
    """List the distributions, with their parameters."""
    from thetahat.report.text import table

    listed = [
        {
            "family": name,
            "kind": "vectors or labels" if family.multivariate else "discrete" if family.discrete else "continuous",
            "parameters": family.names,
            "description": (inspect.getdoc(family) or "").partition("\n")[0],
        }
        for name, family in sorted(th.FAMILIES.items())
    ]
    if as_json:
        print_json(listed)
        return
    rows = [[cell if isinstance(cell, str) else ", ".join(cell) for cell in each.values()] for each in listed]
    print(table([list(listed[0]), *rows], left=4), _MORE, sep="\n\n")
