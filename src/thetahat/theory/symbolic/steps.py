"""Worked steps, as text and as LaTeX."""

import re
import textwrap
from dataclasses import dataclass, field
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from thetahat.theory.symbolic.translate import Term

_WIDTH = 100
_GAMMAS = ("digamma", "trigamma")


@dataclass
class Step:
    title: str
    lines: list[str | tuple[Term, Term]] = field(default_factory=list)
    """Sentences, and the two sides of equations."""


class _PlusFirst:
    def _as_ordered_terms(self, term: Term, order: Any = None) -> list[Term]:
        """`x - mu - log(2*pi)`, where SymPy would write `-mu + x - log(pi) - log(2)`."""
        parts, constants = [], dict[Term, Term]()
        for part in term.as_ordered_terms():
            factor, rest = part.as_coeff_Mul()
            if isinstance(rest, sp.log) and rest.is_number:
                constants[factor] = constants.get(factor, 1) * rest.args[0]
            else:
                parts.append(part)
        parts += [factor * sp.log(product) for factor, product in constants.items()]
        return sorted(parts, key=lambda part: part.could_extract_minus_sign())


class _Text(_PlusFirst, StrPrinter):  # type: ignore[misc]
    def _print_Sum(self, term: Term) -> str:
        index, first, last = term.limits[0]
        over = "" if term.has(sp.Indexed) else f" for {index} from {first} to {last}"
        return f"sum({self._print(term.function)}{over})"

    def _print_Integral(self, term: Term) -> str:
        x, low, high = term.limits[0]
        return f"integral({self._print(term.function)} for {x} from {low} to {high})"

    def _print_polygamma(self, term: Term) -> str:
        order, argument = term.args
        return f"{_GAMMAS[order]}({self._print(argument)})" if order < 2 else str(term)


class _Latex(_PlusFirst, LatexPrinter):  # type: ignore[misc]
    def _print_Symbol(self, symbol: Term, style: str = "plain") -> str:
        name, hat = symbol.name.removesuffix("_hat"), symbol.name.endswith("_hat")
        if re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)?", name):
            spelled: str = super()._print_Symbol(sp.Symbol(name), style)
            spelled = re.sub(r"(?<![\\A-Za-z])[A-Za-z]{2,}", lambda word: rf"\mathit{{{word[0]}}}", spelled)
        else:
            spelled = rf"\text{{{_escaped(name)}}}"
        return rf"\widehat{{{spelled}}}" if hat else spelled

    def _print_polygamma(self, term: Term, exp: Any = None) -> str:
        order, argument = term.args
        primes = "'" * int(order)
        return rf"\psi{primes}\left({self._print(argument)}\right)" + (f"^{{{exp}}}" if exp else "")


def _escaped(words: str) -> str:
    return re.sub(r"[_%&#$]", lambda mark: "\\" + mark[0], re.sub(r"[\\{}^~<>]", " ", words))


def plain(term: Term) -> str:
    return str(_Text().doprint(term))


def _as_lines(left: Term, right: Term) -> list[str]:
    if not isinstance(right, sp.MatrixBase):
        return [f"{plain(left)} = {plain(right)}"]
    if right.shape == (1, 1):
        return _as_lines(left, right[0])
    entries = ((i, j) for i in range(right.rows) for j in range(i, right.cols))
    return [f"{plain(left)}[{i}, {j}] = {plain(right[i, j])}" for i, j in entries]


def text(title: str, steps: list[Step]) -> str:
    lines = [title]
    for number, step in enumerate(steps, 1):
        lines += ["", f"{number}. {step.title}"]
        for line in step.lines:
            if isinstance(line, str):
                lines.append(textwrap.fill(line, _WIDTH, initial_indent="   ", subsequent_indent="   "))
            else:
                lines += [f"       {equation}" for equation in _as_lines(*line)]
    return "\n".join(lines)


def latex(title: str, steps: list[Step]) -> str:
    lines, spell = [rf"\textbf{{{_escaped(title)}}}"], _Latex().doprint
    for number, step in enumerate(steps, 1):
        lines.append(rf"\textbf{{{number}. {_escaped(step.title)}}}")
        for line in step.lines:
            if isinstance(line, str):
                lines += [rf"\quad\text{{{_escaped(part)}}}" for part in textwrap.wrap(line, _WIDTH)]
            else:
                left, right = line
                right = right[0] if getattr(right, "shape", None) == (1, 1) else right
                lines.append(rf"\qquad {spell(left)} = {spell(right)}")
    return "\\begin{aligned}\n" + " \\\\\n".join(f"&{line}" for line in lines) + "\n\\end{aligned}"
