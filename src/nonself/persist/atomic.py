"""Write a file so that its name holds either the old content or the whole new content."""

import errno
import os
import secrets
import shutil
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path

from nonself.checks.errors import InputError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FLUSH_SECONDS = 0.2


@contextmanager
def replacing(path: str | os.PathLike[str], is_long: bool = False) -> Iterator[Path]:
    """Yield a draft path beside `path`, which takes its place if the block ends well.

    If it `is_long`, the disk takes the draft in as it grows, so that little is left to wait for.
    """
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file.")
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        with _flushing(draft) if is_long else nullcontext():
            yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno in _NO_ROOM or error.filename == str(draft):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _flushing(draft: Path) -> Iterator[None]:
    def flush() -> None:
        while not is_done.wait(_FLUSH_SECONDS):
            os.fsync(file.fileno())
            if hasattr(os, "posix_fadvise"):  # the same memory then serves for what follows
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    is_done = threading.Event()
    with draft.open("r+b") as file, ThreadPoolExecutor(1) as pool:
        flushed = pool.submit(flush)
        try:
            yield
        finally:
            is_done.set()
        flushed.result()
