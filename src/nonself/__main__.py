"""The `nonself` command as a process of its own, which may take short cuts to start quickly."""

import gc
import os
import sys


def run() -> int:
    """Run the command that the process was given, and give its exit status."""
    # Imports make a million lasting objects, which the collector would walk again and again.
    gc.set_threshold(200_000, 10, 10)
    # A scoring thread waits this long after each kernel, if another is busy in Python.
    sys.setswitchinterval(0.0002)
    from nonself.base import bases
    from nonself.cli import main

    bases.choose_for("".join(sys.argv[1:2]))
    status = main()
    if status == 0:  # after a failure, the last collection may still have a draft to remove
        gc.freeze()
    try:
        sys.stdout.flush()
    except OSError:  # `main` has told of it, and Python would again at its own last flush
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return status


if __name__ == "__main__":
    raise SystemExit(run())
