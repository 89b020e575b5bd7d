"""Sums over the sample, kept apart from the factors that do not depend on the row."""

from collections.abc import Collection

import sympy as sp

from thetahat.theory.symbolic.translate import Term

Terms = dict[Term, Term]
"""Each distinct function of the row, and its coefficient. The key 1 holds what has no row in it."""

N = sp.Symbol("n", integer=True, positive=True)
TOTAL = sp.Function("sum", real=True)
"""A sum over the rows while algebra is done, since SymPy's own `Sum` is slow to compare and to expand."""

# SymPy's rewriting takes time that grows steeply with size, so nothing larger than this is rewritten.
_MOST_OPERATIONS = 90


def is_small(term: Term) -> bool:
    return bool(sp.count_ops(term) <= _MOST_OPERATIONS)


def _without_minus(product: Term) -> Term:
    """`p * (1 - p)` for `-p * (p - 1)`."""
    if product.is_Mul and product.could_extract_minus_sign():
        for factor in product.args:
            base, power = factor.as_base_exp()
            if base.is_Add and power.is_odd and any(term.could_extract_minus_sign() for term in base.args):
                return -(product / factor) * (-base) ** power
    return product


def under_one_root(term: Term) -> Term:
    """`sqrt(a / n)`, which SymPy would write as `sqrt(a) / sqrt(n)`."""
    powers = [factor.as_base_exp() for factor in sp.Mul.make_args(term)]
    if len(powers) > 1 and all(abs(power) == sp.S.Half or (base.is_Rational and base > 0) for base, power in powers):
        return sp.Pow(term**2, sp.S.Half, evaluate=False)
    return term


def tidy(term: Term) -> Term:
    """The shortest of a few forms that are all quick to reach."""
    if not is_small(term) or term.has(sp.Piecewise):
        return term
    # Functions are set aside so that their arguments stay as they are.
    inner = {f: sp.Dummy() for f in term.atoms(sp.Function)}
    inner |= {f: sp.Dummy() for f in term.atoms(sp.Pow) if not f.exp.is_Rational}
    plain, back = term.xreplace(inner), {dummy: f for f, dummy in inner.items()}
    forms = [plain, sp.expand_mul(plain)]
    if len(plain.free_symbols) <= 7 and len(sp.Add.make_args(forms[1])) <= 8:
        forms.insert(0, _without_minus(sp.factor(plain)))
    return min((form.xreplace(back) for form in forms), key=sp.count_ops)


def _without_content(product: Term) -> tuple[Term, Term]:
    """4 and `(x - mu)**2`, for `(2*x - 2*mu)**2`."""
    content, factors = sp.S.One, []
    for factor in sp.Mul.make_args(product):
        base, power = factor.as_base_exp()
        if base.is_Add and power.is_Integer and (parts := base.primitive())[0].is_Integer:
            content, factor = content * parts[0] ** power, parts[1] ** power
        factors.append(factor)
    return content, product if content == 1 else sp.Mul(*factors)


def split(term: Term, *symbols: Term) -> Terms:
    """An expression as a linear combination of functions of these symbols, without multiplying out."""
    found: Terms = {}

    def add(part: Term, factor: Term) -> None:
        if not part.has(*symbols):
            found[sp.S.One] = found.get(sp.S.One, 0) + factor * part
        elif part.is_Add:
            for each in part.args:
                add(each, factor)
        else:
            outside, inside = part.as_independent(*symbols, as_Add=False)
            if inside.is_Add:
                add(inside, factor * outside)
            else:
                content, inside = _without_content(inside)
                found[inside] = found.get(inside, 0) + factor * outside * content

    add(term, sp.S.One)
    return found


def tidied(terms: Terms) -> Terms:
    return {part: short for part, factor in terms.items() if (short := tidy(factor)) != 0}


def joined(terms: Terms) -> Term:
    return sp.Add(*(factor * part for part, factor in terms.items()))


def separated(term: Term, x: Term, unknowns: Collection[Term]) -> Terms:
    """As `split`, but a function of the row is multiplied out if that frees it of the unknowns."""
    parts = []
    for part, factor in split(term, x).items():
        if part.has(*unknowns) and is_small(part):
            opened = split(sp.expand(part, trig=True), x)
            if not any(piece.has(*unknowns) for piece in opened):
                part = joined(opened)
        parts.append(factor * part)
    return tidied(split(sp.Add(*parts), x))


def total(terms: Terms) -> Term:
    return sp.Add(*(factor * (N if part == 1 else TOTAL(part)) for part, factor in terms.items()))


def written_out(term: Term, x: Term, depth: int = 0) -> Term:
    """With SymPy's `Sum` over `x[i]`, and a new index for a sum inside a sum."""
    index = sp.Symbol("ijklm"[depth % 5], integer=True)
    row = sp.IndexedBase(x.name, real=True)[index]

    def written(f: Term) -> Term:
        inner = {g: written_out(g, x, depth + 1) for g in f.args[0].atoms(TOTAL)}
        return sp.Sum(f.args[0].xreplace(inner | {x: row}), (index, 1, N))

    return term.xreplace({f: written(f) for f in term.atoms(TOTAL)})
