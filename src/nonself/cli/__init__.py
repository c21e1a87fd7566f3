"""The `nonself` command. A command's module is imported only when that command runs."""

import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress

from cyclopts import App, CycloptsError, Parameter

from nonself.checks.errors import NonselfError
from nonself.cli import terminal
from nonself.workflows.progress import listening, note

_COMMANDS = {
    "demo": ("demo:demo", "Run the main job on real data, and keep the files to play with."),
    "fit": ("fit:fit", "Learn what normal looks like from a table of normal rows."),
    "score": ("score:score", "Flag the abnormal rows of a table with a fitted model."),
    "scan": ("scan:scan", "Find the abnormal rows of one unlabelled table."),
    "teach": ("teach:teach", "Make a model remember confirmed cases and false alarms."),
    "update": ("update:update", "Let a model absorb new normal rows."),
    "evaluate": ("evaluate:evaluate", "Measure a detector on labelled rows, beside its peers."),
    "distress": ("distress:app", "Warn of company failure from financial statements."),
    "rules": ("rules:rules", "Learn readable rules that predict a column."),
    "control": ("control:control", "Run a fuzzy controller on a table of inputs."),
    "tour": ("tour:tour", "Find a short tour through a set of places."),
    "bayes": ("bayes:bayes", "Query a Bayesian network."),
}
_WITHOUT_KERNELS = ("bayes", "ratios", "scores", "help_print", "version_print")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit status."""
    try:
        command, arguments, _ = _build_app().parse_args(
            argv, print_error=False, exit_on_error=False
        )
        quiet = command.__name__ in _WITHOUT_KERNELS
        notice = nullcontext() if quiet else terminal.compile_notice()
        with _tidy_end(), _plain_warnings(), listening(terminal.Teller()), notice:
            command(*arguments.args, **arguments.kwargs)
        sys.stdout.flush()
    except CycloptsError as error:
        error.verbose = False
        return _fail(f"{error} See --help.", status=2)
    except NonselfError as error:
        return _fail(str(error))
    except BrokenPipeError:
        return 141  # the reader, such as `head`, has had enough
    except OSError as error:
        cause = error.strerror or str(error)
        return _fail(f"{error.filename}: {cause}." if error.filename else f"{cause}.")
    except MemoryError:
        return _fail("There is not enough memory for this table.")
    except KeyboardInterrupt:
        return _fail("Interrupted.", status=130)
    return 0


def _build_app() -> App:
    app = App(
        name="nonself",
        help="Learn what normal looks like from a table, flag what is not, and say why.",
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
    )
    for rank, (name, (target, summary)) in enumerate(_COMMANDS.items()):
        app.command(f"nonself.cli.{target}", name=name, help=summary, sort_key=rank)
    return app


@contextmanager
def _tidy_end() -> Iterator[None]:
    """Take `kill` and a closed terminal as Ctrl-C, so that unfinished drafts are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # Windows has no SIGHUP, and `nohup` asks that it be ignored.
    endings = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    before = {
        number: signal.signal(number, signal.default_int_handler)
        for number in endings
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Print a warning as a sentence, without the source line that raised it."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
        yield


def _fail(message: str, status: int = 1) -> int:
    with suppress(OSError):  # the terminal may be gone
        terminal.note(f"Error: {' '.join(message.split())}")
    return status
