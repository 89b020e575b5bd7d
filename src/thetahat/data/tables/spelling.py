"""How numbers and flags are spelled. The patterns suit both `re` and Arrow."""

import re

MINUS = "\N{MINUS SIGN}"
SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
CURRENCIES = "$\N{EURO SIGN}\N{POUND SIGN}\N{YEN SIGN}"
PADDING = ' \0\t\r\n"\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}'
OTHER_MARK = {".": ",", ",": "."}
MARKS = {"point": ".", "comma": ","}

TRUE = r"(?i)^(1([.,]0*)?|y|yes|t|true)$"
FALSE = r"(?i)^(0([.,]0*)?|n|no|f|false)$"

_SIGN, _GAP = f"[-+{MINUS}]?", "[ \N{NO-BREAK SPACE}]?"
_BEFORE = f"({_SIGN}([{CURRENCIES}]{_GAP})?|[{CURRENCIES}]{_GAP}{_SIGN})"
_AFTER = f"({_GAP}[{CURRENCIES}])?"


def number(mark: str) -> str:
    """A number with the decimal mark `mark`, perhaps with a currency sign, or grouped in thousands or lakhs."""
    spacer = f"[{OTHER_MARK[mark]}{SPACERS}]"
    grouped = rf"[1-9]\d{{0,2}}({spacer}\d{{3}})+|[1-9]\d?({spacer}\d\d)+{spacer}\d{{3}}"
    return rf"(?i)^{_BEFORE}(((\d+|{grouped})([{mark}]\d*)?|[{mark}]\d+)(e{_SIGN}\d+)?|inf|infinity){_AFTER}$"


def doubtful(mark: str) -> str:
    """A number such as 1,234, in which `mark` may set off either decimals or thousands."""
    return rf"^{_BEFORE}[1-9]\d{{0,2}}[{mark}]\d{{3}}{_AFTER}$"


_NUMBER = re.compile(f"(?i){number('.')[4:]}|{number(',')[4:]}", re.ASCII)
_FIGURES = re.compile(r"[^a-z]*\d[^a-z]*[a-z]?[^a-z]*|na|n/a|nan|null|#.*[!?]|#n/a|[-?.]", re.IGNORECASE)


def is_number(cell: str) -> bool:
    """Whether `cell` is a number with either decimal mark."""
    return _NUMBER.match(cell) is not None


def is_censored(cell: str) -> bool:
    """Whether `cell` gives a bound in place of a value, as "<0.5" and "1200+" do."""
    bound = cell.lstrip("<>=\N{LESS-THAN OR EQUAL TO}\N{GREATER-THAN OR EQUAL TO} ").rstrip("+ ")
    return bound != cell and is_number(bound)


def is_label(cell: str) -> bool:
    """Whether `cell` could name a column: it is no number, and no failed attempt at one.

    >>> [is_label(cell) for cell in ("hours", "x1", "2024 sales", "12x", "<5", "NA", "1e5")]
    [True, True, True, False, False, False, False]
    """
    return bool(cell) and not is_number(cell) and _FIGURES.fullmatch(cell) is None
