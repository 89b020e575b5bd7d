"""`thetahat derive`."""

from typing import Annotated

from cyclopts import Parameter

import thetahat as th
from thetahat.cli.options import FAMILY_HELP, OUTPUT, Json, family_named
from thetahat.cli.output import print_json


def derive(
    family: Annotated[str, Parameter(help=FAMILY_HELP)],
    /,
    *,
    known: Annotated[
        tuple[str, ...],
        Parameter(consume_multiple=True, show_default=False, help="The parameters that need no estimating."),
    ] = (),
    latex: Annotated[bool, Parameter(group=OUTPUT, show_default=False, help="Print the steps as LaTeX.")] = False,
    as_json: Json = False,
) -> None:
    """Work a family's maximum likelihood problem in symbols, step by step.

    For example:

    ```
    thetahat derive poisson
    thetahat derive normal --known mu --latex
    ```
    """
    if latex and as_json:
        raise th.DataError("Choose one of --latex and --json.")
    derivation = th.derive(family_named(family), [name for text in known for name in text.split(",")])
    if as_json:
        print_json(derivation.to_dict())
    else:
        print(derivation.latex() if latex else derivation)
