"""Families written as text, such as `shifted(weibull)`: on the command line and in saved fits.

The text is parsed and matched against known names. It is never evaluated.
"""

import ast
import re

from thetahat.errors import DataError, unknown_name
from thetahat.families.family import Family
from thetahat.families.mirrored import Mirrored, mirrored
from thetahat.families.mixture import Mixture, mixture
from thetahat.families.registry import FAMILIES, as_family
from thetahat.families.shifted import Shifted, shifted
from thetahat.families.zero_inflated import ZeroInflated, zero_inflated

_BUILDERS = {"shifted": shifted, "zero_inflated": zero_inflated, "mirrored": mirrored}
_BUILDER_OF = {Shifted: "shifted", ZeroInflated: "zero_inflated", Mirrored: "mirrored"}
_LONGEST = 1000
_EXAMPLES = "weibull, shifted(weibull), zero_inflated(poisson), mixture(normal, normal) or scipy.nakagami"


def family_named(text: str) -> Family:
    """The family that `text` names, in any letter case. The names that summaries print are understood too.

    >>> family_named("Shifted(Weibull)"), family_named("zero-inflated poisson")
    (shifted weibull(shape, scale, loc), zero-inflated poisson(rate, zero))
    """
    families = families_named(text)
    if len(families) != 1:
        raise DataError(f"Expected one family, not {text!r}. To rank several, use compare.")
    return families[0]


def families_named(text: str) -> list[Family]:
    """The families in a list such as `gamma, shifted(weibull)`."""
    spelled = text.strip().lower().replace("-", "_")
    spelled = re.sub(r"\b(shifted|zero_inflated|mirrored) +([\w.]+)", r"\1(\2)", spelled)
    spelled = re.sub(r"(?<=\w) +(?=\w)", "_", spelled)
    try:
        if len(text) <= _LONGEST:
            node = ast.parse(spelled, mode="eval").body
            return [_built(part) for part in (node.elts if isinstance(node, ast.Tuple) else [node])]
    except (SyntaxError, RecursionError, MemoryError):
        pass
    raise DataError(f"Cannot make out the family {text[:80]!r}. Write, for example, {_EXAMPLES}.")


def notation(family: Family) -> str | None:
    """The text from which `family_named` rebuilds `family`, or None if it holds a user's own code.

    >>> notation(th.mixture("normal", th.shifted("gamma")))
    'mixture(normal, shifted(gamma))'
    """
    if family.name in list(FAMILIES) and FAMILIES[family.name] is family:
        return family.name
    match family:
        case Shifted() | ZeroInflated() | Mirrored():
            builder, parts = _BUILDER_OF[type(family)], [family.base]
        case Mixture():
            builder, parts = "mixture", list(family.components)
        case _:
            return _scipy_notation(family)
    texts = [text for part in parts if (text := notation(part))]
    return f"{builder}({', '.join(texts)})" if len(texts) == len(parts) else None


def _scipy_notation(family: Family) -> str | None:
    from thetahat.families.scipy_laws.law import ScipyLaw

    return f"scipy.{family.name}" if isinstance(family, ScipyLaw) and family.standard.is_stock else None


def _built(node: ast.expr) -> Family:
    match node:
        case ast.Name(name):
            return _builtin(name)
        case ast.Attribute(module, name) if ast.unparse(module) in ("scipy", "scipy.stats"):
            return _scipy(name)
        case ast.Call(ast.Name(builder), parts, []):
            return _combined(builder, [_built(part) for part in parts])
    raise SyntaxError


def _builtin(name: str) -> Family:
    try:
        return as_family(name)
    except DataError as error:
        raise DataError(f"{error} For one of SciPy's, write scipy.NAME.") from None


def _scipy(name: str) -> Family:
    from scipy import stats

    kinds = (stats.rv_continuous, stats.rv_discrete)
    laws = {key.lower(): law for key, law in vars(stats).items() if isinstance(law, kinds)}
    if name not in laws:
        raise unknown_name("SciPy distribution", name, sorted(laws))
    return as_family(laws[name])


def _combined(builder: str, parts: list[Family]) -> Family:
    if builder == "mixture":
        return mixture(*parts)
    if builder not in _BUILDERS:
        raise unknown_name("way to build a family,", builder, [*_BUILDERS, "mixture"])
    if len(parts) != 1:
        raise DataError(f"{builder} takes one family, but was given {len(parts)}.")
    return _BUILDERS[builder](parts[0])
