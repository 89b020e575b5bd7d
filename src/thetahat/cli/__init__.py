"""The `thetahat` command: read a table, call the public interface, print."""

import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

import thetahat as th
from thetahat.cli.families import families
from thetahat.cli.fit import fit

DONE, NO_ESTIMATE, BAD_INPUT = 0, 1, 2

app = App(
    name="thetahat",
    help="Maximum likelihood estimation: the right estimate, or the reason that none exists.",
    help_epilogue="Exit status: 0 done, 1 no estimate exists, 2 bad input.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
app.command(fit)
app.command(families)
app.register_install_completion_command()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command on `arguments`, or on those of the process, and return its exit status."""
    try:
        app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except BrokenPipeError:  # A reader such as `head` has seen enough. Spare the last flush the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (th.NoMaximumError, th.ConvergenceError) as error:
        _complain("No estimate", error)
        return NO_ESTIMATE
    except (th.Error, CycloptsError, OSError) as error:
        _complain("Error", error)
        return BAD_INPUT
    return DONE


def _complain(heading: str, error: Exception) -> None:
    # The library's advice names its keyword, which is an option here.
    print(f"{heading}: {error}".replace("fixed=", "--fix"), file=sys.stderr)
