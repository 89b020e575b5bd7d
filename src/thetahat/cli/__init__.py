"""The `thetahat` command: read a table, call the public interface, print."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

import thetahat as th
from thetahat.cli.output import ARGUMENTS, note, reworded

DONE, NO_ESTIMATE, BAD_INPUT, OWN_FAULT = 0, 1, 2, 70

app = App(
    name="thetahat",
    help="Maximum likelihood estimation: the right estimate, or the reason that none exists.",
    help_epilogue="Exit status: 0 done, 1 no estimate exists, 2 bad input.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
# Each command's module is imported only when it is run. Its docstring is its help.
app.command("thetahat.cli.fit:fit")
app.command("thetahat.cli.compare:compare")
app.command("thetahat.cli.regress:regress")
app.command("thetahat.cli.study:study")
app.command("thetahat.cli.derive:derive")
app.command("thetahat.cli.families:families")
app.register_install_completion_command()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command on `arguments`, or on those of the process, and return its exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Searching the imported modules for garbage, on the way in and out, takes a tenth of a small fit's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    ARGUMENTS.set(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may have letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except BrokenPipeError:  # A reader such as `head` has seen enough. Spare the last flush the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (th.NoMaximumError, th.ConvergenceError) as error:
        note(f"No estimate: {reworded(str(error))}")
        return NO_ESTIMATE
    except (th.Error, CycloptsError, OSError) as error:
        note(f"Error: {reworded(str(error))}")
        return BAD_INPUT
    except MemoryError:
        note("Error: there is not enough memory for this input.")
        return BAD_INPUT
    except Exception as error:  # Python's own status, 1, would tell a script that no estimate exists.
        sys.excepthook(type(error), error, error.__traceback__)
        note("This is a fault in thetahat, not in your input.")
        return OWN_FAULT
    return DONE
