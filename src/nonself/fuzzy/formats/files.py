"""Fuzzy systems in files: MATLAB's FIS, the FCL of IEC 61131-7, and nonself's own model files."""

import os
import re
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path

from nonself.checks.errors import InputError
from nonself.fuzzy.formats import fcl_reading, fcl_writing, fis_reading, fis_writing
from nonself.fuzzy.inference.parsing import MAX_BYTES
from nonself.fuzzy.inference.system import FuzzySystem, system_of
from nonself.io.text import read_text
from nonself.persist.archive import load
from nonself.persist.atomic import replacing

_READERS = {".fis": fis_reading.read, ".fcl": fcl_reading.read}
_WRITERS = {".fis": fis_writing.write, ".fcl": fcl_writing.write}


def read_system(path: str | os.PathLike[str]) -> FuzzySystem:
    """Read a .fis or .fcl file, or a model file that holds a system or learned rules."""
    if zipfile.is_zipfile(path):
        model = load(path)
        if (system := system_of(model)) is None:
            raise InputError(f"{path} holds a {type(model).__name__}, not a fuzzy system.")
        return system
    text = read_text(path, max_bytes=MAX_BYTES).removeprefix("\ufeff")
    # Editors add endings such as .txt, so where the name does not tell, the text does.
    usual = fis_reading.read if re.search(r"(?im)^[ \t]*\[system\]", text) else fcl_reading.read
    try:
        return _READERS.get(Path(path).suffix.lower(), usual)(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_system(
    system: FuzzySystem,
    path: str | os.PathLike[str],
    *,
    on_note: Callable[[str], object] = warnings.warn,
) -> None:
    """Write a .fis or .fcl file, or say what the format cannot express.

    For learned rules, pass the model's `system_`. `on_note` is told of anything in an FCL file
    that jFuzzyLogic will not read as it is meant.
    """
    if not isinstance(system, FuzzySystem):
        raise InputError(f"Expected a FuzzySystem, such as a model's system_, not {system!r}.")
    if (writer := _WRITERS.get(Path(path).suffix.lower())) is None:
        raise InputError(f"Cannot write {path}: name it .fis or .fcl.")
    try:
        text = writer(system)
    except InputError as error:
        raise InputError(f"Cannot write {path}: {error}") from None
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
    if writer is fcl_writing.write and (extensions := fcl_writing.extensions(system)):
        on_note(f"{path} uses what jFuzzyLogic lacks: {', '.join(extensions)}.")
