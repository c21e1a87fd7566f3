"""Checks on the files that a command will write, made before any long work starts."""

from collections.abc import Sequence
from pathlib import Path

from nonself import io
from nonself.checks.errors import InputError
from nonself.io.sources import FilePath

_TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".gz", ".xls", ".xlsx", ".parquet", ".pq")


def as_path(path: FilePath | None) -> Path | None:
    return None if path is None else Path(path)


def check_outputs(
    inputs: Sequence[Path | None],
    *files: Path | None,
    table: Path | None = None,
    other: Path | None = None,
) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other.

    `table` and `other` are tables, and `files` are not.
    """
    for path in filter(None, (table, other)):
        io.check_output(path)
    if Path("-") in files:
        raise InputError("Only a table can go to standard output: give the file a name.")
    seen = set()
    for output in filter(None, (*files, table, other)):
        io.refuse_overwrite(output, inputs)
        if not output.resolve().parent.is_dir():
            raise InputError(f"Cannot write {output}: the folder {output.parent} does not exist.")
        if output.resolve() in seen:
            raise InputError(f"Two outputs are both named {output}.")
        seen.add(output.resolve())
    for file in filter(None, files):
        if file.name.lower().endswith(_TABLE_ENDINGS):
            raise InputError(f"{file} is a table's name. Name a model .nonself and a report .html.")
