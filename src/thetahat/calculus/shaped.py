"""Generated arithmetic on floats whose arguments and results are nested lists and dicts.

Slicing and zipping flat tuples costs more than a small formula itself, so the text does it instead.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from thetahat.calculus import graph
from thetahat.calculus.primitive import lower
from thetahat.calculus.source import FloatWriter


def _leaves(nested: Any) -> Iterator[Any]:
    if isinstance(nested, dict | list | tuple):
        for part in nested.values() if isinstance(nested, dict) else nested:
            yield from _leaves(part)
    else:
        yield nested


def _text(nested: Any, leaves: Iterator[str]) -> str:
    if isinstance(nested, dict):
        return "{" + "".join(f"{key!r}: {_text(part, leaves)}, " for key, part in nested.items()) + "}"
    if isinstance(nested, list | tuple):
        return "(" + "".join(f"{_text(part, leaves)}, " for part in nested) + ")"
    return next(leaves)


def shaped_function(arguments: Sequence[Any], results: Any) -> Callable[..., Any]:
    """A function that takes floats where `arguments` has symbols, and gives them where `results` has expressions.

    An argument that is a dict may hold NumPy's floats, and further keys. The function may raise one of `FLOAT_FAULTS`.
    """
    writer = FloatWriter({symbol: f"a{i}" for i, symbol in enumerate(_leaves(arguments))})
    names = iter(list(writer.names.values()))
    for i, argument in enumerate(arguments):
        if isinstance(argument, dict):
            writer.lines += [f"{next(names)} = float(given{i}[{key!r}])" for key in argument]
        else:
            writer.lines.append(f"{_text(argument, names)} = given{i}")
    texts = iter(writer.write(lower(map(graph.lift, _leaves(results)))))
    header = f"def generated({', '.join(f'given{i}' for i in range(len(arguments)))}):\n"
    function: Callable[..., Any] = writer.define(f"{header}{writer.take(1)}    return {_text(results, texts)}")
    return function
