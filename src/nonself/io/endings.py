"""The format that an output's name asks for."""

from pathlib import Path

ENDINGS = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet", ".pq")


def ending_of(path: Path) -> str:
    return next((ending for ending in ENDINGS if path.name.lower().endswith(ending)), "")


def is_parquet(path: Path) -> bool:
    return ending_of(path) in (".parquet", ".pq")


def separator_of(path: Path) -> str | None:
    """None for a format that is not text."""
    if is_parquet(path) or ending_of(path) == ".xlsx":
        return None
    return "\t" if ".tsv" in ending_of(path) else ","
