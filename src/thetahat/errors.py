"""The errors that thetahat raises, and the wording they share."""

from collections.abc import Iterable


class Error(Exception):
    """The base of every error that thetahat raises."""


class DataError(Error, ValueError):
    """The data or an argument cannot be used. The message says what is wrong, and where."""

    def __init__(self, message: str, index: int | None = None) -> None:
        super().__init__(message)
        self.index = index
        """The first row at fault, counting from 0, where a row is at fault."""


class NoMaximumError(Error):
    """The likelihood has no maximum. The message says which parameter runs away, and what to do."""


class ConvergenceError(Error):
    """The search ended without a checked maximum, and without showing that none exists."""


def unknown_name(kind: str, name: object, known: Iterable[str]) -> DataError:
    """The error for a name that is not among `known`, with the nearest one as a suggestion."""
    import difflib

    choices = list(known)
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    hint = f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
    return DataError(f"Unknown {kind} {name!r}.{hint} The choices are: {', '.join(choices)}.")
