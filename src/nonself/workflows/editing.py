"""Change a model file, one process at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nonself.workflows import models
from nonself.workflows.progress import note


@contextmanager
def editing(model_file: Path, output: Path | None, kind: type, job: str) -> Iterator[Any]:
    """Load a model of a `kind`, and save it if the block ends well: to `output`, or in place."""
    with locked(output or model_file):
        model = models.load_kind(model_file, kind, job)
        yield model
        models.save(model, output or model_file)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other process is changing `path`. The system frees the lock of a dead one."""
    from filelock import FileLock, Timeout

    # The model itself is replaced by each save, so the lock needs a file of its own.
    target = path.resolve()
    file = target.with_name(f".{target.name[:100]}.lock")
    lock = FileLock(file)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        note(f"Waiting for another command to finish with {path}.")
        lock.acquire()
    try:
        yield
    finally:
        with suppress(OSError):  # whoever waits sees that it is gone, and makes another
            file.unlink()
        lock.release()
