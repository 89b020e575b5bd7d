"""What a user may say about a file."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a file, where the file alone does not say."""

    sheet: str | None = None
    header_row: int | None = None
    first_row: int | None = None
    decimal: Literal["point", "comma"] | None = None
    missing: tuple[str, ...] = ()
    censor_code: str | None = None
